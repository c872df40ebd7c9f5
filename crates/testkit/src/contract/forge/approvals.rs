//! Approvals, and what the base demands before a merge.

use shiftwork_core::pull::FeedbackKind::{Approval, ChangesRequested, Comment};
use shiftwork_core::pull::PullState;

use super::{BASE, BRANCH, FILE, Fixture, expect, open, read, saying};

pub fn an_approval_names_the_commit_that_was_approved(fixture: Fixture<'_>) {
    let opened = open(fixture);
    fixture.review(opened.number, ChangesRequested, "Not yet.");
    fixture.review(opened.number, Approval, "Good.");
    let head = fixture.push(BRANCH, FILE, "more\n");
    let pull = expect(fixture, opened.number, |pull| pull.head == head);
    assert_eq!(saying(&pull, "Good.").commit, Some(opened.head));
    assert_eq!(saying(&pull, "Not yet.").commit, None);
    assert!(!pull.needs_approval);
}

pub fn a_dismissed_approval_is_resolved(fixture: Fixture<'_>) {
    let opened = open(fixture);
    fixture.review(opened.number, Approval, "Good.");
    assert!(!saying(&read(fixture, opened.number), "Good.").resolved);
    fixture.dismiss_approvals(opened.number);
    let pull = read(fixture, opened.number);
    let approval = saying(&pull, "Good.");
    assert_eq!((approval.kind, approval.resolved, &approval.commit), (Approval, true, &Some(opened.head)));
}

pub fn a_line_comment_sent_with_an_approval_is_part_of_it(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    fixture.comment_on_line(number, FILE, 1, "Before.");
    fixture.approve_with_line_comment(number, FILE, 2, "A nit.");
    fixture.comment_on_line(number, FILE, 3, "After.");
    let pull = read(fixture, number);
    assert_eq!(["Before.", "A nit.", "After."].map(|text| saying(&pull, text).kind), [Comment, Approval, Comment]);
    let nit = saying(&pull, "A nit.");
    assert_eq!((nit.path.as_deref(), nit.line, &nit.commit), (Some(FILE), Some(2), &None));
    assert!(nit.thread.is_some(), "{nit:?}");
}

pub fn the_reviews_of_one_person_keep_their_order(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    let given = [(Approval, "1"), (ChangesRequested, "2"), (Approval, "3"), (Approval, "4"), (ChangesRequested, "5")];
    given.iter().for_each(|(kind, text)| fixture.review(number, *kind, text));
    let feedback = read(fixture, number).feedback;
    assert_eq!(feedback.iter().map(|piece| (piece.kind, piece.body.as_str())).collect::<Vec<_>>(), given);
}

pub fn approval_is_needed_while_the_base_lacks_one(fixture: Fixture<'_>) {
    fixture.require_approval();
    let opened = open(fixture);
    let number = opened.number;
    assert!(opened.needs_approval);
    fixture.review(number, Approval, "Good.");
    assert!(!read(fixture, number).needs_approval);
    fixture.dismiss_approvals(number);
    assert!(read(fixture, number).needs_approval);
    fixture.review(number, ChangesRequested, "Not yet.");
    assert!(read(fixture, number).needs_approval);
    fixture.close(number);
    assert!(!read(fixture, number).needs_approval);
}

pub fn a_branch_is_behind_a_base_that_demands_it_follow(fixture: Fixture<'_>) {
    fixture.require_up_to_date();
    let opened = open(fixture);
    assert!(!opened.behind);
    fixture.push(BASE, "other.txt", "unrelated\n");
    let pull = expect(fixture, opened.number, |pull| pull.behind);
    assert_eq!((pull.state, pull.conflicts), (PullState::Open, false));
}
