//! `intake` and `repair-intake`.

use clap::Args;
use serde_json::json;
use shiftwork_core::config::{Layer, Span};
use shiftwork_core::queue::{self, IntakeMode, Queue};
use shiftwork_core::role::same_name;
use shiftwork_core::text::{one_line, plural};
use shiftwork_core::{Error, Result, setup, wording};
use shiftwork_engine::{Engine, Entry};

use super::{Target, argument};
use crate::context::Context;
use crate::project::Project;
use crate::settings;
use crate::ui::Output;

#[derive(Args)]
struct Source {
    /// files, github, gitea, linear, org/repo, a Jira project key, JQL, or a queue's address
    queue: Option<String>,
    /// Which items of the queue: build, prd, or for repair both
    #[arg(long, value_name = "MODE")]
    intake_mode: Option<IntakeMode>,
    #[command(flatten)]
    target: Target,
}

impl Source {
    fn open<'c>(&self, context: &'c Context, arguments: Vec<Layer>) -> Result<(Project<'c>, Engine)> {
        let text = self.queue.as_deref().ok_or_else(|| Error::misconfigured("no queue is named").hint(queue::FORMS))?;
        let config = settings::load(context, &context.repo()?, vec![])?.loaded.config;
        let queue = Queue::parse(text, &config)?;
        let no_prds = |why: &str| {
            Error::misconfigured(format!("{why}, and this version of Shiftwork does not take PRDs"))
                .hint("For build items, pass intake_mode=build.")
        };
        let mode = self.intake_mode.or(queue.usual_mode());
        let tracker = queue.as_tracker(&config).filter(|_| mode != Some(IntakeMode::Prd));
        let tracker = tracker.ok_or_else(|| no_prds(&format!("`{}` names a queue of PRDs", one_line(text, 100))))?;
        context.stop_gently()?;
        let project = Project::open(context, [tracker, self.target.layers(), arguments].concat())?;
        let engine = project.engine()?;
        if mode.is_none() {
            let labels = engine.ports().tracker.labels()?;
            if setup::prd_labels().iter().any(|prd| labels.iter().any(|label| same_name(label, &prd.name))) {
                return Err(no_prds("the repository has PRD labels, so its queue is one of PRDs"));
            }
        }
        Ok((project, engine))
    }
}

#[derive(Args)]
pub struct Intake {
    #[command(flatten)]
    source: Source,
}

impl Intake {
    pub fn run(self, context: &Context) -> Result<Output> {
        if self.source.intake_mode == Some(IntakeMode::Both) {
            return Err(Error::misconfigured("intake_mode=both is for repair-intake only")
                .hint("Pass intake_mode=build or intake_mode=prd."));
        }
        let (project, engine) = self.source.open(context, vec![])?;
        let report = engine.intake()?;
        project.warn_of_unpushed();
        report.errors.iter().for_each(|entry| context.ui.warn(&wording::about(&entry.id, &entry.reason)));
        let summary = match &report.started {
            Some(entry) => format!("{}: {}", entry.id, entry.reason),
            None => format!("Nothing started (examined {} of {} ready).", report.examined, report.ready),
        };
        let lines = section("Passed over", &report.skipped).into_iter().chain([summary]);
        Ok(Output::lines(lines, json!(report))
            .with_marker(report.marker.as_ref())
            .failing_if(report.failed && report.started.is_none()))
    }
}

#[derive(Args)]
pub struct Staleness {
    /// How long an in-progress item with no lease may be quiet: 90m, 24h, 2d or 0
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    stale_after: Option<Span>,
}

impl Staleness {
    pub fn layers(&self) -> Vec<Layer> {
        argument("intake.repair.stale_after", self.stale_after)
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
        let (_project, engine) = self.source.open(context, arguments)?;
        if self.source.intake_mode == Some(IntakeMode::Both) {
            context.ui.warn("this version of Shiftwork does not take PRDs, so only build items are examined");
        }
        let report = engine.repair(self.source.queue.as_deref().unwrap_or_default(), self.force)?;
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
