//! A stateful fake GitLab that serves real clients over loopback. It is installed under a folder, and its project lies
//! in a subgroup.
//!
//! It has the habits that trip a client up. `updated_at` moves at most once a minute for a comment or a label. Lines
//! such as `/merge` are run. A merge request is checked only after someone has asked for it. An approval outlasts a push.

mod issues;
mod merge_requests;
mod merging;
mod model;
mod notes;
mod person;
mod pipelines;
mod render;
mod routes;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use shiftwork_core::prd::{PrdNames, PrdRole};
use shiftwork_core::role::RoleNames;
use shiftwork_lease::{Clock, Oid};

use crate::bare::Bare;
use crate::json::{items, merge, text};
use crate::server::Server;
use model::Lab;
pub use model::{Settings, Tier};
pub use person::Person;

pub const PROJECT: &str = "acme/tools/web";
/// The account of [`FakeGitLab::token`], a Developer.
pub const ACCOUNT: &str = "worker";
/// A Maintainer, through a group.
pub const MEMBER: &str = "colleague";
pub const DEVELOPER: &str = "developer";
/// May label issues, and may not push.
pub const REPORTER: &str = "reporter";
pub const STRANGER: &str = "stranger";
/// The account of a project's access token, a Developer.
pub const BOT: &str = "project_1_bot_7f3a";
const FOLDER: &str = "/lab";

pub struct FakeGitLab {
    lab: Arc<Mutex<Lab>>,
    server: Server,
}

impl FakeGitLab {
    /// A private project on the free tier, with no labels. `bare_repo` is not looked at until it is needed.
    pub fn start(bare_repo: &Path, clock: Arc<dyn Clock>) -> Self {
        let lab = Arc::new(Mutex::new(Lab::new(clock)));
        let served = lab.clone();
        let server = Server::start(move |request| served.lock().serve(request));
        lab.lock().web = format!("{}{FOLDER}", server.url());
        lab.lock().add_project(PROJECT, Some(Bare::new(bare_repo.into())));
        Self { lab, server }
    }

    /// For `gitlab.url`.
    pub fn url(&self) -> String {
        self.lab.lock().web.clone()
    }

    pub fn token(&self) -> String {
        self.person(ACCOUNT).token()
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    pub fn set(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.lab.lock().settings);
    }

    /// Replaces fields of the project's own settings, such as `merge_method`.
    pub fn configure(&self, fields: Value) {
        merge(&mut self.lab.lock().projects[0].settings, &fields);
    }

    /// 0 takes the person out of the project.
    pub fn set_role(&self, project: &str, name: &str, access_level: u32) {
        let mut lab = self.lab.lock();
        let at = lab.project_at(project).expect("the project");
        lab.projects[at].members.insert(name.into(), access_level);
    }

    /// With the same members, and no repository.
    pub fn add_project(&self, path: &str) {
        self.lab.lock().add_project(path, None);
    }

    /// With the same members.
    pub fn add_fork(&self, path: &str, bare_repo: &Path) {
        let mut lab = self.lab.lock();
        let at = lab.add_project(path, Some(Bare::new(bare_repo.into())));
        lab.projects[at].settings["forked_from_project"] = json!({"id": lab.projects[0].id});
    }

    /// Moves the server's clock on.
    pub fn wait(&self, time: Duration) {
        self.lab.lock().ahead += time;
    }

    pub fn define_role_labels(&self) {
        self.member().define_labels(&RoleNames::default().all());
    }

    pub fn define_prd_labels(&self) {
        let names = PrdNames::default();
        self.member().define_labels(&Vec::from_iter(PrdRole::NAMED.iter().filter_map(|role| names.name(*role))));
    }

    pub fn member(&self) -> Person<'_> {
        self.person(MEMBER)
    }

    pub fn person(&self, name: &str) -> Person<'_> {
        Person { lab: &self.lab, name: name.into(), project: PROJECT.into() }
    }

    /// The relative address that GitLab's editor would put in the text.
    pub fn upload(&self, name: &str, bytes: &[u8]) -> String {
        let mut lab = self.lab.lock();
        let path = format!("{:032x}/{name}", lab.new_id());
        lab.uploads.insert(path.clone(), bytes.into());
        format!("/uploads/{path}")
    }

    /// Each quick action that was run, after the name of its sender.
    pub fn quick_actions(&self) -> Vec<String> {
        self.lab.lock().quick_actions.clone()
    }

    /// Reports a job of the newest pipeline of `commit`, which is made if there is none.
    pub fn report_job(&self, commit: &Oid, name: &str, status: &str, log: &str) {
        self.lab.lock().report_job(commit.as_str(), name, status, log);
    }

    /// Replaces fields of the newest job of that name, such as `allow_failure`.
    pub fn change_job(&self, name: &str, fields: Value) {
        self.lab.lock().change_job(name, &fields);
    }

    /// A pipeline with no jobs. `fields` replace those of a running one for a push.
    pub fn add_pipeline(&self, commit: &Oid, fields: Value) {
        self.lab.lock().add_pipeline(commit.as_str(), &fields);
    }

    /// Merges what is on the merge train.
    pub fn run_train(&self) {
        self.lab.lock().run_train();
    }

    /// Commits one file to `branch` of the bare repository. A new branch starts from the default one.
    pub fn push(&self, branch: &str, path: &str, content: &str) -> Oid {
        self.push_to(PROJECT, branch, path, content)
    }

    pub fn push_to(&self, project: &str, branch: &str, path: &str, content: &str) -> Oid {
        let mut lab = self.lab.lock();
        let at = lab.project_at(project).expect("the project");
        let commit = lab.git(at).commit_file(branch, path, content);
        lab.follow_branches();
        Oid::new(commit)
    }

    pub fn tip(&self, branch: &str) -> Option<Oid> {
        self.lab.lock().git(0).branches().get(branch).map(Oid::new)
    }

    pub fn read(&self, branch: &str, path: &str) -> Option<String> {
        self.lab.lock().git(0).file(branch, path)
    }

    /// The message of the branch's tip, and how many parents that has.
    pub fn last_commit(&self, branch: &str) -> (String, usize) {
        self.lab.lock().git(0).last_commit(branch)
    }

    pub fn delete_branch(&self, branch: &str) {
        self.lab.lock().git(0).must(&["update-ref", "-d", &format!("refs/heads/{branch}")]);
    }

    /// One line for each of the `issues` or `merge_requests`, with all that people see of it but times.
    pub fn describe(&self, kind: &str) -> Vec<String> {
        let member = self.member();
        let line = |found: &Value| {
            let path = format!("{kind}/{}", found["iid"]);
            let reviewers = Vec::from_iter(items(&found["reviewers"]).map(|user| text(&user["username"])));
            let fields = ["title", "state", "labels", "source_branch", "target_branch", "description"];
            let fields =
                fields.iter().filter(|name| !found[name].is_null()).map(|name| format!("{name}: {}", found[name]));
            let threads =
                items(&member.get(&format!("{path}/discussions?per_page=100"))).map(said_in).collect::<Vec<_>>();
            let threads: Vec<_> = threads.into_iter().filter(|said| !said.is_empty()).collect();
            format!("{path} {} {reviewers:?} {threads:?}", fields.collect::<Vec<_>>().join(", "))
        };
        items(&member.get(&format!("{kind}?sort=asc&per_page=100"))).map(line).collect()
    }
}

fn said_in(discussion: &Value) -> Vec<String> {
    let said = |note: &Value| {
        let resolved = if note["resolved"] == true { " (resolved)" } else { "" };
        format!("{}: {}{resolved}", text(&note["author"]["username"]), text(&note["body"]))
    };
    items(&discussion["notes"]).filter(|note| note["system"] == false).map(said).collect()
}
