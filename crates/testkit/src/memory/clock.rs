//! Time that moves only when told to.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use shiftwork_lease::Clock;

/// Shared, so that two clocks never give the same word.
static WORDS: AtomicU64 = AtomicU64::new(1);

pub struct ManualClock {
    start: Timestamp,
    passed: Mutex<Duration>,
}

impl ManualClock {
    pub fn starting_at(start: Timestamp) -> Self {
        Self { start, passed: Mutex::default() }
    }

    pub fn advance(&self, by: Duration) {
        *self.passed.lock() += by;
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::starting_at("2026-01-01T00:00:00Z".parse().unwrap())
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        self.start + self.uptime()
    }

    fn uptime(&self) -> Duration {
        *self.passed.lock()
    }

    fn sleep(&self, duration: Duration) {
        self.advance(duration);
    }

    fn unique(&self) -> String {
        format!("{:08x}", WORDS.fetch_add(1, Ordering::Relaxed))
    }
}
