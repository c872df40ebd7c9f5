//! The base comes into the work when it must, and what the base has dropped stays out.

use shiftwork_testkit::world::{DILIGENT, World, write_script};

use super::{assert_survives_a_rebase, changed, delivers, first_then};
use crate::{in_review, world};

#[test]
fn a_retry_starts_with_the_base_merged_in_whether_or_not_the_work_is_committed() {
    for leaves in
        [DILIGENT, "echo x >T-1.txt; exit 1", "echo x >a; git add a; git commit -qm A; echo x >T-1.txt; exit 1"]
    {
        let world = world();
        let a = world.ready("T-1").set("checks", r#"["test -e mended"]"#).agent(leaves).machine("a");
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
        world.push_files([("mended", "x")]).agent("test -e mended && test -e T-1.txt");
        a.ok(&["retry", "--all"]);
        delivers(&a);
        assert!(changed(&world).contains("T-1.txt"), "{leaves}");
        assert_survives_a_rebase(&world);
    }
}

#[test]
fn an_agent_that_aborts_a_merge_loses_no_uncommitted_work_and_gets_the_merge_again() {
    let world = world();
    let a = world.ready("T-1").agent("echo ours >README.md; echo x >kept.txt; exit 1").machine("a");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    world.push_files([("README.md", "theirs\n")]);
    a.ok(&["retry", "T-1"]);
    first_then(&world, "git merge --abort", "echo both >README.md");
    delivers(&a);
    assert!(world.last_prompt().contains("was undone"));
    assert_eq!(changed(&world), "README.md kept.txt");
    a.ok(&["pr-check", "1"]).marks("CLEAN");
}

#[test]
fn uncommitted_work_that_conflicted_with_the_base_survives_a_rebase() {
    let world = world();
    let a = world
        .ready("T-1")
        .agent("test -e a || { echo x >a; git add a; git commit -qm A; }; echo ours >README.md; exit 1")
        .machine("a");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    world.push_files([("README.md", "theirs\n")]).agent("echo both >README.md; git add README.md");
    a.ok(&["retry", "T-1"]);
    delivers(&a);
    assert_eq!(changed(&world), "README.md a");
    assert_survives_a_rebase(&world);
}

/// Force-pushes the base without its last commit, and with a new one.
fn purge(world: &World) -> String {
    let purged = world.tip("refs/heads/main").unwrap();
    world.git(&["update-ref", "refs/heads/main", "main~1"]);
    world.push_files([("later.txt", "x")]);
    purged
}

#[track_caller]
fn assert_stays_purged(world: &World, purged: &str) {
    assert!(!world.git(&["rev-list", "main"]).contains(purged));
    assert_eq!(world.git(&["ls-tree", "--name-only", "main"]), "README.md\nT-1.txt\nlater.txt\ntasks");
}

#[test]
fn a_commit_that_is_purged_from_the_base_during_review_does_not_come_back() {
    let world = world();
    let a = world.ready("T-1").push_files([("leak.txt", "x")]).machine("a");
    delivers(&a);
    let purged = purge(&world);
    a.sw(&["review", "merge", "1"]).exits(1).says("was rewritten");
    a.ok(&["review", "comment", "1", "--file", "T-1.txt", "Fine."]);
    a.sw(&["review", "merge", "1"]).exits(1).says("was rewritten");

    let b = world.agent("true").machine("b");
    b.settle().says("the work is rebuilt on it");
    b.ok(&["review", "merge", "1"]);
    assert_stays_purged(&world, &purged);
}

#[test]
fn nor_one_that_is_purged_while_the_agent_runs() {
    let world = world();
    world.ready("T-1").push_files([("leak.txt", "x")]).agent(&format!("{DILIGENT}; signal started; await go"));
    let a = world.machine("a");
    let running = a.spawn(&["task-work", "T-1"]);
    world.await_signal("started");
    let purged = purge(&world);
    world.signal("go");
    running.wait().marks("TASK-WORK-COMPLETE");
    a.ok(&["review", "merge", "1"]);
    assert_stays_purged(&world, &purged);
    assert_eq!(world.runs().len(), 1);
}

#[test]
fn a_base_that_only_moves_on_is_not_merged_into_a_pull_request() {
    let world = world();
    let a = in_review(&world);
    world.push_files([("later.txt", "x")]);
    let refs = world.refs();
    a.settle();
    assert_eq!(world.refs(), refs);
}

#[test]
fn nor_one_that_a_reviewer_merged_into_the_branch() {
    let world = world();
    let a = in_review(&world);
    world.push_files([("leak.txt", "x")]);
    a.settle();
    let person = world.person();
    person.git(&["fetch", "--quiet"]);
    person.git(&["checkout", "--quiet", "task/T-1"]);
    person.git(&["merge", "--quiet", "-m", "Update the branch", "origin/main"]);
    person.git(&["push", "--quiet"]);
    person.git(&["checkout", "--quiet", "main"]);
    let purged = purge(&world);
    a.sw(&["review", "merge", "1"]).exits(1).says("was rewritten");
    a.settle();
    a.ok(&["review", "show", "1"]).says("squashed onto the new base and force-pushed");
    a.ok(&["review", "merge", "1"]);
    assert_stays_purged(&world, &purged);
}

#[test]
fn a_purge_that_conflicts_with_the_work_waits_for_a_person_and_the_agent_is_told() {
    let world = world();
    world.push_files([("README.md", "first\n")]).ready("T-1").push_files([("README.md", "first\nleak\n")]);
    let a = world.agent("echo last >>README.md").machine("a");
    delivers(&a);
    purge(&world);
    a.settle().says("Settling it could bring back what was removed");
    assert_eq!(world.runs().len(), 1);
    a.ok(&["retry", "T-1"]);
    world.agent("printf 'first\\nlast\\n' >README.md");
    a.settle();
    assert!(world.last_prompt().contains("The base was rewritten"));
    a.ok(&["review", "merge", "1"]);
}

#[test]
fn work_that_a_hook_refused_does_not_get_past_it_when_the_base_is_merged_in() {
    let world = world();
    let a = in_review(&world);
    write_script(&world.path("a/.git/hooks/pre-commit"), "! git diff --cached | grep FORBIDDEN");
    let before = world.tip("refs/heads/task/T-1");
    a.ok(&["review", "comment", "1", "More."]);
    world.agent("echo FORBIDDEN >more.txt").push_files([("other.txt", "x")]);
    a.settle();
    assert_eq!(world.phase("T-1"), "blocked");
    assert_eq!(world.tip("refs/heads/task/T-1"), before);

    a.ok(&["retry", "T-1"]);
    world.agent("echo fine >more.txt");
    a.settle();
    assert_eq!(world.file("task/T-1", "more.txt").unwrap(), "fine\n");
    assert!(!world.git(&["log", "-p", "task/T-1"]).contains("FORBIDDEN"));
}

#[test]
fn reviewers_are_told_when_a_conflict_is_settled_by_dropping_the_bases_side() {
    let world = world();
    let a = in_review(&world);
    world.push_files([("T-1.txt", "the base's\n")]).agent("git checkout --ours T-1.txt");
    a.settle();
    a.ok(&["review", "show", "1"]).says("A conflict in `T-1.txt` was settled by keeping this branch's side");
}
