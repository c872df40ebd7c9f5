//! Fitting the roles to a tracker whose roles are the states of its own workflow.

use shiftwork_core::config::Layer;
use shiftwork_core::ports::{Tracker, Workspace};
use shiftwork_core::role::Role;
use shiftwork_core::rules::Targets;
use shiftwork_core::{Result, setup};
use shiftwork_lease::RefStore;

use crate::project::Project;

/// People work in the same states, so an item must be opted in.
pub fn opt_in(project: &Project<'_>) -> Option<Layer> {
    let intake = &project.config().intake;
    (intake.label.is_none() && intake.assignee.is_none())
        .then(|| Layer::of("init", "intake.label", setup::OPT_IN_LABEL))
}

pub fn roles(project: &Project<'_>, tracker: &dyn Tracker) -> Vec<Role> {
    let default_branch =
        project.store.sync().ok().and_then(|()| project.workspace.default_branch().ok()).unwrap_or_default();
    Targets { config: project.config(), done: &tracker.capabilities().names.done, default_branch: &default_branch }
        .roles_in_use()
}

/// The proposed settings, and the roles that no state fits.
pub fn mapping(project: &Project<'_>, tracker: &dyn Tracker) -> Result<(Vec<Layer>, Vec<&'static str>)> {
    let proposal = setup::propose(&tracker.states()?, &tracker.capabilities().names);
    let config = project.config();
    let single = project.config().deploy.branches.is_empty();
    let layer = |(role, state): (String, String)| {
        // With one environment, one name is all that `done` needs.
        let role = if single && role.starts_with("done") { "done".into() } else { role };
        Layer::of("init", &format!("{}.workflow.{role}", config.tracker.as_str()), state)
    };
    Ok((proposal.found.into_iter().map(layer).collect(), proposal.missing))
}

pub fn advice(project: &Project<'_>, tracker: &dyn Tracker) -> Option<String> {
    let capabilities = tracker.capabilities();
    if capabilities.roles_are_labels || capabilities.derives_role {
        return None;
    }
    let (layers, missing) = mapping(project, tracker).ok()?;
    let gap = if missing.is_empty() {
        String::new()
    } else {
        format!("No state fits {}: add one to the workflow, or name one.\n", missing.join(" or "))
    };
    Some(format!("{gap}The workflow's own states suggest:\n{}", Layer::to_toml(&layers).ok()?.trim_end()))
}
