//! The command lines that setup has written, run with no variables at all.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use shiftwork_testkit::world::{DILIGENT, wait_until};

use super::{NATIVE, every_job, finding, in_odd_places, job, schedule, set_up, turn, world};
use crate::github::on_github;
use crate::prds::answers;

#[test]
fn a_job_does_a_cycle_from_paths_that_every_format_must_escape() {
    for scheduler in NATIVE {
        let world = world();
        let a = in_odd_places(world.ready("T-1"));
        set_up(&a, scheduler, &[]);
        assert!(job(&world, scheduler, "intake-tickets").output().unwrap().status.success(), "{scheduler}");
        assert_eq!((world.phase("T-1"), &world.lease("T-1")["owner"]), ("awaiting-review".into(), &json!("a")));
        assert_eq!(finding(&a, "intake-tickets")["status"], "working");
        assert!(!world.path("tmp/ran").exists());
    }
}

#[test]
fn the_tickets_job_tends_pull_requests_before_it_starts_one_item_and_is_free_when_idle() {
    let world = world();
    let a = crate::in_review(&world);
    set_up(&a, "cron", &[]);
    a.ok(&["review", "request-changes", "1", "Say more."]);
    world.ready("T-2").ready("T-3");
    a.ok(&["intake", "files", "tend=true", "--dry-run"]).says("Tended (1)");
    assert!(turn(&world, "intake-tickets"));
    assert_eq!(world.jobs(), ["implement T-1", "respond T-1", "implement T-2"]);
    a.ok(&["review", "merge", "1"]);
    assert!(turn(&world, "intake-tickets"));
    assert_eq!([world.phase("T-1"), world.phase("T-3")], ["archived", "awaiting-review"]);
    let before = (world.refs(), world.jobs());
    assert!(turn(&world, "intake-tickets"));
    assert!(turn(&world, "intake-repair"));
    assert_eq!((world.refs(), world.jobs()), before);
}

#[test]
fn a_job_gets_its_token_from_a_private_file_that_tear_down_removes() {
    let world = world();
    let github = on_github(&world);
    let a = world.set("source", "files").machine("a");
    let report = set_up(&a.env("LINEAR_API_KEY", "an-unused-token"), "cron", &["--json"]);
    let file = PathBuf::from(report.json()["environment"]["file"].as_str().unwrap());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!fs::read_to_string(&file).unwrap().contains("an-unused-token"));
    set_up(&a.env("GH_TOKEN", ""), "cron", &[]);

    github.member().file("Retry uploads", "Please.", &["status:ready"]);
    world.agent("env >env.txt");
    assert!(turn(&world, "intake-tickets"));
    assert!(turn(&world, "intake-repair"));
    let log = |job| fs::read_to_string(finding(&a, job)["log"].as_str().unwrap()).unwrap();
    assert_eq!(log("intake-repair").matches("No stuck items").count(), 2, "one for each queue");
    for text in
        [report.stdout, schedule(&world, "cron"), log("intake-tickets"), world.file("task/gh-1", "env.txt").unwrap()]
    {
        assert!(!text.contains(&github.token()), "{text}");
    }

    let saved = fs::read_to_string(&file).unwrap();
    fs::write(&file, format!("# Mine.\nGH_TOKEN={}\n", github.token())).unwrap();
    assert!(!turn(&world, "intake-tickets"));
    let reason = finding(&a, "intake-tickets")["last_run"]["summary"].to_string();
    assert!(reason.contains("environment.toml:2 cannot be read"), "{reason}");
    assert!(!reason.contains(&github.token()), "{reason}");
    fs::write(&file, format!("\u{feff}{}\r\n", saved.replace('\n', "\r\n"))).unwrap();
    assert!(turn(&world, "intake-tickets"));
    a.ok(&["tear-down-automations"]);
    assert!(!file.exists());
}

#[test]
fn a_daily_job_runs_once_a_day_however_many_machines_schedule_it() {
    let world = world();
    answers(every_job(&world), "ideate", json!({"ideas": []}));
    let machines = ["a", "b", "c"]
        .map(|name| world.machine(name).env("XDG_STATE_HOME", world.path(&format!("{name}-state")).to_str().unwrap()));
    let mut jobs = machines.each_ref().map(|machine| {
        set_up(machine, "cron", &[]);
        job(&world, "cron", "exploratory-prds")
    });
    let today = || jiff::Timestamp::now().strftime("%F").to_string();
    let began = today();
    let racing = jobs.each_mut().map(|job| job.spawn().unwrap());
    assert_eq!(racing.map(|mut job| job.wait().unwrap().success()), [true; 3]);
    assert!(jobs[0].status().unwrap().success());
    assert!(world.runs().len() == 1 || today() != began, "{:?}", world.jobs());
    assert_eq!(finding(&machines[0], "exploratory-prds")["last_run"]["outcome"], "skipped");

    // A year on, the mark is long and its last day is not today.
    let person = world.person();
    let mark = "refs/sdlc/ops/daily/exploratory-prds-web";
    let entry = json!({"at": "2001-01-01T00:00:00Z", "kind": "noted", "fingerprint": "2001-01-01", "text": "a"});
    person.git(&["fetch", "--quiet", "origin", mark]);
    person.git(&["checkout", "--quiet", "FETCH_HEAD"]);
    person.commit("ledger.json", &json!({"entries": vec![entry; 365]}).to_string());
    person.git(&["push", "--quiet", "origin", &format!("HEAD:{mark}")]);
    let runs = world.runs().len();
    assert!(jobs[1].status().unwrap().success());
    assert_eq!((world.runs().len(), world.file(mark, "ledger.json").unwrap().matches("noted").count()), (runs + 1, 1));
    assert!(!machines[0].ok(&["status"]).stdout.contains("exploratory"), "a mark is no item");
}

#[test]
fn with_auto_start_a_finding_of_the_daily_job_is_worked_next() {
    let world = world();
    let finding = json!({
        "key": "lost-row", "title": "Export loses a row", "type": "Bug", "priority": "high",
        "steps": ["Export."], "expected": "Every row.", "actual": "One is missing.",
    });
    answers(every_job(&world), "explore", json!({"findings": [finding]}));
    let a = world.machine("a");
    set_up(&a, "cron", &["auto-start-tickets=true"]);
    assert!(["exploratory-bugs", "intake-prd", "intake-tickets"].iter().all(|name| turn(&world, name)));
    assert_eq!(world.runs().iter().map(|run| &*run.job).collect::<Vec<_>>(), ["explore", "implement"]);
    a.ok(&["automation-status"]).says("Export loses a row");
}

#[test]
fn a_turn_is_left_out_while_the_last_runs_and_a_stop_saves_the_work() {
    let world = world();
    let a = world.ready("T-1").ready("T-2").agent("echo half >work.txt; signal halfway; await never").machine("a");
    set_up(&a, "cron", &[]);
    let mut first = job(&world, "cron", "intake-tickets").spawn().unwrap();
    world.await_signal("halfway");
    world.agent(DILIGENT);
    let second = turn(&world, "intake-tickets");
    let status = finding(&a, "intake-tickets")["status"].clone();
    kill_process(Pid::from_child(&first), Signal::TERM).unwrap();
    first.wait().unwrap();
    assert_eq!((second, status, world.runs().len()), (true, json!("running"), 1));
    assert_eq!(world.file("refs/sdlc/work/T-1", "work.txt").as_deref(), Some("half\n"));
}

#[test]
fn the_service_works_the_queue_and_shows_as_failing_once_it_is_killed() {
    let world = world();
    let a = world.ready("T-1").machine("a");
    set_up(&a, "systemd", &["--service"]);
    let mut service = job(&world, "systemd", "service").spawn().unwrap();
    wait_until("the item is in review", || world.phase("T-1") == "awaiting-review");
    let status = finding(&a, "service")["status"].clone();
    service.kill().and_then(|()| service.wait()).unwrap();
    assert_eq!((status, &finding(&a, "service")["status"]), (json!("running"), &json!("failing")));
}
