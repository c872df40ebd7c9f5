//! The procedures: what Shiftwork does once the rules have said what is due. They reach the world through ports only.

pub mod automation;
mod change;
mod claim;
mod close;
mod cycles;
mod digest;
mod drafts;
mod dry_run;
mod failures;
mod fleet;
mod history;
mod images;
mod landing;
mod merge;
mod notify;
mod observation;
mod operation;
mod overview;
mod people;
mod placement;
mod product;
mod progress;
mod pulls;
mod readiness;
mod red_base;
mod rivals;
mod runs;
mod spend;
mod stack;
mod status_comment;
mod steps;
mod survey;
mod tell;
mod threads;
mod workers;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use parking_lot::Mutex;
use shiftwork_core::ports::{Agent, Capabilities, Forge, Notifier, PrdSource, Shell, Threads, Tracker, Workspace};
use shiftwork_core::secrets::Secrets;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Config, Error, Result};
use shiftwork_lease::{Clock, ItemId, Leases, Oid, RefStore, refs};

pub use change::base::{BaseCommand, BaseRunner};
pub use cycles::{Entry, IntakeReport, Mode, Queues, RepairReport, RunReport};
pub use dry_run::DryRunStore;
pub use history::PullDetail;
pub use merge::{MergeRequest, MergeResult, Merged};
pub use observation::observe;
pub use overview::{Case, Overview};
pub use product::{Discovery, Filed, Request};
pub use progress::{Observer, Progress};
pub use steps::Outcome;
pub use survey::Judged;
pub use workers::Worked;

pub struct Ports {
    pub store: Arc<dyn RefStore>,
    pub clock: Arc<dyn Clock>,
    pub threads: Arc<dyn Threads>,
    pub leases: Leases,
    pub tracker: Arc<dyn Tracker>,
    pub source: Option<Arc<dyn PrdSource>>,
    pub forge: Arc<dyn Forge>,
    pub notifier: Option<Arc<dyn Notifier>>,
    pub agent: Arc<dyn Agent>,
    pub shell: Arc<dyn Shell>,
    pub workspace: Arc<dyn Workspace>,
    pub observer: Arc<dyn Observer>,
}

pub struct Settings {
    pub config: Config,
    /// This repository's name, as in a `repo:` label.
    pub repo: String,
    pub secrets: Secrets,
    /// Decide everything and write nothing.
    pub dry_run: bool,
    /// In a dry run, still have a PRD planned and checked. The leases must then be on a [`DryRunStore`].
    pub plan_in_dry_run: bool,
    /// Once set, every job saves its work and hands its lease back.
    pub shutdown: Arc<AtomicBool>,
}

pub struct Engine {
    ports: Ports,
    settings: Settings,
    /// `run` starts nothing more.
    retired: AtomicBool,
    preflighted: AtomicBool,
    source_preflighted: AtomicBool,
    /// How many agents this process has started.
    launches: AtomicU32,
    /// Held while this clone's record of failures is changed, and never across the network.
    memory: Mutex<()>,
    digests: digest::DigestCache,
}

impl Engine {
    pub fn new(ports: Ports, settings: Settings) -> Self {
        Self {
            ports,
            settings,
            retired: AtomicBool::new(false),
            preflighted: AtomicBool::new(false),
            source_preflighted: AtomicBool::new(false),
            launches: AtomicU32::new(0),
            memory: Mutex::default(),
            digests: digest::DigestCache::default(),
        }
    }

    pub fn ports(&self) -> &Ports {
        &self.ports
    }

    pub fn config(&self) -> &Config {
        &self.settings.config
    }

    fn is_shutting_down(&self) -> bool {
        self.settings.shutdown.load(Ordering::Relaxed)
    }

    fn capabilities(&self) -> &Capabilities {
        self.ports.tracker.capabilities()
    }

    fn tip(&self, name: &str) -> Option<Oid> {
        self.ports.store.tip(name).map(|tip| tip.oid)
    }

    fn base_tip(&self, base: &str) -> Result<Oid> {
        self.tip(&refs::head(base)).ok_or_else(|| {
            Error::misconfigured(format!("the remote has no branch `{base}`"))
                .hint("Push it, or correct `base` or `deploy.branches`.")
        })
    }

    /// Whether this clone did the last work on the item.
    fn did_last_work(&self, summary: Option<&LedgerSummary>) -> bool {
        summary.is_some_and(|summary| {
            !summary.start_afresh && summary.workplace() == Some(&self.ports.leases.identity().clone)
        })
    }

    fn report(&self, progress: Progress<'_>) {
        self.ports.observer.report(progress);
    }

    fn warn(&self, id: Option<&ItemId>, text: &str) {
        self.report(Progress::Warning { id, text });
    }
}
