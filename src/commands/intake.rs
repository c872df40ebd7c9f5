//! `intake` and `repair-intake`.

use clap::Args;
use serde_json::json;
use shiftwork_core::config::Layer;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::queue::{self, IntakeMode, Queue};
use shiftwork_core::text::{one_line, plural};
use shiftwork_core::{Error, Result, wording};
use shiftwork_engine::{Entry, Mode, Queues, RunReport};

use super::{Staleness, Target, argument};
use crate::context::Context;
use crate::project::Project;
use crate::ui::Output;
use crate::{daemon, settings};

#[derive(Args)]
struct Source {
    /// files, github, gitlab, gitea, linear, notion, confluence, org/repo, a Jira project key, JQL, or a queue's address
    queue: Option<String>,
    /// Which items of the queue: build, prd, or for repair both
    #[arg(long, value_name = "MODE")]
    intake_mode: Option<IntakeMode>,
    #[command(flatten)]
    target: Target,
}

impl Source {
    fn open<'c>(&self, context: &'c Context, arguments: Vec<Layer>) -> Result<(Project<'c>, Queues)> {
        let text = self.queue.as_deref().ok_or_else(|| Error::misconfigured("no queue is named").hint(queue::FORMS))?;
        let config = settings::load(context, &context.repo()?, vec![])?.loaded.config;
        let queue = Queue::parse(text, &config)?;
        let tracker = queue.as_tracker(&config);
        let source = queue.as_source(&config);
        let mode = match (queue.mode(self.intake_mode, &config), &tracker, &source) {
            (Some(mode), ..) => mode,
            (None, Some(tracker), Some(_)) if has_prd_labels(&Project::open(context, tracker.clone())?)? => {
                IntakeMode::Prd
            }
            (None, ..) => IntakeMode::Build,
        };
        let tracker = if mode == IntakeMode::Prd { None } else { tracker };
        let source = if mode == IntakeMode::Build { None } else { source };
        let queues = Queues { build: tracker.is_some(), prds: source.is_some() };
        if !(queues.build || queues.prds) {
            let kind = if mode == IntakeMode::Prd { "PRDs" } else { "build items" };
            return Err(Error::misconfigured(format!("`{}` holds no {kind}", one_line(text, 100)))
                .hint("Leave intake_mode out."));
        }
        context.handle_stop_signals()?;
        let layers = [tracker.unwrap_or_default(), source.unwrap_or_default(), self.target.layers(), arguments];
        Ok((Project::open(context, layers.concat())?, queues))
    }
}

fn has_prd_labels(project: &Project<'_>) -> Result<bool> {
    Ok(project.config().hub_prd_labels().role_of(&project.tracker()?.labels()?) != PrdRole::Other)
}

#[derive(Args)]
pub struct Intake {
    #[command(flatten)]
    source: Source,
    /// First answer and close out open pull requests, and continue work whose holder is gone
    #[arg(long)]
    tend: bool,
}

impl Intake {
    pub fn run(self, context: &Context) -> Result<Output> {
        if self.source.intake_mode == Some(IntakeMode::Both) {
            return Err(Error::misconfigured("intake_mode=both is for repair-intake only")
                .hint("Pass intake_mode=build or intake_mode=prd."));
        }
        let (project, queues) = self.source.open(context, vec![])?;
        if self.tend && queues.prds {
            return Err(Error::misconfigured("PRDs have no pull requests to tend").hint("Pass intake_mode=build."));
        }
        let engine = if queues.prds { project.engine_for_prd_intake() } else { project.engine() }?;
        let tended = if self.tend { engine.run(Mode::Tend)? } else { RunReport::default() };
        let mut report = engine.intake(queues)?;
        report.errors.extend(tended.errors.iter().cloned());
        report.skipped.extend(tended.held);
        if self.tend {
            daemon::tidy_up(context, &project, &engine);
        }
        project.warn_of_unpushed();
        report.errors.iter().for_each(|entry| context.ui.warn(&wording::about(&entry.id, &entry.reason)));
        let summary = match &report.started {
            Some(entry) => format!("{}: {}", entry.id, entry.reason),
            None => format!(
                "Nothing started (examined {} of {} ready{}).",
                report.examined,
                report.ready,
                if queues.prds { " PRDs" } else { "" }
            ),
        };
        let lines = [
            section("Tended", &tended.steps),
            section("Shipped", &report.shipped),
            section("Passed over", &report.skipped),
        ]
        .into_iter()
        .flatten()
        .chain([summary]);
        let mut json = json!(report);
        json["tended"] = json!(tended.steps);
        Ok(Output::lines(lines, json)
            .with_marker(report.marker.as_ref())
            .failing_if((report.failed && report.started.is_none()) || !tended.errors.is_empty()))
    }
}

#[derive(Args)]
pub struct RepairIntake {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    staleness: Staleness,
    /// How many items to read in depth
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    max_candidates: Option<String>,
    /// Refresh a note although its backoff has not passed
    #[arg(long)]
    force: bool,
}

impl RepairIntake {
    pub fn run(self, context: &Context) -> Result<Output> {
        let arguments =
            [self.staleness.layers(), argument("intake.repair.max_candidates", self.max_candidates)].concat();
        let (project, queues) = self.source.open(context, arguments)?;
        let engine = if queues.prds { project.engine_with_prds() } else { project.engine() }?;
        let report = engine.repair(&format!("{:?} {queues:?}", self.source.queue), queues, self.force)?;
        let buckets = [
            ("Resumed", &report.resumed),
            ("Unblocked", &report.unblocked),
            ("Still blocked", &report.still_blocked),
            ("Active", &report.active),
            ("Errors", &report.errors),
        ];
        let mut lines: Vec<_> = buckets.into_iter().filter_map(|(title, entries)| section(title, entries)).collect();
        if report.left_out > 0 {
            lines.push(format!(
                "Left out {} past max_candidates. Later cycles reach them.",
                plural(report.left_out, "item")
            ));
        }
        lines.push(match &report.repair {
            Some(entry) => {
                format!("{} {} (examined {}).", context.did("Repaired", "repair"), entry.id, report.examined)
            }
            None => format!(
                "No stuck items actionable this cycle (examined {}, all active or in backoff).",
                report.examined
            ),
        });
        Ok(Output::lines(lines, json!(report)).with_marker(report.marker.as_ref()))
    }
}

fn section(title: &str, entries: &[Entry]) -> Option<String> {
    let lines: String = entries
        .iter()
        .map(|entry| format!("\n  {}", one_line(&wording::about(&entry.id, &entry.reason), 400)))
        .collect();
    (!entries.is_empty()).then(|| format!("{title} ({}){lines}", entries.len()))
}
