//! What the fleet has used today.
//!
//! A dry run that plans a PRD pays for an agent and pushes nothing. This clone counts that at once, and tells the others
//! at its next tick that is no dry run.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::Result;
use shiftwork_core::rules::limits::{self, CLOCK_SLACK, Day, Spend};
use shiftwork_lease::ledger::Usage;
use shiftwork_lease::{Event, refs};

use crate::Engine;
use crate::digest::Digest;
use crate::operation::subject;

const UNSHARED: &str = "unshared spend";
const SPEND: &str = "spend";
const MISDATED: &str = "misdated";

#[derive(Serialize, Deserialize)]
struct Unshared {
    day: Timestamp,
    spend: Spend,
}

impl Engine {
    fn midnight(&self) -> Timestamp {
        limits::start_of_day(self.ports.clock.now())
    }

    /// How far misdated spend had been seen by `time`.
    fn misdated_up_to(&self, time: Timestamp) -> Option<Timestamp> {
        let record = self.ports.leases.get(&subject(SPEND, MISDATED).ok()?).ok()??;
        let seen = record.ledger.entries().iter().filter_map(|entry| match entry.event {
            Event::Misdated { up_to } if entry.at < time => Some(up_to),
            _ => None,
        });
        seen.max()
    }

    pub(crate) fn today(&self) -> Day {
        Day { start: self.midnight(), misdated_up_to: self.misdated_up_to(self.midnight()) }
    }

    /// Every lease that may hold spend of today.
    fn written_today(&self) -> Result<Vec<Arc<Digest>>> {
        let since = self.midnight();
        Ok([
            self.lease_digests(refs::TASKS, since)?,
            self.lease_digests(refs::OPS, since)?,
            self.archive_digests(refs::ARCHIVE, since)?,
        ]
        .concat())
    }

    pub(crate) fn spent_today(&self) -> Result<Spend> {
        let today = self.today();
        let digests = self.written_today()?;
        Ok(self.unshared_spend() + today.sum(digests.iter().flat_map(|digest| digest.spending.iter().copied())))
    }

    /// Without this, spend that a wrong clock dated in the future would count on every day until then.
    fn note_misdated_spend(&self) -> Result<()> {
        let today = self.today();
        let soon = self.ports.clock.now().checked_add(CLOCK_SLACK).unwrap_or(Timestamp::MAX);
        let latest = self.written_today()?.iter().filter_map(|digest| digest.latest).max();
        let Some(latest) = latest.filter(|at| *at > soon && today.is_ahead(*at)) else { return Ok(()) };
        // The slack saves a write for each report of a run.
        let event = Event::Misdated { up_to: latest.checked_add(CLOCK_SLACK).unwrap_or(latest) };
        let is_news = || self.misdated_up_to(soon) < Some(latest);
        self.mark(&subject(SPEND, MISDATED)?, || is_news().then(|| event.clone())).map(drop)
    }

    fn unshared_spend(&self) -> Spend {
        let kept = self.ports.workspace.cached(UNSHARED).and_then(|text| serde_json::from_str::<Unshared>(&text).ok());
        kept.filter(|kept| kept.day == self.midnight()).map_or_else(Spend::default, |kept| kept.spend)
    }

    /// In a dry run, counts `runs` more, and what a run has used beyond what it had used `before`.
    pub(crate) fn count_if_unshared(&self, runs: u32, usage: Usage, before: Usage) {
        if self.settings.dry_run {
            let usage = Usage { tokens: usage.tokens.saturating_sub(before.tokens), usd: usage.usd - before.usd };
            let unshared = Unshared { day: self.midnight(), spend: self.unshared_spend() + Spend { usage, runs } };
            self.ports.workspace.cache(UNSHARED, &serde_json::json!(unshared).to_string());
        }
    }

    /// If this fails, a later tick tries again.
    pub(crate) fn share_spend(&self) {
        if self.settings.dry_run {
            return;
        }
        let _ = self.note_misdated_spend();
        let Spend { usage, runs } = self.unshared_spend();
        if runs > 0 {
            let written =
                subject(SPEND, "dry-runs").and_then(|mark| self.mark(&mark, || Some(Event::Carried { usage, runs })));
            if written.is_ok() {
                self.ports.workspace.cache(UNSHARED, "");
            }
        }
    }
}
