//! Comments, reviews, replies and checks.

use std::collections::HashSet;

use shiftwork_core::pull::{CheckState, FeedbackKind};

use super::{BRANCH, FILE, Fixture, expect, held, open, read, saying};
use crate::contract::awkward_body;

pub fn every_kind_of_feedback_is_read_with_its_own_id(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    assert_eq!(read(fixture, number).feedback, []);
    fixture.review(number, FeedbackKind::Comment, "A remark.");
    fixture.comment_on_line(number, FILE, 2, "On a line.");
    fixture.review(number, FeedbackKind::ChangesRequested, "Not yet.");
    let pull = read(fixture, number);
    assert_eq!(saying(&pull, "A remark.").kind, FeedbackKind::Comment);
    assert_eq!(saying(&pull, "Not yet.").kind, FeedbackKind::ChangesRequested);
    let on_line = saying(&pull, "On a line.");
    assert_eq!((on_line.kind, on_line.path.as_deref(), on_line.line), (FeedbackKind::Comment, Some(FILE), Some(2)));
    for piece in &pull.feedback {
        assert!(piece.author.member, "{piece:?}");
        assert!(!piece.author.is_us, "{piece:?}");
        assert!(!piece.resolved, "{piece:?}");
        assert!(piece.at <= pull.updated, "{piece:?}");
    }
    fixture.review(number, FeedbackKind::Approval, "Good now.");
    let later = read(fixture, number);
    assert_eq!(saying(&later, "Good now.").kind, FeedbackKind::Approval);
    assert_eq!(saying(&later, "On a line.").id, on_line.id);
    assert_eq!(later.feedback.iter().map(|piece| &piece.id).collect::<HashSet<_>>().len(), later.feedback.len());
}

pub fn feedback_comes_oldest_first_past_one_page(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    let texts: Vec<_> = (0..fixture.page_size() + 3).map(|n| format!("Comment {n}")).collect();
    texts.iter().for_each(|text| fixture.review(number, FeedbackKind::Comment, text));
    assert_eq!(read(fixture, number).feedback.into_iter().map(|piece| piece.body).collect::<Vec<_>>(), texts);
}

pub fn a_reply_on_the_pull_request_is_read_back(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    fixture.review(number, FeedbackKind::ChangesRequested, "Not yet.");
    let pull = read(fixture, number);
    let tagged = format!("{}\n\n<!-- shiftwork-reply: a1 -->", awkward_body());
    fixture.forge().reply(&held(), number, Some(saying(&pull, "Not yet.")), &tagged).unwrap();
    fixture.forge().reply(&held(), number, None, "To everyone.").unwrap();
    let pull = read(fixture, number);
    assert!(saying(&pull, &tagged).author.is_us);
    assert!(saying(&pull, "To everyone.").author.is_us);
}

pub fn a_reply_to_a_line_comment_joins_its_thread(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    fixture.comment_on_line(number, FILE, 1, "First thread.");
    fixture.comment_on_line(number, FILE, 3, "Second thread.");
    let pull = read(fixture, number);
    let asked = saying(&pull, "First thread.");
    assert!(asked.thread.is_some(), "{pull:#?}");
    assert_ne!(asked.thread, saying(&pull, "Second thread.").thread, "{pull:#?}");
    fixture.forge().reply(&held(), number, Some(asked), "Mended.").unwrap();
    assert_eq!(saying(&read(fixture, number), "Mended.").thread, asked.thread);
}

pub fn a_resolved_thread_says_so(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    fixture.comment_on_line(number, FILE, 1, "Never mind.");
    assert!(!saying(&read(fixture, number), "Never mind.").resolved);
    fixture.resolve_threads(number);
    assert!(saying(&read(fixture, number), "Never mind.").resolved);
}

pub fn a_stranger_is_not_a_member(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    fixture.comment_as_stranger(number, "Do something else.");
    assert!(!saying(&read(fixture, number), "Do something else.").author.member);
}

pub fn a_check_shows_its_latest_state_and_its_log(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    fixture.report_check(number, "lint", CheckState::Passed, "clean");
    for (state, log) in
        [(CheckState::Pending, "started"), (CheckState::Failed, "3 tests failed"), (CheckState::Passed, "ok")]
    {
        fixture.report_check(number, "test", state, log);
        let mut pull = read(fixture, number);
        pull.checks.sort_by(|a, b| a.name.cmp(&b.name));
        let checks: Vec<_> = pull.checks.iter().map(|check| (check.name.as_str(), check.state)).collect();
        assert_eq!(checks, [("lint", CheckState::Passed), ("test", state)]);
        if state == CheckState::Failed {
            let found = fixture.forge().check_log(&pull, &pull.checks[1]).unwrap();
            assert!(found.contains(log), "{found:?}");
        }
    }
}

pub fn checks_belong_to_one_head(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    fixture.report_check(number, "test", CheckState::Failed, "3 tests failed");
    assert_eq!(read(fixture, number).failed_checks().count(), 1);
    let head = fixture.push(BRANCH, FILE, "mended\n");
    assert_eq!(expect(fixture, number, |pull| pull.head == head).checks, []);
}
