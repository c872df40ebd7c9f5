//! What the repository and the machine suggest for a first config.

use serde_json::{Value, json};
use shiftwork_adapters::files::BACKLOG_CONFIG_FILES;
use shiftwork_core::Config;
use shiftwork_core::config::{AgentKind, FilesFormat, ForgeKind, Layer, TrackerKind};
use shiftwork_core::job::Job;
use shiftwork_core::remote::Hosted;
use shiftwork_git::Repo;

use crate::context::Context;
use crate::settings::{FILE, Settings};

/// Only for keys that no source has set.
pub fn all(context: &Context, repo: &Repo, before: &Settings) -> Vec<Layer> {
    let config = &before.loaded.config;
    let mut guesses = hosting(context, repo, before);
    let installed = ["claude", "codex"].into_iter().find(|program| is_installed(context, program));
    guesses
        .extend(installed.filter(|_| config.agent.command.is_empty()).map(|kind| ("agent.kind".into(), json!(kind))));
    guesses.extend(project_commands(repo).into_iter().map(|(key, value)| (key.into(), value)));
    if config.files.roles.ready.is_some() && has_backlog(repo) {
        guesses.extend([("tracker".into(), json!("files")), ("files.format".into(), json!(FilesFormat::Backlog))]);
    }
    let open = guesses.into_iter().filter(|(key, _)| before.loaded.source(key) == "default");
    open.map(|(key, value)| Layer::of("init", &key, value)).collect()
}

fn has_backlog(repo: &Repo) -> bool {
    BACKLOG_CONFIG_FILES.iter().any(|file| repo.root().join(file).is_file())
}

fn is_installed(context: &Context, program: &str) -> bool {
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

pub fn next_steps(context: &Context, repo: &Repo, config: &Config, is_new: bool) -> String {
    let agent = config.agent.for_job(Job::Implement);
    let mut steps = vec![];
    if agent.command.first().is_none_or(|program| agent.kind != AgentKind::Command && !is_installed(context, program)) {
        steps.push(format!(
            "Install Claude Code or Codex, or name your own agent in {FILE}: agent.command = [\"my-agent\"]"
        ));
    }
    if config.files.format != FilesFormat::Backlog && has_backlog(repo) {
        steps.push(format!(
            "To work on this project's Backlog.md tasks, set tracker = \"files\" and files.format = \"backlog.md\" in \
             {FILE}, and name the status that hands a task to an agent in files.roles.ready."
        ));
    }
    steps.extend(is_new.then(|| format!("Commit and push {FILE}, so that other machines share it.")));
    let opt_in =
        config.intake.label.as_ref().map(|label| format!(" and give it the label `{label}`")).unwrap_or_default();
    steps.push(match config.tracker {
        TrackerKind::Files => "File a task: shiftwork add \"<what to do>\"".into(),
        TrackerKind::GitHub => format!("Label an issue `{}`{opt_in}.", config.github.labels.build.ready),
        TrackerKind::Gitea => format!("Label an issue `{}`{opt_in}.", config.gitea.labels.build.ready),
        TrackerKind::Jira => format!("Move an issue to `{}`{opt_in}.", config.jira.workflow.ready),
        TrackerKind::Linear => format!("Mark an issue `{}`{opt_in}.", config.linear.names().ready),
    });
    steps.push("Start working: shiftwork run".into());
    steps.iter().enumerate().fold("Next:".into(), |text, (at, step)| format!("{text}\n  {}. {step}", at + 1))
}
