//! What a tick costs, and how soon it sees each kind of change.

use std::time::Duration;

use serde_json::json;
use shiftwork_core::ErrorKind;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_testkit::linear::OTHER_TEAM;
use shiftwork_testkit::memory::held;
use shiftwork_testkit::server::{Fault, Reply};

use super::{AUDIT, Fixture, READY, id};

#[test]
fn an_hour_of_idle_ticks_on_a_large_team_fits_the_quotas() {
    let fixture = Fixture::labels();
    let keys: Vec<_> = (0..130).map(|n| fixture.ready(&format!("Item {n}"))).collect();
    keys.windows(2).take(30).for_each(|pair| fixture.fake.colleague().relate(&pair[0], "blocks", &pair[1]));
    (0..40).for_each(|n| fixture.fake.colleague().comment(&keys[0], &format!("Comment {n}")));
    (0..120).for_each(|n| fixture.fake.add_member(&format!("member{n}")));
    (0..260).for_each(|n| drop(fixture.fake.colleague().define_label(&format!("area{n}"), None, None)));
    fixture.tick();
    println!("first tick: {} requests, {} points", fixture.fake.requests(), fixture.fake.points());
    fixture.fake.server.take_log();
    for tick in 0..240 {
        fixture.clock.advance(Duration::from_secs(15));
        let before = fixture.fake.requests();
        if tick % 20 == 19 {
            assert_eq!(fixture.tick().len(), keys.len());
        } else {
            fixture.tracker.refresh().unwrap();
        }
        assert!(fixture.fake.requests() - before <= 2, "tick {tick}");
    }
    let requests = fixture.fake.requests();
    let points = fixture.fake.points();
    println!("an idle hour: {requests} requests, {points} points");
    assert!(requests <= 252, "{requests} requests, {points} points");
    assert!(points <= 175_000, "{requests} requests, {points} points");
    assert_eq!(fixture.tracker.labels().unwrap().len(), 268);
    assert!(fixture.history(&keys[0]).comments[39].author.member);
}

#[test]
fn a_new_process_starts_from_the_last_ones_cache() {
    let mut fixture = Fixture::states();
    let keys: Vec<_> = (0..25).map(|n| fixture.ready(&format!("Item {n}"))).collect();
    fixture.tick();
    fixture.clock.advance(2 * AUDIT);
    fixture.restart();
    fixture.fake.server.take_log();
    fixture.tracker.preflight(&[Role::Ready, Role::Claimed, Role::Blocked]).unwrap();
    fixture.tracker.account().unwrap();
    assert_eq!(fixture.queue(), keys);
    assert!(fixture.fake.requests() <= 3, "{}", fixture.fake.requests());

    fixture.fake.colleague().set_state(&keys[0], "Backlog");
    fixture.restart();
    assert_eq!(fixture.tracker.list(&[Role::Ready]).unwrap().items.len(), 24);
}

#[test]
fn a_damaged_cache_only_costs_requests() {
    let mut fixture = Fixture::labels();
    let key = fixture.ready("Kept");
    fixture.tick();
    for file in std::fs::read_dir(fixture.cx.state_dir.join("http")).unwrap() {
        std::fs::write(file.unwrap().path(), "{\"site\":").unwrap();
    }
    fixture.restart();
    assert_eq!(fixture.queue(), [key]);
}

#[test]
fn the_next_tick_sees_a_relation_a_comment_and_a_blocker_closing_in_another_team() {
    let fixture = Fixture::labels();
    let key = fixture.ready("Waits");
    let colleague = fixture.fake.colleague();
    let blocker = colleague.file_in(OTHER_TEAM, "Elsewhere", "", "In Progress", &[]);
    assert_eq!(fixture.blockers(&key), []);
    colleague.relate(&blocker, "related", &key);
    assert_eq!(fixture.blockers(&key), []);
    colleague.relate(&blocker, "blocks", &key);
    assert_eq!(fixture.blockers(&key), [(blocker.clone(), Role::Other)]);
    colleague.set_state(&blocker, "Done");
    assert_eq!(fixture.blockers(&key), [(blocker, Role::Closed)]);
    assert!(fixture.tracker.blockers(&fixture.listed(&key)).unwrap()[0].closed_at.is_some());

    colleague.comment(&key, "An answer.");
    assert_eq!(fixture.history(&key).comments.len(), 1);
    colleague.attach(&key, "https://forge.example/acme/web/pull/7");
    colleague.attach(&key, "https://designs.example/pull/over");
    assert_eq!(fixture.history(&key).pull_urls, ["https://forge.example/acme/web/pull/7"]);
}

#[test]
fn the_next_tick_sees_a_child_come_and_go() {
    let fixture = Fixture::states();
    let parent = fixture.ready("Parent");
    let colleague = fixture.fake.colleague();
    let child = colleague.file_in(OTHER_TEAM, "Child", "", "Backlog", &[]);
    let children = || fixture.tracker.children(&fixture.listed(&parent)).unwrap().len();
    assert_eq!(children(), 0);
    colleague.set_parent(&child, Some(&parent));
    assert_eq!(children(), 1);
    colleague.set_parent(&child, None);
    assert_eq!(children(), 0);
}

#[test]
fn the_next_tick_drops_what_was_deleted_archived_or_moved() {
    let fixture = Fixture::labels();
    let [trashed, archived, moved, kept] = ["Trashed", "Archived", "Moved", "Kept"].map(|title| fixture.ready(title));
    let colleague = fixture.fake.colleague();
    colleague.relate(&trashed, "blocks", &kept);
    assert_eq!(fixture.queue().len(), 4);
    colleague.trash(&trashed);
    colleague.archive(&archived);
    colleague.move_to(&moved, OTHER_TEAM);
    assert_eq!(fixture.queue(), [kept.as_str()]);
    assert_eq!(fixture.blockers(&kept), [(trashed.clone(), Role::Dropped)]);
    assert_eq!(fixture.tracker.get(&id(&trashed)).unwrap(), None);
    assert_eq!(fixture.get(&archived).role, Role::Dropped);
}

#[test]
fn what_leaves_no_trace_is_seen_within_five_minutes() {
    let fixture = Fixture::labels();
    let [erased, blocker, freed] = ["Erased", "Blocker", "Freed"].map(|title| fixture.ready(title));
    fixture.fake.colleague().relate(&blocker, "blocks", &freed);
    fixture.fake.colleague().define_label("repo:gone", None, None);
    assert_eq!(fixture.blockers(&freed).len(), 1);
    fixture.fake.erase(&erased);
    fixture.fake.unblock(&freed);
    fixture.fake.delete_label("repo:gone");
    fixture.fake.set_membership("colleague", false);
    fixture.clock.advance(AUDIT);
    assert_eq!(fixture.queue(), [blocker, freed.clone()]);
    assert_eq!(fixture.blockers(&freed), []);
    assert!(!fixture.tracker.labels().unwrap().contains(&"repo:gone".into()));
    assert!(!fixture.history(&freed).role_change.unwrap().by.member);
}

#[test]
fn audits_take_turns_over_a_long_queue() {
    let fixture = Fixture::labels().short_pages();
    let blocker = fixture.fake.colleague().file("Blocker", "", "Backlog", &[]);
    let keys: Vec<_> = (0..12).map(|n| fixture.ready(&format!("Item {n}"))).collect();
    fixture.fake.colleague().relate(&blocker, "blocks", &keys[1]);
    fixture.tick();
    fixture.clock.advance(AUDIT);
    assert_eq!(fixture.queue(), keys);
    // The audit's cursor names the last issue of the first page.
    fixture.fake.erase(&keys[5]);
    fixture.fake.erase(&keys[0]);
    fixture.clock.advance(AUDIT);
    assert_eq!(fixture.queue().len(), 10);
    fixture.fake.erase(&keys[2]);
    for _ in 0..2 {
        fixture.clock.advance(AUDIT);
        fixture.tick();
    }
    assert_eq!(fixture.queue().len(), 9);
}

#[test]
fn a_direct_read_is_followed_by_fresh_details() {
    let fixture = Fixture::labels();
    let key = fixture.ready("Discussed");
    fixture.fake.colleague().comment(&key, "Withdrawn.");
    fixture.tick();
    fixture.fake.delete_comments(&key);
    fixture.fake.colleague().relabel(&key, &["human-needed"], &[]);
    let item = fixture.get(&key);
    assert!(item.has_label("human-needed"), "{item:?}");
    assert_eq!(fixture.tracker.history(&item).unwrap().comments, []);
}

#[test]
fn a_burst_of_changes_hides_none_of_them() {
    for burst in [20, 90] {
        let fixture = Fixture::labels().short_pages();
        let key = fixture.ready("Quiet");
        let colleague = fixture.fake.colleague();
        fixture.tick();
        colleague.comment(&key, "An answer.");
        let late = fixture.ready("Late");
        for n in 0..burst {
            colleague.comment(&colleague.file_in(OTHER_TEAM, &format!("Noise {n}"), "", "Todo", &[READY]), "Noise.");
        }
        assert_eq!(fixture.queue(), [key.clone(), late]);
        assert_eq!(fixture.history(&key).comments.len(), 1);
    }
}

#[test]
fn a_lagging_list_neither_undoes_our_writes_nor_loses_a_change() {
    let fixture = Fixture::labels();
    let key = fixture.ready("Ours");
    fixture.tick();
    fixture.fake.colleague().retitle(&key, "Still ours");
    fixture.fake.lag_lists(true);
    fixture.tracker.set_role(&held(&id(&key)), &id(&key), &Role::Claimed).unwrap();
    let read = fixture.ready("Read directly");
    let unseen = fixture.ready("Not yet listed");
    fixture.get(&read);
    fixture.clock.advance(AUDIT);
    assert_eq!(fixture.listed(&key).role, Role::Claimed);
    assert_eq!(fixture.queue(), [key.clone(), read.clone()]);
    fixture.fake.lag_lists(false);
    assert_eq!(fixture.queue(), [key, read, unseen]);
}

#[test]
fn a_label_that_lists_do_not_show_yet_stays_on_its_issue() {
    let fixture = Fixture::labels();
    let key = fixture.ready("Held back");
    fixture.tick();
    fixture.fake.lag_lists(true);
    fixture.tracker.relabel(&held(&id(&key)), &id(&key), &["human-needed".into()], &[]).unwrap();
    fixture.clock.advance(AUDIT);
    assert!(fixture.listed(&key).has_label("human-needed"));
}

#[test]
fn a_feed_that_runs_oldest_first_is_not_relied_on() {
    let fixture = Fixture::labels();
    fixture.tick();
    let key = fixture.ready("Late");
    let feed = |nodes| json!({"nodes": nodes, "pageInfo": {"hasNextPage": false}});
    let stamps = ["2020", "2021"].map(|year| json!({"id": year, "updatedAt": format!("{year}-01-01T00:00:00Z")}));
    let mut data = json!({"comments": feed(json!(stamps))});
    ["issues", "issueLabels", "issueRelations", "attachments"].iter().for_each(|name| data[name] = feed(json!([])));
    fixture.fake.inject("RecentChanges", 1, Fault::Reply(Reply::json(200, json!({"data": data}))));
    assert_eq!(fixture.queue(), [key]);
}

#[test]
fn a_refresh_that_fails_half_way_loses_no_change() {
    let fixture = Fixture::labels().short_pages();
    let key = fixture.ready("Quiet");
    fixture.tick();
    (0..10).for_each(|n| fixture.fake.colleague().comment(&key, &format!("Comment {n}")));
    fixture.fake.inject("page: comments", 3, Fault::status(502));
    assert_eq!(fixture.tracker.refresh().unwrap_err().kind, ErrorKind::Transient);
    assert_eq!(fixture.history(&key).comments.len(), 10);
}

#[test]
fn nested_lists_are_read_to_their_ends() {
    let fixture = Fixture::states().short_pages();
    let key = fixture.ready("Crowded");
    let colleague = fixture.fake.colleague();
    for n in 0..18 {
        let other = colleague.file("Relative", "", "Backlog", &[]);
        colleague.relate(&other, "blocks", &key);
        colleague.set_parent(&other, Some(&key));
        colleague.attach(&key, &format!("https://forge.example/acme/web/pull/{n}"));
        fixture.clock.advance(AUDIT);
        colleague.edit(&key, &format!("Version {n}"));
    }
    let item = fixture.listed(&key);
    let history = fixture.history(&key);
    let children = fixture.tracker.children(&item).unwrap();
    assert_eq!([fixture.blockers(&key).len(), children.len(), history.pull_urls.len(), history.edits.len()], [18; 4]);
}
