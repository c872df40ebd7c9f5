//! Running commands in the demo's clones, and showing them as a terminal would.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};

use serde_json::Value;
use shiftwork_core::text::shell_word;
use shiftwork_core::{Error, Result};
use shiftwork_git::Git;

use super::YOU;
use crate::context::{Context, own_binary};

pub struct DemoRunner<'a> {
    pub context: &'a Context,
    pub root: PathBuf,
    pub real_agent: bool,
}

impl DemoRunner<'_> {
    pub fn git(&self, args: &[&str]) -> Result<()> {
        Git::new(&self.root.join(YOU), args).run()
    }

    pub fn heading(&self, text: &str) {
        self.context.ui.say(&format!("\n== {text}"));
    }

    /// The user's own settings must not point the demo at anything real.
    fn command(&self, clone: &str, args: &[&str]) -> Result<Command> {
        let mut command = Command::new(own_binary()?);
        command.current_dir(self.root.join(clone)).args(args).stdin(Stdio::null());
        for name in self.context.variables.keys().filter(|name| name.starts_with("SHIFTWORK_")) {
            command.env_remove(name);
        }
        command.env("SHIFTWORK__LEASE__OWNER", clone);
        if !self.real_agent {
            // The stand-in is our own script, and the demo should run on any machine.
            command.env("SHIFTWORK__SANDBOX__MODE", "off");
        }
        Ok(command)
    }

    pub fn start(&self, clone: &str, args: &[&str], variables: &[(&str, &str)]) -> Result<(Child, JoinHandle<()>)> {
        let words: Vec<_> =
            args.iter().map(|arg| if arg.contains(' ') { shell_word(arg) } else { (*arg).to_owned() }).collect();
        self.context.ui.say(&format!("{clone}$ shiftwork {}", words.join(" ")));
        let mut command = self.command(clone, args)?;
        let mut spawn = || {
            let (reader, writer) = std::io::pipe()?;
            Ok((command.envs(variables.iter().copied()).stdout(writer.try_clone()?).stderr(writer).spawn()?, reader))
        };
        let (child, reader) = spawn().map_err(Error::io(&self.root))?;
        let ui = self.context.ui.clone();
        let relay = move || {
            BufReader::new(reader)
                .lines()
                .map_while(Result::ok)
                .for_each(|line| ui.say(format!("    {line}").trim_end()))
        };
        Ok((child, thread::spawn(relay)))
    }

    pub fn show(&self, clone: &str, args: &[&str]) -> Result<()> {
        self.show_with(clone, args, &[])
    }

    pub fn show_with(&self, clone: &str, args: &[&str], variables: &[(&str, &str)]) -> Result<()> {
        let (mut child, relay) = self.start(clone, args, variables)?;
        let status = child.wait().map_err(Error::io(&self.root))?;
        let _ = relay.join();
        if status.success() {
            Ok(())
        } else {
            Err(self.unexpected(format!("`shiftwork {}` ended with {status}", args[0])))
        }
    }

    pub fn query(&self, clone: &str, args: &[&str]) -> Result<Value> {
        let output = self.command(clone, args)?.arg("--json").output().map_err(Error::io(&self.root))?;
        serde_json::from_slice(&output.stdout)
            .map_err(|_| self.unexpected(String::from_utf8_lossy(&output.stderr).into()))
    }

    pub fn expect(&self, item: &str, verdict: &str) -> Result<()> {
        let why = self.query(YOU, &["why", item])?;
        if why["verdict"] == verdict {
            Ok(())
        } else {
            Err(self.unexpected(format!("{item} did not get as far as {verdict}: {}", why["reason"])))
        }
    }

    fn unexpected(&self, cause: String) -> Error {
        Error::failed(format!("the demo cannot go on: {cause}"))
            .hint(format!("`shiftwork -C {} status` shows where it stands.", self.root.join(YOU).display()))
    }
}
