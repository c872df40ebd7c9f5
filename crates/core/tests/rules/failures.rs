use shiftwork_core::item::Priority;
use shiftwork_core::role::Role::Claimed;
use shiftwork_core::rules::failure::{self, classify, of_refusal};
use shiftwork_core::rules::limits::Day;
use shiftwork_core::rules::spread::spread;
use shiftwork_core::rules::{Fleet, Hold, Start, Step};
use shiftwork_core::{Config, Error, ErrorKind, Marker};
use shiftwork_lease::ledger::{Cause, Failure, Fault, Topic};
use shiftwork_lease::{ItemId, Phase, Subject};

use crate::case::*;

fn subject(id: &str) -> Subject {
    (&ItemId::new(id).unwrap()).into()
}

fn failing(id: &str, fault: Fault) -> Failure {
    Failure {
        repo: "web".into(),
        machine: "a".into(),
        topic: Topic::Step { lease: subject(id).live_ref() },
        fault,
        reason: "It is refused.".into(),
        hint: None,
        signature: "refused".into(),
        since: hours_ago(1),
    }
}

#[test]
fn each_error_has_one_kind_of_fault() {
    let task = || ItemId::new("T-1").unwrap();
    let of = |kind| Error::new(kind, "");
    for (error, unclaimed, claimed) in [
        (of(ErrorKind::RateLimited), Some(Fault::Transient), Some(Fault::Transient)),
        (of(ErrorKind::OutcomeUnknown), Some(Fault::Transient), Some(Fault::Transient)),
        (of(ErrorKind::Auth), Some(Fault::Machine), Some(Fault::Machine)),
        (of(ErrorKind::Failed), Some(Fault::Person), Some(Fault::Agent)),
        (of(ErrorKind::Misconfigured), Some(Fault::Person), Some(Fault::Person)),
        (Error::failed("index: No space left on device"), Some(Fault::Machine), Some(Fault::Machine)),
        (Error::failed("").blame(Fault::Fleet), Some(Fault::Fleet), Some(Fault::Fleet)),
        (Error::not_mine(Marker::WorktreeMissing { task: task() }, ""), Some(Fault::Person), Some(Fault::Person)),
        (Error::not_mine(Marker::NoMergedPr { task: task() }, ""), None, None),
    ] {
        assert_eq!([false, true].map(|is_claimed| classify(&error, is_claimed)), [unclaimed, claimed], "{error:?}");
    }
}

#[test]
fn a_refused_push_goes_to_whoever_can_mend_it() {
    for (said, fault) in [
        ("remote: error: File big.bin is 120.00 MB; this exceeds the limit", Some(Fault::Agent)),
        ("remote: - Push cannot contain secrets", Some(Fault::Agent)),
        ("remote: - Commits must have verified signatures.", Some(Fault::Machine)),
        ("remote: quota exceeded", Some(Fault::Machine)),
        ("remote: error: GH006: Protected branch update failed", Some(Fault::Person)),
        ("(refusing to allow an OAuth App to create or update workflow `ci.yml`)", Some(Fault::Person)),
        ("[remote rejected] (pre-receive hook declined)", Some(Fault::Person)),
        ("remote: Policy 7", None),
        ("remote: Down for maintenance", Some(Fault::Transient)),
        ("remote: A secret is in permissions.py refs/heads/task/signed-urls [remote rejected]", Some(Fault::Agent)),
        ("failed to push to '/srv/quota' refs/heads/task/size [remote rejected]", Some(Fault::Person)),
    ] {
        assert_eq!(of_refusal(said), fault, "{said}");
    }
}

#[test]
fn what_may_pass_needs_a_person_only_once_it_has_lasted() {
    let needs = |fault, hours| failure::needs_person(&failing("T-1", fault), hours_ago(hours));
    assert_eq!([Fault::Transient, Fault::Agent, Fault::Machine].map(|fault| needs(fault, 1)), [false, false, true]);
    assert!(needs(Fault::Transient, 0));
    assert!(failure::PATIENCE + failure::backoff(Config::default().poll.0, 99) < std::time::Duration::from_hours(1));
}

#[test]
fn a_failure_pauses_new_work_where_it_would_recur_and_never_its_own_item() {
    let is_held = |failures: &[Failure], owner: &str, id, start| {
        let fleet = Fleet {
            owner: owner.into(),
            pauses: failure::pauses(failures),
            failing: failures.iter().filter_map(failure::subject).collect(),
            ..Fleet::default()
        };
        let case = crate::case::item(shiftwork_core::role::Role::Ready).with(|case| case.facts.subject = subject(id));
        let hold = case.apply(|facts, policy| fleet.holds(facts, &Step::Work { start, agent: true }, policy));
        matches!(hold, Some(Hold::Paused(_)))
    };
    let of_machine = [failing("T-1", Fault::Machine)];
    assert!(is_held(&of_machine, "a/2", "T-9", Start::Ready));
    assert!(!is_held(&of_machine, "b", "T-9", Start::Ready));
    assert!(!is_held(&of_machine, "a", "T-1", Start::Ready));
    assert!(!is_held(&of_machine, "a", "T-9", Start::TakeOver { idle_since: hours_ago(1) }));
    assert!(is_held(&[failing("T-1", Fault::Fleet)], "b", "T-9", Start::Ready));
    let three = |fault| ["T-1", "T-2", "T-3"].map(|id| failing(id, fault));
    assert!(!is_held(&three(Fault::Person), "a", "T-9", Start::Ready));
    assert!(!is_held(&three(Fault::Transient)[..2], "a", "T-9", Start::Ready));
    assert!(is_held(&three(Fault::Transient), "a", "T-9", Start::Ready));
}

#[test]
fn what_a_person_asked_for_survives_the_death_of_the_holder_that_took_it_up() {
    let abandoned = || {
        item(Claimed).stopped(Cause::Failures).with(|case| {
            let leased = case.facts.lease.as_mut().unwrap();
            leased.lease.phase = Phase::Working;
            leased.liveness = EXPIRED;
        })
    };
    check([
        ("a retry", abandoned().retried(false), "work Freed"),
        ("an answer", abandoned().answered(false), "work Answered"),
    ]);
}

#[test]
fn spend_that_is_dated_ahead_counts_until_the_day_after_it_was_seen() {
    let start = shiftwork_core::rules::limits::start_of_day(hours_ago(0));
    let next_year = start + std::time::Duration::from_hours(365 * 24);
    assert!(Day { start, misdated_up_to: None }.counts(next_year));
    assert!(!Day { start, misdated_up_to: Some(next_year) }.counts(next_year));
    assert!(Day { start, misdated_up_to: Some(next_year) }.counts(start));
}

#[test]
fn rivals_spread_over_the_head_of_each_priority_and_nothing_else_moves() {
    let priority = |number: &usize| match number {
        0..5 => Some(Priority::High),
        5 => None,
        _ => Some(Priority::Low),
    };
    let order = |rivals, seed: usize| {
        let mut queue: Vec<_> = (0..30).collect();
        spread(&mut queue, priority, rivals, &seed.to_string());
        queue
    };
    assert!(order(0, 1).is_sorted());
    let orders: Vec<_> = (0..100).map(|seed| order(2, seed)).collect();
    for queue in &orders {
        assert_eq!(queue.iter().map(priority).collect::<Vec<_>>(), (0..30).map(|at| priority(&at)).collect::<Vec<_>>());
        assert_eq!(queue[14..], (14..30).collect::<Vec<_>>());
    }
    let firsts: std::collections::BTreeSet<_> = orders.iter().map(|queue| queue[0]).collect();
    assert_eq!(firsts.len(), 5);
}
