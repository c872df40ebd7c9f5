//! Short leases for writes that no item lease covers.

use jiff::Timestamp;
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Error, Result};
use shiftwork_lease::{ClaimRequest, Held, ItemId, Liveness, Phase, Subject, refs};

use crate::Engine;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Operation {
    Merge,
    Note,
    Ready,
    RollUp,
    Scope,
}

impl Operation {
    const ALL: [Self; 5] = [Self::Merge, Self::Note, Self::Ready, Self::RollUp, Self::Scope];

    pub fn name(self) -> &'static str {
        match self {
            Self::Merge => "merge",
            Self::Note => "note",
            Self::Ready => "ready",
            Self::RollUp => "roll-up",
            Self::Scope => "scope",
        }
    }
}

/// No file lock stands behind an operation lease, so it expires by time alone.
fn claim() -> ClaimRequest {
    ClaimRequest { by_hand: true, ..ClaimRequest::new(Phase::Working) }
}

pub(crate) fn subject(operation: &str, key: &str) -> Result<Subject> {
    Ok(Subject::operation(operation, &ItemId::new(key).map_err(|error| Error::failed(format!("{key}: {error}")))?))
}

impl Engine {
    /// `place` is the address of what is written to, which unlike its id is the same in every repository.
    pub(crate) fn under_operation<T>(
        &self,
        operation: Operation,
        place: &str,
        action: impl FnOnce(&Held) -> Result<T>,
    ) -> Result<T> {
        let leases = &self.ports.leases;
        let subject = subject(operation.name(), &fingerprint([place.to_lowercase()]))?;
        let held = match leases.get(&subject)? {
            Some(record) => leases.reacquire(&record, &self.observe(&record, false), claim())?,
            None => leases.acquire(&subject, claim())?,
        };
        let result = action(&held);
        // If this fails the lease runs out by itself.
        let _ = held.discard();
        result
    }

    /// Deletes those whose holder died. If its write had landed, nobody else would ever come for them.
    pub(crate) fn sweep_operations(&self) {
        if self.settings.dry_run {
            return;
        }
        for name in Operation::ALL.map(Operation::name) {
            for record in self.readable(&format!("{}{name}/", refs::OPS), Timestamp::MIN).unwrap_or_default() {
                let seen = self.observe(&record, false);
                if matches!(record.lease.liveness(&seen), Liveness::Expired(_)) {
                    // Whoever wins the race does the same.
                    let _ = self.ports.leases.reacquire(&record, &seen, claim()).and_then(|held| held.discard());
                }
            }
        }
    }
}
