//! Running a scheduler's own program.

use std::io::{Seek, Write};
use std::process::{Command, Output};

use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};

pub(super) struct Tool {
    pub program: &'static str,
    /// The arguments that every call begins with.
    pub lead: &'static [&'static str],
}

impl Tool {
    pub fn is_installed(&self) -> bool {
        which::which(self.program).is_ok()
    }

    /// Fails only if it cannot be started.
    pub fn output(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        let run = || {
            // Through a pipe, `crontab` would install half a table if this process died while writing.
            let mut stdin = tempfile::tempfile()?;
            stdin.write_all(input).and_then(|()| stdin.rewind())?;
            Command::new(self.program).args(self.lead).args(args).env("LC_ALL", "C").stdin(stdin).output()
        };
        run().map_err(|error| {
            Error::misconfigured(format!("cannot run {}: {error}", self.program))
                .hint("Install it, or name another with --scheduler.")
        })
    }

    pub fn run(&self, args: &[&str]) -> Result<()> {
        self.feed(args, &[])
    }

    pub fn feed(&self, args: &[&str], input: &[u8]) -> Result<()> {
        let output = self.output(args, input)?;
        if output.status.success() { Ok(()) } else { Err(self.failure(args, &output)) }
    }

    pub fn failure(&self, args: &[&str], output: &Output) -> Error {
        let line = [&[self.program], self.lead, args].concat().join(" ");
        let said = one_line(&String::from_utf8_lossy(&output.stderr), 400);
        let cause = if said.is_empty() { output.status.to_string() } else { said };
        Error::failed(format!("`{line}` failed: {cause}")).hint("Put that right, or name another with --scheduler.")
    }
}
