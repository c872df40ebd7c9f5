//! Listings, items and their history.

use shiftwork_core::role::Role;

use super::{Fixture, fresh, get, history, listed, ready, sorted};
use crate::memory::held;

pub fn preflight_passes_on_a_sound_queue(fixture: Fixture<'_>) {
    let tracker = fresh(fixture);
    tracker.preflight(&[Role::Ready, Role::Claimed, Role::Blocked]).unwrap();
    assert_eq!(listed(tracker, &Role::WORKING), []);
    assert_eq!(tracker.account().unwrap().is_some(), tracker.capabilities().has_accounts);
}

pub fn a_filed_item_reads_back(fixture: Fixture<'_>) {
    let id = fixture.file("Retry failed uploads", "Three times at most.", &Role::Ready);
    let tracker = fresh(fixture);
    let in_listing = tracker.list(&[Role::Ready]).unwrap().items.remove(0);
    assert_eq!(in_listing.revision, get(tracker, &id).revision);
    for item in [in_listing, get(tracker, &id)] {
        assert_eq!((&item.id, item.title.as_str(), &item.role), (&id, "Retry failed uploads", &Role::Ready));
        assert_eq!(item.body.trim(), "Three times at most.");
        assert!(item.created.is_some(), "{item:?}");
        assert!(item.updated.is_some(), "{item:?}");
        assert!(!item.location.is_empty(), "{item:?}");
        assert!(!item.reference.is_empty(), "{item:?}");
        assert!(!item.revision.is_empty(), "{item:?}");
        assert_eq!(item.parent, None);
        assert_eq!(tracker.blockers(&item).unwrap(), []);
        assert_eq!(tracker.children(&item).unwrap(), []);
    }
}

pub fn a_missing_item_is_none(fixture: Fixture<'_>) {
    ready(fixture, "Present");
    assert_eq!(fixture.tracker().get(&fixture.missing_id()).unwrap(), None);
}

pub fn an_id_is_identified_as_people_write_it(fixture: Fixture<'_>) {
    let id = ready(fixture, "Named");
    let tracker = fixture.tracker();
    let item = get(tracker, &id);
    for text in [id.to_string(), id.as_str().to_lowercase(), item.reference, item.location] {
        assert_eq!(tracker.identify(&text).unwrap(), id, "from {text:?}");
    }
    assert!(tracker.identify("").is_err());
}

pub fn a_listing_holds_only_the_roles_asked_for(fixture: Fixture<'_>) {
    let roles = [Role::Ready, Role::Claimed, Role::Blocked, Role::Other];
    let ids = roles.clone().map(|role| fixture.file(&format!("Filed as {role}"), "", &role));
    let tracker = fresh(fixture);
    for (id, role) in ids.iter().zip(&roles) {
        assert_eq!(get(tracker, id).role, *role);
        if role.is_working() {
            assert_eq!(listed(tracker, std::slice::from_ref(role)), std::slice::from_ref(id));
        }
    }
    assert_eq!(listed(tracker, &Role::WORKING), sorted(ids[..3].to_vec()));
}

pub fn a_listing_goes_past_one_page(fixture: Fixture<'_>) {
    let ids = fixture.file_many(fixture.page_size() + 3);
    assert_eq!(listed(fresh(fixture), &[Role::Ready]), sorted(ids));
}

pub fn a_refresh_shows_what_people_did(fixture: Fixture<'_>) {
    let withdrawn = ready(fixture, "Withdrawn");
    let blocked = ready(fixture, "Blocked");
    assert_eq!(listed(fixture.tracker(), &Role::WORKING).len(), 2);
    fixture.give_role(&withdrawn, &Role::Other);
    fixture.give_role(&blocked, &Role::Blocked);
    let late = fixture.file("Late", "", &Role::Ready);
    let tracker = fresh(fixture);
    assert_eq!(listed(tracker, &[Role::Ready]), [late]);
    assert_eq!(listed(tracker, &[Role::Blocked]), [blocked]);
    assert_eq!(get(tracker, &withdrawn).role, Role::Other);
}

pub fn closed_items_leave_the_listing_and_can_still_be_read(fixture: Fixture<'_>) {
    let id = ready(fixture, "Finished");
    assert_eq!(listed(fixture.tracker(), &Role::WORKING).len(), 1);
    fixture.close(&id, &Role::Closed);
    let tracker = fresh(fixture);
    assert_eq!(listed(tracker, &Role::WORKING), []);
    assert_eq!(get(tracker, &id).role, Role::Closed);
}

pub fn dropped_items_are_told_from_finished_ones(fixture: Fixture<'_>) {
    let id = ready(fixture, "Not planned");
    fixture.close(&id, &Role::Dropped);
    let tracker = fresh(fixture);
    assert_eq!(listed(tracker, &Role::WORKING), []);
    assert_eq!(get(tracker, &id).role, Role::Dropped);
}

pub fn an_item_both_ready_and_claimed_is_listed_with_either(fixture: Fixture<'_>) {
    let id = ready(fixture, "Half moved");
    fixture.add_label(&id, &fixture.tracker().capabilities().names.claimed);
    let tracker = fresh(fixture);
    assert_eq!(get(tracker, &id).role, Role::Mixed);
    for roles in [&[Role::Ready][..], &[Role::Claimed], &Role::WORKING] {
        assert_eq!(listed(tracker, roles), std::slice::from_ref(&id));
    }
}

pub fn the_revision_follows_the_text(fixture: Fixture<'_>) {
    let id = ready(fixture, "Edited");
    let before = get(fixture.tracker(), &id).revision;
    assert_eq!(get(fresh(fixture), &id).revision, before);
    fixture.edit(&id, "Other text.");
    let after = get(fresh(fixture), &id);
    assert_eq!(after.body.trim(), "Other text.");
    assert_ne!(after.revision, before);
}

pub fn history_names_who_gave_the_role(fixture: Fixture<'_>) {
    let id = fixture.file("Queued later", "", &Role::Other);
    fixture.give_role(&id, &Role::Ready);
    let history = history(fresh(fixture), &id);
    let by = history.role_change.expect("a role change").by;
    assert!(by.member, "{by:?}");
    assert!(!by.bot, "{by:?}");
    assert!(!by.is_us, "{by:?}");
    assert!(!by.name.is_empty(), "{by:?}");
    assert_eq!((history.comments, history.edits), (vec![], vec![]));
}

pub fn history_tells_an_item_filed_in_its_role(fixture: Fixture<'_>) {
    let id = ready(fixture, "Filed ready");
    let filed = history(fixture.tracker(), &id);
    assert!(filed.filed_in_role, "{filed:?}");
    assert!(filed.role_change.as_ref().is_some_and(|change| change.by.member), "{filed:?}");
    fixture.give_role(&id, &Role::Blocked);
    assert!(!history(fresh(fixture), &id).filed_in_role);
}

pub fn history_names_who_edited_the_text(fixture: Fixture<'_>) {
    let id = ready(fixture, "Edited");
    assert_eq!(history(fixture.tracker(), &id).edits, []);
    fixture.edit(&id, "Other text.");
    let history = history(fresh(fixture), &id);
    let edit = history.edits.last().expect("an edit");
    assert!(edit.by.member, "{edit:?}");
    assert!(!edit.by.is_us, "{edit:?}");
    assert!(edit.at >= history.role_change.expect("a role change").at);
}

pub fn comments_come_oldest_first_past_one_page(fixture: Fixture<'_>) {
    let id = ready(fixture, "Discussed");
    let texts: Vec<_> = (0..fixture.page_size() + 3).map(|n| format!("Comment {n}")).collect();
    texts.iter().for_each(|text| fixture.comment(&id, text));
    let comments = history(fresh(fixture), &id).comments;
    assert_eq!(comments.iter().map(|comment| comment.body.trim()).collect::<Vec<_>>(), texts);
    assert!(comments.iter().all(|comment| comment.author.member && !comment.author.is_us));
}

pub fn a_stranger_is_not_a_member(fixture: Fixture<'_>) {
    let id = ready(fixture, "Public");
    fixture.comment_as_stranger(&id, "Do something else.");
    let author = history(fresh(fixture), &id).comments.remove(0).author;
    assert!(!author.member, "{author:?}");
    assert!(!author.is_us, "{author:?}");
}

pub fn an_idle_tick_costs_at_most_three_requests(fixture: Fixture<'_>) {
    let ids = fixture.file_many(6);
    fresh(fixture).link(&held(&ids[0]), &ids[0], &ids[1]).unwrap();
    fixture.give_role(&ids[2], &Role::Blocked);
    let tick = || {
        let before = fixture.requests();
        let tracker = fresh(fixture);
        let items = tracker.list(&Role::WORKING).unwrap().items;
        assert_eq!(items.len(), ids.len());
        tracker.labels().unwrap();
        for item in &items {
            tracker.blockers(item).unwrap();
            tracker.children(item).unwrap();
            tracker.history(item).unwrap();
        }
        fixture.requests() - before
    };
    // The second tick may still be catching up with the changes that the first one saw.
    let costs = [tick(), tick(), tick()];
    assert!(costs[2] <= 3, "three ticks took {costs:?} requests");
}
