//! What Gitea sends of pull requests.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::gitea::wire::{User, or_empty};

#[derive(Debug, Clone, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub title: String,
    pub body: String,
    pub state: String,
    #[serde(deserialize_with = "or_empty")]
    pub user: User,
    pub merged: bool,
    pub merge_commit_sha: Option<String>,
    pub mergeable: bool,
    #[serde(default)]
    pub draft: bool,
    pub head: PullBranch,
    pub base: PullBranch,
    pub comments: u64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// The head branch, unless it is in another repository than `home`, or the commits were pushed without one.
    pub fn branch_in(&self, home: i64) -> Option<&str> {
        Some(self.head.label.as_str()).filter(|name| !name.is_empty() && self.head.repo_id == home)
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct PullBranch {
    /// The branch's name. `ref` stops being that once the branch is deleted.
    pub label: String,
    pub sha: String,
    pub repo_id: i64,
    pub repo: Option<BranchRepository>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct BranchRepository {
    pub owner: User,
}

#[derive(Debug, Deserialize)]
pub struct Review {
    pub id: u64,
    #[serde(deserialize_with = "or_empty")]
    pub user: User,
    pub state: String,
    pub body: String,
    /// Its author's next approval or request for changes dismisses it too.
    pub dismissed: bool,
    /// It counts towards the approvals that the base demands.
    #[serde(default)]
    pub official: bool,
    /// The changes are no longer those that were reviewed.
    #[serde(default)]
    pub stale: bool,
    #[serde(default)]
    pub commit_id: String,
    pub comments_count: u64,
    /// When the reviewer began it.
    pub submitted_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Debug, Deserialize)]
pub struct LineComment {
    pub id: u64,
    #[serde(deserialize_with = "or_empty")]
    pub user: User,
    pub body: String,
    pub path: String,
    /// The line in the new file, or 0.
    pub position: u32,
    /// The line in the old file, or 0.
    pub original_position: u32,
    pub resolver: Option<User>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Status {
    pub id: u64,
    pub context: String,
    pub status: String,
    pub description: String,
    pub target_url: String,
    pub updated_at: Timestamp,
}
