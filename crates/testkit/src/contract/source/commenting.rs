//! People's comments, and Shiftwork's questions and notes.

use shiftwork_core::item::Comment;
use shiftwork_core::rules::notes::is_ours;

use super::{FINGERPRINT, Fixture, PASSAGES, comments, fresh, note, ready};
use crate::contract::{assert_awkward, awkward_body};
use crate::memory::held;

#[track_caller]
fn assert_note(comment: &Comment, words: &str) {
    assert!(is_ours(comment), "{comment:?}");
    assert!(comment.body.contains(words), "{comment:?}");
    let last = comment.body.trim_end().lines().next_back().unwrap();
    assert!(last.contains(&format!("fingerprint={FINGERPRINT}")), "{comment:?}");
}

pub fn comments_come_oldest_first_past_one_page(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let texts: Vec<_> = (0..=fixture.page_size()).map(|n| format!("Comment {n}")).collect();
    texts.iter().for_each(|text| fixture.comment(&id, text));
    let comments = comments(fresh(fixture), &id);
    assert_eq!(comments.iter().map(|comment| comment.body.trim()).collect::<Vec<_>>(), texts);
    assert!(comments.iter().all(|comment| comment.author.member && !comment.author.is_us), "{comments:?}");
}

pub fn a_stranger_is_not_a_member(fixture: Fixture<'_>) {
    let id = ready(fixture);
    fixture.comment_as_stranger(&id, &note("Not really."));
    let comment = comments(fresh(fixture), &id).remove(0);
    assert!(!comment.author.member, "{comment:?}");
    assert!(!is_ours(&comment), "{comment:?}");
}

pub fn an_inline_comment_quotes_its_passage(fixture: Fixture<'_>) {
    let id = ready(fixture);
    fixture.comment_inline(&id, PASSAGES[1], "Under a minute.");
    let body = comments(fresh(fixture), &id).remove(0).body;
    assert!(body.starts_with(&format!("> {}", PASSAGES[1])), "{body}");
    assert!(body.trim_end().ends_with("Under a minute."), "{body}");
}

pub fn questions_read_back_as_ours_wherever_they_are_anchored(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let source = fixture.source();
    let questions =
        [(Some("export is quick"), "How quick?"), (Some("is not in the text"), "Why?"), (None, "For whom?")];
    for (anchor, question) in questions {
        let quote = anchor.map(|anchor| format!("> {anchor}\n\n")).unwrap_or_default();
        let text = note(&format!("A question.\n\n{quote}{question}\n\n1. One way\n2. Another way"));
        source.ask(&held(&id), &id, anchor, &text).unwrap();
    }
    for comments in [comments(source, &id), comments(fresh(fixture), &id)] {
        assert_eq!(comments.len(), 3, "{comments:?}");
        for (_, question) in questions {
            assert_note(
                comments.iter().find(|comment| comment.body.contains(question)).expect(question),
                "Another way",
            );
        }
    }
}

pub fn an_answer_comes_after_its_question(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let source = fixture.source();
    source.ask(&held(&id), &id, Some(PASSAGES[1]), &note("How quick?")).unwrap();
    fixture.reply(&id, &comments(source, &id)[0], "Under a minute.");
    let [question, answer] = comments(fresh(fixture), &id).try_into().unwrap();
    assert_note(&question, "How quick?");
    assert!(answer.body.contains("Under a minute."), "{answer:?}");
    assert!(answer.author.member, "{answer:?}");
    assert!(!is_ours(&answer), "{answer:?}");
    assert_ne!(answer.id, question.id, "{question:?} {answer:?}");
    assert!(answer.created >= question.created, "{question:?} {answer:?}");
}

/// Posts a note, has it answered, and asks twice for it to be rewritten.
fn rewritten(fixture: Fixture<'_>) -> Comment {
    let id = ready(fixture);
    let source = fixture.source();
    source.put_note(&held(&id), &id, &note("First."), None).unwrap();
    let [posted] = comments(source, &id).try_into().unwrap();
    assert_note(&posted, "First.");
    fixture.comment(&id, "An answer.");
    for _ in 0..2 {
        source.put_note(&held(&id), &id, &note("Second."), Some(&posted.id)).unwrap();
    }
    let [note, answer] = comments(fresh(fixture), &id).try_into().unwrap();
    assert_eq!((&note.id, answer.body.trim()), (&posted.id, "An answer."));
    note
}

pub fn a_note_is_posted_and_never_doubled_by_a_rewrite(fixture: Fixture<'_>) {
    assert_note(&rewritten(fixture), "");
}

pub fn a_note_is_rewritten_in_place(fixture: Fixture<'_>) {
    assert_note(&rewritten(fixture), "Second.");
}

pub fn a_note_keeps_awkward_text(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let source = fixture.source();
    source.put_note(&held(&id), &id, &note(&awkward_body()), None).unwrap();
    let [comment] = comments(source, &id).try_into().unwrap();
    assert_note(&comment, "");
    assert_awkward(&comment.body);
}

pub fn a_long_note_keeps_its_marker_and_fingerprint(fixture: Fixture<'_>) {
    let id = ready(fixture);
    let source = fixture.source();
    source.put_note(&held(&id), &id, &note(&"Très long. ".repeat(30_000)), None).unwrap();
    let [comment] = comments(source, &id).try_into().unwrap();
    assert_note(&comment, "Très long.");
}
