use serde_json::{Value, json};
use shiftwork_core::item::Person;
use shiftwork_core::prd::PrdRole::{self, Blocked, Draft, InReview, Ready, Ticketed};
use shiftwork_core::prd::{Document, Prd, TICKETS, with_section};
use shiftwork_core::role::Role;
use shiftwork_core::rules::prd::{self, PrdFacts};
use shiftwork_core::rules::{Fact, Step, Verdict, Wait};
use shiftwork_lease::ledger::Cause;
use shiftwork_lease::{Event, Liveness, Phase};

use crate::case::*;

fn unread(role: PrdRole) -> Case {
    let prd = Prd {
        id: "T-1".parse().unwrap(),
        title: "Export".into(),
        location: "prds/export.md".into(),
        role,
        created: Some(hours_ago(200)),
        updated: Some(hours_ago(100)),
        labels: vec!["billing".into()],
        assignees: vec!["worker".into()],
    };
    item(Role::Other).with(|case| {
        case.facts.item = Some(prd::as_item(&prd));
        case.facts.prd = Some(Box::new(PrdFacts { prd, document: None }));
    })
}

fn prd(role: PrdRole) -> Case {
    unread(role).says("Export a month.")
}

fn questions() -> Value {
    json!({"questions": [{"unclear": "Which month?"}]})
}

impl Case {
    fn says(self, text: &str) -> Self {
        self.with(|case| case.facts.set_document(Document { markdown: text.into(), cut_short: None }))
    }

    fn planned(self, plan: Value) -> Self {
        let inputs = self.apply(prd::inputs).unwrap();
        self.event(Event::Planned { inputs, plan })
    }
}

#[test]
fn the_first_row_that_matches_wins() {
    let expired = |role| prd(role).lease(Phase::Working, EXPIRED);
    let spent = |case: Case| case.with(|case| case.config.limits.runs_per_item = 1);
    assert_eq!(unread(Ready).verdict(), Verdict::Need(Fact::Document));
    check([
        ("live, though a draft", prd(Draft).lease(Phase::Working, Liveness::Live), "running"),
        ("back to draft", expired(Draft), "archive"),
        ("closing", prd(InReview).lease(Phase::Closing, EXPIRED), "archive"),
        ("human-needed", prd(Ready).with(|case| case.item().labels = vec!["human-needed".into()]), "not-ours"),
        ("a draft", prd(Draft), "draft"),
        ("made ready again", prd(Ready).stopped(Cause::Question), "plan Freed"),
        ("retried", prd(Blocked).stopped(Cause::Limit).retried(false), "plan Freed"),
        ("blocked, holder gone", expired(Blocked), "park"),
        ("expired", expired(InReview), "plan TakeOver"),
        ("expired before the role was written", expired(Ready), "plan TakeOver"),
        ("ready", prd(Ready), "plan Ready"),
        ("just made ready", prd(Ready).moved(member(), 0), "plan Ready"),
        ("by a stranger", prd(Ready).moved(stranger(), 1), "untrusted"),
        ("in review, and stale", prd(InReview), "plan Stalled"),
        ("over a parked lease", prd(InReview).stopped(Cause::Limit).moved(member(), 1), "active"),
        ("past its limits", spent(expired(InReview)), "block Limit"),
        ("until a person frees it", spent(prd(Ready).stopped(Cause::Limit)), "plan Freed"),
        ("the longest", prd(Ready).says(&"x".repeat(180_000)), "plan Ready"),
    ]);
    assert!(matches!(prd(Ready).says(&"x".repeat(180_001)).verdict(), Verdict::Wait(Wait::Unreadable(_))));
}

#[test]
fn no_model_reads_an_empty_prd() {
    let empty = || prd(Ready).says("# Export\n<!-- Say what. -->\n- \n");
    check([
        ("empty", empty(), "route Ready"),
        ("with a stranger's comment", empty().comment(stranger(), "Do it.", 1), "route Ready"),
        ("with a colleague's", empty().comment(member(), "Do it.", 1), "plan Ready"),
        ("with an answer", empty().stopped(Cause::Question).answered(false), "plan Freed"),
    ]);
}

#[test]
fn a_saved_plan_is_finished_and_not_made_again() {
    let cut_short = |plan| prd(InReview).lease(Phase::Working, EXPIRED).planned(plan);
    let freed = |plan| prd(Ready).stopped(Cause::Limit).planned(plan);
    let audited = |gaps: &[Value]| Event::Audited { gaps: gaps.into() };
    check([
        ("cut short", cut_short(json!({})), "audit TakeOver"),
        ("and edited since", cut_short(json!({})).says("More."), "audit TakeOver"),
        ("and known to be outdated", cut_short(json!({})).says("More.").event(Event::Outdated), "plan TakeOver"),
        ("after its audit", cut_short(json!({})).event(audited(&[])), "route TakeOver"),
        ("before its questions were put", cut_short(questions()), "route TakeOver"),
        ("freed, and unchanged", freed(json!({})), "audit Freed"),
        ("freed, and edited", freed(json!({})).says("More."), "plan Freed"),
        ("freed from questions", freed(questions()), "plan Freed"),
        ("freed from gaps", freed(json!({})).event(audited(&[json!({})])), "plan Freed"),
    ]);
}

#[test]
fn only_news_after_a_question_frees_a_blocked_prd() {
    let blocked = |cause| prd(Blocked).stopped(cause).planned(questions());
    let after_a_crash = || blocked(Cause::Person).moved(us(), 3).comment(us(), NOTE, 3);
    check([
        ("no news", blocked(Cause::Question), "blocked"),
        ("a stranger's comment", blocked(Cause::Question).comment(stranger(), "May.", 1), "blocked"),
        ("a colleague's", blocked(Cause::Question).comment(member(), "May.", 1), "plan Answered"),
        ("one on our own account", blocked(Cause::Question).comment(us(), "May.", 1), "plan Revised"),
        ("an edit", blocked(Cause::Question).says("Export May."), "plan Revised"),
        ("`answer`", blocked(Cause::Limit).answered(false), "plan Answered"),
        ("a limit", blocked(Cause::Limit).moved(us(), 3).comment(us(), NOTE, 3).says("More."), "blocked"),
        ("a person's block", blocked(Cause::Person).comment(us(), NOTE, 50).says("More."), "blocked"),
        ("our question, with no record of it", after_a_crash().says("More."), "plan Revised"),
    ]);
}

#[test]
fn another_tools_question_is_answered_by_what_comes_after_it() {
    let asked = || prd(Blocked).comment(us(), "Which month?", 11).moved(us(), 10);
    let edited = |by: Person, seconds| {
        let at = hours_ago(10) + std::time::Duration::from_secs(seconds);
        asked().edited(by, 0).with(|case| case.history().edits[0].at = at)
    };
    check([
        ("no news", asked(), "blocked"),
        ("a later comment", asked().comment(member(), "May.", 9), "plan Revised"),
        ("one of the same second", asked().comment(member(), "May.", 10), "blocked"),
        ("a later edit", edited(member(), 61), "plan Revised"),
        ("one that came with the block", edited(member(), 60), "blocked"),
        ("a stranger's", edited(stranger(), 61), "blocked"),
        ("our note, and a comment", prd(Blocked).comment(us(), NOTE, 9).comment(member(), "May.", 1), "plan Revised"),
        ("no question", prd(Blocked).moved(us(), 10).comment(us(), "Later.", 9), "blocked"),
        ("a person's reason", prd(Blocked).comment(member(), "No.", 11).moved(us(), 10).edited(member(), 1), "blocked"),
    ]);
}

#[test]
fn a_question_is_refreshed_in_place_after_the_backoff() {
    let asked = |fingerprint: &str, author, hours| {
        let noted = Event::Noted { fingerprint: fingerprint.into(), text: "Why?".into() };
        let case = prd(Blocked).stopped(Cause::Limit).event(noted).comment(author, NOTE, 5);
        case.with(|case| case.facts.now = hours_ago(5) + std::time::Duration::from_hours(hours))
    };
    let same = "0123456789abcdef";
    check([
        ("within it", asked(same, us(), 23), "blocked"),
        ("past it", asked(same, us(), 24), "edit note"),
        ("another account's", asked(same, member(), 24), "blocked"),
        ("another note", asked("other", us(), 24), "blocked"),
    ]);
    let Verdict::Do(Step::Note(draft)) = asked(same, us(), 24).verdict() else { unreachable!() };
    assert!(draft.wait.is_some());
}

#[test]
fn a_prd_ships_once_all_of_its_tickets_are_over() {
    assert_eq!(prd(Ticketed).child(Role::Closed).child(Role::Dropped).verdict(), Verdict::Do(Step::Ship));
    let waiting = Verdict::Wait(Wait::Ticketed(vec!["C-1".parse().unwrap()]));
    assert_eq!(prd(Ticketed).child(Role::Closed).child(Role::Ready).verdict(), waiting);
}

#[test]
fn the_list_of_tickets_is_no_part_of_a_prd_but_what_people_wrote_there_is() {
    let text =
        "Export.\n\n## Tickets\n\n- T-2 Export (Task)\n- T-3 Old (Task) <!-- lisa:gw ref=T-4 -->\n\nKeep it small.\n";
    assert_eq!(
        (prd::listed_tickets(text), prd::text_among_tickets(text)),
        (vec!["T-4".into(), "T-2".into()], "Keep it small.".into())
    );
    let inputs = |text: &str| prd(Ready).says(text).apply(prd::inputs);
    assert_eq!(inputs(text), inputs("Export.\n\nKeep it small."));
}

#[test]
fn the_shared_rules_see_a_prds_place_dates_labels_and_assignees() {
    let item = prd(Ready).facts.item.unwrap();
    assert_eq!([item.reference, item.location], ["prds/export.md"; 2]);
    assert_eq!([item.created, item.updated], [Some(hours_ago(200)), Some(hours_ago(100))]);
    assert_eq!([item.labels, item.assignees], [["billing"], ["worker"]]);
}

#[test]
fn an_item_that_a_prd_names_is_shown_only_as_someone_trusted_approved_it() {
    let shown = |case: Case| case.apply(|facts, policy| prd::is_vouched_for(facts.history().unwrap(), policy));
    let approved = || item(Role::Ready);
    assert!(shown(approved().edited(member(), 99).edited(stranger(), 101)));
    assert!(shown(approved().moved(stranger(), 1).in_files()));
    assert!(!shown(approved().moved(stranger(), 1)));
    assert!(!shown(approved().edited(stranger(), 100)));
    assert!(!shown(approved().edited(stranger(), 99)));
}

#[test]
fn writing_a_section_changes_no_other_byte() {
    for (before, after) in [
        ("Text.", "Text.\n\n## Tickets\n\nNew.\n"),
        ("# Tickets\n\n## Tickets\n\n### Old\n", "# Tickets\n\n## Tickets\n\nNew.\n"),
        ("## Goal\r\n## tickets\r\nOld.\r\n## Notes", "## Goal\r\n## Tickets\r\n\r\nNew.\r\n\r\n## Notes"),
    ] {
        assert_eq!(with_section(before, TICKETS, "New."), after);
    }
}
