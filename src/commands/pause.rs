use clap::Args;
use serde_json::json;
use shiftwork_core::config::MergeWhen;
use shiftwork_core::{Result, wording};

use crate::context::Context;
use crate::ui::Output;

#[derive(Args)]
pub struct Pause {
    /// Why, for whoever sees the pause
    reason: Vec<String>,
}

impl Pause {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let by = project.person();
        let reason = if self.reason.is_empty() { format!("{by} asked for it") } else { self.reason.join(" ") };
        let pause = project.engine()?.pause(&by, &reason)?;
        let text = format!(
            "{} the fleet. Runs under way finish, and none starts until `shiftwork resume`.{}",
            context.did("Paused", "pause"),
            if project.config().merge.when == MergeWhen::Never { "" } else { " Nor does merge.when merge anything." }
        );
        Ok(Output::new(text, json!({"paused": pause, "dry_run": context.dry_run})))
    }
}

#[derive(Args)]
pub struct Resume {}

impl Resume {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine()?;
        let lifted = engine.resume(&project.person())?;
        let red = engine.forget_red_bases()?;
        let lines =
            lifted.iter().map(|pause| format!("{}: {}", context.did("Lifted", "lift"), wording::pause_reason(pause)));
        let checked = red.iter().map(|red| {
            format!("{} that {} is red, so it is checked again.", context.did("Forgot", "forget"), red.base)
        });
        let none = (lifted.is_empty() && red.is_empty()).then(|| "Nothing is paused.".to_owned());
        Ok(Output::lines(lines.chain(checked).chain(none), json!({"lifted": lifted, "dry_run": context.dry_run})))
    }
}
