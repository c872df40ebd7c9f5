use crate::{Phase, StoreError, Subject};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum LeaseError {
    #[error("{subject} belongs to {owner}")]
    Conflict { subject: Subject, owner: String },
    #[error("there is no lease at {subject}")]
    Missing { subject: Subject },
    #[error("{subject} is {phase}, which does not lead to {wanted}")]
    PhaseMismatch { subject: Subject, phase: Phase, wanted: String },
    #[error("{subject} is damaged: {cause}")]
    Damaged { subject: Subject, cause: String },
    #[error("{subject} has format version {version}, which is newer than this Shiftwork reads")]
    TooNew { subject: Subject, version: String },
    /// The lease is still ours, but a ref pushed with it was not where it was expected.
    #[error("a ref pushed with {subject} has moved")]
    Moved { subject: Subject },
    #[error("the remote refused a write with {subject}: {cause}")]
    Refused { subject: Subject, cause: String },
    #[error("a write to {subject} got no answer: {cause}")]
    Unknown { subject: Subject, cause: String },
    #[error(transparent)]
    Store(#[from] StoreError),
}
