use shiftwork_core::pull::{CheckState, FeedbackKind, PullState};
use shiftwork_testkit::github::{FakeGitHub, Merge};

use super::*;
use crate::github::{READY, in_review, on_github};
use crate::world;

fn approves(github: &FakeGitHub, number: u64) {
    github.member().review(number, FeedbackKind::Approval, "");
}

/// The issues 1 to 3, with the pull requests 4 to 6.
fn chain<'w>(world: &'w World, github: &FakeGitHub) -> Machine<'w> {
    for body in ["", "Blocked by #1", "Blocked by #2"] {
        github.member().file("A step", body, READY);
    }
    let a = world.set("stack.depth", "3").agent(REWRITES).machine("a");
    a.settle();
    a
}

#[test]
fn children_are_drafts_until_they_are_on_the_base_and_none_is_closed_with_its_parent() {
    for method in [Merge::Commit, Merge::Squash, Merge::Rebase] {
        let world = world();
        let github = on_github(&world);
        let a = chain(&world, &github);
        let places = || [5, 6].map(|n| github.pull(n)).map(|it| format!("{:?} {} {}", it.state, it.base, it.draft));
        assert_eq!(places(), ["Open task/gh-1 true", "Open task/gh-2 true"]);
        assert!(github.pull(5).body.contains("**Stack:** 2 of 3."));
        forbid_force_pushes(&world);
        github.member().merge(4, method);
        a.settle();
        assert_eq!(places(), ["Open main false", "Open task/gh-2 true"]);
        assert_eq!(world.git(&["diff", "--name-only", "main...task/gh-2"]), "gh-2.txt");
        assert_eq!((github.tip("task/gh-1"), world.jobs().len()), (None, 3));
    }
}

#[test]
fn a_child_whose_parents_branch_a_person_deletes_gets_a_pull_request_on_the_base() {
    let world = world();
    let github = on_github(&world);
    let a = chain(&world, &github);
    github.member().merge(4, Merge::Squash);
    github.delete_branch("task/gh-1");
    a.settle();
    let open = Vec::from_iter(github.pulls().into_iter().filter(|pull| pull.state == PullState::Open));
    let mut bases = Vec::from_iter(open.iter().map(|pull| format!("{} into {}", pull.branch, pull.base)));
    bases.sort();
    assert_eq!(bases, ["task/gh-2 into main", "task/gh-3 into task/gh-2"]);
    assert_eq!(world.jobs().len(), 3);
}

#[test]
fn a_child_that_is_squashed_into_its_parent_keeps_its_issue_open_until_the_parent_lands() {
    let world = world();
    let github = on_github(&world);
    let a = chain(&world, &github);
    github.member().mark_ready(5);
    github.member().merge(5, Merge::Squash);
    a.settle();
    assert_eq!((a.verdict("#2"), &*github.pull(6).base), ("waiting".into(), "task/gh-1"));
    github.member().merge(4, Merge::Squash);
    a.settle();
    assert_eq!((a.verdict("#2"), &*github.pull(6).base), ("done".into(), "main"));
    assert_eq!(world.git(&["diff", "--name-only", "main...task/gh-3"]), "gh-3.txt");
}

#[test]
fn p14_only_a_trusted_approval_with_green_required_checks_merges() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github).with("merge.when", "approved");
    github.stranger().review(2, FeedbackKind::Approval, "");
    github.bot().review(2, FeedbackKind::Approval, "");
    a.settle();
    assert_eq!(github.pull(2).state, PullState::Open);
    github.require_checks(&["ci"]);
    approves(&github, 2);
    a.settle();
    a.ok(&["why", "#1"]).says("waits for its checks (ci)");
    github.member().report_check(2, "ci", CheckState::Passed, "");
    a.settle();
    assert_eq!(a.verdict("#1"), "done");
}

#[test]
fn review_merge_lands_a_stack_on_github_too() {
    let world = world();
    let github = on_github(&world);
    let a = chain(&world, &github);
    [4, 5, 6].into_iter().for_each(|number| approves(&github, number));
    a.ok(&["review", "merge", "--approved", "--squash"]).says("Merged 3 pull requests");
    assert_eq!(world.git(&["diff", "--name-only", "main~", "main"]), "gh-3.txt");
    a.sw(&["review", "list"]).exits(2).says("Only `review merge` works on every forge");
}

#[test]
fn a_base_that_moves_seven_times_costs_an_approved_pull_request_one_update() {
    for rule in ["never", "approved"] {
        let world = world();
        let github = on_github(&world);
        let a = in_review(&world, &github).with("merge.when", rule);
        github.set(|settings| settings.strict_base = true);
        approves(&github, 2);
        if rule == "approved" {
            a.ok(&["pause"]);
        }
        for n in 0..7 {
            github.push("main", "other.txt", &n.to_string());
            a.settle();
        }
        a.ok(&["resume"]);
        a.settle();
        let updates = world.git(&["rev-list", "--merges", "--count", github.pull(2).head.as_str()]);
        assert_eq!(updates, "1", "{rule}");
        assert_eq!(github.pull(2).state == PullState::Merged, rule == "approved");
    }
}

#[test]
fn of_several_approved_pull_requests_only_the_next_to_land_is_updated() {
    let world = world();
    let github = on_github(&world);
    let a = world.set("limits.jobs", "1").machine("a");
    (0..3).for_each(|_| _ = github.member().file("A change", "", READY));
    a.settle();
    github.set(|settings| settings.strict_base = true);
    github.require_checks(&["ci"]);
    github.push("main", "other.txt", "x");
    let pass = |number| github.member().report_check(number, "ci", CheckState::Passed, "");
    for number in [4, 5, 6] {
        approves(&github, number);
        pass(number);
    }
    let a = a.with("merge.when", "approved").with("merge.method", "squash");
    let updates = |number| world.git(&["rev-list", "--merges", "--count", github.pull(number).head.as_str()]);
    a.settle();
    assert_eq!([4, 5, 6].map(updates), ["1", "0", "0"]);
    for number in [4, 5, 6] {
        pass(number);
        a.settle();
    }
    assert_eq!([4, 5, 6].map(updates), ["1"; 3]);
    assert_eq!([4, 5, 6].map(|number| github.pull(number).state), [PullState::Merged; 3]);
}

#[test]
fn the_forges_queue_is_used_and_what_it_ejects_is_not_queued_again() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github).with("merge.when", "approved");
    github.set(|settings| settings.merge_queue = true);
    approves(&github, 2);
    a.settle();
    assert_eq!(a.verdict("#1"), "queued");
    github.member().dequeue(2);
    a.settle();
    a.ok(&["status"]).says("left the forge's merge queue without a merge");
    a.ok(&["review", "merge", "2"]).says("is in the forge's merge queue");
    assert_eq!(github.run_merge_queue(Merge::Squash), [2]);
    a.settle();
    assert_eq!(a.verdict("#1"), "done");
}

#[test]
fn a_forge_that_refuses_the_merge_is_asked_once_and_a_person_is_told() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github).with("merge.when", "approved");
    github.set(|settings| settings.merge_methods = vec![Merge::Squash]);
    approves(&github, 2);
    a.settle();
    a.settle();
    assert_eq!(world.ledger("gh-1", "not_merged").len(), 1);
    a.ok(&["status"]).says("the forge refused");
    a.with("merge.method", "squash").settle();
    assert_eq!(a.verdict("#1"), "done");
}

#[test]
fn when_the_forges_ci_fails_on_the_base_after_our_merge_merging_stops_until_resume() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github).with("merge.when", "approved");
    world.set("hooks.notify", r#"echo "$SHIFTWORK_MESSAGE" >>"$WORLD/notices""#);
    approves(&github, 2);
    github.member().file("Another", "", READY);
    a.settle();
    github.report_commit_check(&github.tip("main").unwrap(), "deploy", CheckState::Failed);
    approves(&github, 4);
    a.settle();
    world.machine("b").with("merge.when", "approved").settle();
    assert_eq!(github.pull(4).state, PullState::Open);
    assert_eq!(
        world.read("notices").matches("deploy has failed since Shiftwork merged gh-1 (pull request #2)").count(),
        1
    );
    a.ok(&["resume"]);
    a.settle();
    assert_eq!(github.pull(4).state, PullState::Merged);
}

#[test]
fn close_drops_an_issue_as_not_planned_with_its_reason() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github);
    a.ok(&["close", "#1", "Bought in."]);
    assert_eq!(github.pull(2).state, PullState::Closed);
    assert!(format!("{:?}", github.issue(1)).contains("Bought in."));
    a.ok(&["why", "#1"]).says("role: dropped");
}
