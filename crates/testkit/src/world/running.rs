//! A command while it runs, and what came of it.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::wait_until;

/// Killed when dropped, so that a failing test leaves nothing behind.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    line: String,
}

impl Running {
    /// Its output goes to files in `folder`. `line` names it in the test's own output.
    pub(super) fn start(mut command: Command, folder: &Path, line: String) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(folder).unwrap());
        let stream = |file: &NamedTempFile| File::options().append(true).open(file.path()).unwrap();
        let child = command.stdout(stream(&stdout)).stderr(stream(&stderr)).spawn().unwrap();
        Self { child, stdout, stderr, line }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// What it has printed so far, on both streams.
    pub fn output(&self) -> String {
        [&self.stdout, &self.stderr].map(|file| fs::read_to_string(file.path()).unwrap()).concat()
    }

    pub fn wait(mut self) -> Ran {
        let line = self.line.clone();
        let mut status = None;
        wait_until(&format!("`{line}` ends"), || {
            status = self.child.try_wait().unwrap();
            status.is_some()
        });
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|file| fs::read_to_string(file.path()).unwrap());
        // The test harness shows this if the test fails.
        println!("{line}\n{stderr}{stdout}");
        Ran { code: status.and_then(|status| status.code()), stdout, stderr }
    }

    pub fn stop(self, signal: Signal) -> Ran {
        self.signal(signal);
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            println!("{} (still running)\n{}", self.line, self.output());
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}

#[derive(Debug, Clone)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stderr, self.stdout);
        self
    }

    pub fn last_line(&self) -> &str {
        self.stdout.lines().next_back().unwrap_or_default()
    }

    /// The last line of stdout starts with `start`.
    #[track_caller]
    pub fn marks(self, start: &str) -> Self {
        assert!(self.last_line().starts_with(start), "expected `{start}`, got `{}`\n{}", self.last_line(), self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "expected `{text}` in:\n{}{}",
            self.stderr,
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}
