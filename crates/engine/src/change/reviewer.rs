//! The reviewer: a fresh run that compares the change with the task.

use shiftwork_core::change::Setback;
use shiftwork_core::config::AgentKind;
use shiftwork_core::evidence::review;
use shiftwork_core::job::{Job, ReviewAnswer};
use shiftwork_core::prompt::{self, Context};
use shiftwork_core::rules::instructions;
use shiftwork_core::text::fingerprint;
use shiftwork_core::wording;
use shiftwork_lease::evidence::{Review, ReviewStatus};
use shiftwork_lease::ledger::RunOutcome;
use shiftwork_lease::{Event, Oid};

use super::evidence::Gathering;
use super::{Task, author, brief};
use crate::claim::{Claim, Flow, Stop};
use crate::runs::{self, Report, ask_in_scratch};

const NO_ANSWER: &str = "the self-review gave no answer, so the work goes on without it. `shiftwork log` shows what the \
    agent said. To save this run, set review.self_review = false";
const WHERE_TO_ANSWER: &str = ". A `command` agent must write its answer to $SHIFTWORK_RESULT";

/// The error goes back to the author, which happens once, and only before any person has seen the change. With
/// no `task` it is for a merge, and only a review that this clone made itself is taken from the ledger.
pub(super) fn review(
    claim: &Claim<'_>,
    task: Option<&Task<'_>>,
    gathered: &Gathering<'_>,
    (fork, commit): (&Oid, &Oid),
) -> Flow<Result<Review, Setback>> {
    let config = claim.engine.config();
    let workspace = &claim.engine.ports.workspace;
    let summary = claim.summary();
    let earlier = summary.review.as_ref().map(|(_, review)| review.clone()).unwrap_or_default();
    let unanswered = |status| Review { status, findings: review::objections(&earlier), ..Review::default() };
    if !config.review.self_review {
        return Ok(Ok(unanswered(ReviewStatus::Off)));
    }
    let item = claim.item()?;
    let diff = workspace.diff(fork, commit)?;
    let change =
        fingerprint([review::change_id(&diff, |path| config.is_task_file(path)), instructions::text_id(&item)]);
    let description = author::description_so_far(claim);
    // A description that was objected to may be mended with no change to the diff.
    let key =
        |review: &Review| fingerprint([change.as_str(), if review.mismatches.is_empty() { "" } else { &description }]);
    let is_own = |seen: &str, review: &Review| workspace.cached(&memo_name(claim)) == Some(memo(seen, review));
    if summary
        .review
        .as_ref()
        .is_some_and(|(seen, review)| *seen == key(review) && (task.is_some() || is_own(seen, review)))
    {
        return Ok(Ok(earlier));
    } else if !runs::can_afford_run(claim) {
        return Ok(Ok(unanswered(ReviewStatus::NoAnswer)));
    }
    let criteria = review::criteria_of(&item.body);
    let listed = |source, lines: &[String]| {
        (!lines.is_empty()).then(|| prompt::data(source, &format!("- {}", lines.join("\n- "))))
    };
    let flags = gathered.flags();
    let brief = |context: &mut Context| {
        context.diff = Some(prompt::verbatim("git diff", &diff));
        context.acceptance = listed("the task", &criteria);
        context.earlier_findings = listed("an earlier review", &review::objections(&earlier));
        context.description = Some(prompt::data("the author", &description));
        context.flags = (!flags.is_empty()).then(|| prompt::verbatim("Shiftwork", &wording::flag_list(&flags)));
        context.feedback = task.map(|task| brief::all_feedback(claim, task)).unwrap_or_default();
    };
    // An agent obeys the instructions in its folder, and the author must not write the reviewer's.
    let at = match &gathered.instructions[..] {
        [] => commit.clone(),
        instructions => workspace.overlay(commit, fork, instructions)?,
    };
    let answer = match ask_in_scratch::<ReviewAnswer>(claim, Job::SelfReview, Some(at), brief) {
        Ok(answer) => answer.ok().and_then(|answer| review::of_answer(answer, &criteria)),
        Err(Stop::Block(_)) => None,
        Err(Stop::Hold(_)) if task.is_some() => None,
        Err(stop) => return Err(stop),
    };
    let Some(mut found) = answer else {
        let agent = claim.engine.agent_for(&claim.facts_now(), Job::SelfReview);
        let is_command = config.agent_for(agent.as_deref(), Job::SelfReview).kind == AgentKind::Command;
        claim.engine.warn(Some(claim.id()), &format!("{NO_ANSWER}{}", if is_command { WHERE_TO_ANSWER } else { "" }));
        let found = unanswered(ReviewStatus::NoAnswer);
        record(claim, key(&found), &found);
        return Ok(Ok(found));
    };
    found.reviewer = claim.summary().runs.last().map(|run| run.credit());
    found.criteria.iter_mut().for_each(|criterion| criterion.text = claim.sanitize(&criterion.text));
    record(claim, key(&found), &found);
    let objections = review::objections(&found);
    let goes_back =
        matches!(task, Some(Task::Implement { .. })) && summary.review.is_none() && runs::can_afford_run(claim);
    Ok(if goes_back && !objections.is_empty() { Err(Setback::new(wording::findings(&objections))) } else { Ok(found) })
}

fn memo_name(claim: &Claim<'_>) -> String {
    format!("review {}", claim.held.subject())
}

fn memo(change: &str, review: &Review) -> String {
    serde_json::json!([change, review]).to_string()
}

fn record(claim: &Claim<'_>, change: String, review: &Review) {
    claim.engine.ports.workspace.cache(&memo_name(claim), &memo(&change, review));
    claim.held.record(Event::SelfReviewed { change, review: review.clone().into() });
}

impl Report for ReviewAnswer {
    fn report(&mut self, _: &str) -> (RunOutcome, String) {
        (RunOutcome::Done, self.findings.as_deref().unwrap_or_default().join("\n"))
    }
}
