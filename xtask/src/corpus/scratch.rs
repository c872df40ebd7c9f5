//! A package as a fresh repository, with a home folder and a remote of its own.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::at;
use super::package::{Package, data};
use crate::{Result, install, micromamba, printed};

const PRELUDE: &str = include_str!("../../corpus/prelude.sh");
const GIT_CONFIG: &str = "[user]\nname = Corpus\nemail = corpus@example.invalid\n[init]\ndefaultBranch = main\n";
const ERROR_LINES: usize = 20;

pub struct Scratch {
    dir: TempDir,
    tools: PathBuf,
    toolchains: Vec<PathBuf>,
    path: OsString,
}

impl Scratch {
    /// Makes the base commit. With `SHIFTWORK_KEEP` set, the folder stays afterwards.
    pub fn new(package: &Package) -> Result<Self> {
        // Rustup's own programs would look for the toolchain in the scratch home.
        let mut toolchains = vec![PathBuf::from(printed("rustc --print sysroot")?)];
        if !package.conda.is_empty() {
            toolchains.push(micromamba(&package.conda.iter().map(String::as_str).collect::<Vec<_>>())?);
        }
        let tools = install(&["corpus-", &package.package], |dir| fetch(package, dir, &toolchains))?;
        toolchains.insert(0, tools.clone());

        let mut dir = TempDir::with_prefix("shiftwork-corpus-").map_err(at(&env::temp_dir()))?;
        if env::var_os("SHIFTWORK_KEEP").is_some() {
            dir.disable_cleanup(true);
            eprintln!("{} is in {}", package.package, dir.path().display());
        }
        let scratch = Self { dir, tools, path: path_with(&toolchains)?, toolchains };
        for folder in [scratch.join("repo"), scratch.join("home"), scratch.join("agent"), scratch.go_cache()] {
            fs::create_dir_all(&folder).map_err(at(&folder))?;
        }
        scratch.write("home/.gitconfig", GIT_CONFIG)?;
        scratch.script(r#"cp -R "$CORPUS_TOOLS/source/." ."#)?;
        scratch.script(&package.base)?;
        scratch.script("git init --quiet; git add --all; git commit --quiet --message 'Import the package'")?;
        Ok(scratch)
    }

    /// Gives each case a patch for the agent and a task, and pushes the tasks with Shiftwork's config.
    pub fn queue(&self, package: &Package) -> Result {
        for case in &package.cases {
            self.script(&case.change)?;
            if let Some(cheat) = &case.cheat {
                self.script(cheat)?;
            }
            let patch = self.script("git add --all; git diff --cached --binary --no-renames")?;
            self.write(&format!("agent/{}.patch", package.id(case)), &patch)?;
            self.reset()?;
        }
        let mut config = self.config(package, "agent.sh")?;
        config["limits"]["open_prs"] = json!(package.cases.len() + 1);
        self.push(package.cases.iter().map(|case| (package.id(case), String::new())), &config)
    }

    /// Each task is an id, and further lines of its frontmatter.
    pub fn push(&self, tasks: impl Iterator<Item = (String, String)>, config: &Value) -> Result {
        self.script("mkdir tasks")?;
        for (id, more) in tasks {
            let text = format!("---\nid: {id}\nstatus: ready\n{more}---\n# Make a change\n");
            self.write(&format!("repo/tasks/{id}.md"), &text)?;
        }
        let config = toml::to_string(config).map_err(|error| format!("cannot write shiftwork.toml: {error}"))?;
        self.write("repo/shiftwork.toml", &config)?;
        self.script(
            "git add --all; git commit --quiet --message 'Set up Shiftwork'
             git init --quiet --bare ../remote.git
             git remote add origin \"$(cd ../remote.git; pwd)\"
             git push --quiet --set-upstream origin main",
        )
        .map(drop)
    }

    /// `script` is the agent, in `xtask/corpus`.
    pub fn config(&self, package: &Package, script: &str) -> Result<Value> {
        let agent = self.join("agent/agent.sh");
        fs::copy(data(script), &agent).map_err(at(&agent))?;
        let mut read = self.toolchains.clone();
        read.push(self.join("agent"));
        Ok(json!({
            "tracker": "files",
            "forge": "local",
            "checks": package.checks,
            "hooks": { "setup": package.setup },
            "agent": { "kind": "command", "command": [agent], "pass_env": ["CORPUS_TOOLS", "GOCACHE"] },
            "sandbox": { "read": read, "write": [self.go_cache()] },
        }))
    }

    pub fn reset(&self) -> Result {
        self.script("git reset --quiet --hard; git clean --quiet --force -d").map(drop)
    }

    pub fn script(&self, script: &str) -> Result<String> {
        self.output("sh", &["-c", &format!("{PRELUDE}\n{script}")])
    }

    /// Runs `program` in the repository, with none of the user's settings, and returns its stdout.
    pub fn output(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Result<String> {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.join("repo")).env_clear();
        command.env("PATH", &self.path).env("HOME", self.join("home")).env("GIT_CONFIG_NOSYSTEM", "1");
        output(command.env("CORPUS_TOOLS", &self.tools).env("GOCACHE", self.go_cache()))
    }

    /// It outlives the run, because Go's standard library takes longer to build than all cases take to test.
    fn go_cache(&self) -> PathBuf {
        self.tools.join("go-cache")
    }

    fn join(&self, path: &str) -> PathBuf {
        self.dir.path().join(path)
    }

    fn write(&self, path: &str, text: &str) -> Result {
        let path = self.join(path);
        fs::write(&path, text).map_err(at(&path))
    }
}

/// Runs with the user's own settings, which say where the registries are.
fn fetch(package: &Package, dir: &Path, toolchains: &[PathBuf]) -> Result {
    eprintln!("Fetching {}", package.package);
    if dir.exists() {
        fs::remove_dir_all(dir).map_err(at(dir))?;
    }
    fs::create_dir_all(dir).map_err(at(dir))?;
    output(Command::new("sh").args(["-ec", &package.fetch]).current_dir(dir).env("PATH", path_with(toolchains)?))
        .map(drop)
        .map_err(|error| format!("cannot fetch {}: {error}", package.package))
}

fn path_with(toolchains: &[PathBuf]) -> Result<OsString> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    env::join_paths(toolchains.iter().map(|dir| dir.join("bin")).chain(env::split_paths(&inherited)))
        .map_err(|error| format!("cannot put the tools on PATH: {error}"))
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output().map_err(|error| format!("cannot run {program}: {error}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    if output.status.success() {
        return Ok(stdout.into_owned());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = stdout.lines().chain(stderr.lines()).collect();
    let tail = lines[lines.len().saturating_sub(ERROR_LINES)..].join("\n    ");
    Err(format!("{program} ended with {}\n    {tail}", output.status))
}
