//! When holders renew, and which of their writes wait for company.

use std::collections::BTreeSet;
use std::time::Duration;

use shiftwork_lease::{ClaimRequest, Clock, Event, Phase, RefStore, Subject, Update, beat};
use shiftwork_testkit::memory::{Fault, TTL};

use crate::link::{Link, leases, remote};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn holders_that_wrote_in_one_round_fall_due_together_and_within_half_a_ttl() {
    let due = |wrote: u32| beat::renewal(SECOND * wrote + TTL, TTL);
    assert_eq!((240..480).map(due).collect::<BTreeSet<_>>(), [SECOND * 540].into());
    assert!((0..2000).all(|wrote| (SECOND * wrote + TTL / 10..=SECOND * wrote + TTL / 2).contains(&due(wrote))));
    assert_eq!([239, 240].map(|at| beat::next_round(SECOND * at, TTL).as_secs()), [240, 480]);
    assert_eq!(beat::next_round(SECOND, Duration::ZERO), SECOND);
}

#[test]
fn only_a_heartbeat_that_is_on_the_beat_waits_for_others() {
    for (at, checkpoint, waits) in [
        (239, true, None),
        (240, true, Some(3)),
        (242, true, Some(1)),
        (243, true, None),
        (241, false, None),
        (300, false, Some(3)),
        (301, true, None),
        (303, false, None),
        (541, false, None),
    ] {
        let (remote, clock) = remote();
        let link = Link::to(&remote);
        let subject = Subject::Item("T-1".parse().unwrap());
        let held = leases(link.clone(), &clock, "a").acquire(&subject, ClaimRequest::new(Phase::Working)).unwrap();
        clock.advance(SECOND * at);
        let work = checkpoint.then(|| Update::advance("refs/sdlc/work/T-1", link.commit(&[], &[], "Work").unwrap()));
        // Only the first send waits.
        remote.inject([Fault::UnknownAndLost; 2]);
        held.heartbeat(work.as_slice()).unwrap();
        assert_eq!(held.deadline(), SECOND * at + TTL);
        held.heartbeat(&[]).unwrap();
        assert_eq!(*link.batching_delays.lock(), Vec::from_iter(waits.map(|seconds| SECOND * seconds)), "at {at}");
        clock.advance(beat::renewal(held.deadline(), TTL) - clock.uptime());
        held.push(&[]).unwrap();
        assert_eq!(link.batching_delays.lock().len(), usize::from(waits.is_some()), "a fenced push never waits");
    }
}

#[test]
fn a_push_that_hangs_is_given_up_while_there_is_time_to_renew() {
    let (remote, clock) = remote();
    let link = Link::to(&remote);
    let leases = leases(link.clone(), &clock, "a");
    let take =
        |id: &str| leases.acquire(&Subject::Item(id.parse().unwrap()), ClaimRequest::new(Phase::Working)).unwrap();
    let patience = |written: Result<(), _>| written.map(|()| *link.patience.lock()).unwrap();
    let held = take("T-1");
    assert_eq!([patience(Ok(())), patience(held.heartbeat(&[]))], [TTL / 2, TTL / 8]);
    let others = [
        patience(held.push(&[])),
        patience(held.push_with(Event::Outdated, &[])),
        patience(held.transition(Phase::Closing, None, &[])),
        patience(held.archive(&[])),
        patience(take("T-2").hand_back(&[])),
        patience(take("T-3").discard()),
    ];
    assert_eq!(others, [TTL / 2; 6]);
}
