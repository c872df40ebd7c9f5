//! Filing items, and finding them again.

use shiftwork_core::item::{NewItem, Priority};
use shiftwork_core::role::Role;

use super::{Fixture, blockers, fresh, get, listed, new_item, ready, sorted};
use crate::contract::{AWKWARD_TITLE, assert_awkward, awkward_body};
use crate::memory::{creating, lost};

fn keyed(key: &str) -> NewItem {
    NewItem { key: Some(key.into()), ..new_item("Planned") }
}

pub fn a_created_item_has_all_that_was_asked_for(fixture: Fixture<'_>) {
    let blocker = ready(fixture, "Goes first");
    let tracker = fixture.tracker();
    assert_eq!(listed(tracker, &[Role::Ready]).len(), 1);
    let new = NewItem {
        priority: Some(Priority::High),
        kind: Some("Bug".into()),
        labels: vec!["backend".into()],
        blockers: vec![blocker.clone()],
        ..new_item("Created")
    };
    let created = tracker.create(&creating(), &new).unwrap();
    for item in [&created, &get(tracker, &created.id)] {
        assert_eq!((item.title.as_str(), item.body.trim()), ("Created", "Some text."));
        assert_eq!((&item.role, item.priority), (&Role::Ready, Priority::High));
        assert!(item.kind.as_ref().is_some_and(|kind| kind.eq_ignore_ascii_case("bug")), "{item:?}");
        assert!(item.has_label("backend"), "{item:?}");
    }
    assert_eq!(blockers(tracker, &created.id), std::slice::from_ref(&blocker));
    assert_eq!(listed(tracker, &[Role::Ready]), sorted([blocker, created.id]));
}

pub fn an_item_created_as_a_draft_is_not_ready(fixture: Fixture<'_>) {
    let created = fresh(fixture).create(&creating(), &NewItem { ready: false, ..new_item("Draft") }).unwrap();
    assert_eq!(get(fresh(fixture), &created.id).role, Role::Other);
    assert_eq!(listed(fixture.tracker(), &Role::WORKING), []);
}

pub fn creating_keeps_awkward_text(fixture: Fixture<'_>) {
    let new = NewItem { title: AWKWARD_TITLE.into(), body: awkward_body(), ..keyed("a1b2c3d4") };
    let id = fresh(fixture).create(&creating(), &new).unwrap().id;
    let item = get(fresh(fixture), &id);
    assert_eq!((item.title.as_str(), &item.role), (AWKWARD_TITLE, &Role::Ready));
    assert_awkward(&item.body);
}

pub fn creating_with_a_key_is_safe_to_repeat(fixture: Fixture<'_>) {
    let tracker = fresh(fixture);
    let id = tracker.create(&creating(), &keyed("a1b2c3d4")).unwrap().id;
    assert_eq!(tracker.create(&creating(), &keyed("a1b2c3d4")).unwrap().id, id);
    assert_eq!(fresh(fixture).create(&creating(), &keyed("a1b2c3d4")).unwrap().id, id);
    assert_eq!(listed(tracker, &Role::WORKING), [id]);
}

pub fn creating_again_completes_the_item_with_the_key(fixture: Fixture<'_>) {
    let blocker = ready(fixture, "Goes first");
    let tracker = fixture.tracker();
    let id = tracker.create(&creating(), &NewItem { ready: false, ..keyed("a1b2c3d4") }).unwrap().id;
    let whole = NewItem { labels: vec!["backend".into()], blockers: vec![blocker.clone()], ..keyed("a1b2c3d4") };
    let item = tracker.create(&creating(), &whole).unwrap();
    assert_eq!(item.id, id, "{item:?}");
    assert_eq!(item.role, Role::Ready, "{item:?}");
    assert!(item.has_label("backend"), "{item:?}");
    assert_eq!(blockers(tracker, &id), [blocker]);
}

pub fn creating_again_leaves_an_item_that_a_person_moved(fixture: Fixture<'_>) {
    let blocker = ready(fixture, "Goes first");
    // The last is a withdrawal: the item is a draft again, and looks like one whose create was cut short.
    for (key, role) in [("a1", Role::Ready), ("b2", Role::Claimed), ("c3", Role::Blocked), ("d4", Role::Other)] {
        let id = fresh(fixture).create(&creating(), &keyed(key)).unwrap().id;
        if role != Role::Ready {
            fixture.give_role(&id, &role);
        }
        let more = NewItem { labels: vec!["backend".into()], blockers: vec![blocker.clone()], ..keyed(key) };
        let again = fresh(fixture).create(&creating(), &more).unwrap();
        assert_eq!((&again.id, &again.role), (&id, &role));
        let item = get(fresh(fixture), &id);
        assert_eq!(item.role, role);
        assert!(!item.has_label("backend"), "{item:?}");
        assert_eq!(blockers(fixture.tracker(), &id), [], "{role}");
    }
}

pub fn a_lost_lease_neither_creates_nor_completes(fixture: Fixture<'_>) {
    let lost = lost(&fixture.missing_id());
    assert!(fresh(fixture).create(&lost, &keyed("a1b2c3d4")).is_err());
    assert_eq!(fresh(fixture).find("a1b2c3d4").unwrap(), None);
    let id = fresh(fixture).create(&creating(), &NewItem { ready: false, ..keyed("a1b2c3d4") }).unwrap().id;
    assert!(fresh(fixture).create(&lost, &keyed("a1b2c3d4")).is_err());
    assert_eq!(get(fresh(fixture), &id).role, Role::Other);
}

pub fn a_key_finds_its_own_item_even_when_closed(fixture: Fixture<'_>) {
    let tracker = fresh(fixture);
    assert_eq!(tracker.find("a1b2c3d4").unwrap(), None);
    tracker.create(&creating(), &keyed("a1b2c3d4e5")).unwrap();
    assert_eq!(tracker.find("a1b2c3d4").unwrap(), None);
    let id = tracker.create(&creating(), &keyed("a1b2c3d4")).unwrap().id;
    assert_eq!(tracker.find("a1b2c3d4").unwrap().map(|item| item.id), Some(id.clone()));
    fixture.close(&id, &Role::Closed);
    let found = fresh(fixture).find("a1b2c3d4").unwrap().expect("the closed item");
    assert_eq!((&found.id, found.role), (&id, Role::Closed));
    let again = tracker.create(&creating(), &keyed("a1b2c3d4")).unwrap();
    assert_eq!((again.id, again.role), (id, Role::Closed));
}

pub fn children_are_listed_closed_ones_too(fixture: Fixture<'_>) {
    let tracker = fresh(fixture);
    let parent = tracker.create(&creating(), &NewItem { kind: Some("Epic".into()), ..new_item("Parent") }).unwrap().id;
    let child =
        |title| tracker.create(&creating(), &NewItem { parent: Some(parent.clone()), ..new_item(title) }).unwrap().id;
    let open = child("Open");
    let closed = child("Closed");
    assert_eq!(get(tracker, &open).parent.as_ref(), Some(&parent));
    assert_eq!(tracker.children(&get(tracker, &parent)).unwrap().len(), 2);
    fixture.close(&closed, &Role::Closed);
    let mut children = fresh(fixture).children(&get(tracker, &parent)).unwrap();
    children.sort_by_key(|child| child.id != open);
    let children: Vec<_> = children.into_iter().map(|child| (child.id, child.role)).collect();
    assert_eq!(children, [(open, Ok(Role::Ready)), (closed, Ok(Role::Closed))]);
}
