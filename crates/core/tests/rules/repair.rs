use shiftwork_core::config::Span;
use shiftwork_core::item::Change;
use shiftwork_core::pull::PullState::Open;
use shiftwork_core::role::Role::{self, Blocked, Claimed};
use shiftwork_core::rules::repair;
use shiftwork_lease::ledger::Cause;
use shiftwork_lease::{Phase, Standing};

use crate::case::*;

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
    let recent = Change { at: hours_ago(1), by: member() };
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
        ("a live lease", at_once(item(Claimed).lease(Phase::Working, Standing::Live)), "running"),
        ("under take", at_once(item(Claimed).stopped(Cause::Taken)), "taken"),
        ("a colleague's", at_once(theirs()), "not-ours"),
        ("with adopt_assigned", theirs().with(|case| case.config.intake.repair.adopt_assigned = true), "work Stalled"),
        (
            "claimed by a stranger",
            item(Claimed).with(|case| case.history().role_change = Some(Change { at: hours_ago(99), by: stranger() })),
            "untrusted",
        ),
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
