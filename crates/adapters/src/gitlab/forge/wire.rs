//! A merge request, and what hangs on it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::gitlab::wire::{Note, User, or_default};

/// What a list says of a merge request. If two reads of it are equal, so is most of what they leave out.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub iid: u64,
    pub title: String,
    #[serde(deserialize_with = "or_default")]
    pub description: String,
    /// `opened`, `closed`, `merged`, or `locked` while it is being merged.
    pub state: String,
    #[serde(deserialize_with = "or_default")]
    pub author: User,
    pub web_url: String,
    pub source_branch: String,
    pub target_branch: String,
    /// `None` once a fork is deleted.
    pub source_project_id: Option<u64>,
    /// It follows a push only after a while.
    pub sha: Option<String>,
    pub merge_commit_sha: Option<String>,
    pub squash_commit_sha: Option<String>,
    #[serde(default)]
    pub draft: bool,
    /// False until GitLab has checked, which it does in the background.
    #[serde(default, deserialize_with = "or_default")]
    pub has_conflicts: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub merge_status: String,
    /// The first thing in the way of a merge.
    #[serde(default, deserialize_with = "or_default")]
    pub detailed_merge_status: String,
    #[serde(default, deserialize_with = "or_default")]
    pub merge_when_pipeline_succeeds: bool,
    pub blocking_discussions_resolved: Option<bool>,
    #[serde(default)]
    pub user_notes_count: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub reviewers: Vec<User>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Labelled {
    pub labels: Vec<String>,
}

impl Summary {
    pub fn is_open(&self) -> bool {
        matches!(self.state.as_str(), "opened" | "locked")
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MergeRequest {
    #[serde(flatten)]
    pub summary: Summary,
    /// It stays that of an earlier commit until the head has one.
    pub head_pipeline: Option<Pipeline>,
    #[serde(default, deserialize_with = "or_default")]
    pub diverged_commits_count: u64,
    pub merge_error: Option<String>,
    /// Whether "Squash commits" is ticked.
    #[serde(default)]
    pub squash: bool,
    pub user: Option<Rights>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rights {
    pub can_merge: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub id: u64,
    pub project_id: u64,
    pub sha: String,
    #[serde(rename = "ref", deserialize_with = "or_default")]
    pub on: String,
    pub status: String,
    #[serde(default, deserialize_with = "or_default")]
    pub source: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub web_url: Option<String>,
    pub yaml_errors: Option<String>,
}

/// A job, or what another CI system has reported.
#[derive(Clone, Serialize, Deserialize)]
pub struct Status {
    pub id: u64,
    pub name: String,
    pub status: String,
    #[serde(default, deserialize_with = "or_default")]
    pub allow_failure: bool,
    pub pipeline_id: Option<u64>,
    pub target_url: Option<String>,
    pub description: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Discussion {
    pub id: String,
    /// A comment that nobody has made a thread of.
    pub individual_note: bool,
    pub notes: Vec<Note>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Approvals {
    #[serde(default, deserialize_with = "or_default")]
    pub approved_by: Vec<Approval>,
    /// Only the paid tiers demand any.
    #[serde(default, deserialize_with = "or_default")]
    pub approvals_left: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Approval {
    #[serde(deserialize_with = "or_default")]
    pub user: User,
    /// Older servers leave it out.
    pub approved_at: Option<Timestamp>,
}

/// The diff as it was after one push.
#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    pub head_commit_sha: Option<String>,
    pub created_at: Timestamp,
}
