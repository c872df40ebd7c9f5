use serde_json::json;

use super::*;
use crate::{in_review, world};

#[test]
fn p15_the_second_of_two_green_changes_is_verified_against_the_base_as_it_is() {
    let world = world();
    let a = green_alone(&world);
    let merged = a.sw(&["review", "merge", "2", "1", "--json"]).exits(1).says("together with main").json();
    assert_eq!(merged["merged"], json!([{"number": 1, "item": "T-1", "queued": false}]));
    assert_eq!(merged["left"][0]["number"], 2);
    assert!(merged["left"][0]["next"].as_str().unwrap().contains("--force"));
    assert_eq!(world.file("main", "tests/greet.sh"), None);

    a.settle();
    assert_eq!(world.jobs()[2..], ["respond T-2"]);
    a.ok(&["review", "merge", "2"]).says("Merged pull request #2.");
    assert!(world.file("main", "tests/greet.sh").unwrap().contains("hello"));
}

#[test]
fn a_failed_check_or_an_open_request_is_refused_with_force_named() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "request-changes", "1", "No."]);
    a.sw(&["review", "merge", "1"]).exits(1).says("not answered").says("review merge 1 --force");
    a.ok(&["review", "check", "1", "ci", "failed"]);
    a.sw(&["review", "merge", "1"]).exits(1).says("has failed checks (ci)").says("--force");
    assert_eq!(state(&world, 1), "open");
    assert_eq!(a.json(&["review", "merge", "1", "--force"])["state"], "merged");
    a.settle();
    a.ok(&["why", "T-1"]).says("it was forced, so nothing was verified");
}

#[test]
fn a_plain_comment_stops_approved_and_is_only_a_warning_for_a_person_who_names_the_number() {
    let world = world();
    let a = in_review(world.set("checks", r#"["true"]"#));
    approve(&world, [1]);
    a.ok(&["review", "comment", "1", "Please add a test."]);
    a.sw(&["review", "merge", "--approved"]).exits(1).says("not answered");
    a.ok(&["review", "merge", "1"]).says("a had no answer on #1: Please add a test.");
}

#[test]
fn approved_takes_a_whole_stack_in_one_command_and_leaves_the_rest() {
    let world = world();
    let a = stacked(&world, 4);
    world.set("checks", r#"["ls T-*.txt | xargs >>$WORLD/checked"]"#).set("merge.method", "squash");
    forbid_force_pushes(&world);
    approve(&world, [4, 2, 1]);
    let refs = world.refs();
    a.sw(&["review", "merge", "--approved", "--dry-run"]).exits(1).says("Would merge 2 pull requests, and leave 1");
    assert_eq!(world.refs(), refs);

    let ran = world.person().sw(&["review", "merge", "--approved"]).exits(1);
    ran.says("Left pull request #4: it is built on pull request #3, which is not merged yet")
        .says("Merged 2 pull requests");
    assert_eq!([1, 2, 3, 4].map(|n| state(&world, n)), ["merged", "merged", "open", "open"]);
    assert_eq!(world.read("checked").lines().last(), Some("T-1.txt T-2.txt"));
    assert_eq!(world.jobs(), implemented(4));
}

#[test]
fn a_child_is_not_merged_into_its_parents_branch_even_by_force() {
    let world = world();
    let a = stacked(&world, 2);
    let parent = world.tip("refs/heads/task/T-1");
    a.sw(&["review", "merge", "2", "--force"]).exits(1).says("`shiftwork review merge 1 2`");
    assert_eq!(world.tip("refs/heads/task/T-1"), parent);
    a.ok(&["review", "merge", "2", "1", "--force", "--squash"]);
    assert!(world.file("main", "T-2.txt").is_some());
}

#[test]
fn one_bad_number_or_conflict_does_not_stop_the_others() {
    let world = world();
    let a = world.ready("T-1").ready("T-2").set("limits.jobs", "1").machine("a");
    a.settle();
    world.push_files([("T-1.txt", "mine\n")]);
    a.sw(&["review", "merge", "1", "--dry-run"]).exits(1).says("it conflicts");
    let ran = a.sw(&["review", "merge", "1", "9", "2", "2"]).exits(1);
    ran.says("it conflicts with `main` in T-1.txt")
        .says("Left pull request #9")
        .says("Merged 1 pull request, and left 2");
    a.ok(&["review", "merge", "2"]).says("merged already");
    a.ok(&["review", "merge", "--approved"]).says("No open pull request is approved.");
    a.sw(&["review", "merge"]).exits(2);
}

#[test]
fn p15_a_base_that_moves_during_the_checks_is_verified_again() {
    let world = world();
    let a = in_review(&world);
    let check = "touch $WORLD/signals/checking; until [ -e $WORLD/signals/go ]; do sleep 0.05; done; ! ls T-1.txt bad";
    world.set("checks", &json!([check]).to_string());
    let merging = a.spawn(&["review", "merge", "1"]);
    world.await_signal("checking");
    world.push_files([("bad", "x")]).signal("go");
    merging.wait().exits(1).says("together with main");
    assert_eq!(state(&world, 1), "open");
}

#[test]
fn p15_a_commit_that_arrives_during_the_checks_is_not_merged_unseen() {
    let world = world();
    let a = in_review(&world);
    approve(&world, [1]);
    world.set("checks", r#"["touch $WORLD/signals/checking; until [ -e $WORLD/signals/go ]; do sleep 0.05; done"]"#);
    let merging = a.spawn(&["review", "merge", "--approved"]);
    world.await_signal("checking");
    world.push_to("task/T-1", [("late.txt", "x")]).signal("go");
    merging.wait().exits(1).says("no longer the one that was approved");
    assert_eq!(world.file("main", "T-1.txt"), None);
}

#[test]
fn approved_leaves_what_is_withdrawn_waits_for_a_blocker_or_is_still_objected_to() {
    let world = world();
    let a = world.ready("T-1").ready("T-2").ready("T-3").set("limits.jobs", "1").machine("a");
    a.settle();
    a.ok(&["review", "request-changes", "3", "No."]);
    a.settle();
    approve(&world, [1, 2, 3]);
    world.task("T-1", "status: draft").task("T-2", "status: ready\ndepends_on: [T-4]").task("T-4", "status: draft");
    a.sw(&["review", "merge", "--approved"])
        .exits(1)
        .says("#1: it is of an item that is withdrawn")
        .says("#2: it depends on T-4, which is not merged")
        .says("#3: it awaits another look by a")
        .says("Merged 0 pull requests");
}

#[test]
fn a_child_whose_update_failed_is_merged_once_the_cause_is_gone() {
    let world = world();
    let a = stacked(&world, 2);
    a.ok(&["review", "merge", "1", "--squash"]);
    world.set("checks", r#"["test -e $WORLD/signals/up || ! ls T-2.txt"]"#);
    let left = a.sw(&["review", "merge", "2", "--json"]).exits(1).json();
    assert_eq!(left["left"][0]["number"], 2);
    world.signal("up");
    a.ok(&["review", "merge", "2"]);
    assert_eq!(world.jobs(), implemented(2));
}
