//! The statuses that exist, and the role that each stands for.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shiftwork_core::item::{Stage, State};
use shiftwork_core::pattern::Regex;
use shiftwork_core::role::{Role, RoleNames, same_name};
use shiftwork_core::{Error, ErrorKind, Result};

use super::JiraTracker;
use super::api::path;
use crate::http::{Request, encode};
use shiftwork_core::json::{list, text};

static DROPPED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?ix)\b(?: won.?t | will\ not | not\ (?:planned|doing|needed|a\ bug) | can.?n?o?t\ reproduce | duplicated?
            | cancell?ed | declined | rejected | abandoned | obsolete | invalid | incomplete | withdrawn )(?:\b|fix)",
    )
    .unwrap()
});

/// Whether a resolution, or a status in the done category, says that the work was not done.
pub(super) fn means_dropped(name: &str) -> bool {
    DROPPED.is_match(name)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Category {
    ToDo,
    Started,
    Done,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Status {
    pub name: String,
    pub category: Category,
}

impl Status {
    pub fn parse(value: &Value) -> Option<Self> {
        let category = &value["statusCategory"];
        let category = match category.as_str().unwrap_or(text(&category["key"])) {
            "done" | "DONE" => Category::Done,
            "indeterminate" | "IN_PROGRESS" => Category::Started,
            _ => Category::ToDo,
        };
        Some(Self { name: value["name"].as_str()?.into(), category })
    }

    pub fn is(&self, name: &str) -> bool {
        same_name(&self.name, name)
    }

    pub fn role(&self, names: &RoleNames) -> Role {
        match names.role_of(&[&self.name]) {
            Role::Done(name) if !names.done.is_terminal(&name) => Role::Done(name),
            _ if self.category == Category::Done && means_dropped(&self.name) => Role::Dropped,
            _ if self.category == Category::Done => Role::Closed,
            role => role,
        }
    }

    /// Whether an issue may pass through. Elsewhere someone could take it, or take it for finished.
    pub fn is_passable(&self, names: &RoleNames) -> bool {
        self.category != Category::Done && !matches!(self.role(names), Role::Ready | Role::Done(_))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Statuses {
    /// Each name once, by category.
    pub all: Vec<Status>,
    /// Empty for a queue that names no project.
    pub kinds: Vec<Kind>,
}

/// An issue type. Each has a workflow of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Kind {
    pub id: String,
    pub name: String,
    pub subtask: bool,
    pub statuses: Vec<Status>,
}

impl Statuses {
    pub fn find(&self, name: &str) -> Option<&Status> {
        self.all.iter().find(|status| status.is(name))
    }

    pub fn states(&self) -> Vec<State> {
        let stage = |status: &Status| match status.category {
            Category::ToDo if ["Backlog", "Triage", "Icebox", "Idea"].iter().any(|it| status.is(it)) => Stage::Backlog,
            Category::ToDo => Stage::ToDo,
            Category::Started => Stage::Started,
            Category::Done if means_dropped(&status.name) => Stage::Cancelled,
            Category::Done => Stage::Completed,
        };
        self.all.iter().map(|status| State { name: status.name.clone(), stage: stage(status) }).collect()
    }

    pub fn refusal(&self, faults: &[String]) -> Error {
        let names: Vec<_> = self.all.iter().map(|status| status.name.as_str()).collect();
        Error::misconfigured(format!("the Jira workflow does not fit: {}", faults.join("; "))).hint(format!(
            "Its statuses are: {}. Name the right ones in `jira.workflow`, or change the workflow in Jira.",
            names.join(", ")
        ))
    }
}

impl JiraTracker {
    fn statuses_name(&self) -> String {
        format!("jira statuses {}", self.site.project.as_deref().unwrap_or_default())
    }

    /// As they were last read, by any process.
    pub(super) fn cached_statuses(&self) -> Option<Statuses> {
        self.api.connection.client.recall(&self.statuses_name())
    }

    /// The project's, or the whole site's for a queue that is only JQL.
    pub(super) fn read_statuses(&self) -> Result<Statuses> {
        let parse = |statuses: &Value| list(statuses).iter().filter_map(Status::parse).collect::<Vec<_>>();
        let mut found = Statuses::default();
        let listed = match &self.site.project {
            Some(project) => {
                found.kinds = self.kinds(project)?;
                found.kinds.iter().flat_map(|kind| kind.statuses.clone()).collect()
            }
            None => parse(&self.api.json(&Request::get(path("status")))?),
        };
        for status in listed {
            if found.find(&status.name).is_none() {
                found.all.push(status);
            }
        }
        found.all.sort_by_key(|status| status.category);
        self.api.connection.client.remember(&self.statuses_name(), &found);
        Ok(found)
    }

    pub(super) fn kinds(&self, project: &str) -> Result<Vec<Kind>> {
        let kind = |kind: &Value| Kind {
            id: text(&kind["id"]).into(),
            name: text(&kind["name"]).into(),
            subtask: kind["subtask"] == true,
            statuses: list(&kind["statuses"]).iter().filter_map(Status::parse).collect(),
        };
        match self.api.json(&Request::get(path(&format!("project/{}/statuses", encode(project))))) {
            Err(error) if error.kind == ErrorKind::NotFound => {
                self.api.sign_in()?;
                Err(Error::misconfigured(format!("Jira shows {} no project {project}", self.site.address.email))
                    .hint("Set `jira.project` to the project's key, and let the account browse it."))
            }
            kinds => Ok(list(&kinds?).iter().map(kind).collect()),
        }
    }
}
