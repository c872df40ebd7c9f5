//! Check runs and commit statuses.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftwork_core::pull::{Check, CheckState};
use shiftwork_core::{Result, json};
use shiftwork_lease::{Oid, PrNumber};

use crate::github::api::Api;
use crate::github::graphql::Connection;

/// Then the check run's id, and that of its workflow run if it has one.
const RUN: &str = "run:";
/// What has no log carries its description in its id.
pub(super) const STATUS: &str = "status:";
const SUITE: &str = "databaseId conclusion workflowRun { databaseId event url workflow { name } }";

/// A check is required only of a pull request.
pub(super) fn connection(number: Option<PrNumber>) -> Connection {
    let required = number.map(|it| format!("isRequired(pullRequestNumber: {})", spelt(it))).unwrap_or_default();
    Connection::new(
        "contexts",
        format!(
            "__typename ... on StatusContext {{ context state description targetUrl createdAt {required} }} \
             ... on CheckRun {{ databaseId name conclusion detailsUrl startedAt completedAt {required} \
             checkSuite {{ {SUITE} }} }}"
        ),
    )
}

/// No pull request has the number 0, nor one that GraphQL cannot spell.
pub(super) fn spelt(number: PrNumber) -> i32 {
    i32::try_from(number.0).unwrap_or(0)
}

/// What to select on the head commit of pull request `number`.
pub(super) fn commit_fields(number: PrNumber) -> String {
    let contexts = connection(Some(number)).first_page();
    format!("statusCheckRollup {{ __typename id {contexts} }} checkSuites(last: 50) {{ nodes {{ {SUITE} }} }}")
}

/// Nothing for a commit that GitHub does not have.
pub(super) fn of_commit(api: &Api, commit: &Oid) -> Result<Vec<Check>> {
    let contexts = connection(None);
    let query = format!(
        "query Checks($oid: GitObjectID!) {{ {} {{ object(oid: $oid) {{ ... on Commit {{ \
         statusCheckRollup {{ __typename id {} }} }} }} }} }}",
        api.code.field(),
        contexts.first_page()
    );
    let mut data = api.query(&query, json!({"oid": commit}))?.data;
    if data["repository"].is_null() {
        return Err(api.unreadable(&api.code));
    }
    let mut commit = json::take(&mut data, "/repository/object");
    if let Some(rollup) = commit.get_mut("statusCheckRollup") {
        api.complete(rollup, &contexts)?;
    }
    Ok(latest(&commit))
}

/// The ids of a check run and of its workflow run.
pub(super) fn run_ids(check: &Check) -> Option<(u64, Option<u64>)> {
    let mut ids = check.id.strip_prefix(RUN)?.split(':').map(|id| id.parse().ok());
    Some((ids.next()??, ids.next().flatten()))
}

/// One entry of the rollup.
struct Report<'a> {
    check: Check,
    suite: Option<u64>,
    workflow: Option<&'a str>,
    event: Option<&'a str>,
    skipped: bool,
}

impl<'a> Report<'a> {
    fn read(node: &'a Value) -> Self {
        let text = |field: &str| node[field].as_str();
        let outcome = text("conclusion").or(text("state"));
        let run = &node["checkSuite"]["workflowRun"];
        let check = Check {
            id: match (node["databaseId"].as_u64(), run["databaseId"].as_u64()) {
                (Some(id), Some(run)) => format!("{RUN}{id}:{run}"),
                (Some(id), None) => format!("{RUN}{id}"),
                (None, _) => format!("{STATUS}{}", text("description").unwrap_or_default()),
            },
            // Null stands for a check that is hidden from the token, which must not pass for green.
            name: text("name").or(text("context")).unwrap_or("checks that the token may not read").into(),
            state: match outcome {
                Some("SUCCESS" | "NEUTRAL" | "SKIPPED") => CheckState::Passed,
                Some("FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE" | "CANCELLED") => CheckState::Failed,
                // GitHub calls a run stale when it has given up waiting for its end.
                Some("ACTION_REQUIRED" | "STALE") => CheckState::ActionRequired,
                _ => CheckState::Pending,
            },
            required: node["isRequired"] == true,
            url: text("detailsUrl").or(text("targetUrl")).map(String::from),
        };
        Self {
            check,
            suite: node["checkSuite"]["databaseId"].as_u64(),
            workflow: run["workflow"]["name"].as_str(),
            event: run["event"].as_str(),
            skipped: outcome == Some("SKIPPED"),
        }
    }

    fn job(&self) -> (String, Option<&'a str>, bool) {
        (self.check.name.clone(), self.workflow, self.suite.is_some())
    }
}

fn contexts(commit: &Value) -> impl Iterator<Item = &Value> {
    json::list(&commit["statusCheckRollup"]["contexts"]["nodes"]).iter()
}

/// When the last of the commit's checks moved.
pub(super) fn moved(commit: &Value) -> Option<Timestamp> {
    let times = contexts(commit).flat_map(|node| ["completedAt", "startedAt", "createdAt"].map(|it| &node[it]));
    times.filter_map(json::time).max()
}

/// The latest of each job for each event. A job that a later run skipped keeps the result that it had.
pub(super) fn latest(commit: &Value) -> Vec<Check> {
    let mut nodes: Vec<_> = contexts(commit).collect();
    // A run that is only queued has no time yet, but it has the higher id.
    nodes.sort_by_key(|node| (node["databaseId"].as_u64(), json::time(&node["createdAt"])));
    let mut seen = HashSet::new();
    let mut newest_first: Vec<_> = nodes.into_iter().rev().map(Report::read).collect();
    newest_first.retain(|report| seen.insert((report.job(), report.suite)));
    let ran: HashSet<_> = newest_first.iter().filter(|report| !report.skipped).map(Report::job).collect();
    let mut checks = BTreeMap::new();
    for report in newest_first {
        if !report.skipped {
            checks.entry((report.job(), report.event)).or_insert(report.check);
        } else if !ran.contains(&report.job()) {
            checks.entry((report.job(), None)).or_insert(report.check);
        }
    }
    checks.into_values().collect()
}

/// Workflows that wait for a maintainer's approval. They have no jobs yet, so the rollup leaves them out.
pub(super) fn awaiting_approval(commit: &Value) -> Vec<Check> {
    let started: HashSet<_> = contexts(commit).map(|node| node["checkSuite"]["databaseId"].as_u64()).collect();
    let mut suites: Vec<_> = json::list(&commit["checkSuites"]["nodes"]).iter().collect();
    suites.sort_by_key(|suite| suite["databaseId"].as_u64());
    let mut newest = BTreeMap::new();
    for suite in suites {
        let run = &suite["workflowRun"];
        newest.insert((run["workflow"]["name"].as_str(), run["event"].as_str()), suite);
    }
    newest.retain(|_, suite| {
        suite["conclusion"] == "ACTION_REQUIRED" && !started.contains(&suite["databaseId"].as_u64())
    });
    let check = |((workflow, _), suite): ((Option<&str>, _), &Value)| Check {
        id: format!("{STATUS}The workflow waits for a maintainer's approval."),
        name: workflow.unwrap_or("a workflow").into(),
        state: CheckState::ActionRequired,
        required: false,
        url: suite["workflowRun"]["url"].as_str().map(String::from),
    };
    newest.into_iter().map(check).collect()
}
