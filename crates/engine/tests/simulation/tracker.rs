//! The tracker, and the source of PRDs.

use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::item::{Change, Comment, History, Item, Listing, NewItem, Person, Problem, Relative};
use shiftwork_core::ports::{Capabilities, PrdSource, Tracker};
use shiftwork_core::prd::{self, Document, NewPrd, Prd, PrdRole};
use shiftwork_core::role::Role;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_lease::{Held, ItemId, Phase, Subject};

use crate::agent::Difficulty;
use crate::coverage::rare;
use crate::git::Commit;
use crate::vendor::{ACCOUNT, Write, us};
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
    pub difficulty: Difficulty,
    /// Nobody trusted has queued it for Shiftwork.
    pub foreign: bool,
    /// It has come back from a withdrawal, or been made ready by a late write, since its work was last delivered.
    pub requeued: bool,
    /// A person has changed it while its work was yet to be delivered.
    pub edited_before_delivery: bool,
    /// A person has dropped it at some time, which frees the items that wait for it.
    pub was_dropped: bool,
    /// A person has taken it out of the queue at some time, which ends its ledger.
    pub was_withdrawn: bool,
    /// How often a person, or a late write that queued it again, has done something that can renew its allowance.
    pub renewals: u32,
    /// Since when it has been in the role in which a person withdrew or blocked it.
    pub stopped_at: Option<Duration>,
    /// A late write put it in a working role after its close-out, and no person has acted on it since.
    pub reopened: bool,
    /// Its done role came from a late write or, for a parent, from a roll-up that no close-out would try again.
    pub done_unattended: bool,
    /// When a colleague assigned it to themselves, unless a person has handed it back since.
    pub assigned_at: Option<Duration>,
    /// Each rule that a person has added to its text, and when.
    pub edits: Vec<(Duration, String)>,
}

impl Entry {
    pub fn is_parent(&self) -> bool {
        self.item.kind.as_deref() == Some("Epic")
    }
}

impl World {
    pub fn file(&mut self, id: ItemId, role: Role, by: Person) -> &mut Entry {
        let at = self.time();
        let item = Item {
            body: "Accountants export their invoices.".into(),
            created: Some(at),
            revision: "0".into(),
            ..Item::new(id.clone(), format!("Do {id}"), role)
        };
        let entry = Entry {
            item,
            prd: None,
            history: History { role_change: Some(Change { at, by }), filed_in_role: true, ..History::default() },
            blockers: vec![],
            closed_at: None,
            key: None,
            difficulty: Difficulty::pick(self),
            foreign: false,
            requeued: false,
            edited_before_delivery: false,
            was_dropped: false,
            was_withdrawn: false,
            renewals: 0,
            stopped_at: None,
            reopened: false,
            done_unattended: false,
            assigned_at: None,
            edits: vec![],
        };
        self.items.entry(id).or_insert(entry)
    }

    pub fn children_of<'w>(&'w self, id: &'w ItemId) -> impl Iterator<Item = &'w Entry> {
        self.tickets().filter(move |entry| entry.item.parent.as_ref() == Some(id))
    }

    pub fn entry(&mut self, id: &ItemId) -> &mut Entry {
        self.items.get_mut(id).unwrap()
    }

    pub fn give_role(&mut self, id: &ItemId, role: Role, by: Person) {
        let at = self.time();
        let is_file = self.capabilities.derives_role && *id != prd_id();
        let revision = self.next().to_string();
        let entry = self.entry(id);
        if is_file {
            entry.item.revision = revision;
        }
        entry.requeued |= entry.stopped_at.is_some() && !entry.item.role.is_working() && role.is_working();
        entry.closed_at = role.is_over().then_some(at);
        entry.stopped_at = None;
        entry.reopened = false;
        entry.done_unattended = false;
        entry.history.had_role |= entry.item.role != Role::Other;
        entry.history.role_change = Some(Change { at, by });
        entry.history.filed_in_role = false;
        entry.item.role = role;
        entry.item.updated = Some(at);
    }

    /// Applies Shiftwork's write of `role`, which is `goal` or a state on the way to it.
    pub fn write_role(&mut self, process: &Process, id: &ItemId, role: Role, goal: &Role) {
        let entry = &self.items[id];
        if entry.item.role == role {
            if role == Role::Blocked {
                self.record_own_block(process, id);
            }
            return;
        }
        let was_finished = entry.reopened || matches!(entry.item.role, Role::Closed | Role::Done(_));
        let was_closed_out = was_finished && !entry.is_parent() && !self.has_unclosed_lease(id);
        let queues_again = self.record.write_is_late && role == Role::Ready;
        let reopens = self.record.write_is_late && was_closed_out && role.is_working() && !queues_again;
        let is_unattended = self.record.write_is_late || (entry.is_parent() && self.pending_close_out(id).is_none());
        let done_unattended = is_unattended && matches!(role, Role::Done(_));
        let blocks_again = self.record.write_is_late && role == Role::Blocked;
        self.check_role(process, id, &role, goal);
        self.entry(id).renewals += u32::from(blocks_again);
        self.give_role(id, role, us());
        self.entry(id).done_unattended = done_unattended;
        if queues_again {
            self.entry(id).requeued = true;
            self.entry(id).renewals += 1;
        }
        if reopens {
            self.entry(id).reopened = true;
            self.count(rare::ROLE_AFTER_CLOSE_OUT);
        }
    }

    /// The lease of a child of `parent` that is merged, and not yet archived.
    pub fn pending_close_out<'w>(&'w self, parent: &'w ItemId) -> Option<&'w Commit> {
        let mut merged = self.children_of(parent).filter(|child| self.is_merged(&child.item.id));
        merged.find_map(|child| self.lease_tip(&child.item.id))
    }

    fn has_unclosed_lease(&self, id: &ItemId) -> bool {
        self.lease_tip(id).and_then(|tip| tip.lease.as_ref()).is_some_and(|lease| lease.phase != Phase::Closing)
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
            Some(comment) => {
                comment.body = text.into();
                comment.edited = Some(at);
            }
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

impl Process {
    fn count_stale_blockers(&self, id: &ItemId) {
        let mut world = self.world();
        let is_stale = |blocker: &ItemId| {
            let is_done_early = matches!(world.items[blocker].item.role, Role::Done(_)) && !world.has_merge(blocker);
            let knows_why = || {
                let seen = self.view.lock().get(&Subject::from(blocker).live_ref()).cloned();
                seen.is_some_and(|tip| LedgerSummary::of(&world.remote.commit(&tip).ledger()).done_early.is_some())
            };
            is_done_early && !knows_why()
        };
        let is_about_to_start = world.machines[self.machine].disk.locks.contains_key(id);
        if is_about_to_start && world.items[id].blockers.iter().any(is_stale) {
            world.count(rare::STALE_EARLY_DONE);
        }
    }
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
        if self.world().aim_before_blockers(self, &item.id) {
            self.delay();
        }
        self.count_stale_blockers(&item.id);
        self.read_cached(|world| world.items[&item.id].blockers.iter().map(|id| relative(&world.items[id])).collect())
    }

    fn children(&self, item: &Item) -> Result<Vec<Relative>> {
        self.read_cached(|world| world.children_of(&item.id).map(relative).collect())
    }

    fn history(&self, item: &Item) -> Result<History> {
        self.read_cached(|world| world.items[&item.id].history.clone())
    }

    fn labels(&self) -> Result<Vec<String>> {
        Ok(vec![])
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: &Role) -> Result<()> {
        let workflow = self.world().workflow;
        if let Some(workflow) = workflow {
            return self.set_state(workflow, held, id, role);
        }
        let role = if *role == Role::Review { Role::Claimed } else { role.clone() };
        self.write(held, id, Write::Role(role.clone()), |world| {
            // A done label does not reopen what is closed.
            if !(matches!(role, Role::Done(_)) && world.items[id].item.role.is_over()) {
                world.write_role(self, id, role.clone(), &role);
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
        let is_courtesy = text.contains("] Status:") && !text.contains(" is merged") && !text.contains("Merged into");
        self.write(held, id, if is_courtesy { Write::Status } else { Write::Note }, |world| {
            world.put_note(id, text, replace)
        })
    }

    fn close(&self, held: &Held, id: &ItemId, _: &str) -> Result<()> {
        let workflow = self.world().workflow;
        if let Some(workflow) = workflow {
            return self.set_state(workflow, held, id, &Role::Closed);
        }
        self.write(held, id, Write::Role(Role::Closed), |world| {
            if !world.items[id].item.role.is_over() {
                world.write_role(self, id, Role::Closed, &Role::Closed);
            }
        })
    }

    fn close_as_dropped(&self, _: &Held, _: &ItemId, _: &str) -> Result<()> {
        unreachable!("people drop items in the tracker")
    }

    fn find(&self, key: &str) -> Result<Option<Item>> {
        self.request(|world| {
            world.tickets().find(|entry| entry.key.as_deref() == Some(key)).map(|entry| entry.item.clone())
        })
    }

    fn create(&self, held: &Held, new: &NewItem) -> Result<Item> {
        if let Some(item) = Tracker::find(self, new.key.as_deref().unwrap())? {
            return Ok(item);
        }
        self.write(held.confirm()?, &prd_id(), Write::Ticket, |world| {
            world.check_ticket(&new.title);
            let id = ItemId::new(&format!("N-{}", world.next())).unwrap();
            let entry = world.file(id, if new.ready { Role::Ready } else { Role::Other }, us());
            entry.key = new.key.clone();
            entry.blockers = new.blockers.clone();
            entry.item.title = new.title.clone();
            entry.item.kind = new.kind.clone();
            entry.item.parent = new.parent.clone();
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
        self.write(held, id, Write::PrdRole(role), |world| {
            world.check_prd_role(self, role);
            let was_ticketed = matches!(world.items[id].prd, Some(PrdRole::Ticketed | PrdRole::Shipped));
            if world.record.write_is_late && was_ticketed && role == PrdRole::InReview {
                world.entry(id).renewals += 1;
            }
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
        self.write(held, id, Write::Body, |world| {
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
