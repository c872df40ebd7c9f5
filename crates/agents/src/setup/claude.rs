//! Claude Code's login and settings.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::config::AgentChoice;
use shiftwork_core::ports::Launch;
use shiftwork_core::sandbox::hosts::Host;
use shiftwork_core::sandbox::variables::{Treatment, treatment};
use shiftwork_core::sandbox::{Confinement, SharedLogin};

use super::{Account, Setup, User, aws, commands_in, lend, read_json, text};

const API_KEY: &str = "ANTHROPIC_API_KEY";
const OAUTH_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const ENDPOINT: &str = "ANTHROPIC_BASE_URL";
const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";
const LOGIN_DIR: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
const LOGIN_FILE: &str = ".credentials.json";
const LOGIN_FIELD: &str = "claudeAiOauth";
const MCP_FIELD: &str = "mcpOAuth";
/// Each variable with the file in `~/.aws` that it stands for.
const AWS_FILES: [(&str, &str); 2] = [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")];
const AWS_HELPERS: [&str; 2] = ["awsAuthRefresh", "awsCredentialExport"];
const OWN_PREFIXES: &[&str] =
    &["ANTHROPIC_", "CLAUDE_", "DISABLE_", "BASH_DEFAULT_", "BASH_MAX_", "MAX_THINKING_", "API_TIMEOUT_"];
const VENDOR_HOSTS: &[&str] = &["api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"];
/// Each runs a program of the user's, or starts a sandbox that cannot start in ours.
const NOT_COPIED: &[&str] = &["statusLine", "fileSuggestion", "otelHeadersHelper", "sandbox"];
const HOOKS: &[&str] = &["hooks", "enabledPlugins", "extraKnownMarketplaces", "mcpServers"];

#[derive(Clone, Copy, PartialEq)]
enum Cloud {
    Bedrock,
    Vertex,
    Foundry,
}

pub struct ClaudeSetup<'a> {
    user: User<'a>,
    choice: &'a AgentChoice,
    config_dir: PathBuf,
    login_file: PathBuf,
    settings: Value,
    /// The variables that the settings give it, but those that are withheld.
    in_settings: BTreeMap<String, String>,
    /// `.claude.json`
    state: Value,
}

impl<'a> ClaudeSetup<'a> {
    pub fn read(user: User<'a>, choice: &'a AgentChoice) -> Self {
        let config_dir = user.path(CONFIG_DIR).unwrap_or_else(|| user.home().join(".claude"));
        let settings = read_json(&config_dir.join("settings.json"));
        let in_settings = settings["env"].as_object().into_iter().flatten();
        let in_settings = in_settings
            .map(|(name, value)| (name.clone(), value.as_str().map_or_else(|| value.to_string(), String::from)));
        Self {
            in_settings: in_settings.filter(|(name, value)| !value.is_empty() && !user.withholds(name)).collect(),
            login_file: user.path(LOGIN_DIR).unwrap_or_else(|| config_dir.clone()).join(LOGIN_FILE),
            settings,
            state: read_json(&user.path(CONFIG_DIR).unwrap_or_else(|| user.home()).join(".claude.json")),
            config_dir,
            user,
            choice,
        }
    }

    /// A variable as the CLI sees it, which takes those in its settings first.
    fn value(&self, name: &str) -> Option<&str> {
        self.in_settings.get(name).or_else(|| self.user.variables.get(name)).map(String::as_str)
    }

    fn cloud(&self) -> Option<Cloud> {
        let clouds = [("BEDROCK", Cloud::Bedrock), ("VERTEX", Cloud::Vertex), ("FOUNDRY", Cloud::Foundry)];
        let is_on = |name: &str| {
            self.value(&format!("CLAUDE_CODE_USE_{name}")).is_some_and(|value| !["0", "false"].contains(&value))
        };
        clouds.into_iter().find(|(name, _)| is_on(name)).map(|(_, cloud)| cloud)
    }

    fn is_own(&self, name: &str) -> bool {
        let of_cloud: &[&str] = match self.cloud() {
            Some(Cloud::Bedrock) => &["AWS_"],
            Some(Cloud::Vertex) => &[
                "CLOUD_ML_REGION",
                "VERTEX_REGION_",
                "GOOGLE_APPLICATION_CREDENTIALS",
                "GOOGLE_CLOUD_PROJECT",
                "GCLOUD_PROJECT",
            ],
            Some(Cloud::Foundry) => &["AZURE_"],
            None => &[],
        };
        !name.contains("ADMIN") && OWN_PREFIXES.iter().chain(of_cloud).any(|prefix| name.starts_with(prefix))
    }

    fn has_stored_subscription(&self) -> bool {
        let in_keychain = cfg!(target_os = "macos") && self.state["oauthAccount"].is_object();
        in_keychain || read_json(&self.login_file)[LOGIN_FIELD].is_object()
    }

    fn has_subscription(&self) -> bool {
        self.value(OAUTH_TOKEN).is_some() || self.has_stored_subscription()
    }

    /// A key that merely happens to be set is not billed. One that goes with another endpoint is meant, and a
    /// subscription's token must not go there in its place.
    fn passes_over_key(&self) -> bool {
        let is_chosen = self.user.agent.pass_env.iter().any(|name| name == API_KEY);
        let is_in_settings = self.in_settings.contains_key(API_KEY);
        self.user.has(API_KEY)
            && !is_chosen
            && !is_in_settings
            && self.value(ENDPOINT).is_none()
            && self.has_subscription()
    }

    /// In the order in which the CLI prefers them.
    fn payer(&self) -> Account {
        let choose = |key, payer| Some(format!("To have {payer} pay, set agent.{key} = [\"{API_KEY}\"]"));
        let subscription = |payer| Account {
            choice: choose("pass_env", format!("the key in {API_KEY}")).filter(|_| self.passes_over_key()),
            ..Account::paid_by(payer)
        };
        match self.cloud() {
            Some(Cloud::Bedrock) => Account::paid_by("your AWS account, through Bedrock"),
            Some(Cloud::Vertex) => Account::paid_by("your Google Cloud project, through Vertex AI"),
            Some(Cloud::Foundry) => Account::paid_by("your Azure account, through Foundry"),
            None if self.value("ANTHROPIC_AUTH_TOKEN").is_some() => {
                Account::paid_by("the token in ANTHROPIC_AUTH_TOKEN")
            }
            None if self.value(API_KEY).is_some() && !self.passes_over_key() => {
                let is_chosen = self.user.agent.pass_env.iter().any(|name| name == API_KEY);
                let choice = choose("withhold_env", "your subscription".into())
                    .filter(|_| self.has_subscription() && !is_chosen);
                Account { choice, ..Account::paid_by(format!("the API key in {API_KEY}")) }
            }
            None if self.settings["apiKeyHelper"].is_string() => {
                Account::paid_by("the key that your apiKeyHelper gives")
            }
            None if self.value(OAUTH_TOKEN).is_some() => {
                subscription(format!("the Claude subscription in {OAUTH_TOKEN}"))
            }
            None if self.has_stored_subscription() => {
                Account { is_stored: true, ..subscription("your Claude subscription".into()) }
            }
            None if self.state["primaryApiKey"].is_string() => {
                Account { is_stored: true, ..Account::paid_by("the Console account that Claude Code is logged in to") }
            }
            None => Account { is_stored: true, ..Account::default() },
        }
    }

    fn hosts(&self, uses_stored_login: bool) -> Vec<String> {
        let is_endpoint = |name: &&String| name.starts_with("ANTHROPIC_") && name.ends_with("BASE_URL");
        let endpoints = self.user.variables.keys().chain(self.in_settings.keys()).filter(is_endpoint);
        let mut hosts: Vec<_> =
            endpoints.filter_map(|name| Some(Host::of_url(self.value(name)?)?.to_string())).collect();
        let vendors: Vec<String> = match self.cloud() {
            Some(Cloud::Bedrock) => {
                let region = self.value("AWS_REGION").or(self.value("AWS_DEFAULT_REGION")).unwrap_or("us-east-1");
                let services = ["bedrock-runtime", "bedrock", "sts", "portal.sso", "oidc"];
                services
                    .map(|service| format!("{service}.{region}.amazonaws.com"))
                    .into_iter()
                    .chain(["sts.amazonaws.com".into()])
                    .collect()
            }
            Some(Cloud::Vertex) => {
                let regions = self.user.variables.iter().filter(|(name, _)| name.starts_with("VERTEX_REGION_"));
                let regions = regions
                    .map(|(_, region)| region.as_str())
                    .chain([self.value("CLOUD_ML_REGION").unwrap_or("us-east5")]);
                let services = regions
                    .map(|region| format!("{region}-aiplatform"))
                    .chain(["aiplatform", "oauth2", "sts", "iamcredentials"].map(String::from));
                services.map(|service| format!("{service}.googleapis.com")).collect()
            }
            Some(Cloud::Foundry) => {
                let resource =
                    self.value("ANTHROPIC_FOUNDRY_RESOURCE").map(|name| format!("{name}.services.ai.azure.com"));
                resource.into_iter().chain(["login.microsoftonline.com".into()]).collect()
            }
            None if uses_stored_login || self.value(ENDPOINT).is_none() => {
                VENDOR_HOSTS.iter().map(|host| (*host).into()).collect()
            }
            None => vec![],
        };
        hosts.extend(vendors);
        hosts
    }

    /// The config file and the credentials file.
    fn aws_files(&self) -> [PathBuf; 2] {
        AWS_FILES.map(|(variable, name)| {
            self.value(variable).map_or_else(|| self.user.home().join(".aws").join(name), Into::into)
        })
    }

    /// With a key in its variables, and no profile named, the SDK needs none.
    fn aws_profile(&self) -> aws::Profile {
        let has_key = self.value("AWS_BEARER_TOKEN_BEDROCK").or(self.value("AWS_ACCESS_KEY_ID")).is_some();
        let given = self.settings_in_arguments();
        let named = given["env"]["AWS_PROFILE"].as_str().or(self.value("AWS_PROFILE"));
        let helpers = AWS_HELPERS.iter().filter_map(|key| self.settings[key].as_str());
        let names = named.or((!has_key).then_some("default")).into_iter().chain(helpers.flat_map(aws::profiles_in));
        let [config, credentials] = self.aws_files().map(|file| fs::read_to_string(file).unwrap_or_default());
        aws::Profile::of(&Vec::from_iter(names), &config, &credentials)
    }

    fn files_of_login(&self) -> Vec<PathBuf> {
        let home = self.user.home();
        let named =
            |names: &[&str]| Vec::from_iter(names.iter().filter_map(|name| self.value(name)).map(PathBuf::from));
        let mut files =
            named(&["CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"]);
        match self.cloud() {
            Some(Cloud::Bedrock) => {
                files.extend(named(&["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CA_BUNDLE"]));
                files.extend(self.aws_profile().files(&home));
            }
            Some(Cloud::Vertex) => match self.value("GOOGLE_APPLICATION_CREDENTIALS") {
                Some(file) => files.push(file.into()),
                None => files.push(home.join(".config/gcloud/application_default_credentials.json")),
            },
            Some(Cloud::Foundry) | None => {}
        }
        files
    }

    /// What the user gives `--settings`, as JSON or as a file. The CLI reads only the last of that flag.
    fn settings_in_arguments(&self) -> Value {
        let args = &self.choice.args;
        let after_flag = args.windows(2).filter(|pair| pair[0] == "--settings").map(|pair| pair[1].as_str());
        let given = after_flag.chain(args.iter().filter_map(|arg| arg.strip_prefix("--settings="))).last();
        given.map_or(json!({}), |given| {
            serde_json::from_str(given).ok().filter(Value::is_object).unwrap_or_else(|| read_json(given.as_ref()))
        })
    }
}

impl Setup for ClaudeSetup<'_> {
    fn account(&self) -> Account {
        let mut variables = self.user.names(|name| self.is_own(name));
        variables.retain(|name| name != API_KEY || !self.passes_over_key());
        Account { variables, ..self.payer() }
    }

    fn arguments(&self, is_confined: bool) -> Vec<String> {
        // `--setting-sources` would leave out the project's CLAUDE.md too.
        let mut settings = self.settings_in_arguments();
        if is_confined {
            settings["sandbox"] = json!({"enabled": false});
        }
        // The user's own settings are read as they are, and would bring these back.
        for name in self.settings["env"].as_object().into_iter().flat_map(|variables| variables.keys()) {
            if !is_confined && self.user.withholds(name) && (settings["env"].is_object() || settings["env"].is_null()) {
                settings["env"][name] = json!("");
            }
        }
        let mut arguments = vec![];
        if !self.user.loads_hooks() {
            if settings["hooks"].is_null() && settings["disableAllHooks"].is_null() {
                settings["disableAllHooks"] = json!(true);
            }
            arguments.push("--strict-mcp-config".into());
        }
        if settings != json!({}) {
            arguments.push(format!("--settings={settings}"));
        }
        arguments
    }

    fn set_variables(&self, launch: &mut Launch) {
        launch.drop_env.extend(self.passes_over_key().then(|| API_KEY.into()));
    }

    fn confine(&self, confinement: &mut Confinement, folder: &Path) -> Result<Vec<(String, String)>> {
        let loads_hooks = self.user.loads_hooks();
        let uses_stored_login = self.payer().is_stored;
        let is_proxy = |name: &str| name.to_ascii_uppercase().ends_with("_PROXY");
        let mut variables = vec![];
        if self.cloud() == Some(Cloud::Bedrock) {
            let aws::Profile { config, credentials, commands, .. } = self.aws_profile();
            confinement.commands.extend(commands);
            for ((variable, name), content) in AWS_FILES.into_iter().zip([config, credentials]) {
                let copy = folder.join(format!("aws-{name}"));
                variables.push((variable.to_owned(), text(&copy)));
                confinement.files.push((copy, content));
            }
        }
        let is_shown = |name: &str| {
            if variables.iter().any(|(replaced, _)| replaced == name) {
                return false;
            }
            let is_asked = loads_hooks || self.user.agent.pass_env.iter().any(|asked| asked == name);
            !is_proxy(name) && (is_asked || self.is_own(name) || treatment(name) == Treatment::Passed)
        };
        let mut settings = self.settings.clone();
        settings["env"] = self.in_settings.clone().into_iter().filter(|(name, _)| is_shown(name)).collect();
        confinement.proxy_variables.extend(self.in_settings.clone().into_iter().filter(|(name, _)| is_proxy(name)));
        if let Some(settings) = settings.as_object_mut() {
            settings.retain(|key, _| {
                !NOT_COPIED.contains(&key.as_str()) && (loads_hooks || !HOOKS.contains(&key.as_str()))
            });
        }
        let kept =
            [("oauthAccount", uses_stored_login), ("primaryApiKey", uses_stored_login), ("mcpServers", loads_hooks)];
        let kept = kept.into_iter().filter(|(key, is_kept)| *is_kept && !self.state[key].is_null());
        let state = Value::from_iter(kept.map(|(key, _)| (key, self.state[key].clone())));
        let helpers = [["apiKeyHelper", "gcpAuthRefresh"], AWS_HELPERS].concat();
        confinement.commands.extend(helpers.iter().filter_map(|key| settings[key].as_str()).map(String::from));
        confinement.commands.extend([&settings, &state].into_iter().flat_map(commands_in));
        confinement.files.push((folder.join("settings.json"), settings.to_string()));
        confinement.files.push((folder.join(".claude.json"), state.to_string()));
        lend(confinement, &self.config_dir, folder, &["CLAUDE.md", "rules", "skills", "commands", "output-styles"]);
        if loads_hooks {
            lend(confinement, &self.config_dir, folder, &["agents", "hooks", "plugins"]);
        }
        // The user names these for the agent, such as after `--mcp-config`.
        confinement
            .read
            .extend(self.choice.args.iter().map(|arg| arg.split_once('=').map_or(&**arg, |(_, value)| value).into()));
        confinement.read.extend(self.files_of_login());
        confinement.hosts.extend(self.hosts(uses_stored_login));

        let mut login_dir = text(folder);
        if uses_stored_login && self.login_file.exists() {
            let fields: &[&str] = if loads_hooks { &[LOGIN_FIELD, MCP_FIELD] } else { &[LOGIN_FIELD] };
            let login = self.user.shared_login(self.login_file.clone(), "/claudeAiOauth/refreshToken", fields)?;
            let login = SharedLogin { shown: Some(login.renewed.clone()), ..login };
            let shared = login.stand_in.with_file_name("");
            login_dir = text(&shared.components().collect::<PathBuf>());
            confinement.write.push(shared);
            // A CLI from before that variable looks beside its settings.
            let beside = SharedLogin {
                stand_in: folder.join(LOGIN_FILE),
                state: folder.with_extension("login"),
                ..login.clone()
            };
            confinement.logins.extend([login, beside]);
        } else if uses_stored_login && cfg!(target_os = "macos") {
            // The name of its item in the keychain follows from this.
            login_dir =
                self.user.path(LOGIN_DIR).or(self.user.path(CONFIG_DIR)).map(|dir| text(&dir)).unwrap_or_default();
            confinement.uses_keychain = true;
            confinement.write.push(self.user.home().join("Library/Keychains"));
        }
        let quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC".into(), "1".into());
        variables.extend([(CONFIG_DIR.into(), text(folder)), (LOGIN_DIR.into(), login_dir), quiet]);
        Ok(variables)
    }

    fn login_file(&self) -> PathBuf {
        self.login_file.clone()
    }

    fn lent_logins(&self) -> Vec<PathBuf> {
        let aws = self.aws_files().into_iter().filter(|_| self.cloud() == Some(Cloud::Bedrock));
        aws.chain(self.files_of_login()).collect()
    }

    fn login_status(&self) -> &'static [&'static str] {
        &["auth", "status"]
    }

    fn login_advice(&self) -> &'static str {
        "Run `claude auth login`, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN."
    }
}
