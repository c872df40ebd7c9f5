//! Whose an item is, whether it is a leaf, and whether it may start.

use super::scope::Placement;
use super::{Child, Fact, Facts, Policy, Start, Step, Verdict, Wait, criteria, landing, limits, notes, ownership};
use crate::config::DoneWhen;
use crate::item::{Item, Relative};
use crate::role::{Done, Role, same_login, same_name};
use crate::wording;

pub const HUMAN_NEEDED: &str = "human-needed";

pub(super) fn is_withdrawn(facts: &Facts, policy: &Policy<'_>) -> bool {
    let unstarted = facts.summary().is_some_and(|summary| summary.writing_runs().next().is_none());
    let given_away = |item| unstarted && matches!(policy.repos.place(item), Placement::Elsewhere(_));
    !facts.role(policy.capabilities).is_working() || facts.item.as_ref().is_some_and(given_away)
}

/// Whether the `scope` job must place the item before work starts.
pub(super) fn is_unplaced(facts: &Facts, policy: &Policy<'_>) -> bool {
    let started = facts.summary().is_some_and(|summary| summary.writing_runs().next().is_some());
    !started && facts.item.as_ref().is_some_and(|item| policy.repos.place(item) == Placement::Open)
}

/// What the item itself shows, at no further cost.
pub(super) fn not_ours(facts: &Facts, policy: &Policy<'_>) -> Option<Wait> {
    let item = facts.item.as_ref()?;
    let unclaimed = || match policy.repos.place(item) {
        _ if facts.lease.is_some() => None,
        Placement::Elsewhere(repos) => {
            Some(format!("it is for {}, and this is {}", repos.join(" and "), policy.repos.ours))
        }
        _ => (item.role == Role::Mixed).then(|| "it is marked both ready and claimed".into()),
    };
    opted_out(item, policy).or_else(unclaimed).map(Wait::Theirs)
}

pub(super) fn held_by_label(item: &Item, policy: &Policy<'_>) -> Option<String> {
    let label = policy.config.intake.hold_labels.iter().find(|label| item.has_label(label))?;
    Some(format!("it is labelled {label}"))
}

/// Why Shiftwork may not write to the item at all, also if it has begun on it.
pub fn opted_out(item: &Item, policy: &Policy<'_>) -> Option<String> {
    let intake = &policy.config.intake;
    if let Some(reason) =
        item.restriction.as_ref().map(|why| why.message.clone()).or_else(|| held_by_label(item, policy))
    {
        return Some(reason);
    } else if let Some(label) = intake.label.as_ref().filter(|label| !item.has_label(label)) {
        return Some(format!("it lacks the label {label} (intake.label)"));
    }
    let wanted = intake.assignee.as_ref()?;
    let wanted = if wanted == "@me" { policy.account.unwrap_or(wanted) } else { wanted };
    (!item.assignees.iter().any(|assignee| same_login(wanted, assignee)))
        .then(|| format!("it is not assigned to {wanted} (intake.assignee)"))
}

/// Whoever queued the item must be trusted, and so must whoever changed its text after that.
pub(super) fn untrusted(facts: &Facts, policy: &Policy<'_>, start: Start) -> Result<Option<Wait>, Fact> {
    // Whoever can change such an item can push to the repository.
    if policy.capabilities.in_repository {
        return Ok(None);
    }
    let history = facts.history()?;
    let summary = facts.summary();
    let vouched = summary.is_some_and(|summary| summary.retried);
    let moved_by_person = summary.is_none() || matches!(start, Start::Freed | Start::Stalled { .. });
    let reason = match &history.role_change {
        None if summary.is_none() => Some("nobody is recorded as having given it its role".to_owned()),
        Some(change) if moved_by_person && !vouched && !policy.trusts(&change.by) => {
            Some(format!("{} gave it its role, and is not trusted", change.by.name))
        }
        _ => None,
    };
    // Under a lease the last role change may be our own, so there the ledger says which text was approved.
    let approved_at = match &history.role_change {
        Some(change) if moved_by_person && !vouched => Some(change.at),
        _ => None,
    };
    let known_text =
        summary.is_some_and(|summary| summary.revision.as_ref() == facts.item.as_ref().map(|item| &item.revision));
    let since = approved_at.or(summary.and_then(|summary| summary.approved_at));
    let edit =
        history.edits.iter().rfind(|edit| !policy.trusts(&edit.by) && since.is_none_or(|since| edit.at >= since));
    let edited = match edit {
        Some(edit) if !known_text => Some(format!("{} changed its text after it was approved", edit.by.name)),
        _ => None,
    };
    Ok(reason.or(edited).map(Wait::Untrusted))
}

/// The role that its children give a parent, or `None` if none of them counts.
pub fn roll_up(children: &[Child], done: &Done) -> Option<Role> {
    let roles: Vec<_> =
        children.iter().map(|child| child.role.as_ref()).filter(|role| *role != Some(&Role::Dropped)).collect();
    if roles.contains(&Some(&Role::Blocked)) {
        return Some(Role::Blocked);
    }
    let rank = |role: &Role| match role {
        Role::Done(name) if !done.is_terminal(name) => done.rank(name),
        Role::Done(_) | Role::Closed => Some(usize::MAX),
        _ => None,
    };
    Some(
        match roles
            .into_iter()
            .map(|role| role.and_then(|role| Some((rank(role)?, role))))
            .min_by_key(|ranked| ranked.map(|(rank, _)| rank))?
        {
            None => Role::Claimed,
            Some((usize::MAX, _)) => Role::Closed,
            Some((_, role)) => role.clone(),
        },
    )
}

fn container_type<'a>(item: &'a Item, policy: &Policy<'_>) -> Option<&'a String> {
    item.kind
        .as_ref()
        .filter(|kind| policy.config.intake.container_types.iter().any(|container| same_name(container, kind)))
}

/// The verdict on an item that no agent may get, or `None` for a leaf.
/// A parent whose children are done is a leaf too, if an audit has found some of its own criteria unmet.
pub(super) fn container(facts: &Facts, policy: &Policy<'_>, start: Start) -> Result<Option<Verdict>, Fact> {
    let verdict = by_children(facts, policy)?;
    let (Some(Verdict::Do(Step::RollUp { role, .. })), Some(item)) = (&verdict, &facts.item) else {
        return Ok(verdict);
    };
    let is_queued = facts.role(policy.capabilities).is_working();
    if role.is_working() || !is_queued || criteria::unticked(&item.body, facts.children()?).is_empty() {
        return Ok(verdict);
    }
    let summary = facts.summary();
    let spent = summary.and_then(|summary| limits::exhausted(summary, &policy.config.limits, true));
    Ok(match (summary.and_then(|summary| summary.gaps.as_ref()), spent) {
        (Some(gaps), _) => verdict.filter(|_| gaps.is_empty()),
        (None, Some(block)) if !start.renews_allowance() => Some(Verdict::Do(Step::Block(block))),
        (None, _) => {
            let audit = Verdict::Do(Step::Audit { start, role: role.clone() });
            Some(untrusted(facts, policy, start)?.map_or(audit, Verdict::Wait))
        }
    })
}

fn by_children(facts: &Facts, policy: &Policy<'_>) -> Result<Option<Verdict>, Fact> {
    let Some(item) = &facts.item else { return Ok(None) };
    let children = facts.children()?;
    let by_type = container_type(item, policy);
    let Some(target) = roll_up(children, &policy.capabilities.names.done).or(by_type.map(|_| Role::Blocked)) else {
        return Ok(None);
    };
    let is_open = |child: &&Child| !child.role.as_ref().is_some_and(Role::is_over);
    let open: Vec<_> = children.iter().filter(is_open).map(|child| child.id.clone()).collect();
    let wait = |role| Ok(Some(Verdict::Wait(Wait::Container { open: open.clone(), role })));
    if !open.is_empty()
        && policy.capabilities.derives_role
        && let Some(cycle) = facts.blockers()?.cycle.clone().filter(|cycle| cycle.contains(&facts.id))
    {
        return Ok(Some(Verdict::Wait(Wait::Cycle(cycle))));
    }
    let role = facts.role(policy.capabilities);
    let is_answered = facts.summary().is_some_and(|summary| summary.answered.is_some());
    if policy.capabilities.derives_role {
        return match (role, target) {
            (Role::Blocked, _) if !is_answered => wait(Role::Blocked),
            (_, Role::Closed) => Ok(Some(Verdict::Do(Step::RollUp { role: Role::Closed, note: None }))),
            (_, target) => wait(target),
        };
    }
    if role == Role::Ready {
        if let Some(wait) = untrusted(facts, policy, Start::Ready)? {
            return Ok(Some(Verdict::Wait(wait)));
        }
        let role = if target == Role::Blocked && !open.is_empty() { Role::Claimed } else { target };
        let note = role.is_working().then(|| wording::container_note(&open, by_type.map(String::as_str)));
        return Ok(Some(Verdict::Do(Step::RollUp { role, note })));
    }
    let childless = open.is_empty() && target == Role::Blocked;
    if childless || target == role || (target == Role::Claimed && role.is_claimed()) {
        return wait(role);
    }
    // With a lease it is ours already, as after an audit.
    if facts.lease.is_some() && !target.is_working() {
        return Ok(Some(Verdict::Do(Step::RollUp { role: target, note: None })));
    }
    if let Some(wait) = ownership::assigned_elsewhere(facts, policy) {
        return Ok(Some(Verdict::Wait(wait)));
    }
    // A parent that a person blocked stays blocked, and one that we never had a hand in stays as it is.
    let we_moved_it = notes::explains_role(facts.history()?);
    if !(we_moved_it || (role != Role::Blocked && children.iter().any(|child| child.ours))) {
        return wait(role);
    }
    let note = target.is_working().then(|| wording::roll_up_note(children, &target));
    Ok(Some(Verdict::Do(Step::RollUp { role: target, note })))
}

/// The step for the parent of an item that has just finished. It also moves a parent that is in no working role.
pub fn after_child(facts: &Facts, policy: &Policy<'_>) -> Result<Option<Step>, Fact> {
    let movable = match facts.role(policy.capabilities) {
        Role::Closed | Role::Dropped => false,
        // A draft task file is a person's, unless its type says that it only holds others.
        Role::Other => {
            !policy.capabilities.derives_role
                || facts.item.as_ref().is_some_and(|item| container_type(item, policy).is_some())
        }
        _ => true,
    };
    if !movable || facts.lease.is_some() || not_ours(facts, policy).is_some() {
        return Ok(None);
    }
    Ok(match container(facts, policy, Start::Ready)? {
        Some(Verdict::Do(step)) => Some(step),
        _ => None,
    })
}

pub(super) fn waits_for_blockers(facts: &Facts, policy: &Policy<'_>) -> Result<Option<Wait>, Fact> {
    if let Some(wait) = landing::reverted_blocker(facts)? {
        return Ok(Some(wait));
    }
    let open = open_blockers(facts, policy)?;
    Ok(match &facts.blockers()?.cycle {
        _ if open.is_empty() => None,
        Some(cycle) => Some(Wait::Cycle(cycle.clone())),
        None => Some(Wait::Blockers(open)),
    })
}

pub(super) fn open_blockers(facts: &Facts, policy: &Policy<'_>) -> Result<Vec<Relative>, Fact> {
    let blockers = facts.blockers()?;
    let is_overruled = |blocker: &Relative| blockers.reverts.iter().any(|revert| revert.item == blocker.id);
    let is_open = |blocker: &&Relative| !is_cleared(blocker, facts, policy) && !is_overruled(blocker);
    Ok(blockers.all.iter().filter(is_open).cloned().collect())
}

fn is_cleared(blocker: &Relative, facts: &Facts, policy: &Policy<'_>) -> bool {
    let done = &policy.capabilities.names.done;
    let targets = policy.targets();
    let own_stage = || done.rank(&targets.done_at(&targets.base(facts.item.as_ref()?).ok()?).ok()?);
    match &blocker.role {
        Ok(Role::Closed | Role::Dropped) => true,
        // Given early, the terminal role shows no merge: the item is closed once there is one.
        Ok(Role::Done(name)) if done.is_terminal(name) => policy.config.done_when == DoneWhen::Merge,
        Ok(Role::Done(name)) if policy.config.blockers.clear_at_target_env => {
            own_stage().is_some_and(|own| done.rank(name) >= Some(own))
        }
        _ => false,
    }
}
