//! Short leases for writes that no item lease covers.

use shiftwork_core::{Error, Result};
use shiftwork_lease::{Claim, Held, ItemId, Phase, Subject};

use crate::Engine;

pub(crate) fn subject(operation: &str, key: &str) -> Result<Subject> {
    Ok(Subject::operation(operation, &ItemId::new(key).map_err(|error| Error::failed(format!("{key}: {error}")))?))
}

impl Engine {
    /// No file lock stands behind an operation lease, so it expires by time alone.
    pub(crate) fn under_operation<T>(
        &self,
        name: &str,
        id: &ItemId,
        action: impl FnOnce(&Held) -> Result<T>,
    ) -> Result<T> {
        let (leases, subject) = (&self.ports.leases, Subject::operation(name, id));
        let claim = Claim { by_hand: true, ..Claim::new(Phase::Working) };
        let held = match leases.get(&subject)? {
            Some(record) => leases.reacquire(&record, &self.observe(&record, false), claim)?,
            None => leases.acquire(&subject, claim)?,
        };
        let result = action(&held);
        // If this fails the lease runs out by itself.
        let _ = held.discard();
        result
    }
}
