//! A scenario: a remote, the machines that clone it, a scripted agent, and the real binary.

mod machine;
mod running;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;

pub use machine::Machine;
pub use running::{Ran, Running};

/// Generous, because a machine under load is no failure. Landing a stack on Gitea alone takes over a minute.
const PATIENCE: Duration = Duration::from_secs(300);

/// Writes down each run and its prompt, and then behaves as the scenario says.
const AGENT: &str = r#"
prompt=$(mktemp "$WORLD/prompts/XXXXXX")
cat >"$prompt"
echo "$SHIFTWORK_JOB $SHIFTWORK_ITEM $prompt" >>"$WORLD/runs"
result() { printf '%s' "$1" >"$SHIFTWORK_RESULT"; }
signal() { : >"$WORLD/signals/$1"; }
await() { while [ ! -e "$WORLD/signals/$1" ]; do sleep 0.05; done; }
hold() { exec 9>>"$WORLD/held"; perl -e 'open F, ">>&=9"; flock F, 1'; }
. "$WORLD/behaviour.sh"
"#;

/// Adds a line to a file of the item's own.
pub const DILIGENT: &str = r#"echo "$SHIFTWORK_JOB" >>"$SHIFTWORK_ITEM.txt""#;

pub struct World {
    root: TempDir,
    binary: PathBuf,
    variables: Mutex<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentRun {
    pub job: String,
    pub item: String,
    pub prompt: String,
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(30));
    }
}

pub fn write_script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

impl World {
    /// A bare remote whose `main` has one commit, and a [`DILIGENT`] agent.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let world = Self { root: tempfile::tempdir().unwrap(), binary: binary.into(), variables: Mutex::default() };
        ["home", "prompts", "signals", "bin", "tmp"].iter().for_each(|dir| fs::create_dir(world.path(dir)).unwrap());
        fs::write(world.path("agent.sh"), AGENT).unwrap();
        world.agent(DILIGENT).set("agent.command", &format!("[\"sh\", {:?}]", world.path("agent.sh")));
        world.set("daemon.keep_awake", "false");
        // The sandbox is on, as it is for users, and the scenario's own files are let in.
        world.set("sandbox.write", &format!("[{:?}]", world.path(""))).set("agent.pass_env", "[\"WORLD\"]");
        let outside = Machine::at(&world, "nobody", world.path(""));
        outside.git(&["init", "--quiet", "--bare", "--initial-branch=main", "remote.git"]);
        outside.git(&["init", "--quiet", "--initial-branch=main", "person"]);
        let person = world.person();
        person.set_git_identity();
        person.git(&["remote", "add", "origin", &world.remote().to_string_lossy()]);
        person.commit("README.md", "A project.\n");
        person.git(&["push", "--quiet", "--set-upstream", "origin", "main"]);
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub fn remote(&self) -> PathBuf {
        self.path("remote.git")
    }

    /// The clone in which people write tasks and code.
    pub fn person(&self) -> Machine<'_> {
        Machine::at(self, "person", self.path("person"))
    }

    /// A clone of the remote, made at its first mention. Its leases carry `name` as their owner.
    pub fn machine(&self, name: &str) -> Machine<'_> {
        self.machine_of(name, &self.remote().to_string_lossy())
    }

    /// The same, of another remote.
    pub fn machine_of(&self, name: &str, url: &str) -> Machine<'_> {
        let machine = Machine::at(self, name, self.path(name));
        if !machine.dir.exists() {
            Machine::at(self, name, self.path("")).git(&["clone", "--quiet", url, name]);
            machine.set_git_identity();
        }
        machine
    }

    /// Sets a variable for every later command.
    pub fn env(&self, name: &str, value: &str) -> &Self {
        self.variables.lock().insert(name.into(), value.into());
        self
    }

    /// Sets a config key for every machine. Lists are spelled as in TOML.
    pub fn set(&self, key: &str, value: &str) -> &Self {
        self.env(&machine::variable(key), value)
    }

    pub fn unset(&self, key: &str) -> &Self {
        self.variables.lock().remove(&machine::variable(key));
        self
    }

    /// What the agent does from now on, in `sh`. It has `$prompt` (a file), `result JSON`, `signal NAME`, `await NAME`
    /// and `hold`.
    pub fn agent(&self, script: &str) -> &Self {
        fs::write(self.path("behaviour.new"), script).unwrap();
        fs::rename(self.path("behaviour.new"), self.path("behaviour.sh")).unwrap();
        self
    }

    pub fn signal(&self, name: &str) {
        fs::write(self.path("signals").join(name), "").unwrap();
    }

    pub fn await_signal(&self, name: &str) {
        wait_until(&format!("the agent signals {name}"), || self.path("signals").join(name).exists());
    }

    /// Whether an agent that called `hold`, or any process that it started after that, still lives. Their ids would mean
    /// nothing outside of their sandbox.
    pub fn is_held(&self) -> bool {
        fs::File::open(self.path("held")).unwrap().try_lock().is_err()
    }

    pub fn runs(&self) -> Vec<AgentRun> {
        let run = |line: &str| {
            let (job, rest) = line.split_once(' ').unwrap();
            let (item, prompt) = rest.rsplit_once(' ').unwrap();
            AgentRun { job: job.into(), item: item.into(), prompt: fs::read_to_string(prompt).unwrap() }
        };
        self.read("runs").lines().map(run).collect()
    }

    /// Each run as `job item`.
    pub fn jobs(&self) -> Vec<String> {
        self.runs().iter().map(|run| format!("{} {}", run.job, run.item)).collect()
    }

    pub fn last_prompt(&self) -> String {
        self.runs().pop().expect("an agent has run").prompt
    }

    /// A file of the scenario's own, or nothing if it does not exist.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// A person pushes these files to `main` in one commit.
    pub fn push_files<P: AsRef<str>, T: AsRef<str>>(&self, files: impl IntoIterator<Item = (P, T)>) -> &Self {
        self.push_to("main", files)
    }

    pub fn push_to<P: AsRef<str>, T: AsRef<str>>(
        &self,
        branch: &str,
        files: impl IntoIterator<Item = (P, T)>,
    ) -> &Self {
        let person = self.person();
        person.git(&["fetch", "--quiet", "--prune", "origin"]);
        let start = if self.tip(&format!("refs/heads/{branch}")).is_some() { branch } else { "main" };
        person.git(&["checkout", "--quiet", "-B", branch, &format!("origin/{start}")]);
        files.into_iter().for_each(|(path, text)| person.write(path.as_ref(), text.as_ref()));
        person.git(&["add", "--all"]);
        person.git(&["commit", "--quiet", "--allow-empty", "-m", "A change by a person"]);
        person.git(&["push", "--quiet", "origin", branch]);
        self
    }

    /// Writes or rewrites a task file with these lines of frontmatter.
    pub fn task(&self, id: &str, frontmatter: &str) -> &Self {
        self.push_files([task_file(id, frontmatter)])
    }

    pub fn ready(&self, id: &str) -> &Self {
        self.task(id, "status: ready")
    }

    /// Runs git in the remote.
    pub fn git(&self, args: &[&str]) -> String {
        Machine::at(self, "remote", self.remote()).git(args)
    }

    pub fn tip(&self, name: &str) -> Option<String> {
        Some(self.git(&["for-each-ref", "--format=%(objectname)", name])).filter(|tip| !tip.is_empty())
    }

    /// Every ref of the remote with its commit, to show that nothing was written.
    pub fn refs(&self) -> String {
        self.git(&["for-each-ref"])
    }

    /// A file on the remote, or `None` if the ref or the file does not exist.
    pub fn file(&self, reference: &str, path: &str) -> Option<String> {
        let output = Machine::at(self, "remote", self.remote())
            .program("git")
            .args(["show", &format!("{reference}:{path}")])
            .output()
            .unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn lease_ref(&self, id: &str) -> String {
        let live = format!("refs/sdlc/tasks/{id}");
        if self.tip(&live).is_some() { live } else { format!("refs/sdlc/archive/tasks/{id}") }
    }

    /// The phase of the item's lease, `archived`, or `none`.
    pub fn phase(&self, id: &str) -> String {
        match self.lease(id) {
            Value::Null => "none".into(),
            lease if lease["archived_at"].is_string() => "archived".into(),
            lease => lease["phase"].as_str().unwrap().into(),
        }
    }

    /// The item's `lease.json`, live or else archived.
    pub fn lease(&self, id: &str) -> Value {
        self.file(&self.lease_ref(id), "lease.json").map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
    }

    /// The entries of one kind in the item's ledger.
    pub fn ledger(&self, id: &str, kind: &str) -> Vec<Value> {
        let ledger: Value = serde_json::from_str(&self.file(&self.lease_ref(id), "ledger.json").unwrap()).unwrap();
        ledger["entries"].as_array().unwrap().iter().filter(|entry| entry["kind"] == kind).cloned().collect()
    }

    /// Each commit of the item's lease as `action phase`, oldest first, heartbeats aside.
    pub fn lease_history(&self, id: &str) -> Vec<String> {
        let log = self.git(&["log", "--first-parent", "--reverse", "--format=%s", &self.lease_ref(id)]);
        let changes = log.lines().filter(|line| !line.starts_with("heartbeat"));
        changes.map(|line| line.replace(&format!(": {id}"), "")).collect()
    }

    /// From now on, every git command that the binary runs is a line of [`World::git_calls`].
    pub fn spy_on_git(&self) {
        let spy = "echo \"$*\" >>\"$WORLD/git-calls\"\nPATH=${PATH#*:} exec git \"$@\"";
        write_script(&self.path("bin/git"), spy);
    }

    /// The calls since the last time of asking that talk to a remote.
    pub fn git_calls(&self) -> Vec<String> {
        let calls = self.read("git-calls");
        let _ = fs::remove_file(self.path("git-calls"));
        let verb =
            |call: &str| call.split(' ').find(|word| ["fetch", "push", "ls-remote"].contains(word)).map(String::from);
        calls.lines().filter_map(verb).collect()
    }
}

/// The path and the text of a task file.
pub fn task_file(id: &str, frontmatter: &str) -> (String, String) {
    (format!("tasks/{id}.md"), format!("---\nid: {id}\n{frontmatter}\n---\n# Do {id}\n\nWhat {id} asks for.\n"))
}
