//! The real CLIs that speak ACP. CI has time for one of them.

use std::process::Command;

use super::{Result, npm};

/// Each package, with the name of its tests. The quickest is first.
const AGENTS: [(&str, &str); 3] = [
    ("@github/copilot@1.0.102", "real_copilot"),
    ("@google/gemini-cli@0.72.0", "real_gemini"),
    ("opencode-ai@1.19.5", "real_opencode"),
];

/// Installs the first or `all` for `tests`, and has it skip the tests of the others.
pub fn provide(tests: &mut Command, all: bool) -> Result {
    let (wanted, skipped) = AGENTS.split_at(if all { AGENTS.len() } else { 1 });
    let mut folders = vec![];
    for (package, _) in wanted {
        folders.push(npm(&[package], &[])?.join("node_modules/.bin").display().to_string());
    }
    tests.env("SHIFTWORK_ACP_PATH", folders.join(":"));
    for (_, name) in skipped {
        eprintln!("SKIPPED: the tests named {name}, because --all is not given");
        tests.args(["--skip", name]);
    }
    Ok(())
}
