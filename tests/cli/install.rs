//! What comes with the binary: completions, and the config's schema. Neither needs a repository.

use shiftwork_core::config::{Layer, Loaded};

use crate::world;

#[test]
fn bash_completes_commands_options_and_values() {
    let world = world();
    let outside = world.person().inside("..");
    outside.write("completions.bash", &outside.ok(&["completions", "bash"]).stdout);
    for (typed, expected) in [("task-c", "task-close-out"), ("list --rea", "--ready"), ("demo --agent cod", "codex")] {
        let script = format!(
            r#". ./completions.bash; COMP_WORDS=(shiftwork {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _shiftwork shiftwork "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[*]}}""#
        );
        let output = outside.program("bash").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), expected, "{output:?}");
    }
    outside.sw(&["completions", "csh"]).exits(2).says("zsh");
}

#[test]
fn the_schema_and_the_binary_agree_on_a_config() {
    let schema = jsonschema::validator_for(&shiftwork_core::Config::schema()).unwrap();
    let verdicts = |toml: &str| {
        let layer = Layer::from_toml("shiftwork.toml", toml).unwrap();
        (schema.is_valid(&layer.values), Loaded::from_layers(&[layer]).is_ok())
    };
    for toml in [
        "",
        "tracker = 'jira'\nsource = 'notion'\nchecks = ['make']\npoll = '1h 30m'\nintake.repair.stale_after = 0",
        "agent.jobs.self-review = { kind = 'codex', timeout = '5m' }\nlimits.usd_per_day = 12",
        "files = { format = 'backlog.md', roles.ready = 'To Do' }",
        "jira = { workflow.done = 'Done', fields.team = { id = 7 } }\nlinear.workflow.done.dev = 'On Dev'",
    ] {
        assert_eq!(verdicts(toml), (true, true), "{toml}");
    }
    for toml in [
        "tracker = 'trello'",
        "checks = 'make'",
        "limits.jbos = 1",
        "limits.jobs = -1",
        "lease.ttl = 'soon'",
        "agent.jobs.dance.model = 'm'",
        "agent.jobs.plan.modle = 'm'",
        "github.labels.build.done = 3",
    ] {
        assert_eq!(verdicts(toml), (false, false), "{toml}");
    }
}
