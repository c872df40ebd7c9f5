//! Claude Code, through `claude -p --output-format stream-json`.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde_json::Value;
use shiftwork_core::ports::{AgentEnd, Exit, LineKind, Stream};
use shiftwork_core::rules::images::ImageFile;
use shiftwork_lease::ledger::Usage;

use super::dialect::{Call, Dialect, ParsedLine, event, refusal, tokens, without_result};
use super::price;
use super::session::Session;
use shiftwork_core::json::{list, text};

const FLAGS: &str = "-p --output-format stream-json --verbose --allowedTools Bash --permission-mode acceptEdits";
const MESSAGE_TOKENS: &[&str] =
    &["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
const MODEL_TOKENS: &[&str] = &["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
/// The inputs that say most about a call of a tool.
const TOOL_SUBJECTS: &[&str] = &["command", "file_path", "pattern", "url", "query", "description"];
/// The CLI refuses a cap that is not positive.
const LEAST_CAP: f64 = 0.0001;

#[derive(Default)]
pub struct Claude {
    session: Option<String>,
    model: Option<String>,
    /// What the results so far have accounted for.
    settled: Usage,
    /// Since the last result, with an estimate for the dollars.
    streamed: Usage,
    /// A message comes once for each of its blocks, with the same id.
    messages: HashMap<String, Usage>,
    total: Usage,
    /// How the last message names an error of the API.
    api_error: String,
    resets: Option<Timestamp>,
    retrying: Option<AgentEnd>,
    /// A background task that ends adds another result, which need not repeat the answer.
    answer: Option<Value>,
    result: Option<Value>,
    /// The ids of the shell commands that have no result yet.
    running: BTreeSet<String>,
}

impl Claude {
    fn message(&mut self, event: &Value) -> ParsedLine {
        let message = &event["message"];
        let counted = self.messages.entry(text(&message["id"]).into()).or_default();
        let more = Usage {
            tokens: tokens(&message["usage"], MESSAGE_TOKENS).saturating_sub(counted.tokens),
            usd: (price::estimate(text(&message["model"]), &message["usage"]) - counted.usd).max(0.0),
        };
        *counted = *counted + more;
        self.streamed = self.streamed + more;
        self.api_error = text(&event["error"]).into();
        self.retrying = None;
        let commands = list(&message["content"]).iter().filter(|it| it["type"] == "tool_use" && it["name"] == "Bash");
        self.running.extend(commands.map(|command| text(&command["id"]).to_owned()));
        let show = |block: &Value| match text(&block["type"]) {
            "text" => Some(text(&block["text"]).into()),
            "tool_use" => {
                let subject = TOOL_SUBJECTS.iter().find_map(|key| block["input"][key].as_str());
                let subject = subject.map_or_else(|| block["input"].to_string(), String::from);
                Some(format!("{}: {subject}", text(&block["name"])))
            }
            _ => None,
        };
        ParsedLine::Event(LineKind::Progress, list(&message["content"]).iter().filter_map(show).collect())
    }

    fn retry(&mut self, event: &Value) -> ParsedLine {
        let detail = format!("the request failed ({}), and is being retried", text(&event["error"]));
        self.retrying = refusal(event["error_status"].as_u64().unwrap_or(503), &detail);
        ParsedLine::shown(LineKind::Noise, detail)
    }

    fn settle(&mut self, result: Value) -> ParsedLine {
        self.total = spent(&result["modelUsage"]);
        // `modelUsage` includes the runs before a resume. Without the newer field, too much is the safer error.
        self.settled = result.get("model_usage_since_last_result").map_or(self.total, |own| self.settled + spent(own));
        self.answer =
            result.get("structured_output").filter(|answer| !answer.is_null()).cloned().or(self.answer.take());
        self.streamed = Usage::default();
        self.result = Some(result);
        ParsedLine::Event(LineKind::Finished, vec![])
    }

    /// Neither `subtype` nor the exit code tells success from failure.
    fn judge(&self, result: &Value) -> AgentEnd {
        let errors: Vec<_> = list(&result["errors"]).iter().map(text).collect();
        let said = result["result"].as_str().map_or_else(|| errors.join("; "), String::from);
        if result["is_error"] == false {
            let denied: BTreeSet<_> =
                list(&result["permission_denials"]).iter().map(|call| text(&call["tool_name"])).collect();
            if self.answer.is_some() || denied.is_empty() {
                return AgentEnd::Finished { answer: self.answer.clone(), text: said };
            }
            let denied = Vec::from_iter(denied).join(", ");
            return AgentEnd::Failed(format!(
                "Claude was denied {denied} and gave no answer. Allow that with `--allowedTools` in `agent.args`"
            ));
        }
        let failed = || AgentEnd::Failed(format!("Claude failed: {said}"));
        match (text(&result["terminal_reason"]), text(&result["api_error"]), result["api_error_status"].as_u64()) {
            ("budget_exhausted", ..) => AgentEnd::OverBudget,
            (_, "usage_limit_reached", _) => AgentEnd::UsageLimit { until: self.resets, detail: said },
            _ if matches!(&*self.api_error, "authentication_failed" | "billing_error") => AgentEnd::LoginFailed(said),
            (.., Some(status)) => refusal(status, &said).unwrap_or_else(failed),
            // No answer came at all.
            ("api_error", ..) if matches!(&*self.api_error, "server_error" | "unknown") => AgentEnd::Unavailable(said),
            _ => failed(),
        }
    }
}

impl Dialect for Claude {
    fn arguments(&self, call: &Call) -> Vec<String> {
        let mut arguments: Vec<_> = FLAGS.split(' ').map(String::from).collect();
        arguments.extend(["--json-schema".into(), call.request.job.schema().to_string()]);
        if call.request.max_usd.is_finite() {
            arguments.extend(["--max-budget-usd".into(), format!("{:.4}", call.request.max_usd.max(LEAST_CAP))]);
        }
        arguments.extend(call.choice.model.iter().map(|model| format!("--model={model}")));
        arguments.extend(call.resumed.iter().map(|session| format!("--resume={}", session.id)));
        arguments.extend((!call.request.job.writes()).then(|| "--no-session-persistence".into()));
        if !call.request.images.is_empty() {
            // Its Read tool needs leave for a file outside the working directory, and nobody is there to give it.
            arguments.push(format!("--add-dir={}", call.run_dir.join(ImageFile::FOLDER).display()));
        }
        [arguments, call.choice.args.clone(), call.settings.clone()].concat()
    }

    fn read(&mut self, stream: Stream, line: &str) -> ParsedLine {
        let Some(event) = event(stream, line) else { return ParsedLine::Output(LineKind::Noise) };
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => {
                self.session = event["session_id"].as_str().map(String::from);
                self.model = event["model"].as_str().map(String::from);
                ParsedLine::PROGRESS
            }
            ("system", "api_retry") => self.retry(&event),
            ("system", "permission_denied") => {
                ParsedLine::shown(LineKind::Progress, format!("denied: {}", text(&event["tool_name"])))
            }
            ("rate_limit_event", _) => {
                let limit = &event["rate_limit_info"];
                let resets = if limit["status"] == "rejected" { limit["resetsAt"].as_i64() } else { None };
                self.resets = resets.and_then(|seconds| Timestamp::from_second(seconds).ok());
                ParsedLine::Event(LineKind::Noise, vec![])
            }
            ("assistant", _) => self.message(&event),
            ("user", _) => {
                for block in list(&event["message"]["content"]) {
                    self.running.remove(text(&block["tool_use_id"]));
                }
                ParsedLine::PROGRESS
            }
            ("result", _) => self.settle(event),
            _ => ParsedLine::PROGRESS,
        }
    }

    fn awaits_command(&self) -> bool {
        !self.running.is_empty()
    }

    fn end(&mut self, exit: Exit, output: &str) -> AgentEnd {
        // The result that follows an interrupt gives the cost, and not the cause.
        match self.result.as_ref().filter(|result| !text(&result["terminal_reason"]).starts_with("aborted")) {
            Some(result) => self.judge(result),
            None => without_result(exit, output, self.retrying.take()),
        }
    }

    fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    fn usage(&self) -> Usage {
        self.settled + self.streamed
    }

    fn session(&self) -> Option<Session> {
        self.session.clone().map(|id| Session { id, total: self.total })
    }
}

fn spent(models: &Value) -> Usage {
    let usd = |model: &Value| model["costUSD"].as_f64().unwrap_or_default().max(0.0);
    let models = models.as_object().into_iter().flat_map(|models| models.values());
    models.map(|model| Usage { tokens: tokens(model, MODEL_TOKENS), usd: usd(model) }).sum()
}
