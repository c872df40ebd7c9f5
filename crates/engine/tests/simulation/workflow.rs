//! Trackers whose roles are workflow states. Each change is a read and then a write, as in their adapters.

use shiftwork_core::role::Role;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::{Held, ItemId};

use crate::vendor::Write;
use crate::world::Process;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Workflow {
    /// With `indirect`, the only transitions to the blocked and done states start at a claimed one.
    Jira {
        review: ReviewState,
        indirect: bool,
    },
    Linear {
        has_review: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReviewState {
    Absent,
    /// No transition leads to it.
    Unreachable,
    Reachable,
}

impl Workflow {
    pub fn review_state(self) -> ReviewState {
        match self {
            Self::Jira { review, .. } => review,
            Self::Linear { has_review: true } => ReviewState::Reachable,
            Self::Linear { has_review: false } => ReviewState::Absent,
        }
    }
}

impl Process {
    /// [`Role::Closed`] stands for the port's `close`.
    pub fn set_state(&self, workflow: Workflow, held: &Held, id: &ItemId, role: &Role) -> Result<()> {
        let present = self.read_state(id)?;
        if present.is_over() {
            return Ok(());
        }
        let is_terminal = matches!(role, Role::Done(name) if self.capabilities.names.done.is_terminal(name));
        let goal = match role {
            Role::Review if workflow.review_state() != ReviewState::Reachable => Role::Claimed,
            _ if is_terminal => Role::Closed,
            _ => role.clone(),
        };
        let outcome = match workflow {
            // Only `close` completes a Linear issue.
            Workflow::Linear { .. } if is_terminal || present == goal => Ok(()),
            // Linear takes the new state whatever the issue is in by then.
            Workflow::Linear { .. } => self.write(held.confirm()?, id, Write::Role(goal.clone()), |world| {
                world.write_role(self, id, goal.clone(), &goal)
            }),
            Workflow::Jira { indirect, .. } => self.follow_transitions(held, id, present, &goal, indirect),
        };
        // Finding the issue blocked counts as success, whoever blocked it.
        if outcome.is_ok() && goal == Role::Blocked {
            self.world().record_own_block(self, id);
        }
        outcome
    }

    fn read_state(&self, id: &ItemId) -> Result<Role> {
        self.request(|world| world.items[id].item.role.clone())
    }

    fn follow_transitions(&self, held: &Held, id: &ItemId, mut from: Role, goal: &Role, indirect: bool) -> Result<()> {
        let mut retried = false;
        while from != *goal && !from.is_over() {
            let next = next_state(&from, goal, indirect);
            let outcome = self.transition(held, id, &next, goal, indirect);
            if outcome.is_ok() && next == *goal {
                return Ok(());
            }
            let after = self.read_state(id)?;
            if after == from && outcome.is_err() {
                if retried {
                    return outcome;
                }
                retried = true;
            }
            if ![&from, &next, goal].contains(&&after) {
                return Err(Error::new(ErrorKind::Transient, format!("{id} was moved by someone else")));
            }
            from = after;
        }
        Ok(())
    }

    /// Jira refuses a transition that the present state does not offer.
    fn transition(&self, held: &Held, id: &ItemId, to: &Role, goal: &Role, indirect: bool) -> Result<()> {
        self.write(held.confirm()?, id, Write::Role(to.clone()), |world| {
            if next_state(&world.items[id].item.role, to, indirect) != *to {
                return Err(Error::new(ErrorKind::Transient, "the transition is not on offer"));
            }
            world.write_role(self, id, to.clone(), goal);
            Ok(())
        })?
    }
}

fn next_state(from: &Role, goal: &Role, indirect: bool) -> Role {
    let is_direct = match goal {
        Role::Review => *from == Role::Claimed,
        Role::Blocked | Role::Done(_) | Role::Closed if indirect => from.is_claimed() || matches!(from, Role::Done(_)),
        _ => true,
    };
    if is_direct { goal.clone() } else { Role::Claimed }
}
