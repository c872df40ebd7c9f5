//! The memory of `run` while it finds nothing to do.

use std::fs::{self, File};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use crate::Result;
use crate::figure::{Figure, megabytes};
use crate::measure::Background;
use crate::site::{Site, task};

const TASKS: usize = 1000;
const WATCHED: Duration = Duration::from_secs(15);
const LIMIT: u64 = 30_000_000;

pub fn run() -> Result<Vec<Figure>> {
    let config = "poll = \"1s\"\nagent = { kind = \"command\", command = [\"false\"] }\ndaemon.keep_awake = false\n";
    let tasks = (1..=TASKS).map(|number| task(number, if number % 2 == 0 { "done" } else { "draft" }));
    let site = Site::new(tasks.chain([("shiftwork.toml".into(), config.into())]))?;
    let log = site.path("log");
    let trace = site.path("trace");
    let mut command = site.shiftwork(&["run"])?;
    let daemon =
        Background(command.env("GIT_TRACE", &trace).stdout(Stdio::null()).stderr(File::create(&log)?).spawn()?);
    thread::sleep(WATCHED);
    let peak =
        daemon.peak_memory().map_err(|error| format!("{error}: {}", fs::read_to_string(log).unwrap_or_default()))?;
    let fetches = fs::read_to_string(trace)?.matches("built-in: git fetch").count();
    if fetches < 2 {
        return Err("`run` did not go on ticking".into());
    }
    Ok(vec![Figure {
        work: format!("idle `run` over {TASKS} task files, peak memory"),
        measured: format!("{} after {fetches} fetches", megabytes(peak)),
        baseline: String::new(),
        target: Some((format!("under {} MB", LIMIT / 1_000_000), peak < LIMIT)),
    }])
}
