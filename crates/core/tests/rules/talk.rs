use shiftwork_core::config::RespondTo;
use shiftwork_core::item::Person;
use shiftwork_core::pull::FeedbackKind::{self, Approval, ChangesRequested, Comment};
use shiftwork_core::pull::PullState::Open;
use shiftwork_core::pull::{Check, CheckState, Feedback, PullRequest};
use shiftwork_core::role::Role::{Blocked, Claimed};
use shiftwork_core::rules::{Verdict, Wait, instructions};
use shiftwork_lease::ledger::{Cause, Finished, Told};
use shiftwork_lease::{Event, Oid, Phase, PrNumber};

use crate::case::*;

const ROUND: &str = "respond NEEDS-RESPONSE";

fn said(kind: FeedbackKind, body: &str) -> Feedback {
    Feedback { id: format!("{kind:?} {body}"), kind, body: body.into(), ..feedback(member(), 1) }
}

fn on_line(kind: FeedbackKind, body: &str) -> Feedback {
    Feedback { thread: Some("a".into()), path: Some("a.rs".into()), ..said(kind, body) }
}

fn by(name: &str, piece: Feedback) -> Feedback {
    Feedback { author: Person::member(name), ..piece }
}

/// Its work was published with all that had been said by then.
fn delivered(case: Case) -> Case {
    let heard = case.apply(instructions::all).unwrap().into_iter().collect();
    let finished = Finished {
        evidence: None,
        head: Oid::new("head"),
        title: "A".into(),
        summary: "B".into(),
        round: None,
        description: None,
        remarks: vec![],
        item_title: None,
        heard,
    };
    case.event(Event::Finished(finished)).event(Event::Delivered { pr: PrNumber(7), handled: vec![] })
}

fn with_pull(change: impl FnOnce(&mut PullRequest)) -> Case {
    let case = item(Claimed).with(|case| case.item().body = "- [ ] One\n- [ ] Two".into());
    delivered(case.parked(Phase::AwaitingReview).pull(Open, change))
}

fn after<const N: usize>(feedback: [Feedback; N]) -> Case {
    with_pull(|pull| pull.feedback = feedback.into())
}

fn mentions_only(case: Case) -> Case {
    case.with(|case| case.config.review.respond_to = RespondTo::Mentions)
}

/// `round`, or where the review stands.
fn standing(case: &Case) -> &'static str {
    match case.verdict() {
        Verdict::Wait(Wait::InReview(_, state)) => state.as_str(),
        _ if case.summary() == ROUND => "round",
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn expect(expected: &str, texts: &[&str], case: impl Fn(&str) -> Case) {
    let wrong: Vec<_> =
        texts.iter().map(|text| (text, standing(&case(text)))).filter(|(_, is)| *is != expected).collect();
    assert!(wrong.is_empty(), "not `{expected}`: {wrong:#?}");
}

#[test]
fn a_comment_gets_a_round_unless_it_is_courtesy_or_for_someone_else() {
    let comment = |text: &str| after([said(Comment, text)]);
    let for_us = [
        "Please rename this.",
        "Why five retries?",
        "Looks good, but add a test.",
        "Great. Update the tests too.",
        "Thanks, fix this too",
        "@shiftwork",
        "@Worker can you and @ann sort this out?",
        "Mail ann@example.com when it fails.",
        "Use `@Override` here.",
        "> @ann what do you think?\n\nMake it ten.",
        "Bitte umbenennen.",
        "Nice:\n```\nlet a = 1;\n```",
    ];
    expect("round", &for_us, comment);
    let talk = [
        "LGTM, thanks!",
        "Looks good to me 👍",
        "🎉",
        "+1",
        "Thanks @shiftwork, nice fix!",
        "@someone can you look tomorrow?",
        "Hey @ann, please rename the old one later.",
        "What do you think, @ann?",
        "Odd. @acme/security should this be allowed?",
        "cc @ann",
        "@shiftwork-fan hello",
    ];
    expect("awaits-review", &talk, comment);
    expect("changes-requested", &["As @ann said, rename this.", "I think @ann should see this."], comment);
}

#[test]
fn a_person_who_has_approved_starts_a_round_only_on_purpose() {
    let later = |text: &str| after([said(Approval, ""), said(Comment, text)]);
    expect("ready-to-merge", &["LGTM, thanks!", "@someone can you look tomorrow?", "Merging after lunch."], later);
    expect("changes-requested", &["Oh, please rename part.txt first.", "Hold on.", "Not yet!"], later);
    expect("changes-requested", &["Bitte noch nicht mergen.", "Il y a un problème ici", "まだマージしないで"], later);
    expect("round", &["@shiftwork rename part.txt.", "@shiftwork clean the tests"], later);
    let with_approval = |text: &str| after([said(Approval, text)]);
    expect("ready-to-merge", &["", "Nice work, this reads much better.", "Tested on my laptop, works"], with_approval);
    expect("changes-requested", &["rename part.txt before the merge", "part.txt → part.md"], with_approval);
    let bot = Person { name: "linter[bot]".into(), bot: true, ..Person::default() };
    let linted = after([said(Approval, ""), Feedback { author: bot, ..on_line(Comment, "Too long.") }]);
    for (case, expected) in [
        (after([said(Approval, ""), on_line(Approval, "A nit.")]), "changes-requested"),
        (after([said(Approval, ""), on_line(Comment, "This is wrong.")]), "round"),
        (after([said(Approval, ""), said(ChangesRequested, "On second thoughts.")]), "round"),
        (after([said(Approval, ""), by("ann", said(Comment, "Add a test."))]), "round"),
        (after([said(Comment, "Please rename it first."), said(Approval, "")]), "changes-requested"),
        (after([said(Approval, "")]).comment(member(), "Wait, keep the old flag.", 1), "changes-requested"),
        (after([]).comment(member(), "Please use the helper that @carol wrote.", 1), "changes-requested"),
        (after([said(ChangesRequested, "No."), said(Approval, "")]), "ready-to-merge"),
        (after([said(Approval, "Rename it."), said(Approval, "Thanks.")]), "ready-to-merge"),
        (linted.with(|case| case.config.review.bots = vec!["linter".into()]), "ready-to-merge"),
    ] {
        assert_eq!(standing(&case), expected, "{:#?}", case.facts.pull().unwrap().unwrap().feedback);
    }
}

#[test]
fn with_mentions_only_a_mention_gets_a_round() {
    for (piece, expected) in [
        (said(Comment, "Rename this."), "awaits-review"),
        (on_line(Comment, "Rename this."), "awaits-review"),
        (said(ChangesRequested, "Rename this."), "changes-requested"),
        (on_line(Comment, "@shiftwork rename this."), "round"),
        (Feedback { author: stranger(), ..said(Comment, "@shiftwork rename this.") }, "awaits-review"),
    ] {
        assert_eq!(standing(&mentions_only(after([piece.clone()]))), expected, "{piece:?}");
    }
}

#[test]
fn ready_to_merge_takes_a_trusted_approval_of_this_change_and_nothing_in_the_way() {
    let approved = |change: fn(&mut PullRequest)| {
        standing(&with_pull(|pull| {
            pull.feedback = vec![said(Approval, "")];
            change(pull);
        }))
    };
    assert_eq!(approved(|pull| pull.feedback[0].commit = Some(pull.head.clone())), "ready-to-merge");
    assert_eq!(approved(|pull| pull.feedback[0].commit = Some(Oid::new("older"))), "awaits-review");
    assert_eq!(approved(|pull| pull.feedback[0].resolved = true), "awaits-review");
    assert_eq!(approved(|pull| pull.feedback[0].author = stranger()), "awaits-review");
    assert_eq!(approved(|pull| pull.feedback[0].thread = Some("a".into())), "awaits-review");
    assert_eq!(approved(|pull| pull.draft = true), "approved");
    assert_eq!(approved(|pull| pull.needs_approval = true), "approved");
    assert_eq!(approved(|pull| pull.checks = vec![Check { state: CheckState::Pending, ..red() }]), "approved");
    let objection = by("ann", said(ChangesRequested, "No."));
    let answered = Event::Delivered { pr: PrNumber(7), handled: vec![objection.id.clone()] };
    assert_eq!(standing(&after([said(Approval, ""), objection]).event(answered)), "awaits-review");
}

#[test]
fn what_is_said_through_the_item_during_review_starts_a_round() {
    let reads = |by: Person, body: &str| after([]).edited(by, 1).with(|case| case.item().body = body.into());
    let told = || Some(vec![Told { id: "a".into(), by: "ann".into(), text: "Use CSV.".into() }]);
    let commented = || after([]).comment(member(), "Use CSV.", 1);
    let reworded = delivered(commented()).with(|case| case.history().comments[0].body = "Use JSON.".into());
    let listed = delivered(after([]).comment(member(), "- [ ] CSV", 1));
    let ticked = listed.with(|case| case.history().comments[0].body = "- [x] CSV".into());
    check([
        ("an edit", reads(member(), "Three"), ROUND),
        ("an edit of a task file", reads(member(), "Three").in_files(), ROUND),
        ("a ticked box", reads(member(), "- [x] One\r\n- [ ] Two\n"), "in-review"),
        ("a label", after([]).with(|case| case.item().labels = vec!["ui".into()]), "in-review"),
        ("a stranger's edit", reads(stranger(), "Three"), "in-review"),
        ("that, and a comment", reads(stranger(), "Three").comment(member(), "Use CSV.", 1), "untrusted"),
        ("a comment", commented(), ROUND),
        ("one that was just made", after([]).comment(member(), "Use CSV.", 0), "settling"),
        ("one that the agent had", delivered(commented()), "in-review"),
        ("one that was edited since", reworded, ROUND),
        ("one whose box was ticked since", ticked, "in-review"),
        ("a stranger's", after([]).comment(stranger(), "@shiftwork use CSV.", 1), "in-review"),
        ("one to someone else", after([]).comment(member(), "@ann is this right?", 1), "in-review"),
        ("one by an approver", after([said(Approval, "")]).comment(member(), "Out on Monday.", 1), "in-review"),
        ("one with no mention", mentions_only(commented()), "in-review"),
        ("`tell`", mentions_only(after([])).with(|case| case.facts.told = told()), ROUND),
    ]);
}

#[test]
fn a_ledger_of_version_1_has_heard_what_came_before_its_last_run() {
    let old = || item(Claimed).parked(Phase::AwaitingReview).pull(Open, |_| ());
    let old = || old().event(Event::Delivered { pr: PrNumber(7), handled: vec![] });
    check([
        ("an older comment", old().comment(member(), "Use CSV.", 6), "in-review"),
        ("a newer one", old().comment(member(), "Use CSV.", 4), ROUND),
        ("a newer edit", old().edited(member(), 4), ROUND),
    ]);
}

#[test]
fn a_colleagues_pull_request_that_version_1_took_is_written_to_only_once_it_is_handed_over() {
    let theirs = || {
        with_pull(|pull| {
            pull.branch = "mine".into();
            pull.author = member();
            pull.feedback = vec![said(Comment, "Rename this.")];
        })
    };
    let handed_over = theirs().event(Event::Adopted { from: member().name });
    check([("as it was left", theirs(), "not-ours"), ("after `retry`", handed_over, ROUND)]);
}

#[test]
fn passing_a_question_on_is_no_answer_to_it() {
    let asked = || item(Blocked).stopped(Cause::Question).noted(3);
    let told = Some(vec![Told { id: "a".into(), by: "ann".into(), text: "Blue.".into() }]);
    let status = "[Shiftwork] Status: Blocked.\n\n`2026-06-01T00:00:00Z fingerprint=0123456789abcdef`";
    check([
        ("to someone else", asked().comment(member(), "@ann do you know?", 1), "blocked"),
        ("what they said", asked().comment(member(), "@ann says blue.", 1), "work Answered"),
        ("before the status comment", asked().comment(member(), "Blue.", 2).comment(us(), status, 1), "work Answered"),
        ("`tell`", asked().with(|case| case.facts.told = told), "work Answered"),
    ]);
}
