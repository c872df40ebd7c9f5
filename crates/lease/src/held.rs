//! Proof of holding a lease, and every write that a holder can make.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::{
    Clock, Event, ItemId, Lease, LeaseError, Ledger, Oid, Phase, PrNumber, Pushed, RefStore, Subject, Update, beat,
    record,
};

/// How often a push with no answer is sent before the caller is told.
const SENDS: u32 = 3;
const RESEND_PAUSE: Duration = Duration::from_millis(200);
const MIN_PATIENCE: Duration = Duration::from_secs(5);

/// Only [`Leases`](crate::Leases) makes one. Its writes are serialised, and each expects the commit written last.
pub struct Held {
    store: Arc<dyn RefStore>,
    clock: Arc<dyn Clock>,
    subject: Subject,
    ttl: Duration,
    /// Locked for a whole write.
    writes: Mutex<Writes>,
    /// Never locked across I/O.
    state: Mutex<State>,
}

struct Writes {
    tip: Option<Oid>,
    /// Writes that got no answer. A killed push can land late, so each of these tips is ours too.
    unanswered: Vec<Attempt>,
}

struct Attempt {
    commit: Oid,
    lease: Lease,
    /// The entry that only this write carries.
    event: Option<Event>,
    sent: Duration,
}

struct State {
    lease: Lease,
    ledger: Ledger,
    deadline: Duration,
    /// Why no further write is possible.
    ended: Option<LeaseError>,
}

enum WriteKind {
    Live,
    /// Live, in a push that other holders may share.
    Beat,
    LiveWith(Box<Event>),
    Archive {
        previous: Option<Oid>,
    },
    Nowhere,
}

impl Held {
    pub(crate) fn new(
        (store, clock): (Arc<dyn RefStore>, Arc<dyn Clock>),
        subject: Subject,
        ttl: Duration,
        tip: Option<Oid>,
        (lease, ledger): (Lease, Ledger),
    ) -> Self {
        let state = State { lease, ledger, deadline: Duration::ZERO, ended: None };
        Self {
            store,
            clock,
            subject,
            ttl,
            writes: Mutex::new(Writes { tip, unanswered: vec![] }),
            state: Mutex::new(state),
        }
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn id(&self) -> &ItemId {
        self.subject.id()
    }

    pub fn ttl(&self) -> Duration {
        self.ttl
    }

    pub fn lease(&self) -> Lease {
        self.state.lock().lease.clone()
    }

    pub fn ledger(&self) -> Ledger {
        self.state.lock().ledger.clone()
    }

    /// The [uptime](Clock::uptime) until which nobody else may take the lease. Zero once it is lost or given up.
    pub fn deadline(&self) -> Duration {
        self.state.lock().deadline
    }

    /// Why this is no longer the holder, once that is known.
    pub fn ended(&self) -> Option<LeaseError> {
        self.state.lock().ended.clone()
    }

    /// Call before a write that has no compare-and-swap of its own. Renews the lease if little of it is left.
    pub fn confirm(&self) -> Result<&Self, LeaseError> {
        if self.clock.uptime() + self.ttl / 4 > self.deadline() {
            self.heartbeat(&[])?;
        }
        Ok(self)
    }

    /// Adds to the ledger. The entry leaves with the next write.
    pub fn record(&self, event: Event) {
        self.state.lock().ledger.append(self.clock.now(), event);
    }

    pub fn heartbeat(&self, with: &[Update]) -> Result<(), LeaseError> {
        self.write("heartbeat", &WriteKind::Beat, with, self.ttl / 8, |_| {})
    }

    /// The fence: `updates` apply only if the lease advances in the same atomic push.
    pub fn push(&self, updates: &[Update]) -> Result<(), LeaseError> {
        self.write("push", &WriteKind::Live, updates, self.ttl / 2, |_| {})
    }

    /// A fenced push that `event` is true of. The ledger gets the entry only if the push lands.
    pub fn push_with(&self, event: Event, updates: &[Update]) -> Result<(), LeaseError> {
        self.write("push", &WriteKind::LiveWith(event.into()), updates, self.ttl / 2, |_| {})
    }

    pub fn transition(&self, to: Phase, pr: Option<PrNumber>, with: &[Update]) -> Result<(), LeaseError> {
        self.transition_with(None, to, pr, with)
    }

    /// The ledger gets `event` only if the transition lands.
    pub fn transition_with(
        &self,
        event: Option<Event>,
        to: Phase,
        pr: Option<PrNumber>,
        with: &[Update],
    ) -> Result<(), LeaseError> {
        self.require(self.lease().phase.next().contains(&to), to.as_str())?;
        self.write(
            "transition",
            &event.map(Box::new).map_or(WriteKind::Live, WriteKind::LiveWith),
            with,
            self.ttl / 2,
            |lease| {
                lease.phase = to;
                lease.pr_number = pr.or(lease.pr_number);
            },
        )
    }

    /// Leaves the phase as it is, for anyone to take over at once.
    pub fn hand_back(&self, with: &[Update]) -> Result<(), LeaseError> {
        self.write("release", &WriteKind::Live, with, self.ttl / 2, |lease| {
            if let Some(holder) = &mut lease.holder {
                holder.released = true;
            }
        })
    }

    /// Writes the archive ref and deletes the live one in one push.
    pub fn archive(&self, with: &[Update]) -> Result<(), LeaseError> {
        self.require(self.lease().phase == Phase::Closing, "the archive")?;
        let previous = self.store.tip(&self.subject.archive_ref()).map(|tip| tip.oid);
        let now = self.clock.now();
        self.write("archive", &WriteKind::Archive { previous }, with, self.ttl / 2, |lease| {
            lease.archived_at = Some(now)
        })
    }

    /// Deletes a lease whose ledger holds nothing worth keeping.
    pub fn discard(&self) -> Result<(), LeaseError> {
        self.write("discard", &WriteKind::Nowhere, &[], self.ttl / 2, |_| {})
    }

    pub(crate) fn begin(&self, action: &str, with: &[Update]) -> Result<(), LeaseError> {
        self.write(action, &WriteKind::Live, with, self.ttl / 2, |_| {})
    }

    fn require(&self, legal: bool, wanted: &str) -> Result<(), LeaseError> {
        if legal {
            return Ok(());
        }
        Err(LeaseError::PhaseMismatch {
            subject: self.subject.clone(),
            phase: self.lease().phase,
            wanted: wanted.into(),
        })
    }

    fn write(
        &self,
        action: &str,
        kind: &WriteKind,
        with: &[Update],
        patience: Duration,
        change: impl Fn(&mut Lease),
    ) -> Result<(), LeaseError> {
        let subject = || self.subject.clone();
        let mut writes = self.writes.lock();
        loop {
            if let Some(reason) = self.ended() {
                return Err(reason);
            }
            let (attempt, mut updates) = self.prepare(action, kind, writes.tip.clone(), &change)?;
            updates.extend_from_slice(with);
            let batching_delay = match kind {
                WriteKind::Beat => {
                    beat::batching_delay(self.clock.uptime(), self.deadline(), self.ttl, with.is_empty())
                }
                _ => Duration::ZERO,
            };
            match self.send(&updates, batching_delay, patience.max(MIN_PATIENCE)) {
                (Pushed::Applied, _) => {
                    self.accept(&mut writes, attempt, !matches!(kind, WriteKind::Archive { .. } | WriteKind::Nowhere));
                    return Ok(());
                }
                (Pushed::Unknown(cause), _) => {
                    writes.unanswered.push(attempt);
                    return Err(LeaseError::Unknown { subject: subject(), cause });
                }
                (Pushed::Refused(cause), doubt) => {
                    if doubt {
                        writes.unanswered.push(attempt);
                    }
                    return Err(LeaseError::Refused { subject: subject(), cause });
                }
                // Without an atomic push the lease may have advanced although the rest did not.
                (Pushed::Lost, _) => writes.unanswered.push(attempt),
            }
            let tip = self.store.tip(&self.subject.live_ref()).map(|tip| tip.oid);
            if tip == writes.tip {
                return Err(LeaseError::Moved { subject: subject() });
            }
            let Some(own) = writes.unanswered.iter().position(|attempt| Some(&attempt.commit) == tip.as_ref()) else {
                return Err(self.mark_lost(tip.as_ref()));
            };
            let latest = own + 1 == writes.unanswered.len();
            let mut landed = writes.unanswered.swap_remove(own);
            if latest {
                landed.event = None;
            }
            self.accept(&mut writes, landed, true);
            if latest {
                return Err(LeaseError::Moved { subject: subject() });
            }
        }
    }

    fn prepare(
        &self,
        action: &str,
        kind: &WriteKind,
        tip: Option<Oid>,
        change: impl Fn(&mut Lease),
    ) -> Result<(Attempt, Vec<Update>), LeaseError> {
        // The deadline counts from before the push, so it ends before anyone else's view of it.
        let sent = self.clock.uptime();
        let mut lease = self.lease();
        let mut ledger = self.ledger();
        let from = lease.phase;
        change(&mut lease);
        // A late write of ours may have moved the phase since the caller looked.
        self.require(lease.phase == from || from.next().contains(&lease.phase), lease.phase.as_str())?;
        let now = self.clock.now();
        let event = if let WriteKind::LiveWith(event) = kind { Some(Event::clone(event)) } else { None };
        if let Some(event) = &event {
            ledger.append(now, event.clone());
        }
        lease.expires_at = match lease.current_holder() {
            _ if !lease.phase.is_held() || lease.archived_at.is_some() => None,
            Some(holder) if holder.released => Some(now),
            _ => now.checked_add(self.ttl).ok(),
        };
        let mut parents: Vec<Oid> = tip.iter().cloned().collect();
        if let WriteKind::Archive { previous } = kind {
            parents.extend(previous.clone());
        }
        let commit = record::commit(&*self.store, (&lease, &ledger), &parents, action, &self.clock.unique())?;
        let live = self.subject.live_ref();
        let mut updates = vec![match (kind, tip) {
            (WriteKind::Live | WriteKind::Beat | WriteKind::LiveWith(_), tip) => {
                Update::swap(live, tip, commit.clone())
            }
            (_, Some(tip)) => Update::delete(live, tip),
            (_, None) => return Err(LeaseError::Missing { subject: self.subject.clone() }),
        }];
        if let WriteKind::Archive { previous } = kind {
            updates.push(Update::swap(self.subject.archive_ref(), previous.clone(), commit.clone()));
        }
        Ok((Attempt { commit, lease, event, sent }, updates))
    }

    /// Also says whether any send went unanswered.
    fn send(&self, updates: &[Update], batching_delay: Duration, patience: Duration) -> (Pushed, bool) {
        let give_up = self.clock.uptime() + patience;
        let mut sends = 1;
        loop {
            let outcome = if sends == 1 && !batching_delay.is_zero() {
                self.store.push_batched(updates, batching_delay, patience)
            } else {
                self.store.push_atomic(updates, patience)
            };
            match outcome {
                Pushed::Unknown(_) if sends < SENDS && self.clock.uptime() < give_up => self.clock.sleep(RESEND_PAUSE),
                outcome => return (outcome, sends > 1),
            }
            sends += 1;
        }
    }

    fn accept(&self, writes: &mut Writes, attempt: Attempt, still_exists: bool) {
        *writes = Writes { tip: Some(attempt.commit), unanswered: vec![] };
        let released = attempt.lease.current_holder().is_some_and(|holder| holder.released);
        let holding = still_exists && attempt.lease.phase.is_held() && !released;
        let mut state = self.state.lock();
        state.deadline = if holding { attempt.sent + self.ttl } else { Duration::ZERO };
        state.ended = (!holding).then(|| LeaseError::PhaseMismatch {
            subject: self.subject.clone(),
            phase: attempt.lease.phase,
            wanted: "another write by a holder that gave it up".into(),
        });
        if let Some(event) = attempt.event {
            state.ledger.append(self.clock.now(), event);
        }
        state.lease = attempt.lease;
    }

    /// Notes that the ref is someone else's, or gone.
    fn mark_lost(&self, tip: Option<&Oid>) -> LeaseError {
        let subject = self.subject.clone();
        let reason = match tip {
            None => LeaseError::Missing { subject },
            Some(tip) => {
                let bytes = self.store.read(&[(tip, record::LEASE_FILE)]).ok().and_then(|mut files| files.pop()?);
                let lease = bytes.and_then(|bytes| serde_json::from_slice::<Lease>(&bytes).ok());
                LeaseError::Conflict { subject, owner: lease.map_or_else(|| "unknown".into(), |lease| lease.owner) }
            }
        };
        let mut state = self.state.lock();
        state.deadline = Duration::ZERO;
        state.ended = Some(reason.clone());
        reason
    }
}
