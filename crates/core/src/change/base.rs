//! How `hooks.setup` and `checks` went in a fresh checkout of one commit, which is usually the base's.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shiftwork_lease::Oid;
use shiftwork_lease::ledger::Refusal;

use crate::evidence::TestResults;
use crate::ports::{Exit, Ran};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BaseResult {
    pub commit: Oid,
    pub setup: Option<CommandResult>,
    /// Empty if setup failed.
    pub checks: Vec<CommandResult>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandResult {
    pub command: String,
    /// How it ended, if it did not pass.
    pub failure: Option<String>,
    pub seconds: f64,
    /// The end of it, for one that did not pass.
    pub output: String,
    pub refusals: Vec<Refusal>,
    /// It was found, was not killed, and did not time out.
    pub ran_to_its_end: bool,
    pub tests: TestResults,
}

impl CommandResult {
    pub fn new(command: &str, ran: Ran, took: Duration) -> Self {
        let failure = (!ran.passed()).then(|| ran.exit.to_string());
        Self {
            command: command.into(),
            seconds: took.as_secs_f64(),
            output: if failure.is_some() { ran.output } else { String::new() },
            failure,
            refusals: ran.refusals,
            // With these two, a shell says that it could not start a program.
            ran_to_its_end: matches!(ran.exit, Exit::Code(code) if code != 126 && code != 127),
            tests: ran.tests,
        }
    }
}

impl BaseResult {
    pub fn commands(&self) -> impl Iterator<Item = &CommandResult> {
        self.setup.iter().chain(&self.checks)
    }

    pub fn check(&self, command: &str) -> Option<&CommandResult> {
        self.checks.iter().find(|check| check.command == command)
    }

    pub fn failed(&self) -> impl Iterator<Item = &CommandResult> {
        self.commands().filter(|command| command.failure.is_some())
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        BTreeSet::from_iter(self.commands().flat_map(|command| command.refusals.clone())).into_iter().collect()
    }
}
