//! Codex's login and settings.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Value, json};
use shiftwork_core::config::AgentChoice;
use shiftwork_core::pattern::Regex;
use shiftwork_core::ports::Launch;
use shiftwork_core::sandbox::Confinement;
use shiftwork_core::sandbox::hosts::Host;
use shiftwork_core::{Error, Result};

use super::{Account, Setup, User, commands_in, lend, read_json, text};

const API_KEY: &str = "CODEX_API_KEY";
/// `codex exec` does not read this one.
const OPENAI_KEY: &str = "OPENAI_API_KEY";
const HOME: &str = "CODEX_HOME";
const LOGIN_FILE: &str = "auth.json";
/// Codex holds it while it writes the login.
const LOGIN_LOCK: &str = "auth.lock";
const VENDOR_HOSTS: &[&str] = &["api.openai.com", "auth.openai.com", "chatgpt.com", "*.chatgpt.com"];
const HOOKS: &[&str] = &["mcp_servers", "hooks", "notify", "plugins", "marketplaces", "apps", "projects"];
/// They name places outside of the sandbox.
const NOT_COPIED: &[&str] = &["sqlite_home", "log_dir", "otel"];

static URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"base_url\s*=\s*["']?(https?://[^\s"',}]+)"#).unwrap());
static KEY_NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"env_key\s*=\s*["']?(\w+)"#).unwrap());

pub struct CodexSetup<'a> {
    user: User<'a>,
    choice: &'a AgentChoice,
    home: PathBuf,
    /// `config.toml` and then each profile, by the name of its file.
    configs: Vec<(String, Result<Value>)>,
}

impl<'a> CodexSetup<'a> {
    pub fn read(user: User<'a>, choice: &'a AgentChoice) -> Self {
        let home = user.path(HOME).unwrap_or_else(|| user.home().join(".codex"));
        let names = fs::read_dir(&home)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let is_named = |profile: &str| choice.args.iter().any(|arg| arg.ends_with(profile));
        let mut names: Vec<_> = names
            .filter(|name| name == "config.toml" || name.strip_suffix(".config.toml").is_some_and(is_named))
            .collect();
        names.sort_by_key(|name| name != "config.toml");
        let configs = names.into_iter().map(|name| (name.clone(), read_toml(&home.join(name)))).collect();
        Self { user, choice, home, configs }
    }

    fn configs(&self) -> impl DoubleEndedIterator<Item = &Value> {
        self.configs.iter().filter_map(|(_, config)| config.as_ref().ok())
    }

    /// The provider that the user has set up in the place of OpenAI, with its name.
    fn provider(&self) -> Option<(&str, &Value)> {
        let in_arguments = self
            .choice
            .args
            .iter()
            .rev()
            .find_map(|arg| Some(arg.split_once("model_provider=")?.1.trim_matches(['"', '\''])));
        let of_profile = |config: &'_ Value| {
            let profiles = config["profiles"].as_object()?;
            let is_chosen =
                |name: &String| config["profile"] == **name || self.choice.args.iter().any(|arg| arg.ends_with(name));
            profiles.iter().find(|(name, _)| is_chosen(name))?.1["model_provider"].as_str().map(String::from)
        };
        let configured = || {
            self.configs()
                .rev()
                .find_map(|config| of_profile(config).or(config["model_provider"].as_str().map(String::from)))
        };
        let name = in_arguments.map(String::from).or_else(configured)?;
        let providers = self.configs().filter_map(|config| config["model_providers"].as_object());
        providers.flatten().find(|(known, _)| **known == name).map(|(name, provider)| (name.as_str(), provider))
    }

    fn in_arguments(&self, pattern: &'static Regex) -> impl Iterator<Item = &str> {
        self.choice
            .args
            .iter()
            .flat_map(|arg| pattern.captures_iter(arg))
            .filter_map(|found| Some(found.get(1)?.as_str()))
    }

    fn uses_openai_login(&self) -> bool {
        let has_own_key = self.in_arguments(&KEY_NAME).next().is_some();
        !has_own_key && self.provider().is_none_or(|(_, provider)| provider["requires_openai_auth"] == true)
    }

    fn is_in_keyring(&self) -> bool {
        self.configs().any(|config| matches!(config["cli_auth_credentials_store"].as_str(), Some("keyring" | "auto")))
            && !self.home.join(LOGIN_FILE).exists()
    }

    fn stands_in_for_key(&self) -> bool {
        let is_stored = self.home.join(LOGIN_FILE).exists() || self.is_in_keyring();
        self.uses_openai_login() && self.user.has(OPENAI_KEY) && !self.user.has(API_KEY) && !is_stored
    }

    fn payer(&self) -> Account {
        let stored = read_json(&self.home.join(LOGIN_FILE));
        let has_plan = stored["tokens"].is_object();
        if !self.uses_openai_login() {
            let name = self.provider().map_or("in agent.args", |(name, _)| name);
            let key = self.provider().and_then(|(_, provider)| provider["env_key"].as_str());
            return match key.or(self.in_arguments(&KEY_NAME).next()) {
                Some(key) if !self.user.has(key) => Account {
                    choice: Some(format!("Set {key}, which the provider `{name}` needs")),
                    ..Account::default()
                },
                Some(key) => Account::paid_by(format!("the key in {key}, at the provider `{name}`")),
                None => Account::paid_by(format!("the provider `{name}`")),
            };
        }
        if self.user.has(API_KEY) {
            let choice =
                has_plan.then(|| format!("To have your ChatGPT plan pay, set agent.withhold_env = [\"{API_KEY}\"]"));
            Account { choice, ..Account::paid_by(format!("the API key in {API_KEY}")) }
        } else if self.user.has("CODEX_ACCESS_TOKEN") {
            Account::paid_by("the token in CODEX_ACCESS_TOKEN")
        } else if self.stands_in_for_key() {
            Account::paid_by(format!("the API key in {OPENAI_KEY}"))
        } else {
            let payer = match &stored[OPENAI_KEY] {
                _ if has_plan => Some("your ChatGPT plan"),
                Value::String(_) => Some("the API key that Codex is logged in with"),
                _ => self.is_in_keyring().then_some("the login in your keyring"),
            };
            Account { payer: payer.map(String::from), is_stored: true, ..Account::default() }
        }
    }

    fn hosts(&self) -> Vec<String> {
        let configured =
            self.configs().flat_map(|config| ["openai_base_url", "chatgpt_base_url"].map(|key| config[key].as_str()));
        let of_provider = self.provider().and_then(|(_, provider)| provider["base_url"].as_str());
        let variables = ["OPENAI_BASE_URL", "CODEX_OSS_BASE_URL", "CODEX_REFRESH_TOKEN_URL_OVERRIDE"];
        let variables = variables.map(|name| self.user.variables.get(name).map(String::as_str));
        let urls = configured.chain([of_provider]).chain(variables).flatten().chain(self.in_arguments(&URL));
        let vendors = VENDOR_HOSTS.iter().filter(|_| self.uses_openai_login()).map(|host| (*host).to_owned());
        urls.filter_map(Host::of_url).map(|host| host.to_string()).chain(vendors).collect()
    }
}

impl Setup for CodexSetup<'_> {
    fn account(&self) -> Account {
        let provider = self.provider().map(|(_, provider)| provider);
        let in_headers = provider
            .and_then(|provider| provider["env_http_headers"].as_object())
            .into_iter()
            .flat_map(|headers| headers.values());
        let named =
            provider.map(|provider| &provider["env_key"]).into_iter().chain(in_headers).filter_map(Value::as_str);
        let named: Vec<_> = named.chain(self.in_arguments(&KEY_NAME)).collect();
        let is_own = |name: &str| match name {
            _ if named.contains(&name) => true,
            OPENAI_KEY => self.stands_in_for_key(),
            _ => {
                name.starts_with("CODEX_")
                    || ["OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT"].contains(&name)
            }
        };
        Account { variables: self.user.names(is_own), ..self.payer() }
    }

    /// As settings and not as flags, so that a flag in `agent.args` overrides them.
    fn arguments(&self, is_confined: bool) -> Vec<String> {
        // Its own sandbox cannot start inside of every other, and would keep its commands from our proxy.
        let mode = if is_confined { "danger-full-access" } else { "workspace-write" };
        let mut settings = vec![format!("sandbox_mode=\"{mode}\"")];
        if !self.user.loads_hooks() {
            settings.extend(
                ["features.hooks=false", "features.plugins=false", "features.apps=false", "notify=[]"]
                    .map(String::from),
            );
            // In the sandbox its settings have none, and one that is only switched off is an error.
            let servers =
                self.configs().filter(|_| !is_confined).filter_map(|config| config["mcp_servers"].as_object());
            settings.extend(
                servers.flat_map(|servers| servers.keys()).map(|name| format!("mcp_servers.{name}.enabled=false")),
            );
        }
        settings.into_iter().flat_map(|setting| ["-c".into(), setting]).collect()
    }

    fn set_variables(&self, launch: &mut Launch) {
        if self.stands_in_for_key() {
            launch.env.push((API_KEY.into(), self.user.variables[OPENAI_KEY].clone()));
        }
    }

    fn confine(&self, confinement: &mut Confinement, folder: &Path) -> Result<Vec<(String, String)>> {
        let loads_hooks = self.user.loads_hooks();
        let uses_stored_login = self.payer().is_stored;
        for (name, config) in &self.configs {
            let mut config = config.clone()?;
            if let Some(config) = config.as_object_mut() {
                config.retain(|key, _| {
                    !NOT_COPIED.contains(&key.as_str()) && (loads_hooks || !HOOKS.contains(&key.as_str()))
                });
            }
            if let Some(providers) = config.get_mut("model_providers").and_then(Value::as_object_mut) {
                providers.retain(|name, _| self.provider().is_some_and(|(used, _)| used == name));
            }
            let files =
                ["model_instructions_file", "model_catalog_json"].into_iter().filter_map(|key| config[key].as_str());
            confinement.read.extend(files.map(PathBuf::from));
            confinement.commands.extend(commands_in(&config));
            let text = toml::to_string(&config).map_err(|error| Error::failed(format!("{name}: {error}")))?;
            confinement.files.push((folder.join(name), text));
        }
        lend(confinement, &self.home, folder, &["AGENTS.md", "AGENTS.override.md", "rules"]);
        confinement.read.push(self.user.home().join(".agents/skills"));
        confinement.read.extend(self.user.path("CODEX_CA_CERTIFICATE"));
        if loads_hooks {
            lend(confinement, &self.home, folder, &["hooks.json", "plugins"]);
            confinement.commands.extend(commands_in(&read_json(&self.home.join("hooks.json"))));
        }
        confinement.hosts.extend(self.hosts());
        let real = self.home.join(LOGIN_FILE);
        if uses_stored_login && real.exists() {
            let login = self.user.shared_login(real, "/tokens/refresh_token", &["tokens", "last_refresh"])?;
            // Codex follows these links, also when it replaces the file.
            for name in [LOGIN_FILE, LOGIN_LOCK] {
                confinement.links.push((folder.join(name), login.stand_in.with_file_name(name)));
            }
            confinement.write.push(login.stand_in.with_file_name(""));
            confinement.logins.push(login);
        }
        Ok(vec![(HOME.into(), text(folder))])
    }

    fn preflight(&self) -> Result<()> {
        if self.payer().is_stored && self.is_in_keyring() {
            return Err(Error::misconfigured("Codex keeps its login in your keyring, which the sandbox hides")
                .hint("Set cli_auth_credentials_store = \"file\" in Codex's config.toml and run `codex login`, or set CODEX_API_KEY."));
        }
        self.configs.iter().try_for_each(|(_, config)| config.as_ref().map(drop).map_err(Error::clone))
    }

    fn login_file(&self) -> PathBuf {
        self.home.join(LOGIN_FILE)
    }

    fn login_status(&self) -> &'static [&'static str] {
        &["login", "status"]
    }

    fn login_advice(&self) -> &'static str {
        "Run `codex login`, or set CODEX_API_KEY."
    }
}

fn read_toml(path: &Path) -> Result<Value> {
    let text = fs::read_to_string(path).map_err(Error::io(path))?;
    let fault = |error: toml::de::Error| {
        Error::misconfigured(format!("{}: {}", path.display(), error.message())).hint("Correct that file.")
    };
    toml::from_str::<toml::Table>(&text).map(|table| json!(table)).map_err(fault)
}
