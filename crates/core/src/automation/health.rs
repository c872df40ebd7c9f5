//! Telling a loop that is broken from one that has nothing to do.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Cadence;
use crate::ports::Installed;
use crate::rules::limits::start_of_day;
use crate::text::roughly;

/// How late a scheduler may be, on top of one missed turn.
const SLACK: Duration = Duration::from_mins(10);
/// How often a job that runs elsewhere says that nothing has changed.
const SIGN_OF_LIFE: Duration = Duration::from_hours(24);
/// A run that takes longer keeps too many of its later turns from starting.
const LONGEST_RUN: Duration = Duration::from_hours(12);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RoutineResult {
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
    pub outcome: RoutineResult,
    pub summary: String,
}

impl LastRun {
    fn at(&self) -> Timestamp {
        self.ended_at.unwrap_or(self.started_at)
    }

    /// Whether it is worth a push, when `earlier` is on the remote.
    pub fn is_news_after(&self, earlier: &Self) -> bool {
        !self.would_hide(earlier) && (self.outcome != earlier.outcome || age(earlier.at(), self.at()) >= SIGN_OF_LIFE)
    }

    /// A daily job that has failed is skipped for the rest of that day, and has still failed.
    pub fn would_hide(&self, earlier: &Self) -> bool {
        (earlier.outcome, self.outcome) == (RoutineResult::Failed, RoutineResult::Skipped)
            && start_of_day(earlier.started_at) == start_of_day(self.started_at)
    }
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
        match self {
            Self::Missing => "missing",
            Self::Drifted => "drifted",
            Self::Overdue => "overdue",
            Self::Failing => "failing",
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Idle => "idle",
            Self::Working => "working",
        }
    }

    pub fn is_fine(self) -> bool {
        !matches!(self, Self::Missing | Self::Drifted | Self::Overdue | Self::Failing)
    }
}

/// What can be seen of one job.
pub struct JobObservation<'a> {
    pub cadence: Cadence,
    /// The text that setup would write today.
    pub wanted: &'a str,
    pub installed: Option<&'a Installed>,
    pub last: Option<&'a LastRun>,
    /// `last` is from the remote, and later runs that ended alike are not told.
    pub published: bool,
}

impl JobObservation<'_> {
    /// With the reason.
    pub fn health(&self, now: Timestamp) -> (Health, String) {
        let Some(installed) = self.installed else { return (Health::Missing, "it is not installed".into()) };
        if installed.text != self.wanted {
            let has = |word: &&str| installed.text.split_whitespace().any(|own| own == *word);
            let lacks =
                self.wanted.split_whitespace().find(|word| !has(word)).map(|word| format!(": it lacks `{word}`"));
            return (Health::Drifted, format!("it is not what setup would write today{}", lacks.unwrap_or_default()));
        } else if !installed.enabled {
            return (Health::Drifted, "it is installed, but switched off".into());
        }
        let ran = self.last.map(LastRun::at);
        let period = self.cadence.period();
        let (counts_from, untold) = match ran {
            // A runner's entry is a file in the checkout, whose time is only that of the clone or the last pull.
            Some(_) if self.published => (ran, SIGN_OF_LIFE),
            _ => (ran.max(installed.since), Duration::ZERO),
        };
        let quiet = counts_from.map(|at| age(at, now));
        let late = quiet.filter(|quiet| *quiet > untold + period.unwrap_or_default() * 2 + SLACK);
        let since_run = ran.map(|at| age(at, now)).unwrap_or_default();
        let ago = roughly(since_run);
        let told = format!("{ago} ago: {}", self.last.map_or("", |last| &last.summary));
        match (self.last.map(|last| last.outcome), late) {
            (Some(RoutineResult::Failed), _) => (Health::Failing, told),
            (Some(RoutineResult::Running), _) if period.is_some() && since_run > LONGEST_RUN => {
                (Health::Overdue, format!("a run began {ago} ago, and has not ended"))
            }
            (Some(RoutineResult::Running), _) if !self.published => (Health::Running, format!("started {ago} ago")),
            (_, Some(quiet)) => {
                let cadence = self.cadence.in_words();
                (Health::Overdue, format!("it should run {cadence}, and has not for {}", roughly(quiet)))
            }
            (None, None) => (Health::Waiting, "it has not run yet".into()),
            (Some(RoutineResult::Running), None) => (Health::Running, format!("last seen {ago} ago")),
            (Some(_), None) if period.is_none() => (Health::Waiting, format!("it stopped {ago} ago")),
            (Some(RoutineResult::Worked), None) => (Health::Working, told),
            (Some(_), None) => (Health::Idle, told),
        }
    }
}

fn age(at: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(at).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_000_000_000, 0);

    fn run(outcome: RoutineResult, minutes_ago: u64) -> LastRun {
        let started_at = NOW - Duration::from_mins(minutes_ago);
        LastRun { started_at, ended_at: None, outcome, summary: String::new() }
    }

    #[test]
    fn silence_is_overdue_only_past_what_the_cadence_and_the_publishing_explain() {
        let ticks = Cadence::TenMinutes;
        let always = Cadence::Always;
        let day = 24 * 60;
        let installed = Installed { text: String::new(), place: String::new(), enabled: true, since: None };
        for (cadence, published, outcome, minutes_ago, expected) in [
            (ticks, false, RoutineResult::Idle, 30, Health::Idle),
            (ticks, false, RoutineResult::Idle, 31, Health::Overdue),
            (ticks, false, RoutineResult::Running, 90, Health::Running),
            (ticks, false, RoutineResult::Running, day, Health::Overdue),
            (ticks, true, RoutineResult::Idle, day + 30, Health::Idle),
            (ticks, true, RoutineResult::Idle, day + 31, Health::Overdue),
            (always, false, RoutineResult::Running, 9 * day, Health::Running),
            (always, false, RoutineResult::Idle, 1, Health::Waiting),
            (always, true, RoutineResult::Running, day, Health::Running),
            (always, true, RoutineResult::Running, 2 * day, Health::Overdue),
        ] {
            let last = run(outcome, minutes_ago);
            let observation =
                JobObservation { cadence, wanted: "", installed: Some(&installed), last: Some(&last), published };
            assert_eq!(observation.health(NOW).0, expected, "{cadence:?} {published} {outcome:?} {minutes_ago}");
        }
    }

    #[test]
    fn a_runner_that_has_stopped_is_overdue_in_a_fresh_clone_too() {
        let installed = Installed { text: String::new(), place: String::new(), enabled: true, since: Some(NOW) };
        let cadence = Cadence::TenMinutes;
        let last = run(RoutineResult::Idle, 7 * 24 * 60);
        let health = |published| {
            JobObservation { cadence, wanted: "", installed: Some(&installed), last: Some(&last), published }
                .health(NOW)
                .0
        };
        assert_eq!([health(true), health(false)], [Health::Overdue, Health::Idle]);
    }

    #[test]
    fn a_skipped_turn_hides_no_failure_of_its_own_day() {
        assert!(!run(RoutineResult::Skipped, 0).is_news_after(&run(RoutineResult::Failed, 1)));
        assert!(run(RoutineResult::Skipped, 0).is_news_after(&run(RoutineResult::Failed, 24 * 60)));
        assert!(run(RoutineResult::Idle, 0).is_news_after(&run(RoutineResult::Failed, 1)));
    }

    #[test]
    fn a_run_that_ends_like_the_last_is_news_once_a_day() {
        assert!(!run(RoutineResult::Idle, 0).is_news_after(&run(RoutineResult::Idle, 24 * 60 - 1)));
        assert!(run(RoutineResult::Idle, 0).is_news_after(&run(RoutineResult::Idle, 24 * 60)));
        assert!(run(RoutineResult::Failed, 0).is_news_after(&run(RoutineResult::Idle, 1)));
    }
}
