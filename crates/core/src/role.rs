//! Roles, and the names that a tracker gives them.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Ready,
    Claimed,
    /// Optional. It counts as claimed.
    Review,
    Blocked,
    /// Still open, under this name from the `done` map.
    Done(String),
    /// Closed natively as finished.
    Closed,
    /// Closed natively as not planned, a duplicate or the like.
    Dropped,
    /// Both ready and claimed: someone is in the middle of something.
    Mixed,
    /// A draft, the backlog, or any other state that people own.
    Other,
}

impl Role {
    /// The roles in which Shiftwork has something to do.
    pub const WORKING: [Self; 4] = [Self::Ready, Self::Claimed, Self::Review, Self::Blocked];

    pub fn is_working(&self) -> bool {
        Self::WORKING.contains(self) || *self == Self::Mixed
    }

    pub fn is_claimed(&self) -> bool {
        matches!(self, Self::Claimed | Self::Review)
    }

    /// Finished or dropped.
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Closed | Self::Dropped)
    }

    /// Whether an item in this role belongs in a listing of `asked`.
    pub fn is_among(&self, asked: &[Self]) -> bool {
        asked.iter().any(|asked| match (self, asked) {
            (Self::Mixed, _) => asked.is_working() && *asked != Self::Blocked,
            (Self::Done(name), Self::Done(other)) => same_name(name, other),
            _ => self == asked,
        })
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Claimed | Self::Review | Self::Mixed => "claimed",
            Self::Blocked => "blocked",
            Self::Done(_) => "done",
            Self::Closed | Self::Dropped => "closed",
            Self::Other => "draft",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Done(name) => f.pad(name),
            Self::Dropped => f.pad("dropped"),
            Self::Claimed | Self::Review | Self::Mixed => f.pad("in progress"),
            _ => f.pad(self.as_str()),
        }
    }
}

pub const PRODUCTION: &str = "production";

/// The `done` role: one name, or one for each environment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name, or a table of names by environment")]
pub enum Done {
    One(String),
    ByEnvironment(BTreeMap<String, String>),
}

impl Done {
    pub fn stages(dev: &str, staging: &str, production: &str) -> Self {
        let stages = [("dev", dev), ("staging", staging), (PRODUCTION, production)];
        Self::ByEnvironment(stages.into_iter().map(|(env, name)| (env.to_owned(), name.to_owned())).collect())
    }

    /// Each name once, least advanced first.
    pub fn names(&self) -> Vec<&str> {
        let Self::ByEnvironment(map) = self else { return self.of(PRODUCTION).into_iter().collect() };
        let mut stages: Vec<_> = map.iter().collect();
        stages.sort_by_key(|(env, _)| match env.to_lowercase().as_str() {
            "dev" | "development" => 0,
            PRODUCTION => 2,
            _ => 1,
        });
        let mut names: Vec<&str> = vec![];
        for (_, name) in stages {
            names.retain(|earlier| !same_name(earlier, name));
            names.push(name);
        }
        names
    }

    pub fn of(&self, environment: &str) -> Option<&str> {
        match self {
            Self::One(name) => Some(name),
            Self::ByEnvironment(map) => {
                map.iter().find(|(env, _)| same_name(env, environment)).map(|(_, name)| &**name)
            }
        }
    }

    /// Whether an item with this name is closed natively. Compared by value.
    pub fn is_terminal(&self, name: &str) -> bool {
        self.of(PRODUCTION).is_some_and(|terminal| same_name(terminal, name))
    }

    /// Higher is further along.
    pub fn rank(&self, name: &str) -> Option<usize> {
        self.names().iter().position(|known| same_name(known, name))
    }
}

pub fn same_name(a: &str, b: &str) -> bool {
    let a = a.trim();
    let b = b.trim();
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { a.to_lowercase() == b.to_lowercase() }
}

/// GitHub shows all of these as Copilot, and its two APIs give different ones for the same comment.
const COPILOT: [&str; 3] = ["copilot", "copilot-pull-request-reviewer", "copilot-swe-agent"];

/// Whether `listed`, as a setting spells it, means the account `login`. A bot's `[bot]` may be left out of the
/// setting. With it, the name never means a person, who could have registered the rest of it.
pub fn same_login(listed: &str, login: &str) -> bool {
    let Some(app) = login.strip_suffix("[bot]") else { return same_name(listed, login) };
    let listed = listed.trim().trim_end_matches("[bot]");
    let is_copilot = |name| COPILOT.iter().any(|known| same_name(known, name));
    same_name(listed, app) || (is_copilot(listed) && is_copilot(app))
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RoleNames {
    /// For an item that may be started.
    pub ready: String,
    /// For an item that is in progress.
    pub claimed: String,
    /// For an item whose pull request is open. With none, it stays in progress.
    pub review: Option<String>,
    /// For an item that waits for a person.
    pub blocked: String,
    /// For an item after its merge: one name, or a table of names by environment.
    pub done: Done,
}

impl Default for RoleNames {
    fn default() -> Self {
        Self {
            ready: "status:ready".into(),
            claimed: "status:in-progress".into(),
            review: None,
            blocked: "status:blocked".into(),
            done: Done::stages("status:on-dev", "status:on-stg", "status:done"),
        }
    }
}

impl RoleNames {
    pub fn name<'a>(&'a self, role: &'a Role) -> Option<&'a str> {
        match role {
            Role::Ready => Some(&self.ready),
            Role::Claimed => Some(&self.claimed),
            Role::Review => self.review.as_deref(),
            Role::Blocked => Some(&self.blocked),
            Role::Done(name) => Some(name),
            _ => None,
        }
    }

    /// The labels or states that must exist. Review is optional: without it an item stays claimed.
    pub fn required<'a>(&'a self, roles: &'a [Role]) -> impl Iterator<Item = &'a str> {
        roles.iter().filter(|role| **role != Role::Review).filter_map(|role| self.name(role))
    }

    /// The role to write when `role` is asked for. Review is optional: an item stays claimed if review has no name,
    /// or if `can_reach` says that the tracker has no way to that name.
    pub fn with_fallback<'a>(&self, role: &'a Role, can_reach: impl FnOnce(&str) -> Result<bool>) -> Result<&'a Role> {
        Ok(match (role, &self.review) {
            (Role::Review, Some(name)) if can_reach(name)? => role,
            (Role::Review | Role::Mixed, _) => &Role::Claimed,
            _ => role,
        })
    }

    /// Every name that stands for a role.
    pub fn all(&self) -> Vec<&str> {
        let working = [Some(&self.ready), Some(&self.claimed), self.review.as_ref(), Some(&self.blocked)];
        working.into_iter().flatten().map(String::as_str).chain(self.done.names()).collect()
    }

    /// The role of an open item with these labels, or with this one status.
    pub fn role_of<S: AsRef<str>>(&self, names: &[S]) -> Role {
        let has = |name: &str| names.iter().any(|present| same_name(present.as_ref(), name));
        let review = self.review.as_deref().is_some_and(has);
        match (has(&self.blocked), has(&self.ready), has(&self.claimed) || review) {
            (true, ..) => Role::Blocked,
            (_, true, true) => Role::Mixed,
            (_, true, _) => Role::Ready,
            (_, _, true) if review => Role::Review,
            (_, _, true) => Role::Claimed,
            _ => self
                .done
                .names()
                .into_iter()
                .rfind(|name| has(name))
                .map_or(Role::Other, |name| Role::Done(name.into())),
        }
    }
}
