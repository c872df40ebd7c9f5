//! GitLab's issues as a queue.

mod create;
mod history;
mod images;
mod prds;
mod relations;
mod snapshot;
mod wire;
mod writes;

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use shiftwork_core::config::TrustConfig;
use shiftwork_core::filing;
use shiftwork_core::item::{Download, History, ImageLink, Item, Label, Listing, NewItem, Priority, Relative};
use shiftwork_core::ports::{Capabilities, Tracker};
use shiftwork_core::role::Role;
use shiftwork_core::text::{fingerprint, one_line};
use shiftwork_core::{Config, Error, Result};
use shiftwork_lease::{Held, ItemId};

use super::names::Address;
use super::project::{PLANNER, Project};
use super::text::incoming;
use super::wire::Note;
use crate::cache::{Cache, Guard};
use crate::http::Request;
use crate::hub::forms;
use crate::hub::key::without_key;
use crate::hub::names::typed;
pub use prds::Prds;
use snapshot::{Details, Snapshot};
use wire::Issue;

pub struct Issues {
    queue: Project,
    /// Ids are short for the issues of this project.
    code: Project,
    /// Whether the merge requests are in `code`, where `#12` is enough.
    is_forge: bool,
    capabilities: Capabilities,
    trust: TrustConfig,
    cache: Cache<Snapshot>,
}

impl Issues {
    pub fn new(queue: Project, code: Project, is_forge: bool, config: &Config) -> Self {
        let cache = Cache::on_disk(&queue.api.client, &format!("gitlab issues of {}", queue.path));
        Self { queue, code, is_forge, capabilities: super::capabilities(config), trust: config.trust.clone(), cache }
    }

    fn id(&self, address: &Address) -> ItemId {
        address.id(&self.code.path)
    }

    fn address(&self, id: &ItemId) -> Result<Address> {
        Address::from_id(id, &self.code.path).ok_or_else(|| not_an_issue(id.as_str()))
    }

    fn home(&self, name: &Address) -> Project {
        self.queue.api.project(&name.project)
    }

    /// `rest` is empty, or starts with a slash.
    fn url(&self, name: &Address, rest: &str) -> Result<String> {
        self.home(name).url(&format!("issues/{}{rest}", name.number))
    }

    fn mirror(&self) -> Result<Guard<'_, Snapshot>> {
        self.cache.current(|mirror| mirror.catch_up(&self.queue))
    }

    /// Asks GitLab itself.
    fn fetch(&self, name: &Address) -> Result<Option<Issue>> {
        let mut mirror = self.cache.lock();
        let home = self.home(name);
        let issue: Option<Issue> = home.optional(&home.get(&format!("issues/{}", name.number))?)?;
        mirror.put(name, issue.clone());
        Ok(issue)
    }

    /// As of this tick.
    fn summary(&self, name: &Address) -> Result<Option<Issue>> {
        let known = self.mirror()?.known(name);
        known.map_or_else(|| self.fetch(name), Ok)
    }

    /// The list under the issue at `rest`, as of this tick.
    fn detail<T: Clone + DeserializeOwned>(
        &self,
        name: &Address,
        rest: &str,
        part: fn(&mut Details) -> &mut Option<Vec<T>>,
    ) -> Result<Vec<T>> {
        let read = || self.queue.api.list(&Request::get(self.url(name, rest)?));
        self.mirror()?.detail(name, part, read)
    }

    /// Oldest first.
    fn notes(&self, name: &Address) -> Result<Vec<Note>> {
        let mut notes = self.detail(name, "/notes?order_by=created_at&sort=asc", |details| &mut details.notes)?;
        notes.dedup_by_key(|note| note.id);
        Ok(notes)
    }

    /// What its state and its labels say.
    fn role(&self, issue: &Issue) -> Role {
        let is_dropped = issue.moved_to_id.is_some()
            || issue.links.closed_as_duplicate_of.is_some()
            || issue.labels.iter().any(|label| forms::means_dropped(label));
        match issue.is_closed() {
            true if is_dropped => Role::Dropped,
            true => Role::Closed,
            false => self.capabilities.names.role_of(&issue.labels),
        }
    }

    fn item(&self, name: &Address, issue: &Issue) -> Result<Item> {
        let native_kind = Some(issue.issue_type.clone()).filter(|kind| !matches!(kind.as_str(), "" | "issue"));
        let item = Item {
            body: without_key(&incoming(&issue.description)),
            location: issue.web_url.clone(),
            reference: if self.is_forge { name.reference(&self.code.path) } else { name.to_string() },
            priority: Priority::from_labels(&issue.labels),
            created: Some(issue.created_at),
            updated: Some(issue.updated_at),
            kind: issue.labels.iter().find_map(|label| forms::kind(label)).or(native_kind),
            labels: issue.labels.clone(),
            assignees: issue.assignees.iter().map(|user| user.username.clone()).collect(),
            parent: self.parent(name, issue)?.map(|parent| self.id(&parent)),
            revision: fingerprint([&issue.title, &issue.description]),
            ..Item::new(self.id(name), &issue.title, self.role(issue))
        };
        if !issue.confidential {
            return Ok(item);
        }
        Ok(item.restricted(Error::failed("it is confidential, and more people would see the work on it").hint(
            "Turn its confidentiality off, or take its label off and file an issue that says only what to change.",
        )))
    }

    /// The issues of the copy that are `wanted`.
    fn listing(&self, wanted: impl Fn(&Issue) -> bool) -> Result<Listing> {
        let mirror = self.mirror()?;
        let found = mirror.issues(&self.queue).filter(|(_, issue)| wanted(issue));
        let found: Vec<_> = found.map(|(name, issue)| (name.clone(), issue.clone())).collect();
        drop(mirror);
        let mut listing = Listing::default();
        for (name, issue) in found {
            listing.push(self.item(&name, &issue)?);
        }
        Ok(listing)
    }

    /// With no roles it is a check of the set-up, which takes nothing on trust.
    fn check_setup(&self, labels: &[&str]) -> Result<()> {
        if labels.is_empty() {
            self.queue.api.metadata.forget_all();
            self.queue.check_token_scope()?;
        }
        self.queue.check_rights(("issues", |settings| &settings.issues_access_level), PLANNER)?;
        labels.iter().try_for_each(|name| self.queue.role_label(name).map(drop))
    }

    /// Whether or not the write was confirmed, the next read asks what changed.
    fn writing<T>(&self, id: &ItemId, write: impl FnOnce(&Address) -> Result<T>) -> Result<T> {
        let name = self.address(id)?;
        let outcome = write(&name);
        let mut mirror = self.cache.lock();
        mirror.forget_details(&name);
        mirror.expire();
        outcome
    }
}

impl Tracker for Issues {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn preflight(&self, needed: &[Role]) -> Result<()> {
        self.check_setup(&Vec::from_iter(self.capabilities.names.required(needed)))
    }

    fn refresh(&self) -> Result<()> {
        self.queue.api.metadata.start_tick();
        self.cache.start_tick();
        Ok(())
    }

    fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.queue.api.account()?.username))
    }

    fn identify(&self, text: &str) -> Result<ItemId> {
        let text = text.trim();
        let mentioned = || self.mentioned(&typed(text)?, &self.queue.path).issue();
        let address = ItemId::new(text).ok().and_then(|id| self.address(&id).ok()).or_else(mentioned);
        Ok(self.id(&address.ok_or_else(|| not_an_issue(text))?))
    }

    fn list(&self, roles: &[Role]) -> Result<Listing> {
        if roles.iter().any(Role::is_over) {
            self.mirror()?.read_closed(&self.queue)?;
        }
        let listing = self.listing(|issue| self.role(issue).is_among(roles))?;
        // A done label that does not exist has no items. Any other would pass for an empty queue.
        let working = Vec::from_iter(roles.iter().filter(|role| role.is_working()).cloned());
        self.capabilities.names.required(&working).try_for_each(|name| self.queue.role_label(name).map(drop))?;
        Ok(listing)
    }

    fn get(&self, id: &ItemId) -> Result<Option<Item>> {
        let Ok(name) = self.address(id) else { return Ok(None) };
        // The caller may be about to act on it.
        self.queue.api.metadata.forget_old();
        self.cache.lock().forget_details(&name);
        self.fetch(&name)?.map(|issue| self.item(&name, &issue)).transpose()
    }

    fn blockers(&self, item: &Item) -> Result<Vec<Relative>> {
        self.blockers_of(&self.address(&item.id)?)
    }

    fn children(&self, item: &Item) -> Result<Vec<Relative>> {
        self.children_of(&self.address(&item.id)?)
    }

    fn history(&self, item: &Item) -> Result<History> {
        self.history_of(&self.address(&item.id)?, &self.capabilities.names.all(), |issue| {
            let roles = match self.role(issue) {
                Role::Mixed => vec![Role::Ready, Role::Claimed, Role::Review],
                role => vec![role],
            };
            roles.iter().filter_map(|role| self.capabilities.names.name(role)).map(String::from).collect()
        })
    }

    fn download(&self, item: &Item, link: &ImageLink, max_bytes: usize) -> Result<Download> {
        self.download_image(&self.address(&item.id)?, link, max_bytes)
    }

    fn labels(&self) -> Result<Vec<String>> {
        let mirror = self.mirror()?;
        let in_use = mirror.issues(&self.queue).flat_map(|(_, issue)| &issue.labels);
        let defined = self.queue.labels()?;
        Ok(in_use.chain(&defined).collect::<BTreeSet<_>>().into_iter().cloned().collect())
    }

    fn define_label(&self, label: &Label) -> Result<()> {
        self.queue.define(label)
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: &Role) -> Result<()> {
        self.writing(id, |name| self.give_role(held, name, role))
    }

    fn relabel(&self, held: &Held, id: &ItemId, add: &[String], remove: &[String]) -> Result<()> {
        let remove: Vec<_> = remove.iter().map(String::as_str).collect();
        self.writing(id, |name| self.change_labels(held, name, add, &remove))
    }

    fn link(&self, held: &Held, id: &ItemId, blocker: &ItemId) -> Result<()> {
        self.writing(id, |name| self.block(held, name, &self.address(blocker)?))
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.writing(id, |name| self.note(held, name, text, replace))
    }

    fn close(&self, held: &Held, id: &ItemId, _note: &str) -> Result<()> {
        self.writing(id, |name| self.close_as(held, name, &Role::Closed))
    }

    fn close_as_dropped(&self, held: &Held, id: &ItemId, _note: &str) -> Result<()> {
        self.writing(id, |name| self.close_as(held, name, &Role::Dropped))
    }

    fn find(&self, key: &str) -> Result<Option<Item>> {
        self.keyed(key)
    }

    fn objections(&self, item: &NewItem, _parent_kind: Option<&str>) -> Result<Vec<String>> {
        self.objections_to(item)
    }

    fn create(&self, held: &Held, item: &NewItem) -> Result<Item> {
        filing::create(self, held, item)
    }
}

fn present(name: &Address, issue: Option<Issue>) -> Result<Issue> {
    issue.ok_or_else(|| {
        Error::not_found(format!("{} has no issue {}", name.project, name.number))
            .hint("It may have been deleted. Check its number, and that the token may see it.")
    })
}

fn not_an_issue(text: &str) -> Error {
    Error::misconfigured(format!("`{}` does not name an issue on this GitLab", one_line(text, 200)))
        .hint("Give its number, its id such as gl-12, group/project#12, or its address.")
}
