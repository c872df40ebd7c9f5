//! `run`: ticks that start whatever is due, with jobs on threads of their own.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use serde::Serialize;
use shiftwork_core::item::Problem;
use shiftwork_core::job::Job;
use shiftwork_core::ports::{Latch, Spawn};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::rules::failure::backoff;
use shiftwork_core::rules::{Facts, Hold, Start, Step, Verdict, Wait, select};
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::ledger::Topic;
use shiftwork_lease::{ItemId, Liveness, Phase, Subject};

use super::{Entry, concerns_every_item};
use crate::survey::Survey;
use crate::{Engine, Outcome, Progress};

/// How much longer than `review.quiet` `--until-idle` waits for a pull request to settle.
const SETTLING_SLACK: Duration = Duration::from_secs(30);
const SETTLING_POLL: Duration = Duration::from_secs(2);
/// An item whose step keeps slipping away, or being held half-way, is then treated like one that failed.
const MISSES: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// One tick over the items that are in flight: those with a lease that is not blocked.
    Tend,
    Once,
    UntilIdle,
    Continuous,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct RunReport {
    pub ticks: u64,
    /// The items that the last tick looked at.
    pub examined: usize,
    pub steps: Vec<Entry>,
    pub errors: Vec<Entry>,
    /// Entries of the queue that cannot be used as they are.
    pub problems: Vec<Entry>,
    /// The last tick could not list the PRDs.
    pub source_failed: bool,
    /// It could read none of the items that it tried to.
    pub queue_failed: bool,
    /// What the last tick found due and could not start.
    pub held: Vec<Entry>,
}

/// An item, and what its lease is on. A task and a PRD may have the same id.
type Key = (ItemId, Subject);
type Ending = (Key, Result<Outcome>);

struct RunLoop<'e> {
    engine: &'e Engine,
    mode: Mode,
    report: RunReport,
    /// With whether the step takes a job slot.
    running: HashMap<Key, bool>,
    /// How often an item's step has come to nothing in a row, and the uptime before which it is not tried again.
    setbacks: HashMap<Key, (u32, Duration)>,
    /// What was said after the last tick, and is not repeated.
    said: HashSet<String>,
    settling: bool,
    endings: (Sender<Ending>, Receiver<Ending>),
    /// Rung after each ending.
    latch: Latch,
}

impl Engine {
    /// Tries what the first tick of `run` would stop at.
    pub fn check(&self) -> Result<()> {
        self.ports.agent.preflight(None, Job::Implement)?;
        self.look()?.preflight()
    }

    /// Makes [`Engine::run`] return once its jobs have ended by themselves.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    fn is_winding_down(&self) -> bool {
        self.is_shutting_down() || self.retired.load(Ordering::Relaxed)
    }

    pub fn run(&self, mode: Mode) -> Result<RunReport> {
        if mode == Mode::Continuous && !self.settings.dry_run {
            self.ports.agent.preflight(None, Job::Implement).or_else(|error| self.track(Topic::Setup, Err(error)))?;
        }
        let mode = if self.settings.dry_run && mode != Mode::Tend { Mode::Once } else { mode };
        let (running, setbacks, said, report, latch) = Default::default();
        let mut shift = RunLoop {
            engine: self,
            mode,
            report,
            running,
            setbacks,
            said,
            settling: false,
            endings: mpsc::channel(),
            latch,
        };
        self.scope(|spawn| {
            let result = shift.work(spawn);
            while !shift.running.is_empty() {
                shift.wait(Duration::MAX, false);
            }
            result
        })?;
        Ok(shift.report)
    }
}

impl<'e> RunLoop<'e> {
    fn work(&mut self, spawn: Spawn<'_, 'e>) -> Result<()> {
        let engine = self.engine;
        let config = self.engine.config();
        let mut outages = 0;
        let mut busy_at = engine.ports.clock.uptime();
        while !engine.is_winding_down() {
            let mut pause = config.poll.0;
            match engine.track(Topic::Tick, self.tick(spawn)) {
                Ok(()) => outages = 0,
                Err(error) if error.is_transient() && engine.is_shutting_down() => break,
                Err(error)
                    if self.mode == Mode::Continuous
                        && (engine.preflighted.load(Ordering::Relaxed) || error.is_transient()) =>
                {
                    self.say([format!("{error} Trying again.")]);
                    outages += 1;
                    pause = backoff(pause, outages);
                }
                Err(error) => return Err(error),
            }
            engine.report(Progress::Ticked { failed: outages > 0, next_in: pause });
            let now = engine.ports.clock.uptime();
            if !self.running.is_empty() {
                busy_at = now;
            }
            let worth_waiting = self.settling && now < busy_at + config.review.quiet.0 + SETTLING_SLACK;
            match self.mode {
                Mode::Tend | Mode::Once => break,
                Mode::UntilIdle if self.running.is_empty() && !worth_waiting => break,
                _ => self.wait(
                    if worth_waiting { pause.min(SETTLING_POLL.max(config.review.quiet.0 / 8)) } else { pause },
                    true,
                ),
            }
        }
        Ok(())
    }

    fn tick(&mut self, spawn: Spawn<'_, 'e>) -> Result<()> {
        let engine = self.engine;
        let mut survey = engine.look()?;
        survey.preflight()?;
        let (mut candidates, mut problems) = survey.candidates(&Role::WORKING)?;
        survey.sweep_failures(&candidates);
        survey.record_reverts();
        engine.watch_merges();
        engine.spread(&mut candidates);
        if self.mode == Mode::Tend {
            candidates.retain(|candidate| candidate.facts.phase().is_some_and(|phase| phase != Phase::Blocked));
            problems.clear();
        } else {
            survey.add_prds(&PrdRole::WORKING, &mut candidates, &mut problems);
        }
        if !self.setbacks.is_empty() {
            let listed: HashSet<_> = candidates.iter().map(|candidate| &candidate.facts.subject).collect();
            self.setbacks.retain(|(_, subject), (_, until)| listed.contains(subject) || *until == Duration::MAX);
        }
        engine.share_spend();
        let mut fleet = engine.fleet()?;
        // A job that has not claimed its item yet does not show in the leases.
        let unclaimed = |(_, subject): &Key| {
            let lease = candidates
                .iter()
                .find(|candidate| candidate.facts.subject == *subject)
                .and_then(|found| found.facts.lease.as_ref());
            lease.is_none_or(|lease| lease.liveness != Liveness::Live)
        };
        let starting = self.running.iter().filter(|(id, takes_slot)| **takes_slot && unclaimed(id)).count() as u32;
        fleet.busy = fleet.busy.map(|busy| busy + starting);
        fleet.open_prs += starting;
        fleet.today.runs += starting;

        let mut due = vec![];
        let mut forecast = fleet.clone();
        let mut unread = None;
        let mut any_read = None;
        let now = engine.ports.clock.uptime();
        self.report.examined = candidates.len();
        self.report.problems = vec![];
        self.settling = false;
        for candidate in candidates {
            let id = candidate.facts.id.clone();
            let key = (id.clone(), candidate.facts.subject.clone());
            if self.running.contains_key(&key) || self.setbacks.get(&key).is_some_and(|(_, until)| *until > now) {
                continue;
            }
            // A long queue is read only as far as there is room to start something.
            let fresh = candidate.record.is_none()
                && candidate.facts.prd.is_none()
                && candidate.facts.role(survey.policy().capabilities) == Role::Ready;
            let work = Step::Work { start: Start::Ready, agent: true };
            if fresh && let Some(hold) = forecast.holds(&candidate.facts, &work, &survey.policy()) {
                unread.get_or_insert((id, hold));
                continue;
            }
            let judged = survey.judge(candidate);
            any_read = any_read.max(Some(judged.is_ok()));
            match judged {
                Ok(mut judged) => match judged.verdict {
                    Verdict::Do(step) => {
                        forecast.admit(&judged.facts, &step, &survey.policy());
                        due.push((judged.facts, step));
                    }
                    Verdict::Wait(Wait::Settling(_)) => self.settling = true,
                    _ => {
                        if let Verdict::Wait(
                            Wait::Cycle(_)
                            | Wait::Blockers(_)
                            | Wait::BlockerReverted(_)
                            | Wait::ParentClosed { .. }
                            | Wait::Unbound(..)
                            | Wait::StillDone(_)
                            | Wait::Reopened(_)
                            | Wait::Untrusted(_)
                            | Wait::UnknownAgent(_)
                            | Wait::Unreadable(_),
                        ) = &judged.verdict
                        {
                            let why = wording::explain(&id, &judged.verdict, None, judged.facts.now);
                            let error = Error::failed(why.reason);
                            self.report.problems.extend(why.needs_person.then(|| Entry::new(&id, &error)));
                        }
                        engine.flag(&survey, &mut judged);
                    }
                },
                Err(error) if matches!(key.1, Subject::Item(_)) && concerns_every_item(&error) => return Err(error),
                Err(error) => problems.push(Problem { name: id.to_string(), error }),
            }
        }
        self.report.queue_failed = any_read == Some(false);
        engine.flag_problems(&problems);
        if self.mode != Mode::Tend && unread.is_none() && due.iter().all(|(_, step)| step.job().is_none()) {
            engine.end_setup_failure();
        }
        let chosen = select(due, |facts, step| fleet.admit(facts, step, &survey.policy()));
        let held = chosen.iter().filter_map(|(facts, _, hold)| Some((facts.id.clone(), hold.clone()?))).chain(unread);
        self.conclude(&problems, held.collect());
        self.start(
            spawn,
            &survey,
            chosen.into_iter().filter_map(|(facts, step, hold)| hold.is_none().then_some((facts, step))).collect(),
        )?;
        engine.sweep();
        if self.running.is_empty() {
            engine.sweep_operations();
        }
        Ok(())
    }

    fn conclude(&mut self, problems: &[Problem], held: Vec<(ItemId, Hold)>) {
        self.report.ticks += 1;
        self.report.source_failed = problems.iter().any(|problem| problem.name == crate::product::SOURCE);
        self.report.problems.extend(problems.iter().map(Entry::from));
        self.report.held = held.iter().map(|(id, hold)| Entry::new(id, &wording::hold_reason(hold))).collect();
        let holds = held
            .iter()
            .filter(|(_, hold)| *hold != Hold::NoSlot)
            .map(|(_, hold)| format!("work waits: {}", wording::hold_reason(hold)));
        let lines: Vec<_> =
            self.report.problems.iter().map(|entry| wording::about(&entry.id, &entry.reason)).chain(holds).collect();
        self.say(lines);
    }

    /// Says whatever was not said last time.
    fn say(&mut self, lines: impl IntoIterator<Item = String>) {
        let earlier = std::mem::take(&mut self.said);
        for line in lines {
            if self.said.insert(line.clone()) && !earlier.contains(&line) {
                self.engine.warn(None, &line);
            }
        }
    }

    /// Each step with an agent gets a thread. The others share one, in order.
    fn start(&mut self, spawn: Spawn<'_, 'e>, survey: &Survey<'_>, steps: Vec<(Facts, Step)>) -> Result<()> {
        let engine = self.engine;
        if steps.is_empty() && self.running.is_empty() && self.mode == Mode::Continuous {
            engine.report(Progress::Idle(&format!(
                "idle, with {} in view",
                shiftwork_core::text::plural(self.report.examined, "item")
            )));
        }
        let (heavy, light): (Vec<_>, Vec<_>) = steps.into_iter().partition(|(_, step)| step.job().is_some());
        let batches =
            [light].into_iter().filter(|light| !light.is_empty()).chain(heavy.into_iter().map(|step| vec![step]));
        for batch in batches {
            survey.check_machine(&batch[0].0, &batch[0].1)?;
            let batch: Vec<_> = batch.into_iter().map(|(facts, step)| ((facts.id, facts.subject), step)).collect();
            self.running.extend(batch.iter().map(|(id, step)| (id.clone(), step.job().is_some())));
            let endings = self.endings.0.clone();
            let latch = self.latch.clone();
            spawn(Box::new(move || {
                for (id, step) in batch {
                    let carry_out = || {
                        if engine.is_shutting_down() {
                            Ok(Outcome::Changed)
                        } else {
                            engine.carry_out((&id.0, &id.1), &step, false)
                        }
                    };
                    let result = catch_unwind(AssertUnwindSafe(carry_out))
                        .unwrap_or_else(|_| Err(Error::failed("its job crashed")));
                    let _ = endings.send((id, result));
                    latch.set();
                }
            }));
        }
        Ok(())
    }

    /// Waits for `limit`, or until a job ends that may have made something due.
    fn wait(&mut self, limit: Duration, interruptible: bool) {
        let engine = self.engine;
        let clock = &self.engine.ports.clock;
        let end = clock.uptime().saturating_add(limit);
        let interrupted = || interruptible && engine.is_winding_down();
        while clock.uptime() < end && !interrupted() {
            self.latch.reset();
            let Ok((id, result)) = self.endings.1.try_recv() else {
                engine.wait(&self.latch, end, interrupted);
                continue;
            };
            let took_slot = self.running.remove(&id) == Some(true);
            self.note_ending(id, result);
            if took_slot || !self.running.values().any(|takes_slot| !takes_slot) {
                return;
            }
        }
    }

    fn note_ending(&mut self, key: Key, result: Result<Outcome>) {
        let missed = match &result {
            Ok(outcome) => outcome.is_skipped() || matches!(outcome, Outcome::Held(_) | Outcome::Overtaken(_)),
            Err(error) => error.marker().is_some(),
        };
        let keeps_record = self.mode != Mode::Continuous;
        match &result {
            Ok(outcome) if outcome.is_skipped() => {}
            Ok(outcome) => self.report.steps.extend(keeps_record.then(|| Entry::done(&key.0, outcome))),
            Err(error) => self.report.errors.extend((keeps_record && !missed).then(|| Entry::new(&key.0, error))),
        }
        if result == Ok(Outcome::Parked) {
            return;
        } else if result.is_ok() && !missed {
            self.setbacks.remove(&key);
            return;
        }
        let (count, until) = self.setbacks.entry(key).or_default();
        if result == Ok(Outcome::NotItsTurn) && self.mode == Mode::Continuous {
            // If this wait grew, a merge that keeps failing would always be the first to find the lock free.
            *until = self.engine.ports.clock.uptime() + self.engine.config().poll.0;
            return;
        }
        *count += 1;
        if !missed || *count >= MISSES {
            let again = self.engine.ports.clock.uptime() + backoff(self.engine.config().poll.0, *count - 1);
            *until = if keeps_record { Duration::MAX } else { again };
        }
    }
}
