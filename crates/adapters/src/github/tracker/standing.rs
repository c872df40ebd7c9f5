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
const FIELDS: &str = "fragment Standing on IssueOrPullRequest { \
    ... on Issue { closed closedAt stateReason labels(first: 100) { nodes { name } } } \
    ... on PullRequest { closed closedAt merged } }";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Standing {
    /// With its labels.
    Open(Vec<String>),
    Closed {
        finished: bool,
        at: Option<Timestamp>,
    },
    Moved(Address),
    Unreadable(String),
}

impl Standing {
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

impl From<Node> for Standing {
    fn from(node: Node) -> Self {
        let dropped = matches!(node.state_reason.as_deref(), Some("NOT_PLANNED" | "DUPLICATE"));
        match node.closed {
            true => Self::Closed { finished: node.merged.unwrap_or(!dropped), at: node.closed_at },
            false => Self::Open(node.labels.into_iter().map(|label| label.name).collect()),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Standings {
    /// Those that the feed vouches for, and why GraphQL does not find the ones that it does not.
    lasting: HashMap<Address, (Standing, Timestamp)>,
    #[serde(skip)]
    this_tick: HashMap<Address, Standing>,
}

impl Standings {
    pub fn start_tick(&mut self, api: &Api) {
        self.this_tick.clear();
        self.lasting.retain(|_, (_, at)| !api.is_older(*at, EXPIRES_AFTER));
    }

    pub fn forget(&mut self, address: &Address) {
        self.lasting.remove(address);
        self.this_tick.remove(address);
    }

    fn kept(&self, api: &Api, address: &Address) -> Option<Standing> {
        self.lasting.get(address).filter(|(_, at)| !api.is_older(*at, EXPIRES_AFTER)).map(|(it, _)| it.clone())
    }
}

impl Issues {
    /// What is known without a request.
    pub(super) fn known_standing(&self, known: &Standings, address: &Address) -> Option<Standing> {
        let read = self.tick.lock().issues.get(address).map(|issue| issue.standing());
        read.or_else(|| known.this_tick.get(address).cloned())
            .or_else(|| known.kept(&self.api, address).filter(|_| address.repo == self.api.queue))
    }

    /// Reads at most [`BATCH`] in one query, and says whether it has kept any for later ticks.
    pub(super) fn read_standings(&self, known: &mut Standings, addresses: &[Address]) -> Result<bool> {
        let api = &*self.api;
        let field = |(at, address): (usize, &Address)| {
            format!(
                "n{at}: {} {{ issueOrPullRequest(number: {}) {{ ...Standing }} }} ",
                address.repo.field(),
                address.number
            )
        };
        let fields: String = addresses.iter().enumerate().map(field).collect();
        let mut data = api.query(&format!("query Standings {{ {fields} }} {FIELDS}"), json!({}))?.data;
        let mut kept = false;
        for (at, address) in addresses.iter().enumerate() {
            let node = serde_json::from_value::<Node>(take(&mut data, &format!("/n{at}/issueOrPullRequest")));
            let (standing, lasts) = match (node, known.kept(api, address)) {
                (Ok(node), _) => (node.into(), address.repo == api.queue),
                (Err(_), Some(standing)) => (standing, false),
                (Err(_), None) => {
                    let standing = self.look_for(address)?;
                    let absent = matches!(standing, Standing::Moved(_) | Standing::Unreadable(_));
                    (standing, absent)
                }
            };
            if lasts {
                known.lasting.insert(address.clone(), (standing.clone(), api.clock.now()));
                kept = true;
            }
            known.this_tick.insert(address.clone(), standing);
        }
        Ok(kept)
    }

    /// Only REST tells a transfer from a deletion.
    fn look_for(&self, address: &Address) -> Result<Standing> {
        Ok(match self.fetch(address) {
            Ok(Found::Here(issue)) => issue.standing(),
            Ok(Found::Moved(issue)) => Standing::Moved(issue.address().clone()),
            Ok(Found::Deleted) => Standing::Unreadable("it was deleted".into()),
            Ok(Found::Missing) => Standing::Unreadable("it does not exist".into()),
            Err(error) if error.is_transient() || (error.kind == ErrorKind::Auth && address.repo == self.api.queue) => {
                return Err(error);
            }
            Err(error) => Standing::Unreadable(error.message),
        })
    }
}
