//! What the board shows. One thread reads it, when someone looks and no more often than a tick would.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use shiftwork_core::config::{ForgeKind, TrackerKind};
use shiftwork_core::secrets::Secrets;
use shiftwork_core::text::printable;
use shiftwork_core::{Error, Result};
use shiftwork_engine::Engine;
use shiftwork_git::Repo;

use super::reading::{self, Answer, Fleet, Query};

/// How often a project with no hosted vendor is read while someone looks.
pub const REFRESH: Duration = Duration::from_secs(2);
/// A page gives a read this long from its start, and then shows what there is.
const PATIENCE: Duration = Duration::from_secs(2);
/// After this long, a read that has not ended is told of.
const SLOW: Duration = Duration::from_secs(10);
/// An answer that nobody has asked for in this time is forgotten.
const KEPT_FOR: Duration = Duration::from_mins(5);
const MAX_ANSWERS: usize = 200;

/// The last that could be read, and the error if the last try failed.
pub struct Known<T> {
    pub value: Option<Arc<T>>,
    pub error: Option<Error>,
}

impl<T> Default for Known<T> {
    fn default() -> Self {
        Self { value: None, error: None }
    }
}

impl<T> Clone for Known<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), error: self.error.clone() }
    }
}

impl<T> Known<T> {
    fn update(&mut self, read: Result<T>) {
        self.error = read.map(|value| self.value = Some(Arc::new(value))).err();
    }
}

struct Slot {
    known: Known<Answer>,
    asked: Instant,
    is_wanted: bool,
    /// The round that it was read in.
    round: Option<u64>,
}

#[derive(Default)]
struct Shared {
    fleet: Known<Fleet>,
    slots: HashMap<Query, Slot>,
    /// Counts the reads of the fleet.
    round: u64,
    /// When the last one ended, unless something is known to have happened since it began.
    read_at: Option<Instant>,
    is_outdated: bool,
    is_wanted: bool,
    busy_since: Option<Instant>,
}

/// What a page is drawn from.
pub struct View {
    pub fleet: Known<Fleet>,
    answers: HashMap<Query, Known<Answer>>,
    /// How long the present read has taken, if that is long.
    pub slow: Option<Duration>,
}

impl View {
    pub fn answer(&self, query: &Query) -> Option<&Answer> {
        self.answers.get(query)?.value.as_deref()
    }

    pub fn error(&self, query: &Query) -> Option<&Error> {
        self.answers.get(query)?.error.as_ref()
    }
}

pub struct Board {
    pub name: String,
    pub repo: Repo,
    secrets: Secrets,
    engine: Mutex<Arc<Engine>>,
    shared: Mutex<Shared>,
    changed: Condvar,
}

impl Board {
    pub fn new(name: String, repo: Repo, secrets: Secrets, engine: Arc<Engine>) -> Self {
        Self { name, repo, secrets, engine: Mutex::new(engine), shared: Mutex::default(), changed: Condvar::new() }
    }

    pub fn engine(&self) -> Arc<Engine> {
        self.engine.lock().clone()
    }

    pub fn replace_engine(&self, engine: Arc<Engine>) {
        *self.engine.lock() = engine;
        self.outdate();
    }

    pub fn clean(&self, text: &str) -> String {
        self.secrets.redact(&printable(text))
    }

    /// The next look reads everything again.
    pub fn outdate(&self) {
        let mut shared = self.shared.lock();
        shared.read_at = None;
        shared.is_outdated = true;
    }

    /// Changes whenever a page may have.
    pub fn stamp(&self) -> (u64, bool) {
        let shared = self.shared.lock();
        (shared.round, shared.read_at.is_some())
    }

    /// A hosted vendor's quota is spared.
    fn is_fresh(&self, shared: &Shared) -> bool {
        let engine = self.engine();
        let config = engine.config();
        let is_local = config.tracker == TrackerKind::Files && config.forge == ForgeKind::Local;
        shared
            .read_at
            .is_some_and(|at| at.elapsed() < if is_local { config.poll.0.min(REFRESH) } else { config.poll.0 })
    }

    /// It never talks to the remote itself, so a remote that hangs delays it by at most [`PATIENCE`], once.
    pub fn look(&self, queries: &[Query]) -> View {
        let mut shared = self.shared.lock();
        let now = Instant::now();
        let is_fresh = self.is_fresh(&shared);
        shared.is_wanted |= !is_fresh;
        let round = shared.round + u64::from(!is_fresh);
        shared.slots.retain(|_, slot| slot.asked.elapsed() < KEPT_FOR);
        for query in queries {
            if shared.slots.len() >= MAX_ANSWERS {
                let oldest = shared.slots.iter().min_by_key(|(_, slot)| slot.asked).map(|(query, _)| query.clone());
                oldest.and_then(|query| shared.slots.remove(&query));
            }
            let blank = Slot { known: Known::default(), asked: now, is_wanted: false, round: None };
            let slot = shared.slots.entry(query.clone()).or_insert(blank);
            slot.asked = now;
            slot.is_wanted |= slot.round < Some(round);
        }
        self.changed.notify_all();
        let deadline = shared.busy_since.unwrap_or(now) + PATIENCE;
        let is_behind = |shared: &mut Shared| {
            let is_old = |query| shared.slots.get(query).is_some_and(|slot| slot.round < Some(round));
            shared.round < round || queries.iter().any(is_old)
        };
        self.changed.wait_while_until(&mut shared, is_behind, deadline);
        let answer = |query: &Query| Some((query.clone(), shared.slots.get(query)?.known.clone()));
        View {
            fleet: shared.fleet.clone(),
            answers: queries.iter().filter_map(answer).collect(),
            slow: shared.busy_since.map(|since| since.elapsed()).filter(|taken| *taken > SLOW),
        }
    }

    /// Reads what is looked at, until the process ends.
    pub fn read_forever(&self) {
        let mut shared = self.shared.lock();
        loop {
            let wanted = shared.slots.iter().find(|(_, slot)| slot.is_wanted).map(|(query, _)| query.clone());
            // Answers that are due come first, or a slow fleet would never let them through.
            let is_due = wanted.iter().any(|it| shared.slots[it].round < Some(shared.round) && shared.round > 0);
            let engine = self.engine();
            shared.busy_since = Some(Instant::now());
            match wanted {
                Some(query) if !shared.is_wanted || is_due => {
                    let fleet = shared.fleet.value.clone();
                    let read = MutexGuard::unlocked(&mut shared, || reading::answer(&engine, fleet.as_deref(), &query));
                    let (round, is_read_again) = (shared.round, shared.is_wanted);
                    if let Some(slot) = shared.slots.get_mut(&query) {
                        slot.known.update(read);
                        slot.round = Some(round);
                        slot.is_wanted = is_read_again;
                    }
                }
                _ if shared.is_wanted => {
                    shared.is_outdated = false;
                    let read = MutexGuard::unlocked(&mut shared, || reading::fleet(&engine));
                    shared.fleet.update(read);
                    shared.round += 1;
                    shared.read_at = (!shared.is_outdated).then(Instant::now);
                    shared.is_wanted = shared.is_outdated;
                }
                _ => {
                    shared.busy_since = None;
                    self.changed.wait(&mut shared);
                    continue;
                }
            }
            self.changed.notify_all();
        }
    }
}
