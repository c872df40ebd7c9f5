//! Running programs, and timing them.

use std::fs;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::Result;

/// What a program that must succeed prints, without the final newline.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        let args: Vec<_> = command.get_args().map(|arg| arg.to_string_lossy()).collect();
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(format!("`{program} {}` ended with {}: {said}", args.join(" "), output.status).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
}

pub fn timed<T>(action: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let started = Instant::now();
    action().map(|_| started.elapsed())
}

/// Prepares what it needs, and says how long the part that counts took.
pub type Trial<'a> = &'a mut dyn FnMut() -> Result<Duration>;

/// The median of each trial over `rounds`, after one round to warm up. They take turns, so that whatever else the
/// machine does slows them alike.
pub fn medians<const N: usize>(rounds: usize, mut trials: [Trial<'_>; N]) -> Result<[Duration; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..=rounds {
        for (trial, times) in trials.iter_mut().zip(&mut times) {
            times.push(trial()?);
        }
    }
    Ok(times.map(|mut times| {
        times[1..].sort();
        times[1 + rounds / 2]
    }))
}

/// A program that is killed when this is dropped.
pub struct Background(pub Child);

impl Background {
    /// The most memory that it has had resident, in bytes.
    pub fn peak_memory(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        Ok(kibibytes.ok_or("the program has ended")?.parse::<u64>()? * 1024)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
