//! With the label `plan-first`, a person approves the agent's plan before any code is written.

use super::{Facts, Policy, Start, instructions};
use crate::item::Item;
use crate::summary::LedgerSummary;

pub const PLAN_FIRST: &str = "plan-first";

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
        Some(proposal) if proposal.is_answered => Due::Code,
        Some(proposal) if proposal.text == instructions::text_id(item) => Due::Ask(proposal.plan.clone()),
        _ => Due::Propose,
    }
}

/// Whether work that begins with `start` does so because a person has answered the plan. Any edit frees a task file, so
/// there that alone is no answer.
pub fn is_answered_by(start: Start, facts: &Facts, policy: &Policy<'_>) -> bool {
    let (Some(summary), Some(item)) = (facts.summary(), &facts.item) else { return false };
    let Some(proposal) = summary.proposal.as_ref().filter(|proposal| !proposal.is_answered) else { return false };
    let is_queued_again = !policy.capabilities.derives_role && proposal.text == instructions::text_id(item);
    match start {
        Start::Answered { researched } => !researched,
        Start::Freed => summary.answered.is_some() || (summary.retried && !summary.start_afresh) || is_queued_again,
        _ => false,
    }
}
