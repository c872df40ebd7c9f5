//! Sending several writers' updates in one push, while each keeps its own outcome.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use shiftwork_lease::{Expect, Pushed, RefStore, Update};

struct Rider {
    updates: Vec<Update>,
    patience: Duration,
    /// Dropped without a word, it tells the rider to push alone.
    outcome: mpsc::Sender<Pushed>,
}

#[derive(Default)]
pub(crate) struct Convoy {
    waiting: Mutex<Vec<Rider>>,
}

impl Convoy {
    /// The first to come waits for `leeway`, and then pushes for all who have come since.
    pub fn push(&self, store: &dyn RefStore, updates: &[Update], leeway: Duration, patience: Duration) -> Pushed {
        let (outcome, told) = mpsc::channel();
        let leads = {
            let mut waiting = self.waiting.lock();
            waiting.push(Rider { updates: updates.into(), patience, outcome });
            waiting.len() == 1
        };
        if leads {
            thread::sleep(leeway);
            let riders = std::mem::take(&mut *self.waiting.lock());
            drive(store, riders);
        }
        told.recv().unwrap_or_else(|_| store.push_atomic(updates, patience))
    }
}

/// Only success and silence are shared. Whoever may be the cause of anything else finds out alone.
fn drive(store: &dyn RefStore, mut riders: Vec<Rider>) {
    while riders.len() > 1 {
        let updates: Vec<_> = riders.iter().flat_map(|rider| rider.updates.clone()).collect();
        let patience = riders.iter().map(|rider| rider.patience).min().unwrap_or_default();
        match store.push_atomic(&updates, patience) {
            outcome @ (Pushed::Applied | Pushed::Unknown(_)) => {
                return riders.iter().for_each(|rider| drop(rider.outcome.send(outcome.clone())));
            }
            Pushed::Refused(_) => return,
            Pushed::Lost => {
                let before = riders.len();
                riders.retain(|rider| !rider.updates.iter().any(|update| has_moved(store, update)));
                if riders.len() == before {
                    return;
                }
            }
        }
    }
}

fn has_moved(store: &dyn RefStore, update: &Update) -> bool {
    matches!(&update.expect, Expect::Exactly(expected) if *expected != store.tip(&update.name).map(|tip| tip.oid))
}
