//! Getting the token, no sooner than it is needed.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use shiftwork_core::config::Token;
use shiftwork_core::text::one_line;
use shiftwork_core::{Config, Error, ErrorKind, Result};

use shiftwork_core::ports::AdapterContext;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;

/// The first of `variables` that is set, or else what `command` prints.
#[derive(Debug, Clone)]
pub struct TokenSource {
    pub variables: Vec<&'static str>,
    /// A shell command.
    pub command: Option<String>,
    /// The setting that holds the command, such as `github.token_command`.
    pub setting: String,
}

impl TokenSource {
    /// For the tracker, source or forge of this name in the config.
    pub fn of(name: &str, config: &Config) -> Self {
        let token = Token::that_opens(name).expect("each vendor with an API has a token");
        let setting = format!("{}.token_command", token.table);
        Self { variables: (token.variables)(config).into(), command: (token.command)(config).clone(), setting }
    }

    fn variable<'a>(&self, cx: &'a AdapterContext) -> Option<(&'static str, &'a str)> {
        let mut set = self.variables.iter().filter_map(|name| Some((*name, cx.variables.get(*name)?.trim())));
        set.find(|(_, value)| !value.is_empty())
    }

    /// Where the token comes from, for messages.
    pub(super) fn origin(&self, cx: &AdapterContext) -> String {
        self.variable(cx).map_or_else(|| format!("`{}`", self.setting), |(name, _)| name.to_owned())
    }

    pub(super) fn fetch(&self, vendor: &str, cx: &AdapterContext) -> Result<String> {
        let fail = |why: String| {
            Error::new(ErrorKind::Auth, format!("no token for {vendor}: {}", one_line(&cx.secrets.redact(&why), 400)))
                .hint(format!(
                    "Set {}, or set `{}` to a command that prints one.",
                    self.variables.join(" or "),
                    self.setting
                ))
        };
        let token = match (self.variable(cx), &self.command) {
            (Some((_, value)), _) => value.to_owned(),
            (None, Some(command)) => {
                run_command(command, cx, TIME_LIMIT).map_err(|why| fail(format!("`{}` {why}", self.setting)))?
            }
            (None, None) => return Err(fail("none is set".into())),
        };
        cx.secrets.add(&token);
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(fail(format!("what {} gives is not one word", self.origin(cx))));
        }
        Ok(token)
    }
}

/// What a shell command prints, or else why it did not.
pub(crate) fn run_command(command: &str, cx: &AdapterContext, limit: Duration) -> Result<String, String> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).env_clear().envs(&cx.variables).process_group(0);
    let spawned = shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| format!("cannot be started: {error}"))?;
    let group = Pid::from_child(&child);
    let stdout = child.stdout.take();
    let stderr = child.stderr.take();
    let complaint = thread::spawn(move || read(stderr));
    let (done, finished) = mpsc::channel();
    thread::spawn(move || done.send((read(stdout), child.wait())));
    match finished.recv_timeout(limit) {
        Ok((token, Ok(status))) if status.success() => Ok(token),
        Ok(_) => {
            // Whatever it left behind may be holding the pipe open.
            let _ = kill_process_group(group, Signal::KILL);
            Err(format!("failed: {}", complaint.join().unwrap_or_default()))
        }
        Err(_) => {
            let _ = kill_process_group(group, Signal::KILL);
            Err(format!("gave no answer within {}s", limit.as_secs()))
        }
    }
}

fn read(pipe: Option<impl Read>) -> String {
    let mut bytes = vec![];
    let _ = pipe.map(|pipe| pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).trim().to_owned()
}
