//! From opening a pull request to its merge.

use shiftwork_core::pull::{NewPull, PullState};
use shiftwork_lease::PrNumber;

use super::{BASE, BRANCH, FILE, Fixture, expect, fresh, held, item, new_pull, open, read};
use crate::contract::{AWKWARD_TITLE, awkward_body};
use crate::memory::lost;

fn found(fixture: Fixture<'_>, branch: &str) -> Option<(PrNumber, PullState)> {
    fresh(fixture).find(branch).unwrap().map(|pull| (pull.number, pull.state))
}

pub fn an_opened_pull_request_reads_back(fixture: Fixture<'_>) {
    let head = fixture.push(BRANCH, FILE, "one\n");
    let new = new_pull(BRANCH);
    let forge = fresh(fixture);
    forge.preflight().unwrap();
    let opened = forge.open(&held(), &new).unwrap();
    for pull in [read(fixture, opened.number), forge.find(BRANCH).unwrap().expect("the pull request"), opened] {
        assert_eq!(
            (&pull.title, &pull.body, &pull.branch, &pull.base),
            (&new.title, &new.body, &new.branch, &new.base)
        );
        assert_eq!((pull.state, &pull.head, pull.behind), (PullState::Open, &head, false));
        assert_eq!(pull.url.is_some(), forge.is_hosted());
        assert!(pull.checks.is_empty(), "{pull:?}");
        assert!(pull.feedback.is_empty(), "{pull:?}");
        assert!(pull.created <= pull.updated, "{pull:?}");
        assert!(pull.author.is_us, "{pull:?}");
        assert!(!pull.conflicts, "{pull:?}");
        assert_eq!((pull.draft, pull.needs_approval, pull.merge_commit), (false, false, None));
    }
}

pub fn a_missing_pull_request_is_none(fixture: Fixture<'_>) {
    open(fixture);
    assert_eq!(fresh(fixture).snapshot(PrNumber(9999)).unwrap(), None);
    assert_eq!([found(fixture, "task/T"), found(fixture, "task/T-10")], [None, None]);
}

pub fn opening_is_safe_to_repeat(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    assert_eq!(fixture.forge().open(&held(), &new_pull(BRANCH)).unwrap().number, number);
    assert_eq!(fresh(fixture).open(&held(), &new_pull(BRANCH)).unwrap().number, number);
    fixture.push("task/T-2", "other.txt", "other\n");
    assert_ne!(fresh(fixture).open(&held(), &new_pull("task/T-2")).unwrap().number, number);
}

pub fn awkward_text_and_branch_names_survive(fixture: Fixture<'_>) {
    let branch = "task/fix%20login%2F1";
    fixture.push(branch, FILE, "one\n");
    let new = NewPull { title: AWKWARD_TITLE.into(), body: awkward_body(), ..new_pull(branch) };
    fresh(fixture).open(&held(), &new).unwrap();
    let pull = fresh(fixture).find(branch).unwrap().expect("the pull request");
    assert_eq!((pull.title, pull.body, pull.branch), (new.title, new.body, new.branch));
}

pub fn an_edit_is_safe_to_repeat(fixture: Fixture<'_>) {
    let opened = open(fixture);
    for _ in 0..2 {
        fixture.forge().edit(&held(), opened.number, "Another title", "Another body.").unwrap();
    }
    let pull = read(fixture, opened.number);
    assert_eq!((pull.title.as_str(), pull.body.as_str()), ("Another title", "Another body."));
}

pub fn the_head_follows_the_branch(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    let before = read(fixture, number).updated;
    let head = fixture.push(BRANCH, FILE, "more\n");
    assert!(expect(fixture, number, |pull| pull.head == head).updated >= before);
}

pub fn a_conflict_with_the_base_is_seen(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    fixture.push(BASE, "other.txt", "unrelated\n");
    expect(fixture, number, |pull| pull.state == PullState::Open && !pull.conflicts && !pull.behind);
    fixture.push(BASE, FILE, "something else\n");
    expect(fixture, number, |pull| pull.state == PullState::Open && pull.conflicts);
}

pub fn a_merge_is_seen_after_the_branch_is_gone(fixture: Fixture<'_>) {
    let opened = open(fixture);
    fixture.merge(opened.number);
    let merged = expect(fixture, opened.number, |pull| pull.state == PullState::Merged);
    for _ in 0..2 {
        fixture.forge().record_merge(&held(), &merged).unwrap();
    }
    fixture.delete_branch(BRANCH);
    let pull = read(fixture, opened.number);
    assert_eq!((pull.state, pull.head, pull.branch.as_str()), (PullState::Merged, opened.head, BRANCH));
    assert_eq!(found(fixture, BRANCH), Some((opened.number, PullState::Merged)));
}

pub fn a_squash_is_seen_as_a_merge(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    let head = fixture.push(BRANCH, "second.txt", "second\n");
    expect(fixture, number, |pull| pull.head == head);
    fixture.squash(number);
    expect(fixture, number, |pull| pull.state == PullState::Merged && pull.head == head && !pull.conflicts);
}

pub fn commits_after_the_merge_do_not_move_the_head(fixture: Fixture<'_>) {
    let opened = open(fixture);
    fixture.merge(opened.number);
    fixture.push(BRANCH, "late.txt", "late\n");
    expect(fixture, opened.number, |pull| pull.state == PullState::Merged && pull.head == opened.head);
}

pub fn a_closed_pull_request_is_not_merged(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    assert_eq!(read(fixture, number).state, PullState::Open);
    fixture.close(number);
    assert_eq!(read(fixture, number).state, PullState::Closed);
}

pub fn closing_is_safe_to_repeat_and_keeps_the_branch(fixture: Fixture<'_>) {
    let opened = open(fixture);
    for _ in 0..2 {
        fixture.forge().close(&held(), opened.number).unwrap();
        let pull = fixture.forge().snapshot(opened.number).unwrap().expect("the pull request");
        assert_eq!((pull.state, pull.merge_commit, &pull.body), (PullState::Closed, None, &opened.body));
    }
    assert_eq!(fixture.tip(BRANCH), Some(opened.head));
}

pub fn closing_leaves_a_merged_pull_request_merged(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    fixture.merge(number);
    fixture.forge().close(&held(), number).unwrap();
    assert_eq!(read(fixture, number).state, PullState::Merged);
}

/// With two commits, and a base that moves before the merge and after it.
fn names_its_merge_commit(fixture: Fixture<'_>, merge: impl Fn(PrNumber)) {
    let number = open(fixture).number;
    let head = fixture.push(BRANCH, "second.txt", "second\n");
    fixture.push(BASE, "before.txt", "before\n");
    expect(fixture, number, |pull| pull.head == head);
    merge(number);
    let made = fixture.tip(BASE);
    fixture.push(BASE, "after.txt", "after\n");
    assert_eq!(expect(fixture, number, |pull| pull.state == PullState::Merged).merge_commit, made);
}

pub fn a_merge_names_the_commit_that_it_made(fixture: Fixture<'_>) {
    names_its_merge_commit(fixture, |number| fixture.merge(number));
}

pub fn a_squash_names_the_commit_that_it_made(fixture: Fixture<'_>) {
    names_its_merge_commit(fixture, |number| fixture.squash(number));
}

pub fn a_rebase_names_the_last_commit_that_it_made(fixture: Fixture<'_>) {
    names_its_merge_commit(fixture, |number| fixture.rebase(number));
}

pub fn find_prefers_the_open_pull_request_and_then_the_newest(fixture: Fixture<'_>) {
    let first = open(fixture).number;
    fixture.close(first);
    assert_eq!(found(fixture, BRANCH), Some((first, PullState::Closed)));
    let second = fresh(fixture).open(&held(), &new_pull(BRANCH)).unwrap().number;
    assert_ne!(second, first);
    assert_eq!(found(fixture, BRANCH), Some((second, PullState::Open)));
    fixture.close(second);
    assert_eq!(found(fixture, BRANCH), Some((second, PullState::Closed)));
}

pub fn a_fork_never_passes_for_our_branch(fixture: Fixture<'_>) {
    let theirs = fixture.open_from_fork(BRANCH);
    assert_eq!(found(fixture, BRANCH), None);
    let pull = read(fixture, theirs);
    assert!(pull.branch.ends_with(&format!(":{BRANCH}")), "{pull:?}");
    assert!(!pull.author.member, "{pull:?}");
    assert_ne!(open(fixture).number, theirs);
}

pub fn a_lost_lease_writes_nothing(fixture: Fixture<'_>) {
    let opened = open(fixture);
    let lost = lost(&item());
    fixture.push("task/T-2", "other.txt", "other\n");
    let forge = fresh(fixture);
    assert!(forge.open(&lost, &new_pull("task/T-2")).is_err());
    assert!(forge.edit(&lost, opened.number, "Late", "Late.").is_err());
    assert!(forge.close(&lost, opened.number).is_err());
    assert!(forge.reply(&lost, opened.number, None, "Late.").is_err());
    let pull = read(fixture, opened.number);
    assert_eq!(pull.state, PullState::Open);
    assert_eq!((pull.body, pull.feedback, found(fixture, "task/T-2")), (opened.body, vec![], None));
}
