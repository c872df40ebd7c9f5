//! What is known of a pushed commit, as the ledger keeps it and `shiftwork evidence --json` shows it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ItemId, Oid, PrNumber};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub commit: Oid,
    /// The newest commit of the base that `commit` has.
    pub base: Oid,
    pub checks: Vec<CheckRun>,
    pub new_tests: NewTests,
    /// The tests that fail on the base's code, where the checks name them.
    #[serde(default)]
    pub fail_on_base: Vec<String>,
    /// Why something could not be found out, a sentence each.
    #[serde(default)]
    pub unknown: Vec<String>,
    pub flags: Vec<Flag>,
    #[serde(default)]
    pub recheck: Option<Recheck>,
    #[serde(flatten)]
    pub review: Review,
    /// The agent that wrote to it last.
    #[serde(default)]
    pub author: Option<Credit>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckRun {
    pub command: String,
    pub passed: bool,
    pub seconds: u64,
    /// It passed only on its second try.
    #[serde(default)]
    pub flaky: bool,
    #[serde(default)]
    pub tests: Option<TestCounts>,
    /// The tests that failed in it, or in its first try.
    #[serde(default)]
    pub failing: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl TestCounts {
    pub fn ran(self) -> u64 {
        self.passed.saturating_add(self.failed)
    }

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
        }
    }
}

/// How the change's tests do on the base's code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NewTests {
    FailOnBase,
    PassOnBase,
    DoNotBuild,
    None,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Flag {
    pub kind: FlagKind,
    pub paths: Vec<String>,
    /// What Shiftwork saw, such as the name of a test.
    #[serde(default)]
    pub details: Vec<String>,
    /// The agent's.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlagKind {
    TestsRemoved,
    TestsSkipped,
    ProtectedPath,
    TestsChanged,
    Dependencies,
    NoChecks,
    #[serde(other)]
    Unknown,
}

impl FlagKind {
    /// Whether the agent is asked to undo it or give its reason.
    pub fn needs_reason(self) -> bool {
        matches!(self, Self::TestsRemoved | Self::TestsSkipped | Self::ProtectedPath)
    }
}

impl fmt::Display for FlagKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One thing that is flagged. A drop in the number of tests has no path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FlaggedPath {
    pub kind: FlagKind,
    pub path: Option<String>,
    /// Names what was seen there, so that the reason for one test does not cover the next.
    pub about: String,
}

/// The checks, run once more in a clean checkout of the change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recheck {
    /// The files that were as the base has them.
    pub restored: Vec<String>,
    /// `None` if they could not be run.
    pub passed: Option<bool>,
    pub failing: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    #[serde(rename = "review")]
    pub status: ReviewStatus,
    pub reviewer: Option<Credit>,
    pub criteria: Vec<Criterion>,
    /// Those that are open.
    pub findings: Vec<String>,
    /// Where the description and the diff disagree.
    pub mismatches: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReviewStatus {
    #[default]
    Off,
    Answered,
    /// Any findings are then those of an earlier version of the change.
    #[serde(other)]
    NoAnswer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub text: String,
    /// `None` if the reviewer did not say.
    #[serde(default)]
    pub met: Option<bool>,
    #[serde(default, rename = "where")]
    pub place: Option<String>,
}

/// Who did a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Credit {
    pub agent: String,
    pub model: Option<String>,
}

/// Checks that fail on a base, and so excuse a change that fails them in the same way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RedBase {
    pub repo: String,
    pub base: String,
    pub commit: Oid,
    pub checks: Vec<FailedCheck>,
    /// Set if the sandbox refused something, so that it may be green elsewhere.
    pub machine: Option<String>,
    /// What the sandbox refused, and the setting that would allow it.
    pub remedy: Option<String>,
    /// Names the commands and the sandbox that it was checked with.
    pub settings: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_merge: Option<LastMerge>,
}

/// The last change that Shiftwork merged into a base.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LastMerge {
    pub item: ItemId,
    pub pr: PrNumber,
    /// Nobody has changed the code since.
    pub is_newest: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedCheck {
    pub command: String,
    pub tests: Vec<String>,
}
