//! An item after its merge: its change moves on through the environments, or is reverted.

use serde::{Deserialize, Serialize};
use shiftwork_lease::PrNumber;
use shiftwork_lease::ledger::Revert;

use super::{Environment, Fact, Facts, Policy, Step, Verdict, Wait, gates};
use crate::role::Role;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub pr: PrNumber,
    /// The last `done` role that Shiftwork gave the item.
    pub role: Option<String>,
    /// The furthest environment that has the change, beyond the one that it was merged to.
    pub reached: Option<Environment>,
    pub revert: Option<Revert>,
    /// That revert also took back the closing of its task file, which nobody has edited since.
    pub reopened_file: bool,
}

/// The `done` roles in which an open item may be on its way to production, or have been reopened. Where roles are
/// states, the terminal one is the whole of a project's past.
pub fn watched_roles(policy: &Policy<'_>) -> Vec<Role> {
    let capabilities = policy.capabilities;
    if capabilities.derives_role {
        return vec![];
    }
    let done = &capabilities.names.done;
    let targets = policy.targets();
    let is_watched = |name: &&str| match done.is_terminal(name) {
        true => capabilities.roles_are_labels,
        false => targets.environments().iter().any(|environment| environment.role == *name),
    };
    done.names().into_iter().filter(is_watched).map(|name| Role::Done(name.into())).collect()
}

/// For an item with no lease, in a role that is not a working one.
pub(super) fn finished(facts: &Facts, policy: &Policy<'_>, role: Role) -> Result<Verdict, Fact> {
    let idle = Ok(Verdict::Wait(Wait::NotReady(role.clone())));
    let (Role::Done(_) | Role::Closed, Some(item)) = (&role, &facts.item) else { return idle };
    let Some(landing) = facts.landing()? else { return idle };
    if let Some(revert) = &landing.revert {
        return Ok(Verdict::Wait(Wait::Reverted { revert: revert.clone(), role }));
    }
    let (Role::Done(name), None) = (&role, gates::opted_out(item, policy)) else { return idle };
    let done = &policy.capabilities.names.done;
    let given = landing.role.as_deref().and_then(|given| done.rank(given));
    // A person who has moved it back, or further on, has had the last word. One that has the role already may not have
    // been closed yet.
    let is_due = |to: &&Environment| done.rank(&to.role) > given && done.rank(&to.role) >= done.rank(name);
    Ok(match landing.reached.as_ref().filter(is_due) {
        Some(to) => Verdict::Do(Step::Promote(to.clone())),
        None if done.is_terminal(name) => Verdict::Wait(Wait::StillDone(name.clone())),
        None => Verdict::Wait(Wait::NotReady(role)),
    })
}

/// Where the pull request closed the task file, reverting it makes the task ready again. Nobody meant that.
pub(super) fn requeued_by_revert(facts: &Facts, policy: &Policy<'_>) -> Result<Option<Wait>, Fact> {
    if !policy.capabilities.in_repository {
        return Ok(None);
    }
    let revert = facts.landing()?.filter(|landing| landing.reopened_file).and_then(|landing| landing.revert.clone());
    Ok(revert.map(|revert| Wait::Reverted { revert, role: Role::Ready }))
}

pub(super) fn reverted_blocker(facts: &Facts) -> Result<Option<Wait>, Fact> {
    let overruled = facts.summary().map_or(&[][..], |summary| &summary.overruled_reverts);
    let mut reverts = facts.blockers()?.reverts.iter();
    Ok(reverts.find(|revert| !overruled.contains(&revert.commit)).cloned().map(Wait::BlockerReverted))
}
