//! Holding off the machine's sleep.

use std::process::{Child, Command, Stdio};

/// Each holds for as long as its `cat` runs, and that ends when Shiftwork's end of the pipe closes, however it dies.
const HOLDER: &[&str] = if cfg!(target_os = "macos") {
    &["caffeinate", "-i", "cat"]
} else {
    &["systemd-inhibit", "--what=sleep", "--who=Shiftwork", "--why=An agent is working", "cat"]
};

pub struct SleepInhibitor(Child);

impl SleepInhibitor {
    /// `None` where the system has no such thing. Sleep costs only time: the lease runs out, and the work goes on later.
    pub fn acquire() -> Option<Self> {
        Command::new(HOLDER[0])
            .args(&HOLDER[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()
            .map(Self)
    }
}

impl Drop for SleepInhibitor {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
