//! Writes under a lease. Each is made twice, and read back with no refresh.

use shiftwork_core::item::Label;
use shiftwork_core::role::Role;

use super::{Fixture, blockers, fresh, get, history, listed, ready};
use crate::contract::{assert_awkward, awkward_body};
use crate::memory::{held, lost};

fn names(labels: &[&str]) -> Vec<String> {
    labels.iter().map(|label| label.to_string()).collect()
}

pub fn a_role_replaces_the_last_and_spares_other_labels(fixture: Fixture<'_>) {
    let id = ready(fixture, "Moved");
    let tracker = fixture.tracker();
    tracker.relabel(&held(&id), &id, &names(&["keep"]), &[]).unwrap();
    assert_eq!(listed(tracker, &[Role::Ready]).len(), 1);
    for role in [Role::Claimed, Role::Blocked, Role::Ready] {
        for _ in 0..2 {
            tracker.set_role(&held(&id), &id, &role).unwrap();
        }
        let item = get(tracker, &id);
        assert_eq!(item.role, role);
        assert!(item.has_label("keep"), "{item:?}");
        assert_eq!(listed(tracker, std::slice::from_ref(&role)), std::slice::from_ref(&id));
        assert_eq!(listed(tracker, &[Role::Ready]).is_empty(), role != Role::Ready);
    }
    assert!(history(tracker, &id).role_change.expect("a role change").by.is_us);
}

pub fn the_review_role_counts_as_claimed(fixture: Fixture<'_>) {
    let id = ready(fixture, "In review");
    let tracker = fixture.tracker();
    for role in [Role::Claimed, Role::Review, Role::Review] {
        tracker.set_role(&held(&id), &id, &role).unwrap();
    }
    let role = get(tracker, &id).role;
    assert!(
        role == Role::Claimed || (role == Role::Review && tracker.capabilities().names.review.is_some()),
        "{role:?}"
    );
    assert_eq!(listed(tracker, &Role::WORKING), [id]);
}

pub fn a_done_role_short_of_production_leaves_the_item_open(fixture: Fixture<'_>) {
    let id = ready(fixture, "On its way");
    let tracker = fixture.tracker();
    let done = &tracker.capabilities().names.done;
    let stage = done.names().into_iter().find(|name| !done.is_terminal(name)).expect("a stage before production");
    let stage = Role::Done(stage.into());
    for role in [&Role::Claimed, &stage, &stage] {
        tracker.set_role(&held(&id), &id, role).unwrap();
    }
    assert_eq!(get(tracker, &id).role, stage);
    assert_eq!(listed(tracker, &Role::WORKING), []);
}

pub fn our_own_writes_leave_the_revision_alone(fixture: Fixture<'_>) {
    let id = ready(fixture, "Unchanged");
    let tracker = fixture.tracker();
    let before = get(tracker, &id).revision;
    tracker.set_role(&held(&id), &id, &Role::Claimed).unwrap();
    tracker.put_note(&held(&id), &id, "Started.", None).unwrap();
    assert_eq!(get(fresh(fixture), &id).revision, before);
}

pub fn relabelling_is_safe_to_repeat(fixture: Fixture<'_>) {
    let id = ready(fixture, "Labelled");
    let tracker = fixture.tracker();
    tracker.relabel(&held(&id), &id, &names(&["keep", "repo:old"]), &[]).unwrap();
    for _ in 0..2 {
        tracker.relabel(&held(&id), &id, &names(&["repo:new"]), &names(&["repo:old", "absent"])).unwrap();
    }
    let item = get(tracker, &id);
    let count = |name: &str| item.labels.iter().filter(|label| *label == name).count();
    assert_eq!(["keep", "repo:new", "repo:old"].map(count), [1, 1, 0], "{item:?}");
    assert_eq!(item.role, Role::Ready);
    assert!(tracker.labels().unwrap().contains(&"repo:new".into()));
}

pub fn defining_a_label_is_safe_to_repeat(fixture: Fixture<'_>) {
    let id = ready(fixture, "Labelled");
    let tracker = fixture.tracker();
    for colour in ["00ff00", "ff0000"] {
        tracker
            .define_label(&Label { name: "triage".into(), colour: colour.into(), description: "New".into() })
            .unwrap();
    }
    tracker.relabel(&held(&id), &id, &names(&["triage"]), &[]).unwrap();
    assert_eq!(tracker.labels().unwrap().iter().filter(|label| *label == "triage").count(), 1);
}

pub fn a_note_is_posted_and_then_rewritten_in_place(fixture: Fixture<'_>) {
    let id = ready(fixture, "Noted");
    let tracker = fixture.tracker();
    assert_eq!(history(tracker, &id).comments, []);
    tracker.put_note(&held(&id), &id, "First.", None).unwrap();
    let note = history(tracker, &id).comments.remove(0);
    assert!(note.author.is_us, "{note:?}");
    assert_eq!(note.body.trim(), "First.");
    for _ in 0..2 {
        tracker.put_note(&held(&id), &id, "Second.", Some(&note.id)).unwrap();
    }
    let comments = history(tracker, &id).comments;
    assert_eq!(comments.iter().map(|c| (&c.id, c.body.trim())).collect::<Vec<_>>(), [(&note.id, "Second.")]);
}

pub fn a_note_keeps_awkward_text(fixture: Fixture<'_>) {
    let id = ready(fixture, "Noted");
    let tracker = fixture.tracker();
    tracker.put_note(&held(&id), &id, &awkward_body(), None).unwrap();
    assert_awkward(&history(tracker, &id).comments[0].body);
}

pub fn a_long_note_keeps_its_first_and_last_lines(fixture: Fixture<'_>) {
    let id = ready(fixture, "Noted");
    let tracker = fixture.tracker();
    let text = format!("First line\n\n{}\n\nLast line", "Très long. ".repeat(30_000));
    tracker.put_note(&held(&id), &id, &text, None).unwrap();
    let body = history(tracker, &id).comments.remove(0).body;
    assert_eq!((body.lines().next(), body.trim_end().lines().next_back()), (Some("First line"), Some("Last line")));
}

pub fn closing_is_safe_to_repeat(fixture: Fixture<'_>) {
    let id = ready(fixture, "Finished");
    let tracker = fixture.tracker();
    tracker.set_role(&held(&id), &id, &Role::Claimed).unwrap();
    assert_eq!(listed(tracker, &Role::WORKING).len(), 1);
    for _ in 0..2 {
        tracker.close(&held(&id), &id, "Merged.").unwrap();
        assert_eq!(get(tracker, &id).role, Role::Closed);
    }
    assert_eq!(listed(tracker, &Role::WORKING), []);
}

pub fn closing_leaves_a_dropped_item_dropped(fixture: Fixture<'_>) {
    let id = ready(fixture, "Not planned");
    fixture.close(&id, &Role::Dropped);
    fresh(fixture).close(&held(&id), &id, "Merged.").unwrap();
    assert_eq!(get(fresh(fixture), &id).role, Role::Dropped);
}

pub fn dropping_is_safe_to_repeat_and_leaves_a_finished_item_finished(fixture: Fixture<'_>) {
    let id = ready(fixture, "Not planned");
    let finished = ready(fixture, "Finished");
    fixture.close(&finished, &Role::Closed);
    let tracker = fresh(fixture);
    assert!(tracker.close_as_dropped(&lost(&id), &id, "Late.").is_err());
    assert_eq!(get(tracker, &id).role, Role::Ready);
    for _ in 0..2 {
        tracker.close_as_dropped(&held(&id), &id, "Not needed.").unwrap();
        assert_eq!(get(tracker, &id).role, Role::Dropped);
    }
    tracker.close_as_dropped(&held(&finished), &finished, "Not needed.").unwrap();
    assert_eq!(get(fresh(fixture), &finished).role, Role::Closed);
    assert_eq!(listed(tracker, &Role::WORKING), []);
}

pub fn linking_is_safe_to_repeat(fixture: Fixture<'_>) {
    let id = ready(fixture, "Waits");
    let blocker = ready(fixture, "Goes first");
    let tracker = fixture.tracker();
    assert_eq!(blockers(tracker, &id), []);
    for _ in 0..2 {
        tracker.link(&held(&id), &id, &blocker).unwrap();
    }
    assert_eq!(blockers(tracker, &blocker), []);
    assert_eq!(blockers(tracker, &id), [blocker]);
}

pub fn closed_blockers_are_still_listed(fixture: Fixture<'_>) {
    let id = ready(fixture, "Waits");
    let blocker = ready(fixture, "Goes first");
    fixture.tracker().link(&held(&id), &id, &blocker).unwrap();
    // As a tick reads it: from the listing, in which the waiting item itself has not changed.
    let read = || {
        let tracker = fresh(fixture);
        let item = tracker.list(&Role::WORKING).unwrap().items.into_iter().find(|item| item.id == id).unwrap();
        let found = tracker.blockers(&item).unwrap().remove(0);
        (found.id, found.role)
    };
    assert_eq!(read(), (blocker.clone(), Ok(Role::Ready)));
    fixture.close(&blocker, &Role::Closed);
    assert_eq!(read(), (blocker, Ok(Role::Closed)));
}

pub fn a_lost_lease_writes_nothing(fixture: Fixture<'_>) {
    let id = ready(fixture, "Taken over");
    let other = ready(fixture, "Other");
    let tracker = fixture.tracker();
    let lost = lost(&id);
    assert!(tracker.relabel(&lost, &id, &names(&["late"]), &[]).is_err());
    assert!(tracker.link(&lost, &id, &other).is_err());
    assert!(tracker.close(&lost, &id, "Merged.").is_err());
    if !tracker.capabilities().derives_role {
        assert!(tracker.set_role(&lost, &id, &Role::Claimed).is_err());
        assert!(tracker.put_note(&lost, &id, "Late.", None).is_err());
    }
    let item = get(fresh(fixture), &id);
    assert_eq!(item.role, Role::Ready, "{item:?}");
    assert!(!item.has_label("late"), "{item:?}");
    assert_eq!((blockers(tracker, &id), history(tracker, &id).comments), (vec![], vec![]));
}
