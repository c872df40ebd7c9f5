//! The jobs that an agent can be given, and the answers that it may return.

use std::fmt;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shiftwork_lease::ledger::Part;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Job {
    Implement,
    Respond,
    #[serde(alias = "self_review")]
    SelfReview,
    Clarify,
    Scope,
}

impl Job {
    pub const ALL: [Self; 5] = [Self::Implement, Self::Respond, Self::SelfReview, Self::Clarify, Self::Scope];

    pub fn as_str(self) -> &'static str {
        ["implement", "respond", "self-review", "clarify", "scope"][self as usize]
    }

    /// The others run in a throwaway worktree, and nothing they change is kept.
    pub fn writes(self) -> bool {
        matches!(self, Self::Implement | Self::Respond)
    }

    /// Every property is required and none other allowed, as OpenAI's strict mode demands.
    pub fn schema(self) -> Value {
        let text = |about: &str| json!({"type": "string", "description": about});
        let optional = |about: &str| json!({"type": ["string", "null"], "description": about});
        let object = |properties: Value| {
            let required: Vec<_> = properties.as_object().into_iter().flat_map(|map| map.keys().cloned()).collect();
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
        };
        let mut work = json!({
            "status": {"type": "string", "enum": ["done", "blocked"]},
            "summary": text("What changed and why, for the reviewer. If blocked, how far you got."),
            "question": optional("If blocked: what you need to know, with the options you see."),
            "needs_person": {
                "type": "boolean",
                "description": "If blocked: true when no reading of the repository could answer the question."
            },
            "commit_message": optional("For the changes that you left uncommitted."),
        });
        match self {
            Self::Implement => work["title"] = optional("The title of the pull request."),
            Self::Respond => {
                let reply = object(json!({"id": text("The id of the feedback."), "text": text("Your answer to it.")}));
                work["replies"] = json!({"type": "array", "items": reply});
            }
            Self::SelfReview => {
                let finding = text("An unmet criterion or a defect: where it is, and what should happen.");
                return object(json!({"findings": {"type": "array", "items": finding}}));
            }
            Self::Scope => {
                let part = object(json!({
                    "repo": text("One of the listed repositories."),
                    "title": text("The title of this part as a task."),
                    "scope": text("What to build in this repository, and how to tell that it is done."),
                    "after": {"type": "array", "items": text("The repository of an earlier part.")},
                }));
                return object(json!({
                    "parts": {"type": "array", "items": part},
                    "question": optional("If there are no parts: what you need to know."),
                }));
            }
            Self::Clarify => {
                return object(json!({
                    "settled": {"type": "boolean"},
                    "answer": text("The answer and the evidence for it, or what you looked at in vain."),
                }));
            }
        }
        object(work)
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Done,
    Blocked,
}

/// The answer to `implement` and `respond`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct WorkAnswer {
    pub status: Status,
    pub summary: Option<String>,
    pub question: Option<String>,
    pub needs_person: Option<bool>,
    pub title: Option<String>,
    pub commit_message: Option<String>,
    pub replies: Option<Vec<FeedbackReply>>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct FeedbackReply {
    pub id: String,
    #[serde(alias = "body")]
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ReviewAnswer {
    pub findings: Vec<String>,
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
