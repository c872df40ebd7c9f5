//! Blockers and children, in every form and across repositories.

use std::time::Duration;

use shiftwork_core::ErrorKind;
use shiftwork_core::item::NewItem;
use shiftwork_core::role::Role;
use shiftwork_lease::ItemId;
use shiftwork_testkit::memory::{creating, held};

use super::{HOME, OTHER, READY, Site, id};

#[test]
fn linked_and_written_blockers_are_each_listed_once() {
    let site = Site::new();
    let [linked, dropped, commented, _mentioned] = [(); 4].map(|()| site.member().file("First", "", &[]));
    let abroad = site.member().at(OTHER).file("Abroad", "", &["status:on-dev"]);
    site.member().close_as(dropped, "duplicate");
    let body =
        format!("Blocked by: #{linked}, {HOME}#{dropped} and https://github.com/{OTHER}/issues/{abroad}. See #4");
    let number = site.ready(&body);
    site.member().block(number, HOME, linked);
    site.member().comment(number, &format!("Also blocked by #{commented}"));
    site.stranger().comment(number, "Blocked by #4");
    assert_eq!(site.blockers(number), ["gh-acme.api.v2-1 status:on-dev", "gh-1 draft", "gh-2 dropped", "gh-3 draft"]);
}

#[test]
fn changes_that_move_no_update_time_show_in_the_next_tick() {
    let site = Site::new();
    let number = site.ready("");
    let near = site.member().file("Near", "", &[]);
    let declarer = site.member().file("", "", &[]);
    let abroad = site.member().at(OTHER).file("Abroad", "", &[]);
    let comment = site.member().comment(number, "Hm.");
    assert!(site.blockers(number).is_empty());
    site.member().block(number, OTHER, abroad);
    assert_eq!(site.blockers(number), ["gh-acme.api.v2-1 draft"]);
    site.member().at(OTHER).close(abroad);
    assert_eq!(site.blockers(number), ["gh-acme.api.v2-1 closed"]);
    site.member().edit_comment(comment, &format!("Blocked by #{near}"));
    assert_eq!(site.blockers(number)[1], "gh-2 draft");
    site.member().close(near);
    assert_eq!(site.blockers(number)[1], "gh-2 closed");
    site.member().reopen(near);
    assert_eq!(site.blockers(number)[1], "gh-2 draft");
    let declaration = site.member().comment(declarer, &format!("This blocks #{number}"));
    assert_eq!(site.blockers(number)[2], "gh-3 draft");
    site.member().edit_comment(declaration, "Never mind.");
    site.member().delete_comments(number);
    assert_eq!(site.blockers(number), ["gh-acme.api.v2-1 closed"]);
}

#[test]
fn a_declaration_in_another_repository_shows_within_the_bound_if_it_is_trusted() {
    let site = Site::new();
    let number = site.ready("");
    assert!(site.blockers(number).is_empty());
    site.stranger().at(OTHER).file("Nuisance", &format!("Blocks {HOME}#{number}"), &[]);
    site.member().at(OTHER).file("Bare mention", &format!("See {HOME}#{number}"), &[]);
    site.member().at(OTHER).file("Real", &format!("Blocks {HOME}#{number}"), &[]);
    site.clock.advance(Duration::from_secs(600));
    assert_eq!(site.blockers(number), ["gh-acme.api.v2-3 draft"]);
}

#[test]
fn a_blocker_that_cannot_be_read_blocks_until_someone_trusted_says_it_is_resolved() {
    let site = Site::new();
    let deleted = site.member().file("Deleted", "", &[]);
    site.member().close(deleted);
    site.member().at(OTHER).file("Private", "", &[]);
    site.set(|it| it.hidden = [OTHER.into()].into());
    let number = site.ready(&format!("Blocked by #{deleted}, #77, {OTHER}#1, https://forge.example/{HOME}/issues/1"));
    assert_eq!(site.blockers(number)[1], "gh-1 closed");
    site.member().delete(deleted);
    site.stranger().comment(number, "#77 is resolved");
    let expected =
        ["gh-acme.api.v2-1", "gh-1", "gh-77", "forge.example/acme/web#1"].map(|id| format!("{id} unreadable"));
    assert_eq!(site.blockers(number), expected);
    site.member().comment(number, "#77 is resolved");
    assert_eq!(site.blockers(number)[1..3], ["gh-1 unreadable", "gh-77 closed"]);
}

#[test]
fn saying_that_an_open_blocker_is_resolved_clears_nothing() {
    let site = Site::new();
    site.member().file("Open", "", &[]);
    assert_eq!(site.blockers(site.ready("Blocked by #1\n\n#1 is resolved")), ["gh-1 draft"]);
}

#[test]
fn a_link_to_an_issue_that_the_token_cannot_see_still_counts() {
    let site = Site::new();
    let number = site.ready("");
    let abroad = site.member().at(OTHER).file("Private", "", &[]);
    site.member().block(number, OTHER, abroad);
    site.member().add_child(number, OTHER, abroad);
    site.set(|it| it.hidden = [OTHER.into()].into());
    assert_eq!(site.blockers(number), ["hidden-from-1 unreadable"]);
    assert!(site.tracker.children(&site.item(number)).unwrap()[0].role.is_err());
    site.member().at(OTHER).close(abroad);
    assert!(site.blockers(number).is_empty());
}

#[test]
fn a_transferred_issue_is_no_longer_ours_and_blocks_by_its_new_state() {
    let site = Site::new();
    let moved = site.ready("");
    let number = site.ready("Blocked by #1");
    assert_eq!(site.blockers(number), ["gh-1 ready"]);
    let there = site.member().transfer(moved, OTHER);
    assert_eq!(site.blockers(number), ["gh-acme.api.v2-1 ready"]);
    let item = site.tracker.get(&id(moved)).unwrap().unwrap();
    assert_eq!((item.id.as_str(), item.role), ("gh-acme.api.v2-1", Role::Other));
    let refused = site.tracker.set_role(&held(&id(moved)), &id(moved), &Role::Claimed).unwrap_err();
    assert!(refused.message.contains("transferred to acme/api.v2#1"), "{refused}");
    assert_eq!(site.member().at(OTHER).issues()[0].labels, [READY]);
    site.member().at(OTHER).close(there);
    assert_eq!(site.blockers(number), ["gh-acme.api.v2-1 closed"]);
}

#[test]
fn a_pull_request_blocks_until_it_is_merged() {
    let site = Site::with_code();
    site.push("feature", "a", "a");
    let pull = site.member().open_pull("First", "", "feature", "main");
    site.member().label(pull, READY);
    let number = site.ready("Blocked by #1");
    assert_eq!((site.listed().len(), site.tracker.get(&id(pull)).unwrap()), (1, None));
    assert_eq!(site.blockers(number), ["gh-1 draft"]);
    site.member().merge(pull, shiftwork_testkit::github::Merge::Squash);
    assert_eq!(site.blockers(number), ["gh-1 closed"]);
}

#[test]
fn an_issue_in_another_repository_has_blockers_and_children_too() {
    let site = Site::new();
    let ours = site.ready("");
    let abroad = site.member().at(OTHER);
    let first = abroad.file("First", "", &[]);
    let second = abroad.file("Second", "Blocked by #1", &[]);
    abroad.add_child(second, HOME, ours);
    let item = site.tracker.get(&site.tracker.identify(&format!("{OTHER}#{second}")).unwrap()).unwrap().unwrap();
    assert_eq!((item.id.as_str(), item.reference.as_str()), ("gh-acme.api.v2-2", "acme/api.v2#2"));
    assert_eq!(site.tracker.blockers(&item).unwrap()[0].id.as_str(), format!("gh-acme.api.v2-{first}"));
    assert_eq!(site.tracker.children(&item).unwrap()[0].id, id(ours));
    assert_eq!(site.item(ours).parent, Some(item.id));
}

#[test]
fn a_queue_in_another_repository_has_qualified_ids() {
    let mut site = Site::new();
    site.restart(|cx| cx.config.github.queue_repo = Some("Plans".into()));
    site.ready("Not in the queue");
    site.member().at("acme/Plans").file("Planned", "", &[READY]);
    let planned = ItemId::new("gh-acme.plans-1").unwrap();
    assert_eq!(site.listed().into_iter().map(|item| item.id.to_string()).collect::<Vec<_>>(), [planned.as_str()]);
    assert_eq!(
        ["1", "#1", "gh-1"].map(|text| site.tracker.identify(text).unwrap()),
        [planned.clone(), planned.clone(), id(1)]
    );
    site.tracker.set_role(&held(&planned), &planned, &Role::Claimed).unwrap();
    assert_eq!(site.member().at("acme/Plans").issues()[0].labels, ["status:in-progress"]);
    assert_eq!(site.issue(1).labels, [READY]);
}

#[test]
fn a_server_without_links_gets_the_written_form() {
    let site = Site::new();
    site.set(|it| it.has_links = false);
    let blocker = site.ready("");
    let number = site.ready("");
    for _ in 0..2 {
        site.tracker.link(&held(&id(number)), &id(number), &id(blocker)).unwrap();
    }
    assert_eq!((site.blockers(number), site.issue(number).comments.len()), (vec!["gh-1 ready".into()], 1));
    let child = NewItem { title: "Child".into(), parent: Some(id(number)), ..NewItem::default() };
    assert_eq!(site.tracker.create(&creating(), &child).unwrap_err().kind, ErrorKind::Misconfigured);
    assert_eq!(site.issues().len(), 2);
}

#[test]
fn our_own_notes_declare_no_blocker() {
    let site = Site::new();
    let number = site.ready("");
    site.tracker.put_note(&held(&id(number)), &id(number), "[lisa-repair-intake] Blocked by #9", None).unwrap();
    assert!(site.blockers(number).is_empty());
}

#[test]
fn an_issue_with_too_many_blockers_stops_only_itself() {
    let site = Site::new();
    let many: String = (100..400).map(|number| format!(" #{number}")).collect();
    let crowded = site.ready(&format!("Blocked by{many}"));
    let plain = site.ready("Blocked by #9");
    assert!(site.tracker.blockers(&site.item(crowded)).unwrap_err().message.contains("more than 200"));
    assert_eq!(site.blockers(plain), ["gh-9 unreadable"]);
}
