//! `close`: a person drops an item for good.

use shiftwork_core::input::Limit;
use shiftwork_core::role::Role;
use shiftwork_core::rules::notes::NoteDraft;
use shiftwork_core::rules::{Step, Verdict};
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::ItemId;

use crate::Engine;
use crate::operation::Operation;

impl Engine {
    /// Its pull request is closed, and its work stays on its branch. Returns the id that its lease has.
    pub fn close(&self, id: &ItemId, by: &str, reason: &str) -> Result<ItemId> {
        Limit::Text.check("the reason", reason.len())?;
        let survey = self.look()?;
        let judged = survey.judge(survey.read(id, false)?)?;
        let facts = &judged.facts;
        let id = &facts.id;
        match (&judged.verdict, facts.role(self.capabilities())) {
            (Verdict::Do(Step::CloseOut(_)), _) | (_, Role::Closed | Role::Done(_)) => {
                return Err(Error::failed(format!("{id} is finished, so there is nothing to drop"))
                    .hint("To take its change back, revert it."));
            }
            _ if self.settings.dry_run => return Ok(id.clone()),
            (_, Role::Dropped) => {}
            _ => self.under_operation(Operation::Ready, facts.location(), |held| {
                let tracker = &self.ports.tracker;
                let note = self.settings.secrets.redact(&wording::dropped_note(by, reason.trim()));
                tracker.close_as_dropped(held.confirm()?, id, &note)?;
                let draft = NoteDraft::new(note.clone(), fingerprint([&note]));
                tracker.put_note(held.confirm()?, id, &draft.text(self.config().signature, facts.now), None)
            })?,
        }
        // A holder stops by itself, and any tick does what is left undone here.
        let survey = self.look()?;
        if let Verdict::Do(step @ (Step::Withdraw | Step::Discard)) = survey.judge(survey.read(id, false)?)?.verdict {
            self.carry_out((id, &facts.subject), &step, false).map(drop).or_else(|error| match error.marker() {
                Some(_) => Ok(()),
                None => Err(error),
            })?;
        }
        Ok(id.clone())
    }
}
