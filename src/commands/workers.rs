//! `task-work`, `pr-check`, `pr-respond` and `task-close-out`.

use clap::Args;
use serde_json::json;
use shiftwork_core::Result;
use shiftwork_engine::{Engine, Outcome, Worked};
use shiftwork_lease::PrNumber;

use super::Target;
use crate::context::Context;
use crate::project::Project;
use crate::ui::Output;

#[derive(Args)]
pub struct TaskWork {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
    #[command(flatten)]
    target: Target,
}

impl TaskWork {
    pub fn run(self, context: &Context) -> Result<Output> {
        work(context, &self.target, |project, engine| {
            engine.task_work(&project.item(self.item.as_deref())?).inspect_err(|error| project.warn_if_not_found(error))
        })
    }
}

#[derive(Args)]
pub struct PrCheck {
    /// The number of the pull request
    pr: PrNumber,
}

impl PrCheck {
    pub fn run(self, context: &Context) -> Result<Output> {
        let (pull, state) = context.project()?.engine()?.pr_check(self.pr)?;
        let json = json!({
            "pr": pull.number,
            "verdict": state.verdict.to_string(),
            "feedback": state.feedback.iter().map(|piece| &piece.id).collect::<Vec<_>>(),
            "failed_checks": state.failures.iter().map(|check| &check.name).collect::<Vec<_>>(),
        });
        Ok(Output::new(state.verdict.to_string(), json))
    }
}

#[derive(Args)]
pub struct PrRespond {
    /// The number of the pull request
    pr: PrNumber,
    #[command(flatten)]
    target: Target,
}

impl PrRespond {
    pub fn run(self, context: &Context) -> Result<Output> {
        work(context, &self.target, |_, engine| engine.pr_respond(self.pr))
    }
}

#[derive(Args)]
pub struct TaskCloseOut {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
    #[command(flatten)]
    target: Target,
}

impl TaskCloseOut {
    pub fn run(self, context: &Context) -> Result<Output> {
        work(context, &self.target, |project, engine| engine.task_close_out(&project.item(self.item.as_deref())?))
    }
}

fn work(
    context: &Context,
    target: &Target,
    worker: impl FnOnce(&Project<'_>, &Engine) -> Result<Worked>,
) -> Result<Output> {
    context.handle_stop_signals()?;
    let project = Project::open(context, target.layers())?;
    let Worked { id, outcome, marker } = worker(&project, &project.engine()?)?;
    let foreseen = outcome.as_ref().filter(|outcome| matches!(outcome, Outcome::Foreseen(_)));
    let pr = match &outcome {
        Some(Outcome::Delivered { pr, .. } | Outcome::Responded(pr) | Outcome::ClosedOut(pr)) => Some(*pr),
        _ => None,
    };
    let json = json!({"id": id, "outcome": outcome.as_ref().map(Outcome::word), "reason": outcome.as_ref().map(Outcome::to_string), "pr": pr});
    Ok(Output::lines(foreseen.map(|outcome| format!("{id}: {outcome}")), json).with_marker(marker.as_ref()))
}
