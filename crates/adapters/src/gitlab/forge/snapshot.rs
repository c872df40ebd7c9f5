//! What has been read of each merge request, and telling with two requests a tick whether it still holds.
//!
//! The list of open merge requests shows most changes. A pipeline changes nothing in it, so a second request asks for
//! the pipelines that were updated.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::Result;

use super::wire::{Approvals, Discussion, MergeRequest, Pipeline, Status, Summary, Version};
use super::{MergeRequests, checks};
use crate::cache::Cached;
use crate::gitlab::api::{LAG, PAGE_SIZE, earlier, has_more, is_settled};
use crate::gitlab::project::Project;

#[derive(Clone, Serialize, Deserialize)]
pub struct Details {
    pub merge_request: MergeRequest,
    pub head: String,
    pub discussions: Vec<Discussion>,
    pub approvals: Approvals,
    /// Read only if someone has approved.
    pub versions: Vec<Version>,
    /// That of `head`, with its jobs.
    pub pipeline: Option<(Pipeline, Vec<Status>)>,
    pub is_on_train: bool,
    /// By the server's clock.
    read_at: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    project: u64,
    pub details: HashMap<u64, Details>,
    /// Every change of a pipeline from before this has been seen.
    pipelines_read_at: Option<Timestamp>,
}

impl Cached<Snapshot> {
    /// Keeps only the details that are still true of the `open` merge requests.
    pub fn catch_up(&mut self, projects: &[&Project], open: &[Summary]) -> Result<()> {
        let project = projects[0].settings()?.id;
        if self.project != project {
            **self = Snapshot { project, ..Snapshot::default() };
        }
        let (pipelines, read_at) = updated_pipelines(projects, self.pipelines_read_at)?;
        let open: HashMap<_, _> = open.iter().map(|summary| (summary.iid, summary)).collect();
        let before = self.details.len();
        self.details.retain(|number, details| {
            let summary = &details.merge_request.summary;
            let is_its_news = |pipeline: &Pipeline| {
                (pipeline.sha == details.head || pipeline.on.starts_with(&format!("refs/merge-requests/{number}/")))
                    && pipeline.updated_at >= earlier(details.read_at, LAG)
            };
            open.get(number) == Some(&summary)
                && is_settled(summary.updated_at, details.read_at)
                && pipelines.as_ref().is_some_and(|pipelines| !pipelines.iter().any(is_its_news))
        });
        if self.details.len() < before || pipelines.is_none_or(|pipelines| !pipelines.is_empty()) {
            self.mark_changed();
        }
        self.pipelines_read_at = Some(read_at);
        Ok(())
    }
}

/// The pipelines are `None` if there are too many to tell, or no time to go by.
fn updated_pipelines(projects: &[&Project], since: Option<Timestamp>) -> Result<(Option<Vec<Pipeline>>, Timestamp)> {
    let mut all = Some(vec![]);
    let mut read_at = None;
    for project in projects {
        if project.settings()?.builds_access_level == "disabled" {
            continue;
        }
        let request = project.get("pipelines")?.query("per_page", if since.is_some() { PAGE_SIZE } else { 1 });
        let request = since.iter().fold(request, |request, at| request.query("updated_after", earlier(*at, LAG)));
        let reply = project.api.client.send(&request)?;
        read_at.get_or_insert(project.api.time_of(&reply));
        // Someone who is no member may be kept from seeing any.
        if reply.status == 403 {
            continue;
        }
        let reply = project.explaining(project.api.client.success(reply))?;
        match &mut all {
            Some(all) if since.is_some() && !has_more(&reply) => all.extend(reply.json::<Vec<Pipeline>>()?),
            _ => all = None,
        }
    }
    Ok((all, read_at.unwrap_or_else(|| projects[0].api.clock.now())))
}

impl MergeRequests {
    /// This also has GitLab check whether it can be merged. The time is that of the reply.
    pub(super) fn fetch(&self, number: u64) -> Result<Option<(MergeRequest, Timestamp)>> {
        let request = self.request(number, "")?.query("include_diverged_commits_count", true);
        match self.code.api.client.send(&request)? {
            reply if reply.status == 404 => self.code.check_unchanged().map(|()| None),
            reply => {
                let reply = self.code.api.client.success(reply)?;
                Ok(Some((reply.json()?, self.code.api.time_of(&reply))))
            }
        }
    }

    /// A read starts no check for a contributor who is not a member. Asking for the merged commit does.
    fn fetch_checked(&self, number: u64) -> Result<Option<(MergeRequest, Timestamp)>> {
        let is_unchecked = |it: &Summary| it.is_open() && it.merge_status == "unchecked";
        match self.fetch(number)? {
            Some((found, _)) if self.fork.is_some() && is_unchecked(&found.summary) => {
                self.code.api.client.send(&self.request(number, "/merge_ref")?)?;
                self.fetch(number)
            }
            found => Ok(found),
        }
    }

    /// Asks GitLab itself. Only the jobs of a pipeline that has ended are taken from an earlier read.
    pub(super) fn read(&self, number: u64) -> Result<Option<Details>> {
        let api = &self.code.api;
        let mut snapshot = self.cache.lock();
        let earlier = snapshot.details.remove(&number);
        let Some((merge_request, read_at)) = self.fetch_checked(number)? else { return Ok(None) };
        let summary = &merge_request.summary;
        let head = match &summary.sha {
            Some(sha) => sha.clone(),
            None => self.tip(self.home(), &summary.source_branch)?.unwrap_or_else(|| "0".repeat(40)),
        };
        let ended = earlier.filter(|earlier| earlier.head == head).and_then(|earlier| earlier.pipeline);
        let versions = || api.list::<Version>(&self.request(number, "/versions")?);
        let pushed_at = || Ok(versions()?.iter().map(|version| version.created_at).max());
        let pipeline = match (&merge_request.head_pipeline, ended) {
            (Some(now), Some(known)) if known.0 == *now && checks::has_ended(now) => Some(known),
            (Some(now), _) if checks::is_for(api, now, &head, pushed_at)? => {
                Some((now.clone(), checks::statuses(api, now)?))
            }
            _ => None,
        };
        let discussions = api.list(&self.request(number, "/discussions")?)?;
        let approvals: Approvals = api.client.json(&self.request(number, "/approvals")?)?;
        let versions = if super::feedback::has_approval(&discussions) { versions()? } else { vec![] };
        let is_on_train = self.is_on_train(summary)?;
        let details = Details { merge_request, head, discussions, approvals, versions, pipeline, is_on_train, read_at };
        if details.merge_request.summary.is_open() {
            snapshot.details.insert(number, details.clone());
        }
        snapshot.mark_changed();
        Ok(Some(details))
    }
}
