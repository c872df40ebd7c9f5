//! What all machines share: the day's spend, the open pull requests and the pauses.

use std::ops::Bound;
use std::sync::Arc;

use jiff::Timestamp;
use shiftwork_core::rules::limits::{self, Pause, PauseScope};
use shiftwork_core::rules::{Fleet, failure};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::ledger::{Failure, Fault, Topic};
use shiftwork_lease::{Event, Held, ItemId, LeaseError, Liveness, Phase, Record, Subject, refs};

use crate::Engine;
use crate::operation::subject;

const PAUSE: &str = "pause";
/// How often a write to a mark is tried while other machines write to it too.
const RACES: u32 = 4;

impl Engine {
    pub(crate) fn readable(&self, prefix: &str, since: Timestamp) -> Result<Vec<Arc<Record>>> {
        Ok(self.ports.leases.list(prefix, since)?.into_iter().filter_map(|(_, reading)| reading.ok()).collect())
    }

    /// As it bears on starting a step. A failure that is no item's holds nothing: it is met again, or else it is over.
    pub(crate) fn fleet(&self) -> Result<Fleet> {
        let mut failures = self.failures();
        failures.retain(|failure| matches!(failure.topic, Topic::Step { .. }));
        self.fleet_with(&failures)
    }

    pub(crate) fn fleet_with(&self, failures: &[Failure]) -> Result<Fleet> {
        let identity = self.ports.leases.identity();
        let mut fleet = Fleet {
            owner: identity.owner.clone(),
            today: self.spent_today()?,
            pauses: [self.pauses()?, failure::pauses(failures)].concat(),
            red_bases: self.red_bases(),
            failing: failures.iter().filter_map(failure::subject).collect(),
            kept_elsewhere: failures.iter().filter_map(|failure| self.kept_elsewhere(failure)).collect(),
            ..Fleet::default()
        };
        let mut busy = 0;
        for record in [self.readable(refs::TASKS, Timestamp::MIN)?, self.readable(refs::OPS, Timestamp::MIN)?].concat()
        {
            let lease = &record.lease;
            let active = matches!(lease.phase, Phase::Working | Phase::Responding)
                && lease.liveness(&self.observe(&record, false)) == Liveness::Live;
            let here = lease.current_holder().is_some_and(|holder| holder.clone.as_ref() == Some(&identity.clone));
            busy += u32::from(active && here);
            let is_item = matches!(record.subject, Subject::Item(_));
            fleet.open_prs +=
                u32::from(is_item && (active || matches!(lease.phase, Phase::AwaitingReview | Phase::Responding)));
        }
        Ok(Fleet { busy: Some(busy), ..fleet })
    }

    fn kept_elsewhere(&self, failure: &Failure) -> Option<Subject> {
        let subject = failure::subject(failure).filter(|_| failure.fault == Fault::Person)?;
        let summary = LedgerSummary::of(&self.ports.leases.get(&subject).ok()??.ledger);
        let is_elsewhere = summary.workplace().is_some() && !self.did_last_work(Some(&summary));
        (summary.failing_since.is_some() && !summary.retried && is_elsewhere).then_some(subject)
    }

    pub(crate) fn pauses(&self) -> Result<Vec<Pause>> {
        let records = self.readable(&format!("{}{PAUSE}/", refs::OPS), Timestamp::MIN)?;
        let in_force =
            |record: &Arc<Record>| Pause::in_force(record.subject.id(), &record.ledger, self.ports.clock.now());
        Ok(records.iter().filter_map(in_force).collect())
    }

    /// No new run starts anywhere until [`Engine::resume`].
    pub fn pause(&self, by: &str, reason: &str) -> Result<Pause> {
        self.ports.store.sync()?;
        self.pause_scope(&PauseScope::Fleet, by, reason, None).map(|(pause, _)| pause)
    }

    /// Lifts every pause, and returns those that were in force.
    pub fn resume(&self, by: &str) -> Result<Vec<Pause>> {
        self.ports.store.sync()?;
        let pauses = self.pauses()?;
        let lifted = [pauses.clone(), failure::pauses(&self.failures())].concat();
        if !self.settings.dry_run {
            for pause in &pauses {
                self.mark(&subject(PAUSE, &pause.scope)?, || Some(Event::Unpaused { by: by.into() }))?;
            }
            self.forget_failures();
        }
        Ok(lifted)
    }

    /// Also says whether this call began the pause.
    fn pause_scope(
        &self,
        scope: &PauseScope,
        by: &str,
        reason: &str,
        until: Option<Timestamp>,
    ) -> Result<(Pause, bool)> {
        let pause = Pause { scope: scope.key(), by: by.into(), reason: self.settings.secrets.redact(reason), until };
        let in_force = || self.pauses().ok()?.into_iter().find(|known| known.scope.eq_ignore_ascii_case(&pause.scope));
        let event = || {
            let covered =
                in_force().is_some_and(|known| known.until.is_none() || (until.is_some() && known.until >= until));
            (!covered).then(|| Event::Paused { by: by.into(), reason: pause.reason.clone(), until })
        };
        let new = in_force().is_none();
        let written = !self.settings.dry_run && self.mark(&subject(PAUSE, &pause.scope)?, event)?;
        Ok((in_force().unwrap_or(pause), new && written))
    }

    /// A pause that Shiftwork decides on.
    pub(crate) fn pause_by_rule(&self, scope: &PauseScope, reason: &str, until: Option<Timestamp>) -> Result<Pause> {
        let (pause, new) = self.pause_scope(scope, &self.ports.leases.identity().owner, reason, until)?;
        if new && until.is_none() {
            self.notify("paused", None, &wording::pause_reason(&pause), Some("shiftwork resume"));
        }
        Ok(pause)
    }

    /// The same, unless a person has lifted a pause for this very reason before.
    pub(crate) fn pause_once(&self, scope: &PauseScope, cause: &str) -> Result<()> {
        let cause = self.settings.secrets.redact(cause);
        let earlier = self.ports.leases.get(&subject(PAUSE, &scope.key())?)?;
        let mut events = earlier.iter().flat_map(|record| record.ledger.entries()).map(|entry| &entry.event);
        if !events.any(|event| matches!(event, Event::Paused { reason, .. } if *reason == cause)) {
            self.pause_by_rule(scope, &cause, None)?;
        }
        Ok(())
    }

    /// Pauses the fleet, or this machine, if the failure that `held` has just recorded is the last of too many like it.
    pub(crate) fn check_environment(&self, held: &Held) -> Result<()> {
        self.ports.store.sync()?;
        let now = self.ports.clock.now();
        let soon = now.checked_add(limits::CLOCK_SLACK).unwrap_or(now);
        let mut since = Timestamp::MIN;
        for scope in [PauseScope::Fleet, PauseScope::Machine(self.ports.leases.identity().owner.clone())] {
            let last_pause = self.ports.leases.get(&subject(PAUSE, &scope.key())?)?;
            let times = last_pause.iter().flat_map(|record| record.ledger.entries()).map(|entry| entry.at);
            since = times.filter(|at| *at <= soon).fold(since, Ord::max);
        }
        let midnight = limits::start_of_day(now);
        let mut others = self.readable(refs::TASKS, since)?;
        others.retain(|record| record.subject.id() != held.id());
        others.extend(self.readable(refs::ARCHIVED_TASKS, since.max(midnight))?);
        let own = held.ledger();
        let ledgers = others.iter().map(|record| -> (&ItemId, _) { (record.subject.id(), &record.ledger) });
        match limits::like_failures(ledgers.chain([(held.id(), &own)]), (Bound::Excluded(since), Bound::Included(soon)))
        {
            Some((scope, reason)) => self.pause_by_rule(&scope, &reason, None).map(drop),
            None => Ok(()),
        }
    }

    /// Adds to a mark whatever `event` calls for, looking again after each lost race. Says whether it wrote.
    pub(crate) fn mark(&self, subject: &Subject, event: impl Fn() -> Option<Event>) -> Result<bool> {
        let mut races = 0;
        loop {
            let Some(event) = event() else { return Ok(false) };
            match self.ports.leases.mark(subject, event) {
                Err(LeaseError::Conflict { .. } | LeaseError::Missing { .. }) if races < RACES => races += 1,
                written => return written.map(|()| true).map_err(Error::from),
            }
        }
    }
}
