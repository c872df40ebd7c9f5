//! When holders renew, and which of their writes wait for company.

use std::collections::BTreeSet;
use std::time::Duration;

use shiftwork_lease::{Claim, Clock, Phase, RefStore, Subject, Update, beat};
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
        let held = leases(link.clone(), &clock, "a").acquire(&subject, Claim::new(Phase::Working)).unwrap();
        clock.advance(SECOND * at);
        let work = checkpoint.then(|| Update::advance("refs/sdlc/work/T-1", link.commit(&[], &[], "Work").unwrap()));
        remote.inject([Fault::UnknownAndLost]);
        held.heartbeat(work.as_slice()).unwrap();
        assert_eq!(held.deadline(), SECOND * at + TTL);
        held.heartbeat(&[]).unwrap();
        assert_eq!(*link.leeways.lock(), Vec::from_iter(waits.map(|seconds| SECOND * seconds)), "at {at}");
        clock.advance(beat::renewal(held.deadline(), TTL) - clock.uptime());
        held.push(&[]).unwrap();
        assert_eq!(link.leeways.lock().len(), usize::from(waits.is_some()), "a fenced push never waits");
    }
}
