//! Whose turn it is to be merged into a base.

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::config::MergeWhen;
use shiftwork_core::ports::Worktree;
use shiftwork_core::rules::Facts;
use shiftwork_core::rules::merge::TURN;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::fingerprint;
use shiftwork_lease::{ClaimRequest, Event, Held, LeaseError, Phase, PrNumber, Record, refs};

use crate::Engine;
use crate::operation::{Operation, subject};
use crate::survey::Survey;

/// The one lease under which anything is merged into a base. Dropping it gives it up.
pub(super) struct Turn {
    pub held: Held,
    /// Lets this clone see at once that a holder here has died.
    _lock: Box<dyn Worktree>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        // After a panic, or if this fails, the lease runs out by itself.
        if !std::thread::panicking() {
            let _ = self.held.discard();
        }
    }
}

impl Engine {
    /// `None` while someone else has it.
    pub(super) fn take_turn(&self, base: &str) -> Result<Option<Turn>> {
        let leases = &self.ports.leases;
        let subject = subject(Operation::Merge.name(), &fingerprint([&self.settings.repo, base]))?;
        let Some(lock) = self.ports.workspace.lock(subject.id())? else { return Ok(None) };
        // In this phase it takes no job slot.
        let claim = ClaimRequest::new(Phase::Claimed);
        let held = match leases.get(&subject)? {
            Some(record) => leases.reacquire(&record, &self.observe(&record, true), claim),
            None => leases.acquire(&subject, claim),
        };
        match held {
            Err(LeaseError::Conflict { .. } | LeaseError::Missing { .. } | LeaseError::PhaseMismatch { .. }) => {
                Ok(None)
            }
            held => Ok(Some(Turn { held: held?, _lock: lock })),
        }
    }
}

impl Survey<'_> {
    /// Another pull request to the same base that was brought up to date in order to land, and still is.
    pub fn next_to_land(&self, facts: &Facts) -> Result<Option<PrNumber>> {
        let engine = self.engine;
        let workspace = &engine.ports.workspace;
        let base = self.real_base(facts);
        let Some(tip) = engine.tip(&refs::head(&base)) else { return Ok(None) };
        let has_rule = engine.config().merge.when != MergeWhen::Never;
        // Each with when its turn began.
        let turn = |record: &Record| {
            let lease = &record.lease;
            let is_in_review = matches!(lease.phase, Phase::AwaitingReview | Phase::Responding);
            let was_updated = || record.ledger.entries().iter().any(|it| matches!(it.event, Event::NextToLand { .. }));
            if !is_in_review || lease.base().as_ref() != Some(&base) || !was_updated() {
                return None;
            }
            let summary = LedgerSummary::of(&record.ledger);
            let (since, approvals) = summary.merging.turn?;
            let has_lapsed = match has_rule {
                true => facts.now.duration_since(since).unsigned_abs() >= TURN || !summary.merging.refused.is_empty(),
                false => approvals.is_empty(),
            };
            let is_up_to_date =
                engine.tip(&refs::head(&lease.branch())).is_some_and(|head| workspace.is_ancestor(&tip, &head));
            let is_being_updated = lease.phase == Phase::Responding && summary.pushed_at < Some(since);
            (!has_lapsed && (is_up_to_date || is_being_updated)).then_some((since, lease.pr_number?))
        };
        let first = engine.readable(refs::TASKS, Timestamp::MIN)?.iter().filter_map(|record| turn(record)).min();
        let own = facts.lease.as_ref().and_then(|leased| leased.lease.pr_number);
        Ok(first.map(|(_, pr)| pr).filter(|pr| Some(*pr) != own))
    }
}
