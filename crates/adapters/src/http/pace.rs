//! When the next request may go: rate limits, the user's reserve, and the gap between writes.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::text::roughly;
use shiftwork_core::{Error, ErrorKind, Result};

use super::request::Effect;
use super::{Client, Quota};

/// Longer waits are the caller's to make.
pub(super) const SHORT_WAIT: Duration = Duration::from_secs(30);
/// No reply, however odd, silences a client for longer.
const LONGEST_WAIT: Duration = Duration::from_secs(3660);
const RESERVE_SHARE: u64 = 10;

/// Until when requests are held back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Backoff {
    limit: Timestamp,
    reads: Timestamp,
    writes: Timestamp,
}

#[derive(Default)]
pub(super) struct Pace {
    holds: HashMap<&'static str, Backoff>,
    next_write: Duration,
}

impl Client {
    fn hold(&self, allowance: &'static str) -> Backoff {
        let own = self.pace.lock().holds.get(allowance).copied().unwrap_or_default();
        let kept: Backoff = self.recall(&format!("hold {allowance}")).unwrap_or_default();
        Backoff {
            limit: own.limit.max(kept.limit),
            reads: own.reads.max(kept.reads),
            writes: own.writes.max(kept.writes),
        }
    }

    pub(super) fn wait_for_turn(&self, allowance: &'static str, effect: Effect) -> Result<()> {
        let hold = self.hold(allowance);
        let clock = &self.cx.clock;
        let reserve = if effect == Effect::Read { hold.reads } else { hold.writes };
        match Duration::try_from(clock.now().duration_until(hold.limit.max(reserve))) {
            Ok(wait) if wait <= SHORT_WAIT => clock.sleep(wait),
            Ok(wait) if wait <= LONGEST_WAIT => return Err(self.rate_limited(wait, reserve > hold.limit)),
            // Past, or so far off that the clock must have been set back.
            _ => {}
        }
        if effect != Effect::Read {
            let now = clock.uptime();
            let mut pace = self.pace.lock();
            let turn = pace.next_write.max(now);
            pace.next_write = turn + self.protocol.write_gap();
            drop(pace);
            if turn > now {
                clock.sleep(turn - now);
            }
        }
        Ok(())
    }

    /// Reads stop at the reserve. Writes finish work that is paid for, so they may use half of it.
    pub(super) fn note_limits(&self, allowance: &'static str, limited: Option<Duration>, quotas: &[Quota]) {
        let now = self.cx.clock.now();
        let after = |wait: Duration| now.checked_add(wait.min(LONGEST_WAIT)).unwrap_or(now);
        let below = |share: u64| {
            let low = quotas.iter().filter(|quota| quota.remaining <= quota.limit / share);
            low.map(|quota| quota.reset.min(after(LONGEST_WAIT))).max().unwrap_or_default()
        };
        let hold = Backoff {
            limit: limited.map(after).unwrap_or_default(),
            reads: below(RESERVE_SHARE),
            writes: below(2 * RESERVE_SHARE),
        };
        if hold != Backoff::default() {
            let hold = Backoff { limit: hold.limit.max(self.hold(allowance).limit), ..hold };
            self.pace.lock().holds.insert(allowance, hold);
            self.remember(&format!("hold {allowance}"), &hold);
        }
    }

    pub(super) fn rate_limited(&self, wait: Duration, for_reserve: bool) -> Error {
        let name = self.protocol.name();
        let message = match for_reserve {
            true => format!("{name}'s rate limit is nearly reached, and the rest is left for your own tools"),
            false => format!("{name}'s rate limit is reached"),
        };
        Error::new(ErrorKind::RateLimited, message)
            .hint(format!("Nothing is lost. Try again in {}.", roughly(wait.min(LONGEST_WAIT))))
    }
}
