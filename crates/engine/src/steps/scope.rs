//! Giving an item to one repository, and splitting one that spans several.

use shiftwork_core::item::Item;
use shiftwork_core::job::{Job, ScopeAnswer};
use shiftwork_core::prompt::Context;
use shiftwork_core::role::Role;
use shiftwork_core::rules::Start;
use shiftwork_core::rules::scope::{self, Placement};
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::ledger::{Block, Cause, Part, RunOutcome};
use shiftwork_lease::{ClaimRequest, Event, Held, Phase};

use super::Outcome;
use crate::claim::{Claim, ClaimOptions, Flow, LockedItem, Stop};
use crate::operation::Operation;
use crate::runs::{self, Report, ask_in_scratch};
use shiftwork_core::change::Setback;

impl LockedItem<'_> {
    /// The item's lease keeps the count of runs. The operation lease keeps the other repositories' workers out.
    pub(super) fn scope(&self, start: Start, job: Option<Job>) -> Result<Outcome> {
        let engine = self.engine();
        let id = &self.judged.facts.id;
        engine.under_operation(Operation::Scope, self.judged.facts.location(), |operation| {
            let placement = engine.ports.tracker.get(id)?.map(|item| self.survey.policy().repos.place(&item));
            if placement != Some(Placement::Open) {
                return Ok(Outcome::Changed);
            }
            let opening = ClaimOptions {
                start: Some(start),
                provisional: runs::reservation(self, job),
                companion: Some(operation),
                ..ClaimOptions::new(ClaimRequest::new(Phase::Working))
            };
            LockedItem { ..*self }.hold(opening, |claim| {
                claim.accept_resumption();
                let parts = claim.summary().placement.map_or_else(|| plan_placement(claim), Ok)?;
                write_placement(claim, operation, &parts)?;
                let repos: Vec<_> = parts.into_iter().map(|part| part.repo).collect();
                claim.held.record(Event::Closed {
                    pr: None,
                    head: None,
                    note: Outcome::Placed(repos.clone()).to_string(),
                });
                claim.archive(&[])?;
                Ok(Outcome::Placed(repos))
            })
        })
    }
}

/// The plan is in the ledger before any of it is written, so that after a crash it is finished and not made again.
fn plan_placement(claim: &Claim<'_>) -> Flow<Vec<Part>> {
    let repos = claim.survey.policy().repos;
    let item = &*claim.item()?;
    let brief = |context: &mut Context| (context.repos, context.labelled) = (repos.known.clone(), repos.named_on(item));
    loop {
        let answer = ask_in_scratch::<ScopeAnswer>(claim, Job::Scope, Some(claim.base_tip()?), brief)?;
        let checked =
            answer.and_then(|answer| Ok((repos.accept(&answer.parts).map_err(Setback::new)?, answer.question)));
        match checked {
            Ok((parts, question)) if parts.is_empty() => {
                let question = format!("{} {}", question.unwrap_or_default(), wording::UNPLACED);
                return Err(Stop::Block(Block::new(Cause::Question, question)));
            }
            Ok((parts, _)) => {
                let sanitize = |part: Part| Part {
                    title: claim.sanitize(&part.title),
                    scope: claim.sanitize(&part.scope),
                    ..part
                };
                let parts: Vec<_> = parts.into_iter().map(sanitize).collect();
                claim.held.push_with(Event::Placed { parts: parts.clone() }, &[])?;
                return Ok(parts);
            }
            Err(setback) => claim.fail(&setback)?,
        }
    }
}

/// Every write is safe to repeat. The label comes last, because it says that the rest is done.
fn write_placement(claim: &Claim<'_>, operation: &Held, parts: &[Part]) -> Result<()> {
    let tracker = &claim.engine.ports.tracker;
    let item = &*claim.item()?;
    let id = claim.id();
    let Some((own, others)) = parts.split_last() else { return Ok(()) };
    let mut siblings: Vec<Item> = vec![];
    let producers = |part: &Part, siblings: &[Item]| -> Vec<_> {
        let made = others.iter().zip(siblings).filter(|(made, _)| part.after.contains(&made.repo));
        made.map(|(_, sibling)| sibling.id.clone()).collect()
    };
    let mut inherited = if others.is_empty() { vec![] } else { tracker.blockers(item)? };
    for part in others {
        // After a crash the item may be blocked by this very sibling.
        let made = tracker.find(&scope::key(item, part))?;
        inherited.retain(|blocker| made.as_ref().is_none_or(|made| made.id != blocker.id));
    }
    for part in others {
        let mut new = scope::sibling(item, part, &inherited, &tracker.capabilities().names);
        new.blockers.extend(producers(part, &siblings));
        siblings.push(tracker.create(operation.confirm()?, &new)?);
    }
    for producer in producers(own, &siblings) {
        tracker.link(operation.confirm()?, id, &producer)?;
    }
    // Not a note: it narrows the task, so it must reach the agent as a comment does.
    let said = |history: shiftwork_core::item::History| {
        history
            .comments
            .iter()
            .any(|said| (said.author.is_us || said.author.member) && said.body.contains(wording::NARROWED))
    };
    if !siblings.is_empty() && !said(tracker.history(item)?) {
        tracker.put_note(operation.confirm()?, id, &wording::narrowed(own, &siblings), None)?;
    }
    if item.role == Role::Blocked && claim.engine.capabilities().takes_comments {
        tracker.put_note(operation.confirm()?, id, &wording::placed(&own.repo, &claim.summary().answers), None)?;
    }
    tracker.relabel(operation.confirm()?, id, &[scope::label(&own.repo)], &scope::other_labels(item, &own.repo))?;
    match tracker.get(id)?.map(|item| claim.survey.policy().repos.named_on(&item)) {
        Some(named) if named.len() != 1 => {
            Err(Error::failed(format!("the tracker did not take the label {}", scope::label(&own.repo)))
                .hint("Check that the token may edit labels."))
        }
        _ => Ok(()),
    }
}

impl Report for ScopeAnswer {
    fn report(&mut self, _: &str) -> (RunOutcome, String) {
        match &self.parts[..] {
            [] => (RunOutcome::Asked, self.question.clone().unwrap_or_default()),
            parts => (RunOutcome::Done, parts.iter().map(|part| &*part.repo).collect::<Vec<_>>().join(", ")),
        }
    }
}
