//! What the product jobs answer: a plan of tickets, questions, a PRD, ideas and findings.

pub mod discovery;
mod gates;

use serde::{Deserialize, Serialize};

pub use gates::{MAX_TICKETS, PlanContext};

/// The answer to `plan`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub requirements: Vec<Requirement>,
    pub tickets: Vec<Draft>,
    pub questions: Vec<Question>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub id: String,
    pub text: String,
    pub prd_anchor: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Epic,
    Story,
    #[default]
    Task,
    Bug,
    Spike,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Epic => "Epic",
            Self::Story => "Story",
            Self::Task => "Task",
            Self::Bug => "Bug",
            Self::Spike => "Spike",
        }
    }

    pub fn is_leaf(self) -> bool {
        !matches!(self, Self::Epic | Self::Story)
    }
}

/// A ticket that is yet to be written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub key: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub parent: Option<String>,
    pub summary: String,
    pub context: String,
    pub approach: String,
    pub acceptance_criteria: Vec<String>,
    pub out_of_scope: String,
    pub steps: Vec<String>,
    pub question: Option<String>,
    pub repo: Option<String>,
    pub blocked_by: Vec<String>,
    pub requirements: Vec<String>,
    pub labels: Vec<String>,
    pub links: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub prd_anchor: Option<String>,
    pub unclear: String,
    #[serde(default)]
    pub options: Vec<String>,
}

/// The answer to `audit`. No answer is not the same as no gaps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Audit {
    pub gaps: Option<Vec<Question>>,
}

impl Draft {
    /// What the tracker finds it by. `prd` is its PRD's [identity](Setting::identity).
    pub fn tracker_key(&self, prd: &str) -> String {
        crate::text::fingerprint(["prd", prd, &self.key])
    }
}

impl Plan {
    /// Parents and blockers first, and otherwise as the model listed them. What is on a cycle is left out.
    pub fn in_writing_order(&self) -> Vec<&Draft> {
        let mut ordered: Vec<&Draft> = vec![];
        let is_pending = |ordered: &[&Draft], key: &String| {
            self.tickets.iter().any(|draft| draft.key == *key) && !ordered.iter().any(|done| done.key == *key)
        };
        while let Some(next) = self.tickets.iter().find(|draft| {
            is_pending(&ordered, &draft.key)
                && !draft.parent.iter().chain(&draft.blocked_by).any(|key| is_pending(&ordered, key))
        }) {
            ordered.push(next);
        }
        ordered
    }
}

/// The questions on each passage, in the order of their first mention.
pub fn by_anchor(questions: &[Question]) -> Vec<(Option<&str>, Vec<&Question>)> {
    let mut groups: Vec<(Option<&str>, Vec<&Question>)> = vec![];
    for question in questions {
        let anchor = question.prd_anchor.as_deref().map(str::trim).filter(|anchor| !anchor.is_empty());
        match groups.iter_mut().find(|(known, _)| *known == anchor) {
            Some((_, group)) => group.push(question),
            None => groups.push((anchor, vec![question])),
        }
    }
    groups
}
