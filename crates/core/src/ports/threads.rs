use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

pub type Work<'a> = Box<dyn FnOnce() + Send + 'a>;
/// Starts work on a thread of its own.
pub type Spawn<'s, 'a> = &'s dyn Fn(Work<'a>);

/// Every thread that the engine starts and every wait for one, so that a simulation can decide their order.
pub trait Threads: Send + Sync {
    /// Calls `main` once, and returns when it and all that it spawned have ended.
    fn scope<'a>(&self, main: &mut dyn FnMut(Spawn<'_, 'a>));

    /// Waits until `latch` is set or `limit` has passed. It may return sooner.
    fn wait(&self, latch: &Latch, limit: Duration);
}

/// How one thread ends the wait of another. It stays set until it is reset.
#[derive(Debug, Clone, Default)]
pub struct Latch(Arc<(Mutex<bool>, Condvar)>);

impl Latch {
    pub fn set(&self) {
        *self.state() = true;
        self.0.1.notify_all();
    }

    pub fn reset(&self) {
        *self.state() = false;
    }

    pub fn is_set(&self) -> bool {
        *self.state()
    }

    /// Blocks the calling thread, in real time.
    pub fn wait(&self, limit: Duration) {
        drop(self.0.1.wait_timeout_while(self.state(), limit, |set| !*set));
    }

    fn state(&self) -> std::sync::MutexGuard<'_, bool> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
