//! With the label `plan-first`, a person approves the agent's plan before any code is written.

use std::sync::LazyLock;

use shiftwork_lease::Event;

use super::{Facts, Policy, Start, instructions, notes};
use crate::item::Item;
use crate::pattern::Regex;
use crate::summary::{Decision, LedgerSummary, Proposal};

pub const PLAN_FIRST: &str = "plan-first";

/// How an answer opens that turns a plan down. A quotation of the plan may come first.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    let refusal = r"(?:no|nope|nah|stop|wait|rejected|declined?)\s*(?:[\pP\n]|\z)|no\s+(?:way|thanks)|not\s+(?:yet|like|this|that|approved)|(?:please\s+)?(?:don['’]t|do\s+not)\b|👎";
    Regex::new(&format!(r"(?i)\A(?:\s*>.*\n)*[\s*_]*(?:@\S+\s+)?(?:{refusal})")).unwrap()
});

#[derive(Debug, Clone, PartialEq)]
pub enum Due {
    Code,
    Propose,
    /// This plan is for the item as it reads now, and has no answer yet.
    Ask(String),
}

pub fn due(item: &Item, summary: &LedgerSummary) -> Due {
    match &summary.proposal {
        _ if !item.has_label(PLAN_FIRST) || summary.has_begun() => Due::Code,
        Some(Proposal { decision: Some(Decision::GoAhead), .. }) => Due::Code,
        Some(Proposal { decision: Some(Decision::PlanAgain), .. }) => Due::Propose,
        Some(proposal) if proposal.text == instructions::text_id(item) => Due::Ask(proposal.plan.clone()),
        _ => Due::Propose,
    }
}

/// What work that begins with `start` has to record about the plan.
pub fn outcome(start: Start, facts: &Facts, policy: &Policy<'_>) -> Option<Event> {
    if !is_answered_by(start, facts, policy) {
        return None;
    }
    let summary = facts.summary()?;
    let given = summary.answered.as_ref().map(|answer| answer.text.as_str());
    let commented = || notes::last_answer(facts.history().ok()?, policy).map(|comment| comment.body.as_str());
    let is_declined = !summary.retried && given.or_else(commented).is_some_and(|answer| REFUSAL.is_match(answer));
    Some(if is_declined { Event::ProposalDeclined } else { Event::ProposalAnswered })
}

/// Whether work that begins with `start` does so because a person has answered the plan. Any edit frees a task file, so
/// there that alone is no answer.
fn is_answered_by(start: Start, facts: &Facts, policy: &Policy<'_>) -> bool {
    let (Some(summary), Some(item)) = (facts.summary(), &facts.item) else { return false };
    let Some(proposal) = summary.proposal.as_ref().filter(|it| it.decision.is_none()) else {
        return false;
    };
    let is_queued_again = !policy.capabilities.derives_role && proposal.text == instructions::text_id(item);
    match start {
        Start::Answered { researched } => !researched,
        Start::Freed => summary.answered.is_some() || (summary.retried && !summary.start_afresh) || is_queued_again,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::REFUSAL;

    #[test]
    fn a_refusal_is_told_by_how_the_answer_opens() {
        for answer in
            ["No", "no, use a queue", "**No.**", "> Add a test\n\nNope\nToo big", "@shiftwork don’t", "Not yet"]
        {
            assert!(REFUSAL.is_match(answer), "{answer}");
        }
        for answer in ["Yes, but no teal", "No objections", "Nothing to add", "Use the second", "> No, it says\nYes"] {
            assert!(!REFUSAL.is_match(answer), "{answer}");
        }
    }
}
