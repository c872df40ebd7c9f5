//! An item as the lists show it.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use shiftwork_core::item::Item;
use shiftwork_core::report::{Change, Outcome};
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Step, Verdict, Wait};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::wording;
use shiftwork_engine::Case;
use shiftwork_lease::evidence::Evidence;
use shiftwork_lease::ledger::Usage;
use shiftwork_lease::{ItemId, Liveness, Phase};

use super::Drawing;
use crate::board::actions::item_version;
use crate::board::markdown::is_web_address;
use crate::inbox;
use crate::ui::{explain, view};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Queued,
    Working,
    InReview,
    Blocked,
    Done,
}

impl Column {
    pub const ALL: [Self; 5] = [Self::Queued, Self::Working, Self::InReview, Self::Blocked, Self::Done];

    /// An item is working only while someone is at work on it.
    pub fn of(case: &Case) -> Self {
        match (&case.judged.verdict, case.judged.facts.phase(), &case.role) {
            (Verdict::Wait(Wait::Running { .. }), ..) => Self::Working,
            (Verdict::Do(Step::CloseOut(_)), ..) | (_, None, Role::Closed | Role::Dropped | Role::Done(_)) => {
                Self::Done
            }
            (Verdict::Do(step), ..) if step.start().is_some() => Self::Queued,
            (_, _, Role::Blocked) | (_, Some(Phase::Blocked), Role::Claimed) => Self::Blocked,
            (_, Some(Phase::AwaitingReview | Phase::Responding), _) => Self::InReview,
            (_, None, Role::Claimed | Role::Review) => Self::Working,
            _ => Self::Queued,
        }
    }

    /// Its word in an address and in the style sheet.
    pub fn key(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Working => "working",
            Self::InReview => "in-review",
            Self::Blocked => "blocked",
            Self::Done => "done",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "Queued",
            Self::Working => "Working",
            Self::InReview => "In review",
            Self::Blocked => "Blocked",
            Self::Done => "Done",
        }
    }
}

pub fn link(id: &ItemId) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    format!("/item/{}", utf8_percent_encode(id.as_str(), ESCAPED))
}

pub fn web(address: Option<&String>) -> Option<&String> {
    address.filter(|address| is_web_address(address))
}

fn spend(usage: Usage) -> Option<String> {
    (usage != Usage::default()).then(|| wording::usage(usage))
}

pub fn evidence(evidence: &Evidence, is_outdated: bool) -> Value {
    let mut shown = view::evidence(evidence, is_outdated);
    shown["heading"] = json!(wording::evidence_heading(evidence));
    shown["lines"] = json!(wording::evidence_lines(evidence));
    shown
}

impl Drawing<'_> {
    pub(super) fn card(&self, case: &Case) -> Value {
        let facts = &case.judged.facts;
        let engine = self.board.engine();
        let held = facts.lease.as_ref().filter(|leased| leased.liveness != Liveness::Parked);
        let mut card = view::case(case);
        card["link"] = json!(link(&facts.id));
        card["tone"] = json!(Column::of(case).key());
        card["lease"] = json!(held.map(|leased| view::liveness(&leased.lease, leased.liveness, facts.now)));
        card["stage"] = json!(explain::stage(case));
        card["next"] = json!(explain::next(case, engine.config()));
        card["spend"] = json!(facts.summary().map(LedgerSummary::spent).and_then(spend));
        card["review_link"] = json!(inbox::open_pull(case).map(|pull| format!("/review/{}", pull.number)));
        card["takes_answer"] = json!(inbox::takes_answer(case));
        card["version"] = json!(item_version(case));
        card
    }

    pub(super) fn change_card(&self, change: &Change) -> Value {
        let outcome = change.outcome.as_str();
        json!({
            "id": change.id,
            "link": link(&change.id),
            "title": change.title,
            "verdict": outcome,
            "tone": if change.outcome == Outcome::Merged { Column::Done } else { Column::Blocked }.key(),
            "reason": format!("pull request #{} was {outcome} on {}", change.pr, self.time(change.at)),
            "spend": spend(change.cost),
        })
    }
}

pub fn draft_card(item: &Item) -> Value {
    let tone = Column::Queued.key();
    json!({"id": item.id, "link": link(&item.id), "title": item.title, "verdict": "draft", "tone": tone})
}
