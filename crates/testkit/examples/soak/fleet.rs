//! The workers, and what is done to them.

use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use fastrand::Rng;
use rustix::process::Signal;
use shiftwork_testkit::world::{Machine, Running, World};

use crate::processes::{self, Footprint};
use crate::{POLL, TTL};

/// This many are only ever frozen, so that a leak has the whole run to show.
const SPARED: usize = 2;
const MEAN_SECONDS_BETWEEN_FAULTS: u64 = 15;

pub struct Fleet<'w> {
    world: &'w World,
    url: String,
    workers: Vec<Worker<'w>>,
    rng: Rng,
    next_fault: Instant,
    pub faults: FaultCounts,
    ended: Ended,
}

struct Worker<'w> {
    machine: Machine<'w>,
    process: Option<Running>,
    /// When it is restarted or thawed.
    down_until: Option<Instant>,
    footprints: Vec<Footprint>,
}

impl Worker<'_> {
    /// Each with whether a ref holds its work.
    fn worktrees(&self) -> Vec<(String, bool)> {
        let saved = self.machine.git(&["for-each-ref", "refs/shiftwork/saved"]);
        let entries =
            ["", ".scratch"].into_iter().flat_map(|name| fs::read_dir(self.machine.worktree(name))).flatten().flatten();
        let ids = entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name().display().to_string());
        // The base's throwaway worktree is made again under the same name, so there is never more than one.
        let ids = ids.filter(|id| id.starts_with("gh-") || id.starts_with(".gh-"));
        ids.map(|id| (format!("{id} of {}", self.machine.name), saved.contains(&format!("/{id}/")))).collect()
    }
}

#[derive(Default)]
pub struct FaultCounts {
    kills: u32,
    clones_lost: u32,
    freezes: u32,
    long_freezes: u32,
}

impl fmt::Display for FaultCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kills, clones_lost, freezes, long_freezes } = self;
        write!(f, "{kills} kills ({clones_lost} with the clone), {freezes} freezes ({long_freezes} past the TTL)")
    }
}

#[derive(Default)]
pub struct Ended {
    /// Of each worker that was spared, twice a second while it ran.
    pub footprints: Vec<Vec<Footprint>>,
    /// Workers that panicked, ended by themselves, or did not end well when asked to.
    pub casualties: Vec<String>,
    /// Worktrees whose work was overtaken by another machine's. They are saved in a ref, and left for a person.
    pub kept: usize,
    /// Any other worktree.
    pub forgotten: Vec<String>,
}

impl Ended {
    fn stop(&mut self, name: &str, process: Running, signal: Signal) {
        let had_ended = processes::footprint(process.pid()).is_none();
        let ran = process.stop(signal);
        if had_ended || ran.code != (signal == Signal::TERM).then_some(0) || ran.stderr.contains("panicked") {
            self.casualties.push(format!(
                "{name} ended with {:?}: {}",
                ran.code,
                ran.stdout.lines().last().unwrap_or_default()
            ));
        }
    }
}

impl<'w> Fleet<'w> {
    pub fn start(world: &'w World, url: String, workers: u64, seed: u64) -> Self {
        let worker = |number| {
            let machine = world.machine_of(&format!("worker-{number}"), &url);
            Worker { process: Some(machine.spawn(&["run"])), machine, down_until: None, footprints: vec![] }
        };
        let workers = (1..=workers).map(worker).collect();
        let faults = FaultCounts::default();
        let ended = Ended::default();
        Self { world, url, workers, rng: Rng::with_seed(seed), next_fault: Instant::now() + POLL, faults, ended }
    }

    /// Restarts the workers that are due, and injects a fault if it is time.
    pub fn inject_due_faults(&mut self) {
        let now = Instant::now();
        self.restart_due(now);
        for worker in self.workers[..SPARED].iter_mut().filter(|worker| worker.down_until.is_none()) {
            worker.footprints.extend(worker.process.as_ref().and_then(|process| processes::footprint(process.pid())));
        }
        if now >= self.next_fault {
            self.next_fault = now + Duration::from_millis(self.rng.u64(..2000 * MEAN_SECONDS_BETWEEN_FAULTS));
            self.inject_fault(now);
        }
    }

    fn inject_fault(&mut self, now: Instant) {
        let at = self.rng.usize(..self.workers.len());
        let fault = self.rng.u8(..8);
        let long = self.rng.u8(..3) == 0;
        let outage = TTL.mul_f64(if long { 1.2 } else { 0.0 } + self.rng.f64() / 4.0);
        let worker = &mut self.workers[at];
        if worker.down_until.is_some() {
            return;
        }
        let Some(process) = worker.process.take() else { return };
        worker.down_until = Some(now + outage);
        if at < SPARED || fault >= 5 {
            process.signal(Signal::STOP);
            worker.process = Some(process);
            self.faults.freezes += 1;
            self.faults.long_freezes += u32::from(long);
            return;
        }
        self.ended.stop(&worker.machine.name, process, Signal::KILL);
        self.faults.kills += 1;
        if fault == 0 {
            self.faults.clones_lost += 1;
            worker.machine = self.world.machine_of(&format!("spare-{}", self.faults.clones_lost), &self.url);
        }
    }

    fn restart_due(&mut self, by: Instant) {
        for worker in self.workers.iter_mut().filter(|worker| worker.down_until.is_some_and(|until| until <= by)) {
            worker.down_until = None;
            worker.process.get_or_insert_with(|| worker.machine.spawn(&["run"])).signal(Signal::CONT);
        }
    }

    /// Lets them finish what was cut short, and then asks them to end.
    pub fn shut_down(mut self, auditor: &Machine<'_>) -> Ended {
        let began = Instant::now();
        self.restart_due(began + 2 * TTL);
        loop {
            thread::sleep(POLL);
            let worktrees = self.workers.iter().flat_map(Worker::worktrees);
            let (kept, forgotten): (Vec<_>, Vec<_>) = worktrees.partition(|(_, saved)| *saved);
            self.ended.kept = kept.len();
            self.ended.forgotten = forgotten.into_iter().map(|(name, _)| name).collect();
            let leases = auditor.git(&["ls-remote", "origin", "refs/sdlc/tasks/*"]);
            if (leases.is_empty() && self.ended.forgotten.is_empty()) || began.elapsed() > 3 * TTL {
                break;
            }
        }
        for (at, worker) in self.workers.into_iter().enumerate() {
            self.ended.stop(&worker.machine.name, worker.process.expect("all are revived"), Signal::TERM);
            if at < SPARED {
                self.ended.footprints.push(worker.footprints);
            }
        }
        self.ended
    }
}
