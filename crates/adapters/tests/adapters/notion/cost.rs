//! What a tick costs, and how soon it sees a change.

use super::*;

/// With a blocked PRD of three blocks that has been quiet for a while.
fn settled() -> (Fixture, ItemId) {
    let fixture = Fixture::new();
    let id = fixture.file("Exports", "First.\nSecond.\nThird.", PrdRole::Blocked);
    fixture.ask(&id, Some("First"), "Why?").unwrap();
    fixture.tick(0);
    fixture.tick(60);
    (fixture, id)
}

#[test]
fn an_unchanged_tick_is_one_request() {
    let (fixture, _) = settled();
    assert_eq!([fixture.tick(30), fixture.tick(30)], [(1, 1); 2]);
    // The query, the page, its text twice, and the comments of the page and of one block.
    assert_eq!(fixture.tick(240), (1, 6));
}

#[test]
fn a_comment_is_seen_within_five_minutes_or_at_a_direct_read() {
    let (fixture, id) = settled();
    fixture.notion.reply(id.as_str(), Actor::Colleague, "Why?", "Because.");
    fixture.comment_inline(&id, "Second", "And here.");
    assert_eq!([fixture.tick(200).0, fixture.tick(100).0], [1, 3]);
    fixture.comment(&id, "One more.");
    assert_eq!(fixture.history(&id).comments.len(), 4);
}

#[test]
fn a_new_thread_on_a_whole_block_is_seen_within_an_hour() {
    let (fixture, id) = settled();
    fixture.notion.comment_on_block(id.as_str(), Actor::Colleague, "Third", "Here.");
    assert_eq!(fixture.tick(3600).0, 2);
}

#[test]
fn an_edit_that_leaves_the_edit_time_alone_is_seen() {
    let fixture = Fixture::new();
    let id = fixture.ready("Old.");
    fixture.tick(0);
    fixture.notion.workspace().expect(id.as_str()).blocks[0].line = "New.".into();
    fixture.tick(61);
    assert_eq!(
        fixture.source.document(&fixture.source.list(&PrdRole::WORKING).unwrap().0[0]).unwrap().markdown,
        "New."
    );
}

#[test]
fn our_own_change_of_role_does_not_ask_every_block_again() {
    let (fixture, id) = settled();
    fixture.source.set_role(&held(&id), &id, PrdRole::InReview).unwrap();
    fixture.tick(30);
    assert_eq!(fixture.notion.server.count("GET /v1/comments"), 2);
}

#[test]
fn a_search_reads_an_old_page_once_across_processes() {
    let (mut fixture, id) = settled();
    fixture.tick(3600);
    assert_eq!(fixture.source.find("Third").unwrap().len(), 1);
    fixture.restart();
    fixture.notion.server.take_log();
    assert_eq!((fixture.source.find("Third").unwrap().len(), fixture.notion.server.count("GET /v1/pages/**")), (1, 0));
    fixture.edit(&id, "Third", "Last");
    assert_eq!(fixture.source.find("Third").unwrap(), []);
}

#[test]
fn a_long_page_is_read_at_the_pace_that_notion_allows() {
    use shiftwork_lease::Clock;
    let fixture = Fixture::new();
    fixture.ready(&"Text.\n".repeat(90));
    let (_, requests) = fixture.tick(0);
    assert!(requests > 90);
    assert!(fixture.clock.uptime().as_secs() >= (requests as u64 - 60) / 3);
}
