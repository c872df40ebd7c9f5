use shiftwork_core::item::Person;
use shiftwork_core::role::Role::{self, Blocked, Claimed};
use shiftwork_core::rules::blocking::{self, Blocking};
use shiftwork_core::rules::notes::{self, NoteDraft, Signature};
use shiftwork_core::rules::{Step, Verdict};
use shiftwork_lease::ledger::{Block, Cause};
use shiftwork_lease::{Event, Liveness, Phase};

use crate::case::*;

fn question() -> Block {
    Block::new(Cause::Question, "Why?")
}

fn draft(case: &Case) -> NoteDraft {
    case.apply(|facts, policy| notes::for_block(facts, policy, &question())).unwrap()
}

#[test]
fn a_note_is_known_by_its_signature_and_author_or_by_its_whole_form_from_a_member() {
    let bot = Person { bot: true, ..stranger() };
    let is_ours = |author, body| notes::is_ours(&item(Blocked).comment(author, body, 1).history().comments[0]);
    assert!(is_ours(us(), "\\[lisa-repair-intake\\] Why?"));
    assert!(is_ours(us(), "\\[Shiftwork\\] Why? fingerprint=0"));
    assert!(is_ours(member(), NOTE));
    assert!(is_ours(bot, NOTE));
    assert!(!is_ours(stranger(), NOTE));
    assert!(!is_ours(member(), "[lisa-repair-intake] fingerprint=0"));
    assert!(!is_ours(us(), "[Shiftwork] Use blue."), "a person who shares the account addresses us");
    let trusted =
        item(Blocked).comment(stranger(), NOTE, 1).with(|case| case.config.trust.users = vec!["stranger".into()]);
    assert_eq!(trusted.apply(|facts, policy| notes::trusted_comments(facts.history().unwrap(), policy).count()), 0);
}

#[test]
fn a_note_with_either_signature_is_posted_and_is_no_answer() {
    let note = NoteDraft::new("Why?".into(), "0123456789abcdef".into());
    for signature in Signature::ALL {
        let text = note.text(signature, Default::default());
        for author in [us(), member()] {
            let mut case = item(Blocked).comment(author, &text, 1);
            assert!(note.is_posted(case.history()), "{text}");
            let answers = case.apply(|facts, policy| notes::trusted_comments(facts.history().unwrap(), policy).count());
            assert_eq!(answers, 0, "{text}");
        }
    }
}

#[test]
fn a_note_is_posted_if_it_is_our_last_and_was_ever_posted_if_it_is_any_of_ours() {
    let note = NoteDraft::new("Why?".into(), "0123456789abcdef".into());
    let seen = |mut case: Case| (note.is_posted(case.history()), notes::was_ever_posted(&note, case.history()));
    let other = NOTE.replace("abcdef", "fedcba");
    assert_eq!(seen(item(Blocked).comment(us(), NOTE, 2)), (true, true));
    assert_eq!(seen(item(Blocked).comment(us(), NOTE, 2).comment(us(), &other, 1)), (false, true));
    assert_eq!(seen(item(Blocked).comment(stranger(), NOTE, 2).comment(us(), &other, 1)), (false, false));
}

#[test]
fn a_new_run_or_answer_makes_a_new_note_and_research_does_not() {
    let stopped = || item(Blocked).stopped(Cause::Question);
    let is_new = |case: Case| draft(&case).fingerprint != draft(&stopped()).fingerprint;
    assert!(is_new(stopped().ran("implement")));
    assert!(is_new(stopped().comment(member(), "Hm.", 1)));
    assert!(!is_new(stopped().ran("clarify")));
    for case in [stopped(), stopped().noted(25)] {
        assert!(matches!(case.verdict(), Verdict::Do(Step::Note(due)) if due.wait.is_some()));
    }
}

#[test]
fn an_answer_comes_after_the_question() {
    let asked = || item(Blocked).stopped(Cause::Question).noted(4);
    let earlier = || item(Blocked).stopped(Cause::Question).comment(member(), "Hm.", 4).comment(us(), NOTE, 4).noted(4);
    let same_text = |case: Case| case.with(|case| case.item().revision = "first".into());
    check([
        ("in the same second, below it", asked().comment(member(), "Blue.", 4), "work Answered"),
        ("above it", earlier(), "blocked"),
        (
            "and edited since",
            earlier().with(|case| case.history().comments[0].edited = Some(hours_ago(3))),
            "work Answered",
        ),
        ("an edit of the same second", asked().edited(member(), 4), "blocked"),
        ("a stranger's edit", asked().edited(stranger(), 1), "blocked"),
        ("an edit that the last run had", same_text(asked().edited(member(), 1)), "blocked"),
    ]);
}

#[test]
fn a_change_of_role_is_ours_if_our_note_came_with_it() {
    let answered =
        |mover, author, body| item(Blocked).moved(mover, 3).comment(author, body, 3).comment(member(), "Blue.", 1);
    let renamed = Person { name: "Worker".into(), ..us() };
    check([
        ("our account, under either name", answered(renamed, us(), NOTE), "work Answered"),
        ("another machine's", answered(member(), member(), NOTE), "work Answered"),
        ("a colleague moved it", answered(member(), us(), NOTE), "blocked"),
        ("it is no note", answered(us(), us(), "Wait.").comment(us(), NOTE, 2).comment(member(), "Red.", 1), "blocked"),
    ]);
}

#[test]
fn a_holder_tells_of_its_block_once_and_never_over_a_persons() {
    let next = |case: &Case, role: Role, announced| {
        case.apply(|facts, policy| blocking::next(facts, policy, &question(), &role, announced)).unwrap()
    };
    let held = item(Claimed).lease(Phase::Working, Liveness::Live);
    let begun = held.clone().event(Event::Blocking(question()));
    let told = |case: &Case| case.clone().comment(us(), &draft(case).text(Signature::Lisa, hours_ago(2)), 2);
    let answered = |case: &Case| told(case).comment(member(), "Blue.", 1);
    let table = [
        (next(&held, Role::Closed, true), Blocking::Withdrawn),
        (next(&held, Claimed, true), Blocking::Untold),
        (next(&held, Blocked, true), Blocking::ByPerson),
        (next(&begun, Blocked, false), Blocking::ByPerson),
        (next(&held, Blocked, false), Blocking::Untold),
        (next(&item(Blocked).stopped(Cause::Ambiguity), Blocked, true), Blocking::Untold),
        (next(&told(&held), Blocked, true), Blocking::Told),
        (next(&answered(&begun), Blocked, false), Blocking::Told),
        (next(&answered(&begun).moved(us(), 1), Blocked, false), Blocking::Told),
        (next(&answered(&begun).moved(member(), 1), Blocked, false), Blocking::ByPerson),
        (next(&told(&begun).moved(member(), 2), Blocked, false), Blocking::ByPerson),
        (next(&answered(&held), Claimed, true), Blocking::Untold),
    ];
    for (row, (found, expected)) in table.into_iter().enumerate() {
        assert_eq!(found, expected, "row {row}");
    }
}
