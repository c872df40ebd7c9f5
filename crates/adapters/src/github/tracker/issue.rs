//! An issue as REST gives it.

use std::sync::OnceLock;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use shiftwork_core::item::{Item, Priority};
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::text::fingerprint;

use super::Issues;
use super::issue_state::IssueState;
use crate::github::people::Actor;
use crate::hub::key::without_key;
use crate::hub::names::Address;

#[derive(Debug, Deserialize)]
pub(super) struct Issue {
    /// Links between issues take this, and not the number.
    pub id: u64,
    pub node_id: String,
    #[serde(rename = "html_url")]
    pub page: Page,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<Actor>,
    state: String,
    state_reason: Option<String>,
    pub labels: Vec<Named>,
    assignees: Option<Vec<Actor>>,
    comments: u64,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    closed_at: Option<Timestamp>,
    #[serde(rename = "type")]
    kind: Option<Named>,
    parent_issue_url: Option<String>,
    pull_request: Option<Pull>,
    /// Absent where the server has no sub-issues.
    #[serde(rename = "sub_issues_summary")]
    pub children: Option<Children>,
    /// Absent where the server has no dependencies.
    #[serde(rename = "issue_dependencies_summary")]
    pub blockers: Option<Blockers>,
    #[serde(skip)]
    stamp: OnceLock<String>,
}

#[derive(Debug)]
pub(super) struct Page {
    pub url: String,
    pub address: Address,
}

impl<'de> Deserialize<'de> for Page {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let url = String::deserialize(from)?;
        let address = Address::from_url(&url).ok_or_else(|| serde::de::Error::custom("not an issue's address"))?;
        Ok(Self { url, address })
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct Named {
    pub name: String,
}

#[derive(Debug, Deserialize)]
struct Pull {
    merged_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub(super) struct Children {
    pub total: usize,
    pub completed: usize,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub(super) struct Blockers {
    #[serde(rename = "total_blocked_by")]
    pub total: usize,
    #[serde(rename = "blocked_by")]
    pub open: usize,
}

impl Issue {
    pub fn address(&self) -> &Address {
        &self.page.address
    }

    pub fn is_pull(&self) -> bool {
        self.pull_request.is_some()
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn text(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn revision(&self) -> String {
        fingerprint([&self.title, self.text()])
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| same_name(&label.name, name))
    }

    pub fn parent(&self) -> Option<Address> {
        Address::from_url(self.parent_issue_url.as_ref()?)
    }

    pub fn issue_state(&self) -> IssueState {
        let finished = match &self.pull_request {
            Some(pull) => pull.merged_at.is_some(),
            None => !matches!(self.state_reason.as_deref(), Some("not_planned" | "duplicate")),
        };
        match self.is_open() {
            true => IssueState::Open(self.labels.iter().map(|label| label.name.clone()).collect()),
            false => IssueState::Closed { finished, at: self.closed_at },
        }
    }

    /// Changes with its history and its links. `updated_at` alone has whole seconds, and misses links.
    pub fn stamp(&self) -> &str {
        self.stamp.get_or_init(|| {
            let counts = format!("{:?}", (self.updated_at, self.comments, self.children, self.blockers, &self.labels));
            fingerprint([&counts, &self.state, &self.title, self.text()])
        })
    }
}

impl Issues {
    pub(super) fn role(&self, issue: &Issue) -> Role {
        issue.issue_state().role(&self.capabilities.names).unwrap_or(Role::Other)
    }

    pub(super) fn item(&self, issue: &Issue) -> Item {
        let code = &self.api.code;
        let labels: Vec<_> = issue.labels.iter().map(|label| label.name.clone()).collect();
        let type_label = |label: &String| {
            label
                .split_once(':')
                .filter(|(prefix, _)| same_name(prefix, "type"))
                .map(|(_, kind)| kind.trim().to_owned())
        };
        Item {
            body: without_key(issue.text()),
            location: issue.page.url.clone(),
            reference: issue.address().reference(code),
            priority: Priority::from_labels(&labels),
            created: Some(issue.created_at),
            updated: Some(issue.updated_at),
            kind: issue.kind.as_ref().map(|kind| kind.name.clone()).or_else(|| labels.iter().find_map(type_label)),
            assignees: issue.assignees.iter().flatten().map(Actor::name).collect(),
            parent: issue.parent().map(|parent| parent.id(code)),
            revision: issue.revision(),
            labels,
            ..Item::new(issue.address().id(code), &issue.title, self.role(issue))
        }
    }
}
