//! What is particular to Gitea's pull requests.

use serde_json::json;
use shiftwork_core::pull::CheckState::{Failed, Passed, Pending};
use shiftwork_core::pull::{NewPull, PullRequest, PullState};
use shiftwork_lease::PrNumber;
use shiftwork_testkit::gitea::{PAGE_SIZE, Who, eventually};
use shiftwork_testkit::memory::held;

use super::Setting;
use crate::gitea::id;

const FILE: &str = "notes.txt";

impl Setting {
    pub fn open(&self, branch: &str, title: &str) -> PullRequest {
        self.project.commit(branch, FILE, "one\ntwo\n");
        let new = NewPull {
            title: title.into(),
            body: String::new(),
            branch: branch.into(),
            base: "main".into(),
            draft: false,
        };
        self.forge.open(&held(&id(1)), &new).unwrap()
    }

    pub fn pull(&self, number: PrNumber) -> PullRequest {
        self.forge.refresh(&[number]).unwrap();
        self.forge.snapshot(number).unwrap().unwrap()
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_draft_keeps_its_prefix_and_is_not_a_conflict() {
    let setting = Setting::bare();
    let number = setting.open("task/a", "Unfinished").number;
    setting.project.edit(Who::Colleague, number.0, json!({"title": "[wip] Unfinished"}));
    setting.forge.edit(&held(&id(1)), number, "Nearly done", "").unwrap();
    assert_eq!(setting.project.pull(number.0)["title"], "[wip] Nearly done");
    setting.project.commit("main", "other.txt", "moved on\n");
    assert_eq!(setting.project.pull(number.0)["mergeable"], false);
    assert!(!setting.pull(number).conflicts);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_branch_is_behind_only_where_the_base_demands_it() {
    let mut setting = Setting::bare();
    setting.project.grant(Who::Bot, "admin");
    let number = setting.open("task/a", "A change").number;
    setting.project.commit("main", "other.txt", "moved on\n");
    assert!(!setting.pull(number).behind);
    let rule = json!({"rule_name": "ma*", "block_on_outdated_branch": true});
    setting.project.call(Who::Admin, "POST", "/branch_protections", rule);
    setting.restart();
    eventually("it is behind", || setting.pull(number).behind.then_some(()));
    setting.project.call(Who::Colleague, "POST", &format!("/pulls/{number}/update"), json!({}));
    let pull = eventually("it has caught up", || Some(setting.pull(number)).filter(|pull| !pull.behind));
    assert!(!pull.conflicts);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_rebase_merge_keeps_the_head_that_was_merged() {
    let setting = Setting::bare();
    let opened = setting.open("task/a", "A change");
    setting.project.commit("main", "other.txt", "moved on\n");
    setting.project.merge(opened.number.0, "rebase");
    setting.project.delete_branch("task/a");
    let pull = setting.pull(opened.number);
    assert_eq!((pull.state, pull.head), (PullState::Merged, opened.head));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn an_unfinished_review_is_neither_read_nor_submitted() {
    let setting = Setting::bare();
    let number = setting.open("task/a", "A change").number;
    let project = &setting.project;
    project.review(Who::Colleague, number.0, "COMMENT", "", &[(FILE, 1, "Why?")]);
    project.review(Who::Bot, number.0, "PENDING", "Still thinking.", &[(FILE, 2, "A private thought.")]);
    let asked = setting.pull(number).feedback.remove(0);
    setting.forge.reply(&held(&id(1)), number, Some(&asked), "Because.").unwrap();
    let mut said: Vec<_> = setting.pull(number).feedback.into_iter().map(|piece| piece.body).collect();
    said.sort();
    assert_eq!(said, ["Because.", "Why?"]);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn checks_go_past_one_page() {
    let setting = Setting::bare();
    let number = setting.open("task/a", "A change").number;
    (0..=PAGE_SIZE).for_each(|n| setting.project.report_status(number.0, &format!("job {n}"), "error", ""));
    assert_eq!(setting.pull(number).failed_checks().count(), PAGE_SIZE + 1);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn an_idle_tick_costs_one_request_and_one_for_each_pull_request_and_misses_no_comment() {
    let setting = Setting::bare();
    let numbers = ["task/a", "task/b", "task/c"].map(|branch| setting.open(branch, "A change").number);
    let tick = || {
        let before = setting.requests_when_calm();
        setting.forge.refresh(&numbers).unwrap();
        assert_eq!(setting.forge.open_pulls().unwrap().len(), numbers.len());
        let comments: usize =
            numbers.iter().map(|it| setting.forge.snapshot(*it).unwrap().unwrap().feedback.len()).sum();
        (setting.requests_when_calm() - before, comments)
    };
    eventually("a tick is idle", || (tick() == (1 + numbers.len(), 0)).then_some(()));
    setting.project.comment(Who::Colleague, numbers[1].0, "A remark.");
    assert_eq!(tick().1, 1);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_failed_actions_job_gives_its_own_log_where_gitea_allows() {
    let mut setting = Setting::bare();
    let job = "{runs-on: tests, steps: [{run: make}]}";
    let workflow = format!("name: ci\non: pull_request\njobs:\n  lint: {job}\n  unit: {job}\n");
    setting.project.commit("main", ".gitea/workflows/ci.yml", &workflow);
    let number = setting.open("task/a", "A change").number;
    setting.project.fail_jobs(2, |name| format!("{name} found a fault"));
    let pull =
        eventually("both have failed", || Some(setting.pull(number)).filter(|it| it.failed_checks().count() == 2));
    assert!(pull.checks[0].url.as_ref().unwrap().starts_with(setting.project.server_url()));
    for (private, who, readable) in [(false, Who::Bot, true), (true, Who::Bot, false), (true, Who::Admin, true)] {
        setting.project.configure(json!({"private": private}));
        setting.cx.variables.insert("GITEA_TOKEN".into(), setting.project.token(who).into());
        setting.restart();
        for (check, name) in pull.checks.iter().zip(["lint", "unit"]) {
            let log = setting.forge.check_log(&pull, check).unwrap();
            let expected = if readable { format!("{name} found a fault") } else { "Failing after".into() };
            assert!(log.contains(&expected), "private: {private}, {who:?}: {log}");
        }
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn required_checks_are_patterns_and_need_no_administrator_to_read() {
    let setting = Setting::bare();
    let patterns = ["ci / *", "deploy"];
    let rule = json!({"rule_name": "ma*", "enable_status_check": true, "status_check_contexts": patterns});
    setting.project.call(Who::Admin, "POST", "/branch_protections", rule);
    let number = setting.open("task/a", "A change").number;
    setting.project.report_status(number.0, "ci / unit (pull_request)", "success", "");
    setting.project.report_status(number.0, "coverage", "failure", "");
    let checks = setting.pull(number).checks;
    assert_eq!(
        checks.iter().map(|check| (check.name.as_str(), check.state, check.required)).collect::<Vec<_>>(),
        [("ci / unit (pull_request)", Passed, true), ("coverage", Failed, false), ("deploy", Pending, true)]
    );
    assert!(!setting.project.try_merge(number.0, "merge"));
    setting.project.report_status(number.0, "deploy", "success", "");
    setting.project.merge(number.0, "merge");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_run_that_skips_a_job_does_not_hide_its_failure_in_another() {
    let setting = Setting::bare();
    let opened = setting.open("task/a", "A change");
    let report = |run: u32, state: &str| {
        let status = json!({"context": "test", "state": state, "target_url": format!("/ci/{run}")});
        setting.project.call(Who::Colleague, "POST", &format!("/statuses/{}", opened.head), status);
        setting.pull(opened.number).checks[0].state
    };
    assert_eq!([report(1, "failure"), report(2, "pending"), report(2, "skipped")], [Failed, Pending, Failed]);
    assert_eq!(report(1, "skipped"), Passed);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_reviewer_is_asked_again_past_one_who_cannot_be_asked() {
    let setting = Setting::bare();
    let number = setting.open("task/a", "A change").number;
    setting.project.review(Who::Colleague, number.0, "REQUEST_CHANGES", "Not yet.", &[]);
    let people = ["nobody", Who::Colleague.login()].map(String::from);
    (0..2).for_each(|_| _ = setting.forge.request_review(&held(&id(1)), number, &people).unwrap());
    let reviews = setting.project.get(&format!("/pulls/{number}/reviews"));
    let states: Vec<_> = reviews.as_array().unwrap().iter().map(|review| &review["state"]).collect();
    assert_eq!(states, ["REQUEST_CHANGES", "REQUEST_REVIEW"]);
    assert_eq!(setting.pull(number).feedback.len(), 1);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_label_of_the_organisation_is_added() {
    let setting = Setting::bare();
    let number = setting.open("task/a", "A change").number;
    setting.project.define_org_label("Automated");
    assert_eq!(setting.forge.add_labels(&held(&id(1)), number, &["automated".into()]).unwrap(), [""; 0]);
    assert_eq!(setting.project.labels_of(number.0), ["Automated"]);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_new_process_lists_the_open_pull_requests_without_asking_about_their_authors() {
    let mut setting = Setting::bare();
    setting.project.commit("theirs", FILE, "theirs\n");
    setting.project.open_pull(Who::Colleague, "Their change", "", "theirs");
    setting.project.open_from_fork("change");
    let mut cost_in_a_new_process = || {
        setting.restart();
        let before = setting.requests_when_calm();
        setting.forge.refresh(&[]).unwrap();
        (0..2).for_each(|_| assert_eq!(setting.forge.open_pulls().unwrap().len(), 2));
        setting.requests_when_calm() - before
    };
    // The list and the repository's settings, and at first the account, the assignees and the teams.
    assert_eq!([cost_in_a_new_process(), cost_in_a_new_process()], [5, 2]);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn only_an_approval_that_gitea_counts_is_counted() {
    let setting = Setting::bare();
    setting.project.grant(Who::Bot, "admin");
    setting.project.protect(json!({"required_approvals": 1, "ignore_stale_approvals": true}));
    let number = setting.open("task/a", "A change").number;
    setting.project.review(Who::Stranger, number.0, "APPROVED", "Fine by me.", &[]);
    assert!(setting.pull(number).needs_approval);
    setting.project.review(Who::Colleague, number.0, "APPROVED", "Good.", &[]);
    assert!(!setting.pull(number).needs_approval);
    setting.project.commit("task/a", FILE, "something else\n");
    eventually("the approval is stale", || setting.pull(number).needs_approval.then_some(()));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_review_that_is_restored_keeps_its_place() {
    let setting = Setting::bare();
    let number = setting.open("task/a", "A change").number;
    let project = &setting.project;
    project.review(Who::Colleague, number.0, "APPROVED", "Good.", &[]);
    project.review(Who::Colleague, number.0, "REQUEST_CHANGES", "On second thoughts, no.", &[]);
    project.let_time_pass();
    let approval = &project.reviews(number.0)[0]["id"];
    project.call(Who::Admin, "POST", &format!("/pulls/{number}/reviews/{approval}/undismissals"), json!({}));
    let said: Vec<_> = setting.pull(number).feedback.into_iter().map(|piece| piece.body).collect();
    assert_eq!(said, ["Good.", "On second thoughts, no."]);
}
