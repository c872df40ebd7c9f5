//! What the held item's work is built on: its real base, or the pull request of a blocker.

use shiftwork_core::rules::Facts;
use shiftwork_core::rules::stack::ParentState;
use shiftwork_core::{Result, wording};
use shiftwork_lease::ledger::Fault;
use shiftwork_lease::{Event, Oid, refs};

use super::{Claim, Flow, Halt, Stop};
use crate::stack::Upstream;
use crate::survey::Survey;

/// What a claim writes down, so that a parent is not closed out without knowing of the item.
pub(super) fn events(survey: &Survey<'_>, facts: &Facts, parent: Option<&ParentState>) -> Vec<Event> {
    let mut events = survey.inherited_stack(facts);
    let recorded = facts.summary().and_then(|summary| summary.stack.parent.as_ref());
    let has_work = facts.branch.is_some() || facts.checkpointed || facts.summary().is_some_and(|it| it.has_begun());
    match parent {
        Some(ParentState::Open(open)) if recorded != Some(&open.parent) => {
            events.push(Event::Stacked(open.parent.clone()));
            events.extend((!has_work).then(|| Event::Forked { commit: open.tip.clone(), fork: open.tip.clone() }));
        }
        _ => {}
    }
    events
}

impl Claim<'_> {
    /// The branch that the item is done on.
    pub fn real_base(&self) -> String {
        self.held.lease().base().unwrap_or_else(|| self.survey.policy().targets().usual_base().into())
    }

    /// A base that has gone since the claim may have been renamed, and the next claim follows it.
    pub fn real_base_tip(&self) -> Result<Oid> {
        self.engine.base_tip(&self.real_base()).map_err(|error| error.blame(Fault::Transient))
    }

    pub fn parent(&self) -> Option<ParentState> {
        self.parent.lock().clone()
    }

    /// The branch that its pull request targets.
    pub fn base(&self) -> String {
        match self.parent() {
            Some(ParentState::Open(open)) => open.parent.branch,
            _ => self.real_base(),
        }
    }

    /// That of a parent is as of the last [`Claim::follow_parent`].
    pub fn base_tip(&self) -> Result<Oid> {
        self.upstream().map(|upstream| upstream.tip)
    }

    pub fn upstream(&self) -> Result<Upstream> {
        Ok(Upstream::of(self.parent().as_ref(), &self.real_base_tip()?))
    }

    /// Looks at an open parent again. Says whether it has changed or been merged.
    pub fn follow_parent(&self) -> Flow<bool> {
        let Some(ParentState::Open(before)) = self.parent() else { return Ok(false) };
        self.engine.ports.store.sync()?;
        self.engine.ports.forge.refresh(&[before.parent.pr])?;
        let now = match self.survey.parent_state(&before.parent, &self.real_base(), 0)? {
            // The work is paid for, so it is delivered, and then waits like any other child.
            ParentState::Closed(_) if self.engine.tip(&refs::head(&before.parent.branch)).is_some() => {
                return Ok(false);
            }
            ParentState::Closed(_) => return Err(Stop::Halt(Halt::Overtaken(wording::PARENT_CLOSED))),
            now => now,
        };
        if let ParentState::Open(open) = &now
            && open.parent != before.parent
        {
            self.held.record(Event::Stacked(open.parent.clone()));
        }
        let has_changed = !matches!(&now, ParentState::Open(open) if open.tip == before.tip);
        *self.parent.lock() = Some(now);
        Ok(has_changed)
    }
}
