//! Verify: the checks and the reviewer, on exactly the candidate.

use shiftwork_core::change::{Candidate, Remark};
use shiftwork_core::job::{Job, ReviewAnswer};
use shiftwork_core::prompt::{self, Context};
use shiftwork_core::rules::limits;
use shiftwork_core::text::one_line;
use shiftwork_lease::ledger::RunOutcome;
use shiftwork_lease::{Event, Oid};

use super::author::Authored;
use super::prepare::Workbench;
use super::{StageResult, Task, commands, seal};
use crate::claim::{Claim, Flow, Stop};
use crate::runs::{Report, ask_in_scratch};

/// Proof that a commit may be pushed. Only this stage can make one.
pub(super) struct Verified(Candidate);

impl Verified {
    pub fn commit(&self) -> &Oid {
        &self.0.commit
    }

    pub fn remarks(&self) -> &[Remark] {
        &self.0.remarks
    }
}

pub(super) fn verify(
    claim: &Claim<'_>,
    task: &Task<'_>,
    bench: &mut Workbench,
    authored: Option<&Authored>,
    candidate: Candidate,
) -> Flow<StageResult> {
    let is_round = matches!(task, Task::Round { .. });
    // An answer in words alone pushes nothing.
    if is_round && claim.branch_tip().as_ref() == Some(&candidate.commit) {
        return Ok(StageResult::Verified(Verified(candidate)));
    }
    for check in &claim.engine.config().checks {
        claim.stage(&format!("check: {}", one_line(check, 100)));
        let launch = || claim.tree.place().shell(check);
        let (passed, paths) = commands::run_on_work(claim, &commands::check_name(check), launch)?;
        if let Err(setback) = passed {
            return Ok(StageResult::Failed(setback));
        }
        if !paths.is_empty() {
            return Ok(StageResult::CheckChanged { check: check.clone(), paths });
        }
    }
    if is_round {
        return Ok(StageResult::Verified(Verified(candidate)));
    }
    let findings = self_review(claim, &candidate.commit)?;
    if !findings.is_empty() {
        return Ok(StageResult::Reviewed { findings });
    }
    close_task_file(claim, bench, authored, Verified(candidate))
}

/// A hosted base is usually protected, so a task file is closed by its own pull request. A commit that touches only
/// that file keeps the verification.
fn close_task_file(
    claim: &Claim<'_>,
    bench: &mut Workbench,
    authored: Option<&Authored>,
    verified: Verified,
) -> Flow<StageResult> {
    let ports = &claim.engine.ports;
    if !ports.forge.is_hosted() || bench.has_closed_task {
        return Ok(StageResult::Verified(verified));
    }
    let title = seal::choose_title(claim, authored)?.unwrap_or_default();
    let Some((path, bytes)) = ports.tracker.closed_file(claim.id(), &title)? else {
        return Ok(StageResult::Verified(verified));
    };
    let fork = seal::fork_point(claim, verified.commit())?;
    if ports.workspace.changed_paths(&fork, &claim.base_tip()?)?.contains(&path) {
        bench.want_base(claim)?;
        return Ok(StageResult::MergeDue);
    }
    claim.tree.put_file(&path, &bytes)?;
    bench.has_closed_task = true;
    Ok(match seal::commit(claim, &format!("Mark {} as done\n", claim.id()))? {
        StageResult::Sealed(closed)
            if ports
                .workspace
                .changed_paths(verified.commit(), &closed.commit)?
                .iter()
                .all(|changed| *changed == path) =>
        {
            StageResult::Verified(Verified(closed))
        }
        other => other,
    })
}

/// A fresh run compares the change with the task, once. It never costs the item its pull request.
fn self_review(claim: &Claim<'_>, commit: &Oid) -> Flow<Vec<String>> {
    let config = claim.engine.config();
    let summary = claim.summary();
    let affordable = summary.counted_runs().count() + 2 <= config.limits.runs_per_item as usize
        && limits::exhausted(&summary, &config.limits, true).is_none();
    if !config.review.self_review || summary.findings.is_some() || !affordable {
        return Ok(vec![]);
    }
    let diff = claim.engine.ports.workspace.diff(&seal::fork_point(claim, commit)?, commit)?;
    let brief = |context: &mut Context| context.diff = Some(prompt::verbatim("git diff", &diff));
    let findings = match ask_in_scratch::<ReviewAnswer>(claim, Job::SelfReview, Some(commit.clone()), brief) {
        Ok(Ok(answer)) => {
            answer.findings.iter().map(|finding| claim.sanitize(finding)).filter(|text| !text.is_empty()).collect()
        }
        Ok(Err(_)) | Err(Stop::Block(_) | Stop::Hold(_)) => {
            claim.engine.warn(Some(claim.id()), "the self-review gave no answer, so the work goes on without it");
            vec![]
        }
        Err(stop) => return Err(stop),
    };
    claim.held.record(Event::SelfReviewed { findings: findings.clone() });
    Ok(findings)
}

impl Report for ReviewAnswer {
    fn report(&mut self, _: &str) -> (RunOutcome, String) {
        (RunOutcome::Done, self.findings.join("\n"))
    }
}
