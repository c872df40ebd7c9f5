//! What a period's work was worth, from the ledgers alone.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;
use shiftwork_lease::ledger::{Cause, Entry, Usage};
use shiftwork_lease::{Event, ItemId, PrNumber, Record, Subject};

use crate::summary::{LedgerSummary, Run};
use crate::wording;

/// Who spent what a PRD's dry run carried over to the day's total.
const DRY_RUN: &str = "dry run";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Merged,
    /// It was merged, and then taken out again.
    Reverted,
    /// Its pull request was closed unmerged, and it has no other.
    Rejected,
    Waiting,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Merged => "merged",
            Self::Reverted => "reverted",
            Self::Rejected => "rejected",
            Self::Waiting => "waiting",
        }
    }
}

/// One life of an item that got as far as a pull request.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    pub id: ItemId,
    pub title: String,
    pub pr: PrNumber,
    pub outcome: Outcome,
    /// When it came to that.
    pub at: Timestamp,
    #[serde(skip)]
    pub merged_at: Option<Timestamp>,
    /// Of the last run that wrote to it.
    pub agent: String,
    pub model: Option<String>,
    /// Of all its runs, also those before the period.
    #[serde(flatten)]
    pub cost: Usage,
    pub rounds: u32,
    /// It had no round of review, failed attempt or block.
    pub first_time: bool,
    pub seconds_waiting_for_people: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Totals {
    pub merged: u32,
    pub waiting: u32,
    pub rejected: u32,
    pub reverted: u32,
    /// Of the merged ones.
    pub first_time: u32,
    /// Those that ended in the period.
    pub rounds: u32,
    pub runs: u32,
    #[serde(flatten)]
    pub spent: Usage,
    /// The whole cost of the merged ones.
    pub usd_of_merged: f64,
    pub seconds_waiting_for_people: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct AgentTotals {
    pub agent: String,
    pub model: Option<String>,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DayTotals {
    pub date: Date,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Report {
    pub since: Timestamp,
    pub totals: Totals,
    pub by_agent: Vec<AgentTotals>,
    /// Only the days on which something happened, in the reader's time zone.
    pub days: Vec<DayTotals>,
    /// Those that wait, and those that came to their outcome in the period. Newest first.
    pub changes: Vec<Change>,
}

impl Totals {
    pub fn usd_per_merged(&self) -> Option<f64> {
        (self.merged > 0).then(|| self.usd_of_merged / f64::from(self.merged))
    }
}

type Agent = (String, Option<String>);

fn agent_of(run: &Run) -> Agent {
    (run.agent.clone(), run.model.clone())
}

/// The stretches in which a pull request awaited review, or the item was blocked. One that is open ends at `end`.
fn waits(entries: &[Entry], end: Timestamp) -> Vec<(Timestamp, Timestamp)> {
    let mut waits = vec![];
    let mut began = None;
    for Entry { at, event } in entries {
        match event {
            Event::Delivered { .. } | Event::Blocked(_) | Event::MergeAbandoned | Event::NotMerged(_) => {
                began = began.or(Some(*at))
            }
            Event::RunStarted { .. }
            | Event::Answered { .. }
            | Event::Retried { .. }
            | Event::Merging(_)
            | Event::Landed(_)
            | Event::Closed { .. } => waits.extend(began.take().map(|began| (began, *at))),
            _ => {}
        }
    }
    waits.extend(began.map(|began| (began, end)));
    waits
}

fn seconds((from, to): (Timestamp, Timestamp)) -> u64 {
    to.duration_since(from).as_secs().try_into().unwrap_or(0)
}

/// When each round of review was first finished.
fn rounds(entries: &[Entry]) -> Vec<Timestamp> {
    let mut seen = BTreeSet::new();
    let is_new_round = |entry: &&Entry| match &entry.event {
        Event::Finished(finished) => finished.round.as_ref().is_some_and(|round| seen.insert(round.key.clone())),
        _ => false,
    };
    entries.iter().filter(is_new_round).map(|entry| entry.at).collect()
}

/// Known before the close-out, unlike a merge on the forge's own page. One that only entered a queue has a refusal.
fn merged_by_us(summary: &LedgerSummary) -> Option<Timestamp> {
    let (at, _) = summary.merging.merge.as_ref()?;
    let is_queued = summary.merging.refused.last().is_some_and(|it| it.reason == wording::LEFT_THE_QUEUE);
    (!is_queued && summary.pushed_at <= Some(*at) && !summary.rejected).then_some(*at)
}

/// `None` if it never had a pull request.
pub fn change(record: &Record, summary: &LedgerSummary, now: Timestamp) -> Option<Change> {
    let Subject::Item(id) = &record.subject else { return None };
    let entries = record.ledger.entries();
    let last = |is_it: fn(&Event) -> bool| entries.iter().rfind(|entry| is_it(&entry.event)).map(|entry| entry.at);
    let pr = summary.closed_by.or(record.lease.pr_number)?;
    let merged_at =
        last(|it| matches!(it, Event::Landed(_))).or(last(|it| matches!(it, Event::Closed { pr: Some(_), .. })));
    let merged_at = merged_at.or(merged_by_us(summary));
    let closed_at = last(|it| matches!(it, Event::Blocked(block) if block.cause == Cause::PullClosed));
    let (outcome, at) = match (merged_at, closed_at.filter(|_| summary.rejected).or(record.lease.archived_at)) {
        (Some(_), _) if summary.reverted.is_some() => (Outcome::Reverted, last(|it| matches!(it, Event::Reverted(_)))?),
        (Some(at), _) => (Outcome::Merged, at),
        (None, Some(at)) => (Outcome::Rejected, at),
        (None, None) => (Outcome::Waiting, summary.delivered_at.unwrap_or(record.lease.claimed_at)),
    };
    let first_title = entries.iter().find_map(|entry| match &entry.event {
        Event::Finished(finished) => Some(finished.title.clone()),
        _ => None,
    });
    let (agent, model) = summary.writing_runs().next_back().map(agent_of).unwrap_or_default();
    let rounds = rounds(entries).len() as u32;
    Some(Change {
        id: id.clone(),
        title: summary.item_title.clone().or(first_title).unwrap_or_default(),
        pr,
        outcome,
        at,
        merged_at,
        agent,
        model,
        cost: summary.spent(),
        rounds,
        first_time: rounds == 0 && last(|it| matches!(it, Event::AttemptFailed { .. } | Event::Blocked(_))).is_none(),
        seconds_waiting_for_people: waits(entries, record.lease.archived_at.unwrap_or(now))
            .into_iter()
            .map(seconds)
            .sum(),
    })
}

struct Tally<'z> {
    zone: &'z TimeZone,
    totals: Totals,
    by_agent: BTreeMap<Agent, Totals>,
    days: BTreeMap<Date, Totals>,
}

impl Tally<'_> {
    /// With no time, it belongs to no one day.
    fn add(&mut self, agent: &Agent, at: Option<Timestamp>, count: impl Fn(&mut Totals)) {
        count(&mut self.totals);
        count(self.by_agent.entry(agent.clone()).or_default());
        if let Some(at) = at {
            count(self.days.entry(self.zone.to_datetime(at).date()).or_default());
        }
    }
}

impl Report {
    /// `lives` has each life of an item or an operation once.
    pub fn of<'r>(
        lives: impl IntoIterator<Item = &'r Record>,
        (since, now): (Timestamp, Timestamp),
        zone: &TimeZone,
    ) -> Self {
        let mut tally = Tally { zone, totals: Totals::default(), by_agent: BTreeMap::new(), days: BTreeMap::new() };
        let mut changes = vec![];
        for record in lives {
            let summary = LedgerSummary::of(&record.ledger);
            let entries = record.ledger.entries();
            let spend = |usage: Usage, runs: u32| {
                move |totals: &mut Totals| {
                    totals.spent = totals.spent + usage;
                    totals.runs = totals.runs.saturating_add(runs);
                }
            };
            for run in summary.runs.iter().filter(|run| run.reported >= since) {
                tally.add(&agent_of(run), Some(run.reported), spend(run.usage, 1));
            }
            // What an archive carries is that of an earlier life, which is counted itself.
            for entry in entries.iter().filter(|entry| entry.at >= since && record.lease.archived_at.is_none()) {
                if let Event::Carried { usage, runs } = entry.event {
                    tally.add(&(DRY_RUN.into(), None), Some(entry.at), spend(usage, runs));
                }
            }
            let author = summary.writing_runs().next_back().or(summary.runs.last()).map(agent_of).unwrap_or_default();
            for at in rounds(entries).into_iter().filter(|at| *at >= since) {
                tally.add(&author, Some(at), |totals| totals.rounds += 1);
            }
            if !summary.runs.is_empty() {
                let waits = waits(entries, record.lease.archived_at.unwrap_or(now));
                let waited: u64 = waits.into_iter().map(|(from, to)| seconds((from.max(since), to))).sum();
                if waited > 0 {
                    tally.add(&author, None, |totals| totals.seconds_waiting_for_people += waited);
                }
            }
            let change = change(record, &summary, now);
            let Some(change) = change.filter(|it| it.at >= since || it.outcome == Outcome::Waiting) else { continue };
            if let Some(at) = change.merged_at.filter(|at| *at >= since) {
                tally.add(&author, Some(at), |totals| {
                    totals.merged += 1;
                    totals.first_time += u32::from(change.first_time);
                    totals.usd_of_merged += change.cost.usd;
                });
            }
            match change.outcome {
                Outcome::Merged => {}
                Outcome::Reverted => tally.add(&author, Some(change.at), |totals| totals.reverted += 1),
                Outcome::Rejected => tally.add(&author, Some(change.at), |totals| totals.rejected += 1),
                Outcome::Waiting => tally.add(&author, None, |totals| totals.waiting += 1),
            }
            changes.push(change);
        }
        changes.sort_by(|one, other| other.at.cmp(&one.at).then_with(|| one.id.cmp(&other.id)));
        let by_agent = tally.by_agent.into_iter().map(|((agent, model), totals)| AgentTotals { agent, model, totals });
        let days = tally.days.into_iter().map(|(date, totals)| DayTotals { date, totals });
        Self { since, totals: tally.totals, by_agent: by_agent.collect(), days: days.collect(), changes }
    }
}
