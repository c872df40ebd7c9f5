//! Commit statuses, and the logs of those that Gitea Actions reports.

use std::cell::Cell;
use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;
use shiftwork_core::pull::{Check, CheckState};
use shiftwork_core::{ErrorKind, Result};
use url::Url;

use super::wire::Status;
use crate::gitea::api::horizon;
use crate::gitea::repository::Repository;
use crate::gitea::wire::or_empty;
use crate::http::{Reply, Request, encode};

const LOG_TAIL_BYTES: usize = 64 * 1024;
const SKIPPED: &str = "skipped";
const RUNS: &str = "/actions/runs/";

#[derive(Default)]
pub struct Statuses {
    /// The latest for each context.
    pub all: Vec<Status>,
    pub horizon: Option<Timestamp>,
}

pub fn latest(code: &Repository, head: &str) -> Result<Statuses> {
    #[derive(Deserialize)]
    struct Combined {
        #[serde(deserialize_with = "or_empty")]
        statuses: Vec<Status>,
    }
    if head.is_empty() {
        return Ok(Statuses::default());
    }
    let read_at = Cell::new(None);
    let page = |reply: &Reply| {
        read_at.set(horizon(reply));
        Ok(reply.json::<Combined>()?.statuses)
    };
    let mut all = code.api.pages(&code.get(&format!("/commits/{}/status", encode(head))), page, |_| false)?;
    all.sort_by(|a, b| a.context.cmp(&b.context).then(b.id.cmp(&a.id)));
    all.dedup_by(|older, newer| older.context == newer.context);
    for status in all.iter_mut().filter(|status| status.status == SKIPPED) {
        *status = before_skip(code, head, status)?;
    }
    Ok(Statuses { all, horizon: read_at.get() })
}

/// What the job came to in the last run that did not skip it. Gitea itself lets the skip replace a failure.
fn before_skip(code: &Repository, head: &str, skip: &Status) -> Result<Status> {
    // Any later report would have taken the skip's place, so the answer holds.
    let name = format!("status before {} of {head} in repository {}", skip.id, code.settings()?.id);
    if let Some(kept) = code.api.client.recall(&name) {
        return Ok(kept);
    }
    let mut reports: Vec<Status> = code.api.list(&code.get(&format!("/commits/{}/statuses", encode(head))))?;
    reports.retain(|report| report.context == skip.context);
    reports.sort_by_key(|report| std::cmp::Reverse(report.id));
    // Each run has a page of its own, and only its last report counts.
    let mut runs = HashSet::new();
    reports.retain(|report| runs.insert(report.target_url.clone()));
    let ended = reports.iter().find(|report| ![SKIPPED, "pending"].contains(&report.status.as_str())).unwrap_or(skip);
    code.api.client.remember(&name, ended);
    Ok(ended.clone())
}

/// `page` is the address of any of Gitea's web pages.
pub fn check(page: &str, status: &Status) -> Check {
    // Actions gives a path and no host.
    let url = Url::parse(page).and_then(|page| page.join(&status.target_url));
    Check {
        required: false,
        id: status.id.to_string(),
        name: status.context.clone(),
        state: match status.status.as_str() {
            "success" | SKIPPED | "warning" => CheckState::Passed,
            "failure" | "error" => CheckState::Failed,
            _ => CheckState::Pending,
        },
        url: if status.target_url.is_empty() { None } else { url.ok().map(String::from) },
    }
}

/// The end of the job's log, or else the status's description. No other CI's address is ever visited.
pub fn log(code: &Repository, head: &str, check: &Check) -> Result<String> {
    let page = check.url.as_deref().and_then(|url| {
        let (run, job) = url.rsplit_once(RUNS)?.1.split_once("/jobs/")?;
        Some((run.parse().ok()?, job.parse().ok()?))
    });
    if let Some((run, job)) = page
        && let Some(log) = job_log(code, head, run, job)?
    {
        return Ok(log);
    }
    let status = latest(code, head)?.all.into_iter().find(|status| status.context == check.name);
    Ok(status.map(|status| status.description).unwrap_or_default())
}

/// `None` if the log has expired, or the token has no way to it.
fn job_log(code: &Repository, head: &str, run: u64, job: u64) -> Result<Option<String>> {
    let request = match job_id(code, head, run, job)? {
        Some(id) => code.get(&format!("/actions/jobs/{id}/logs")),
        // Web pages take no token.
        None if code.settings()?.private => return Ok(None),
        None => Request::get(format!("{}{}{RUNS}{run}/jobs/{job}/logs", code.api.web, code.name)),
    };
    let reply = code.api.client.send(&request.download_tail(LOG_TAIL_BYTES))?;
    let is_sign_in_page = reply.header("content-type").is_some_and(|kind| kind.starts_with("text/html"));
    Ok((reply.is_success() && !is_sign_in_page).then_some(reply.body))
}

/// A job's page counts runs within the repository and jobs within the run, and the API goes by ids.
fn job_id(code: &Repository, head: &str, run: u64, job: u64) -> Result<Option<u64>> {
    #[derive(Deserialize)]
    struct Entry {
        id: u64,
        html_url: String,
    }
    #[derive(Deserialize)]
    struct Page {
        #[serde(alias = "workflow_runs", deserialize_with = "or_empty")]
        jobs: Vec<Entry>,
    }
    let find = |request, page: String| -> Result<Option<u64>> {
        match code.api.pages(&request, |reply| Ok(reply.json::<Page>()?.jobs), |_| false) {
            Ok(all) => Ok(all.into_iter().find(|entry| entry.html_url.ends_with(&page)).map(|entry| entry.id)),
            // Only the repository's owner may list its runs, and an older Gitea has no such list.
            Err(error) if matches!(error.kind, ErrorKind::Auth | ErrorKind::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    };
    match find(code.get("/actions/runs").query("head_sha", head), format!("{RUNS}{run}"))? {
        Some(id) => find(code.get(&format!("{RUNS}{id}/jobs")), format!("{RUNS}{run}/jobs/{job}")),
        None => Ok(None),
    }
}
