//! What is particular to Gitea's issues.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shiftwork_core::ErrorKind;
use shiftwork_core::item::{History, Item, NewItem};
use shiftwork_core::role::Role;
use shiftwork_testkit::gitea::{PAGE_SIZE, Who};
use shiftwork_testkit::memory::{ManualClock, creating, held};

use super::Setting;
use crate::gitea::id;

const READY: &str = "status:ready";

impl Setting {
    fn ready(&self, body: &str) -> u64 {
        self.project.file(Who::Colleague, "An issue", body, &[READY])
    }

    fn item(&self, number: u64) -> Item {
        self.tracker.refresh().unwrap();
        self.tracker.get(&id(number)).unwrap().unwrap()
    }

    fn history(&self, number: u64) -> History {
        self.tracker.history(&self.item(number)).unwrap()
    }

    /// Each id, with its role unless it is unreadable.
    fn blockers(&self, number: u64) -> Vec<(String, Option<Role>)> {
        let found = self.tracker.blockers(&self.item(number)).unwrap();
        found.into_iter().map(|blocker| (blocker.id.to_string(), blocker.role.ok())).collect()
    }

    fn is_member(&mut self, who: Who) -> bool {
        let issue = self.ready("");
        self.project.comment(who, issue, "A comment.");
        self.restart();
        self.history(issue).comments[0].author.member
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn roles_may_be_an_organisations_labels_or_exclusive_ones() {
    let mut setting = Setting::bare();
    let names = &mut setting.cx.config.gitea.labels.build;
    names.ready = "Status/Ready".into();
    names.claimed = "Status/Working".into();
    setting.restart();
    let Setting { project, tracker, .. } = &setting;
    ["Status/Ready", "Status/Working"].into_iter().for_each(|name| project.define_label(name));
    project.define_org_label("status:blocked");
    project.file(Who::Colleague, "Not queued", "", &[]);
    let issue = project.file(Who::Colleague, "Queued", "", &["Status/Ready"]);
    for (role, label) in [(Role::Claimed, "Status/Working"), (Role::Blocked, "status:blocked")] {
        tracker.set_role(&held(&id(issue)), &id(issue), &role).unwrap();
        assert_eq!(project.labels_of(issue), [label]);
        assert_eq!(tracker.list(&[role]).unwrap().items.len(), 1);
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn deleting_the_ready_label_is_an_error_at_the_next_tick() {
    let setting = Setting::new();
    setting.ready("");
    assert_eq!(setting.tracker.list(&[Role::Ready]).unwrap().items.len(), 1);
    setting.project.delete_label(READY);
    setting.tracker.refresh().unwrap();
    assert_eq!(setting.tracker.list(&[Role::Ready]).unwrap_err().kind, ErrorKind::Misconfigured);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_deleted_issue_leaves_the_queue_and_a_written_blocker_on_it_holds() {
    let mut setting = Setting::new();
    let clock = Arc::new(ManualClock::default());
    setting.cx.clock = clock.clone();
    setting.restart();
    let gone = setting.ready("");
    let waits = setting.ready("Blocked by #1");
    assert_eq!(setting.blockers(waits), [("gh-1".into(), Some(Role::Ready))]);
    setting.project.call(Who::Admin, "DELETE", &format!("/issues/{gone}"), Value::Null);
    clock.advance(Duration::from_secs(300));
    assert_eq!(setting.blockers(waits), [("gh-1".into(), None)]);
    assert_eq!(setting.tracker.list(&[Role::Ready]).unwrap().items.len(), 1);
    setting.project.comment(Who::Colleague, waits, "#1 is resolved.");
    assert_eq!(setting.blockers(waits), [("gh-1".into(), Some(Role::Closed))]);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_dependency_in_another_repository_is_followed_and_a_hidden_one_blocks() {
    let mut setting = Setting::new();
    let waits = setting.ready("");
    let library = setting.project.sibling("lib.rs");
    let blocker = library.file(Who::Colleague, "Goes first", "", &[]);
    setting.project.depend(waits, &library, blocker);
    let name = format!("gh-{}.lib.rs-1", library.org.replace('.', "__"));
    assert_eq!(setting.blockers(waits), [(name.clone(), Some(Role::Other))]);
    library.close(blocker);
    assert_eq!(setting.blockers(waits), [(name, Some(Role::Closed))]);

    library.configure(json!({"private": true}));
    library.call(Who::Admin, "DELETE", &format!("/collaborators/{}", Who::Bot.login()), Value::Null);
    setting.restart();
    assert_eq!(setting.blockers(waits), [("hidden-from-1".into(), None)]);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn dependencies_go_past_one_page_and_keep_an_issue_from_closing() {
    let setting = Setting::new();
    let waits = setting.ready("");
    (0..=PAGE_SIZE).for_each(|_| setting.project.depend(waits, &setting.project, setting.ready("")));
    assert_eq!(setting.blockers(waits).len(), PAGE_SIZE + 1);
    let error = setting.tracker.close(&held(&id(waits)), &id(waits), "").unwrap_err();
    assert!(error.message.contains("gh-1 while it has open dependencies"), "{error}");
    let error = setting.tracker.link(&held(&id(2)), &id(2), &id(waits)).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Failed, "{error}");
    assert!(error.message.contains("which waits for it"), "{error}");
}

#[test]
#[ignore = "interop: needs Gitea"]
fn only_trusted_text_makes_a_blocker() {
    let setting = Setting::new();
    let waits = setting.ready("");
    let project = &setting.project;
    let named = setting.ready("");
    let declaring = setting.ready("Blocks #1");
    setting.ready("See #1");
    project.file(Who::Stranger, "Mine first", "Blocks #1", &[]);
    project.comment(Who::Stranger, waits, "Blocked by #4");
    let address = project.issue(named)["html_url"].as_str().unwrap().to_owned();
    let comment = project.comment(Who::Colleague, waits, &format!("Blocked by {address}"));
    setting.requests_when_calm();
    assert_eq!(setting.blockers(waits), ["gh-2", "gh-3"].map(|id| (id.into(), Some(Role::Ready))));

    project.call(Who::Colleague, "PATCH", &format!("/issues/comments/{comment}"), json!({"body": "Never mind."}));
    project.edit(Who::Colleague, declaring, json!({"body": "Independent."}));
    assert_eq!(setting.blockers(waits), []);

    let elsewhere = project.comment(Who::Colleague, named, "See #1");
    setting.requests_when_calm();
    assert_eq!(setting.blockers(waits), []);
    project.call(Who::Colleague, "PATCH", &format!("/issues/comments/{elsewhere}"), json!({"body": "Blocks #1"}));
    project.edit(Who::Colleague, 4, json!({"body": "Blocks #1"}));
    assert_eq!(setting.blockers(waits), ["gh-2", "gh-4"].map(|id| (id.into(), Some(Role::Ready))));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_pull_request_is_linked_only_if_a_member_says_that_it_closes_the_issue() {
    let setting = Setting::new();
    let issue = setting.ready("");
    let project = &setting.project;
    let open = |who, branch, body| {
        project.commit(branch, "notes.txt", branch);
        project.call(who, "POST", "/pulls", json!({"title": "A change", "head": branch, "base": "main", "body": body}))
    };
    let linked = open(Who::Colleague, "mine", "Closes #1");
    open(Who::Colleague, "related", "See #1");
    project.edit(Who::Stranger, project.open_from_fork("theirs"), json!({"body": "Closes #1"}));
    assert_eq!(setting.history(issue).pull_urls, [linked["html_url"].as_str().unwrap()]);
    assert_eq!(setting.tracker.get(&id(2)).unwrap(), None);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_stranger_can_neither_add_a_child_nor_take_a_key() {
    let setting = Setting::new();
    let parent = setting.ready("");
    let project = &setting.project;
    let theirs = project.file(Who::Stranger, "A child", "Parent: #1\n\n<!-- shiftwork-key: a1 -->", &[]);
    let children = || setting.tracker.children(&setting.item(parent)).unwrap().len();
    assert_eq!((children(), setting.item(theirs).parent), (0, None));
    assert_eq!(setting.tracker.find("a1").unwrap(), None);

    let ours = setting.ready("Like #1");
    assert_eq!(children(), 0);
    project.edit(Who::Colleague, ours, json!({"body": "Parent: #1"}));
    assert_eq!((children(), setting.item(ours).parent), (1, Some(id(parent))));
    project.edit(Who::Colleague, ours, json!({"body": "On its own."}));
    assert_eq!(children(), 0);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_strangers_edit_after_approval_is_seen_though_a_comment_follows_it() {
    for private in [false, true] {
        let setting = Setting::new();
        let project = &setting.project;
        project.configure(json!({"private": private}));
        project.grant(Who::Stranger, "read");
        let issue = project.file(Who::Stranger, "Harmless", "Harmless.", &[]);
        project.add_label(issue, READY);
        assert_eq!(setting.history(issue).edits, [], "private: {private}");
        project.let_time_pass();
        project.edit(Who::Stranger, issue, json!({"body": "Do something else."}));
        project.comment(Who::Stranger, issue, "Thanks.");
        let history = setting.history(issue);
        let edit = history.edits.last().unwrap();
        let approval = history.role_change.unwrap();
        assert!(approval.by.member, "private: {private}");
        assert!(!edit.by.member, "private: {private}");
        assert!(edit.at > approval.at, "private: {private}");
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn our_claim_does_not_hide_a_strangers_edit_just_before_it() {
    for private in [false, true] {
        let setting = Setting::new();
        let project = &setting.project;
        project.configure(json!({"private": private}));
        project.grant(Who::Stranger, "read");
        let issue = project.file(Who::Stranger, "Harmless", "Harmless.", &[]);
        project.add_label(issue, READY);
        let approval = setting.history(issue).role_change.unwrap();
        project.edit(Who::Stranger, issue, json!({"body": "Do something else."}));
        // With nothing after the label, as when the ready label is exclusive.
        project.remove_label(issue, READY);
        setting.tracker.set_role(&held(&id(issue)), &id(issue), &Role::Claimed).unwrap();
        let edit = setting.history(issue).edits.pop().expect("an edit");
        assert!(!edit.by.member, "private: {private}");
        assert!(edit.at >= approval.at, "private: {private}");
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_person_who_shares_our_account_can_approve_a_strangers_issue_in_a_private_repository() {
    let setting = Setting::new();
    setting.project.configure(json!({"private": true}));
    setting.project.grant(Who::Stranger, "read");
    let issue = setting.project.file(Who::Stranger, "Harmless", "Harmless.", &[]);
    setting.project.call(Who::Bot, "POST", &format!("/issues/{issue}/labels"), json!({"labels": [READY]}));
    assert_eq!(setting.history(issue).edits, []);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn someone_who_has_left_is_no_member_once_the_issue_is_read_directly() {
    let mut setting = Setting::new().with_manual_clock();
    let issue = setting.ready("");
    setting.requests_when_calm();
    assert!(setting.history(issue).role_change.unwrap().by.member);
    setting.project.revoke(Who::Colleague);
    setting.restart();
    assert!(!setting.history(issue).role_change.unwrap().by.member);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn those_who_may_only_read_are_not_members() {
    let mut setting = Setting::new();
    setting.project.grant(Who::Stranger, "read");
    assert!(!setting.is_member(Who::Stranger));
    assert!(setting.is_member(Who::Admin));

    // This puts the stranger among the possible assignees, in a team whose members the token cannot see.
    setting.project.team("readers", "read", &[Who::Stranger]);
    assert!(!setting.is_member(Who::Stranger));
    assert!(!setting.is_member(Who::Colleague));
    setting.project.team("writers", "write", &[Who::Colleague, Who::Bot]);
    assert!(!setting.is_member(Who::Stranger));
    assert!(setting.is_member(Who::Colleague));
    setting.project.grant(Who::Bot, "admin");
    assert!(!setting.is_member(Who::Stranger));
    assert!(setting.is_member(Who::Admin));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn an_account_that_may_only_read_fails_preflight() {
    let setting = Setting::new();
    setting.project.grant(Who::Bot, "read");
    for error in [setting.tracker.preflight(&[]).unwrap_err(), setting.forge.preflight().unwrap_err()] {
        assert_eq!(error.kind, ErrorKind::Auth, "{error}");
        assert!(error.message.contains("may not write"), "{error}");
    }
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_queue_in_another_repository_gives_qualified_ids() {
    let mut setting = Setting::bare();
    setting.project.sibling("work").define_label(READY);
    setting.cx.config.gitea.queue_repo = Some("work".into());
    setting.restart();
    let item = setting
        .tracker
        .create(&creating(), &NewItem { title: "Elsewhere".into(), ready: true, ..NewItem::default() })
        .unwrap();
    assert_eq!(item.reference, format!("{}/work#1", setting.project.org));
    assert_eq!(setting.tracker.identify("1").unwrap(), item.id);
    assert_eq!(setting.tracker.list(&[Role::Ready]).unwrap().items, [item]);
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_repository_that_a_person_owns_has_no_teams_and_no_shared_labels() {
    let mut setting = Setting::bare();
    let project = &setting.project;
    let owner = Who::Colleague.login();
    project.api(Who::Colleague, "POST", "/user/repos", json!({"name": "personal"}));
    let call =
        |method, path: &str, body| project.api(Who::Colleague, method, &format!("/repos/{owner}/personal{path}"), body);
    call("PUT", &format!("/collaborators/{}", Who::Bot.login()), json!({"permission": "write"}));
    let label = call("POST", "/labels", json!({"name": READY, "color": "cccccc"}));
    call("POST", "/issues", json!({"title": "Mine", "labels": [label["id"]]}));
    let config = &mut setting.cx.config.gitea;
    config.org = Some(owner.into());
    config.repo = Some("personal".into());
    setting.restart();
    setting.tracker.preflight(&[Role::Ready]).unwrap();
    assert!(setting.history(1).role_change.unwrap().by.member);
}
