//! The small repairs: parking, notes, roll-ups, and researching a question.

use shiftwork_core::job::{ClarifyAnswer, Job};
use shiftwork_core::role::{PRODUCTION, Role};
use shiftwork_core::rules::notes::NoteDraft;
use shiftwork_core::rules::{Facts, goes_on_in_review, ownership};
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Result, prompt, wording};
use shiftwork_lease::ledger::{Block, Cause, RunOutcome};
use shiftwork_lease::{ClaimRequest, Event, Held, ItemId, Phase};

use super::Outcome;
use crate::Engine;
use crate::claim::{ClaimOptions, LockedItem, Stop};
use crate::operation::Operation;
use crate::runs::{self, Report, ask_in_scratch};

/// Records a block that a person made. Its revision matches none, so a task file's own status keeps the say.
pub(crate) fn blocked_by_person() -> Event {
    Event::Blocked(Block { revision: Some(String::new()), ..Block::new(Cause::Person, wording::BLOCKED_BY_PERSON) })
}

impl LockedItem<'_> {
    /// Adds to the ledger of an item that nobody holds, and leaves its lease parked.
    pub(crate) fn annotate(&self, events: Vec<Event>) -> Result<bool> {
        match &self.judged.record {
            Some(record) if !record.lease.phase.is_held() => {
                self.engine().ports.leases.annotate(record, events, &[])?
            }
            Some(_) => drop(self.claim(ClaimRequest { events, ..ClaimRequest::new(Phase::Blocked) })?),
            None => {
                let Some(held) = self.claim(self.placed_claim(Phase::Claimed)?)? else { return Ok(false) };
                events.into_iter().for_each(|event| held.record(event));
                held.transition(Phase::Blocked, None, &[])?;
            }
        }
        Ok(true)
    }

    pub(crate) fn unexplained_block(&self) -> Option<Event> {
        self.judged.facts.summary().is_none_or(|summary| summary.block.is_none()).then(blocked_by_person)
    }

    pub(super) fn park(&self) -> Result<Outcome> {
        let mut block = self.unexplained_block();
        let is_assigned = ownership::new_assignee(&self.judged.facts, &self.survey.policy()).is_some();
        if let (Some(Event::Blocked(block)), true) = (&mut block, is_assigned) {
            block.reason = wording::ASSIGNED.into();
        }
        self.annotate(Vec::from_iter(block)).map(|_| Outcome::Parked)
    }

    pub(super) fn note(&self, draft: &NoteDraft) -> Result<Outcome> {
        let engine = self.engine();
        let facts = &self.judged.facts;
        let text = engine.settings.secrets.redact(&draft.text(engine.config().signature, facts.now));
        if !engine.capabilities().takes_comments {
            let block = if facts.lease.is_none() { self.unexplained_block() } else { None };
            let events = block.into_iter().chain([Event::Noted { fingerprint: draft.fingerprint.clone(), text }]);
            return Ok(if self.annotate(events.collect())? { Outcome::Noted } else { Outcome::Changed });
        }
        let (tracker, Some(item)) = (&engine.ports.tracker, &facts.item) else { return Ok(Outcome::Changed) };
        engine.under_operation(Operation::Note, facts.location(), |held| {
            // Another machine may have written it since the verdict.
            tracker.refresh()?;
            if Some(tracker.history(item)?.comments) != facts.history.clone().map(|history| history.comments) {
                return Ok(Outcome::Changed);
            }
            tracker.put_note(held.confirm()?, &facts.id, &text, draft.replace.as_deref()).map(|()| Outcome::Noted)
        })
    }

    /// The item keeps its blocked role, and its question stands unless the answer settles it.
    pub(super) fn clarify(&self) -> Result<Outcome> {
        let block = self.judged.facts.summary().and_then(|summary| summary.block.as_ref());
        let question = block.map(|(_, block)| prompt::data("the agent that stopped", &block.reason));
        // If this is cut short, the phase tells the next holder what to go on with.
        let is_round = goes_on_in_review(&self.judged.facts) == Ok(true);
        let phase = if is_round { Phase::Responding } else { Phase::Working };
        self.hold(
            ClaimOptions {
                provisional: runs::reservation(self, Some(Job::Clarify)),
                watch_unclaimed: true,
                ..ClaimOptions::new(ClaimRequest::new(phase))
            },
            |claim| {
                let asked =
                    ask_in_scratch::<ClarifyAnswer>(claim, Job::Clarify, None, |context| context.question = question);
                let answer = match asked {
                    Ok(answer) => answer.ok().filter(|answer| answer.settled && !answer.answer.trim().is_empty()),
                    Err(Stop::Block(_)) => None,
                    Err(stop) => return Err(stop),
                };
                if let Some(answer) = &answer {
                    claim.held.record(Event::Answered {
                        by: "the clarify job".into(),
                        text: claim.sanitize(&answer.answer),
                        researched: true,
                    });
                }
                claim.park()?;
                Ok(Outcome::Clarified { settled: answer.is_some() })
            },
        )
    }
}

impl Report for ClarifyAnswer {
    fn report(&mut self, _: &str) -> (RunOutcome, String) {
        (RunOutcome::Done, self.answer.clone())
    }
}

impl Engine {
    pub(super) fn give_rolled_up_role(&self, held: &Held, id: &ItemId, role: &Role) -> Result<()> {
        let tracker = &self.ports.tracker;
        if *role != Role::Closed {
            return tracker.set_role(held.confirm()?, id, role);
        }
        if let Some(terminal) = tracker.capabilities().names.done.of(PRODUCTION) {
            tracker.set_role(held.confirm()?, id, &Role::Done(terminal.into()))?;
        }
        tracker.close(held.confirm()?, id, wording::ROLLED_UP)
    }

    pub(super) fn roll_up(&self, facts: &Facts, role: &Role, note: Option<&str>) -> Result<Outcome> {
        let tracker = &self.ports.tracker;
        let id = &facts.id;
        self.under_operation(Operation::RollUp, facts.location(), |held| {
            self.ports.store.sync()?;
            tracker.refresh()?;
            let same_role = |item: &_| facts.item.as_ref().is_some_and(|judged| judged.role == *item);
            let Some(item) = tracker.get(id)?.filter(|item| same_role(&item.role)) else { return Ok(Outcome::Changed) };
            if let Some(note) = note {
                let draft = NoteDraft::new(note.into(), fingerprint([role.as_str(), note]));
                if !draft.is_posted(&tracker.history(&item)?) {
                    tracker.put_note(held.confirm()?, id, &draft.text(self.config().signature, facts.now), None)?;
                }
            }
            self.give_rolled_up_role(held, id, role)?;
            Ok(Outcome::RolledUp(role.clone()))
        })
    }
}
