//! Merging: the queue, GitHub's refusals and lost replies.

use serde_json::json;
use shiftwork_core::config::MergeMethod;
use shiftwork_core::pull::MergeOutcome::{Changed, Merged, Queued, Refused};
use shiftwork_core::pull::{CheckState, MergeOutcome, NewMerge, PullRequest, PullState};
use shiftwork_core::{ErrorKind, Result};
use shiftwork_lease::PrNumber;
use shiftwork_testkit::github::Merge;
use shiftwork_testkit::memory::held;
use shiftwork_testkit::server::{Fault, Reply};

use super::{Site, id};

const MERGE: &str = "PUT /api/v3/repos/acme/web/pulls/*/merge";

fn opened() -> (Site, PullRequest) {
    let site = Site::with_code();
    site.push("task/a", "notes.txt", "one\n");
    let number = PrNumber(site.member().open_pull("Add notes", "", "task/a", "main"));
    let pull = site.forge.snapshot(number).unwrap().unwrap();
    (site, pull)
}

fn squash(site: &Site, pull: &PullRequest) -> Result<MergeOutcome> {
    let merge = NewMerge { method: MergeMethod::Squash, onto: site.tip("main").unwrap(), message: "Why.".into() };
    site.forge.merge(&held(&id(1)), pull, &merge)
}

#[test]
fn a_base_with_a_queue_is_merged_into_only_by_the_queue() {
    let (site, pull) = opened();
    site.set(|it| it.merge_queue = true);
    site.require_checks(&["test"]);
    assert_eq!(squash(&site, &pull), Ok(Refused("Pull request is not ready to be merged".into())));
    site.bot().report_check(1, "test", CheckState::Passed, "");
    for _ in 0..2 {
        assert_eq!(squash(&site, &pull), Ok(Queued));
    }
    site.bot().dequeue(1);
    assert!(site.run_merge_queue(Merge::Squash).is_empty());
    site.server().inject_when(|request| request.json.to_string().contains("enqueuePullRequest"), 1, Fault::LoseReply);
    assert_eq!(squash(&site, &pull), Ok(Queued));
    assert_eq!(site.run_merge_queue(Merge::Squash), [1]);
    assert_eq!(squash(&site, &pull), Ok(Merged));
    assert_eq!(site.server().count(MERGE), 0);
}

#[test]
fn no_merge_is_sent_unless_github_calls_it_mergeable() {
    let (site, pull) = opened();
    site.set(|it| it.merge_unknown = true);
    assert_eq!(squash(&site, &pull), Ok(Changed));
    site.set(|it| it.merge_unknown = false);
    site.require_checks(&["test"]);
    assert_eq!(squash(&site, &pull), Ok(Refused("the protection of `main` blocks it".into())));
    site.set(|it| it.strict_base = true);
    site.push("main", "other.txt", "other\n");
    assert_eq!(squash(&site, &pull), Ok(Refused("`main` takes only a branch that is up to date".into())));
    site.push("main", "notes.txt", "theirs\n");
    assert_eq!(squash(&site, &pull), Ok(Refused("it conflicts with `main`".into())));
    site.member().close(1);
    assert_eq!(squash(&site, &pull), Ok(Refused("it is closed".into())));
    assert_eq!(site.server().count(MERGE), 0);
}

#[test]
fn a_race_is_told_from_a_refusal() {
    let (site, pull) = opened();
    for (status, message) in [(409, "Head branch was modified."), (405, "Base branch was modified.")] {
        site.server().inject(MERGE, 1, Fault::Reply(Reply::json(status, json!({"message": message}))));
        assert_eq!(squash(&site, &pull), Ok(Changed));
    }
    site.set(|it| it.merge_methods = vec![Merge::Commit]);
    assert_eq!(squash(&site, &pull), Ok(Refused("Squash merges are not allowed on this repository.".into())));
    site.deny("contents");
    let outcome = squash(&site, &pull);
    assert!(matches!(&outcome, Ok(Refused(reason)) if reason.contains("Contents: write")), "{outcome:?}");
}

#[test]
fn a_merge_with_no_reply_is_looked_up_and_not_sent_again() {
    let (site, pull) = opened();
    site.server().inject(MERGE, 1, Fault::status(502));
    assert_eq!(squash(&site, &pull).unwrap_err().kind, ErrorKind::OutcomeUnknown);
    assert_eq!(site.pull(1).state, PullState::Open);
    site.server().inject(MERGE, 1, Fault::LoseReply);
    assert_eq!(squash(&site, &pull), Ok(Merged));
    assert_eq!(site.last_commit("main"), ("Add notes (#1)\n\nWhy.".into(), 1));
}

#[test]
fn a_pull_request_whose_base_was_deleted_is_closed_and_stays_so() {
    let site = Site::with_code();
    let fork = site.push("task/parent", "parent.txt", "parent\n");
    site.push("task/child", "child.txt", "child\n");
    let number = PrNumber(site.member().open_pull("Child", "", "task/child", "task/parent"));
    site.delete_branch("task/parent");
    site.forge.retarget(&held(&id(1)), number, "main", &fork).unwrap();
    let pull = site.forge.snapshot(number).unwrap().unwrap();
    assert_eq!((pull.state, pull.base.as_str()), (PullState::Closed, "task/parent"));
}

#[test]
fn the_checks_of_a_commit_go_past_one_page() {
    let site = Site::with_code();
    let tip = site.tip("main").unwrap();
    (0..101).for_each(|job| site.report_commit_check(&tip, &format!("job {job}"), CheckState::Passed));
    assert_eq!(site.forge.commit_checks(&tip).unwrap().len(), 101);
}
