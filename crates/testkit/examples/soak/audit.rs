//! What the processes, the refs and the forge must show afterwards. Nothing here asks Shiftwork.

use std::collections::BTreeMap;

use serde_json::Value;
use shiftwork_testkit::gitea::{Project, Who};
use shiftwork_testkit::world::{Machine, World};

use crate::fleet::Ended;
use crate::processes::{self, Footprint};
use crate::reviewer::{Reviewer, task_of};

/// Code that is seldom needed is read in late.
const MEMORY_SLACK_PERCENT: usize = 15;
/// A worker keeps the ledgers that it has read in the last two minutes, and their number varies.
const DATA_SLACK_KIB: usize = 1024;

#[derive(Default)]
pub struct Audit {
    failures: usize,
}

impl Audit {
    pub fn passed(&self) -> bool {
        self.failures == 0
    }

    fn expect(&mut self, claim: &str, exceptions: impl IntoIterator<Item = impl ToString>) {
        let exceptions: Vec<_> = exceptions.into_iter().map(|exception| exception.to_string()).collect();
        eprintln!("{} {claim}", if exceptions.is_empty() { "ok    " } else { "FAILED" });
        exceptions.iter().for_each(|exception| eprintln!("         {exception}"));
        self.failures += exceptions.len();
    }

    pub fn fleet(&mut self, world: &World, ended: Ended) {
        self.expect("no worker panics or ends by itself", ended.casualties);
        self.expect("no process is left", processes::of(world));
        self.expect(&format!("no worktree is left but {} whose unmerged work is saved", ended.kept), ended.forgotten);
        let runs = world.jobs().len();
        self.expect(&format!("of {runs} agent runs, no two overlap on an item"), world.read("overlaps").lines());
        for footprints in &ended.footprints {
            // The least is what a worker keeps between jobs.
            let least = |quarter: usize, of: fn(&Footprint) -> usize| {
                footprints.iter().skip(footprints.len() * quarter / 4).take(footprints.len() / 4).map(of).min()
            };
            let mut steady = |what: &str, of, slack: fn(usize) -> usize| {
                let quarters = [0, 1, 2, 3].map(|quarter| least(quarter, of).unwrap_or_default());
                let grew = quarters[3] > quarters[1] + slack(quarters[1]);
                self.expect(&format!("{what}, the least in each quarter: {quarters:?}"), grew.then_some("it grew"));
            };
            steady("resident KiB", |it| it.resident_kib, |early| early * MEMORY_SLACK_PERCENT / 100);
            steady("resident KiB of code", |it| it.code_kib, |early| early * MEMORY_SLACK_PERCENT / 100);
            steady("resident KiB of data", |it| it.data_kib, |_| DATA_SLACK_KIB);
            // A pooled connection comes and goes.
            steady("open files", |it| it.open_files, |_| 2);
            steady("threads", |it| it.threads, |_| 2);
        }
    }

    pub fn refs(&mut self, auditor: &Machine<'_>, tasks: &[u64], reviewer: &Reviewer) {
        auditor.git(&["fetch", "--quiet", "--prune", "origin", "+refs/*:refs/audit/*"]);
        let listed = auditor.git(&["for-each-ref", "--format=%(refname:strip=2)", "refs/audit"]);
        let under = |prefix: &'static str| listed.lines().filter(move |name| name.starts_with(prefix));
        let leftovers = ["sdlc/tasks/", "sdlc/work/", "heads/task/"].into_iter().flat_map(under);
        self.expect("no lease, checkpoint or task branch is left", leftovers);
        let mut takeovers = 0;
        let mut wrong = vec![];
        for task in tasks {
            let name = format!("sdlc/archive/tasks/gh-{task}");
            if !listed.lines().any(|known| known == name) {
                wrong.push(format!("gh-{task} has no archive"));
                continue;
            }
            let log = auditor.git(&["log", "--format=%s", &format!("refs/audit/{name}")]);
            let count = |action: &str| log.lines().filter(|line| line.starts_with(action)).count();
            takeovers += count("steal");
            if count("acquire") != 1 || count("archive") != 1 {
                wrong.push(format!("gh-{task}: {log:?}"));
            }
        }
        self.expect(&format!("each task was acquired once and archived once, with {takeovers} takeovers"), wrong);
        let files = auditor.git(&["grep", "-e", ".", "refs/audit/heads/main", "--", "gh-*.txt"]);
        let unfinished = |task: &u64| {
            let job = if reviewer.asked.contains(task) { "respond" } else { "implement" };
            !files.lines().any(|line| line.ends_with(&format!(":gh-{task}.txt:{job}")))
        };
        self.expect("main has each task's finished work", tasks.iter().copied().filter(unfinished));
        eprintln!("       {} refs hold work that was set aside", under("sdlc/saved/").count());
    }

    pub fn forge(&mut self, project: &Project, tasks: &[u64], reviewer: &Reviewer) {
        let page =
            |page| serde_json::from_value(project.get(&format!("/pulls?state=all&page={page}"))).expect("a list");
        let pulls: Vec<Value> = (1..).map(page).take_while(|pulls: &Vec<Value>| !pulls.is_empty()).flatten().collect();
        let mut by_task: BTreeMap<_, Vec<_>> = tasks.iter().copied().map(|task| (task, vec![])).collect();
        pulls.iter().for_each(|pull| by_task.entry(task_of(pull).unwrap_or_default()).or_default().push(pull));
        let merged = pulls.iter().filter(|pull| pull["merged"] == true).count();
        let odd = by_task.iter().filter(|(_, pulls)| !matches!(pulls[..], [only] if only["merged"] == true));
        self.expect(
            &format!("{} pull requests, {merged} merged, and one for each task", pulls.len()),
            odd.map(|(task, pulls)| format!("gh-{task} has {}", pulls.len())),
        );
        // A list does not say who merged.
        let is_by_rule = |pull: &Value| {
            project.pull(pull["number"].as_u64().expect("a number"))["merged_by"]["login"] == Who::Bot.login()
        };
        let by_rule = pulls.iter().filter(|pull| is_by_rule(pull)).count();
        let stacked = reviewer.stacked.len();
        let unused = [("landing", by_rule), ("stacks", stacked)].into_iter().filter(|(_, times)| *times == 0);
        self.expect(&format!("{by_rule} were merged by the rule, and {stacked} were stacked"), unused.map(|it| it.0));
        let said = |pull: &&Value| project.comments(pull["number"].as_u64().expect("a number"));
        let chatter = by_task.iter().flat_map(|(task, pulls)| pulls.iter().map(move |pull| (task, pull, said(pull))));
        let expected =
            |task: &u64, pull: &Value| 2 * usize::from(reviewer.asked.contains(task)) + usize::from(is_by_rule(pull));
        self.expect(
            &format!(
                "{} requests for a change got one reply each, each merge by rule one, and nothing else any",
                reviewer.asked.len()
            ),
            chatter
                .filter(|(task, pull, said)| said.len() != expected(task, pull))
                .map(|(task, _, said)| format!("gh-{task}: {said:?}")),
        );
        let unclosed = |task| {
            let state = project.issue(task)["state"].clone();
            let labels = project.labels_of(task);
            let notes = project.comments(task);
            let closed = state == "closed" && labels == ["status:done"] && notes.len() == 1;
            (!closed).then(|| format!("gh-{task}: {state} {labels:?} {notes:?}"))
        };
        self.expect(
            "each issue is closed, labelled done, and has one note",
            tasks.iter().copied().filter_map(unclosed),
        );
    }
}
