//! Threads and waits, through their port.

use std::time::Duration;

use shiftwork_core::ports::{Latch, Spawn};

use crate::Engine;

impl Engine {
    /// Returns what `main` does, once all that it spawned has ended.
    pub(crate) fn scope<'a, T>(&self, main: impl FnOnce(Spawn<'_, 'a>) -> T) -> T {
        let mut main = Some(main);
        let mut result = None;
        self.ports.threads.scope(&mut |spawn| result = main.take().map(|main| main(spawn)));
        result.expect("a scope calls its main once")
    }

    /// Waits until `latch` is set, the uptime is `end`, or `enough` says so.
    pub(crate) fn wait(&self, latch: &Latch, end: Duration, enough: impl Fn() -> bool) {
        loop {
            let left = end.saturating_sub(self.ports.clock.uptime());
            if left.is_zero() || latch.is_set() || enough() {
                return;
            }
            self.ports.threads.wait(latch, left);
        }
    }
}
