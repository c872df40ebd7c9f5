//! What people do. They go through the API's own routes, but not through the server, so they are not in its log.

use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::FOLDER;
use super::model::{Lab, user_id};
use super::routes::token_of;
use crate::json::{items, text};
use crate::server::Request;

pub struct Person<'a> {
    pub(super) lab: &'a Mutex<Lab>,
    pub(super) name: String,
    pub(super) project: String,
}

impl Person<'_> {
    pub fn token(&self) -> String {
        token_of(&self.name)
    }

    pub fn id(&self) -> u64 {
        user_id(&self.name)
    }

    #[must_use]
    pub fn in_project(self, path: &str) -> Self {
        Self { project: path.into(), ..self }
    }

    /// `path` is under the project, and may have a query.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let project = utf8_percent_encode(&self.project, NON_ALPHANUMERIC);
        let target = format!("{FOLDER}/api/v4/projects/{project}/{path}");
        let mut request = Request::new(method, target.trim_end_matches('/'), &body.to_string());
        request.headers.push(("private-token".into(), self.token()));
        let reply = self.lab.lock().serve(&request);
        assert!(reply.status < 300, "{method} {path}: {} {}", reply.status, String::from_utf8_lossy(&reply.body));
        reply.parsed().unwrap_or_default()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, Value::Null)
    }

    pub fn define_labels(&self, names: &[&str]) {
        names.iter().for_each(|name| drop(self.call("POST", "labels", json!({"name": name, "color": "#cccccc"}))));
    }

    #[track_caller]
    pub fn file(&self, title: &str, description: &str, labels: &[&str]) -> u64 {
        let fields = json!({"title": title, "description": description, "labels": labels});
        self.call("POST", "issues", fields)["iid"].as_u64().expect("a number")
    }

    /// A task under the issue `parent`, as GitLab's own page adds one.
    pub fn add_task(&self, parent: u64, title: &str, labels: &[&str]) -> u64 {
        let task = self.call("POST", "issues", json!({"title": title, "labels": labels, "issue_type": "task"}));
        let task = task["iid"].as_u64().expect("a number");
        self.record(false, parent, &format!("added #{task} as child task"));
        self.record(false, task, &format!("added #{parent} as parent issue"));
        task
    }

    pub fn remove_task(&self, parent: u64, task: u64) {
        self.record(false, parent, &format!("removed child task #{task}"));
        self.record(false, task, &format!("removed parent issue #{parent}"));
    }

    /// Returns the place of the issue or the merge request.
    fn record(&self, on_merge_request: bool, iid: u64, note: &str) -> usize {
        let mut lab = self.lab.lock();
        let at = lab.project_at(&self.project).and_then(|it| lab.item_at(it, on_merge_request, iid)).expect("the item");
        lab.system_note(at, &self.name, note);
        at
    }

    #[track_caller]
    pub fn change(&self, issue: u64, fields: Value) {
        self.call("PUT", &format!("issues/{issue}"), fields);
    }

    #[track_caller]
    pub fn comment(&self, issue: u64, body: &str) {
        self.call("POST", &format!("issues/{issue}/notes"), json!({"body": body}));
    }

    /// The texts of the comments at `path`, such as `issues/1`, oldest first.
    pub fn comments(&self, path: &str) -> Vec<String> {
        let notes = self.get(&format!("{path}/notes?sort=asc&per_page=100"));
        items(&notes).filter(|note| note["system"] == false).map(|note| text(&note["body"]).into()).collect()
    }

    /// From `branch` of this person's project into `main` of the first project.
    pub fn open(&self, branch: &str, description: &str) -> u64 {
        let target = self.lab.lock().projects[0].id;
        let fields = json!({
            "title": "A change", "description": description, "source_branch": branch, "target_branch": "main",
            "target_project_id": target, "remove_source_branch": false,
        });
        self.call("POST", "merge_requests", fields)["iid"].as_u64().expect("a number")
    }

    #[track_caller]
    pub fn on_merge_request(&self, method: &str, number: u64, rest: &str, body: Value) -> Value {
        self.call(method, &format!("merge_requests/{number}/{rest}"), body)
    }

    pub fn remark(&self, number: u64, body: &str) {
        self.on_merge_request("POST", number, "notes", json!({"body": body}));
    }

    pub fn comment_on_line(&self, number: u64, path: &str, line: u32, body: &str) {
        let position =
            json!({"position_type": "text", "new_path": path, "old_path": path, "new_line": line, "old_line": null});
        self.on_merge_request("POST", number, "discussions", json!({"body": body, "position": position}));
    }

    /// An earlier approval is taken back first, since GitLab refuses a second one.
    pub fn approve(&self, number: u64) {
        self.on_merge_request("POST", number, "unapprove", Value::Null);
        self.on_merge_request("POST", number, "approve", Value::Null);
    }

    /// The REST API has no way to do this.
    pub fn request_changes(&self, number: u64) {
        let at = self.record(true, number, "requested changes");
        let mut lab = self.lab.lock();
        lab.unapprove(at, &self.name);
        lab.merge_request(at).objectors.push(self.name.clone());
    }

    #[track_caller]
    pub fn merge(&self, number: u64, squash: bool) {
        self.on_merge_request("PUT", number, "merge", json!({"squash": squash}));
    }
}
