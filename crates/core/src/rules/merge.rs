//! When a pull request may be merged: by the user's rule, or because a person asks.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use shiftwork_lease::ItemId;
use shiftwork_lease::evidence::{Evidence, NewTests, ReviewStatus};
use shiftwork_lease::ledger::NotMerged;

use super::approval::Reviews;
use super::review::{self, Assessment, PrVerdict};
use super::stack::ParentState;
use super::{Fact, Facts, Policy, Respond, Start, Step, Verdict, Wait, gates, ownership};
use crate::Config;
use crate::config::{MergeMethod, MergeWhen};
use crate::evidence::review::{criteria_of, objections};
use crate::item::Item;
use crate::pull::{CheckState, Feedback, FeedbackKind, PullRequest};
use crate::role::Role;
use crate::text::{fingerprint, glob_set};
use crate::wording::{self, MergeObstacle, Unproven};

/// How long others wait for a pull request that was updated in order to land, and it for its own checks.
pub const TURN: Duration = Duration::from_hours(1);

/// What lets the rule merge a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    Approved,
    Proven,
}

/// The approvals that trusted people have given of the very change that it makes now.
pub fn approvals<'p>(pull: &'p PullRequest, policy: &'p Policy<'p>) -> Vec<&'p Feedback> {
    let mut approvals = Reviews::of(pull, policy).standing(FeedbackKind::Approval);
    approvals.retain(|it| it.commit.as_ref() == Some(&pull.head) && !it.author.bot && !policy.is_own(&it.author));
    approvals
}

/// What keeps anyone from merging it, short of `--force`. Whether it passes together with the base is found out later.
pub fn obstacle(
    facts: &Facts,
    policy: &Policy<'_>,
    pull: &PullRequest,
    state: &Assessment,
) -> Result<Option<MergeObstacle>, Fact> {
    let checks = |wanted| Vec::from_iter(review::checks_in(pull, wanted).map(|check| check.name.clone()));
    let handled = facts.summary().map(|summary| &summary.handled);
    let objectors = Reviews::of(pull, policy).standing(FeedbackKind::ChangesRequested);
    let is_unanswered = state.has_words()
        || !state.requests.is_empty()
        || objectors.iter().any(|review| handled.is_none_or(|handled| !handled.contains(&review.id)));
    let pending = [checks(CheckState::Pending), checks(CheckState::ActionRequired)].concat();
    Ok(Some(match facts.parent()? {
        _ if !state.failures.is_empty() => MergeObstacle::FailedChecks(checks(CheckState::Failed), is_unanswered),
        _ if is_unanswered => MergeObstacle::Unanswered,
        Some(ParentState::Open(open)) => MergeObstacle::Parent(open.parent.pr),
        Some(ParentState::Closed(parent)) => MergeObstacle::ClosedParent(parent.pr),
        _ if let Some(Wait::BlockerReverted(revert)) = super::landing::reverted_blocker(facts)? => {
            MergeObstacle::Reverted(revert)
        }
        // What follows is asked again once it has moved to its real base.
        Some(_) => return Ok(None),
        None if pull.draft => MergeObstacle::Draft,
        None if pull.needs_approval => MergeObstacle::NeedsApproval,
        None if !pending.is_empty() => MergeObstacle::PendingChecks(pending),
        None => return Ok(None),
    }))
}

/// What also keeps it out of `review merge --approved`, for which nobody has looked at this very pull request.
/// `merged` are the blockers that are in the base, and not closed out yet.
pub fn obstacle_in_bulk(
    facts: &Facts,
    policy: &Policy<'_>,
    pull: &PullRequest,
    merged: &[ItemId],
) -> Result<Option<MergeObstacle>, Fact> {
    let objectors = Reviews::of(pull, policy).standing(FeedbackKind::ChangesRequested);
    let is_stopped = gates::is_withdrawn(facts, policy) || facts.role(policy.capabilities) == Role::Blocked;
    let mut open = gates::open_blockers(facts, policy)?.into_iter().map(|blocker| blocker.id);
    Ok(if is_stopped {
        Some(MergeObstacle::Withdrawn)
    } else if !objectors.is_empty() {
        Some(MergeObstacle::Objected(objectors.iter().map(|review| review.author.name.clone()).collect()))
    } else {
        open.find(|id| !merged.contains(id)).map(MergeObstacle::Blocker)
    })
}

/// What allows the rule to merge it, going by the ledger. The error says why nothing does.
pub fn ground(facts: &Facts, policy: &Policy<'_>, pull: &PullRequest) -> Result<Ground, Unproven> {
    let config = policy.config;
    if !policy.is_forge_hosted && !config.confines_every_agent() {
        return Err(Unproven::Unconfined);
    } else if !ownership::is_own_pull(pull, facts, policy) {
        return Err(Unproven::Adopted);
    } else if !approvals(pull, policy).is_empty() {
        return Ok(Ground::Approved);
    }
    let (MergeWhen::Proven, Some(item)) = (config.merge.when, &facts.item) else { return Err(Unproven::Unapproved) };
    let evidence = facts.summary().and_then(|summary| summary.evidence.as_ref());
    let evidence = evidence.filter(|evidence| evidence.commit == pull.head).ok_or(Unproven::NoEvidence)?;
    unproven(evidence, item).map_or(Ok(Ground::Proven), Err)
}

/// The first gap in the evidence of a change that nobody has approved.
pub fn unproven(evidence: &Evidence, item: &Item) -> Option<Unproven> {
    let review = &evidence.review;
    let is_steady = evidence.checks.iter().all(|check| check.passed && !check.flaky)
        && evidence.recheck.as_ref().is_none_or(|again| again.passed == Some(true));
    let gaps = [
        (!evidence.flags.is_empty(), Unproven::Flagged(evidence.flags.iter().map(|flag| flag.kind).collect())),
        (evidence.checks.is_empty() || !is_steady, Unproven::Flaky),
        (!evidence.unknown.is_empty() || evidence.new_tests == NewTests::Unknown, Unproven::Unknown),
        (criteria_of(&item.body).is_empty(), Unproven::NoCriteria),
        (review.status != ReviewStatus::Answered, Unproven::NoReview),
        (review.criteria.is_empty() || review.criteria.iter().any(|it| it.met != Some(true)), Unproven::Unmet),
        (!objections(review).is_empty(), Unproven::Findings),
    ];
    gaps.into_iter().find(|(is_there, _)| *is_there).map(|(_, gap)| gap)
}

/// The first of the `changed` paths that `merge.paths` does not cover. Shiftwork itself edits the item's own file.
pub fn outside_paths(changed: &[String], item: &Item, config: &Config) -> Option<Unproven> {
    // A name that matched at any depth would allow more than it seems to.
    let from_top = |pattern: &String| match pattern.trim() {
        pattern if pattern.starts_with(['*', '/']) => pattern.to_owned(),
        pattern => format!("/{}", pattern.trim_start_matches("./")),
    };
    let allowed = glob_set("merge.paths", &Vec::from_iter(config.merge.paths.iter().map(from_top))).ok();
    let is_own_file = |path: &String| *path == item.location && config.is_task_file(path);
    let is_allowed = |path: &&String| is_own_file(path) || allowed.as_ref().is_some_and(|it| it.is_match(path));
    changed.iter().find(|path| !is_allowed(path)).cloned().map(Unproven::Path)
}

/// Names all that could make another try at merging end differently.
pub fn attempt_key(pull: &PullRequest, policy: &Policy<'_>) -> String {
    let Config { merge, checks, hooks, sandbox, review, .. } = policy.config;
    let trusted = pull.feedback.iter().filter(|piece| policy.trusts(&piece.author) && !piece.author.is_us);
    let said: Vec<_> = trusted.map(|piece| (&piece.id, piece.resolved)).collect();
    let reported: Vec<_> = pull.checks.iter().map(|check| (&check.name, check.state)).collect();
    let state = json!([pull.head, pull.base, said, reported]);
    fingerprint([state.to_string(), json!([merge, checks, hooks.setup, sandbox, review.self_review]).to_string()])
}

fn refusal<'f>(facts: &'f Facts, policy: &Policy<'_>, pull: &PullRequest) -> Option<&'f NotMerged> {
    let refused = &facts.summary()?.merging.refused;
    let key = refused.last().map(|_| attempt_key(pull, policy))?;
    refused.iter().rfind(|refusal| refusal.key == key)
}

/// Why the rule leaves an open pull request to a person. `None` with no rule.
pub fn why_not(facts: &Facts, policy: &Policy<'_>, pull: &PullRequest) -> Option<String> {
    if policy.config.merge.when == MergeWhen::Never {
        return None;
    }
    match ground(facts, policy, pull) {
        Err(gap) => Some(gap.to_string()),
        Ok(_) => refusal(facts, policy, pull).map(|refusal| refusal.reason.clone()),
    }
}

/// For an open pull request that needs no round: its merge, the update that comes just before, or a wait for either.
/// `None` if it is for people to act.
pub(super) fn next(
    facts: &Facts,
    policy: &Policy<'_>,
    pull: &PullRequest,
    state: &Assessment,
) -> Result<Option<Verdict>, Fact> {
    let has_rule = policy.config.merge.when != MergeWhen::Never;
    let ground = match has_rule {
        true => ground(facts, policy, pull).ok(),
        false => is_owed_an_update(facts, policy, pull).then_some(Ground::Approved),
    };
    let is_objected_to = !Reviews::of(pull, policy).standing(FeedbackKind::ChangesRequested).is_empty();
    let Some(ground) = ground.filter(|_| !is_objected_to && !policy.by_hand) else { return Ok(None) };
    let wait = |obstacle| Ok(has_rule.then(|| Verdict::Wait(Wait::ToLand(pull.number, obstacle))));
    match (refusal(facts, policy, pull), ground) {
        (Some(_), Ground::Proven) => return Ok(None),
        (Some(refusal), _) if !pull.behind => {
            return Ok(Some(Verdict::Wait(Wait::NotMerged(pull.number, refusal.reason.clone()))));
        }
        _ => {}
    }
    let pushed_at = facts.summary().and_then(|summary| summary.pushed_at);
    let is_within = |span| pushed_at.into_iter().chain([pull.updated]).any(|at| is_recent(facts, at, span));
    match obstacle(facts, policy, pull, state)? {
        Some(obstacle @ MergeObstacle::Parent(_)) if ground == Ground::Approved => return wait(obstacle),
        Some(obstacle @ MergeObstacle::PendingChecks(_))
            if is_within(TURN) && review::checks_in(pull, CheckState::ActionRequired).next().is_none() =>
        {
            return wait(obstacle);
        }
        Some(_) => return Ok(None),
        None => {}
    }
    if let Some(wait) = gates::untrusted(facts, policy, Start::Feedback)? {
        return Ok(Some(Verdict::Wait(wait)));
    } else if let Some(blocked) = gates::waits_for_blockers(facts, policy)? {
        return Ok(has_rule.then_some(Verdict::Wait(blocked)));
    } else if let Some(other) = facts.next_to_land()? {
        return wait(MergeObstacle::Turn(other));
    }
    Ok(Some(if pull.behind {
        let verdict = PrVerdict::Behind;
        Verdict::Do(Step::Respond(Respond { pr: pull.number, verdict, start: None, agent: false, restacks: false }))
    } else if is_within(policy.quiet) {
        // A forge shows the checks of a push, and the rest of a review, a little later.
        Verdict::Wait(Wait::Settling(pull.number))
    } else {
        Verdict::Do(Step::Land(pull.number))
    }))
}

/// With no rule, nobody can tell when a person will merge. So a pull request that could be merged gets one update,
/// and one more for each new approval.
fn is_owed_an_update(facts: &Facts, policy: &Policy<'_>, pull: &PullRequest) -> bool {
    let served = facts.summary().and_then(|summary| summary.merging.turn.as_ref());
    let is_new = |approval: &&Feedback| served.is_none_or(|(_, ids)| !ids.contains(&approval.id));
    pull.behind && ((served.is_none() && !pull.needs_approval) || approvals(pull, policy).iter().any(is_new))
}

fn is_recent(facts: &Facts, at: Timestamp, span: Duration) -> bool {
    facts.now.duration_since(at).unsigned_abs() < span
}

/// The method to merge with, and why if it is not the `wanted` one. A squash always gives the base the verified tree,
/// and no commit of another pull request.
pub fn method(wanted: MergeMethod, branch: History) -> (MergeMethod, Option<&'static str>) {
    match wanted {
        MergeMethod::Merge if branch.has_foreign_commits => (MergeMethod::Squash, Some(wording::HAS_FOREIGN_COMMITS)),
        MergeMethod::Rebase if !branch.rebases_faithfully => (MergeMethod::Squash, Some(wording::DOES_NOT_REBASE)),
        _ => (wanted, None),
    }
}

/// What the commits of a branch allow.
#[derive(Debug, Clone, Copy)]
pub struct History {
    /// It holds commits of a parent that the base lacks, as after a squash or a rewrite.
    pub has_foreign_commits: bool,
    /// A rebase would bring none of those, and would end in the verified tree.
    pub rebases_faithfully: bool,
}
