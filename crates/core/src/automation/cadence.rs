//! How often a job runs, in each scheduler's terms.

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cadence {
    TenMinutes,
    Hourly {
        minute: u8,
    },
    Daily {
        hour: u8,
        minute: u8,
    },
    /// Started again whenever it ends.
    Always,
}

impl Cadence {
    pub fn period(self) -> Option<Duration> {
        match self {
            Self::TenMinutes => Some(Duration::from_mins(10)),
            Self::Hourly { .. } => Some(Duration::from_hours(1)),
            Self::Daily { .. } => Some(Duration::from_hours(24)),
            Self::Always => None,
        }
    }

    /// The five time fields of a crontab line.
    pub fn cron(self) -> Option<String> {
        match self {
            Self::TenMinutes => Some("*/10 * * * *".into()),
            Self::Hourly { minute } => Some(format!("{minute} * * * *")),
            Self::Daily { hour, minute } => Some(format!("{minute} {hour} * * *")),
            Self::Always => None,
        }
    }

    pub fn rrule(self) -> Option<&'static str> {
        match self {
            Self::TenMinutes => Some("FREQ=MINUTELY;INTERVAL=10"),
            Self::Hourly { .. } => Some("FREQ=HOURLY;INTERVAL=1"),
            Self::Daily { .. } => Some("FREQ=DAILY;INTERVAL=1"),
            Self::Always => None,
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::TenMinutes => "every 10 minutes",
            Self::Hourly { .. } => "every 60 minutes",
            Self::Daily { .. } => "once a day",
            Self::Always => "always",
        }
    }
}
