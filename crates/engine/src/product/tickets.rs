//! Writing a plan's tickets. Each has a key, so the writing can be cut short anywhere and begun again.

use shiftwork_core::Result;
use shiftwork_core::item::{Item, NewItem};
use shiftwork_core::plan::{Plan, Setting};
use shiftwork_core::prompt::{self, Data};
use shiftwork_core::role::{Role, same_name};
use shiftwork_lease::ledger::Ticket;
use shiftwork_lease::{Event, ItemId};

use crate::tenure::{Flow, Tenure};

impl Tenure<'_> {
    pub(super) fn tickets(&self) -> Result<Vec<Ticket>> {
        self.survey.recorded_tickets(&self.facts.subject, Some(&self.recall()))
    }

    /// Creates the item, and binds `key` to it in the ledger.
    pub(super) fn file(&self, key: &str, parent: Option<String>, new: &NewItem) -> Result<Item> {
        self.held.confirm()?;
        let new = NewItem { title: self.tidy(&new.title), body: self.tidy(&new.body), ..new.clone() };
        let item = self.engine.ports.tracker.create(&new)?;
        self.stage(&format!("wrote {}: {}", item.id, item.title));
        let (id, location, kind) = (item.id.clone(), item.location.clone(), new.kind.unwrap_or_default());
        self.held.record(Event::Ticket(Ticket {
            key: key.into(),
            id,
            title: new.title,
            kind,
            location,
            parent,
            released: new.ready,
        }));
        Ok(item)
    }

    pub(super) fn write_tickets(&self, plan: &Plan, setting: &Setting<'_>) -> Flow<()> {
        let mut bound: Vec<(&str, ItemId)> = vec![];
        let to_write: Vec<_> =
            plan.in_writing_order().into_iter().filter(|draft| !setting.is_written(&draft.key)).collect();
        for ticket in setting.existing {
            // A ticket that a person deleted is not made again, and cannot be linked to.
            let linked =
                to_write.iter().any(|draft| draft.parent.iter().chain(&draft.blocked_by).any(|key| *key == ticket.key));
            if linked && self.engine.ports.tracker.get(&ticket.id)?.is_some() {
                bound.push((&ticket.key, ticket.id.clone()));
            }
        }
        for draft in to_write {
            self.go_on()?;
            let id_of = |key: &String| bound.iter().find(|(known, _)| known == key).map(|(_, id)| id.clone());
            let (parent, blockers) =
                (draft.parent.as_ref().and_then(id_of), draft.blocked_by.iter().filter_map(id_of).collect());
            let item =
                self.file(&draft.key, draft.parent.clone(), &NewItem { parent, blockers, ..setting.new_item(draft) })?;
            bound.push((&draft.key, item.id));
        }
        Ok(())
    }

    /// Each leaf is made ready once. Whatever a person has done with it since then stands.
    pub(super) fn release_leaves(&self) -> Result<()> {
        let (tracker, containers) = (&self.engine.ports.tracker, &self.engine.config().intake.container_types);
        let is_leaf = |ticket: &Ticket| {
            !matches!(&*ticket.kind, "Epic" | "Story") && !containers.iter().any(|kind| same_name(kind, &ticket.kind))
        };
        for ticket in self.tickets()?.into_iter().filter(|ticket| is_leaf(ticket) && !ticket.released) {
            if tracker.get(&ticket.id)?.is_some_and(|item| item.role == Role::Other) {
                tracker.release(self.held.confirm()?, &ticket.id)?;
            }
            self.held.record(Event::Ticket(Ticket { released: true, ..ticket }));
        }
        Ok(())
    }

    /// The tickets as the tracker has them now.
    pub(super) fn show_tickets(&self, tickets: &[Ticket]) -> Result<Vec<Data>> {
        let show = |ticket: &Ticket| {
            let item = self.engine.ports.tracker.get(&ticket.id)?;
            let state = item
                .as_ref()
                .map_or("deleted".into(), |item| self.survey.counted_role(&item.id, item.role.clone()).to_string());
            let parent = ticket.parent.as_ref().map(|key| format!(", parent {key}")).unwrap_or_default();
            let text =
                item.map_or_else(|| format!("# {}", ticket.title), |item| format!("# {}\n\n{}", item.title, item.body));
            Ok(prompt::data(
                &format!("key {}, type {}{parent}, {} is {state}", ticket.key, ticket.kind, ticket.id),
                &text,
            ))
        };
        tickets.iter().map(show).collect()
    }
}
