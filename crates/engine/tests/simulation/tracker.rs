//! The tracker, and the source of PRDs.

use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::item::{Change, Comment, History, Item, Listing, NewItem, Person, Problem, Relative};
use shiftwork_core::ports::{Capabilities, PrdSource, Tracker};
use shiftwork_core::prd::{self, Document, NewPrd, Prd, PrdRole};
use shiftwork_core::role::Role;
use shiftwork_lease::{Held, ItemId};

use crate::agent::Temper;
use crate::vendor::{ACCOUNT, us};
use crate::world::{Process, World};

pub fn prd_id() -> ItemId {
    ItemId::new("PRD-1").unwrap()
}

pub struct Entry {
    pub item: Item,
    pub prd: Option<PrdRole>,
    pub history: History,
    pub blockers: Vec<ItemId>,
    pub closed_at: Option<Timestamp>,
    pub key: Option<String>,
    pub temper: Temper,
    /// Nobody trusted has queued it for Shiftwork.
    pub foreign: bool,
    /// A person has edited it, moved it or closed its pull request, which may call for work to be done again.
    pub meddled: bool,
    /// How often a person has done something that can renew its allowance.
    pub renewals: u32,
    /// Since when it has been in the role in which a person withdrew or blocked it.
    pub stopped_at: Option<Duration>,
    /// A holder wrote to it after it had lost the lease.
    pub written_late: bool,
}

impl World {
    pub fn file(&mut self, id: ItemId, role: Role, by: Person) -> &mut Entry {
        let (at, temper) = (self.time(), Temper::pick(self));
        let item = Item {
            body: "Accountants export their invoices.".into(),
            created: Some(at),
            revision: "0".into(),
            ..Item::new(id.clone(), format!("Do {id}"), role)
        };
        let history = History { role_change: Some(Change { at, by }), filed_in_role: true, ..History::default() };
        let (prd, blockers, closed_at, key, foreign, meddled, renewals, stopped_at, written_late) = Default::default();
        let entry = Entry {
            item,
            prd,
            history,
            blockers,
            closed_at,
            key,
            temper,
            foreign,
            meddled,
            renewals,
            stopped_at,
            written_late,
        };
        self.items.entry(id).or_insert(entry)
    }

    pub fn entry(&mut self, id: &ItemId) -> &mut Entry {
        self.items.get_mut(id).unwrap()
    }

    pub fn give_role(&mut self, id: &ItemId, role: Role, by: Person) {
        let (at, in_file, revision) = (self.time(), self.capabilities.derives_role, self.next().to_string());
        let entry = self.entry(id);
        entry.closed_at = matches!(role, Role::Closed | Role::Dropped).then_some(at);
        if in_file && entry.prd.is_none() {
            entry.item.revision = revision;
        }
        entry.history.had_role |= entry.item.role != Role::Other;
        (entry.item.role, entry.item.updated, entry.stopped_at) = (role, Some(at), None);
        (entry.history.role_change, entry.history.filed_in_role) = (Some(Change { at, by }), false);
    }

    pub fn give_prd_role(&mut self, role: PrdRole, by: Person) {
        self.give_role(&prd_id(), Role::Other, by);
        self.entry(&prd_id()).prd = Some(role);
    }

    pub fn comment(&mut self, id: &ItemId, author: Person, body: &str) {
        let comment =
            Comment { id: self.next().to_string(), author, body: body.into(), created: self.time(), edited: None };
        self.entry(id).history.comments.push(comment);
    }

    fn put_note(&mut self, id: &ItemId, text: &str, replace: Option<&str>) {
        let at = self.time();
        match self.entry(id).history.comments.iter_mut().find(|comment| Some(&*comment.id) == replace) {
            Some(comment) => (comment.body, comment.edited) = (text.into(), Some(at)),
            None => {
                self.check_note(id, text);
                self.comment(id, us(), text);
            }
        }
    }

    fn tickets(&self) -> impl Iterator<Item = &Entry> {
        self.items.values().filter(|entry| entry.prd.is_none())
    }

    fn prd(&self) -> Option<Prd> {
        let Entry { item, prd, .. } = self.items.get(&prd_id())?;
        let Item { id, title, location, created, updated, labels, assignees, .. } = item.clone();
        Some(Prd { id, title, location, role: (*prd)?, created, updated, labels, assignees })
    }
}

fn relative(entry: &Entry) -> Relative {
    Relative { id: entry.item.id.clone(), role: Ok(entry.item.role.clone()), closed_at: entry.closed_at }
}

impl Tracker for Process {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn preflight(&self, _: &[Role]) -> Result<()> {
        self.request(|_| ())
    }

    fn account(&self) -> Result<Option<String>> {
        Ok(Some(ACCOUNT.into()))
    }

    fn list(&self, roles: &[Role]) -> Result<Listing> {
        self.request(|world| {
            let items = world.tickets().map(|entry| &entry.item).filter(|item| roles.contains(&item.role));
            Listing { items: items.cloned().collect(), problems: vec![] }
        })
    }

    fn get(&self, id: &ItemId) -> Result<Option<Item>> {
        self.request(|world| world.items.get(id).map(|entry| entry.item.clone()))
    }

    fn blockers(&self, item: &Item) -> Result<Vec<Relative>> {
        self.read_cached(|world| world.items[&item.id].blockers.iter().map(|id| relative(&world.items[id])).collect())
    }

    fn children(&self, item: &Item) -> Result<Vec<Relative>> {
        self.read_cached(|world| {
            world.tickets().filter(|entry| entry.item.parent.as_ref() == Some(&item.id)).map(relative).collect()
        })
    }

    fn history(&self, item: &Item) -> Result<History> {
        self.read_cached(|world| world.items[&item.id].history.clone())
    }

    fn labels(&self) -> Result<Vec<String>> {
        Ok(vec![])
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: &Role) -> Result<()> {
        self.write(Some(held), id, role.as_str(), |world| {
            let role = if *role == Role::Review { Role::Claimed } else { role.clone() };
            let present = &world.items[id].item.role;
            // A label does not reopen what is closed.
            if *present != role && !(matches!(role, Role::Done(_)) && matches!(present, Role::Closed | Role::Dropped)) {
                world.check_role(self, id, &role);
                world.give_role(id, role, us());
            } else if role == Role::Blocked {
                world.note_own_block(self, id);
            }
        })
    }

    fn relabel(&self, _: &Held, _: &ItemId, _: &[String], _: &[String]) -> Result<()> {
        unreachable!("there is one repository")
    }

    fn link(&self, _: &Held, _: &ItemId, _: &ItemId) -> Result<()> {
        unreachable!("there is one repository")
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.write(Some(held), id, "note", |world| world.put_note(id, text, replace))
    }

    fn close(&self, held: &Held, id: &ItemId, _: &str) -> Result<()> {
        self.write(Some(held), id, "close", |world| {
            if world.items[id].closed_at.is_none() {
                world.check_role(self, id, &Role::Closed);
                world.give_role(id, Role::Closed, us());
            }
        })
    }

    fn find(&self, key: &str) -> Result<Option<Item>> {
        self.request(|world| {
            world.tickets().find(|entry| entry.key.as_deref() == Some(key)).map(|entry| entry.item.clone())
        })
    }

    fn create(&self, _: &Held, new: &NewItem) -> Result<Item> {
        if let Some(item) = Tracker::find(self, new.key.as_deref().unwrap())? {
            return Ok(item);
        }
        self.write(None, &prd_id(), &format!("create {}", new.title), |world| {
            world.check_ticket(&new.title);
            let id = ItemId::new(&format!("N-{}", world.next())).unwrap();
            let entry = world.file(id, if new.ready { Role::Ready } else { Role::Other }, us());
            let NewItem { key, title, kind, parent, blockers, .. } = new.clone();
            (entry.key, entry.blockers, entry.item.title, entry.item.kind, entry.item.parent) =
                (key, blockers, title, kind, parent);
            entry.item.clone()
        })
    }
}

impl PrdSource for Process {
    fn preflight(&self, _: &[PrdRole]) -> Result<()> {
        self.request(|_| ())
    }

    fn account(&self) -> Result<Option<String>> {
        Ok(Some(ACCOUNT.into()))
    }

    fn identify(&self, text: &str) -> Option<ItemId> {
        Some(prd_id()).filter(|id| id.as_str() == text)
    }

    fn list(&self, roles: &[PrdRole]) -> Result<(Vec<Prd>, Vec<Problem>)> {
        self.request(|world| (Vec::from_iter(world.prd().filter(|prd| roles.contains(&prd.role))), vec![]))
    }

    fn get(&self, _: &ItemId) -> Result<Option<Prd>> {
        self.request(World::prd)
    }

    fn document(&self, prd: &Prd) -> Result<Document> {
        self.read_cached(|world| Document { markdown: world.items[&prd.id].item.body.clone(), cut_short: None })
    }

    fn history(&self, prd: &Prd) -> Result<History> {
        self.read_cached(|world| world.items[&prd.id].history.clone())
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: PrdRole) -> Result<()> {
        self.write(Some(held), id, role.as_str(), |world| {
            world.check_role(self, id, &Role::Claimed);
            world.give_prd_role(role, us());
        })
    }

    fn ask(&self, held: &Held, id: &ItemId, _: Option<&str>, text: &str) -> Result<()> {
        PrdSource::put_note(self, held, id, text, None)
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        Tracker::put_note(self, held, id, text, replace)
    }

    fn replace_section(&self, held: &Held, id: &ItemId, heading: &str, markdown: &str) -> Result<()> {
        self.write(Some(held), id, "the list of tickets", |world| {
            let body = &mut world.entry(id).item.body;
            *body = prd::with_section(body, heading, markdown);
        })
    }

    fn find(&self, _: &str) -> Result<Vec<Prd>> {
        unreachable!("`run` does no research")
    }

    fn create(&self, _: &Held, _: &NewPrd) -> Result<Prd> {
        unreachable!("`run` does no research")
    }
}
