use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::text::plural;
use shiftwork_engine::{Mode, RunReport};
use shiftwork_lease::RefStore;

use super::{Staleness, Target, argument};
use crate::board::{self, AllowedHosts};
use crate::context::Context;
use crate::daemon::{self, Daemon, DaemonStats, Journal};
use crate::memory;
use crate::project::Project;
use crate::settings::config_files;
use crate::ui::{DaemonReporting, Output};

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
    /// Serve the board, /metrics and /healthz on this address and port
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    hosts: AllowedHosts,
    /// How progress is written to stderr: text, or one JSON object to a line
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    staleness: Staleness,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Run {
    pub fn run(self, context: &Context) -> Result<Output> {
        memory::give_back_promptly();
        context.handle_stop_signals()?;
        let arguments = [self.target.layers(), self.staleness.layers(), argument("limits.jobs", self.jobs)].concat();
        let files = config_files(&context.repo()?);
        let project = Project::open(context, arguments.clone())?;
        if (self.once || self.until_idle)
            && !context.dry_run
            && project.config().sandbox.confines(&project.config().agent.wrapper)
        {
            // The sandbox is tried during the first fetch. If that fails, it is tried again when work is due.
            let runner = project.runner.clone();
            std::thread::spawn(move || runner.backend().is_ok());
        }
        let board = Arc::new(project.board()?);
        let stats = Arc::new(DaemonStats::new(project.config().daemon.keep_awake));
        let journal = (!context.dry_run).then(|| Journal::new(&project.repo));
        context.ui.report_as_daemon(DaemonReporting {
            stats: stats.clone(),
            journal,
            json_lines: self.log_format == LogFormat::Json,
        });
        project.payers().iter().for_each(|line| context.ui.remark(line));
        if let Some(address) = self.listen {
            board::serve(context, (address, self.hosts), board.clone(), Some(stats))?;
        }
        if self.once || self.until_idle || context.dry_run {
            let report = board.engine().run(if self.until_idle { Mode::UntilIdle } else { Mode::Once })?;
            project.warn_of_unpushed();
            daemon::tidy_up(context, &project, &board.engine());
            return Ok(summary(context, &report));
        }
        if project.store.sync().is_ok() {
            project.warn_of_unpushed();
        }
        let report = Daemon { context, arguments, board, store: project.store.clone() }.run(files)?;
        let cause = context.stop_signal().map(|name| format!(" by {name}")).unwrap_or_default();
        let text = format!("Stopped{cause}. Unfinished work is saved, and any machine can go on with it.");
        Ok(Output::new(text, json!(report)))
    }
}

fn summary(context: &Context, report: &RunReport) -> Output {
    let examined = plural(report.examined, "item");
    let summary = match (report.steps.len(), report.errors.len()) {
        (0, 0) if report.queue_failed => format!("No item could be read (examined {examined})."),
        (0, 0) if report.held.is_empty() => format!("Nothing to do (examined {examined})."),
        (0, 0) => format!("Nothing can start (examined {examined})."),
        (steps, 0) if context.dry_run => format!("Would take {}.", plural(steps, "step")),
        (_, 0) => format!(
            "Worked on {}.",
            plural(HashSet::<_>::from_iter(report.steps.iter().map(|it| &it.id)).len(), "item")
        ),
        (steps, errors) => format!("{} worked, and {errors} failed.", plural(steps, "step")),
    };
    let failed = !report.errors.is_empty() || report.source_failed || report.queue_failed;
    Output::new(format!("{summary} `shiftwork status` shows what is left."), json!(report)).failing_if(failed)
}
