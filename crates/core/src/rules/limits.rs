//! The limits on an item, and the pauses that stop a whole fleet.

use std::collections::HashSet;
use std::ops::{Add, RangeBounds};
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_lease::ledger::{Block, Cause, RunOutcome, Usage};
use shiftwork_lease::{Event, ItemId, Ledger};

use super::review::{Assessment, PrVerdict};
use crate::config::Limits;
use crate::pattern::Regex;
use crate::pull::PullRequest;
use crate::summary::{LedgerSummary, Run};
use crate::text::{fingerprint, one_line, plural};

/// This many items that fail alike, in a row, point at the environment.
pub(super) const LIKE_FAILURES: usize = 3;

/// A time that is further ahead than this was written by a wrong clock.
pub const CLOCK_SLACK: Duration = Duration::from_hours(1);

static PARTICULARS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9a-f]{8,}|\d+").unwrap());

static CANNOT_WRITE: LazyLock<Regex> = LazyLock::new(|| {
    let inability = r"(can ?not|can.t|could ?not|couldn.t|unable to|not (allowed|permitted) to) (write|edit|create|modify|save|run)";
    Regex::new(&format!(
        r"(?i){inability}|read-only (file ?system|sandbox|work)|write (access|permission)|permission denied"
    ))
    .unwrap()
});

/// Why the item may not go on. Without `agent`, only failures count: delivering finished work costs nothing.
pub fn exhausted(summary: &LedgerSummary, limits: &Limits, agent: bool) -> Option<Block> {
    let failures = summary.allowance.failures_in_a_row;
    if failures >= limits.failed_attempts.saturating_add(summary.allowance.escalated_to.is_some().into()) {
        let last = summary.last_failure.as_deref().unwrap_or_default();
        let reason =
            format!("{} in a row (limits.failed_attempts): {last}", plural(failures as usize, "failed attempt"));
        return Some(Block::new(Cause::Failures, reason));
    }
    let runs = summary.counted_runs().count();
    let used = summary.counted();
    let reason = if runs >= limits.runs_per_item as usize {
        format!("it has had {} (limits.runs_per_item)", plural(runs, "run"))
    } else if used.tokens >= limits.tokens_per_item {
        format!("it has used {} tokens (limits.tokens_per_item)", used.tokens)
    } else if used.usd >= limits.usd_per_item {
        format!("it has cost ${:.2} (limits.usd_per_item)", used.usd)
    } else {
        return None;
    };
    agent.then(|| Block::new(Cause::Limit, reason))
}

pub(super) fn rounds_exhausted(
    summary: &LedgerSummary,
    limits: &Limits,
    pull: &PullRequest,
    state: &Assessment,
) -> Option<Block> {
    let allowance = &summary.allowance;
    let name = pull.name();
    let limit = |reason| Some(Block::new(Cause::Limit, reason));
    if allowance.attempted.contains(&state.key) {
        let names: Vec<_> = state.failures.iter().map(|check| check.name.as_str()).collect();
        let what = if state.verdict == PrVerdict::Conflicts {
            "conflicts".into()
        } else {
            format!("fails {}", names.join(", "))
        };
        Some(Block::new(
            Cause::NoProgress,
            format!("no progress: pull request {name} {what}, as it did before the last attempt on this commit"),
        ))
    } else if allowance.rounds >= limits.review_rounds {
        limit(format!(
            "pull request {name} has had {} (limits.review_rounds)",
            plural(allowance.rounds as usize, "round")
        ))
    } else {
        None
    }
}

/// The most that the next run may use, and which limit sets each figure.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RunBudget {
    pub usage: Usage,
    tokens_by: &'static str,
    usd_by: &'static str,
}

impl RunBudget {
    pub fn for_next_run(summary: &LedgerSummary, limits: &Limits) -> Self {
        let used = summary.counted();
        let left =
            Usage { tokens: limits.tokens_per_item.saturating_sub(used.tokens), usd: limits.usd_per_item - used.usd };
        Self {
            usage: Usage { tokens: left.tokens.min(limits.tokens_per_run), usd: left.usd.min(limits.usd_per_run) },
            tokens_by: if left.tokens < limits.tokens_per_run { "tokens_per_item" } else { "tokens_per_run" },
            usd_by: if left.usd < limits.usd_per_run { "usd_per_item" } else { "usd_per_run" },
        }
    }

    pub fn is_passed_by(&self, usage: Usage) -> bool {
        usage.tokens > self.usage.tokens || usage.usd > self.usage.usd
    }

    pub fn block(&self, usage: Usage) -> Block {
        let reason = if usage.tokens > self.usage.tokens {
            format!("a run was stopped at {} tokens (limits.{})", usage.tokens, self.tokens_by)
        } else {
            format!("a run was stopped at ${:.2} (limits.{})", usage.usd, self.usd_by)
        };
        Block::new(Cause::Limit, reason)
    }
}

/// What counts against the limits of a day.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub usage: Usage,
    pub runs: u32,
}

impl Add for Spend {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { usage: self.usage + other.usage, runs: self.runs.saturating_add(other.runs) }
    }
}

/// The day of the limits is the UTC day, so that every machine agrees on it.
pub fn start_of_day(now: Timestamp) -> Timestamp {
    Timestamp::from_second(now.as_second() - now.as_second().rem_euclid(86_400)).unwrap_or(now)
}

/// The spend that counts for one day.
#[derive(Debug, Clone, Copy)]
pub struct Day {
    pub start: Timestamp,
    /// A wrong clock dates spend in the future. That counts on the day when it is first seen, and this much of it was
    /// seen before.
    pub misdated_up_to: Option<Timestamp>,
}

impl Day {
    pub fn is_ahead(&self, at: Timestamp) -> bool {
        start_of_day(at) > self.start
    }

    pub fn counts(&self, at: Timestamp) -> bool {
        at >= self.start && !(self.is_ahead(at) && Some(at) <= self.misdated_up_to)
    }

    pub fn sum(&self, spending: impl Iterator<Item = (Timestamp, Spend)>) -> Spend {
        spending.filter(|(at, _)| self.counts(*at)).fold(Spend::default(), |sum, (_, spend)| sum + spend)
    }
}

/// The last runs, as far back as none reached its model. The newest comes first.
pub fn outage(summary: &LedgerSummary) -> impl Iterator<Item = &Run> {
    summary.runs.iter().rev().take_while(|run| run.outcome == Some(RunOutcome::Unavailable))
}

/// How long an agent is left alone after its vendor failed. It doubles, so that an outage cannot use up an item's runs.
pub fn outage_pause(summary: &LedgerSummary) -> Duration {
    let in_a_row = outage(summary).count();
    Duration::from_secs(300 << in_a_row.clamp(1, 6).saturating_sub(1))
}

/// Equal for failures that differ only in the item, in numbers and in hashes.
pub fn signature(id: Option<&ItemId>, what: &str, output: &str) -> String {
    let last = output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let key = id.map(ItemId::key).unwrap_or_default();
    let general = |text: &str| PARTICULARS.replace_all(&one_line(&text.replace(&key, ""), 300), "").into_owned();
    fingerprint([general(what), general(last)])
}

/// Its signature and its reason.
fn failure(event: &Event) -> Option<(&str, &str)> {
    match event {
        Event::AttemptFailed { signature, reason, .. } => Some((signature, reason)),
        Event::Blocked(block) => Some((block_signature(block)?, &block.reason)),
        _ => None,
    }
}

/// Whether another go may be all that it takes. A question needs its answer, and what a person rejected stays so.
pub fn is_failure(block: &Block) -> bool {
    matches!(block.cause, Cause::Failures | Cause::Limit | Cause::NoProgress | Cause::CloseOut)
        || block_signature(block).is_some()
}

/// Set for a block that no failed attempt came before, and that may be the environment's fault. An agent that cannot
/// write says so in new words each time, so all runs that change nothing are alike, and so are all questions that say so.
pub fn block_signature(Block { cause, reason, .. }: &Block) -> Option<&'static str> {
    match cause {
        Cause::NoChange => Some("no change"),
        Cause::Question | Cause::Ambiguity if CANNOT_WRITE.is_match(reason) => Some("no change"),
        Cause::Failures if reason.starts_with(crate::wording::HOOK_CANNOT_RUN) => Some("no program"),
        _ => None,
    }
}

/// What to pause and why, if the newest outcomes `within` that time are like failures of enough different items.
pub fn like_failures<'a>(
    ledgers: impl Iterator<Item = (&'a ItemId, &'a Ledger)>,
    within: impl RangeBounds<Timestamp>,
) -> Option<(PauseScope, String)> {
    let entries = ledgers.flat_map(|(id, ledger)| ledger.entries().iter().map(move |entry| (id, entry)));
    let is_outcome = |event: &Event| failure(event).is_some() || matches!(event, Event::Delivered { .. });
    let mut outcomes: Vec<_> =
        entries.filter(|(_, entry)| within.contains(&entry.at) && is_outcome(&entry.event)).collect();
    outcomes.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.at));
    let (newest, reason) = failure(&outcomes.first()?.1.event)?;
    let alike = |event: &Event| failure(event).is_some_and(|(signature, _)| signature == newest);
    let series: Vec<_> = outcomes.iter().take_while(|(_, entry)| alike(&entry.event)).collect();
    let items: HashSet<_> = series.iter().map(|(id, _)| id).collect();
    let machine = |event: &Event| if let Event::AttemptFailed { machine, .. } = event { machine.clone() } else { None };
    let only_machine = machine(&series[0].1.event)
        .filter(|first| series.iter().all(|(_, entry)| machine(&entry.event).as_ref() == Some(first)));
    let whose = if only_machine.is_some() { "this machine's" } else { "the environment's" };
    let reason = format!(
        "{} items in a row failed in the same way, so the fault is likely {whose}: {}",
        items.len(),
        one_line(reason, 300)
    );
    (items.len() >= LIKE_FAILURES).then(|| (only_machine.map_or(PauseScope::Fleet, PauseScope::Machine), reason))
}

/// Runners named `pool/one` come and go, and all have the pool's set-up and login.
pub fn machine_name(owner: &str) -> String {
    one_line(owner.split_once('/').map_or(owner, |(pool, _)| pool), 40)
}

/// What a pause stops. Its key names the operation lease that records it.
#[derive(Debug, Clone, PartialEq)]
pub enum PauseScope {
    Fleet,
    /// By its [key](crate::config::AgentChoice::pause_key).
    Agent(String),
    AgentOn(String, String),
    Machine(String),
    /// Merges by the user's rule.
    Merging,
    /// On one machine, or on all. It follows from a failure, and has no lease.
    NewWork(Option<String>),
}

impl PauseScope {
    pub fn key(&self) -> String {
        match self {
            Self::Fleet => "fleet".into(),
            Self::Agent(agent) => agent.clone(),
            Self::AgentOn(agent, owner) => format!("{agent}-on-{}", machine_name(owner)),
            Self::Machine(owner) => format!("work-on-{}", machine_name(owner)),
            Self::Merging => "merging".into(),
            Self::NewWork(None) => "new-work".into(),
            Self::NewWork(Some(owner)) => format!("new-work-on-{}", machine_name(owner)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pause {
    pub scope: String,
    pub by: String,
    pub reason: String,
    pub until: Option<Timestamp>,
}

impl Pause {
    /// The pause that the ledger of the operation lease `scope` holds at `now`.
    pub fn in_force(scope: &ItemId, ledger: &Ledger, now: Timestamp) -> Option<Self> {
        let mut events = ledger.entries().iter().map(|entry| &entry.event);
        let last = events.rfind(|event| matches!(event, Event::Paused { .. } | Event::Unpaused { .. }))?;
        let Event::Paused { by, reason, until } = last.clone() else { return None };
        until.is_none_or(|until| until > now).then(|| Self { scope: scope.to_string(), by, reason, until })
    }
}
