use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::automation::{Change, Health, JobObservation, LastRun, Plan, Routine};
use shiftwork_core::ports::Installed;
use shiftwork_lease::RefStore;

use super::{SchedulerArgs, host, note_lines};
use crate::automation::Host;
use crate::context::Context;
use crate::project::Project;
use crate::ui::Output;

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    scheduler_args: SchedulerArgs,
}

#[derive(Serialize)]
struct Finding {
    name: String,
    job: Option<Routine>,
    status: Health,
    reason: String,
    /// Where the entry is.
    place: Option<String>,
    last_run: Option<LastRun>,
    log: Option<String>,
}

impl Status {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let host = host(context, &project)?;
        let kind = self.scheduler_args.scheduler.or_else(|| host.in_use().next()).map_or_else(|| host.native(), Ok)?;
        let plan = host.plan(kind, host.options_in(kind).unwrap_or_default())?;
        let findings = findings(&project, &host, &plan)?;
        let any = |statuses: &[Health]| findings.iter().any(|finding| statuses.contains(&finding.status));
        let fine = findings.iter().all(|finding| finding.status.is_fine());

        let mut notes = vec![];
        if any(&[Health::Missing, Health::Drifted]) {
            notes.push(format!("`shiftwork setup-automations {}` puts the entries right.", plan.flags()));
        }
        if any(&[Health::Overdue]) {
            notes
                .push(format!("Check that {} is running these jobs, and that their machine was awake.", kind.as_str()));
        }
        if kind.is_runtime() {
            notes.push(format!(
                "{0} cannot be asked, so this goes by what setup listed for {0}, and by the runs.",
                kind.as_str()
            ));
        }
        notes.extend(host.others(kind));
        let line = |finding: &Finding| {
            let look_at = match finding.status {
                Health::Failing => finding.log.as_ref(),
                Health::Drifted => finding.place.as_ref(),
                _ => None,
            };
            let look_at = look_at.map(|place| format!("\n{:11}see {place}", "")).unwrap_or_default();
            format!("  {:<7}  {}\n{:11}{}{look_at}", finding.status.as_str(), finding.name, "", finding.reason)
        };
        let skipped = plan.skipped.iter().filter(|job| findings.iter().all(|finding| finding.name != job.name));
        let lines = [format!("Jobs of {} in {}:", host.names.project, kind.as_str())]
            .into_iter()
            .chain(findings.iter().map(line))
            .chain(skipped.map(|job| format!("  skipped  {}\n{:11}{}", job.name, "", job.reason)))
            .chain(note_lines(&notes));
        let json = json!({
            "scheduler": kind, "project": host.names.project, "ok": fine, "options": plan.options,
            "jobs": findings, "skipped": plan.skipped, "notes": notes,
        });
        Ok(Output::lines(lines, json).failing_if(!fine))
    }
}

fn findings(project: &Project<'_>, host: &Host, plan: &Plan) -> Result<Vec<Finding>> {
    let scheduler = host.scheduler(plan.scheduler);
    let published = plan.scheduler.runs_elsewhere();
    let entries = scheduler.render(plan)?;
    let engine =
        published.then(|| project.store.sync().map_err(Into::into).and_then(|()| project.engine())).transpose()?;
    let mut findings = vec![];
    for name in host.names.all() {
        let since = |found: Installed| Installed { since: found.since.or(host.state.set_up_at()), ..found };
        let installed = scheduler.find(&name)?.map(since);
        let wanted = entries.iter().find(|entry| entry.name == name).map(|entry| &*entry.text);
        let job = plan.automations.iter().find(|job| job.name == name);
        let last_run = match (job, &engine) {
            (Some(job), Some(engine)) => engine.published(job.routine)?,
            (Some(job), None) => host.state.last_run(job.routine),
            (None, _) => None,
        };
        let (status, reason) = match (Change::of(&host.names, wanted, installed.as_ref()), job.zip(wanted)) {
            (Change::Left, _) if wanted.is_some() => {
                (Health::Drifted, "an entry that is not Shiftwork's has its name".into())
            }
            (Change::Removed, _) => (Health::Drifted, "it is installed, and no longer applies".into()),
            (Change::Unchanged, _) if !published && host.state.set_up_at().is_none() => {
                (Health::Drifted, "its saved variables are gone".into())
            }
            (_, Some((job, wanted))) => {
                let installed = installed.as_ref();
                let last = last_run.as_ref();
                JobObservation { cadence: job.cadence, wanted, installed, last, published }.health(Timestamp::now())
            }
            (Change::Created | Change::Updated, None) => {
                (Health::Drifted, "it is not what setup would write today".into())
            }
            (_, None) => continue,
        };
        let job = job.map(|job| job.routine);
        let place = installed.map(|found| found.place);
        let log = if published { None } else { job.map(|job| host.state.log_file(job).display().to_string()) };
        findings.push(Finding { name, job, status, reason, place, last_run, log });
    }
    Ok(findings)
}
