//! `automation-status`.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{NATIVE, TICKETS, finding, folder, set_up, turn, world};
use crate::limits::claude_that_fails;

#[test]
fn an_entry_that_is_gone_edited_or_switched_off_shows_and_the_printed_command_mends_it() {
    for (scheduler, extension) in NATIVE.into_iter().zip(["timer", "plist", ""]) {
        let world = world();
        let a = world.machine("a");
        a.sw(&["automation-status", "--scheduler", scheduler]).exits(1).says("missing");
        set_up(&a, scheduler, &["auto-start-tickets=true"]);
        let mend = |why: &str| {
            let said = a.sw(&["automation-status"]).exits(1).says("drifted").says(why).stdout;
            let line = said.split_once("`shiftwork ").unwrap().1.split_once('`').unwrap().0;
            a.ok(&line.split(' ').collect::<Vec<_>>()).says("auto-start-tickets=true");
            a.ok(&["automation-status"]).says("waiting");
        };
        let path =
            if scheduler == "cron" { "crontab".into() } else { format!("{}/{TICKETS}.{extension}", folder(scheduler)) };
        let edit = |from: &str, to: &str| fs::write(world.path(&path), world.read(&path).replace(from, to)).unwrap();
        if scheduler == "launchd" {
            edit(">600<", ">60<")
        } else {
            edit("/10", "/20")
        }
        mend("not what setup would write today: it lacks `");
        match scheduler {
            "cron" => edit("*/10", "# */10"),
            _ => fs::remove_file(
                world.path(&format!("on/{TICKETS}{}", if scheduler == "systemd" { ".timer" } else { "" })),
            )
            .unwrap(),
        }
        mend("switched off");
    }
}

#[test]
fn overdue_and_failing_are_told_from_idle() {
    let world = world();
    let a = world.machine("a");
    let report = set_up(&a, "cron", &["--json"]).json();
    let variables = Path::new(report["environment"]["file"].as_str().unwrap());
    let statuses =
        || ["intake-repair", "intake-tickets"].map(|job| finding(&a, job)["status"].as_str().unwrap().to_owned());
    File::open(variables).unwrap().set_modified(SystemTime::now() - Duration::from_hours(1)).unwrap();
    assert_eq!(statuses(), ["waiting", "overdue"]);
    a.sw(&["automation-status"]).exits(1).says("every 10 minutes, and has not for 60m");
    assert!(turn(&world, "intake-tickets"));
    a.ok(&["automation-status"]).says("idle").says("Nothing started");

    for (gone, why) in [(world.remote(), "cannot reach the remote"), (a.dir.clone(), "If the project has moved")] {
        fs::rename(&gone, world.path("away")).unwrap();
        assert!(!turn(&world, "intake-tickets"));
        fs::rename(world.path("away"), &gone).unwrap();
        a.sw(&["automation-status"]).exits(1).says("failing").says(why).says("intake-tickets.log");
    }
    assert!(turn(&world, "intake-tickets"));
    assert_eq!(statuses(), ["waiting", "idle"]);
    fs::remove_file(variables).unwrap();
    assert_eq!(statuses(), ["drifted"; 2]);
}

#[test]
fn a_failed_login_is_failing_and_stops_a_whole_pool_of_runners_once() {
    let world = world();
    claude_that_fails(&world, "{}", r#""api_error_status":401"#);
    let a = world.machine("a");
    for owner in ["pool/one", "pool/two"] {
        set_up(&a.with("lease.owner", owner), "cron", &[]);
        assert!(!turn(&world, "intake-tickets"));
        a.sw(&["automation-status"]).exits(1).says("failing").says("claude on pool is paused").says("shiftwork resume");
    }
    assert_eq!(world.read("launches").lines().count(), 1);
}
