//! Reading issues, and bringing the copy of them up to date in two requests.
//!
//! The first is a search for ids alone, last updated first: it shows what joined or left, and whatever changed has
//! moved to its front. The second reads that front directly, and with the room that is left reads the rest in turn,
//! which catches what the index has yet to show. No date is sent, so neither a clock nor a time zone matters.

use std::collections::BTreeSet;

use shiftwork_core::item::{Listing, Problem};
use shiftwork_core::role::Role;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::ItemId;

use super::api::{BATCH, path};
use super::issue::{FIELDS, Issue};
use super::snapshot::{Entry, Mirror};
use super::statuses::{Category, Status, Statuses};
use super::{JiraTracker, jql, site};
use crate::cache::is_cached_role;
use crate::http::Request;
use shiftwork_core::json::{list, text};

/// How many of the last updated issues are read on every tick.
const FRONT: usize = 20;
/// The room in each read for open relatives outside the queue, whose changes the search does not show.
const OUTSIDERS: usize = 40;
/// Jira's limit on the issues that one search reconciles.
const MAX_WRITTEN: usize = 50;

/// Adds up to `room` of `ids` to `batch`, going on from `cursor` and round again.
fn add_round_robin(batch: &mut BTreeSet<u64>, ids: &BTreeSet<u64>, cursor: &mut u64, room: usize) {
    let start = *cursor;
    let full = batch.len() + room;
    for id in ids.range(start..).chain(ids.range(..start)) {
        if batch.len() >= full {
            break;
        }
        batch.insert(*id);
        *cursor = id.saturating_add(1);
    }
}

impl JiraTracker {
    /// Kept apart from the copy, which an idle tick would otherwise rewrite.
    fn cursors_name(&self) -> String {
        format!("jira cursors {} {:?}", self.scope, self.capabilities.names)
    }

    /// Call after every attempt at a write, whatever came of it.
    pub(super) fn wrote(&self, id: u64) {
        self.forget_history(id);
        let mut queue = self.cache.lock();
        queue.entries.remove(&id);
        queue.written.retain(|earlier| *earlier != id);
        queue.written.insert(0, id);
        queue.written.truncate(MAX_WRITTEN);
        queue.mark_changed();
        queue.expire();
    }

    pub(super) fn read(&self, key: &ItemId) -> Result<Option<Issue>> {
        if !site::is_key(key.as_str()) {
            return Ok(None);
        }
        self.api.me()?;
        // Held throughout, so that this answer cannot replace a later one.
        let mut queue = self.cache.lock();
        let request = Request::get(path(&format!("issue/{key}"))).query("fields", FIELDS.join(","));
        let issue = match self.api.json(&request) {
            Err(error) if error.kind == ErrorKind::NotFound => return self.api.sign_in().map(|_| None),
            found => Issue::parse(&found?).map_err(|why| unreadable(key.as_str(), why))?,
        };
        queue.put(issue.id, Entry::Read(issue.clone().into()));
        queue.direct.insert(issue.id);
        Ok(Some(issue))
    }

    pub(super) fn require(&self, key: &ItemId) -> Result<Issue> {
        self.read(key)?.ok_or_else(|| {
            Error::not_found(format!("Jira has no issue {key}"))
                .hint(format!("Check that it was not deleted, and that {} may see it.", self.site.address.email))
        })
    }

    /// From the copy, if that is up to date.
    pub(super) fn known(&self, key: &ItemId) -> Result<Issue> {
        let queue = self.cache.lock();
        let id = queue.ids.get(key).copied().filter(|id| queue.listed_this_tick || queue.was_read_directly(*id));
        let issue = id.and_then(|id| queue.issue(id)).cloned();
        drop(queue);
        issue.map_or_else(|| self.require(key), Ok)
    }

    /// Reads `ids` directly, and returns those that changed.
    pub(super) fn fetch(&self, queue: &mut Mirror, ids: impl IntoIterator<Item = u64>) -> Result<BTreeSet<u64>> {
        let mut changed = BTreeSet::new();
        for batch in ids.into_iter().collect::<Vec<_>>().chunks(BATCH) {
            let reply = self.api.bulk(&batch.iter().map(u64::to_string).collect::<Vec<_>>(), FIELDS)?;
            let find = |part: &str, id: &str| list(&reply[part]).iter().find(|it| it["id"] == id);
            let entry = |id: String| match (find("issues", &id).map(Issue::parse), find("issueErrors", &id)) {
                (Some(Ok(issue)), _) => Entry::Read(issue.into()),
                (Some(Err(why)), _) => Entry::Unreadable(why.into()),
                (None, Some(error)) => {
                    Entry::Unreadable(self.api.connection.client.clean(text(&error["errorMessage"])))
                }
                (None, None) => Entry::Gone,
            };
            let entries: Vec<_> = batch.iter().map(|id| (*id, entry(id.to_string()))).collect();
            if entries.iter().any(|(id, entry)| *entry == Entry::Gone && queue.entries.get(id) != Some(entry)) {
                self.api.sign_in()?;
            }
            for (id, entry) in entries {
                changed.extend(queue.put(id, entry).then_some(id));
            }
        }
        Ok(changed)
    }

    /// Naming a status that does not exist would fail the whole search.
    fn search_in(&self, statuses: &Statuses, wants: &dyn Fn(&Role) -> bool, written: &[u64]) -> Result<Vec<u64>> {
        let names = &self.capabilities.names;
        if statuses.find(&names.ready).is_none() {
            return Err(statuses.refusal(&[format!("there is no status `{}` for ready issues", names.ready)]));
        }
        let is_wanted = |status: &&Status| wants(&status.role(names));
        let wanted: Vec<_> = statuses.all.iter().filter(is_wanted).map(|status| jql::quote(&status.name)).collect();
        if wanted.is_empty() {
            return Ok(vec![]);
        }
        let query = format!("{} AND status in ({}) ORDER BY updated DESC, key DESC", self.scope, wanted.join(", "));
        self.api.search_ids(&query, written)
    }

    fn search_roles(&self, wants: &dyn Fn(&Role) -> bool, written: &[u64]) -> Result<Vec<u64>> {
        match self.cached_statuses().map(|statuses| self.search_in(&statuses, wants, written)) {
            Some(Err(error)) if error.kind != ErrorKind::Misconfigured => Err(error),
            Some(Ok(ids)) => Ok(ids),
            _ => self.search_in(&self.read_statuses()?, wants, written),
        }
    }

    fn catch_up(&self, queue: &mut Mirror) -> Result<()> {
        self.api.stay_signed_in()?;
        let order = self.search_roles(&is_cached_role, &queue.written)?;
        if order.is_empty() && !queue.order.is_empty() {
            self.api.sign_in()?;
        }
        let inside: BTreeSet<_> = order.iter().copied().collect();
        let wanted = queue.wanted(&order);
        let left = queue.order.iter().filter(|id| !inside.contains(id) && wanted.contains(id));
        let unread = |queue: &Mirror, id: &u64| !queue.entries.contains_key(id);

        let mut front = order.len().min(queue.moved_to_front(&order) + FRONT);
        let mut batch: BTreeSet<_> = order[..front].iter().chain(left).copied().collect();
        batch.extend(wanted.iter().filter(|id| unread(queue, id)));
        let is_open = |id: &u64| queue.issue(*id).is_none_or(|issue| issue.status.category != Category::Done);
        let outsiders = wanted.difference(&inside).copied().filter(is_open).collect();
        let started: [u64; 2] = self.api.connection.client.recall(&self.cursors_name()).unwrap_or_default();
        let mut cursors = started;
        add_round_robin(&mut batch, &outsiders, &mut cursors[0], OUTSIDERS);
        let room = batch.len().max(1).next_multiple_of(BATCH) - batch.len();
        add_round_robin(&mut batch, &wanted, &mut cursors[1], room);

        let mut changed = self.fetch(queue, batch.iter().copied())?;
        // Issues that changed together may have kept their order, so the front ends only at one that did not change.
        while front < order.len() && changed.contains(&order[front - 1]) {
            let end = order.len().min(front + BATCH);
            changed.extend(self.fetch(queue, order[front..end].iter().copied().filter(|id| !batch.contains(id)))?);
            front = end;
        }
        let wanted = queue.wanted(&order);
        let new: Vec<_> = wanted.iter().copied().filter(|id| unread(queue, id)).collect();
        self.fetch(queue, new)?;

        queue.entries.retain(|id, _| wanted.contains(id));
        queue.children.retain(|id, _| inside.contains(id));
        queue.ids.retain(|_, id| wanted.contains(id));
        queue.direct.clear();
        if queue.order != order {
            queue.order = order;
            queue.mark_changed();
        }
        queue.listed_this_tick = true;
        queue.save();
        if cursors != started {
            self.api.connection.client.remember(&self.cursors_name(), &cursors);
        }
        Ok(())
    }

    pub(super) fn listing(&self, roles: &[Role]) -> Result<Listing> {
        let mut queue = self.cache.current(|queue| self.catch_up(queue))?;
        let mut ids: BTreeSet<_> = queue.order.iter().copied().collect();
        let resting: Vec<_> = roles.iter().filter(|role| !is_cached_role(role)).cloned().collect();
        if !resting.is_empty() {
            let more = self.search_roles(&|role| role.is_among(&resting), &queue.written)?;
            self.fetch(&mut queue, more.iter().copied())?;
            ids.extend(more);
        }
        let mut listing = Listing::default();
        for id in ids {
            match queue.entries.get(&id) {
                Some(Entry::Read(issue)) if self.role(issue).is_among(roles) => listing.push(self.item(issue)),
                Some(Entry::Unreadable(why)) => {
                    let key = queue.ids.iter().filter(|(_, known)| **known == id).map(|(key, _)| key.to_string()).max();
                    let name = key.unwrap_or_else(|| format!("the issue with id {id}"));
                    listing.problems.push(Problem { error: unreadable(&name, why), name });
                }
                _ => {}
            }
        }
        Ok(listing)
    }
}

fn unreadable(name: &str, why: &str) -> Error {
    Error::new(ErrorKind::Transient, format!("cannot read {name}: {why}"))
        .hint("It is read again on a later tick. If this lasts, open it in Jira.")
}
