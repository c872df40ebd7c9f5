//! One round of review: feedback, failed checks and conflicts.

use shiftwork_core::job::Job;
use shiftwork_core::rules::{Respond, Start, review};
use shiftwork_core::{Error, Marker, Result, wording};
use shiftwork_lease::{ClaimRequest, Phase};

use super::Outcome;
use crate::change::{self, Task};
use crate::claim::{ClaimOptions, LockedItem};
use crate::runs;

impl LockedItem<'_> {
    pub(crate) fn worktree_missing(&self) -> Error {
        let task = &self.judged.facts.id;
        Error::not_mine(
            Marker::WorktreeMissing { task: task.clone() },
            format!("the branch of {task} is gone, and this clone has no worktree of it"),
        )
        .hint(format!("Restore the branch, or start again with `{} --fresh`.", wording::command("retry", task)))
    }

    pub(super) fn respond(&self, respond: &Respond, job: Option<Job>) -> Result<Outcome> {
        let facts = &self.judged.facts;
        let pull = facts.pull.clone().flatten().ok_or_else(|| Error::not_found(wording::PULL_GONE))?;
        if facts.branch.is_none() && !self.tree.exists() {
            return Err(self.worktree_missing());
        }
        let start = respond.start.or_else(|| facts.summary()?.retried.then_some(Start::Freed));
        // A round in which the agent sees the item's text has passed the trust gate with it.
        let start = start.or(job.map(|_| Start::Feedback));
        let request = ClaimRequest { base: Some(pull.base.clone()), ..ClaimRequest::new(Phase::Responding) };
        let provisional = runs::reservation(self, job);
        self.hold(ClaimOptions { start, provisional, ..ClaimOptions::new(request) }, |claim| {
            claim.announce()?;
            let state = review::assess(&pull, &claim.summary(), &claim.survey.policy());
            change::run(claim, &Task::Round { pull: &pull, state, start })
        })
    }
}
