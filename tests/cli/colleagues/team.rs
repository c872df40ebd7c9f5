//! A team on a real Gitea: Shiftwork's account, a colleague, the owner and a stranger.

use serde_json::Value;
use shiftwork_testkit::gitea::{Project, Who, eventually};
use shiftwork_testkit::world::{Machine, Running, World};

/// Its runs wait half-way, until the scenario lets them go.
pub const PAUSES: &str = r#"echo "$SHIFTWORK_JOB" >>work.txt; signal started; await go"#;

pub struct Team {
    pub project: Project,
    pub world: World,
}

impl Team {
    pub fn new() -> Self {
        let project = Project::create();
        let world = crate::world();
        world.set("tracker", "gitea").set("forge", "gitea").set("review.quiet", "0s").set("poll", "1s");
        world
            .set("gitea.api_url", project.server_url())
            .set("gitea.org", &project.org)
            .set("gitea.repo", &project.repo);
        world.env("GITEA_TOKEN", project.token(Who::Bot));
        let team = Self { project, world };
        team.bot().ok(&["setup-github"]);
        team
    }

    pub fn bot(&self) -> Machine<'_> {
        self.world.machine_of("a", &self.project.clone_url(Who::Bot))
    }

    pub fn colleague(&self) -> Machine<'_> {
        self.world.machine_of("colleague", &self.project.clone_url(Who::Colleague))
    }

    pub fn ready(&self, title: &str) -> u64 {
        self.project.file(Who::Colleague, title, "Do it.", &["status:ready"])
    }

    /// A new issue, and the pull request that Shiftwork has opened for it.
    pub fn in_review(&self) -> (u64, u64) {
        let issue = self.ready("Retry uploads");
        (issue, self.work(issue))
    }

    pub fn work(&self, issue: u64) -> u64 {
        self.bot().json(&["task-work", &issue.to_string()])["pr"].as_u64().unwrap()
    }

    /// Returns once the agent is in the middle of its run.
    pub fn begin(&self, issue: u64) -> Running {
        self.world.agent(PAUSES);
        let running = self.bot().spawn(&["task-work", &issue.to_string()]);
        self.world.await_signal("started");
        running
    }

    /// The colleague opens a pull request that says it fixes `issue`.
    pub fn their_pull(&self, issue: u64, branch: &str) -> u64 {
        self.project.commit(branch, "theirs.txt", "Theirs.\n");
        self.project.open_pull(Who::Colleague, "My way", &format!("Fixes #{issue}"), branch)
    }

    pub fn why(&self, issue: u64) -> Value {
        self.bot().json(&["why", &issue.to_string()])
    }

    /// Gitea shows some things a moment after it has answered.
    pub fn expect(&self, issue: u64, field: &str, value: &str) {
        eventually(&format!("{field} of #{issue} is {value}"), || (self.why(issue)[field] == value).then_some(()));
    }

    /// The text of the issue's one status comment.
    #[track_caller]
    pub fn status(&self, issue: u64) -> String {
        let mut comments = self.project.comments(issue);
        comments.retain(|comment| comment.starts_with("[Shiftwork] Status:"));
        assert_eq!(comments.len(), 1, "{comments:?}");
        comments.remove(0)
    }

    pub fn head(&self, pull: u64) -> String {
        self.project.tip(self.project.pull(pull)["head"]["label"].as_str().unwrap()).unwrap()
    }
}
