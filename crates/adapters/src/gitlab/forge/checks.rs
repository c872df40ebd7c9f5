//! Pipelines and their jobs, as checks. A check's id is the API's path of the job or the pipeline.

use std::sync::LazyLock;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use shiftwork_core::pattern::Regex;
use shiftwork_core::pull::{Check, CheckState};
use shiftwork_core::{ErrorKind, Result};
use shiftwork_lease::Held;

use super::wire::{Pipeline, Status};
use crate::gitlab::api::Api;
use crate::gitlab::project::Project;
use crate::http::{Request, encode};

/// The name of the check that stands for the whole pipeline.
pub const PIPELINE: &str = "pipeline";
const LOG_BYTES: usize = 256 << 10;

/// What folds a part of the log in a browser.
static SECTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"section_(?:start|end):\d+:[^\r\n]*\r").unwrap());

/// `None` for what was skipped. A cancelled job is for a person to start again, since no change would mend it.
fn state(status: &str) -> Option<CheckState> {
    match status {
        "skipped" => None,
        "success" => Some(CheckState::Passed),
        "failed" => Some(CheckState::Failed),
        "manual" | "canceled" => Some(CheckState::ActionRequired),
        _ => Some(CheckState::Pending),
    }
}

pub fn has_ended(pipeline: &Pipeline) -> bool {
    state(&pipeline.status) != Some(CheckState::Pending)
}

/// A pipeline for merged results runs on a merge of `head`. A merge train may squash or rebase, so its pipeline is told
/// by the time of the last push.
pub fn is_for(
    api: &Api,
    pipeline: &Pipeline,
    head: &str,
    pushed_at: impl FnOnce() -> Result<Option<Timestamp>>,
) -> Result<bool> {
    #[derive(Deserialize)]
    struct Commit {
        parent_ids: Vec<String>,
    }
    if pipeline.sha == head || !pipeline.on.starts_with("refs/merge-requests/") || pipeline.on.ends_with("/head") {
        return Ok(pipeline.sha == head);
    } else if pipeline.on.ends_with("/train") {
        return Ok(pushed_at()?.is_some_and(|pushed_at| pushed_at <= pipeline.created_at));
    }
    let commit: Option<Commit> = api.optional(&Request::get(commit_path(pipeline)))?;
    Ok(commit.is_some_and(|it| it.parent_ids.iter().any(|parent| parent == head)))
}

fn commit_path(pipeline: &Pipeline) -> String {
    format!("projects/{}/repository/commits/{}", pipeline.project_id, encode(&pipeline.sha))
}

/// The last try of each job, and what other systems have reported. None where the token may not see them, as in
/// someone's private fork.
pub fn statuses(api: &Api, pipeline: &Pipeline) -> Result<Vec<Status>> {
    let request = Request::get(format!("{}/statuses", commit_path(pipeline))).query("pipeline_id", pipeline.id);
    let mut all: Vec<Status> = match api.list(&request) {
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Auth) => vec![],
        listed => listed?,
    };
    all.retain(|status| status.pipeline_id.is_none_or(|id| id == pipeline.id));
    all.sort_by_key(|status| status.id);
    Ok(all)
}

/// The pipeline itself is a check where no job accounts for its state, as when its YAML is wrong.
pub fn checks(pipeline: &Pipeline, statuses: &[Status], required: bool) -> Vec<Check> {
    let project = pipeline.project_id;
    let job_page = |id| Some(format!("{}/-/jobs/{id}", pipeline.web_url.as_ref()?.split_once("/-/pipelines/")?.0));
    let job = |status: &Status| {
        let state = state(&status.status).filter(|state| !status.allow_failure || *state == CheckState::Passed)?;
        let url = status.target_url.clone().or_else(|| job_page(status.id));
        Some(Check { id: format!("{project}/jobs/{}", status.id), name: status.name.clone(), state, required, url })
    };
    let mut checks: Vec<_> = statuses.iter().filter_map(job).collect();
    let overall = state(&pipeline.status).filter(|overall| checks.iter().all(|check| check.state != *overall));
    if let Some(state) = overall {
        let id = format!("{project}/pipelines/{}", pipeline.id);
        checks.push(Check { id, name: PIPELINE.into(), state, required, url: pipeline.web_url.clone() });
    }
    checks
}

/// A scheduled pipeline says nothing about the commit, and may be Shiftwork's own runner.
pub fn of_commit(project: &Project, commit: &str) -> Result<Vec<Check>> {
    if project.settings()?.builds_access_level == "disabled" {
        return Ok(vec![]);
    }
    for source in ["push", "external"] {
        let request = project.get("pipelines")?.query("sha", commit).query("source", source).query("per_page", 1);
        let reply = project.api.client.send(&request)?;
        if reply.status == 403 {
            break;
        }
        if let Some(newest) = project.api.client.success(reply)?.json::<Vec<Pipeline>>()?.first() {
            return Ok(checks(newest, &statuses(&project.api, newest)?, false));
        }
    }
    Ok(vec![])
}

/// `known` is the pipeline that `check` was read from.
pub fn log(api: &Api, check: &Check, known: Option<&(Pipeline, Vec<Status>)>) -> Result<String> {
    if check.id.contains("/jobs/") {
        let reply = api.client.send(&Request::get(format!("projects/{}/trace", check.id)).download_tail(LOG_BYTES))?;
        // Another system's status and a job that starts another pipeline have no log.
        if !matches!(reply.status, 403 | 404) {
            return Ok(SECTION.replace_all(&api.client.success(reply)?.body, "").into_owned());
        }
    }
    let said = known.and_then(|(pipeline, statuses)| {
        let own = statuses.iter().find(|status| check.id.ends_with(&format!("/jobs/{}", status.id)));
        own.map_or(&pipeline.yaml_errors, |status| &status.description).clone()
    });
    Ok(said.into_iter().chain(check.url.clone()).collect::<Vec<_>>().join("\n"))
}

/// Says whether GitLab started it again.
pub fn retry(api: &Api, held: &Held, check: &Check) -> Result<bool> {
    if !check.id.contains("/jobs/") {
        return Ok(false);
    }
    match api.client.send(&Request::post(format!("projects/{}/retry", check.id), json!({})).under(held))? {
        reply if matches!(reply.status, 400 | 403 | 404) => Ok(false),
        reply => api.client.success(reply).map(|_| true),
    }
}
