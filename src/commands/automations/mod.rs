//! `setup-automations`, `tear-down-automations`, `automation-status`, and the command that their jobs run.

mod scheduled;
mod setup;
mod status;
mod tear_down;

use clap::Args;
use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::automation::{Change, SchedulerKind};

pub use scheduled::Scheduled;
pub use setup::Setup;
pub use status::Status;
pub use tear_down::TearDown;

use crate::automation::Host;
use crate::context::Context;
use crate::project::Project;

#[derive(Args)]
struct Choice {
    /// systemd, launchd, cron, github-actions, kubernetes, codex or claude. The default is this machine's own
    #[arg(long, value_name = "NAME")]
    scheduler: Option<SchedulerKind>,
}

fn host(context: &Context, project: &Project<'_>) -> Result<Host> {
    Host::new(context, &project.repo, project.config(), project.settings.code_url.as_deref())
}

/// What became of each of the project's names.
struct Changes(Vec<(String, Result<Change>)>);

impl Changes {
    fn of(&self, name: &str) -> Option<Change> {
        self.0.iter().find(|(known, _)| known == name).and_then(|(_, change)| change.clone().ok())
    }

    fn named(&self, wanted: Change) -> Vec<&str> {
        self.0.iter().filter(|(_, change)| *change == Ok(wanted)).map(|(name, _)| name.as_str()).collect()
    }

    fn errors(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.iter().filter_map(|(name, change)| Some((name.as_str(), change.as_ref().err()?.to_string())))
    }

    /// What was removed, what was left as doubtful, and what failed.
    fn lines(&self, context: &Context) -> Vec<String> {
        let removed = |name| format!("{} {name}", context.did("Removed", "remove"));
        let left = |name| {
            format!("Left {name}: Shiftwork did not write it for this project. Remove it yourself if it is stale.")
        };
        (self.named(Change::Removed).into_iter().map(removed))
            .chain(self.named(Change::Left).into_iter().map(left))
            .chain(self.errors().map(|(name, error)| format!("Failed on {name}: {error}")))
            .collect()
    }

    /// The same, with the fields that both commands' JSON has.
    fn json(&self, context: &Context, host: &Host, kind: SchedulerKind, notes: &[String]) -> Value {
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

/// Shiftwork cannot reach these schedulers, so its report must not pass for the deed.
fn hand_over(kind: SchedulerKind, skill: &str) -> Option<String> {
    let name = kind.as_str();
    kind.is_runtime().then(|| format!("Nothing changes in {name} until the plugin's {skill} skill hands it this list."))
}

fn noted(notes: &[String]) -> impl Iterator<Item = String> {
    notes.iter().map(|note| format!("Note: {note}"))
}
