//! When holders renew. Times are [uptimes](crate::Clock::uptime), which all holders on a machine read alike, so they
//! fall due together and can share a push.
//!
//! Time is cut into rounds of 0.4 TTL. A round opens with the checkpoints. A tenth of a TTL later, whoever has not
//! written in this round renews, so no two writes are more than half a TTL apart.

use std::time::Duration;

/// The longest that a heartbeat waits for others.
const GATHERING: Duration = Duration::from_secs(3);

fn round(ttl: Duration) -> Duration {
    ttl / 5 * 2
}

fn round_began(at: Duration, ttl: Duration) -> Duration {
    at - Duration::from_nanos_u128(at.as_nanos().checked_rem(round(ttl).as_nanos()).unwrap_or(0))
}

/// When the first checkpoint after `at` is due.
pub fn next_round(at: Duration, ttl: Duration) -> Duration {
    round_began(at, ttl) + round(ttl)
}

/// When a lease that lasts until `deadline` is to be renewed.
pub fn renewal(deadline: Duration, ttl: Duration) -> Duration {
    next_round(deadline.saturating_sub(ttl), ttl) + ttl / 10
}

/// How long a heartbeat may wait for the others of its round. One that is late, or is not the round's, does not wait.
/// Those with a checkpoint have left before the bare ones gather, so that a large checkpoint delays no renewal.
pub(crate) fn batching_delay(now: Duration, deadline: Duration, ttl: Duration, bare: bool) -> Duration {
    let due = if bare { renewal(deadline, ttl) } else { next_round(deadline.saturating_sub(ttl), ttl) };
    if now < due || now >= deadline {
        return Duration::ZERO;
    }
    (due + GATHERING.min(ttl / 15)).saturating_sub(now)
}
