//! The one way from an agent's edit to the remote's branch, for first attempts, rounds of review and merges of the base:
//!
//! ```text
//! prepare → author → seal → verify → publish → present
//! ```
//!
//! Each stage reports what came of it, and [`next_stage`] says where to go from there.

mod author;
pub(crate) mod base;
mod brief;
mod checks;
pub(crate) mod commands;
mod evidence;
mod news;
mod prepare;
mod present;
mod propose;
mod publish;
mod restack;
mod reviewer;
mod seal;
mod together;
mod verify;

use shiftwork_core::change::{Next, PipelineState, Setback, Stage, next_stage};
use shiftwork_core::config::Checkpoints;
use shiftwork_core::pull::PullRequest;
use shiftwork_core::rules::review::{Assessment, PrVerdict};
use shiftwork_core::rules::{Start, agents};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind};
use shiftwork_lease::Event;

use author::Authored;
use prepare::Workbench;
pub(crate) use prepare::{dropped_by_base, enter};
pub(crate) use present::replace_pull;
pub(crate) use restack::show_stack;
pub(crate) use together::{Together, verify_together};

use crate::Outcome;
use crate::claim::{Claim, Flow, Stop};

type StageResult = shiftwork_core::change::StageResult<verify::Verified>;

pub(crate) enum Task<'a> {
    Implement { start: Start },
    Round { pull: &'a PullRequest, state: Assessment, start: Option<Start> },
}

impl Task<'_> {
    /// Whether a person has asked for it, or it is new. Otherwise it only goes on.
    fn starts_anew(&self) -> bool {
        let start = match self {
            Self::Implement { start } => Some(start),
            Self::Round { start, .. } => start.as_ref(),
        };
        start.is_some_and(|start| !matches!(start, Start::TakeOver { .. } | Start::Feedback | Start::Cleared))
    }
}

/// Ends with the lease parked in `awaiting-review`.
pub(crate) fn run(claim: &Claim<'_>, task: &Task<'_>) -> Flow<Outcome> {
    let mut stage = if has_nothing_to_push(claim, task) { Stage::Present } else { Stage::Prepare };
    if matches!(stage, Stage::Prepare) {
        if let Task::Implement { .. } = task {
            propose::require_answered_plan(claim)?;
        }
        base::require_green(claim)?;
        if let Task::Round { pull, .. } = task {
            restack::retarget_before_push(claim, pull)?;
        }
    }
    let mut pipeline = PipelineState::default();
    let mut bench = Workbench::default();
    let mut authored: Option<Authored> = None;
    let mut setback: Option<Setback> = None;
    loop {
        let result = match stage {
            Stage::Prepare => prepare::prepare(claim, task, &mut bench, authored.is_some(), setback.is_some())?,
            Stage::Author => {
                let (result, answer) = author::author(claim, task, &mut bench, setback.take())?;
                authored = answer.map(|answer| answer.after(authored.take()));
                bench.has_closed_task = false;
                bench.follow_parent(claim)?;
                result
            }
            Stage::Seal => seal::seal(claim, task, &mut bench, authored.as_ref())?,
            Stage::Verify(candidate) => verify::verify(claim, task, &mut bench, authored.as_ref(), candidate)?,
            Stage::Publish(verified) => publish::publish(claim, task, &mut bench, authored.as_ref(), &verified)?,
            Stage::Present => return present::present(claim, task),
        };
        let is_outdated = match &result {
            StageResult::Authored => news::has_arrived(claim, &bench),
            // What was said meanwhile may be the very answer.
            StageResult::Stopped(block) if block.cause.is_question() => {
                claim.engine.ports.store.sync().is_ok() && news::has_arrived(claim, &bench)
            }
            _ => false,
        };
        let result = if is_outdated { StageResult::Instructed } else { result };
        stage = match next_stage(&mut pipeline, result) {
            Next::Go(next) => next,
            Next::Retry { setback: cause, failed } => {
                author::forget(claim);
                if failed {
                    escalate(claim)?;
                    claim.fail(&cause)?;
                    bench.want_base(claim)?;
                } else {
                    claim.stage(&format!("back to the agent: {}", claim.sanitize(&one_line(&cause.text(), 400))));
                }
                setback = Some(cause);
                Stage::Prepare
            }
            Next::Block(block) => {
                author::forget(claim);
                return Err(Stop::Block(block));
            }
            Next::GiveWay => {
                let error = Error::new(ErrorKind::Transient, "its branch keeps moving, so the work was not pushed");
                return Err(error.hint("Nothing is lost. It goes on at a later tick.").into());
            }
        };
    }
}

/// Comes before a failure is counted, which may then block the item no longer.
fn escalate(claim: &Claim<'_>) -> Flow<()> {
    if let Some(to) = agents::escalation(&*claim.item()?, &claim.summary(), claim.engine.config()) {
        claim.stage(&format!("the agent {to} gets a last attempt"));
        claim.held.record(Event::Escalated { to });
    }
    Ok(())
}

fn has_nothing_to_push(claim: &Claim<'_>, task: &Task<'_>) -> bool {
    let is_published = claim.summary().finished.is_some();
    match task {
        Task::Implement { .. } => is_published && claim.branch_tip().is_some(),
        Task::Round { state, .. } => {
            let may_be_only_here = claim.engine.config().lease.checkpoints == Checkpoints::Local && claim.tree.exists();
            is_published
                || (state.verdict == PrVerdict::Clean && claim.remote_checkpoint().is_none() && !may_be_only_here)
        }
    }
}
