//! The part of the report that setup and tear-down share.

use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::automation::{Change, SchedulerKind};

use crate::automation::Host;
use crate::context::Context;

/// What became of each of the project's names.
pub struct Changes(pub Vec<(String, Result<Change>)>);

impl Changes {
    pub fn of(&self, name: &str) -> Option<Change> {
        self.0.iter().find(|(known, _)| known == name).and_then(|(_, change)| change.clone().ok())
    }

    pub fn named(&self, wanted: Change) -> Vec<&str> {
        self.0.iter().filter(|(_, change)| *change == Ok(wanted)).map(|(name, _)| name.as_str()).collect()
    }

    pub fn errors(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.iter().filter_map(|(name, change)| Some((name.as_str(), change.as_ref().err()?.to_string())))
    }

    /// What was removed, what was left as doubtful, and what failed.
    pub fn lines(&self, context: &Context) -> Vec<String> {
        let removed = |name| format!("{} {name}", context.did("Removed", "remove"));
        let left = |name| {
            format!("Left {name}: Shiftwork did not write it for this project. Remove it yourself if it is stale.")
        };
        (self.named(Change::Removed).into_iter().map(removed))
            .chain(self.named(Change::Left).into_iter().map(left))
            .chain(self.errors().map(|(name, error)| format!("Failed on {name}: {error}")))
            .collect()
    }

    /// The fields that both commands' JSON has.
    pub fn json(&self, context: &Context, host: &Host, kind: SchedulerKind, notes: &[String]) -> Value {
        let errors: Vec<_> = self.errors().map(|(name, reason)| json!({"name": name, "reason": reason})).collect();
        json!({
            "scheduler": kind,
            "project": host.names.project,
            "dry_run": context.dry_run,
            "removed": self.named(Change::Removed),
            "left": self.named(Change::Left),
            "errors": errors,
            "notes": notes,
        })
    }
}
