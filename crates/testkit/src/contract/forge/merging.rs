//! Merging through the port, and what a stack of pull requests needs.

use shiftwork_core::config::MergeMethod;
use shiftwork_core::pull::MergeOutcome::{Changed, Merged, Refused};
use shiftwork_core::pull::{CheckState, FeedbackKind, MergeOutcome, NewMerge, NewPull, PullRequest, PullState};

use super::{BASE, BRANCH, FILE, Fixture, expect, fresh, held, item, new_pull, open, read};
use crate::memory::lost;

const MESSAGE: &str = "Why it changed.";
const PARENT: &str = "task/T-0";

/// Onto the base as it is now.
fn by(fixture: Fixture<'_>, method: MergeMethod) -> NewMerge {
    NewMerge { method, onto: fixture.tip(BASE).expect("the base"), message: MESSAGE.into() }
}

#[track_caller]
fn merge(fixture: Fixture<'_>, pull: &PullRequest, how: &NewMerge) -> MergeOutcome {
    fixture.forge().merge(&held(), pull, how).unwrap()
}

/// With two commits, and a base that has moved on. Gives the message and the number of parents of the base's new tip.
fn lands(fixture: Fixture<'_>, method: MergeMethod) -> (String, usize) {
    let number = open(fixture).number;
    fixture.push(BASE, "before.txt", "before\n");
    let head = fixture.push(BRANCH, "second.txt", "second\n");
    let pull = expect(fixture, number, |pull| pull.head == head);
    assert_eq!(merge(fixture, &pull, &by(fixture, method)), Merged);
    let merged = fixture.forge().snapshot(number).unwrap().expect("the pull request");
    assert_eq!((merged.state, &merged.head, merged.merge_commit), (PullState::Merged, &head, fixture.tip(BASE)));
    let files = [FILE, "second.txt", "before.txt"].map(|path| fixture.file_on_base(path));
    assert_eq!(files, ["one\ntwo\nthree\n", "second\n", "before\n"]);
    assert_eq!(fixture.tip(BRANCH), Some(head));
    fixture.last_commit()
}

#[track_caller]
fn assert_title_and_message(commit: &str) {
    let lines: Vec<_> = commit.lines().collect();
    assert!(lines[0].contains(&new_pull(BRANCH).title), "{commit}");
    assert_eq!(lines[1..3], ["", MESSAGE]);
}

pub fn our_merge_commit_lands_the_files_and_keeps_the_branch(fixture: Fixture<'_>) {
    let (message, parents) = lands(fixture, MergeMethod::Merge);
    assert_title_and_message(&message);
    assert_eq!(parents, 2);
}

pub fn our_squash_lands_the_files_and_keeps_the_branch(fixture: Fixture<'_>) {
    let (message, parents) = lands(fixture, MergeMethod::Squash);
    assert_title_and_message(&message);
    assert_eq!(parents, fixture.parents_after_a_squash());
}

pub fn our_rebase_lands_the_files_and_keeps_the_branch(fixture: Fixture<'_>) {
    let (message, parents) = lands(fixture, MergeMethod::Rebase);
    assert!(!message.contains(MESSAGE), "{message}");
    assert_eq!(parents, 1);
}

pub fn merging_again_adds_no_commit(fixture: Fixture<'_>) {
    let pull = open(fixture);
    let first = by(fixture, MergeMethod::Squash);
    assert_eq!(merge(fixture, &pull, &first), Merged);
    let tip = fixture.tip(BASE);
    for again in [first, by(fixture, MergeMethod::Merge)] {
        assert_eq!(merge(fixture, &pull, &again), Merged);
    }
    assert_eq!(fixture.tip(BASE), tip);
}

pub fn a_head_that_moved_is_not_merged(fixture: Fixture<'_>) {
    let pull = open(fixture);
    let how = by(fixture, MergeMethod::Merge);
    fixture.push(BRANCH, "unseen.txt", "unseen\n");
    assert_eq!(merge(fixture, &pull, &how), Changed);
    assert_eq!(fixture.tip(BASE), Some(how.onto));
}

pub fn nothing_is_merged_onto_a_base_that_moved(fixture: Fixture<'_>) {
    let pull = open(fixture);
    let how = by(fixture, MergeMethod::Merge);
    let moved = fixture.push(BASE, "unseen.txt", "unseen\n");
    assert_eq!(merge(fixture, &pull, &how), Changed);
    assert_eq!(fixture.tip(BASE), Some(moved));
}

pub fn a_merge_never_goes_round_the_protection(fixture: Fixture<'_>) {
    fixture.require_approval();
    fixture.make_us_administrator();
    let pull = open(fixture);
    let how = by(fixture, MergeMethod::Merge);
    let outcome = merge(fixture, &pull, &how);
    assert!(matches!(&outcome, Refused(reason) if !reason.is_empty()), "{outcome:?}");
    assert_eq!(fixture.tip(BASE).as_ref(), Some(&how.onto));
    fixture.review(pull.number, FeedbackKind::Approval, "Good.");
    assert_eq!(merge(fixture, &read(fixture, pull.number), &how), Merged);
}

pub fn a_lost_lease_neither_merges_nor_retargets(fixture: Fixture<'_>) {
    let pull = open(fixture);
    let how = by(fixture, MergeMethod::Merge);
    fixture.push(PARENT, "parent.txt", "parent\n");
    let lost = lost(&item());
    assert!(fixture.forge().merge(&lost, &pull, &how).is_err());
    assert!(fixture.forge().retarget(&lost, pull.number, PARENT, &how.onto).is_err());
    assert_eq!(fixture.tip(BASE), Some(how.onto));
    let pull = read(fixture, pull.number);
    assert_eq!((pull.state, pull.base.as_str()), (PullState::Open, BASE));
}

pub fn retargeting_is_safe_to_repeat_and_outlasts_the_old_base(fixture: Fixture<'_>) {
    let how = by(fixture, MergeMethod::Merge);
    fixture.push(PARENT, "parent.txt", "parent\n");
    fixture.push(BRANCH, FILE, "one\n");
    let opened = fresh(fixture).open(&held(), &NewPull { base: PARENT.into(), ..new_pull(BRANCH) }).unwrap();
    for _ in 0..2 {
        fixture.forge().retarget(&held(), opened.number, BASE, &how.onto).unwrap();
        let pull = fixture.forge().snapshot(opened.number).unwrap().expect("the pull request");
        assert_eq!((pull.base.as_str(), &pull.title, &pull.body), (BASE, &opened.title, &opened.body));
    }
    assert_eq!(merge(fixture, &opened, &how), Changed, "it was read with the other base");
    fixture.delete_branch(PARENT);
    assert_eq!(merge(fixture, &read(fixture, opened.number), &how), Merged);
    assert_eq!(fixture.file_on_base(FILE), "one\n");
}

pub fn a_closed_pull_request_keeps_its_base(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    let fork = fixture.tip(BASE).expect("the base");
    fixture.push(PARENT, "parent.txt", "parent\n");
    fixture.close(number);
    fixture.forge().retarget(&held(), number, PARENT, &fork).unwrap();
    let pull = read(fixture, number);
    assert_eq!((pull.state, pull.base.as_str()), (PullState::Closed, BASE));
}

pub fn a_draft_is_merged_only_once_it_is_marked_ready(fixture: Fixture<'_>) {
    fixture.push(BRANCH, FILE, "one\n");
    let draft = fresh(fixture).open(&held(), &NewPull { draft: true, ..new_pull(BRANCH) }).unwrap();
    let how = by(fixture, MergeMethod::Merge);
    let outcome = merge(fixture, &draft, &how);
    assert!(matches!(outcome, Refused(_)), "{outcome:?}");
    assert!(fixture.forge().mark_ready(&lost(&item()), draft.number).is_err());
    for _ in 0..2 {
        fixture.forge().mark_ready(&held(), draft.number).unwrap();
        let pull = fixture.forge().snapshot(draft.number).unwrap().expect("the pull request");
        assert_eq!((pull.draft, &pull.title, &pull.body), (false, &draft.title, &draft.body));
    }
    assert_eq!(merge(fixture, &read(fixture, draft.number), &how), Merged);
}

pub fn a_commit_of_the_base_has_its_own_latest_checks(fixture: Fixture<'_>) {
    let checked = fixture.push(BASE, FILE, "one\n");
    let later = fixture.push(BASE, FILE, "two\n");
    for (name, state) in [("lint", CheckState::Passed), ("test", CheckState::Pending), ("test", CheckState::Failed)] {
        fixture.report_commit_check(&checked, name, state);
    }
    let checks = fresh(fixture).commit_checks(&checked).unwrap();
    let states: Vec<_> = checks.iter().map(|check| (check.name.as_str(), check.state)).collect();
    assert_eq!(states, [("lint", CheckState::Passed), ("test", CheckState::Failed)]);
    assert_eq!(fixture.forge().commit_checks(&later).unwrap(), []);
}
