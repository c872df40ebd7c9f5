//! Both CLIs install the plugin from this repository, and a skill reaches the model.

use serde_json::json;
use shiftwork_core::config::AgentKind;
use shiftwork_core::text::shell_word;
use shiftwork_testkit::model::{Model, Step};
use shiftwork_testkit::world::{Machine, World};

use super::{for_both, offline};
use crate::plugin::{SKILLS, command_line, with_binary};
use crate::support::{binary_folder, source, succeeds};

for_both!(installs_the_plugin_and_runs_a_skill);

fn connected<'w>(world: &'w World, model: &Model) -> Machine<'w> {
    for (name, value) in model.connect(&world.path("home")) {
        world.env(&name, &value);
    }
    // Codex runs commands in a login shell, which sets PATH anew.
    let path = format!("PATH={}:$PATH\n", shell_word(&binary_folder()));
    std::fs::write(world.path("home/.profile"), path).unwrap();
    with_binary(world.machine("a"))
}

#[track_caller]
fn cli(machine: &Machine<'_>, kind: AgentKind, args: &[&str]) {
    succeeds(machine.program(kind.as_str()).args(args));
}

#[test]
#[ignore = "interop: needs SHIFTWORK_AGENT_BIN, a folder with the pinned CLIs"]
fn claude_finds_the_marketplace_and_the_plugin_valid() {
    offline(|| {
        let world = crate::world();
        let model = Model::start();
        let a = connected(&world, &model);
        // A marketplace is valid even if a skill in it is broken.
        for folder in ["", "plugins/shiftwork"] {
            cli(&a, AgentKind::Claude, &["plugin", "validate", "--strict", source(folder).to_str().unwrap()]);
        }
    });
}

fn installs_the_plugin_and_runs_a_skill(kind: AgentKind) {
    let world = crate::world();
    let model = Model::start();
    let a = connected(world.ready("T-1"), &model);
    let (install, ask): (_, &[&str]) = match kind {
        AgentKind::Claude => (
            "install",
            &["-p", "/shiftwork:task-work T-1", "--json-schema", r#"{"type":"object"}"#, "--allowedTools", "Bash"],
        ),
        _ => ("add", &["exec", "-s", "danger-full-access", "$shiftwork:task-work T-1"]),
    };
    cli(&a, kind, &["plugin", "marketplace", "add", source("").to_str().unwrap()]);
    cli(&a, kind, &["plugin", install, "shiftwork@shiftwork"]);
    model.will([Step::Run(command_line("task-work", "T-1")), Step::Answer(json!({}))]);
    cli(&a, kind, ask);

    let told = model.last_request();
    assert!(told.contains("Shiftwork starts its own agent"), "{told}");
    assert!(told.contains("T-1"), "{told}");
    let offered: Vec<_> = SKILLS.into_iter().filter(|skill| told.contains(&format!("shiftwork:{skill}"))).collect();
    assert_eq!(offered, ["task-work", "why"], "the model knows only the skill that was named, and the one that reads");
    assert!(told.contains("TASK-WORK-COMPLETE: T-1 PR=1"), "{told}");
}
