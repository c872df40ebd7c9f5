//! Gitea's issues as a queue.

mod create;
mod history;
mod images;
mod prds;
mod relations;
mod snapshot;
mod writes;

use std::sync::Arc;

use shiftwork_core::config::TrustConfig;
use shiftwork_core::filing;
use shiftwork_core::item::{
    Attachment, Download, History, ImageLink, Item, Label, Listing, NewItem, Priority, Relative,
};
use shiftwork_core::ports::{Capabilities, Tracker};
use shiftwork_core::role::Role;
use shiftwork_core::text::fingerprint;
use shiftwork_core::written_blockers::Mention;
use shiftwork_core::{Config, Error, Result};
use shiftwork_lease::{Held, ItemId};

use super::api::Api;
use super::repository::Repository;
use super::wire::{Event, Issue, User};
use crate::cache::{Cache, Guard};
use crate::hub::forms;
use crate::hub::key::without_key;
use crate::hub::names::{Address, Repo, not_an_issue, typed};
use crate::hub::repos::unusable;
pub use prds::Prds;
use snapshot::Snapshot;

pub struct Issues {
    queue: Repository,
    /// Ids are short for the issues of this repository.
    code: Repo,
    capabilities: Capabilities,
    trust: TrustConfig,
    cache: Cache<Snapshot>,
}

impl Issues {
    pub fn new(api: &Arc<Api>, queue: &Repo, code: Repo, config: &Config) -> Self {
        let capabilities = super::capabilities(config);
        Self {
            queue: api.repository(queue),
            code,
            capabilities,
            trust: config.trust.clone(),
            cache: Cache::on_disk(&api.client, &format!("gitea issues of {queue}")),
        }
    }

    fn id(&self, address: &Address) -> ItemId {
        address.id(&self.code)
    }

    fn address(&self, id: &ItemId) -> Result<Address> {
        Address::from_id(id, &self.code).ok_or_else(|| not_an_issue("Gitea", id.as_str()))
    }

    fn home(&self, name: &Address) -> Repository {
        self.queue.api.repository(&name.repo)
    }

    fn mirror(&self) -> Result<Guard<'_, Snapshot>> {
        self.cache.current(|mirror| mirror.catch_up(&self.queue))
    }

    /// Asks Gitea itself.
    fn fetch(&self, name: &Address) -> Result<Option<Arc<Issue>>> {
        let mut mirror = self.cache.lock();
        let home = self.home(name);
        let issue = home.api.optional(&home.get(&format!("/issues/{}", name.number)))?.map(Arc::new);
        mirror.put(name, issue.clone());
        Ok(issue)
    }

    /// As of this tick.
    fn summary(&self, name: &Address) -> Result<Option<Arc<Issue>>> {
        let known = self.mirror()?.known(name);
        known.map_or_else(|| self.fetch(name), Ok)
    }

    fn present(&self, name: &Address, issue: Option<Arc<Issue>>) -> Result<Arc<Issue>> {
        issue.filter(|issue| issue.pull_request.is_none()).ok_or_else(|| {
            Error::not_found(format!("{} has no issue {}", name.repo, name.number))
                .hint("It may have been deleted. Check its number, and that the token may see it.")
        })
    }

    /// With what it says of other issues up to date as well.
    fn references(&self, name: &Address) -> Result<Arc<Vec<Event>>> {
        self.mirror()?.details(name).forget_old_references();
        self.timeline(name)
    }

    /// Read whole: Gitea filters a timeline after it has cut it into pages, so no page shows itself to be the last.
    fn timeline(&self, name: &Address) -> Result<Arc<Vec<Event>>> {
        let mut mirror = self.mirror()?;
        let home = self.home(name);
        if let Some(events) = &mirror.details(name).timeline {
            return Ok(events.clone());
        }
        match home.api.whole(&home.get(&format!("/issues/{}/timeline", name.number))) {
            Ok(events) => {
                let details = mirror.details(name);
                details.has_old_references = false;
                let events = details.timeline.insert(Arc::new(events)).clone();
                mirror.note_details();
                Ok(events)
            }
            // Gitea answers 500 here for an issue that has been deleted.
            Err(error) => {
                drop(mirror);
                self.present(name, self.fetch(name)?).and(Err(error))
            }
        }
    }

    /// By the rights that they have in `home`, which is where their words would take effect.
    fn trusts(&self, home: &Repository, user: &User) -> Result<bool> {
        Ok(self.trust.trusts(&home.person(user)?))
    }

    fn role(&self, issue: &Issue) -> Role {
        let labels: Vec<_> = issue.labels.iter().map(|label| label.name.as_str()).collect();
        let dropped = match &issue.pull_request {
            Some(pull) => !pull.merged,
            None => labels.iter().any(|label| forms::means_dropped(label)),
        };
        match issue.is_closed() {
            true if dropped => Role::Dropped,
            true => Role::Closed,
            false => self.capabilities.names.role_of(&labels),
        }
    }

    fn item(&self, name: &Address, issue: &Issue) -> Result<Item> {
        let labels: Vec<_> = issue.labels.iter().map(|label| label.name.clone()).collect();
        Ok(Item {
            body: without_key(&issue.body),
            location: issue.html_url.clone(),
            reference: name.reference(&self.code),
            priority: Priority::from_labels(&labels),
            created: Some(issue.created_at),
            updated: Some(issue.updated_at),
            kind: labels.iter().find_map(|label| forms::kind(label)),
            labels,
            assignees: issue.assignees.iter().map(|user| user.login.clone()).collect(),
            parent: self.parent(name, issue)?.map(|parent| self.id(&parent)),
            revision: fingerprint([&issue.title, &issue.body]),
            ..Item::new(self.id(name), &issue.title, self.role(issue))
        })
    }

    fn require_labels(&self, roles: &[Role]) -> Result<()> {
        self.capabilities.names.required(roles).try_for_each(|name| self.queue.role_label(name).map(drop))
    }

    /// Whether or not the write was confirmed, the next read asks what changed.
    fn writing<T>(&self, id: &ItemId, write: impl FnOnce(&Address) -> Result<T>) -> Result<T> {
        let outcome = write(&self.address(id)?);
        self.cache.lock().expire();
        outcome
    }
}

impl Tracker for Issues {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn preflight(&self, needed: &[Role]) -> Result<()> {
        // With no roles it is a check of the set-up, which takes nothing on trust.
        if needed.is_empty() {
            self.queue.api.read_account()?;
        }
        self.queue.check_issue_rights()?;
        self.queue.forget_own_labels();
        self.require_labels(needed)
    }

    fn refresh(&self) -> Result<()> {
        self.cache.start_tick();
        Ok(())
    }

    fn account(&self) -> Result<Option<String>> {
        Ok(Some(self.queue.api.account()?.login.clone()))
    }

    fn identify(&self, text: &str) -> Result<ItemId> {
        let text = text.trim();
        let mentioned = || {
            let mention = typed(text)?;
            let public = || Mention::parse(&format!("{}/issues/1", self.queue.settings().ok()?.html_url))?.host;
            let on = |site: &str| Address::from_mention(&mention, &self.queue.name, site);
            on(self.queue.api.site()).or_else(|| on(&public()?))
        };
        let address = ItemId::new(text).ok().and_then(|id| self.address(&id).ok()).or_else(mentioned);
        Ok(self.id(&address.ok_or_else(|| not_an_issue("Gitea", text))?))
    }

    fn list(&self, roles: &[Role]) -> Result<Listing> {
        let mut mirror = self.mirror()?;
        // A done label that does not exist has no items. Any other would pass for an empty queue.
        self.require_labels(&Vec::from_iter(roles.iter().filter(|role| role.is_working()).cloned()))?;
        if roles.iter().any(Role::is_over) {
            mirror.read_closed(&self.queue)?;
        }
        let mut found: Vec<_> =
            mirror.issues(&self.queue).filter(|(_, issue)| self.role(issue).is_among(roles)).collect();
        found.sort_by_key(|(name, _)| name.number);
        let items = found.into_iter().map(|(name, issue)| self.item(name, issue)).collect::<Result<_>>()?;
        Ok(Listing { items, problems: vec![] })
    }

    fn get(&self, id: &ItemId) -> Result<Option<Item>> {
        let Ok(name) = self.address(id) else { return Ok(None) };
        // The caller may be about to act on it.
        self.cache.lock().details(&name).forget_unwatched();
        match self.fetch(&name)? {
            Some(issue) if issue.pull_request.is_none() => self.item(&name, &issue).map(Some),
            Some(_) => Ok(None),
            // Lost access and issues that were switched off give the same 404 as a deleted issue.
            None => match self.home(&name).fresh_settings()?.internal_tracker {
                Some(_) => Ok(None),
                None => {
                    let message = format!("the token cannot read the issues of {}", name.repo);
                    let hint = "Enable them in its settings, and give the account access to them.";
                    Err(if name.repo == self.queue.name {
                        unusable(message, hint)
                    } else {
                        Error::failed(message).hint(hint)
                    })
                }
            },
        }
    }

    fn blockers(&self, item: &Item) -> Result<Vec<Relative>> {
        self.blockers_of(&self.address(&item.id)?)
    }

    fn children(&self, item: &Item) -> Result<Vec<Relative>> {
        self.children_of(&self.address(&item.id)?)
    }

    fn history(&self, item: &Item) -> Result<History> {
        self.history_of(&self.address(&item.id)?)
    }

    fn attached_images(&self, item: &Item) -> Result<Vec<Attachment>> {
        self.images_on(&self.address(&item.id)?)
    }

    fn download(&self, item: &Item, link: &ImageLink, max_bytes: usize) -> Result<Download> {
        self.download_image(item, link, max_bytes)
    }

    fn labels(&self) -> Result<Vec<String>> {
        drop(self.mirror()?);
        let names: std::collections::BTreeSet<_> = self.queue.labels()?.into_iter().map(|label| label.name).collect();
        Ok(names.into_iter().collect())
    }

    fn define_label(&self, label: &Label) -> Result<()> {
        self.queue.define(None, label).map(drop)
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: &Role) -> Result<()> {
        self.writing(id, |name| self.give_role(held, name, role))
    }

    fn relabel(&self, held: &Held, id: &ItemId, add: &[String], remove: &[String]) -> Result<()> {
        self.writing(id, |name| self.change_labels(held, name, add, remove))
    }

    fn link(&self, held: &Held, id: &ItemId, blocker: &ItemId) -> Result<()> {
        self.writing(id, |name| self.depend(held, name, &self.address(blocker)?))
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.writing(id, |name| self.note(held, name, text, replace))
    }

    fn close(&self, held: &Held, id: &ItemId, _note: &str) -> Result<()> {
        self.writing(id, |name| self.finish(held, name))
    }

    fn close_as_dropped(&self, held: &Held, id: &ItemId, _note: &str) -> Result<()> {
        self.writing(id, |name| self.drop_issue(held, name))
    }

    fn find(&self, key: &str) -> Result<Option<Item>> {
        self.keyed(key)?.map(|(name, issue)| self.item(&name, &issue)).transpose()
    }

    fn objections(&self, item: &NewItem, _parent_kind: Option<&str>) -> Result<Vec<String>> {
        self.objections_to(item)
    }

    fn create(&self, held: &Held, item: &NewItem) -> Result<Item> {
        filing::create(self, held, item)
    }
}
