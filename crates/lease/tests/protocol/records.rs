//! Reading leases, judging their expiry, and the writes that need no holder.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftwork_lease::ledger::Usage;
use shiftwork_lease::{
    ClaimRequest, Clock, CloneId, Event, Expiry, Held, LeaseError, LeaseToken, Leases, Liveness, Observation, Phase,
    PrNumber, Record, RefStore, Subject, Update, refs,
};
use shiftwork_testkit::memory::{ManualClock, MemoryStore, TTL};

use crate::link::{leases, remote};

const SECOND: Duration = Duration::from_secs(1);

struct Fixture {
    store: Arc<MemoryStore>,
    clock: Arc<ManualClock>,
    leases: Leases,
    subject: Subject,
}

fn holding(claim: ClaimRequest) -> (Fixture, Held) {
    let (store, clock) = remote();
    let leases = leases(store.clone(), &clock, "a");
    let subject = Subject::Item("T-1".parse().unwrap());
    let held = leases.acquire(&subject, claim).unwrap();
    (Fixture { store, clock, leases, subject }, held)
}

fn working() -> (Fixture, Held) {
    holding(ClaimRequest::new(Phase::Working))
}

impl Fixture {
    fn record(&self) -> Arc<Record> {
        self.leases.get(&self.subject).unwrap().unwrap()
    }

    fn seen_by(&self, clone: &str, lock_is_free: bool, unchanged_for: Duration) -> Observation {
        Observation { now: self.clock.now(), clone: CloneId::new(clone), ttl: TTL * 10, unchanged_for, lock_is_free }
    }

    fn liveness(&self, clone: &str, lock_is_free: bool, unchanged_for: Duration) -> Liveness {
        self.record().lease.liveness(&self.seen_by(clone, lock_is_free, unchanged_for))
    }

    /// As another client might.
    fn rewrite(&self, lease: &[u8]) {
        let old = self.store.tip(&self.subject.live_ref()).unwrap();
        let new = self.store.commit(&[("lease.json", lease)], std::slice::from_ref(&old.oid), "edit").unwrap();
        self.store.push_atomic(&[Update::swap(old.name, Some(old.oid), new)], TTL);
    }

    fn edit(&self, held: &Held, key: &str, value: Value) {
        let mut lease = json!(held.lease());
        lease[key] = value;
        self.rewrite(lease.to_string().as_bytes());
    }
}

#[test]
fn a_lease_expires_in_four_ways_and_a_parked_one_never() {
    let (site, held) = working();
    let limit = TTL + TTL / 10;
    assert_eq!([site.liveness("b", true, limit), site.liveness("a", false, limit)], [Liveness::Live; 2]);
    assert_eq!(site.liveness("b", true, limit + SECOND), Liveness::Expired(Expiry::StoodStill));
    assert_eq!(site.liveness("a", true, SECOND), Liveness::Expired(Expiry::WorkerDied));
    site.clock.advance(limit + SECOND);
    assert_eq!(site.liveness("b", true, SECOND), Liveness::Expired(Expiry::TimedOut));
    held.hand_back(&[]).unwrap();
    assert_eq!(site.liveness("b", true, SECOND), Liveness::Expired(Expiry::HandedBack));
    assert_eq!(site.record().lease.expires_at, Some(site.clock.now()));
    assert!(held.heartbeat(&[]).is_err());

    let (site, held) = holding(ClaimRequest { by_hand: true, ..ClaimRequest::new(Phase::Working) });
    assert_eq!(site.liveness("a", true, SECOND), Liveness::Live, "no process stands behind it");
    held.transition(Phase::Blocked, None, &[]).unwrap();
    assert_eq!((site.liveness("a", true, limit * 2), site.record().lease.expires_at), (Liveness::Parked, None));
}

#[test]
fn what_a_former_holder_said_of_itself_does_not_count() {
    let (site, held) = working();
    held.hand_back(&[]).unwrap();
    site.edit(&held, "lease_token", json!("another client's"));
    assert_eq!(site.liveness("a", true, SECOND), Liveness::Live);
}

#[test]
fn a_parked_lease_is_entered_at_a_next_phase_and_an_expired_one_also_at_its_own() {
    let claim =
        ClaimRequest { base: Some("dev".into()), branch: Some("fix".into()), ..ClaimRequest::new(Phase::Working) };
    let (site, held) = holding(claim);
    assert!(held.archive(&[]).is_err());
    assert!(held.transition(Phase::Working, None, &[]).is_err());
    held.transition(Phase::AwaitingReview, Some(PrNumber(7)), &[]).unwrap();
    let take =
        |phase| site.leases.reacquire(&site.record(), &site.seen_by("a", true, SECOND), ClaimRequest::new(phase));
    assert!(take(Phase::AwaitingReview).is_err());
    assert!(take(Phase::Working).is_err());
    take(Phase::Responding).unwrap();
    assert!(take(Phase::Working).is_err());
    let lease = take(Phase::Responding).unwrap().lease();
    assert_eq!((lease.base(), lease.branch(), lease.pr_number), (Some("dev".into()), "fix".into(), Some(PrNumber(7))));
    let log: Vec<_> = site.leases.history(&site.subject).unwrap().into_iter().map(|at| at.commit.subject).collect();
    assert_eq!(log[2..], ["reacquire: T-1 responding", "steal: T-1 responding"]);
}

#[test]
fn only_the_present_token_resumes_a_held_lease() {
    let (site, held) = working();
    assert!(matches!(site.leases.resume(&site.record(), &LeaseToken::new("x")), Err(LeaseError::Conflict { .. })));
    let resume = || site.leases.resume(&site.record(), &held.lease().lease_token);
    resume().unwrap().transition(Phase::Blocked, None, &[]).unwrap();
    assert!(matches!(resume(), Err(LeaseError::PhaseMismatch { .. })));
}

#[test]
fn confirming_renews_only_in_the_last_quarter() {
    let (site, held) = working();
    site.clock.advance(TTL * 3 / 4);
    assert_eq!(held.confirm().unwrap().deadline(), TTL);
    site.clock.advance(SECOND);
    held.record(Event::Outdated);
    assert_eq!(held.confirm().unwrap().deadline(), site.clock.uptime() + TTL);
    assert_eq!(site.record().ledger.entries().len(), 1);
}

#[test]
fn a_mark_gathers_entries_and_a_held_lease_takes_none_from_outside() {
    let (site, _held) = working();
    assert!(matches!(site.leases.mark(&site.subject, Event::Outdated), Err(LeaseError::Conflict { .. })));
    let mark = Subject::operation("a pause", site.subject.id());
    site.clock.advance(SECOND);
    (0..2).for_each(|_| site.leases.mark(&mark, Event::Outdated).unwrap());
    let listed = site.leases.list("refs/sdlc/", site.clock.now()).unwrap();
    let [(subject, Ok(record))] = &listed[..] else { panic!("{listed:?}") };
    assert_eq!((subject, record.ledger.entries().len()), (&mark, 2));
    assert_eq!(mark.to_string(), "refs/sdlc/ops/a%20pause/T-1");
    site.leases.unmark(&mark).unwrap();
    assert_eq!(site.leases.list(refs::OPS, Timestamp::MIN).unwrap(), []);
}

#[test]
fn an_id_in_another_case_finds_the_same_lease() {
    let (site, _held) = working();
    let respelled = site.leases.acquire(&Subject::Item("t-1".parse().unwrap()), ClaimRequest::new(Phase::Working));
    assert!(matches!(respelled, Err(LeaseError::Conflict { owner, .. }) if owner == "a"));
}

#[test]
fn a_bad_lease_is_named_for_what_it_is_and_the_last_good_one_can_be_restored() {
    let (site, held) = working();
    site.edit(&held, "sdlc_version", json!("1.5"));
    assert_eq!(site.record().lease.sdlc_version, "1.5");
    site.edit(&held, "sdlc_version", json!(2));
    assert!(matches!(site.leases.get(&site.subject), Err(LeaseError::TooNew { .. })));
    let cause = || site.leases.get(&site.subject).unwrap_err().to_string();
    site.edit(&held, "task_id", json!("T-2"));
    assert!(cause().ends_with("it is for T-2"));
    for (size, too_large) in [(16 << 20, false), ((16 << 20) + 1, true)] {
        site.rewrite(&vec![0; size]);
        assert_eq!(cause().ends_with("larger than 16 MiB"), too_large);
    }
    site.leases.restore(&site.subject).unwrap();
    assert_eq!(site.record().lease.lease_id, held.lease().lease_id);
    assert_eq!(site.liveness("b", false, SECOND), Liveness::Expired(Expiry::HandedBack));
}

#[test]
fn usage_adds_up_and_ref_names_are_those_of_the_protocol() {
    let total: Usage = [Usage { tokens: 2, usd: 0.5 }, Usage { tokens: 3, usd: 4.0 }].into_iter().sum();
    assert_eq!(total, Usage { tokens: 5, usd: 4.5 });
    let id = "a b".parse().unwrap();
    let names = [refs::work(&id), refs::saved(&id, "x"), refs::head(&refs::task_branch(&id))];
    assert_eq!(names, ["refs/sdlc/work/a%20b", "refs/sdlc/saved/a%20b/x", "refs/heads/task/a%20b"]);
}
