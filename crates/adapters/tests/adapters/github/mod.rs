//! The real GitHub client against the fake, and against an independent emulator.

mod blockers;
mod checks;
mod contract;
mod cost;
mod failures;
mod forks;
mod images;
mod interop;
mod merging;
mod prds;
mod pulls;
mod rights;
mod trust;

use std::ops::Deref;
use std::process::Command;
use std::sync::Arc;

use jiff::Timestamp;
use shiftwork_adapters::github::GitHub;
use shiftwork_core::Config;
use shiftwork_core::item::{History, Item};
use shiftwork_core::ports::AdapterContext;
use shiftwork_core::ports::{Forge, PrdSource, Tracker};
use shiftwork_core::role::Role;
use shiftwork_lease::ItemId;
use shiftwork_testkit::github::FakeGitHub;
use shiftwork_testkit::memory::ManualClock;
use tempfile::TempDir;

const HOME: &str = "acme/web";
const OTHER: &str = "acme/api.v2";
const READY: &str = "status:ready";

struct Site {
    tracker: Arc<dyn Tracker>,
    source: Arc<dyn PrdSource>,
    forge: Arc<dyn Forge>,
    cx: AdapterContext,
    clock: Arc<ManualClock>,
    fake: FakeGitHub,
    _dir: TempDir,
}

impl Deref for Site {
    type Target = FakeGitHub;
    fn deref(&self) -> &FakeGitHub {
        &self.fake
    }
}

fn surroundings(dir: &TempDir, api_url: String, repo: &str, token: String) -> AdapterContext {
    let mut config = Config::default();
    let (org, repo) = repo.split_once('/').unwrap();
    config.github.api_url = Some(api_url);
    config.github.org = Some(org.into());
    config.github.repo = Some(repo.into());
    let mut cx =
        AdapterContext::new(config, dir.path().join("state"), std::sync::Arc::new(shiftwork_exec::SystemClock));
    cx.variables.insert("GH_TOKEN".into(), token);
    cx
}

fn id(number: u64) -> ItemId {
    ItemId::new(&format!("gh-{number}")).unwrap()
}

impl Site {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let fake = FakeGitHub::start("acme", "web", &dir.path().join("web.git"));
        fake.define_role_labels();
        let clock = Arc::new(ManualClock::starting_at(Timestamp::now()));
        let cx = AdapterContext { clock: clock.clone(), ..surroundings(&dir, fake.api_url(), HOME, fake.token()) };
        let github = GitHub::new(&cx).unwrap();
        Self { tracker: github.tracker(), source: github.source(), forge: github.forge(), cx, clock, fake, _dir: dir }
    }

    /// With a commit on `main`.
    fn with_code() -> Self {
        let site = Self::new();
        let mut init = Command::new("git");
        init.args(["init", "-q", "--bare", "-b", "main"]).arg(site._dir.path().join("web.git")).env_remove("GIT_DIR");
        assert!(init.status().unwrap().success());
        site.push("main", "README.md", "hello\n");
        site
    }

    /// As a new invocation with these changes to its surroundings.
    fn restart(&mut self, change: impl FnOnce(&mut AdapterContext)) {
        change(&mut self.cx);
        let github = GitHub::new(&self.cx).unwrap();
        self.tracker = github.tracker();
        self.source = github.source();
        self.forge = github.forge();
    }

    fn ready(&self, body: &str) -> u64 {
        self.member().file("Some work", body, &[READY])
    }

    fn listed(&self) -> Vec<Item> {
        self.tracker.refresh().unwrap();
        self.tracker.list(&Role::WORKING).unwrap().items
    }

    /// As a tick comes by it.
    #[track_caller]
    fn item(&self, number: u64) -> Item {
        self.listed().into_iter().find(|item| item.id == id(number)).expect("a listed item")
    }

    #[track_caller]
    fn history(&self, number: u64) -> History {
        self.tracker.history(&self.item(number)).unwrap()
    }

    /// Each as its id and its state.
    #[track_caller]
    fn blockers(&self, number: u64) -> Vec<String> {
        let blockers = self.tracker.blockers(&self.item(number)).unwrap();
        blockers
            .iter()
            .map(|it| format!("{} {}", it.id, it.role.as_ref().map_or("unreadable".into(), Role::to_string)))
            .collect()
    }
}
