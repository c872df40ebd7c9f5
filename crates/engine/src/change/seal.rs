//! Seal: the files are screened and committed, which gives a candidate.

use shiftwork_core::change::Setback;
use shiftwork_core::ports::{Launch, Sealing};
use shiftwork_core::rules::title;
use shiftwork_core::{Result, wording};
use shiftwork_lease::Oid;
use shiftwork_lease::ledger::{Block, Cause};

use super::author::{self, Authored};
use super::prepare::Workbench;
use super::{StageResult, Task, commands, restack};
use crate::claim::{Claim, Flow};

pub(super) fn seal(
    claim: &Claim<'_>,
    task: &Task<'_>,
    bench: &mut Workbench,
    authored: Option<&Authored>,
) -> Flow<StageResult> {
    let item = claim.item()?;
    let title = choose_title(claim, authored)?;
    let usual = match task {
        Task::Round { state, .. } if bench.replaces.is_none() => wording::round_title(state.verdict),
        _ => title.as_deref().unwrap_or(&item.title),
    };
    let own = authored.and_then(|authored| authored.answer.commit_message.as_deref());
    let message = own.filter(|message| !message.trim().is_empty()).unwrap_or(usual);
    let result = commit(claim, &wording::commit_message(&item, &claim.sanitize(message)))?;
    let StageResult::Sealed(candidate) = &result else { return Ok(result) };
    if let Some(authored) = authored {
        author::remember(claim, task, bench, &candidate.tree, authored);
    }
    restack::record_fork(claim, bench, &candidate.commit)?;
    if bench.due(claim, &[&candidate.commit])?.is_some() {
        return Ok(StageResult::MergeDue);
    }
    if let Task::Implement { .. } = task {
        if changed_files(claim, &candidate.commit)?.is_empty() {
            let summary = authored.and_then(|authored| authored.answer.summary.as_deref()).unwrap_or_default();
            return Ok(StageResult::Stopped(Block::new(Cause::NoChange, wording::no_change(&claim.sanitize(summary)))));
        } else if let Err(mismatch) = title {
            return Ok(StageResult::Failed(Setback::new(mismatch)));
        }
    }
    Ok(result)
}

/// Commits whatever is uncommitted, with the user's hooks.
pub(super) fn commit(claim: &Claim<'_>, message: &str) -> Flow<StageResult> {
    let launch = match step(claim, message)? {
        Ok(result) => return Ok(result),
        Err(launch) => launch,
    };
    let what = "`git commit`";
    let commands::OnWork { ran, changed, .. } = commands::run_on_work(claim, what, || launch)?;
    match commands::judge(claim, what, ran)? {
        // A formatter fails so that a person will look at its edits. The checks do that here.
        _ if !changed.is_empty() => Ok(StageResult::HookChanged(changed)),
        Err(setback) => Ok(StageResult::CommitFailed(setback)),
        Ok(()) => Ok(step(claim, message)?.unwrap_or_else(|_| {
            StageResult::CommitFailed(Setback::new("`git commit` passed, and did not commit the work"))
        })),
    }
}

/// The error is the command that commits what has been staged.
fn step(claim: &Claim<'_>, message: &str) -> Result<Result<StageResult, Launch>> {
    Ok(match claim.tree.seal(message)? {
        Sealing::Sealed(candidate) => {
            if !candidate.left_out.is_empty() {
                claim.stage(&wording::left_out(&candidate.left_out));
            }
            Ok(StageResult::Sealed(candidate))
        }
        Sealing::Refused(obstacles) => Ok(StageResult::Refused(obstacles)),
        Sealing::Staged(launch) => Err(*launch),
    })
}

/// The error says what the agent must do differently.
pub(super) fn choose_title(claim: &Claim<'_>, authored: Option<&Authored>) -> Result<Result<String, String>> {
    let proposed = authored.and_then(|authored| authored.answer.title.as_deref()).map(|title| claim.sanitize(title));
    Ok(title::choose(&*claim.item()?, proposed.as_deref(), claim.engine.config().pr.title_pattern.as_deref()))
}

/// Where the work leaves its base, or its parent.
pub(super) fn fork_point(claim: &Claim<'_>, commit: &Oid) -> Result<Oid> {
    restack::fork_of(claim, &[commit])
}

/// The files that a pull request of `commit` would show.
pub(super) fn changed_files(claim: &Claim<'_>, commit: &Oid) -> Result<Vec<String>> {
    claim.engine.ports.workspace.changed_paths(&fork_point(claim, commit)?, commit)
}
