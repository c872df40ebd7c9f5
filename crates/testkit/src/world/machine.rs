//! One clone, and the commands that are run in it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{Ran, Running, World};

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

    pub fn set_git_identity(&self) {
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
        command.args(args);
        Running::start(command, &self.world.path("tmp"), format!("{}$ shiftwork {}", self.name, args.join(" ")))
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
