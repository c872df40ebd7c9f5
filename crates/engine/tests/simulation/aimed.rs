//! Faults that wait for one moment, which a fault at a random time would seldom hit.

use std::time::Duration;

use jiff::SignedDuration;
use shiftwork_core::job::Job;
use shiftwork_core::ports::AgentRequest;
use shiftwork_core::role::Role;
use shiftwork_lease::{ItemId, Subject, Update};

use crate::coverage::rare;
use crate::tracker::prd_id;
use crate::vendor::Write;
use crate::world::{Process, TTL, World};

/// How often one story's aimed fault strikes at most. That ends it, since it outlasts the storm.
pub const MAX_STRIKES: u32 = 3;
/// Long enough for the other machines to finish an item.
const LONG_DELAY: Duration = TTL.saturating_mul(12);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AimedFault {
    /// The first push of a lease arrives long after its sender gave up on it.
    DelayClaim,
    FreezeBeforeRole,
    /// Before a note, a reply, a ticket or a pull request.
    FreezeBeforePost,
    CrashAfterAnyWrite,
    /// Then a person blocks the item.
    CrashAfterNote,
    /// Then a person moves the ticket back to draft.
    CrashAfterRelease,
    LoseReplyToParent,
    /// A person withdraws the item, or frees it and blocks it again.
    StopResearch,
    /// The clock is ahead while a block is recorded. Then a person frees the item and blocks it again.
    MisdateBlock,
    /// A person blocks the item just before our own block lands.
    CrossBlocks,
    /// A person withdraws the PRD while an agent plans it.
    StopPlanning,
    /// Between the look at the leases and the read of an item's blockers.
    FreezeBeforeBlockers,
}

impl AimedFault {
    pub const ALL: [Self; 12] = [
        Self::DelayClaim,
        Self::FreezeBeforeRole,
        Self::FreezeBeforePost,
        Self::CrashAfterAnyWrite,
        Self::CrashAfterNote,
        Self::CrashAfterRelease,
        Self::LoseReplyToParent,
        Self::StopResearch,
        Self::MisdateBlock,
        Self::CrossBlocks,
        Self::StopPlanning,
        Self::FreezeBeforeBlockers,
    ];

    pub fn needs_prd(self) -> bool {
        matches!(self, Self::CrashAfterRelease | Self::LoseReplyToParent | Self::StopPlanning)
    }

    /// Only an agent that asks leads to a block with a note, or to research.
    pub fn needs_questions(self) -> bool {
        matches!(self, Self::CrashAfterNote | Self::StopResearch | Self::MisdateBlock | Self::CrossBlocks)
    }

    /// Task files get no write while an item is in flight.
    pub fn needs_hosted_tracker(self) -> bool {
        !matches!(self, Self::DelayClaim | Self::StopResearch | Self::CrashAfterAnyWrite | Self::StopPlanning)
    }
}

impl World {
    /// Whether `fault` is this story's, and strikes now. It does with the chance `share`.
    fn aimed_strikes(&mut self, fault: AimedFault, share: f64) -> bool {
        let strikes = self.aimed_fault == Some(fault) && self.aimed_strikes_left > 0 && self.chance(share);
        if strikes {
            self.aimed_strikes_left -= 1;
            self.log(format_args!("AIMED {fault:?}"));
        }
        strikes
    }

    /// How late this push arrives, if an aimed fault delays it.
    pub fn aim_at_push(&mut self, process: &Process, updates: &[Update]) -> Option<Duration> {
        let creates_lease = updates.iter().any(|update| {
            let is_lease = Subject::from_ref(&update.name).is_some_and(|subject| subject.live_ref() == update.name);
            is_lease && !self.remote.refs.contains_key(&update.name)
        });
        if !(creates_lease && self.aimed_strikes(AimedFault::DelayClaim, 0.5)) {
            return None;
        }
        self.trouble(process.machine, "late pushes", TTL);
        Some(self.up_to(LONG_DELAY))
    }

    /// Returns whether the process is now frozen.
    pub fn aim_before_blockers(&mut self, process: &Process, id: &ItemId) -> bool {
        let has_claimed_blocker =
            self.items[id].blockers.iter().any(|blocker| self.items[blocker].item.role.is_claimed());
        // The auditor has no entry, and no faults.
        let is_worker = self.machines[process.machine].process.is_some();
        let strikes = is_worker && has_claimed_blocker && self.aimed_strikes(AimedFault::FreezeBeforeBlockers, 1.0);
        if strikes {
            self.freeze_and_spare(process.machine, TTL);
        }
        strikes
    }

    fn freeze_and_spare(&mut self, machine: usize, lasting: Duration) {
        self.freeze(machine, lasting);
        self.trouble(machine, "pauses", lasting);
        self.machines[machine].spared_until = self.now + lasting;
    }

    pub fn aim_before_write(&mut self, process: &Process, write: &Write) {
        let fault = match write {
            Write::Role(_) | Write::PrdRole(_) => AimedFault::FreezeBeforeRole,
            Write::Note | Write::Status | Write::Reply | Write::Ticket | Write::Pull => AimedFault::FreezeBeforePost,
            Write::Body | Write::Rerun | Write::Merge => return,
        };
        if self.aimed_strikes(fault, 0.4) {
            let lasting = TTL + self.up_to(LONG_DELAY);
            self.freeze_and_spare(process.machine, lasting);
        }
    }

    pub fn aim_as_write_lands(&mut self, id: &ItemId, write: &Write) {
        let blocks_task = matches!(write, Write::Role(Role::Blocked)) && !self.items[id].is_parent();
        if blocks_task && self.items[id].item.role.is_claimed() && self.aimed_strikes(AimedFault::CrossBlocks, 1.0) {
            self.person_moves(id, Role::Blocked);
        }
    }

    /// Returns whether the reply is lost.
    pub fn aim_after_write(&mut self, process: &Process, id: &ItemId, write: &Write) -> bool {
        let is_parent = self.items[id].is_parent();
        let is_task = !is_parent && *id != prd_id();
        let is_claimed_task = is_task && self.items[id].item.role.is_claimed();
        match write {
            Write::Note if is_claimed_task && self.aimed_strikes(AimedFault::CrashAfterNote, 0.7) => {
                self.crash(process.machine, TTL);
                self.person_moves(id, Role::Blocked);
            }
            Write::Role(Role::Blocked) if is_task && self.aimed_strikes(AimedFault::MisdateBlock, 1.0) => {
                let machine = &mut self.machines[process.machine];
                machine.set_skew(self.now, SignedDuration::from_secs(30));
                machine.set_skew(self.now + Duration::from_millis(200), SignedDuration::ZERO);
            }
            Write::Role(Role::Ready) if self.aimed_strikes(AimedFault::CrashAfterRelease, 0.7) => {
                self.crash(process.machine, TTL);
                self.person_moves(id, Role::Other);
            }
            Write::Role(Role::Done(_) | Role::Closed)
                if is_parent && self.aimed_strikes(AimedFault::LoseReplyToParent, 1.0) =>
            {
                self.trouble(process.machine, "lost replies", Duration::ZERO);
                if matches!(self.items[id].item.role, Role::Done(_)) && self.capabilities.roles_are_labels {
                    self.count(rare::LOST_PARENT_DONE);
                    if self.pending_close_out(id).is_some_and(|lease| lease.process != process.id) {
                        self.count(rare::RACED_ROLL_UP);
                    }
                }
                return true;
            }
            _ => {}
        }
        // A parent is written to only under an operation lease, and seldom.
        if self.aimed_strikes(AimedFault::CrashAfterAnyWrite, if is_parent { 1.0 } else { 0.15 }) {
            self.crash(process.machine, TTL);
        }
        false
    }

    /// Returns whether a person has stopped the run's item.
    pub fn aim_at_run(&mut self, request: &AgentRequest) -> bool {
        let id = &request.item;
        match request.job {
            Job::Plan if self.aimed_strikes(AimedFault::StopPlanning, 0.5) => self.person_moves(id, Role::Other),
            Job::Clarify if self.aimed_strikes(AimedFault::StopResearch, 0.5) => self.person_moves(id, Role::Other),
            Job::Clarify
                if self.aimed_strikes(AimedFault::StopResearch, 1.0)
                    || self.aimed_strikes(AimedFault::MisdateBlock, 1.0) =>
            {
                self.person_moves(id, Role::Ready);
                self.person_moves(id, Role::Blocked);
            }
            _ => return false,
        }
        true
    }
}
