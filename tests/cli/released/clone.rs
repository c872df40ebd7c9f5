//! The release's worktrees, with `lease.checkpoints = "local"`: their work is in no other place.

use shiftwork_testkit::world::{Machine, World};

use super::{assert_merged, carry_on, finish, recording};
use crate::world;

/// The next agent must find `private.env`, which the checkout still has too.
fn upgraded(world: &World) -> Machine<'_> {
    let worker = recording::worker(world);
    carry_on(world);
    world.set("checks", r#"["grep -q 'only.on.this.machine' private.env"]"#);
    assert_eq!(world.tip("refs/sdlc/work"), None);
    worker
}

/// `private.env` came from `worktree.copy`, and `built.out` from the `setup` hook.
#[track_caller]
fn assert_private_files_stayed(world: &World) {
    let objects = world.git(&["rev-list", "--objects", "--all"]);
    for name in ["private.env", "built.out"] {
        assert!(!objects.contains(name), "{name} is on the remote");
    }
    assert!(!world.git(&["log", "--all", "--patch"]).contains("only-on-this-machine"));
}

#[test]
fn a_killed_agents_commit_and_its_staged_unstaged_and_untracked_edits_are_delivered() {
    let world = world();
    let worker = upgraded(&world);
    worker.ok(&["task-work", "killed"]).marks("TASK-WORK-COMPLETE: killed");
    finish(&world, &worker, "killed");
    // `late` was written after the last checkpoint.
    assert_merged(&world, "killed", &["first", "staged", "untracked", "late"]);
    assert_eq!(world.file("main", "kept.txt").unwrap(), "A line.\nAn edit.\n");
    assert_eq!(world.file("main", "doomed.txt"), None);
    assert!(world.git(&["log", "--format=%s", "main"]).contains("Write the first part"));
    assert_private_files_stayed(&world);
}

#[test]
fn the_work_done_before_a_question_is_delivered_after_its_answer() {
    let world = world();
    let worker = upgraded(&world);
    worker.ok(&["answer", "question", "Blue."]);
    worker.ok(&["task-work", "question"]).marks("TASK-WORK-COMPLETE: question");
    finish(&world, &worker, "question");
    assert_merged(&world, "question", &["first", "half"]);
    assert_private_files_stayed(&world);
}

#[test]
fn an_open_merge_with_a_conflict_is_finished_with_both_sides() {
    let world = world();
    let worker = upgraded(&world);
    worker.ok(&["pr-respond", "1"]).marks("PR-RESPONSE-COMPLETE: pr=1 task=merging");
    worker.ok(&["pr-check", "1"]).marks("CLEAN");
    finish(&world, &worker, "merging");
    assert_eq!(world.file("main", "merging-work.txt").unwrap(), "work by the release\nwork by a person\n");
    assert_merged(&world, "merging", &["half"]);
    assert_private_files_stayed(&world);
}

#[test]
fn a_taken_item_is_given_back_with_the_persons_edits_from_before_and_after_the_upgrade() {
    let world = world();
    let worker = upgraded(&world);
    assert_eq!(worker.verdict("taken"), "taken");
    worker.ok(&["status"]);
    worker.write(".sdlc/worktrees/taken/taken-later.txt", "later by a person\n");
    worker.ok(&["retry", "taken"]);
    worker.ok(&["task-work", "taken"]).marks("TASK-WORK-COMPLETE: taken");
    finish(&world, &worker, "taken");
    assert_merged(&world, "taken", &["half"]);
    for part in ["committed", "untracked", "later"] {
        assert_eq!(world.file("main", &format!("taken-{part}.txt")), Some(format!("{part} by a person\n")));
    }
    assert_private_files_stayed(&world);
}

#[test]
fn a_worktree_that_was_deleted_comes_back_from_the_clones_own_checkpoint() {
    let world = world();
    let worker = upgraded(&world);
    worker.ok(&["retry", "removed"]);
    worker.ok(&["task-work", "removed"]).marks("TASK-WORK-COMPLETE: removed");
    finish(&world, &worker, "removed");
    assert_merged(&world, "removed", &["first", "half"]);
    assert_private_files_stayed(&world);
}

#[test]
fn closing_out_removes_the_worktree_of_an_item_whose_work_was_all_pushed() {
    let world = world();
    let worker = upgraded(&world);
    finish(&world, &worker, "in-review");
    assert_merged(&world, "in-review", &["work"]);
    assert!(!worker.dir.join(".sdlc/worktrees/in-review").exists());
    assert!(!worker.git(&["worktree", "list"]).contains("in-review"));
    assert_eq!(worker.git(&["status", "--porcelain"]), "?? private.env", "the user's checkout is untouched");
}
