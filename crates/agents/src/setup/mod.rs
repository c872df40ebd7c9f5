//! What an agent's CLI gets of the user's own set-up: the login, the settings and the way to its vendor.

mod aws;
mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Serialize;
use serde_json::Value;
use shiftwork_core::config::{AgentChoice, AgentConfig, AgentKind};
use shiftwork_core::pattern::Regex;
use shiftwork_core::ports::{AdapterContext, Launch};
use shiftwork_core::sandbox::hosts::Host;
use shiftwork_core::sandbox::{Confinement, SharedLogin};
use shiftwork_core::secrets::{Secrets, is_credential};
use shiftwork_core::text::{fingerprint, shell_word};
use shiftwork_core::{Error, Result};

const MAX_LOGIN_BYTES: u64 = 1 << 20;

/// Who pays for an agent's runs, as far as the variables and the files tell.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Account {
    /// Such as "the API key in ANTHROPIC_API_KEY". `None` if no login was found.
    pub payer: Option<String>,
    /// How to have another account pay, if there is one.
    pub choice: Option<String>,
    /// The CLI keeps the login itself, and so can be asked about it.
    pub is_stored: bool,
    /// The variables that the CLI needs. Their values are never here.
    pub variables: Vec<String>,
}

impl Account {
    fn paid_by(payer: impl Into<String>) -> Self {
        Self { payer: Some(payer.into()), ..Self::default() }
    }
}

pub trait Setup {
    fn account(&self) -> Account;

    /// Checks that the login can be used in the sandbox.
    fn preflight(&self) -> Result<()> {
        Ok(())
    }

    /// What it must be told on its command line.
    fn arguments(&self, is_confined: bool) -> Vec<String>;

    /// For every launch.
    fn set_variables(&self, launch: &mut Launch);

    /// `folder` is the CLI's own in this sandbox. It is empty at first, and lasts as long as the worktree.
    fn confine(&self, confinement: &mut Confinement, folder: &Path) -> Result<Vec<(String, String)>>;

    /// It may not exist.
    fn login_file(&self) -> PathBuf;

    /// The files of a cloud's login, of which the agent may read all or a part.
    fn lent_logins(&self) -> Vec<PathBuf> {
        vec![]
    }

    /// Those that are not in the login file, or not under a name that gives them away.
    fn other_secrets(&self) -> Vec<String> {
        vec![]
    }

    /// The arguments that ask whether it is logged in, without calling a model. Only for a login that `is_stored`.
    fn login_status(&self) -> &'static [&'static str] {
        &[]
    }

    fn login_advice(&self) -> &'static str;
}

/// `None` for an agent of which nothing is known.
pub fn of<'a>(cx: &'a AdapterContext, choice: &'a AgentChoice) -> Option<Box<dyn Setup + 'a>> {
    let user = User::new(cx, cx.config.named_agent(choice.name.as_deref()));
    match choice.kind {
        AgentKind::Claude => Some(Box::new(claude::ClaudeSetup::read(user, choice))),
        AgentKind::Codex => Some(Box::new(codex::CodexSetup::read(user, choice))),
        AgentKind::OpenCode => Some(Box::new(opencode::OpenCodeSetup::read(user, choice))),
        AgentKind::Gemini => Some(Box::new(gemini::GeminiSetup::read(user))),
        AgentKind::Copilot => Some(Box::new(copilot::CopilotSetup::read(user))),
        AgentKind::Acp | AgentKind::Command => None,
    }
}

/// Gives `launch` the login. In the sandbox, only an agent's launch has it.
pub fn apply(setup: &dyn Setup, cx: &AdapterContext, kind: AgentKind, launch: &mut Launch) -> Result<()> {
    learn_login(setup, &cx.secrets);
    launch.keep_env.extend(setup.account().variables);
    setup.set_variables(launch);
    if launch.confinement(&cx.config).is_some()
        && let Some(confinement) = &mut launch.confinement
    {
        let folder = confinement.home.with_file_name(kind.as_str());
        make_folder(&folder)?;
        confinement.write.push(folder.clone());
        launch.env.extend(setup.confine(confinement, &folder)?);
    }
    Ok(())
}

/// An agent can read its login, so the screen and the logs must know it. Call it again after a run, which may refresh it.
pub fn learn_login(setup: &dyn Setup, secrets: &Secrets) {
    setup.other_secrets().iter().for_each(|secret| secrets.add(secret));
    setup.lent_logins().iter().for_each(|path| learn_file(path, secrets));
    let mut values = vec![read_json(&setup.login_file())];
    while let Some(Value::Object(fields)) = values.pop() {
        secrets.learn(fields.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))));
        values.extend(fields.into_values().filter(Value::is_object));
    }
}

fn learn_file(path: &Path, secrets: &Secrets) {
    if fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= MAX_LOGIN_BYTES) {
        secrets.learn_from_file(&fs::read_to_string(path).unwrap_or_default());
    }
}

fn make_folder(path: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700).recursive(true).create(path).map_err(Error::io(path))
}

/// The user's variables, without those that are empty or withheld.
struct User<'a> {
    agent: &'a AgentConfig,
    variables: BTreeMap<String, String>,
}

impl<'a> User<'a> {
    fn new(cx: &'a AdapterContext, agent: &'a AgentConfig) -> Self {
        let mut user = Self { agent, variables: BTreeMap::new() };
        user.variables = cx
            .variables
            .clone()
            .into_iter()
            .filter(|(name, value)| !value.is_empty() && !user.withholds(name))
            .collect();
        user
    }

    fn withholds(&self, name: &str) -> bool {
        let agent = self.agent;
        let is_in = |names: &[String]| names.iter().any(|known| known == name);
        !is_in(&agent.pass_env) && (is_in(&agent.withhold_env) || is_credential(name))
    }

    fn has(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    fn loads_hooks(&self) -> bool {
        self.agent.hooks_and_mcp
    }

    fn path(&self, variable: &str) -> Option<PathBuf> {
        self.variables.get(variable).map(PathBuf::from)
    }

    fn home(&self) -> PathBuf {
        self.path("HOME").unwrap_or_else(|| "/nonexistent".into())
    }

    fn xdg_folder(&self, variable: &str, in_home: &str) -> PathBuf {
        self.path(variable).unwrap_or_else(|| self.home().join(in_home))
    }

    fn names(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        self.variables.keys().filter(|name| is_wanted(name)).cloned().collect()
    }

    /// One stand-in for all of this user's agents, so that they share the CLI's lock on a refresh.
    fn shared_login(&self, real: PathBuf, token: &str, renewed: &[&str]) -> Result<SharedLogin> {
        self.part_of_login(real, None, token, renewed)
    }

    /// Agents that are `shown` other fields get another stand-in.
    fn part_of_login(
        &self,
        real: PathBuf,
        shown: Option<Vec<String>>,
        token: &str,
        renewed: &[&str],
    ) -> Result<SharedLogin> {
        let name = fingerprint([&text(&real)].into_iter().chain(shown.iter().flatten()));
        let state = self.xdg_folder("XDG_STATE_HOME", ".local/state").join("shiftwork/logins").join(name);
        let folder = state.join("shared");
        make_folder(&folder)?;
        let stand_in = folder.join(real.file_name().unwrap_or_default());
        let renewed = renewed.iter().map(|name| (*name).to_owned()).collect();
        Ok(SharedLogin { real, stand_in, state, shown, renewed, token: token.into() })
    }
}

/// Has the agent see these files and folders of the CLI's real folder, and not change them.
fn lend(confinement: &mut Confinement, real: &Path, folder: &Path, names: &[&str]) {
    for name in names.iter().filter(|name| real.join(name).exists()) {
        confinement.read.push(real.join(name));
        confinement.links.push((folder.join(name), real.join(name)));
    }
}

/// The CLI itself says what is wrong with a file that cannot be read.
fn read_json(path: &Path) -> Value {
    parse_json(&fs::read_to_string(path).unwrap_or_default())
}

/// Always an object. Several CLIs allow comments, and a comma before a closing bracket.
fn parse_json(text: &str) -> Value {
    const STRING: &str = r#"("(?:\\.|[^"\\])*")"#;
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!(r"{STRING}|//.*|/\*(?s:.*?)\*/")).unwrap());
    static LAST_COMMA: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"{STRING}|,([ \t\r\n]*[\]}}])")).unwrap());
    let text = text.trim_start_matches('\u{feff}');
    let lenient = || serde_json::from_str(&LAST_COMMA.replace_all(&COMMENT.replace_all(text, "$1"), "$1$2")).ok();
    let read = if text.is_empty() { None } else { serde_json::from_str(text).ok().or_else(lenient) };
    read.filter(Value::is_object).unwrap_or_else(|| Value::Object(Default::default()))
}

/// Whatever is on the way and is no table is replaced by one.
fn set_in(settings: &mut Value, keys: &[&str], value: Value) {
    let mut place = settings;
    for key in keys {
        if !place.is_object() {
            *place = Value::Null;
        }
        place = &mut place[key];
    }
    *place = value;
}

fn hosts_of<'a>(urls: impl IntoIterator<Item = &'a str>) -> impl Iterator<Item = String> {
    urls.into_iter().filter_map(Host::of_url).map(|host| host.to_string())
}

/// The command of each hook and MCP server anywhere in `settings`.
fn commands_in(settings: &Value) -> Vec<String> {
    let arguments = settings["args"].as_array().into_iter().flatten().filter_map(Value::as_str).map(shell_word);
    let own = settings["command"].as_str().map(|command| [command.to_owned()].into_iter().chain(arguments));
    let inner =
        settings.as_array().into_iter().flatten().chain(settings.as_object().into_iter().flat_map(|map| map.values()));
    own.map(|words| Vec::from_iter(words).join(" ")).into_iter().chain(inner.flat_map(commands_in)).collect()
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
