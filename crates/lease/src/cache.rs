//! Records that have been parsed, kept for as long as they are asked for.

use std::collections::HashMap;
use std::time::Duration;

use crate::{Oid, Reading, Subject};

/// Each write to a lease outdates a record, so a worker that kept them all would grow for as long as it ran.
const KEPT_UNUSED: Duration = Duration::from_secs(120);

pub(crate) type Key = (Subject, Oid);

#[derive(Default)]
pub(crate) struct RecordCache {
    /// Each with whether it was asked for since the last sweep.
    records: HashMap<Key, (Reading, bool)>,
    swept: Duration,
}

impl RecordCache {
    pub fn lacks(&self, key: &Key) -> bool {
        !self.records.contains_key(key)
    }

    pub fn insert(&mut self, key: Key, reading: Reading) {
        self.records.insert(key, (reading, true));
    }

    pub fn get(&mut self, key: &Key) -> Option<Reading> {
        let (reading, used) = self.records.get_mut(key)?;
        *used = true;
        Some(reading.clone())
    }

    pub fn sweep(&mut self, now: Duration) {
        if now >= self.swept + KEPT_UNUSED {
            self.records.retain(|_, (_, used)| std::mem::take(used));
            self.swept = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ItemId, LeaseError};

    #[test]
    fn only_a_record_that_nobody_asks_for_is_forgotten() {
        let subject = Subject::from(&ItemId::new("T-1").unwrap());
        let [outdated, current] = ["a", "b"].map(|commit| (subject.clone(), Oid::new(commit)));
        let mut cache = RecordCache::default();
        for key in [&outdated, &current] {
            cache.insert(key.clone(), Err(LeaseError::Missing { subject: subject.clone() }));
        }
        cache.sweep(KEPT_UNUSED);
        cache.sweep(KEPT_UNUSED * 3 / 2);
        assert!(cache.get(&current).is_some());
        assert!(!cache.lacks(&outdated));
        cache.sweep(KEPT_UNUSED * 2);
        assert!(cache.get(&current).is_some());
        assert!(cache.lacks(&outdated));
    }
}
