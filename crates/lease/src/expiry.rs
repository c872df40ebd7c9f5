//! When a lease may be taken from its holder.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use crate::{CloneId, Lease, LeaseError, Phase, Record};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Liveness {
    Live,
    Parked,
    Expired(Expiry),
}

impl Liveness {
    pub fn word(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Parked => "parked",
            Self::Expired(_) => "expired",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Expiry {
    HandedBack,
    TimedOut,
    StoodStill,
    WorkerDied,
}

/// What one clone knows of a lease beyond its record.
#[derive(Debug, Clone)]
pub struct Observation {
    pub now: Timestamp,
    pub clone: CloneId,
    /// Used when the holder did not state its own.
    pub ttl: Duration,
    /// How long this clone has seen the same tip.
    pub unchanged_for: Duration,
    /// No other worker or agent of this clone holds the item's file lock.
    pub lock_is_free: bool,
}

impl Record {
    /// Whether the lease may be taken into `phase`: a next one if it is parked, and also its own if it has expired.
    pub fn check_entry(&self, seen: &Observation, phase: Phase) -> Result<Liveness, LeaseError> {
        let subject = self.subject.clone();
        let lease = &self.lease;
        match lease.liveness(seen) {
            Liveness::Live => Err(LeaseError::Conflict { subject, owner: lease.owner.clone() }),
            liveness @ Liveness::Expired(_) if phase == lease.phase => Ok(liveness),
            liveness if lease.phase.next().contains(&phase) => Ok(liveness),
            _ => Err(LeaseError::PhaseMismatch { subject, phase: lease.phase, wanted: phase.to_string() }),
        }
    }
}

impl Lease {
    pub fn ttl_or(&self, default: Duration) -> Duration {
        self.current_holder().map_or(default, |holder| Duration::from_secs(holder.ttl_seconds))
    }

    pub fn liveness(&self, seen: &Observation) -> Liveness {
        if !self.phase.is_held() {
            return Liveness::Parked;
        }
        let holder = self.current_holder();
        let ttl = self.ttl_or(seen.ttl);
        let grace = ttl / 10;
        if holder.is_some_and(|holder| holder.released) {
            Liveness::Expired(Expiry::HandedBack)
        } else if seen.lock_is_free && holder.is_some_and(|holder| holder.clone.as_ref() == Some(&seen.clone)) {
            Liveness::Expired(Expiry::WorkerDied)
        } else if self.expires_at.and_then(|at| at.checked_add(grace).ok()).is_some_and(|end| seen.now > end) {
            Liveness::Expired(Expiry::TimedOut)
        } else if seen.unchanged_for > ttl.saturating_add(grace) {
            Liveness::Expired(Expiry::StoodStill)
        } else {
            Liveness::Live
        }
    }
}
