//! Schedulers behind the `Scheduler` port.

mod cron;
mod github_actions;
mod gitlab_ci;
mod kubernetes;
mod launchd;
mod runner;
mod runtime;
mod systemd;
mod tool;

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use shiftwork_core::automation::{Automation, Plan};
use shiftwork_core::config::NotifyConfig;
use shiftwork_core::ports::{Entry, Installed};
use shiftwork_core::{Error, Result};
use shiftwork_git::Repo;

pub use cron::Cron;
pub use github_actions::GithubActions;
pub use gitlab_ci::GitlabCi;
pub use kubernetes::Kubernetes;
pub use launchd::Launchd;
pub use runtime::Runtime;
pub use systemd::Systemd;

/// Time for a job that is asked to stop to end its agents, push their work and hand the leases back.
const STOP_SECONDS: u32 = 120;
/// Before a service that has ended is started again.
const RESTART_SECONDS: u32 = 30;
const NOTICE: &str = "Written by `shiftwork setup-automations`, which replaces any edit.";

fn entries(plan: &Plan, text: impl Fn(&Automation) -> Result<String>) -> Result<Vec<Entry>> {
    plan.automations.iter().map(|job| Ok(Entry { name: job.name.clone(), text: text(job)? })).collect()
}

/// An entry that is kept in a file.
fn read_entry(path: &Path) -> Result<Option<Installed>> {
    let bytes = match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        read => read.map_err(Error::io(path))?,
    };
    let since = path.metadata().and_then(|meta| meta.modified()).ok().and_then(|at| at.try_into().ok());
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let place = path.display().to_string();
    Ok(Some(Installed { text, place, enabled: true, since }))
}

fn write_file(path: &Path, text: &str) -> Result<()> {
    Repo::write_file(path, text.as_bytes())?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o644)).map_err(Error::io(path))
}

fn remove_file(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(Error::io(path))
}

/// It follows the list of the secrets that a job needs.
fn webhook_advice() -> String {
    format!("To have notices posted to a chat, add {} too.", NotifyConfig::VARIABLE)
}
