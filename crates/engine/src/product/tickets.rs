//! Writing a plan's tickets. Each has a key, so the writing can be cut short anywhere and begun again.

use shiftwork_core::Result;
use shiftwork_core::item::{Item, NewItem};
use shiftwork_core::plan::{Plan, PlanContext};
use shiftwork_core::prompt::{self, Data};
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::rules::prd;
use shiftwork_lease::ledger::Ticket;
use shiftwork_lease::{Event, ItemId};

use super::facts::LISTED;
use crate::claim::{Claim, Flow};

pub(super) fn recorded_tickets(claim: &Claim<'_>) -> Result<Vec<Ticket>> {
    claim.survey.recorded_tickets(&claim.facts.subject, Some(&claim.summary()))
}

/// Creates the item, and binds `key` to it in the ledger.
pub(super) fn file_item(claim: &Claim<'_>, key: &str, parent: Option<String>, new: &NewItem) -> Result<Item> {
    let new = NewItem { title: claim.sanitize(&new.title), body: claim.sanitize(&new.body), ..new.clone() };
    let item = claim.engine.ports.tracker.create(claim.held.confirm()?, &new)?;
    claim.stage(&format!("wrote {}: {}", item.id, item.title));
    bind(claim, key, parent, &item, new.kind.unwrap_or_default(), new.ready);
    Ok(item)
}

fn bind(claim: &Claim<'_>, key: &str, parent: Option<String>, item: &Item, kind: String, released: bool) {
    let Item { id, title, location, .. } = item.clone();
    claim.held.record(Event::Ticket(Ticket {
        key: key.into(),
        id,
        title,
        kind,
        location,
        parent,
        released,
        shelved: false,
    }));
}

/// The same on every machine, and for no other PRD.
pub(super) fn prd_identity(claim: &Claim<'_>) -> String {
    format!(
        "{} {}",
        claim.engine.config().source.map_or("", |kind| kind.as_str()),
        claim.facts.subject.id().as_str().to_lowercase()
    )
}

/// Before a plan is given up: binds the tickets that a holder created for it and did not live to record.
pub(crate) fn recover_tickets(claim: &Claim<'_>) -> Result<()> {
    let Some(plan) = claim.summary().plan.and_then(|saved| serde_json::from_value::<Plan>(saved.plan).ok()) else {
        return Ok(());
    };
    let known = recorded_tickets(claim)?;
    for draft in plan.in_writing_order().into_iter().filter(|draft| !known.iter().any(|ticket| ticket.key == draft.key))
    {
        // They are written in this order, so none comes after one that is missing.
        let Some(item) = claim.engine.ports.tracker.find(&draft.tracker_key(&prd_identity(claim)))? else { break };
        bind(claim, &draft.key, draft.parent.clone(), &item, draft.kind.as_str().into(), false);
    }
    Ok(())
}

/// The tickets that count under `plan`. A draft that it leaves out is shelved, and one that it takes up again is not.
pub(super) fn tickets_of(claim: &Claim<'_>, plan: &Plan) -> Result<Vec<Ticket>> {
    let mut wanted = vec![];
    for ticket in recorded_tickets(claim)? {
        let is_leaf = !matches!(&*ticket.kind, "Epic" | "Story");
        let shelved = is_leaf && !ticket.released && !plan.tickets.iter().any(|draft| draft.key == ticket.key);
        if shelved != ticket.shelved {
            claim.held.record(Event::Ticket(Ticket { shelved, ..ticket.clone() }));
        }
        wanted.extend((!shelved).then_some(Ticket { shelved, ..ticket }));
    }
    Ok(wanted)
}

pub(super) fn write_tickets(claim: &Claim<'_>, plan: &Plan, setting: &PlanContext<'_>) -> Flow<()> {
    let mut bound: Vec<(&str, ItemId)> = vec![];
    let to_write: Vec<_> =
        plan.in_writing_order().into_iter().filter(|draft| !setting.is_written(&draft.key)).collect();
    for ticket in setting.existing {
        // A ticket that a person deleted is not made again, and cannot be linked to.
        let linked =
            to_write.iter().any(|draft| draft.parent.iter().chain(&draft.blocked_by).any(|key| *key == ticket.key));
        if linked && claim.engine.ports.tracker.get(&ticket.id)?.is_some() {
            bound.push((&ticket.key, ticket.id.clone()));
        }
    }
    for draft in to_write {
        claim.check_not_halted()?;
        let id_of = |key: &String| bound.iter().find(|(known, _)| known == key).map(|(_, id)| id.clone());
        let parent = draft.parent.as_ref().and_then(id_of);
        let blockers = draft.blocked_by.iter().filter_map(id_of).collect();
        let item = file_item(
            claim,
            &draft.key,
            draft.parent.clone(),
            &NewItem { parent, blockers, ..setting.new_item(draft) },
        )?;
        bound.push((&draft.key, item.id));
    }
    Ok(())
}

/// Each leaf is made ready once. Whatever a person has done with it since then stands.
pub(super) fn release_leaves(claim: &Claim<'_>) -> Result<()> {
    let tracker = &claim.engine.ports.tracker;
    let containers = &claim.engine.config().intake.container_types;
    let is_leaf = |ticket: &Ticket| {
        !matches!(&*ticket.kind, "Epic" | "Story") && !containers.iter().any(|kind| same_name(kind, &ticket.kind))
    };
    for ticket in
        recorded_tickets(claim)?.into_iter().filter(|ticket| is_leaf(ticket) && !ticket.released && !ticket.shelved)
    {
        if let Some(item) = tracker.get(&ticket.id)?.filter(|item| item.role == Role::Other) {
            // An earlier holder may have made it ready, and not lived to record that.
            if tracker.history(&item)?.had_role {
                claim.engine.warn(Some(&item.id), "it stays a draft, because a person moved it back to draft");
            } else {
                tracker.release(claim.held.confirm()?, &ticket.id)?;
            }
        }
        claim.held.record(Event::Ticket(Ticket { released: true, ..ticket }));
    }
    Ok(())
}

/// The tickets as the tracker has them now.
pub(super) fn show_tickets(claim: &Claim<'_>, tickets: &[Ticket]) -> Result<Vec<Data>> {
    let show = |ticket: &Ticket| {
        let item = claim.engine.ports.tracker.get(&ticket.id)?;
        let state = item
            .as_ref()
            .map_or("deleted".into(), |item| claim.survey.counted_role(&item.id, item.role.clone()).to_string());
        let parent = ticket.parent.as_ref().map(|key| format!(", parent {key}")).unwrap_or_default();
        let vouched = |item: &Item| -> Result<bool> {
            Ok(!ticket.key.starts_with(LISTED)
                || prd::is_vouched_for(&claim.engine.ports.tracker.history(item)?, &claim.survey.policy()))
        };
        let text = match item {
            Some(item) if vouched(&item)? => format!("# {}\n\n{}", item.title, item.body),
            Some(_) => "Its text is left out, since nobody trusted has vouched for it.".into(),
            None => format!("# {}", ticket.title),
        };
        Ok(prompt::data(&format!("key {}, type {}{parent}, {} is {state}", ticket.key, ticket.kind, ticket.id), &text))
    };
    tickets.iter().map(show).collect()
}
