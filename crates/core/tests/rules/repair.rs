use shiftwork_core::config::Span;
use shiftwork_core::item::Change;
use shiftwork_core::pull::PullState::{self, Open};
use shiftwork_core::role::Role::{self, Blocked, Claimed};
use shiftwork_core::rules::{Past, repair};
use shiftwork_lease::ledger::{Cause, Entry};
use shiftwork_lease::{Event, Liveness, Phase, PrNumber};

use crate::case::*;

const MERGED: Past = Past::Merged(PrNumber(6));

fn asked() -> Case {
    item(Blocked).stopped(Cause::Question).noted(4)
}

fn at_once(case: Case) -> Case {
    case.with(|case| case.config.intake.repair.stale_after = Span::seconds(0))
}

#[test]
fn repairs_sort_into_their_fixed_order() {
    let table = [
        (item(Blocked).blocker(Ok(Role::Closed)), "work Unblocked"),
        (asked().comment(member(), "Blue.", 1), "work Answered"),
        (item(Claimed), "work Stalled"),
        (item(Claimed).lease(Phase::Working, EXPIRED), "work TakeOver"),
        (item(Claimed).comment(member(), "On it.", 30), "work Stalled"),
        (item(Blocked).stopped(Cause::Ambiguity), "clarify"),
        (item(Blocked).blocker(Ok(Claimed)), "note"),
    ];
    let places = table.map(|(case, expected)| {
        assert_eq!(case.summary(), expected);
        repair::due(&case.verdict()).unwrap().1
    });
    assert_eq!(places.map(|(row, _)| row), [1, 2, 3, 3, 3, 4, 5]);
    assert!(places.is_sorted(), "stalled items go by their last activity");
}

#[test]
fn every_signal_of_activity_keeps_an_item_active_bar_our_own_notes() {
    let recent = Change { at: hours_ago(1), by: us() };
    let timeless =
        || item(Claimed).in_files().with(|case| (case.item().updated, case.history().role_change) = (None, None));
    let theirs = || item(Claimed).with(|case| case.item().assignees = vec!["colleague".into()]);
    check([
        ("its update time", item(Claimed).with(|case| case.item().updated = Some(hours_ago(1))), "active"),
        ("a comment", item(Claimed).comment(stranger(), "News?", 23), "active"),
        ("its pull request", item(Claimed).pull(Open, |pull| pull.updated = hours_ago(1)), "active"),
        ("a role change", item(Claimed).with(|case| case.history().role_change = Some(recent)), "active"),
        (
            "our note",
            item(Claimed)
                .comment(us(), "[lisa-repair-intake] A note.", 1)
                .with(|case| case.item().updated = Some(hours_ago(1))),
            "work Stalled",
        ),
        ("a person on our account", item(Claimed).comment(us(), "On it.", 1), "active"),
        ("a person who types the marker", item(Claimed).comment(member(), "[lisa-repair-intake] On it.", 1), "active"),
        ("no usable time", timeless(), "active"),
        ("and stale_after=0", at_once(timeless()), "work Stalled"),
        ("a live lease", at_once(item(Claimed).lease(Phase::Working, Liveness::Live)), "running"),
        ("under take", at_once(item(Claimed).stopped(Cause::Taken)), "taken"),
        ("a colleague's", at_once(theirs()), "not-ours"),
        ("with adopt_assigned", theirs().with(|case| case.config.intake.repair.adopt_assigned = true), "work Stalled"),
        (
            "claimed by a stranger, with adopt_assigned",
            item(Claimed).moved(stranger(), 99).with(|case| case.config.intake.repair.adopt_assigned = true),
            "untrusted",
        ),
    ]);
}

#[test]
fn a_role_that_our_account_gave_after_the_close_out_starts_no_agent() {
    let reopened = |role| item(role).after(MERGED).moved(us(), 50);
    let thanked = || reopened(Blocked).comment(us(), NOTE, 50).comment(member(), "Thanks.", 1);
    check([
        ("claimed", reopened(Claimed), "reopened"),
        ("only lately", reopened(Claimed).moved(us(), 1), "reopened"),
        ("blocked, with a cleared blocker", reopened(Blocked).blocker(Ok(Role::Closed)), "reopened"),
        ("blocked, with a comment", thanked(), "reopened"),
        ("with a new merge", reopened(Claimed).pull(PullState::Merged, |_| ()), "close-out"),
        ("ready", reopened(Role::Ready), "work Ready"),
        ("with stale_after=0", at_once(reopened(Claimed)), "work Stalled"),
        ("with a lease", reopened(Claimed).stopped(Cause::Limit), "work Stalled"),
        ("by a colleague", item(Claimed).after(MERGED).moved(member(), 50), "not-ours"),
        ("after a withdrawal", reopened(Claimed).after(Past::Unmerged), "reopened"),
        ("with no archive", item(Claimed).moved(us(), 50), "work Stalled"),
    ]);
}

#[test]
fn a_lease_that_records_no_work_does_not_replace_an_archive() {
    let claimed_late = || item(Role::Closed).lease(Phase::Working, EXPIRED);
    check([
        ("after an archive", claimed_late().after(MERGED), "discard"),
        ("after a withdrawal", claimed_late().after(Past::Unmerged), "discard"),
        ("with none", claimed_late(), "archive"),
        ("with work", claimed_late().after(MERGED).finished(None), "archive"),
        ("with a pull request", item(Role::Closed).parked(Phase::AwaitingReview).after(MERGED), "archive"),
    ]);
}

#[test]
fn a_blocked_item_is_judged_by_its_state() {
    let waiting = |hours| item(Blocked).blocker(Ok(Claimed)).noted(hours);
    check([
        ("no stated cause", at_once(item(Blocked).comment(member(), "Hold on.", 1)), "blocked"),
        (
            "a limit, and a comment",
            item(Blocked).stopped(Cause::Limit).noted(4).comment(member(), "Hm.", 1).noted(0),
            "blocked",
        ),
        ("a stranger's answer", asked().comment(stranger(), "Blue.", 1), "blocked"),
        (
            "an answer, and then a person's own block",
            asked()
                .comment(member(), "Blue.", 2)
                .with(|case| case.history().role_change = Some(Change { at: hours_ago(1), by: member() })),
            "blocked",
        ),
        (
            "a trusted edit",
            asked()
                .with(|case| case.item().revision = "second".into())
                .with(|case| case.history().edits = vec![Change { at: hours_ago(1), by: member() }]),
            "work Answered",
        ),
        ("researched already", item(Blocked).stopped(Cause::Ambiguity).ran("clarify").noted(1), "blocked"),
        ("one blocker unreadable", item(Blocked).blocker(Ok(Role::Closed)).blocker(Err("403")).noted(1), "waiting"),
        ("within the backoff", waiting(23), "waiting"),
        ("with stale_after=0", at_once(waiting(23)), "waiting"),
        ("past the backoff", waiting(25), "edit note"),
        ("forced", waiting(1).with(|case| case.force = true), "edit note"),
        ("a changed fingerprint", waiting(1).blocker(Ok(Blocked)), "note"),
        (
            "force lifts nothing else",
            item(Claimed).comment(member(), "On it.", 1).with(|case| case.force = true),
            "active",
        ),
    ]);
}

#[test]
fn repair_looks_at_what_is_under_way_or_has_a_lease() {
    let looked_at = |case: Case| case.apply(|facts, policy| repair::is_candidate(facts, policy.capabilities));
    assert!(looked_at(item(Claimed)));
    assert!(looked_at(item(Role::Other).parked(Phase::Blocked)));
    assert!(!looked_at(item(Role::Ready).parked(Phase::Blocked)));
    assert!(!looked_at(item(Role::Other)));
    let merged = item(Claimed).pull(PullState::Merged, |_| ());
    assert_eq!(repair::due(&merged.verdict()).unwrap().1.0, 3);
}

#[test]
fn a_persons_block_outlasts_answers_to_ours() {
    let answered = || asked().comment(member(), "Blue.", 2);
    let in_file = || item(Blocked).in_files().stopped(Cause::Question).answered(false);
    check([
        ("moved in the very second of our block", answered().moved(member(), 5), "work Answered"),
        ("moved later, on our account", answered().moved(us(), 1), "blocked"),
        ("moved later, and then `answer`", asked().moved(member(), 1).answered(false), "work Answered"),
        ("moved later, and then research", asked().moved(member(), 1).answered(true), "blocked"),
        ("a file that said blocked all along", in_file(), "work Answered"),
        ("a file that has been edited to say so", in_file().edited(member(), 1), "blocked"),
        ("a day to the second is not yet stale", item(Claimed).comment(member(), "On it.", 24), "active"),
    ]);
}

#[test]
fn cleared_blockers_free_an_item_only_if_they_were_open_when_it_was_blocked() {
    let cleared = |case: Case, hours| {
        case.blocker(Ok(Role::Closed))
            .with(|case| case.facts.blockers.as_mut().unwrap().all[0].closed_at = Some(hours_ago(hours)))
    };
    let noted = |hours| {
        let entry = Entry { at: hours_ago(hours), event: Event::Noted { fingerprint: "f".into(), text: "t".into() } };
        cleared(item(Blocked).stopped(Cause::Person), 101)
            .with(|case| case.facts.lease.as_mut().unwrap().summary.apply(entry))
    };
    check([
        ("cleared since", cleared(item(Blocked), 99), "work Unblocked"),
        ("in the same second", cleared(item(Blocked), 100), "work Unblocked"),
        ("cleared before", cleared(item(Blocked), 101), "blocked"),
        (
            "filed as blocked",
            cleared(item(Blocked), 101).with(|case| case.history().filed_in_role = true),
            "work Unblocked",
        ),
        ("noted as open since the last run", noted(4), "work Unblocked"),
        ("and no later than it", noted(5), "blocked"),
        ("and blocked again since", noted(4).moved(member(), 3), "blocked"),
    ]);
}
