//! `list --ready` over a large Backlog.md project, beside Backlog.md's own.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::Result;
use crate::figure::{Figure, megabytes, span};
use crate::measure::{medians, output, timed};
use crate::site::Site;

const TASKS: usize = 10_000;
const ROUNDS: usize = 5;
const SPEED_UP: f64 = 30.0;
const LATER_SPEED_UP: f64 = 100.0;
const MEMORY: u64 = 80_000_000;
const GROWTH: f64 = 12.0;

const OURS: &str = "[files]\nformat = \"backlog.md\"\nroles.ready = \"To Do\"\n";
/// Backlog.md at its quickest: it neither fetches nor looks at other branches.
const THEIRS: &str = "project_name: \"Bench\"\nstatuses: [\"To Do\", \"In Progress\", \"Done\"]\n\
    remote_operations: false\ncheck_active_branches: false\n";

pub fn beside_backlog() -> Result<Vec<Figure>> {
    let program = std::env::var_os("SHIFTWORK_BACKLOG").ok_or("`cargo xtask bench` sets SHIFTWORK_BACKLOG")?;
    let site = project(TASKS)?;
    let mut backlog = site.program(program);
    backlog.args(["task", "list", "--ready", "--json"]);
    let mut ours = Lister::shiftwork(&site)?;
    let mut theirs = Lister::new(&site, &backlog);
    let mut later = Lister::shiftwork(&site)?;
    let edits = Cell::new(0);
    let edited = |number| {
        let (path, text) = task(number);
        (path, format!("{text}\nEdit {}.\n", edits.replace(edits.get() + 1)))
    };
    let mut after_an_edit = || {
        site.commit_each([[edited(TASKS)]])?;
        later.run()
    };
    let mut unchanged = Lister::shiftwork(&site)?;
    let mut fetch_alone = || {
        site.commit_each([[edited(TASKS - 1)]])?;
        let time = timed(|| site.git(&["fetch", "--quiet", "--no-auto-maintenance", "origin"]))?;
        // The first look of the next round must find nothing new, as in a new clone.
        site.git(&["merge", "--quiet", "--ff-only", "origin/main"])?;
        output(&mut site.shiftwork(&["lease", "list"])?).map(|_| time)
    };
    let [first, again, still, fetch, baseline] = medians(
        ROUNDS,
        [&mut || ours.run_afresh(), &mut after_an_edit, &mut || unchanged.run(), &mut fetch_alone, &mut || {
            theirs.run()
        }],
    )?;
    if ours.listed != theirs.listed || ours.listed.len() != ready(TASKS) {
        return Err(
            format!("Shiftwork listed {} tasks and Backlog.md {}", ours.listed.len(), theirs.listed.len()).into()
        );
    }
    let figure = |work: String, time: Duration, peak: u64, target: f64| {
        let speed_up = baseline.div_duration_f64(time);
        Figure {
            work,
            measured: format!("{} ({speed_up:.0}× faster), {}", span(time), megabytes(peak)),
            baseline: format!("`backlog task list --ready`: {}, {}", span(baseline), megabytes(theirs.peak)),
            target: Some((
                format!("{target}× faster, under {} MB", MEMORY / 1_000_000),
                speed_up >= target && peak < MEMORY,
            )),
        }
    };
    Ok(vec![
        figure(format!("`list --ready` over {TASKS} Backlog.md tasks, first look"), first, ours.peak, SPEED_UP),
        figure("the same when one task has changed since the last look".into(), again, later.peak, LATER_SPEED_UP),
        Figure { target: None, ..figure("the same when nothing has changed".into(), still, unchanged.peak, 0.0) },
        Figure::ratio("a plain `git fetch` of one changed task", fetch, ("Backlog.md's whole listing", baseline), None),
    ])
}

pub fn growth() -> Result<Vec<Figure>> {
    let sites = [project(TASKS)?, project(10 * TASKS)?];
    let mut small = Lister::shiftwork(&sites[0])?;
    let mut large = Lister::shiftwork(&sites[1])?;
    let [baseline, time] = medians(ROUNDS, [&mut || small.run_afresh(), &mut || large.run_afresh()])?;
    let listed = [small.listed.len(), large.listed.len()];
    let expected = [TASKS, 10 * TASKS].map(ready);
    if listed != expected {
        return Err(format!("Shiftwork listed {listed:?} tasks, not {expected:?}").into());
    }
    let work = format!("`list --ready` over {} Backlog.md tasks", 10 * TASKS);
    let figure = Figure::ratio(&work, time, (&format!("over {TASKS}"), baseline), Some(GROWTH));
    Ok(vec![Figure { measured: format!("{}, {}", figure.measured, megabytes(large.peak)), ..figure }])
}

/// A command that lists tasks, and what its runs have shown.
struct Lister<'a> {
    site: &'a Site,
    command: Command,
    /// The most memory that any one of its processes had resident, in bytes.
    peak: u64,
    listed: BTreeSet<String>,
}

impl<'a> Lister<'a> {
    fn shiftwork(site: &'a Site) -> Result<Self> {
        Ok(Self::new(site, &site.shiftwork(&["list", "--ready", "--json"])?))
    }

    fn new(site: &'a Site, listing: &Command) -> Self {
        let mut command = site.program("time");
        command.args(["--format=%M", "--output"]).arg(site.path("peak"));
        command.arg(listing.get_program()).args(listing.get_args());
        Self { site, command, peak: 0, listed: BTreeSet::new() }
    }

    fn run_afresh(&mut self) -> Result<Duration> {
        // No cache of Shiftwork's may help it. The refs that it has fetched stay, as in any clone.
        let _ = fs::remove_dir_all(self.site.path("clone/.git/shiftwork"));
        self.run()
    }

    fn run(&mut self) -> Result<Duration> {
        self.command.stdout(File::create(self.site.path("listed"))?);
        let time = timed(|| output(&mut self.command))?;
        self.peak = self.peak.max(fs::read_to_string(self.site.path("peak"))?.trim().parse::<u64>()? * 1024);
        let listed: Value = serde_json::from_slice(&fs::read(self.site.path("listed"))?)?;
        let tasks = listed["items"].as_array().or(listed["tasks"].as_array()).ok_or("nothing was listed")?;
        // Backlog.md also lists what is in progress.
        let to_do = tasks.iter().filter(|task| task["status"] != "In Progress");
        self.listed = to_do.map(|task| task["id"].to_string()).collect();
        Ok(time)
    }
}

fn project(tasks: usize) -> Result<Site> {
    let configs = [("shiftwork.toml", OURS), ("backlog/config.yml", THEIRS)];
    let site = Site::new((1..=tasks).map(task).chain(configs.map(|(path, text)| (path.into(), text.into()))))?;
    // Git distrusts its index for files of the same second, until a later command has looked at them.
    thread::sleep(Duration::from_secs(1));
    site.git(&["status", "--short"])?;
    Ok(site)
}

fn status(number: usize) -> &'static str {
    match number % 10 {
        1 => "In Progress",
        4 | 8 => "Done",
        _ => "To Do",
    }
}

fn dependency(number: usize) -> Option<usize> {
    number.is_multiple_of(3).then(|| number - 2)
}

fn ready(tasks: usize) -> usize {
    let is_free = |number: &usize| dependency(*number).is_none_or(|other| status(other) == "Done");
    (1..=tasks).filter(|number| status(*number) == "To Do").filter(is_free).count()
}

/// In the form that `backlog task create` writes.
fn task(number: usize) -> (String, String) {
    let folder = if number % 10 == 8 { "completed" } else { "tasks" };
    let status = status(number);
    let priority = ["high", "medium", "low"][number % 7 % 3];
    let dependencies = dependency(number).map_or(" []".into(), |other| format!("\n  - TASK-{other}"));
    let parent = if number % 10 == 2 { format!("parent_task_id: TASK-{}\n", number - 1) } else { String::new() };
    let text = format!(
        "---\nid: TASK-{number}\ntitle: 'Uploads: retry those of kind {number}'\nstatus: {status}\nassignee: []\n\
         created_date: '2026-{:02}-{:02} 09:{:02}'\nlabels:\n  - backend\ndependencies:{dependencies}\n{parent}\
         priority: {priority}\nordinal: {number}000\n---\n\n\
         ## Description\n\n<!-- SECTION:DESCRIPTION:BEGIN -->\n\
         An upload of kind {number} fails for good when the network drops for a moment. Retry it three times, with a \
         growing pause, and give up at once when the server refuses it.\n<!-- SECTION:DESCRIPTION:END -->\n\n\
         ## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 A dropped upload is retried\n\
         - [ ] #2 A refused upload is not\n<!-- AC:END -->\n",
        1 + number % 12,
        1 + number % 28,
        number % 60,
    );
    (format!("backlog/{folder}/task-{number} - Uploads-retry-those-of-kind-{number}.md"), text)
}
