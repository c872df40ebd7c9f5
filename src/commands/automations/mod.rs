//! `setup-automations`, `tear-down-automations`, `automation-status`, and the command that their jobs run.

mod changes;
mod scheduled;
mod setup;
mod status;
mod tear_down;

use clap::Args;
use shiftwork_core::Result;
use shiftwork_core::automation::SchedulerKind;

pub use scheduled::Scheduled;
pub use setup::Setup;
pub use status::Status;
pub use tear_down::TearDown;

use crate::automation::Host;
use crate::context::Context;
use crate::project::Project;

#[derive(Args)]
struct SchedulerArgs {
    /// systemd, launchd, cron, github-actions, gitlab-ci, kubernetes, codex or claude. The default is this machine's own
    #[arg(long, value_name = "NAME")]
    scheduler: Option<SchedulerKind>,
}

fn host(context: &Context, project: &Project<'_>) -> Result<Host> {
    Host::new(context, &project.repo, project.config(), project.settings.code_url.as_deref())
}

/// Shiftwork cannot reach these schedulers, so its report must not pass for the deed.
fn manual_step_notice(kind: SchedulerKind, skill: &str) -> Option<String> {
    let name = kind.as_str();
    kind.is_runtime().then(|| format!("Nothing changes in {name} until the plugin's {skill} skill hands it this list."))
}

fn note_lines(notes: &[String]) -> impl Iterator<Item = String> {
    notes.iter().map(|note| format!("Note: {note}"))
}
