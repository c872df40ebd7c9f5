//! The commands that only read, on the recorded queue that has an item in each state.

use super::Transcript;
use crate::released::recording;

/// Runs `lines` with the fleet's pause lifted, since a pause is added to every reason.
#[track_caller]
fn assert_output(name: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) {
    let world = recording::queue();
    let a = world.machine("a");
    a.ok(&["resume"]);
    let mut transcript = Transcript::new(&world);
    for line in lines {
        transcript.run(&a, line.as_ref());
    }
    transcript.assert_snapshot(name);
}

#[test]
fn status() {
    assert_output("status", ["status", "status --json"]);
}

#[test]
fn status_in_a_pause() {
    let world = recording::queue();
    let mut transcript = Transcript::new(&world);
    for line in ["status", "why ready", "task-work ready", "resume"] {
        transcript.run(&world.machine("a"), line);
    }
    transcript.assert_snapshot("paused");
}

#[test]
fn list() {
    assert_output("list", ["list", "list --all", "list --ready", "list --ready --json"]);
}

#[test]
fn why() {
    let items = "ready draft dependant noted working in-review feedback check-failed responding merging question \
        answered failed taken restarted merged archived folded withdrawn prd-questioned prd-planned prd-ticketed";
    assert_output("why", items.split(' ').map(|id| format!("why {id}")));
}

#[test]
fn why_as_json() {
    assert_output("why_json", ["question", "in-review", "prd-ticketed"].map(|id| format!("why {id} --json")));
}

#[test]
fn log() {
    let items = "ready noted feedback answered failed taken restarted folded withdrawn prd-ticketed";
    assert_output("log", items.split(' ').map(|id| format!("log {id}")).chain(["log archived --json".into()]));
}

#[test]
fn reviews() {
    let lines = ["list", "list --all", "list --json", "show 5", "show 6", "show 1", "show 5 --json"];
    assert_output("review", lines.map(|line| format!("review {line}")));
}

#[test]
fn leases() {
    let lines = ["list", "list --json", "show working", "show folded", "show question --json", "log feedback"];
    assert_output("lease", lines.map(|line| format!("lease {line}")));
}

#[test]
fn pr_check() {
    assert_output("pr_check", ["3", "4", "5", "6", "8", "9", "5 --json"].map(|pr| format!("pr-check {pr}")));
}
