//! A branch that is behind, as an account that is no administrator sees it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use shiftwork_lease::PrNumber;
use shiftwork_testkit::gitea::{Who, eventually};
use shiftwork_testkit::memory::ManualClock;

use super::Setting;

/// A pull request that lacks the last commit of its protected base.
struct Outdated {
    setting: Setting,
    number: PrNumber,
    clock: Arc<ManualClock>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Outdated {
    fn under(rule: Value) -> Self {
        let mut setting = Setting::bare();
        setting.project.protect(rule);
        setting.project.commit("task/a", "notes.txt", "one\n");
        setting.project.commit("main", "other.txt", "moved on\n");
        let number = PrNumber(setting.project.open_pull(Who::Bot, "A change", "", "task/a"));
        let clock = Arc::new(ManualClock::starting_at(Timestamp::now()));
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = requests.clone();
        setting.cx.clock = clock.clone();
        setting.cx.trace = Arc::new(move |line| log.lock().push(line.into()));
        Self { setting, number, clock, requests }
    }

    /// In a new process, once Gitea is at rest: whether it is behind, and the statuses of the merge requests.
    fn tick(&mut self) -> (bool, Vec<u16>) {
        (0..2).for_each(|_| self.setting.project.let_time_pass());
        eventually("it is checked", || (self.setting.project.pull(self.number.0)["mergeable"] == true).then_some(()));
        self.setting.restart();
        self.requests.lock().clear();
        let behind = self.setting.pull(self.number).behind;
        (behind, self.requests.lock().iter().filter_map(|line| line.split_once("/merge: ")?.1.parse().ok()).collect())
    }

    fn change_rule(&self, change: Value) {
        self.setting.project.call(Who::Admin, "PATCH", "/branch_protections/main", change);
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn the_rule_is_asked_for_once_and_its_removal_is_seen_within_an_hour() {
    let mut outdated = Outdated::under(json!({"block_on_outdated_branch": true}));
    assert_eq!(outdated.tick(), (true, vec![405]));
    assert_eq!(outdated.tick(), (true, vec![]));
    assert_eq!(outdated.requests.lock().iter().find(|line| line.contains("/commits?")), None);
    outdated.change_rule(json!({"block_on_outdated_branch": false}));
    outdated.clock.advance(Duration::from_secs(3600));
    assert_eq!(outdated.tick(), (false, vec![409]));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn asking_merges_and_schedules_nothing_where_the_account_could_merge() {
    let mut outdated = Outdated::under(json!({}));
    let base = outdated.setting.project.tip("main");
    // Only the comparison with the head gives a 409. The first answer is confirmed once.
    for expected in [vec![409], vec![409], vec![]] {
        assert_eq!(outdated.tick(), (false, expected));
        outdated.clock.advance(Duration::from_secs(60));
    }
    let project = &outdated.setting.project;
    let number = outdated.number;
    assert_eq!(project.pull(number.0)["state"], "open");
    assert_eq!(project.tip("main"), base);
    let timeline = project.get(&format!("/issues/{number}/timeline"));
    assert_eq!(timeline.as_array().unwrap().iter().map(|event| &event["type"]).collect::<Vec<_>>(), ["pull_push"]);
    project.call(Who::Bot, "POST", &format!("/pulls/{number}/merge"), json!({"Do": "merge"}));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn the_rule_shows_once_nothing_else_stands_in_the_way() {
    let rule = json!({"block_on_outdated_branch": true, "required_approvals": 1, "block_on_rejected_reviews": true});
    let mut outdated = Outdated::under(rule);
    let number = outdated.number.0;
    assert_eq!(outdated.tick(), (false, vec![]));
    outdated.setting.project.review(Who::Colleague, number, "APPROVED", "Good.", &[]);
    outdated.setting.project.review(Who::Admin, number, "REQUEST_CHANGES", "Not yet.", &[]);
    assert_eq!(outdated.tick(), (false, vec![405]));
    assert_eq!(outdated.tick(), (false, vec![]));
    outdated.setting.project.review(Who::Admin, number, "APPROVED", "Good now.", &[]);
    assert_eq!(outdated.tick(), (true, vec![405]));
    outdated.setting.project.dismiss_approvals(number);
    outdated.clock.advance(Duration::from_secs(7200));
    assert_eq!(outdated.tick(), (true, vec![]));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn an_account_that_may_not_merge_does_not_ask() {
    let only = [Who::Colleague.login()];
    let mut outdated = Outdated::under(json!({"enable_merge_whitelist": true, "merge_whitelist_usernames": only}));
    assert_eq!(outdated.tick(), (false, vec![]));
}
