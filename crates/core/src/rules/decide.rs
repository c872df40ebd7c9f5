//! The next step for a build item. The first row that matches wins.

use std::time::Duration;

use jiff::Timestamp;
use shiftwork_lease::footer::Footer;
use shiftwork_lease::ledger::{Block, Cause};
use shiftwork_lease::{Liveness, Phase};

use super::approval::ReviewState;
use super::review::{self, Assessment, PrVerdict};
use super::stack::Follow;
use super::{
    Fact, Facts, LeaseFacts, Past, Policy, Respond, Start, Step, Verdict, Wait, gates, landing, limits, merge,
    ownership, prd, repair, stack,
};
use crate::pull::{CheckState, PullRequest, PullState};
use crate::role::Role;
use crate::wording;

/// How long a close-out that keeps failing is left alone. It costs no run, so it is then tried again.
const CLOSE_OUT_PAUSE: Duration = Duration::from_secs(3600);
/// How long a forge gets to show a push, to end the other checks, or to show the second try of a failed one.
const FORGE_PATIENCE: Duration = Duration::from_mins(20);

pub fn decide(facts: &Facts, policy: &Policy<'_>) -> Verdict {
    let verdict =
        facts.prd.as_ref().map_or_else(|| rows(facts, policy), |known| prd::rows(facts, policy, known.prd.role));
    verdict.unwrap_or_else(Verdict::Need)
}

fn rows(facts: &Facts, policy: &Policy<'_>) -> Result<Verdict, Fact> {
    let role = facts.role(policy.capabilities);
    let Some(LeaseFacts { lease, liveness, summary }) = facts.lease.as_deref() else {
        return without_lease(facts, policy, role);
    };
    let expired = match liveness {
        Liveness::Live => return Ok(Verdict::Wait(Wait::Running { owner: lease.owner.clone() })),
        Liveness::Expired(_) => true,
        Liveness::Parked => false,
    };
    if let Some(old) = facts.left_on.clone() {
        return Ok(Verdict::Wait(Wait::LeftBehind { old, new: policy.targets().usual_base().into() }));
    }
    let is_in_parent = stack::is_merged_into_parent(facts, policy)?;
    if let Some(pull) = merged(facts)?.filter(|_| !is_in_parent) {
        let is_paused = |at: &Timestamp| at.checked_add(CLOSE_OUT_PAUSE).is_ok_and(|again| again > facts.now);
        let stuck = summary.block.as_ref().filter(|(at, block)| block.cause == Cause::CloseOut && is_paused(at));
        return Ok(stuck.map_or(Verdict::Do(Step::CloseOut(pull.number)), |(_, block)| {
            Verdict::Wait(Wait::Blocked(block.clone()))
        }));
    }
    if gates::is_withdrawn(facts, policy) || lease.phase == Phase::Closing {
        return withdraw(facts);
    }
    if let Some(pull) = facts.pull()?.filter(|_| is_in_parent) {
        let wait = Wait::InParent(pull.number, pull.base.clone());
        return Ok(Verdict::Wait(stack::closed_parent(facts, policy)?.unwrap_or(wait)));
    }
    if summary.is_taken() {
        return Ok(if expired { Verdict::Do(Step::Park) } else { Verdict::Wait(Wait::Taken) });
    }
    if let Some(wait) = gates::not_ours(facts, policy) {
        return Ok(Verdict::Wait(wait));
    }
    if let Some(name) = ownership::new_assignee(facts, policy).filter(|_| lease.phase != Phase::AwaitingReview) {
        let is_queued_again = role == Role::Ready && summary.block.is_some() && !policy.capabilities.derives_role;
        if !(summary.retried || summary.answered.is_some() || is_queued_again) {
            return match (expired, policy.config.intake.repair.adopt_assigned, role) {
                (true, ..) => Ok(Verdict::Do(Step::Park)),
                (_, _, Role::Blocked) if !policy.capabilities.derives_role => repair::blocked(facts, policy),
                (_, true, _) => repair::claimed(facts, policy),
                _ => Ok(Verdict::Wait(Wait::Assigned(name.clone()))),
            };
        }
    }
    if expired && let Some(block) = summary.blocking.clone() {
        return Ok(Verdict::Do(Step::Block(block)));
    }
    match role {
        Role::Blocked if expired => Ok(Verdict::Do(Step::Park)),
        Role::Blocked => repair::blocked(facts, policy),
        _ if lease.phase == Phase::AwaitingReview => in_review(facts, policy, None),
        Role::Ready if summary.block.is_some() || !expired => begin(facts, policy, Start::Freed),
        // Its holder died before it could write down that it had taken up what a person asked for.
        _ if expired && summary.block.is_some() && summary.retried => begin(facts, policy, Start::Freed),
        _ if expired && let (Some(_), Some(answer)) = (&summary.block, &summary.answered) => {
            begin(facts, policy, Start::Answered { researched: answer.researched })
        }
        _ if expired => {
            let idle_since = lease.expires_at.unwrap_or(lease.claimed_at);
            begin(facts, policy, Start::TakeOver { idle_since })
        }
        _ if summary.retried => begin(facts, policy, Start::Freed),
        _ => repair::claimed(facts, policy),
    }
}

fn without_lease(facts: &Facts, policy: &Policy<'_>, role: Role) -> Result<Verdict, Fact> {
    if !role.is_working() {
        return landing::finished(facts, policy, role);
    }
    if let Some(wait) = gates::not_ours(facts, policy) {
        return Ok(Verdict::Wait(wait));
    }
    if let Some(verdict) = gates::container(facts, policy, Start::Ready)? {
        return Ok(verdict);
    }
    match role {
        Role::Ready => match landing::requeued_by_revert(facts, policy)? {
            Some(wait) => Ok(Verdict::Wait(wait)),
            None => begin(facts, policy, Start::Ready),
        },
        Role::Blocked => repair::blocked(facts, policy),
        _ => repair::claimed(facts, policy),
    }
}

/// A claim that landed after the item was finished would hide its record behind an empty one.
pub(super) fn withdraw(facts: &Facts) -> Result<Verdict, Fact> {
    let blank = facts.lease.as_ref().is_some_and(|held| !held.summary.beyond_claim && held.lease.pr_number.is_none());
    Ok(Verdict::Do(if blank && facts.past()? != Past::None { Step::Discard } else { Step::Withdraw }))
}

pub(super) fn merged(facts: &Facts) -> Result<Option<&PullRequest>, Fact> {
    Ok(facts.pull()?.filter(|pull| pull.state == PullState::Merged))
}

/// Whether further work on the item is a round of review, and not a first attempt.
pub fn goes_on_in_review(facts: &Facts) -> Result<bool, Fact> {
    let Some(LeaseFacts { lease, summary, .. }) = facts.lease.as_deref() else { return Ok(false) };
    // One that was adopted, and is yet to be worked on, has no footer.
    let is_delivered = |pull: &PullRequest| summary.delivered_at.is_some() || Footer::find(&pull.body).is_some();
    let is_in_review = |pull: &PullRequest| {
        pull.state == PullState::Open && Some(pull.number) == lease.pr_number && is_delivered(pull)
    };
    Ok(match lease.phase {
        Phase::Responding | Phase::AwaitingReview => true,
        Phase::Blocked => !summary.start_afresh && facts.pull()?.is_some_and(is_in_review),
        _ => false,
    })
}

/// The gates that every start passes, whatever called for it.
pub(super) fn begin(facts: &Facts, policy: &Policy<'_>, start: Start) -> Result<Verdict, Fact> {
    if facts.prd.is_some() {
        return prd::begin(facts, policy, start);
    }
    if let Some(wait) = gates::untrusted(facts, policy, start)? {
        return Ok(Verdict::Wait(wait));
    }
    if goes_on_in_review(facts)? {
        return in_review(facts, policy, Some(start));
    }
    if let Some(verdict) = gates::container(facts, policy, start)? {
        return Ok(verdict);
    }
    let unplaced = gates::is_unplaced(facts, policy);
    let under_way = facts.summary().is_some_and(|summary| summary.writing_runs().next().is_some());
    if let Some(wait) = stack::closed_parent(facts, policy)? {
        return Ok(Verdict::Wait(wait));
    }
    if !(unplaced || (under_way && matches!(start, Start::TakeOver { .. })))
        && let Some(wait) = gates::waits_for_blockers(facts, policy)?
        && !(matches!(wait, Wait::Blockers(_)) && stack::parent_to_build_on(facts, policy)?.is_some())
    {
        return Ok(Verdict::Wait(wait));
    }
    if let Some(wait) = ownership::has_others_pull(facts, policy, start)? {
        return Ok(Verdict::Wait(wait));
    }
    if let Some(wait) = unknown_agent(facts, policy) {
        return Ok(Verdict::Wait(wait));
    }
    let summary = facts.summary().cloned().unwrap_or_default();
    let same_text = facts.item.as_ref().is_some_and(|item| summary.has_text(item));
    let unfinished =
        summary.finished.is_none() || facts.branch.is_none() || !same_text || matches!(start, Start::Answered { .. });
    let agent = if unplaced { summary.placement.is_none() } else { unfinished };
    Ok(Verdict::Do(match limits::exhausted(&summary, &policy.config.limits, agent) {
        Some(block) if facts.lease.is_some() && !start.renews_allowance() => Step::Block(block),
        _ if unplaced => Step::Scope { start, agent },
        _ => Step::Work { start, agent },
    }))
}

fn in_review(facts: &Facts, policy: &Policy<'_>, start: Option<Start>) -> Result<Verdict, Fact> {
    let block = |cause, reason: String| Ok(Verdict::Do(Step::Block(Block::new(cause, reason))));
    let Some(pull) = facts.pull()? else { return block(Cause::PullClosed, wording::PULL_GONE.into()) };
    let summary = facts.summary().cloned().unwrap_or_default();
    let state = review::assess_item(facts, policy, pull)?;
    let restacks = facts.must_follow == Some(Follow::Parent);
    let respond = |agent| {
        Ok(Verdict::Do(Step::Respond(Respond { pr: pull.number, verdict: state.verdict, start, agent, restacks })))
    };
    let renewed = start.is_some_and(Start::renews_allowance);
    if let Some(wait) = stack::waits_for_parent(facts, policy)? {
        return Ok(Verdict::Wait(wait));
    }
    if state.verdict == PrVerdict::Closed {
        if facts.new_base.is_some() && facts.branch.is_some() {
            return Ok(Verdict::Do(Step::Retarget(pull.number)));
        }
        return block(Cause::PullClosed, wording::pull_ended(pull, state.feedback.last()));
    }
    // A base that demands an update gets one when the pull request is next to land, and not at each of its moves.
    let is_at_rest = start.is_none()
        && match state.verdict {
            PrVerdict::Clean => true,
            PrVerdict::Behind => facts.must_follow.is_none() && !policy.by_hand && summary.finished.is_none(),
            _ => false,
        };
    // A block is lifted all the same, which pushes nothing.
    if pull.queued && (state.verdict != PrVerdict::Clean || start.is_none()) {
        return Ok(Verdict::Wait(Wait::Queued(pull.number)));
    }
    if is_at_rest {
        return at_rest(facts, policy, pull, &state);
    }
    if let Some(wait) = keeps_off(facts, policy, pull) {
        return Ok(Verdict::Wait(wait));
    }
    let agent = summary.finished.is_none() && (state.needs_agent() || (facts.checkpointed && start.is_some()));
    if start.is_none() {
        if is_forge_lagging(facts, pull) || state.is_noisy(facts.now, policy) {
            return Ok(Verdict::Wait(Wait::Settling(pull.number)));
        }
        if let Some(verdict) = second_try(facts, policy, pull, &state) {
            return Ok(verdict);
        }
    }
    // Even a plain merge of the base may turn out to need the agent.
    if summary.finished.is_none()
        && start.is_none()
        && let Some(wait) = gates::untrusted(facts, policy, Start::Feedback)?
    {
        return Ok(Verdict::Wait(wait));
    }
    if let Some(wait) = unknown_agent(facts, policy).filter(|_| agent) {
        return Ok(Verdict::Wait(wait));
    }
    let limits = &policy.config.limits;
    let mut spent = limits::exhausted(&summary, limits, agent);
    if spent.is_none() && agent {
        spent = limits::rounds_exhausted(&summary, limits, pull, &state);
    }
    match spent {
        Some(block) if !renewed => Ok(Verdict::Do(Step::Block(block))),
        _ => respond(agent),
    }
}

/// For an open pull request that needs no round.
fn at_rest(facts: &Facts, policy: &Policy<'_>, pull: &PullRequest, state: &Assessment) -> Result<Verdict, Fact> {
    if let Some(wait) = landing::reverted_blocker(facts)? {
        return Ok(Verdict::Wait(wait));
    }
    let summary = facts.summary().cloned().unwrap_or_default();
    if keeps_off(facts, policy, pull).is_none() {
        let merging = merge::next(facts, policy, pull, state)?;
        let is_shown = stack::place(facts)? == summary.stack.shown;
        match merging {
            Some(Verdict::Do(_)) if is_forge_lagging(facts, pull) => {
                return Ok(Verdict::Wait(Wait::Settling(pull.number)));
            }
            Some(step @ Verdict::Do(_)) => return Ok(step),
            _ if !is_shown && !policy.by_hand => return Ok(Verdict::Do(Step::ShowStack(pull.number))),
            Some(wait) => return Ok(wait),
            None => {}
        }
    }
    let waiting: Vec<_> = review::checks_in(pull, CheckState::ActionRequired).map(|check| check.name.clone()).collect();
    Ok(Verdict::Wait(match waiting.is_empty() {
        true => Wait::InReview(pull.number, ReviewState::of(pull, state, &summary, policy)),
        false => Wait::ActionRequired(pull.number, waiting),
    }))
}

/// A forge that never catches up with a push must not hold the item for ever.
fn is_forge_lagging(facts: &Facts, pull: &PullRequest) -> bool {
    let last_claim = facts.lease.as_ref().map_or(pull.updated, |leased| leased.lease.claimed_at);
    facts.branch.as_ref().is_some_and(|tip| {
        tip.oid != pull.head && [tip.at, pull.updated, last_claim].into_iter().any(|at| is_recent(facts, at))
    })
}

fn unknown_agent(facts: &Facts, policy: &Policy<'_>) -> Option<Wait> {
    super::agents::labelled(facts.item.as_ref()?, policy.config).err().map(Wait::UnknownAgent)
}

/// Why nothing is written to an open pull request, whatever it needs.
fn keeps_off(facts: &Facts, policy: &Policy<'_>, pull: &PullRequest) -> Option<Wait> {
    let footer = Footer::of(&facts.lease.as_ref()?.lease);
    if Footer::find(&pull.body).as_ref() != Some(&footer) {
        return Some(Wait::Unbound(pull.number, footer.to_string()));
    }
    if ownership::is_unannounced(pull, facts, policy) {
        return Some(Wait::Colleague(format!("pull request {} is {}'s", pull.name(), pull.author.name)));
    }
    // In other phases a new assignee has been dealt with before.
    let counts = facts.phase() == Some(Phase::AwaitingReview) && !policy.config.intake.repair.adopt_assigned;
    let is_overruled = facts.summary().is_some_and(|summary| summary.retried);
    ownership::new_assignee(facts, policy).filter(|_| counts && !is_overruled).cloned().map(Wait::Assigned)
}

/// A failed check may be flaky, and running it again costs less than an agent. That is done once for each commit.
fn second_try(facts: &Facts, policy: &Policy<'_>, pull: &PullRequest, state: &Assessment) -> Option<Verdict> {
    if !policy.can_rerun || state.verdict != PrVerdict::CiFailed || state.has_words() {
        return None;
    }
    let wait = Verdict::Wait(Wait::Checks(pull.number));
    match facts.summary()?.reran.as_ref().filter(|reran| reran.head == pull.head) {
        Some(reran) => {
            let is_old_result = state.failures.iter().any(|check| reran.started.contains(&check.id));
            (is_old_result && is_recent(facts, reran.at)).then_some(wait)
        }
        // A job cannot be started again while others of its workflow run.
        None if is_recent(facts, pull.updated)
            && pull.checks.iter().any(|check| check.state == CheckState::Pending) =>
        {
            Some(wait)
        }
        None => Some(Verdict::Do(Step::Rerun(pull.number))),
    }
}

fn is_recent(facts: &Facts, at: Timestamp) -> bool {
    facts.now.duration_since(at).unsigned_abs() < FORGE_PATIENCE
}
