//! The crash matrix: SIGKILL at each external write of each step. Whichever clone goes on, all must end as it does with
//! no crash.
//!
//! A sample is run, unless `SHIFTWORK_CRASHES` is `all`, or a part of a case's name such as `3 After Another`.

mod sites;
mod trap;

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::{Value, json};
use shiftwork_testkit::world::{Machine, World};

use crate::{prds, world};
use sites::Site;
use trap::CrashPoint;

/// A second run on the same work changes nothing, so that it shows only in the count of runs.
const AGENT: &str = r#"
case $SHIFTWORK_JOB in implement|respond) echo done >"$SHIFTWORK_JOB.txt";; esac
cp "$WORLD/$SHIFTWORK_JOB.json" "$SHIFTWORK_RESULT"
"#;

/// Times, ports, commits and ids.
static ACCIDENTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z|127\.0\.0\.1:\d+|\b[0-9a-f]{7}[0-9a-f-]*\b").unwrap());

type OpenSite = fn(&World) -> Site<'_>;

#[derive(Debug, Clone, Copy)]
enum Step {
    Work,
    Block,
    Respond,
    CloseOut,
    /// A parent has been squashed, so it is closed out and its child moves to the base.
    Restack,
    Land,
    Tickets,
    Questions,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Successor {
    Same,
    Another,
}

impl Step {
    /// Brings the site to where the next tick takes this step.
    fn prepare(self, site: &mut Site<'_>) {
        let world = site.world;
        let done = json!({"status": "done", "summary": "It is done."});
        ["implement", "respond"].iter().for_each(|job| prds::answers(world, job, done.clone()));
        match self {
            Self::Block => {
                let asks = json!({"status": "blocked", "question": "Which colour?", "needs_person": true});
                prds::answers(world, "implement", asks);
            }
            Self::Tickets => prds::passes(world),
            Self::Questions => prds::asks(world),
            _ => {}
        }
        world.agent(AGENT);
        if let Self::Tickets | Self::Questions = self {
            // The tickets are written, and not built.
            world.set("limits.open_prs", "0");
            return site.file_prd();
        }
        if let Self::Restack = self {
            site.file_chain();
            world.set("stack.depth", "3").agent(&AGENT.replace("$SHIFTWORK_JOB.txt", "$SHIFTWORK_ITEM.txt"));
            clone(site, "first").settle();
            return site.merge();
        }
        site.file_item();
        if let Self::Land = self {
            clone(site, "first").tick();
            site.approve();
            world.set("merge.when", "approved").set("merge.method", "squash").set("checks", r#"["true"]"#);
        }
        if let Self::Respond | Self::CloseOut = self {
            clone(site, "first").tick();
            if let Self::Respond = self { site.review() } else { site.merge() }
        }
    }
}

fn clone<'w>(site: &Site<'w>, name: &str) -> Machine<'w> {
    let machine = site.world.machine(name);
    machine.write("shiftwork.toml", &site.settings);
    machine
}

fn leases(world: &World, prefixes: &[&str]) -> Vec<(String, Value)> {
    let names = world.git(&[&["for-each-ref", "--format=%(refname)"], prefixes].concat());
    let read = |name: &str| Some((name.into(), serde_json::from_str(&world.file(name, "lease.json")?).unwrap()));
    names.lines().filter_map(read).collect()
}

/// Stands for the wait of one TTL. The dead worker's own clone has to wait only for a lease that no file lock backs.
fn let_leases_expire(world: &World, successor: Successor) {
    let git = Machine::at(world, "clock", world.remote()).env("GIT_INDEX_FILE", world.path("index").to_str().unwrap());
    for (name, mut lease) in leases(world, &["refs/sdlc/tasks", "refs/sdlc/ops"]) {
        if lease["expires_at"].is_null() || (successor == Successor::Same && lease["holder"]["clone"].is_string()) {
            continue;
        }
        lease["expires_at"] = json!(Timestamp::now() - SignedDuration::from_mins(2));
        git.write("../lease.json", &lease.to_string());
        let blob = git.git(&["hash-object", "-w", "../lease.json"]);
        git.git(&["read-tree", &name]);
        git.git(&["update-index", "--cacheinfo", &format!("100644,{blob},lease.json")]);
        let tree = git.git(&["write-tree"]);
        let by = ["-c", "user.name=clock", "-c", "user.email=clock@example.invalid"];
        let commit = git.git(&[&by[..], &["commit-tree", "-p", &name, "-m", "heartbeat", &tree]].concat());
        git.git(&["update-ref", &name, &commit]);
    }
}

/// The refs, each lease's phase and failures, each line of each branch, and all that the site shows.
fn outcome(site: &Site<'_>) -> Vec<String> {
    let world = site.world;
    let mut lines: Vec<_> = world.git(&["for-each-ref", "--format=%(refname)"]).lines().map(String::from).collect();
    let branches = lines.iter().map(String::as_str).filter(|name| name.starts_with("refs/heads/"));
    let files = world.git(&["grep", "-e", "."].into_iter().chain(branches).collect::<Vec<_>>());
    lines.extend(files.lines().map(String::from));
    for (name, lease) in leases(world, &["refs/sdlc"]) {
        let failures = world.file(&name, "ledger.json").unwrap().matches("attempt_failed").count();
        lines.push(format!("{name} is {} with {} after {failures} failures", lease["phase"], lease["pr_number"]));
    }
    lines.push(format!("main has {} commits", world.git(&["rev-list", "--count", "main"])));
    lines.extend(site.describe());
    lines.iter().map(|line| ACCIDENTS.replace_all(line, "…").into()).collect()
}

struct FinalState {
    writes: Vec<String>,
    outcome: Vec<String>,
    runs: usize,
}

fn play(open: OpenSite, step: Step, (nth, point, successor): (usize, CrashPoint, Successor)) -> FinalState {
    let world = world();
    let mut site = open(&world);
    step.prepare(&mut site);
    let ran = trap::tick(&world, &clone(&site, "first"), &site.servers(), (nth, point));
    assert_eq!(ran.code, (nth == 0).then_some(0), "it dies if it is meant to, and not otherwise");
    let writes = trap::writes(&world);
    let successor_goes_on = || {
        let_leases_expire(&world, successor);
        clone(&site, if successor == Successor::Same { "first" } else { "second" }).sw(&["run", "--until-idle"])
    };
    let mut ran = successor_goes_on();
    if point == CrashPoint::Late {
        // A lease that lands late is live, and a close-out has to wait for that of its parent's roll-up.
        let waits_for_it = writes[nth - 1].contains("/roll-up/") && ran.stderr.contains("belongs to first");
        ran.exits(i32::from(waits_for_it));
        trap::land(&world);
        ran = successor_goes_on();
    }
    ran.exits(0);
    FinalState { writes, outcome: outcome(&site), runs: world.runs().len() }
}

/// `proof` is something that only the finished step leaves behind.
fn matrix(open: OpenSite, step: Step, proof: &str) {
    let clean = play(open, step, (0, CrashPoint::Before, Successor::Same));
    assert!(clean.outcome.iter().any(|line| line.contains(proof)), "{:#?}", clean.outcome);
    let mut cases = vec![];
    for (nth, write) in (1..).zip(&clean.writes) {
        for point in
            [CrashPoint::Before, CrashPoint::After].into_iter().chain(trap::is_push(write).then_some(CrashPoint::Late))
        {
            for successor in [Successor::Same, Successor::Another] {
                cases.push((format!("#{nth} {point:?} {successor:?}: {write}"), (nth, point, successor)));
            }
        }
    }
    match std::env::var("SHIFTWORK_CRASHES") {
        Ok(wanted) => cases.retain(|(name, _)| wanted == "all" || name.contains(&wanted)),
        Err(_) => {
            // The most is left undone, and unrecorded, between the last two writes.
            let undone = (clean.writes.len() - 1, CrashPoint::After, Successor::Another);
            // A late push to the base changes a task or a PRD under a successor that has just judged it.
            let last_to_base = clean.writes.iter().rposition(|write| write == "push refs/heads/main");
            let late = last_to_base.map(|at| (at + 1, CrashPoint::Late, Successor::Another));
            cases.retain(|(_, case)| *case == undone || Some(*case) == late);
        }
    }
    let mut failed = vec![];
    let mut paid_again = 0;
    for (name, case) in &cases {
        println!("=== {name}");
        let check = || {
            let crashed = play(open, step, *case);
            let only_in = |a: &FinalState, b: &FinalState| {
                Vec::from_iter(a.outcome.iter().filter(|it| !b.outcome.contains(it)).cloned())
            };
            let odd = only_in(&crashed, &clean);
            let missing = only_in(&clean, &crashed);
            assert!(crashed.outcome == clean.outcome, "{name}\nodd: {odd:#?}\nmissing: {missing:#?}");
            assert!(crashed.runs <= clean.runs + 1, "{name}: {} runs", crashed.runs);
            usize::from(crashed.runs > clean.runs)
        };
        catch_unwind(AssertUnwindSafe(check)).map_or_else(|_| failed.push(name), |again| paid_again += again);
    }
    if std::env::var_os("SHIFTWORK_CRASHES").is_some() {
        let test = std::thread::current();
        let writes = clean.writes.len();
        let cases = cases.len();
        let figures = format!("{writes} writes, {cases} crashes, {} failed, {paid_again} ran twice", failed.len());
        // Past the harness, which shows nothing of a test that passes.
        _ = writeln!(std::io::stderr(), "{}: {figures}", test.name().unwrap_or_default());
    }
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn p5_an_answer_that_comes_between_a_crash_and_the_takeover_is_heard() {
    let last_write =
        play(|world| Site::github(world), Step::Block, (0, CrashPoint::Before, Successor::Same)).writes.len();
    let world = world();
    let mut site = Site::github(&world);
    Step::Block.prepare(&mut site);
    trap::tick(&world, &clone(&site, "first"), &site.servers(), (last_write, CrashPoint::Before));
    site.hub().member().comment(2, "Blue.");
    world.agent("grep -q Blue. \"$prompt\" && test -f implement.txt");
    let_leases_expire(&world, Successor::Another);
    clone(&site, "second").settle().says("TASK-WORK-COMPLETE: gh-2");
}

/// One case of the matrix: another clone goes on after a crash at the last write that holds each of `writes`.
fn recovers(open: OpenSite, step: Step, point: CrashPoint, writes: &[&str]) {
    let clean = play(open, step, (0, CrashPoint::Before, Successor::Same));
    for write in writes {
        let nth = 1 + clean.writes.iter().rposition(|known| known.contains(write)).unwrap();
        assert_eq!(play(open, step, (nth, point, Successor::Another)).outcome, clean.outcome, "{write}");
    }
}

#[test]
fn p5_a_prd_lists_its_tickets_once_and_keeps_one_label() {
    let writes = ["PATCH /api/v3/repos/acme/web/issues/1", "POST /api/v3/repos/acme/web/issues/1/labels"];
    recovers(|world| Site::github(world), Step::Tickets, CrashPoint::After, &writes);
}

#[test]
fn p5_a_prd_with_questions_keeps_one_label() {
    recovers(|world| Site::github(world), Step::Questions, CrashPoint::Before, &["labels/prd-in-review"]);
}

#[test]
fn p5_a_roll_up_leaves_no_lease_behind() {
    recovers(|world| Site::files(world), Step::CloseOut, CrashPoint::Before, &["ops/roll-up"]);
}

#[test]
fn p5_a_reply_that_lands_late_is_not_posted_again() {
    recovers(|world| Site::files(world), Step::Respond, CrashPoint::Late, &["sdlc/reviews"]);
}

macro_rules! matrix {
    ($($site:ident { $($test:ident: $step:ident leaves $proof:literal,)* })*) => {
        $(mod $site {
            $(#[test]
            fn $test() {
                super::matrix(|world| super::Site::$site(world), super::Step::$step, $proof);
            })*
        })*
    };
}

matrix! {
    files {
        work: Work leaves "is \"awaiting-review\" with 1",
        block: Block leaves "is \"blocked\"",
        respond: Respond leaves "task/T-2:respond.txt:done",
        close_out: CloseOut leaves "T-1.md:status: closed/done",
        restack: Restack leaves "task/T-2:tasks/T-1.md:status: closed/done",
        land: Land leaves "main:implement.txt:done",
        tickets: Tickets leaves "status: ticketed",
        questions: Questions leaves "Who may export?",
    }
    github {
        work: Work leaves "is \"awaiting-review\" with 3",
        block: Block leaves "Which colour?",
        respond: Respond leaves "task/gh-2:respond.txt:done",
        close_out: CloseOut leaves "\"Parent\", body: \"\", labels: [\"status:done\"]",
        restack: Restack leaves "branch: \"task/gh-2\", base: \"main\"",
        land: Land leaves "main:implement.txt:done",
        tickets: Tickets leaves "prd-ticketed",
        questions: Questions leaves "Who may export?",
    }
    gitlab {
        work: Work leaves "is \"awaiting-review\" with 1",
        block: Block leaves "Which colour?",
        respond: Respond leaves "task/gl-2:respond.txt:done",
        close_out: CloseOut leaves "\"Parent\", state: \"closed\", labels: [\"status:done\"]",
        restack: Restack leaves "source_branch: \"task/gl-2\", target_branch: \"main\"",
        land: Land leaves "main:implement.txt:done",
        tickets: Tickets leaves "prd-ticketed",
        questions: Questions leaves "Who may export?",
    }
    jira {
        work: Work leaves "Code Review",
        block: Block leaves "Which colour?",
        close_out: CloseOut leaves "Parent closed Done",
        tickets_from_notion: Tickets leaves "PRD Ticketed",
        questions_in_notion: Questions leaves "Who may export?",
    }
    linear {
        work: Work leaves "/acme/web/pull/1",
        block: Block leaves "Which colour?",
        close_out: CloseOut leaves "ENG-1 Done",
        tickets: Tickets leaves "prd-ticketed",
        questions: Questions leaves "Who may export?",
    }
    confluence {
        tickets: Tickets leaves "PRD ticketed",
        questions: Questions leaves "Who may export?",
    }
}
