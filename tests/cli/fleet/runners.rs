//! A generated job's own shell lines, run with nothing but what its runner would give them.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use shiftwork_testkit::world::{Machine, World, wait_until, write_script};

use super::{
    ACTIONS, ADDRESS, GITLAB_ADDRESS, GITLAB_CI, KUBERNETES, ODD_ADDRESS, document, files, hosted, set_up, world,
};
use crate::board::get;
use crate::support::binary_folder;

const TOKEN: &str = "the-forge-token";
/// Does half of the work and waits. Whoever finds that half finishes it.
const TWO_HALVES: &str = "[ ! -e work.txt ] || { echo second >>work.txt; exit; }
echo first >work.txt; signal halfway; await never";

fn script(machine: &Machine<'_>, scheduler: &str, job: &str) -> String {
    let document = document(machine, scheduler, job);
    let script = match (scheduler, job) {
        (ACTIONS, _) => &document["jobs"]["work"]["steps"].as_array().unwrap().last().unwrap()["run"],
        (GITLAB_CI, _) => &document[format!("lisa-auto-tools-web-{job}")]["script"][0],
        (_, "service") => &document["spec"]["template"]["spec"]["containers"][0]["args"][2],
        _ => &document["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["args"][2],
    };
    script.as_str().unwrap().into()
}

/// A project with one ready task, whose committed config is all that a runner knows.
fn project<'w>(world: &'w World, ttl: &str) -> Machine<'w> {
    let agent = ["env", &format!("WORLD={}", world.path("").display()), "sh", world.path("agent.sh").to_str().unwrap()]
        .map(String::from);
    hosted(
        world.ready("T-1"),
        ADDRESS,
        &format!(
            "agent.command = {agent:?}\nsandbox.write = [{:?}]\nlease.ttl = '{ttl}'\nlease.owner = 'all'",
            world.path("")
        ),
    )
}

struct Runner(Child);

impl Runner {
    /// Its whole disk is the folder `name`.
    fn start(world: &World, name: &str, script: &str) -> Self {
        let disk = world.path(name);
        fs::create_dir(&disk).unwrap();
        fs::copy(world.path("home/.gitconfig"), disk.join(".gitconfig")).unwrap();
        let path = format!("{}:{}:{}", world.path("bin").display(), binary_folder(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(&disk).env_clear().env("HOME", &disk).env("TMPDIR", &disk);
        shell.envs([("PATH", &*path), ("GH_TOKEN", TOKEN), ("SHIFTWORK__LEASE__OWNER", name)]);
        let clone_address = format!("https://gitlab-ci-token:{TOKEN}@gitlab.invalid/acme/tools/web.git");
        shell.envs([("GITLAB_TOKEN", TOKEN), ("CI_JOB_TOKEN", TOKEN), ("CI_JOB_ID", "7")]);
        if script.contains("CI_JOB_ID") {
            shell.env("CI_REPOSITORY_URL", clone_address);
        }
        let log = fs::File::create(world.path(&format!("{name}.log"))).unwrap();
        shell.env("GIT_CONFIG_NOSYSTEM", "1").stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        Self(shell.process_group(0).spawn().unwrap())
    }

    fn wait(&mut self) -> ExitStatus {
        wait_until("the job ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }

    /// Runs a job to its end, and gives what it printed.
    #[track_caller]
    fn succeeds(world: &World, name: &str, script: &str) -> String {
        let status = Self::start(world, name, script).wait();
        let log = world.read(&format!("{name}.log"));
        assert!(status.success(), "{log}");
        log
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
            let _ = self.0.wait();
        }
    }
}

fn work_survives(scheduler: &str, ttl: &str, end: impl FnOnce(&World, Runner)) {
    let world = world();
    let a = project(world.agent(TWO_HALVES), ttl);
    set_up(&a, scheduler, &[]).exits(0);
    let script = script(&a, scheduler, "intake-tickets");
    let first = Runner::start(&world, "first", &script);
    world.await_signal("halfway");
    assert_eq!(world.lease("T-1")["owner"], "first");
    end(&world, first);
    wait_until("the runner's disk is gone", || fs::remove_dir_all(world.path("first")).is_ok());

    wait_until("the lease is free", || !world.person().ok(&["lease", "list"]).stdout.contains("held by"));
    let log = Runner::succeeds(&world, "second", &script);
    assert_eq!(world.file("task/T-1", "work.txt").as_deref(), Some("first\nsecond\n"), "{log}");
    assert_eq!((world.phase("T-1"), world.runs().len()), ("awaiting-review".into(), 2));
}

#[test]
fn work_survives_a_runner_that_vanishes_with_its_disk() {
    work_survives(ACTIONS, "3s", |world, runner| {
        let saved = |line: &str| world.file(line.split('\t').next_back().unwrap(), "work.txt").is_some();
        wait_until("a checkpoint is pushed", || world.refs().lines().any(saved));
        drop(runner);
    });
}

#[test]
fn a_runner_that_is_asked_to_stop_saves_its_work_and_hands_the_lease_back() {
    for (scheduler, signal) in [(ACTIONS, Signal::INT), (KUBERNETES, Signal::TERM)] {
        work_survives(scheduler, "1h", |_, mut runner| {
            kill_process(Pid::from_child(&runner.0), signal).unwrap();
            runner.wait();
        });
    }
}

const ASK_GIT: &str = r"printf 'url=https://%s/x\n' $host | GIT_TERMINAL_PROMPT=0 git credential fill";

#[test]
fn the_agent_finds_no_token_in_its_environment_or_on_the_disk() {
    let world = world();
    let looks = format!("host=github.invalid; {{ env; {ASK_GIT}; cat \"$SHIFTWORK_ROOT/.git/config\"; }} >found.txt");
    let a = project(world.agent(&looks), "1h");
    set_up(&a, ACTIONS, &[]).exits(0);
    Runner::succeeds(&world, "runner", &script(&a, ACTIONS, "intake-tickets"));
    let found = world.file("task/T-1", "found.txt").unwrap();
    assert!(found.contains("[credential"), "{found}");
    assert!(!found.contains(TOKEN), "{found}");
}

#[test]
fn an_odd_address_stays_text_and_only_its_host_gets_the_token() {
    for (scheduler, job, more) in [(ACTIONS, "intake-tickets", &[][..]), (KUBERNETES, "service", &["--service"])] {
        let world = world();
        let a = hosted(&world, ODD_ADDRESS, "");
        set_up(&a, scheduler, more).exits(0);
        let written = format!("{:?}", files(&a, scheduler));
        assert!(["${{ github.sha", "$(touch", "$$"].iter().all(|expanded| !written.contains(expanded)), "{written}");
        let reports =
            format!("git config remote.origin.url; for host in other.invalid github.invalid; do {ASK_GIT}; done");
        write_script(&world.path("bin/shiftwork"), &reports);
        let log = Runner::succeeds(&world, "runner", &script(&a, scheduler, job));
        assert!(log.lines().any(|line| line == ODD_ADDRESS), "{log}");
        assert!(log.contains(&format!("host=github.invalid\nusername=x-access-token\npassword={TOKEN}\n")), "{log}");
        assert_eq!(log.matches(TOKEN).count(), 1, "{log}");
    }
}

#[test]
fn any_clone_sees_how_a_runner_fared_and_an_idle_one_pushes_only_news() {
    let world = world();
    let a = hosted(&world, ADDRESS, "");
    set_up(&a, KUBERNETES, &[]).exits(0);
    let script = script(&a, KUBERNETES, "intake-tickets");
    a.ok(&["automation-status", "--scheduler", KUBERNETES]).says("waiting");
    Runner::succeeds(&world, "first", &script);
    let refs = world.refs();
    Runner::succeeds(&world, "second", &script);
    assert_eq!(world.refs(), refs);
    a.ok(&["automation-status", "--scheduler", KUBERNETES]).says("idle");
    world.push_files([("shiftwork.toml", "base = 'gone'")]);
    assert!(!Runner::start(&world, "third", &script).wait().success());
    a.sw(&["automation-status", "--scheduler", KUBERNETES]).exits(1).says("failing").says("no branch `gone`");
}

#[test]
fn a_worker_of_the_deployment_answers_its_probe_and_works_the_queue() {
    let world = world();
    let a = project(&world, "1h");
    set_up(&a, KUBERNETES, &["--service"]).exits(0).says("will not get these: agent.command");
    let script = script(&a, KUBERNETES, "service").replace("0.0.0.0:8080", "127.0.0.1:0");
    assert!(script.contains("--listen 127.0.0.1:0"), "{script}");
    let mut worker = Runner::start(&world, "pod", &script);
    wait_until("the item is in review", || world.phase("T-1") == "awaiting-review");
    let url =
        Regex::new(r"http://127\.0\.0\.1:\d+/").unwrap().find(&world.read("pod.log")).unwrap().as_str().to_owned();
    assert_eq!(get(&url, "healthz", Some("pod.internal")).0, 200);
    kill_process(Pid::from_child(&worker.0), Signal::TERM).unwrap();
    assert!(worker.wait().success());
}

#[test]
fn a_scheduled_pipeline_works_the_queue_and_even_an_unconfined_agent_gets_none_of_its_tokens() {
    let world = world();
    let a = project(world.agent(r#"env | grep -c the-forge- >found.txt; true"#), "1h");
    a.git(&["config", "--global", "--add", &format!("url.{}.insteadOf", world.remote().display()), GITLAB_ADDRESS]);
    a.git(&["remote", "set-url", "origin", GITLAB_ADDRESS]);
    set_up(&a, GITLAB_CI, &[]).exits(0);
    let unconfined = format!("export SHIFTWORK__SANDBOX__MODE=off\n{}", script(&a, GITLAB_CI, "intake-tickets"));
    Runner::succeeds(&world, "runner", &unconfined);
    assert_eq!(world.file("task/T-1", "found.txt").as_deref(), Some("0\n"));
    assert_eq!(world.phase("T-1"), "awaiting-review");
}
