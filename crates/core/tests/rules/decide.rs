use shiftwork_core::item::Change;
use shiftwork_core::pull::PullState::{Closed, Merged, Open};
use shiftwork_core::role::Role::{self, Blocked, Claimed, Ready};
use shiftwork_core::rules::{Start, Step, Verdict};
use shiftwork_lease::ledger::Cause;
use shiftwork_lease::{Event, Phase, Standing};

use crate::case::*;

#[test]
fn the_first_row_that_matches_wins() {
    let review = || item(Claimed).parked(Phase::AwaitingReview);
    let expired = |role| item(role).lease(Phase::Working, EXPIRED);
    check([
        (
            "live, though merged and closed",
            item(Role::Closed).lease(Phase::Working, Standing::Live).pull(Merged, |_| ()),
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
        ("then behind", review().pull(Open, |pull| pull.behind = true), "respond BEHIND"),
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
fn the_gates_hold_a_ready_item_back() {
    let labelled = |label: &str| item(Ready).with(|case| case.item().labels = vec![label.into()]);
    let queued_by = |by| item(Ready).with(|case| case.history().role_change = Some(Change { at: hours_ago(9), by }));
    let edited =
        |hours| item(Ready).with(|case| case.history().edits = vec![Change { at: hours_ago(hours), by: stranger() }]);
    check([
        ("queued by a stranger", queued_by(stranger()), "untrusted"),
        (
            "who is in trust.users",
            queued_by(stranger()).with(|case| case.config.trust.users = vec!["Stranger".into()]),
            "work Ready",
        ),
        ("edited by a stranger after approval", edited(99), "untrusted"),
        ("and before it", edited(101), "work Ready"),
        ("human-needed", labelled("Human-Needed"), "not-ours"),
        ("for another repository", labelled("repo:api"), "not-ours"),
        ("unlabelled among several", item(Ready).with(|case| case.config.repos = vec!["api".into()]), "scope"),
        ("for several", labelled("repo:web").with(|case| case.item().labels.push("repo:api".into())), "scope"),
        ("not assigned to us", item(Ready).with(|case| case.config.intake.assignee = Some("@me".into())), "not-ours"),
        ("open children", item(Ready).child(Ready), "roll up claimed"),
        ("a childless epic", item(Ready).with(|case| case.item().kind = Some("epic".into())), "roll up blocked"),
        ("an open blocker", item(Ready).blocker(Ok(Claimed)), "waiting"),
        ("a blocker on dev", item(Ready).blocker(Ok(Role::Done("status:on-dev".into()))), "waiting"),
        ("an unreadable blocker", item(Ready).blocker(Err("404")), "waiting"),
        ("cleared blockers", item(Ready).blocker(Ok(Role::Closed)).blocker(Ok(Role::Dropped)), "work Ready"),
    ]);
}

#[test]
fn a_parent_takes_the_role_of_its_children() {
    let done = |name: &str| Role::Done(format!("status:{name}"));
    let parent = |roles: Vec<Role>| roles.into_iter().fold(item(Claimed), Case::child);
    check([
        ("any blocked", parent(vec![Role::Closed, Claimed, Blocked]), "roll up blocked"),
        ("any claimed", parent(vec![Role::Closed, Claimed]), "container"),
        ("the least advanced", parent(vec![Role::Closed, done("on-stg"), done("on-dev")]), "roll up status:on-dev"),
        ("dropped ones do not count", parent(vec![Role::Closed, Role::Dropped]), "roll up closed"),
        ("blocked by a person", item(Blocked).child(Role::Closed), "container"),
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
