//! Merges that a person makes with plain git.

use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{FeedbackKind, PullState};

use super::{BRANCH, FIRST, Site, held, open};

const MERGE: &[&[&str]] = &[&["merge", "-q", "--no-ff", "--no-edit", "origin/task/T-1"]];
const SQUASH: &[&[&str]] = &[&["merge", "-q", "--squash", "origin/task/T-1"], &["commit", "-qm", "Squashed"]];
const REBASE: &[&[&str]] = &[&["cherry-pick", "HEAD..origin/task/T-1"]];

fn by_hand(site: &Site, steps: &[&[&str]]) {
    site.project.start("main");
    steps.iter().for_each(|step| drop(site.project.colleague(step)));
    site.project.finish("main");
}

#[test]
fn any_clone_sees_the_merge_after_the_branch_is_deleted_and_the_lines_change_again() {
    for steps in [MERGE, SQUASH, REBASE] {
        let (site, head) = Site::with_review();
        by_hand(&site, steps);
        site.project.push_unseen("main", &[("notes.txt", "rewritten\n")]);
        site.project.delete_branch(BRANCH);
        let forge = site.elsewhere("late");
        let pull = forge.find(BRANCH).unwrap().unwrap();
        assert_eq!((pull.state, pull.head), (PullState::Merged, head), "{steps:?}");
        assert_eq!(Site::changed_files(&forge), ["notes.txt", "second.txt"], "{steps:?}");
    }
}

#[test]
fn a_squash_that_was_edited_is_known_by_its_message() {
    let (site, head) = Site::with_review();
    let edit: &[&str] = &["rm", "-qf", "second.txt"];
    by_hand(&site, &[&["merge", "-q", "--squash", "origin/task/T-1"], edit, &["commit", "-q", "--no-edit"]]);
    assert_eq!(site.standing(), (PullState::Merged, head));
}

#[test]
fn the_head_is_the_last_commit_that_the_merge_took_in() {
    for steps in [MERGE, SQUASH, REBASE] {
        let (site, _) = Site::with_review();
        let taken = site.project.push_unseen(BRANCH, &[("notes.txt", "the reviewer's own\n")]);
        by_hand(&site, steps);
        site.project.push_unseen(BRANCH, &[("late.txt", "late\n")]);
        assert_eq!(site.standing(), (PullState::Merged, taken), "{steps:?}");
    }
}

#[test]
fn a_head_that_was_never_recorded_is_found_in_the_merge_commit() {
    let (site, _) = Site::with_review();
    let taken = site.project.push_unseen(BRANCH, &[("third.txt", "third\n")]);
    by_hand(&site, MERGE);
    site.project.delete_branch(BRANCH);
    assert_eq!(site.standing(), (PullState::Merged, taken));
}

#[test]
fn a_fast_forward_is_a_merge_and_its_diff_leaves_out_the_base() {
    let (site, _) = Site::with_review();
    site.project.start(BRANCH);
    site.project.colleague(&["merge", "-q", "--no-edit", "origin/main"]);
    let head = site.project.finish(BRANCH);
    site.project.sync();
    site.forge.reply(&held(), FIRST, None, "Merged the base in.").unwrap();
    site.project.finish("main");
    assert_eq!(site.standing(), (PullState::Merged, head));
    assert_eq!(Site::changed_files(&site.forge), ["notes.txt", "second.txt"]);
}

#[test]
fn a_branch_that_was_rebased_through_a_conflict_and_then_merged_counts() {
    let (site, _) = Site::with_review();
    site.project.push_unseen("main", &[("second.txt", "theirs\n")]);
    site.project.start(BRANCH);
    site.project.colleague(&["rebase", "-q", "-X", "ours", "origin/main"]);
    let rebased = site.project.finish(BRANCH);
    assert_eq!(site.standing(), (PullState::Open, rebased.clone()));
    site.project.finish("main");
    assert_eq!(site.standing(), (PullState::Merged, rebased));
}

#[test]
fn taking_part_of_a_branch_is_not_a_merge() {
    let (site, head) = Site::with_review();
    by_hand(&site, &[&["cherry-pick", "origin/task/T-1~1"]]);
    assert_eq!(site.standing(), (PullState::Open, head));
}

#[test]
fn a_branch_that_was_reset_or_deleted_is_closed_and_keeps_its_commits() {
    let (site, head) = Site::with_review();
    site.project.start("main");
    site.project.finish(BRANCH);
    assert_eq!(site.standing(), (PullState::Closed, head.clone()));
    site.project.delete_branch(BRANCH);
    assert_eq!(site.standing(), (PullState::Closed, head));
    assert_eq!(Site::changed_files(&site.elsewhere("late")), ["notes.txt", "second.txt"]);
}

#[test]
fn a_recorded_merge_outlasts_a_rewritten_base() {
    let (site, head) = Site::with_review();
    let before = site.project.remote(&["rev-parse", "main"]);
    let unmerged = site.forge.snapshot(FIRST).unwrap().unwrap();
    assert!(site.forge.record_merge(&held(), &unmerged).is_err());
    by_hand(&site, SQUASH);
    site.project.sync();
    site.forge.record_merge(&held(), &site.forge.snapshot(FIRST).unwrap().unwrap()).unwrap();
    site.project.remote(&["update-ref", "refs/heads/main", &before]);
    assert_eq!(site.standing(), (PullState::Merged, head));
    assert!(site.forge.comment(FIRST, "reviewer", FeedbackKind::Comment, "Late.", None).is_err());
}

#[test]
fn a_reopened_task_gets_a_new_review_on_the_same_branch() {
    for steps in [MERGE, SQUASH] {
        let (site, head) = Site::with_review();
        by_hand(&site, steps);
        site.project.delete_branch(BRANCH);
        site.project.push(BRANCH, &[("again.txt", "again\n")]);
        let second = open(&site.forge, BRANCH).unwrap();
        assert_eq!((second.number.0, second.state), (2, PullState::Open));
        assert_eq!(site.standing(), (PullState::Merged, head));
    }
}
