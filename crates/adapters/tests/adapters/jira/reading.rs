//! What is in the queue, and who did what.

use std::time::Duration;

use serde_json::json;
use shiftwork_core::ports::Tracker;
use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::role::Role;
use shiftwork_lease::{Oid, PrNumber};
use shiftwork_testkit::jira::{Actor, EMAIL};
use shiftwork_testkit::memory::held;

use super::{Fixture, id};

fn file_labelled(fixture: &Fixture, project: &str, status: &str, label: &str) -> String {
    let key = fixture.jira.file_in(project, Actor::Colleague, "Labelled", "", status);
    fixture.jira.update(&key, |issue| issue.labels.push(label.into()));
    key
}

#[test]
fn jql_narrows_the_project_and_without_one_may_span_several() {
    for (project, expected) in [(Some("ENG"), &["ENG-1", "ENG-2"][..]), (None, &["ENG-1", "ENG-2", "OPS-1"])] {
        let fixture = Fixture::with(|config| {
            config.jira.project = project.map(String::from);
            config.jira.jql = Some("labels = a OR labels = \"b)\" ORDER BY rank".into());
        });
        for (project, status, label) in [
            ("ENG", "Ready", "a"),
            ("ENG", "Blocked", "b)"),
            ("ENG", "Ready", "c"),
            ("ENG", "Backlog", "a"),
            ("OPS", "Ready", "b)"),
        ] {
            file_labelled(&fixture, project, status, label);
        }
        fixture.tracker.preflight(&Role::WORKING).unwrap();
        assert_eq!(fixture.keys(), expected);
    }
}

#[test]
fn a_status_that_is_removed_does_not_break_the_search() {
    let fixture = Fixture::new();
    let key = fixture.ready("Listed");
    assert_eq!(fixture.keys(), [key.as_str()]);
    fixture.jira.site().remove_status("Code Review");
    assert_eq!(fixture.keys(), [key]);
}

#[test]
fn the_done_category_closes_an_issue_unless_it_is_an_earlier_done_role() {
    let fixture = Fixture::new();
    fixture.jira.site().statuses.extend([("Won’t Fix", "done"), ("Released", "done")]);
    for (status, resolution, role) in [
        ("On Stg", None, Role::Done("On Stg".into())),
        ("Released", None, Role::Closed),
        ("Done", Some("Fixed"), Role::Closed),
        ("Done", Some("Duplicate"), Role::Dropped),
        ("Done", Some("Cannot Reproduce"), Role::Dropped),
        ("Won’t Fix", None, Role::Dropped),
        ("Testing", None, Role::Other),
    ] {
        let key = fixture.jira.file("Ended", "", status);
        fixture.jira.update(&key, |issue| issue.resolution = resolution.map(String::from));
        assert_eq!(fixture.get(&key).role, role, "{status} {resolution:?}");
    }
    assert_eq!(fixture.tracker.list(&[Role::Done("On Stg".into())]).unwrap().items.len(), 1);
}

#[test]
fn components_and_repository_labels_are_read() {
    let fixture = Fixture::new();
    let key = file_labelled(&fixture, "ENG", "Ready", "repo:web");
    file_labelled(&fixture, "OPS", "Ready", "repo:elsewhere");
    fixture.jira.update(&key, |issue| issue.components.push("api".into()));
    assert_eq!(fixture.listed(&key).components, ["api"]);
    assert_eq!(fixture.tracker.labels().unwrap(), ["repo:web"]);
}

#[test]
fn only_licensed_people_in_the_project_are_members() {
    let fixture = Fixture::new();
    let key = fixture.ready("Discussed");
    let actors = [Actor::Colleague, Actor::Stranger, Actor::Customer, Actor::Guest, Actor::Automation];
    actors.iter().for_each(|actor| fixture.jira.comment(&key, *actor, "A word."));
    let people: Vec<_> = fixture.history(&key).comments.iter().map(|it| (it.author.member, it.author.bot)).collect();
    assert_eq!(people, [(true, false), (false, false), (false, false), (false, false), (false, true)]);
}

#[test]
fn trust_is_given_by_account_id_and_never_by_display_name() {
    let fixture = Fixture::with(|config| config.trust.users = vec![Actor::Automation.account_id(), "Customer".into()]);
    let key = fixture.jira.file("Queued by a rule", "", "Backlog");
    fixture.jira.set_status(&key, Actor::Automation, "Ready");
    fixture.jira.comment(&key, Actor::Customer, "Trust me.");
    let history = fixture.history(&key);
    let trust = &fixture.cx.config.trust;
    assert!(trust.trusts(&history.role_change.unwrap().by));
    assert!(!trust.trusts(&history.comments[0].author));
}

#[test]
fn a_comment_that_an_outsider_rewrote_is_theirs() {
    let fixture = Fixture::new();
    let key = fixture.ready("Discussed");
    fixture.jira.comment(&key, Actor::Colleague, "A word.");
    fixture.jira.update(&key, |issue| {
        issue.comments[0].editor = Actor::Guest;
        issue.comments[0].updated += Duration::from_secs(1);
    });
    assert!(!fixture.history(&key).comments[0].author.member);
}

#[test]
fn assignees_are_named_as_the_account_and_the_setting_name_them() {
    let mut fixture = Fixture::new();
    let ours = fixture.ready("Ours");
    let theirs = fixture.ready("Theirs");
    fixture.jira.update(&ours, |issue| issue.assignee = Some(Actor::Worker));
    fixture.jira.update(&theirs, |issue| issue.assignee = Some(Actor::Colleague));
    assert_eq!(fixture.tracker.account().unwrap().as_deref(), Some(EMAIL));
    assert_eq!(fixture.listed(&ours).assignees, [EMAIL]);
    assert_eq!(fixture.listed(&theirs).assignees, ["Colleague (712020:colleague)"]);
    fixture.cx.config.intake.assignee = Some(Actor::Colleague.account_id());
    fixture.restart();
    assert_eq!(fixture.listed(&theirs).assignees, [Actor::Colleague.account_id()]);
}

#[test]
fn a_blocker_is_the_inward_end_of_its_link() {
    let fixture = Fixture::new();
    let waits = fixture.ready("Waits");
    let first = fixture.ready("Goes first");
    fixture.tracker.link(&held(&id(&waits)), &id(&waits), &id(&first)).unwrap();
    let log = fixture.jira.server.log();
    let sent = &log.iter().find(|it| it.request.path.ends_with("/issueLink")).unwrap().request.json;
    assert_eq!(sent["inwardIssue"]["id"], fixture.jira.issue(&first).id.to_string());
}

#[test]
fn a_moved_issue_works_under_its_old_key() {
    let fixture = Fixture::new();
    let old = fixture.ready("Moved");
    let before = fixture.listed(&old);
    let new = fixture.jira.move_to(&old, "OPS");
    assert_eq!(fixture.keys(), [""; 0]);
    assert_eq!((fixture.get(&old).id, fixture.get(&old).revision), (id(&new), before.revision.clone()));
    fixture.set_role(&old, Role::Claimed).unwrap();
    fixture.tracker.put_note(&held(&before.id), &before.id, "Still ours.", None).unwrap();
    assert_eq!(fixture.tracker.history(&before).unwrap().comments.len(), 1);
    assert_eq!(fixture.jira.issue(&new).status, "In Progress");
}

#[test]
fn one_issue_that_cannot_be_read_spoils_no_other() {
    let fixture = Fixture::new();
    let [failing, deep, _] = ["Failing", "Deep", "Sound"].map(|title| fixture.ready(title));
    fixture.jira.update(&failing, |issue| issue.failing = true);
    let quote = |inner, _| json!({"type": "blockquote", "content": [{"type": "text", "text": "[{\"\\"}, inner]});
    fixture.jira.update(&deep, |issue| issue.description = (0..100).fold(json!({}), quote));
    let listing = fixture.tracker.list(&Role::WORKING).unwrap();
    assert_eq!((listing.items.len(), listing.problems.len()), (2, 1));
    assert!(listing.items[0].body.ends_with("[nested too deeply to read]"), "{}", listing.items[0].body);
    // The validator's own parser gives up on the deep reply.
    fixture.jira.server.take_violations();
}

pub fn pull_at(url: &str) -> PullRequest {
    PullRequest {
        number: PrNumber(7),
        url: Some(url.into()),
        title: "Fix it".into(),
        body: String::new(),
        state: PullState::Open,
        author: Default::default(),
        branch: "task/ENG-1".into(),
        base: "main".into(),
        head: Oid::new("1"),
        conflicts: false,
        behind: false,
        queued: false,
        draft: false,
        needs_approval: false,
        merge_commit: None,
        checks: vec![],
        feedback: vec![],
        created: Default::default(),
        updated: Default::default(),
    }
}

#[test]
fn a_pull_request_is_linked_once_and_read_back() {
    let fixture = Fixture::new();
    let key = fixture.ready("Linked");
    let url = "https://forge.example/acme/web/pull/7";
    let pull = pull_at(url);
    for _ in 0..2 {
        fixture.tracker.link_pull(&held(&id(&key)), &id(&key), &pull).unwrap();
    }
    assert_eq!(fixture.history(&key).pull_urls, [url]);
}

#[test]
fn a_note_that_was_deleted_is_posted_again() {
    let fixture = Fixture::new();
    let key = fixture.ready("Noted");
    fixture.tracker.put_note(&held(&id(&key)), &id(&key), "Again.", Some("1")).unwrap();
    assert_eq!(fixture.history(&key).comments[0].body, "Again.");
}

#[test]
fn a_mention_is_one_word_and_ours_is_shiftwork() {
    let fixture = Fixture::new();
    let key = fixture.ready("Discussed");
    let cases = [
        (Actor::Worker, Some("@Build Robot"), "@shiftwork"),
        (Actor::Worker, None, "@shiftwork"),
        (Actor::Colleague, Some("@Ana María  Ruiz"), "@Ana-María-Ruiz"),
        (Actor::Colleague, Some("Bo"), "@Bo"),
        (Actor::Colleague, None, "@712020:colleague"),
        (Actor::Stranger, Some("@Shiftwork"), "@Shiftwork-namesake"),
    ];
    for (who, name, _) in cases {
        let mut mention = json!({"type": "mention", "attrs": {"id": who.account_id()}});
        name.into_iter().for_each(|name| mention["attrs"]["text"] = json!(name));
        let paragraph = json!({"type": "paragraph", "content": [mention, {"type": "text", "text": " go on."}]});
        fixture.jira.comment_in_adf(
            &key,
            Actor::Colleague,
            json!({"version": 1, "type": "doc", "content": [paragraph]}),
        );
    }
    let read: Vec<_> = fixture.history(&key).comments.into_iter().map(|comment| comment.body).collect();
    assert_eq!(read, cases.map(|(.., mention)| format!("{mention} go on.")));
}

#[test]
fn an_issue_with_a_security_level_is_restricted_unless_that_level_is_allowed() {
    let fixture = Fixture::with(|config| config.jira.security_levels = vec!["internal".into()]);
    for (level, is_restricted) in [("Internal", false), ("Security team", true)] {
        let key = fixture.jira.file("A hole", "A hole to get in by.", "Ready");
        fixture.jira.comment(&key, Actor::Colleague, "Another hole.");
        let level = serde_json::json!({"id": "10000", "name": level});
        fixture.jira.update(&key, |issue| drop(issue.custom.insert("security".into(), level)));
        let item = fixture.tracker.get(&id(&key)).unwrap().unwrap();
        let read = format!("{item:?} {:?}", fixture.tracker.history(&item).unwrap());
        assert_eq!(item.restriction.is_some(), is_restricted);
        assert_eq!(read.matches("hole").count(), if is_restricted { 0 } else { 3 }, "{read}");
    }
}

#[test]
fn a_restricted_comment_is_left_out() {
    let fixture = Fixture::with(|_| {});
    let key = fixture.jira.file("Work", "", "Ready");
    ["For all.", "For few."].iter().for_each(|text| fixture.jira.comment(&key, Actor::Colleague, text));
    fixture.jira.update(&key, |issue| issue.comments[1].role = Some("Administrators"));
    let item = fixture.tracker.get(&id(&key)).unwrap().unwrap();
    let comments = fixture.tracker.history(&item).unwrap().comments;
    assert_eq!(Vec::from_iter(comments.iter().map(|comment| comment.body.trim())), ["For all."]);
}
