//! The report's tables, which the terminal, Markdown and the board share.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use shiftwork_core::config::Span;
use shiftwork_core::report::{Change, Report, Totals};
use shiftwork_core::text::{plural, roughly};
use shiftwork_core::{Error, Result, wording};

pub const DEFAULT_PERIOD: &str = "24h";

/// A duration back from `now`, or a date or a time in `zone`.
pub fn since(text: &str, now: Timestamp, zone: &TimeZone) -> Result<Timestamp> {
    let text = text.trim();
    let back = || Some(now.checked_sub(text.parse::<Span>().ok()?.0).unwrap_or(Timestamp::MIN));
    let local = || zone.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    match text.parse().ok().or_else(local).or_else(back) {
        Some(since) if since <= now => Ok(since),
        Some(_) => Err(Error::misconfigured(format!("`{text}` is in the future")).hint("Name a time that has passed.")),
        None => Err(Error::misconfigured(format!("`{text}` is no duration or date"))
            .hint("Write one like 12h, 7d, 2026-01-31 or 2026-01-31T18:00.")),
    }
}

fn dollars(usd: f64) -> String {
    format!("${:.2}", usd + 0.0)
}

fn waited(seconds: u64) -> String {
    roughly(Duration::from_secs(seconds))
}

fn agent(agent: &str, model: Option<&String>) -> String {
    model.map_or_else(|| agent.into(), |model| format!("{agent} ({model})"))
}

pub fn headline(totals: &Totals) -> Vec<String> {
    let Totals { merged, waiting, rejected, reverted, first_time, .. } = totals;
    let mut lines = vec![
        format!("{merged} merged, {waiting} waiting, {rejected} rejected and {reverted} reverted."),
        format!("{} cost {}.", plural(totals.runs as usize, "run"), wording::usage(totals.spent)),
    ];
    lines.extend(totals.usd_per_merged().map(|each| {
        format!("A merged change cost {} on average, and {first_time} of {merged} passed first time.", dollars(each))
    }));
    lines.push(format!(
        "Review took {}, and the waits for people add up to {}.",
        plural(totals.rounds as usize, "round"),
        waited(totals.seconds_waiting_for_people)
    ));
    lines
}

pub const AGENT_HEADER: [&str; 11] = [
    "Agent",
    "Merged",
    "Waiting",
    "Rejected",
    "Reverted",
    "First time",
    "Rounds",
    "Runs",
    "Spent",
    "Per merged",
    "Waited",
];

pub fn agent_rows(report: &Report) -> impl Iterator<Item = [String; 11]> {
    report.by_agent.iter().map(|row| {
        let totals = &row.totals;
        [
            agent(&row.agent, row.model.as_ref()),
            totals.merged.to_string(),
            totals.waiting.to_string(),
            totals.rejected.to_string(),
            totals.reverted.to_string(),
            totals.first_time.to_string(),
            totals.rounds.to_string(),
            totals.runs.to_string(),
            dollars(totals.spent.usd),
            totals.usd_per_merged().map(dollars).unwrap_or_default(),
            waited(totals.seconds_waiting_for_people),
        ]
    })
}

pub const CHANGE_HEADER: [&str; 8] = ["Item", "PR", "Outcome", "Cost", "Rounds", "Waited", "Agent", "Title"];

pub fn change_row(change: &Change) -> [String; 8] {
    [
        change.id.to_string(),
        format!("#{}", change.pr),
        change.outcome.as_str().into(),
        dollars(change.cost.usd),
        change.rounds.to_string(),
        waited(change.seconds_waiting_for_people),
        agent(&change.agent, change.model.as_ref()),
        change.title.clone(),
    ]
}
