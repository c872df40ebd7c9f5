//! The Linear tracker against the fake.

mod freshness;
mod images;
mod prds;
mod roles;
mod setup;
mod trust;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use shiftwork_adapters::linear::LinearTracker;
use shiftwork_core::Config;
use shiftwork_core::item::{History, Item};
use shiftwork_core::ports::AdapterContext;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::{Done, Role};
use shiftwork_lease::ItemId;
use shiftwork_testkit::contract::TrackerFixture;
use shiftwork_testkit::linear::{Actor, FakeLinear, TEAM, TOKEN};
use shiftwork_testkit::memory::ManualClock;
use tempfile::TempDir;

const PAGE_SIZE: usize = 7;
const READY: &str = "status:ready";
const AUDIT: Duration = Duration::from_secs(300);

struct Fixture {
    tracker: LinearTracker,
    fake: FakeLinear,
    clock: Arc<ManualClock>,
    cx: AdapterContext,
    _state: TempDir,
}

fn id(key: &str) -> ItemId {
    ItemId::new(key).unwrap()
}

fn use_states(config: &mut Config) {
    config.linear.workflow.done = Some(Done::stages("On Dev", "On Stg", "Done"));
}

impl Fixture {
    /// No role has its label yet.
    fn bare(configure: impl FnOnce(&mut Config)) -> Self {
        let clock = Arc::new(ManualClock::default());
        let state = tempfile::tempdir().unwrap();
        let fake = FakeLinear::start(clock.clone());
        let mut cx = AdapterContext {
            clock: clock.clone(),
            ..AdapterContext::new(
                Config::default(),
                state.path().into(),
                std::sync::Arc::new(shiftwork_exec::SystemClock),
            )
        };
        cx.variables.insert("LINEAR_API_KEY".into(), TOKEN.into());
        cx.config.linear.api_url = Some(fake.url());
        cx.config.linear.team_key = Some(TEAM.into());
        configure(&mut cx.config);
        Self { tracker: LinearTracker::new(&cx).unwrap(), fake, clock, cx, _state: state }
    }

    fn labels() -> Self {
        let fixture = Self::bare(|_| {});
        for name in fixture.tracker.capabilities().names.all() {
            fixture.fake.colleague().define_label(name, None, None);
        }
        fixture
    }

    fn states() -> Self {
        Self::bare(use_states)
    }

    fn short_pages(self) -> Self {
        self.fake.shorten_pages(PAGE_SIZE);
        self
    }

    /// As a new process on the same machine.
    fn restart(&mut self) {
        self.tracker = LinearTracker::new(&self.cx).unwrap();
    }

    fn ready(&self, title: &str) -> String {
        self.file(title, "Some text.", &Role::Ready).to_string()
    }

    fn get(&self, key: &str) -> Item {
        self.tracker.get(&id(key)).unwrap().unwrap()
    }

    /// Refreshes, and reads all that a tick may read.
    fn tick(&self) -> Vec<Item> {
        self.tracker.refresh().unwrap();
        self.tracker.labels().unwrap();
        let items = self.tracker.list(&Role::WORKING).unwrap().items;
        for item in &items {
            self.tracker.blockers(item).unwrap();
            self.tracker.children(item).unwrap();
            self.tracker.history(item).unwrap();
        }
        items
    }

    fn queue(&self) -> Vec<String> {
        self.tick().iter().map(|item| item.id.to_string()).collect()
    }

    /// As the next tick lists it, with no direct read.
    fn listed(&self, key: &str) -> Item {
        self.tick().into_iter().find(|item| item.id == id(key)).unwrap_or_else(|| panic!("{key} is not listed"))
    }

    fn history(&self, key: &str) -> History {
        self.tracker.history(&self.listed(key)).unwrap()
    }

    fn blockers(&self, key: &str) -> Vec<(String, Role)> {
        let blockers = self.tracker.blockers(&self.listed(key)).unwrap();
        blockers.into_iter().map(|it| (it.id.to_string(), it.role.unwrap())).collect()
    }
}

impl TrackerFixture for Fixture {
    fn tracker(&self) -> &dyn Tracker {
        &self.tracker
    }

    fn file(&self, title: &str, body: &str, role: &Role) -> ItemId {
        let capabilities = self.tracker.capabilities();
        let colleague = self.fake.colleague();
        id(&match capabilities.names.name(role) {
            name if capabilities.roles_are_labels => colleague.file(title, body, "Todo", name.as_slice()),
            name => colleague.file(title, body, name.unwrap_or("Backlog"), &[]),
        })
    }

    fn give_role(&self, id: &ItemId, role: &Role) {
        let capabilities = self.tracker.capabilities();
        let colleague = self.fake.colleague();
        match capabilities.names.name(role) {
            name if capabilities.roles_are_labels => {
                colleague.relabel(id.as_str(), name.as_slice(), &capabilities.names.all())
            }
            name => colleague.set_state(id.as_str(), name.unwrap_or("Backlog")),
        }
    }

    fn edit(&self, id: &ItemId, body: &str) {
        self.fake.colleague().edit(id.as_str(), body);
    }

    fn close(&self, id: &ItemId, role: &Role) {
        self.fake.colleague().set_state(id.as_str(), if *role == Role::Closed { "Done" } else { "Canceled" });
    }

    fn missing_id(&self) -> ItemId {
        id("ENG-9999")
    }

    fn page_size(&self) -> usize {
        PAGE_SIZE
    }

    fn comment(&self, id: &ItemId, text: &str) {
        self.fake.colleague().comment(id.as_str(), text);
    }

    fn comment_as_stranger(&self, id: &ItemId, text: &str) {
        self.fake.by(Actor::User("stranger")).comment(id.as_str(), text);
    }

    fn add_label(&self, id: &ItemId, label: &str) {
        self.fake.colleague().relabel(id.as_str(), &[label], &[]);
    }

    fn reopen(&self, id: &ItemId) {
        self.fake.colleague().set_state(id.as_str(), "Todo");
    }

    fn edit_comment(&self, _id: &ItemId, comment: &str, text: &str) {
        self.fake.colleague().edit_comment(comment, text);
    }

    fn wait(&self, time: Duration) {
        self.clock.advance(time);
    }

    fn new_process(&self) -> Arc<dyn Tracker> {
        Arc::new(LinearTracker::new(&self.cx).unwrap())
    }

    fn requests(&self) -> usize {
        self.fake.requests()
    }
}

mod contract_with_labels {
    shiftwork_testkit::tracker_contract! { fixture: super::Fixture::labels().short_pages() }
}

mod contract_with_states {
    shiftwork_testkit::tracker_contract! {
        fixture: super::Fixture::states().short_pages(),
        without: {
            a_refresh_shows_a_reopened_item_that_kept_its_done_label: "an issue is in one state",
            a_closed_item_loses_a_label_and_stays_closed: "an issue is in one state",
            an_item_both_ready_and_claimed_is_listed_with_either: "an issue is in one state",
        }
    }
}
