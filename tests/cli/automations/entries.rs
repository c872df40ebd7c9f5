//! What setup and tear-down write, and what they leave alone.

use std::fs;

use serde_json::{Value, json};
use shiftwork_testkit::world::write_script;

use super::{NATIVE, TICKETS, every_job, files, folder, schedule, set_up, world};

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|entry| entry[field].as_str().unwrap()).collect()
}

#[test]
fn setup_twice_gives_one_set_a_flag_updates_it_and_tear_down_leaves_the_neighbours() {
    for scheduler in NATIVE {
        let world = world();
        let a = every_job(&world).machine("a");
        set_up(&a.with("github.repo", "web-admin"), scheduler, &[]);
        let neighbours = schedule(&world, scheduler);
        set_up(&a, scheduler, &["--dry-run"]).says("nothing is written");
        assert_eq!(schedule(&world, scheduler), neighbours);

        let report = set_up(&a, scheduler, &["--json"]).json();
        assert_eq!(each(&report["jobs"], "change"), ["created"; 5]);
        assert_eq!(
            each(&report["jobs"], "cadence"),
            ["every 60 minutes", "every 60 minutes", "every 10 minutes", "once a day", "once a day"]
        );
        let first = schedule(&world, scheduler);
        assert_eq!(each(&a.json(&["setup-automations"])["jobs"], "change"), ["unchanged"; 5], "{scheduler}");
        assert_eq!(schedule(&world, scheduler), first);

        set_up(&a, scheduler, &["auto-start-prds=true"]).says("auto-start-prds=true and auto-start-tickets=false");
        let flagged = schedule(&world, scheduler);
        assert_eq!(
            (flagged.matches("prd_ready=true").count(), flagged.matches(TICKETS).count()),
            (1, first.matches(TICKETS).count())
        );
        a.ok(&["tear-down-automations", "--dry-run"]).says(&format!("Would remove {TICKETS}"));
        assert_eq!(schedule(&world, scheduler), flagged);

        assert_eq!(a.json(&["tear-down-automations"])["removed"].as_array().unwrap().len(), 5);
        assert_eq!(schedule(&world, scheduler), neighbours);
        let again = a.json(&["tear-down-automations", &format!("scheduler={scheduler}")]);
        assert_eq!((&again["removed"], again["absent"].as_array().unwrap().len()), (&json!([]), 5));
    }
}

#[test]
fn the_users_crontab_stays_byte_for_byte() {
    let theirs: &[u8] =
        b"MAILTO=\"\"\r\n\n# caf\xe9 # lisa-auto-acme-web-intake-tickets-old\n@daily  date +\\%F  \n\n* * * * * true";
    let world = world();
    let a = world.machine("a");
    let table = || fs::read(world.path("crontab")).unwrap();
    fs::write(world.path("crontab"), theirs).unwrap();
    set_up(&a, "cron", &[]);
    let lines = table();
    let kept: Vec<_> =
        lines.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.ends_with(b"workers=1\n")).collect();
    assert_eq!((kept.concat(), lines.len() > theirs.len()), (theirs.into(), true));
    a.ok(&["tear-down-automations"]);
    assert_eq!(table(), theirs);

    let unreadable = r#"[ "$1" != -l ] || { echo "Permission denied" >&2; exit 1; }; cat >"$WORLD/crontab""#;
    write_script(&world.path("bin/crontab"), unreadable);
    a.sw(&["setup-automations", "scheduler=cron"]).exits(1).says("Permission denied");
    a.sw(&["tear-down-automations", "scheduler=cron"]).exits(1).says("Permission denied");
    assert_eq!(table(), theirs);
}

#[test]
fn a_strangers_entry_under_our_name_is_left_and_reported() {
    for (scheduler, extension) in [("systemd", "timer"), ("launchd", "plist"), ("cron", "")] {
        let world = world();
        let a = world.machine("a");
        let outside = world.person().inside("..");
        let path =
            if scheduler == "cron" { "crontab".into() } else { format!("{}/{TICKETS}.{extension}", folder(scheduler)) };
        outside.write(&path, &format!("@daily theirs # {TICKETS}\n"));
        let before = schedule(&world, scheduler);
        let report = a.sw(&["setup-automations", "--scheduler", scheduler, "--json"]).exits(1).json();
        assert_eq!(each(&report["jobs"], "change"), ["created", "left"]);
        a.ok(&["tear-down-automations"]).says(&format!("Left {TICKETS}"));
        assert_eq!(schedule(&world, scheduler), before);
    }
}

#[test]
fn a_job_that_does_not_apply_is_skipped_with_its_reason_and_removed_if_it_was_there() {
    let world = world();
    let a = every_job(&world).machine("a");
    set_up(&a, "cron", &[]);
    world.unset("source").unset("qa.start");
    a.sw(&["automation-status"]).exits(1).says("no longer applies");
    let report = a.json(&["setup-automations"]);
    assert_eq!(each(&report["skipped"], "job"), ["intake-prd", "exploratory-bugs", "exploratory-prds"]);
    assert!(each(&report["skipped"], "reason")[1].contains("qa.start"));
    assert_eq!((report["removed"].as_array().unwrap().len(), world.read("crontab").lines().count()), (3, 2));
}

#[test]
fn the_service_takes_the_place_of_the_jobs_and_restarts_for_new_variables() {
    for (scheduler, unit) in
        [("systemd", "lisa-auto-acme-web-service.service"), ("launchd", "lisa-auto-acme-web-service")]
    {
        let world = world();
        let a = world.machine("a");
        set_up(&a, scheduler, &[]);
        set_up(&a, scheduler, &["--service"]);
        assert!(files(&world, "on").keys().eq([unit]));
        assert_eq!(files(&world, folder(scheduler)).len(), 1);
        set_up(&a, scheduler, &["service=true"]).says("unchanged");
        set_up(&a.with("limits.jobs", "3"), scheduler, &["--service"]).says("updated");
        a.ok(&["tear-down-automations"]).says("Removed lisa-auto-acme-web-service");
        assert_eq!(schedule(&world, scheduler), "{} []");
    }
}

#[test]
fn setup_stops_and_says_what_is_missing() {
    let world = world();
    let a = world.machine("a");
    let refused = |more: &[&str], why: &str| drop(a.sw(&[&["setup-automations"], more].concat()).exits(2).says(why));
    refused(&["scheduler=at"], "expected systemd, launchd, cron");
    refused(&["auto-start-prds=yes"], "true or false");
    refused(&["scheduler=cron", "--service"], "cannot keep a service running");
    refused(&["--workers", "2"], "limits.jobs");
    refused(&["--set", "source=files"], "shiftwork.toml");
    a.with("tracker", "jira").sw(&["setup-automations"]).exits(2).says("atlassian.site");
    a.env("XDG_STATE_HOME", "/a\nb").sw(&["setup-automations"]).exits(2).says("control character");
    for program in ["systemctl", "launchctl"] {
        write_script(&world.path("bin").join(program), "echo 'no session' >&2; exit 1");
    }
    a.sw(&["setup-automations", "scheduler=systemd"]).exits(1).says("no session");
    assert_eq!(a.json(&["setup-automations", "--dry-run"])["scheduler"], "cron");
    write_script(&world.path("bin/crontab"), "exit 1");
    refused(&[], "this machine has no scheduler");
    fs::remove_file(a.dir.join("shiftwork.toml")).unwrap();
    refused(&[], "there is no queue");
    assert_eq!(fs::read_dir(world.path("home")).unwrap().count(), 0, "nothing was written");
}

#[test]
fn a_broken_config_does_not_prevent_a_tear_down() {
    let world = world();
    let a = world.unset("github.org").unset("github.repo").machine("a");
    set_up(&a, "cron", &[]).says("lisa-auto-local-");
    a.write("shiftwork.toml", "tracker = [");
    a.ok(&["tear-down-automations"]).says("the config cannot be read");
    assert_eq!(world.read("crontab"), "");
}

#[test]
fn codex_and_claude_get_the_exact_list_and_its_command_does_a_cycle() {
    let world = world();
    let a = world.ready("T-1").set("source", "files").machine("a");
    let list = set_up(&a, "codex", &["--json"]).json();
    let hourly = "FREQ=HOURLY;INTERVAL=1";
    let ten = "FREQ=MINUTELY;INTERVAL=10";
    assert_eq!(each(&list["create"], "rrule"), [hourly, hourly, ten, "FREQ=DAILY;INTERVAL=1"]);
    assert_eq!(each(&list["remove"], "name"), ["lisa-auto-acme-web-exploratory-bugs"]);
    assert_eq!(each(&list["create"], "cwd"), [a.dir.to_str().unwrap(); 4]);
    let command = each(&list["create"], "command")[2];
    assert!(each(&list["create"], "prompt")[2].lines().any(|line| line == command));
    let ran = a.program("/bin/sh").env_clear().args(["-c", command]).output().unwrap();
    assert!(String::from_utf8_lossy(&ran.stdout).ends_with("TASK-WORK-COMPLETE: T-1 PR=1\n"), "{ran:?}");
    a.ok(&["automation-status"]).says("working").says("codex cannot be asked");

    let list = set_up(&a, "claude", &["--json"]).json();
    assert_eq!(each(&list["create"], "cron"), ["35 * * * *", "5 * * * *", "50 * * * *", "45 11 * * *"]);
    assert!(each(&list["create"], "command").iter().all(|command| command.starts_with("shiftwork scheduled ")));
    for scheduler in ["codex", "claude"] {
        set_up(&a, scheduler, &[]).says("Nothing changes in");
        let list = a.json(&["tear-down-automations", "--scheduler", scheduler]);
        assert_eq!((each(&list["remove"], "name").len(), &list["removed"]), (5, &json!([])));
    }
}
