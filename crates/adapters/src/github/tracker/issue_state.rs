//! The state of blockers and children that are not in the listing.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use shiftwork_core::role::{Role, RoleNames};
use shiftwork_core::{ErrorKind, Result};

use super::Issues;
use super::issue::Named;
use super::queue::Found;
use super::snapshot::EXPIRES_AFTER;
use crate::github::api::Api;
use crate::github::graphql::nodes;
use crate::hub::names::Address;
use shiftwork_core::json::take;

pub(super) const BATCH: usize = 200;
const FIELDS: &str = "fragment IssueState on IssueOrPullRequest { \
    ... on Issue { closed closedAt stateReason labels(first: 100) { nodes { name } } } \
    ... on PullRequest { closed closedAt merged } }";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum IssueState {
    /// With its labels.
    Open(Vec<String>),
    Closed {
        finished: bool,
        at: Option<Timestamp>,
    },
    Moved(Address),
    Unreadable(String),
}

impl IssueState {
    pub fn role(&self, names: &RoleNames) -> Result<Role, String> {
        match self {
            Self::Open(labels) => Ok(names.role_of(labels)),
            Self::Closed { finished, .. } => Ok(if *finished { Role::Closed } else { Role::Dropped }),
            Self::Moved(to) => Err(format!("it was transferred to {to}")),
            Self::Unreadable(why) => Err(why.clone()),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    closed: bool,
    closed_at: Option<Timestamp>,
    state_reason: Option<String>,
    merged: Option<bool>,
    #[serde(default, deserialize_with = "nodes")]
    labels: Vec<Named>,
}

impl From<Node> for IssueState {
    fn from(node: Node) -> Self {
        let dropped = matches!(node.state_reason.as_deref(), Some("NOT_PLANNED" | "DUPLICATE"));
        match node.closed {
            true => Self::Closed { finished: node.merged.unwrap_or(!dropped), at: node.closed_at },
            false => Self::Open(node.labels.into_iter().map(|label| label.name).collect()),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct IssueStates {
    /// Those that the feed vouches for, and why GraphQL does not find the ones that it does not.
    lasting: HashMap<Address, (IssueState, Timestamp)>,
    #[serde(skip)]
    this_tick: HashMap<Address, IssueState>,
}

impl IssueStates {
    pub fn start_tick(&mut self, api: &Api) {
        self.this_tick.clear();
        self.lasting.retain(|_, (_, at)| !api.is_older(*at, EXPIRES_AFTER));
    }

    pub fn forget(&mut self, address: &Address) {
        self.lasting.remove(address);
        self.this_tick.remove(address);
    }

    fn kept(&self, api: &Api, address: &Address) -> Option<IssueState> {
        self.lasting.get(address).filter(|(_, at)| !api.is_older(*at, EXPIRES_AFTER)).map(|(it, _)| it.clone())
    }
}

impl Issues {
    /// What is known without a request.
    pub(super) fn known_state(&self, known: &IssueStates, address: &Address) -> Option<IssueState> {
        let read = self.tick.lock().issues.get(address).map(|issue| issue.issue_state());
        read.or_else(|| known.this_tick.get(address).cloned())
            .or_else(|| if address.repo == self.api.queue { known.kept(&self.api, address) } else { None })
    }

    /// Reads at most [`BATCH`] in one query, and says whether it has kept any for later ticks.
    pub(super) fn read_states(&self, known: &mut IssueStates, addresses: &[Address]) -> Result<bool> {
        let api = &*self.api;
        let field = |(at, address): (usize, &Address)| {
            format!(
                "n{at}: {} {{ issueOrPullRequest(number: {}) {{ ...IssueState }} }} ",
                address.repo.field(),
                address.number
            )
        };
        let fields: String = addresses.iter().enumerate().map(field).collect();
        let mut data = api.query(&format!("query IssueStates {{ {fields} }} {FIELDS}"), json!({}))?.data;
        let mut kept = false;
        for (at, address) in addresses.iter().enumerate() {
            let node = serde_json::from_value::<Node>(take(&mut data, &format!("/n{at}/issueOrPullRequest")));
            let (issue_state, lasts) = match (node, known.kept(api, address)) {
                (Ok(node), _) => (node.into(), address.repo == api.queue),
                (Err(_), Some(issue_state)) => (issue_state, false),
                (Err(_), None) => {
                    let issue_state = self.look_for(address)?;
                    let absent = matches!(issue_state, IssueState::Moved(_) | IssueState::Unreadable(_));
                    (issue_state, absent)
                }
            };
            if lasts {
                known.lasting.insert(address.clone(), (issue_state.clone(), api.clock.now()));
                kept = true;
            }
            known.this_tick.insert(address.clone(), issue_state);
        }
        Ok(kept)
    }

    /// Only REST tells a transfer from a deletion.
    fn look_for(&self, address: &Address) -> Result<IssueState> {
        Ok(match self.fetch(address) {
            Ok(Found::Here(issue)) => issue.issue_state(),
            Ok(Found::Moved(issue)) => IssueState::Moved(issue.address().clone()),
            Ok(Found::Deleted) => IssueState::Unreadable("it was deleted".into()),
            Ok(Found::Missing) => IssueState::Unreadable("it does not exist".into()),
            Err(error) if error.is_transient() || (error.kind == ErrorKind::Auth && address.repo == self.api.queue) => {
                return Err(error);
            }
            Err(error) => IssueState::Unreadable(error.message),
        })
    }
}
