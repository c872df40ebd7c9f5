//! What a tick sees of changes that leave no trace in `updated_at`, and what an idle one costs.

use serde_json::{Value, json};
use shiftwork_core::pull::{CheckState, PullRequest};
use shiftwork_core::role::Role;
use shiftwork_lease::PrNumber;
use shiftwork_testkit::gitlab::{DEVELOPER, REPORTER, Tier};

use super::{MINUTE, READY, Site, id};

impl Site {
    /// All that a tick may read. Gives the merge requests.
    fn tick(&self, merge_requests: u64) -> Vec<PullRequest> {
        let numbers = Vec::from_iter((1..=merge_requests).map(PrNumber));
        self.forge.refresh(&[]).unwrap();
        let items = self.listed();
        self.tracker.preflight(&[Role::Ready]).unwrap();
        self.forge.preflight().unwrap();
        self.forge.refresh(&numbers).unwrap();
        self.tracker.labels().unwrap();
        for item in items.iter().take(30) {
            self.tracker.history(item).unwrap();
            self.tracker.blockers(item).unwrap();
            self.tracker.children(item).unwrap();
        }
        self.forge.open_pulls().unwrap();
        numbers.into_iter().map(|number| self.forge.snapshot(number).unwrap().unwrap()).collect()
    }

    /// Two merge requests, read long after their last change.
    fn settled() -> Self {
        let site = Self::with_code();
        site.open_from("task/gl-1");
        site.open_from("task/gl-2");
        for _ in 0..3 {
            site.clock.advance(2 * MINUTE);
            site.tick(2);
        }
        site
    }
}

#[test]
fn with_1000_issues_and_20_merge_requests_no_idle_tick_makes_more_than_four_requests() {
    let mut site = Site::with_code();
    for n in 1..=20 {
        let pull = site.open_from(&format!("task/gl-{n}"));
        site.report_job(&pull.head, "test", "success", "");
        site.person(DEVELOPER).remark(n, "Thanks.");
    }
    (0..1000).for_each(|_| _ = site.ready(""));
    site.person(REPORTER).comment(1, "Soon, please.");
    for _ in 0..3 {
        site.clock.advance(2 * MINUTE);
        site.tick(20);
    }
    let mut costs = vec![];
    for pause in [1, 1, 1, 1, 1, 1, 10, 10, 10, 60, 600] {
        site.clock.advance(pause * MINUTE);
        if pause > 1 {
            site.restart(|_| {});
        }
        site.server().take_log();
        site.tick(20);
        costs.push(site.server().log().len());
    }
    assert_eq!(costs.iter().max(), Some(&4), "{costs:?}");
}

#[test]
fn a_label_and_a_comment_just_after_an_update_are_seen_behind_a_page_of_newer_issues() {
    let site = Site::new();
    let issue = site.ready("");
    (0..30).for_each(|_| _ = site.member().file("Newer", "", &[]));
    site.clock.advance(MINUTE / 2);
    site.history(issue);
    site.member().comment(issue, "Use tabs.");
    assert_eq!(site.history(issue).comments.len(), 1);
    site.member().change(issue, json!({"remove_labels": READY}));
    site.clock.advance(10 * MINUTE);
    assert_eq!(site.listed(), []);
}

#[test]
fn a_link_just_after_an_update_is_seen_once_that_minute_is_over() {
    let site = Site::new().on(Tier::Premium);
    let [waiting, first] = [(); 2].map(|()| site.ready(""));
    assert_eq!(site.blockers(waiting), [""; 0]);
    let link = json!({"target_project_id": "acme/tools/web", "target_issue_iid": first, "link_type": "is_blocked_by"});
    site.member().call("POST", "issues/1/links", link);
    site.clock.advance(2 * MINUTE);
    assert_eq!(site.blockers(waiting), ["gl-2 ready"]);
}

#[test]
fn a_deleted_issue_leaves_the_queue_also_when_another_is_filed_at_once() {
    for (counts_to, pause) in [(10_000, MINUTE), (1, 25 * 60 * MINUTE)] {
        let site = Site::new();
        site.set(|settings| settings.counts_to = counts_to);
        let [gone, kept] = [(); 2].map(|()| site.ready(""));
        assert_eq!(site.listed().len(), 2);
        site.member().call("DELETE", &format!("issues/{gone}"), Value::Null);
        let new = site.ready("");
        site.clock.advance(pause);
        assert_eq!(Vec::from_iter(site.listed().into_iter().map(|item| item.id)), [id(kept), id(new)]);
    }
}

#[test]
fn a_new_issue_does_not_have_the_whole_queue_read_again() {
    let site = Site::new();
    (0..150).for_each(|_| _ = site.ready(""));
    site.clock.advance(2 * MINUTE);
    site.listed();
    site.server().take_log();
    for count in [151, 152] {
        site.ready("");
        assert_eq!(site.listed().len(), count);
    }
    assert_eq!(site.server().log().len(), 2);
}

#[test]
fn a_renamed_label_reaches_the_issues_that_have_it() {
    let site = Site::new();
    let issue = site.member().file("Old", "", &[READY, "repo:web"]);
    (0..30).for_each(|_| _ = site.member().file("Newer", "", &[]));
    site.clock.advance(2 * MINUTE);
    site.listed();
    site.member().call("PUT", "labels/repo:web", json!({"new_name": "repo:api"}));
    for _ in 0..3 {
        site.clock.advance(6 * MINUTE);
        site.listed();
    }
    assert!(site.item(issue).has_label("repo:api"));
}

#[test]
fn a_tick_sees_a_pipeline_end_though_its_merge_request_does_not_change() {
    let site = Site::settled();
    site.report_job(&site.tip("task/gl-2").unwrap(), "test", "failed", "");
    site.clock.advance(2 * MINUTE);
    let states: Vec<Vec<_>> = site.tick(2).iter().map(|pull| pull.checks.iter().map(|it| it.state).collect()).collect();
    assert_eq!(states, [vec![], vec![CheckState::Failed]]);
}

#[test]
fn a_tick_sees_an_approval_that_follows_a_comment_within_the_minute() {
    let site = Site::settled();
    site.member().remark(1, "Looking.");
    assert_eq!(site.tick(2)[0].feedback.len(), 1);
    site.clock.advance(MINUTE / 2);
    site.member().approve(1);
    site.clock.advance(10 * MINUTE);
    assert_eq!(site.tick(2)[0].feedback.len(), 2);
}

#[test]
fn a_tick_has_gitlab_look_for_conflicts_when_the_base_moves() {
    let site = Site::settled();
    site.push("main", "task-gl-1", "another\n");
    site.tick(2);
    assert_eq!(Vec::from_iter(site.tick(2).iter().map(|pull| pull.conflicts)), [true, false]);
}

#[test]
fn a_pipeline_that_has_passed_does_not_have_its_merge_request_read_on_every_tick() {
    let site = Site::settled();
    site.configure(json!({"only_allow_merge_if_pipeline_succeeds": true}));
    site.push("task/gl-2", "more.txt", "");
    (0..3).for_each(|_| _ = site.tick(2));
    site.report_job(&site.tip("task/gl-2").unwrap(), "test", "success", "");
    for _ in 0..3 {
        site.clock.advance(2 * MINUTE);
        site.server().take_log();
        site.tick(2);
    }
    assert_eq!(site.server().count("GET /lab/api/v4/projects/*/merge_requests/2"), 0);
}
