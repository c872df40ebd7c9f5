//! Publish: the fenced push of a verified commit. Nothing else writes a task's branch.

use shiftwork_core::change::Setback;
use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::rules::failure;
use shiftwork_core::rules::stack::ParentState;
use shiftwork_core::text::without_closing_keywords;
use shiftwork_core::{Result, wording};
use shiftwork_lease::ledger::{Block, Cause, Fault, Finished, Reply, Round};
use shiftwork_lease::{Event, LeaseError, Oid, Update, refs};

use super::author::{self, Authored};
use super::prepare::{self, Workbench};
use super::verify::Verified;
use super::{StageResult, Task, news, seal};
use crate::claim::{Claim, Flow, Halt, Stop};

pub(super) fn publish(
    claim: &Claim<'_>,
    task: &Task<'_>,
    bench: &mut Workbench,
    authored: Option<&Authored>,
    verified: &Verified,
) -> Flow<StageResult> {
    let commit = verified.commit();
    claim.tree.upload(commit)?;
    claim.check_for_people();
    claim.check_not_halted()?;
    if bench.heard.is_some() {
        let mut facts = claim.follow_item()?;
        claim.check_not_halted()?;
        if let Task::Implement { .. } = task {
            claim.check_for_others_pull(&mut facts)?;
        }
        if news::is_unheard(claim, bench, &mut facts)? {
            return Ok(StageResult::Instructed);
        }
    }
    check_pull_is_open(claim, matches!(task, Task::Round { .. }))?;
    bench.follow_parent(claim)?;
    // Read first: if the branch moves from here on, the push fails.
    let tip = claim.branch_tip();
    if bench.due(claim, &[commit])?.is_some() || claim.branch_tip() != tip {
        return Ok(StageResult::MergeDue);
    }
    let finished = finished(claim, task, bench, authored, verified, tip.as_ref() != Some(commit))?;
    prepare::record_base(claim, commit)?;
    let _paused = claim.pause_checkpoints();
    let mut updates = vec![];
    if tip.as_ref() != Some(commit) {
        // The exact tip is expected, so that a branch that was deleted after its merge is not made again.
        updates.push(Update::swap(refs::head(&claim.held.lease().branch()), tip, commit.clone()));
    }
    updates.extend(claim.remote_checkpoint().map(|old| Update::delete(refs::work(claim.id()), old)));
    match claim.held.push_with(Event::Finished(finished), &updates) {
        Err(LeaseError::Moved { .. }) => Ok(StageResult::MergeDue),
        Err(LeaseError::Refused { cause, .. }) => after_refusal(claim, &cause),
        pushed => {
            pushed?;
            claim.tree.published(commit)?;
            author::forget(claim);
            Ok(StageResult::Published)
        }
    }
}

fn after_refusal(claim: &Claim<'_>, said: &str) -> Flow<StageResult> {
    let fault = failure::of_refusal(said);
    if fault == Some(Fault::Transient) {
        return Err(wording::push_put_off(said).into());
    } else if fault != Some(Fault::Agent) {
        // If the remote takes another push from here, it objects to something about this one.
        claim.survey.prove(claim.facts, true)?;
    }
    // Whoever takes the cause out of the files needs it to leave the commits too.
    claim.tree.refused()?;
    match fault {
        Some(Fault::Person) => Err(wording::push_refused(said).blame(Fault::Person).into()),
        _ => Ok(StageResult::Failed(Setback { what: wording::PUSH_REFUSED.into(), output: claim.sanitize(said) })),
    }
}

fn check_pull_is_open(claim: &Claim<'_>, is_round: bool) -> Flow<()> {
    let forge = &claim.engine.ports.forge;
    let Some(number) = claim.held.lease().pr_number else { return Ok(()) };
    // One that was merged into a parent and got no further is over, like a closed one.
    let was_over = |pull: &PullRequest| pull.number == number && pull.state == PullState::Closed;
    if !is_round && claim.facts.pull().ok().flatten().is_some_and(|pull| was_over(pull) && pull.merge_commit.is_some())
    {
        return Ok(());
    }
    forge.refresh(&[number])?;
    match forge.snapshot(number)? {
        Some(pull) if pull.state == PullState::Merged => {
            Err(Stop::Halt(Halt::Overtaken("its pull request was merged")))
        }
        Some(pull) if pull.queued => Err(Stop::Halt(Halt::Overtaken("its pull request was put in the merge queue"))),
        Some(pull) if pull.state == PullState::Closed && is_round => {
            Err(Stop::Block(Block::new(Cause::PullClosed, wording::pull_closed(&pull))))
        }
        _ => Ok(()),
    }
}

/// All that `present` needs, so that any machine can do it from the ledger.
fn finished(
    claim: &Claim<'_>,
    task: &Task<'_>,
    bench: &Workbench,
    authored: Option<&Authored>,
    verified: &Verified,
    is_new: bool,
) -> Result<Finished> {
    let head = verified.commit().clone();
    let mut remarks: Vec<_> =
        verified.remarks().iter().map(|remark| claim.sanitize(&wording::remark(remark))).collect();
    let rebuilt = bench.dropped.as_ref().filter(|_| bench.replaces.is_some());
    remarks.extend(rebuilt.map(|dropped| match claim.parent() {
        Some(ParentState::Abandoned(parent)) => wording::rebuilt_without_parent(&claim.real_base(), &parent),
        _ => wording::rebuilt(&claim.real_base(), dropped),
    }));
    let item_title = Some(claim.item()?.title.clone());
    let is_retitled = claim.summary().item_title.is_some_and(|old| Some(old) != item_title);
    let mut finished = Finished {
        head,
        title: String::new(),
        summary: String::new(),
        round: None,
        description: None,
        remarks,
        item_title,
        evidence: verified.evidence(),
        heard: authored.and(bench.heard.clone()).into_iter().flatten().collect(),
    };
    let Task::Round { pull, state, .. } = task else {
        finished.title = seal::choose_title(claim, authored)?.unwrap_or(claim.item()?.title.clone());
        finished.summary = describe_change(claim, authored, &finished.head)?;
        return Ok(finished);
    };
    if let Some(Authored { answer, .. }) = authored {
        let said = answer.summary.as_deref().filter(|summary| !summary.trim().is_empty());
        finished.title = wording::round_title(state.verdict).into();
        finished.summary = claim.sanitize(said.unwrap_or(wording::round_summary(is_new)));
        let mut round = Round { resolves: is_new, ..state.round(answer, &finished.summary) };
        round.replies.iter_mut().for_each(|reply| reply.text = wording::agent_text(&reply.text));
        if let Some(last) = round.replies.last_mut() {
            last.text = wording::with_remarks(&last.text, &finished.remarks);
        }
        for reply in &mut round.replies {
            reply.text = without_closing_keywords(&claim.sanitize(&reply.text));
        }
        finished.round = Some(round);
    } else if rebuilt.is_some() {
        let reply = Reply { to: vec![], text: wording::with_remarks("", &finished.remarks).trim_start().into() };
        finished.round =
            Some(Round { key: state.key.clone(), bots_only: false, replies: vec![reply], resolves: false });
    } else if pull.conflicts && finished.head == pull.head {
        // There was nothing to merge, and that is the one attempt which this conflict gets.
        finished.round = Some(Round { key: state.key.clone(), bots_only: false, replies: vec![], resolves: false });
    }
    if let Some(old) = claim.summary().presented {
        let mut new = old.clone();
        // A plain merge changes nothing that the description speaks of.
        if authored.is_some_and(|authored| authored.is_whole) || (is_new && (authored.is_some() || task.starts_anew()))
        {
            new.text = describe_change(claim, authored, &finished.head)?;
        }
        if is_retitled
            || authored
                .is_some_and(|authored| authored.answer.title.as_ref().is_some_and(|title| !title.trim().is_empty()))
        {
            new.title = seal::choose_title(claim, authored)?.unwrap_or(new.title);
        }
        finished.description = Some(new).filter(|new| *new != old);
    }
    Ok(finished)
}

fn describe_change(claim: &Claim<'_>, authored: Option<&Authored>, commit: &Oid) -> Result<String> {
    let text = wording::description(&*claim.item()?, &author::description_so_far(claim));
    if authored.is_some_and(|authored| authored.is_whole) {
        return Ok(text);
    }
    Ok(claim.sanitize(&wording::with_changed_files(&text, &seal::changed_files(claim, commit)?)))
}
