//! The jobs that an agent can be given, and the answers that it may return.

mod schema;

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shiftwork_lease::evidence::Criterion;
use shiftwork_lease::ledger::Part;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Job {
    Implement,
    Respond,
    #[serde(alias = "self_review")]
    SelfReview,
    Propose,
    Clarify,
    Scope,
    Plan,
    Audit,
    Research,
    Ideate,
    Explore,
}

impl Job {
    pub const ALL: [Self; 11] = [
        Self::Implement,
        Self::Respond,
        Self::SelfReview,
        Self::Propose,
        Self::Clarify,
        Self::Scope,
        Self::Plan,
        Self::Audit,
        Self::Research,
        Self::Ideate,
        Self::Explore,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Implement => "implement",
            Self::Respond => "respond",
            Self::SelfReview => "self-review",
            Self::Propose => "propose",
            Self::Clarify => "clarify",
            Self::Scope => "scope",
            Self::Plan => "plan",
            Self::Audit => "audit",
            Self::Research => "research",
            Self::Ideate => "ideate",
            Self::Explore => "explore",
        }
    }

    /// The others run in a throwaway worktree, and nothing they change is kept.
    pub fn writes(self) -> bool {
        matches!(self, Self::Implement | Self::Respond)
    }

    pub fn uses_product(self) -> bool {
        matches!(self, Self::Clarify | Self::Plan | Self::Research | Self::Explore)
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Job {
    type Err = ();
    fn from_str(text: &str) -> Result<Self, ()> {
        Self::ALL.into_iter().find(|job| job.as_str() == text).ok_or(())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Done,
    Blocked,
}

/// The answer to `implement` and `respond`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkAnswer {
    pub status: Status,
    pub summary: Option<String>,
    pub question: Option<String>,
    pub needs_person: Option<bool>,
    pub title: Option<String>,
    /// Of the whole change, where `summary` covers only this run.
    pub description: Option<String>,
    pub commit_message: Option<String>,
    /// Why it removes or skips tests, or touches a protected path.
    pub flag_reason: Option<String>,
    pub replies: Option<Vec<FeedbackReply>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FeedbackReply {
    pub id: String,
    #[serde(alias = "body")]
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ReviewAnswer {
    pub criteria: Option<Vec<Criterion>>,
    pub findings: Option<Vec<String>>,
    pub mismatches: Option<Vec<String>>,
}

/// An agent may also put its plan as it would a question.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ProposalAnswer {
    pub plan: Option<String>,
    pub question: Option<String>,
    pub summary: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ClarifyAnswer {
    pub settled: bool,
    pub answer: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ScopeAnswer {
    pub parts: Vec<Part>,
    pub question: Option<String>,
}

/// Reads an agent's answer. No answer at all is the type's default.
pub fn read_answer<T: DeserializeOwned + Default>(answer: Option<&Value>) -> Result<T, String> {
    answer.map_or_else(
        || Ok(T::default()),
        |value| {
            serde_path_to_error::deserialize(value).map_err(|error| format!("its answer breaks the schema: {error}"))
        },
    )
}
