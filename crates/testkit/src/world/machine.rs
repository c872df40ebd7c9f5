//! One clone, and the commands that are run in it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{World, wait_until};

#[derive(Clone)]
pub struct Machine<'w> {
    world: &'w World,
    pub name: String,
    pub dir: PathBuf,
    variables: Vec<(String, String)>,
}

pub(super) fn variable(key: &str) -> String {
    format!("SHIFTWORK__{}", key.to_uppercase().replace('.', "__"))
}

impl<'w> Machine<'w> {
    pub fn at(world: &'w World, name: &str, dir: PathBuf) -> Self {
        Self { world, name: name.into(), dir, variables: vec![] }
    }

    pub fn introduce(&self) {
        self.git(&["config", "user.name", &self.name]);
        self.git(&["config", "user.email", &format!("{}@example.invalid", self.name)]);
    }

    /// The same clone, with one more variable.
    #[must_use]
    pub fn env(&self, name: &str, value: &str) -> Self {
        Self { variables: [&self.variables[..], &[(name.into(), value.into())]].concat(), ..self.clone() }
    }

    /// The same clone, with one more config value.
    #[must_use]
    pub fn with(&self, key: &str, value: &str) -> Self {
        self.env(&variable(key), value)
    }

    /// The same clone, from another folder.
    #[must_use]
    pub fn inside(&self, dir: impl AsRef<Path>) -> Self {
        Self { dir: self.dir.join(dir), ..self.clone() }
    }

    pub fn worktree(&self, id: &str) -> PathBuf {
        self.dir.join(".sdlc/worktrees").join(id)
    }

    /// Nothing of the real home, git config or environment reaches it, bar `PATH`.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let world = self.world;
        let mut command = Command::new(program);
        command.current_dir(&self.dir).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", world.path("home"));
        command
            .env("TMPDIR", world.path("tmp"))
            .env("WORLD", world.path(""))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TZ", "UTC");
        command.env(variable("lease.owner"), &self.name).envs(&*world.variables.lock()).envs(self.variables.clone());
        command
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let output = self.program("git").args(args).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn commit(&self, path: &str, text: &str) {
        self.write(path, text);
        self.git(&["add", "--", path]);
        self.git(&["commit", "--quiet", "-m", &format!("Write {path}")]);
    }

    /// Starts `shiftwork`.
    pub fn spawn(&self, args: &[&str]) -> Running {
        let mut command = self.program(&self.world.binary);
        if !self.variables.iter().any(|(name, _)| name == "PATH") && !self.world.variables.lock().contains_key("PATH") {
            command.env("PATH", format!("{}:{}", self.world.path("bin").display(), std::env::var("PATH").unwrap()));
        }
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(self.world.path("tmp")).unwrap());
        let stream = |file: &NamedTempFile| File::options().append(true).open(file.path()).unwrap();
        let child = command.args(args).stdout(stream(&stdout)).stderr(stream(&stderr)).spawn().unwrap();
        Running { child, stdout, stderr, line: format!("{}$ shiftwork {}", self.name, args.join(" ")) }
    }

    /// Runs `shiftwork`, whatever comes of it.
    pub fn sw(&self, args: &[&str]) -> Ran {
        self.spawn(args).wait()
    }

    /// Runs `shiftwork`, which must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Ran {
        self.sw(args).exits(0)
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.ok(&[args, &["--json"]].concat()).json()
    }

    #[track_caller]
    pub fn tick(&self) -> Ran {
        self.ok(&["run", "--once"])
    }

    #[track_caller]
    pub fn settle(&self) -> Ran {
        self.ok(&["run", "--until-idle"])
    }

    #[track_caller]
    pub fn verdict(&self, id: &str) -> String {
        self.json(&["why", id])["verdict"].as_str().unwrap().into()
    }
}

/// Killed when dropped, so that a failing test leaves nothing behind.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    line: String,
}

impl Running {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// What it has printed so far, on both streams.
    pub fn output(&self) -> String {
        [&self.stdout, &self.stderr].map(|file| fs::read_to_string(file.path()).unwrap()).concat()
    }

    pub fn wait(mut self) -> Ran {
        let (line, mut status) = (self.line.clone(), None);
        wait_until(&format!("`{line}` ends"), || {
            status = self.child.try_wait().unwrap();
            status.is_some()
        });
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|file| fs::read_to_string(file.path()).unwrap());
        // The test harness shows this if the test fails.
        println!("{line}\n{stderr}{stdout}");
        Ran { code: status.and_then(|status| status.code()), stdout, stderr }
    }

    pub fn stop(self, signal: Signal) -> Ran {
        self.signal(signal);
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            println!("{} (still running)\n{}", self.line, self.output());
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}

#[derive(Debug, Clone)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stderr, self.stdout);
        self
    }

    pub fn last_line(&self) -> &str {
        self.stdout.lines().next_back().unwrap_or_default()
    }

    /// The last line of stdout starts with `start`.
    #[track_caller]
    pub fn marks(self, start: &str) -> Self {
        assert!(self.last_line().starts_with(start), "expected `{start}`, got `{}`\n{}", self.last_line(), self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "expected `{text}` in:\n{}{}",
            self.stderr,
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}
