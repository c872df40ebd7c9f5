//! From a ready task to a running agent, beside a shell script that does the same with git.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::Result;
use crate::figure::Figure;
use crate::measure::{medians, output};
use crate::site::{Site, task};

const ROUNDS: usize = 20;
const FILES: usize = 200;
const AGENT: &str = r#"date +%s%N >"$HOME/started""#;

pub fn run() -> Result<Vec<Figure>> {
    let script = |site: &Site| {
        let mut shell = site.program("sh");
        shell.args(["-c", include_str!("start.sh"), "start.sh", AGENT]);
        Ok(shell)
    };
    let shiftwork = |site: &Site| site.shiftwork(&["run", "--once"]);
    let [ours, bare] = medians(ROUNDS, [&mut || until_started(shiftwork), &mut || until_started(script)])?;
    Ok(vec![Figure::ratio("ready to agent started", ours, ("a shell script", bare), Some(1.5))])
}

fn until_started(command: impl Fn(&Site) -> Result<Command>) -> Result<Duration> {
    let config =
        format!("agent = {{ kind = 'command', command = ['sh', '-c', '{AGENT}'] }}\ndaemon.keep_awake = false\n");
    let code =
        (0..FILES).map(|number| (format!("src/{number}.txt"), format!("A line of file {number}.\n").repeat(100)));
    let site = Site::new(code.chain([task(1, "ready"), ("shiftwork.toml".into(), config)]))?;
    let mut command = command(&site)?;
    let began = SystemTime::now();
    output(&mut command)?;
    let started = Duration::from_nanos(fs::read_to_string(site.path("started"))?.trim().parse()?);
    Ok((SystemTime::UNIX_EPOCH + started).duration_since(began)?)
}
