//! The schedulers of Codex and Claude, which have no published interface. A skill hands them the list, and an entry
//! here is the note of what was handed over.

use std::path::{Path, PathBuf};

use shiftwork_core::Result;
use shiftwork_core::automation::{Plan, SchedulerKind};
use shiftwork_core::ports::{Entry, Installed, Scheduler};
use shiftwork_core::remote::Hosted;

use super::{entries, read_entry, remove_file, write_file};

pub struct Runtime {
    folder: PathBuf,
}

impl Runtime {
    pub fn new(kind: SchedulerKind, state_dir: &Path) -> Self {
        Self { folder: state_dir.join(kind.as_str()) }
    }
}

impl Scheduler for Runtime {
    fn render(&self, plan: &Plan) -> Result<Vec<Entry>> {
        entries(plan, |job| Ok(plan.prompt(job)))
    }

    fn find(&self, name: &str) -> Result<Option<Installed>> {
        read_entry(&self.folder.join(name))
    }

    fn put(&self, entry: &Entry) -> Result<()> {
        write_file(&self.folder.join(&entry.name), &entry.text)
    }

    fn remove(&self, name: &str) -> Result<()> {
        remove_file(&self.folder.join(name))
    }

    fn advice(&self, plan: &Plan) -> Vec<String> {
        let mut advice =
            vec!["Each turn starts a model, also when there is nothing to do. No limit counts that.".into()];
        if plan.scheduler == SchedulerKind::Codex {
            advice.push(
                "The jobs need the network and write outside the project, which Codex's sandbox must allow.".into(),
            );
            return advice;
        }
        let secrets: Vec<_> = plan.credentials.iter().map(|credential| credential.variables.join(" or ")).collect();
        advice.push("Claude's routines run once an hour at most, so intake-tickets does too.".into());
        advice.push(format!(
            "They run in a fresh clone in the cloud, which needs {}.",
            [vec!["shiftwork on its PATH".into(), "the right to push refs/sdlc/* and task/*".into()], secrets]
                .concat()
                .join(", ")
        ));
        advice.push(super::webhook_advice());
        if Hosted::parse(&plan.site.remote).is_none() {
            advice.push("The cloud cannot reach this project's remote. Push it to a git host first.".into());
        }
        advice
    }
}
