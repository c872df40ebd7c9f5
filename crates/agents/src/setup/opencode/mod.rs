//! OpenCode's login and settings. It has no variable for its folder but those of XDG, which would move the folders of
//! the commands that it runs too. So in the sandbox it uses the private home folder.

mod config;
mod providers;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::config::AgentChoice;
use shiftwork_core::json::{list, text as text_of};
use shiftwork_core::ports::Launch;
use shiftwork_core::sandbox::Confinement;

use super::{Account, Setup, User, commands_in, hosts_of, lend, read_json, set_in, text};
use providers::Provider;

const CATALOGUE_HOST: &str = "models.opencode.ai";
const OWN_CONFIG: &str = ".config/opencode";
const OWN_LOGIN: &str = ".local/share/opencode/auth.json";
/// They name places outside of the sandbox.
const NOT_PASSED: [&str; 2] = ["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"];
const HOOKS: [&str; 2] = ["mcp", "plugin"];

pub struct OpenCodeSetup<'a> {
    user: User<'a>,
    config: Value,
    /// The one that the user's own OpenCode would start with.
    usual_model: Option<String>,
    has_model: bool,
    /// The first is that of the main model.
    providers: Vec<Provider>,
}

impl<'a> OpenCodeSetup<'a> {
    pub fn read(user: User<'a>, choice: &AgentChoice) -> Self {
        let config = config::read(&user);
        let last_used = || {
            let state = read_json(&user.xdg_folder("XDG_STATE_HOME", ".local/state").join("opencode/model.json"));
            let last = &state["recent"][0];
            Some(format!("{}/{}", last["providerID"].as_str()?, last["modelID"].as_str()?))
        };
        let usual_model = config["model"].as_str().map(|model| config::expand(model, &user)).or_else(last_used);
        let main_model = choice.model.as_deref().or(usual_model.as_deref());
        let mut ids = match main_model {
            Some(model) => {
                let of_agents = config["agent"].as_object().into_iter().flatten().map(|(_, agent)| &agent["model"]);
                let others = [&config["small_model"]].into_iter().chain(of_agents).map(text_of);
                [model].into_iter().chain(others).filter_map(|model| Some(model.split_once('/')?.0.into())).collect()
            }
            None => {
                [keys(&config["provider"]), keys(&read_json(&login_file(&user))), providers::with_key(&user)].concat()
            }
        };
        let is_listed = |key: &str, id: &String| list(&config[key]).iter().any(|listed| listed == id);
        let mut seen = std::collections::BTreeSet::new();
        ids.retain(|id| {
            let is_enabled = config["enabled_providers"].is_null() || is_listed("enabled_providers", id);
            is_enabled && !is_listed("disabled_providers", id) && seen.insert(id.clone())
        });
        let providers = ids.iter().map(|id| providers::find(id, &user)).collect();
        Self { has_model: main_model.is_some(), user, config, usual_model, providers }
    }

    fn settings_of(&self, provider: &Provider) -> &Value {
        &self.config["provider"][&provider.id]
    }

    fn key_variables<'s>(&'s self, provider: &'s Provider) -> impl Iterator<Item = &'s str> {
        let configured = list(&self.settings_of(provider)["env"]).iter().map(text_of);
        provider.variables.iter().map(String::as_str).chain(configured)
    }

    fn payer(&self) -> Option<String> {
        let provider = self.providers.first()?;
        let Provider { id, .. } = provider;
        let settings = self.settings_of(provider);
        if settings["options"]["apiKey"].is_string() {
            Some(format!("the key in OpenCode's config, at the provider `{id}`"))
        } else if read_json(&self.login_file())[id].is_object() {
            Some(format!("OpenCode's login at the provider `{id}`"))
        } else if let Some(name) = self.key_variables(provider).find(|name| self.user.has(name)) {
            Some(format!("the key in {name}, at the provider `{id}`"))
        } else {
            // A local server needs no key, nor do the free models that OpenCode hosts. A cloud has its own login.
            (settings.is_object() || id == "opencode" || provider.hosts.is_empty())
                .then(|| format!("the provider `{id}`"))
        }
    }

    fn hosts(&self) -> Vec<String> {
        let of_provider = |provider: &Provider| {
            let settings = self.settings_of(provider);
            match settings["options"]["baseURL"].as_str().or(settings["api"].as_str()) {
                Some(url) => hosts_of([config::expand(url, &self.user).as_str()]).collect(),
                None => provider.hosts.clone(),
            }
        };
        let catalogue = self.user.variables.get("OPENCODE_MODELS_URL").map_or(CATALOGUE_HOST, String::as_str);
        self.providers.iter().flat_map(of_provider).chain(hosts_of([catalogue])).collect()
    }

    /// `config`, with what an unattended run needs.
    fn unattended(&self, mut config: Value) -> String {
        // It edits without asking by default, and so could not be refused.
        let rules = &self.config["permission"];
        let for_edits = [&rules["edit"], &rules["*"]].into_iter().find(|rule| !rule.is_null());
        if for_edits.map_or(rules.as_str().is_none_or(|rule| rule == "allow"), |rule| rule == "allow") {
            set_in(&mut config, &["permission", "edit"], "ask".into());
        }
        // Or a refusal would end its turn, with no answer.
        set_in(&mut config, &["experimental", "continue_loop_on_deny"], true.into());
        if let Some(model) = &self.usual_model {
            set_in(&mut config, &["model"], json!(model));
        } else if !self.has_model {
            // Or it would send the code to a model of its own makers', which the user has not chosen.
            set_in(&mut config, &["enabled_providers"], self.providers.iter().map(|used| json!(used.id)).collect());
        }
        config.to_string()
    }

    /// The user's config, without the keys of other providers.
    fn confined_config(&self) -> Value {
        let mut config = self.config.clone();
        if let Some(config) = config.as_object_mut() {
            config.retain(|key, _| self.user.loads_hooks() || !HOOKS.contains(&key.as_str()));
        }
        if let Some(all) = config.get_mut("provider").and_then(Value::as_object_mut) {
            all.retain(|id, _| self.providers.iter().any(|used| used.id == *id));
        }
        config
    }

    fn share_login(&self, confinement: &mut Confinement) -> Result<()> {
        let stored = read_json(&self.login_file());
        let used: Vec<_> =
            self.providers.iter().map(|used| used.id.as_str()).filter(|id| stored[id].is_object()).collect();
        if used.is_empty() {
            return Ok(());
        }
        let expires = |id: &&str| stored[id]["type"] == "oauth" && stored[id]["expires"] != 0;
        let renewed: Vec<_> = used.iter().copied().filter(expires).collect();
        let token = format!("/{}/refresh", renewed.first().unwrap_or(&""));
        let shown = used.iter().map(|id| (*id).to_owned()).collect();
        let login = self.user.part_of_login(self.login_file(), Some(shown), &token, &renewed)?;
        // OpenCode writes through the link.
        confinement.links.push((OWN_LOGIN.into(), login.stand_in.clone()));
        confinement.write.push(login.stand_in.with_file_name(""));
        confinement.logins.push(login);
        Ok(())
    }
}

impl Setup for OpenCodeSetup<'_> {
    fn account(&self) -> Account {
        let named = config::references(&self.confined_config(), "env");
        let is_own = |name: &str| {
            (name.starts_with("OPENCODE_") && !NOT_PASSED.contains(&name))
                || named.iter().any(|named| named == name)
                || self.providers.iter().any(|used| self.key_variables(used).any(|key| key == name))
        };
        Account { payer: self.payer(), variables: self.user.names(is_own), ..Account::default() }
    }

    fn arguments(&self, _: bool) -> Vec<String> {
        vec![]
    }

    fn set_variables(&self, launch: &mut Launch) {
        launch.env.push(("OPENCODE_DISABLE_AUTOUPDATE".into(), "true".into()));
        if !self.user.loads_hooks() {
            launch
                .env
                .extend(["OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG"].map(|name| (name.into(), "true".into())));
        }
        // Outside the sandbox it reads the user's files itself.
        let mut config = config::in_variable(&self.user);
        for name in keys(&self.config["mcp"]).iter().filter(|_| !self.user.loads_hooks()) {
            set_in(&mut config, &["mcp", name, "enabled"], false.into());
        }
        launch.env.push((config::CONTENT.into(), self.unattended(config)));
    }

    fn confine(&self, confinement: &mut Confinement, folder: &Path) -> Result<Vec<(String, String)>> {
        let config = self.confined_config();
        let real = config::folder(&self.user);
        lend(confinement, &real, Path::new(OWN_CONFIG), &["AGENTS.md", "agent", "agents", "skill", "skills"]);
        if self.user.loads_hooks() {
            lend(confinement, &real, Path::new(OWN_CONFIG), &["plugin", "plugins"]);
            let servers = config["mcp"].as_object().into_iter().flatten().map(|(_, server)| list(&server["command"]));
            let commands = servers.filter_map(|words| Some(json!({"command": words.first()?, "args": words[1..]})));
            confinement.commands.extend(commands_in(&commands.collect()));
        } else {
            // It installs its library for plugins from npm, unless these say that it has done so.
            let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
            for own in [OWN_CONFIG, ".opencode"].map(Path::new) {
                confinement.files.push((own.join("package-lock.json"), lock.to_string()));
                confinement.files.push((own.join("node_modules/.keep"), String::new()));
            }
        }
        confinement.read.extend(config::references(&config, "file").into_iter().map(PathBuf::from));
        confinement.hosts.extend(self.hosts());
        self.share_login(confinement)?;
        let conversations = text(&folder.join("opencode.db"));
        Ok(vec![("OPENCODE_DB".into(), conversations), (config::CONTENT.into(), self.unattended(config))])
    }

    fn login_file(&self) -> PathBuf {
        login_file(&self.user)
    }

    fn other_secrets(&self) -> Vec<String> {
        let stored = read_json(&self.login_file());
        let logins = stored.as_object().into_iter().flat_map(|logins| logins.values());
        let tokens = logins.flat_map(|login| ["refresh", "access"].map(|key| text_of(&login[key]).to_owned()));
        let keys = self.providers.iter().map(|used| text_of(&self.settings_of(used)["options"]["apiKey"]));
        tokens.chain(keys.map(|key| config::expand(key, &self.user))).collect()
    }

    fn login_advice(&self) -> &'static str {
        "Run `opencode auth login`, or set your provider's key, such as ANTHROPIC_API_KEY."
    }
}

fn login_file(user: &User<'_>) -> PathBuf {
    user.xdg_folder("XDG_DATA_HOME", ".local/share").join("opencode/auth.json")
}

fn keys(table: &Value) -> Vec<String> {
    table.as_object().into_iter().flat_map(|table| table.keys().cloned()).collect()
}
