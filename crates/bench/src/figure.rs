//! One line of the table.

use std::fmt;
use std::time::Duration;

pub const HEADER: &str = "| Work | Shiftwork | Baseline | Target | Holds |\n|---|---|---|---|---|";

pub struct Figure {
    pub work: String,
    pub measured: String,
    pub baseline: String,
    /// With whether it holds. A figure that is only for information has none.
    pub target: Option<(String, bool)>,
}

impl Figure {
    /// A time beside that of the baseline `named`, which it may exceed by the factor `at_most`.
    pub fn ratio(work: &str, time: Duration, (named, baseline): (&str, Duration), at_most: Option<f64>) -> Self {
        let ratio = time.div_duration_f64(baseline);
        Self {
            work: work.into(),
            measured: format!("{} ({ratio:.2}×)", span(time)),
            baseline: format!("{named}: {}", span(baseline)),
            target: at_most.map(|limit| (format!("at most {limit}×"), ratio <= limit)),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (target, holds) = match &self.target {
            Some((target, holds)) => (target.as_str(), if *holds { "yes" } else { "no" }),
            None => ("", ""),
        };
        write!(f, "| {} | {} | {} | {target} | {holds} |", self.work, self.measured, self.baseline)
    }
}

pub fn span(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds >= 1.0 => format!("{seconds:.2} s"),
        seconds => format!("{:.1} ms", seconds * 1e3),
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
