//! `tell`: a person's words for the agent. They wait in a mark, because only its holder may write an item's lease.

use shiftwork_core::input::Limit;
use shiftwork_core::rules::{Step, Verdict};
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::ledger::Told;
use shiftwork_lease::{Event, ItemId, Subject, refs};

use crate::Engine;
use crate::operation::subject;

const TOLD: &str = "told";
const MAX_TOLD: usize = 100;

impl Engine {
    fn told_mark(&self, id: &ItemId) -> Result<Subject> {
        subject(TOLD, &fingerprint([&self.settings.repo, &id.as_str().to_lowercase()]))
    }

    pub(crate) fn is_nothing_told(&self) -> bool {
        self.ports.store.list(&format!("{}{TOLD}/", refs::OPS)).is_empty()
    }

    /// Oldest first.
    pub(crate) fn told(&self, id: &ItemId) -> Result<Vec<Told>> {
        let mark = self.told_mark(id)?;
        // The search for a lease that does not exist goes through all of them.
        let record = self.tip(&mark.live_ref()).map(|_| self.ports.leases.get(&mark)).transpose()?.flatten();
        let entries = record.iter().flat_map(|record| record.ledger.entries());
        Ok(entries
            .filter_map(|entry| if let Event::Told(told) = &entry.event { Some(told.clone()) } else { None })
            .collect())
    }

    /// Returns the id that the item's lease has.
    pub fn tell(&self, id: &ItemId, by: &str, text: &str) -> Result<ItemId> {
        if text.trim().is_empty() {
            return Err(Error::misconfigured("there is nothing to tell").hint("Say what the agent should know or do."));
        }
        Limit::Text.check("the text", text.len())?;
        let survey = self.look()?;
        let judged = survey.judge(survey.read(id, false)?)?;
        let id = &judged.facts.id;
        let role = judged.facts.role(self.capabilities());
        if let Verdict::Do(Step::CloseOut(pr)) = judged.verdict {
            return Err(Error::failed(format!("pull request {pr} of {id} is merged, so no agent would hear it"))
                .hint("`shiftwork add` files a task for whatever is left to do."));
        } else if !role.is_working() {
            return Err(Error::failed(format!("{id} is {role}, so no agent would hear it")).hint(format!(
                "Put it in the item's text. `{}` says what moves the item.",
                wording::command("why", id)
            )));
        } else if self.told(id)?.len() >= MAX_TOLD {
            return Err(Error::failed(format!("{id} has been told {MAX_TOLD} things, which is the limit"))
                .hint("Put it in the item's text."));
        }
        if !self.settings.dry_run {
            let text = self.settings.secrets.redact(text.trim());
            let told = Told { id: fingerprint([self.ports.clock.unique()]), by: by.into(), text };
            self.mark(&self.told_mark(id)?, || Some(Event::Told(told.clone())))?;
        }
        Ok(id.clone())
    }

    /// For an item that is over. Its ledger has what an agent got.
    pub(crate) fn forget_told(&self, id: &ItemId) -> Result<()> {
        let mark = self.told_mark(id)?;
        self.tip(&mark.live_ref()).map_or(Ok(()), |_| Ok(self.ports.leases.unmark(&mark)?))
    }
}
