//! GitHub Issues as a tracker. Roles are labels.

mod create;
mod detail;
mod feed;
mod history;
mod images;
mod issue;
mod issue_state;
mod prds;
mod queue;
mod relatives;
mod snapshot;
mod writes;

use std::sync::Arc;

use parking_lot::Mutex;
use shiftwork_core::Result;
use shiftwork_core::filing;
use shiftwork_core::item::{Download, History, ImageLink, Item, Label, Listing, NewItem, Relative};
use shiftwork_core::ports::{Capabilities, Tracker};
use shiftwork_core::role::Role;
use shiftwork_lease::{Held, ItemId};

use super::api::Api;
use super::dialect::web_host;
use crate::cache::Cache;
use crate::hub::names::{Address, not_an_issue, typed};
pub(super) use prds::Prds;
use queue::Found;

pub(super) struct Issues {
    api: Arc<Api>,
    capabilities: Capabilities,
    tick: Mutex<queue::Tick>,
    /// It is locked before `tick`, never after.
    cache: Cache<snapshot::Snapshot>,
}

impl Issues {
    pub fn new(api: Arc<Api>, capabilities: Capabilities) -> Self {
        let cache = Cache::on_disk(&api.client, &format!("issues of {} for {}", api.queue, api.code));
        Self { api, capabilities, tick: Mutex::default(), cache }
    }

    fn check_access(&self) -> Result<()> {
        self.tick.lock().labels = None;
        self.api.check_issue_rights()
    }

    fn address(&self, id: &ItemId) -> Result<Address> {
        Address::from_id(id, &self.api.code).ok_or_else(|| not_an_issue("GitHub", id.as_str()))
    }
}

impl Tracker for Issues {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn preflight(&self, needed: &[Role]) -> Result<()> {
        // With no roles it is a check of the set-up, which takes nothing on trust.
        if needed.is_empty() {
            self.api.client.forget_passes();
        }
        self.check_access()?;
        self.require_labels(needed)
    }

    fn refresh(&self) -> Result<()> {
        if let Some(mut mirror) = self.cache.if_loaded() {
            mirror.start_tracker_tick(&self.api);
        }
        self.tick.lock().start();
        Ok(())
    }

    fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.api.account()?.name()))
    }

    fn identify(&self, text: &str) -> Result<ItemId> {
        let text = text.trim();
        let api = &self.api;
        let mentioned = || {
            let mention = typed(text)?;
            let host = web_host(api.client.base()).or(mention.host.as_deref()).unwrap_or_default();
            Address::from_mention(&mention, &api.queue, host)
        };
        let address = ItemId::new(text).ok().and_then(|id| Address::from_id(&id, &api.code)).or_else(mentioned);
        Ok(address.ok_or_else(|| not_an_issue("GitHub", text))?.id(&api.code))
    }

    fn list(&self, roles: &[Role]) -> Result<Listing> {
        self.queue(roles)
    }

    fn get(&self, id: &ItemId) -> Result<Option<Item>> {
        let Some(address) = Address::from_id(id, &self.api.code) else { return Ok(None) };
        self.tick.lock().direct.insert(address.clone());
        Ok(match self.fetch(&address)? {
            Found::Here(issue) if !issue.is_pull() => Some(self.item(&issue)),
            // Whatever its labels say over there, it has left this queue.
            Found::Moved(issue) => Some(self.item(&issue))
                .map(|item| if item.role.is_working() { Item { role: Role::Other, ..item } } else { item }),
            _ => None,
        })
    }

    fn blockers(&self, item: &Item) -> Result<Vec<Relative>> {
        self.blockers_of(&self.current(&item.id)?)
    }

    fn children(&self, item: &Item) -> Result<Vec<Relative>> {
        self.children_of(&self.current(&item.id)?)
    }

    fn history(&self, item: &Item) -> Result<History> {
        self.history_of(&self.current_for(item)?)
    }

    fn download(&self, item: &Item, link: &ImageLink, max_bytes: usize) -> Result<Download> {
        self.download_image(item, link, max_bytes)
    }

    fn labels(&self) -> Result<Vec<String>> {
        self.defined_labels()
    }

    fn define_label(&self, label: &Label) -> Result<()> {
        self.define(label)
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: &Role) -> Result<()> {
        self.change(id, |issue| self.give_role(held, issue, role))
    }

    fn relabel(&self, held: &Held, id: &ItemId, add: &[String], remove: &[String]) -> Result<()> {
        self.change(id, |issue| self.swap_labels(held, issue, add, remove))
    }

    fn link(&self, held: &Held, id: &ItemId, blocker: &ItemId) -> Result<()> {
        let blocker = self.current(blocker)?;
        self.change(id, |issue| self.add_blocker(held, issue, &blocker))
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.change(id, |issue| self.write_note(held, issue, text, replace))
    }

    fn close(&self, held: &Held, id: &ItemId, _note: &str) -> Result<()> {
        self.change(id, |issue| self.close_as(held, issue, "completed"))
    }

    fn close_as_dropped(&self, held: &Held, id: &ItemId, _note: &str) -> Result<()> {
        self.change(id, |issue| self.close_as(held, issue, "not_planned"))
    }

    fn find(&self, key: &str) -> Result<Option<Item>> {
        self.find_key(key)?.map_or(Ok(None), |address| self.get(&address.id(&self.api.code)))
    }

    fn objections(&self, item: &NewItem, _parent_kind: Option<&str>) -> Result<Vec<String>> {
        Ok(create::objections(item))
    }

    fn create(&self, held: &Held, item: &NewItem) -> Result<Item> {
        filing::create(self, held, item)
    }
}
