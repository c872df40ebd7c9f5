//! Items on their way through GitLab.

use std::time::Duration;

use serde_json::json;
use shiftwork_testkit::gitlab::REPORTER;

use super::{READY, on_gitlab};
use crate::landing::REWRITES;
use crate::world;

#[test]
fn an_agents_words_neither_run_a_quick_action_nor_close_another_issue() {
    let world = world();
    let gitlab = on_gitlab(&world);
    let summary = json!({"status": "done", "summary": "Implements issue #2, resolving GL-2.\n\n/merge\n/approve"});
    crate::prds::answers(&world, "implement", summary);
    world.agent(r#"env | grep -c fake-token >work.txt; cp "$WORLD/implement.json" "$SHIFTWORK_RESULT""#);
    gitlab.member().file("Retry uploads", "", READY);
    gitlab.member().file("Another", "", &[]);
    let a = world.machine("a");
    a.settle();
    assert_eq!(gitlab.quick_actions(), [""; 0]);
    gitlab.member().merge(1, false);
    a.settle();
    assert_eq!(
        [1, 2].map(|issue| gitlab.member().get(&format!("issues/{issue}"))["state"].clone()),
        ["closed", "opened"]
    );
    assert_eq!(gitlab.read("main", "work.txt").unwrap(), "0\n");
}

#[test]
fn an_issue_that_a_reporter_made_ready_or_that_is_confidential_starts_nothing() {
    let world = world();
    let gitlab = on_gitlab(&world);
    gitlab.configure(json!({"visibility": "public"}));
    gitlab.person(REPORTER).file("Theirs", "", READY);
    gitlab.member().change(gitlab.member().file("A hole", "", READY), json!({"confidential": true}));
    let a = world.machine("a");
    a.sw(&["run", "--once"]).says("gl-2").says("it is confidential");
    a.ok(&["why", "1"]).says("reporter gave it its role, and is not trusted");
    a.sw(&["task-work", "2"]);
    assert_eq!(world.jobs(), [""; 0]);
}

#[test]
fn a_failed_job_is_tried_again_and_then_its_log_reaches_the_agent() {
    let world = world();
    let gitlab = on_gitlab(&world);
    gitlab.member().file("Retry uploads", "", READY);
    let a = world.agent(REWRITES).machine("a");
    a.settle();
    let head = gitlab.tip("task/gl-1").unwrap();
    for jobs in [1, 2] {
        gitlab.report_job(&head, "test", "failed", "expected 3 retries, saw 0");
        a.settle();
        assert_eq!(world.jobs().len(), jobs);
    }
    assert!(world.last_prompt().contains("expected 3 retries, saw 0"));
}

/// A chain of three, with a round on the second, which the rule lands.
fn lands_a_chain(project_method: &str, method: &str) {
    let world = world();
    let gitlab = on_gitlab(&world);
    gitlab.configure(json!({"merge_method": project_method}));
    let member = gitlab.member();
    for body in ["", "Blocked by #1", "Blocked by #2"] {
        member.file("A part", body, READY);
    }
    world.git(&["config", "receive.denyNonFastForwards", "true"]);
    world.set("stack.depth", "3").set("merge.when", "approved").set("merge.method", method).agent(REWRITES);
    let a = world.set("checks", r#"["true"]"#).machine("a");
    a.settle();
    let last = member.get("merge_requests/3");
    assert_eq!(json!([last["target_branch"], last["draft"]]), json!(["task/gl-2", true]));
    assert!(last["description"].to_string().replace('\u{200B}', "").contains("after pull requests !1, !2"), "{last}");

    member.remark(2, "Once more.");
    member.request_changes(2);
    a.settle();
    (1..=3).for_each(|number| member.approve(number));
    for _ in 0..3 {
        a.settle();
    }
    assert_eq!(member.get("issues?state=opened"), json!([]), "{}", a.ok(&["status"]).stdout);
    assert_eq!(member.get("merge_requests?state=merged").as_array().unwrap().len(), 3);
    assert_eq!(gitlab.read("main", "gl-2.txt").unwrap(), "gl-2 respond\n");
    assert_eq!(world.jobs(), ["implement gl-1", "implement gl-2", "implement gl-3", "respond gl-2"]);
}

#[test]
fn a_chain_lands_by_merge_commits() {
    lands_a_chain("merge", "merge");
}

#[test]
fn a_chain_lands_by_squashes_in_a_project_that_only_fast_forwards() {
    lands_a_chain("ff", "squash");
}

#[test]
fn an_approval_that_gitlab_keeps_after_a_new_change_merges_nothing() {
    let world = world();
    let gitlab = on_gitlab(&world);
    gitlab.member().file("Retry uploads", "", READY);
    let a = world.machine("a");
    a.settle();
    gitlab.member().approve(1);
    gitlab.push("task/gl-1", "unseen.txt", "unseen");
    a.with("merge.when", "approved").with("checks", r#"["true"]"#).settle();
    assert_eq!(gitlab.member().get("merge_requests/1")["state"], "opened");
}

#[test]
fn with_1000_ready_issues_and_20_merge_requests_an_idle_run_makes_at_most_four_requests() {
    let world = world();
    let gitlab = on_gitlab(&world);
    let a = world.set("limits.jobs", "4").machine("a");
    let file = |count| (0..count).for_each(|_| _ = gitlab.member().file("One of many", "", READY));
    file(20);
    a.settle();
    assert_eq!(gitlab.describe("merge_requests").len(), 20);
    file(1000);
    for _ in 0..2 {
        gitlab.wait(Duration::from_secs(120));
        a.tick();
    }
    gitlab.server().take_log();
    a.tick();
    let requests = Vec::from_iter(gitlab.server().log().into_iter().map(|exchange| exchange.request.path));
    assert!(requests.len() <= 4, "{requests:#?}");
}
