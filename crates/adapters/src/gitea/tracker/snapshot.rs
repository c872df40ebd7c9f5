//! A copy of the queue's open issues, kept current with three requests a tick.
//!
//! Gitea has no ETags, and its label filter can only ask for all of several labels, and none of an organisation's. So
//! the copy holds every open issue, and each tick asks for the labels and for the issues and comments that changed.
//! Deleting an issue or a comment shows in none of those, and the whole list is read again after [`MAX_AGE`].

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use shiftwork_core::Result;

use crate::cache::Cached;
use crate::clock::is_older;
use crate::gitea::api::{MAX_AGE, entries, horizon};
use crate::gitea::repository::Repository;
use crate::gitea::wire::{Comment, Event, Issue, Label};
use crate::hub::names::Address;

type Issues = HashMap<Address, Option<Arc<Issue>>>;
type Timeline = Option<Arc<Vec<Event>>>;

/// What else has been read about an issue since it last changed.
#[derive(Default, Serialize, Deserialize)]
pub struct Details {
    #[serde(serialize_with = "save_timeline", deserialize_with = "load_timeline")]
    pub timeline: Timeline,
    /// `None` in the list is one that the token may not see.
    pub dependencies: Option<Vec<Option<Address>>>,
    pub body_edits: Option<BodyEdits>,
    /// What the timeline says of other issues may have changed since it was read.
    pub has_old_references: bool,
    /// The accounts in its history that were found to be members.
    pub members: HashSet<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum BodyEdits {
    At(Vec<Timestamp>),
    NotShown,
}

impl Details {
    pub fn forget_old_references(&mut self) {
        if std::mem::take(&mut self.has_old_references) {
            self.timeline = None;
        }
    }

    /// Keeps only what cannot change unless the issue does.
    pub fn forget_unwatched(&mut self) {
        self.forget_old_references();
        self.dependencies.take_if(|all| !all.is_empty());
        self.members.clear();
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// Gitea's id for the repository. One that is deleted and made again under its name has another.
    repository: i64,
    /// `None` is an issue that was asked for and not found.
    #[serde(serialize_with = "save_issues", deserialize_with = "load_issues")]
    issues: Issues,
    details: HashMap<Address, Details>,
    labels: Vec<Label>,
    /// Every change from before this is in the copy.
    horizon: Option<Timestamp>,
    listed_at: Option<Timestamp>,
    has_closed: bool,
}

pub type Mirror = Cached<Snapshot>;

impl Mirror {
    pub fn catch_up(&mut self, queue: &Repository) -> Result<()> {
        let repository = queue.settings()?.id;
        if self.repository != repository {
            **self = Snapshot { repository, ..Snapshot::default() };
        }
        // Nothing reports a change in another repository.
        self.issues.retain(|name, _| name.repo == queue.name);
        self.details.retain(|name, _| name.repo == queue.name);
        queue.forget_own_labels();
        let labels = queue.labels()?;
        let now = queue.api.clock.now();
        // Renaming or deleting a label changes issues without marking them as updated.
        let relabelled = self.labels.iter().any(|label| !labels.contains(label));
        let is_due = relabelled || self.listed_at.is_none_or(|at| is_older(now, at, MAX_AGE));
        let (reached, listed_at) = match self.horizon {
            Some(since) if !is_due => (self.read_changes(queue, since)?, self.listed_at),
            _ => (self.read_open(queue)?, Some(now)),
        };
        if let Some(since) = self.horizon {
            self.read_comments(queue, since)?;
        }
        // An older horizon is still a true one, so a tick that found nothing is not worth saving.
        self.labels = labels;
        self.horizon = reached;
        self.listed_at = listed_at;
        Ok(())
    }

    fn read_changes(&mut self, queue: &Repository, since: Timestamp) -> Result<Option<Timestamp>> {
        // Pull requests too, since an issue can depend on one.
        let (changed, reached) = read(queue, &[("state", "all"), ("since", &since.to_string())])?;
        for issue in &changed {
            self.details.remove(&queue.name.issue(issue.number));
            self.mark_changed();
        }
        self.put_all(queue, changed);
        Ok(reached)
    }

    fn read_comments(&mut self, queue: &Repository, since: Timestamp) -> Result<()> {
        let edited: Vec<Comment> = queue.api.list(&queue.get("/issues/comments").query("since", since))?;
        if edited.is_empty() {
            return Ok(());
        }
        for number in edited.iter().filter_map(|comment| comment.issue_url.rsplit('/').next()?.parse().ok()) {
            self.details.remove(&queue.name.issue(number));
        }
        // A timeline also holds the comments elsewhere that mention its issue.
        let edited: HashSet<_> = edited.iter().map(|comment| comment.id).collect();
        let quotes = |event: &Event| event.ref_comment.as_ref().is_some_and(|it| edited.contains(&it.id));
        for details in self.details.values_mut() {
            details.timeline.take_if(|events| events.iter().any(quotes));
        }
        self.mark_changed();
        Ok(())
    }

    fn read_open(&mut self, queue: &Repository) -> Result<Option<Timestamp>> {
        let (open, reached) = read(queue, &[("state", "open"), ("type", "issues")])?;
        self.mark_changed();
        self.has_closed = false;
        let Snapshot { issues, details, horizon, .. } = &mut **self;
        let open = open.into_iter().map(|issue| (queue.name.issue(issue.number), Some(Arc::new(issue))));
        let before = std::mem::replace(issues, open.collect());
        details.retain(|name, details| {
            // What these say of other issues can change, or go, without a trace here.
            details.has_old_references =
                details.timeline.as_ref().is_some_and(|events| events.iter().any(|event| event.ref_issue.is_some()));
            details.dependencies.take_if(|all| !all.is_empty());
            let Some(now @ Some(issue)) = issues.get(name) else { return false };
            // A second change within the same second may leave an issue looking as it did.
            before.get(name) == Some(now) && horizon.is_some_and(|since| issue.updated_at < since)
        });
        Ok(reached)
    }

    /// Call after adding to an issue's details.
    pub fn note_details(&mut self) {
        self.mark_changed();
        self.save_if_due(self.issues.len());
    }
}

impl Snapshot {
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
        if self.issues.insert(name.clone(), issue.clone()) != Some(issue) {
            self.details.remove(name);
        }
    }

    fn put_all(&mut self, queue: &Repository, issues: Vec<Issue>) {
        for issue in issues {
            self.put(&queue.name.issue(issue.number), Some(Arc::new(issue)));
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

fn save_issues<S: Serializer>(issues: &Issues, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(issues.iter().map(|(name, issue)| (name, issue.as_deref())))
}

fn load_issues<'de, D: Deserializer<'de>>(from: D) -> Result<Issues, D::Error> {
    let issues = HashMap::<Address, Option<Issue>>::deserialize(from)?;
    Ok(issues.into_iter().map(|(name, issue)| (name, issue.map(Arc::new))).collect())
}

fn save_timeline<S: Serializer>(timeline: &Timeline, to: S) -> Result<S::Ok, S::Error> {
    timeline.as_deref().serialize(to)
}

fn load_timeline<'de, D: Deserializer<'de>>(from: D) -> Result<Timeline, D::Error> {
    Ok(Option::deserialize(from)?.map(Arc::new))
}
