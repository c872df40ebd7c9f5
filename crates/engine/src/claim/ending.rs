//! Leaving a lease: parked, archived, or handed back for the next holder.

use std::sync::atomic::Ordering;

use shiftwork_core::change::Setback;
use shiftwork_core::role::Role;
use shiftwork_core::rules::blocking::{self, Blocking};
use shiftwork_core::rules::limits::Spend;
use shiftwork_core::rules::{Facts, Policy, Verdict, Wait, failure, limits, notes};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind, Result, wording};
use shiftwork_lease::ledger::{Block, Cause, Fault};
use shiftwork_lease::{Event, LeaseError, Phase, PrNumber, Subject, Update};

use super::{Claim, Flow, Halt, Stop, take_request};
use crate::Outcome;
use crate::steps::blocked_by_person;

const REASON_BYTES: usize = 1500;

impl Claim<'_> {
    /// Counts a failed attempt, and stops at the limit.
    pub fn fail(&self, setback: &Setback) -> Flow<()> {
        let signature = limits::signature(Some(self.id()), &setback.what, &setback.output);
        let identity = self.engine.ports.leases.identity();
        // Once an agent has worked on the item, its work may be what fails.
        let is_untouched = self.summary().runs.iter().all(|run| run.outcome.is_none());
        let machine = is_untouched.then(|| limits::machine_name(&identity.owner));
        let reason = self.sanitize(&setback.brief(REASON_BYTES));
        self.held.record(Event::AttemptFailed { signature, reason, machine });
        self.stage(&format!("attempt failed: {}", self.sanitize(&one_line(&setback.what, 200))));
        self.check_environment();
        match limits::exhausted(&self.summary(), &self.engine.config().limits, false) {
            Some(block) => Err(Stop::Block(block)),
            None => Ok(()),
        }
    }

    fn check_environment(&self) {
        if let Err(error) = self.engine.check_environment(&self.held) {
            self.engine.warn(Some(self.id()), &error.to_string());
        }
    }

    pub(super) fn end(&self, flow: Flow<Outcome>) -> Result<Outcome> {
        let stop = match flow {
            Ok(outcome) => return Ok(outcome),
            Err(stop) => stop,
        };
        if let Some(lost) = self.held.ended() {
            return Err(lost.into());
        }
        self.undo_provisional();
        let result = match stop {
            Stop::Block(block) => self.block(block),
            Stop::Halt(Halt::Taken) => self.give_way(),
            Stop::Hold(hold) => Ok(Outcome::Held(hold)),
            Stop::Halt(Halt::Shutdown) => Ok(Outcome::Interrupted),
            Stop::Halt(Halt::Overtaken(why)) => Ok(Outcome::Overtaken(why)),
            Stop::Halt(Halt::Overdue) => {
                Err(Error::new(ErrorKind::Transient, "the lease was not renewed in time, so the work was stopped")
                    .hint("Nothing is lost. It goes on once the remote answers."))
            }
            // An error that will not pass by itself must not send the item round for ever.
            Stop::Error(error) if failure::classify(&error, true) == Some(Fault::Agent) => {
                if let Err(Stop::Block(block)) = self.fail(&Setback::new(error.to_string())) {
                    self.block(block).unwrap_or_else(|second| {
                        self.engine.warn(Some(self.id()), &second.to_string());
                        Outcome::Changed
                    });
                }
                Err(error.blame(Fault::Agent))
            }
            Stop::Error(error) => Err(error),
        };
        if self.held.ended().is_none() {
            if let Err(error) = &result
                && self.summary().failing_since.is_none()
                && !self.engine.is_shutting_down()
            {
                self.held.record(Event::StepFailed { reason: self.sanitize(&one_line(&error.message, 300)) });
            }
            let handed_back = self.with_checkpoint(|with| self.held.hand_back(with));
            return match handed_back {
                Err(error) if result.is_ok() || error.marker().is_some() => Err(error),
                _ => result,
            };
        }
        result
    }

    fn block(&self, block: Block) -> Result<Outcome> {
        let block = Block { reason: self.sanitize(&block.reason), ..block };
        match (&self.facts.subject, &self.facts.prd) {
            _ if self.held.lease().phase == Phase::Closing => self.block_close_out(block),
            (Subject::Item(_), _) => self.block_item(block),
            (_, Some(_)) if !self.engine.settings.dry_run => match crate::product::block_prd(self, block) {
                Err(Stop::Error(error)) => Err(error),
                flow => Ok(flow.unwrap_or(Outcome::Overtaken("a person withdrew it"))),
            },
            // Nothing is left for a person to free: the command has failed.
            _ => {
                self.archive(&[])?;
                Err(Error::failed(block.reason).hint("The run logs in .git/shiftwork/items say more."))
            }
        }
    }

    /// The tracker is left as it is: it may be the very thing that fails, and the work is merged.
    fn block_close_out(&self, block: Block) -> Result<Outcome> {
        let cause = self.summary().last_failure.unwrap_or(block.reason);
        let block = Block::new(Cause::CloseOut, format!("it cannot be closed out: {cause}"));
        self.held.record(Event::Blocked(block.clone()));
        self.park()?;
        let next = wording::command("task-close-out", self.id());
        self.engine.notify_once("blocked", self.id().as_str(), wording::CLOSE_OUT_FAILS, Some(&next))?;
        Ok(Outcome::Blocked(block))
    }

    pub fn notify_blocked(&self, block: &Block) {
        let why = wording::explain(self.id(), &Verdict::Wait(Wait::Blocked(block.clone())), None, self.facts.now);
        self.engine.notify("blocked", Some(self.id()), &why.reason, why.next.as_deref());
    }

    /// The tracker is written before the lease is parked, so that a crash in between still leaves the item blocked.
    fn block_item(&self, block: Block) -> Result<Outcome> {
        let engine = self.engine;
        let tracker = &self.engine.ports.tracker;
        let revision = match &self.facts.item {
            Some(item) if engine.capabilities().derives_role => {
                // An edit frees a blocked item, and one that was made during the run may be the agent's own.
                // A fetch that fails must not keep the block from being recorded.
                let _ = engine.ports.store.sync();
                let now = tracker.get(self.id()).ok().flatten().filter(|now| now.role == item.role);
                Some(now.as_ref().unwrap_or(item).revision.clone())
            }
            _ => None,
        };
        let block = Block { revision, ..block };
        // Our own change of role must not be mistaken for a person's.
        let announced = self.claimed.swap(false, Ordering::Relaxed);
        let mut facts = self.facts_now();
        if !engine.capabilities().derives_role {
            if self.summary().blocking.as_ref() != Some(&block) {
                // Out before the tracker hears of it, or a crash would lose the reason, the work and its cost.
                self.held.record(Event::Blocking(block.clone()));
                self.with_checkpoint(|with| self.heartbeat(with))?;
            }
            tracker.refresh()?;
        }
        let note = self.survey.apply(&mut facts, |facts, policy| notes::for_block(facts, policy, &block))?;
        if !engine.capabilities().derives_role {
            // A person may have closed the item a moment ago, and a change of role would open it again.
            let role = Facts { item: tracker.get(self.id())?, ..facts.clone() }.role(tracker.capabilities());
            let rule = |facts: &Facts, policy: &Policy<'_>| blocking::next(facts, policy, &block, &role, announced);
            match self.survey.apply(&mut facts, rule)? {
                Blocking::Withdrawn => return Ok(Outcome::Overtaken("a person withdrew it")),
                Blocking::ByPerson => {
                    self.held.record(blocked_by_person());
                    return Ok(Outcome::Overtaken("a person blocked it"));
                }
                Blocking::Untold => tracker.put_note(
                    self.held.confirm()?,
                    self.id(),
                    &note.text(self.engine.config().signature, facts.now),
                    None,
                )?,
                Blocking::Told => {}
            }
            self.set_role(&Role::Blocked)?;
        }
        self.held.record(Event::Blocked(block.clone()));
        if !engine.capabilities().takes_comments {
            self.held.record(Event::Noted {
                text: note.text(self.engine.config().signature, facts.now),
                fingerprint: note.fingerprint,
            });
        }
        self.show_status(wording::STATUS_BLOCKED);
        if limits::block_signature(&block).is_some() {
            self.check_environment();
        }
        self.park()?;
        self.notify_blocked(&block);
        Ok(Outcome::Blocked(block))
    }

    fn give_way(&self) -> Result<Outcome> {
        let block = Block::new(Cause::Taken, wording::TAKEN);
        self.held.record(Event::Blocked(block.clone()));
        self.park()?;
        // A request that stays behind names a token that is never used again.
        let _ = self.engine.ports.leases.unmark(&take_request(&self.held.lease())?);
        Ok(Outcome::Blocked(block))
    }

    pub fn park(&self) -> Result<()> {
        self.park_in(Phase::Blocked, None, None)
    }

    /// The ledger gets `event` only if the lease is parked.
    pub fn park_in(&self, phase: Phase, pr: Option<PrNumber>, event: Option<Event>) -> Result<()> {
        self.undo_provisional();
        self.with_checkpoint(|with| self.held.transition_with(event.clone(), phase, pr, with))
    }

    /// The last write. `tidying` is left out if the remote will not have it.
    pub fn archive(&self, tidying: &[Update]) -> Result<()> {
        self.undo_provisional();
        if self.held.lease().phase != Phase::Closing {
            self.held.transition(Phase::Closing, None, &[])?;
        }
        // The new archive hides the last one, whose tickets must be remembered and whose spend must go on counting for today.
        let hidden = self.engine.ports.leases.archived(self.held.subject()).ok().flatten();
        let hidden = hidden.map(|record| LedgerSummary::of(&record.ledger)).unwrap_or_default();
        let own = self.summary().tickets;
        let spend = hidden.spent_on(self.engine.today());
        let forgotten = hidden.tickets.into_iter().filter(|ticket| !own.iter().any(|known| known.key == ticket.key));
        forgotten.for_each(|ticket| self.held.record(Event::Ticket(ticket)));
        if spend != Spend::default() {
            self.held.record(Event::Carried { usage: spend.usage, runs: spend.runs });
        }
        match self.held.archive(tidying) {
            Err(error @ (LeaseError::Refused { .. } | LeaseError::Moved { .. })) if !tidying.is_empty() => {
                self.engine.warn(Some(self.id()), &format!("its branch is left on the remote: {error}"));
                Ok(self.held.archive(&[])?)
            }
            archived => Ok(archived?),
        }
    }
}
