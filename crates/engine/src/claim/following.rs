//! Following what people do to the item while it is held.

use std::sync::Arc;

use shiftwork_core::item::Item;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Facts, Start, instructions, ownership};
use shiftwork_core::{Result, wording};
use shiftwork_lease::Event;

use super::keepers::BLOCKED;
use super::{Claim, Flow, Halt, Stop};

impl Claim<'_> {
    /// The facts as the tracker has them now, and as of the last sync. A trusted edit becomes the claim's item.
    pub fn follow_item(&self) -> Result<Facts> {
        let tracker = &self.engine.ports.tracker;
        let known = self.item()?;
        // The text comes first, so that the history which vouches for it is at least as new.
        let present = tracker.get(self.id())?.filter(|item| item.revision != known.revision);
        if self.engine.capabilities().takes_comments {
            tracker.refresh()?;
        }
        let mut facts = self.facts_now();
        if let Some(present) = present.filter(|item| instructions::text_id(item) != instructions::text_id(&known)) {
            let item = Item { id: self.id().clone(), ..present };
            facts.item = Some(item.clone());
            let before = self.facts.history.as_deref();
            let capabilities = self.engine.capabilities();
            // The status of a task file counts only until its version is on record, so recording it would lift a block.
            if capabilities.derives_role && facts.role(capabilities) == Role::Blocked {
                self.halt.lock().get_or_insert(Halt::Overtaken(BLOCKED));
                facts.item = Some(Item::clone(&known));
            } else if self
                .survey
                .apply(&mut facts, |facts, policy| instructions::may_follow_edit(facts, policy, before))?
            {
                self.held.record(Event::Edited { revision: item.revision.clone(), text: instructions::text_id(&item) });
                *self.item.lock() = Some(Arc::new(item));
            } else {
                facts.item = Some(Item::clone(&known));
            }
        }
        self.survey.apply(&mut facts, instructions::all)?;
        Ok(facts)
    }

    /// Stops work that would end in a second pull request for the item.
    pub fn check_for_others_pull(&self, facts: &mut Facts) -> Flow<()> {
        facts.pull = self.facts.pull.clone().filter(|_| self.held.lease().pr_number.is_some()).or(Some(None));
        facts.open_pulls = Some(self.survey.open_pulls_now(facts)?);
        match self.survey.apply(facts, |facts, policy| ownership::has_others_pull(facts, policy, Start::Ready))? {
            Some(_) => Err(Stop::Halt(Halt::Overtaken(wording::OTHERS_PULL))),
            None => Ok(()),
        }
    }
}
