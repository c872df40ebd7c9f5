//! From a claim to an open pull request.

use shiftwork_core::job::Job;
use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::role::Role;
use shiftwork_core::rules::notes::{self, NoteDraft};
use shiftwork_core::rules::stack::{self, ParentState};
use shiftwork_core::rules::{Start, ownership, proposal, review};
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Result, wording};
use shiftwork_lease::{ClaimRequest, Phase, refs};

use super::Outcome;
use crate::change::{self, Task};
use crate::claim::{Claim, ClaimOptions, LockedItem};
use crate::runs;

impl LockedItem<'_> {
    /// A claim that says where the work goes. With no lease yet, it goes on from a pull request or a branch of our own.
    pub(crate) fn placed_claim(&self, phase: Phase) -> Result<ClaimRequest> {
        let facts = &self.judged.facts;
        let policy = self.survey.policy();
        self.claim_adopting(
            phase,
            ownership::pull_to_adopt(facts, &policy),
            ownership::may_adopt_branch(facts, &policy),
        )
    }

    /// The same, going on from `pull`, or else with `linked_branch` from one that the tracker links to the item.
    pub(crate) fn claim_adopting(
        &self,
        phase: Phase,
        pull: Option<&PullRequest>,
        linked_branch: bool,
    ) -> Result<ClaimRequest> {
        let engine = self.engine();
        let facts = &self.judged.facts;
        let policy = self.survey.policy();
        let targets = policy.targets();
        let mut request = ClaimRequest::new(phase);
        if facts.prd.is_some() {
            return Ok(request);
        }
        let known_base = facts.lease.as_ref().and_then(|facts| facts.lease.base());
        match (pull, &facts.item) {
            (Some(pull), item) => {
                let is_stacked = policy.config.item_of_branch(&pull.base).is_some();
                let own = item.as_ref().filter(|_| is_stacked).map(|item| targets.base(item)).transpose()?;
                request.base = own.or(Some(pull.base.clone()));
                request.branch = Some(pull.branch.clone());
                request.pr = Some(pull.number);
            }
            (None, Some(item)) if known_base.is_none() => {
                request.base = Some(targets.base(item)?);
                if linked_branch && facts.lease.is_none() && item.role != Role::Ready && facts.branch.is_none() {
                    let mut linked = facts.history.iter().flat_map(|history| &history.branches);
                    request.branch = linked
                        .find(|branch| !targets.is_shared(branch) && engine.tip(&refs::head(branch)).is_some())
                        .cloned();
                }
            }
            _ => {}
        }
        Ok(request)
    }

    /// What has become of the pull request that the work is built on, or the one that it begins on.
    pub(crate) fn parent(&self) -> Result<Option<ParentState>> {
        let mut facts = self.judged.facts.clone();
        self.survey.apply(&mut facts, |facts, policy| match facts.parent()? {
            Some(known) => Ok(Some(known.clone())),
            None if policy.config.stack.depth == 0 => Ok(None),
            None => Ok(stack::parent_to_build_on(facts, policy)?.map(ParentState::Open)),
        })
    }

    pub(super) fn work(&self, start: Start, job: Option<Job>) -> Result<Outcome> {
        let facts = &self.judged.facts;
        let policy = self.survey.policy();
        let mut request = self.placed_claim(Phase::Working)?;
        request.events.extend(ownership::queuer(facts, &policy));
        request.events.extend(proposal::outcome(start, facts, &policy));
        if matches!(start, Start::Stalled { .. }) || request.pr.is_some() {
            request.events.extend(ownership::adoption(facts, &policy, ownership::pull_to_adopt(facts, &policy)));
        }
        let known = || self.judged.record.as_ref()?.lease.base();
        if let Some(base) = request.base.clone().or_else(known) {
            let base = self.survey.followed_base(&self.judged.facts, &base);
            // Both would otherwise come to light only after the agent has been paid.
            let tip = self.engine().base_tip(&base)?;
            self.survey.policy().targets().done_at(&base)?;
            self.tree.expect_entry(&tip);
        }
        let provisional = runs::reservation(self, job);
        let parent = self.parent()?;
        self.hold(ClaimOptions { start: Some(start), provisional, parent, ..ClaimOptions::new(request) }, |claim| {
            claim.announce()?;
            tell_of_adoption(claim)?;
            claim.show_status(wording::STATUS_WORKING);
            change::run(claim, &Task::Implement { start })
        })
    }
}

/// Whoever began the work hears of it before anything is pushed, on the item and on their pull request.
pub(super) fn tell_of_adoption(claim: &Claim<'_>) -> Result<()> {
    let engine = claim.engine;
    let Some(from) = claim.summary().adopted_from else { return Ok(()) };
    let lease = claim.held.lease();
    let text = wording::adoption_note(claim.id(), &from, &lease.branch());
    let tag = fingerprint(["adopted", lease.lease_id.as_str(), &from]);
    let pull = lease.pr_number.map(|number| engine.ports.forge.snapshot(number)).transpose()?.flatten();
    if let Some(pull) =
        pull.filter(|pull| pull.state == PullState::Open && !pull.author.is_us && !review::has_reply(pull, &tag))
    {
        engine.ports.forge.reply(claim.held.confirm()?, pull.number, None, &review::tagged_reply(&text, &tag))?;
    }
    let note = NoteDraft::new(text, tag);
    let tracker = &engine.ports.tracker;
    if engine.capabilities().takes_comments && !notes::was_ever_posted(&note, &tracker.history(&*claim.item()?)?) {
        tracker.put_note(
            claim.held.confirm()?,
            claim.id(),
            &note.text(engine.config().signature, claim.facts.now),
            None,
        )?;
    }
    Ok(())
}
