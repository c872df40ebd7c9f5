//! A holder whose pushes get no answer.

use std::sync::Arc;
use std::time::Duration;

use shiftwork_lease::{
    ClaimRequest, Clock, Event, Held, LeaseError, Leases, Observation, Phase, Pushed, RefStore, Subject, Update,
};
use shiftwork_testkit::memory::{Fault, ManualClock, MemoryStore, TTL, leases};

use crate::link::{self, Link};

struct Fixture {
    clock: Arc<ManualClock>,
    store: Arc<MemoryStore>,
    rival: Leases,
    held: Held,
}

fn bench() -> Fixture {
    let clock = Arc::new(ManualClock::starting_at("2026-01-01T00:00:00Z".parse().unwrap()));
    let store = Arc::new(MemoryStore::new(clock.clone()));
    let held = leases(&store, &clock, "a")
        .acquire(&Subject::Item("T-1".parse().unwrap()), ClaimRequest::new(Phase::Working))
        .unwrap();
    Fixture { rival: leases(&store, &clock, "b"), clock, store, held }
}

impl Fixture {
    fn steal(&self) -> Result<Held, LeaseError> {
        let identity = self.rival.identity().clone();
        let seen = Observation {
            now: self.clock.now(),
            clone: identity.clone,
            ttl: identity.ttl,
            unchanged_for: Duration::ZERO,
            lock_is_free: true,
        };
        self.rival.reacquire(&self.rival.get(self.held.subject())?.unwrap(), &seen, ClaimRequest::new(Phase::Working))
    }

    fn branch_update(&self) -> Update {
        Update::advance("refs/heads/task/T-1", self.store.commit(&[], &[], "Work").unwrap())
    }
}

#[test]
fn a_write_that_landed_without_an_answer_is_still_the_holders_own() {
    let bench = bench();
    bench.store.inject([Fault::UnknownButLanded, Fault::UnknownAndLost, Fault::UnknownAndLost]);
    assert!(matches!(bench.held.heartbeat(&[]), Err(LeaseError::Unknown { .. })));
    assert_eq!(bench.held.push(&[bench.branch_update()]), Ok(()));
}

#[test]
fn an_unanswered_heartbeat_does_not_move_the_deadline() {
    let bench = bench();
    let deadline = bench.held.deadline();
    bench.clock.advance(bench.held.ttl() / 2);
    bench.store.inject([Fault::UnknownAndLost; 3]);
    assert!(bench.held.heartbeat(&[]).is_err());
    assert_eq!(bench.held.deadline(), deadline);
}

#[test]
fn nobody_can_steal_before_the_holders_deadline_and_its_grace() {
    let bench = bench();
    bench.clock.advance(bench.held.ttl() + bench.held.ttl() / 10);
    assert!(matches!(bench.steal(), Err(LeaseError::Conflict { .. })));
    bench.clock.advance(Duration::from_secs(1));
    assert!(bench.held.deadline() < bench.clock.uptime());
    assert!(bench.steal().is_ok());
}

#[test]
fn a_deposed_holder_cannot_push_and_never_adopts_the_new_tip() {
    let bench = bench();
    bench.clock.advance(bench.held.ttl() * 2);
    let _thief = bench.steal().unwrap();
    for _ in 0..2 {
        assert!(
            matches!(bench.held.push(&[bench.branch_update()]), Err(LeaseError::Conflict { owner, .. }) if owner == "b")
        );
    }
    assert!(bench.held.confirm().is_err());
    assert!(bench.store.tip("refs/heads/task/T-1").is_none());
}

#[test]
fn an_entry_that_rides_on_a_refused_push_is_not_recorded() {
    let bench = bench();
    bench.store.inject([Fault::Refused]);
    assert!(bench.held.push_with(Event::Outdated, &[bench.branch_update()]).is_err());
    bench.held.hand_back(&[]).unwrap();
    assert_eq!(bench.rival.get(bench.held.subject()).unwrap().unwrap().ledger.entries(), []);
}

#[test]
fn a_transition_is_judged_from_the_phase_that_an_unanswered_write_left() {
    let bench = bench();
    bench.store.inject([Fault::UnknownButLanded; 3]);
    assert!(bench.held.transition(Phase::Closing, None, &[]).is_err());
    let moved = bench.held.transition(Phase::AwaitingReview, None, &[]);
    assert!(matches!(moved, Err(LeaseError::PhaseMismatch { phase: Phase::Closing, .. })), "{moved:?}");
}

#[test]
fn a_write_that_landed_before_its_resend_was_refused_is_still_the_holders_own() {
    let bench = bench();
    bench.store.inject([Fault::UnknownButLanded, Fault::Refused]);
    assert!(matches!(bench.held.heartbeat(&[]), Err(LeaseError::Refused { .. })));
    assert_eq!(bench.held.heartbeat(&[]), Ok(()));
}

#[test]
fn without_atomic_push_a_lease_that_advanced_alone_is_kept_and_its_entry_is_not() {
    let (remote, clock) = link::remote();
    let link = Link::to(&remote);
    let leases = link::leases(link.clone(), &clock, "a");
    let subject = Subject::Item("T-1".parse().unwrap());
    let held = leases.acquire(&subject, ClaimRequest::new(Phase::Working)).unwrap();
    let mut partly = Some(remote);
    link.intercept(move |updates| {
        partly.take()?.push_atomic(&updates[..1], TTL);
        Some(Pushed::Lost)
    });
    assert!(matches!(held.push_with(Event::Outdated, &[]), Err(LeaseError::Moved { .. })));
    held.heartbeat(&[]).unwrap();
    assert_eq!(leases.get(&subject).unwrap().unwrap().ledger.entries(), []);
}
