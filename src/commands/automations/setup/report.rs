//! What setup says that it did.

use serde_json::{Value, json};
use shiftwork_core::automation::{Automation, Change, Plan, Variables};

use crate::automation::Host;
use crate::commands::automations::changes::Changes;
use crate::commands::automations::note_lines;
use crate::context::Context;

pub struct Report<'a> {
    pub context: &'a Context,
    pub host: &'a Host,
    pub plan: &'a Plan,
    pub changes: Changes,
    /// Those of the jobs, if they run on this machine.
    pub variables: Option<Variables>,
    pub notes: Vec<String>,
}

impl Report<'_> {
    fn change(&self, job: &Automation) -> &'static str {
        match self.changes.of(&job.name) {
            Some(_) if self.plan.scheduler.is_runtime() => "listed",
            change => change.map_or("failed", Change::as_str),
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let context = self.context;
        let plan = self.plan;
        let options = self.plan.options;
        let mut lines = vec![format!(
            "Jobs of {} in {}, with auto-start-prds={} and auto-start-tickets={}{}:",
            self.host.names.project,
            plan.scheduler.as_str(),
            options.auto_start_prds,
            options.auto_start_tickets,
            if context.dry_run { " (a dry run: nothing is written)" } else { "" }
        )];
        for job in &plan.automations {
            lines.push(format!("  {:<9}  {}", self.change(job), job.name));
            lines.push(format!("{:13}{}: shiftwork {}", "", job.cadence.in_words(), job.command.join(" ")));
        }
        lines.extend(plan.skipped.iter().map(|job| format!("  skipped    {}\n{:13}{}", job.name, "", job.reason)));
        lines.extend(self.changes.lines(context));
        lines.extend(self.variables.iter().map(|variables| {
            let names = variables.keys().cloned().collect::<Vec<_>>().join(", ");
            let file = self.host.state.variables_file();
            format!("{} these in {}, which only you can read: {names}.", context.did("Saved", "save"), file.display())
        }));
        lines.extend(note_lines(&self.notes));
        lines
    }

    pub fn json(&self) -> Value {
        let plan = self.plan;
        let job = |job: &Automation| {
            json!({
                "name": job.name,
                "job": job.routine,
                "change": self.change(job),
                "runs": job.command.join(" "),
                "command": plan.shell_line(job),
                "cadence": job.cadence.in_words(),
                "cron": job.cadence.cron(),
                "rrule": job.cadence.rrule(),
            })
        };
        let mut json = self.changes.json(self.context, self.host, plan.scheduler, &self.notes);
        json["options"] = json!(plan.options);
        json["jobs"] = plan.automations.iter().map(job).collect();
        json["skipped"] = json!(plan.skipped);
        json["environment"] = json!(self.variables.as_ref().map(|variables| {
            json!({"file": self.host.state.variables_file(), "variables": variables.keys().collect::<Vec<_>>()})
        }));
        if plan.scheduler.is_runtime() {
            let to_create = |automation: &Automation| {
                let mut entry = job(automation);
                entry["prompt"] = json!(plan.prompt(automation));
                entry["cwd"] = json!(plan.site.dir);
                entry["repository"] = json!(plan.site.remote);
                entry
            };
            json["create"] = plan.automations.iter().map(to_create).collect();
            json["remove"] = plan.skipped.iter().map(|job| json!({"name": job.name})).collect();
        }
        json
    }
}
