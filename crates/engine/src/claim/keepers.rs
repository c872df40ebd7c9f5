//! The two threads beside a holder. One renews the lease and does nothing else, so that nothing can delay it. The
//! other takes checkpoints and watches what people do to the item.

use std::sync::atomic::Ordering;
use std::time::Duration;

use shiftwork_core::item::Item;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{opted_out, ownership};
use shiftwork_core::{Result, wording};
use shiftwork_lease::{Event, Held, Lease, Subject, beat};

use super::{Claim, Halt};
use crate::operation::subject;

/// Between two looks at what is due, and two tries of a renewal that fails.
const STEP: Duration = Duration::from_millis(500);

pub(super) const BLOCKED: &str = "a person blocked it";

/// The mark that asks the present holder to give way to a person.
pub(crate) fn take_request(lease: &Lease) -> Result<Subject> {
    subject("take", lease.lease_token.as_str())
}

/// Ends both threads when dropped, also by a panic.
pub(super) struct StopKeepers<'a>(pub &'a Claim<'a>);

impl Drop for StopKeepers<'_> {
    fn drop(&mut self) {
        self.0.ended.set();
    }
}

impl Claim<'_> {
    /// Waits a moment, and says whether there is still a lease to keep.
    fn pause(&self) -> bool {
        self.engine.wait(&self.ended, self.engine.ports.clock.uptime() + STEP.min(self.held.ttl() / 20), || false);
        !self.ended.is_set() && self.held.ended().is_none()
    }

    pub(super) fn renew(&self) {
        let is_due = |held: &Held| self.engine.ports.clock.uptime() >= beat::renewal(held.deadline(), held.ttl());
        let mut failing = false;
        while self.pause() {
            if let Some(companion) = self.companion.filter(|companion| is_due(companion)) {
                // If it is lost, the next write under it says so.
                let _ = companion.heartbeat(&[]);
            }
            if is_due(&self.held) {
                let renewed = self.heartbeat(&[]);
                if let Err(error) = &renewed
                    && !failing
                    && self.held.ended().is_none()
                {
                    self.engine
                        .warn(Some(self.id()), &format!("cannot renew the lease, and will keep trying: {error}"));
                }
                failing = renewed.is_err();
            }
        }
    }

    pub(super) fn watch_and_save(&self) {
        let clock = &self.engine.ports.clock;
        let ttl = self.held.ttl();
        let look_every = self.engine.config().poll.0.min(ttl / 2);
        let mut saved = clock.uptime();
        let mut looked = clock.uptime();
        while self.pause() {
            if clock.uptime() >= beat::next_round(saved, ttl) {
                saved = clock.uptime();
                self.report_activity();
                if let Err(error) = self.save_if_changed()
                    && self.held.ended().is_none()
                {
                    self.engine.warn(Some(self.id()), &format!("a checkpoint failed: {error}"));
                }
            }
            if clock.uptime() >= looked + look_every {
                self.check_for_people();
                looked = clock.uptime();
            }
        }
    }

    /// Lets other machines see a hook or a check that lasts.
    fn report_activity(&self) {
        if let Some(activity) = self.engine.ports.shell.activity(self.id())
            && self.summary().activity.is_none_or(|known| known.since != activity.since)
        {
            self.held.record(Event::Busy(activity));
        }
    }

    /// Halts the work if the lease is lost or a person has stepped in. What cannot be read stops nothing.
    pub(crate) fn check_for_people(&self) {
        let ports = &self.engine.ports;
        let lease = self.held.lease();
        if ports.store.sync().is_err() {
            return;
        }
        if self.is_taken_over() {
            // Only a write can tell for sure.
            let _ = self.heartbeat(&[]);
        }
        let taken = take_request(&lease).is_ok_and(|request| ports.store.tip(&request.live_ref()).is_some());
        if let Some(halt) = if taken { Some(Halt::Taken) } else { self.overtaken().map(Halt::Overtaken) } {
            self.halt.lock().get_or_insert(halt);
        }
    }

    fn overtaken(&self) -> Option<&'static str> {
        let claimed = self.claimed.load(Ordering::Relaxed);
        if !claimed && !self.watch_unclaimed {
            return None;
        }
        let tracker = &self.engine.ports.tracker;
        let mut facts = self.facts_now();
        facts.item = tracker.get(self.id()).ok()?;
        match facts.role(tracker.capabilities()) {
            role if !role.is_working() => Some("a person withdrew it"),
            _ if facts.item.as_ref().is_some_and(|item| item.restriction.is_some()) => Some("a person restricted it"),
            _ if !claimed => self.is_blocked_anew(&facts.item?).then_some(BLOCKED),
            Role::Blocked => Some(BLOCKED),
            _ if ownership::new_assignee(&facts, &self.survey.policy()).is_some() => Some(wording::ASSIGNED),
            _ => opted_out(&facts.item?, &self.survey.policy()).map(|_| "a person opted it out"),
        }
    }

    /// An item under research is blocked already, so its role alone does not show a person's block.
    fn is_blocked_anew(&self, item: &Item) -> bool {
        let (Some(before), Role::Blocked) = (&self.facts.item, &item.role) else { return false };
        if self.engine.capabilities().derives_role {
            return item.revision != before.revision;
        }
        let Some(known) = &self.facts.history else { return false };
        item.updated != before.updated
            && self.engine.ports.tracker.history(item).is_ok_and(|history| history.role_change != known.role_change)
    }
}
