//! The shapes that several commands share.

use comfy_table::{Table, presets};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use shiftwork_core::item::{Priority, Problem};
use shiftwork_core::pull::FeedbackKind;
use shiftwork_core::rules::approval::ReviewState;
use shiftwork_core::text::{one_line, roughly};
use shiftwork_core::wording::{self, Explanation};
use shiftwork_core::{Error, ErrorKind};
use shiftwork_engine::Case;
use shiftwork_lease::evidence::Evidence;
use shiftwork_lease::ledger::Activity;
use shiftwork_lease::{Expiry, ItemId, Lease, Liveness, Phase, PrNumber};

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| one_line(&cell, 110))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// Later lines line up under the first.
pub fn indented(text: &str, by: usize) -> String {
    text.trim().replace('\n', &format!("\n{:by$}", ""))
}

pub fn local_time(at: Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}

pub fn title(case: &Case) -> &str {
    case.judged.facts.item.as_ref().map_or("", |item| &item.title)
}

pub fn role(case: &Case) -> String {
    if case.judged.facts.prd.is_some() { format!("PRD {}", case.role_name()) } else { case.role.to_string() }
}

pub fn feedback_verb(kind: FeedbackKind) -> &'static str {
    match kind {
        FeedbackKind::Comment => "wrote",
        FeedbackKind::ChangesRequested => "asked for changes",
        FeedbackKind::Approval => "approved",
    }
}

pub fn liveness(lease: &Lease, liveness: Liveness, now: Timestamp) -> String {
    let left = lease.expires_at.map(|at| roughly(at.duration_since(now).try_into().unwrap_or_default()));
    match liveness {
        Liveness::Parked => "no holder".into(),
        Liveness::Live => {
            format!("held by {}{}", lease.owner, left.map(|left| format!(", {left} left")).unwrap_or_default())
        }
        Liveness::Expired(Expiry::HandedBack) => format!("handed back by {}", lease.owner),
        Liveness::Expired(Expiry::WorkerDied) => "expired: its worker here has died".into(),
        Liveness::Expired(Expiry::TimedOut | Expiry::StoodStill) => {
            format!("expired: {} has not renewed it", lease.owner)
        }
    }
}

/// The evidence in a few words. It `is_outdated` if someone has pushed since.
pub fn evidence_line(evidence: &Evidence, is_outdated: bool) -> String {
    format!("{}{}", if is_outdated { "of an older commit: " } else { "" }, wording::evidence_summary(evidence))
}

/// The same in JSON. `shiftwork evidence` has the rest.
pub fn evidence(evidence: &Evidence, is_outdated: bool) -> Value {
    json!({
        "summary": evidence_line(evidence, is_outdated),
        "flags": evidence.flags.iter().map(|flag| flag.kind).collect::<Vec<_>>(),
        "new_tests": evidence.new_tests,
        "outdated": is_outdated,
    })
}

/// A case in JSON.
#[derive(Serialize)]
pub struct Entry<'a> {
    id: &'a ItemId,
    title: &'a str,
    kind: &'static str,
    role: &'static str,
    #[serde(flatten)]
    why: Explanation,
    held: bool,
    priority: Option<Priority>,
    location: Option<&'a str>,
    parent: Option<&'a ItemId>,
    phase: Option<Phase>,
    owner: Option<&'a str>,
    pr: Option<PrNumber>,
    /// Where its open pull request stands with the reviewers.
    #[serde(skip_serializing_if = "Option::is_none")]
    review: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    activity: Option<&'a Activity>,
}

pub fn entry(case: &Case) -> Entry<'_> {
    let facts = &case.judged.facts;
    let item = facts.item.as_ref();
    let lease = facts.lease.as_ref().map(|facts| &facts.lease);
    Entry {
        id: &facts.id,
        title: title(case),
        kind: if facts.prd.is_some() { "prd" } else { "build" },
        role: case.role_name(),
        why: case.explain(),
        held: case.hold.is_some(),
        priority: item.map(|item| item.priority),
        location: item.map(|item| &*item.location),
        parent: item.and_then(|item| item.parent.as_ref()),
        phase: lease.map(|lease| lease.phase),
        owner: lease.map(|lease| &*lease.owner),
        pr: lease.and_then(|lease| lease.pr_number),
        review: case.review.as_deref().map(ReviewState::as_str),
        evidence: case.evidence().map(|found| evidence(found, case.unproven_head().is_some())),
        activity: case.activity.as_deref(),
    }
}

pub fn case(case: &Case) -> Value {
    json!(entry(case))
}

pub fn problem(problem: &Problem) -> Value {
    json!({"id": problem.name, "reason": problem.error.message, "next": problem.error.hint})
}

pub fn error(error: &Error) -> Value {
    let kind = match error.kind {
        ErrorKind::Auth => "auth",
        ErrorKind::RateLimited => "rate-limited",
        ErrorKind::NotFound => "not-found",
        ErrorKind::Misconfigured => "misconfigured",
        ErrorKind::Transient => "transient",
        ErrorKind::OutcomeUnknown => "outcome-unknown",
        ErrorKind::NotMine(_) => "not-mine",
        ErrorKind::Failed => "failed",
    };
    json!({"kind": kind, "message": error.message, "hint": error.hint})
}
