//! The local copy of the queue. It is whole at every moment, so any process may pick up another's.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::audit::Audit;
use super::model::{Detail, Issue};
use super::recent_changes::FeedHead;
use super::site::Site;
use crate::cache::Cached;

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub site: Site,
    /// The queue, and whatever else was read lately, by Linear's own id.
    pub issues: BTreeMap<String, Issue>,
    /// Linear's id for each identifier, those from before a move included.
    pub ids: BTreeMap<String, String>,
    /// Read when a rule first asks, and dropped when they may have changed.
    pub details: BTreeMap<String, Detail>,
    /// The filter that the queue was listed with, once it has been.
    pub listed_with: Option<Value>,
    pub heads: BTreeMap<String, FeedHead>,
    pub audit: Audit,
}

impl Snapshot {
    pub fn new(site: Site, heads: BTreeMap<String, FeedHead>, audit: Audit) -> Self {
        Self {
            site,
            issues: BTreeMap::new(),
            ids: BTreeMap::new(),
            details: BTreeMap::new(),
            listed_with: None,
            heads,
            audit,
        }
    }
}

pub(super) type Mirror = Cached<Snapshot>;

impl Mirror {
    pub fn by_identifier(&self, identifier: &str) -> Option<&Issue> {
        self.issues.get(self.ids.get(&identifier.to_uppercase())?)
    }

    /// Takes in a version of an issue, unless a newer one is known: a list may lag behind our own writes.
    /// Only with `keep` is an issue added, but its relatives learn of it either way.
    pub fn insert_if_newer(&mut self, issue: Issue, keep: bool) {
        let id = issue.id().to_owned();
        let keep = keep || self.issues.contains_key(&id);
        if keep {
            self.audit.issues.saw(&id);
        }
        if self.issues.get(&id).is_some_and(|known| known.updated_at > issue.updated_at || *known == issue) {
            return;
        }
        self.mark_changed();
        self.details.remove(&id);
        for (owner, detail) in &mut self.details {
            detail.blockers.iter_mut().filter(|it| it.id == id).for_each(|it| *it = issue.status.clone());
            detail.children.retain(|child| child.id != id);
            if issue.parent.as_ref().is_some_and(|parent| parent.id == *owner) {
                detail.children.push(issue.status.clone());
                detail.children.sort_by(|a, b| a.id.cmp(&b.id));
            }
        }
        if keep {
            self.ids.insert(issue.status.identifier.to_uppercase(), id.clone());
            self.issues.insert(id, issue);
        }
    }

    pub fn drop_details(&mut self, id: &str) {
        if self.details.remove(id).is_some() {
            self.mark_changed();
        }
    }

    pub fn evict(&mut self, id: &str) {
        self.mark_changed();
        self.details.remove(id);
        if let Some(issue) = self.issues.remove(id) {
            self.ids.remove(&issue.status.identifier.to_uppercase());
        }
    }

    /// For an issue that can no longer be read.
    pub fn forget(&mut self, id: &str) {
        self.evict(id);
        self.details.retain(|_, detail| detail.blockers.iter().chain(&detail.children).all(|it| it.id != id));
    }

    pub fn unknown_labels<'a>(&self, issues: impl IntoIterator<Item = &'a Issue>) -> BTreeSet<&'a String> {
        let ids = issues.into_iter().flat_map(|issue| &issue.status.label_ids);
        ids.filter(|id| !self.site.labels.contains_key(*id)).collect()
    }
}
