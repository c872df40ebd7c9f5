//! The generated files, before systemd's own parser and another reader of property lists.

use std::fs;

use serde_json::Value;

use super::{ODD, TICKETS, every_job, files, folder, in_odd_places, set_up, world};
use crate::support::succeeds;

#[test]
#[ignore = "interop: needs systemd-analyze"]
fn systemd_analyze_verifies_the_units() {
    let world = world();
    let odd = in_odd_places(every_job(&world));
    let plain_program = odd.env("PATH", &format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap()));
    for (machine, more, count) in [(&plain_program, &[][..], 10), (&odd, &["--service"], 1)] {
        set_up(machine, "systemd", more);
        let units = files(&world, folder("systemd"));
        let mut verify = machine.program("systemd-analyze");
        verify.args(["--user", "--generators=no", "--man=no", "verify"]).args(units.keys());
        let said =
            succeeds(verify.current_dir(world.path(folder("systemd"))).env("XDG_RUNTIME_DIR", world.path("tmp")));
        // It only warns of a setting that it cannot read.
        assert!(!said.contains("lisa-auto"), "{said}");
        assert_eq!(units.len(), count, "{said}");
    }
}

#[test]
#[ignore = "interop: needs python3"]
fn plistlib_reads_the_launch_agents() {
    let world = world();
    let a = in_odd_places(&world);
    let read = |name: &str| -> Value {
        let file = fs::File::open(world.path(&format!("{}/{name}.plist", folder("launchd")))).unwrap();
        let script = "import json, plistlib, sys; print(json.dumps(plistlib.load(sys.stdin.buffer)))";
        serde_json::from_slice(&a.program("python3").args(["-c", script]).stdin(file).output().unwrap().stdout).unwrap()
    };
    set_up(&a, "launchd", &[]);
    let tickets = read(TICKETS);
    assert_eq!(tickets["ProgramArguments"][0], world.path(ODD).join("shiftwork").to_str().unwrap());
    assert_eq!((&tickets["Label"], &tickets["StartInterval"]), (&TICKETS.into(), &600.into()));
    assert_eq!(read("lisa-auto-acme-web-intake-repair")["StartCalendarInterval"]["Minute"], 35);
    set_up(&a, "launchd", &["--service"]);
    assert_eq!(read("lisa-auto-acme-web-service")["KeepAlive"], true);
}
