//! Keeping track of what keeps failing, and telling a person of it once.
//!
//! Each clone remembers its own failures. One that needs a person also gets a mark, so that every machine shows it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_core::rules::limits::{self, machine_name};
use shiftwork_core::rules::{Verdict, Wait, failure};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::{fingerprint, one_line};
use shiftwork_core::{Error, ErrorKind, Result, wording};
use shiftwork_lease::ledger::{Failure, Topic};
use shiftwork_lease::{Event, Subject, refs};

use crate::Engine;
use crate::operation::subject;
use crate::survey::{QueueEntry, Survey};

/// The name of the marks, and of this clone's record.
const FAILING: &str = "failing";
const MAX_REASON_CHARS: usize = 1000;
/// A cause that strikes one item after another is no news for this long.
const TOLD_FOR: Duration = Duration::from_hours(24);
/// How long a machine leaves another's mark alone, if it is on an item that only the other's config may give work.
const LEFT_TO_ITS_MACHINE: Duration = Duration::from_hours(1);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Memory {
    failures: Vec<Remembered>,
    /// When a person was last told of each signature.
    told: BTreeMap<String, Timestamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Remembered {
    failure: Failure,
    needs_person: bool,
    /// It has a mark. If that is gone, someone else has ended it.
    is_marked: bool,
}

pub(crate) fn step_of(subject: &Subject) -> Topic {
    Topic::Step { lease: subject.live_ref() }
}

impl Engine {
    fn recall(&self) -> Memory {
        self.ports.workspace.cached(FAILING).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    fn remember<T>(&self, change: impl FnOnce(&mut Memory) -> T) -> T {
        let _only_writer = self.memory.lock();
        let before = self.recall();
        let mut memory = before.clone();
        let result = change(&mut memory);
        if memory != before {
            self.ports.workspace.cache(FAILING, &serde_json::json!(memory).to_string());
        }
        result
    }

    pub(crate) fn machine(&self) -> String {
        machine_name(&self.ports.leases.identity().owner)
    }

    fn mark_of(&self, failure: &Failure) -> Result<Subject> {
        let machine = if failure::is_shared(failure) { "" } else { &failure.machine };
        subject(FAILING, &fingerprint([&failure.repo, machine, &serde_json::json!(failure.topic).to_string()]))
    }

    /// Its machine may be gone for good. If it is not, and still fails, it makes the mark again.
    fn is_mark_old(&self, failure: &Failure) -> bool {
        let tip = self.mark_of(failure).ok().and_then(|mark| self.ports.store.tip(&mark.live_ref()));
        tip.is_some_and(|tip| self.ports.clock.now().duration_since(tip.at).unsigned_abs() > LEFT_TO_ITS_MACHINE)
    }

    /// Several repositories may keep their marks on one remote.
    fn marked(&self) -> Vec<Failure> {
        let records = self.readable(&format!("{}{FAILING}/", refs::OPS), Timestamp::MIN).unwrap_or_default();
        let failures = records.iter().filter_map(|record| match &record.ledger.entries().last()?.event {
            Event::Failing(failure) => Some(failure.clone()),
            _ => None,
        });
        failures.filter(|failure| failure.repo == self.settings.repo).collect()
    }

    /// Those of all machines that need a person.
    pub(crate) fn failures(&self) -> Vec<Failure> {
        let unmarked = self.recall().failures.into_iter().filter(|known| known.needs_person && !known.is_marked);
        self.marked().into_iter().chain(unmarked.map(|known| known.failure)).collect()
    }

    /// Notes how `topic` has just gone.
    pub(crate) fn track<T>(&self, topic: Topic, result: Result<T>) -> Result<T> {
        match &result {
            _ if self.settings.dry_run => {}
            Ok(_) => self.end_failures(true, |failure| failure.topic == topic),
            Err(_) if self.is_shutting_down() => {}
            Err(error) if matches!(topic, Topic::Step { .. }) => self.record_failure(self.describe(topic, error)),
            Err(error) => self.record_failure(self.describe(topic, &failure::of_machine(error.clone()))),
        }
        result
    }

    fn describe(&self, topic: Topic, error: &Error) -> Option<Failure> {
        let text = |text: &str| one_line(&self.settings.secrets.redact(text), MAX_REASON_CHARS);
        let mut failure = Failure {
            repo: self.settings.repo.clone(),
            machine: self.machine(),
            topic,
            fault: failure::classify(error, false)?,
            reason: text(&error.message),
            hint: error.hint.as_deref().map(text),
            signature: String::new(),
            since: self.ports.clock.now(),
        };
        let subject = failure::subject(&failure);
        failure.signature = limits::signature(subject.as_ref().map(Subject::id), &failure.reason, "");
        // A runner that keeps no disk has only the ledger to tell how long this has gone on.
        let record = subject.and_then(|subject| self.ports.leases.get(&subject).ok()?);
        let since = record.and_then(|record| LedgerSummary::of(&record.ledger).failing_since);
        Some(Failure { since: since.unwrap_or(failure.since).min(failure.since), ..failure })
    }

    /// Machines take turns at a model that is down, so only the item's ledger tells `since` when it has been.
    pub(crate) fn track_outage(&self, detail: &str, since: Option<Timestamp>) {
        if !self.settings.dry_run {
            self.remember(|memory| memory.failures.retain(|known| known.failure.topic != Topic::Agent));
            let failure = self.describe(Topic::Agent, &Error::new(ErrorKind::Transient, detail));
            self.record_failure(failure.map(|failure| Failure { since: since.unwrap_or(failure.since), ..failure }));
        }
    }

    fn record_failure(&self, failure: Option<Failure>) {
        let Some(mut failure) = failure else { return };
        let now = self.ports.clock.now();
        let memory = self.recall();
        // What ends a tick may have been recorded where it happened.
        let is_echo = |known: &Remembered| known.failure.topic != Topic::Tick && known.failure.reason == failure.reason;
        if failure.topic == Topic::Tick && memory.failures.iter().any(is_echo) {
            return;
        }
        let known = memory.failures.iter().find(|known| known.failure.topic == failure.topic);
        failure.since = known.map_or(failure.since, |known| known.failure.since.min(failure.since));
        let needs_person = failure::needs_person(&failure, now);
        let is_known_to_fleet = self.marked().iter().any(|marked| marked.signature == failure.signature);
        // A person who is still setting a clone up sees its errors, and the fleet need not.
        let concerns_fleet =
            matches!(failure.topic, Topic::Step { .. }) || self.can_notify() || failure::has_lasted(&failure, now);
        // An outage is worded anew at each try, and is still one outage.
        let was_told = known.is_some_and(|known| {
            known.needs_person && failure::may_pass(&known.failure) && failure::may_pass(&failure)
        });
        if let Some(Ok(old)) = known.filter(|known| known.is_marked).map(|known| self.mark_of(&known.failure))
            && self.mark_of(&failure).is_ok_and(|new| new != old)
        {
            let _ = self.ports.leases.unmark(&old);
        }
        let marking = (needs_person && concerns_fleet).then(|| self.put_mark(&failure));
        let is_news = self.remember(|memory| {
            memory.failures.retain(|known| known.failure.topic != failure.topic);
            let is_marked = matches!(marking, Some(Ok(_)));
            memory.failures.push(Remembered { failure: failure.clone(), needs_person, is_marked });
            memory.told.retain(|_, at| now.duration_since(*at).unsigned_abs() < TOLD_FOR);
            needs_person && memory.told.insert(failure.signature.clone(), now).is_none() && !was_told
        });
        if is_news && !is_known_to_fleet && marking != Some(Ok(false)) {
            let id = failure::subject(&failure).map(|subject| subject.id().clone());
            self.notify("failing", id.as_ref(), &wording::failing(&failure, now), Some(wording::RUN_ONCE));
        }
    }

    /// Says whether this call was the one to write it down.
    fn put_mark(&self, failure: &Failure) -> Result<bool> {
        let mark = self.mark_of(failure)?;
        let stated = || Some(self.ports.leases.get(&mark).ok()??.ledger.entries().last()?.event.clone());
        let is_same = |event| matches!(event, Event::Failing(known) if known.signature == failure.signature);
        self.mark(&mark, || (!stated().is_some_and(is_same)).then(|| Event::Failing(failure.clone())))
    }

    /// `is_mended` if what failed has now worked here. That says nothing of another machine's own set-up.
    fn end_failures(&self, is_mended: bool, is_over: impl Fn(&Failure) -> bool) {
        let concerns_us = |failure: &Failure| {
            !is_mended
                || failure::is_shared(failure)
                || failure.machine == self.machine()
                || matches!(failure.topic, Topic::Step { .. } | Topic::Agent)
        };
        for failure in self.marked().iter().filter(|failure| is_over(failure) && concerns_us(failure)) {
            // If this fails, it is tried again after the next success.
            let _ = self.mark_of(failure).map(|mark| self.ports.leases.unmark(&mark));
        }
        self.remember(|memory| {
            for ended in memory.failures.extract_if(.., |known| is_over(&known.failure)) {
                if is_mended {
                    memory.told.remove(&ended.failure.signature);
                }
            }
        });
    }

    /// With no agent to start, a set-up that failed holds nothing back. It is tried again when there is one.
    pub(crate) fn end_setup_failure(&self) {
        if !self.settings.dry_run {
            self.end_failures(false, |failure| failure.topic == Topic::Setup && failure.machine == self.machine());
        }
    }

    /// Whatever has not been mended comes back when it is next tried.
    pub(crate) fn forget_failures(&self) {
        self.end_failures(false, |_| true);
    }
}

impl Survey<'_> {
    /// Ends the failures of items that no longer have a step to take. `listed` saves reading those among them.
    pub fn sweep_failures(&self, listed: &[QueueEntry]) {
        let engine = self.engine;
        if engine.settings.dry_run {
            return;
        }
        let lasting = engine.failures();
        let remembered = engine.recall().failures.into_iter().map(|known| known.failure);
        let mut failing: Vec<_> =
            lasting.iter().cloned().chain(remembered).filter_map(|it| failure::subject(&it)).collect();
        failing.sort_by_key(Subject::live_ref);
        failing.dedup();
        for subject in failing {
            let topic = step_of(&subject);
            let entry = listed.iter().find(|entry| entry.facts.subject == subject).cloned();
            let judged =
                entry.map_or_else(|| self.read_subject(&subject, false), Ok).and_then(|entry| self.judge(entry));
            let verdict = judged.map(|judged| judged.verdict);
            let is_over = match &verdict {
                Ok(Verdict::Wait(Wait::Running { owner })) => {
                    machine_name(owner) != engine.machine() && lasting.iter().all(|failure| failure.topic != topic)
                }
                Ok(verdict) => !matches!(verdict, Verdict::Do(_)),
                Err(error) => error.kind == ErrorKind::NotFound,
            };
            // Another machine's config may give it an item that this one leaves alone.
            let goes_by_config =
                matches!(verdict, Ok(Verdict::Wait(Wait::Theirs(_) | Wait::Colleague(_) | Wait::Untrusted(_))));
            let may_end = |failure: &Failure| {
                !goes_by_config || failure.machine == engine.machine() || engine.is_mark_old(failure)
            };
            if is_over {
                engine.end_failures(false, |failure| failure.topic == topic && may_end(failure));
            }
        }
    }
}
