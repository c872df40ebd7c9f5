//! Commit statuses, and the logs of those that Gitea Actions reports.

use std::cell::Cell;

use jiff::Timestamp;
use serde::Deserialize;
use shiftwork_core::Result;
use shiftwork_core::pull::{Check, CheckState};
use url::Url;

use crate::gitea::api::horizon;
use crate::gitea::repository::Repository;
use crate::gitea::wire::{Pull, Status, or_empty};
use crate::http::{Reply, encode};

const LOG_TAIL_BYTES: usize = 64 * 1024;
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
    Ok(Statuses { all, horizon: read_at.get() })
}

pub fn check(pull: &Pull, status: &Status) -> Check {
    // Actions gives a path and no host.
    let url = Url::parse(&pull.html_url).and_then(|page| page.join(&status.target_url));
    Check {
        id: status.id.to_string(),
        name: status.context.clone(),
        state: match status.status.as_str() {
            "success" | "skipped" | "warning" => CheckState::Passed,
            "failure" | "error" => CheckState::Failed,
            _ => CheckState::Pending,
        },
        url: url.ok().filter(|_| !status.target_url.is_empty()).map(String::from),
    }
}

/// The end of the job's log, or else the status's description. No other CI's address is ever visited.
pub fn log(code: &Repository, head: &str, check: &Check) -> Result<String> {
    if let Some(job) = check.url.as_deref().map(|url| job_at(code, head, url)).transpose()?.flatten() {
        let reply =
            code.api.client.send(&code.get(&format!("/actions/jobs/{job}/logs")).download_tail(LOG_TAIL_BYTES))?;
        // A log expires, and a job that never started has none.
        if reply.status != 404 {
            return Ok(code.api.client.success(reply)?.body);
        }
    }
    let status = latest(code, head)?.all.into_iter().find(|status| status.context == check.name);
    Ok(status.map(|status| status.description).unwrap_or_default())
}

/// A job's page counts runs within the repository and jobs within the run, and the API goes by ids.
fn job_at(code: &Repository, head: &str, url: &str) -> Result<Option<u64>> {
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
    let Some((run, job)) = url.rsplit_once(RUNS).and_then(|(_, rest)| rest.split_once("/jobs/")) else {
        return Ok(None);
    };
    let find = |request, page: String| -> Result<Option<u64>> {
        match code.api.pages(&request, |reply| Ok(reply.json::<Page>()?.jobs), |_| false) {
            Ok(all) => Ok(all.into_iter().find(|entry| entry.html_url.ends_with(&page)).map(|entry| entry.id)),
            // The address only looks like one of Actions, or this Gitea is older than that part of the API.
            Err(error) if error.kind == shiftwork_core::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    };
    match find(code.get("/actions/runs").query("head_sha", head), format!("{RUNS}{run}"))? {
        Some(id) => find(code.get(&format!("{RUNS}{id}/jobs")), format!("{RUNS}{run}/jobs/{job}")),
        None => Ok(None),
    }
}
