//! Before any code: the plan that an item with the label `plan-first` must have answered.

use shiftwork_core::change::Setback;
use shiftwork_core::job::{Job, ProposalAnswer};
use shiftwork_core::rules::instructions;
use shiftwork_core::rules::proposal::{self, Due};
use shiftwork_core::wording;
use shiftwork_lease::Event;
use shiftwork_lease::ledger::{Block, Cause, RunOutcome};

use crate::claim::{Claim, Flow, Stop};
use crate::runs::{Report, ask_in_scratch};

impl Report for ProposalAnswer {
    fn report(&mut self, said: &str) -> (RunOutcome, String) {
        let given = [self.plan.take(), self.question.take(), self.summary.take(), Some(said.into())];
        self.plan = given.into_iter().flatten().find(|text| !text.trim().is_empty());
        (RunOutcome::Asked, self.plan.clone().unwrap_or_default())
    }
}

/// The plan is made in a throwaway worktree, so an agent that codes all the same has changed nothing.
pub(super) fn require_answered_plan(claim: &Claim<'_>) -> Flow<()> {
    loop {
        let item = claim.item()?;
        match proposal::due(&item, &claim.summary()) {
            Due::Code => return Ok(()),
            Due::Ask(plan) => return Err(Stop::Block(Block::new(Cause::Question, wording::plan_question(&plan)))),
            Due::Propose => match ask_in_scratch::<ProposalAnswer>(claim, Job::Propose, None, |_| {})? {
                Ok(ProposalAnswer { plan: Some(plan), .. }) => {
                    let plan = wording::agent_text(&claim.sanitize(&plan));
                    claim.held.record(Event::Proposed { plan, text: instructions::text_id(&item) });
                }
                Ok(_) => claim.fail(&Setback::new(wording::NO_PLAN))?,
                Err(setback) => claim.fail(&setback)?,
            },
        }
    }
}
