//! A check that fails on the base too is not the item's fault, and no agent is paid to run into it.

use std::time::Duration;

use shiftwork_lease::evidence::{FailedCheck, RedBase};

use super::stack::ParentState;
use super::{Facts, Policy, Step};
use crate::change::{BaseResult, CommandResult};
use crate::item::Item;
use crate::summary::LedgerSummary;

pub const FIX_BASE: &str = "fix-base";
/// A base may turn green with no commit, as when a service comes back. So a red one is checked again after this long.
pub const RED_FOR: Duration = Duration::from_hours(1);

pub fn failed_checks(result: &BaseResult) -> Vec<FailedCheck> {
    let failed = result.checks.iter().filter(|check| check.failure.is_some());
    failed.map(|check| FailedCheck { command: check.command.clone(), tests: check.tests.failing.clone() }).collect()
}

/// Whether what the base's checks ran into may be only this machine's doing.
pub fn is_local(result: &BaseResult) -> bool {
    result.failed().any(|command| !command.refusals.is_empty() || !command.ran_to_its_end)
}

/// Whether the base fails in each way that `own` does. One red test excuses no other.
pub fn excuses(on_base: &[FailedCheck], own: &CommandResult) -> bool {
    let names = &own.tests.failing;
    on_base
        .iter()
        .filter(|check| check.command == own.command)
        .any(|check| names.is_empty() == check.tests.is_empty() && names.iter().all(|name| check.tests.contains(name)))
}

/// Whether the item's work does not begin or go on while its base is red.
pub fn needs_green(item: Option<&Item>, summary: Option<&LedgerSummary>) -> bool {
    let is_waiting = summary.is_none_or(|summary| summary.parked_answer.is_some() || !summary.has_begun());
    is_waiting && !item.is_some_and(|item| item.has_label(FIX_BASE))
}

/// The one of `red` that keeps `step` from starting.
pub(super) fn holding<'r>(red: &'r [RedBase], facts: &Facts, step: &Step, policy: &Policy<'_>) -> Option<&'r RedBase> {
    let is_held = match step {
        Step::Work { .. } | Step::Respond(_) => needs_green(facts.item.as_ref(), facts.summary()),
        Step::Land(_) => !facts.item.as_ref().is_some_and(|item| item.has_label(FIX_BASE)),
        _ => false,
    };
    if red.is_empty() || !is_held {
        return None;
    }
    let known = facts.lease.as_ref().and_then(|leased| leased.lease.base());
    let base = known.or_else(|| policy.targets().base(facts.item.as_ref()?).ok())?;
    let parent = match facts.parent() {
        Ok(Some(ParentState::Open(open))) => Some(&open.parent.branch),
        _ => None,
    };
    red.iter().find(|red| red.base == base || Some(&red.base) == parent)
}
