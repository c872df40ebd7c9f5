//! An issue, and what hangs on it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::gitlab::wire::{Label, References, User, or_default};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub iid: u64,
    pub title: String,
    #[serde(deserialize_with = "or_default")]
    pub description: String,
    pub state: String,
    pub labels: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub author: User,
    #[serde(default, deserialize_with = "or_default")]
    pub assignees: Vec<User>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub web_url: String,
    #[serde(default, deserialize_with = "or_default")]
    pub confidential: bool,
    /// Such as `issue`, `task` or `incident`.
    #[serde(default, deserialize_with = "or_default")]
    pub issue_type: String,
    /// Comments only.
    #[serde(default)]
    pub user_notes_count: u64,
    /// Those that say they close it.
    #[serde(default)]
    pub merge_requests_count: u64,
    /// The Community Edition leaves it out, and has no links that block.
    pub blocking_issues_count: Option<u64>,
    pub moved_to_id: Option<u64>,
    #[serde(default, rename = "_links")]
    pub links: IssueLinks,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct IssueLinks {
    pub closed_as_duplicate_of: Option<String>,
}

impl Issue {
    pub fn is_closed(&self) -> bool {
        self.state == "closed"
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LabelEvent {
    pub id: u64,
    #[serde(deserialize_with = "or_default")]
    pub user: User,
    pub created_at: Timestamp,
    /// `None` once the label is deleted.
    pub label: Option<Label>,
    pub action: String,
}

impl LabelEvent {
    pub fn added(&self) -> Option<&str> {
        self.label.as_ref().filter(|_| self.action == "add").map(|label| label.name.as_str())
    }
}

/// The issue at the other end of a link.
#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    pub iid: u64,
    pub project_id: Option<u64>,
    pub references: References,
    pub link_type: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ClosingMergeRequest {
    pub web_url: String,
    #[serde(deserialize_with = "or_default")]
    pub author: User,
}
