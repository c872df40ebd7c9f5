//! Author: one run of the agent.

use serde::{Deserialize, Serialize};
use shiftwork_core::change::{Setback, describe};
use shiftwork_core::job::{Job, Status, WorkAnswer};
use shiftwork_core::ports::WorkStatus;
use shiftwork_core::text::{fingerprint, one_line};
use shiftwork_core::{Result, wording};
use shiftwork_lease::ledger::{Block, Cause, RunOutcome};
use shiftwork_lease::{Event, Oid};

use super::prepare::Workbench;
use super::{StageResult, Task, brief, news};
use crate::claim::{Claim, Flow};
use crate::runs::{self, Report};

const MAX_REASON_CHARS: usize = 600;

#[derive(Serialize, Deserialize)]
pub(super) struct Authored {
    pub answer: WorkAnswer,
    /// Of the work as a whole.
    pub description: String,
    /// One run wrote that description with all of the work before it.
    pub is_whole: bool,
}

impl Authored {
    /// A run that only deals with an objection need not repeat the title and the replies of the one before.
    pub fn after(mut self, earlier: Option<Self>) -> Self {
        if let Some(earlier) = earlier {
            self.answer.title = self.answer.title.or(earlier.answer.title);
            self.answer.replies = self.answer.replies.filter(|replies| !replies.is_empty()).or(earlier.answer.replies);
        }
        self
    }
}

impl Report for WorkAnswer {
    fn report(&mut self, said: &str) -> (RunOutcome, String) {
        let summary = self.summary.get_or_insert_with(|| said.into()).clone();
        (if self.status == Status::Blocked { RunOutcome::Asked } else { RunOutcome::Done }, summary)
    }
}

pub(super) fn author(
    claim: &Claim<'_>,
    task: &Task<'_>,
    bench: &mut Workbench,
    setback: Option<Setback>,
) -> Flow<(StageResult, Option<Authored>)> {
    let before = claim.tree.status()?;
    let (heard, news) = news::before_run(claim, bench)?;
    bench.heard = Some(heard);
    let is_intact = setback.is_none() && before.obstacles.is_empty() && before.left_out.is_empty();
    let parked = match parked(claim, task, bench) {
        Some(authored) if is_intact && has_work(claim, &before)? => Some(authored),
        _ => None,
    };
    if let Some(authored) = remembered(claim, task, bench, &before.tree).or(parked) {
        record_description(claim, &authored.description);
        note_reason(claim, bench, &authored.answer);
        return Ok((StageResult::Authored, Some(authored)));
    }
    let earlier = description_so_far(claim);
    let has_earlier_work = has_work(claim, &before)?;
    let job = if matches!(task, Task::Implement { .. }) { Job::Implement } else { Job::Respond };
    let brief = brief::gather(claim, task, bench, &before, setback, news, has_earlier_work.then_some(&earlier))?;
    let answer = runs::ask::<WorkAnswer>(claim, job, claim.tree.place(), brief)?;
    if !claim.tree.exists() {
        return Ok((StageResult::Failed(Setback::new(wording::WORKTREE_DELETED)), None));
    }
    if let Some(moved) = claim.tree.repair()? {
        claim.engine.warn(Some(claim.id()), &format!("the agent broke its git folder; what it left is in {moved}"));
    }
    let answer = match answer {
        Ok(answer) if answer.status == Status::Blocked => return Ok((StageResult::Stopped(question(&answer)), None)),
        Ok(answer) => answer,
        Err(setback) => return Ok((StageResult::Failed(setback), None)),
    };
    note_reason(claim, bench, &answer);
    let tree = claim.tree.status()?.tree;
    let edited = tree != before.tree;
    let summary = claim.summary();
    let was_rejected = summary.rejected && summary.presented.is_some_and(|presented| presented.text == earlier);
    let description = claim.sanitize(&describe(if was_rejected && edited { "" } else { &earlier }, &answer, edited));
    let is_whole = !has_earlier_work || answer.description.as_ref().is_some_and(|text| !text.trim().is_empty());
    record_description(claim, &description);
    let authored = Authored { answer, description, is_whole };
    remember(claim, task, bench, &tree, &authored);
    Ok((StageResult::Authored, Some(authored)))
}

/// An agent that was asked for its reason may give it as its summary.
fn note_reason(claim: &Claim<'_>, bench: &mut Workbench, answer: &WorkAnswer) {
    let summary = if std::mem::take(&mut bench.awaits_reason) { answer.summary.as_ref() } else { None };
    let given = answer.flag_reason.iter().chain(summary).find(|text| !text.trim().is_empty());
    bench.flag_reason =
        given.map(|text| one_line(&claim.sanitize(text), MAX_REASON_CHARS)).or(bench.flag_reason.take());
}

fn question(answer: &WorkAnswer) -> Block {
    let cause = if answer.needs_person == Some(true) { Cause::Question } else { Cause::Ambiguity };
    let said = [&answer.question, &answer.summary].into_iter().flatten().find(|text| !text.trim().is_empty());
    Block::new(cause, said.map_or(wording::NO_QUESTION, String::as_str))
}

fn has_work(claim: &Claim<'_>, status: &WorkStatus) -> Result<bool> {
    Ok(!status.clean || !claim.is_ancestor(&status.head, &claim.base_tip()?))
}

pub(super) fn description_so_far(claim: &Claim<'_>) -> String {
    let summary = claim.summary();
    summary.described.or(summary.presented.map(|presented| presented.text)).unwrap_or_default()
}

fn record_description(claim: &Claim<'_>, text: &str) {
    if description_so_far(claim) != text {
        claim.held.record(Event::Described { text: text.into() });
    }
}

fn memo_name(claim: &Claim<'_>) -> String {
    format!("answer {}", claim.held.subject())
}

/// Names the files together with all that the agent was asked to do.
fn memo_key(claim: &Claim<'_>, task: &Task<'_>, bench: &Workbench, tree: &str) -> String {
    let round = match task {
        Task::Implement { .. } => "",
        Task::Round { state, .. } => &state.key,
    };
    let life = claim.held.lease().lease_id.to_string();
    let answers = claim.summary().answers.len().to_string();
    fingerprint([&life, &answers, &fingerprint(bench.heard.iter().flatten()), round, tree])
}

/// A run that finished is not paid for again when only what follows it is cut short.
pub(super) fn remember(claim: &Claim<'_>, task: &Task<'_>, bench: &Workbench, tree: &Oid, authored: &Authored) {
    let memo = serde_json::json!([memo_key(claim, task, bench, tree.as_str()), authored]);
    claim.engine.ports.workspace.cache(&memo_name(claim), &memo.to_string());
}

fn remembered(claim: &Claim<'_>, task: &Task<'_>, bench: &Workbench, tree: &Oid) -> Option<Authored> {
    let memo = claim.engine.ports.workspace.cached(&memo_name(claim))?;
    let (key, authored) = serde_json::from_str::<(String, Authored)>(&memo).ok()?;
    (key == memo_key(claim, task, bench, tree.as_str())).then_some(authored)
}

/// Any machine may be the one that goes on once the base is green, and the files will then have that base in them.
pub(super) fn park(claim: &Claim<'_>, task: &Task<'_>, bench: &Workbench, authored: Option<&Authored>) {
    let parked = (memo_key(claim, task, bench, ""), serde_json::json!(authored));
    if claim.summary().parked_answer.as_ref() != Some(&parked) {
        claim.held.record(Event::AwaitsBase { key: parked.0, answer: parked.1 });
    }
}

fn parked(claim: &Claim<'_>, task: &Task<'_>, bench: &Workbench) -> Option<Authored> {
    let (key, answer) = claim.summary().parked_answer?;
    serde_json::from_value(answer).ok().filter(|_| key == memo_key(claim, task, bench, ""))
}

pub(super) fn forget(claim: &Claim<'_>) {
    claim.engine.ports.workspace.cache(&memo_name(claim), "");
}
