//! The job behind a check: its log, and starting it again.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::pattern::Regex;
use shiftwork_core::pull::Check;
use shiftwork_core::text::{printable, tail};
use shiftwork_lease::Held;

use super::checks::{STATUS, run_ids};
use crate::github::api::Api;
use crate::http::Request;

const DOWNLOAD_BYTES: usize = 1 << 20;
const LOG_BYTES: usize = 16 << 10;

static LINE_TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\u{feff}?[0-9-]{10}T[0-9:.]+Z ").unwrap());

/// Only Actions takes this from anyone but the app that reported the check. It refuses while the workflow is still
/// running, after a month, and without write access to Actions. None of those is a reason to stop work.
pub(super) fn rerun(api: &Api, held: &Held, checks: &[Check]) -> Result<bool> {
    let workflow_runs: BTreeSet<_> = checks.iter().filter_map(|check| run_ids(check)?.1).collect();
    let mut started = false;
    for id in workflow_runs {
        let path = api.code.path(&format!("/actions/runs/{id}/rerun-failed-jobs"));
        started |= api.client.send(&Request::post(path, json!({})).under(held))?.is_success();
    }
    Ok(started)
}

pub(super) fn log(api: &Api, check: &Check) -> Result<String> {
    let Some((id, _)) = run_ids(check) else {
        return Ok(check.id.strip_prefix(STATUS).unwrap_or_default().to_owned());
    };
    let run: Value = api.client.json(&Request::get(api.code.path(&format!("/check-runs/{id}"))))?;
    if run["app"]["slug"] == "github-actions" {
        let request = Request::get(api.code.path(&format!("/actions/jobs/{id}/logs"))).download_tail(DOWNLOAD_BYTES);
        let reply = api.client.send(&request)?;
        // Logs expire, and need a permission of their own.
        if reply.is_success() {
            return Ok(tail(up_to_last_error(&printable(&LINE_TIME.replace_all(&reply.body, ""))), LOG_BYTES));
        }
    }
    let mut parts: Vec<_> =
        ["title", "summary", "text"].map(|part| run["output"][part].as_str().map(String::from)).into();
    if run["output"]["annotations_count"].as_u64() > Some(0) {
        let notes: Vec<Value> =
            api.client.json(&Request::get(api.code.path(&format!("/check-runs/{id}/annotations"))))?;
        let line =
            |it: &Value| Some(format!("{}:{}: {}", it["path"].as_str()?, it["start_line"], it["message"].as_str()?));
        parts.extend(notes.iter().map(line));
    }
    Ok(tail(&printable(&parts.into_iter().flatten().collect::<Vec<_>>().join("\n")), LOG_BYTES))
}

/// What follows is the runner cleaning up.
fn up_to_last_error(log: &str) -> &str {
    let end = log.rfind("##[error]").and_then(|at| Some(at + log[at..].find("\nPost job cleanup")?));
    &log[..end.unwrap_or(log.len())]
}
