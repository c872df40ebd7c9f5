//! What the fleet has used today.
//!
//! A dry run that plans a PRD pays for an agent and pushes nothing. This clone counts that at once, and tells the others
//! at its next tick that is no dry run.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::Result;
use shiftwork_core::rules::limits::{self, Spend};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_lease::ledger::Usage;
use shiftwork_lease::{Event, refs};

use crate::Engine;
use crate::operation::subject;

const UNSHARED: &str = "unshared spend";

#[derive(Serialize, Deserialize)]
struct Unshared {
    day: Timestamp,
    spend: Spend,
}

impl Engine {
    fn midnight(&self) -> Timestamp {
        limits::start_of_day(self.ports.clock.now())
    }

    pub(crate) fn spent_today(&self) -> Result<Spend> {
        let midnight = self.midnight();
        let mut spent = self.unshared_spend();
        for prefix in [refs::TASKS, refs::OPS, refs::ARCHIVE] {
            for record in self.readable(prefix, midnight)? {
                spent = spent + LedgerSummary::of(&record.ledger).spent_since(midnight);
            }
        }
        Ok(spent)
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
        let Spend { usage, runs } = self.unshared_spend();
        if runs > 0 && !self.settings.dry_run {
            let written =
                subject("spend", "dry-runs").and_then(|mark| self.mark(&mark, || Some(Event::Carried { usage, runs })));
            if written.is_ok() {
                self.ports.workspace.cache(UNSHARED, "");
            }
        }
    }
}
