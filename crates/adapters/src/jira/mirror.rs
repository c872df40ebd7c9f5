//! The local copy of the working issues and their relatives.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use shiftwork_lease::ItemId;

use super::issue::Issue;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Entry {
    Read(Box<Issue>),
    /// Deleted, or hidden from the account.
    Gone,
    Unreadable(String),
}

/// What outlives the process. Any version of it, however old, is a sound start.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    /// What the last search gave.
    pub order: Vec<u64>,
    pub entries: BTreeMap<u64, Entry>,
    /// The children of epics, which only a search can find.
    pub children: BTreeMap<u64, BTreeSet<u64>>,
    /// Our latest writes, which the index may not show yet.
    pub written: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Queue {
    pub kept: Snapshot,
    pub keys: HashMap<ItemId, u64>,
    pub loaded: bool,
    pub unsaved: bool,
    /// Brought up to date since the last refresh.
    pub current: bool,
    /// And we have written nothing since.
    pub listed: bool,
    /// Issues that a caller read by key since the last refresh, as it does before it acts on one.
    pub direct: BTreeSet<u64>,
}

impl Queue {
    pub fn expire(&mut self) {
        (self.current, self.listed) = (false, false);
        self.direct.clear();
    }

    pub fn was_read_directly(&self, id: u64) -> bool {
        self.direct.contains(&id)
    }

    pub fn issue(&self, id: u64) -> Option<&Issue> {
        match self.kept.entries.get(&id)? {
            Entry::Read(issue) => Some(issue),
            _ => None,
        }
    }

    pub fn is_unreadable(&self, id: u64) -> bool {
        matches!(self.kept.entries.get(&id), Some(Entry::Unreadable(_)))
    }

    /// Says whether it differs from what was there.
    pub fn put(&mut self, id: u64, entry: Entry) -> bool {
        if self.kept.entries.get(&id) == Some(&entry) {
            return false;
        }
        if let Entry::Read(issue) = &entry {
            self.keys.insert(issue.key.clone(), id);
            self.kept.children.remove(&id);
            if let Some(siblings) = issue.parent.as_ref().and_then(|parent| self.kept.children.get_mut(&parent.id)) {
                siblings.insert(id);
            }
        }
        self.kept.entries.insert(id, entry);
        self.unsaved = true;
        true
    }

    /// The working issues, and what the rules may ask about them.
    pub fn wanted(&self, order: &[u64]) -> BTreeSet<u64> {
        let mut wanted: BTreeSet<_> = order.iter().copied().collect();
        for issue in order.iter().filter_map(|id| self.issue(*id)) {
            wanted.extend(issue.blockers.iter().chain(&issue.subtasks).map(|link| link.id));
            wanted.extend(self.kept.children.get(&issue.id).into_iter().flatten());
        }
        wanted
    }

    /// How many at the front of `order` are new or have overtaken another, and so have changed.
    pub fn overtakers(&self, order: &[u64]) -> usize {
        let before: HashMap<_, _> = self.kept.order.iter().zip(0..).collect();
        let mut behind = usize::MAX;
        let kept_its_place = |id: &&u64| before.get(id).is_some_and(|at| *at < std::mem::replace(&mut behind, *at));
        order.len() - order.iter().rev().take_while(kept_its_place).count()
    }
}
