//! The local copy of the issues in a working or a done role, and their relatives.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use shiftwork_lease::ItemId;

use super::issue::Issue;
use crate::cache::Cached;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Entry {
    Read(Box<Issue>),
    /// Deleted, or hidden from the account.
    Gone,
    Unreadable(String),
}

/// Any version of it, however old, is a correct start.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    /// What the last search gave.
    pub order: Vec<u64>,
    pub entries: BTreeMap<u64, Entry>,
    /// The children of epics, which only a search can find.
    pub children: BTreeMap<u64, BTreeSet<u64>>,
    /// Our latest writes, which the index may not show yet.
    pub written: Vec<u64>,
    pub ids: HashMap<ItemId, u64>,
    /// A listing has brought it up to date since the last refresh, even if we have written since.
    #[serde(skip)]
    pub listed_this_tick: bool,
    /// Issues that a caller read by key since the last refresh, as it does before it acts on one.
    #[serde(skip)]
    pub direct: BTreeSet<u64>,
}

pub(super) type Mirror = Cached<Snapshot>;

impl Mirror {
    pub fn was_read_directly(&self, id: u64) -> bool {
        self.direct.contains(&id)
    }

    pub fn issue(&self, id: u64) -> Option<&Issue> {
        match self.entries.get(&id)? {
            Entry::Read(issue) => Some(issue),
            _ => None,
        }
    }

    pub fn is_unreadable(&self, id: u64) -> bool {
        matches!(self.entries.get(&id), Some(Entry::Unreadable(_)))
    }

    /// Says whether it differs from what was there.
    pub fn put(&mut self, id: u64, entry: Entry) -> bool {
        if self.entries.get(&id) == Some(&entry) {
            return false;
        }
        if let Entry::Read(issue) = &entry {
            self.ids.insert(issue.key.clone(), id);
            self.children.remove(&id);
            if let Some(siblings) = issue.parent.as_ref().and_then(|parent| self.children.get_mut(&parent.id)) {
                siblings.insert(id);
            }
        }
        self.entries.insert(id, entry);
        self.mark_changed();
        true
    }

    /// The issues that the search gave, and what the rules may ask about them.
    pub fn wanted(&self, order: &[u64]) -> BTreeSet<u64> {
        let mut wanted: BTreeSet<_> = order.iter().copied().collect();
        for issue in order.iter().filter_map(|id| self.issue(*id)) {
            wanted.extend(issue.blockers.iter().chain(&issue.subtasks).map(|link| link.id));
            wanted.extend(self.children.get(&issue.id).into_iter().flatten());
        }
        wanted
    }

    /// How many at the front of `order` are new or have overtaken another, and so have changed.
    pub fn moved_to_front(&self, order: &[u64]) -> usize {
        let before: HashMap<_, _> = self.order.iter().zip(0..).collect();
        let mut behind = usize::MAX;
        let kept_its_place = |id: &&u64| before.get(id).is_some_and(|at| *at < std::mem::replace(&mut behind, *at));
        order.len() - order.iter().rev().take_while(kept_its_place).count()
    }
}
