//! What Gitea sends. It writes an empty list as null, so every list is optional.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

pub fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub id: i64,
    pub login: String,
}

#[derive(Debug, Deserialize)]
pub struct Settings {
    pub id: i64,
    pub html_url: String,
    pub archived: bool,
    pub private: bool,
    pub has_pull_requests: bool,
    pub permissions: Permissions,
    /// Absent when issues are off, or kept in another tracker.
    pub internal_tracker: Option<InternalTracker>,
    /// What it is a fork of.
    pub parent: Option<IssueRepository>,
}

#[derive(Debug, Deserialize)]
pub struct Permissions {
    pub admin: bool,
    pub push: bool,
}

#[derive(Debug, Deserialize)]
pub struct InternalTracker {
    pub enable_issue_dependencies: bool,
}

#[derive(Debug, Deserialize)]
pub struct Team {
    pub id: i64,
    pub permission: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub units_map: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub id: i64,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub state: String,
    pub html_url: String,
    #[serde(deserialize_with = "or_empty")]
    pub user: User,
    #[serde(deserialize_with = "or_empty")]
    pub labels: Vec<Label>,
    #[serde(deserialize_with = "or_empty")]
    pub assignees: Vec<User>,
    #[serde(default, deserialize_with = "or_empty")]
    pub assets: Vec<Asset>,
    /// Deleting a comment changes this and nothing else.
    pub comments: u64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub pull_request: Option<AsPull>,
    /// Absent on the blank that stands for a dependency which the token may not see.
    pub repository: Option<IssueRepository>,
}

/// An attachment. Gitea gives neither its uploader nor its type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Asset {
    pub uuid: String,
    pub name: String,
}

impl Issue {
    pub fn is_closed(&self) -> bool {
        self.state == "closed"
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AsPull {
    pub merged: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IssueRepository {
    pub id: i64,
    pub full_name: String,
}

/// An entry of an issue's timeline.
#[derive(Debug, Serialize, Deserialize)]
pub struct Event {
    pub id: u64,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(deserialize_with = "or_empty")]
    pub user: User,
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub label: Option<Label>,
    /// The issue or pull request that mentions this one.
    pub ref_issue: Option<Issue>,
    /// The comment there that does, if it is not the body.
    pub ref_comment: Option<Comment>,
    /// What the mention asks for, such as `closes`.
    #[serde(default)]
    pub ref_action: String,
}

impl Event {
    pub fn added_label(&self) -> Option<&Label> {
        if self.kind == "label" && self.body == "1" { self.label.as_ref() } else { None }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(deserialize_with = "or_empty")]
    pub user: User,
    pub body: String,
    /// Empty on a pull request.
    pub issue_url: String,
    pub created_at: Timestamp,
}
