//! How pull requests are opened, and whose words on them are answered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PrConfig {
    /// The pull request's title: a template with `{title}` and optionally `{id}`, or else a regular expression that it
    /// must match.
    pub title_pattern: Option<String>,
    /// The labels that each new pull request gets. They must exist.
    pub labels: Vec<String>,
    /// Pull requests open as drafts.
    pub draft: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReviewConfig {
    /// The bot accounts whose feedback is answered.
    pub bots: Vec<String>,
    /// On a hosted forge, how long after the last comment `run` waits before it answers.
    pub quiet: Span,
    /// A separate run reviews each new diff. `init` turns this on.
    pub self_review: bool,
    /// Which comments on a hosted forge or tracker start a round of review.
    pub respond_to: RespondTo,
    /// The accounts, and teams as `org/team`, that are asked for review. By default, whoever queued the item.
    pub reviewers: Option<Vec<String>>,
    /// How long a pull request awaits review before its one reminder. Zero sends none.
    pub remind_after: Span,
}

impl Default for ReviewConfig {
    fn default() -> Self {
        Self {
            bots: vec![],
            quiet: Span::seconds(120),
            self_review: false,
            respond_to: RespondTo::Addressed,
            reviewers: None,
            remind_after: Span::seconds(86_400),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RespondTo {
    Addressed,
    Mentions,
}
