//! Gemini CLI's login and settings.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use shiftwork_core::Result;
use shiftwork_core::ports::Launch;
use shiftwork_core::sandbox::Confinement;
use shiftwork_core::secrets::is_secret_name;

use super::{Account, Setup, User, commands_in, hosts_of, lend, read_json, set_in, text};

const HOME: &str = "GEMINI_CLI_HOME";
const API_KEY: &str = "GEMINI_API_KEY";
const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
const CLOUD_LOGIN: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const LOGIN_FILE: &str = "oauth_creds.json";
/// Where it keeps an API key on a machine with no keyring.
const KEY_FILE: &str = "gemini-credentials.json";
const OWN_PREFIXES: &[&str] = &[
    "GEMINI_",
    "GOOGLE_GEMINI_",
    "GOOGLE_GENAI_",
    "GOOGLE_VERTEX_",
    "GOOGLE_CLOUD_",
    "GOOGLE_API_KEY",
    "CODE_ASSIST_",
];
const HOOKS: &[&str] = &["hooks", "mcpServers"];

#[derive(Clone, Copy, PartialEq)]
enum Login {
    Google,
    Vertex,
    ApiKey,
}

pub struct GeminiSetup<'a> {
    user: User<'a>,
    home: PathBuf,
    settings: Value,
    /// The CLI's own variables in the user's `.env`, which it reads only in a folder that it trusts.
    saved: BTreeMap<String, String>,
}

impl<'a> GeminiSetup<'a> {
    pub fn read(user: User<'a>) -> Self {
        let above = user.path(HOME).unwrap_or_else(|| user.home());
        let home = above.join(".gemini");
        let file = fs::read_to_string(home.join(".env")).or_else(|_| fs::read_to_string(above.join(".env")));
        let saved = (file.unwrap_or_default().lines().filter_map(assignment))
            .filter(|(name, _)| is_own(name) && !user.has(name) && !user.withholds(name))
            .collect();
        Self { settings: read_json(&home.join("settings.json")), user, home, saved }
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.user.variables.get(name).or(self.saved.get(name)).map(String::as_str)
    }

    fn login(&self) -> Login {
        match self.settings["security"]["auth"]["selectedType"].as_str() {
            Some("oauth-personal") => Login::Google,
            Some("vertex-ai") => Login::Vertex,
            _ => Login::ApiKey,
        }
    }

    fn payer(&self) -> Option<String> {
        match self.login() {
            Login::Google => self.login_file().exists().then(|| "your Google account".into()),
            Login::Vertex => Some("your Google Cloud project, through Vertex AI".into()),
            Login::ApiKey if self.value(API_KEY).is_some() => Some(format!("the API key in {API_KEY}")),
            Login::ApiKey if self.value(BASE_URL).is_some() => Some(format!("the gateway in {BASE_URL}")),
            Login::ApiKey => self.home.join(KEY_FILE).exists().then(|| "the API key that Gemini CLI has stored".into()),
        }
    }

    fn hosts(&self) -> Vec<String> {
        let vendors = match self.login() {
            Login::ApiKey if self.value(BASE_URL).is_some() => vec![],
            Login::ApiKey => vec!["generativelanguage".to_owned()],
            Login::Google => ["cloudcode-pa", "oauth2", "www"].map(String::from).into(),
            Login::Vertex => {
                let region = self.value("GOOGLE_CLOUD_LOCATION").unwrap_or("global");
                let regional = [format!("{region}-aiplatform"), format!("aiplatform.{region}.rep")];
                ["aiplatform", "oauth2", "sts"].map(String::from).into_iter().chain(regional).collect()
            }
        };
        let urls = [BASE_URL, "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT"].map(|name| self.value(name));
        let vendors = vendors.into_iter().map(|service| format!("{service}.googleapis.com"));
        hosts_of(urls.into_iter().flatten()).chain(vendors).collect()
    }
}

impl Setup for GeminiSetup<'_> {
    fn account(&self) -> Account {
        let variables = self.user.names(|name| is_own(name) || (name == CLOUD_LOGIN && self.login() == Login::Vertex));
        Account { payer: self.payer(), variables, ..Account::default() }
    }

    fn arguments(&self, _: bool) -> Vec<String> {
        vec![]
    }

    fn set_variables(&self, launch: &mut Launch) {
        launch.env.extend(self.saved.clone());
        // In a folder that it does not trust, it loads no hook or MCP server, nor the branch's settings.
        launch.env.push(("GEMINI_CLI_TRUST_WORKSPACE".into(), self.user.loads_hooks().to_string()));
        launch.env.push(("NO_BROWSER".into(), "true".into()));
    }

    fn confine(&self, confinement: &mut Confinement, folder: &Path) -> Result<Vec<(String, String)>> {
        let own = folder.join(".gemini");
        let mut settings = self.settings.clone();
        if let Some(settings) = settings.as_object_mut() {
            settings.retain(|key, _| key != "telemetry" && (self.user.loads_hooks() || !HOOKS.contains(&key.as_str())));
        }
        // The proxy would refuse that host in every run.
        set_in(&mut settings, &["privacy", "usageStatisticsEnabled"], false.into());
        // Under Landlock it cannot open a terminal, and every command would fail.
        set_in(&mut settings, &["tools", "shell", "enableInteractiveShell"], false.into());
        confinement.commands.extend(commands_in(&settings));
        confinement.files.push((own.join("settings.json"), settings.to_string()));
        lend(confinement, &self.home, &own, &["GEMINI.md", "policies", "skills"]);
        if self.user.loads_hooks() {
            lend(confinement, &self.home, &own, &["extensions"]);
        }
        match self.login() {
            // Google's refresh token stays the same, so a refresh need not reach the real file.
            Login::Google => lend(confinement, &self.home, &own, &[LOGIN_FILE, "google_accounts.json"]),
            Login::ApiKey if self.value(API_KEY).is_some() => {}
            Login::ApiKey => lend(confinement, &self.home, &own, &[KEY_FILE]),
            Login::Vertex => {
                let usual = || self.user.home().join(".config/gcloud/application_default_credentials.json");
                confinement.read.push(self.user.path(CLOUD_LOGIN).unwrap_or_else(usual));
            }
        }
        confinement.hosts.extend(self.hosts());
        Ok(vec![(HOME.into(), text(folder)), ("GEMINI_SANDBOX".into(), "false".into())])
    }

    fn login_file(&self) -> PathBuf {
        self.home.join(LOGIN_FILE)
    }

    fn other_secrets(&self) -> Vec<String> {
        self.saved.iter().filter(|(name, _)| is_secret_name(name)).map(|(_, value)| value.clone()).collect()
    }

    fn login_advice(&self) -> &'static str {
        "Run `gemini` and log in with Google, or set GEMINI_API_KEY. The sandbox hides a key that is in your keyring."
    }
}

fn is_own(name: &str) -> bool {
    OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// A line of a `.env` file.
fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = shlex::split(value)?.join(" ");
    (!value.is_empty()).then(|| (name.trim().into(), value))
}
