//! What one run has spent, from reports of which some cover the whole session.

use serde_json::Value;
use shiftwork_lease::ledger::Usage;

#[derive(Default)]
pub struct Meter {
    /// The session's cost that earlier runs have accounted for.
    earlier_usd: f64,
    session_usd: Option<f64>,
    tokens: u64,
}

impl Meter {
    pub fn after(earlier: Usage) -> Self {
        Self { earlier_usd: earlier.usd, ..Self::default() }
    }

    /// Takes a `usage_update`. Its `used` is the size of the context, which only some agents report for each request.
    pub fn update(&mut self, update: &Value, is_one_request: bool) {
        if is_one_request {
            self.tokens = self.tokens.saturating_add(update["used"].as_u64().unwrap_or_default());
        }
        let cost = &update["cost"];
        let Some(amount) = cost["amount"].as_f64().filter(|amount| cost["currency"] == "USD" && *amount > 0.0) else {
            return;
        };
        // This agent counts from nothing again after a resume.
        if self.session_usd.is_none() && amount < self.earlier_usd {
            self.earlier_usd = 0.0;
        }
        self.session_usd = Some(amount.max(self.session_usd.unwrap_or_default()));
    }

    /// Takes the `usage` of the turn's result.
    pub fn settle(&mut self, usage: &Value) {
        self.tokens = self.tokens.max(usage["totalTokens"].as_u64().unwrap_or_default());
    }

    pub fn of_run(&self) -> Usage {
        Usage { tokens: self.tokens, usd: self.of_session().usd - self.earlier_usd }
    }

    /// No tokens, since no report of those covers an earlier run.
    pub fn of_session(&self) -> Usage {
        Usage { tokens: 0, usd: self.session_usd.unwrap_or(self.earlier_usd) }
    }
}
