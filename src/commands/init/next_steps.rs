//! What `init` tells a person to do next.

use shiftwork_core::Config;
use shiftwork_core::config::{AgentKind, FilesFormat, TrackerKind};
use shiftwork_core::job::Job;
use shiftwork_git::Repo;

use super::guesses::{has_backlog, is_installed};
use crate::context::Context;
use crate::settings::FILE;

pub fn list(context: &Context, repo: &Repo, config: &Config, is_new: bool) -> String {
    let agent = config.agent.for_job(Job::Implement);
    let mut steps = vec![];
    if agent.command.first().is_none_or(|program| agent.kind != AgentKind::Command && !is_installed(context, program)) {
        steps.push(format!(
            "Install Claude Code or Codex, or name your own agent under [agent] in {FILE}: command = [\"my-agent\"]"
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
