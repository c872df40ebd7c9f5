//! The Jira tracker against a fake site.

mod cost;
mod creating;
mod images;
mod reading;
mod rights;
mod setup;
mod transitions;

use std::sync::Arc;
use std::time::Duration;

use shiftwork_adapters::jira::JiraTracker;
use shiftwork_core::item::{History, Item};
use shiftwork_core::ports::AdapterContext;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_core::{Config, Result};
use shiftwork_lease::ItemId;
use shiftwork_testkit::contract::TrackerFixture;
use shiftwork_testkit::jira::{self, Actor, FakeJira};
use shiftwork_testkit::memory::{ManualClock, held};
use tempfile::TempDir;

struct Fixture {
    jira: FakeJira,
    tracker: JiraTracker,
    cx: AdapterContext,
    clock: Arc<ManualClock>,
    _state: TempDir,
}

fn id(key: &str) -> ItemId {
    key.parse().unwrap()
}

impl Fixture {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(change: impl FnOnce(&mut Config)) -> Self {
        let jira = FakeJira::start();
        let state = TempDir::new().unwrap();
        let clock = Arc::new(ManualClock::default());
        let mut config = Config::default();
        config.atlassian.site = Some(jira.url());
        config.atlassian.email = Some(jira::EMAIL.into());
        config.jira.project = Some(jira::PROJECT.into());
        change(&mut config);
        let mut cx = AdapterContext::new(config, state.path().into(), std::sync::Arc::new(shiftwork_exec::SystemClock));
        cx.variables.insert("JIRA_API_TOKEN".into(), jira::TOKEN.into());
        cx.clock = clock.clone();
        Self { tracker: JiraTracker::new(&cx).unwrap(), jira, cx, clock, _state: state }
    }

    fn with_short_pages() -> Self {
        let fixture = Self::new();
        fixture.jira.site().page_size = 7;
        fixture
    }

    /// As a new process would start.
    fn restart(&mut self) {
        self.tracker = JiraTracker::new(&self.cx).unwrap();
    }

    fn ready(&self, title: &str) -> String {
        self.jira.file(title, "Some text.", "Ready")
    }

    fn working(&self) -> Result<Vec<Item>> {
        self.tracker.refresh()?;
        Ok(self.tracker.list(&Role::WORKING)?.items)
    }

    fn keys(&self) -> Vec<String> {
        self.working().unwrap().iter().map(|item| item.id.to_string()).collect()
    }

    fn listed(&self, key: &str) -> Item {
        self.working().unwrap().into_iter().find(|item| item.id == id(key)).expect("a listed item")
    }

    fn get(&self, key: &str) -> Item {
        self.tracker.get(&id(key)).unwrap().expect("an item")
    }

    fn history(&self, key: &str) -> History {
        self.tracker.history(&self.get(key)).unwrap()
    }

    fn set_role(&self, key: &str, role: Role) -> Result<()> {
        self.tracker.set_role(&held(&id(key)), &id(key), &role)
    }

    fn status_of(&self, role: &Role) -> String {
        self.tracker.capabilities().names.name(role).unwrap_or("Backlog").into()
    }
}

impl TrackerFixture for Fixture {
    fn tracker(&self) -> &dyn Tracker {
        &self.tracker
    }

    fn file(&self, title: &str, body: &str, role: &Role) -> ItemId {
        id(&self.jira.file(title, body, &self.status_of(role)))
    }

    fn give_role(&self, id: &ItemId, role: &Role) {
        self.jira.set_status(id.as_str(), Actor::Colleague, &self.status_of(role));
    }

    fn edit(&self, id: &ItemId, body: &str) {
        self.jira.edit(id.as_str(), Actor::Colleague, body);
    }

    fn close(&self, id: &ItemId, role: &Role) {
        self.jira.resolve(id.as_str(), if *role == Role::Dropped { "Won't Do" } else { "Done" });
    }

    fn missing_id(&self) -> ItemId {
        id("ENG-9999")
    }

    fn page_size(&self) -> usize {
        self.jira.site().page_size
    }

    fn comment(&self, id: &ItemId, text: &str) {
        self.jira.comment(id.as_str(), Actor::Colleague, text);
    }

    fn comment_as_stranger(&self, id: &ItemId, text: &str) {
        self.jira.comment(id.as_str(), Actor::Stranger, text);
    }

    fn edit_comment(&self, id: &ItemId, comment: &str, text: &str) {
        self.jira.edit_comment(id.as_str(), comment, text);
    }

    fn wait(&self, time: Duration) {
        self.clock.advance(time);
    }

    fn new_process(&self) -> Arc<dyn Tracker> {
        Arc::new(JiraTracker::new(&self.cx).unwrap())
    }

    fn requests(&self) -> usize {
        self.jira.requests()
    }
}

mod contract {
    shiftwork_testkit::tracker_contract! {
        fixture: super::Fixture::with_short_pages(),
        without: {
            a_refresh_shows_a_reopened_item_that_kept_its_done_label: "an issue has one status",
            a_closed_item_loses_a_label_and_stays_closed: "an issue has one status",
            an_item_both_ready_and_claimed_is_listed_with_either: "an issue has one status",
        }
    }
}
