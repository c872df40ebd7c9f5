//! A copy of the queue's open issues, kept current with three requests a tick.
//!
//! Gitea has no ETags, and its label filter can only ask for all of several labels, and none of an organisation's. So
//! the copy holds every open issue, and each tick asks for the labels and for the issues and comments that changed.
//! Deleting an issue or a comment shows in none of those, and the whole list is read again after [`MAX_AGE`].

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::Result;

use crate::gitea::api::{MAX_AGE, entries, horizon};
use crate::gitea::repository::Repository;
use crate::gitea::wire::{Comment, Event, Issue, Label};
use crate::hub::names::Address;

/// What else has been read about an issue since it last changed.
#[derive(Default)]
pub struct Details {
    pub timeline: Option<Arc<Vec<Event>>>,
    /// `None` in the list is one that the token may not see.
    pub dependencies: Option<Vec<Option<Address>>>,
    /// The inner `None` means that Gitea does not show them.
    pub body_edits: Option<Option<Vec<Timestamp>>>,
}

#[derive(Default)]
pub struct Snapshot {
    /// `None` is an issue that was asked for and not found.
    issues: HashMap<Address, Option<Arc<Issue>>>,
    details: HashMap<Address, Details>,
    labels: Vec<Label>,
    /// Every change from before this is in the copy.
    horizon: Option<Timestamp>,
    listed_at: Option<Duration>,
    has_closed: bool,
}

impl Snapshot {
    pub fn catch_up(&mut self, queue: &Repository) -> Result<()> {
        // Nothing reports a change in another repository.
        self.issues.retain(|name, _| name.repo == queue.name);
        self.details.retain(|name, _| name.repo == queue.name);
        queue.settings()?;
        queue.forget_own_labels();
        let labels = queue.labels()?;
        let now = queue.api.clock.uptime();
        let mut reached = match self.horizon {
            Some(since) => self.read_changes(queue, since)?,
            None => {
                self.details.clear();
                None
            }
        };
        // Renaming or deleting a label changes issues without marking them as updated.
        let relabelled = self.labels.iter().any(|label| !labels.contains(label));
        if reached.is_none() || relabelled || self.listed_at.is_none_or(|at| now >= at + MAX_AGE) {
            let listed = self.read_open(queue)?;
            reached = reached.or(listed);
            self.listed_at = Some(now);
        }
        self.labels = labels;
        self.horizon = reached;
        Ok(())
    }

    fn read_changes(&mut self, queue: &Repository, since: Timestamp) -> Result<Option<Timestamp>> {
        // Pull requests too, since an issue can depend on one.
        let (changed, reached) = read(queue, &[("state", "all"), ("since", &since.to_string())])?;
        let edited: Vec<Comment> = queue.api.list(&queue.get("/issues/comments").query("since", since))?;
        let commented = edited.iter().filter_map(|comment| comment.issue_url.rsplit('/').next()?.parse().ok());
        for number in commented.chain(changed.iter().map(|issue| issue.number)) {
            self.details.remove(&queue.name.issue(number));
        }
        // A timeline also holds the comments elsewhere that mention its issue.
        let edited: HashSet<_> = edited.iter().map(|comment| comment.id).collect();
        let quotes = |event: &Event| event.ref_comment.as_ref().is_some_and(|it| edited.contains(&it.id));
        if !edited.is_empty() {
            for details in self.details.values_mut() {
                details.timeline.take_if(|events| events.iter().any(quotes));
            }
        }
        self.put_all(queue, changed);
        Ok(reached)
    }

    fn read_open(&mut self, queue: &Repository) -> Result<Option<Timestamp>> {
        let (open, reached) = read(queue, &[("state", "open"), ("type", "issues")])?;
        let before = std::mem::take(&mut self.issues);
        self.put_all(queue, open);
        self.has_closed = false;
        self.details.retain(|name, details| {
            // What these say of other issues can change, or go, without a trace here.
            details.timeline.take_if(|events| events.iter().any(|event| event.ref_issue.is_some()));
            details.dependencies.take_if(|all| !all.is_empty());
            self.issues.get(name).is_some_and(|issue| before.get(name) == Some(issue))
        });
        Ok(reached)
    }

    /// From here on the copy holds the closed issues as well.
    pub fn read_closed(&mut self, queue: &Repository) -> Result<()> {
        if !self.has_closed {
            self.put_all(queue, read(queue, &[("state", "closed"), ("type", "issues")])?.0);
            self.has_closed = true;
        }
        Ok(())
    }

    /// The queue's issues that are in the copy, without pull requests.
    pub fn issues<'a>(&'a self, queue: &'a Repository) -> impl Iterator<Item = (&'a Address, &'a Arc<Issue>)> {
        let present = self.issues.iter().filter_map(|(name, issue)| Some((name, issue.as_ref()?)));
        present.filter(|(name, issue)| name.repo == queue.name && issue.pull_request.is_none())
    }

    pub fn known(&self, name: &Address) -> Option<Option<Arc<Issue>>> {
        self.issues.get(name).cloned()
    }

    pub fn put(&mut self, name: &Address, issue: Option<Arc<Issue>>) {
        if self.issues.insert(name.clone(), issue.clone()).is_some_and(|before| before != issue) {
            self.details.remove(name);
        }
    }

    fn put_all(&mut self, queue: &Repository, issues: Vec<Issue>) {
        for issue in issues {
            self.issues.insert(queue.name.issue(issue.number), Some(Arc::new(issue)));
        }
    }

    pub fn details(&mut self, name: &Address) -> &mut Details {
        self.details.entry(name.clone()).or_default()
    }
}

/// The issues, and the horizon of their first page.
fn read(queue: &Repository, filters: &[(&str, &str)]) -> Result<(Vec<Issue>, Option<Timestamp>)> {
    let request = filters.iter().fold(queue.get("/issues"), |request, (name, value)| request.query(name, value));
    let first = std::cell::OnceCell::new();
    let page = |reply: &_| {
        first.get_or_init(|| horizon(reply));
        entries(reply)
    };
    let issues = queue.api.pages(&request, page, |_| false)?;
    Ok((issues, first.into_inner().flatten()))
}
