//! Linear's labels, states and issues in Shiftwork's terms.

use serde_json::{Value, json};
use shiftwork_core::item::{Item, Priority, Relative};
use shiftwork_core::ports::Capabilities;
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Config, Error, Result};
use shiftwork_lease::ItemId;

use super::model::{Issue, IssueStatus, Label, State};
use super::site::{Site, Team};
use crate::cache::is_cached_role;

/// Linear has no issue types. A label stands for one, with this prefix or under a well-known name.
pub(super) const KIND_PREFIX: &str = "type:";
const USUAL_KINDS: [&str; 4] = ["Bug", "Feature", "Improvement", "Task"];
/// Linear's numbers for them start at 1. It has nothing below low, and 0 is no priority.
pub(super) const PRIORITIES: [Priority; 4] = [Priority::Urgent, Priority::High, Priority::Medium, Priority::Low];

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub config: &'a Config,
    pub capabilities: &'a Capabilities,
    pub site: &'a Site,
}

impl<'a> View<'a> {
    /// A label in a group is `group:label`, unless its own name has a prefix or is one that the settings use.
    pub fn label_name(self, label: &Label) -> String {
        let is_wanted = || {
            let roles = if self.capabilities.roles_are_labels { self.capabilities.names.all() } else { vec![] };
            let holds = self.config.intake.hold_labels.iter().map(String::as_str);
            let mut wanted = roles.into_iter().chain(self.config.intake.label.as_deref()).chain(holds);
            wanted.any(|name| same_name(name, &label.name))
        };
        match &label.parent {
            Some(group) if !label.name.contains(':') && !is_wanted() => format!("{}:{}", group.name, label.name),
            _ => label.name.clone(),
        }
    }

    pub fn is_named(self, label: &Label, name: &str) -> bool {
        same_name(&label.name, name) || same_name(&self.label_name(label), name)
    }

    /// The label to put on an issue of `team`.
    pub fn label(self, team: &Team, name: &str) -> Option<&'a Label> {
        let usable = self.site.labels.values().filter(|label| team.can_use(label) && self.is_named(label, name));
        usable.min_by_key(|label| {
            (!same_name(&self.label_name(label), name), label.team.as_ref().map(|owner| owner.id != team.id))
        })
    }

    pub fn defined_labels(self) -> Vec<String> {
        let usable = self.site.labels.values().filter(|label| self.site.team.can_use(label));
        let mut names: Vec<_> = usable.map(|label| self.label_name(label)).collect();
        names.sort();
        names.dedup();
        names
    }

    pub fn labels_on(self, issue: &IssueStatus) -> impl Iterator<Item = &'a Label> {
        issue.label_ids.iter().filter_map(move |id| self.site.labels.get(id))
    }

    pub fn label_names(self, issue: &IssueStatus) -> Vec<String> {
        self.labels_on(issue).map(|label| self.label_name(label)).collect()
    }

    pub fn role(self, issue: &IssueStatus) -> Role {
        let role = match self.state_role(&issue.state) {
            _ if issue.is_trashed() => Role::Dropped,
            Role::Other if self.capabilities.roles_are_labels => {
                self.capabilities.names.role_of(&self.label_names(issue))
            }
            role => role,
        };
        // Nobody sees an archived issue any more, so nothing should wait for one.
        match issue.archived_at {
            Some(_) if issue.state.r#type == "completed" && !issue.is_trashed() => Role::Closed,
            Some(_) => Role::Dropped,
            None => role,
        }
    }

    pub fn state_role(self, state: &State) -> Role {
        let names = &self.capabilities.names;
        let by_state = !self.capabilities.roles_are_labels;
        let named = if by_state { names.role_of(&[&state.name]) } else { Role::Other };
        match (named, state.r#type.as_str()) {
            (Role::Done(name), _) if !names.done.is_terminal(&name) => Role::Done(name),
            (_, "completed") => Role::Closed,
            (_, "canceled" | "duplicate") => Role::Dropped,
            // Otherwise opening our pull request would withdraw its item.
            (Role::Other, "started") if by_state && self.site.team.marks_open_pulls_with(state) => Role::Review,
            (named, _) => named,
        }
    }

    pub fn is_queued(self, issue: &Issue) -> bool {
        issue.team.id == self.site.team.id && is_cached_role(&self.role(&issue.status))
    }

    /// Matches the team's issues that are in a working or a done role.
    pub fn queue_filter(self) -> Value {
        let team = &self.site.team;
        let fitting = |fits: fn(&Role) -> bool| {
            let states = team.states.iter().filter(|state| fits(&self.state_role(state)));
            json!({"id": {"in": states.map(|state| &state.id).collect::<Vec<_>>()}})
        };
        let mut filter = json!({"team": {"id": {"eq": team.id}}, "state": fitting(is_cached_role)});
        if self.capabilities.roles_are_labels {
            let is_role = |label: &&Label| is_cached_role(&self.capabilities.names.role_of(&[self.label_name(label)]));
            let labels: Vec<_> = self.site.labels.values().filter(is_role).map(|label| &label.id).collect();
            filter["labels"] = json!({"some": {"id": {"in": labels}}});
            filter["state"] = json!({"type": {"nin": ["completed", "canceled", "duplicate"]}});
        }
        filter
    }

    /// A container type wins, since no agent may get such an item.
    pub fn kind(self, labels: &[String]) -> Option<String> {
        let containers = &self.config.intake.container_types;
        let is_container = |name: &str| containers.iter().any(|container| same_name(container, name));
        let kinds = labels.iter().filter_map(|label| match label.split_at_checked(KIND_PREFIX.len()) {
            Some((prefix, name)) if prefix.eq_ignore_ascii_case(KIND_PREFIX) => Some(name.trim()),
            _ => Some(label.as_str())
                .filter(|name| is_container(name) || USUAL_KINDS.iter().any(|kind| same_name(kind, name))),
        });
        kinds.min_by_key(|name| !is_container(name)).map(String::from)
    }

    pub fn item(self, issue: &Issue) -> Result<Item> {
        let key = &issue.status.identifier;
        let labels = self.label_names(&issue.status);
        let body = issue.description.clone().unwrap_or_default();
        // What follows the identifier is made from the title, and changes with it.
        let location = match issue.url.split_once(&format!("/issue/{key}/")) {
            Some((workspace, _)) => format!("{workspace}/issue/{key}"),
            None => issue.url.clone(),
        };
        Ok(Item {
            revision: fingerprint([&issue.title, &body]),
            body,
            location,
            priority: (issue.priority as usize)
                .checked_sub(1)
                .and_then(|at| PRIORITIES.get(at).copied())
                .unwrap_or_default(),
            created: Some(issue.created_at),
            updated: Some(issue.updated_at),
            kind: self.kind(&labels),
            labels,
            assignees: issue.assignee.iter().map(|user| user.display_name.clone()).collect(),
            parent: issue.parent.as_ref().map(|parent| item_id(&parent.identifier)).transpose()?,
            ..Item::new(item_id(key)?, &issue.title, self.role(&issue.status))
        })
    }

    pub fn relatives(self, issues: &[IssueStatus]) -> Result<Vec<Relative>> {
        let relative = |issue: &IssueStatus| {
            let role = self.role(issue);
            let ended = issue.completed_at.or(issue.canceled_at).or(issue.archived_at);
            let closed_at = if role.is_over() { ended } else { None };
            Ok(Relative { id: item_id(&issue.identifier)?, role: Ok(role), closed_at })
        };
        issues.iter().map(relative).collect()
    }
}

pub(super) fn item_id(identifier: &str) -> Result<ItemId> {
    ItemId::new(identifier).map_err(|error| {
        Error::failed(format!("Linear gave an issue an identifier that cannot be used: {error}"))
            .hint("Change its team's key.")
    })
}
