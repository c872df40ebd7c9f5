//! What the repository and the machine suggest for a first config.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use shiftwork_adapters::files::BACKLOG_CONFIG_FILES;
use shiftwork_core::config::{AgentKind, FilesFormat, ForgeKind, Layer, TrackerKind};
use shiftwork_core::remote::{GITLAB_COM, Hosted, is_github_cloud};
use shiftwork_git::Repo;

use crate::context::Context;
use crate::project::guess_commands;
use crate::settings::Settings;

/// Only for keys that no source has set.
pub fn all(context: &Context, repo: &Repo, before: &Settings) -> Vec<Layer> {
    let config = &before.loaded.config;
    let mut guesses = hosting(context, repo, before);
    if config.agent.command.is_empty()
        && let Some(kind) =
            AgentKind::ALL.into_iter().filter_map(AgentKind::program).find(|program| context.is_installed(program))
    {
        guesses.push(("agent.kind".into(), json!(kind)));
    }
    let commands = guess_commands(context, repo);
    guesses.push(("checks".into(), json!(commands.checks)));
    guesses.push(("review.self_review".into(), json!(true)));
    guesses.push(("stack.depth".into(), json!(3)));
    if !commands.setup.is_empty() {
        guesses.push(("hooks.setup".into(), json!(commands.setup.join(" && "))));
    }
    if config.files.roles.ready.is_some() && has_backlog(repo) {
        guesses.extend([("tracker".into(), json!("files")), ("files.format".into(), json!(FilesFormat::Backlog))]);
    }
    let open = guesses.into_iter().filter(|(key, _)| before.loaded.source(key) == "default");
    open.map(|(key, value)| Layer::of("init", &key, value)).collect()
}

pub fn has_backlog(repo: &Repo) -> bool {
    BACKLOG_CONFIG_FILES.iter().any(|file| repo.root().join(file).is_file())
}

fn hosting(context: &Context, repo: &Repo, before: &Settings) -> Vec<(String, Value)> {
    let config = &before.loaded.config;
    let hosted = before.code_url.as_deref().and_then(|url| hosted(context, url));
    let named = |tracker, forge| (config.tracker == tracker || config.forge == forge).then_some(forge);
    let stated = named(TrackerKind::GitHub, ForgeKind::GitHub)
        .or(named(TrackerKind::GitLab, ForgeKind::GitLab))
        .or(named(TrackerKind::Gitea, ForgeKind::Gitea));
    // A token is often set for another server than this one, so a file of GitLab's must agree with it.
    let by_token = || {
        let has_gitlab_files = [".gitlab-ci.yml", ".gitlab"].iter().any(|name| repo.root().join(name).exists());
        let is_set = |name| context.variables.contains_key(name);
        (is_set("GITLAB_TOKEN") && has_gitlab_files)
            .then_some(ForgeKind::GitLab)
            .or(is_set("GITEA_TOKEN").then_some(ForgeKind::Gitea))
    };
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
        (ForgeKind::GitHub, Some(hosted)) => {
            guesses.extend(hosted.github_api_url().map(|url| ("github.api_url".into(), json!(url))))
        }
        (ForgeKind::GitLab, Some(hosted)) => {
            let url = if hosted.is_gitlab_com() { GITLAB_COM } else { hosted.origin() };
            guesses.push(("gitlab.url".into(), json!(url)))
        }
        (ForgeKind::Gitea, Some(hosted)) => {
            guesses.push(("gitea.api_url".into(), json!(format!("{}/api/v1", hosted.web))))
        }
        _ => {}
    }
    guesses
}

/// An address for SSH may name an alias in the place of the host.
fn hosted(context: &Context, url: &str) -> Option<Hosted> {
    let hosted = Hosted::parse(url)?;
    if url.starts_with("http://") || url.starts_with("https://") {
        return Some(hosted);
    }
    let mut ssh = Command::new("ssh");
    let own = context.variables.get("HOME").map(|home| Path::new(home).join(".ssh/config"));
    if let Some(own) = own.filter(|own| own.is_file()) {
        ssh.arg("-F").arg(own);
    }
    // `-G` only prints the settings, and makes no connection.
    let settings = ssh.args(["-G", "--", &hosted.host]).stdin(Stdio::null()).output().map(|output| output.stdout);
    let settings = String::from_utf8_lossy(&settings.unwrap_or_default()).into_owned();
    // A name with a dot is most often that of the web pages too, whichever machine takes its SSH.
    let real = settings
        .lines()
        .find_map(|line| line.strip_prefix("hostname "))
        .filter(|real| !hosted.host.contains('.') || hosted.host.starts_with("github.com-") || is_github_cloud(real));
    Some(match real {
        Some(real) => hosted.on_host(real),
        None => hosted,
    })
}
