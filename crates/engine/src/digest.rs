//! The little that each tick needs to know of finished items.
//!
//! The day's spend and the watch for reverts go through every recent archive. A worker that kept their whole ledgers
//! would grow with each item that the fleet finishes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use shiftwork_core::Result;
use shiftwork_core::rules::limits::Spend;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_lease::ledger::Landed;
use shiftwork_lease::{Oid, PrNumber, Record, Subject, Tip};

use crate::Engine;

/// Longer than anything is watched for.
const KEPT_FOR: Duration = Duration::from_hours(32 * 24);
/// How many ledgers are in memory at once.
const BATCH: usize = 1024;

pub(crate) struct Digest {
    pub subject: Subject,
    pub spending: Vec<(Timestamp, Spend)>,
    /// The latest time in its ledger.
    pub latest: Option<Timestamp>,
    pub landed: Option<Landed>,
    pub promoted_to: Option<String>,
    pub is_reverted: bool,
    pub merge: Option<MergeByUs>,
}

#[derive(Clone)]
pub(crate) struct MergeByUs {
    pub at: Timestamp,
    pub pr: PrNumber,
    pub base: String,
}

impl Digest {
    pub fn of(record: &Record) -> Arc<Self> {
        let summary = LedgerSummary::of(&record.ledger);
        Arc::new(Self {
            subject: record.subject.clone(),
            spending: summary.spending().collect(),
            latest: record.ledger.entries().iter().map(|entry| entry.at).max(),
            landed: summary.landed,
            promoted_to: summary.promoted_to,
            is_reverted: summary.reverted.is_some(),
            merge: summary.merging.merge.map(|(at, merge)| MergeByUs { at, pr: merge.pr, base: merge.base }),
        })
    }
}

/// By the archive's commit.
#[derive(Default)]
pub(crate) struct DigestCache(Mutex<HashMap<Oid, Cached>>);

struct Cached {
    written: Timestamp,
    /// `None` if the archive cannot be read.
    digest: Option<Arc<Digest>>,
}

impl Engine {
    /// Of the archives under `prefix` that were written at or after `since`.
    pub(crate) fn archive_digests(&self, prefix: &str, since: Timestamp) -> Result<Vec<Arc<Digest>>> {
        let tips = self.ports.store.list_since(prefix, since);
        let mut known = self.digests.0.lock();
        let key = |tip: &Tip| Some((tip.at, (Subject::from_ref(&tip.name)?, tip.oid.clone())));
        let new: Vec<_> = tips.iter().filter(|tip| !known.contains_key(&tip.oid)).filter_map(key).collect();
        if !new.is_empty() {
            let oldest = self.ports.clock.now().checked_sub(KEPT_FOR).unwrap_or(Timestamp::MIN).min(since);
            known.retain(|_, cached| cached.written >= oldest);
        }
        for batch in new.chunks(BATCH) {
            let readings = self.ports.leases.read_uncached(&Vec::from_iter(batch.iter().map(|(_, key)| key)))?;
            for ((at, (_, commit)), reading) in batch.iter().zip(readings) {
                known.insert(commit.clone(), Cached { written: *at, digest: reading.ok().as_deref().map(Digest::of) });
            }
        }
        Ok(tips.iter().filter_map(|tip| known.get(&tip.oid)?.digest.clone()).collect())
    }

    /// The same of the leases under `prefix`.
    pub(crate) fn lease_digests(&self, prefix: &str, since: Timestamp) -> Result<Vec<Arc<Digest>>> {
        Ok(self.readable(prefix, since)?.iter().map(|record| Digest::of(record)).collect())
    }
}
