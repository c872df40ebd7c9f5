//! Real threads that take turns. One runs at a time, and time passes only between turns, so a seed replays exactly.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use shiftwork_core::ports::{Latch, Spawn, Threads};

/// In real time. A thread that waits this long for its turn is behind one that blocks on a lock.
const STUCK: Duration = Duration::from_secs(600);

/// What can befall all the threads of a process at once.
#[derive(Default)]
pub struct Life {
    pub dead: AtomicBool,
    pub frozen_until: Mutex<Duration>,
}

/// Unwinds a thread of a dead process.
struct Killed;

#[derive(Clone, Default)]
struct Me {
    gate: Latch,
    life: Arc<Life>,
    /// Shared by a job's thread and its keepers. A process's first thread has none.
    job: Option<usize>,
}

thread_local!(static ME: RefCell<Me> = RefCell::default());

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    /// It may hold a lock that the rest of its job would block on.
    Alone,
    /// It waits for its children, also when it is dead.
    Join,
}

struct Waiter {
    me: Me,
    until: Duration,
    latch: Option<Latch>,
    kind: Kind,
}

#[derive(Default)]
pub struct Turns {
    now: Mutex<Duration>,
    waiting: Mutex<Vec<Waiter>>,
    jobs: AtomicUsize,
    pub panicked: AtomicBool,
}

impl Turns {
    pub fn now(&self) -> Duration {
        *self.now.lock()
    }

    pub fn pause(&self, time: Duration) {
        self.give_way(time, None, Kind::Plain);
    }

    pub fn pause_alone(&self, time: Duration) {
        self.give_way(time, None, Kind::Alone);
    }

    /// Makes the calling thread the first of a process.
    pub fn become_process(life: Arc<Life>) {
        ME.with_borrow_mut(|me| {
            me.life = life;
            me.job = None;
        });
    }

    fn give_way(&self, time: Duration, latch: Option<&Latch>, kind: Kind) {
        let me = ME.with_borrow(Me::clone);
        let until = self.now().saturating_add(time);
        self.waiting.lock().push(Waiter { me: me.clone(), until, latch: latch.cloned(), kind });
        self.hand_on();
        await_turn(&me.gate);
        if kind != Kind::Join && me.life.dead.load(SeqCst) {
            resume_unwind(Box::new(Killed));
        }
    }

    fn hand_on(&self) {
        let mut waiting = self.waiting.lock();
        let mut now = self.now.lock();
        let busy: Vec<_> = waiting.iter().filter(|one| one.kind == Kind::Alone).filter_map(|one| one.me.job).collect();
        let due = |one: &Waiter| {
            let dead = one.me.life.dead.load(SeqCst);
            let woken = one.latch.as_ref().is_some_and(Latch::is_set) || (dead && one.kind != Kind::Join);
            let thawed = if dead { *now } else { *one.me.life.frozen_until.lock() };
            let shut_out = one.kind != Kind::Alone && one.me.job.is_some_and(|job| busy.contains(&job));
            if shut_out { Duration::MAX } else { (if woken { *now } else { one.until }).max(thawed).max(*now) }
        };
        let (at, next) =
            waiting.iter().map(due).zip(0..).min().filter(|(at, _)| *at < Duration::MAX).expect("a deadlock");
        let gate = waiting.remove(next).me.gate;
        *now = at;
        drop((waiting, now));
        gate.set();
    }
}

fn await_turn(gate: &Latch) {
    gate.wait(STUCK);
    assert!(gate.is_set(), "a thread blocks while it has the turn");
    gate.reset();
}

impl Threads for Turns {
    fn scope<'a>(&self, main: &mut dyn FnMut(Spawn<'_, 'a>)) {
        let children = AtomicUsize::new(0);
        let all_ended = Latch::default();
        let ended = thread::scope(|scope| {
            let ended = catch_unwind(AssertUnwindSafe(|| {
                main(&|work| {
                    let parent = ME.with_borrow(Me::clone);
                    let job = parent.job.or_else(|| Some(self.jobs.fetch_add(1, SeqCst)));
                    let me = Me { gate: Latch::default(), life: parent.life, job };
                    self.waiting.lock().push(Waiter {
                        me: me.clone(),
                        until: self.now(),
                        latch: None,
                        kind: Kind::Plain,
                    });
                    children.fetch_add(1, SeqCst);
                    let (children, all_ended) = (&children, &all_ended);
                    scope.spawn(move || {
                        await_turn(&me.gate);
                        let died_before_start = me.life.dead.load(SeqCst);
                        ME.set(me);
                        if !died_before_start
                            && catch_unwind(AssertUnwindSafe(work)).is_err_and(|why| !why.is::<Killed>())
                        {
                            self.panicked.store(true, SeqCst);
                        }
                        if children.fetch_sub(1, SeqCst) == 1 {
                            all_ended.set();
                        }
                        self.hand_on();
                    });
                })
            }));
            all_ended.reset();
            if children.load(SeqCst) > 0 {
                self.give_way(Duration::MAX, Some(&all_ended), Kind::Join);
            }
            ended
        });
        ended.unwrap_or_else(|why| resume_unwind(why));
    }

    fn wait(&self, latch: &Latch, limit: Duration) {
        self.give_way(limit, Some(latch), Kind::Plain);
    }
}
