//! Any program: the prompt on stdin, and the answer, if there is one, in a file.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use shiftwork_core::ports::{AgentEnd, Exit, LineKind, Stream};
use shiftwork_lease::ledger::Usage;

use super::dialect::{Call, Dialect, ParsedLine, without_result};
use super::result_file;
use super::session::Session;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UsageLine {
    usage: Usage,
}

pub struct Command {
    result_file: PathBuf,
    usage: Usage,
}

impl Command {
    pub fn new(call: &Call) -> Self {
        Self { result_file: call.result_file(), usage: Usage::default() }
    }

    /// Totals never fall, so a wrong one gives no budget back.
    fn count(&mut self, usage: Usage) {
        self.usage = Usage { tokens: self.usage.tokens.max(usage.tokens), usd: self.usage.usd.max(usage.usd) };
    }

    fn answer(&mut self) -> Result<Option<Value>, String> {
        let Some(mut answer) = result_file::read(&self.result_file)? else { return Ok(None) };
        let Some(usage) = answer.as_object_mut().and_then(|fields| fields.shift_remove("usage")) else {
            return Ok(Some(answer));
        };
        self.count(serde_json::from_value(usage).unwrap_or_default());
        Ok(answer.as_object().is_some_and(|fields| !fields.is_empty()).then_some(answer))
    }
}

impl Dialect for Command {
    fn arguments(&self, call: &Call) -> Vec<String> {
        call.choice.args.clone()
    }

    fn read(&mut self, stream: Stream, line: &str) -> ParsedLine {
        match serde_json::from_str(line) {
            Ok(UsageLine { usage }) if stream == Stream::Out && line.trim_start().starts_with('{') => {
                self.count(usage);
                ParsedLine::PROGRESS
            }
            _ => ParsedLine::Output(LineKind::Progress),
        }
    }

    fn end(&mut self, exit: Exit, output: &str) -> AgentEnd {
        match (exit, self.answer()) {
            (Exit::Code(0), Ok(answer)) => AgentEnd::Finished { answer, text: output.into() },
            // It said that it was done, and then never exited.
            (Exit::Stalled(_) | Exit::TimedOut(_), Ok(answer @ Some(_))) => {
                AgentEnd::Finished { answer, text: output.into() }
            }
            (Exit::Code(0), Err(fault)) => AgentEnd::Failed(format!("the agent's result (SHIFTWORK_RESULT) {fault}")),
            _ => without_result(exit, output, None),
        }
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn session(&self) -> Option<Session> {
        None
    }
}
