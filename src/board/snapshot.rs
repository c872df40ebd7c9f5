//! What the board shows. It is read when someone looks, and no more often than a tick would.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use shiftwork_core::config::{ForgeKind, TrackerKind};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::secrets::Secrets;
use shiftwork_core::text::printable;
use shiftwork_core::{Error, Result};
use shiftwork_engine::{Case, Engine, Overview, RecentDays};
use shiftwork_git::Repo;
use shiftwork_lease::Record;

pub const REFRESH: Duration = Duration::from_secs(4);
const DAYS: u32 = 14;

#[derive(Clone, Default)]
pub struct Snapshot {
    /// The last that could be read, and when.
    pub fleet: Option<Arc<(Timestamp, Overview, RecentDays)>>,
    pub error: Option<Error>,
}

pub struct Detail {
    pub case: Case,
    pub archive: Option<Arc<Record>>,
}

pub struct Board {
    pub name: String,
    pub repo: Repo,
    secrets: Secrets,
    engine: Mutex<Arc<Engine>>,
    snapshot: Mutex<(Option<Instant>, Snapshot)>,
    details: Mutex<HashMap<String, (Instant, Arc<Detail>)>>,
}

impl Board {
    pub fn new(name: String, repo: Repo, secrets: Secrets, engine: Arc<Engine>) -> Self {
        Self { name, repo, secrets, engine: Mutex::new(engine), snapshot: Mutex::default(), details: Mutex::default() }
    }

    pub fn engine(&self) -> Arc<Engine> {
        self.engine.lock().clone()
    }

    pub fn replace_engine(&self, engine: Arc<Engine>) {
        *self.engine.lock() = engine;
    }

    pub fn clean(&self, text: &str) -> String {
        self.secrets.redact(&printable(text))
    }

    /// A hosted vendor's quota is spared.
    fn is_fresh(&self, read: Instant) -> bool {
        let engine = self.engine();
        let config = engine.config();
        let local = config.tracker == TrackerKind::Files && config.forge == ForgeKind::Local;
        read.elapsed() < if local { config.poll.0.min(REFRESH / 2) } else { config.poll.0 }
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut known = self.snapshot.lock();
        if !known.0.is_some_and(|read| self.is_fresh(read)) {
            let engine = self.engine();
            let read = engine
                .overview(&Role::WORKING, &PrdRole::WORKING)
                .and_then(|overview| Ok((Timestamp::now(), overview, engine.past(DAYS)?)));
            known.1 = match read {
                Ok(fleet) => Snapshot { fleet: Some(Arc::new(fleet)), error: None },
                Err(error) => Snapshot { error: Some(error), ..known.1.clone() },
            };
            known.0 = Some(Instant::now());
        }
        known.1.clone()
    }

    pub fn detail(&self, item: &str) -> Result<Arc<Detail>> {
        let mut details = self.details.lock();
        let last = details.get(item).map(|(_, detail)| detail.clone());
        details.retain(|_, (read, _)| self.is_fresh(*read));
        if let Some((_, detail)) = details.get(item) {
            return Ok(detail.clone());
        }
        let engine = self.engine();
        let detail = match (engine.identify(item).and_then(|subject| engine.why(&subject)), last) {
            (Ok((case, archive)), _) => Arc::new(Detail { case, archive }),
            // The page must outlive an outage, or it would stop asking.
            (Err(error), Some(last)) if error.is_transient() => last,
            (Err(error), _) => return Err(error),
        };
        details.insert(item.into(), (Instant::now(), detail.clone()));
        Ok(detail)
    }
}
