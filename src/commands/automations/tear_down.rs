use clap::Args;
use serde_json::json;
use shiftwork_core::automation::{Change, Routine};
use shiftwork_core::{Config, Result};
use shiftwork_engine::automation::reconcile;

use super::changes::Changes;
use super::{SchedulerArgs, manual_step_notice, note_lines};
use crate::automation::Host;
use crate::context::Context;
use crate::settings;
use crate::ui::Output;

#[derive(Args)]
pub struct TearDown {
    #[command(flatten)]
    scheduler_args: SchedulerArgs,
}

impl TearDown {
    pub fn run(self, context: &Context) -> Result<Output> {
        let repo = context.repo()?;
        // A broken config is a reason to stop the jobs, and must not prevent it.
        let (config, address) = match settings::load(context, &repo, vec![]) {
            Ok(settings) => (settings.loaded.config, settings.code_url),
            Err(error) => {
                context
                    .ui
                    .warn(&format!("the project is named after `origin`, since the config cannot be read: {error}"));
                (Config::default(), repo.remote_url("origin"))
            }
        };
        let host = Host::new(context, &repo, &config, address.as_deref())?;
        let kind = self.scheduler_args.scheduler.map_or_else(|| host.native(), Ok)?;
        let scheduler = host.scheduler(kind);
        let _lock = (!context.dry_run).then(|| host.state.lock_setup()).transpose()?;
        let changes = Changes(reconcile(&*scheduler, &host.names, &[], context.dry_run));
        let failed = changes.errors().next().is_some();
        if !(context.dry_run || failed) && host.in_use().all(|kind| kind.runs_elsewhere()) {
            host.state.forget()?;
        }

        let five = Routine::JOBS.map(|job| host.names.of(job));
        let mut notes = Vec::from_iter(manual_step_notice(kind, "tear-down-automations"));
        if !changes.named(Change::Removed).is_empty() {
            notes.extend(scheduler.tear_down_advice(&host.names));
        }
        notes.extend(host.others(kind));
        let mut json = changes.json(context, &host, kind, &notes);
        let lines: Vec<_> = if kind.is_runtime() {
            json["create"] = json!([]);
            json["removed"] = json!([]);
            json["remove"] = five.iter().map(|name| json!({"name": name})).collect();
            five.iter().map(|name| format!("To remove: {name}")).collect()
        } else {
            let absent: Vec<_> = five.iter().filter(|name| changes.of(name) == Some(Change::Absent)).collect();
            json["absent"] = json!(absent);
            changes
                .lines(context)
                .into_iter()
                .chain(absent.iter().map(|name| format!("Already absent: {name}")))
                .collect()
        };
        let heading = format!("Jobs of {} in {}:", host.names.project, kind.as_str());
        let lines = [heading].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).chain(note_lines(&notes));
        Ok(Output::lines(lines, json).failing_if(failed))
    }
}
