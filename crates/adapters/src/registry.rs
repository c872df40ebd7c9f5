//! What each vendor can do, and opening the adapters that a config names.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use shiftwork_core::config::{ForgeKind, SourceKind, TrackerKind};
use shiftwork_core::ports::{AdapterContext, Capabilities, Forge, PrdSource, Tracker};
use shiftwork_core::prd::PrdNames;
use shiftwork_core::{Config, Result};
use shiftwork_git::{GitStore, Repo};

use crate::VENDORS;

/// It sends no request, and runs no token command.
type Open<Port> = fn(&Adapters) -> Result<Arc<Port>>;

/// Gives the branch that holds task files and PRD files.
pub type BaseBranch = Arc<dyn Fn() -> Result<String> + Send + Sync>;

pub(crate) struct Vendor {
    /// As `tracker`, `source` and `forge` spell it in the config.
    pub name: &'static str,
    pub tracker: Option<TrackerSupport>,
    pub source: Option<SourceSupport>,
    pub forge: Option<Open<dyn Forge>>,
}

#[derive(Clone, Copy)]
pub(crate) struct TrackerSupport {
    pub capabilities: fn(&Config) -> Capabilities,
    pub open: Open<dyn Tracker>,
}

#[derive(Clone, Copy)]
pub(crate) struct SourceSupport {
    /// Set where roles are labels, which `init` creates.
    pub role_labels: Option<fn(&Config) -> &PrdNames>,
    pub open: Open<dyn PrdSource>,
}

impl Vendor {
    pub const fn named(name: &'static str) -> Self {
        Self { name, tracker: None, source: None, forge: None }
    }
}

fn support<T>(name: &str, part: impl Fn(&Vendor) -> Option<T>) -> T {
    let vendor = VENDORS.iter().find(|vendor| vendor.name == name);
    vendor.and_then(part).expect("each choice in the config is in the registry")
}

fn tracker_support(kind: TrackerKind) -> TrackerSupport {
    support(kind.as_str(), |vendor| vendor.tracker)
}

fn source_support(kind: SourceKind) -> SourceSupport {
    support(kind.as_str(), |vendor| vendor.source)
}

fn forge_support(kind: ForgeKind) -> Open<dyn Forge> {
    support(kind.as_str(), |vendor| vendor.forge)
}

/// Those of the configured tracker, even if its settings are too incomplete to open it.
pub fn tracker_capabilities(config: &Config) -> Capabilities {
    (tracker_support(config.tracker).capabilities)(config)
}

/// The labels that stand for the roles of PRDs, if the source `kind` uses labels.
pub fn prd_role_labels(kind: SourceKind, config: &Config) -> Option<&PrdNames> {
    source_support(kind).role_labels.map(|names| names(config))
}

/// The adapters of one project. Each is opened on first use.
pub struct Adapters {
    pub(crate) cx: AdapterContext,
    pub(crate) repo: Repo,
    pub(crate) store: Arc<GitStore>,
    pub(crate) base: BaseBranch,
    opened: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Adapters {
    pub fn new(cx: AdapterContext, repo: Repo, store: Arc<GitStore>, base: BaseBranch) -> Self {
        Self { cx, repo, store, base, opened: Mutex::default() }
    }

    pub fn tracker(&self) -> Result<Arc<dyn Tracker>> {
        (tracker_support(self.cx.config.tracker).open)(self)
    }

    pub fn source(&self) -> Result<Option<Arc<dyn PrdSource>>> {
        self.cx.config.source.map(|kind| (source_support(kind).open)(self)).transpose()
    }

    pub fn forge(&self) -> Result<Arc<dyn Forge>> {
        forge_support(self.cx.config.forge)(self)
    }

    /// The project's only `T`, so that a vendor's tracker, source and forge share a client and its caches.
    pub(crate) fn shared<T: Any + Send + Sync>(
        &self,
        open: impl FnOnce(&AdapterContext) -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut opened = self.opened.lock();
        if let Some(adapter) = opened.iter().find_map(|adapter| adapter.clone().downcast().ok()) {
            return Ok(adapter);
        }
        let adapter = Arc::new(open(&self.cx)?);
        opened.push(adapter.clone());
        Ok(adapter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(names: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        names
    }

    fn vendors_with(has: fn(&Vendor) -> bool) -> Vec<&'static str> {
        sorted(VENDORS.iter().filter(|vendor| has(vendor)).map(|vendor| vendor.name))
    }

    #[test]
    fn the_config_offers_exactly_what_the_vendors_can_do() {
        let trackers = sorted(TrackerKind::ALL.iter().map(|kind| kind.as_str()));
        assert_eq!(vendors_with(|vendor| vendor.tracker.is_some()), trackers);
        let sources = sorted(SourceKind::ALL.iter().map(|kind| kind.as_str()));
        assert_eq!(vendors_with(|vendor| vendor.source.is_some()), sources);
        let forges = sorted(ForgeKind::ALL.iter().map(|kind| kind.as_str()));
        assert_eq!(vendors_with(|vendor| vendor.forge.is_some()), forges);
    }
}
