//! A ledger's entries, as `log` and `why` tell them.

use shiftwork_lease::Event;
use shiftwork_lease::evidence::ReviewStatus;
use shiftwork_lease::ledger::{RunOutcome, Usage};

use crate::evidence::review::objections;
use crate::text::plural;

pub fn usage(usage: Usage) -> String {
    let tokens = match usage.tokens {
        tokens @ ..10_000 => tokens.to_string(),
        tokens @ ..1_000_000 => format!("{}k", tokens / 1000),
        tokens => format!("{:.1}M", tokens as f64 / 1e6),
    };
    format!("${:.2}, {tokens} tokens", usage.usd + 0.0)
}

pub fn run_outcome(outcome: RunOutcome) -> &'static str {
    match outcome {
        RunOutcome::Done => "finished",
        RunOutcome::Asked => "asked a question",
        RunOutcome::Failed => "failed",
        RunOutcome::OverBudget => "was stopped at its limit",
        RunOutcome::Unavailable => "could not reach its model",
        RunOutcome::Interrupted => "was interrupted",
        RunOutcome::Unused => "was not needed",
        RunOutcome::Unknown => "ended",
    }
}

/// `None` for an entry that is mere bookkeeping.
pub fn event(event: &Event) -> Option<String> {
    let and = |text: &str| if text.is_empty() { String::new() } else { format!(": {text}") };
    Some(match event {
        Event::RunStarted { run, job, agent, model, owner, .. } => {
            let model = model.as_ref().map(|model| format!(" ({model})")).unwrap_or_default();
            format!("run {run} ({job}) started with {agent}{model} on {owner}")
        }
        Event::RunModel { run, model } => format!("run {run} uses the model {model}"),
        Event::Escalated { to } => format!("the agent {to} gets a last attempt"),
        Event::Flagged { flagged, reason } => {
            let mut kinds: Vec<_> = flagged.iter().map(|at| at.kind).collect();
            kinds.dedup();
            let reason = reason.as_ref().map_or("is asked to undo that or say why".into(), |it| format!("says: {it}"));
            format!("flagged {}, and the agent {reason}", super::list(&kinds, ", "))
        }
        Event::AwaitsBase { .. } => "a check fails on the base too, so the work waits and is not charged".into(),
        Event::BaseRed(red) => super::base_is_red(red),
        Event::ProposalDeclined => "its plan was turned down".into(),
        Event::ProposalAnswered => "its plan was answered".into(),
        Event::RunEnded { run, outcome, usage: used, summary } => {
            format!("run {run} {} ({}){}", run_outcome(*outcome), usage(*used), and(summary))
        }
        Event::AttemptFailed { reason, .. } => format!("an attempt failed: {reason}"),
        Event::StepFailed { reason } => format!("a step failed, and is tried again: {reason}"),
        Event::Failing(failure) => super::cause(failure),
        Event::Finished(finished) => format!("pushed {}{}", finished.head.short(), and(&finished.title)),
        Event::Busy(activity) => format!("{} is still running{}", activity.stage, and(&activity.output)),
        Event::Refused { refusals } => super::refused(refusals),
        Event::Delivered { pr, handled } if handled.is_empty() => format!("pull request #{pr} awaits review"),
        Event::Delivered { pr, handled } => {
            format!("answered {} on pull request #{pr}", plural(handled.len(), "comment"))
        }
        Event::Reran { started, .. } if started.is_empty() => return None,
        Event::Reran { head, .. } => format!("the failed checks of {} were started again", head.short()),
        Event::Placed { parts } => {
            format!("placed in {}", parts.iter().map(|part| &*part.repo).collect::<Vec<_>>().join(" and "))
        }
        Event::Planned { plan, .. } => {
            let count = |key: &str| plan[key].as_array().map_or(0, Vec::len);
            format!(
                "planned, with {} and {}",
                plural(count("tickets"), "ticket"),
                plural(count("questions"), "question")
            )
        }
        Event::Ticket(ticket) => {
            format!(
                "{} is {}: {}",
                ticket.id,
                if ticket.shelved {
                    "left as a draft"
                } else if ticket.released {
                    "released"
                } else {
                    "written"
                },
                ticket.title
            )
        }
        Event::Outdated => "the PRD changed, so its plan is made again".into(),
        Event::Audited { gaps } => format!("the audit found {}", plural(gaps.len(), "gap")),
        Event::SelfReviewed { review, .. } if review.status == ReviewStatus::NoAnswer => {
            "self-review gave no answer".into()
        }
        Event::SelfReviewed { review, .. } => {
            format!("self-review had {}", plural(objections(review).len(), "finding"))
        }
        Event::Blocked(block) => format!("blocked: {}", block.reason),
        Event::Answered { by, text, .. } => format!("{by} answered: {text}"),
        Event::Retried { by, fresh, .. } => format!("{by} freed it{}", if *fresh { ", to start afresh" } else { "" }),
        Event::Resumed { why, allowance, .. } => {
            format!("work began, because {why}{}", if *allowance { " (its limits start again)" } else { "" })
        }
        Event::Edited { .. } => "its text was edited during the work".into(),
        Event::Told(told) => format!("{} told the agent: {}", told.by, told.text),
        Event::Adopted { from } => format!("taken over from {from}"),
        Event::Overruled { pulls, reverts } => format!(
            "it goes on in spite of {} and {}",
            plural(pulls.len(), "other pull request"),
            plural(reverts.len(), "reverted blocker")
        ),
        Event::Promoted { role, branch } => format!("its change reached {branch}, so it moved to {role}"),
        Event::Reverted(revert) => super::reverted(revert),
        Event::Stacked(parent) => format!("it is built on pull request #{} of {}", parent.pr, parent.item),
        Event::Unstacked => "it is now built on its base".into(),
        Event::NextToLand { .. } => "it is next to land, so its branch is brought up to date".into(),
        Event::Merging(merge) => super::merge_record(merge),
        Event::MergeAbandoned => "the forge did not make that merge".into(),
        Event::Enqueued { .. } => "that merge waits in the forge's queue".into(),
        Event::NotMerged(refusal) => format!("it was not merged, because {}", refusal.reason),
        Event::Restored => "its change is back".into(),
        Event::Taken { by, .. } => format!("{by} took it over by hand"),
        Event::Noted { text, .. } => format!("note: {text}"),
        Event::Closed { note, .. } => format!("closed: {note}"),
        Event::Paused { by, reason, .. } => format!("{by} paused: {reason}"),
        Event::Unpaused { by } => format!("{by} lifted the pause"),
        Event::RunSpent { .. }
        | Event::Queued { .. }
        | Event::Proposed { .. }
        | Event::Landed(_)
        | Event::BuiltOn { .. }
        | Event::Forked { .. }
        | Event::StackShown { .. }
        | Event::ClosedChildren { .. }
        | Event::Described { .. }
        | Event::Blocking(_)
        | Event::DoneEarly { .. }
        | Event::Carried { .. }
        | Event::Misdated { .. }
        | Event::Unknown => return None,
    })
}
