use clap::Args;
use serde_json::json;
use shiftwork_core::config::{Layer, SourceKind, TrackerKind};
use shiftwork_core::item::Label;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::same_name;
use shiftwork_core::{Result, setup};

use crate::context::Context;
use crate::project::Project;
use crate::settings;
use crate::ui::Output;

#[derive(Args)]
pub struct SetupGithub {}

impl SetupGithub {
    pub fn run(self, context: &Context) -> Result<Output> {
        let gitea = settings::load(context, &context.repo()?, vec![])?.loaded.config.tracker == TrackerKind::Gitea;
        let project =
            Project::open(context, vec![Layer::of("setup-github", "tracker", if gitea { "gitea" } else { "github" })])?;
        let tracker = project.tracker()?;
        let wanted = [
            needed(&project, &*tracker),
            if gitea { vec![] } else { setup::prd_labels(&project.config().github.labels.prd) },
        ]
        .concat();
        let created = define_missing(context, &*tracker, &wanted)?;
        let existing: Vec<_> = wanted.iter().map(|label| &label.name).filter(|name| !created.contains(name)).collect();
        let lines = created.iter().map(|name| format!("{} {name}", context.did("Created", "create")));
        let kept = format!(
            "Already there, and left as they are: {}",
            if existing.is_empty() {
                "none".into()
            } else {
                existing.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(", ")
            }
        );
        Ok(Output::lines(
            lines.chain([kept]),
            json!({"created": created, "existing": existing, "dry_run": context.dry_run}),
        ))
    }
}

/// The labels that build items need on this tracker.
pub fn needed(project: &Project<'_>, tracker: &dyn Tracker) -> Vec<Label> {
    let capabilities = tracker.capabilities();
    let roles = if capabilities.roles_are_labels { setup::build_labels(&capabilities.names) } else { vec![] };
    roles.into_iter().chain(project.config().intake.label.as_deref().map(setup::opt_in_label)).collect()
}

/// Returns the names of those that were missing.
pub fn define_missing(context: &Context, tracker: &dyn Tracker, wanted: &[Label]) -> Result<Vec<String>> {
    let (mut present, mut created) = (tracker.labels()?, vec![]);
    for label in wanted {
        if !present.iter().any(|name| same_name(name, &label.name)) {
            if !context.dry_run {
                tracker.define_label(label)?;
            }
            present.push(label.name.clone());
            created.push(label.name.clone());
        }
    }
    Ok(created)
}

/// Creates the labels that the configured source lacks, and returns their names.
pub fn define_for_prds(context: &Context, project: &Project<'_>) -> Result<Vec<String>> {
    let config = project.config();
    match config.source {
        Some(SourceKind::GitHub) => {
            define_missing(context, &*project.github()?.tracker(), &setup::prd_labels(&config.github.labels.prd))
        }
        Some(SourceKind::Linear) if !context.dry_run => {
            project.linear_source()?.define_labels(&setup::prd_labels(&config.linear.labels.prd))
        }
        _ => Ok(vec![]),
    }
}
