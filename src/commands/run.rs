use clap::Args;
use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::text::plural;
use shiftwork_engine::Mode;
use shiftwork_lease::RefStore;

use super::intake::Staleness;
use super::{Target, argument};
use crate::context::Context;
use crate::project::Project;
use crate::ui::Output;

#[derive(Args)]
pub struct Run {
    /// Start what is due now, and wait for it
    #[arg(long, conflicts_with = "until_idle")]
    once: bool,
    /// Go on until only people, or other machines, can move things
    #[arg(long)]
    until_idle: bool,
    /// How many agents may work at once
    #[arg(long, value_name = "N")]
    jobs: Option<u32>,
    #[command(flatten)]
    staleness: Staleness,
    #[command(flatten)]
    target: Target,
}

impl Run {
    pub fn run(self, context: &Context) -> Result<Output> {
        context.stop_gently()?;
        context.ui.stream_endings();
        let project = Project::open(
            context,
            [self.target.layers(), self.staleness.layers(), argument("limits.jobs", self.jobs)].concat(),
        )?;
        let mode = match (self.once, self.until_idle) {
            (true, _) => Mode::Once,
            (_, true) => Mode::UntilIdle,
            _ => Mode::Continuous,
        };
        if mode == Mode::Continuous && project.store.sync().is_ok() {
            project.warn_of_unpushed();
        }
        let report = project.engine_with_prds()?.run(mode)?;
        if mode == Mode::Continuous && !context.dry_run {
            return Ok(Output::new("Stopped. Work in hand is saved, and its leases are handed back.", json!(report)));
        }
        project.warn_of_unpushed();
        let examined = plural(report.examined, "item");
        let summary = match (report.steps.len(), report.errors.len()) {
            (0, 0) if report.held.is_empty() => format!("Nothing to do (examined {examined})."),
            (0, 0) => format!("Nothing can start (examined {examined})."),
            (steps, 0) => format!("{} {}.", context.did("Took", "take"), plural(steps, "step")),
            (steps, errors) => format!("Took {}, and {errors} failed.", plural(steps, "step")),
        };
        Ok(Output::new(format!("{summary} `shiftwork status` shows what is left."), json!(report))
            .failing_if(!report.errors.is_empty() || report.source_failed))
    }
}
