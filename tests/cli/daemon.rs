//! `run`, left running.

use std::fs;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde_json::Value;
use shiftwork_testkit::world::{DILIGENT, Running, wait_until, write_script};

use crate::board::{address, get};
use crate::{in_review, world};

fn await_output(daemon: &Running, text: &str) {
    wait_until(&format!("it says `{text}`"), || daemon.output().contains(text));
}

#[test]
fn it_rides_out_an_outage_and_stays_healthy_through_it() {
    let world = world();
    let daemon = world.set("poll", "100ms").machine("a").spawn(&["run", "--listen", "127.0.0.1:0"]);
    await_output(&daemon, "idle");
    let url = address(&daemon);
    let remote = world.remote();
    fs::rename(&remote, world.path("away.git")).unwrap();
    await_output(&daemon, "cannot reach the remote");
    wait_until("the failure is counted", || {
        get(&url, "metrics", None).1.contains("shiftwork_ticks_total{result=\"failed\"}")
    });
    assert_eq!(get(&url, "healthz", Some("pod.internal")).0, 200);
    fs::rename(world.path("away.git"), remote).unwrap();
    world.ready("T-1");
    await_output(&daemon, "TASK-WORK-COMPLETE");
    let lines = [
        "shiftwork_steps_total{outcome=\"delivered\"} 1\n",
        "shiftwork_items{verdict=\"in-review\"} 1\n",
        "shiftwork_needs_person 1\n",
    ];
    wait_until("the metrics show it", || lines.iter().all(|line| get(&url, "metrics", None).1.contains(line)));
    assert_eq!(daemon.stop(Signal::TERM).exits(0).stderr.matches("cannot reach the remote").count(), 1);
}

#[test]
fn it_follows_its_config_keeps_the_last_good_one_and_lets_running_jobs_finish() {
    let world = world();
    let a =
        world.ready("T-1").set("poll", "100ms").agent(&format!("signal started; await go; {DILIGENT}")).machine("a");
    let daemon = a.spawn(&["run"]);
    world.await_signal("started");
    a.write("shiftwork.toml", "checks = ['echo $SHIFTWORK_ITEM >>$WORLD/checked']");
    await_output(&daemon, "the config has changed");
    a.write("shiftwork.toml", "checks = [");
    await_output(&daemon, "the last good one stays: shiftwork.toml:1");
    world.ready("T-2").signal("go");
    ["T-1", "T-2"].iter().for_each(|id| await_output(&daemon, &format!("TASK-WORK-COMPLETE: {id}")));
    daemon.stop(Signal::TERM).exits(0);
    assert_eq!((world.read("checked"), world.runs().len()), ("base\nT-2\n".into(), 2));
}

#[test]
fn it_holds_off_sleep_only_while_it_works() {
    let world = world();
    for program in ["bin/systemd-inhibit", "bin/caffeinate"] {
        write_script(&world.path(program), "echo $$ >$WORLD/holder; touch $WORLD/signals/awake; exec cat");
    }
    let a = world.ready("T-1").set("daemon.keep_awake", "true").agent(&format!("await awake; {DILIGENT}")).machine("a");
    let daemon = a.spawn(&["run"]);
    await_output(&daemon, "TASK-WORK-COMPLETE");
    let holder = rustix::process::Pid::from_raw(world.read("holder").trim().parse().unwrap()).unwrap();
    wait_until("the hold is let go", || rustix::process::test_kill_process(holder).is_err());
}

#[test]
fn it_writes_a_journal_and_prunes_old_logs() {
    let world = world();
    let a = in_review(&world);
    let state = a.dir.join(".git/shiftwork");
    let runs = |item: &str| {
        fs::read_dir(state.join("items").join(item).join("runs")).unwrap().map(|entry| entry.unwrap().path())
    };
    let long_ago = SystemTime::now() - Duration::from_secs(31 * 86_400);
    runs("t-1").for_each(|path| fs::File::open(path).unwrap().set_modified(long_ago).unwrap());
    world.ready("T-2");
    let stderr = a.ok(&["run", "--once", "--log-format", "json"]).stderr;
    assert_eq!((runs("t-1").count(), runs("t-2").count() > 0), (0, true));
    let journal = fs::read_dir(state.join("logs")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(fs::read_to_string(journal).unwrap(), stderr);
    let last: Value = serde_json::from_str(stderr.lines().next_back().unwrap()).unwrap();
    assert_eq!(last["event"], "delivered", "{last}");
    assert_eq!(last["item"], "T-2", "{last}");
    assert!(last["at"].is_string(), "{last}");
}

#[test]
#[cfg(target_os = "linux")]
fn an_agent_keeps_the_huge_pages_that_run_does_without() {
    let world = world();
    world.ready("T-1").agent(&format!("cat /proc/self/status >$WORLD/status; {DILIGENT}")).machine("a").tick();
    let enabled = |status: String| status.contains("THP_enabled:\t1");
    assert!(enabled(world.read("status")) >= enabled(fs::read_to_string("/proc/self/status").unwrap()));
}
