//! The explanation of each verdict.

use jiff::Timestamp;
use serde::Serialize;
use shiftwork_lease::ItemId;
use shiftwork_lease::ledger::{Block, Cause};

use super::{TAKEN, ago, command, list};
use crate::item::Relative;
use crate::role::Role;
use crate::rules::approval::ReviewState;
use crate::rules::limits::Pause;
use crate::rules::review::PrVerdict;
use crate::rules::{Hold, Start, Step, Verdict, Wait};
use crate::text::plural;

/// A verdict in words.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Explanation {
    /// One word that scripts can rely on.
    pub verdict: &'static str,
    pub reason: String,
    pub needs_person: bool,
    /// The command that would move the item.
    pub next: Option<String>,
}

/// `hold` is what keeps a due step from starting.
pub fn explain(id: &ItemId, verdict: &Verdict, hold: Option<&Hold>, now: Timestamp) -> Explanation {
    let mut explanation = match verdict {
        Verdict::Do(Step::Note(draft)) if draft.wait.is_some() => {
            return explain(id, &Verdict::Wait(draft.wait.as_deref().cloned().unwrap_or(Wait::Taken)), None, now);
        }
        Verdict::Do(step) => explain_step(id, step, now),
        Verdict::Wait(wait) => explain_wait(id, wait, now),
        Verdict::Need(fact) => Explanation {
            verdict: "unknown",
            reason: format!("{fact:?} was not read"),
            needs_person: false,
            next: None,
        },
    };
    if let Some(hold) = hold {
        explanation.reason = format!("{}, but {}", explanation.reason, hold_reason(hold));
        explanation.needs_person |= matches!(hold, Hold::Zero(_) | Hold::BaseRed(_));
        explanation.next = hold_way_out(hold).map(String::from).or(explanation.next);
    }
    explanation
}

/// `usual` explains a wait for `drafts`.
pub fn explain_drafts(usual: Explanation, drafts: &[ItemId]) -> Explanation {
    let reason = format!("{}. Nothing will start {}: mark it ready, or finish it", usual.reason, list(drafts, ", "));
    Explanation { reason, needs_person: true, next: drafts.first().map(|draft| command("ready", draft)), ..usual }
}

/// `usual` explains `verdict`, for an item whose pull request is in this state.
pub fn explain_review(usual: Explanation, verdict: &Verdict, review: &ReviewState) -> Explanation {
    match (verdict, review) {
        (Verdict::Do(Step::Respond(_)) | Verdict::Wait(Wait::Settling(_)), ReviewState::ChangesRequested(..)) => {
            Explanation { reason: format!("changes requested: {}", usual.reason), ..usual }
        }
        _ => usual,
    }
}

pub fn start_reason(start: Start, now: Timestamp) -> String {
    match start {
        Start::Ready => "it is ready".into(),
        Start::TakeOver { .. } => "its last worker stopped before it had finished".into(),
        Start::Freed => "a person freed it".into(),
        Start::Feedback => "its pull request needs an answer".into(),
        Start::Revised => "it has a new comment or edit".into(),
        Start::Unblocked => "all of its blockers are cleared".into(),
        Start::Cleared => "the cause of its block is gone".into(),
        Start::Answered { researched: false } => "it has an answer".into(),
        Start::Answered { researched: true } => "research settled its question".into(),
        Start::Stalled { idle_since: Some(since) } => {
            format!("it has stalled, with no activity for {}", ago(since, now))
        }
        Start::Stalled { idle_since: None } => "it has stalled, with no activity on record".into(),
    }
}

pub fn explain_step(id: &ItemId, step: &Step, now: Timestamp) -> Explanation {
    let run = || super::RUN_ONCE.to_owned();
    let (verdict, reason, next) = match step {
        Step::Work { start, .. } => {
            (if step.is_intake() { "work" } else { "resume" }, start_reason(*start, now), command("task-work", id))
        }
        Step::Scope { start, .. } => (
            "scope",
            format!("{}, and must first be placed in one repository", start_reason(*start, now)),
            command("task-work", id),
        ),
        Step::Respond(respond) => {
            let state = match respond.verdict {
                PrVerdict::Conflicts => "conflicts with its base",
                PrVerdict::CiFailed => "has failed checks",
                PrVerdict::NeedsResponse => "has feedback to answer",
                PrVerdict::Behind if respond.restacks => "lacks the newest commits of the one that it is built on",
                PrVerdict::Behind => "is behind its base",
                _ => "goes back to review",
            };
            let lead = respond.start.map(|start| format!("{}, and ", start_reason(start, now))).unwrap_or_default();
            (
                "respond",
                format!("{lead}pull request #{} {state}", respond.pr),
                format!("shiftwork pr-respond {}", respond.pr),
            )
        }
        Step::Rerun(pr) => (
            "rerun",
            format!("pull request #{pr} has failed checks, which get a second try"),
            format!("shiftwork pr-respond {pr}"),
        ),
        Step::Retarget(pr) => ("retarget", format!("the base of pull request #{pr} is gone"), run()),
        Step::ShowStack(pr) => {
            ("show-stack", format!("the description of pull request #{pr} must list its stack as it is now"), run())
        }
        Step::Land(pr) => ("merge", format!("merge.when allows the merge of pull request #{pr}"), run()),
        Step::Audit { .. } => {
            ("audit", "its children are done, and it has criteria of its own to check".into(), command("task-work", id))
        }
        Step::Plan { start, .. } => ("plan", start_reason(*start, now), run()),
        Step::Ship => ("ship", "all of its tickets are done".into(), run()),
        Step::CloseOut(pr) => ("close-out", format!("pull request #{pr} is merged"), command("task-close-out", id)),
        Step::Promote(to) => {
            ("promote", format!("its change has reached {}, so it moves to {}", to.branch, to.role), run())
        }
        Step::Withdraw => {
            ("archive", "it has left the queue, so its work is to be saved and its lease ended".into(), run())
        }
        Step::Discard => {
            ("discard", "it has left the queue before any work was done, so its lease is to be deleted".into(), run())
        }
        Step::Block(block) => return explain_wait(id, &Wait::Blocked(block.clone()), now),
        Step::Park => {
            ("park", "it waits for a person, and its last worker stopped before recording that".into(), run())
        }
        Step::Clarify => {
            ("clarify", "it is blocked on a question that the code may answer".into(), way_out(id, Cause::Question))
        }
        Step::Note(_) => ("note", "its note is out of date".into(), run()),
        Step::RollUp { role, .. } => ("roll-up", format!("it only groups other items, and they make it {role}"), run()),
    };
    Explanation { verdict, reason, needs_person: false, next: Some(next) }
}

fn explain_wait(id: &ItemId, wait: &Wait, now: Timestamp) -> Explanation {
    let unreadable = |blockers: &[Relative]| blockers.iter().any(|blocker| blocker.role.is_err());
    let (verdict, needs_person, next) = match wait {
        Wait::Running { .. } => ("running", false, Some(format!("{} --follow", command("log", id)))),
        Wait::InReview(pr, ReviewState::ChangesRequested(_, Some(_))) => {
            ("in-review", true, Some(format!("shiftwork pr-respond {pr}")))
        }
        Wait::InReview(..) => ("in-review", true, None),
        Wait::Unbound(..) => ("unbound", true, Some(command("retry", id))),
        Wait::Settling(_) | Wait::Checks(_) => ("settling", false, None),
        Wait::Queued(_) => ("queued", false, None),
        Wait::ToLand(..) => ("merging", false, None),
        Wait::NotMerged(pr, _) => ("not-merged", true, Some(format!("shiftwork review merge {pr}"))),
        Wait::InParent(..) => ("waiting", false, None),
        Wait::ParentClosed { waits_for: Some(item), .. } => ("waiting", false, Some(command("why", item))),
        Wait::ParentClosed { .. } => ("waiting", true, Some(command("retry", id))),
        Wait::ActionRequired(..) => ("action-required", true, None),
        Wait::Blockers(open) if unreadable(open) => ("waiting", true, None),
        Wait::Blockers(open) => {
            ("waiting", open.iter().any(awaits_promotion), open.first().map(|blocker| command("why", &blocker.id)))
        }
        Wait::Cycle(_) => ("cycle", true, None),
        Wait::Container { open, .. } => ("container", open.is_empty(), open.first().map(|child| command("why", child))),
        Wait::Blocked(block) => ("blocked", true, Some(way_out(id, block.cause))),
        Wait::Ticketed(open) => ("ticketed", false, open.first().map(|ticket| command("why", ticket))),
        Wait::Unreadable(_) => ("unreadable", true, None),
        Wait::LeftBehind { .. } | Wait::UnknownAgent(_) => ("waiting", true, None),
        Wait::Taken | Wait::Assigned(_) => ("taken", false, Some(command("retry", id))),
        Wait::Reopened(_) => ("reopened", true, Some(command("retry", id))),
        Wait::StillDone(_) => ("reopened", true, Some(command("ready", id))),
        Wait::Reverted { role: Role::Ready, .. } => ("reverted", true, Some(command("retry", id))),
        Wait::Reverted { role: Role::Done(_), .. } => ("reverted", true, Some(command("ready", id))),
        Wait::Reverted { .. } => ("reverted", false, None),
        Wait::BlockerReverted(_) => ("waiting", true, Some(command("retry", id))),
        Wait::Colleague(_) => ("not-ours", false, Some(command("retry", id))),
        Wait::Active { .. } => ("active", false, Some(command("retry", id))),
        Wait::Theirs(_) => ("not-ours", false, None),
        Wait::Untrusted(_) => ("untrusted", true, Some(command("retry", id))),
        Wait::NotReady(Role::Other) => ("draft", false, Some(command("ready", id))),
        Wait::NotReady(_) => ("done", false, None),
    };
    let reason = match wait {
        Wait::Blocked(Block { cause: Cause::PullClosed, reason, .. }) => {
            format!("{}; {}", reason.trim_end_matches('.'), super::retry_or_close(id))
        }
        _ => wait_reason(wait, now),
    };
    Explanation { verdict, reason, needs_person, next }
}

/// Its work is merged, and a person must take it to the next environment.
fn awaits_promotion(blocker: &Relative) -> bool {
    matches!(blocker.role, Ok(Role::Done(_)))
}

pub(super) fn wait_reason(wait: &Wait, now: Timestamp) -> String {
    let blocker = |blocker: &Relative| match &blocker.role {
        Ok(role) => format!("{} ({role})", blocker.id),
        Err(cause) => format!("{} (cannot be read, so it keeps blocking: {cause})", blocker.id),
    };
    match wait {
        Wait::Running { owner } => format!("{owner} is working on it"),
        Wait::InReview(pr, state) => super::review_state(&format!("#{pr}"), state),
        Wait::Unbound(pr, footer) => format!(
            "pull request #{pr} is not answered, because its footer was changed or deleted; `retry` puts it back, or end \
             the description with `{footer}`"
        ),
        Wait::Settling(pr) => format!("pull request #{pr} has just changed, and gets its answer once it is quiet"),
        Wait::Checks(pr) => format!("pull request #{pr} has failed checks, and waits for their second try"),
        Wait::Queued(pr) => format!("pull request #{pr} is in the merge queue"),
        Wait::ToLand(pr, obstacle) => format!("pull request #{pr} is going to be merged, and {obstacle}"),
        Wait::NotMerged(pr, reason) => format!("pull request #{pr} is approved, and was not merged, because {reason}"),
        Wait::InParent(pr, branch) => {
            format!("pull request #{pr} was merged into {branch}, and it is done once that reaches the base")
        }
        Wait::ParentClosed { parent, waits_for } => super::parent_closed(parent, waits_for.as_ref()),
        Wait::ActionRequired(pr, checks) => {
            format!("on pull request #{pr}, a person must approve or see to these checks: {}", list(checks, ", "))
        }
        Wait::Blockers(open) if open.iter().any(awaits_promotion) => format!(
            "it waits for {}; each that is done closes once its change reaches production's branch (deploy.branches)",
            list(&open.iter().map(blocker).collect::<Vec<_>>(), ", ")
        ),
        Wait::Blockers(open) => format!("it waits for {}", list(&open.iter().map(blocker).collect::<Vec<_>>(), ", ")),
        Wait::Cycle(cycle) => format!("dependency cycle {}; remove one of these links", list(cycle.path(), " -> ")),
        Wait::Container { open, .. } if open.is_empty() => {
            "its type is one that only groups other items, and none of those is open; split it into smaller items, or change its type".into()
        }
        Wait::Container { open, .. } => format!("it only groups other items, and is done when these are: {}", list(open, ", ")),
        Wait::Blocked(Block { cause: Cause::Ambiguity | Cause::Question, reason, .. }) => {
            format!("the agent asks: {reason}")
        }
        Wait::Blocked(block) => block.reason.clone(),
        Wait::Ticketed(open) if open.is_empty() => "none of its tickets is open, and none was finished".into(),
        Wait::Ticketed(open) => format!("it waits for its tickets, such as {}", list(open, ", ")),
        Wait::Unreadable(cause) => format!("it is not planned, because it cannot be read in full: {cause}"),
        Wait::LeftBehind { old, new } => {
            format!("the base is now {new}, which lacks its task file; merge {old} into {new}, or set base = \"{old}\"")
        }
        Wait::Taken => TAKEN.into(),
        Wait::Assigned(name) => format!("{name} was assigned to it after work began"),
        Wait::StillDone(role) => {
            format!("it was reopened, and is still marked {role}; mark it ready if it needs more work, or close it")
        }
        Wait::Reverted { revert, role: Role::Ready } => {
            format!(
                "{}, which also made it ready again; edit it or retry it to have it done again",
                super::reverted(revert)
            )
        }
        Wait::Reverted { revert, .. } => format!("{}; mark it ready to have it done again", super::reverted(revert)),
        Wait::BlockerReverted(revert) => format!(
            "it waits for {}, but {}; bring that change back or have it done again, or retry this item to go on without it",
            revert.item,
            super::reverted(revert)
        ),
        Wait::Reopened(None) => {
            "it was withdrawn, and is marked as in progress again with nobody on it; retry it to go \
            on from its saved work, or move it back"
                .into()
        }
        Wait::Reopened(Some(pr)) => format!(
            "pull request #{pr} finished it, and Shiftwork's own account has reopened it, perhaps by a write that \
             came late; move it back, or retry it if it needs more work"
        ),
        Wait::Active { since: Some(since) } => format!("someone else has it, and was active {} ago", ago(*since, now)),
        Wait::Active { since: None } => "someone else has it, and the tracker does not say when they were last active".into(),
        Wait::Theirs(reason) | Wait::Colleague(reason) | Wait::Untrusted(reason) | Wait::UnknownAgent(reason) => {
            reason.clone()
        }
        Wait::NotReady(Role::Other) => "it is not marked ready".into(),
        Wait::NotReady(role) => format!("it is {role}"),
    }
}

pub fn hold_reason(hold: &Hold) -> String {
    match hold {
        Hold::Paused(pause) => pause_reason(pause),
        Hold::BaseRed(red) => super::base_is_red(red),
        Hold::DaySpent { usd } => {
            format!("${usd:.2} is spent today (limits.usd_per_day); work goes on at midnight UTC")
        }
        Hold::DayTokens(tokens) => {
            format!("{tokens} tokens are used today (limits.tokens_per_day); work goes on at midnight UTC")
        }
        Hold::DayRuns(runs) => {
            format!(
                "today has had {} (limits.runs_per_day); work goes on at midnight UTC",
                plural(*runs as usize, "run")
            )
        }
        Hold::OpenPrs { count } => format!("{count} pull requests are open or on their way (limits.open_prs)"),
        Hold::NoSlot => "as many agents as limits.jobs allows are running here".into(),
        Hold::InLine => "other items come first, and fill limits.jobs".into(),
        Hold::KeptElsewhere => "another clone has work on it that it cannot push yet".into(),
        Hold::NeedsAgent => "that takes an agent, which `shiftwork run` starts".into(),
        Hold::Zero(name) => format!("limits.{name} is 0"),
    }
}

fn hold_way_out(hold: &Hold) -> Option<&'static str> {
    match hold {
        Hold::Paused(_) | Hold::BaseRed(_) => Some("shiftwork resume"),
        Hold::OpenPrs { .. } => Some("shiftwork status"),
        Hold::DaySpent { .. } | Hold::DayTokens(_) | Hold::DayRuns(_) | Hold::Zero(_) => Some("shiftwork config"),
        Hold::NoSlot | Hold::InLine | Hold::KeptElsewhere | Hold::NeedsAgent => None,
    }
}

pub fn pause_reason(pause: &Pause) -> String {
    let until = pause.until.map(|until| format!(" until {}", until.strftime("%F %R UTC"))).unwrap_or_default();
    let scope = pause.scope.replacen("-on-", " on ", 1);
    let what = match pause.scope.split("-on-").next() {
        Some("fleet") => "the fleet".into(),
        Some("work" | "merging") => scope,
        Some("new-work") => scope.replacen('-', " ", 1),
        _ => format!("the agent {scope}"),
    };
    format!("{what} is paused{until}: {}", pause.reason)
}

pub(super) fn way_out(id: &ItemId, cause: Cause) -> String {
    match cause {
        Cause::Ambiguity | Cause::Question | Cause::NoChange => format!("{} \"<your answer>\"", command("answer", id)),
        Cause::ByHand => command("take", id),
        Cause::CloseOut => command("task-close-out", id),
        _ => command("retry", id),
    }
}
