//! Whatever people do to a parent, its children's work is kept, and nothing is done before it is in the base.

use super::*;
use crate::world;

/// Runs git in the person's clone, on an up-to-date checkout of `branch`, and pushes the result by force.
fn rework(world: &World, branch: &str, commands: &[&[&str]]) {
    let person = world.person();
    person.git(&["fetch", "--quiet", "origin"]);
    person.git(&["checkout", "--quiet", "-B", branch, &format!("origin/{branch}")]);
    commands.iter().for_each(|command| drop(person.git(command)));
    person.git(&["push", "--quiet", "--force", "origin", branch]);
}

#[test]
fn a_rewritten_parent_leaves_its_child_with_the_new_version_and_its_own_diff() {
    let world = world();
    let a = stacked(&world, 2);
    let before = world.tip("refs/heads/task/T-2").unwrap();
    rework(&world, "task/T-1", &[&["mv", "T-1.txt", "renamed.txt"], &["commit", "--quiet", "--amend", "-m", "Mine"]]);
    a.settle();
    assert_eq!(shown(&world, 2), "task/T-1: T-2.txt");
    assert_eq!(world.file("task/T-2", "T-1.txt"), None);
    world.git(&["merge-base", "--is-ancestor", &before, "task/T-2"]);

    a.ok(&["review", "merge", "1", "2"]).says("is squashed, because its branch holds old commits");
    assert_eq!(world.git(&["log", "--format=%h", "main", "--", "T-1.txt"]), "", "what was taken out stays out");
    assert_eq!(world.jobs(), implemented(2));
}

#[test]
fn a_commit_that_is_dropped_from_the_parent_leaves_the_child_too() {
    let world = world();
    let a = stacked(&world, 2);
    world.push_to("task/T-1", [("mistake.txt", "x")]);
    a.settle();
    assert!(world.file("task/T-2", "mistake.txt").is_some());
    rework(&world, "task/T-1", &[&["reset", "--quiet", "--hard", "HEAD~"]]);
    a.settle();
    assert_eq!(shown(&world, 2), "task/T-1: T-2.txt");
    a.ok(&["review", "merge", "1", "2"]);
    assert_eq!(world.file("main", "mistake.txt"), None);
    assert!(world.file("main", "T-2.txt").is_some());
}

#[test]
fn the_children_of_a_rejected_parent_wait_and_go_on_when_it_has_a_pull_request_again() {
    let world = world();
    let a = stacked(&world, 3);
    a.ok(&["review", "close", "1", "Not like this."]);
    let work = world.tip("refs/heads/task/T-3");
    a.settle();
    for id in ["T-2", "T-3"] {
        a.ok(&["why", id]).says("built on pull request #1 of T-1, which was closed").says("Its work is kept");
    }
    a.sw(&["review", "merge", "2", "--force"]).exits(1).says("was closed without reaching the base");
    assert_eq!((world.tip("refs/heads/task/T-3"), state(&world, 2)), (work, "open".into()));

    world.agent("echo anew >anew.txt");
    a.ok(&["retry", "T-1", "--fresh"]);
    a.settle();
    assert_eq!([2, 3].map(|n| shown(&world, n)), ["task/T-1: T-2.txt", "task/T-2: T-3.txt"]);
    assert_eq!(world.git(&["diff", "--name-only", "main...task/T-3"]), "T-2.txt\nT-3.txt\nanew.txt");
    assert_eq!(world.jobs()[3..], ["implement T-1"]);
}

#[test]
fn the_child_of_a_dropped_parent_goes_on_without_it_only_when_a_person_says_so() {
    let world = world();
    let a = stacked(&world, 2);
    a.ok(&["close", "T-1", "Not needed."]);
    a.settle();
    assert_eq!(a.json(&["why", "T-2"])["next"], "shiftwork retry T-2");
    a.ok(&["retry", "T-2"]);
    a.settle();
    assert_eq!(shown(&world, 2), "main: T-2.txt");
    a.ok(&["review", "merge", "2"]);
    assert_eq!(world.git(&["log", "--format=%h", "main", "--", "T-1.txt"]), "");
    assert_eq!(world.jobs(), implemented(2));
}

#[test]
fn a_parent_that_is_merged_with_plain_git_is_followed() {
    for squash in [false, true] {
        let world = world();
        let a = stacked(&world, 2);
        if squash {
            rework(&world, "main", &[&["merge", "--squash", "origin/task/T-1"], &["commit", "--quiet", "-m", "Mine"]]);
        } else {
            rework(&world, "main", &[&["merge", "--no-edit", "origin/task/T-1"]]);
        }
        a.settle();
        assert_eq!((a.verdict("T-1"), shown(&world, 2)), ("done".into(), "main: T-2.txt".into()), "{squash}");
        assert_eq!(world.jobs(), implemented(2));
    }
}

#[test]
fn a_whole_stack_that_is_merged_from_its_top_is_done() {
    let world = world();
    let a = stacked(&world, 3);
    rework(&world, "main", &[&["merge", "--no-edit", "origin/task/T-3"]]);
    a.settle();
    assert_eq!(["T-1", "T-2", "T-3"].map(|id| a.verdict(id)), ["done"; 3]);
    assert_eq!(world.jobs(), implemented(3));
}

#[test]
fn a_child_that_is_merged_into_its_parents_branch_is_done_only_once_that_is_in_the_base() {
    let world = world();
    let a = stacked(&world, 3);
    rework(&world, "task/T-1", &[&["merge", "--no-edit", "origin/task/T-2"]]);
    a.settle();
    a.ok(&["why", "T-2"]).says("was merged into task/T-1, and it is done once that reaches the base");
    assert!(world.file("main", "tasks/T-2.md").unwrap().contains("status: ready"));
    assert_eq!(shown(&world, 3), "task/T-1: T-3.txt");

    a.ok(&["review", "merge", "1", "--squash"]);
    a.settle();
    assert_eq!(["T-1", "T-2"].map(|id| a.verdict(id)), ["done"; 2]);
    assert_eq!(shown(&world, 3), "main: T-3.txt");
    assert_eq!(world.jobs(), implemented(3));
}

#[test]
fn the_child_of_a_reverted_parent_keeps_its_work_and_is_not_merged() {
    let world = world();
    let a = stacked(&world, 2);
    a.ok(&["review", "merge", "1", "--squash"]);
    let merge = world.tip("refs/heads/main").unwrap();
    a.ok(&["task-close-out", "T-1"]);
    rework(&world, "main", &[&["revert", "--no-edit", &merge]]);
    approve(&world, [2]);
    a.with("merge.when", "approved").settle();
    a.ok(&["why", "T-2"]).says("revert");
    a.sw(&["review", "merge", "2"]).exits(1).says("depends on T-1");
    assert_eq!(world.file("main", "T-1.txt"), None);
    assert!(world.file("task/T-2", "T-2.txt").is_some());
}

#[test]
fn a_withdrawn_child_that_comes_back_after_its_parent_was_squashed_shows_only_its_own_diff() {
    let world = world();
    let a = stacked(&world, 2);
    world.task("T-2", "status: draft\ndepends_on: [T-1]");
    a.settle();
    a.ok(&["review", "comment", "1", "Again."]);
    a.settle();
    a.ok(&["review", "merge", "1", "--squash"]);
    a.settle();
    world.task("T-2", "status: ready\ndepends_on: [T-1]");
    a.settle();
    assert_eq!(shown(&world, 3), "main: T-2.txt");
    assert_eq!(world.file("task/T-2", "T-1.txt").unwrap(), "T-1 respond\n");
}

#[test]
fn a_revert_is_seen_before_the_parent_is_closed_out() {
    let world = world();
    let a = stacked(&world, 2);
    a.ok(&["review", "merge", "1", "--squash"]);
    rework(&world, "main", &[&["revert", "--no-edit", "HEAD"]]);
    a.sw(&["review", "merge", "2"]).exits(1).says("depends on T-1");
}

#[test]
fn when_the_middle_of_a_stack_is_dropped_the_top_moves_onto_the_bottom() {
    let world = world();
    let a = stacked(&world, 4);
    a.ok(&["close", "T-2"]);
    a.settle();
    assert_eq!(a.json(&["why", "T-4"])["next"], "shiftwork why T-3");
    a.ok(&["retry", "T-3"]);
    a.settle();
    assert_eq!([3, 4].map(|n| shown(&world, n)), ["task/T-1: T-3.txt", "task/T-3: T-4.txt"]);
    a.sw(&["review", "merge", "3"]).exits(1).says("is built on pull request #1");
    a.ok(&["review", "merge", "1", "3", "4"]);
    assert_eq!(world.git(&["log", "--format=%h", "main", "--", "T-2.txt"]), "");
    assert_eq!(world.jobs(), implemented(4));
}
