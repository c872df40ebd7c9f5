//! Verify: the checks, the evidence and the reviewer, on exactly the candidate.

use shiftwork_core::change::{Candidate, Remark};
use shiftwork_lease::Oid;
use shiftwork_lease::evidence::Evidence;

use super::author::Authored;
use super::evidence::{self, Gathering};
use super::prepare::Workbench;
use super::{StageResult, Task, checks, reviewer, seal};
use crate::claim::{Claim, Flow};

/// Proof that a commit may be pushed. Only this stage can make one.
pub(super) struct Verified {
    candidate: Candidate,
    evidence: Option<Box<Evidence>>,
}

impl Verified {
    pub fn commit(&self) -> &Oid {
        &self.candidate.commit
    }

    pub fn remarks(&self) -> &[Remark] {
        &self.candidate.remarks
    }

    /// `None` for a commit that is on the branch already, and of which there is nothing new to tell.
    pub fn evidence(&self) -> Option<Box<Evidence>> {
        self.evidence.clone().map(|evidence| Box::new(Evidence { commit: self.commit().clone(), ..*evidence }))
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
    let commit = &candidate.commit;
    // An answer in words alone pushes nothing.
    let is_pushed = is_round && claim.branch_tip().as_ref() == Some(commit);
    if is_pushed && claim.summary().evidence.is_some_and(|evidence| evidence.commit == *commit) {
        return Ok(StageResult::Verified(Verified { candidate, evidence: None }));
    }
    let fork = seal::fork_point(claim, commit)?;
    let checked = match bench.checked.take() {
        Some((known, checked)) if known == *commit => checked,
        _ if is_pushed => match evidence::check_pushed(claim, commit)? {
            Some(checked) => checked,
            None => return Ok(StageResult::Verified(Verified { candidate, evidence: None })),
        },
        _ => match checks::run(claim, task, bench, authored, &fork)? {
            Ok(checked) => checked,
            Err(result) => return Ok(result),
        },
    };
    bench.checked = Some((commit.clone(), checked.clone()));
    let mut gathering = Gathering::begin(claim, commit, &fork, checked)?;
    if authored.is_some()
        && let Some(question) = gathering.ask_for_reasons(bench)?
    {
        return Ok(question);
    }
    let review = match reviewer::review(claim, Some(task), &gathering, (&fork, commit))? {
        Ok(review) => review,
        Err(objections) => return Ok(StageResult::Objected(objections)),
    };
    let new_tests = gathering.new_tests()?;
    let recheck = gathering.recheck(&candidate, new_tests.0)?;
    let evidence = gathering.into_evidence(new_tests, recheck, review);
    let verified = Verified { candidate, evidence: Some(evidence.into()) };
    if is_round { Ok(StageResult::Verified(verified)) } else { close_task_file(claim, bench, authored, verified) }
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
            StageResult::Verified(Verified { candidate: closed, ..verified })
        }
        other => other,
    })
}
