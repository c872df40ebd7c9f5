//! What is kept between ticks and invocations, and when it stops counting.
//!
//! A detail holds while the issue's stamp does and the feeds name nothing that bears on it. What neither shows, such
//! as a mention from another repository, is caught by reading old details again, one batch a tick.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::role::Role;
use shiftwork_core::{Error, ErrorKind, Result};

use super::Issues;
use super::detail::{self, Detail, blocked_by_text};
use super::feed::Feed;
use super::issue::Issue;
use super::issue_state::IssueStates;
use crate::cache::{Cached, Guard};
use crate::github::api::Api;
use crate::http::Request;
use crate::hub::names::Address;

const BATCH: usize = 50;
/// After this many in one tick the fault is GitHub's, and the other issues are not tried.
const MAX_FAILURES: usize = 5;
const DUE_AFTER: Duration = Duration::from_secs(600);
pub(super) const EXPIRES_AFTER: Duration = Duration::from_secs(3600);
/// How long the timeline may take to catch up with the issue.
pub(super) const TIMELINE_LAG: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
struct CachedDetail {
    stamp: String,
    read_at: Timestamp,
    /// It may have been behind the issue when it was read.
    lagging: bool,
    detail: Detail,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    issues: Feed,
    comments: Feed,
    details: HashMap<Address, CachedDetail>,
    pub issue_states: IssueStates,
    #[serde(skip)]
    tick: Progress,
}

pub(super) type Mirror = Cached<Snapshot>;

#[derive(Default)]
struct Progress {
    /// This tick has read its batch of old details.
    swept: bool,
    /// Smaller than usual, since a query failed.
    batch: Option<usize>,
    /// Issues whose query failed even alone.
    failed: Vec<(Address, Error)>,
}

impl Mirror {
    pub fn start_tracker_tick(&mut self, api: &Api) {
        self.start_tick();
        self.tick = Progress::default();
        self.issue_states.start_tick(api);
    }

    /// Leaves the tracker's own tick where it is.
    pub fn start_prd_tick(&mut self) {
        self.start_tick();
        self.tick = Progress { swept: self.tick.swept, ..Progress::default() };
        self.details.retain(|_, kept| !kept.lagging);
    }

    pub fn forget(&mut self, address: &Address) {
        self.details.remove(address);
        self.issue_states.forget(address);
    }

    /// Has the detail read again next tick, if the timeline may still be behind the issue.
    pub fn mark_lagging(&mut self, api: &Api, issue: &Issue) {
        if !api.is_older(issue.updated_at, TIMELINE_LAG)
            && let Some(kept) = self.details.get_mut(issue.address())
        {
            kept.lagging = true;
            self.mark_changed();
        }
    }

    pub fn detail(&self, address: &Address) -> Option<&Detail> {
        self.details.get(address).map(|kept| &kept.detail)
    }

    fn catch_up(&mut self, api: &Api) -> Result<()> {
        let (issues, on_issues) =
            self.issues.next(api, Request::get(api.queue.path("/issues")).query("state", "all"))?;
        let (comments, on_comments) = self.comments.next(api, Request::get(api.queue.path("/issues/comments")))?;
        if issues != self.issues || comments != self.comments {
            self.mark_changed();
        }
        self.details.retain(|_, kept| !api.is_older(kept.read_at, EXPIRES_AFTER));
        if on_issues.everything || on_comments.everything {
            self.details.clear();
            self.issue_states = IssueStates::default();
        }
        let mut touched = HashSet::new();
        let mut closed = HashSet::new();
        for entry in on_issues.changed.iter().chain(&on_comments.changed) {
            let Some(address) = entry.address() else { continue };
            for blocked in blocked_by_text(entry.body.as_deref().unwrap_or_default(), &address.repo, &entry.html_url) {
                self.details.remove(&blocked);
            }
            match entry.state.as_deref() {
                None => drop(self.details.remove(&address)),
                Some("closed") => drop(closed.insert(address.clone())),
                Some(_) => {}
            }
            touched.insert(address);
        }
        touched.iter().chain(&on_issues.gone).for_each(|address| self.issue_states.forget(address));
        // A declaration may have been taken back, and a blocker that closed may have been swapped for another.
        self.details.retain(|_, CachedDetail { detail, .. }| {
            !detail.declarations.iter().any(|(source, _)| touched.contains(source))
                && !detail.blockers.iter().any(|blocker| closed.contains(blocker))
        });
        self.issues = issues;
        self.comments = comments;
        Ok(())
    }

    fn valid(&self, api: &Api, issue: &Issue) -> Option<&CachedDetail> {
        let kept = self.details.get(issue.address())?;
        (kept.stamp == issue.stamp() && !api.is_older(kept.read_at, EXPIRES_AFTER)).then_some(kept)
    }

    fn needs_reading(&self, api: &Api, issue: &Issue) -> bool {
        self.valid(api, issue)
            .is_none_or(|kept| !self.tick.swept && (kept.lagging || api.is_older(kept.read_at, DUE_AFTER)))
    }
}

impl Issues {
    /// The mirror, with a current detail of `issue` in it.
    pub(super) fn mirror_with(&self, issue: &Arc<Issue>) -> Result<Guard<'_, Snapshot>> {
        self.mirror_where(issue, |mirror| mirror.needs_reading(&self.api, issue))
    }

    /// The same, but a detail is not read again for its age alone. That catches links, which a PRD does not have.
    pub(super) fn mirror_with_prd(&self, issue: &Arc<Issue>) -> Result<Guard<'_, Snapshot>> {
        self.mirror_where(issue, |mirror| mirror.valid(&self.api, issue).is_none())
    }

    /// The same as for a PRD, except that a detail which may have lagged is read again.
    pub(super) fn mirror_with_watched(&self, issue: &Arc<Issue>) -> Result<Guard<'_, Snapshot>> {
        self.mirror_where(issue, |mirror| {
            mirror.valid(&self.api, issue).is_none_or(|kept| kept.lagging && !mirror.tick.swept)
        })
    }

    fn mirror_where(&self, issue: &Arc<Issue>, due: impl Fn(&Mirror) -> bool) -> Result<Guard<'_, Snapshot>> {
        let api = &*self.api;
        let mut mirror = self.cache.current(|mirror| mirror.catch_up(api))?;
        if due(&mirror) {
            if let Some((_, error)) = mirror.tick.failed.get(MAX_FAILURES - 1) {
                return Err(error.clone());
            }
            self.read_batch(&mut mirror, issue)?;
        }
        Ok(mirror)
    }

    fn read_batch(&self, mirror: &mut Mirror, issue: &Arc<Issue>) -> Result<()> {
        let mut batch = self.batch_for(mirror, issue);
        let details = loop {
            match detail::read(&self.api, &batch) {
                Ok(details) => break details,
                // GitHub gives up on a query that takes it ten seconds.
                Err(error) if batch.len() > 1 && matches!(error.kind, ErrorKind::Transient | ErrorKind::Failed) => {
                    batch.truncate(batch.len().div_ceil(8));
                    mirror.tick.batch = Some(batch.len());
                }
                Err(error) => {
                    mirror.tick.failed.push((issue.address().clone(), error.clone()));
                    return Err(error);
                }
            }
        };
        mirror.tick.swept = true;
        mirror.tick.batch = mirror.tick.batch.map(|size| BATCH.min(size * 2));
        let mut outcome = Ok(());
        for (other, detail) in batch.iter().zip(details) {
            match detail {
                Ok(detail) => self.keep(mirror, other, detail),
                Err(error) if other.address() == issue.address() => outcome = Err(error),
                Err(_) => {}
            }
        }
        mirror.save_if_due(mirror.details.len());
        outcome
    }

    /// `issue` first, and then the other issues of this tick that need reading, the longest unread first.
    fn batch_for(&self, mirror: &Mirror, issue: &Arc<Issue>) -> Vec<Arc<Issue>> {
        let mut others: Vec<_> = self.tick.lock().issues.values().cloned().collect();
        others.retain(|other| {
            other.address() != issue.address() && !other.is_pull() && mirror.needs_reading(&self.api, other)
        });
        // Done issues may be many, and the rules seldom ask about them.
        let is_done = |issue: &Issue| matches!(self.role(issue), Role::Done(_));
        others.retain(|other| is_done(issue) || !is_done(other));
        others.retain(|other| mirror.tick.failed.iter().all(|(failed, _)| failed != other.address()));
        others.sort_by_cached_key(|other| mirror.valid(&self.api, other).map(|kept| kept.read_at));
        std::iter::once(issue.clone()).chain(others).take(mirror.tick.batch.unwrap_or(BATCH)).collect()
    }

    fn keep(&self, mirror: &mut Mirror, issue: &Issue, detail: Detail) {
        let now = self.api.clock.now();
        let unexplained = self.role(issue).is_working() && self.role_change(issue, &detail).is_none();
        let recent = now.duration_since(issue.updated_at).unsigned_abs() < TIMELINE_LAG;
        // A second change within the same second may leave the stamp as it is.
        let unsettled = now.duration_since(issue.updated_at).as_secs() < 2;
        let lagging = recent && (unsettled || unexplained || detail.updated < issue.updated_at);
        mirror.details.insert(
            issue.address().clone(),
            CachedDetail { stamp: issue.stamp().into(), read_at: now, lagging, detail },
        );
        mirror.mark_changed();
    }
}
