//! Against a real Gitea.

mod contract;
mod forks;
mod issues;
mod merging;
mod outdated;
mod prds;
mod pulls;
mod rights;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use shiftwork_adapters::gitea::Gitea;
use shiftwork_core::ports::AdapterContext;
use shiftwork_core::ports::{Forge, Tracker};
use shiftwork_core::role::RoleNames;
use shiftwork_testkit::gitea::{Project, Who};
use shiftwork_testkit::memory::ManualClock;
use tempfile::TempDir;

struct Setting {
    project: Project,
    cx: AdapterContext,
    tracker: Arc<dyn Tracker>,
    forge: Arc<dyn Forge>,
    requests: Arc<AtomicUsize>,
    _state: TempDir,
}

impl Setting {
    /// With the labels of all the roles.
    fn new() -> Self {
        let setting = Self::bare();
        RoleNames::default().all().into_iter().for_each(|name| setting.project.define_label(name));
        setting
    }

    fn bare() -> Self {
        let project = Project::create();
        let state = TempDir::new().unwrap();
        let requests = Arc::<AtomicUsize>::default();
        let mut cx = super::surroundings(project.server_url(), &project.org, project.token(Who::Bot), &state);
        let counter = requests.clone();
        cx.trace = Arc::new(move |_| _ = counter.fetch_add(1, Ordering::SeqCst));
        let gitea = Gitea::new(&cx).unwrap();
        Self { project, cx, tracker: gitea.tracker(), forge: gitea.forge(), requests, _state: state }
    }

    /// Sleeping on it takes no time.
    fn with_manual_clock(mut self) -> Self {
        self.cx.clock = Arc::new(ManualClock::default());
        self.restart();
        self
    }

    /// As a new process would start.
    fn restart(&mut self) {
        let gitea = Gitea::new(&self.cx).unwrap();
        self.tracker = gitea.tracker();
        self.forge = gitea.forge();
    }

    /// The requests so far, once what was done last is old enough not to be read again.
    fn requests_when_calm(&self) -> usize {
        (0..2).for_each(|_| self.project.let_time_pass());
        self.requests.load(Ordering::SeqCst)
    }
}
