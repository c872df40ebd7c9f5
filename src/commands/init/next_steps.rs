//! What `init` tells a person to do next.

use shiftwork_adapters::registry;
use shiftwork_core::Config;
use shiftwork_core::config::FilesFormat;
use shiftwork_core::job::Job;
use shiftwork_git::Repo;

use super::guesses::has_backlog;
use crate::context::Context;
use crate::settings::FILE;

pub fn list(context: &Context, repo: &Repo, config: &Config, is_new: bool) -> String {
    let agent = config.agent.for_job(Job::Implement);
    let mut steps = vec![];
    if agent.command.first().is_none_or(|program| agent.kind.program().is_some() && !context.is_installed(program)) {
        steps.push(format!(
            "Install Claude Code, Codex, OpenCode, Gemini CLI or Copilot CLI, or name your own agent under [agent] in \
             {FILE}: command = [\"my-agent\"]"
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
    let tracker = registry::tracker_capabilities(config);
    steps.push(if tracker.in_repository {
        "File a task: shiftwork add \"<what to do>\"".into()
    } else if tracker.roles_are_labels {
        format!("Label an issue `{}`{opt_in}.", tracker.names.ready)
    } else {
        format!("Move an issue to `{}`{opt_in}.", tracker.names.ready)
    });
    steps.push("Start working: shiftwork run".into());
    steps.iter().enumerate().fold("Next:".into(), |text, (at, step)| format!("{text}\n  {}. {step}", at + 1))
}
