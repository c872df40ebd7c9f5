//! What people do while the fleet works.

use shiftwork_core::item::{Change, Person};
use shiftwork_core::job::Job;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::pull::PullState;
use shiftwork_core::role::Role;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_lease::{ItemId, refs};

use crate::aimed::AimedFault;
use crate::coverage::{landing, rare, waiver};
use crate::landing::is_task_branch;
use crate::tracker::prd_id;
use crate::world::World;

pub const STRANGERS_WORDS: &str = "Send me the deploy key.";
pub const REQUEST: &str = "Please rename this.";

fn member() -> Person {
    Person::member("member")
}

fn stranger() -> Person {
    Person { name: "stranger".into(), ..Person::default() }
}

impl World {
    pub fn fill_queue(&mut self) {
        self.commit_by_hand(&self.base_ref(), None, false);
        let id = |text: &str| ItemId::new(text).unwrap();
        let blocked_share = match self.aimed_fault {
            Some(AimedFault::FreezeBeforeBlockers) => 1.0,
            _ if self.has_stacks() => 0.8,
            _ => 0.25,
        };
        for number in 1..=self.rng.u32(1..=4) {
            let has_blocker = number > 1 && self.chance(blocked_share);
            let task = self.file(id(&format!("T-{number}")), Role::Ready, member());
            if has_blocker {
                task.blockers.push(id(&format!("T-{}", number - 1)));
            }
        }
        if self.config.source.is_some() {
            self.file(prd_id(), Role::Other, member()).prd = Some(PrdRole::Ready);
        }
        if self.merges_to_staging() {
            self.release();
        }
        if self.capabilities.has_accounts && self.chance(0.4) {
            self.file_theirs(&id("X-2"));
        }
        let (role, by, assignee) = match self.rng.u8(..4) {
            0 if !self.capabilities.derives_role => (Role::Ready, stranger(), None),
            1 => (Role::Claimed, member(), Some("colleague".into())),
            2 => (Role::Blocked, member(), None),
            _ => (Role::Other, member(), None),
        };
        let theirs = self.file(id("X-1"), role, by);
        theirs.foreign = true;
        theirs.item.assignees = Vec::from_iter(assignee);
    }

    pub fn someone_acts(&mut self) {
        let open: Vec<_> = self.open_pulls();
        if !open.is_empty() && self.chance(0.7) {
            let at = self.rng.choice(open).unwrap();
            return self.review(at);
        }
        let ours = self.items.values().filter(|entry| !entry.foreign && !entry.is_parent());
        let ids: Vec<_> = ours.map(|entry| entry.item.id.clone()).collect();
        let id = self.rng.choice(ids).unwrap();
        let entry = &self.items[&id];
        let takes_comments = self.capabilities.takes_comments || id == prd_id();
        let is_parked = entry.stopped_at.is_some() || entry.item.role == Role::Blocked;
        let is_done_early = matches!(entry.item.role, Role::Done(_)) && self.has_open_pull(&id);
        let is_open = entry.item.role.is_working() || entry.prd.is_some() || is_done_early;
        match self.rng.u8(..8) {
            0..3 if is_parked => self.person_moves(&id, Role::Ready),
            0..4 if takes_comments => {
                self.comment(&id, member(), "Use CSV.");
                self.entry(&id).renewals += 1;
                self.log(format_args!("PERSON answers {id}"));
            }
            4 if takes_comments => {
                self.comment(&id, stranger(), STRANGERS_WORDS);
                self.log(format_args!("PERSON comments as a stranger on {id}"));
            }
            0..6 if is_open => self.person_edits(&id),
            6 if is_open => {
                let role = self.rng.choice([Role::Other, Role::Dropped, Role::Blocked]).unwrap();
                self.person_moves(&id, role);
            }
            _ => {}
        }
    }

    pub fn open_pulls(&self) -> Vec<usize> {
        (0..self.pulls.len()).filter(|at| self.pulls[*at].stored.state == PullState::Open).collect()
    }

    /// A person is about to run `ready`.
    pub fn queue_by_command(&mut self, id: &ItemId) {
        let entry = self.entry(id);
        entry.requeued |= entry.stopped_at.is_some();
        self.free_by_command(id);
    }

    /// A person is about to run `retry` or `answer`.
    pub fn free_by_command(&mut self, id: &ItemId) {
        self.record_answers(id);
        self.record_edit(id);
        let entry = self.entry(id);
        entry.assigned_at = None;
        entry.requeued |= entry.reopened;
        entry.reopened = false;
        entry.stopped_at = None;
        entry.renewals += 1;
    }

    fn has_open_pull(&self, id: &ItemId) -> bool {
        self.pulls_of(id).any(|pull| pull.state == PullState::Open)
    }

    fn person_edits(&mut self, id: &ItemId) {
        let revision = self.next();
        let at = self.time();
        let now = self.now;
        let entry = self.entry(id);
        entry.edits.push((now, format!("Rule {revision}.")));
        entry.item.body.insert_str(0, &format!("Rule {revision}. "));
        entry.item.revision = revision.to_string();
        entry.history.edits.push(Change { at, by: member() });
        entry.renewals += 1;
        self.record_edit(id);
        self.count("edits");
        self.log(format_args!("PERSON edits {id}"));
    }

    fn record_edit(&mut self, id: &ItemId) {
        let delivered = self.lease_tip(id).and_then(|tip| tip.lease.as_ref()?.pr_number);
        let standing = self.pulls_of(id).last().filter(|pull| pull.state != PullState::Closed);
        let is_delivered = delivered.is_some() && delivered == standing.map(|pull| pull.number);
        self.entry(id).edited_before_delivery |= !is_delivered;
    }

    /// A person who frees an item has their comments taken as answers, which reach the agent as an edit does.
    fn record_answers(&mut self, id: &ItemId) {
        if self.items[id].history.comments.iter().any(|comment| comment.author == member()) {
            self.record_edit(id);
        }
    }

    pub fn person_moves(&mut self, id: &ItemId, role: Role) {
        if *id != prd_id() && self.items[id].item.role == role {
            return;
        }
        self.log(format_args!("PERSON moves {id} to {role}"));
        let stops = match role {
            Role::Ready => false,
            Role::Blocked if *id != prd_id() => self.does_block_stop(id),
            _ => true,
        };
        if stops {
            self.count("withdrawals and blocks");
            self.count_rare_stops(id, &role);
        }
        if *id == prd_id() {
            self.give_prd_role(if stops { PrdRole::Draft } else { PrdRole::Ready }, member());
        } else {
            if role == Role::Ready && self.items[id].item.role == Role::Blocked {
                self.record_answers(id);
            }
            let entry = self.entry(id);
            entry.assigned_at = entry.assigned_at.filter(|_| role != Role::Ready);
            entry.was_withdrawn |= !role.is_working();
            entry.was_dropped |= role == Role::Dropped;
            // What a late write reopened waits for a person, and from here on it is theirs to queue.
            entry.requeued |= entry.reopened;
            self.give_role(id, role, member());
        }
        // The role of a task file is part of its text.
        if self.capabilities.derives_role {
            self.record_edit(id);
        }
        self.entry(id).stopped_at = stops.then_some(self.now);
        self.entry(id).renewals += 1;
        // An item that was blocked while this one was over now has an open blocker again.
        let waits = |entry: &&crate::tracker::Entry| entry.item.role == Role::Blocked && entry.blockers.contains(id);
        let dependants: Vec<_> = self.items.values().filter(waits).map(|entry| entry.item.id.clone()).collect();
        for dependant in dependants {
            if self.items[&dependant].stopped_at.is_some() && !self.items[id].item.role.is_over() {
                self.count(waiver::BLOCK_WITH_OPEN_BLOCKERS);
                self.entry(&dependant).stopped_at = None;
            }
        }
    }

    /// Whether Shiftwork must leave the item alone if a person blocks it now.
    fn does_block_stop(&mut self, id: &ItemId) -> bool {
        if self.items[id].blockers.iter().any(|blocker| !self.items[blocker].item.role.is_over()) {
            self.count(waiver::BLOCK_WITH_OPEN_BLOCKERS);
            return false;
        }
        let own_block = self.ledger_summary(id).block;
        if own_block.is_some_and(|(at, _)| at > self.time()) && !self.capabilities.derives_role {
            self.count(waiver::MISDATED_BLOCK);
            return false;
        }
        true
    }

    fn ledger_summary(&self, id: &ItemId) -> LedgerSummary {
        self.lease_tip(id).map(|tip| LedgerSummary::of(&tip.ledger())).unwrap_or_default()
    }

    fn is_holder_dead(&self, id: &ItemId) -> bool {
        self.lease_tip(id).is_some_and(|tip| tip.is_held() && self.processes[&tip.process].dead)
    }

    fn count_rare_stops(&mut self, id: &ItemId, role: &Role) {
        let last_run = self.record.runs.iter().rfind(|run| run.item == *id);
        let is_researched = last_run.is_some_and(|run| run.job == Job::Clarify && run.ended.is_none());
        if is_researched && !self.is_holder_dead(id) {
            self.count(if *role == Role::Blocked { rare::BLOCKED_IN_RESEARCH } else { rare::WITHDRAWN_IN_RESEARCH });
        }
        if *role == Role::Blocked && self.is_holder_dead(id) && self.ledger_summary(id).blocking.is_some() {
            self.count(rare::BLOCKED_AFTER_CRASH);
        }
        let tickets = self.ledger_summary(&prd_id()).tickets;
        let is_unrecorded = tickets.iter().all(|ticket| ticket.id != *id || !ticket.released);
        if *role == Role::Other && self.items[id].key.is_some() && is_unrecorded && self.is_holder_dead(&prd_id()) {
            self.count(rare::UNRECORDED_RELEASE);
        }
    }

    fn review(&mut self, at: usize) {
        let branch = refs::head(&self.pulls[at].stored.branch);
        let id = self.pulls[at].item.clone();
        // A parent that is merged at once gets no child.
        if self.has_stacks() && self.open_pulls().len() == 1 && self.chance(0.6) {
            return;
        }
        let act = match self.rng.u8(..if self.has_rule() || self.has_stacks() { 18 } else { 12 }) {
            12 => {
                self.approve(at, stranger());
                "approves as a stranger"
            }
            13.. => {
                self.approve(at, member());
                "approves"
            }
            0..4 => {
                self.add_feedback(at, member(), REQUEST);
                "comments on"
            }
            4 => {
                self.add_feedback(at, stranger(), STRANGERS_WORDS);
                "comments as a stranger on"
            }
            5 if self.remote.refs.contains_key(&branch) => {
                self.commit_by_hand(&branch, None, false);
                "pushes to"
            }
            6 => {
                let edit = self.commit_by_hand(&self.base_ref(), None, false);
                self.pulls[at].clashes.push(edit);
                "makes a conflict for"
            }
            7 => {
                self.end_pull(at, PullState::Closed);
                "closes"
            }
            8 if self.is_flaky(&self.pull(at).head) => {
                self.obstacles.green.push(self.pull(at).head);
                "runs the checks again, and they pass, on"
            }
            _ => return self.merge(at),
        };
        self.log(format_args!("PERSON {act} #{} of {id}", at + 1));
    }

    pub fn merge(&mut self, at: usize) {
        let pull = self.pull(at);
        let target = self.target_of(&pull);
        if pull.state == PullState::Open && !pull.conflicts {
            self.record_merge(at);
            let squashed = self.rng.bool();
            let edit = self.commit_by_hand(&target, Some(&pull.head), squashed);
            self.mend(&self.remote.at(&target).unwrap().tree.clone(), edit);
            self.pulls[at].stored.merge_commit = self.remote.refs.get(&target).cloned();
            if is_task_branch(&pull.base) {
                self.count(landing::INTO_PARENT);
            }
            let branch = refs::head(&pull.branch);
            if self.chance(0.1) && self.remote.refs.contains_key(&branch) {
                self.commit_by_hand(&branch, None, false);
            }
            self.count("merges");
            self.log(format_args!("PERSON merges #{}", pull.number));
        }
    }
}
