//! Any agent that speaks the Agent Client Protocol, version 1, on stdin and stdout. A run is one turn of a session.

mod answer;
mod message;
mod meter;
mod model;
mod opening;
pub mod profile;
mod speech;
mod tools;
mod trouble;

use std::mem;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use shiftwork_core::Error;
use shiftwork_core::config::AgentChoice;
use shiftwork_core::job::Job;
use shiftwork_core::json::text;
use shiftwork_core::ports::{AgentEnd, Exit, LineKind, Stream};
use shiftwork_core::text::{one_line, tail};
use shiftwork_lease::ledger::Usage;

use super::dialect::{Call, Dialect, ParsedLine, without_result};
use super::result_file;
use super::session::Session;
pub use answer::instructions;
use message::{Incoming, RpcError};
use meter::Meter;
use opening::{Next, Opening};
use profile::Profile;
use speech::Speech;
use tools::Tools;

const MAX_SUMMARY_BYTES: usize = 8 << 10;
const MAX_REMINDERS: u8 = 3;

/// The work of the turn.
struct Task {
    job: Job,
    prompt: String,
    run_dir: PathBuf,
    result_file: PathBuf,
}

enum Phase {
    Opening,
    Working,
    /// Whatever it answers now, its work is not done.
    Cancelled,
    /// The turn has ended as it should.
    Done,
    Failed(AgentEnd),
    Misconfigured(Error),
}

pub struct Acp {
    profile: &'static Profile,
    opening: Opening,
    /// With none, it only opens a session.
    task: Option<Task>,
    phase: Phase,
    /// That of the latest request. Only one is open at a time.
    request_id: u64,
    outbox: Vec<Value>,
    has_answered: bool,
    speech: Speech,
    tools: Tools,
    meter: Meter,
    retrying: Option<AgentEnd>,
    /// An error that it sent as text, with nothing after it.
    last_error: Option<String>,
    /// How often it has been told to go on after a refusal.
    reminders: u8,
}

impl Acp {
    pub fn new(call: &Call, profile: &'static Profile, prompt: String) -> Self {
        let task =
            Task { job: call.request.job, prompt, run_dir: call.run_dir.into(), result_file: call.result_file() };
        let mut acp = Self::without_turn(call.choice, profile, &call.request.place.dir);
        acp.opening.resumed = call.resumed.clone();
        Self { task: Some(task), ..acp }
    }

    /// It ends as soon as a session is open, so no model is called.
    pub fn without_turn(choice: &AgentChoice, profile: &'static Profile, dir: &Path) -> Self {
        let (method, params) = Opening::first_request();
        Self {
            profile,
            opening: Opening::new(choice, profile, dir.to_string_lossy().into()),
            task: None,
            phase: Phase::Opening,
            request_id: 1,
            outbox: vec![message::request(1, method, params)],
            has_answered: false,
            speech: Speech::default(),
            tools: Tools::default(),
            meter: Meter::default(),
            retrying: None,
            last_error: None,
            reminders: 0,
        }
    }

    /// `settings` are those of its [`Setup`](super::setup::Setup).
    pub fn command_line(&self, choice: &AgentChoice, settings: &[String]) -> Vec<String> {
        let mut arguments: Vec<_> = self.profile.flags.iter().map(|flag| (*flag).to_owned()).collect();
        let model = self.profile.model_flag.zip(choice.model.as_ref());
        arguments.extend(model.map(|(flag, model)| format!("{flag}={model}")));
        let folder = self.profile.folder_flag.zip(self.task.as_ref());
        arguments.extend(folder.map(|(flag, task)| format!("{flag}={}", task.run_dir.display())));
        [&arguments, settings, &choice.args].concat()
    }

    fn request(&mut self, method: &str, params: Value) {
        self.request_id += 1;
        self.outbox.push(message::request(self.request_id, method, params));
    }

    fn prompt(&mut self, text: &str) {
        let prompt = json!([{"type": "text", "text": text}]);
        self.request("session/prompt", json!({"sessionId": self.opening.session, "prompt": prompt}));
    }

    /// Some agents take a refusal for a person's wish to stop, and end the turn before the model hears of it.
    fn after_turn(&mut self, stop_reason: &str) -> ParsedLine {
        let was_refused = self.tools.take_refusal() && self.speech.message().is_empty();
        if !was_refused || !matches!(stop_reason, "end_turn" | "cancelled") {
            return self.finish(phase_after(stop_reason));
        } else if self.reminders == MAX_REMINDERS {
            let cause = "the agent keeps ending its turn when it is refused a permission";
            return self.finish(Phase::Failed(AgentEnd::Failed(cause.into())));
        }
        self.reminders += 1;
        self.prompt(answer::AFTER_REFUSAL);
        ParsedLine::PROGRESS
    }

    fn finish(&mut self, phase: Phase) -> ParsedLine {
        self.phase = phase;
        ParsedLine::shown(LineKind::Finished, self.speech.rest())
    }

    fn response(&mut self, response: Result<Value, RpcError>) -> ParsedLine {
        self.has_answered = true;
        match (&self.phase, response) {
            (Phase::Opening, response) => self.open(response),
            (Phase::Working, Ok(result)) => {
                self.meter.settle(&result["usage"]);
                self.after_turn(text(&result["stopReason"]))
            }
            (Phase::Working, Err(error)) => self.finish(Phase::Failed(failure(Some(error.code), &error.message))),
            (Phase::Cancelled, response) => {
                self.meter.settle(&response.unwrap_or_default()["usage"]);
                self.finish(Phase::Cancelled)
            }
            _ => ParsedLine::NOISE,
        }
    }

    fn open(&mut self, response: Result<Value, RpcError>) -> ParsedLine {
        match self.opening.advance(response) {
            Ok(Next::Send(method, params)) => self.request(method, params),
            Ok(Next::StartAfresh(method, params)) => {
                self.request(method, params);
                return ParsedLine::shown(LineKind::Progress, super::NOT_RESUMED);
            }
            Ok(Next::Ready) => {
                let Some(task) = &mut self.task else { return self.finish(Phase::Done) };
                let prompt = mem::take(&mut task.prompt);
                self.prompt(&prompt);
                self.phase = Phase::Working;
            }
            Ok(Next::Refused(error)) => return self.finish(Phase::Failed(failure(Some(error.code), &error.message))),
            Err(error) => return self.finish(Phase::Misconfigured(error)),
        }
        self.meter = Meter::after(self.opening.resumed.as_ref().map(|resumed| resumed.total).unwrap_or_default());
        ParsedLine::PROGRESS
    }

    fn answer_request(&mut self, id: Value, method: &str, params: &Value) -> ParsedLine {
        if method != "session/request_permission" {
            self.outbox.push(message::error(id, message::METHOD_NOT_FOUND, "Method not found"));
            return ParsedLine::NOISE;
        }
        let (result, shown) = match (&self.phase, &self.task) {
            (Phase::Working, Some(task)) => self.tools.permit(params, task.job, &task.run_dir),
            _ => (tools::cancelled(), None),
        };
        self.outbox.push(message::response(id, result));
        ParsedLine::Event(LineKind::Progress, [self.speech.end_message()].into_iter().chain(shown).collect())
    }

    fn update(&mut self, update: &Value) -> ParsedLine {
        let piece = text(&update["content"]["text"]);
        match text(&update["sessionUpdate"]) {
            // A session that is loaded is replayed first.
            _ if matches!(self.phase, Phase::Opening) => ParsedLine::Fragment(LineKind::Progress, vec![]),
            "agent_message_chunk" => self.say(piece),
            "agent_thought_chunk" if self.note_retry(piece) => ParsedLine::shown(LineKind::Noise, piece),
            "agent_thought_chunk" => ParsedLine::Fragment(LineKind::Progress, vec![]),
            "tool_call" | "tool_call_update" => {
                (self.retrying, self.last_error) = (None, None);
                let is_new = update["sessionUpdate"] == "tool_call";
                let said = is_new.then(|| self.speech.end_message());
                ParsedLine::Event(LineKind::Progress, said.into_iter().chain(self.tools.update(update)).collect())
            }
            // Some agents send one with each retry, so it does not break the silence.
            "usage_update" => {
                self.meter.update(update, self.profile.reports_each_request);
                ParsedLine::NOISE
            }
            _ => ParsedLine::PROGRESS,
        }
    }

    fn say(&mut self, piece: &str) -> ParsedLine {
        let error = piece.strip_prefix("Error: ").filter(|_| self.profile.has_notices_in_text);
        self.last_error = error.map(String::from);
        if error.is_some() || (self.profile.has_notices_in_text && piece.starts_with("Info: ")) {
            return ParsedLine::shown(LineKind::Noise, piece);
        }
        self.retrying = None;
        ParsedLine::Fragment(LineKind::Progress, self.speech.add(piece))
    }

    /// Says whether `line` is a notice of a retry.
    fn note_retry(&mut self, line: &str) -> bool {
        let Some((_, cause)) = self.profile.retry_mark.and_then(|mark| line.split_once(mark)) else { return false };
        self.retrying =
            trouble::classify(None, &format!("its requests fail, and are retried: {}", one_line(cause, 300)));
        true
    }

    fn finished(&self, answer: Option<Value>) -> AgentEnd {
        let said = self.speech.message();
        let answer = answer.or_else(|| answer::in_message(said, self.task.as_ref()?.job));
        AgentEnd::Finished { answer, text: tail(said, MAX_SUMMARY_BYTES) }
    }

    fn cut_short(&mut self, exit: Exit, output: &str) -> AgentEnd {
        if exit != Exit::Stopped && self.opening.session.is_none() && trouble::asks_for_login(output) {
            return AgentEnd::LoginFailed(format!("the agent asks for a login:\n{output}"));
        }
        let retrying = self.retrying.take();
        let when = match exit {
            Exit::Stopped => return AgentEnd::Stopped,
            _ if !self.has_answered => "before it answered ACP's `initialize`. Check that its command speaks ACP",
            _ if matches!(self.phase, Phase::Opening) => "before it opened a session",
            Exit::Code(_) | Exit::Signal(_) => "in the middle of its turn",
            Exit::Stalled(_) | Exit::TimedOut(_) => return without_result(exit, output, retrying),
        };
        let cause = format!("the agent {exit} {when}");
        AgentEnd::Failed(if output.is_empty() { cause } else { format!("{cause}:\n{output}") })
    }
}

impl Dialect for Acp {
    fn arguments(&self, call: &Call) -> Vec<String> {
        self.command_line(call.choice, &call.settings)
    }

    fn read(&mut self, stream: Stream, line: &str) -> ParsedLine {
        let incoming = if stream == Stream::Out { message::parse(line) } else { None };
        match incoming {
            Some(Incoming::Response { id, result }) if id == self.request_id => self.response(result),
            Some(Incoming::Request { id, method, params }) => self.answer_request(id, &method, &params),
            Some(Incoming::BrokenRequest { id }) => {
                self.outbox.push(message::error(id, message::PARSE_ERROR, "The request is cut short, or over 8 MiB"));
                ParsedLine::Output(LineKind::Noise)
            }
            Some(Incoming::Notification { method, params }) if method == "session/update" => {
                self.update(&params["update"])
            }
            Some(Incoming::Response { .. } | Incoming::Notification { .. }) => ParsedLine::NOISE,
            None => {
                self.note_retry(line);
                ParsedLine::Output(LineKind::Noise)
            }
        }
    }

    fn is_two_way(&self) -> bool {
        true
    }

    fn outgoing(&mut self) -> Vec<String> {
        self.outbox.drain(..).map(|message| message.to_string()).collect()
    }

    fn cancel(&mut self) -> bool {
        let is_working = matches!(self.phase, Phase::Working);
        if is_working {
            self.phase = Phase::Cancelled;
            self.outbox.push(message::notification("session/cancel", json!({"sessionId": self.opening.session})));
        }
        is_working
    }

    fn unshown(&mut self) -> String {
        self.speech.rest()
    }

    fn misconfiguration(&self) -> Option<Error> {
        if let Phase::Misconfigured(error) = &self.phase { Some(error.clone()) } else { None }
    }

    fn awaits_command(&self) -> bool {
        self.tools.runs_command()
    }

    fn end(&mut self, exit: Exit, output: &str) -> AgentEnd {
        let result = self.task.as_ref().map_or(Ok(None), |task| result_file::read(&task.result_file));
        match (&self.phase, result, &self.last_error) {
            (Phase::Failed(end), ..) => end.clone(),
            (Phase::Misconfigured(error), ..) => AgentEnd::Failed(error.message.clone()),
            (Phase::Done, Ok(None), Some(error)) => failure(None, error),
            (Phase::Done, Ok(answer), _) => self.finished(answer),
            (Phase::Done, Err(fault), _) => AgentEnd::Failed(format!("the agent's result file {fault}")),
            // It gave its answer, and then never ended its turn.
            (_, Ok(answer @ Some(_)), _) if matches!(exit, Exit::Stalled(_) | Exit::TimedOut(_)) => {
                self.finished(answer)
            }
            _ => self.cut_short(exit, output),
        }
    }

    fn usage(&self) -> Usage {
        self.meter.of_run()
    }

    fn model(&self) -> Option<&str> {
        self.opening.model.as_deref()
    }

    fn session(&self) -> Option<Session> {
        self.opening.session.clone().map(|id| Session { id, total: self.meter.of_session() })
    }
}

fn phase_after(stop_reason: &str) -> Phase {
    let cause = match stop_reason {
        "end_turn" => return Phase::Done,
        "max_tokens" => "reached its model's limit on tokens".into(),
        "max_turn_requests" => "reached its own limit on requests in one turn".into(),
        "refusal" => "refused the task".into(),
        "cancelled" => "cancelled its own turn".into(),
        other => format!("ended its turn for the unknown reason `{}`", one_line(other, 40)),
    };
    Phase::Failed(AgentEnd::Failed(format!("the agent {cause}")))
}

fn failure(code: Option<i64>, message: &str) -> AgentEnd {
    trouble::classify(code, message).unwrap_or_else(|| AgentEnd::Failed(format!("the agent failed: {message}")))
}
