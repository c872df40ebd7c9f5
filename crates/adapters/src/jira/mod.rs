//! Jira Cloud as a build queue. Roles are statuses.

mod api;
mod create;
mod dropping;
mod fields;
mod history;
mod images;
mod issue;
mod jql;
mod moves;
mod people;
mod permissions;
mod preflight;
mod queue;
mod relatives;
mod site;
mod snapshot;
mod statuses;
mod types;
mod workflow;
mod writes;

use parking_lot::Mutex;
use shiftwork_core::config::JiraConfig;
use shiftwork_core::filing;
use shiftwork_core::item::{Attachment, Download, History, ImageLink, Item, Listing, NewItem, Relative, State};
use shiftwork_core::ports::{AdapterContext, Capabilities, Tracker};
use shiftwork_core::pull::PullRequest;
use shiftwork_core::role::Role;
use shiftwork_core::{Config, Result};
use shiftwork_lease::{Held, ItemId};

use crate::cache::Cache;
use crate::registry::{TrackerSupport, Vendor};

pub(crate) const VENDOR: Vendor = Vendor {
    tracker: Some(TrackerSupport { capabilities, open: |adapters| Ok(adapters.shared(JiraTracker::new)?) }),
    ..Vendor::named("jira")
};

fn capabilities(config: &Config) -> Capabilities {
    Capabilities::hosted(config.jira.workflow.clone(), false)
}

pub struct JiraTracker {
    cx: AdapterContext,
    capabilities: Capabilities,
    site: site::Site,
    api: api::Api,
    /// The JQL that bounds the queue, safe to join with `AND`.
    scope: String,
    cache: Cache<snapshot::Snapshot>,
    members: Mutex<people::Members>,
    /// The roles of a pre-flight that was put off until the first write.
    unchecked: Mutex<Option<Vec<Role>>>,
    /// Held during a change of role, so that a holder never takes one of its own hops for a withdrawal.
    moving: Mutex<()>,
}

impl JiraTracker {
    /// Sends nothing and runs nothing.
    pub fn new(cx: &AdapterContext) -> Result<Self> {
        let jira = &cx.config.jira;
        let site = site::Site::new(&cx.config)?;
        let capabilities = capabilities(&cx.config);
        let api = api::Api::new(cx, &site);
        let scope = jql::scope(site.project.as_deref(), jira.jql.as_deref())?;
        Ok(Self {
            cx: cx.clone(),
            cache: Cache::on_disk(&api.connection.client, &format!("jira {scope} {:?}", capabilities.names)),
            capabilities,
            api,
            scope,
            site,
            members: Mutex::default(),
            unchecked: Mutex::default(),
            moving: Mutex::default(),
        })
    }

    fn config(&self) -> &JiraConfig {
        &self.cx.config.jira
    }
}

impl Tracker for JiraTracker {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn preflight(&self, needed: &[Role]) -> Result<()> {
        self.check_setup(needed)
    }

    fn refresh(&self) -> Result<()> {
        if let Some(mut queue) = self.cache.if_loaded() {
            queue.start_tick();
            queue.listed_this_tick = false;
            queue.direct.clear();
        }
        Ok(())
    }

    fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.assignee_name(&self.api.me()?)))
    }

    fn identify(&self, text: &str) -> Result<ItemId> {
        self.site.identify(text)
    }

    fn list(&self, roles: &[Role]) -> Result<Listing> {
        self.listing(roles)
    }

    fn get(&self, id: &ItemId) -> Result<Option<Item>> {
        let _still = self.moving.lock();
        Ok(self.read(id)?.map(|issue| self.item(&issue)))
    }

    fn blockers(&self, item: &Item) -> Result<Vec<Relative>> {
        self.blockers_of(&item.id)
    }

    fn children(&self, item: &Item) -> Result<Vec<Relative>> {
        self.children_of(&item.id)
    }

    fn history(&self, item: &Item) -> Result<History> {
        self.history_of(&self.known(&item.id)?)
    }

    fn attached_images(&self, item: &Item) -> Result<Vec<Attachment>> {
        self.images_on(&self.known(&item.id)?)
    }

    fn download(&self, _item: &Item, link: &ImageLink, max_bytes: usize) -> Result<Download> {
        self.download_image(link, max_bytes)
    }

    /// Jira's own list covers the whole site, so this is only what the working issues carry.
    fn labels(&self) -> Result<Vec<String>> {
        let mut labels: Vec<_> = self.listing(&Role::WORKING)?.items.into_iter().flat_map(|item| item.labels).collect();
        labels.sort();
        labels.dedup();
        Ok(labels)
    }

    fn states(&self) -> Result<Vec<State>> {
        self.api.sign_in()?;
        Ok(self.read_statuses()?.states())
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: &Role) -> Result<()> {
        let _moving = self.moving.lock();
        self.change(id, permissions::TRANSITION, |issue| self.give_role(held, issue, role))
    }

    fn relabel(&self, held: &Held, id: &ItemId, add: &[String], remove: &[String]) -> Result<()> {
        self.change_labels(held, &self.require(id)?, add, remove)
    }

    fn link(&self, held: &Held, id: &ItemId, blocker: &ItemId) -> Result<()> {
        self.change(id, permissions::LINK, |issue| self.add_blocker(held, issue, blocker))
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.write_note(held, &self.require(id)?, text, replace)
    }

    fn close(&self, held: &Held, id: &ItemId, _note: &str) -> Result<()> {
        self.set_role(held, id, &Role::Closed)
    }

    fn close_as_dropped(&self, held: &Held, id: &ItemId, _note: &str) -> Result<()> {
        let _moving = self.moving.lock();
        self.change(id, permissions::TRANSITION, |issue| self.drop_issue(held, issue))
    }

    fn link_pull(&self, held: &Held, id: &ItemId, pull: &PullRequest) -> Result<()> {
        self.add_pull(held, id, pull)
    }

    fn find(&self, key: &str) -> Result<Option<Item>> {
        Ok(self.find_keyed(key, None)?.map(|issue| self.item(&issue)))
    }

    fn objections(&self, item: &NewItem, parent_kind: Option<&str>) -> Result<Vec<String>> {
        self.objections_to(item, parent_kind)
    }

    fn create(&self, held: &Held, item: &NewItem) -> Result<Item> {
        filing::create(self, held, item)
    }
}
