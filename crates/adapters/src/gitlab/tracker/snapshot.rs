//! A copy of the queue's open issues, kept current with one request a tick.
//!
//! GitLab's label filter can only ask for all of several labels, so the copy holds every open issue. Each tick asks for
//! the issues that were updated last. The count that comes with them shows when one was deleted or hidden.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::Result;

use super::wire::{ClosingMergeRequest, Issue, LabelEvent, Link};
use crate::cache::Cached;
use crate::clock::is_older;
use crate::gitlab::api::{UNSETTLED_FOR, earlier, has_more, is_settled, total};
use crate::gitlab::names::Address;
use crate::gitlab::project::Project;
use crate::gitlab::wire::Note;

const NEWEST: usize = 20;
/// How often the whole list is read, where there are too many issues for GitLab to count.
const UNCOUNTED_MAX_AGE: Duration = Duration::from_hours(24);

/// What else has been read about an issue since it last changed.
#[derive(Default, Serialize, Deserialize)]
pub struct Details {
    pub notes: Option<Vec<Note>>,
    pub label_events: Option<Vec<LabelEvent>>,
    pub links: Option<Vec<Link>>,
    pub closing: Option<Vec<ClosingMergeRequest>>,
    /// None of them was read before this, by the server's clock.
    read_at: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// A project that is deleted and made again under its path has another id.
    project: u64,
    /// `None` is an issue that was asked for and not found.
    issues: BTreeMap<Address, Option<Issue>>,
    details: HashMap<Address, Details>,
    labels: Vec<String>,
    /// When the copy last caught up, by the server's clock.
    read_at: Timestamp,
    listed_at: Option<Timestamp>,
    /// How many issues there were then, in any state, and the highest number among them.
    count: Option<usize>,
    highest: u64,
    has_closed: bool,
    /// For each issue, those whose text names it as their parent or as what they block. Made again after a change.
    #[serde(skip)]
    pub named_by: Option<HashMap<Address, BTreeSet<Address>>>,
    /// Whether the merge requests that are blockers are open, merged or closed.
    #[serde(skip)]
    pub merge_requests: HashMap<Address, Option<(String, Option<Timestamp>)>>,
}

pub type Mirror = Cached<Snapshot>;

impl Mirror {
    pub fn catch_up(&mut self, queue: &Project) -> Result<()> {
        let project = queue.settings()?.id;
        if self.project != project {
            **self = Snapshot { project, ..Snapshot::default() };
        }
        // Nothing reports a change in another project.
        self.issues.retain(|name, _| name.project == queue.path);
        self.details.retain(|name, _| name.project == queue.path);
        self.merge_requests.retain(|_, known| known.as_ref().is_some_and(|(state, _)| state == "merged"));

        let request = queue.get("issues")?.query("state", "all").query("order_by", "updated_at");
        let reply = queue.explaining(queue.api.client.ok(&request.query("sort", "desc").query("per_page", NEWEST)))?;
        let now = queue.api.time_of(&reply);
        let mut changed: Vec<Issue> = reply.json()?;
        let counted_to = changed.first().map_or(Timestamp::MIN, |issue| issue.updated_at);
        let since = earlier(self.read_at, UNSETTLED_FOR);
        if self.listed_at.is_some() && has_more(&reply) && changed.last().is_none_or(|last| last.updated_at >= since) {
            changed = read(queue, &[("state", "all"), ("updated_after", &since.to_string())])?;
            self.mark_changed();
        }
        let is_new = |issue: &&Issue| issue.iid > self.highest && issue.created_at <= counted_to;
        let new: BTreeSet<_> = changed.iter().filter(is_new).map(|issue| issue.iid).collect();

        // Renaming or deleting a label changes issues without marking them as updated.
        let labels = queue.labels()?;
        let is_relabelled = self.labels.iter().any(|label| !labels.contains(label));
        let is_whole = self.listed_at.is_some_and(|listed_at| match total(&reply) {
            Some(count) => self.count == count.checked_sub(new.len()),
            None => !is_older(now, listed_at, UNCOUNTED_MAX_AGE),
        });
        self.put_all(queue, changed);
        self.highest = new.last().copied().unwrap_or(self.highest);
        if is_relabelled || !is_whole {
            self.listed_at = None;
            self.read_open(queue, counted_to)?;
            self.listed_at = Some(now);
        }
        self.labels = labels;
        self.count = total(&reply);
        self.read_at = now;
        self.forget_unsettled();
        Ok(())
    }

    fn read_open(&mut self, queue: &Project, counted_to: Timestamp) -> Result<()> {
        let open = read(queue, &[("state", "opened")])?;
        let counted = open.iter().filter(|issue| issue.created_at <= counted_to).map(|issue| issue.iid);
        self.highest = counted.fold(self.highest, u64::max);
        self.has_closed = false;
        self.named_by = None;
        let Snapshot { issues, details, .. } = &mut **self;
        let before =
            std::mem::replace(issues, open.into_iter().map(|it| (queue.path.issue(it.iid), Some(it))).collect());
        details.retain(|name, details| {
            // A link goes with the issue at its other end, and leaves no trace at this one.
            details.links.take_if(|links| !links.is_empty());
            issues.get(name).is_some_and(|issue| before.get(name) == Some(issue))
        });
        self.mark_changed();
        Ok(())
    }

    /// What was read soon after an update is read once more when that time is over. Until then a new comment shows
    /// in the issue's count, and an edit of one does not.
    fn forget_unsettled(&mut self) {
        let Snapshot { issues, details, read_at: now, .. } = &mut **self;
        let before = details.len();
        details.retain(|name, details| {
            let Some(Some(issue)) = issues.get(name) else { return false };
            if is_settled(issue.updated_at, details.read_at) {
                return true;
            }
            if issue.user_notes_count > 0 {
                details.notes = None;
            }
            !is_settled(issue.updated_at, *now)
        });
        if details.len() < before {
            self.mark_changed();
        }
    }

    /// From here on the copy holds the closed issues as well.
    pub fn read_closed(&mut self, queue: &Project) -> Result<()> {
        if !self.has_closed {
            self.put_all(queue, read(queue, &[("state", "closed")])?);
            self.has_closed = true;
            self.mark_changed();
        }
        Ok(())
    }

    pub fn put(&mut self, name: &Address, issue: Option<Issue>) {
        if self.issues.get(name) != Some(&issue) {
            self.issues.insert(name.clone(), issue);
            self.named_by = None;
            self.details.remove(name);
            self.mark_changed();
        }
    }

    fn put_all(&mut self, queue: &Project, issues: Vec<Issue>) {
        issues.into_iter().for_each(|issue| self.put(&queue.path.issue(issue.iid), Some(issue)));
    }

    pub fn forget_details(&mut self, name: &Address) {
        if self.details.remove(name).is_some() {
            self.mark_changed();
        }
    }

    /// One part of an issue's details, which `read` gives if it is not at hand.
    pub fn detail<T: Clone>(
        &mut self,
        name: &Address,
        part: fn(&mut Details) -> &mut Option<Vec<T>>,
        read: impl FnOnce() -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let read_at = self.read_at;
        let slot = part(self.details.entry(name.clone()).or_insert_with(|| Details { read_at, ..Details::default() }));
        if let Some(known) = slot {
            return Ok(known.clone());
        }
        let entries = slot.insert(read()?).clone();
        self.mark_changed();
        self.save_if_due(self.issues.len());
        Ok(entries)
    }
}

impl Snapshot {
    /// The queue's issues that are in the copy, by number.
    pub fn issues<'a>(&'a self, queue: &'a Project) -> impl Iterator<Item = (&'a Address, &'a Issue)> {
        let present = self.issues.iter().filter_map(|(name, issue)| Some((name, issue.as_ref()?)));
        present.filter(|(name, _)| name.project == queue.path)
    }

    pub fn known(&self, name: &Address) -> Option<Option<Issue>> {
        self.issues.get(name).cloned()
    }
}

/// Oldest first, so that an issue which is filed or updated meanwhile moves no other onto a page that was read.
fn read(queue: &Project, filters: &[(&str, &str)]) -> Result<Vec<Issue>> {
    let request = queue.get("issues")?.query("order_by", "created_at").query("sort", "asc");
    queue.api.list(&filters.iter().fold(request, |request, (name, value)| request.query(name, value)))
}
