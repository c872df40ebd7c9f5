//! What this process has been doing, for `/metrics`, `/healthz` and the machine's sleep.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use shiftwork_engine::{Observer, Outcome, Progress};
use shiftwork_lease::ItemId;

use super::sleep_inhibitor::SleepInhibitor;

/// Longer than the slowest fetch that is waited for, and than the longest pause between ticks.
const LONGEST_TICK: Duration = Duration::from_secs(1800);

#[derive(Clone, Default)]
pub struct Counts {
    pub ticks: BTreeMap<&'static str, u64>,
    pub steps: BTreeMap<&'static str, u64>,
    pub jobs: HashSet<ItemId>,
}

pub struct DaemonStats {
    counts: Mutex<Counts>,
    /// When the next tick should have ended.
    due: Mutex<Instant>,
    keep_awake: bool,
    sleep_inhibitor: Mutex<Option<Option<SleepInhibitor>>>,
}

impl DaemonStats {
    pub fn new(keep_awake: bool) -> Self {
        Self {
            counts: Mutex::default(),
            due: Mutex::new(Instant::now() + LONGEST_TICK),
            keep_awake,
            sleep_inhibitor: Mutex::default(),
        }
    }

    pub fn counts(&self) -> Counts {
        self.counts.lock().clone()
    }

    /// A tick that failed counts too: a restart would not end an outage.
    pub fn is_healthy(&self) -> bool {
        Instant::now() < *self.due.lock()
    }
}

impl Observer for DaemonStats {
    fn report(&self, progress: Progress<'_>) {
        let mut counts = self.counts.lock();
        match progress {
            Progress::Ticked { failed, next_in } => {
                *counts.ticks.entry(if failed { "failed" } else { "ok" }).or_default() += 1;
                *self.due.lock() = Instant::now() + next_in + LONGEST_TICK;
                crate::memory::tidy();
            }
            Progress::Stage { id, .. } => {
                counts.jobs.insert(id.clone());
                if self.keep_awake {
                    self.sleep_inhibitor.lock().get_or_insert_with(SleepInhibitor::acquire);
                }
            }
            Progress::Ended { id, result } => {
                *counts.steps.entry(result.as_ref().map_or("error", Outcome::word)).or_default() += 1;
                counts.jobs.remove(id);
                if counts.jobs.is_empty() {
                    *self.sleep_inhibitor.lock() = None;
                }
            }
            _ => {}
        }
    }
}
