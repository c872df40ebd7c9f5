//! A stateful fake GitHub that serves the real client over loopback.
//!
//! Pull requests take their heads, conflicts and merges from a real bare repository. Other repositories exist as
//! soon as someone files an issue in them, and hold only issues. A [fork](FakeGitHub::add_fork) has a bare repository too.

mod checks;
mod gate;
mod graphql;
mod merging;
mod model;
mod person;
mod prds;
mod pulls;
mod render;
mod rest;
mod rights;
mod uploads;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use shiftwork_core::pull::PullState;
use shiftwork_core::role::RoleNames;
use shiftwork_lease::Oid;

use crate::server::{Reply, Server};
use crate::uploads::Uploads;
use model::Hub;
pub use model::Settings;
pub use person::Person;
pub use pulls::Merge;

/// The user whose token [`FakeGitHub::token`] gives.
pub const ACCOUNT: &str = "worker";
/// The app whose token [`FakeGitHub::app_token`] gives.
pub const APP: &str = "github-actions[bot]";
pub const MEMBER: &str = "colleague";
pub const STRANGER: &str = "stranger";
pub const BOT: &str = "triage[bot]";
const APP_TOKEN: &str = "ghs_fake0app0token";

pub struct FakeGitHub {
    hub: Arc<Mutex<Hub>>,
    server: Server,
    /// Job logs are at another origin, as on GitHub.
    _logs: Server,
    uploads: Arc<Uploads>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct IssueView {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    /// Why it is closed, such as `completed` or `not_planned`.
    pub closed: Option<String>,
    /// Author and text, oldest first.
    pub comments: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PullView {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub state: PullState,
    pub branch: String,
    pub base: String,
    pub head: Oid,
    /// Author and text, oldest first.
    pub comments: Vec<(String, String)>,
    /// The same for each inline thread.
    pub threads: Vec<Vec<(String, String)>>,
    /// Whether each of `threads` is resolved.
    pub resolved: Vec<bool>,
    /// Every request for a review, by login or as `org/team`, oldest first.
    pub review_requests: Vec<String>,
    pub queued: bool,
    pub draft: bool,
    pub labels: Vec<String>,
    /// The repository that the branch is in, if it is another.
    pub fork: Option<String>,
}

impl FakeGitHub {
    /// With no labels, issues or pull requests. `bare_repo` is not looked at until there is a pull request.
    pub fn start(owner: &str, repo: &str, bare_repo: &Path) -> Self {
        let hub = Arc::new(Mutex::new(Hub::new(format!("{owner}/{repo}"), bare_repo)));
        let for_logs = hub.clone();
        let for_api = hub.clone();
        let logs = Server::start(move |request| {
            assert_eq!(request.header("authorization"), None, "the token reached the host of the logs");
            let hub = for_logs.lock();
            let check = hub.checks.iter().find(|check| request.path == format!("/{}", check.id));
            check.map_or(Reply::empty(404), |check| Reply::text(200, &check.log_as_served()))
        });
        hub.lock().logs_url = logs.url();
        let specs = gate::Specs::load();
        let uploads = Arc::new(Uploads::start());
        let stored = uploads.clone();
        let server = Server::validated(specs.clone(), move |request| {
            uploads::serve(request, &stored).unwrap_or_else(|| for_api.lock().serve(request, specs.as_ref()))
        });
        Self { hub, server, _logs: logs, uploads }
    }

    /// The address that GitHub's editor would put in the text.
    pub fn upload(&self, bytes: &[u8]) -> String {
        format!("{}/user-attachments/assets/{}", self.server.url(), self.uploads.add(bytes))
    }

    /// For `github.api_url`.
    pub fn api_url(&self) -> String {
        format!("{}{}", self.server.url(), gate::PREFIX)
    }

    pub fn token(&self) -> String {
        self.hub.lock().settings.token.clone()
    }

    /// An Actions token, which has no user.
    pub fn app_token(&self) -> String {
        APP_TOKEN.into()
    }

    /// For the request log and for faults. REST is under `/api/v3`, and GraphQL at `/api/graphql`.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// How many requests have counted against the quota, REST and GraphQL together.
    pub fn counted(&self) -> usize {
        self.hub.lock().counted
    }

    /// What the GraphQL queries have cost, by GitHub's formula.
    pub fn points(&self) -> u64 {
        self.hub.lock().points
    }

    pub fn set(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.hub.lock().settings);
    }

    /// Makes everything that has happened so far that much older.
    pub fn age(&self, by: Duration) {
        self.hub.lock().aged += by;
    }

    /// While `lagging`, lists that are filtered by label show the issues as they were at this call.
    pub fn lag_lists(&self, lagging: bool) {
        let mut hub = self.hub.lock();
        hub.lagged = lagging.then(|| hub.issues.clone());
    }

    /// Defines the default role labels, as `setup-github` would.
    pub fn define_role_labels(&self) {
        self.member().define_labels(&RoleNames::default().all());
    }

    /// Someone who may write to the repository.
    pub fn member(&self) -> Person<'_> {
        self.person(MEMBER)
    }

    pub fn stranger(&self) -> Person<'_> {
        self.person(STRANGER)
    }

    pub fn bot(&self) -> Person<'_> {
        self.person(BOT)
    }

    /// A stranger, unless named in [`Settings::writers`].
    pub fn person(&self, login: &str) -> Person<'_> {
        Person { hub: &self.hub, login: login.into(), repo: self.hub.lock().home.clone() }
    }

    /// The labels that are defined: name, colour and description.
    pub fn labels(&self) -> Vec<(String, String, String)> {
        let hub = self.hub.lock();
        let own = hub.labels.iter().filter(|label| label.repo == hub.home);
        own.map(|label| (label.name.clone(), label.colour.clone(), label.description.clone())).collect()
    }

    pub fn issues(&self) -> Vec<IssueView> {
        self.member().issues()
    }

    #[track_caller]
    pub fn issue(&self, number: u64) -> IssueView {
        self.issues().into_iter().find(|issue| issue.number == number).expect("an issue with that number")
    }

    pub fn pulls(&self) -> Vec<PullView> {
        let mut hub = self.hub.lock();
        hub.follow_branches();
        let view = |issue: &model::Issue| {
            let pull = issue.pull.as_ref()?;
            Some(PullView {
                number: issue.number,
                title: issue.title.clone(),
                body: issue.text.body.clone(),
                state: issue.pull_state(),
                branch: pull.branch.clone(),
                base: pull.base.clone(),
                head: Oid::new(&pull.head),
                comments: model::said(&issue.comments),
                threads: pull.threads.iter().map(|thread| model::said(&thread.comments)).collect(),
                resolved: pull.threads.iter().map(|thread| thread.resolved).collect(),
                review_requests: pull.review_requests.clone(),
                queued: pull.queued && issue.closed.is_none(),
                draft: pull.draft,
                labels: issue.labels.clone(),
                fork: pull.fork.clone(),
            })
        };
        hub.issues.iter().filter_map(view).collect()
    }

    #[track_caller]
    pub fn pull(&self, number: u64) -> PullView {
        self.pulls().into_iter().find(|pull| pull.number == number).expect("a pull request with that number")
    }

    /// Commits one file to `branch` of the bare repository. A new branch starts from the default one, if that exists.
    pub fn push(&self, branch: &str, path: &str, content: &str) -> Oid {
        Oid::new(self.hub.lock().git.commit_file(branch, path, content))
    }

    /// Makes `bare_repo` the fork `name`, given as `owner/name`.
    pub fn add_fork(&self, name: &str, bare_repo: &Path) {
        self.hub.lock().forks.insert(name.into(), crate::bare::Bare::new(bare_repo.into()));
    }

    /// As [`FakeGitHub::push`], in a fork.
    pub fn push_to_fork(&self, fork: &str, branch: &str, path: &str, content: &str) -> Oid {
        Oid::new(self.hub.lock().forks[fork].commit_file(branch, path, content))
    }

    pub fn tip(&self, branch: &str) -> Option<Oid> {
        self.hub.lock().git.branches().get(branch).map(Oid::new)
    }

    pub fn read(&self, branch: &str, path: &str) -> Option<String> {
        self.hub.lock().git.file(branch, path)
    }

    /// The message of the branch's tip, and how many parents that has.
    pub fn last_commit(&self, branch: &str) -> (String, usize) {
        self.hub.lock().git.last_commit(branch)
    }

    /// An open pull request from it, or into it, is closed.
    pub fn delete_branch(&self, branch: &str) {
        self.hub.lock().git.must(&["update-ref", "-d", &format!("refs/heads/{branch}")]);
    }
}
