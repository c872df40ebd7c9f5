//! Check runs and statuses, the base's protection, re-runs and the merge queue.

use serde_json::{Value, json};
use shiftwork_core::pull::CheckState;
use shiftwork_lease::Oid;

use super::gate::refuse;
use super::model::{Hub, Moment};
use super::render::WEB;
use super::{FakeGitHub, Person};
use crate::server::Reply;

#[derive(Clone)]
pub(super) struct Check {
    pub id: u64,
    pub head: String,
    pub name: String,
    /// The id of its [`WorkflowRun`]. A commit status has none.
    pub run: Option<u64>,
    /// As GraphQL spells a conclusion, or `PENDING`.
    pub state: &'static str,
    pub log: String,
    pub at: Moment,
}

/// It is its own check suite.
pub(super) struct WorkflowRun {
    id: u64,
    head: String,
    workflow: String,
    event: String,
    awaits_approval: bool,
}

#[derive(Default)]
pub(super) struct Reruns {
    /// The names of the jobs that were started again.
    started: Vec<String>,
    outcome: Option<CheckState>,
}

fn spelt(state: CheckState) -> &'static str {
    match state {
        CheckState::Pending => "PENDING",
        CheckState::Passed => "SUCCESS",
        CheckState::Failed => "FAILURE",
        CheckState::ActionRequired => "ACTION_REQUIRED",
    }
}

impl Check {
    pub fn log_as_served(&self) -> String {
        let end = ["##[error]Process completed with exit code 1.", "Post job cleanup.", "Cleaning up orphan processes"];
        self.log.lines().chain(end).map(|line| format!("2026-01-01T00:00:00.0000000Z {line}\r\n")).collect()
    }
}

impl FakeGitHub {
    /// The protection of every branch demands these checks. [`Settings`](super::Settings) also has a ruleset.
    pub fn require_checks(&self, names: &[&str]) {
        self.set(|it| it.required_checks = names.iter().map(|name| name.to_string()).collect());
    }

    /// An Actions job that a push started, on any commit.
    pub fn report_commit_check(&self, commit: &Oid, name: &str, state: CheckState) {
        let mut hub = self.hub.lock();
        let head = commit.to_string();
        let run = hub.next_id();
        let workflow = "CI".into();
        hub.workflow_runs.push(WorkflowRun {
            id: run,
            head: head.clone(),
            workflow,
            event: "push".into(),
            awaits_approval: false,
        });
        let id = hub.next_id();
        let at = hub.now();
        hub.checks.push(Check {
            id,
            head,
            name: name.into(),
            run: Some(run),
            state: spelt(state),
            log: String::new(),
            at,
        });
    }

    /// What a job comes to, at once, when it is started again. Until this is called it stays pending.
    pub fn reruns_end(&self, state: CheckState) {
        self.hub.lock().reruns.outcome = Some(state);
    }

    /// The names of the jobs that were started again, oldest first.
    pub fn reruns(&self) -> Vec<String> {
        self.hub.lock().reruns.started.clone()
    }
}

impl Person<'_> {
    /// An Actions job on the present head, in the workflow `CI` unless `name` is `workflow / job`.
    pub fn report_check(&self, number: u64, name: &str, state: CheckState, log: &str) {
        let (workflow, name) = name.split_once(" / ").unwrap_or(("CI", name));
        self.on(number, |hub, at, _| {
            let head = hub.pull_mut(at).head.clone();
            let known = hub.workflow_runs.iter().rfind(|run| run.head == head && run.workflow == workflow);
            let run = known.map(|run| run.id).unwrap_or_else(|| hub.start_workflow(at, workflow, "pull_request"));
            hub.report(at, Some(run), name, spelt(state), log);
        });
    }

    /// A new run of the workflow `CI` for `event`, whose one job came to `conclusion`, such as `SKIPPED`.
    pub fn run_workflow(&self, number: u64, event: &str, job: &str, conclusion: &'static str) {
        self.on(number, |hub, at, _| {
            let run = hub.start_workflow(at, "CI", event);
            hub.report(at, Some(run), job, conclusion, "");
        });
    }

    /// A run that has no jobs until a maintainer approves it, as for a first pull request from a fork.
    pub fn hold_workflow(&self, number: u64, workflow: &str) {
        self.on(number, |hub, at, _| {
            hub.start_workflow(at, workflow, "pull_request");
            hub.workflow_runs.last_mut().expect("the new run").awaits_approval = true;
        });
    }

    pub fn approve_workflows(&self) {
        self.hub.lock().workflow_runs.iter_mut().for_each(|run| run.awaits_approval = false);
    }

    /// A commit status on the present head.
    pub fn report_status(&self, number: u64, name: &str, state: CheckState, description: &str) {
        self.on(number, |hub, at, _| hub.report(at, None, name, spelt(state), description));
    }

    /// Puts it in the merge queue. It leaves when it is merged, closed or pushed to.
    pub fn enqueue(&self, number: u64) {
        self.on(number, |hub, at, _| hub.pull_mut(at).queued = true);
    }

    pub fn dequeue(&self, number: u64) {
        self.on(number, |hub, at, _| hub.pull_mut(at).queued = false);
    }
}

impl Hub {
    fn start_workflow(&mut self, pull: usize, workflow: &str, event: &str) -> u64 {
        let id = self.next_id();
        let head = self.pull_mut(pull).head.clone();
        let run = WorkflowRun { id, head, workflow: workflow.into(), event: event.into(), awaits_approval: false };
        self.workflow_runs.push(run);
        id
    }

    fn report(&mut self, pull: usize, run: Option<u64>, name: &str, state: &'static str, log: &str) {
        let id = self.next_id();
        let head = self.pull_mut(pull).head.clone();
        let at = self.now();
        self.checks.push(Check { id, head, name: name.into(), run, state, log: log.into(), at });
    }

    /// GitHub starts nothing while a job of the run is still going.
    pub fn rerun_failed_jobs(&mut self, run: &str) -> Reply {
        let mut jobs: Vec<Check> = vec![];
        for check in self.checks.iter().filter(|check| check.run.is_some_and(|id| id.to_string() == run)) {
            jobs.retain(|earlier| earlier.name != check.name);
            jobs.push(check.clone());
        }
        if jobs.iter().any(|job| job.state == "PENDING") {
            return refuse(403, "This workflow is already running");
        }
        jobs.retain(|job| job.state == "FAILURE");
        if jobs.is_empty() {
            return refuse(403, "This workflow run cannot be retried");
        }
        for job in jobs {
            let state = spelt(self.reruns.outcome.unwrap_or(CheckState::Pending));
            let again = Check { id: self.next_id(), at: self.now(), state, ..job };
            self.reruns.started.push(again.name.clone());
            self.checks.push(again);
        }
        Reply::json(201, json!({}))
    }

    fn required(&self) -> impl Iterator<Item = &String> {
        self.settings.required_checks.iter().chain(&self.settings.ruleset_checks)
    }

    pub fn lacks_required_check(&self, head: &str) -> bool {
        let latest = |name: &String| self.checks.iter().rfind(|check| check.head == head && check.name == *name);
        self.required().any(|name| latest(name).is_none_or(|check| check.state != "SUCCESS"))
    }

    pub fn branch_json(&self, name: &str) -> Value {
        let contexts = &self.settings.required_checks;
        let checks: Value = contexts.iter().map(|context| json!({"context": context, "app_id": null})).collect();
        let level = if contexts.is_empty() { "off" } else { "non_admins" };
        let required = json!({"enforcement_level": level, "contexts": contexts, "checks": checks});
        let protection = json!({"enabled": !contexts.is_empty(), "required_status_checks": required});
        json!({"name": name, "protected": !contexts.is_empty(), "protection": protection})
    }

    pub fn rules_json(&self) -> Vec<Value> {
        let rule = |context: &String| {
            let checks = json!([{"context": context}]);
            let parameters = json!({"required_status_checks": checks, "strict_required_status_checks_policy": false});
            json!({"type": "required_status_checks", "parameters": parameters})
        };
        self.settings.ruleset_checks.iter().map(rule).collect()
    }

    pub fn suite_nodes(&self, head: &str) -> Vec<Value> {
        let runs = self.workflow_runs.iter().filter(|run| run.head == head);
        runs.map(|run| if self.settings.hide_check_runs { Value::Null } else { self.suite_node(run) }).collect()
    }

    fn suite_node(&self, run: &WorkflowRun) -> Value {
        json!({
            "databaseId": run.id,
            "conclusion": run.awaits_approval.then_some("ACTION_REQUIRED"),
            "workflowRun": {
                "databaseId": run.id, "event": run.event, "workflow": {"name": run.workflow},
                "url": format!("{WEB}/{}/actions/runs/{}", self.home, run.id),
            },
        })
    }

    /// Earlier runs of a name stay in the list.
    pub fn check_node(&self, check: &Check) -> Value {
        let state = check.state;
        let at = self.time(check.at);
        let url = format!("{WEB}/{}/runs/{}", self.home, check.id);
        let required = self.required().any(|name| *name == check.name);
        match self.workflow_runs.iter().find(|run| Some(run.id) == check.run) {
            None => json!({
                "__typename": "StatusContext", "context": check.name, "state": state, "isRequired": required,
                "description": check.log, "targetUrl": url, "createdAt": at,
            }),
            Some(_) if self.settings.hide_check_runs => Value::Null,
            Some(run) => json!({
                "__typename": "CheckRun", "databaseId": check.id, "name": check.name, "detailsUrl": url,
                "conclusion": (state != "PENDING").then_some(state), "isRequired": required,
                "startedAt": at, "completedAt": (state != "PENDING").then_some(&at),
                "checkSuite": self.suite_node(run),
            }),
        }
    }
}
