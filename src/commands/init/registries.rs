//! Learning which hosts and ports the sandbox must allow, by watching the project's own commands.

use shiftwork_core::config::{Layer, Network};
use shiftwork_core::text::roughly;
use shiftwork_core::{Result, wording};
use shiftwork_lease::RefStore;

use crate::context::Context;
use crate::project::{LEARNING_TIME, Project, Purpose, guess_commands};

/// The settings that it learned. What a person should know is added to `lines`.
pub fn learn(context: &Context, project: &Project<'_>, lines: &mut Vec<String>) -> Result<Vec<Layer>> {
    let config = project.config();
    if !config.sandbox.confines(&config.agent.wrapper) {
        return Ok(vec![]);
    }
    project.runner.backend()?;
    let has_commands = config.hooks.setup.is_some() || !config.checks.is_empty();
    if config.sandbox.network == Network::Open
        || (!has_commands && guess_commands(context, &project.repo).fetches.is_empty())
    {
        return Ok(vec![]);
    }
    context.ui.remark(&format!(
        "Trying the project in the sandbox for up to {}, to learn which hosts it needs. Ctrl-C skips this.",
        roughly(LEARNING_TIME)
    ));
    project.store.sync()?;
    let trial = project.try_base(Purpose::Learn)?;
    match trial.result.as_ref().map(|result| result.failed().next()) {
        None => lines.push("The checks did not finish. `shiftwork doctor` runs them to their end, and names any host that is still missing.".into()),
        Some(Some(failed)) => lines.push(format!("`{}` fails on the base. `shiftwork doctor` shows why.", failed.command)),
        Some(None) => {}
    }
    let settings = wording::allowing_settings(&Vec::from_iter(trial.wanted), config);
    Ok(settings.into_iter().map(|(key, value)| Layer::of("init", key, value)).collect())
}
