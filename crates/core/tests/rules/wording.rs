//! What people read must name the cause and the next step.

use shiftwork_core::item::Relative;
use shiftwork_core::pull::PullState::Merged;
use shiftwork_core::role::Role;
use shiftwork_core::rules::limits::Pause;
use shiftwork_core::rules::review::PrVerdict;
use shiftwork_core::rules::{Hold, Respond, Start, Step, Verdict, Wait};
use shiftwork_core::wording;
use shiftwork_lease::ledger::{Block, Cause, Part, Usage};
use shiftwork_lease::{ItemId, PrNumber};

use crate::case::*;

fn id(text: &str) -> ItemId {
    text.parse().unwrap()
}

/// The reason, `!` if it needs a person, and the next command.
fn said(verdict: Verdict, hold: Option<Hold>) -> String {
    let why = wording::explain(&id("T-1"), &verdict, hold.as_ref(), hours_ago(0));
    format!("{}{} > {}", why.reason, if why.needs_person { "!" } else { "" }, why.next.unwrap_or_default())
}

#[track_caller]
fn each_holds<const N: usize>(table: [(String, &str); N]) {
    let wrong: Vec<_> = table.iter().filter(|(text, part)| !text.contains(part)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_wait_says_what_for_and_who_can_end_it() {
    let wait = |wait| said(Verdict::Wait(wait), None);
    let behind = |role| wait(Wait::Blockers(vec![Relative { id: id("T-2"), role, closed_at: None }]));
    let container = |count| wait(Wait::Container { open: vec![id("T-2"); count], role: Role::Claimed });
    let blocked = |cause| wait(Wait::Blocked(Block::new(cause, "Why?")));
    each_holds([
        (behind(Ok(Role::Dropped)), "waits for T-2 (dropped) > shiftwork why T-2"),
        (behind(Err("403".into())), "keeps blocking: 403)!"),
        (container(0), "change its type!"),
        (container(12), "T-2, T-2 and 2 more > shiftwork why T-2"),
        (wait(Wait::Ticketed(vec![])), "none of its tickets"),
        (wait(Wait::Ticketed(vec![id("T-2")])), "such as T-2"),
        (wait(Wait::Active { since: Some(hours_ago(3)) }), "3h ago"),
        (wait(Wait::Reopened(Some(PrNumber(7)))), "pull request #7 finished it"),
        (blocked(Cause::Question), "the agent asks: Why?! > shiftwork answer T-1"),
        (blocked(Cause::Limit), "Why?! > shiftwork retry T-1"),
        (said(item(Role::Blocked).stopped(Cause::Limit).verdict(), None), "Why?! > shiftwork retry T-1"),
    ]);
}

#[test]
fn a_step_says_why_it_is_due_and_what_holds_it() {
    let round = |verdict| {
        Step::Respond(Respond { pr: PrNumber(7), verdict, start: Some(Start::Freed), agent: true, restacks: false })
    };
    let respond = |verdict| said(Verdict::Do(round(verdict)), None);
    let held = |hold| said(item(Role::Ready).verdict(), Some(hold));
    let paused = |scope: &str| {
        held(Hold::Paused(Pause { scope: scope.into(), by: "a".into(), reason: "b".into(), until: None }))
    };
    assert!(round(PrVerdict::Clean).is_intake());
    each_holds([
        (respond(PrVerdict::Conflicts), "a person freed it, and pull request #7 conflicts"),
        (respond(PrVerdict::CiFailed), "failed checks"),
        (respond(PrVerdict::NeedsResponse), "feedback"),
        (respond(PrVerdict::Behind), "behind its base > shiftwork pr-respond 7"),
        (held(Hold::Zero("usd_per_run")), "it is ready, but limits.usd_per_run is 0! > shiftwork config"),
        (paused("fleet"), "the fleet is paused: b > shiftwork resume"),
        (paused("codex-on-laptop"), "the agent codex on laptop is paused"),
    ]);
}

#[test]
fn what_is_written_for_others_names_its_item_and_closes_nothing() {
    let case = item(Role::Ready).pull(Merged, |_| ()).child(Role::Blocked).child(Role::Ready);
    let case = case.with(|case| (case.item().reference, case.item().body) = ("#4".into(), "Both halves.".into()));
    let item = case.facts.item.as_ref().unwrap();
    let pull = case.facts.pull().unwrap().unwrap();
    let children = case.facts.children().unwrap();
    let part = Part { repo: "api".into(), ..Part::default() };
    each_holds([
        (wording::pull_body(item, "Fixes #9.", &[], None), "Refs #9.\n\nRefs #4"),
        (wording::commit_message(item, "Closes #9"), "Refs #9\n\nRefs #4"),
        (wording::completion_note(pull), "Merged into main by pull request #7"),
        (wording::sibling_body(item, &part), "> Both halves."),
        (wording::narrowed(&part, std::slice::from_ref(item)), "`api`. The rest is in #4"),
        (wording::container_note(&[], Some("Epic")), "has no children"),
        (wording::container_note(&[id("T-2")], Some("Epic")), "its children: T-2"),
        (wording::roll_up_note(children, &Role::Blocked), "these children are: C-0."),
        (
            wording::block_note(&item.id, &Block::new(Cause::Limit, "Why?"), &case.capabilities),
            "Set it to `status:ready` again",
        ),
        (
            wording::blockers_note(
                &Wait::Cycle(shiftwork_core::rules::Cycle::new(vec![id("A"), id("A")])),
                hours_ago(0),
            ),
            "A -> A",
        ),
    ]);
}

#[test]
fn a_round_and_a_run_are_told_in_plain_words() {
    let case = item(Role::Claimed).pull(Merged, |_| ());
    each_holds([
        (wording::awaits_review(case.facts.pull().unwrap().unwrap()), "#7 awaits review"),
        (wording::round_title(PrVerdict::Conflicts).into(), "base"),
        (wording::round_title(PrVerdict::CiFailed).into(), "checks"),
        (wording::round_summary(false).into(), "Nothing"),
        (wording::usage(Usage { usd: 1.5, ..Usage::default() }), "$1.50"),
        (said(Verdict::Wait(Wait::Blocked(Block::new(Cause::CloseOut, "Why?"))), None), "task-close-out T-1"),
    ]);
}
