//! Phases and the legal moves between them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Claimed,
    Working,
    AwaitingReview,
    Responding,
    Blocked,
    Closing,
}

impl Phase {
    pub const ALL: [Self; 6] =
        [Self::Claimed, Self::Working, Self::AwaitingReview, Self::Responding, Self::Blocked, Self::Closing];

    /// A held phase has a holder and expires. The others are parked.
    pub fn is_held(self) -> bool {
        !matches!(self, Self::AwaitingReview | Self::Blocked)
    }

    pub fn next(self) -> &'static [Self] {
        match self {
            Self::Claimed => &[Self::Working, Self::Blocked, Self::Closing],
            Self::Working | Self::Responding => &[Self::AwaitingReview, Self::Blocked, Self::Closing],
            Self::AwaitingReview => &[Self::Responding, Self::Blocked, Self::Closing],
            Self::Blocked => &[Self::Working, Self::Responding, Self::Closing],
            Self::Closing => &[Self::Blocked],
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Claimed => "claimed",
            Self::Working => "working",
            Self::AwaitingReview => "awaiting-review",
            Self::Responding => "responding",
            Self::Blocked => "blocked",
            Self::Closing => "closing",
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Phase {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|phase| phase.as_str().eq_ignore_ascii_case(text));
        found.ok_or_else(|| format!("expected one of: {}", Self::ALL.map(Self::as_str).join(", ")))
    }
}
