//! A scripted model server, for running the real agent CLIs offline.

mod gemini;
mod messages;
mod responses;

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::server::{Reply, Request, Server};

const INPUT_TOKENS: u64 = 1000;
const OUTPUT_TOKENS: u64 = 50;
pub const TOKENS_PER_REPLY: u64 = INPUT_TOKENS + OUTPUT_TOKENS;
/// As the path of [`Step::Write`], the file that the latest prompt wants the answer in.
pub const RESULT_FILE: &str = "result.json";

/// What the model does with one request.
#[derive(Debug, Clone)]
pub enum Step {
    /// Calls the agent's shell tool.
    Run(String),
    /// Ends the turn with an answer for the schema.
    Answer(Value),
    /// Calls the tool that writes a file, with its path and its text. For the agents that speak ACP, as is the next.
    Write(String, String),
    /// Ends the turn with these words.
    Say(String),
}

impl Step {
    pub fn run(command: &str) -> Self {
        Self::Run(command.into())
    }
}

/// Speaks Anthropic's Messages API, OpenAI's Responses API and Google's Gemini API. A request beyond the script fails the test.
pub struct Model {
    pub server: Server,
    script: Arc<Mutex<Script>>,
}

enum Script {
    InOrder(VecDeque<Step>),
    /// A conversation's first step, and the one after a tool has answered.
    InEach(Step, Step),
}

impl Script {
    fn next(&mut self, request: &Request) -> Step {
        let has_tool_answered = [r#""type":"tool_result""#, r#""type":"function_call_output""#]
            .iter()
            .any(|mark| request.body.contains(mark));
        let step = match self {
            // OpenCode asks for a title beside the conversation.
            _ if request.body.contains("You are a title generator") => Step::Say("A title".into()),
            Self::InOrder(steps) => steps.pop_front().expect("the script has run out"),
            Self::InEach(first, then) => if has_tool_answered { then } else { first }.clone(),
        };
        match step {
            Step::Write(path, text) if path == RESULT_FILE => {
                let named =
                    request.body.rsplit('`').find(|quoted| quoted.starts_with('/') && quoted.ends_with(RESULT_FILE));
                Step::Write(named.expect("the prompt names a result file").into(), text)
            }
            step => step,
        }
    }
}

/// Each refresh token works once, as the vendors' do. The pause lets a second client get into the race.
fn refresh(request: &Request, issued: &AtomicUsize) -> Reply {
    std::thread::sleep(std::time::Duration::from_millis(500));
    let is_newest = |number| request.json["refresh_token"] == format!("refresh-{number}");
    match issued.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |number| is_newest(number).then_some(number + 1)) {
        Ok(used) => {
            let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-{}", used + 1));
            Reply::json(
                200,
                json!({"access_token": access, "refresh_token": refresh, "expires_in": 3600, "scope": "user:inference"}),
            )
        }
        Err(_) => Reply::json(400, json!({"error": "invalid_grant"})),
    }
}

impl Model {
    pub fn start() -> Self {
        let script = Arc::new(Mutex::new(Script::InOrder(VecDeque::new())));
        let (steps, replies) = (script.clone(), AtomicUsize::new(0));
        let issued = AtomicUsize::new(0);
        let server = Server::start(move |request| {
            let speak = match request.path.as_str() {
                "/v1/messages" => messages::events,
                "/v1/responses" => responses::events,
                path if path.ends_with(":streamGenerateContent") => gemini::events,
                "/v1/oauth/token" => return refresh(request, &issued),
                _ => return Reply::json(404, json!({"error": {"type": "not_found_error"}})),
            };
            let step = steps.lock().next(request);
            let events = speak(&step, replies.fetch_add(1, Ordering::Relaxed), &request.json);
            let frame = |event: &Value| match event["type"].as_str() {
                Some(name) => format!("event: {name}\ndata: {event}\n\n"),
                None => format!("data: {event}\n\n"),
            };
            let body: String = events.iter().map(frame).collect();
            Reply { body: body.into(), ..Reply::empty(200) }.header("Content-Type", "text/event-stream")
        });
        Self { server, script }
    }

    /// Replaces what is left of the script.
    pub fn will(&self, steps: impl IntoIterator<Item = Step>) {
        *self.script.lock() = Script::InOrder(steps.into_iter().collect());
    }

    /// For agents that run at once.
    pub fn will_in_each_conversation(&self, first: Step, then: Step) {
        *self.script.lock() = Script::InEach(first, then);
    }

    /// The body of the latest request, which holds the whole conversation.
    pub fn last_request(&self) -> String {
        self.server.log().pop().expect("a request").request.body
    }

    /// Points both CLIs here, with dummy keys: writes Codex's settings under `home` and returns the variables.
    pub fn connect(&self, home: &Path) -> BTreeMap<String, String> {
        let url = self.server.url();
        let settings = format!(
            r#"model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
"#
        );
        let codex_home = home.join(".codex");
        fs::create_dir_all(&codex_home).unwrap();
        fs::write(codex_home.join("config.toml"), settings).unwrap();
        let variables = [
            ("CODEX_HOME", codex_home.to_str().unwrap()),
            ("SCRIPTED_KEY", "dummy"),
            ("ANTHROPIC_BASE_URL", &url),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_TELEMETRY", "1"),
        ];
        variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }
}
