//! A repository on a fake GitHub, with a clone in which Shiftwork works a queue.

use shiftwork_testkit::github::{FakeGitHub, Merge, PullView};
use shiftwork_testkit::world::{Machine, World};

use super::Queue;

pub struct Repository {
    pub github: FakeGitHub,
    pub world: World,
}

impl Repository {
    pub fn new(queue: &dyn Queue, name: &str) -> Self {
        let world = crate::world();
        let github = FakeGitHub::start("acme", name, &world.remote());
        let (variable, token) = queue.token();
        world.env(variable, token).env("GH_TOKEN", &github.token()).set("forge", "github");
        world.set("github.api_url", &github.api_url()).set("github.org", "acme").set("github.repo", name);
        for (key, value) in queue.settings() {
            world.set(key, &value);
        }
        Self { github, world }
    }

    pub fn worker(&self) -> Machine<'_> {
        self.world.machine("worker")
    }

    #[track_caller]
    pub fn settle(&self) {
        self.worker().settle();
    }

    pub fn jobs(&self) -> Vec<String> {
        self.world.jobs()
    }

    #[track_caller]
    pub fn pull_for(&self, key: &str) -> PullView {
        self.github.pulls().into_iter().find(|pull| pull.branch == format!("task/{key}")).expect("a pull request")
    }

    #[track_caller]
    pub fn merge(&self, key: &str) {
        self.github.member().merge(self.pull_for(key).number, Merge::Squash);
    }
}
