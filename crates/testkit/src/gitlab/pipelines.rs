//! Pipelines, their jobs and the jobs' logs. All belong to the first project.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::model::{Lab, Pipeline};
use super::routes::{Call, forbidden, not_found};
use crate::json::{merge, merged, text};
use crate::server::Reply;

impl Pipeline {
    fn last_tries(&self) -> impl Iterator<Item = &Value> {
        let is_last =
            |(at, job): &(usize, &Value)| self.jobs[at + 1..].iter().all(|later| later["name"] != job["name"]);
        self.jobs.iter().enumerate().filter(is_last).map(|(_, job)| job)
    }
}

impl Lab {
    pub fn route_pipelines(&mut self, call: &Call<'_>, project: usize, route: &[&str]) -> Reply {
        let own = self.pipelines.iter().filter(|_| project == 0);
        let job = |id: &str| {
            let with_id = |(at, it): (usize, &Pipeline)| {
                Some((at, it.jobs.iter().find(|job| job["id"] == id.parse::<u64>().unwrap_or(0))?.clone()))
            };
            self.pipelines.iter().enumerate().find_map(with_id).filter(|(_, job)| job["external"] != true)
        };
        match (call.request.method.as_str(), route) {
            ("GET", ["pipelines"]) => {
                let since = call.text("updated_after").map(|time| time.parse::<Timestamp>().expect("a time"));
                let is_wanted = |fields: &&Value| {
                    ["sha", "source"].iter().all(|name| call.text(name).is_none_or(|wanted| fields[name] == wanted))
                        && since.is_none_or(|since| text(&fields["updated_at"]).parse::<Timestamp>().unwrap() >= since)
                };
                self.page(call, own.rev().map(|it| &it.fields).filter(is_wanted).cloned().collect())
            }
            ("GET", ["repository", "commits", sha, "statuses"]) => {
                let is_wanted = |it: &&Pipeline| {
                    it.fields["sha"] == *sha && call.number("pipeline_id").is_none_or(|id| it.fields["id"] == id)
                };
                self.page(call, own.filter(is_wanted).flat_map(Pipeline::last_tries).cloned().collect())
            }
            ("GET", ["repository", "commits", sha]) => {
                let parents = self.git(project).must(&["log", "-1", "--format=%P", sha]);
                Reply::json(200, json!({"id": sha, "parent_ids": Vec::from_iter(parents.split(' '))}))
            }
            ("GET", ["jobs", id, "trace"]) => job(id).map_or_else(
                || not_found(""),
                |(_, job)| {
                    Reply::text(200, &format!("section_start:1700000000:step_script\r\x1b[0K{}\n", text(&job["log"])))
                },
            ),
            ("POST", ["jobs", id, "retry"]) => match job(id) {
                Some((at, job)) if job["status"] == "failed" => {
                    Reply::json(201, self.add_job(at, merged(job, json!({"status": "pending"}))))
                }
                Some(_) => forbidden(),
                None => not_found(""),
            },
            _ => Reply::json(404, json!({"error": "404 Not Found"})),
        }
    }

    /// The newest for any commit that has been its head.
    pub fn head_pipeline(&self, at: usize) -> Option<Value> {
        let item = &self.items[at];
        let versions = &item.merge_request.as_ref()?.versions;
        let is_its = |fields: &&Value| {
            versions.iter().any(|(head, _)| fields["sha"] == *head)
                || text(&fields["ref"]).starts_with(&format!("refs/merge-requests/{}/", item.iid))
        };
        self.pipelines.iter().map(|it| &it.fields).rfind(is_its).cloned()
    }

    pub fn add_pipeline(&mut self, sha: &str, fields: &Value) -> usize {
        self.follow_branches();
        let id = self.new_id();
        let usual = json!({
            "id": id, "project_id": self.projects[0].id, "sha": sha, "ref": "a-branch", "status": "running",
            "source": "push", "created_at": self.stamp(), "updated_at": self.stamp(), "yaml_errors": null,
            "web_url": format!("{}/{}/-/pipelines/{id}", self.web, self.projects[0].path),
        });
        self.pipelines.push(Pipeline { fields: merged(usual, fields.clone()), jobs: vec![] });
        self.pipelines.len() - 1
    }

    pub fn report_job(&mut self, sha: &str, name: &str, status: &str, log: &str) {
        let known = self.pipelines.iter().rposition(|it| it.fields["sha"] == sha);
        let at = known.unwrap_or_else(|| self.add_pipeline(sha, &Value::Null));
        self.add_job(
            at,
            json!({"name": name, "status": status, "log": log, "allow_failure": false, "target_url": null}),
        );
    }

    pub fn change_job(&mut self, name: &str, fields: &Value) {
        let at = self.pipelines.iter().rposition(|it| it.jobs.iter().any(|job| job["name"] == name)).expect("the job");
        merge(self.pipelines[at].jobs.iter_mut().rfind(|job| job["name"] == name).expect("the job"), fields);
        self.sum_up(at);
    }

    fn add_job(&mut self, at: usize, job: Value) -> Value {
        let job = merged(job, json!({"id": self.new_id(), "pipeline_id": self.pipelines[at].fields["id"]}));
        self.pipelines[at].jobs.push(job.clone());
        self.sum_up(at);
        job
    }

    fn sum_up(&mut self, at: usize) {
        let has = |status: &str| {
            self.pipelines[at].last_tries().any(|it| it["status"] == status && it["allow_failure"] != true)
        };
        let status = match ["failed", "canceled", "manual"].into_iter().find(|status| has(status)) {
            _ if has("pending") || has("running") => "running",
            ended => ended.unwrap_or("success"),
        };
        let fields = json!({"status": status, "updated_at": self.stamp()});
        merge(&mut self.pipelines[at].fields, &fields);
    }
}
