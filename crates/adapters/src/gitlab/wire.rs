//! The parts of GitLab's replies that tracker and forge both read. Fields that a version or a tier may lack have a
//! default.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

pub fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// The default is an account that has been deleted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub id: u64,
    pub username: String,
}

impl Default for User {
    fn default() -> Self {
        Self { id: 0, username: "(a deleted account)".into() }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Account {
    pub id: u64,
    pub username: String,
    #[serde(default)]
    pub bot: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub id: u64,
    pub path_with_namespace: String,
    pub web_url: String,
    #[serde(default)]
    pub visibility: String,
    #[serde(default)]
    pub archived: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub issues_access_level: String,
    #[serde(default, deserialize_with = "or_default")]
    pub merge_requests_access_level: String,
    #[serde(default, deserialize_with = "or_default")]
    pub builds_access_level: String,
    #[serde(default, deserialize_with = "or_default")]
    pub merge_method: String,
    #[serde(default, deserialize_with = "or_default")]
    pub squash_option: String,
    #[serde(default, deserialize_with = "or_default")]
    pub only_allow_merge_if_pipeline_succeeds: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub merge_trains_enabled: bool,
    #[serde(default)]
    pub forked_from_project: Option<Id>,
}

#[derive(Serialize, Deserialize)]
pub struct Id {
    pub id: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct References {
    /// With the project's whole path.
    pub full: String,
}

/// A comment, or GitLab's own record of something that happened.
#[derive(Clone, Serialize, Deserialize)]
pub struct Note {
    pub id: u64,
    #[serde(deserialize_with = "or_default")]
    pub body: String,
    #[serde(deserialize_with = "or_default")]
    pub author: User,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub system: bool,
    /// Only members may read it.
    #[serde(default, deserialize_with = "or_default")]
    pub internal: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub resolved: bool,
    #[serde(default)]
    pub position: Option<Position>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Position {
    pub new_path: Option<String>,
    pub new_line: Option<u32>,
    pub old_line: Option<u32>,
}
