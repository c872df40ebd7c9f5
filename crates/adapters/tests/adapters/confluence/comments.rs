//! Where questions go, threads, and who wrote what.

use super::*;

#[test]
fn a_question_is_inline_where_its_passage_is_and_in_the_footer_if_that_is_refused() {
    let fixture = Fixture::new();
    let id = fixture.ready("<p>It is <strong>quick</strong>.</p>\nIt is quick, we said.");
    let ask = || fixture.source.ask(&held(&id), &id, Some("is **quick**"), "How quick?").unwrap();
    ask();
    fixture.site.server.inject("POST /wiki/api/v2/inline-comments", 1, Fault::status(400));
    ask();
    let places: Vec<_> = fixture.site.page(id.as_str()).comments.into_iter().map(|it| it.selection).collect();
    assert_eq!(places, [Some("is quick".into()), None]);
}

#[test]
fn an_inline_question_with_no_answer_is_not_posted_again_in_the_footer() {
    let fixture = Fixture::new();
    let id = fixture.ready("It is quick.");
    fixture.site.server.inject("POST /wiki/api/v2/inline-comments", 1, Fault::LoseReply);
    assert_eq!(fixture.source.ask(&held(&id), &id, Some("quick"), "How?").unwrap_err().kind, ErrorKind::OutcomeUnknown);
    assert_eq!(fixture.site.comments(id.as_str()).len(), 1);
}

#[test]
fn replies_at_any_depth_come_in_the_order_of_writing() {
    let fixture = Fixture::new();
    let id = fixture.ready("It is quick.");
    fixture.comment(&id, "One");
    fixture.comment_inline(&id, "quick", "Two");
    for (to, text) in [("One", "Three"), ("Two", "Four"), ("Three", "Five")] {
        fixture.site.reply(id.as_str(), Actor::Colleague, to, text);
    }
    let bodies: Vec<_> = fixture.history(&id).comments.into_iter().map(|comment| comment.body).collect();
    assert_eq!(bodies, ["One", "> quick\n\nTwo", "Three", "> quick\n\nFour", "Five"]);
}

#[test]
fn a_rewritten_note_keeps_its_time_and_an_inline_one_can_be_rewritten() {
    let fixture = Fixture::new();
    let id = fixture.ready("It is quick.");
    fixture.source.ask(&held(&id), &id, Some("quick"), "[lisa-repair-intake] First.").unwrap();
    let first = fixture.history(&id).comments.remove(0);
    fixture.source.put_note(&held(&id), &id, "[lisa-repair-intake] Second.", Some(&first.id)).unwrap();
    let [second] = fixture.history(&id).comments.try_into().unwrap();
    assert!(second.body.ends_with("Second."));
    assert_eq!(second.created, first.created);
    assert!(second.edited > Some(first.created));
}

#[test]
fn the_last_editor_stands_for_the_role_and_only_a_licensed_person_is_a_member() {
    let fixture = Fixture::new();
    let id = fixture.ready("Text.");
    for actor in [Actor::Stranger, Actor::App, Actor::Anonymous, Actor::Colleague] {
        fixture.site.edit(id.as_str(), actor, "Text", "Text!");
        let history = fixture.history(&id);
        let by = history.role_change.unwrap().by;
        assert_eq!((by.member, by.bot, by.is_us), (actor == Actor::Colleague, actor == Actor::App, false), "{by:?}");
        assert_eq!(history.edits[0].by, by);
    }
}
