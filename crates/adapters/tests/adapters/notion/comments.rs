//! Where questions go, the order of comments, and who wrote them.

use shiftwork_core::rules::notes::is_ours;
use shiftwork_testkit::server::Fault;

use super::*;

#[test]
fn a_question_goes_on_its_block_and_another_machine_finds_it() {
    let mut fixture = Fixture::new();
    let id = fixture.ready("Text.\n- Goals\n\t- An export is **quick** today.");
    fixture.ask(&id, Some("- An export is **quick**"), "How quick?").unwrap();
    let page = fixture.notion.page(id.as_str());
    assert_eq!(page.comments[0].parent, page.blocks[2].id);
    fixture.notion.reply(id.as_str(), Actor::Colleague, "How quick?", "A minute.");
    fixture.cx.state_dir.push("another machine");
    fixture.restart();
    assert_eq!(fixture.history(&id).comments[1].body, "> An export is quick today.\n\nA minute.");
}

#[test]
fn a_question_whose_reply_was_lost_is_posted_once_and_seen() {
    let fixture = Fixture::new();
    let id = fixture.ready("An export is quick.");
    fixture.history(&id);
    fixture.notion.server.inject("POST /v1/comments", 1, Fault::LoseReply);
    assert!(fixture.ask(&id, Some("quick"), "How quick?").is_err());
    assert_eq!(fixture.history(&id).comments.len(), 1);
}

#[test]
fn within_one_minute_an_answer_follows_the_questions_and_precedes_the_next() {
    let fixture = Fixture::new();
    let id = fixture.ready("First.\nSecond.\nThird.\nFourth.");
    let ours = || fixture.history(&id).comments.iter().map(is_ours).collect::<Vec<_>>();
    for anchor in ["First", "Second", "Third"] {
        fixture.ask(&id, Some(anchor), anchor).unwrap();
    }
    fixture.notion.reply(id.as_str(), Actor::Colleague, "First", "An answer.");
    fixture.comment(&id, "Another.");
    assert_eq!(ours(), [true, true, true, false, false]);
    fixture.ask(&id, Some("Fourth"), "And this?").unwrap();
    assert_eq!(ours(), [true, true, true, false, false, true]);
}

#[test]
fn a_note_with_more_styles_than_notion_takes_keeps_its_words() {
    let fixture = Fixture::new();
    let id = fixture.ready("Text.");
    fixture.ask(&id, None, &format!("{}{}", "**a** b ".repeat(80), "🚀".repeat(1500))).unwrap();
    let note = fixture.history(&id).comments.remove(0);
    assert!(is_ours(&note));
    assert_eq!(note.body.matches('🚀').count(), 1500);
    assert!(note.body.ends_with("fingerprint=ab12"));
}

#[test]
fn a_guest_and_an_integration_are_not_members() {
    let fixture = Fixture::new();
    let id = fixture.file("Exports", "Text.", PrdRole::Draft);
    for (actor, member, bot) in
        [(Actor::Colleague, true, false), (Actor::Stranger, false, false), (Actor::Integration, false, true)]
    {
        fixture.notion.set_status(id.as_str(), actor, "Ready");
        let by = fixture.history(&id).role_change.unwrap().by;
        assert_eq!((by.member, by.bot, by.is_us), (member, bot, false), "{by:?}");
    }
}

#[test]
fn where_users_cannot_be_listed_only_those_named_are_trusted() {
    let fixture = Fixture::with(|config| config.trust.users = vec![Actor::Colleague.id().replace('-', "")]);
    fixture.notion.workspace().may_read_users = false;
    let id = fixture.ready("Text.");
    fixture.comment_as_stranger(&id, "Me too.");
    fixture.source.preflight(&PrdRole::WORKING).unwrap();
    let history = fixture.history(&id);
    let trust = &fixture.cx.config.trust;
    assert!(trust.trusts(&history.role_change.unwrap().by));
    assert!(!trust.trusts(&history.comments[0].author));
}
