//! What a scheduler starts. It gives a job its variables and its log, runs its commands, and records how they went.

mod outcome;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser};
use jiff::Timestamp;
use serde_json::json;
use shiftwork_core::automation::{Cadence, LastRun, Routine, RoutineResult, SSH_AGENT, THEN};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};

use self::outcome::{CommandOutcome, conclude};
use crate::automation::{State, program};
use crate::cli::Cli;
use crate::context::Context;
use crate::options;
use crate::ui::{Output, view};

/// A service that has lasted this long counts as up, and is asked this often whether that is news.
const SERVICE_GLANCE: Duration = Duration::from_mins(5);

#[derive(Args)]
pub struct Scheduled {
    job: Routine,
    /// The folder of the job's variables, outcome and log
    #[arg(long, value_name = "DIR", required_unless_present = "publish")]
    state: Option<PathBuf>,
    /// Keep the outcome on the remote instead
    #[arg(long, conflicts_with = "state")]
    publish: bool,
    /// The variables and the log are in place
    #[arg(long)]
    prepared: bool,
    /// Commands, with `then` between them
    #[arg(last = true, required = true)]
    words: Vec<String>,
}

impl Scheduled {
    pub fn run(self, context: &Context) -> Result<Output> {
        if context.dry_run {
            return Err(Error::misconfigured("a scheduled job has no dry run").hint("Give --dry-run to its command."));
        }
        match &self.state {
            Some(dir) => self.run_here(context, &State::new(dir.clone())),
            None => self.run_elsewhere(context),
        }
    }

    fn run_here(&self, context: &Context, state: &State) -> Result<Output> {
        let unprepared = (!self.prepared).then(|| self.start_again(context, state));
        let Some(_lock) = state.lock(self.job)? else {
            return Ok(Output::new("Its last run has not ended, so this turn is left out.", json!({})));
        };
        let earlier = state.last_run(self.job);
        let begun = begun();
        state.record(self.job, &begun)?;
        context.ui.remark(&format!("== {}", view::local_time(begun.started_at)));
        let outcomes =
            unprepared.map_or_else(|| self.outcomes(context), |error| vec![CommandOutcome::from(Err(error))]);
        let (run, output) = conclude(context, begun, &outcomes);
        context.ui.remark(&output.text);
        state.record(self.job, earlier.as_ref().filter(|earlier| run.would_hide(earlier)).unwrap_or(&run))?;
        Ok(output)
    }

    /// Becomes the same command with the saved variables, and with stderr in the log. It returns only if that fails.
    fn start_again(&self, context: &Context, state: &State) -> Error {
        let command = || {
            let gone =
                || Error::misconfigured("the job's variables are gone").hint("Run `shiftwork setup-automations`.");
            let mut variables = state.variables()?.ok_or_else(gone)?;
            variables.retain(|name, _| name != SSH_AGENT || !context.variables.contains_key(name));
            let mut command = std::process::Command::new(program()?);
            command.args(["scheduled", self.job.as_str(), "--prepared", "--state"]).arg(state.dir()).arg("--");
            command.args(&self.words).current_dir(&context.dir).envs(variables).stderr(state.open_log(self.job)?);
            Ok(command)
        };
        command().map_or_else(
            |error| error,
            |mut command| {
                Error::failed(format!("cannot start in {}: {}", context.dir.display(), command.exec()))
                    .hint("If the project has moved, run `shiftwork setup-automations` in its new place.")
            },
        )
    }

    fn run_elsewhere(&self, context: &Context) -> Result<Output> {
        let job = self.job;
        let engine = context.project()?.engine()?;
        if job == Routine::Service {
            let engine = context.project()?.engine()?;
            thread::spawn(move || {
                loop {
                    thread::sleep(SERVICE_GLANCE);
                    // The service itself reports an outage.
                    let _ = engine.publish(job, &begun());
                }
            });
        }
        let (run, output) = conclude(context, begun(), &self.outcomes(context));
        // One worker that stops says nothing of the others.
        if (job != Routine::Service || run.outcome == RoutineResult::Failed)
            && let Err(error) = engine.publish(job, &run)
        {
            context.ui.warn(&format!("automation-status will not know of this run: {error}"));
        }
        Ok(output)
    }

    /// A command that fails does not keep the next from running.
    fn outcomes(&self, context: &Context) -> Vec<CommandOutcome> {
        if matches!(self.job.cadence(), Cadence::Daily { .. }) {
            match context.project().and_then(|project| project.engine()?.claim_today(self.job)) {
                Ok(true) => {}
                Ok(false) => {
                    return vec![CommandOutcome::plain(RoutineResult::Skipped, "It has run today already.".into())];
                }
                Err(error) => return vec![CommandOutcome::from(Err(error))],
            }
        }
        let run = |words: &[String]| {
            let args = ["shiftwork".into()].into_iter().chain(words.iter().map(OsString::from)).collect();
            let cli = Cli::try_parse_from(options::rewrite_as_flags(Cli::command(), args)?).map_err(|error| {
                Error::misconfigured(one_line(&error.to_string(), 200)).hint("Run `shiftwork setup-automations`.")
            })?;
            cli.command.run(context)
        };
        let commands = self.words.split(|word| word == THEN).take_while(|_| !context.shutdown.load(Ordering::Relaxed));
        let mut outcomes: Vec<_> = commands.map(|words| CommandOutcome::from(run(words))).collect();
        if !context.shutdown.load(Ordering::Relaxed)
            && outcomes.iter().all(|outcome| outcome.result != RoutineResult::Failed)
        {
            let checked = context.project().and_then(|project| project.engine()?.check_logins());
            outcomes.extend(checked.err().map(|error| CommandOutcome::from(Err(error))));
        }
        outcomes
    }
}

fn begun() -> LastRun {
    LastRun { started_at: Timestamp::now(), ended_at: None, outcome: RoutineResult::Running, summary: String::new() }
}
