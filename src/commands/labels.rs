use clap::Args;
use serde_json::json;
use shiftwork_adapters::registry;
use shiftwork_core::config::Layer;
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
        let kind = settings::load(context, &context.repo()?, vec![])?.loaded.config.usual_hub();
        let project = Project::open(context, vec![Layer::of("setup-github", "tracker", kind.as_str())])?;
        let tracker = project.tracker()?;
        let mut wanted = needed(&project, &*tracker);
        wanted.extend(setup::prd_labels(project.config().hub_prd_labels()));
        let created = define_on_tracker(context, &*tracker, &wanted)?;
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

/// Creates those of `wanted` that the tracker lacks, and returns their names.
pub fn define_on_tracker(context: &Context, tracker: &dyn Tracker, wanted: &[Label]) -> Result<Vec<String>> {
    define_missing(context, tracker.labels()?, wanted, |label| tracker.define_label(label))
}

/// Creates the labels that the configured source lacks, and returns their names.
pub fn define_on_source(context: &Context, project: &Project<'_>) -> Result<Vec<String>> {
    let config = project.config();
    if let Some(names) = config.source.and_then(|kind| registry::prd_role_labels(kind, config))
        && let Some(source) = project.source()?
    {
        return define_missing(context, source.labels()?, &setup::prd_labels(names), |label| {
            source.define_label(label)
        });
    }
    Ok(vec![])
}

fn define_missing(
    context: &Context,
    mut present: Vec<String>,
    wanted: &[Label],
    define: impl Fn(&Label) -> Result<()>,
) -> Result<Vec<String>> {
    let mut created = vec![];
    for label in wanted {
        if !present.iter().any(|name| same_name(name, &label.name)) {
            if !context.dry_run {
                define(label)?;
            }
            present.push(label.name.clone());
            created.push(label.name.clone());
        }
    }
    Ok(created)
}
