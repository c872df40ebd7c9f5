//! What differs between the kinds of agent: how one is called, and how its output reads.

use std::path::{Path, PathBuf};

use serde_json::Value;
use shiftwork_core::Error;
use shiftwork_core::config::AgentChoice;
use shiftwork_core::ports::{AgentEnd, AgentRequest, Exit, LineKind, Stream};
use shiftwork_lease::ledger::Usage;

use super::session::Session;
use shiftwork_core::ports::AdapterContext;

pub struct Call<'a> {
    pub cx: &'a AdapterContext,
    pub choice: &'a AgentChoice,
    pub request: &'a AgentRequest,
    /// All that the agent needs outside the worktree, so that a sandbox has one folder to let in.
    pub run_dir: &'a Path,
    pub resumed: Option<Session>,
    /// The arguments that say which of the user's settings the CLI uses.
    pub settings: Vec<String>,
}

impl Call<'_> {
    pub fn schema_file(&self) -> PathBuf {
        self.run_dir.join("schema.json")
    }

    pub fn result_file(&self) -> PathBuf {
        self.run_dir.join("result.json")
    }
}

pub trait Dialect {
    fn arguments(&self, call: &Call) -> Vec<String>;

    fn read(&mut self, stream: Stream, line: &str) -> ParsedLine;

    /// Whether it is written to while it runs. Otherwise its stdin is the prompt.
    fn is_two_way(&self) -> bool {
        false
    }

    /// The lines that wait to be written to it.
    fn outgoing(&mut self) -> Vec<String> {
        vec![]
    }

    /// Asks it to stop, if it can be asked. It then reports what it has spent.
    fn cancel(&mut self) -> bool {
        false
    }

    /// What it was saying when it ended.
    fn unshown(&mut self) -> String {
        String::new()
    }

    /// A fault of the config that the launch has shown. It is no failed attempt.
    fn misconfiguration(&self) -> Option<Error> {
        None
    }

    /// Whether a command that the agent started has yet to end. Its output is not in the stream until then.
    fn awaits_command(&self) -> bool {
        false
    }

    /// Catches up on what the agent records outside its stream.
    fn poll(&mut self) {}

    /// `output` is the end of what it printed outside its own protocol.
    fn end(&mut self, exit: Exit, output: &str) -> AgentEnd;

    /// This run's alone.
    fn usage(&self) -> Usage;

    fn model(&self) -> Option<&str> {
        None
    }

    /// Known once the conversation has begun.
    fn session(&self) -> Option<Session>;
}

pub enum ParsedLine {
    /// An event of its protocol, with what a person would like to see of it.
    Event(LineKind, Vec<String>),
    /// An event with a piece of a text. The raw stream leaves it out, since it may hold a piece of a secret.
    Fragment(LineKind, Vec<String>),
    /// Any other line.
    Output(LineKind),
}

impl ParsedLine {
    pub const PROGRESS: Self = Self::Event(LineKind::Progress, vec![]);
    pub const NOISE: Self = Self::Event(LineKind::Noise, vec![]);

    pub fn shown(flow: LineKind, activity: impl Into<String>) -> Self {
        Self::Event(flow, vec![activity.into()])
    }
}

/// An event in a native stream.
pub fn event(stream: Stream, line: &str) -> Option<Value> {
    serde_json::from_str(line).ok().filter(|event: &Value| stream == Stream::Out && event["type"].is_string())
}

pub fn tokens(usage: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| usage[key].as_u64()).fold(0, u64::saturating_add)
}

/// What an HTTP status from the vendor means, if it is not the run's own fault.
pub fn refusal(status: u64, detail: &str) -> Option<AgentEnd> {
    match status {
        401..=403 => Some(AgentEnd::LoginFailed(detail.into())),
        408 | 429 | 500..=599 => Some(AgentEnd::Unavailable(detail.into())),
        _ => None,
    }
}

/// The end of a run that gave no result. `retrying` is the vendor's trouble that it was waiting out.
pub fn without_result(exit: Exit, output: &str, retrying: Option<AgentEnd>) -> AgentEnd {
    let cause = match (exit, retrying) {
        (Exit::Stopped, _) => return AgentEnd::Stopped,
        (Exit::Stalled(_) | Exit::TimedOut(_), Some(trouble)) => return trouble,
        (Exit::Code(0), _) => "the agent exited without a result".into(),
        _ => format!("the agent {exit}"),
    };
    AgentEnd::Failed(if output.is_empty() { cause } else { format!("{cause}:\n{output}") })
}
