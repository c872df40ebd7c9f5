//! Which limits on tokens and dollars an agent's reports can support.

use crate::config::Limits;

/// When an agent says how much it has spent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reported {
    Live,
    /// Too late to stop the run, and in time to start no other.
    AtEnd,
    /// Also if it reports only a part.
    Never,
    /// Shiftwork does not know the program.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UsageReports {
    pub tokens: Reported,
    pub usd: Reported,
}

impl UsageReports {
    pub const UNKNOWN: Self = Self { tokens: Reported::Unknown, usd: Reported::Unknown };

    /// The keys of `limits` that do not hold, and that the user relies on, having changed them.
    pub fn unsupported(self, limits: &Limits) -> Vec<&'static str> {
        let usual = Limits::default();
        let of_run = [Reported::AtEnd, Reported::Never];
        let keys = [
            ("tokens_per_run", limits.tokens_per_run != usual.tokens_per_run, of_run.contains(&self.tokens)),
            ("tokens_per_item", limits.tokens_per_item != usual.tokens_per_item, self.tokens == Reported::Never),
            ("tokens_per_day", limits.tokens_per_day != usual.tokens_per_day, self.tokens == Reported::Never),
            ("usd_per_run", limits.usd_per_run != usual.usd_per_run, of_run.contains(&self.usd)),
            ("usd_per_item", limits.usd_per_item != usual.usd_per_item, self.usd == Reported::Never),
            ("usd_per_day", limits.usd_per_day != usual.usd_per_day, self.usd == Reported::Never),
        ];
        keys.into_iter().filter(|(_, is_changed, fails)| *is_changed && *fails).map(|(key, ..)| key).collect()
    }
}
