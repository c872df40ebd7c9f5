//! Telling a loop that is broken from one that has nothing to do.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Cadence;
use crate::ports::Installed;
use crate::text::roughly;

/// How late a scheduler may be, on top of one missed turn.
const SLACK: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Running,
    Idle,
    Worked,
    /// A daily job that had run already.
    Skipped,
    Failed,
}

/// What one run of a job came to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastRun {
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub outcome: Ending,
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    Missing,
    Drifted,
    Overdue,
    Failing,
    /// Installed, and its first turn has not come.
    Waiting,
    Running,
    Idle,
    Working,
}

impl Health {
    pub fn as_str(self) -> &'static str {
        ["missing", "drifted", "overdue", "failing", "waiting", "running", "idle", "working"][self as usize]
    }

    pub fn is_fine(self) -> bool {
        !matches!(self, Self::Missing | Self::Drifted | Self::Overdue | Self::Failing)
    }
}

/// With the reason. `wanted` is the text that setup would write today.
pub fn health(
    cadence: Cadence,
    wanted: &str,
    installed: Option<&Installed>,
    last: Option<&LastRun>,
    now: Timestamp,
) -> (Health, String) {
    let Some(installed) = installed else { return (Health::Missing, "it is not installed".into()) };
    if installed.text != wanted {
        return (Health::Drifted, format!("{} is not what setup would write today", installed.place));
    } else if !installed.enabled {
        return (Health::Drifted, "it is installed, but switched off".into());
    }
    let age = |at: Timestamp| Duration::try_from(now.duration_since(at)).unwrap_or_default();
    let ran = last.map(|last| last.ended_at.unwrap_or(last.started_at));
    let quiet = ran.max(installed.since).map(age);
    let late = quiet.filter(|quiet| *quiet > cadence.period().unwrap_or_default() * 2 + SLACK);
    let told = |last: &LastRun| format!("{} ago: {}", roughly(ran.map(age).unwrap_or_default()), last.summary);
    match (last, late) {
        (Some(last), _) if last.outcome == Ending::Running => {
            (Health::Running, format!("started {} ago", roughly(age(last.started_at))))
        }
        (Some(last), _) if last.outcome == Ending::Failed => (Health::Failing, told(last)),
        (_, Some(quiet)) => {
            (Health::Overdue, format!("it should run {}, and has not for {}", cadence.in_words(), roughly(quiet)))
        }
        (None, None) => (Health::Waiting, "it has not run yet".into()),
        (Some(last), None) if last.outcome == Ending::Worked => (Health::Working, told(last)),
        (Some(last), None) => (Health::Idle, told(last)),
    }
}
