//! The age of what is cached.

use std::time::Duration;

use jiff::Timestamp;

/// Whether `limit` has passed between `since` and `now`. A clock that was set back makes everything old.
pub(crate) fn is_older(now: Timestamp, since: Timestamp, limit: Duration) -> bool {
    !Duration::try_from(now.duration_since(since)).is_ok_and(|age| age < limit)
}
