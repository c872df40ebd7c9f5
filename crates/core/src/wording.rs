//! Everything that Shiftwork says to people about an item: its notes, and the explanation of each verdict.

use jiff::Timestamp;
use serde::Serialize;
use shiftwork_lease::ItemId;
use shiftwork_lease::ledger::{Block, Cause, Part};

use crate::item::{Item, Relative};
use crate::ports::Traits;
use crate::pull::PullRequest;
use crate::role::Role;
use crate::rules::limits::Pause;
use crate::rules::review::PrVerdict;
use crate::rules::{Child, Hold, Start, Step, Verdict, Wait};
use crate::text::{roughly, shell_word, without_closing_keywords};

pub const BLOCKED_BY_PERSON: &str = "a person blocked it, and no open blocker or question is stated";
pub const PULL_GONE: &str = "its pull request no longer exists";
const MAX_LISTED: usize = 10;

pub fn pull_closed(pull: &PullRequest) -> String {
    format!("pull request {} was closed without a merge", pull.name())
}

pub fn pull_body(item: &Item, summary: &str) -> String {
    let summary = if summary.trim().is_empty() { &item.title } else { summary.trim() };
    format!("{}\n\nRefs {}", without_closing_keywords(summary), item.reference)
}

pub fn commit_message(item: &Item, message: &str) -> String {
    format!("{}\n\nRefs {}\n", without_closing_keywords(message.trim()), item.reference)
}

pub fn completion_note(pull: &PullRequest) -> String {
    format!("Merged into {} by pull request {}: {}", pull.base, pull.name(), pull.title)
}

pub const UNPLACED: &str = "Which repository is this for? Answer with its name, or add its `repo:<name>` label.";

pub fn sibling_body(original: &Item, part: &Part) -> String {
    let quoted: Vec<_> = original.body.trim().lines().map(|line| format!("> {line}")).collect();
    format!(
        "{}\n\nThis is the part of {} that belongs to `{}`. The whole, for context only:\n\n{}",
        part.scope.trim(),
        original.reference,
        part.repo,
        quoted.join("\n")
    )
}

pub fn narrowed(part: &Part, siblings: &[Item]) -> String {
    let others: Vec<_> = siblings.iter().map(|sibling| &sibling.reference).collect();
    format!(
        "This item spans several repositories, and now covers only `{}`. The rest is in {}.\n\n{}",
        part.repo,
        list(&others, ", "),
        part.scope.trim()
    )
}

pub const ROLLED_UP: &str = "All of its children are done.";

pub fn container_note(open: &[ItemId], kind: Option<&str>) -> String {
    match kind {
        Some(kind) if open.is_empty() => format!(
            "An item of type {kind} is a container, and this one has no children. Split it into smaller items and \
             mark those ready, or change its type."
        ),
        _ => format!("Agents work on leaves only. This item follows its children: {}.", list(open, ", ")),
    }
}

pub fn roll_up_note(children: &[Child], role: &Role) -> String {
    let blocked: Vec<_> =
        children.iter().filter(|child| child.role == Some(Role::Blocked)).map(|child| &child.id).collect();
    match role {
        Role::Blocked => format!("Blocked, because these children are: {}.", list(&blocked, ", ")),
        _ => "In progress again: none of its children is blocked.".into(),
    }
}

pub fn block_note(id: &ItemId, block: &Block, traits: &Traits) -> String {
    let way_out = match (block.cause, traits.role_in_lease) {
        (Cause::Ambiguity | Cause::Question | Cause::NoChange, false) => {
            "Answer in a comment, and work resumes.".into()
        }
        (_, false) => format!("Set it to `{}` again, or run `{}`.", traits.names.ready, command("retry", id)),
        (cause, true) => format!("Edit the task, or run `{}`.", way_out(id, cause)),
    };
    let lead = if matches!(block.cause, Cause::Ambiguity | Cause::Question) { "The agent asks" } else { "Blocked" };
    format!("{lead}: {}\n\n{way_out}", block.reason)
}

pub fn blockers_note(wait: &Wait, now: Timestamp) -> String {
    format!("Still blocked: {}. Work starts by itself once that is cleared.", wait_reason(wait, now))
}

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
        explanation.next = hold_way_out(hold).map(String::from).or(explanation.next);
    }
    explanation
}

pub fn start_reason(start: Start, now: Timestamp) -> String {
    match start {
        Start::Ready => "it is ready".into(),
        Start::TakeOver { .. } => "its lease has expired or was handed back".into(),
        Start::Freed => "a person freed it".into(),
        Start::Unblocked => "all of its blockers are cleared".into(),
        Start::Answered { researched: false } => "it has an answer".into(),
        Start::Answered { researched: true } => "research settled its question".into(),
        Start::Stalled { idle_since: Some(since) } => {
            format!("it has stalled, with no activity for {}", ago(since, now))
        }
        Start::Stalled { idle_since: None } => "it has stalled, with no activity on record".into(),
    }
}

fn explain_step(id: &ItemId, step: &Step, now: Timestamp) -> Explanation {
    let run = || "shiftwork run --once".to_owned();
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
        Step::CloseOut(pr) => ("close-out", format!("pull request #{pr} is merged"), command("task-close-out", id)),
        Step::Withdraw => {
            ("archive", "a person withdrew it, so its work is saved and its lease archived".into(), run())
        }
        Step::Block(block) => return explain_wait(id, &Wait::Blocked(block.clone()), now),
        Step::Park => ("park", "it is blocked, and its lease has no holder to park it".into(), run()),
        Step::Clarify => {
            ("clarify", "it is blocked on a question that the code may answer".into(), way_out(id, Cause::Question))
        }
        Step::Note(_) => ("note", "its note is out of date".into(), run()),
        Step::RollUp { role, .. } => ("roll-up", format!("it is a container, and moves to {role}"), run()),
    };
    Explanation { verdict, reason, needs_person: false, next: Some(next) }
}

fn explain_wait(id: &ItemId, wait: &Wait, now: Timestamp) -> Explanation {
    let unreadable = |blockers: &[Relative]| blockers.iter().any(|blocker| blocker.role.is_err());
    let (verdict, needs_person, next) = match wait {
        Wait::Running { .. } => ("running", false, Some(format!("{} --follow", command("log", id)))),
        Wait::InReview(_) => ("in-review", true, None),
        Wait::Settling(_) => ("settling", false, None),
        Wait::Blockers(open) if unreadable(open) => ("waiting", true, None),
        Wait::Blockers(open) => ("waiting", false, open.first().map(|blocker| command("why", &blocker.id))),
        Wait::Cycle(_) => ("cycle", true, None),
        Wait::Container { open, .. } => ("container", open.is_empty(), open.first().map(|child| command("why", child))),
        Wait::Blocked(block) => ("blocked", true, Some(way_out(id, block.cause))),
        Wait::Taken => ("taken", false, Some(command("retry", id))),
        Wait::Active { .. } => ("active", false, Some(command("retry", id))),
        Wait::Theirs(_) => ("not-ours", false, None),
        Wait::Untrusted(_) => ("untrusted", true, Some(command("retry", id))),
        Wait::NotReady(Role::Other) => ("draft", false, None),
        Wait::NotReady(_) => ("done", false, None),
    };
    Explanation { verdict, reason: wait_reason(wait, now), needs_person, next }
}

fn wait_reason(wait: &Wait, now: Timestamp) -> String {
    let blocker = |blocker: &Relative| match &blocker.role {
        Ok(role) => format!("{} ({role})", blocker.id),
        Err(cause) => format!("{} (cannot be read, so it keeps blocking: {cause})", blocker.id),
    };
    match wait {
        Wait::Running { owner } => format!("{owner} holds it"),
        Wait::InReview(pr) => format!("pull request #{pr} awaits review"),
        Wait::Settling(pr) => format!("pull request #{pr} has just changed, and gets its answer once it is quiet"),
        Wait::Blockers(open) => format!("it waits for {}", list(&open.iter().map(blocker).collect::<Vec<_>>(), ", ")),
        Wait::Cycle(path) => format!("dependency cycle {}; remove one of these links", list(path, " -> ")),
        Wait::Container { open, .. } if open.is_empty() => {
            "it is a container with no open children; split it into smaller items, or change its type".into()
        }
        Wait::Container { open, .. } => format!("it is a container, and follows its children: {}", list(open, ", ")),
        Wait::Blocked(Block { cause: Cause::Ambiguity | Cause::Question, reason, .. }) => {
            format!("the agent asks: {reason}")
        }
        Wait::Blocked(block) => block.reason.clone(),
        Wait::Taken => "a person took it over by hand".into(),
        Wait::Active { since: Some(since) } => format!("someone else has it, and was active {} ago", ago(*since, now)),
        Wait::Active { since: None } => "someone else has it, and there is no time to judge it by".into(),
        Wait::Theirs(reason) | Wait::Untrusted(reason) => reason.clone(),
        Wait::NotReady(Role::Other) => "it is not marked ready".into(),
        Wait::NotReady(role) => format!("it is {role}"),
    }
}

pub fn hold_reason(hold: &Hold) -> String {
    match hold {
        Hold::Paused(pause) => pause_reason(pause),
        Hold::DaySpent { usd } => {
            format!("${usd:.2} is spent today (limits.usd_per_day); work goes on at midnight UTC")
        }
        Hold::OpenPrs { count } => format!("{count} pull requests are open or on their way (limits.open_prs)"),
        Hold::NoSlot => "every job slot here is in use (limits.jobs)".into(),
        Hold::Zero(name) => format!("limits.{name} is 0"),
    }
}

fn hold_way_out(hold: &Hold) -> Option<&'static str> {
    match hold {
        Hold::Paused(_) => Some("shiftwork resume"),
        Hold::OpenPrs { .. } => Some("shiftwork status"),
        Hold::DaySpent { .. } | Hold::Zero(_) => Some("shiftwork config"),
        Hold::NoSlot => None,
    }
}

pub fn pause_reason(pause: &Pause) -> String {
    let until = pause.until.map(|until| format!(" until {}", until.strftime("%F %R UTC"))).unwrap_or_default();
    let what = if pause.scope == "fleet" {
        "the fleet".into()
    } else {
        format!("the agent {}", pause.scope.replacen("-on-", " on ", 1))
    };
    format!("{what} is paused{until}: {}", pause.reason)
}

fn way_out(id: &ItemId, cause: Cause) -> String {
    match cause {
        Cause::Ambiguity | Cause::Question | Cause::NoChange => format!("{} \"<your answer>\"", command("answer", id)),
        _ => command("retry", id),
    }
}

pub fn command(verb: &str, id: &ItemId) -> String {
    format!("shiftwork {verb} {}", shell_word(id.as_str()))
}

pub fn ago(then: Timestamp, now: Timestamp) -> String {
    roughly(now.duration_since(then).try_into().unwrap_or_default())
}

fn list(items: &[impl ToString], separator: &str) -> String {
    let shown: Vec<_> = items.iter().take(MAX_LISTED).map(ToString::to_string).collect();
    match items.len() - shown.len() {
        0 => shown.join(separator),
        more => format!("{} and {more} more", shown.join(separator)),
    }
}
