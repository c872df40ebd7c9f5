//! Errors: each gives its cause and the way forward, and its kind picks the exit code.

use super::Transcript;
use crate::{in_review, world};

#[test]
fn mistakes_on_the_command_line() {
    let world = world();
    let a = in_review(&world);
    let mut transcript = Transcript::new(&world);
    let lines = [
        "stauts",
        "why",
        "why T-9",
        "why T-9 --json",
        "pr-check 9",
        "review show 9",
        "answer T-1 Blue.",
        "add More --depends-on T-9",
        "lease show T-9",
        "repair-intake files stale_after=soon",
    ];
    for line in lines {
        transcript.run(&a, line);
    }
    transcript.assert_snapshot("usage_errors");
}

#[test]
fn mistakes_in_the_project() {
    let world = world();
    let a = world.machine("a");
    let mut transcript = Transcript::new(&world);
    world.task("T-1", "status: raedy");
    transcript.run(&a, "list");
    for config in ["tracker = \"trello\"", "[limits]\njbos = 2", "[limits]\njobs = 0", "checks = ["] {
        a.write("shiftwork.toml", config);
        transcript.show("shiftwork.toml", config);
        transcript.run(&a, "list");
    }
    transcript.run(&a, "list --json");
    a.write("shiftwork.toml", "");
    a.git(&["remote", "remove", "origin"]);
    transcript.run(&a, "list");
    transcript.assert_snapshot("project_errors");
}
