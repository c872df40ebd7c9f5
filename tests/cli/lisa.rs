//! What a Lisa config says about safety is honoured, or `doctor` names it.

use serde_json::{Value, json};
use shiftwork_testkit::world::{Machine, World};

use crate::github::{READY, on_github};
use crate::pipeline::{delivers, first_then};
use crate::world;

fn with_lisa(world: &World, config: Value) -> Machine<'_> {
    world.push_files([(".lisa.config.json", config.to_string())]).machine("a")
}

/// What `doctor` says about Lisa's files.
fn warnings(machine: &Machine<'_>) -> Vec<String> {
    let report = machine.sw(&["doctor", "--dry-run", "--json"]).json();
    let about_lisa = report["checks"].as_array().unwrap().iter().filter(|finding| finding["name"] == "lisa");
    about_lisa.map(|finding| finding["detail"].as_str().unwrap().to_owned()).collect()
}

fn setting(machine: &Machine<'_>, key: &str) -> Value {
    let shown = machine.json(&["config"]);
    shown["settings"].as_array().unwrap().iter().find(|setting| setting["key"] == key).expect(key)["value"].clone()
}

#[test]
fn an_item_with_the_renamed_hold_label_or_the_usual_one_is_left_alone() {
    let world = world();
    let github = on_github(&world);
    github.member().define_labels(&["ask-first", "human-needed"]);
    github.member().file("Renamed", "Please.", &["status:ready", "ask-first"]);
    github.member().file("Usual", "Please.", &["status:ready", "human-needed"]);
    github.member().file("Free", "Please.", READY);
    let a = with_lisa(&world, json!({"github": {"labels": {"build": {"human_needed": "ask-first"}}}}));
    a.settle();
    assert_eq!(world.jobs(), ["implement gh-3"]);
    a.ok(&["why", "#1"]).says("it is labelled ask-first");
}

#[test]
fn a_required_gate_must_pass_before_the_push() {
    let world = world();
    world.ready("T-1").set("tracker", "files").push_files([("gate.sh", "! grep -s broken work.txt")]);
    first_then(&world, "echo broken >work.txt", "echo sound >work.txt");
    let gates = json!({"runner": "sh", "x-sound": {"push": {"level": "required", "run": "gate.sh"}}});
    let a = with_lisa(&world, json!({"gates": gates}));
    delivers(&a);
    assert_eq!(world.file("task/T-1", "work.txt").unwrap(), "sound\n");
    assert_eq!(warnings(&a), [""; 0]);
    assert_eq!(
        warnings(&a.with("checks", "['true']")),
        ["`checks` replaces `gates`, so work is pushed without `sh gate.sh`"]
    );
}

#[test]
fn a_file_with_only_a_harness_leaves_task_files_and_the_own_agent_working() {
    let world = world();
    let a = with_lisa(world.ready("T-1"), json!({"harness": "codex"}));
    delivers(&a);
    assert_eq!(setting(&a, "agent.kind"), Value::Null);
    a.ok(&["doctor"]).says("items are read from task files").says("Set `tracker` in shiftwork.toml");
    assert_eq!(warnings(&a.with("tracker", "files")), [""; 0]);
    world.unset("agent.command");
    assert_eq!(setting(&a, "agent.kind"), "codex");
}

#[test]
fn settings_for_jira_and_no_tracker_mean_jira_with_its_own_hold_label() {
    let world = world();
    let a = with_lisa(&world, json!({"jira": {"workflow": {"ready": "Go"}}}));
    assert_eq!(setting(&a, "tracker"), "jira");
    assert_eq!(setting(&a, "intake.hold_labels"), json!(["human-needed", "Human Needed"]));
}

#[test]
fn doctor_names_what_is_not_honoured_with_its_consequence() {
    let world = world();
    let config = json!({
        "gates": {"traceability": {"push": "required"}, "code-style": {"pull-request": "required"}},
        "policy": {"history": {"linear": true}},
        "wiki": {"source": {"path": "wiki"}},
    });
    assert_eq!(
        warnings(&with_lisa(world.set("tracker", "files"), config)),
        [
            "`gates.traceability` is not run, so work is pushed without it: it needs the tracker's token, which no check gets",
            "these `gates` are due only on a pull request, so nothing but your CI runs them: code-style",
            "`policy` is ignored, so the repository's settings are neither checked nor repaired",
        ]
    );
}
