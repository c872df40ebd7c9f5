//! The lease ports in memory, for tests that need a lease and no git.

mod clock;
mod store;

use std::sync::Arc;
use std::time::Duration;

use shiftwork_lease::{ClaimRequest, CloneId, Held, Identity, ItemId, Leases, Phase};

pub use clock::ManualClock;
pub use store::{Fault, MemoryStore};

pub const TTL: Duration = Duration::from_secs(600);

/// The leases of one clone, named `owner`.
pub fn leases(store: &Arc<MemoryStore>, clock: &Arc<ManualClock>, owner: &str) -> Leases {
    let identity = Identity { tracker: None, owner: owner.into(), clone: CloneId::new(owner), ttl: TTL };
    Leases::new(store.clone(), clock.clone(), identity)
}

/// A lease on `id` that never runs out.
pub fn held(id: &ItemId) -> Held {
    let clock = Arc::new(ManualClock::default());
    let store = Arc::new(MemoryStore::new(clock.clone()));
    leases(&store, &clock, "holder")
        .acquire(&id.into(), ClaimRequest::new(Phase::Working))
        .expect("an empty store has room")
}

/// A lease under which to create items.
pub fn creating() -> Held {
    held(&ItemId::new("new").expect("a plain name"))
}

/// A lease on `id` that has run out and is gone, so that [`Held::confirm`] fails.
pub fn lost(id: &ItemId) -> Held {
    let held = held(id);
    held.discard().expect("the holder may discard its lease");
    held
}

#[cfg(test)]
mod tests {
    use shiftwork_lease::{Clock, LeaseError, Pushed, RefStore, Update};

    use super::*;

    fn store() -> (Arc<MemoryStore>, Arc<ManualClock>) {
        let clock = Arc::new(ManualClock::default());
        (Arc::new(MemoryStore::new(clock.clone())), clock)
    }

    #[test]
    fn a_push_applies_whole_or_not_at_all() {
        let (store, _) = store();
        let first = store.commit(&[], &[], "first").unwrap();
        let second = store.commit(&[], std::slice::from_ref(&first), "second").unwrap();
        assert_eq!(store.push_atomic(&[Update::swap("a", None, second.clone())], TTL), Pushed::Applied);
        let rewind = [Update::swap("b", None, second), Update::advance("a", first)];
        assert_eq!(store.push_atomic(&rewind, TTL), Pushed::Lost);
        assert_eq!(store.tip("b"), None);
    }

    #[test]
    fn faults_strike_in_order_and_only_a_landed_one_moves_the_ref() {
        let (store, _) = store();
        let update = [Update::swap("a", None, store.commit(&[], &[], "first").unwrap())];
        store.inject([Fault::Refused, Fault::UnknownAndLost, Fault::UnknownButLanded]);
        assert!(matches!(store.push_atomic(&update, TTL), Pushed::Refused(_)));
        assert!(matches!(store.push_atomic(&update, TTL), Pushed::Unknown(_)));
        assert_eq!(store.tip("a"), None);
        assert!(matches!(store.push_atomic(&update, TTL), Pushed::Unknown(_)));
        assert!(store.tip("a").is_some());
        assert_eq!(store.push_atomic(&update, TTL), Pushed::Applied);
    }

    #[test]
    fn sleeping_moves_both_kinds_of_time() {
        let (_, clock) = store();
        let now = clock.now();
        let uptime = clock.uptime();
        clock.sleep(TTL);
        assert_eq!((clock.now(), clock.uptime()), (now + TTL, uptime + TTL));
    }

    #[test]
    fn only_a_held_lease_can_be_confirmed() {
        let id = ItemId::new("T-1").unwrap();
        assert!(held(&id).confirm().is_ok());
        assert!(matches!(lost(&id).confirm().map(drop), Err(LeaseError::PhaseMismatch { .. })));
    }
}
