//! One machine's way to a remote. Like git's, its view lags until a sync or a lost race.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use shiftwork_lease::{CloneId, CommitInfo, Identity, Leases, Oid, Pushed, RefStore, StoreError, Tip, Update};
use shiftwork_testkit::memory::{ManualClock, MemoryStore, TTL};

/// Runs before each push. If it answers, the push does not reach the remote.
type Interception = Box<dyn FnMut(&[Update]) -> Option<Pushed> + Send>;

pub struct Link {
    remote: Arc<MemoryStore>,
    view: Mutex<BTreeMap<String, Tip>>,
    interception: Mutex<Interception>,
    pub unreadable: AtomicBool,
    /// Of each push that was willing to wait for others.
    pub batching_delays: Mutex<Vec<Duration>>,
    /// Of the last push.
    pub patience: Mutex<Duration>,
}

pub fn remote() -> (Arc<MemoryStore>, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::default());
    (Arc::new(MemoryStore::new(clock.clone())), clock)
}

pub fn leases(store: Arc<dyn RefStore>, clock: &Arc<ManualClock>, owner: &str) -> Leases {
    Leases::new(
        store,
        clock.clone(),
        Identity { tracker: None, owner: owner.into(), clone: CloneId::new(owner), ttl: TTL },
    )
}

impl Link {
    pub fn to(remote: &Arc<MemoryStore>) -> Arc<Self> {
        let (view, unreadable, batching_delays, patience) = Default::default();
        let link = Self {
            remote: remote.clone(),
            view,
            interception: Mutex::new(Box::new(|_| None)),
            unreadable,
            batching_delays,
            patience,
        };
        link.sync().unwrap();
        Arc::new(link)
    }

    pub fn intercept(&self, interception: impl FnMut(&[Update]) -> Option<Pushed> + Send + 'static) {
        *self.interception.lock() = Box::new(interception);
    }
}

impl RefStore for Link {
    fn sync(&self) -> Result<(), StoreError> {
        *self.view.lock() = self.remote.list("").into_iter().map(|tip| (tip.name.clone(), tip)).collect();
        Ok(())
    }

    fn tip(&self, name: &str) -> Option<Tip> {
        self.view.lock().get(name).cloned()
    }

    fn list(&self, prefix: &str) -> Vec<Tip> {
        self.view.lock().values().filter(|tip| tip.name.starts_with(prefix)).cloned().collect()
    }

    fn read(&self, files: &[(&Oid, &str)]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        if self.unreadable.load(Ordering::Relaxed) {
            return Err(StoreError::Local("the disk is failing".into()));
        }
        self.remote.read(files)
    }

    fn history(&self, tip: &Oid) -> Result<Vec<CommitInfo>, StoreError> {
        self.remote.history(tip)
    }

    fn commit(&self, files: &[(&str, &[u8])], parents: &[Oid], message: &str) -> Result<Oid, StoreError> {
        self.remote.commit(files, parents, message)
    }

    fn push_atomic(&self, updates: &[Update], patience: Duration) -> Pushed {
        *self.patience.lock() = patience;
        let outcome = self.interception.lock()(updates).unwrap_or_else(|| self.remote.push_atomic(updates, patience));
        match outcome {
            Pushed::Lost => self.sync().unwrap(),
            Pushed::Applied => {
                let mut view = self.view.lock();
                for Update { name, .. } in updates {
                    view.remove(name);
                    view.extend(self.remote.tip(name).map(|tip| (name.clone(), tip)));
                }
            }
            Pushed::Refused(_) | Pushed::Unknown(_) => {}
        }
        outcome
    }

    fn push_batched(&self, updates: &[Update], batching_delay: Duration, patience: Duration) -> Pushed {
        self.batching_delays.lock().push(batching_delay);
        self.push_atomic(updates, patience)
    }
}
