//! Keeping a stacked branch on top of its parent, and its pull request on the right base.

use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::rules::stack::{self, ParentState};
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::{Event, Oid, Phase};

use super::prepare::{Due, Workbench};
use crate::Outcome;
use crate::claim::{Claim, Flow};

/// Where the own change of the work on `heads` begins.
pub(super) fn fork_of(claim: &Claim<'_>, heads: &[&Oid]) -> Result<Oid> {
    let fork = claim.engine.fork_of(&claim.summary(), heads, &claim.upstream()?);
    fork.ok_or_else(|| Error::failed(format!("the work shares no history with {}", claim.base())))
}

/// `restacked` is the commit that the work has just been restacked onto.
pub(super) fn due(claim: &Claim<'_>, restacked: Option<&Oid>, heads: &[&Oid]) -> Result<Option<Due>> {
    let Some(parent) = claim.parent() else { return Ok(None) };
    let onto = claim.base_tip()?;
    let restacked = restacked.filter(|commit| heads.iter().any(|head| claim.is_ancestor(commit, head)));
    let from = restacked.cloned().map_or_else(|| fork_of(claim, heads), Ok)?;
    Ok(match parent {
        _ if claim.is_ancestor(&from, &onto) => None,
        // Its commits must not reach the base, where they would make the parent look merged.
        ParentState::Abandoned(_) => Some(Due::Drop(from)),
        _ => Some(Due::Restack { from, onto }),
    })
}

/// Writes down where the own change of `commit` begins, if the ledger would say otherwise.
pub(super) fn record_fork(claim: &Claim<'_>, bench: &mut Workbench, commit: &Oid) -> Result<()> {
    if claim.parent().is_none() {
        return Ok(());
    }
    let restacked = bench.restacked.take().filter(|onto| claim.is_ancestor(onto, commit));
    let fork = restacked.map_or_else(|| fork_of(claim, &[commit]), Ok)?;
    let forks = claim.summary().stack.forks;
    let recorded = forks.iter().rfind(|(known, _)| claim.is_ancestor(known, commit)).map(|(_, fork)| fork);
    if recorded != Some(&fork) {
        // Having the new fork shows the restack, unless the parent was reset to a commit that the work had before.
        let was_reset = recorded.is_some_and(|old| claim.is_ancestor(&fork, old));
        claim.held.record(Event::Forked { commit: if was_reset { commit.clone() } else { fork.clone() }, fork });
    }
    Ok(())
}

/// A forge's CI often runs only for pushes to a pull request on the real base.
pub(super) fn retarget_before_push(claim: &Claim<'_>, pull: &PullRequest) -> Result<()> {
    if claim.parent().is_some() && pull.base != claim.base() {
        let fork = fork_of(claim, &[&pull.head])?;
        claim.engine.ports.forge.retarget(claim.held.confirm()?, pull.number, &claim.base(), &fork)?;
    }
    Ok(())
}

/// Whether the pull request of the branch as it is pushed would show more than its own change on the real base.
pub(super) fn is_stacked(claim: &Claim<'_>) -> Result<bool> {
    Ok(match (claim.parent(), claim.branch_tip()) {
        (None, _) => false,
        (Some(ParentState::Open(_) | ParentState::Closed(_)), _) | (_, None) => true,
        (_, Some(tip)) => due(claim, None, &[&tip])?.is_some(),
    })
}

/// Gives an open pull request the base that its pushed branch is built on. On the real base it is no longer a draft.
pub(super) fn settle(claim: &Claim<'_>, pull: &mut PullRequest) -> Result<()> {
    let forge = &claim.engine.ports.forge;
    let (Some(_), Some(tip), PullState::Open) = (claim.parent(), claim.branch_tip(), pull.state) else { return Ok(()) };
    let base = claim.base();
    // The built-in forge also keeps where the change begins.
    if pull.base != base || !forge.is_hosted() {
        forge.retarget(claim.held.confirm()?, pull.number, &base, &fork_of(claim, &[&tip])?)?;
        pull.base = base;
    }
    if !is_stacked(claim)? {
        if pull.draft && !claim.engine.config().pr.draft {
            forge.mark_ready(claim.held.confirm()?, pull.number)?;
            pull.draft = false;
        }
        claim.held.record(Event::Unstacked);
    }
    Ok(())
}

/// What the pull request should say of its place in its stack.
pub(super) fn place(claim: &Claim<'_>) -> Result<String> {
    let mut facts = claim.facts_now();
    facts.parent = Some(claim.parent().map(Box::new));
    claim.survey.apply(&mut facts, |facts, _| stack::place(facts))
}

/// Call once the pull request says `place`.
pub(super) fn record_shown(claim: &Claim<'_>, place: String) {
    if claim.summary().stack.shown != place {
        claim.held.record(Event::StackShown { text: place });
    }
}

/// Changes only the line on the stack.
pub(crate) fn show_stack(claim: &Claim<'_>, pull: &PullRequest) -> Flow<Outcome> {
    let forge = &claim.engine.ports.forge;
    let place = place(claim)?;
    forge.refresh(&[pull.number])?;
    if let Some(pull) = forge.snapshot(pull.number)?.filter(|pull| pull.state == PullState::Open) {
        forge.edit(claim.held.confirm()?, pull.number, &pull.title, &wording::with_stack(&pull.body, &place))?;
    }
    record_shown(claim, place);
    claim.park_in(Phase::AwaitingReview, None, None)?;
    Ok(Outcome::StackShown(pull.number))
}
