//! The soak: workers take issues through a real Gitea while they are killed and frozen, and all of it is then audited.
//!
//! `cargo xtask soak [tasks] [workers] [seed]` runs it, on Linux. The workers' output goes to stdout.

mod audit;
mod fleet;
mod processes;
mod reviewer;

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use shiftwork_testkit::gitea::{Project, Who};
use shiftwork_testkit::world::World;

use fleet::Fleet;
use reviewer::Reviewer;

const TTL: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_secs(15);
/// With no issue closed for this long, the fleet is stuck.
const PATIENCE: Duration = Duration::from_secs(600);

/// Holds a lock on its item that its child inherits, and so sees any other agent that is still at it.
const AGENT: &str = r#"
exec 9>"$WORLD/signals/$SHIFTWORK_ITEM.lock"
flock -n 9 || echo "$SHIFTWORK_ITEM" >>"$WORLD/overlaps"
echo half >"$SHIFTWORK_ITEM.txt"
setsid sleep 3600 &
sleep 5
echo "$SHIFTWORK_JOB" >"$SHIFTWORK_ITEM.txt"
"#;

fn main() -> ExitCode {
    let number = |at, usual| env::args().nth(at).map_or(Ok(usual), |text| text.parse::<u64>());
    let (Ok(tasks @ 1..), Ok(workers @ 3..), Ok(seed)) = (number(1, 200), number(2, 8), number(3, 1)) else {
        eprintln!("usage: cargo xtask soak [tasks] [workers, 3 or more] [seed]");
        return ExitCode::FAILURE;
    };
    // A copy, so that a build in the meantime does not change what restarts.
    let copy = tempfile::tempdir().expect("a temporary folder");
    let built = env::var_os("SHIFTWORK_BINARY").expect("`cargo xtask soak` sets SHIFTWORK_BINARY");
    fs::copy(built, copy.path().join("shiftwork")).expect("the binary, which `cargo xtask soak` builds");
    let project = Project::create();
    let world = World::new(copy.path().join("shiftwork"));
    world.set("tracker", "gitea").set("forge", "gitea").env("GITEA_TOKEN", project.token(Who::Bot)).agent(AGENT);
    world.set("gitea.api_url", project.server_url()).set("gitea.org", &project.org).set("gitea.repo", &project.repo);
    world.set("lease.ttl", &format!("{}s", TTL.as_secs())).set("poll", &format!("{}s", POLL.as_secs()));
    world.set("review.quiet", "0").set("limits.jobs", "1").set("limits.open_prs", &(workers + 2).to_string());
    world.set("limits.runs_per_day", &(2 * tasks + 100).to_string());
    world.set("stack.depth", "3").set("merge.when", "approved").set("merge.method", "squash");
    world.set("checks", r#"["! grep -x half gh-*.txt"]"#);
    let auditor = world.machine_of("auditor", &project.clone_url(Who::Bot));
    auditor.ok(&["setup-github"]);
    let enough = world.path("enough");
    eprintln!("{tasks} tasks, {workers} workers, seed {seed}. To file no more, create {}", enough.display());

    let started = Instant::now();
    let over = AtomicBool::new(false);
    let mut filed = vec![];
    let mut fleet = Fleet::start(&world, project.clone_url(Who::Bot), workers, seed);
    let reviewer = thread::scope(|scope| {
        let reviewing = scope.spawn(|| Reviewer::default().work(&project, &over));
        let mut closed = 0;
        let mut progressed = started;
        while progressed.elapsed() < PATIENCE && !reviewing.is_finished() {
            while (filed.len() as u64) < tasks.min(closed + 3 * workers) && !enough.exists() {
                // Of each five, the last three are a chain.
                let blocker = filed.last().filter(|_| filed.len() % 5 >= 3);
                let body = blocker.map_or("Do it.".into(), |blocker| format!("Do it.\n\nBlocked by #{blocker}"));
                filed.push(project.file(Who::Colleague, "A task", &body, &["status:ready"]));
            }
            let open = project.get("")["open_issues_count"].as_u64().expect("a count");
            if filed.len() as u64 - open > closed {
                closed = filed.len() as u64 - open;
                progressed = Instant::now();
                eprintln!("{:>5} s: {closed} closed. {}", started.elapsed().as_secs(), fleet.faults);
            }
            if open == 0 && (closed == tasks || enough.exists()) {
                break;
            }
            for _ in 0..20 {
                thread::sleep(Duration::from_millis(500));
                fleet.inject_due_faults();
            }
        }
        over.store(true, Ordering::Relaxed);
        reviewing.join().expect("the reviewer lasts")
    });
    eprintln!("{} tasks took {} s. {}", filed.len(), started.elapsed().as_secs(), fleet.faults);

    let mut audit = audit::Audit::default();
    audit.fleet(&world, fleet.shut_down(&auditor));
    audit.refs(&auditor, &filed, &reviewer);
    audit.forge(&project, &filed, &reviewer);
    if audit.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
