//! Which status leads to which, and the way from one to another.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::role::{Role, RoleNames};

use super::api::path;
use super::statuses::{Category, Status};
use super::{JiraTracker, jql};
use crate::http::Request;
use shiftwork_core::json::{list, text};

/// The most transitions that one change of role may take.
pub(super) const MAX_HOPS: usize = 6;

pub(super) struct Transition {
    pub id: String,
    pub to: Status,
    /// What its screen asks for, by field id.
    pub fields: Value,
}

/// The ways out of each status, as far as they are known.
#[derive(Default)]
pub(super) struct Workflow(BTreeMap<String, Vec<Status>>);

impl Workflow {
    pub fn learn(&mut self, from: &Status, exits: impl IntoIterator<Item = Status>) {
        self.0.insert(from.name.clone(), exits.into_iter().collect());
    }

    /// The first step of the shortest known way, or failing that of the shortest to a status with unknown exits.
    pub fn next_step(&self, from: &Status, goal: &dyn Fn(&Status) -> bool, names: &RoleNames) -> Option<Status> {
        let mut waiting = VecDeque::from([(from, None, 0)]);
        let mut seen = BTreeSet::from([&from.name]);
        let mut unexplored = None;
        while let Some((status, first, hops)) = waiting.pop_front() {
            let Some(exits) = self.0.get(&status.name) else {
                unexplored = unexplored.or(first.or(Some(status)));
                continue;
            };
            if let Some(found) = exits.iter().find(|exit| goal(exit)) {
                return Some(first.unwrap_or(found).clone());
            }
            let mut onward: Vec<_> = exits.iter().filter(|to| hops + 1 < MAX_HOPS && to.is_passable(names)).collect();
            // Of equal ways, the one that says least: not blocked, not back in the backlog, and still claimed.
            onward.sort_by_key(|to| {
                let role = to.role(names);
                (role == Role::Blocked, to.category != Category::Started, !role.is_claimed())
            });
            let unseen = onward.into_iter().filter(|to| seen.insert(&to.name));
            waiting.extend(unseen.map(|to| (to, first.or(Some(to)), hops + 1)));
        }
        unexplored.cloned()
    }
}

impl JiraTracker {
    /// What the account may do to the issue now.
    pub(super) fn transitions(&self, issue: &str) -> Result<Vec<Transition>> {
        let request = Request::get(path(&format!("issue/{issue}/transitions"))).query("expand", "transitions.fields");
        let transition = |it: &Value| {
            if it["isAvailable"] == false {
                return None;
            }
            let to = Status::parse(&it["to"])?;
            Some(Transition { id: text(&it["id"]).into(), to, fields: it["fields"].clone() })
        };
        Ok(list(&self.api.json(&request)?["transitions"]).iter().filter_map(transition).collect())
    }

    /// The workflow of one issue type. Most accounts may not read it, and learn it from an issue in each status.
    pub(super) fn workflow(&self, project_id: &str, kind_id: &str, statuses: &[Status]) -> Result<Workflow> {
        let body = json!({"projectAndIssueTypes": [{"projectId": project_id, "issueTypeId": kind_id}]});
        match self.api.json(&Request::search(path("workflows"), body)) {
            Ok(reply) if reply["workflows"][0].is_object() => return Ok(defined(&reply)),
            Err(error) if error.is_transient() => return Err(error),
            _ => {}
        }
        let mut workflow = Workflow::default();
        for status in statuses.iter().filter(|status| status.category != Category::Done) {
            let [project, kind, name] = [project_id, kind_id, &status.name].map(jql::quote);
            let query = format!("project = {project} AND issuetype = {kind} AND status = {name} ORDER BY updated DESC");
            let Some(key) = self.api.search_first(&query)? else { continue };
            let sample = self.api.bulk(std::slice::from_ref(&key), &["status"])?;
            let id = text(&sample["issues"][0]["id"]);
            let present = &sample["issues"][0]["fields"]["status"];
            if status.is(text(&present["name"])) && id.parse::<u64>().is_ok() {
                let exits = self.transitions(id)?;
                // With none at all, it is more likely this issue that is locked than the status.
                if !exits.is_empty() {
                    workflow.learn(status, exits.into_iter().map(|transition| transition.to));
                }
            }
        }
        Ok(workflow)
    }
}

fn defined(reply: &Value) -> Workflow {
    let status = |reference: &Value| {
        list(&reply["statuses"]).iter().find(|status| status["statusReference"] == *reference).and_then(Status::parse)
    };
    let mut workflow = Workflow::default();
    let definition = &reply["workflows"][0];
    for from in list(&definition["statuses"]).iter().map(|status| &status["statusReference"]) {
        let leaves = |transition: &&Value| {
            transition["type"] == "GLOBAL"
                || list(&transition["links"]).iter().any(|link| link["fromStatusReference"] == *from)
        };
        let exits = list(&definition["transitions"]).iter().filter(leaves);
        if let Some(from) = status(from) {
            workflow.learn(&from, exits.filter_map(|transition| status(&transition["toStatusReference"])));
        }
    }
    workflow
}
