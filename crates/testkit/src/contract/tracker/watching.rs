//! What a tick reads of the items that are in review or done, and what that costs.

use std::time::Duration;

use shiftwork_core::item::History;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::{PRODUCTION, Role};
use shiftwork_lease::ItemId;

use super::{Fixture, fresh, get, history, listed, ready, sorted};
use crate::memory::held;

const MINUTE: Duration = Duration::from_secs(60);

/// What a tick lists. A terminal state is the closed past, so only a terminal label is asked for.
fn watched(tracker: &dyn Tracker) -> Vec<Role> {
    let capabilities = tracker.capabilities();
    let done = &capabilities.names.done;
    let names = done.names().into_iter().filter(|name| capabilities.roles_are_labels || !done.is_terminal(name));
    Role::WORKING.into_iter().chain(names.map(|name| Role::Done(name.into()))).collect()
}

fn on_dev(tracker: &dyn Tracker) -> Role {
    Role::Done(tracker.capabilities().names.done.of("dev").expect("a name for dev").into())
}

fn terminal(tracker: &dyn Tracker) -> Role {
    Role::Done(tracker.capabilities().names.done.of(PRODUCTION).expect("a terminal name").into())
}

fn in_role(fixture: Fixture<'_>, role: &Role) -> ItemId {
    let id = ready(fixture, &format!("Is {role}"));
    for role in [&Role::Claimed, role] {
        fixture.tracker().set_role(&held(&id), &id, role).unwrap();
    }
    id
}

/// As a tick reads it: from the listing, with no direct read.
fn listed_history(fixture: Fixture<'_>, id: &ItemId) -> History {
    let tracker = fresh(fixture);
    let items = tracker.list(&watched(tracker)).unwrap().items;
    tracker.history(items.iter().find(|item| item.id == *id).expect("a listed item")).unwrap()
}

pub fn done_roles_list_only_open_items(fixture: Fixture<'_>) {
    let stage = on_dev(fixture.tracker());
    let waiting = ready(fixture, "Waiting");
    let [open, closed_early, closed_late] = [(); 3].map(|()| in_role(fixture, &stage));
    fixture.close(&closed_early, &Role::Closed);
    assert_eq!(listed(fresh(fixture), std::slice::from_ref(&stage)), sorted([open.clone(), closed_late.clone()]));
    fixture.close(&closed_late, &Role::Closed);
    let tracker = fresh(fixture);
    assert_eq!(listed(tracker, &watched(tracker)), sorted([waiting.clone(), open]));
    assert_eq!(listed(tracker, &Role::WORKING), [waiting]);
}

pub fn a_done_role_that_does_not_exist_has_no_items(fixture: Fixture<'_>) {
    let id = ready(fixture, "Waiting");
    let tracker = fresh(fixture);
    let unknown = Role::Done("On the moon".into());
    assert_eq!(listed(tracker, std::slice::from_ref(&unknown)), []);
    assert_eq!(listed(tracker, &[Role::Ready, unknown]), [id]);
}

pub fn a_refresh_shows_a_reopened_item_that_kept_its_done_label(fixture: Fixture<'_>) {
    let tracker = fixture.tracker();
    let terminal = terminal(tracker);
    let id = in_role(fixture, &terminal);
    tracker.close(&held(&id), &id, "Merged.").unwrap();
    fixture.wait(3 * MINUTE);
    assert_eq!(listed(fresh(fixture), &watched(tracker)), []);
    fixture.reopen(&id);
    let items = fresh(fixture).list(&watched(tracker)).unwrap().items;
    assert_eq!(items.into_iter().map(|item| (item.id, item.role)).collect::<Vec<_>>(), [(id, terminal)]);
}

pub fn a_refresh_shows_comments_and_edits_that_follow_our_own_write_at_once(fixture: Fixture<'_>) {
    let id = in_role(fixture, &Role::Review);
    // The history is cached between our write and theirs.
    let write = || {
        fixture.tracker().put_note(&held(&id), &id, "Working.", None).unwrap();
        listed_history(fixture, &id)
    };
    let theirs = || {
        let mut comments = listed_history(fixture, &id).comments;
        comments.retain(|comment| !comment.author.is_us);
        assert_eq!(comments.len(), 1, "{comments:?}");
        comments.remove(0)
    };
    write();
    fixture.comment(&id, "Use tabs.");
    let comment = theirs();
    assert_eq!(comment.body.trim(), "Use tabs.");
    write();
    fixture.edit_comment(&id, &comment.id, "Use spaces.");
    assert_eq!(theirs().body.trim(), "Use spaces.");
    assert_eq!(write().edits, []);
    fixture.edit(&id, "Other text.");
    assert_ne!(listed_history(fixture, &id).edits, []);
}

pub fn a_new_process_sees_what_happened_since_the_last(fixture: Fixture<'_>) {
    let id = in_role(fixture, &Role::Review);
    fixture.comment(&id, "Version 0.");
    let comment = || {
        let tracker = fixture.new_process();
        tracker.refresh().unwrap();
        let item = tracker.list(&watched(&*tracker)).unwrap().items.remove(0);
        tracker.history(&item).unwrap().comments.remove(0)
    };
    let first = comment();
    for (pause, text) in [(MINUTE, "Version 1."), (11 * MINUTE, "Version 2.")] {
        fixture.wait(pause);
        comment();
        fixture.edit_comment(&id, &first.id, text);
        fixture.wait(pause);
        assert_eq!(comment().body.trim(), text);
    }
}

pub fn watching_reviews_and_done_items_adds_no_request_to_an_idle_tick(fixture: Fixture<'_>) {
    let tracker = fixture.tracker();
    let elsewhere = fixture.file("Mentions the others", "", &Role::Other);
    for _ in 0..5 {
        in_role(fixture, &on_dev(tracker));
        let id = in_role(fixture, &Role::Review);
        tracker.put_note(&held(&id), &id, "In review.", None).unwrap();
        fixture.comment(&id, "Thanks.");
        fixture.comment(&elsewhere, &format!("See {}", get(tracker, &id).reference));
    }
    fixture.wait(3 * MINUTE);
    let tick = |tracker: &dyn Tracker, watching: bool| {
        tracker.refresh().unwrap();
        tracker.account().unwrap();
        tracker.labels().unwrap();
        let items = tracker.list(&if watching { watched(tracker) } else { Role::WORKING.into() }).unwrap().items;
        assert_eq!(items.len(), if watching { 10 } else { 5 });
        for item in items.iter().filter(|item| watching && item.role.is_claimed()) {
            assert_eq!(tracker.history(item).unwrap().comments.len(), 2);
        }
    };
    // Of a process that lives on, a new one a minute later, and a new one after what is kept for minutes has expired.
    let costs = |watching: bool| {
        (0..3).for_each(|_| tick(tracker, watching));
        let mut before = fixture.requests();
        [None, Some(MINUTE), Some(11 * MINUTE)].map(|pause| {
            match pause {
                None => tick(tracker, watching),
                Some(pause) => {
                    fixture.wait(pause);
                    tick(&*fixture.new_process(), watching);
                }
            }
            let after = fixture.requests();
            after - std::mem::replace(&mut before, after)
        })
    };
    let plain = costs(false);
    let watching = costs(true);
    println!("requests: {plain:?} for the working roles alone, {watching:?} when watching");
    assert!(watching[0] <= 3, "{watching:?}");
    assert!(watching.iter().zip(plain).all(|(more, less)| *more <= less), "{watching:?} against {plain:?}");
}

pub fn a_closed_item_loses_a_label_and_stays_closed(fixture: Fixture<'_>) {
    let tracker = fixture.tracker();
    let claimed = [tracker.capabilities().names.claimed.clone()];
    for role in [Role::Closed, Role::Dropped] {
        let id = in_role(fixture, &Role::Claimed);
        fixture.close(&id, &role);
        for _ in 0..2 {
            fresh(fixture).relabel(&held(&id), &id, &[], &claimed).unwrap();
        }
        let item = get(tracker, &id);
        assert!(!item.has_label(&claimed[0]), "{item:?}");
        assert_eq!(item.role, role);
    }
    assert_eq!(listed(fresh(fixture), &watched(tracker)), []);
}

pub fn a_note_on_a_closed_item_is_rewritten_and_it_stays_closed(fixture: Fixture<'_>) {
    let id = in_role(fixture, &Role::Claimed);
    let tracker = fixture.tracker();
    tracker.put_note(&held(&id), &id, "Working.", None).unwrap();
    let note = history(tracker, &id).comments.remove(0);
    fixture.close(&id, &Role::Closed);
    fresh(fixture).put_note(&held(&id), &id, "Stopped.", Some(&note.id)).unwrap();
    let comments = history(tracker, &id).comments;
    assert_eq!(comments.iter().map(|it| (&it.id, it.body.trim())).collect::<Vec<_>>(), [(&note.id, "Stopped.")]);
    assert_eq!(get(tracker, &id).role, Role::Closed);
}

pub fn an_open_item_in_a_done_role_can_be_made_ready(fixture: Fixture<'_>) {
    let tracker = fixture.tracker();
    let mut roles = vec![on_dev(tracker)];
    // A workflow need not lead back from its later states.
    if tracker.capabilities().roles_are_labels {
        roles.push(terminal(tracker));
    }
    for role in &roles {
        let id = in_role(fixture, role);
        assert_eq!(get(tracker, &id).role, *role);
        for _ in 0..2 {
            tracker.set_role(&held(&id), &id, &Role::Ready).unwrap();
        }
        let item = get(tracker, &id);
        assert_eq!(item.role, Role::Ready);
        assert!(!item.has_label(&role.to_string()), "{item:?}");
        assert_eq!(listed(tracker, std::slice::from_ref(role)), []);
    }
}
