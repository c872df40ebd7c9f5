//! One seed: a storm of faults and people, then calm, in which everything must come to rest.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use fastrand::Rng;
use jiff::SignedDuration;
use parking_lot::Mutex;
use shiftwork_core::Config;
use shiftwork_core::config::{SourceKind, Span};
use shiftwork_core::ports::{Capabilities, Spawn, Threads};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::pull::PullState;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Hold, Verdict, Wait};
use shiftwork_engine::{Case, Engine, Mode};
use shiftwork_lease::Subject;

use crate::promises::Record;
use crate::turns::Turns;
use crate::world::{DAY, Machine, POLL, Process, Simulation, TTL, World};

/// How many looks the fleet gets in which to come to rest.
const PATIENCE: u32 = 200;
/// Several times what any story needs.
const MOST_ACTS: u64 = 3000;

pub fn tell(seed: u64) -> (Record, Vec<String>) {
    let simulation = Arc::new(Simulation { turns: Arc::default(), world: Mutex::new(setting(seed)) });
    simulation.world().fill_queue();
    simulation.turns.scope(&mut |spawn| {
        let story = Story { simulation: &simulation, spawn, machines: simulation.world().machines.len() - 1 };
        story.storm();
        story.heal();
        story.come_to_rest();
    });
    let mut world = simulation.world();
    world.require(!simulation.turns.panicked.load(SeqCst), "a thread panicked");
    (std::mem::take(&mut world.record), std::mem::take(&mut world.trace))
}

fn setting(seed: u64) -> World {
    let (mut rng, mut config) = (Rng::with_seed(seed), Config::default());
    (config.poll, config.lease.ttl, config.review.quiet) = (Span(POLL), Span(TTL), Span::seconds(2));
    (config.checks, config.review.self_review) = (vec!["test".into()], rng.u8(..5) == 0);
    config.source = (rng.u8(..4) == 0).then_some(SourceKind::Files);
    let limits = &mut config.limits;
    (limits.jobs, limits.runs_per_item, limits.usd_per_run) = (rng.u32(1..=2), rng.u32(3..=8), 1.5);
    limits.usd_per_day = if rng.u8(..4) == 0 { 3.0 } else { 100.0 };
    let (now, remote, items, pulls, record, trace, serial) = Default::default();
    World {
        capabilities: if rng.u8(..3) == 0 {
            Capabilities::files(Default::default())
        } else {
            Capabilities::hosted(Default::default(), true)
        },
        flakiness: rng.choice([0.0, 0.01, 0.03, 0.08]).unwrap(),
        machines: (0..=rng.usize(2..=8)).map(|_| Machine::default()).collect(),
        rng,
        now,
        config,
        remote,
        items,
        pulls,
        record,
        trace,
        serial,
    }
}

struct Story<'s> {
    simulation: &'s Arc<Simulation>,
    spawn: Spawn<'s, 'static>,
    /// One more is the auditor's.
    machines: usize,
}

/// No process outlives its story, however that ends.
impl Drop for Story<'_> {
    fn drop(&mut self) {
        (0..self.machines).for_each(|machine| kill(&mut self.simulation.world(), machine));
    }
}

fn kill(world: &mut World, machine: usize) {
    if let Some(process) = world.machines[machine].process.take() {
        process.life.dead.store(true, SeqCst);
        world.record.dead.insert(process.id);
        world.machines[machine].disk.locks.clear();
    }
}

fn freeze(world: &mut World, machine: usize, time: Duration) {
    if let Some(process) = &world.machines[machine].process {
        *process.life.frozen_until.lock() = world.now + time;
    }
}

impl Story<'_> {
    fn pause(&self, time: Duration) {
        for machine in 0..self.machines {
            let is_due = |world: &World| {
                world.machines[machine].process.is_none() && world.machines[machine].boots_at <= world.now
            };
            if is_due(&self.simulation.world()) {
                self.boot(machine);
            }
        }
        self.simulation.turns.pause(time);
    }

    fn boot(&self, machine: usize) {
        let process = Process::new(self.simulation, machine);
        process.world().machines[machine].process = Some(process.clone());
        process.world().log(format_args!("m{machine} starts as p{}", process.id));
        (self.spawn)(Box::new(move || {
            Turns::become_process(process.life.clone());
            process.delay();
            let ended = process.engine().run(Mode::Continuous).map(drop);
            let mut world = process.world();
            world.require(ended.is_ok(), format_args!("`run` gave up: {ended:?}"));
            if !process.is_dead() {
                kill(&mut world, machine);
            }
        }));
    }

    fn storm(&self) {
        let (events, skews) = {
            let mut world = self.simulation.world();
            (world.rng.u32(10..60), world.chance(0.3))
        };
        for _ in 0..events {
            let time = self.simulation.world().up_to(Duration::from_secs(2));
            self.pause(time);
            let mut world = self.simulation.world();
            if world.chance(0.6) { world.someone_acts() } else { self.strike(&mut world, skews) }
        }
    }

    fn strike(&self, world: &mut World, skews: bool) {
        // A fault shows most on a machine that is in the middle of a step.
        let busy: Vec<_> = (0..self.machines).filter(|at| !world.machines[*at].disk.locks.is_empty()).collect();
        let machine = world.rng.choice(busy).unwrap_or_else(|| world.rng.usize(..self.machines));
        let lasting = world.up_to(TTL * 3);
        let until = world.now + lasting;
        let fault = match world.rng.u8(..10) {
            kind @ 0..3 => {
                kill(world, machine);
                world.machines[machine].boots_at = if world.rng.bool() { until } else { world.now };
                if kind == 0 {
                    world.machines[machine].disk.replace();
                }
                "crashes"
            }
            3 => {
                world.machines[machine].process.iter().for_each(|process| process.shutdown.store(true, SeqCst));
                "restarts"
            }
            4 => {
                world.machines[machine].git_down_until = until;
                "partitions"
            }
            5 => {
                world.machines[machine].vendor_down_until = until;
                "partitions"
            }
            6 | 7 if skews => {
                world.machines[machine].skew = SignedDuration::from_secs(world.rng.i64(-30..=30));
                world.record.skewed = true;
                "clock jumps"
            }
            _ => {
                freeze(world, machine, lasting);
                "pauses"
            }
        };
        world.trouble(machine, fault, lasting);
    }

    fn heal(&self) {
        let mut world = self.simulation.world();
        world.flakiness = 0.0;
        world.log("every fault is healed");
        // P4: at times all that is left of the fleet is one new clone.
        let replaced = world.chance(0.25);
        for at in 0..self.machines {
            freeze(&mut world, at, Duration::ZERO);
            if replaced {
                kill(&mut world, at);
                world.machines[at].disk.replace();
            }
            let machine = &mut world.machines[at];
            (machine.skew, machine.git_down_until, machine.vendor_down_until) = Default::default();
            machine.boots_at = if replaced && at > 0 { Duration::MAX } else { Duration::ZERO };
        }
    }

    /// People only merge what awaits review. Then every item must be done, or wait for a person with a reason.
    fn come_to_rest(&self) {
        let auditor = Process::new(self.simulation, self.machines).engine();
        let (mut calm, mut restless) = (0, vec![]);
        for _ in 0..PATIENCE {
            let acts = self.simulation.world().record.acts;
            self.pause(POLL + Duration::from_secs(1));
            let was_at_rest = restless.is_empty();
            restless = self.look(&auditor);
            let mut world = self.simulation.world();
            let quiet = world.record.acts == acts;
            // What was under way when everything looked at rest has had two looks to end in.
            world.require(quiet || calm < 2, "P8: an idle fleet writes, or starts an agent");
            let looping = world.record.acts > MOST_ACTS;
            world.require(!looping, "P8: the fleet never stops writing");
            calm = if was_at_rest && restless.is_empty() && (quiet || calm == 0) { calm + 1 } else { 0 };
            if calm == 3 || !world.record.broken.is_empty() {
                return world.count_endings();
            }
        }
        self.simulation.world().require(false, format_args!("P4: it never comes to rest: {restless:?}"));
    }

    /// What has not come to rest.
    fn look(&self, auditor: &Engine) -> Vec<String> {
        let overview = auditor.overview(&Role::WORKING, &PrdRole::WORKING).expect("the auditor has no faults");
        let mut world = self.simulation.world();
        let mut restless: Vec<_> = overview.problems.iter().map(|problem| problem.error.to_string()).collect();
        let busy = world.has_loose_ends() || world.machines.iter().any(|machine| !machine.disk.locks.is_empty());
        let mut only_time_helps = true;
        for case in overview.cases.iter().filter(|case| !rests(case)) {
            restless.push(format!("{}: {}", case.judged.facts.id, case.explain().reason));
            if let Verdict::Wait(Wait::InReview(number)) = &case.judged.verdict {
                world.merge(number.0 as usize - 1);
            }
            only_time_helps &= matches!(case.hold, Some(Hold::DaySpent { .. } | Hold::Paused(_)))
                || matches!(case.judged.verdict, Verdict::Wait(Wait::Active { .. }));
        }
        if only_time_helps && !busy && !restless.is_empty() {
            world.log(format_args!("a day passes, for {restless:?}"));
            (0..self.machines).for_each(|machine| freeze(&mut world, machine, DAY));
            world.items.values_mut().for_each(|entry| entry.renewals += 1);
            drop(world);
            self.simulation.turns.pause(DAY);
        } else if busy {
            restless.push("a step is under way".into());
        }
        restless
    }
}

fn rests(case: &Case) -> bool {
    let why = case.explain();
    match &case.judged.verdict {
        Verdict::Do(_) => matches!(&case.hold, Some(Hold::Paused(pause)) if pause.until.is_none()),
        Verdict::Wait(Wait::InReview(_)) => false,
        // These follow other items, or are not Shiftwork's.
        Verdict::Wait(Wait::Blockers(_) | Wait::Container { .. } | Wait::Ticketed(_) | Wait::Theirs(_)) => true,
        _ => why.needs_person && !why.reason.is_empty(),
    }
}

impl World {
    /// The auditor sees only items in a working role, so the rest must have left it for a good reason.
    fn count_endings(&mut self) {
        let ids: Vec<_> = self
            .items
            .iter()
            .filter(|(_, entry)| !entry.foreign && entry.prd.is_none())
            .map(|(id, _)| id.clone())
            .collect();
        for id in ids {
            let (entry, leased) = (&self.items[&id], self.remote.at(&Subject::from(&id).live_ref()).is_some());
            let merged =
                self.pulls_of(&id).last().is_some_and(|pull| pull.state == PullState::Merged) && !entry.meddled;
            let (ending, sound) = match &entry.item.role {
                Role::Closed => ("items done", !leased),
                role if role.is_working() && entry.written_late && merged && !leased => {
                    ("items that a late write reopened, which wait for a person", true)
                }
                role if role.is_working() => ("items that wait for a person, or for such an item", !merged),
                Role::Done(_) => ("items left open", false),
                _ => ("items withdrawn, or never queued", !leased && (entry.meddled || entry.key.is_some())),
            };
            self.count(ending);
            self.require(sound, format_args!("P4: {id} ends among the {ending}"));
        }
    }
}
