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
const AGENT: &str = "date +%s%N >started";
/// The least that confines an agent as far as Shiftwork does, bar the proxy.
const BUBBLEWRAP: &str =
    "bwrap --unshare-all --cap-drop ALL --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind $PWD $PWD";

pub fn run() -> Result<Vec<Figure>> {
    let confined = format!("{BUBBLEWRAP} sh -c '{AGENT}'");
    let rows = [
        ("ready to agent started, confined", "auto", "a shell script with bubblewrap", &*confined),
        ("the same with the sandbox off", "off", "a shell script", AGENT),
    ];
    let mut figures = vec![];
    for (work, mode, baseline, agent) in rows {
        let script = |site: &Site| {
            let mut shell = site.program("sh");
            shell.args(["-c", include_str!("start.sh"), "start.sh", agent]);
            Ok(shell)
        };
        let shiftwork = |site: &Site| site.shiftwork(&["run", "--once", "--set", &format!("sandbox.mode={mode}")]);
        let [ours, bare] = medians(ROUNDS, [&mut || until_started(shiftwork), &mut || until_started(script)])?;
        figures.push(Figure::ratio(work, ours, (baseline, bare), Some(1.5)));
    }
    Ok(figures)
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
    let started =
        Duration::from_nanos(fs::read_to_string(site.path("clone/.sdlc/worktrees/T-1/started"))?.trim().parse()?);
    Ok((SystemTime::UNIX_EPOCH + started).duration_since(began)?)
}
