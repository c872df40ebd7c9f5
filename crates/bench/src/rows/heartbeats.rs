//! How many pushes the heartbeats of many jobs on one machine take, counted by the remote.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use crate::Result;
use crate::figure::Figure;
use crate::measure::Background;
use crate::site::{Site, task};

const JOBS: usize = 16;
/// 0.4 of the TTL.
const ROUND: Duration = Duration::from_secs(8);
const PATIENCE: Duration = Duration::from_secs(120);
const CONFIG: &str = r#"
lease.ttl = "20s"
daemon.keep_awake = false
agent.kind = "command"
agent.command = ["sh", "-c", 'echo >>"$HOME/agents"; while sleep 1; do [ ! -e "$HOME/edit" ] || echo >>work; done']
"#;
/// Writes one line for each push, with the refs that it moved.
const HOOK: &str = "#!/bin/sh\ncut -d ' ' -f 3 | paste -s - >>../pushes\n";

pub fn run() -> Result<Vec<Figure>> {
    let tasks = (1..=JOBS).map(|number| task(number, "ready"));
    let site = Site::new(tasks.chain([("shiftwork.toml".into(), CONFIG.into())]))?;
    let hook = site.path("remote.git/hooks/post-receive");
    fs::write(&hook, HOOK)?;
    fs::set_permissions(hook, Permissions::from_mode(0o755))?;
    let mut command = site.shiftwork(&["run", "--jobs", &JOBS.to_string()])?;
    let _daemon = Background(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    let began = Instant::now();
    while fs::read(site.path("agents")).unwrap_or_default().len() < JOBS {
        if began.elapsed() > PATIENCE {
            return Err(format!("{JOBS} agents did not start").into());
        }
        thread::sleep(Duration::from_millis(100));
    }
    let quiet = count(&site, format!("heartbeats of {JOBS} jobs on one machine"), false)?;
    fs::write(site.path("edit"), "")?;
    Ok(vec![quiet, count(&site, "the same, each with a checkpoint".into(), true)?])
}

/// Lets one round pass, and counts the next two.
fn count(site: &Site, work: String, with_checkpoints: bool) -> Result<Figure> {
    thread::sleep(ROUND);
    fs::write(site.path("pushes"), "")?;
    thread::sleep(2 * ROUND);
    let log = fs::read_to_string(site.path("pushes"))?;
    let pushes = log.lines().count();
    let [renewals, checkpoints] = ["refs/sdlc/tasks/", "refs/sdlc/work/"].map(|folder| log.matches(folder).count());
    if (checkpoints > 0) != with_checkpoints {
        return Err(format!("{work}: {renewals} renewals carried {checkpoints} checkpoints").into());
    }
    let holds = renewals > 0 && renewals == JOBS * pushes && (!with_checkpoints || checkpoints == renewals);
    Ok(Figure {
        work,
        measured: format!("{pushes} pushes for {renewals} renewals"),
        baseline: format!("{renewals} pushes"),
        target: Some(("one push a round".into(), holds)),
    })
}
