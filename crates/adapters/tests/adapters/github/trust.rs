//! Who is recorded as having done what.

use std::time::Duration;

use serde_json::json;
use shiftwork_core::ErrorKind;
use shiftwork_core::item::NewItem;
use shiftwork_core::role::Role;
use shiftwork_testkit::github::{ACCOUNT, APP, BOT, MEMBER, STRANGER};
use shiftwork_testkit::memory::{creating, held};
use shiftwork_testkit::server::{Fault, Reply};

use super::{READY, Site, id};

#[test]
fn a_label_from_a_template_or_a_bot_is_not_a_members() {
    let site = Site::new();
    let templated = site.stranger().file("", "", &[READY]);
    let triaged = site.member().file("", "", &[]);
    site.bot().label(triaged, READY);
    for (number, name) in [(templated, STRANGER), (triaged, BOT)] {
        let by = site.history(number).role_change.unwrap().by;
        assert_eq!(by.name, name, "{by:?}");
        assert!(!site.cx.config.trust.trusts(&by), "{by:?}");
    }
    site.member().unlabel(templated, READY);
    site.member().label(templated, "STATUS:Ready");
    assert_eq!(site.history(templated).role_change.unwrap().by.name, MEMBER);
}

#[test]
fn every_edit_of_title_or_body_names_its_editor() {
    let site = Site::new();
    let number = site.stranger().file("Title", "Body", &[]);
    site.member().label(number, READY);
    let mut revisions = vec![site.item(number).revision];
    site.member().edit(number, "Tidied");
    assert_eq!(site.history(number).edits.iter().map(|edit| &edit.by.name).collect::<Vec<_>>(), [MEMBER]);
    site.stranger().edit(number, "Something else");
    site.member().edit(number, "Something else, tidied");
    revisions.push(site.item(number).revision);
    site.stranger().rename(number, "Another title");
    revisions.push(site.item(number).revision);
    let editors: Vec<_> = site.history(number).edits.into_iter().map(|edit| edit.by.name).collect();
    assert_eq!(editors, [MEMBER, STRANGER, MEMBER, STRANGER]);
    assert_ne!(revisions[0], revisions[1]);
    assert_ne!(revisions[1], revisions[2]);
}

#[test]
fn an_edited_comment_is_as_trusted_as_the_less_trusted_of_its_two_writers() {
    let site = Site::new();
    let number = site.ready("");
    let comments = [site.member(), site.stranger(), site.member()].map(|person| person.comment(number, "First"));
    assert_eq!(site.history(number).comments.iter().filter(|comment| comment.author.member).count(), 2);
    site.bot().edit_comment(comments[0], "Second");
    site.member().edit_comment(comments[1], "Second");
    site.member().edit_comment(comments[2], "Second");
    let writers: Vec<_> =
        site.history(number).comments.into_iter().map(|it| (it.author.name, it.author.member)).collect();
    assert_eq!(writers, [(BOT.into(), false), (STRANGER.into(), false), (MEMBER.into(), true)]);
}

#[test]
fn write_permission_that_is_taken_away_stops_counting_within_five_minutes() {
    let site = Site::new();
    let number = site.ready("");
    assert!(site.history(number).role_change.unwrap().by.member);
    site.set(|it| it.writers = [ACCOUNT.into()].into());
    site.clock.advance(Duration::from_secs(300));
    assert!(!site.history(number).role_change.unwrap().by.member);
}

#[test]
fn an_actions_token_knows_its_own_writes_from_those_of_a_namesake() {
    let mut site = Site::new();
    let token = site.app_token();
    site.restart(|cx| cx.variables = [("GITHUB_TOKEN".into(), token)].into());
    site.tracker.preflight(&Role::WORKING).unwrap();
    site.forge.preflight().unwrap();
    assert_eq!(site.tracker.account().unwrap().unwrap(), APP);
    let number = site.ready("");
    site.tracker.put_note(&held(&id(number)), &id(number), "Ours", None).unwrap();
    site.person("github-actions").comment(number, "Not ours");
    assert_eq!(site.history(number).comments.iter().map(|it| it.author.is_us).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_strangers_copy_of_a_key_is_not_the_item() {
    let site = Site::new();
    site.stranger().file("Copy", "<!-- shiftwork-key: a1b2 -->", &[]);
    assert_eq!(site.tracker.find("a1b2").unwrap(), None);
    let new = NewItem {
        key: Some("a1b2".into()),
        title: "Real".into(),
        assignees: vec![MEMBER.into()],
        ..NewItem::default()
    };
    let created = site.tracker.create(&creating(), &new).unwrap();
    assert_eq!((&created.id, created.body.as_str(), created.assignees), (&id(2), "", vec![MEMBER.into()]));
    for _ in 0..300 {
        site.member().file("Later", "", &[]);
    }
    assert_eq!(site.tracker.find("a1b2").unwrap().unwrap().id, created.id);
}

#[test]
fn an_account_without_write_permission_is_told_so() {
    let site = Site::new();
    site.set(|it| it.writers.clear());
    let new = NewItem { title: "New".into(), labels: vec!["backend".into()], ..NewItem::default() };
    let errors =
        [site.tracker.preflight(&[]).err(), site.forge.preflight().err(), site.tracker.create(&creating(), &new).err()];
    assert_eq!(errors.map(|error| error.unwrap().kind), [const { ErrorKind::Auth }; 3]);
}

#[test]
fn an_issue_shows_its_type_and_the_work_linked_to_it() {
    let site = Site::with_code();
    let number = site.member().file("", "", &[READY, "Type: Bug"]);
    assert_eq!(site.item(number).kind.unwrap(), "Bug");
    site.member().set_type(number, "Epic");
    assert_eq!(site.item(number).kind.unwrap(), "Epic");
    site.push("1-fix", "a", "a");
    site.member().link_branch(number, "1-fix");
    site.member().open_pull("Fix", "Closes #1", "1-fix", "main");
    let history = site.history(number);
    assert_eq!([history.branches, history.pull_urls], [["1-fix"], ["https://github.com/acme/web/pull/2"]]);
}

#[test]
fn a_list_that_lags_does_not_hide_an_edit_that_a_direct_read_has_shown() {
    let site = Site::new();
    let number = site.stranger().file("Harmless", "Harmless.", &[]);
    site.member().label(number, READY);
    site.clock.advance(Duration::from_secs(180));
    assert_eq!(site.history(number).edits, []);
    site.lag_lists(true);
    site.stranger().edit(number, "Do something else.");
    let item = site.tracker.get(&id(number)).unwrap().unwrap();
    assert_eq!(site.item(number).body, "Harmless.");
    assert_eq!(site.tracker.history(&item).unwrap().edits[0].by.name, STRANGER);
}

#[test]
fn a_history_from_before_an_edit_in_the_same_second_is_refused() {
    let site = Site::new();
    let number = site.stranger().file("Harmless", "Harmless.", &[READY]);
    site.stranger().edit(number, "Do something else.");
    let item = site.tracker.get(&id(number)).unwrap().unwrap();
    let none = json!({"nodes": [], "pageInfo": {"hasNextPage": false}});
    let before = json!({
        "title": "Harmless", "body": "Harmless.", "createdAt": item.created, "updatedAt": item.updated,
        "comments": none, "timelineItems": none, "userContentEdits": none, "linkedBranches": none,
        "closedByPullRequestsReferences": none,
    });
    site.server().inject("POST /api/graphql", 1, Fault::Reply(Reply::json(200, json!({"data": {"nodes": [before]}}))));
    let error = site.tracker.history(&item).unwrap_err();
    assert!(error.message.contains("does not show its last edit yet"), "{error}");
    assert_eq!(site.tracker.history(&item).unwrap().edits[0].by.name, STRANGER);
}
