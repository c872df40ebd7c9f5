//! When to read a page again, given that its edit time does not show every change.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use shiftwork_core::Result;
use shiftwork_core::prd::{Prd, PrdRole};
use shiftwork_lease::{Clock, ItemId};

/// A page is read at every tick for this long after it is seen to change. That outlasts an edit time in whole minutes.
const RECHECK_FOR: Duration = Duration::from_secs(60);
/// After that, the longest that a change which leaves the edit time alone, such as a comment, goes unseen.
const LASTS: Duration = Duration::from_secs(300);

struct Entry<T> {
    stamp: (Option<Timestamp>, PrdRole),
    /// The uptimes of the first and the last read with this stamp.
    first: Duration,
    last: Duration,
    this_tick: bool,
    value: T,
}

/// It lasts as long as the process, so a command that runs once sees everything.
pub(crate) struct PageCache<T> {
    clock: Arc<dyn Clock>,
    entries: Mutex<HashMap<ItemId, Entry<T>>>,
    /// Counts what made a read in flight out of date.
    changes: Mutex<u64>,
}

impl<T: Clone> PageCache<T> {
    pub fn new(clock: &Arc<dyn Clock>) -> Self {
        Self { clock: Arc::clone(clock), entries: Mutex::default(), changes: Mutex::default() }
    }

    pub fn read(&self, prd: &Prd, fetch: impl FnOnce() -> Result<T>) -> Result<T> {
        let stamp = (prd.updated, prd.role);
        let now = self.clock.uptime();
        let changes = *self.changes.lock();
        let first = match self.entries.lock().get(&prd.id).filter(|entry| entry.stamp == stamp) {
            Some(entry) if now < entry.last + LASTS && (entry.this_tick || entry.last >= entry.first + RECHECK_FOR) => {
                return Ok(entry.value.clone());
            }
            entry => entry.map_or(now, |entry| entry.first),
        };
        let value = fetch()?;
        let latest = self.changes.lock();
        if *latest == changes {
            let entry = Entry { stamp, first, last: now, this_tick: true, value: value.clone() };
            self.entries.lock().insert(prd.id.clone(), entry);
        }
        Ok(value)
    }

    pub fn next_tick(&self) {
        let now = self.clock.uptime();
        let mut changes = self.changes.lock();
        *changes += 1;
        self.entries.lock().retain(|_, entry| {
            entry.this_tick = false;
            now < entry.last + 2 * LASTS
        });
    }

    pub fn forget(&self, id: &ItemId) {
        let mut changes = self.changes.lock();
        *changes += 1;
        self.entries.lock().remove(id);
    }
}
