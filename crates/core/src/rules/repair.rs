//! The rules for items that are claimed with nobody on them, or blocked.

use jiff::Timestamp;
use shiftwork_lease::ledger::{Block, Cause};

use super::decide::{begin, merged};
use super::notes::{self, NoteDraft};
use super::review::{self, PrVerdict};
use super::{Fact, Facts, Past, Policy, Start, Step, Verdict, Wait, gates, instructions, ownership};
use crate::item::Change;
use crate::job::Job;
use crate::ports::Capabilities;
use crate::pull::{CheckState, PullState};
use crate::role::Role;
use crate::wording;

/// Repair leaves ready items to intake, and items that people own to them. It does tidy the lease of either.
pub fn is_candidate(facts: &Facts, capabilities: &Capabilities) -> bool {
    match facts.role(capabilities) {
        Role::Ready => false,
        role => role.is_working() || facts.lease.is_some() || matches!(role, Role::Done(_)),
    }
}

/// The repair that `verdict` calls for, with its place in the fixed order.
pub fn due(verdict: &Verdict) -> Option<(&Step, (u8, Timestamp))> {
    let Verdict::Do(step) = verdict else { return None };
    Some((step, step.repair_order()?))
}

/// Claimed, with no holder. It is a colleague's for good, and otherwise left alone until it goes stale.
pub(super) fn claimed(facts: &Facts, policy: &Policy<'_>) -> Result<Verdict, Fact> {
    if let Some(wait) = ownership::assigned_elsewhere(facts, policy) {
        return Ok(Verdict::Wait(reopened(facts)?.unwrap_or(wait)));
    }
    if let Some(wait) = ownership::claimed_by_colleague(facts, policy)? {
        return Ok(Verdict::Wait(wait));
    }
    let idle_since = last_activity(facts, policy)?;
    let start = Start::Stalled { idle_since };
    if let Some(pull) = merged(facts)? {
        let untrusted = gates::untrusted(facts, policy, start)?;
        return Ok(untrusted.map_or(Verdict::Do(Step::CloseOut(pull.number)), Verdict::Wait));
    }
    let stale_after = policy.config.intake.repair.stale_after.0;
    let stale = |since: Timestamp| since.checked_add(stale_after).is_ok_and(|limit| limit < facts.now);
    if stale_after.is_zero() {
        begin(facts, policy, start)
    } else if let Some(wait) = reopened(facts)? {
        Ok(Verdict::Wait(wait))
    } else if idle_since.is_some_and(stale) {
        begin(facts, policy, start)
    } else {
        Ok(Verdict::Wait(Wait::Active { since: idle_since }))
    }
}

/// An archived item has no working role. So one that our account has given is a write that landed late, a label that
/// outlasted a withdrawal, or the act of a person who shares the account. Only a person can tell which.
fn reopened(facts: &Facts) -> Result<Option<Wait>, Fact> {
    let is_archived = facts.lease.is_none() && facts.past()? != Past::None;
    if !is_archived || !facts.history()?.role_change.as_ref().is_some_and(|change| change.by.is_us) {
        return Ok(None);
    }
    let is_claimed = facts.item.as_ref().is_some_and(|item| item.role.is_claimed());
    Ok(match facts.past()? {
        Past::Merged(pr) => Some(Wait::Reopened(Some(pr))),
        Past::Unmerged if is_claimed && facts.prd.is_none() => Some(Wait::Reopened(None)),
        _ => None,
    })
}

fn begin_unless_reopened(facts: &Facts, policy: &Policy<'_>, start: Start) -> Result<Verdict, Fact> {
    reopened(facts)?.map_or_else(|| begin(facts, policy, start), |wait| Ok(Verdict::Wait(wait)))
}

/// Our own notes are not activity, nor is an update time that they explain.
fn last_activity(facts: &Facts, policy: &Policy<'_>) -> Result<Option<Timestamp>, Fact> {
    let history = facts.history()?;
    let (ours, theirs): (Vec<_>, Vec<_>) = history.comments.iter().partition(|comment| notes::is_ours(comment));
    let explained = |at: &Timestamp| ours.iter().any(|note| notes::coincide(note.last_written(), *at));
    let updated = facts.item.as_ref().and_then(|item| item.updated).filter(|at| !explained(at));
    let signals = [
        updated,
        theirs.iter().map(|comment| comment.last_written()).max(),
        history.role_change.as_ref().map(|change| change.at),
        history.edits.last().map(|edit| edit.at),
        facts.pull()?.map(|pull| pull.updated),
        facts.branch.as_ref().map(|tip| tip.at),
        match facts.summary().and_then(|summary| summary.block.as_ref()) {
            Some((at, _)) if policy.capabilities.derives_role => Some(*at),
            _ => None,
        },
    ];
    Ok(signals.into_iter().flatten().max())
}

/// Blocked items are judged by state, not age.
pub(super) fn blocked(facts: &Facts, policy: &Policy<'_>) -> Result<Verdict, Fact> {
    let summary = facts.summary().cloned().unwrap_or_default();
    let own_block = summary.block.as_ref().map(|(_, block)| block).filter(|block| block.cause != Cause::Person);
    let file_says_blocked = policy.capabilities.derives_role
        && facts
            .item
            .as_ref()
            .is_some_and(|item| item.role == Role::Blocked && summary.revision.as_ref() != Some(&item.revision));
    let blocked_at = summary.block.as_ref().map(|(at, _)| *at);
    let answered_by_hand = summary.answered.as_ref().is_some_and(|answer| !answer.researched);
    if own_block.is_some()
        && !answered_by_hand
        && !policy.capabilities.derives_role
        && was_blocked_again(facts, blocked_at)?
    {
        return blocked_by_another(facts, policy);
    }
    if file_says_blocked {
        return blocked_by_another(facts, policy);
    }
    if let Some(answer) = &summary.answered {
        return begin(facts, policy, Start::Answered { researched: answer.researched });
    }
    let Some(block) = own_block else { return blocked_by_another(facts, policy) };
    if policy.capabilities.has_accounts
        && let Some(wait) = ownership::assigned_elsewhere(facts, policy)
    {
        return Ok(Verdict::Wait(wait));
    }
    if let Some(step) = after_cause_is_gone(facts, policy, block)? {
        return Ok(Verdict::Do(step));
    }
    if block.cause.is_question()
        && (notes::has_answer(facts, policy, blocked_at)? || instructions::is_told_anew(facts)?)
    {
        return begin(facts, policy, Start::Answered { researched: false });
    }
    let affordable = super::limits::exhausted(&summary, &policy.config.limits, true).is_none();
    if block.cause == Cause::Ambiguity && !summary.has_run(Job::Clarify) && affordable {
        let untrusted = gates::untrusted(facts, policy, Start::Answered { researched: true })?;
        return Ok(untrusted.map_or(Verdict::Do(Step::Clarify), Verdict::Wait));
    }
    Ok(note_or(notes::on_block(facts, policy, block)?, Wait::Blocked(block.clone())))
}

/// A block over the state of a pull request lifts once the pull request says otherwise. The allowance stays as it is.
fn after_cause_is_gone(facts: &Facts, policy: &Policy<'_>, block: &Block) -> Result<Option<Step>, Fact> {
    let is_about_pull = matches!(block.cause, Cause::NoProgress | Cause::Limit | Cause::PullClosed);
    if !is_about_pull {
        return Ok(None);
    }
    let Some(pull) = facts.pull()?.filter(|pull| pull.state == PullState::Open) else { return Ok(None) };
    let state = review::assess_item(facts, policy, pull)?;
    let is_undecided = !state.has_words() && review::checks_in(pull, CheckState::Pending).next().is_some();
    if (is_undecided && block.cause != Cause::PullClosed) || state.is_noisy(facts.now, policy) {
        return Ok(None);
    }
    Ok(match begin(facts, policy, Start::Cleared)? {
        // A limit on one run is not on record as spent, so after any limit only what costs nothing goes on.
        Verdict::Do(Step::Respond(respond))
            if block.cause != Cause::Limit || (!respond.agent && respond.verdict == PrVerdict::Clean) =>
        {
            Some(Step::Respond(respond))
        }
        _ => None,
    })
}

/// Whether a person moved the item out of our block, and blocked it again before any machine had looked.
fn was_blocked_again(facts: &Facts, ours: Option<Timestamp>) -> Result<bool, Fact> {
    let history = facts.history()?;
    let is_later =
        |(change, ours): (&Change, _)| change.at > ours && !(change.by.is_us && notes::coincide(change.at, ours));
    Ok(history.role_change.as_ref().zip(ours).is_some_and(is_later) && !notes::explains_role(history))
}

fn blocked_by_another(facts: &Facts, policy: &Policy<'_>) -> Result<Verdict, Fact> {
    if let Some(wait) = ownership::assigned_elsewhere(facts, policy) {
        return Ok(Verdict::Wait(reopened(facts)?.unwrap_or(wait)));
    }
    if let Some(wait) = gates::untrusted(facts, policy, Start::Unblocked)? {
        return Ok(Verdict::Wait(wait));
    }
    if !is_built_on_its_blockers(facts)? {
        if let Some(wait) = gates::waits_for_blockers(facts, policy)? {
            return Ok(note_or(notes::on_blockers(facts, policy, &wait)?, wait));
        }
        if blockers_were_the_cause(facts)? {
            return begin_unless_reopened(facts, policy, Start::Unblocked);
        }
    }
    // A note with no ledger behind it: another tool's question, or ours just before a crash.
    if notes::explains_role(facts.history()?) && notes::has_answer(facts, policy, None)? {
        return begin_unless_reopened(facts, policy, Start::Answered { researched: false });
    }
    Ok(Verdict::Wait(Wait::Blocked(Block::new(Cause::Person, wording::BLOCKED_BY_PERSON))))
}

/// Work on a stack goes on while its blockers are open, so they are not why a person stopped it.
fn is_built_on_its_blockers(facts: &Facts) -> Result<bool, Fact> {
    let Some(parent) = facts.summary().and_then(|summary| summary.stack.parent.as_ref()) else { return Ok(false) };
    Ok(facts.blockers()?.all.iter().any(|blocker| blocker.id == parent.item))
}

/// Blockers that were all cleared before a person blocked the item are not why they did.
fn blockers_were_the_cause(facts: &Facts) -> Result<bool, Fact> {
    let blockers = &facts.blockers()?.all;
    let history = facts.history()?;
    let blocked_at = if history.filed_in_role { None } else { history.role_change.as_ref().map(|change| change.at) };
    let worked_since = facts.summary().and_then(|summary| summary.runs.last()).map(|run| run.started);
    let noted_at = facts.summary().and_then(|summary| summary.note.as_ref()).map(|note| note.at);
    let noted_as_open = noted_at > worked_since && noted_at >= blocked_at;
    let cleared_first = |closed_at: Option<Timestamp>| closed_at.is_some() && closed_at < blocked_at.max(worked_since);
    Ok(!blockers.is_empty() && (noted_as_open || !blockers.iter().all(|blocker| cleared_first(blocker.closed_at))))
}

fn note_or(draft: Option<NoteDraft>, wait: Wait) -> Verdict {
    draft.map_or(Verdict::Wait(wait), |draft| Verdict::Do(Step::Note(draft)))
}
