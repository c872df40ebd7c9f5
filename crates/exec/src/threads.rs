//! The system's own threads.

use std::time::Duration;

use shiftwork_core::ports::{Latch, Spawn, Threads};

/// Short, because this timer stands still while the machine is suspended, and a signal does not end it.
const GLANCE: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy)]
pub struct SystemThreads;

impl Threads for SystemThreads {
    fn scope<'a>(&self, main: &mut dyn FnMut(Spawn<'_, 'a>)) {
        std::thread::scope(|scope| main(&|work| drop(scope.spawn(work))));
    }

    fn wait(&self, latch: &Latch, limit: Duration) {
        latch.wait(limit.min(GLANCE));
    }
}
