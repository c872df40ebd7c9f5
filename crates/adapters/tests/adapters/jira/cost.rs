//! Idle ticks are cheap, and still see what changed.

use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_testkit::jira::Actor;

use super::Fixture;

/// More than two direct reads hold.
fn large() -> (Fixture, Vec<String>) {
    let fixture = Fixture::new();
    let keys = (0..230).map(|n| fixture.ready(&format!("Item {n}"))).collect();
    (fixture, keys)
}

/// The requests of a tick that asks everything about the first few items.
fn tick(fixture: &Fixture) -> usize {
    let before = fixture.jira.requests();
    let items = fixture.working().unwrap();
    fixture.tracker.account().unwrap();
    fixture.tracker.labels().unwrap();
    for item in &items {
        fixture.tracker.blockers(item).unwrap();
        fixture.tracker.children(item).unwrap();
    }
    items.iter().take(8).for_each(|item| drop(fixture.tracker.history(item).unwrap()));
    fixture.jira.requests() - before
}

#[test]
fn an_idle_tick_takes_two_requests_and_three_in_a_new_process() {
    let (mut fixture, keys) = large();
    let elsewhere = fixture.jira.file_in("OPS", Actor::Colleague, "Elsewhere", "", "Backlog");
    fixture.jira.block(&keys[0], &elsewhere);
    fixture.jira.update(&keys[1], |issue| issue.kind = "Epic");
    for parent in &keys[1..3] {
        fixture.jira.adopt(parent, &fixture.jira.file("Child", "", "Backlog"));
    }
    tick(&fixture);
    assert_eq!([(); 4].map(|()| tick(&fixture)), [2; 4]);
    for _ in 0..3 {
        fixture.restart();
        assert_eq!(tick(&fixture), 3);
    }
    assert_eq!(fixture.jira.writes(), 0);
}

#[test]
fn the_next_tick_sees_a_blocker_close_here_or_in_another_project() {
    let (fixture, keys) = large();
    let elsewhere = fixture.jira.file_in("OPS", Actor::Colleague, "Elsewhere", "", "Ready");
    let blockers = [&keys[200], &elsewhere];
    blockers.iter().for_each(|blocker| fixture.jira.block(&keys[0], blocker));
    let roles = || {
        let blockers = fixture.tracker.blockers(&fixture.listed(&keys[0])).unwrap();
        blockers.into_iter().map(|it| (it.role.unwrap(), it.closed_at.is_some())).collect::<Vec<_>>()
    };
    assert_eq!(roles(), [(Role::Ready, false), (Role::Ready, false)]);
    blockers.iter().for_each(|blocker| fixture.jira.resolve(blocker, "Done"));
    assert_eq!(roles(), [(Role::Closed, true), (Role::Closed, true)]);
}

#[test]
fn the_next_tick_sees_edits_deletions_and_moves_anywhere_in_a_large_queue() {
    let (fixture, keys) = large();
    fixture.keys();
    fixture.jira.edit(&keys[150], Actor::Colleague, "Edited.");
    fixture.jira.delete(&keys[160]);
    fixture.jira.move_to(&keys[170], "OPS");
    let items = fixture.working().unwrap();
    assert_eq!((items.len(), items[150].body.as_str()), (228, "Edited."));
}

#[test]
fn a_bulk_edit_that_keeps_the_order_is_seen_whole() {
    let (fixture, keys) = large();
    fixture.keys();
    keys.iter().for_each(|key| fixture.jira.edit(key, Actor::Colleague, "Edited."));
    assert!(fixture.working().unwrap().iter().all(|item| item.body == "Edited."));
}

#[test]
fn a_change_that_search_hides_is_seen_within_a_round_of_ticks_also_from_cron() {
    let (mut fixture, keys) = large();
    fixture.keys();
    fixture.jira.freeze_index();
    fixture.jira.set_status(&keys[205], Actor::Colleague, "Backlog");
    fixture.jira.delete(&keys[120]);
    let listed = [(); 3].map(|()| {
        fixture.restart();
        fixture.keys().len()
    });
    assert_eq!(listed[2], 228, "{listed:?}");
    tick(&fixture);
    assert_eq!(tick(&fixture), 2);
}

#[test]
fn in_a_small_queue_search_hides_only_a_newcomer() {
    let fixture = Fixture::new();
    let [withdrawn, deleted, discussed] = ["Withdrawn", "Deleted", "Discussed"].map(|title| fixture.ready(title));
    tick(&fixture);
    fixture.jira.freeze_index();
    fixture.jira.set_status(&withdrawn, Actor::Colleague, "Backlog");
    fixture.jira.delete(&deleted);
    fixture.jira.comment(&discussed, Actor::Colleague, "An answer.");
    let late = fixture.ready("Late");
    assert_eq!(fixture.keys(), [discussed.as_str()]);
    assert_eq!(fixture.tracker.history(&fixture.listed(&discussed)).unwrap().comments.len(), 1);
    fixture.jira.thaw_index();
    assert_eq!(fixture.keys(), [discussed, late]);
}

#[test]
fn our_own_writes_show_while_search_lags() {
    let fixture = Fixture::new();
    let key = fixture.jira.file("Queued by us", "", "Backlog");
    assert_eq!(fixture.keys(), [""; 0]);
    fixture.jira.freeze_index();
    fixture.set_role(&key, Role::Ready).unwrap();
    assert_eq!(fixture.tracker.list(&[Role::Ready]).unwrap().items.len(), 1);
}

#[test]
fn a_new_child_is_seen_although_its_parent_was_not_updated() {
    let fixture = Fixture::new();
    let [task, epic] = ["Task", "Epic"].map(|title| fixture.ready(title));
    fixture.jira.update(&epic, |issue| issue.kind = "Epic");
    tick(&fixture);
    fixture.jira.adopt(&task, &fixture.jira.file("Planned", "", "Backlog"));
    fixture.jira.adopt(&epic, &fixture.ready("Working"));
    for parent in [&task, &epic] {
        assert_eq!(fixture.tracker.children(&fixture.listed(parent)).unwrap().len(), 1);
    }
    // One outside the queue is found when the epic is read to be acted on.
    fixture.jira.adopt(&epic, &fixture.jira.file("Planned", "", "Backlog"));
    assert_eq!(fixture.tracker.children(&fixture.get(&epic)).unwrap().len(), 2);
}

/// The contract's fixture has short pages, which add a request to the search.
#[test]
fn watching_adds_no_request_with_pages_of_the_usual_size() {
    shiftwork_testkit::contract::tracker::watching_reviews_and_done_items_adds_no_request_to_an_idle_tick(
        &Fixture::new(),
    );
}
