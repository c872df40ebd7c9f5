//! Trust, blockers, parents, labels, and what must stay secret.

use serde_json::json;
use shiftwork_core::item::{ImagePlace, NewItem};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::{Role, RoleNames};
use shiftwork_testkit::gitlab::{BOT, DEVELOPER, MEMBER, PROJECT, REPORTER, STRANGER, Tier};
use shiftwork_testkit::memory::creating;
use shiftwork_testkit::uploads::png;

use super::{MINUTE, READY, Site, held, id};
use crate::images::{assert_downloads_up_to_the_limit, assert_requests_no_other_address, link};

const OTHER: &str = "acme/api.v2";

fn public() -> Site {
    let site = Site::new();
    site.configure(json!({"visibility": "public"}));
    site
}

#[test]
fn only_those_who_may_push_are_members_and_a_tokens_account_is_a_bot() {
    let site = public();
    let issue = site.ready("");
    [MEMBER, DEVELOPER, REPORTER, STRANGER, BOT].iter().for_each(|name| site.person(name).comment(issue, "Hello."));
    let authors = site.history(issue).comments.into_iter().map(|it| (it.author.member, it.author.bot));
    assert_eq!(Vec::from_iter(authors), [(true, false), (true, false), (false, false), (false, false), (true, true)]);
}

#[test]
fn someone_who_has_left_is_no_member_once_shiftwork_is_about_to_act() {
    let site = Site::new();
    let issue = site.person(DEVELOPER).file("Theirs", "", &[READY]);
    assert!(site.history(issue).role_change.unwrap().by.member);
    site.set_role(PROJECT, DEVELOPER, 0);
    site.clock.advance(6 * MINUTE);
    let item = site.tracker.get(&id(issue)).unwrap().unwrap();
    assert!(!site.tracker.history(&item).unwrap().role_change.unwrap().by.member);
}

#[test]
fn a_strangers_edit_is_seen_also_when_gitlab_records_only_a_ticked_box() {
    for edit in
        [json!({"title": "Other"}), json!({"description": "Other"}), json!({"description": "- [x] Do other things"})]
    {
        let site = public();
        let issue = site.person(STRANGER).file("Theirs", "- [ ] Do it", &[]);
        site.member().change(issue, json!({"add_labels": READY}));
        site.person(STRANGER).change(issue, edit.clone());
        let editors = Vec::from_iter(site.history(issue).edits.into_iter().map(|edit| edit.by.name));
        assert_eq!(editors, [STRANGER], "{edit}");
    }
}

#[test]
fn a_comment_cannot_pass_for_a_note_of_gitlabs() {
    let site = public();
    let [issue, other] = [(); 2].map(|()| site.ready(""));
    site.person(STRANGER).comment(issue, &format!("added #{other} as child task"));
    site.person(STRANGER).comment(issue, "changed the description");
    assert_eq!(site.children(issue), [""; 0]);
    assert_eq!(site.history(issue).edits, []);
}

#[test]
fn an_internal_note_can_block_and_is_never_quoted() {
    let site = Site::new();
    let [first, second] = [(); 2].map(|()| site.ready(""));
    let note = json!({"body": format!("Blocked by #{first}\n\nThe customer is X."), "internal": true});
    site.member().call("POST", &format!("issues/{second}/notes"), note);
    assert_eq!(site.history(second).comments, []);
    assert_eq!(site.blockers(second), ["gl-1 ready"]);
}

#[test]
fn a_confidential_issue_is_not_worked_on_or_quoted_even_in_a_private_project() {
    let site = Site::new();
    site.configure(json!({"visibility": "private"}));
    let secret = site.member().file("A hole", "A hole to get in by.", &[READY, "prd-ready"]);
    site.member().comment(secret, "Another hole.");
    site.member().change(secret, json!({"confidential": true}));
    site.tracker.refresh().unwrap();
    let listing = site.tracker.list(&[Role::Ready]).unwrap();
    assert_eq!((listing.items.len(), listing.problems.len()), (0, 1));
    assert_eq!(site.source.list(&[PrdRole::Ready]).unwrap().0.len(), 0);
    for role in [Role::Ready, Role::Closed] {
        let item = site.tracker.get(&id(secret)).unwrap().unwrap();
        let read = format!("{item:?} {:?}", site.tracker.history(&item).unwrap());
        assert_eq!(item.role, role);
        assert!(item.restriction.is_some());
        assert!(!read.contains("hole"), "{read}");
        site.member().change(secret, json!({"state_event": "close"}));
    }
}

#[test]
fn nothing_that_shiftwork_writes_is_run_as_a_quick_action() {
    let site = Site::with_code();
    let text = "Done.\n/close\r\n/merge\n\n/APPROVE";
    let new = NewItem { title: "New".into(), body: text.into(), ..NewItem::default() };
    let item = site.tracker.create(&creating(), &new).unwrap();
    site.tracker.put_note(&held(), &item.id, text, None).unwrap();
    let note = site.tracker.history(&item).unwrap().comments.remove(0);
    site.tracker.put_note(&held(), &item.id, text, Some(&note.id)).unwrap();
    site.source.replace_section(&held(), &item.id, "Tickets", text).unwrap();
    site.push("task/gh-9", "a.txt", "a");
    let pull =
        site.forge.open(&held(), &shiftwork_core::pull::NewPull { body: text.into(), ..crate::new_pull() }).unwrap();
    site.forge.edit(&held(), pull.number, "Title", text).unwrap();
    site.forge.reply(&held(), pull.number, None, text).unwrap();
    assert_eq!(site.quick_actions(), [""; 0]);
    assert_eq!([item.body, note.body, pull.body], [(); 3].map(|()| text.replace('\r', "")));
}

#[test]
fn a_blocker_is_a_link_where_the_tier_has_those_and_otherwise_a_comment() {
    for (tier, comments) in [(Tier::Community, 1), (Tier::Free, 1), (Tier::Premium, 0)] {
        let site = Site::new().on(tier);
        let [waiting, first] = [(); 2].map(|()| site.ready(""));
        (0..2).for_each(|_| site.tracker.link(&held(), &id(waiting), &id(first)).unwrap());
        assert_eq!(site.blockers(waiting), ["gl-2 ready"], "{tier:?}");
        assert_eq!(site.member().comments("issues/1").len(), comments, "{tier:?}");
        assert_eq!(site.history(waiting).comments, [], "it is no instruction to the agent");
    }
}

#[test]
fn a_related_issue_blocks_nothing_and_can_still_be_made_a_blocker() {
    let site = Site::new().on(Tier::Premium);
    let [waiting, first] = [(); 2].map(|()| site.ready(""));
    site.member().call("POST", "issues/1/links", json!({"target_project_id": PROJECT, "target_issue_iid": first}));
    assert_eq!(site.blockers(waiting), [""; 0]);
    site.tracker.link(&held(), &id(waiting), &id(first)).unwrap();
    assert_eq!(site.blockers(waiting), ["gl-2 ready"]);
}

#[test]
fn blockers_are_read_as_people_write_them_on_gitlab() {
    let site = Site::with_code();
    site.add_project(OTHER);
    site.member().in_project(OTHER).file("Theirs", "", &[]);
    site.push("theirs", "a.txt", "a");
    site.member().open("theirs", "");
    let first = site.ready("");
    let page = format!("{}/{PROJECT}/-/work_items/{first}", site.url());
    let text = format!("Blocked by {page}, {OTHER}#1, acme/secret/plans#3, !1 and https://x.example/a/b/-/issues/4.");
    let waiting = site.ready(&text);
    let declared = site.ready(&format!("Blocks #{waiting}"));
    let in_comment = site.ready("");
    site.member().comment(in_comment, &format!("This blocks #{waiting}."));
    let expected = [
        "gl-acme.api+v2-1 draft".to_owned(),
        "gl-acme.secret.plans-3 unreadable".into(),
        "gl-1 ready".into(),
        format!("gl-{declared} ready"),
        format!("gl-{in_comment} ready"),
        "!1 draft".into(),
        "x.example/a/b#4 unreadable".into(),
    ];
    assert_eq!(site.blockers(waiting), expected);
    site.member().merge(1, false);
    assert!(site.blockers(waiting).contains(&"!1 closed".into()));
}

#[test]
fn a_stranger_can_neither_block_an_issue_nor_give_it_a_child() {
    let site = public();
    let issue = site.ready("");
    let theirs = site.person(STRANGER).file("Theirs", "Blocks #1\n\nParent: #1", &[]);
    site.person(STRANGER).comment(issue, &format!("Blocked by #{theirs}"));
    assert_eq!([site.blockers(issue), site.children(issue)], [[""; 0]; 2]);
}

#[test]
fn tasks_and_parent_lines_make_children_also_once_they_are_closed() {
    let site = Site::new();
    let member = site.member();
    let parent = site.ready("");
    let [open, closed, removed] = ["Open", "Closed", "Removed"].map(|title| member.add_task(parent, title, &[READY]));
    member.remove_task(parent, removed);
    let written = member.file("Written", "Parent: #1", &[]);
    // Before the first look, and behind more issues than the first page holds.
    [closed, written].iter().for_each(|issue| member.change(*issue, json!({"state_event": "close"})));
    (0..25).for_each(|_| _ = member.file("Another", "See #1", &[]));
    assert_eq!(site.children(parent), ["gl-2 ready", "gl-3 closed", "gl-5 closed"]);
    assert_eq!([site.item(open).parent, site.item(removed).parent], [Some(id(parent)), None]);
}

#[test]
fn scoped_labels_are_roles_whether_or_not_the_tier_makes_them_exclusive() {
    for tier in [Tier::Free, Tier::Premium] {
        let mut site = Site::new().on(tier);
        let [ready, claimed, blocked] = ["Flow::Ready", "Flow::Doing", "Flow::Blocked"];
        site.member().define_labels(&[ready, claimed, blocked]);
        let names = RoleNames {
            ready: "flow::ready".into(),
            claimed: "flow::doing".into(),
            blocked: blocked.into(),
            ..RoleNames::default()
        };
        site.restart(|cx| cx.config.gitlab.labels.build = names);
        let issue = site.member().file("Scoped", "", &[ready, "priority::high", "type::bug"]);
        let item = site.item(issue);
        assert_eq!((item.role, item.priority.as_str(), item.kind.as_deref()), (Role::Ready, "high", Some("bug")));
        site.tracker.set_role(&held(), &id(issue), &Role::Claimed).unwrap();
        assert_eq!(site.item(issue).labels, [claimed, "priority::high", "type::bug"], "{tier:?}");
    }
}

#[test]
fn a_label_with_a_comma_cannot_bring_a_role_along() {
    let site = Site::new();
    let label = format!("backend,{READY}");
    let new = NewItem { title: "Draft".into(), labels: vec![label.clone()], ..NewItem::default() };
    assert_eq!(site.tracker.objections(&new, None).unwrap().len(), 1);
    assert!(site.tracker.create(&creating(), &new).is_err());
    let draft = site.member().file("Draft", "", &[]);
    assert!(site.tracker.relabel(&held(), &id(draft), &[label], &[]).is_err());
    assert_eq!(site.listed(), []);
}

#[test]
fn a_queue_in_another_project_has_long_ids_and_whole_references() {
    let mut site = Site::new();
    site.add_project(OTHER);
    site.restart(|cx| cx.config.gitlab.queue_project = Some(OTHER.into()));
    let member = site.member().in_project(OTHER);
    member.define_labels(&RoleNames::default().all());
    member.file("Elsewhere", "", &[READY]);
    let item = site.listed().remove(0);
    assert_eq!((item.id.as_str(), item.reference.as_str()), ("gl-acme.api+v2-1", "acme/api.v2#1"));
    assert_eq!(site.tracker.identify("1").unwrap(), item.id);
}

#[test]
fn a_members_merge_request_that_closes_an_issue_is_linked_to_it() {
    let site = Site::with_code();
    let issue = site.ready("");
    assert_eq!(site.history(issue).pull_urls, [""; 0]);
    site.push("theirs", "a.txt", "a");
    site.member().open("theirs", "Implements issue #1");
    assert_eq!(site.history(issue).pull_urls, [format!("{}/{PROJECT}/-/merge_requests/1", site.url())]);
}

#[test]
fn an_upload_is_fetched_through_the_api_and_nothing_else_is() {
    let site = Site::new();
    let address = site.upload("shot.png", &png("a screenshot"));
    let item = site.item(site.ready(&format!("![shot]({address})")));
    assert_downloads_up_to_the_limit(&*site.tracker, &item, &link(&address, ImagePlace::Text), "a screenshot");
    assert_requests_no_other_address(
        &*site.tracker,
        &item,
        site.server(),
        &format!("{}/-/project/7{address}", site.url()),
    );
}
