//! Where each item may be once the fleet has come to rest.

use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Hold, Verdict, Wait};
use shiftwork_engine::Case;
use shiftwork_lease::{CloneId, ItemId, Subject};

use crate::coverage::waiver;
use crate::tracker::{Entry, prd_id};
use crate::world::World;

impl World {
    /// Whether the engine has a true reason to leave the item as it is.
    pub fn is_at_rest(&self, case: &Case) -> bool {
        let id = &case.judged.facts.id;
        let is_open = |id: &ItemId| !self.items[id].item.role.is_over();
        match &case.judged.verdict {
            Verdict::Do(_) if case.hold == Some(Hold::KeptElsewhere) => {
                let workplace = case.judged.facts.summary().and_then(|summary| summary.workplace());
                workplace.is_some_and(|clone| !self.is_in_fleet(clone))
            }
            Verdict::Do(_) => matches!(&case.hold, Some(Hold::Paused(pause)) if pause.until.is_none()),
            Verdict::Wait(Wait::InReview(pr, _) | Wait::ToLand(pr, _) | Wait::InParent(pr, _)) => {
                let pull = self.pull(pr.0 as usize - 1);
                let parent = self.pulls.iter().rfind(|parent| parent.stored.branch == pull.base);
                !self.has_landed(&pull) && parent.is_some_and(|parent| !self.has_landed(&parent.stored))
            }
            Verdict::Wait(Wait::ParentClosed { parent, .. }) => !self.is_merged(&parent.item),
            Verdict::Wait(Wait::Assigned(_)) => !self.items[id].item.assignees.is_empty(),
            Verdict::Wait(Wait::Colleague(_)) => {
                let entry = &self.items[id];
                entry.foreign || !entry.item.assignees.is_empty() || self.their_open_pulls().any(|it| it.item == *id)
            }
            Verdict::Wait(Wait::NotReady(Role::Done(_))) => {
                !self.is_released(id) || !self.is_merged(id) || self.items[id].done_unattended
            }
            Verdict::Wait(Wait::Blockers(_)) => self.items[id].blockers.iter().any(is_open),
            Verdict::Wait(Wait::Container { .. }) => !self.are_children_done(id),
            Verdict::Wait(Wait::Ticketed(_)) => {
                !are_done(self.items.values().filter(|entry| entry.key.is_some() && !entry.is_parent()))
            }
            Verdict::Wait(Wait::Theirs(_)) => self.items[id].foreign,
            _ => {
                let why = case.explain();
                why.needs_person && !why.reason.is_empty()
            }
        }
    }

    fn is_in_fleet(&self, clone: &CloneId) -> bool {
        (0..self.machines.len()).any(|at| self.machines[at].process.is_some() && self.clone_id(at) == *clone)
    }

    fn are_children_done(&self, id: &ItemId) -> bool {
        are_done(self.children_of(id))
    }

    /// `cases` are the items that the engine still shows, all of them at rest.
    pub fn check_endings(&mut self, cases: &[Case]) {
        cases
            .iter()
            .for_each(|case| self.log(format_args!("AT REST {}: {:?}", case.judged.facts.id, case.judged.verdict)));
        self.check_own_diffs();
        let tasks = self.items.values().filter(|entry| !entry.foreign && entry.prd.is_none());
        for id in tasks.map(|entry| entry.item.id.clone()).collect::<Vec<_>>() {
            let case = cases.iter().find(|case| case.judged.facts.id == id);
            match case.filter(|case| !matches!(case.role, Role::Done(_))) {
                Some(case) => self.check_waiting(&id, case),
                None => self.check_out_of_queue(&id),
            }
        }
    }

    /// Whether its last pull request is merged.
    pub fn is_merged(&self, id: &ItemId) -> bool {
        self.pulls_of(id).last().is_some_and(|pull| self.has_landed(pull))
    }

    fn has_lease(&self, id: &ItemId) -> bool {
        self.remote.at(&Subject::from(id).live_ref()).is_some()
    }

    fn check_waiting(&mut self, id: &ItemId, case: &Case) {
        let entry = &self.items[id];
        if !entry.reopened {
            let awaits_close_out = self.is_merged(id) && !entry.requeued;
            self.count("items that wait for a person, or for such an item");
            self.require(!awaits_close_out, format_args!("P4: {id} is merged, and never closed out"));
            return;
        }
        let is_shown_so = match &case.judged.verdict {
            Verdict::Wait(Wait::Reopened(_)) => true,
            Verdict::Wait(Wait::Blocked(_)) => entry.item.role == Role::Blocked,
            _ => false,
        };
        self.count(waiver::REOPENED);
        self.require(is_shown_so, format_args!("P5: {id} is reopened, and not shown as reopened or blocked"));
        self.require(!self.has_lease(id), format_args!("P5: {id} is reopened, and taken again"));
    }

    fn check_out_of_queue(&mut self, id: &ItemId) {
        let entry = &self.items[id];
        let moved_by_person = entry.history.role_change.as_ref().is_some_and(|change| !change.by.is_us);
        let is_earned = entry.is_parent() || self.is_merged(id);
        let is_on_staging = self.merges_to_staging() && is_earned;
        let ending = match &entry.item.role {
            Role::Closed if !self.merges_to_staging() => Some("items done"),
            Role::Closed if entry.is_parent() || self.is_released(id) => Some(crate::coverage::team::PROMOTED),
            Role::Closed if moved_by_person => Some("items that a person closed once they were in production"),
            Role::Done(_) if is_on_staging => Some("items on staging"),
            Role::Done(_) if entry.done_unattended => Some("items that are left open with a done role"),
            Role::Other | Role::Dropped if moved_by_person => Some("items withdrawn"),
            Role::Other if entry.is_parent() && !self.are_children_closed(id) => Some("parents of open tickets"),
            Role::Other if !entry.is_parent() && self.may_stay_a_draft(entry) => Some("tickets never made ready"),
            _ => None,
        };
        let role = entry.item.role.clone();
        self.require(ending.is_some(), format_args!("P4: {id} ends as {role}, for no good reason"));
        if let Some(ending) = ending {
            self.count(ending);
        }
        self.require(!self.has_lease(id), format_args!("P4: {id} has left the queue, and keeps its lease"));
    }

    /// Only a close-out moves a parent that has no role, so a child that a person drops does not.
    fn are_children_closed(&self, id: &ItemId) -> bool {
        self.are_children_done(id) && self.children_of(id).all(|child| child.item.role == Role::Closed)
    }

    fn may_stay_a_draft(&self, ticket: &Entry) -> bool {
        let is_ticketed = matches!(self.items[&prd_id()].prd, Some(PrdRole::Ticketed | PrdRole::Shipped));
        !is_ticketed || self.has_twin(ticket)
    }

    /// Whether a late write made the ticket twice.
    pub fn has_twin(&self, ticket: &Entry) -> bool {
        self.items.values().filter(|entry| entry.item.title == ticket.item.title).count() > 1
    }
}

/// Whether one was finished, and none is open.
fn are_done<'e>(entries: impl Iterator<Item = &'e Entry>) -> bool {
    let roles: Vec<_> = entries.map(|entry| &entry.item.role).collect();
    roles.contains(&&Role::Closed) && roles.iter().all(|role| role.is_over())
}
