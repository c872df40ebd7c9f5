//! Codex, through `codex exec --json`.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use shiftwork_core::pattern::Regex;
use shiftwork_core::ports::{AgentEnd, Exit, Launch, LineKind, Stream};
use shiftwork_lease::Clock;
use shiftwork_lease::ledger::Usage;

use super::dialect::{Call, Dialect, ParsedLine, event, refusal, tokens, without_result};
use super::rollout::{Rollout, TOKENS};
use super::session::Session;
use shiftwork_core::json::{list, text};

/// As a setting and not as a flag, so that a flag in `agent.args` overrides it.
const FLAGS: &str = r#"exec --json -c approval_policy="never""#;

// Codex reports its failures only in prose.
const LOGIN_WORDS: &[&str] =
    &["quota exceeded", "missing environment variable", "sign in again", "log in again", "upgrade to plus"];
/// These name no time, and last until an owner of the workspace pays or raises a limit.
const CREDIT_WORDS: &[&str] = &["out of credits", "hit your spend cap", "workspace credit limit"];
const LIMIT_WORDS: &[&str] = &["hit your usage limit", "reached your usage limit"];
const OUTAGE_WORDS: &[&str] =
    &["high demand", "at capacity", "waiting for network", "connection failed", "stream disconnected", "timed out"];
static STATUS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"status:? ([0-9]{3})\b").unwrap());
static RESET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)try again at (?:([a-z]{3} \d+)[a-z]{2}(, \d{4}) )?(\d+:\d\d [AP]M)").unwrap());

pub struct Codex {
    resumed: Option<Session>,
    thread: Option<String>,
    /// The tokens of the whole thread, with the runs before a resume.
    total: u64,
    rollout: Rollout,
    said: String,
    /// The ids of the commands that have started and not ended.
    running: HashSet<String>,
    retrying: Option<AgentEnd>,
    end: Option<AgentEnd>,
    clock: Arc<dyn Clock>,
    zone: TimeZone,
}

impl Codex {
    pub fn new(call: &Call, launch: &Launch) -> Self {
        let mut variables = call.cx.variables.clone();
        variables.extend(launch.env.iter().cloned());
        let named = call.cx.variables.get("TZ").and_then(|name| TimeZone::get(name).ok());
        Self {
            resumed: call.resumed.clone(),
            thread: None,
            total: 0,
            rollout: Rollout::new(&variables),
            said: String::new(),
            running: HashSet::new(),
            retrying: None,
            end: None,
            clock: call.cx.clock.clone(),
            zone: named.unwrap_or_else(TimeZone::system),
        }
    }

    fn earlier_tokens(&self) -> u64 {
        let same_thread = self.resumed.as_ref().filter(|session| Some(&session.id) == self.thread.as_ref());
        same_thread.map_or(0, |session| session.total.tokens)
    }

    fn item(&mut self, item: &Value, completed: bool) -> ParsedLine {
        if item["type"] == "error" {
            return ParsedLine::shown(LineKind::Noise, text(&item["message"]));
        }
        self.retrying = None;
        if completed {
            self.running.remove(text(&item["id"]));
        } else if item["type"] == "command_execution" {
            self.running.insert(text(&item["id"]).into());
        }
        let shown = match (text(&item["type"]), completed) {
            ("agent_message", true) => {
                self.said = text(&item["text"]).into();
                self.said.clone()
            }
            ("command_execution", false) => format!("Run: {}", text(&item["command"])),
            ("file_change", true) => {
                let changes = list(&item["changes"]).iter();
                format!("Edit: {}", Vec::from_iter(changes.map(|change| text(&change["path"]))).join(", "))
            }
            ("mcp_tool_call", false) => format!("{}: {}", text(&item["server"]), text(&item["tool"])),
            ("web_search", true) => format!("Search: {}", text(&item["query"])),
            _ => return ParsedLine::PROGRESS,
        };
        ParsedLine::shown(LineKind::Progress, shown)
    }

    /// `None` if it is the run's own fault.
    fn trouble(&self, message: &str) -> Option<AgentEnd> {
        let lower = message.to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        if says(LIMIT_WORDS) {
            return Some(AgentEnd::UsageLimit { until: self.reset(message), detail: message.into() });
        }
        match STATUS.captures(message) {
            _ if says(LOGIN_WORDS) || says(CREDIT_WORDS) => Some(AgentEnd::LoginFailed(message.into())),
            Some(status) => refusal(status[1].parse().ok()?, message),
            None => says(OUTAGE_WORDS).then(|| AgentEnd::Unavailable(message.into())),
        }
    }

    /// Codex gives local time without the seconds, and the date only if it is not today.
    fn reset(&self, message: &str) -> Option<Timestamp> {
        let found = RESET.captures(message)?;
        let date = match found.get(1) {
            Some(day) => Date::strptime("%b %d, %Y", format!("{}{}", day.as_str(), &found[2])).ok()?,
            None => self.zone.to_datetime(self.clock.now()).date(),
        };
        let time = Time::strptime("%I:%M %p", &found[3]).ok()?;
        self.zone.to_timestamp(date.to_datetime(time)).ok()?.checked_add(SignedDuration::from_mins(1)).ok()
    }
}

impl Dialect for Codex {
    fn arguments(&self, call: &Call) -> Vec<String> {
        let mut arguments: Vec<_> = FLAGS.split(' ').map(String::from).collect();
        arguments.extend(call.settings.iter().cloned());
        arguments.push(format!("--output-schema={}", call.schema_file().display()));
        arguments.extend(call.choice.model.iter().map(|model| format!("--model={model}")));
        arguments.extend(call.choice.args.iter().cloned());
        arguments.extend(call.resumed.iter().flat_map(|session| ["resume".into(), session.id.clone()]));
        arguments.push("-".into());
        arguments
    }

    fn read(&mut self, stream: Stream, line: &str) -> ParsedLine {
        let Some(event) = event(stream, line) else { return ParsedLine::Output(LineKind::Noise) };
        match text(&event["type"]) {
            "thread.started" => {
                self.thread = event["thread_id"].as_str().map(String::from);
                self.total = self.total.max(self.earlier_tokens());
                ParsedLine::PROGRESS
            }
            "item.started" => self.item(&event["item"], false),
            "item.completed" => self.item(&event["item"], true),
            "error" => {
                self.running.clear();
                self.retrying = self.trouble(text(&event["message"]));
                ParsedLine::shown(LineKind::Noise, text(&event["message"]))
            }
            "turn.completed" => {
                self.total = self.total.max(tokens(&event["usage"], TOKENS));
                // Codex does not check the answer, so it may be prose.
                let answer = serde_json::from_str(&self.said).ok().filter(Value::is_object);
                self.end = Some(AgentEnd::Finished { answer, text: self.said.clone() });
                ParsedLine::Event(LineKind::Finished, vec![])
            }
            "turn.failed" => {
                let message = text(&event["error"]["message"]);
                self.end = self.trouble(message).or_else(|| Some(AgentEnd::Failed(format!("Codex failed: {message}"))));
                ParsedLine::Event(LineKind::Finished, vec![])
            }
            _ => ParsedLine::PROGRESS,
        }
    }

    fn awaits_command(&self) -> bool {
        !self.running.is_empty()
    }

    fn poll(&mut self) {
        if let Some(thread) = &self.thread {
            self.total = self.total.max(self.rollout.total(thread));
        }
    }

    fn end(&mut self, exit: Exit, output: &str) -> AgentEnd {
        self.poll();
        self.end.take().unwrap_or_else(|| without_result(exit, output, self.retrying.take()))
    }

    fn model(&self) -> Option<&str> {
        self.rollout.model.as_deref()
    }

    fn usage(&self) -> Usage {
        Usage { tokens: self.total.saturating_sub(self.earlier_tokens()), usd: 0.0 }
    }

    fn session(&self) -> Option<Session> {
        self.thread.clone().map(|id| Session { id, total: Usage { tokens: self.total, usd: 0.0 } })
    }
}
