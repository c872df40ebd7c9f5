//! What the repository and the machine suggest for a first config.

use serde_json::{Value, json};
use shiftwork_adapters::files::BACKLOG_CONFIG_FILES;
use shiftwork_core::config::{FilesFormat, ForgeKind, Layer, TrackerKind};
use shiftwork_core::remote::Hosted;
use shiftwork_git::Repo;

use crate::context::Context;
use crate::settings::Settings;

/// Only for keys that no source has set.
pub fn all(context: &Context, repo: &Repo, before: &Settings) -> Vec<Layer> {
    let config = &before.loaded.config;
    let mut guesses = hosting(context, repo, before);
    if config.agent.command.is_empty()
        && let Some(kind) = ["claude", "codex"].into_iter().find(|program| is_installed(context, program))
    {
        guesses.push(("agent.kind".into(), json!(kind)));
    }
    guesses.extend(project_commands(repo).into_iter().map(|(key, value)| (key.into(), value)));
    if config.files.roles.ready.is_some() && has_backlog(repo) {
        guesses.extend([("tracker".into(), json!("files")), ("files.format".into(), json!(FilesFormat::Backlog))]);
    }
    let open = guesses.into_iter().filter(|(key, _)| before.loaded.source(key) == "default");
    open.map(|(key, value)| Layer::of("init", &key, value)).collect()
}

pub fn has_backlog(repo: &Repo) -> bool {
    BACKLOG_CONFIG_FILES.iter().any(|file| repo.root().join(file).is_file())
}

pub fn is_installed(context: &Context, program: &str) -> bool {
    which::which_in(program, context.variables.get("PATH"), &context.dir).is_ok()
}

fn hosting(context: &Context, repo: &Repo, before: &Settings) -> Vec<(String, Value)> {
    let config = &before.loaded.config;
    let hosted = before.code_url.as_deref().and_then(Hosted::parse);
    let named = |tracker, forge| (config.tracker == tracker || config.forge == forge).then_some(forge);
    let stated = named(TrackerKind::GitHub, ForgeKind::GitHub).or(named(TrackerKind::Gitea, ForgeKind::Gitea));
    let by_token = || context.variables.contains_key("GITEA_TOKEN").then_some(ForgeKind::Gitea);
    let forge = stated.or_else(|| hosted.as_ref()?.forge().or_else(by_token)).unwrap_or(ForgeKind::Local);
    let has_tasks = repo
        .root()
        .join(&config.files.dir)
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.path().extension() == Some("md".as_ref()));
    let tracker = if forge == ForgeKind::Local
        || has_tasks
        || config.forge == ForgeKind::Local && before.loaded.source("forge") != "default"
    {
        json!("files")
    } else {
        json!(forge)
    };
    let mut guesses = vec![("tracker".into(), tracker), ("forge".into(), json!(forge))];
    match (forge, hosted) {
        (ForgeKind::GitHub, Some(hosted)) if !hosted.is_github_com() => {
            guesses.push(("github.api_url".into(), json!(format!("{}/api/v3", hosted.web))))
        }
        (ForgeKind::Gitea, Some(hosted)) => {
            guesses.push(("gitea.api_url".into(), json!(format!("{}/api/v1", hosted.web))))
        }
        _ => {}
    }
    guesses
}

fn project_commands(repo: &Repo) -> Vec<(&'static str, Value)> {
    let has = |file: &str| repo.root().join(file).is_file();
    let package = std::fs::read(repo.root().join("package.json"))
        .ok()
        .and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    let has_tests = package.is_some_and(|package| {
        package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"))
    });
    if has("Cargo.toml") {
        vec![("checks", json!(["cargo test"]))]
    } else if has("go.mod") {
        vec![("checks", json!(["go test ./..."]))]
    } else if has_tests && has("package-lock.json") {
        vec![("checks", json!(["npm test"])), ("hooks.setup", json!("npm ci"))]
    } else {
        vec![("checks", json!([]))]
    }
}
