//! The keys of Lisa's that are ignored although they change what is safe.

use serde_json::Value;

use super::{Ignored, vendor_table};
use crate::Config;
use crate::role::PRODUCTION;

/// Something in Lisa's files that Shiftwork does not honour.
#[derive(Debug, Clone, PartialEq)]
pub struct Warning {
    /// The key, and what comes of that.
    pub detail: String,
    pub fix: String,
}

impl Warning {
    pub(super) fn new(detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { detail: detail.into(), fix: fix.into() }
    }
}

/// `lisa` is what the two files add up to, and `config` what is in force.
pub(super) fn of_ignored_keys(lisa: &Value, ignored: &[Ignored], config: &Config) -> Vec<Warning> {
    let has = |key: &str| !lisa[key].is_null();
    let last_env = lisa["deploy"]["order"].as_array().and_then(|order| order.last()?.as_str());
    let rules = [
        (
            lisa["source"].is_string() && config.source.is_none(),
            "`source` names a place that Shiftwork cannot read, so no PRD is planned",
            "Set `source` in shiftwork.toml, and move the PRDs there.",
        ),
        (
            last_env.is_some_and(|env| env != PRODUCTION),
            "`deploy.order` is ignored, so items are closed at `production` and not at its last environment",
            "Call the last environment `production` in `deploy.branches` and in the names of `done`.",
        ),
        (
            lisa["github"]["projects"]["v2"]["required"] == true,
            "`github.projects.v2` is ignored, so new issues and pull requests are not added to the project",
            "Have one of the project's own workflows add them.",
        ),
        (
            has("quality") && config.checks.is_empty(),
            "`quality` is ignored and there are no checks, so work below its thresholds is pushed",
            "Put the commands that enforce them in `checks`.",
        ),
        (
            has("thresholdRatchet"),
            "`thresholdRatchet` is ignored, so an agent may lower a threshold",
            "Run Lisa's ratchet in `checks` or in CI.",
        ),
        (
            has("policy"),
            "`policy` is ignored, so the repository's settings are neither checked nor repaired",
            "Enforce them in the forge's branch rules.",
        ),
        (
            lisa["verification"]["browser"]["kane"]["enabled"] == true,
            "`verification` is ignored, so no change is tried in a browser before it is pushed",
            "Put your browser tests in `checks` or in CI.",
        ),
        (
            has("exploration") && config.qa.instructions.is_none(),
            "`exploration` is ignored, so exploratory QA is not told which data it may change",
            "Say so in qa.instructions, and have qa.start use data that can be lost.",
        ),
        (
            has("remoteEnv"),
            "`remoteEnv` is ignored, so agents run on the machine that runs Shiftwork",
            "Run Shiftwork where they should run, and install the project's tools with hooks.setup.",
        ),
        (
            has("projectRulesFile"),
            "`projectRulesFile` is ignored, so an agent follows those rules only if it loads that file itself",
            "Point to the file from AGENTS.md or CLAUDE.md.",
        ),
    ];
    let broken = rules.into_iter().filter(|(applies, ..)| *applies).map(|(_, detail, fix)| Warning::new(detail, fix));
    broken.chain(unknown_roles(ignored, config)).collect()
}

/// A stage that we lack may be where a person looks at the work.
fn unknown_roles(ignored: &[Ignored], config: &Config) -> Option<Warning> {
    let table = vendor_table(config.tracker)?;
    let tables = [format!("{table}.workflow."), format!("{table}.labels.build.")];
    let is_role = |key: &&str| tables.iter().any(|table| key.starts_with(table)) && !key.ends_with(".human_needed");
    let keys = ignored.iter().map(|ignored| ignored.key.as_str());
    let roles: Vec<_> = keys.filter(is_role).map(|key| format!("`{key}`")).collect();
    (!roles.is_empty()).then(|| {
        Warning::new(
            format!("Shiftwork has no role for {}, so no item is moved there or waits there", roles.join(", ")),
            "Have a person or the tracker's own automation move items there.",
        )
    })
}
