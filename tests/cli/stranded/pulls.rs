//! Checks, bots, queues and rights on a hosted forge.

use shiftwork_core::pull::{CheckState, FeedbackKind};
use shiftwork_testkit::github::Merge;

use super::{notices, with_notices};
use crate::github::{READY, in_review, on_github};
use crate::world;

#[test]
fn a_token_that_loses_the_right_to_open_pull_requests_costs_one_run_and_the_work_is_delivered_later() {
    let world = world();
    let github = on_github(&world);
    for number in 1..=5 {
        github.member().file(&format!("Task {number}"), "", READY);
    }
    let a = with_notices(&world).set("limits.jobs", "1").machine("a");
    world.agent("echo work >$SHIFTWORK_ITEM.txt; signal working; await go");
    let running = a.spawn(&["run", "--until-idle"]);
    world.await_signal("working");
    github.deny("pull_requests");
    world.signal("go");
    running.wait().exits(1);
    assert_eq!(world.jobs(), ["implement gh-1"]);
    assert_eq!(notices(&world, "failing").len(), 1);
    let why = world.machine("b").json(&["why", "1"]);
    assert_eq!(why["verdict"], "failing");
    assert!(why["reason"].as_str().unwrap().to_lowercase().contains("pull"), "{why}");
    a.ok(&["status"]).says("new work on a is paused");
    github.allow("pull_requests");
    a.settle();
    assert_eq!(github.pulls().len(), 5);
    assert_eq!(world.jobs().len(), 5);
    assert!(!world.refs().contains("failing"));
}

#[test]
fn only_required_checks_count_where_any_are() {
    let world = world();
    let github = on_github(&world);
    github.require_checks(&["test"]);
    let a = in_review(&world, &github);
    github.bot().report_check(2, "test", CheckState::Passed, "");
    github.bot().report_check(2, "coverage", CheckState::Failed, "0.1% less");
    a.settle();
    assert_eq!(a.verdict("1"), "in-review");
    assert_eq!(world.jobs(), ["implement gh-1"]);
}

#[test]
fn a_flaky_check_is_run_again_once_its_workflow_has_ended_and_costs_no_agent() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github);
    github.reruns_end(CheckState::Passed);
    github.bot().report_check(2, "test", CheckState::Failed, "timed out");
    github.bot().report_check(2, "lint", CheckState::Pending, "");
    a.settle();
    assert_eq!(a.verdict("1"), "settling");
    github.bot().report_check(2, "lint", CheckState::Passed, "");
    a.settle();
    assert_eq!(github.reruns(), ["test"]);
    assert_eq!(a.verdict("1"), "in-review");
    assert_eq!(world.jobs(), ["implement gh-1"]);
}

#[test]
fn a_block_over_a_red_check_lifts_for_a_green_one_or_a_review_and_renews_nothing() {
    for is_green in [true, false] {
        let world = world();
        let github = on_github(&world);
        let a = in_review(&world, &github);
        world.agent("true");
        github.reruns_end(CheckState::Failed);
        github.bot().report_check(2, "test", CheckState::Failed, "timed out");
        a.settle();
        a.settle();
        assert_eq!(github.reruns(), ["test"]);
        assert_eq!(github.issue(1).labels, ["status:blocked"]);
        if is_green {
            github.bot().report_check(2, "test", CheckState::Passed, "");
        } else {
            github.member().review(2, FeedbackKind::ChangesRequested, "Raise the time-out.");
            world.agent("echo longer >>gh-1.txt");
        }
        a.settle();
        assert_eq!(a.verdict("1"), "in-review");
        assert_eq!(github.issue(1).labels, ["status:in-progress"]);
        assert_eq!(world.jobs().len(), if is_green { 2 } else { 3 });
        assert!(world.ledger("gh-1", "resumed").iter().all(|entry| entry["allowance"] == false));
    }
}

#[test]
fn a_block_at_the_limit_of_rounds_stays_for_new_feedback() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(world.set("limits.review_rounds", "1"), &github);
    for _ in 0..3 {
        github.member().comment(2, "More.");
        a.settle();
    }
    assert_eq!(a.verdict("1"), "blocked");
    assert_eq!(world.jobs(), ["implement gh-1", "respond gh-1"]);
}

#[test]
fn a_pull_request_that_is_reopened_goes_back_to_review() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github);
    github.member().close(2);
    a.settle();
    assert_eq!(a.verdict("1"), "blocked");
    github.member().reopen(2);
    a.settle();
    assert_eq!(a.verdict("1"), "in-review");
    assert_eq!(world.jobs(), ["implement gh-1"]);
}

#[test]
fn a_check_that_waits_for_a_person_is_brought_to_one_once() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(with_notices(&world), &github);
    github.bot().hold_workflow(2, "CI");
    a.settle();
    world.machine("b").settle();
    assert_eq!(a.verdict("1"), "action-required");
    assert_eq!(notices(&world, "action-required").len(), 1);
}

#[test]
fn a_pull_request_in_the_merge_queue_is_left_alone() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github);
    github.member().enqueue(2);
    github.member().comment(2, "One more thing.");
    a.settle();
    assert_eq!(a.verdict("1"), "queued");
    github.member().dequeue(2);
    world.agent("echo more >>gh-1.txt; signal working; await go");
    let pushed = world.tip("refs/heads/task/gh-1");
    let running = a.spawn(&["run", "--until-idle"]);
    world.await_signal("working");
    github.member().enqueue(2);
    world.signal("go");
    running.wait().exits(0);
    assert_eq!(world.tip("refs/heads/task/gh-1"), pushed);
}

#[test]
fn a_thread_that_was_acted_on_is_resolved_its_reviewer_is_asked_again_and_a_later_reply_is_still_heard() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github);
    github.member().comment_on_line(2, "gh-1.txt", 1, "Say more.");
    github.member().review(2, FeedbackKind::ChangesRequested, "See the line.");
    a.settle();
    assert_eq!(github.pull(2).resolved, [true]);
    assert_eq!(github.pull(2).review_requests.len(), 2, "when it opened, and after the round");
    github.member().reply_in_last_thread(2, "That is not what I meant.");
    github.member().comment_on_line(2, "gh-1.txt", 2, "Why this?");
    world.agent("true");
    a.settle();
    assert!(world.last_prompt().contains("That is not what I meant."));
    assert_eq!(github.pull(2).resolved, [true, false], "an answer in words leaves the thread to its reviewer");
}

#[test]
fn a_pull_request_that_the_forge_closes_with_its_renamed_base_is_opened_again_with_no_run() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github);
    world.git(&["branch", "--move", "main", "trunk"]);
    github.member().close(2);
    a.settle();
    assert_eq!(github.pull(3).base, "trunk");
    github.member().merge(3, Merge::Squash);
    a.settle();
    assert!(github.issue(1).closed.is_some());
    assert_eq!(world.jobs(), ["implement gh-1"]);
}
