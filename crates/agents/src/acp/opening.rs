//! All that comes before the prompt: the handshake, a new or an earlier session, and its model.

use serde_json::{Value, json};
use shiftwork_core::config::AgentChoice;
use shiftwork_core::json::{list, text};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};

use super::message::{AUTH_REQUIRED, RpcError};
use super::model::Models;
use super::profile::Profile;
use crate::session::Session;

const PROTOCOL_VERSION: u64 = 1;
const MAX_SESSION_ID_BYTES: usize = 256;
const MODELS_LISTED: usize = 20;

/// What to do after a response.
pub enum Next {
    Send(&'static str, Value),
    /// The same, after the earlier session has been given up.
    StartAfresh(&'static str, Value),
    Ready,
    Refused(RpcError),
}

#[derive(Clone, Copy)]
enum Step {
    Initialize,
    Resume,
    New,
    SetModel,
}

pub struct Opening {
    choice: AgentChoice,
    profile: &'static Profile,
    cwd: String,
    step: Step,
    /// What it says of the ways to log in. None is ever tried, since each needs a person.
    login_advice: String,
    /// `None` once it has turned out that it cannot be continued.
    pub resumed: Option<Session>,
    pub session: Option<String>,
    pub model: Option<String>,
}

impl Opening {
    pub fn new(choice: &AgentChoice, profile: &'static Profile, cwd: String) -> Self {
        Self {
            choice: choice.clone(),
            profile,
            cwd,
            step: Step::Initialize,
            login_advice: String::new(),
            resumed: None,
            session: None,
            model: None,
        }
    }

    /// Shiftwork offers no files and no terminal, so the agent uses its own tools, inside the sandbox.
    pub fn first_request() -> (&'static str, Value) {
        let client = json!({"name": "shiftwork", "version": env!("CARGO_PKG_VERSION")});
        let capabilities = json!({"fs": {"readTextFile": false, "writeTextFile": false}, "terminal": false});
        let params =
            json!({"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": capabilities, "clientInfo": client});
        ("initialize", params)
    }

    /// The error is one of the config, which no other attempt would mend.
    pub fn advance(&mut self, response: std::result::Result<Value, RpcError>) -> Result<Next> {
        match (self.step, response) {
            (_, Err(error)) if error.code == AUTH_REQUIRED => {
                Ok(Next::Refused(RpcError { message: error.message + &self.login_advice, ..error }))
            }
            (Step::Initialize, Ok(agent)) => self.open_session(&agent),
            (Step::Resume, Ok(session)) => {
                self.session = self.resumed.as_ref().map(|resumed| resumed.id.clone());
                self.choose_model(&session)
            }
            (Step::Resume, Err(_)) => Ok(self.new_session()),
            (Step::New, Ok(session)) => {
                let id = text(&session["sessionId"]);
                if !(1..=MAX_SESSION_ID_BYTES).contains(&id.len()) {
                    return Ok(Next::Refused(RpcError { code: 0, message: "its session has no usable id".into() }));
                }
                self.session = Some(id.into());
                self.choose_model(&session)
            }
            (Step::SetModel, Ok(_)) => {
                self.model = self.choice.model.clone();
                Ok(Next::Ready)
            }
            (Step::SetModel, Err(error)) => Err(self.no_such_model(&one_line(&error.message, 300))),
            (Step::Initialize | Step::New, Err(error)) => Ok(Next::Refused(error)),
        }
    }

    fn open_session(&mut self, agent: &Value) -> Result<Next> {
        if agent["protocolVersion"] != PROTOCOL_VERSION {
            let (program, version) = (&self.choice.command[0], one_line(&agent["protocolVersion"].to_string(), 20));
            let fault = format!("`{program}` speaks version {version} of ACP, and Shiftwork speaks {PROTOCOL_VERSION}");
            return Err(Error::misconfigured(fault).hint("Install a release of it that speaks that version."));
        }
        let ways =
            list(&agent["authMethods"]).iter().filter_map(|way| way["description"].as_str().or(way["name"].as_str()));
        let ways = one_line(&Vec::from_iter(ways).join("; "), 200);
        if !ways.is_empty() {
            self.login_advice = format!(" ({ways})");
        }
        let capabilities = &agent["agentCapabilities"];
        // The first does not replay the conversation.
        let method = if capabilities["sessionCapabilities"]["resume"].is_object() {
            Some("session/resume")
        } else {
            (capabilities["loadSession"] == true).then_some("session/load")
        };
        let (Some(method), Some(resumed)) = (method, &self.resumed) else { return Ok(self.new_session()) };
        self.step = Step::Resume;
        Ok(Next::Send(method, json!({"sessionId": resumed.id, "cwd": self.cwd, "mcpServers": []})))
    }

    fn new_session(&mut self) -> Next {
        self.step = Step::New;
        let next = if self.resumed.take().is_some() { Next::StartAfresh } else { Next::Send };
        next("session/new", json!({"cwd": self.cwd, "mcpServers": []}))
    }

    fn choose_model(&mut self, session: &Value) -> Result<Next> {
        let models = Models::of(session);
        self.model = models.current.clone();
        let Some(wanted) = self.choice.model.as_ref().filter(|wanted| Some(*wanted) != self.model.as_ref()) else {
            return Ok(Next::Ready);
        };
        if let Some((method, params)) = models.choice(self.session.as_deref().unwrap_or_default(), wanted) {
            self.step = Step::SetModel;
            return Ok(Next::Send(method, params));
        }
        // A flag takes more names than the older list of models has, such as aliases.
        if self.profile.model_flag.is_some() && !models.is_config_option() {
            return Ok(Next::Ready);
        }
        let listed = Vec::from_iter(models.offered.iter().take(MODELS_LISTED).map(|name| one_line(name, 80)));
        Err(self.no_such_model(&match models.offered.len() {
            0 => "it offers no choice of model".into(),
            1..=MODELS_LISTED => format!("it offers {}", listed.join(", ")),
            all => format!("it offers {}, and {} more", listed.join(", "), all - MODELS_LISTED),
        }))
    }

    fn no_such_model(&self, cause: &str) -> Error {
        let (program, table) = (&self.choice.command[0], crate::table(&self.choice));
        let model = self.choice.model.as_deref().unwrap_or_default();
        Error::misconfigured(format!("`{program}` cannot use the model `{model}`: {cause}"))
            .hint(format!("Correct `{table}.model`. Or remove it, and choose the model in `{table}.args`."))
    }
}
