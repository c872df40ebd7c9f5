//! Everything outside Shiftwork, and one process's way of reaching it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use parking_lot::{Mutex, MutexGuard};
use shiftwork_core::Config;
use shiftwork_core::ports::Capabilities;
use shiftwork_engine::{Engine, Observer, Ports, Progress, Settings};
use shiftwork_lease::{Clock, CloneId, Identity, ItemId, Leases};

use crate::aimed::AimedFault;
use crate::disk::Disk;
use crate::forge::Pull;
use crate::git::{Refs, Remote};
use crate::obstacles::Obstacles;
use crate::promises::Record;
use crate::tracker::Entry;
use crate::turns::{Life, Turns};
use crate::workflow::Workflow;

/// Short, so that a story has many of them and few ticks.
pub const TTL: Duration = Duration::from_secs(10);
pub const POLL: Duration = Duration::from_secs(5);
pub const DAY: Duration = Duration::from_secs(86_400);
/// Far from midnight, when the day's spend starts again.
const DAWN: Timestamp = Timestamp::constant(1_767_247_200, 0);

#[derive(Default)]
pub struct Machine {
    pub disk: Disk,
    /// When its clock jumped, and how far ahead it was from then on.
    clock_jumps: Vec<(Duration, SignedDuration)>,
    pub git_down_until: Duration,
    pub vendor_down_until: Duration,
    /// The end of its last pause or network fault. Until then it could not know what others did.
    pub troubled_until: Duration,
    /// The storm leaves it alone until then, so that an aimed fault can run its course.
    pub spared_until: Duration,
    pub process: Option<Arc<Process>>,
    /// When it is started again, if it has no process.
    pub boots_at: Duration,
}

impl Machine {
    pub fn set_skew(&mut self, from: Duration, skew: SignedDuration) {
        self.clock_jumps.push((from, skew));
        self.clock_jumps.sort_by_key(|(at, _)| *at);
    }

    fn skew_at(&self, time: Duration) -> SignedDuration {
        self.clock_jumps.iter().rfind(|(at, _)| *at <= time).map_or(SignedDuration::ZERO, |(_, skew)| *skew)
    }

    /// Each lead that its clock had in that time, in order.
    pub fn skews_between(&self, from: Duration, to: Duration) -> impl Iterator<Item = SignedDuration> {
        let jumps = self.clock_jumps.iter().filter(move |(at, _)| (from..=to).contains(at));
        [self.skew_at(from)].into_iter().chain(jumps.map(|(_, skew)| *skew))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct ClonePlace {
    pub machine: usize,
    disk: u32,
}

pub struct ProcessRecord {
    pub clone: ClonePlace,
    pub dead: bool,
}

pub struct World {
    pub rng: Rng,
    pub now: Duration,
    pub config: Config,
    pub capabilities: Capabilities,
    /// `None` where roles are labels, or live in the lease.
    pub workflow: Option<Workflow>,
    pub aimed_fault: Option<AimedFault>,
    pub aimed_strikes_left: u32,
    pub obstacles: Obstacles,
    pub landing: crate::landing::Landing,
    /// The default branch.
    pub base: &'static str,
    /// At the auditor's last look no item had a step to come, and no step was under way.
    pub only_pushes_are_pending: bool,
    /// Since the storm. Until then every machine may be frozen, or be backing off.
    pub has_ticked: bool,
    pub processes: BTreeMap<u32, ProcessRecord>,
    /// The share of calls that fail.
    pub flakiness: f64,
    pub remote: Remote,
    pub items: BTreeMap<ItemId, Entry>,
    pub pulls: Vec<Pull>,
    pub theirs: Vec<crate::colleagues::TheirPull>,
    pub machines: Vec<Machine>,
    pub record: Record,
    pub trace: Vec<String>,
    pub serial: u32,
}

impl World {
    /// The true time.
    pub fn time(&self) -> Timestamp {
        self.time_at(self.now)
    }

    pub fn time_at(&self, moment: Duration) -> Timestamp {
        DAWN + moment
    }

    pub fn base_ref(&self) -> String {
        shiftwork_lease::refs::head(self.base)
    }

    pub fn merges_to_staging(&self) -> bool {
        self.config.deploy.branches.contains_key("staging")
    }

    pub fn next(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.rng.f64() < share
    }

    pub fn up_to(&mut self, most: Duration) -> Duration {
        most.mul_f64(self.rng.f64())
    }

    pub fn log(&mut self, line: impl Display) {
        self.trace.push(format!("{:9.3} {line}", self.now.as_secs_f64()));
    }

    pub fn count(&mut self, what: &'static str) {
        *self.record.counts.entry(what).or_default() += 1;
    }

    /// Whether a fault strikes this call of `machine`.
    pub fn strikes(&mut self, machine: usize, fault: &'static str) -> bool {
        // The last machine is the auditor's.
        let struck = machine + 1 < self.machines.len() && self.chance(self.flakiness);
        if struck {
            self.trouble(machine, fault, POLL);
        }
        struck
    }

    pub fn log_fault(&mut self, machine: usize, fault: &'static str, detail: impl Display) {
        self.count(fault);
        self.log(format_args!("m{machine} FAULT {fault}, {detail}"));
    }

    pub fn kill(&mut self, machine: usize) {
        if let Some(process) = self.machines[machine].process.take() {
            process.life.dead.store(true, SeqCst);
            self.processes.get_mut(&process.id).unwrap().dead = true;
            self.machines[machine].disk.locks.clear();
        }
    }

    pub fn crash(&mut self, machine: usize, down_for: Duration) {
        self.kill(machine);
        self.machines[machine].boots_at = self.machines[machine].boots_at.max(self.now + down_for);
        self.log_fault(machine, "crashes", format_args!("{down_for:.1?}"));
    }

    pub fn freeze(&mut self, machine: usize, time: Duration) {
        if let Some(process) = &self.machines[machine].process {
            *process.life.frozen_until.lock() = self.now + time;
        }
    }

    /// Records a fault that keeps the machine from learning what others do.
    pub fn trouble(&mut self, machine: usize, fault: &'static str, lasting: Duration) {
        self.log_fault(machine, fault, format_args!("{lasting:.1?}"));
        let until = &mut self.machines[machine].troubled_until;
        *until = (self.now + lasting).max(*until);
    }
}

pub struct Simulation {
    pub turns: Arc<Turns>,
    pub world: Mutex<World>,
}

impl Simulation {
    /// Never kept across a pause.
    pub fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock();
        world.now = self.turns.now();
        world.land_late_pushes();
        world
    }

    pub fn latency(&self) -> Duration {
        self.world().up_to(Duration::from_millis(80))
    }
}

/// One run of Shiftwork on one machine. It implements every port.
pub struct Process {
    pub simulation: Arc<Simulation>,
    pub id: u32,
    pub machine: usize,
    pub life: Arc<Life>,
    pub shutdown: Arc<AtomicBool>,
    pub capabilities: Capabilities,
    /// The remote's refs as it last saw them.
    pub view: Mutex<Refs>,
}

impl World {
    pub fn clone_id(&self, machine: usize) -> CloneId {
        CloneId::new(format!("m{machine}-{}", self.machines[machine].disk.serial))
    }
}

impl Process {
    pub fn new(simulation: &Arc<Simulation>, machine: usize) -> Arc<Self> {
        let mut world = simulation.world();
        let id = world.next();
        let clone = ClonePlace { machine, disk: world.machines[machine].disk.serial };
        world.processes.insert(id, ProcessRecord { clone, dead: false });
        Arc::new(Self {
            simulation: simulation.clone(),
            id,
            machine,
            life: Arc::default(),
            shutdown: Arc::default(),
            capabilities: world.capabilities.clone(),
            view: Mutex::default(),
        })
    }

    pub fn engine(self: &Arc<Self>) -> Engine {
        let config = self.world().config.clone();
        let clone = self.world().clone_id(self.machine);
        let identity = Identity { clone, owner: format!("m{}", self.machine), ttl: TTL, tracker: None };
        let ports = Ports {
            store: self.clone(),
            clock: self.clone(),
            threads: self.simulation.turns.clone(),
            leases: Leases::new(self.clone(), self.clone(), identity),
            tracker: self.clone(),
            source: config.source.map(|_| self.clone() as _),
            forge: self.clone(),
            notifier: None,
            agent: self.clone(),
            shell: self.clone(),
            workspace: Arc::new(crate::disk::Checkout(self.clone())),
            observer: self.clone(),
        };
        let settings = Settings {
            config,
            repo: "shop".into(),
            secrets: Default::default(),
            dry_run: false,
            plan_in_dry_run: false,
            shutdown: self.shutdown.clone(),
        };
        Engine::new(ports, settings)
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.simulation.world()
    }

    pub fn is_dead(&self) -> bool {
        self.life.dead.load(SeqCst)
    }

    /// Lets others run for as long as a call takes.
    pub fn delay(&self) {
        self.simulation.turns.pause(self.simulation.latency());
    }
}

impl Clock for Process {
    fn now(&self) -> Timestamp {
        let world = self.world();
        world.time() + world.machines[self.machine].skew_at(world.now)
    }

    fn uptime(&self) -> Duration {
        self.simulation.turns.now()
    }

    fn sleep(&self, duration: Duration) {
        self.simulation.turns.pause_alone(duration);
    }

    fn unique(&self) -> String {
        format!("{:08}", self.world().next())
    }
}

impl Observer for Process {
    fn report(&self, progress: Progress<'_>) {
        let line = match progress {
            Progress::Stage { id, text } => format!("{id}: {text}"),
            Progress::Ended { id, result: Ok(outcome) } => format!("{id}: {outcome}"),
            Progress::Ended { id, result: Err(error) } => format!("{id}: error: {}", error.message),
            Progress::Warning { text, .. } => format!("warning: {text}"),
            Progress::Ticked { failed, .. } => return self.world().has_ticked |= !failed,
            _ => return,
        };
        self.world().log(format_args!("m{} {line}", self.machine));
    }
}
