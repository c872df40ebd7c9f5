//! Sending several writers' updates in one push, while each keeps its own outcome.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use shiftwork_lease::{Expect, Pushed, RefStore, Update};

struct Waiter {
    updates: Vec<Update>,
    patience: Duration,
    /// Dropped without a word, it tells the waiter to push alone.
    outcome: mpsc::Sender<Pushed>,
}

#[derive(Default)]
pub(crate) struct PushBatcher {
    waiting: Mutex<Vec<Waiter>>,
}

impl PushBatcher {
    /// The first to come waits for `leeway`, and then pushes for all who have come since.
    pub fn push(&self, store: &dyn RefStore, updates: &[Update], leeway: Duration, patience: Duration) -> Pushed {
        let (outcome, told) = mpsc::channel();
        let leads = {
            let mut waiting = self.waiting.lock();
            waiting.push(Waiter { updates: updates.into(), patience, outcome });
            waiting.len() == 1
        };
        if leads {
            thread::sleep(leeway);
            let waiters = std::mem::take(&mut *self.waiting.lock());
            drive(store, waiters);
        }
        told.recv().unwrap_or_else(|_| store.push_atomic(updates, patience))
    }
}

/// Only success and silence are shared. Whoever may be the cause of anything else finds out alone.
fn drive(store: &dyn RefStore, mut waiters: Vec<Waiter>) {
    while waiters.len() > 1 {
        let updates: Vec<_> = waiters.iter().flat_map(|waiter| waiter.updates.clone()).collect();
        let patience = waiters.iter().map(|waiter| waiter.patience).min().unwrap_or_default();
        match store.push_atomic(&updates, patience) {
            outcome @ (Pushed::Applied | Pushed::Unknown(_)) => {
                return waiters.iter().for_each(|waiter| drop(waiter.outcome.send(outcome.clone())));
            }
            Pushed::Refused(_) => return,
            Pushed::Lost => {
                let before = waiters.len();
                waiters.retain(|waiter| !waiter.updates.iter().any(|update| has_moved(store, update)));
                if waiters.len() == before {
                    return;
                }
            }
        }
    }
}

fn has_moved(store: &dyn RefStore, update: &Update) -> bool {
    matches!(&update.expect, Expect::Exactly(expected) if *expected != store.tip(&update.name).map(|tip| tip.oid))
}
