//! One round of review: feedback, failed checks and conflicts.

use shiftwork_core::job::Job;
use shiftwork_core::pull::PullRequest;
use shiftwork_core::rules::review::{self, Assessment, PrVerdict};
use shiftwork_core::rules::{Policy, Respond, Start, merge};
use shiftwork_core::{Error, Marker, Result, wording};
use shiftwork_lease::{ClaimRequest, Event, Phase};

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

    pub(crate) fn pull(&self) -> Result<PullRequest> {
        self.judged.facts.pull.clone().flatten().map(|pull| *pull).ok_or_else(|| Error::not_found(wording::PULL_GONE))
    }

    pub(super) fn rerun(&self) -> Result<Outcome> {
        let pull = self.pull()?;
        // Written with the claim, so that a crash cannot lead to a third try.
        let events = vec![Event::Reran { head: pull.head.clone(), started: vec![] }];
        self.hold(ClaimOptions::new(ClaimRequest { events, ..ClaimRequest::new(Phase::Responding) }), |claim| {
            let failures = review::assess(&pull, &claim.summary(), &claim.survey.policy()).failures;
            let started =
                claim.engine.ports.forge.rerun(claim.held.confirm()?, &pull, &failures).unwrap_or_else(|error| {
                    claim.engine.warn(Some(claim.id()), &format!("its failed checks were not started again: {error}"));
                    false
                });
            let ids = failures.into_iter().map(|check| check.id).collect();
            claim.park_in(
                Phase::AwaitingReview,
                None,
                started.then(|| Event::Reran { head: pull.head.clone(), started: ids }),
            )?;
            Ok(Outcome::Reran { pr: pull.number, started })
        })
    }

    pub(super) fn retarget(&self) -> Result<Outcome> {
        let closed = self.pull()?;
        let parent = self.parent()?;
        let base = self.judged.facts.new_base.clone().filter(|_| parent.is_none());
        let request = ClaimRequest { base, ..ClaimRequest::new(Phase::Responding) };
        self.hold(ClaimOptions { parent, ..ClaimOptions::new(request) }, |claim| change::replace_pull(claim, &closed))
    }

    pub(super) fn show_stack(&self) -> Result<Outcome> {
        let pull = self.pull()?;
        let options =
            ClaimOptions { parent: self.parent()?, ..ClaimOptions::new(ClaimRequest::new(Phase::Responding)) };
        self.hold(options, |claim| change::show_stack(claim, &pull))
    }

    /// The claim for a round. A person may have given the pull request another base.
    fn round_options(&self, pull: &PullRequest) -> Result<ClaimOptions<'static>> {
        let parent = self.parent()?;
        let base = parent.is_none().then(|| pull.base.clone());
        Ok(ClaimOptions { parent, ..ClaimOptions::new(ClaimRequest { base, ..ClaimRequest::new(Phase::Responding) }) })
    }

    /// Brings the branch up to date with what it is built on, as far as that takes no agent.
    pub(crate) fn update_branch(&self) -> Result<Outcome> {
        let pull = self.pull()?;
        let state = Assessment::of_update(&pull);
        self.tree.preflight()?;
        self.hold(ClaimOptions { without_agent: true, ..self.round_options(&pull)? }, |claim| {
            change::run(claim, &Task::Round { pull: &pull, state, start: None })
        })
    }

    pub(super) fn respond(&self, respond: &Respond, job: Option<Job>) -> Result<Outcome> {
        let facts = &self.judged.facts;
        let pull = self.pull()?;
        if facts.branch.is_none() && !self.tree.exists() {
            return Err(self.worktree_missing());
        }
        let start = respond.start.or_else(|| facts.summary()?.retried.then_some(Start::Freed));
        // A round in which the agent sees the item's text has passed the trust gate with it.
        let start = start.or(job.map(|_| Start::Feedback));
        let mut options = self.round_options(&pull)?;
        if respond.verdict == PrVerdict::Behind && facts.must_follow.is_none() {
            let approvals = merge::approvals(&pull, &self.survey.policy()).iter().map(|it| it.id.clone()).collect();
            options.request.events.push(Event::NextToLand { approvals });
        }
        // Where an agent runs anyway, it also gets the requests that would not have started one.
        let state = self.survey.apply(&mut facts.clone(), |facts, policy| {
            review::assess_item(facts, &Policy { answers_requests: job.is_some(), ..*policy }, &pull)
        })?;
        let provisional = runs::reservation(self, job);
        self.hold(ClaimOptions { start, provisional, ..options }, |claim| {
            claim.announce()?;
            super::work::tell_of_adoption(claim)?;
            change::run(claim, &Task::Round { pull: &pull, state, start })
        })
    }
}
