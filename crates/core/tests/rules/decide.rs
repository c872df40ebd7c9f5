use std::time::Duration;

use shiftwork_core::job::Job;
use shiftwork_core::pull::PullState::{Closed, Merged, Open};
use shiftwork_core::role::Role::{self, Blocked, Claimed, Ready};
use shiftwork_core::rules::{Start, Step, Verdict};
use shiftwork_lease::ledger::{Block, Cause};
use shiftwork_lease::{Event, Liveness, Phase, PrNumber};

use crate::case::*;

#[test]
fn the_first_row_that_matches_wins() {
    let review = || item(Claimed).parked(Phase::AwaitingReview);
    let expired = |role| item(role).lease(Phase::Working, EXPIRED);
    check([
        (
            "live, though merged and closed",
            item(Role::Closed).lease(Phase::Working, Liveness::Live).pull(Merged, |_| ()),
            "running",
        ),
        ("merged, though closed", item(Role::Closed).parked(Phase::AwaitingReview).pull(Merged, |_| ()), "close-out"),
        ("merged, though blocked", item(Blocked).stopped(Cause::Limit).pull(Merged, |_| ()), "close-out"),
        ("merged, with no lease", item(Claimed).pull(Merged, |pull| pull.updated = hours_ago(0)), "close-out"),
        ("back to draft", expired(Role::Other), "archive"),
        ("dropped in review", item(Role::Dropped).parked(Phase::AwaitingReview).pull(Open, |_| ()), "archive"),
        ("deleted", expired(Claimed).with(|case| case.facts.item = None), "archive"),
        (
            "a role that we wrote",
            item(Role::Done("x".into()))
                .parked(Phase::AwaitingReview)
                .event(Event::DoneEarly { role: "x".into() })
                .pull(Open, |_| ()),
            "in-review",
        ),
        (
            "blocked in review",
            item(Blocked).parked(Phase::AwaitingReview).pull(Open, |pull| pull.conflicts = true),
            "blocked",
        ),
        ("blocked, holder gone", expired(Blocked), "park"),
        ("blocked, no lease", item(Blocked), "blocked"),
        ("clean", review().pull(Open, |_| ()), "in-review"),
        ("closed unmerged", review().pull(Closed, |_| ()), "block PullClosed"),
        (
            "conflicts lead",
            review().pull(Open, |pull| (pull.conflicts, pull.checks) = (true, vec![red()])),
            "respond CONFLICTS",
        ),
        (
            "then checks",
            review().pull(Open, |pull| (pull.checks, pull.feedback) = (vec![red()], vec![feedback(member(), 1)])),
            "respond CI-FAILED",
        ),
        (
            "then feedback",
            review().pull(Open, |pull| (pull.behind, pull.feedback) = (true, vec![feedback(member(), 1)])),
            "respond NEEDS-RESPONSE",
        ),
        ("then behind", review().pull(Open, is_due_an_update), "respond BEHIND"),
        ("still typing", review().pull(Open, |pull| pull.feedback = vec![feedback(member(), 0)]), "settling"),
        (
            "a stranger's feedback",
            review().pull(Open, |pull| pull.feedback = vec![feedback(stranger(), 1)]),
            "in-review",
        ),
        ("expired", expired(Claimed), "work TakeOver"),
        ("expired before the role was written", expired(Ready), "work TakeOver"),
        (
            "expired in a round",
            item(Claimed).lease(Phase::Responding, EXPIRED).pull(Open, |pull| pull.checks = vec![red()]),
            "respond CI-FAILED",
        ),
        ("freed", item(Ready).stopped(Cause::Limit), "work Freed"),
        ("claimed over a parked lease, stale", item(Claimed).stopped(Cause::Limit), "work Stalled"),
        ("claimed, fresh", item(Claimed).comment(member(), "On it.", 1), "active"),
        ("ready", item(Ready), "work Ready"),
        ("draft", item(Role::Other), "draft"),
    ]);
}

#[test]
fn a_task_files_role_comes_from_its_lease() {
    let blocked = || item(Ready).in_files().stopped(Cause::Failures).noted(1);
    check([
        ("in review", item(Ready).in_files().parked(Phase::AwaitingReview).pull(Open, |_| ()), "in-review"),
        ("blocked, though it says ready", blocked(), "blocked"),
        ("edited", blocked().with(|case| case.item().revision = "second".into()), "work Freed"),
        (
            "retried",
            blocked().event(Event::Retried { by: "x".into(), fresh: false, revision: Some("first".into()) }),
            "work Freed",
        ),
        (
            "answered",
            blocked().event(Event::Answered { by: "x".into(), text: "y".into(), researched: false }),
            "work Answered",
        ),
    ]);
}

#[test]
fn only_a_person_renews_an_allowance() {
    let spent = |case: Case| case.with(|case| case.config.limits.runs_per_item = 1);
    check([
        ("a take-over", spent(item(Claimed).lease(Phase::Working, EXPIRED)), "block Limit"),
        ("going stale", spent(item(Claimed).stopped(Cause::Limit)), "block Limit"),
        (
            "a round",
            spent(item(Claimed).parked(Phase::AwaitingReview)).pull(Open, |pull| pull.checks = vec![red()]),
            "block Limit",
        ),
    ]);
    assert_eq!(
        spent(item(Ready).stopped(Cause::Limit)).verdict(),
        Verdict::Do(Step::Work { start: Start::Freed, agent: true })
    );
}

#[test]
fn a_task_files_own_word_counts_once_it_has_been_edited() {
    let role = |case: Case| case.apply(|facts, policy| facts.role(policy.capabilities));
    let stopped = |role| item(role).in_files().stopped(Cause::Limit);
    let parked = |role| item(role).in_files().parked(Phase::Blocked);
    let edited = |case: Case| case.edited(member(), 1);
    let table = [
        (edited(stopped(Blocked)), Blocked),
        (stopped(Blocked).retried(false), Ready),
        (edited(stopped(Claimed)), Claimed),
        (stopped(Claimed), Blocked),
        (edited(stopped(Claimed).retried(false)), Ready),
        (parked(Ready), Blocked),
        (parked(Ready).retried(false), Ready),
        (item(Ready).in_files().lease(Phase::Working, EXPIRED).retried(false), Claimed),
        (item(Blocked).stopped(Cause::Limit).retried(false), Ready),
        (item(Claimed).stopped(Cause::Limit).retried(false), Claimed),
    ];
    for (row, (case, expected)) in table.into_iter().enumerate() {
        assert_eq!(role(case), expected, "row {row}");
    }
}

#[test]
fn work_goes_on_where_it_stopped() {
    let bound = |case: Case| case.with(|case| case.facts.lease.as_mut().unwrap().lease.pr_number = Some(PrNumber(7)));
    let freed = || item(Ready).stopped(Cause::Limit);
    let begun = || item(Claimed).lease(Phase::Working, EXPIRED);
    let spent = |case: Case| case.with(|case| case.config.limits.runs_per_item = 1);
    let merged_at = |cause, minutes| {
        let later = |case: &mut Case| case.facts.now = hours_ago(5) + Duration::from_mins(minutes);
        item(Claimed).stopped(cause).pull(Merged, |_| ()).with(later)
    };
    check([
        ("freed, with its pull request", bound(freed()).pull(Open, |_| ()), "respond CLEAN"),
        (
            "and past its limits",
            spent(bound(freed())).pull(Open, |pull| pull.checks = vec![red()]),
            "respond CI-FAILED",
        ),
        ("afresh", bound(freed()).retried(true).pull(Open, |_| ()), "work Freed"),
        ("with a closed one", bound(freed()).pull(Closed, |_| ()), "work Freed"),
        ("with one that is not its own", freed().pull(Open, |_| ()), "work Freed"),
        ("retried while it says claimed", item(Claimed).stopped(Cause::Limit).retried(false), "work Freed"),
        (
            "freed from a lease that was never parked",
            item(Ready).lease(Phase::Working, EXPIRED).event(Event::Blocked(Block::new(Cause::Limit, ""))),
            "work Freed",
        ),
        ("a new blocker does not stop work under way", begun().blocker(Ok(Claimed)), "work TakeOver"),
        ("but it stops a new start", freed().blocker(Ok(Claimed)), "waiting"),
        ("a close-out that failed lately", merged_at(Cause::CloseOut, 59), "blocked"),
        ("an hour later", merged_at(Cause::CloseOut, 60), "close-out"),
        ("another block", merged_at(Cause::Limit, 1), "close-out"),
    ]);
}

#[test]
fn finished_work_is_not_paid_for_again() {
    let job = |case: Case| match case.verdict() {
        Verdict::Do(step) => step.job(),
        other => panic!("{other:?}"),
    };
    let begun = || item(Claimed).lease(Phase::Working, EXPIRED);
    assert_eq!(job(begun().finished(None)), None);
    for case in [
        begun(),
        begun().finished(None).edited(member(), 1),
        begun().finished(None).with(|case| case.facts.branch = None),
    ] {
        assert_eq!(job(case), Some(Job::Implement));
    }
    let round = || item(Claimed).lease(Phase::Responding, EXPIRED);
    let saved = |case: Case| case.with(|case| case.facts.checkpointed = true);
    assert_eq!(job(round().finished(None).pull(Open, |pull| pull.checks = vec![red()])), None);
    assert_eq!(job(round().pull(Open, |_| ())), None);
    assert_eq!(job(saved(round()).pull(Open, |_| ())), Some(Job::Respond));
    assert_eq!(job(saved(item(Claimed).parked(Phase::AwaitingReview)).pull(Open, is_due_an_update)), None);
}

#[test]
fn a_lease_is_held_for_a_write_in_a_phase_that_it_may_go_to() {
    for phase in [Phase::AwaitingReview, Phase::Blocked] {
        assert!(phase.next().contains(&item(Claimed).parked(phase).facts.phase_to_hold()), "{phase}");
    }
}
