//! Checking a parent's own criteria once its children are done.

use shiftwork_core::job::Job;
use shiftwork_core::plan::{Audit, Question};
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Start, criteria};
use shiftwork_core::{Result, prompt, wording};
use shiftwork_lease::ledger::{Block, Cause};
use shiftwork_lease::{Event, Phase};

use super::Outcome;
use crate::claim::{ClaimOptions, LockedItem, Stop};
use crate::product::ask_until_valid;
use crate::runs;

impl LockedItem<'_> {
    /// If every criterion is met, the item gets `role`, which its children call for.
    pub(super) fn audit(&self, start: Start, role: &Role) -> Result<Outcome> {
        let request = self.placed_claim(Phase::Working)?;
        let provisional = runs::reservation(self, Some(Job::Audit));
        self.hold(ClaimOptions { start: Some(start), provisional, ..ClaimOptions::new(request) }, |claim| {
            claim.announce()?;
            let item = claim.item()?;
            let unticked = criteria::unticked(&item.body, claim.facts.children.as_deref().unwrap_or_default());
            let listed =
                prompt::data("the task's criteria that are not ticked", &format!("- {}", unticked.join("\n- ")));
            let faults =
                |audit: &Audit| Ok(Vec::from_iter(audit.gaps.is_none().then(|| wording::NO_GAPS_GIVEN.into())));
            let audit = ask_until_valid(claim, Job::Audit, |context| context.criteria = Some(listed.clone()), faults)?;
            let gaps = audit.gaps.unwrap_or_default();
            claim.held.record(Event::Audited { gaps: gaps.iter().map(|gap| serde_json::json!(gap)).collect() });
            let questions: Vec<&Question> = gaps.iter().filter(|gap| !gap.options.is_empty()).collect();
            if !questions.is_empty() {
                return Err(Stop::Block(Block::new(Cause::Question, wording::unmet_criteria(&questions))));
            }
            if !gaps.is_empty() {
                claim.held.hand_back(&[])?;
                return Ok(Outcome::Audited { unmet: gaps.len() });
            }
            claim.held.heartbeat(&[])?;
            claim.check_for_people();
            claim.check_not_halted()?;
            claim.engine.give_rolled_up_role(&claim.held, claim.id(), role)?;
            claim.held.record(Event::Closed { pr: None, head: None, note: wording::ROLLED_UP.into() });
            claim.archive(&[])?;
            Ok(Outcome::RolledUp(role.clone()))
        })
    }
}
