//! Writing the tickets of a PRD: a tree of drafts, whose leaves are released afterwards.

use shiftwork_core::item::NewItem;
use shiftwork_core::role::Role;
use shiftwork_lease::ItemId;

use super::{Fixture, blockers, fresh, get, listed, new_item, sorted};
use crate::memory::{creating, held, lost};

/// Each ticket's kind, and the place of its parent.
const TREE: [(&str, Option<usize>); 9] = [
    ("Epic", None),
    ("Story", Some(0)),
    ("Story", None),
    ("Task", Some(1)),
    ("Bug", Some(1)),
    ("Spike", Some(2)),
    ("Task", Some(0)),
    ("Spike", Some(0)),
    ("Bug", None),
];
const CONTAINERS: usize = 3;

fn draft(at: usize, kind: &str) -> NewItem {
    NewItem {
        key: Some(format!("plan{at}")),
        kind: Some(kind.into()),
        ready: false,
        ..new_item(&format!("{kind} {at}"))
    }
}

pub fn a_planned_tree_is_written_as_drafts_and_its_leaves_released(fixture: Fixture<'_>) {
    let write = || {
        let tracker = fresh(fixture);
        let mut ids = Vec::<ItemId>::new();
        for (at, (kind, parent)) in TREE.into_iter().enumerate() {
            assert_eq!(tracker.objections(&draft(at, kind), parent.map(|parent| TREE[parent].0)).unwrap(), [""; 0]);
            let blockers = if kind == "Bug" { Vec::from_iter(ids.last().cloned()) } else { vec![] };
            let new = NewItem { parent: parent.map(|parent| ids[parent].clone()), blockers, ..draft(at, kind) };
            ids.push(tracker.create(&creating(), &new).unwrap().id);
        }
        ids
    };
    let ids = write();
    assert_eq!(write(), ids);
    let tracker = fresh(fixture);
    assert_eq!(listed(tracker, &Role::WORKING), []);
    for (at, (kind, parent)) in TREE.into_iter().enumerate() {
        let item = get(tracker, &ids[at]);
        assert_eq!((&item.role, item.parent.as_ref()), (&Role::Other, parent.map(|parent| &ids[parent])));
        assert!(at >= CONTAINERS || item.kind.as_ref().is_some_and(|read| read.eq_ignore_ascii_case(kind)), "{item:?}");
    }
    let leaves = &ids[CONTAINERS..];
    leaves.iter().chain(leaves).for_each(|id| tracker.release(&held(id), id).unwrap());
    assert_eq!(listed(tracker, &[Role::Ready]), sorted(leaves.to_vec()));
    assert_eq!(listed(fresh(fixture), &Role::WORKING), sorted(leaves.to_vec()));
    assert_eq!(blockers(tracker, &ids[4]), ids[3..4]);
    let children = tracker.children(&get(tracker, &ids[1])).unwrap();
    assert_eq!(sorted(children.into_iter().map(|child| child.id)), sorted(ids[3..5].to_vec()));
}

pub fn releasing_leaves_an_item_with_a_role_alone(fixture: Fixture<'_>) {
    let id = fresh(fixture).create(&creating(), &draft(0, "Task")).unwrap().id;
    assert!(fixture.tracker().release(&lost(&id), &id).is_err());
    assert_eq!(get(fresh(fixture), &id).role, Role::Other);
    fixture.tracker().release(&held(&id), &id).unwrap();
    for role in [Role::Claimed, Role::Blocked, Role::Closed] {
        if role == Role::Closed {
            fixture.close(&id, &role)
        } else {
            fixture.give_role(&id, &role)
        }
        fresh(fixture).release(&held(&id), &id).unwrap();
        assert_eq!(get(fresh(fixture), &id).role, role);
    }
}

pub fn a_draft_that_was_once_ready_is_told_from_a_new_one(fixture: Fixture<'_>) {
    let id = fresh(fixture).create(&creating(), &draft(0, "Task")).unwrap().id;
    let past = || {
        let item = get(fresh(fixture), &id);
        (fixture.tracker().history(&item).unwrap().had_role, item.role)
    };
    fixture.edit(&id, "Other words.");
    assert_eq!(past(), (false, Role::Other));
    fixture.tracker().release(&held(&id), &id).unwrap();
    fixture.give_role(&id, &Role::Other);
    assert_eq!(past(), (true, Role::Other));
}

pub fn a_title_past_the_limit_is_objected_to_and_nothing_is_written(fixture: Fixture<'_>) {
    let objections =
        fresh(fixture).objections(&NewItem { title: "Long ".repeat(200), ..draft(0, "Task") }, None).unwrap();
    assert!(matches!(&objections[..], [only] if only.contains("title")), "{objections:?}");
    assert_eq!(fixture.tracker().find("plan0").unwrap(), None);
}
