//! Listing the queue, and reading one issue.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use shiftwork_core::item::{Item, Listing, Problem};
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::{Error, Result};
use shiftwork_lease::ItemId;

use super::Issues;
use super::issue::{Issue, Named};
use crate::github::api::listing;
use crate::http::Request;
use crate::hub::names::Address;

/// How long a filtered list may take to show a write.
const LIST_LAG: Duration = Duration::from_secs(120);

/// What has been read since the last refresh.
#[derive(Default)]
pub(super) struct Tick {
    pub issues: BTreeMap<Address, Arc<Issue>>,
    pub labels: Option<Vec<String>>,
    /// Issues that a caller read by id, as it does before it acts on one.
    pub direct: HashSet<Address>,
    /// Issues that we changed, until a list agrees with a direct read of them.
    pub written: HashMap<Address, Timestamp>,
}

impl Tick {
    pub fn start(&mut self) {
        self.issues.clear();
        self.direct.clear();
        self.labels = None;
    }
}

pub(super) enum Found {
    Here(Arc<Issue>),
    /// It was transferred, and this is what it became.
    Moved(Arc<Issue>),
    Deleted,
    Missing,
}

impl Issues {
    pub(super) fn fetch(&self, address: &Address) -> Result<Found> {
        self.tick.lock().issues.remove(address);
        let reply = self.api.client.send(&Request::get(address.path("")).cached())?;
        if let status @ (404 | 410) = reply.status {
            // GitHub says the same of a repository that is hidden, or has its issues turned off.
            self.api.repository(&address.repo)?.with_issues()?;
            return Ok(if status == 410 { Found::Deleted } else { Found::Missing });
        }
        let issue: Arc<Issue> = Arc::new(self.api.client.success(reply)?.json()?);
        self.tick.lock().issues.insert(issue.address().clone(), issue.clone());
        if issue.address() == address {
            return Ok(Found::Here(issue));
        }
        // It redirects alike when the whole repository was renamed.
        self.api.repository(&address.repo)?;
        Ok(Found::Moved(issue))
    }

    /// The issue as this tick has read it.
    pub(super) fn current(&self, id: &ItemId) -> Result<Arc<Issue>> {
        let address = self.address(id)?;
        let known = self.tick.lock().issues.get(&address).cloned();
        match known.map_or_else(|| self.fetch(&address), |issue| Ok(Found::Here(issue)))? {
            Found::Here(issue) | Found::Moved(issue) => Ok(issue),
            Found::Deleted | Found::Missing => Err(no_such_issue(&address)),
        }
    }

    /// The same, but never older than `item`: a list that lags may have replaced what a direct read gave.
    pub(super) fn current_for(&self, item: &Item) -> Result<Arc<Issue>> {
        let issue = self.current(&item.id)?;
        if issue.revision() == item.revision {
            return Ok(issue);
        }
        self.tick.lock().issues.remove(issue.address());
        self.current(&item.id)
    }

    pub(super) fn queue(&self, roles: &[Role]) -> Result<Listing> {
        let (issues, problems) = self.listed(self.requests_for(roles), |issue| self.role(issue).is_among(roles))?;
        let items: Vec<_> = issues.iter().map(|issue| self.item(issue)).collect();
        // A label that does not exist filters everything out, which would pass for an empty queue.
        if roles.contains(&Role::Ready) && !items.iter().any(|item| item.role == Role::Ready) {
            self.require_labels(&[Role::Ready])?;
        }
        Ok(Listing { items, problems })
    }

    pub(super) fn listed(
        &self,
        requests: Vec<Request<'_>>,
        wanted: impl Fn(&Issue) -> bool,
    ) -> Result<(Vec<Arc<Issue>>, Vec<Problem>)> {
        let mut issues = BTreeMap::new();
        let mut problems = BTreeMap::new();
        for request in requests {
            let entries = self.api.client.list::<Value>(&request).map_err(|error| self.explain(error))?;
            for entry in entries.into_iter().filter(|entry| entry["pull_request"].is_null()) {
                let address = self.api.queue.issue(entry["number"].as_u64().unwrap_or_default());
                match self.api.decode::<Issue>(&address, entry) {
                    Ok(issue) => drop(issues.insert(issue.address().clone(), Arc::new(issue))),
                    Err(error) => drop(problems.insert(address.id(&self.api.code).to_string(), error)),
                }
            }
        }
        // Then it is the format that is wrong, and not one issue.
        if issues.is_empty()
            && let Some((_, error)) = problems.pop_first()
        {
            return Err(
                error.hint("No issue in the list could be read. Check that `github.api_url` names GitHub's API.")
            );
        }
        // A repository that was renamed, or has its issues turned off, still answers with a list.
        if issues.keys().all(|address| address.repo != self.api.queue) {
            self.api.repository(&self.api.queue)?.with_issues()?;
        }
        self.show_own_writes(&mut issues, &wanted)?;
        let found = issues.values().filter(|issue| wanted(issue)).cloned().collect();
        self.tick.lock().issues.extend(issues);
        Ok((found, problems.into_iter().map(|(name, error)| Problem { name, error }).collect()))
    }

    fn requests_for(&self, roles: &[Role]) -> Vec<Request<'static>> {
        let names = &self.capabilities.names;
        let closed = roles.iter().any(Role::is_over);
        let roles = roles.iter().filter(|role| **role != Role::Review || names.review.is_some());
        self.lists_of(roles.map(|role| names.name(role)), closed)
    }

    /// One list for each label, since several in one request must all be present. `None` stands for any issue.
    pub(super) fn lists_of<'a>(
        &self,
        labels: impl Iterator<Item = Option<&'a str>>,
        closed_too: bool,
    ) -> Vec<Request<'static>> {
        let issues = listing(self.api.queue.path("/issues")).query("sort", "created").query("direction", "asc");
        let issues = if closed_too { issues.query("state", "all") } else { issues };
        match labels.map(|label| label.filter(|name| !name.contains(','))).collect::<Option<Vec<_>>>() {
            Some(labels) => labels.iter().map(|label| issues.clone().query("labels", label)).collect(),
            None => vec![issues],
        }
    }

    fn show_own_writes(
        &self,
        listed: &mut BTreeMap<Address, Arc<Issue>>,
        wanted: impl Fn(&Issue) -> bool,
    ) -> Result<()> {
        let mut tick = self.tick.lock();
        tick.written.retain(|address, at| address.repo == self.api.queue && !self.api.is_older(*at, LIST_LAG));
        let written = tick.written.clone();
        drop(tick);
        for (address, at) in written {
            let before = listed.remove(&address);
            let Found::Here(issue) = self.fetch(&address)? else { continue };
            let mut tick = self.tick.lock();
            if before.is_some_and(|before| before.stamp() == issue.stamp()) && tick.written.get(&address) == Some(&at) {
                tick.written.remove(&address);
            }
            listed.extend(wanted(&issue).then_some((address, issue)));
        }
        Ok(())
    }

    /// Prefers what is wrong with the repository to what that made of a list.
    fn explain(&self, error: Error) -> Error {
        if error.is_transient() {
            return error;
        }
        self.api.repository(&self.api.queue).and_then(|found| found.with_issues()).err().unwrap_or(error)
    }

    pub(super) fn defined_labels(&self) -> Result<Vec<String>> {
        if let Some(labels) = &self.tick.lock().labels {
            return Ok(labels.clone());
        }
        let labels: Vec<Named> = self.api.client.list(&listing(self.api.queue.path("/labels")))?;
        Ok(self.tick.lock().labels.insert(labels.into_iter().map(|label| label.name).collect()).clone())
    }

    pub(super) fn is_defined(&self, name: &str) -> Result<bool> {
        Ok(self.defined_labels()?.iter().any(|label| same_name(label, name)))
    }

    pub(super) fn require_labels(&self, roles: &[Role]) -> Result<()> {
        self.require_named(self.capabilities.names.required(roles), "github.labels.build")
    }

    pub(super) fn require_named<'a>(&self, names: impl Iterator<Item = &'a str>, setting: &str) -> Result<()> {
        let mut missing = vec![];
        for name in names {
            missing.extend((!self.is_defined(name)?).then(|| format!("`{name}`")));
        }
        if missing.is_empty() {
            return Ok(());
        }
        Err(Error::misconfigured(format!("{} has no label {}", self.api.queue, missing.join(", ")))
            .hint(format!("Run `shiftwork setup-github`, or name your own labels under `{setting}`.")))
    }
}

pub(super) fn no_such_issue(address: &Address) -> Error {
    Error::not_found(format!("there is no issue {address}")).hint("Check the number. It may have been deleted.")
}
