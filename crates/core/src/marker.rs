//! The lines that scripts read. Their spelling is a public contract.

use std::fmt;

use shiftwork_lease::{ItemId, Phase, PrNumber, Subject};

use crate::text::one_line;

#[derive(Debug, Clone, PartialEq)]
pub enum Marker {
    TaskWorkComplete { task: ItemId, pr: PrNumber, url: Option<String> },
    TaskWorkBlocked { task: ItemId, reason: String },
    PrResponseComplete { pr: PrNumber, task: ItemId },
    TaskCloseOutDone { task: ItemId, pr: PrNumber },
    Stolen { subject: Subject, from: String },
    LeaseConflict { subject: Subject, owner: String },
    LeaseMissing { subject: Subject },
    LeasePhaseMismatch { subject: Subject, phase: Phase },
    LeaseFooterMissing { pr: PrNumber },
    LeaseFencingMismatch { expected: String, actual: String },
    WorktreeMissing { task: ItemId },
    NoMergedPr { task: ItemId },
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |text: &str| one_line(text, 200).replace(' ', "_");
        match self {
            Self::TaskWorkComplete { task, pr, url } => {
                write!(f, "TASK-WORK-COMPLETE: {} PR={}", task.key(), url.as_deref().map_or(pr.to_string(), word))
            }
            Self::TaskWorkBlocked { task, reason } => {
                write!(f, "TASK-WORK-BLOCKED task={} reason={}", task.key(), one_line(reason, 500))
            }
            Self::PrResponseComplete { pr, task } => write!(f, "PR-RESPONSE-COMPLETE: pr={pr} task={}", task.key()),
            Self::TaskCloseOutDone { task, pr } => write!(f, "TASK-CLOSE-OUT-DONE task={} pr={pr}", task.key()),
            Self::Stolen { subject, from } => write!(f, "STOLEN ref={subject} from={}", word(from)),
            Self::LeaseConflict { subject, owner } => write!(f, "LEASE-CONFLICT ref={subject} owner={}", word(owner)),
            Self::LeaseMissing { subject } => write!(f, "LEASE-MISSING ref={subject}"),
            Self::LeasePhaseMismatch { subject, phase } => {
                write!(f, "LEASE-PHASE-MISMATCH ref={subject} phase={phase}")
            }
            Self::LeaseFooterMissing { pr } => write!(f, "LEASE-FOOTER-MISSING pr={pr}"),
            Self::LeaseFencingMismatch { expected, actual } => {
                write!(f, "LEASE-FENCING-MISMATCH expected={} actual={}", word(expected), word(actual))
            }
            Self::WorktreeMissing { task } => write!(f, "WORKTREE-MISSING task={}", task.key()),
            Self::NoMergedPr { task } => write!(f, "NO-MERGED-PR task={}", task.key()),
        }
    }
}
