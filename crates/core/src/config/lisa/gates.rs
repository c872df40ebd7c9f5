//! Lisa's `gates`: what must pass, and at which moment.

use serde_json::Value;

use super::Warning;
use crate::Config;

const USUAL_RUNNER: &str = "npm run";
const BEFORE_PUSH: [&str; 2] = ["commit", "push"];
/// Lisa's other default tasks exist in only some of its stacks.
const USUAL_TASKS: &[(&str, &str)] = &[
    ("build-integrity", "build"),
    ("code-style", "lint"),
    ("code-style-slow", "lint:slow"),
    ("conflict-residue", "check:conflict-markers"),
    ("format-conformance", "format:check"),
    ("test-correctness", "test:unit"),
    ("test-integration", "test:integration"),
    ("test-node-suites", "test:node"),
    ("type-correctness", "typecheck"),
];
/// A check has nothing but the files, so it cannot prove these.
const NEED_MORE_THAN_FILES: &[(&str, &str)] = &[
    ("traceability", "it needs the tracker's token, which no check gets"),
    ("commit-conformance", "it is about the commit's message"),
];

/// The gates whose level is `required`.
#[derive(Default)]
pub(super) struct Gates {
    /// Commands that can run before a push, each once.
    pub checks: Vec<String>,
    /// The gates that have a command in `checks`.
    pub translated: Vec<String>,
    /// Each that is due before a push and cannot run, with the reason.
    unusable: Vec<(String, String)>,
    only_on_pull_requests: Vec<String>,
}

impl Gates {
    pub fn read(gates: &Value, config: &Config) -> Self {
        let mut found = Self::default();
        for (name, gate) in gates.as_object().into_iter().flatten() {
            let due: Vec<_> =
                BEFORE_PUSH.iter().map(|moment| &gate[moment]).filter(|entry| is_required(entry)).collect();
            if due.is_empty() && is_required(&gate["pull-request"]) {
                found.only_on_pull_requests.push(name.clone());
            }
            for entry in due {
                match command(name, gate, entry, &gates["runner"], config) {
                    Ok(command) => {
                        found.translated.push(name.clone());
                        if !found.checks.contains(&command) {
                            found.checks.push(command);
                        }
                    }
                    Err(why) => found.unusable.push((name.clone(), why)),
                }
            }
        }
        found.unusable.dedup();
        found
    }

    /// `own_checks` are those that Shiftwork's own config sets, if it does.
    pub fn warnings(&self, own_checks: Option<&[String]>) -> Vec<Warning> {
        let unusable = |(name, why): &(String, String)| {
            Warning::new(
                format!("`gates.{name}` is not run, so work is pushed without it: {why}"),
                "Add a command that proves it to `checks`, or require it in CI.",
            )
        };
        let mut warnings: Vec<_> = self.unusable.iter().map(unusable).collect();
        if let Some(own) = own_checks {
            let is_run = |check: &&String| own.iter().any(|line| line.split("&&").any(|part| part.trim() == *check));
            let lost: Vec<_> =
                self.checks.iter().filter(|check| !is_run(check)).map(|check| format!("`{check}`")).collect();
            if !lost.is_empty() {
                warnings.push(Warning::new(
                    format!("`checks` replaces `gates`, so work is pushed without {}", lost.join(", ")),
                    "Add what is missing to `checks`, or remove `checks`.",
                ));
            }
        } else if !self.only_on_pull_requests.is_empty() {
            let names = self.only_on_pull_requests.join(", ");
            warnings.push(Warning::new(
                format!("these `gates` are due only on a pull request, so nothing but your CI runs them: {names}"),
                "To run them before a push, set `checks` to all the commands that must pass.",
            ));
        }
        warnings
    }
}

/// A moment has a level, or a table with one.
fn is_required(entry: &Value) -> bool {
    entry == "required" || entry["level"] == "required"
}

/// The command for a gate at one moment, or why it has none.
fn command(name: &str, gate: &Value, entry: &Value, runner: &Value, config: &Config) -> Result<String, String> {
    let look_up =
        |table: &[(&str, &'static str)]| table.iter().find(|(known, _)| *known == name).map(|(_, text)| *text);
    if let Some(why) = look_up(NEED_MORE_THAN_FILES) {
        return Err(why.into());
    }
    if !entry["await"].is_null() {
        return Err("it waits for another service".into());
    }
    let mut secrets = gate["needs"]["secrets"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(secret) = secrets.find(|secret| !config.agent.pass_env.iter().any(|passed| passed == secret)) {
        return Err(format!("it needs {secret}, which agent.pass_env does not name"));
    }
    let task = match [&entry["run"], &gate["run"]].into_iter().find(|run| !run.is_null()) {
        None => Some(look_up(USUAL_TASKS).ok_or("it names no task in `run`")?),
        Some(Value::Array(tasks)) if tasks.len() == 1 => tasks[0].as_str(),
        Some(task) => task.as_str(),
    };
    let task = task.filter(|task| is_plain(task)).ok_or("its `run` is not one task")?;
    let runner = if runner.is_null() { Some(USUAL_RUNNER) } else { runner.as_str() };
    let runner = runner.filter(|runner| is_runner(runner)).ok_or("`gates.runner` cannot run a task")?;
    Ok(format!("{} {}", runner.trim(), task.trim()))
}

/// A shell makes nothing of it but words.
fn is_plain(text: &str) -> bool {
    !text.trim().is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || " ._-:@/=".contains(c))
}

/// A program that ignores its arguments would give every gate the same result.
fn is_runner(text: &str) -> bool {
    let program = text.split_whitespace().next().unwrap_or_default();
    is_plain(text) && ![":", "true", "false", "echo", "printf"].contains(&program)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(gates: Value) -> Gates {
        Gates::read(&gates, &Config::default())
    }

    #[test]
    fn what_is_required_before_a_push_becomes_a_check_once() {
        let gates = read(json!({
            "code-style": {"commit": "required", "push": "required"},
            "dead-code": {"run": "knip", "push": "required"},
            "test-correctness": {"run": "test", "push": {"level": "required", "run": ["test:cov"]}},
            "type-correctness": {"commit": "off", "push": "optional"},
            "build-integrity": {"pull-request": "required"},
        }));
        assert_eq!(gates.checks, ["npm run lint", "npm run knip", "npm run test:cov"]);
        assert_eq!(gates.only_on_pull_requests, ["build-integrity"]);
        assert_eq!(read(json!({"runner": "just", "code-style": {"push": "required"}})).checks, ["just lint"]);
    }

    #[test]
    fn a_gate_that_cannot_run_is_named_with_the_reason() {
        for (gates, reason) in [
            (json!({"traceability": {"push": "required", "run": "a"}}), "the tracker's token"),
            (json!({"code-review": {"push": {"level": "required", "await": "Bot"}}}), "another service"),
            (json!({"x-own": {"push": "required"}}), "names no task"),
            (json!({"x-own": {"push": "required", "run": "a || true"}}), "not one task"),
            (json!({"x-own": {"push": "required", "run": ["a", "b"]}}), "not one task"),
            (json!({"code-style": {"push": "required", "needs": {"secrets": ["SCAN_KEY"]}}}), "needs SCAN_KEY"),
            (json!({"runner": "true", "code-style": {"push": "required"}}), "cannot run a task"),
        ] {
            let gates = read(gates);
            assert_eq!(gates.checks, [""; 0], "{reason}");
            let warnings = gates.warnings(None);
            assert!(warnings[0].detail.contains(reason), "{warnings:?}");
        }
    }

    #[test]
    fn own_checks_are_warned_of_only_if_they_lack_a_gate() {
        let gates = read(json!({"code-style": {"push": "required"}}));
        assert_eq!(gates.warnings(Some(&["npm ci && npm run lint".into()])), []);
        assert!(gates.warnings(Some(&["npm run lint:slow".into()]))[0].detail.ends_with("without `npm run lint`"));
    }
}
