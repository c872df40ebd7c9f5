//! Stacks: an item starts from the open pull request of its blocker, and follows it until that is merged.

use shiftwork_lease::ledger::Parent;
use shiftwork_lease::{ItemId, Lease, Oid};

use super::{Fact, Facts, Policy, Wait, gates};
use crate::item::Relative;
use crate::pull::{PullRequest, PullState};
use crate::role::Role;
use crate::{Config, wording};

/// What has become of the pull request that an item is built on. One that a person has merged into its own parent's
/// branch shares that parent's state.
#[derive(Debug, Clone, PartialEq)]
pub enum ParentState {
    Open(OpenParent),
    /// Its change is in the real base, which took in `head` with `commit`.
    Merged {
        parent: Parent,
        head: Oid,
        commit: Option<Oid>,
    },
    /// It, or one that it is built on, was closed, or its merge is not in the base.
    Closed(Parent),
    /// The same, and a person has said to go on without it.
    Abandoned(Parent),
}

#[derive(Debug, Clone, PartialEq)]
pub struct OpenParent {
    pub parent: Parent,
    pub tip: Oid,
    /// Those that it is built on itself, nearest first.
    pub below: Vec<Parent>,
}

/// A blocker with an open pull request of Shiftwork's.
#[derive(Debug, Clone, PartialEq)]
pub struct PossibleParent {
    pub open: OpenParent,
    /// Its real base.
    pub base: String,
    /// The item's finished blockers whose changes its branch has.
    pub has: Vec<ItemId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    /// Its parent has changed or been merged.
    Parent,
    /// It has a commit that its base has dropped.
    RewrittenBase,
    /// Its checks fail together with the base.
    Failure,
}

impl OpenParent {
    /// Nearest first.
    pub fn chain(&self) -> impl DoubleEndedIterator<Item = &Parent> {
        [&self.parent].into_iter().chain(&self.below)
    }

    fn covers(&self, blockers: &[Relative]) -> bool {
        blockers.iter().all(|blocker| self.chain().any(|parent| parent.item == blocker.id))
    }
}

/// The other item whose branch `pull` targets, in the place of the lease's base.
pub fn targeted_item(pull: &PullRequest, lease: &Lease, config: &Config) -> Option<ItemId> {
    config.item_of_branch(&pull.base).filter(|_| lease.base().as_ref() != Some(&pull.base))
}

/// Whether a person has merged its pull request into another's branch, which has yet to reach the base.
pub fn is_merged_into_parent(facts: &Facts, policy: &Policy<'_>) -> Result<bool, Fact> {
    let (Some(pull), Some(leased)) = (facts.pull()?, &facts.lease) else { return Ok(false) };
    Ok(pull.state == PullState::Merged && targeted_item(pull, &leased.lease, policy.config).is_some())
}

/// The open pull request that work on the item is built on, or would be if it began now.
pub fn parent_to_build_on(facts: &Facts, policy: &Policy<'_>) -> Result<Option<OpenParent>, Fact> {
    let open = gates::open_blockers(facts, policy)?;
    match facts.parent()? {
        Some(ParentState::Open(parent)) => return Ok(parent.covers(&open).then(|| parent.clone())),
        Some(_) => return Ok(None),
        None => {}
    }
    let config = policy.config;
    let depth = config.stack.depth as usize;
    // Work that is built on the base would show what the base has gained as its own.
    let has_work = facts.branch.is_some() || facts.checkpointed || facts.summary().is_some_and(|it| it.has_begun());
    if open.is_empty() || open.len() > depth || has_work || config.upstream.is_some() {
        return Ok(None);
    }
    let known = facts.lease.as_ref().and_then(|leased| leased.lease.base());
    let base = known.or_else(|| policy.targets().base(facts.item.as_ref()?).ok());
    let Some(base) = base.filter(|base| merge_clears_blocker(base, policy)) else { return Ok(None) };
    let is_finished = |blocker: &&Relative| blocker.role != Ok(Role::Dropped) && !open.contains(blocker);
    let finished: Vec<_> = facts.blockers()?.all.iter().filter(is_finished).collect();
    let fits = |possible: &&PossibleParent| {
        possible.base == base
            && possible.open.below.len() < depth
            && possible.open.covers(&open)
            && finished.iter().all(|blocker| possible.has.contains(&blocker.id))
    };
    Ok(facts.possible_parents()?.iter().find(fits).map(|possible| possible.open.clone()))
}

/// Where dependants wait for production, they do not start from a pull request either.
fn merge_clears_blocker(base: &str, policy: &Policy<'_>) -> bool {
    let is_terminal = |role: String| policy.capabilities.names.done.is_terminal(&role);
    policy.config.blockers.clear_at_target_env || policy.targets().done_at(base).is_ok_and(is_terminal)
}

/// Nothing is done to work whose parent was closed.
pub(super) fn closed_parent(facts: &Facts, policy: &Policy<'_>) -> Result<Option<Wait>, Fact> {
    let Some(ParentState::Closed(parent)) = facts.parent()? else { return Ok(None) };
    let own = facts.summary().and_then(|summary| summary.stack.parent.as_ref()).unwrap_or(parent);
    let is_awaited = gates::open_blockers(facts, policy)?.iter().any(|blocker| blocker.id == own.item);
    let waits_for = (is_awaited || own.item != parent.item).then(|| own.item.clone());
    Ok(Some(Wait::ParentClosed { parent: parent.clone(), waits_for }))
}

/// What keeps an open pull request from following its parent. A merged parent may have been reverted since.
pub(super) fn waits_for_parent(facts: &Facts, policy: &Policy<'_>) -> Result<Option<Wait>, Fact> {
    match facts.parent()? {
        Some(ParentState::Merged { .. }) => gates::waits_for_blockers(facts, policy),
        _ => closed_parent(facts, policy),
    }
}

/// What its pull request should say of its place in its stack. Empty if it is in none.
pub fn place(facts: &Facts) -> Result<String, Fact> {
    let below = match facts.parent()? {
        Some(ParentState::Open(parent)) => parent.chain().rev().map(|parent| parent.pr).collect(),
        _ => vec![],
    };
    Ok(wording::place_in_stack(&below, facts.above()?))
}
