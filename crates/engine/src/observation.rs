//! What this clone knows of a lease beyond its record.

use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::ports::Workspace;
use shiftwork_lease::{Leases, Observation, Record};

/// With `locked`, the caller holds the item's file lock.
pub fn observe(
    record: &Record,
    locked: bool,
    leases: &Leases,
    workspace: &dyn Workspace,
    now: Timestamp,
) -> Observation {
    let identity = leases.identity();
    let lease = &record.lease;
    Observation {
        now,
        clone: identity.clone.clone(),
        ttl: identity.ttl,
        unchanged_for: unchanged_for(record, lease.ttl_or(identity.ttl), workspace, now).unwrap_or_default(),
        lock_is_free: lease.phase.is_held() && (locked || workspace.lock_is_free(&lease.task_id)),
    }
}

/// Only a lease that its own expiry time would not free soon enough is worth watching.
fn unchanged_for(record: &Record, ttl: Duration, workspace: &dyn Workspace, now: Timestamp) -> Option<Duration> {
    let key = record.lease.phase.is_held().then(|| format!("seen {}", record.subject))?;
    let seen = workspace.cached(&key);
    if let Some(since) = seen.as_deref().and_then(|seen| seen.strip_prefix(record.tip.as_str())?.trim().parse().ok()) {
        return now.duration_since(since).try_into().ok();
    }
    let horizon = now.checked_add(ttl).ok()?;
    if record.lease.expires_at.is_none_or(|expires| expires > horizon) {
        workspace.cache(&key, &format!("{} {now}", record.tip));
    }
    None
}
