//! One seed: a storm of faults and people, then calm, in which everything must come to rest.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use fastrand::Rng;
use jiff::SignedDuration;
use parking_lot::Mutex;
use shiftwork_core::Config;
use shiftwork_core::config::{DoneWhen, SourceKind, Span};
use shiftwork_core::ports::{Capabilities, Spawn, Threads};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::{Role, RoleNames};
use shiftwork_core::rules::{Hold, Verdict, Wait};
use shiftwork_engine::{Case, Engine, Mode};

use crate::aimed::{AimedFault, MAX_STRIKES};
use crate::coverage::kind;
use crate::obstacles::{Obstacle, Obstacles};
use crate::promises::Record;
use crate::turns::Turns;
use crate::workflow::{ReviewState, Workflow};
use crate::world::{DAY, Machine, POLL, Process, Simulation, TTL, World};

/// How many looks the fleet gets in which to come to rest.
const MAX_LOOKS: u32 = 200;
/// Several times what any story needs.
const MAX_ACTS: u64 = 3000;
const LOW_DAILY_LIMIT: f64 = 3.0;

pub fn run(seed: u64) -> (Record, Vec<String>) {
    let simulation = Arc::new(Simulation { turns: Arc::default(), world: Mutex::new(new_world(seed)) });
    simulation.world().count_kinds();
    simulation.world().fill_queue();
    simulation.turns.scope(&mut |spawn| {
        let story = Story { simulation: &simulation, spawn, machines: simulation.world().machines.len() - 1 };
        story.storm();
        story.heal();
        let person = Process::new(&simulation, story.machines).engine();
        story.outlast_obstacle(&person);
        story.come_to_rest(&person);
        let advised = story.follow_advice(&person);
        if !advised.is_empty() && simulation.world().record.broken.is_empty() {
            story.come_to_rest(&person);
        }
        story.check_moved(&person, &advised);
    });
    let mut world = simulation.world();
    world.require(!simulation.turns.panicked.load(SeqCst), "a thread panicked");
    (std::mem::take(&mut world.record), std::mem::take(&mut world.trace))
}

/// The aimed fault of a story, without running it.
pub fn aimed_fault(seed: u64) -> Option<AimedFault> {
    new_world(seed).aimed_fault
}

fn new_world(seed: u64) -> World {
    let mut rng = Rng::with_seed(seed);
    let aimed_fault = if rng.u8(..20) < 9 { rng.choice(AimedFault::ALL) } else { None };
    let names = RoleNames::default();
    let first_tracker = if aimed_fault.is_some_and(AimedFault::needs_hosted_tracker) { 3 } else { 0 };
    let (mut capabilities, workflow) = match rng.u8(first_tracker..10) {
        0..3 => (Capabilities::files(names), None),
        3..6 => (Capabilities::hosted(names, true), None),
        6..8 => {
            let review = rng.choice([ReviewState::Absent, ReviewState::Unreachable, ReviewState::Reachable]).unwrap();
            (Capabilities::hosted(names, false), Some(Workflow::Jira { review, indirect: rng.bool() }))
        }
        _ => (Capabilities::hosted(names, false), Some(Workflow::Linear { has_review: rng.bool() })),
    };
    if workflow.is_some_and(|workflow| workflow.review_state() != ReviewState::Absent) {
        capabilities.names.review = Some("In Review".into());
    }
    let mut config = new_config(&mut rng, &capabilities);
    if aimed_fault.is_some_and(AimedFault::needs_prd) {
        config.source = Some(SourceKind::Files);
    }
    if aimed_fault == Some(AimedFault::FreezeBeforeBlockers) {
        config.done_when = DoneWhen::PrOpen;
        config.deploy.branches.insert("staging".into(), "main".into());
        config.blockers.clear_at_target_env = true;
    }
    let mut obstacle = if aimed_fault.is_none() && rng.u8(..10) < 6 { rng.choice(Obstacle::ALL) } else { None };
    if matches!(obstacle, Some(Obstacle::RenamedBase { .. })) && !config.deploy.branches.is_empty() {
        obstacle = None;
    }
    if !config.deploy.branches.is_empty() {
        config.deploy.branches.insert("production".into(), crate::colleagues::LIVE.into());
    }
    if aimed_fault.is_none() {
        crate::landing::configure(seed, &mut config);
    }
    config.hooks.notify = obstacle.map(|_| "notify".into());
    World {
        obstacles: Obstacles { planned: obstacle, ..Obstacles::default() },
        landing: Default::default(),
        base: "main",
        flakiness: rng.choice([0.0, 0.01, 0.03, 0.08]).unwrap(),
        machines: (0..=rng.usize(2..=8)).map(|_| Machine::default()).collect(),
        rng,
        config,
        capabilities,
        workflow,
        aimed_fault,
        aimed_strikes_left: MAX_STRIKES,
        only_pushes_are_pending: false,
        has_ticked: false,
        now: Duration::ZERO,
        processes: Default::default(),
        remote: Default::default(),
        items: Default::default(),
        pulls: vec![],
        theirs: vec![],
        record: Record::default(),
        trace: vec![],
        serial: 0,
    }
}

fn new_config(rng: &mut Rng, capabilities: &Capabilities) -> Config {
    let mut config = Config { poll: Span(POLL), checks: vec!["test".into()], ..Config::default() };
    config.lease.ttl = Span(TTL);
    config.review.quiet = Span::seconds(2);
    config.review.self_review = rng.u8(..5) == 0;
    config.limits.jobs = rng.u32(1..=2);
    config.limits.runs_per_item = rng.u32(3..=8);
    config.limits.usd_per_run = 1.5;
    config.limits.usd_per_day = if rng.u8(..4) == 0 { LOW_DAILY_LIMIT } else { 100.0 };
    if rng.u8(..4) == 0 {
        config.source = Some(SourceKind::Files);
    }
    if !capabilities.derives_role {
        if rng.u8(..3) == 0 {
            config.done_when = DoneWhen::PrOpen;
        }
        if rng.u8(..4) == 0 {
            config.deploy.branches.insert("staging".into(), "main".into());
            config.blockers.clear_at_target_env = rng.bool();
        }
    }
    config
}

impl World {
    fn count_kinds(&mut self) {
        let review = self.workflow.map(Workflow::review_state);
        let kinds = [
            (kind::TASK_FILES, self.capabilities.derives_role),
            (kind::LABELS, self.capabilities.roles_are_labels),
            (kind::JIRA, matches!(self.workflow, Some(Workflow::Jira { .. }))),
            (kind::LINEAR, matches!(self.workflow, Some(Workflow::Linear { .. }))),
            (kind::REVIEW_STATE, review == Some(ReviewState::Reachable)),
            (kind::NO_REVIEW_STATE, review == Some(ReviewState::Absent)),
            (kind::UNREACHABLE_REVIEW_STATE, review == Some(ReviewState::Unreachable)),
            (kind::INDIRECT_TRANSITIONS, matches!(self.workflow, Some(Workflow::Jira { indirect: true, .. }))),
            (kind::DONE_AT_PR_OPEN, self.config.done_when == DoneWhen::PrOpen),
            (kind::STAGING, self.merges_to_staging()),
            (kind::PRD, self.config.source.is_some()),
            (kind::SELF_REVIEW, self.config.review.self_review),
            (kind::LOW_DAILY_LIMIT, self.config.limits.usd_per_day == LOW_DAILY_LIMIT),
            (kind::RELIABLE_NETWORK, self.flakiness == 0.0),
            (kind::STACKS, self.has_stacks()),
            (kind::MERGE_RULE, self.has_rule()),
            (kind::AIMED_FAULT, self.aimed_fault.is_some()),
        ];
        for (kind, applies) in kinds {
            if applies {
                self.count(kind);
            }
        }
    }
}

pub struct Story<'s> {
    pub simulation: &'s Arc<Simulation>,
    spawn: Spawn<'s, 'static>,
    /// One more is the auditor's.
    machines: usize,
}

/// No process outlives its story, however that ends.
impl Drop for Story<'_> {
    fn drop(&mut self) {
        (0..self.machines).for_each(|machine| self.simulation.world().kill(machine));
    }
}

impl Story<'_> {
    pub fn pause(&self, time: Duration) {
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

    /// Lets a long time pass, with no tick in it.
    pub fn sleep(&self, time: Duration) {
        (0..self.machines).for_each(|machine| self.simulation.world().freeze(machine, time));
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
                world.kill(machine);
            }
        }));
    }

    fn storm(&self) {
        let mut events = self.simulation.world().rng.u32(10..60);
        // A chain takes longer to build.
        if self.simulation.world().has_stacks() {
            events += 30;
        }
        let clocks_jump = self.simulation.world().chance(0.3);
        if clocks_jump {
            self.simulation.world().count(kind::CLOCK_JUMPS);
        }
        let obstacle_at = self.simulation.world().rng.u32(..events / 2);
        for event in 0..events {
            if event >= obstacle_at {
                self.simulation.world().raise_obstacle();
            }
            let time = self.simulation.world().up_to(Duration::from_secs(2));
            self.pause(time);
            let mut world = self.simulation.world();
            if world.chance(0.3) {
                world.colleague_acts();
            }
            if world.chance(0.6) {
                world.someone_acts()
            } else {
                self.inject_fault(&mut world, clocks_jump)
            }
            if (world.has_rule() || world.has_stacks()) && world.has_approval() && world.chance(0.4) {
                drop(world);
                self.merge_by_hand(&Process::new(self.simulation, self.machines).engine());
            }
        }
    }

    fn inject_fault(&self, world: &mut World, clocks_jump: bool) {
        let exposed: Vec<_> = (0..self.machines).filter(|at| world.machines[*at].spared_until <= world.now).collect();
        // A fault shows most on a machine that is in the middle of a step.
        let busy: Vec<_> = exposed.iter().copied().filter(|at| !world.machines[*at].disk.locks.is_empty()).collect();
        let Some(machine) = world.rng.choice(if busy.is_empty() { exposed } else { busy }) else { return };
        let lasting = world.up_to(TTL * 3);
        let until = world.now + lasting;
        match world.rng.u8(..10) {
            kind @ 0..3 => {
                let down_for = if world.rng.bool() { lasting } else { Duration::ZERO };
                world.crash(machine, down_for);
                if kind == 0 {
                    world.machines[machine].disk.replace();
                }
            }
            3 => {
                if let Some(process) = &world.machines[machine].process {
                    process.shutdown.store(true, SeqCst);
                }
                world.log_fault(machine, "restarts", "by a signal");
            }
            4 => {
                world.machines[machine].git_down_until = until;
                world.trouble(machine, "partitions", lasting);
            }
            5 => {
                world.machines[machine].vendor_down_until = until;
                world.trouble(machine, "partitions", lasting);
            }
            6 | 7 if clocks_jump => {
                let skew = SignedDuration::from_secs(world.rng.i64(-30..=30));
                world.machines[machine].set_skew(world.now, skew);
                world.log_fault(machine, "clock jumps", format_args!("to {skew:#}"));
            }
            _ => {
                world.freeze(machine, lasting);
                world.trouble(machine, "pauses", lasting);
            }
        }
    }

    /// Ends every fault but the aimed one.
    fn heal(&self) {
        let mut world = self.simulation.world();
        let now = world.now;
        world.flakiness = 0.0;
        world.has_ticked = false;
        world.log("the storm is over");
        // P4: at times all that is left of the fleet is one new clone.
        let replaced = world.chance(0.25);
        if replaced {
            world.count(kind::FLEET_REPLACED);
        }
        for at in 0..self.machines {
            if replaced {
                world.kill(at);
                world.machines[at].disk.replace();
            }
            let machine = &mut world.machines[at];
            if replaced || machine.spared_until <= now {
                machine.troubled_until = machine.troubled_until.min(now);
                if let Some(process) = &machine.process {
                    let mut frozen_until = process.life.frozen_until.lock();
                    *frozen_until = now.min(*frozen_until);
                }
            }
            machine.set_skew(now, SignedDuration::ZERO);
            machine.git_down_until = Duration::ZERO;
            machine.vendor_down_until = Duration::ZERO;
            machine.boots_at = if replaced && at > 0 { Duration::MAX } else { Duration::ZERO };
        }
    }

    /// People only merge what awaits review. Then every item must be done, or wait for a person with a reason.
    fn come_to_rest(&self, auditor: &Engine) {
        let mut calm_looks = 0;
        let mut pending = vec![];
        for _ in 0..MAX_LOOKS {
            let acts_before = self.simulation.world().record.acts;
            self.pause(POLL + Duration::from_secs(1));
            let was_at_rest = pending.is_empty();
            let overview = auditor.overview(&Role::WORKING, &PrdRole::WORKING).expect("the auditor has no faults");
            pending = self.move_things_on(&overview.cases);
            pending.extend(overview.problems.iter().map(|problem| problem.error.to_string()));
            let mut world = self.simulation.world();
            let is_quiet = world.record.acts == acts_before;
            // What was under way when everything looked at rest has had two looks to end in.
            world.require(is_quiet || calm_looks < 2, "P8: an idle fleet writes, or starts an agent");
            let is_looping = world.record.acts > MAX_ACTS;
            world.require(!is_looping, "P8: the fleet never stops writing");
            let is_calm = was_at_rest && pending.is_empty() && (is_quiet || calm_looks == 0);
            calm_looks = if is_calm { calm_looks + 1 } else { 0 };
            if !world.record.broken.is_empty() {
                return;
            }
            if calm_looks == 3 {
                return world.check_endings(&overview.cases);
            }
        }
        self.simulation.world().require(false, format_args!("P4: it never comes to rest: {pending:?}"));
    }

    /// Merges what awaits review, and lets a day pass if only time helps. Returns what has not come to rest.
    fn move_things_on(&self, cases: &[Case]) -> Vec<String> {
        let mut world = self.simulation.world();
        let has_step = world.machines.iter().any(|machine| !machine.disk.locks.is_empty());
        let is_busy = has_step || !world.has_ticked || world.has_loose_ends();
        let unsettled: Vec<_> = cases.iter().filter(|case| !world.is_at_rest(case)).collect();
        world.only_pushes_are_pending = unsettled.is_empty() && !has_step;
        let mut pending = vec![];
        let mut only_time_helps = true;
        for case in unsettled {
            pending.push(format!("{}: {}", case.judged.facts.id, case.explain().reason));
            if let Verdict::Wait(Wait::InReview(number, _)) = &case.judged.verdict {
                world.move_pull_on(number.0 as usize - 1);
            }
            only_time_helps &= matches!(
                case.hold,
                Some(
                    Hold::DaySpent { .. } | Hold::DayTokens(_) | Hold::DayRuns(_) | Hold::Paused(_) | Hold::BaseRed(_)
                )
            ) || matches!(case.judged.verdict, Verdict::Wait(Wait::Active { .. }));
        }
        if is_busy {
            pending.push("a step is under way".into());
        } else if only_time_helps && !pending.is_empty() {
            world.log(format_args!("a day passes, for {pending:?}"));
            drop(world);
            self.sleep(DAY);
        }
        pending
    }
}
