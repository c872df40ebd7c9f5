//! How `hooks.setup` and `checks` went on one commit of the base.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shiftwork_lease::Oid;
use shiftwork_lease::ledger::Refusal;

use crate::ports::Ran;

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
}

impl CommandResult {
    pub fn new(command: &str, ran: Ran, took: Duration) -> Self {
        let failure = (!ran.passed()).then(|| ran.exit.to_string());
        let output = if ran.passed() { String::new() } else { ran.output };
        Self { command: command.into(), failure, seconds: took.as_secs_f64(), output, refusals: ran.refusals }
    }
}

impl BaseResult {
    pub fn commands(&self) -> impl Iterator<Item = &CommandResult> {
        self.setup.iter().chain(&self.checks)
    }

    pub fn failed(&self) -> impl Iterator<Item = &CommandResult> {
        self.commands().filter(|command| command.failure.is_some())
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        BTreeSet::from_iter(self.commands().flat_map(|command| command.refusals.clone())).into_iter().collect()
    }
}
