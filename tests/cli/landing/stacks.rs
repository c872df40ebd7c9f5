use shiftwork_testkit::world::{DILIGENT, task_file};

use super::*;
use crate::{prds, world};

#[test]
fn a_chain_is_built_in_one_go_and_each_pull_request_shows_its_place_and_its_own_diff() {
    let world = world();
    file_chain(&world, 3);
    world.agent(&format!("ls >\"$WORLD/saw-$SHIFTWORK_ITEM\"; {REWRITES}"));
    let a = world.machine("a");
    a.settle();
    assert!(world.read("saw-T-3").contains("T-1.txt\nT-2.txt"));
    assert_eq!([1, 2, 3].map(|n| shown(&world, n)), ["main: T-1.txt", "task/T-1: T-2.txt", "task/T-2: T-3.txt"]);
    a.ok(&["review", "show", "1"]).says("stack: 1 of 3. Built on it: pull requests #2, #3.");
    a.ok(&["review", "show", "2"]).says(
        "2 of 3. It shows only its own change, and is merged after pull request #1. Built on it: pull request #3.",
    );
    a.ok(&["review", "list"]).says("open, on #2");
    a.ok(&["why", "T-3"]).says("built on: pull request #2 of T-2");
    assert_eq!(a.json(&["evidence", "T-3"])["base"], world.tip("refs/heads/task/T-2").unwrap());
    let refs = world.refs();
    a.settle();
    assert_eq!(world.refs(), refs);
}

#[test]
fn the_agent_of_a_child_can_diff_against_the_base_that_its_prompt_names() {
    let world = world();
    file_chain(&world, 2);
    let diff = r#"grep -q '`task/T-1`' "$prompt" && git diff --name-only origin/task/T-1 >"$WORLD/diff" 2>&1; true"#;
    world.agent(&format!("{REWRITES}; git add -A; {diff}")).machine("a").settle();
    assert_eq!(world.read("diff"), "T-2.txt\n");
}

#[test]
fn nothing_stacks_by_default_past_the_depth_or_on_two_unrelated_pull_requests() {
    let world = world();
    file_chain(&world, 3);
    world.ready("T-4").task("T-5", "status: ready\ndepends_on: [T-1, T-4]").set("limits.jobs", "1");
    let a = world.unset("stack.depth").machine("a");
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1", "implement T-4"]);
    a.with("stack.depth", "1").settle();
    assert_eq!(world.jobs()[2..], ["implement T-2"]);
    a.with("stack.depth", "3").settle();
    assert_eq!(world.jobs()[3..], ["implement T-3"]);
    assert_eq!(a.verdict("T-5"), "waiting");
}

#[test]
fn any_machine_follows_a_round_on_the_parent_with_no_agent_and_no_force_push() {
    let world = world();
    stacked(&world, 3);
    forbid_force_pushes(&world);
    world.person().ok(&["review", "request-changes", "1", "Again."]);
    world.machine("b").settle();
    assert_eq!(world.jobs()[3..], ["respond T-1"]);
    assert_eq!(world.file("task/T-3", "T-1.txt").unwrap(), "T-1 respond\n");
    assert_eq!([2, 3].map(|n| shown(&world, n)), ["task/T-1: T-2.txt", "task/T-2: T-3.txt"]);
}

#[test]
fn children_follow_a_parent_that_is_merged_by_any_method() {
    for method in ["merge", "squash", "rebase"] {
        let world = world();
        let a = stacked(&world, 3);
        forbid_force_pushes(&world);
        world.set("merge.method", method).push_files([("other.txt", "x")]);
        // The children have not seen this round when the parent is merged.
        a.ok(&["review", "comment", "1", "Again."]);
        a.ok(&["pr-respond", "1"]);
        a.ok(&["review", "merge", "1"]);
        world.machine("b").settle();
        assert_eq!([2, 3].map(|n| shown(&world, n)), ["main: T-2.txt", "task/T-2: T-3.txt"], "{method}");
        assert_eq!(world.tip("refs/heads/task/T-1"), None);
        a.ok(&["review", "show", "2"]).says("stack: 1 of 2.");

        a.ok(&["review", "merge", "3", "2"]).says("Merged 2 pull requests");
        a.settle();
        assert_eq!(["T-1", "T-2", "T-3"].map(|id| a.verdict(id)), ["done"; 3], "{method}");
        assert_eq!(world.file("main", "T-1.txt").unwrap(), "T-1 respond\n");
        assert_eq!(world.file("main", "T-3.txt").unwrap(), "T-3 implement\n");
        assert_eq!(world.jobs()[3..], ["respond T-1"]);
    }
}

#[test]
fn a_child_that_conflicts_with_its_parents_round_gets_one_run() {
    let world = world();
    file_chain(&world, 2);
    let a = world.agent(r#"echo "$SHIFTWORK_ITEM $SHIFTWORK_JOB" >shared.txt"#).machine("a");
    a.settle();
    a.ok(&["review", "comment", "1", "Again."]);
    a.settle();
    assert_eq!(world.jobs()[2..], ["respond T-1", "respond T-2"]);
    assert!(world.last_prompt().contains("shared.txt"));
    assert_eq!(world.file("task/T-2", "shared.txt").unwrap(), "T-2 respond\n");
    assert_eq!(shown(&world, 2), "task/T-1: shared.txt");
}

#[test]
fn a_parent_that_is_squashed_while_its_child_is_being_written_leaves_the_child_on_the_base() {
    let world = world();
    file_chain(&world, 2);
    let a = world.machine("a");
    a.ok(&["task-work", "T-1"]);
    world.agent(&format!("{REWRITES}; signal started; await go"));
    let working = a.spawn(&["task-work", "T-2"]);
    world.await_signal("started");
    world.person().ok(&["review", "merge", "1", "--squash"]);
    world.person().ok(&["task-close-out", "T-1"]);
    world.signal("go");
    working.wait().marks("TASK-WORK-COMPLETE: T-2");
    assert_eq!(shown(&world, 2), "main: T-2.txt");
    assert_eq!(world.jobs(), implemented(2));
}

#[test]
fn work_that_was_uncommitted_when_its_parent_was_squashed_is_in_no_merge_commit() {
    let world = world();
    file_chain(&world, 2);
    let a = world.machine("a");
    a.ok(&["task-work", "T-1"]);
    world.agent(&format!("{REWRITES}; exit 1"));
    a.ok(&["task-work", "T-2"]).marks("TASK-WORK-BLOCKED");
    world.person().ok(&["review", "merge", "1", "--squash"]);
    world.person().ok(&["task-close-out", "T-1"]);
    world.push_files([("T-1.txt", "changed since\n")]).agent("true");
    a.ok(&["retry", "T-2"]);
    a.ok(&["task-work", "T-2"]).marks("TASK-WORK-COMPLETE: T-2");
    assert_eq!(shown(&world, 2), "main: T-2.txt");
    assert_eq!(world.git(&["log", "--no-merges", "--format=%s", "main..task/T-2", "--", "T-2.txt"]), "Do T-2");
}

#[test]
fn a_ticket_that_names_all_its_forerunners_stacks_on_the_last() {
    let world = world();
    file_chain(&world, 2);
    world.push_files([task_file("T-3", "status: ready\ndepends_on: [T-1, T-2]")]).machine("a").settle();
    assert_eq!(shown(&world, 3), "task/T-2: T-3.txt");
}

#[test]
fn the_tickets_of_a_prd_stack_like_any_others() {
    let world = world();
    let a = prds::with_prd(world.set("stack.depth", "3"), prds::TEXT);
    a.settle();
    let reviews = a.json(&["review", "list"]);
    let [first, second] = &reviews["reviews"].as_array().unwrap()[..] else { panic!("{reviews}") };
    assert_eq!(second["base"], first["branch"]);
    world.agent(DILIGENT);
    a.ok(&["review", "merge", "1", "2"]);
    a.settle();
    assert_eq!(a.verdict("export"), "done");
}

#[test]
fn a_persons_block_on_a_child_outlasts_the_merge_of_its_parent() {
    let world = world();
    let a = stacked(&world, 2);
    world.task("T-2", "status: blocked\ndepends_on: [T-1]");
    world.person().ok(&["review", "request-changes", "2", "Again."]);
    a.settle();
    world.person().ok(&["review", "merge", "1"]);
    a.settle();
    assert_eq!((world.jobs().len(), a.verdict("T-2")), (2, "blocked".into()));
}
