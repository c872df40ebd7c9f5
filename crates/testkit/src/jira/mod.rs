//! A stateful Jira Cloud site, checked against the published OpenAPI file and the ADF schema.
//!
//! It has the projects ENG and OPS. Their workflow starts in Backlog and takes several hops to get anywhere.

mod jql;
mod render;
mod routes;
mod state;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

pub use crate::atlassian::{EMAIL, TOKEN};
use crate::atlassian::{document, without_gateway};
use crate::server::{Fault, Reply, Request, Server, Validator};
use crate::spec::{JsonSchema, OpenApi};
pub use state::{Actor, Attachment, Change, Comment, Issue, RequiredField, Site};

pub const PROJECT: &str = "ENG";
/// The API also answers under this path, as it does at Atlassian's gateway.
pub const GATEWAY_PATH: &str = "/ex/jira/cloud-1";

pub struct FakeJira {
    pub server: Server,
    site: Arc<Mutex<Site>>,
}

fn validator() -> Option<impl Validator> {
    let api = OpenApi::load("jira-v3.openapi.json")?;
    let adf = JsonSchema::load("adf-full.schema.json")?;
    Some(move |request: &Request, reply: &Reply| {
        let request = without_gateway(request, GATEWAY_PATH);
        // The spec covers version 3 only, and leaves rich text untyped.
        let mut found = if request.matches("* /rest/api/2/**") { vec![] } else { api.violations(&request, reply) };
        let rich = [&request.json["body"], &request.json["fields"]["description"]];
        found.extend(rich.into_iter().filter(|text| !text.is_null()).flat_map(|text| adf.violations(text)));
        found
    })
}

impl FakeJira {
    pub fn start() -> Self {
        let site = Arc::new(Mutex::new(Site::default()));
        let served = Arc::clone(&site);
        let server = Server::validated(validator(), move |request| {
            served.lock().answer(&without_gateway(request, GATEWAY_PATH))
        });
        Self { server, site }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// For its settings, and for what has no method here.
    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock()
    }

    /// By any key that it has had.
    #[track_caller]
    pub fn issue(&self, key: &str) -> Issue {
        self.site().find(key).unwrap_or_else(|| panic!("there is no issue {key}")).clone()
    }

    pub fn issues(&self) -> Vec<Issue> {
        self.site().issues.values().cloned().collect()
    }

    /// A task that a colleague files in ENG.
    pub fn file(&self, summary: &str, body: &str, status: &str) -> String {
        self.file_in(PROJECT, Actor::Colleague, summary, body, status)
    }

    pub fn file_in(&self, project: &str, by: Actor, summary: &str, body: &str, status: &str) -> String {
        let mut site = self.site();
        let issue = site.create(project, by, summary);
        issue.status = status.into();
        issue.description = if body.is_empty() { Value::Null } else { document(body) };
        issue.key.clone()
    }

    /// Any change that leaves no entry in the changelog.
    pub fn update(&self, key: &str, change: impl FnOnce(&mut Issue)) {
        let id = self.issue(key).id;
        change(self.site().touch(id));
    }

    /// Whatever the workflow allows.
    pub fn set_status(&self, key: &str, by: Actor, status: &str) {
        let id = self.issue(key).id;
        self.site().set_status(id, by, status);
    }

    pub fn resolve(&self, key: &str, resolution: &str) {
        self.set_status(key, Actor::Colleague, "Done");
        self.update(key, |issue| issue.resolution = Some(resolution.into()));
    }

    pub fn edit(&self, key: &str, by: Actor, body: &str) {
        self.update(key, |issue| {
            issue.description = document(body);
            issue.log(by, "description", "", body);
        });
    }

    pub fn comment(&self, key: &str, by: Actor, text: &str) {
        let id = self.issue(key).id;
        self.site().comment(id, by, document(text));
    }

    /// For rich text, such as a mention.
    pub fn comment_in_adf(&self, key: &str, by: Actor, document: Value) {
        let id = self.issue(key).id;
        self.site().comment(id, by, document);
    }

    /// With no `by`, as an anonymous user.
    pub fn attach(&self, key: &str, by: Option<Actor>, name: &str, mime_type: &'static str, bytes: &[u8]) {
        let file = self.site().uploads.add(bytes);
        let id = 30_000 + self.issues().iter().map(|issue| issue.attachments.len() as u64).sum::<u64>();
        self.update(key, |issue| {
            issue.attachments.push(Attachment { id, author: by, name: name.into(), mime_type, file })
        });
    }

    /// Its author does.
    pub fn edit_comment(&self, key: &str, id: &str, text: &str) {
        self.update(key, |issue| {
            let comment = issue.comments.iter_mut().find(|it| it.id.to_string() == id).expect("a comment with that id");
            comment.body = document(text);
            comment.updated = issue.updated;
        });
    }

    pub fn block(&self, key: &str, blocker: &str) {
        let id = self.issue(key).id;
        let blocker = self.issue(blocker).id;
        self.site().block(id, blocker);
    }

    /// As in Jira, the parent's update time stays as it is.
    pub fn adopt(&self, parent: &str, child: &str) {
        let parent = self.issue(parent);
        self.update(child, |child| {
            child.parent = Some(parent.id);
            child.kind = if parent.kind == "Epic" { child.kind } else { "Sub-task" };
        });
    }

    /// Returns its new key.
    pub fn move_to(&self, key: &str, project: &str) -> String {
        let new = self.site().next_key(project);
        self.update(key, |issue| issue.old_keys.push(std::mem::replace(&mut issue.key, new.clone())));
        new
    }

    pub fn delete(&self, key: &str) {
        let id = self.issue(key).id;
        self.site().issues.remove(&id);
    }

    /// Moves all that has happened to the issue into the past.
    pub fn age(&self, key: &str, by: Duration) {
        let id = self.issue(key).id;
        let mut site = self.site();
        let issue = site.issues.get_mut(&id).expect("it was just read");
        let comments = issue.comments.iter_mut().flat_map(|comment| [&mut comment.created, &mut comment.updated]);
        let changes = issue.changes.iter_mut().map(|change| &mut change.at);
        comments.chain(changes).chain([&mut issue.created, &mut issue.updated]).for_each(|at| *at -= by);
    }

    /// From now on, search shows the issues as they are at this moment.
    pub fn freeze_index(&self) {
        let mut site = self.site();
        site.index = Some(site.issues.clone());
    }

    pub fn thaw_index(&self) {
        self.site().index = None;
    }

    pub fn rate_limit(&self, times: usize, wait: Duration) {
        let reply = Reply::json(429, json!({"errorMessages": ["Rate limit exceeded."]}))
            .header("Retry-After", wait.as_secs())
            .header("RateLimit-Reason", "jira-burst-based");
        self.server.inject("* /**", times, Fault::Reply(reply));
    }

    pub fn lose_next_create_reply(&self) {
        self.server.inject("POST /rest/api/3/issue", 1, Fault::LoseReply);
    }

    pub fn requests(&self) -> usize {
        self.server.count("* /**")
    }

    /// How many requests were not reads.
    pub fn writes(&self) -> usize {
        let is_write = |request: &Request| {
            request.method != "GET" && !["/jql", "/bulkfetch", "/workflows"].iter().any(|it| request.path.ends_with(it))
        };
        self.server.log().iter().filter(|exchange| is_write(&exchange.request)).count()
    }
}
