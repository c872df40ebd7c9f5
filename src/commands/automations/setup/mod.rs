mod report;

use clap::Args;
use serde_json::json;
use shiftwork_core::automation::{Change, Options, Plan, Variables, variables_to_save};
use shiftwork_core::config::TrackerKind;
use shiftwork_core::job::Job;
use shiftwork_core::ports::Agent;
use shiftwork_core::{Error, Result};
use shiftwork_engine::automation::reconcile;

use self::report::Report;
use super::changes::Changes;
use super::{SchedulerArgs, host, manual_step_notice};
use crate::context::Context;
use crate::project::Project;
use crate::settings::config_files;
use crate::ui::Output;

#[derive(Args)]
pub struct Setup {
    /// Mark the PRDs of the daily ideation ready, and not drafts
    #[arg(long)]
    auto_start_prds: bool,
    /// Mark the findings of the daily exploration ready, and not drafts
    #[arg(long)]
    auto_start_tickets: bool,
    #[command(flatten)]
    scheduler_args: SchedulerArgs,
    /// Install one supervised `run` in place of the five jobs
    #[arg(long)]
    service: bool,
    /// How many machines take tickets at once, on github-actions, gitlab-ci and kubernetes
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    workers: u32,
}

impl Setup {
    pub fn run(self, context: &Context) -> Result<Output> {
        let Self { auto_start_prds, auto_start_tickets, scheduler_args, service, workers } = self;
        let project = context.project()?;
        check_queues(context, &project)?;
        let host = host(context, &project)?;
        let kind = scheduler_args.scheduler.map_or_else(|| host.native(), Ok)?;
        let plan = host.plan(kind, Options { auto_start_prds, auto_start_tickets, service, workers })?;
        let scheduler = host.scheduler(kind);
        let entries = scheduler.render(&plan)?;
        let mut notes = Vec::from_iter(manual_step_notice(kind, "setup-automations"));
        match scheduler.preflight() {
            Err(error) if context.dry_run => notes.push(format!("Setup would stop: {error}")),
            checked => checked?,
        }

        let _lock = (!context.dry_run).then(|| host.state.lock_setup()).transpose()?;
        let mut variables = None;
        let mut are_new = false;
        if kind.runs_elsewhere() {
            notes.extend(uncommitted_settings(&project));
            notes.extend(login_left_behind(&project, &plan));
        } else {
            let before = host.state.variables()?.unwrap_or_default();
            let of_agents = project.variables_of_agents();
            let after =
                variables.insert(variables_to_save(project.config(), &of_agents, &context.variables, before.clone()));
            are_new = *after != before;
            notes.extend(gaps(&project, &plan, after));
            if !context.dry_run {
                host.state.save_variables(after)?;
            }
        }
        let mut changes = Changes(reconcile(&*scheduler, &host.names, &entries, context.dry_run));
        // A service reads its variables when it starts.
        for (name, change) in
            changes.0.iter_mut().filter(|(_, change)| service && are_new && *change == Ok(Change::Unchanged))
        {
            let mut restarted = entries.iter().filter(|entry| entry.name == *name && !context.dry_run);
            *change = restarted.try_for_each(|entry| scheduler.put(entry)).map(|()| Change::Updated);
        }
        notes.extend([scheduler.advice(&plan), host.others(kind)].concat());

        let report = Report { context, host: &host, plan: &plan, changes, variables, notes };
        let incomplete = entries.iter().any(|entry| report.changes.of(&entry.name) == Some(Change::Left));
        let failed = incomplete || report.changes.errors().next().is_some();
        let mut json = report.json();
        json["entries"] = entries.iter().map(|entry| json!({"name": entry.name, "text": entry.text})).collect();
        Ok(Output::lines(report.lines(), json).failing_if(failed))
    }
}

/// Only what needs no network: jobs are often set up for a machine other than this one.
fn check_queues(context: &Context, project: &Project<'_>) -> Result<()> {
    let config = project.config();
    let root = project.repo.root();
    let is_configured = config_files(&project.repo).iter().any(Option::is_some) || config.source.is_some();
    if !context.assignments()?.is_empty() {
        Err(Error::misconfigured("the jobs would not get what --set gives").hint("Put it in shiftwork.toml."))
    } else if config.tracker == TrackerKind::Files && !is_configured && !root.join(&config.files.dir).is_dir() {
        Err(Error::misconfigured(format!(
            "there is no queue: no tracker is configured, and there is no {}/",
            config.files.dir
        ))
        .hint("Run `shiftwork init`."))
    } else {
        project.engine_with_prds().map(drop)
    }
}

/// What a job on this machine would lack.
fn gaps(project: &Project<'_>, plan: &Plan, saved: &Variables) -> Vec<String> {
    let lacking = plan.credentials.iter().filter(|credential| {
        !(credential.for_agent
            || credential.has_command
            || credential.variables.iter().any(|name| saved.contains_key(*name)))
    });
    let tokens = lacking.map(|credential| {
        format!(
            "The jobs have no token for {}. Set {}, and run this again.",
            credential.vendor, credential.variables[0]
        )
    });
    let agent =
        project.agents().preflight(None, Job::Implement).err().map(|error| format!("No agent can start: {error}"));
    tokens.chain(agent).collect()
}

/// A runner gets only the usual secrets, and this machine's login may need others.
fn login_left_behind(project: &Project<'_>, plan: &Plan) -> Option<String> {
    let mut others = project.variables_of_agents();
    others.retain(|name| !plan.credentials.iter().any(|credential| credential.variables.contains(&name.as_str())));
    (!others.is_empty()).then(|| {
        format!("Here the agent also uses {}. Add to the jobs whichever of these its login needs.", others.join(", "))
    })
}

/// What is set in places that a fresh clone lacks.
fn uncommitted_settings(project: &Project<'_>) -> Option<String> {
    let is_local = |source: &str| source.starts_with("SHIFTWORK__") || source.contains(".local.");
    let settings = project.settings.loaded.settings().into_iter();
    let keys: Vec<_> = settings.filter(|setting| is_local(&setting.source)).map(|setting| setting.key).collect();
    (!keys.is_empty())
        .then(|| format!("The jobs read only committed config, and will not get these: {}.", keys.join(", ")))
}
