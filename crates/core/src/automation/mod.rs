//! The jobs that a scheduler runs: what they are, which entries are ours, and how each is doing.

mod cadence;
mod change;
mod credentials;
mod environment;
mod health;
mod names;
mod plan;

use std::str::FromStr;

use serde::Serialize;

pub use cadence::Cadence;
pub use change::Change;
pub use credentials::{Credential, credentials};
pub use environment::{SSH_AGENT, Variables, variables_to_save};
pub use health::{Health, JobObservation, LastRun, RoutineResult};
pub use names::Names;
pub use plan::{Automation, Options, Plan, Site, Skipped, THEN};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SchedulerKind {
    Systemd,
    Launchd,
    Cron,
    GithubActions,
    GitlabCi,
    Kubernetes,
    Codex,
    Claude,
}

impl SchedulerKind {
    pub const ALL: [Self; 8] = [
        Self::Systemd,
        Self::Launchd,
        Self::Cron,
        Self::GithubActions,
        Self::GitlabCi,
        Self::Kubernetes,
        Self::Codex,
        Self::Claude,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Systemd => "systemd",
            Self::Launchd => "launchd",
            Self::Cron => "cron",
            Self::GithubActions => "github-actions",
            Self::GitlabCi => "gitlab-ci",
            Self::Kubernetes => "kubernetes",
            Self::Codex => "codex",
            Self::Claude => "claude",
        }
    }

    /// Its jobs run on other machines, so their outcomes are kept on the remote.
    pub fn runs_elsewhere(self) -> bool {
        matches!(self, Self::GithubActions | Self::GitlabCi | Self::Kubernetes | Self::Claude)
    }

    /// A scheduler of the operating system.
    pub fn is_native(self) -> bool {
        matches!(self, Self::Systemd | Self::Launchd | Self::Cron)
    }

    /// An agent's own scheduler, which Shiftwork can neither read nor write.
    pub fn is_runtime(self) -> bool {
        matches!(self, Self::Codex | Self::Claude)
    }
}

impl FromStr for SchedulerKind {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        named(&Self::ALL, Self::as_str, text)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Routine {
    IntakeRepair,
    IntakePrd,
    IntakeTickets,
    ExploratoryBugs,
    ExploratoryPrds,
    /// One supervised `run`, in place of the five jobs.
    Service,
}

impl Routine {
    pub const JOBS: [Self; 5] =
        [Self::IntakeRepair, Self::IntakePrd, Self::IntakeTickets, Self::ExploratoryBugs, Self::ExploratoryPrds];
    pub const ALL: [Self; 6] = [
        Self::IntakeRepair,
        Self::IntakePrd,
        Self::IntakeTickets,
        Self::ExploratoryBugs,
        Self::ExploratoryPrds,
        Self::Service,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::IntakeRepair => "intake-repair",
            Self::IntakePrd => "intake-prd",
            Self::IntakeTickets => "intake-tickets",
            Self::ExploratoryBugs => "exploratory-bugs",
            Self::ExploratoryPrds => "exploratory-prds",
            Self::Service => "service",
        }
    }

    /// The minutes differ, so that no two jobs start together.
    pub fn cadence(self) -> Cadence {
        match self {
            Self::IntakeRepair => Cadence::Hourly { minute: 35 },
            Self::IntakePrd => Cadence::Hourly { minute: 5 },
            Self::IntakeTickets => Cadence::TenMinutes,
            Self::ExploratoryBugs => Cadence::Daily { hour: 10, minute: 15 },
            Self::ExploratoryPrds => Cadence::Daily { hour: 11, minute: 45 },
            Self::Service => Cadence::Always,
        }
    }
}

impl FromStr for Routine {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        named(&Self::ALL, Self::as_str, text)
    }
}

fn named<T: Copy>(all: &[T], name: fn(T) -> &'static str, text: &str) -> Result<T, String> {
    let expected = || format!("expected {}", all.iter().copied().map(name).collect::<Vec<_>>().join(", "));
    all.iter().copied().find(|one| name(*one).eq_ignore_ascii_case(text)).ok_or_else(expected)
}
