//! The plugin's skills say only what the binary does.

use std::fs;

use regex::Regex;
use serde_json::Value;
use shiftwork_testkit::world::Machine;

use crate::support::{binary_folder, found, source};
use crate::world;

pub const SKILLS: [&str; 10] = [
    "intake",
    "orchestrate",
    "pr-respond",
    "repair-intake",
    "research",
    "setup-automations",
    "task-close-out",
    "task-work",
    "tear-down-automations",
    "why",
];

fn read(skill: &str, file: &str) -> String {
    fs::read_to_string(source(&format!("plugins/shiftwork/skills/{skill}/{file}"))).unwrap()
}

/// The first command line that the skill gives, with `text` filled in as it says to.
pub fn command_line(skill: &str, text: &str) -> String {
    let line = found(r"(?m)^(shiftwork .*)$", &read(skill, "SKILL.md")).remove(0);
    Regex::new("<[a-z]+>").unwrap().replace(&line, regex::NoExpand(&text.replace('\'', r"'\''"))).into_owned()
}

#[test]
fn every_command_flag_and_marker_that_a_skill_names_exists() {
    let world = world();
    let markers = fs::read_to_string(source("crates/core/src/marker.rs")).unwrap();
    for skill in SKILLS {
        let text = read(skill, "SKILL.md");
        let commands = found(r"(?m)(?:^|`)shiftwork ([a-z-]+)", &text);
        let helps: Vec<_> = commands.iter().map(|command| world.person().ok(&[command, "--help"]).stdout).collect();
        let known = found(r"--([a-z][a-z-]*)", &helps[0]);
        for flag in [found(r"--([a-z][a-z-]*)", &text), found(r"\[([a-z_-]+)=", &text)].concat() {
            assert!(known.contains(&flag.replace('_', "-")), "{skill} names --{flag}");
        }
        for marker in found(r"`([A-Z]+(?:-[A-Z]+)+)`", &text) {
            assert!(found(r#""([A-Z-]+)[: ]"#, &markers).contains(&marker), "{skill} names {marker}");
        }
    }
}

#[test]
fn only_the_skill_that_reads_is_invoked_implicitly() {
    let folders = fs::read_dir(source("plugins/shiftwork/skills")).unwrap();
    assert_eq!(folders.count(), SKILLS.len());
    for skill in SKILLS {
        let text = read(skill, "SKILL.md");
        let reads = skill == "why";
        assert!(text.starts_with(&format!("---\nname: {skill}\n")), "{skill}");
        assert_eq!(text.contains("\ndisable-model-invocation: true\n"), !reads, "{skill}");
        assert!(read(skill, "agents/openai.yaml").contains(&format!("allow_implicit_invocation: {reads}")), "{skill}");
        assert!(!text.contains('$'), "{skill} counts on a substitution, and Codex makes none");
    }
}

#[test]
fn the_plugin_has_the_version_of_the_binary() {
    let manifest = fs::read_to_string(source("plugins/shiftwork/.claude-plugin/plugin.json")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&manifest).unwrap()["version"], env!("CARGO_PKG_VERSION"));
}

/// The machine, with the binary on its `PATH`.
pub fn with_binary(machine: Machine<'_>) -> Machine<'_> {
    machine.env("PATH", &format!("{}:{}", binary_folder(), std::env::var("PATH").unwrap()))
}

#[test]
fn a_request_stays_text_on_the_command_line_of_a_skill() {
    let world = world();
    let a = with_binary(world.set("source", "files").machine("a"));
    let request = "--prd-ready it's $(touch ran) `touch ran`; 100% \"done\"";
    a.program("sh").args(["-c", &command_line("research", request)]).output().unwrap();
    assert!(world.runs()[0].prompt.contains(request));
    assert!(!a.dir.join("ran").exists());
}
