//! Moving a merged item on, once its change has reached a later environment.

use shiftwork_core::role::Role;
use shiftwork_core::rules::Environment;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::Event;

use super::Outcome;
use crate::claim::LockedItem;
use crate::operation::Operation;

impl LockedItem<'_> {
    /// The archive is written last. Until then the step is due again, and finishes whatever was cut short.
    pub(super) fn promote(&self, to: &Environment) -> Result<Outcome> {
        let engine = self.engine();
        let ports = &engine.ports;
        let facts = &self.judged.facts;
        let judged_archive = engine.tip(&facts.subject.archive_ref());
        engine.under_operation(Operation::RollUp, facts.location(), |held| {
            ports.store.sync()?;
            ports.tracker.refresh()?;
            let record =
                ports.leases.archived(&facts.subject)?.filter(|record| Some(&record.tip) == judged_archive.as_ref());
            let item =
                ports.tracker.get(&facts.id)?.filter(|item| facts.item.as_ref().is_some_and(|it| it.role == item.role));
            let (Some(record), Some(item)) = (record, item) else { return Ok(Outcome::Changed) };
            let summary = LedgerSummary::of(&record.ledger);
            let number = summary.closed_by.ok_or_else(|| Error::not_found(wording::PULL_GONE))?;
            let name = ports.forge.snapshot(number)?.map_or_else(|| format!("#{number}"), |pull| pull.name());
            let note = wording::promoted(&name, to);
            engine.put_status(held, &item, &note)?;
            ports.tracker.set_role(held.confirm()?, &facts.id, &Role::Done(to.role.clone()))?;
            if engine.capabilities().names.done.is_terminal(&to.role) {
                ports.tracker.close(held.confirm()?, &facts.id, &note)?;
            }
            if let Err(error) = engine.roll_up_parents(&item) {
                engine.warn(Some(&facts.id), &format!("its parent was not rolled up: {error}"));
            }
            let promoted = Event::Promoted { role: to.role.clone(), branch: to.branch.clone() };
            ports.leases.amend_archive(&record, promoted)?;
            Ok(Outcome::Promoted(to.clone()))
        })
    }
}
