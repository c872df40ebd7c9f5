//! GitLab's merge requests.

mod checks;
mod draft;
mod feedback;
mod merging;
mod reviewers;
mod snapshot;
mod wire;

use std::collections::HashSet;

use parking_lot::Mutex;
use serde_json::{Value, json};
use shiftwork_core::item::Person;
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{Check, Feedback, MergeOutcome, NewMerge, NewPull, OpenPull, PullRequest, PullState};
use shiftwork_core::role::same_name;
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Held, Oid, PrNumber};

use super::project::{DEVELOPER, Project};
use super::text::{incoming, outgoing};
use super::wire::{Settings, User};
use crate::cache::Cache;
use crate::http::{Request, encode};
use crate::hub::account::cannot_approve;
use crate::hub::checks::unreported;
use draft::{full_title, plain_title};
use snapshot::{Details, Snapshot};
use wire::{Labelled, Summary};

pub struct MergeRequests {
    code: Project,
    fork: Option<Project>,
    /// Everybody's open merge requests, once this tick has listed them.
    open: Mutex<Option<Vec<Summary>>>,
    /// Those that this tick expects. Each is handed out of the cache once: a second look is a fresh read.
    expected: Mutex<HashSet<u64>>,
    cache: Cache<Snapshot>,
}

impl MergeRequests {
    pub fn new(code: Project, fork: Option<Project>) -> Self {
        let name = format!("gitlab merge requests of {} from {}", code.path, fork.as_ref().unwrap_or(&code).path);
        let cache = Cache::on_disk(&code.api.client, &name);
        Self { code, fork, open: Mutex::default(), expected: Mutex::default(), cache }
    }

    /// The project that has our branches.
    fn home(&self) -> &Project {
        self.fork.as_ref().unwrap_or(&self.code)
    }

    /// `rest` is empty, or starts with a slash.
    fn url(&self, number: u64, rest: &str) -> Result<String> {
        self.code.url(&format!("merge_requests/{number}{rest}"))
    }

    fn request(&self, number: u64, rest: &str) -> Result<Request<'static>> {
        self.url(number, rest).map(Request::get)
    }

    /// Asks GitLab itself.
    fn summary(&self, number: u64) -> Result<Summary> {
        self.code.api.client.json(&self.request(number, "")?)
    }

    fn list(&self, filters: [(&str, &str); 2]) -> Result<Vec<Summary>> {
        let request = self.code.get("merge_requests")?.query("order_by", "created_at").query("sort", "asc");
        // Without this, GitLab serves each entry from a cache that can be eight hours old.
        let request = request.query("with_labels_details", true);
        let request = filters.iter().fold(request, |request, (name, value)| request.query(name, value));
        let mut all: Vec<Summary> = self.code.explaining(self.code.api.list(&request))?;
        all.sort_by_key(|summary| summary.iid);
        all.dedup_by_key(|summary| summary.iid);
        Ok(all)
    }

    fn open_this_tick(&self) -> Result<Vec<Summary>> {
        match &mut *self.open.lock() {
            Some(open) => Ok(open.clone()),
            // Unless it is asked to, GitLab does not look for conflicts until someone opens the page.
            unread => {
                Ok(unread.insert(self.list([("state", "opened"), ("with_merge_status_recheck", "true")])?).clone())
            }
        }
    }

    /// The open merge request from `branch`, or else the newest.
    fn of_branch(&self, branch: &str) -> Result<Option<Summary>> {
        let home = self.home().settings()?.id;
        let mut all = self.list([("state", "all"), ("source_branch", branch)])?;
        all.retain(|it| it.source_project_id == Some(home) && it.source_branch == branch);
        Ok(all.into_iter().max_by_key(|it| (it.is_open(), it.iid)))
    }

    /// Whoever may write to the fork can change our branches, and so counts on the merge requests too.
    fn person(&self, user: &User) -> Result<Person> {
        match (self.code.person(user)?, &self.fork) {
            (person, Some(fork)) if !person.member => fork.person(user),
            (person, _) => Ok(person),
        }
    }

    fn listed(&self, summary: &Summary) -> Result<OpenPull> {
        let is_ours = summary.source_project_id == Some(self.home().settings()?.id);
        let owner = if is_ours { String::new() } else { format!("{}:", summary.author.username) };
        Ok(OpenPull {
            number: PrNumber(summary.iid),
            url: Some(summary.web_url.clone()),
            title: plain_title(&summary.title).into(),
            body: incoming(&summary.description),
            author: self.person(&summary.author)?,
            branch: owner + &summary.source_branch,
        })
    }

    fn describe(&self, details: &Details) -> Result<PullRequest> {
        let settings = self.code.settings()?;
        let summary = &details.merge_request.summary;
        let OpenPull { number, url, title, body, author, branch } = self.listed(summary)?;
        let is_open = summary.is_open();
        let is_merged = summary.state == "merged";
        let required = settings.only_allow_merge_if_pipeline_succeeds;
        let checks = match &details.pipeline {
            Some((pipeline, statuses)) => checks::checks(pipeline, statuses, required),
            None => Vec::from_iter((required && is_open).then(|| unreported(checks::PIPELINE.into()))),
        };
        let feedback = feedback::read(details, self.code.is_private()?, |user| self.person(user))?;
        let times = feedback.iter().map(|piece| piece.at).chain(details.pipeline.iter().map(|(it, _)| it.updated_at));
        // A fast-forward makes no commit of its own.
        let last_commit = summary.merge_commit_sha.as_ref().or(summary.squash_commit_sha.as_ref());
        let must_follow =
            matches!(settings.merge_method.as_str(), "ff" | "rebase_merge") && !settings.merge_trains_enabled;
        Ok(PullRequest {
            number,
            url,
            title,
            body,
            author,
            branch,
            state: match is_open {
                true => PullState::Open,
                false if is_merged => PullState::Merged,
                false => PullState::Closed,
            },
            base: summary.target_branch.clone(),
            head: Oid::new(&details.head),
            // GitLab says the same of one with no commits, or no branch.
            conflicts: is_open && summary.has_conflicts && summary.detailed_merge_status != "commits_status",
            behind: is_open && must_follow && details.merge_request.diverged_commits_count > 0,
            queued: details.is_on_train || summary.state == "locked",
            draft: summary.draft,
            needs_approval: is_open && details.approvals.approvals_left > 0,
            merge_commit: is_merged.then(|| Oid::new(last_commit.unwrap_or(&details.head))),
            checks,
            created: summary.created_at,
            updated: times.fold(summary.updated_at, Ord::max),
            feedback,
        })
    }

    /// Whether or not the write was confirmed, what was kept is out of date.
    fn writing<T>(&self, number: PrNumber, write: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        let outcome = write(number.0);
        *self.open.lock() = None;
        self.expected.lock().remove(&number.0);
        let mut snapshot = self.cache.lock();
        snapshot.details.remove(&number.0);
        snapshot.mark_changed();
        outcome
    }

    /// Writes the fields that `change` gives for the merge request as it is now, if it gives any.
    fn update(&self, held: &Held, number: PrNumber, change: impl FnOnce(&Summary) -> Option<Value>) -> Result<()> {
        self.writing(number, |number| {
            let Some(fields) = change(&self.summary(number)?) else { return Ok(()) };
            self.code.api.client.ok(&Request::put(self.url(number, "")?, fields).under(held)).map(drop)
        })
    }
}

impl Forge for MergeRequests {
    fn is_hosted(&self) -> bool {
        true
    }

    fn preflight(&self) -> Result<()> {
        let feature: (_, fn(&Settings) -> &str) = ("merge requests", |settings| &settings.merge_requests_access_level);
        let Some(fork) = &self.fork else { return self.code.check_rights(feature, DEVELOPER) };
        self.code.check_rights(feature, 0)?;
        fork.check_rights(feature, DEVELOPER)?;
        if fork.settings()?.forked_from_project.is_none() {
            self.code.api.metadata.forget_all();
            return Err(Error::misconfigured(format!("{} is not a fork of {}", fork.path, self.code.path))
                .hint("Fork it on GitLab, and name that fork in `gitlab.fork`. A copy cannot send merge requests."));
        }
        Ok(())
    }

    fn warnings(&self) -> Result<Vec<Error>> {
        self.code.api.metadata.forget_all();
        self.code.check_token_scope()?;
        self.preflight()?;
        let account = self.code.api.account()?;
        // A contributor's approval would not count anyway.
        let is_reviewer = self.fork.is_none() && !account.bot;
        Ok(Vec::from_iter(cannot_approve(&account.username).filter(|_| is_reviewer)))
    }

    fn refresh(&self, expected: &[PrNumber]) -> Result<()> {
        self.code.api.metadata.start_tick();
        *self.open.lock() = None;
        self.expected.lock().clear();
        self.cache.start_tick();
        if expected.len() > 1 {
            let open = self.open_this_tick()?;
            let projects: Vec<_> = [&self.code].into_iter().chain(&self.fork).collect();
            self.cache.lock().catch_up(&projects, &open)?;
            *self.expected.lock() = expected.iter().map(|number| number.0).collect();
        }
        Ok(())
    }

    fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        self.of_branch(branch)?.map_or(Ok(None), |summary| self.snapshot(PrNumber(summary.iid)))
    }

    fn snapshot(&self, number: PrNumber) -> Result<Option<PullRequest>> {
        let is_expected = self.expected.lock().remove(&number.0);
        let known = if is_expected { self.cache.lock().details.get(&number.0).cloned() } else { None };
        if known.is_none() {
            self.code.api.metadata.forget_old();
        }
        let details = known.map_or_else(|| self.read(number.0), |known| Ok(Some(known)))?;
        details.map(|details| self.describe(&details)).transpose()
    }

    fn open_pulls(&self) -> Result<Vec<OpenPull>> {
        self.open_this_tick()?.iter().map(|summary| self.listed(summary)).collect()
    }

    fn open(&self, held: &Held, new: &NewPull) -> Result<PullRequest> {
        // GitLab itself refuses a second merge request only if the target is the same too.
        let existing = || self.of_branch(&new.branch).map(|found| found.filter(Summary::is_open));
        let summary = match existing()? {
            Some(summary) => summary,
            None => {
                let fields = json!({
                    "title": full_title(&new.title, new.draft),
                    "description": outgoing(&new.body),
                    "source_branch": new.branch,
                    "target_branch": new.base,
                    "target_project_id": self.code.settings()?.id,
                    // The project's default would delete a branch that others are stacked on.
                    "remove_source_branch": false,
                });
                let request = Request::post(self.home().url("merge_requests")?, fields);
                let made = self.code.api.client.json(&request.under(held));
                *self.open.lock() = None;
                made.or_else(|error| existing().ok().flatten().ok_or(error))?
            }
        };
        self.snapshot(PrNumber(summary.iid))?.ok_or_else(|| {
            Error::not_found(format!("GitLab no longer shows {}", summary.web_url))
                .hint("Check that it was not deleted.")
        })
    }

    fn close(&self, held: &Held, number: PrNumber) -> Result<()> {
        self.update(held, number, |now| (now.state == "opened").then(|| json!({"state_event": "close"})))
    }

    fn add_labels(&self, held: &Held, number: PrNumber, labels: &[String]) -> Result<Vec<String>> {
        let mut known = vec![];
        for name in labels {
            known.extend(self.code.label(name)?);
        }
        let mut present = vec![];
        if !known.is_empty() {
            let request = Request::put(self.url(number.0, "")?, json!({"add_labels": known.join(",")}));
            present = self.writing(number, |_| self.code.api.client.json::<Labelled>(&request.under(held)))?.labels;
        }
        Ok(labels.iter().filter(|name| !present.iter().any(|label| same_name(label, name))).cloned().collect())
    }

    fn edit(&self, held: &Held, number: PrNumber, title: &str, body: &str) -> Result<()> {
        self.update(held, number, |now| {
            Some(json!({"title": full_title(title, now.draft), "description": outgoing(body)}))
        })
    }

    fn retarget(&self, held: &Held, number: PrNumber, base: &str, _fork: &Oid) -> Result<()> {
        let is_due = |now: &Summary| now.state == "opened" && now.target_branch != base;
        self.update(held, number, |now| is_due(now).then(|| json!({"target_branch": base})))
    }

    fn mark_ready(&self, held: &Held, number: PrNumber) -> Result<()> {
        self.update(held, number, |now| {
            (now.draft && now.is_open()).then(|| json!({"title": full_title(&now.title, false)}))
        })
    }

    fn merge(&self, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome> {
        // A base that has moved changes how the other merge requests stand too.
        self.expected.lock().clear();
        self.writing(pull.number, |_| self.merge_when_checked(held, pull, merge))
    }

    fn commit_checks(&self, commit: &Oid) -> Result<Vec<Check>> {
        checks::of_commit(&self.code, commit.as_str())
    }

    fn check_log(&self, pull: &PullRequest, check: &Check) -> Result<String> {
        let known = self.cache.lock().details.get(&pull.number.0).and_then(|details| details.pipeline.clone());
        checks::log(&self.code.api, check, known.as_ref())
    }

    fn can_rerun(&self) -> bool {
        true
    }

    fn rerun(&self, held: &Held, pull: &PullRequest, failed: &[Check]) -> Result<bool> {
        let retry = |any: bool, check| Ok(checks::retry(&self.code.api, held, check)? || any);
        self.writing(pull.number, |_| failed.iter().try_fold(false, retry))
    }

    fn resolve(&self, held: &Held, number: PrNumber, feedback: &Feedback) -> Result<()> {
        let Some(thread) = &feedback.thread else { return Ok(()) };
        let path = self.url(number.0, &format!("/discussions/{}", encode(thread)))?;
        let client = &self.code.api.client;
        match self.writing(number, |_| client.send(&Request::put(path, json!({"resolved": true})).under(held)))? {
            // Not every thread can be resolved, and it may have been deleted.
            reply if matches!(reply.status, 400 | 403 | 404) => Ok(()),
            reply => client.success(reply).map(drop),
        }
    }

    fn request_review(&self, held: &Held, number: PrNumber, names: &[String]) -> Result<Vec<String>> {
        self.writing(number, |number| self.ask(held, number, names))
    }

    fn reply(&self, held: &Held, number: PrNumber, to: Option<&Feedback>, text: &str) -> Result<()> {
        let client = &self.code.api.client;
        self.writing(number, |number| {
            let post = |rest: &str| {
                client.send(&Request::post(self.url(number, rest)?, json!({"body": outgoing(text)})).under(held))
            };
            let thread = to.and_then(|feedback| feedback.thread.as_ref());
            match thread.map(|thread| post(&format!("/discussions/{}/notes", encode(thread)))).transpose()? {
                // A thread that someone has deleted is answered on the merge request.
                Some(reply) if reply.status != 404 => client.success(reply).map(drop),
                _ => client.success(post("/notes")?).map(drop),
            }
        })
    }
}
