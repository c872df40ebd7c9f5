//! Pipelines as checks.

use serde_json::json;
use shiftwork_core::pull::Check;

use super::{BRANCH, Site, held};

fn shown(checks: &[Check]) -> Vec<String> {
    checks.iter().map(|check| format!("{} {:?}", check.name, check.state)).collect()
}

#[test]
fn only_a_job_that_holds_its_pipeline_up_counts_against_it() {
    let site = Site::with_code();
    let head = site.open_from(BRANCH).head;
    let jobs =
        [("lint", "failed"), ("preview", "manual"), ("docs", "skipped"), ("test", "success"), ("slow", "canceled")];
    jobs.iter().for_each(|(name, status)| site.report_job(&head, name, status, ""));
    ["lint", "preview"].iter().for_each(|name| site.change_job(name, json!({"allow_failure": true})));
    assert_eq!(shown(&site.pull(1).checks), ["test Passed", "slow ActionRequired"]);
}

#[test]
fn a_pipeline_that_could_not_start_is_a_failed_check_with_the_reason() {
    let site = Site::with_code();
    let head = site.open_from(BRANCH).head;
    site.add_pipeline(&head, json!({"status": "failed", "yaml_errors": "jobs:test config should be a hash"}));
    let pull = site.pull(1);
    assert_eq!(shown(&pull.checks), ["pipeline Failed"]);
    assert!(site.forge.check_log(&pull, &pull.checks[0]).unwrap().starts_with("jobs:test config"));
    assert!(!site.forge.rerun(&held(), &pull, &pull.checks).unwrap());
}

#[test]
fn a_demanded_pipeline_is_pending_until_the_head_has_one() {
    let site = Site::with_code();
    site.configure(json!({"only_allow_merge_if_pipeline_succeeds": true}));
    let first = site.open_from(BRANCH).head;
    site.report_job(&first, "test", "success", "");
    assert!(site.pull(1).checks[0].required);
    site.push(BRANCH, "a.txt", "more");
    assert_eq!(shown(&site.pull(1).checks), ["pipeline Pending"]);
}

#[test]
fn a_pipeline_for_merged_results_belongs_to_the_head_that_it_merged() {
    let site = Site::with_code();
    let head = site.open_from(BRANCH).head;
    // A commit whose parent is the head, and which is on no branch of the merge request.
    let merged = site.push(BRANCH, "merged.txt", "");
    super::git(
        &["-C", site.dir.path().join("web.git").to_str().unwrap(), "update-ref", &format!("refs/heads/{BRANCH}")],
        head.as_str().as_ref(),
    );
    site.add_pipeline(&merged, json!({"ref": "refs/merge-requests/1/merge"}));
    site.report_job(&merged, "test", "failed", "");
    assert_eq!(shown(&site.pull(1).checks), ["test Failed"]);
    site.push(BRANCH, "a.txt", "mended");
    assert_eq!(site.pull(1).checks, []);
}

#[test]
fn a_failed_job_gives_its_log_and_is_started_again() {
    let site = Site::with_code();
    let head = site.open_from(BRANCH).head;
    site.report_job(&head, "test", "failed", "3 tests failed");
    site.report_job(&head, "jenkins", "failed", "");
    site.change_job(
        "jenkins",
        json!({"external": true, "description": "Build 7 broke", "target_url": "https://ci.example/7"}),
    );
    let pull = site.pull(1);
    let logs = Vec::from_iter(pull.checks.iter().map(|check| site.forge.check_log(&pull, check).unwrap()));
    assert_eq!(logs, ["\x1b[0K3 tests failed\n", "Build 7 broke\nhttps://ci.example/7"]);
    assert!(site.forge.rerun(&held(), &pull, &pull.checks).unwrap());
    assert_eq!(shown(&site.pull(1).checks), ["jenkins Failed", "test Pending"]);
}

#[test]
fn a_scheduled_pipeline_does_not_turn_the_base_red() {
    let site = Site::with_code();
    let tip = site.tip("main").unwrap();
    site.report_job(&tip, "test", "success", "");
    site.add_pipeline(&tip, json!({"source": "schedule"}));
    site.report_job(&tip, "nightly", "failed", "");
    assert_eq!(shown(&site.forge.commit_checks(&tip).unwrap()), ["test Passed"]);
}

#[test]
fn a_project_with_no_ci_has_no_checks() {
    let site = Site::with_code();
    site.configure(json!({"builds_access_level": "disabled"}));
    let pulls = ["task/gl-1", "task/gl-2"].map(|branch| site.open_from(branch).number);
    site.forge.refresh(&pulls).unwrap();
    assert_eq!(site.forge.snapshot(pulls[0]).unwrap().unwrap().checks, []);
    assert_eq!(site.forge.commit_checks(&site.tip("main").unwrap()).unwrap(), []);
}

#[test]
fn a_merge_trains_failure_is_not_charged_to_the_next_push() {
    let site = Site::with_code();
    site.open_from(BRANCH);
    let car = site.push("train", "merged.txt", "");
    site.add_pipeline(&car, json!({"ref": "refs/merge-requests/1/train"}));
    site.report_job(&car, "test", "failed", "");
    assert_eq!(shown(&site.pull(1).checks), ["test Failed"]);
    site.clock.advance(super::MINUTE);
    site.push(BRANCH, "a.txt", "mended");
    assert_eq!(site.pull(1).checks, []);
}
