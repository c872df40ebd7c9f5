mod guesses;
mod next_steps;
mod registries;
pub mod workflow;

use std::fs;

use clap::Args;
use serde_json::json;
use shiftwork_adapters::registry;
use shiftwork_core::config::Layer;
use shiftwork_core::{Error, Result};
use shiftwork_git::Repo;

use super::{argument, labels};
use crate::context::Context;
use crate::project::{OWN_REMOTE, Project};
use crate::settings::{self, FILE};
use crate::ui::Output;

const HEADER: &str =
    "# Shiftwork's settings. `shiftwork config` shows every key, and `shiftwork doctor` checks them.\n\n";

#[derive(Args)]
pub struct Init {
    /// files, github, gitlab, gitea, jira or linear. By default the remote suggests one
    #[arg(long)]
    tracker: Option<String>,
    /// local, github, gitlab or gitea. By default the remote suggests one
    #[arg(long)]
    forge: Option<String>,
    /// claude, codex, opencode, gemini, copilot, acp or command. By default whichever is installed
    #[arg(long)]
    agent: Option<String>,
}

impl Init {
    pub fn run(self, context: &Context) -> Result<Output> {
        let repo = context.repo()?;
        let chosen =
            [argument("tracker", self.tracker), argument("forge", self.forge), argument("agent.kind", self.agent)]
                .concat();
        let before = settings::load(context, &repo, chosen.clone())?;
        let mut lines = vec![];
        let mut failed = false;
        let needs_remote = before.code_url.is_none();
        if needs_remote {
            lines.push(make_remote(context, &repo, &before.code_remote)?);
        }
        let is_new = !repo.root().join(FILE).exists();
        let mut layers = if is_new { guesses::all(context, &repo, &before) } else { vec![] };
        layers.extend(chosen.clone());
        let mut config = settings::load(context, &repo, layers.clone())?.loaded.config;
        if !registry::tracker_capabilities(&config).in_repository {
            match prepare_tracker(context, &mut layers, is_new, &mut lines) {
                Ok(()) => config = settings::load(context, &repo, layers.clone())?.loaded.config,
                Err(error) => {
                    context.ui.warn(&format!("the tracker is not set up: {error} Then run `shiftwork init` again."));
                    failed = true;
                }
            }
        }
        if config.source.is_some() {
            match Project::open(context, layers.clone()).and_then(|project| labels::define_on_source(context, &project))
            {
                Ok(created) => lines.extend(labels_line(context, &created)),
                Err(error) => {
                    context
                        .ui
                        .warn(&format!("the source of PRDs is not set up: {error} Then run `shiftwork init` again."));
                    failed = true;
                }
            }
        }
        if is_new {
            layers.extend(context.assignments()?);
            let mut remarks = vec![];
            if !context.dry_run {
                // First, so that nothing is lost if the trial is killed.
                write_config(&repo, &layers)?;
                match context.project().and_then(|project| registries::learn(context, &project, &mut remarks)) {
                    Ok(learned) => layers.extend(learned),
                    Err(error) => context.ui.warn(&format!("the project was not tried in the sandbox: {error}")),
                }
                write_config(&repo, &layers)?;
            }
            lines.push(format!(
                "{} {FILE}:\n\n{}\n",
                context.did("Wrote", "write"),
                Layer::to_toml(&layers)?.trim_end()
            ));
            lines.extend(remarks);
        } else {
            let unused = !chosen.is_empty() || !context.assignments()?.is_empty();
            lines.push(format!(
                "{FILE} exists, and is left as it is.{}",
                if unused { " Edit it to keep these choices." } else { "" }
            ));
        }
        if let Ok(project) = Project::open(context, if is_new { layers } else { vec![] }) {
            lines.extend(project.payers());
        }
        lines.push(next_steps::list(context, &repo, &config, is_new));
        let json = json!({"config": FILE, "written": is_new && !context.dry_run, "tracker": config.tracker, "forge": config.forge, "made_remote": needs_remote, "steps": lines});
        Ok(Output::lines(lines, json).failing_if(failed))
    }
}

fn write_config(repo: &Repo, layers: &[Layer]) -> Result<()> {
    let path = repo.root().join(FILE);
    fs::write(&path, format!("{HEADER}{}", Layer::to_toml(layers)?)).map_err(Error::io(&path))
}

/// Maps the roles to the tracker's own states, and creates the labels that it lacks.
fn prepare_tracker(
    context: &Context,
    layers: &mut Vec<Layer>,
    may_choose: bool,
    lines: &mut Vec<String>,
) -> Result<()> {
    let project = Project::open(context, layers.clone())?;
    let tracker = project.tracker()?;
    if !tracker.capabilities().roles_are_labels {
        if may_choose {
            layers.extend(workflow::opt_in(&project));
            layers.extend(workflow::mapping(&project, &*tracker)?.0);
        } else if tracker.preflight(&workflow::roles(&project, &*tracker)).is_err() {
            lines.extend(workflow::advice(&project, &*tracker));
        }
    }
    let project = Project::open(context, layers.clone())?;
    let tracker = project.tracker()?;
    let created = labels::define_on_tracker(context, &*tracker, &labels::needed(&project, &*tracker))?;
    if tracker.capabilities().roles_are_labels {
        lines.extend(labels_line(context, &created));
        return Ok(());
    }
    tracker.preflight(&workflow::roles(&project, &*tracker))
}

fn labels_line(context: &Context, created: &[String]) -> Option<String> {
    (!created.is_empty()).then(|| format!("{} the labels {}.", context.did("Created", "create"), created.join(", ")))
}

fn make_remote(context: &Context, repo: &Repo, name: &str) -> Result<String> {
    if let Some(other) = repo.remotes()?.first() {
        return Err(Error::misconfigured(format!("this repository has no remote `{name}`"))
            .hint(format!("To use `{other}`, run `shiftwork init --set lease.authority={other}`.")));
    }
    let branch = match Repo::branch_of(repo.root()) {
        Some(branch) if repo.resolve("HEAD").is_some() => branch,
        _ => {
            return Err(Error::misconfigured("there is no branch with a commit to build on")
                .hint("Make a first commit on your main branch, then run this again."));
        }
    };
    let path = repo.state_dir().join(OWN_REMOTE);
    if !context.dry_run {
        let format = repo.git(["rev-parse", "--show-object-format"]).text()?;
        repo.git(["init", "--quiet", "--bare", "--object-format", &format, "--initial-branch", &branch])
            .args([&path])
            .run()?;
        repo.git(["remote", "add", "--", name]).args([&path]).run()?;
        repo.git(["push", "--quiet", "--set-upstream", "--", name, &branch]).run()?;
    }
    Ok(format!(
        "{} the remote `{name}` in {}, with {branch} pushed to it.",
        context.did("Made", "make"),
        path.display()
    ))
}
