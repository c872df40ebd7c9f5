//! An item's append-only memory.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::Add;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::evidence::{Evidence, FlaggedPath, RedBase, Review};
pub use crate::failure::{Failure, Fault, Topic};
pub use crate::merge::{Merge, NotMerged, Parent};
use crate::{CloneId, ItemId, Oid, PrNumber};

/// Entries are written back as they were read, so kinds and fields from a newer version survive.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Ledger {
    stored: Stored,
    entries: Vec<Entry>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stored {
    #[serde(default)]
    entries: Vec<Value>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl TryFrom<Stored> for Ledger {
    type Error = serde_json::Error;
    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let entries = stored.entries.iter().map(Entry::deserialize).collect::<Result<_, _>>()?;
        Ok(Self { stored, entries })
    }
}

impl From<Ledger> for Stored {
    fn from(ledger: Ledger) -> Self {
        ledger.stored
    }
}

impl Ledger {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn append(&mut self, at: Timestamp, event: Event) {
        let entry = Entry { at, event };
        self.stored.entries.push(serde_json::to_value(&entry).expect("entries have only string keys"));
        self.entries.push(entry);
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    /// Written before the agent starts.
    RunStarted {
        run: u32,
        job: String,
        /// Its name in the config, or else its kind.
        agent: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
        owner: String,
        clone: CloneId,
    },
    /// The model that the agent says it uses, where that is not the one written down.
    RunModel {
        run: u32,
        model: String,
    },
    /// This named agent gets one more attempt than the limit allows.
    Escalated {
        to: String,
    },
    /// What a person is asked to approve. `text` names the item's text that it was made for.
    Proposed {
        plan: String,
        text: String,
    },
    ProposalAnswered,
    ProposalDeclined,
    /// The agent's reason for these. With none, it is being asked for one.
    Flagged {
        flagged: Vec<FlaggedPath>,
        reason: Option<String>,
    },
    /// The work waits for a green base. With the agent's `answer` to what `key` names, it then goes on with no new run.
    AwaitsBase {
        key: String,
        answer: Value,
    },
    /// In a mark of its own, until the base is green.
    BaseRed(Box<RedBase>),
    /// The run's usage so far. It replaces any earlier figure for the run.
    RunSpent {
        run: u32,
        usage: Usage,
    },
    RunEnded {
        run: u32,
        outcome: RunOutcome,
        usage: Usage,
        summary: String,
    },
    /// Failures that look alike share a `signature`.
    AttemptFailed {
        signature: String,
        reason: String,
        /// Set if no agent had a part in it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        machine: Option<String>,
    },
    /// An error ended a step, and was not counted as an attempt. Only the first of a series is written down.
    StepFailed {
        reason: String,
    },
    /// In a mark of its own, for as long as it needs a person.
    Failing(Failure),
    /// The work has the branch `base` up to this commit. If the base loses that commit, the work must lose it too.
    BuiltOn {
        base: String,
        commit: Oid,
    },
    /// The work is built on this pull request, which is not merged.
    Stacked(Parent),
    /// Its pull request targets its real base, and shows only its own change there.
    Unstacked,
    /// In `commit` and all that comes after it, the work's own change begins at `fork`.
    Forked {
        commit: Oid,
        fork: Oid,
    },
    /// What its pull request says of its place in a stack.
    StackShown {
        text: String,
    },
    /// These pull requests on its branch were closed already when it was merged, so deleting the branch did not close them.
    ClosedChildren {
        pulls: Vec<PrNumber>,
    },
    /// Its branch is brought up to date because it is next to land, with the approvals that have these ids.
    NextToLand {
        approvals: Vec<String>,
    },
    /// Written before the forge is asked.
    Merging(Box<Merge>),
    /// The forge merged nothing.
    MergeAbandoned,
    /// The forge's queue has it. `key` is as in [`NotMerged`].
    Enqueued {
        key: String,
    },
    NotMerged(NotMerged),
    /// What the work does as a whole. It replaces any earlier description.
    Described {
        text: String,
    },
    /// A hook, a check or a commit was still running at a heartbeat.
    Busy(Activity),
    /// The sandbox kept these from an agent, a hook or a check.
    Refused {
        refusals: Vec<Refusal>,
    },
    /// The work is committed and has passed the checks. What remains needs no agent.
    Finished(Finished),
    /// The pull request is open and every reply is out.
    Delivered {
        pr: PrNumber,
        handled: Vec<String>,
    },
    /// The failed checks of this commit get one more try. `started` has the ids of those that the forge took.
    Reran {
        head: Oid,
        started: Vec<String>,
    },
    /// The item is about to get this `done` role although its pull request is open. That is no withdrawal.
    DoneEarly {
        role: String,
    },
    /// The repositories that the item belongs to. It keeps the last part, and the others become its siblings.
    Placed {
        parts: Vec<Part>,
    },
    /// A PRD's plan has passed the gates. `inputs` names the text and the answers that it was made from.
    Planned {
        inputs: String,
        plan: Value,
    },
    /// The PRD changed before its tickets were released, so the plan must be made again.
    Outdated,
    /// It replaces any earlier entry with the same key.
    Ticket(Ticket),
    /// The plan's tickets were compared with the PRD, or a parent's criteria with the base.
    Audited {
        gaps: Vec<Value>,
    },
    SelfReviewed {
        /// Names the item's own diff and text.
        #[serde(default)]
        change: String,
        #[serde(flatten)]
        review: Box<Review>,
    },
    /// The tracker is about to be told of this block. Whoever holds the lease next finishes that, with no new run.
    Blocking(Block),
    Blocked(Block),
    /// A person's answer, or with `researched` that of the `clarify` job.
    Answered {
        by: String,
        text: String,
        researched: bool,
    },
    /// A person asked for another go.
    Retried {
        by: String,
        fresh: bool,
        revision: Option<String>,
    },
    /// Work starts, or goes on after a block. `allowance` restarts the item's limits.
    Resumed {
        why: String,
        allowance: bool,
        revision: Option<String>,
        /// A fingerprint of the item's text that ticking a box does not change.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        text: Option<String>,
        /// Whoever is assigned later has taken the item over.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        assignees: Vec<String>,
    },
    /// The person who made the item ready.
    Queued {
        by: String,
    },
    /// The item's text changed under its holder, and the new one has passed the trust gate.
    Edited {
        revision: String,
        text: String,
    },
    /// What a person said with `tell`. It waits in a mark, and is copied to the item's ledger when an agent gets it.
    Told(Told),
    /// Shiftwork takes over what this account began.
    Adopted {
        from: String,
    },
    /// A person asked for work although these pull requests of others are open, and these commits reverted a blocker.
    Overruled {
        pulls: Vec<PrNumber>,
        reverts: Vec<Oid>,
    },
    Landed(Landed),
    /// After the archive: the change has reached `branch`, and the item has the `done` role of that environment.
    Promoted {
        role: String,
        branch: String,
    },
    /// After the archive: the change was taken out again.
    Reverted(Revert),
    /// After the archive: the change that was reverted is back.
    Restored,
    Taken {
        by: String,
        clone: CloneId,
    },
    Noted {
        fingerprint: String,
        text: String,
    },
    Closed {
        pr: Option<PrNumber>,
        head: Option<Oid>,
        note: String,
    },
    /// Spend of an earlier life of the item, or of a dry run, kept for the day's total.
    Carried {
        usage: Usage,
        #[serde(default)]
        runs: u32,
    },
    /// Spend that a wrong clock dated in the future, up to this time, has been counted.
    Misdated {
        up_to: Timestamp,
    },
    Paused {
        by: String,
        reason: String,
        until: Option<Timestamp>,
    },
    Unpaused {
        by: String,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub tokens: u64,
    pub usd: f64,
}

impl Add for Usage {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { tokens: self.tokens.saturating_add(other.tokens), usd: self.usd + other.usd }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), Add::add)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunOutcome {
    Done,
    Asked,
    Failed,
    OverBudget,
    /// A usage limit, an outage or a failed login.
    Unavailable,
    Interrupted,
    /// It was written down, and then no agent was needed.
    Unused,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub head: Oid,
    pub title: String,
    pub summary: String,
    /// Set when the work answers review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<Round>,
    /// Set when a round changes what the pull request should say of itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<Description>,
    /// What a reviewer should know of how the commit was made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// What the item was called at the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item_title: Option<String>,
    /// The ids of all the instructions that its author had. Empty if no agent ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub heard: Vec<String>,
    /// `None` if that of earlier work still holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
}

impl Finished {
    /// What the pull request says of itself once this work is in it, if that is new.
    pub fn description(&self) -> Option<Description> {
        let is_first = self.round.is_none() && !self.title.is_empty();
        if is_first {
            Some(Description { title: self.title.clone(), text: self.summary.clone() })
        } else {
            self.description.clone()
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub title: String,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Told {
    pub id: String,
    pub by: String,
    pub text: String,
}

/// Where a merged change is: it is the difference between two commits of `branch`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    pub branch: String,
    pub before: Oid,
    pub after: Oid,
    /// The files by which it is recognised, each with its object in `after`. A large change has more.
    pub files: BTreeMap<String, Option<Oid>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revert {
    pub item: ItemId,
    pub branch: String,
    pub commit: Oid,
}

/// Something that the sandbox kept from a process.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Refusal {
    pub resource: Resource,
    /// As it would be written in the config.
    pub name: String,
}

impl Refusal {
    pub fn new(resource: Resource, name: impl ToString) -> Self {
        Self { resource, name: name.to_string() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Host,
    /// Of the machine's loopback.
    Port,
    /// A connection that no entry of `sandbox.hosts` can allow.
    Network,
    Read,
    Write,
    Variable,
    #[serde(other)]
    Unknown,
}

/// A command of the project's that is running.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub stage: String,
    pub since: Timestamp,
    /// The end of what it has printed.
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// Names the head, base, feedback and failures that the round set out to answer.
    pub key: String,
    pub bots_only: bool,
    pub replies: Vec<Reply>,
    /// It changed the code, so the threads that it answers are resolved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resolves: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// The feedback that it answers. Empty for a report on checks or conflicts.
    pub to: Vec<String>,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    pub repo: String,
    pub title: String,
    pub scope: String,
    /// The repositories whose parts block this one.
    pub after: Vec<String>,
}

/// An item that was filed under this lease.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub key: String,
    pub id: ItemId,
    pub title: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub location: String,
    /// The key of its parent.
    pub parent: Option<String>,
    /// It has been made ready, or is not to be.
    pub released: bool,
    /// A later plan left it out while it was still a draft.
    #[serde(default)]
    pub shelved: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub cause: Cause,
    pub reason: String,
    /// The version of the item that was blocked.
    #[serde(default)]
    pub revision: Option<String>,
}

impl Block {
    pub fn new(cause: Cause, reason: impl Into<String>) -> Self {
        Self { cause, reason: reason.into(), revision: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A question that the code might answer.
    Ambiguity,
    /// A question that only a person can answer.
    Question,
    NoChange,
    Failures,
    Limit,
    NoProgress,
    /// Only a person can deliver the work, so another run would end in the same way.
    ByHand,
    PullClosed,
    Taken,
    /// It is merged, and closing it out keeps failing.
    CloseOut,
    /// Someone else put the item in the blocked role.
    Person,
    #[serde(other)]
    Unknown,
}

impl Cause {
    /// Whether an answer lifts the block.
    pub fn is_question(self) -> bool {
        matches!(self, Self::Ambiguity | Self::Question | Self::NoChange)
    }
}
