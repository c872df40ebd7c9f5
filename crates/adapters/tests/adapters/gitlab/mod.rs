//! The real GitLab client against the fake.

mod contract;
mod failures;
mod freshness;
mod issues;
mod merging;
mod pipelines;
mod reviews;

use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_adapters::gitlab::GitLab;
use shiftwork_core::Config;
use shiftwork_core::config::ForgeKind;
use shiftwork_core::item::{History, Item};
use shiftwork_core::ports::{AdapterContext, Forge, PrdSource, Tracker};
use shiftwork_core::pull::{NewPull, PullRequest};
use shiftwork_core::role::Role;
use shiftwork_lease::{Held, ItemId, PrNumber};
use shiftwork_testkit::gitlab::{FakeGitLab, PROJECT, Tier};
use shiftwork_testkit::memory::ManualClock;
use tempfile::TempDir;

const READY: &str = "status:ready";
const BRANCH: &str = "task/gl-9";
const MINUTE: Duration = Duration::from_secs(60);

struct Site {
    tracker: Arc<dyn Tracker>,
    source: Arc<dyn PrdSource>,
    forge: Arc<dyn Forge>,
    cx: AdapterContext,
    clock: Arc<ManualClock>,
    fake: FakeGitLab,
    dir: TempDir,
}

impl Deref for Site {
    type Target = FakeGitLab;
    fn deref(&self) -> &FakeGitLab {
        &self.fake
    }
}

fn id(number: u64) -> ItemId {
    ItemId::new(&format!("gl-{number}")).unwrap()
}

fn held() -> Held {
    shiftwork_testkit::memory::held(&id(9))
}

fn git(args: &[&str], path: &Path) {
    assert!(Command::new("git").args(args).arg(path).env_remove("GIT_DIR").status().unwrap().success());
}

impl Site {
    /// On the free tier.
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let clock = Arc::new(ManualClock::starting_at(Timestamp::now()));
        let fake = FakeGitLab::start(&dir.path().join("web.git"), clock.clone());
        fake.define_role_labels();
        fake.define_prd_labels();
        let mut config = Config { forge: ForgeKind::GitLab, ..Config::default() };
        config.gitlab.url = Some(fake.url());
        config.gitlab.project = Some(PROJECT.into());
        let mut cx = AdapterContext::new(config, dir.path().join("state"), clock.clone());
        cx.variables.insert("GITLAB_TOKEN".into(), fake.token());
        let gitlab = GitLab::new(&cx).unwrap();
        Self { tracker: gitlab.tracker(), source: gitlab.source(), forge: gitlab.forge(), cx, clock, fake, dir }
    }

    fn on(self, tier: Tier) -> Self {
        self.set(|settings| settings.tier = tier);
        self
    }

    /// With a commit on `main`.
    fn with_code() -> Self {
        let site = Self::new();
        git(&["init", "-q", "--bare", "-b", "main"], &site.dir.path().join("web.git"));
        site.push("main", "README.md", "hello\n");
        site
    }

    fn fork(&self, path: &str) {
        let bare = self.dir.path().join("fork.git");
        git(&["clone", "-q", "--bare", self.dir.path().join("web.git").to_str().unwrap()], &bare);
        self.add_fork(path, &bare);
    }

    /// As a new invocation with these changes to its surroundings.
    fn restart(&mut self, change: impl FnOnce(&mut AdapterContext)) {
        change(&mut self.cx);
        let gitlab = GitLab::new(&self.cx).unwrap();
        self.tracker = gitlab.tracker();
        self.source = gitlab.source();
        self.forge = gitlab.forge();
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
        shown(self.tracker.blockers(&self.item(number)).unwrap())
    }

    #[track_caller]
    fn children(&self, number: u64) -> Vec<String> {
        shown(self.tracker.children(&self.item(number)).unwrap())
    }

    /// Ours, from a new commit on `branch`.
    fn open_from(&self, branch: &str) -> PullRequest {
        self.push(branch, &branch.replace('/', "-"), "one\n");
        self.forge.open(&held(), &NewPull { branch: branch.into(), ..crate::new_pull() }).unwrap()
    }

    #[track_caller]
    fn pull(&self, number: u64) -> PullRequest {
        self.forge.refresh(&[]).unwrap();
        self.forge.snapshot(PrNumber(number)).unwrap().expect("the merge request")
    }
}

fn shown(relatives: Vec<shiftwork_core::item::Relative>) -> Vec<String> {
    let state = |role: Result<Role, String>| role.map_or("unreadable".into(), |role| role.to_string());
    relatives.into_iter().map(|it| format!("{} {}", it.id, state(it.role))).collect()
}
