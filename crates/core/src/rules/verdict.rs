//! What the rules conclude.

use jiff::Timestamp;
use shiftwork_lease::ledger::{Block, Parent, Revert};
use shiftwork_lease::{ItemId, PrNumber};

use super::approval::ReviewState;
use super::notes::NoteDraft;
use super::review::PrVerdict;
use super::{Cycle, Environment, Fact};
use crate::item::Relative;
use crate::job::Job;
use crate::role::Role;
use crate::wording::MergeObstacle;

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Need(Fact),
    Do(Step),
    Wait(Wait),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// `agent` is false when the work is done and only needs delivering.
    Work {
        start: Start,
        agent: bool,
    },
    /// Find the item's repository, and split it if it has several.
    Scope {
        start: Start,
        agent: bool,
    },
    /// Validate a PRD and route it. `job` is the first run that this needs.
    Plan {
        start: Start,
        job: Option<Job>,
    },
    /// Mark a PRD whose tickets are all done.
    Ship,
    Respond(Respond),
    /// Start its failed checks again, before an agent is paid to look at them.
    Rerun(PrNumber),
    /// Open a pull request in the place of this one, which the forge closed when its base was renamed or deleted.
    Retarget(PrNumber),
    /// Bring up to date what the pull request says of its place in its stack.
    ShowStack(PrNumber),
    /// Verify it against its base, and merge it by the user's rule.
    Land(PrNumber),
    /// Check a parent's own criteria. If they are met, it gets `role`.
    Audit {
        start: Start,
        role: Role,
    },
    CloseOut(PrNumber),
    /// Give a merged item the `done` role of the environment that its change has reached.
    Promote(Environment),
    /// Save the work, close its pull request, and archive.
    Withdraw,
    /// Delete a lease that records no work, so that the last archive stands.
    Discard,
    Block(Block),
    /// Park a lease whose holder is gone, on an item that is blocked already or that someone has assigned to themselves.
    Park,
    Clarify,
    Note(NoteDraft),
    /// Give a container the role that its children call for.
    RollUp {
        role: Role,
        note: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Respond {
    pub pr: PrNumber,
    pub verdict: PrVerdict,
    /// `None` for an ordinary round.
    pub start: Option<Start>,
    pub agent: bool,
    /// The pull request that it is built on has changed or been merged.
    pub restacks: bool,
}

/// Why work on an item begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Ready,
    /// Its lease expired, or was handed back.
    TakeOver {
        idle_since: Timestamp,
    },
    /// A person made it ready again.
    Freed,
    Unblocked,
    /// What Shiftwork blocked it for is no longer so.
    Cleared,
    /// An ordinary round of review.
    Feedback,
    /// A blocked PRD has a new comment or edit. Shiftwork could mistake its own write for one, so this renews no allowance.
    Revised,
    Answered {
        researched: bool,
    },
    Stalled {
        idle_since: Option<Timestamp>,
    },
}

impl Start {
    /// Only a person restarts an item's limits.
    pub fn renews_allowance(self) -> bool {
        matches!(self, Self::Freed | Self::Answered { researched: false })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Wait {
    Running {
        owner: String,
    },
    InReview(PrNumber, ReviewState),
    /// Its pull request has something to answer, and lacks this footer.
    Unbound(PrNumber, String),
    /// Comments are still arriving, or the forge has not seen the last push.
    Settling(PrNumber),
    /// A push would take it out of the forge's merge queue.
    Queued(PrNumber),
    /// The rule merges it once this is out of the way, which takes no person.
    ToLand(PrNumber, MergeObstacle),
    /// The rule allows its merge, which failed for this reason.
    NotMerged(PrNumber, String),
    /// A person merged its pull request into this branch, which has yet to reach the base.
    InParent(PrNumber, String),
    /// It `waits_for` the item that it is directly built on, while that is open.
    ParentClosed {
        parent: Parent,
        waits_for: Option<ItemId>,
    },
    /// These checks wait for a person.
    ActionRequired(PrNumber, Vec<String>),
    /// Its failed checks are about to be run again, or are being.
    Checks(PrNumber),
    Blockers(Vec<Relative>),
    Cycle(Cycle),
    /// `role` is the one that its children give it.
    Container {
        open: Vec<ItemId>,
        role: Role,
    },
    Blocked(Block),
    Taken,
    /// This person was assigned after work began.
    Assigned(String),
    /// Its task file is on the branch `old`, and the base is now `new`.
    LeftBehind {
        old: String,
        new: String,
    },
    /// It has a working role from our own account, although it was closed out after this pull request, or withdrawn.
    Reopened(Option<PrNumber>),
    /// It was reopened, and still has this `done` role.
    StillDone(String),
    /// Its own change was reverted. It is in `role`.
    Reverted {
        revert: Revert,
        role: Role,
    },
    BlockerReverted(Revert),
    /// Someone moved it lately, or at a time that nobody knows.
    Active {
        since: Option<Timestamp>,
    },
    /// It is not for Shiftwork, for this reason.
    Theirs(String),
    /// Someone else has begun on it, in this way. A person can hand it over.
    Colleague(String),
    Untrusted(String),
    /// Its label picks no one agent, for this reason.
    UnknownAgent(String),
    NotReady(Role),
    /// A PRD with these tickets open, and perhaps more.
    Ticketed(Vec<ItemId>),
    /// A PRD that cannot be judged, for this reason.
    Unreadable(String),
}

impl Step {
    pub fn start(&self) -> Option<Start> {
        match self {
            Self::Work { start, .. }
            | Self::Scope { start, .. }
            | Self::Plan { start, .. }
            | Self::Audit { start, .. } => Some(*start),
            Self::Respond(respond) => respond.start,
            _ => None,
        }
    }

    /// The run that it begins with.
    pub fn job(&self) -> Option<Job> {
        match self {
            Self::Work { agent: true, .. } => Some(Job::Implement),
            // A round follows at once if the checks cannot be started.
            Self::Respond(Respond { agent: true, .. }) | Self::Rerun(_) => Some(Job::Respond),
            Self::Audit { .. } => Some(Job::Audit),
            Self::Scope { agent: true, .. } => Some(Job::Scope),
            Self::Plan { job, .. } => *job,
            Self::Clarify => Some(Job::Clarify),
            _ => None,
        }
    }

    /// Whether it is intake's to take.
    pub fn is_intake(&self) -> bool {
        matches!(self.start(), Some(Start::Ready | Start::Freed))
    }

    /// Its place in the fixed order of repairs, or `None` if it is not a repair. A merged pull request waits for
    /// nothing, so it leads the stalled items.
    pub fn repair_order(&self) -> Option<(u8, Timestamp)> {
        Some(match (self, self.start()) {
            (_, Some(Start::Unblocked | Start::Cleared)) => (1, Timestamp::MIN),
            (_, Some(Start::Answered { .. } | Start::Revised)) => (2, Timestamp::MIN),
            (_, Some(Start::TakeOver { idle_since })) => (3, idle_since),
            (_, Some(Start::Stalled { idle_since })) => (3, idle_since.unwrap_or(Timestamp::MIN)),
            (
                Self::CloseOut(_)
                | Self::Promote(_)
                | Self::Block(_)
                | Self::Park
                | Self::Withdraw
                | Self::Discard
                | Self::Retarget(_),
                _,
            ) => (3, Timestamp::MIN),
            (Self::Clarify, _) => (4, Timestamp::MIN),
            (Self::Note(_) | Self::RollUp { .. }, _) => (5, Timestamp::MIN),
            _ => return None,
        })
    }

    /// Within a tick: finish things, answer reviewers, repair, and only then begin something new.
    pub fn urgency(&self) -> (u8, u8, Timestamp) {
        match (self, self.repair_order()) {
            (Self::CloseOut(_), _) => (0, 0, Timestamp::MIN),
            (_, Some((row, since))) => (2, row, since),
            (Self::Respond(_) | Self::Rerun(_), None) => (1, 0, Timestamp::MIN),
            (Self::Land(_) | Self::ShowStack(_), None) => (1, 1, Timestamp::MIN),
            (_, None) => (3, 0, Timestamp::MIN),
        }
    }
}
