//! Blockers and children.

use std::collections::BTreeSet;

use shiftwork_core::Result;
use shiftwork_core::item::Relative;
use shiftwork_lease::ItemId;

use super::JiraTracker;
use super::issue::{Issue, Link};
use super::snapshot::{Entry, Mirror};

impl JiraTracker {
    pub(super) fn blockers_of(&self, key: &ItemId) -> Result<Vec<Relative>> {
        let issue = self.known(key)?;
        self.linked(&issue, &issue.blockers)
    }

    pub(super) fn children_of(&self, key: &ItemId) -> Result<Vec<Relative>> {
        let issue = self.known(key)?;
        if issue.level < 1 {
            return self.linked(&issue, &issue.subtasks);
        }
        let mut queue = self.cache.lock();
        let kept = queue.children.get(&issue.id).cloned();
        let ids = match kept {
            Some(ids) if is_settled(&queue, &issue) => ids,
            kept => {
                let found = self.api.search_ids(&format!("parent = {}", issue.key), &queue.written)?;
                found.into_iter().chain(kept.into_iter().flatten()).collect()
            }
        };
        self.make_known(&mut queue, &issue, ids.iter().copied())?;
        // The index may lag, so each child's own word decides.
        let is_child = |id: &u64| match queue.entries.get(id) {
            Some(Entry::Read(child)) => child.parent.as_ref().is_some_and(|parent| parent.id == issue.id),
            entry => entry != Some(&Entry::Gone),
        };
        let ids: BTreeSet<_> = ids.into_iter().filter(is_child).collect();
        let unnamed = |id: &u64| Some(Link { id: *id, key: ItemId::new(&format!("issue {id}")).ok()? });
        let children = ids.iter().filter_map(unnamed).map(|link| self.relative(&queue, &link)).collect();
        if queue.children.insert(issue.id, ids.clone()) != Some(ids) {
            queue.mark_changed();
            queue.save();
        }
        Ok(children)
    }

    fn linked(&self, issue: &Issue, links: &[Link]) -> Result<Vec<Relative>> {
        let mut queue = self.cache.lock();
        self.make_known(&mut queue, issue, links.iter().map(|link| link.id))?;
        Ok(links.iter().map(|link| self.relative(&queue, link)).collect())
    }

    fn make_known(&self, queue: &mut Mirror, of: &Issue, ids: impl Iterator<Item = u64>) -> Result<()> {
        let settled = is_settled(queue, of);
        let due: Vec<_> = ids.filter(|id| !settled || !queue.entries.contains_key(id)).collect();
        self.fetch(queue, due).map(drop)
    }

    fn relative(&self, queue: &Mirror, link: &Link) -> Relative {
        let unread = |why: &str| Relative { id: link.key.clone(), role: Err(why.into()), closed_at: None };
        match queue.entries.get(&link.id) {
            Some(Entry::Read(issue)) => {
                let role = self.role(issue);
                let closed_at = if role.is_over() { issue.closed_at } else { None };
                Relative { id: issue.key.clone(), role: Ok(role), closed_at }
            }
            Some(Entry::Unreadable(why)) => unread(why),
            _ => unread("it was deleted, or is hidden from this account"),
        }
    }
}

/// Whether the copy may answer for the issue's relatives. One that was read directly is about to be acted on.
fn is_settled(queue: &Mirror, issue: &Issue) -> bool {
    queue.listed_this_tick && !queue.was_read_directly(issue.id)
}
