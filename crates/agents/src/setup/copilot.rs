//! Copilot CLI's login and settings.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use shiftwork_core::json::text as text_of;
use shiftwork_core::ports::Launch;
use shiftwork_core::sandbox::Confinement;
use shiftwork_core::sandbox::hosts::Host;
use shiftwork_core::{Error, Result};

use super::{Account, Setup, User, commands_in, hosts_of, lend, read_json, text};

const HOME: &str = "COPILOT_HOME";
const TOKEN: &str = "COPILOT_GITHUB_TOKEN";
/// The last two are the forge's too, and so are withheld unless `agent.pass_env` names them.
const TOKENS: [&str; 3] = [TOKEN, "GH_TOKEN", "GITHUB_TOKEN"];
/// Those of tokens that act as their owner, and have no list of permissions of their own.
const BROAD_PREFIXES: [&str; 3] = ["gho_", "ghp_", "ghu_"];
const HOST: &str = "COPILOT_GH_HOST";
const PROVIDER: &str = "COPILOT_PROVIDER_BASE_URL";
const URLS: [&str; 3] = [PROVIDER, "COPILOT_API_URL", "COPILOT_DEBUG_GITHUB_API_URL"];
/// They name places outside of the sandbox.
const NOT_PASSED: [&str; 2] = ["COPILOT_CACHE_HOME", "COPILOT_PKG_CACHE_HOME"];
const MCP_FILE: &str = "mcp-config.json";

pub struct CopilotSetup<'a> {
    user: User<'a>,
    home: PathBuf,
    /// `config.json`, which says who is logged in.
    state: Value,
}

impl<'a> CopilotSetup<'a> {
    pub fn read(user: User<'a>) -> Self {
        let home = user.path(HOME).unwrap_or_else(|| user.home().join(".copilot"));
        Self { state: read_json(&home.join("config.json")), user, home }
    }

    fn token_variable(&self) -> Option<&'static str> {
        TOKENS.into_iter().find(|name| self.user.has(name))
    }

    /// The account that is logged in, unless a variable takes its place.
    fn stored_account(&self) -> Option<&Value> {
        let account = &self.state["lastLoggedInUser"];
        (account.is_object() && !self.user.has(PROVIDER) && self.token_variable().is_none()).then_some(account)
    }

    /// `None` also if the token is in the keyring.
    fn stored_token(&self) -> Option<&str> {
        let account = self.stored_account()?;
        let key = format!("{}:{}", text_of(&account["host"]), text_of(&account["login"]));
        self.state["authTokens"][&key]["token"].as_str().or(self.state["copilotTokens"][&key].as_str())
    }

    fn is_in_keyring(&self) -> bool {
        self.stored_account().is_some() && self.stored_token().is_none()
    }

    /// One in the keyring cannot be looked at, and is most likely the OAuth token of `copilot login`.
    fn has_broad_token(&self) -> bool {
        let given = self.token_variable().and_then(|name| self.user.variables.get(name)).map(String::as_str);
        let is_broad = |token: &str| BROAD_PREFIXES.iter().any(|prefix| token.starts_with(prefix));
        !self.user.has(PROVIDER) && (self.is_in_keyring() || given.or(self.stored_token()).is_some_and(is_broad))
    }

    fn github_host(&self) -> String {
        let stored = self.stored_account().and_then(|account| account["host"].as_str());
        let named = [HOST, "GH_HOST"].into_iter().find_map(|name| self.user.variables.get(name));
        stored.or(named.map(String::as_str)).and_then(Host::parse).map_or("github.com".into(), |host| host.name)
    }

    /// It unpacks itself into its cache, which would take over 200 MB in each item's home folder.
    fn lend_unpacked(&self, confinement: &mut Confinement) {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let cache = self.user.xdg_folder("XDG_CACHE_HOME", ".cache");
        for version in entries(cache.join("copilot/pkg")).flat_map(entries) {
            if let Ok(inside) = version.strip_prefix(&cache)
                && version.join(".extraction-complete").exists()
            {
                lend(confinement, &cache, Path::new(".cache"), &[&text(inside)]);
            }
        }
    }

    fn hosts(&self) -> Vec<String> {
        let vendors = match self.github_host().as_str() {
            _ if self.user.has(PROVIDER) => vec![],
            "github.com" => vec!["api.github.com".into(), "*.githubcopilot.com".into()],
            enterprise => vec![format!("*.{enterprise}")],
        };
        let urls = URLS.into_iter().filter_map(|name| self.user.variables.get(name).map(String::as_str));
        hosts_of(urls).chain(vendors).collect()
    }
}

impl Setup for CopilotSetup<'_> {
    fn account(&self) -> Account {
        let payer = match (self.token_variable(), self.stored_account()) {
            _ if self.user.has(PROVIDER) => Some(format!("the provider in {PROVIDER}")),
            (Some(name), _) => Some(format!("the Copilot plan of the token in {name}")),
            (None, account) => account.map(|account| format!("the Copilot plan of {}", text_of(&account["login"]))),
        };
        let is_own = |name: &str| name.starts_with("COPILOT_") && !NOT_PASSED.contains(&name);
        let variables = self.user.names(|name| is_own(name) || name == "GH_HOST" || TOKENS.contains(&name));
        Account { payer, variables, ..Account::default() }
    }

    fn preflight(&self) -> Result<()> {
        let narrow = format!("Set {TOKEN} to a fine-grained token that has only the permission \"Copilot Requests\".");
        if self.is_in_keyring() && !cfg!(target_os = "macos") {
            let message = "Copilot CLI keeps its login in your keyring, which the sandbox hides";
            Err(Error::misconfigured(message).hint(narrow))
        } else if self.has_broad_token() && !self.user.agent.pass_env.iter().any(|name| TOKENS.contains(&&**name)) {
            let message = "Copilot CLI's login is a GitHub token with which the agent could push and merge as you";
            Err(Error::misconfigured(message)
                .hint(format!("{narrow} To accept the risk, add {TOKEN} to agent.pass_env.")))
        } else {
            Ok(())
        }
    }

    fn arguments(&self, is_confined: bool) -> Vec<String> {
        if self.user.loads_hooks() {
            return vec![];
        }
        // In the sandbox its folder has no list of servers.
        let config = if is_confined { Value::Null } else { read_json(&self.home.join(MCP_FILE)) };
        let servers = config["mcpServers"].as_object().into_iter().flat_map(|servers| servers.keys());
        servers.map(|name| format!("--disable-mcp-server={name}")).chain(["--disable-builtin-mcps".into()]).collect()
    }

    fn set_variables(&self, launch: &mut Launch) {
        // With this it would not ask, and so could not be refused.
        launch.drop_env.push("COPILOT_ALLOW_ALL".into());
    }

    fn confine(&self, confinement: &mut Confinement, folder: &Path) -> Result<Vec<(String, String)>> {
        let mut settings = read_json(&self.home.join("settings.json"));
        lend(confinement, &self.home, folder, &["copilot-instructions.md", "instructions", "agents", "skills"]);
        if self.user.loads_hooks() {
            lend(confinement, &self.home, folder, &[MCP_FILE, "hooks"]);
            confinement.commands.extend(commands_in(&read_json(&self.home.join(MCP_FILE))));
        } else if let Some(settings) = settings.as_object_mut() {
            // It ignores `disableAllHooks` over ACP, so nothing keeps the branch's hooks from running.
            settings.retain(|key, _| !["hooks", "enabledPlugins"].contains(&key.as_str()));
        }
        confinement.files.push((folder.join("settings.json"), settings.to_string()));
        confinement.commands.extend(self.user.variables.get("COPILOT_PROVIDER_API_KEY_COMMAND").cloned());
        self.lend_unpacked(confinement);
        confinement.hosts.extend(self.hosts());
        let mut variables = vec![(HOME.into(), text(folder))];
        if let Some(token) = self.stored_token() {
            // The CLI never refreshes it, so it needs no file.
            variables.extend([(TOKEN.into(), token.into()), (HOST.into(), self.github_host())]);
        } else if self.is_in_keyring() && cfg!(target_os = "macos") {
            let state = json!({"lastLoggedInUser": self.state["lastLoggedInUser"], "loggedInUsers": self.state["loggedInUsers"]});
            confinement.files.push((folder.join("config.json"), state.to_string()));
            confinement.uses_keychain = true;
            confinement.write.push(self.user.home().join("Library/Keychains"));
        }
        Ok(variables)
    }

    fn login_file(&self) -> PathBuf {
        self.home.join("config.json")
    }

    fn other_secrets(&self) -> Vec<String> {
        self.stored_token().map(String::from).into_iter().collect()
    }

    fn login_advice(&self) -> &'static str {
        "Run `copilot login`, or set COPILOT_GITHUB_TOKEN."
    }
}
