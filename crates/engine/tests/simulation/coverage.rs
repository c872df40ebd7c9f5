//! What the stories must show, so that no check passes only because nothing reaches it.
//!
//! Each name is a counter on a story's record.

use std::ops::RangeInclusive;

use crate::aimed::AimedFault;

/// The kinds of story.
pub mod kind {
    pub const TASK_FILES: &str = "kind: task files";
    pub const LABELS: &str = "kind: labels";
    pub const JIRA: &str = "kind: Jira states";
    pub const LINEAR: &str = "kind: Linear states";
    pub const REVIEW_STATE: &str = "kind: a review state";
    pub const NO_REVIEW_STATE: &str = "kind: no review state";
    pub const UNREACHABLE_REVIEW_STATE: &str = "kind: a review state that cannot be reached";
    pub const INDIRECT_TRANSITIONS: &str = "kind: transitions that lead through the claimed state";
    pub const DONE_AT_PR_OPEN: &str = "kind: done when the pull request opens";
    pub const STAGING: &str = "kind: merges go to staging";
    pub const PRD: &str = "kind: a PRD";
    pub const SELF_REVIEW: &str = "kind: self-review";
    pub const LOW_DAILY_LIMIT: &str = "kind: a low daily limit";
    pub const RELIABLE_NETWORK: &str = "kind: no call fails at random";
    pub const CLOCK_JUMPS: &str = "kind: clocks jump";
    pub const AIMED_FAULT: &str = "kind: an aimed fault";
    pub const FLEET_REPLACED: &str = "kind: one new clone replaces the fleet";
    pub const STACKS: &str = "kind: stacks";
    pub const MERGE_RULE: &str = "kind: a rule merges what is approved";

    pub const ALL: [&str; 19] = [
        STACKS,
        MERGE_RULE,
        TASK_FILES,
        LABELS,
        JIRA,
        LINEAR,
        REVIEW_STATE,
        NO_REVIEW_STATE,
        UNREACHABLE_REVIEW_STATE,
        INDIRECT_TRANSITIONS,
        DONE_AT_PR_OPEN,
        STAGING,
        PRD,
        SELF_REVIEW,
        LOW_DAILY_LIMIT,
        RELIABLE_NETWORK,
        CLOCK_JUMPS,
        AIMED_FAULT,
        FLEET_REPLACED,
    ];
}

/// The conditions under which a check is waived. `docs/internals/proof.md` gives the reason for each.
pub mod waiver {
    pub const EARLY_TAKEOVER: &str = "waiver: a wrong clock takes a lease early";
    pub const LATE_WRITE: &str = "waiver: a frozen process lands one write late";
    pub const REPEATED_WRITE: &str = "waiver: a late write is a repeat";
    pub const REOPENED: &str = "waiver: a late write leaves a finished item open";
    pub const OVERWRITTEN_STOP: &str = "waiver: a role overwrites a stop that its writer could not know of";
    pub const CROSSED_BLOCKS: &str = "waiver: a person's block crosses with ours";
    pub const BLOCK_WITH_OPEN_BLOCKERS: &str = "waiver: a person blocks an item that has open blockers";
    pub const MISDATED_BLOCK: &str = "waiver: a person's block is older than the ledger, by a wrong clock";
    pub const PRD_RUN_FINISHES: &str = "waiver: a run on a stopped PRD finishes";
    pub const REDONE: &str = "waiver: a person's change has work done again";
    pub const BASE_MOVED: &str = "waiver: the base moves in the moment before a hosted forge merges";
    pub const CLOSED_WITH_PARENT: &str = "waiver: a pull request opens just as its parent's branch is deleted";

    /// Those that every sweep must show.
    pub const ALL: [&str; 10] = [
        EARLY_TAKEOVER,
        LATE_WRITE,
        REPEATED_WRITE,
        REOPENED,
        OVERWRITTEN_STOP,
        CROSSED_BLOCKS,
        BLOCK_WITH_OPEN_BLOCKERS,
        MISDATED_BLOCK,
        PRD_RUN_FINISHES,
        REDONE,
    ];
}

/// Stops that outlast the storm, and the ways out of them.
pub mod stop {
    pub const LASTING_REFUSAL: &str = "stop: a refusal stands for an hour";
    pub const REFUSED_CONTENT: &str = "stop: the remote refuses a file";
    pub const RENAMED_UNDER_REVIEW: &str = "stop: the base is renamed under a pull request";
    pub const RERUN: &str = "stop: a failed check is started again";
    pub const ADVICE: &str = "stop: a person does what `why` advises";

    pub const ALL: [&str; 5] = [LASTING_REFUSAL, REFUSED_CONTENT, RENAMED_UNDER_REVIEW, RERUN, ADVICE];
}

/// What colleagues do, and what comes of it.
pub mod team {
    pub const THEIR_ITEM: &str = "team: a colleague has an item from the start";
    pub const OWN_PULL: &str = "team: a colleague opens a pull request";
    pub const ASSIGNED: &str = "team: a colleague assigns themselves during a run";
    pub const CHAT: &str = "team: chat on a pull request";
    pub const FOLLOWED_EDIT: &str = "team: an edit made during the work is published with it";
    pub const CLOSED_PULL: &str = "team: a withdrawn item's pull request is closed";
    pub const PROMOTED: &str = "team: an item is closed as it reaches production";

    pub const ALL: [&str; 7] = [THEIR_ITEM, OWN_PULL, ASSIGNED, CHAT, FOLLOWED_EDIT, CLOSED_PULL, PROMOTED];
}

/// Stacks and merges.
pub mod landing {
    pub const STACKED: &str = "landing: a pull request opens on another's branch";
    pub const RESTACKED: &str = "landing: work follows a parent that was squashed";
    pub const INTO_PARENT: &str = "landing: a person merges a child into its parent's branch";
    pub const BY_RULE: &str = "landing: the rule merges";
    pub const BY_HAND: &str = "landing: `review merge` merges";
    pub const CHAIN: &str = "landing: Shiftwork merges a pull request that was stacked";
    pub const RED_TOGETHER: &str = "landing: a change fails together with the base";

    pub const ALL: [&str; 7] = [STACKED, RESTACKED, INTO_PARENT, BY_RULE, BY_HAND, CHAIN, RED_TOGETHER];
}

/// Events that the engine has a guard for, and that few stories show.
pub mod rare {
    pub const CLAIM_AT_REST: &str = "rare: a claim lands when all else is at rest";
    pub const CLAIM_AFTER_ARCHIVE: &str = "rare: a claim that was sent twice lands again after the archive";
    pub const WITHDRAWN_IN_RESEARCH: &str = "rare: an item is withdrawn while its question is researched";
    pub const BLOCKED_IN_RESEARCH: &str = "rare: an item is blocked again while its question is researched";
    pub const ORPHANED_OPERATION: &str = "rare: an operation lease outlives its holder";
    pub const BLOCKED_AFTER_CRASH: &str = "rare: a person blocks an item whose holder died while blocking it";
    pub const ROLE_AFTER_CLOSE_OUT: &str = "rare: a role lands after the close-out";
    pub const UNRECORDED_RELEASE: &str = "rare: a ticket is moved back to draft before its release is recorded";
    pub const LOST_PARENT_DONE: &str = "rare: a parent gets its done label, and the reply is lost";
    pub const RACED_ROLL_UP: &str = "rare: a tick beats the close-out to a parent, and its done label's reply is lost";
    pub const STALE_EARLY_DONE: &str = "rare: a blocker's early done role is read before the lease that explains it";
}

/// Each rare event, the aimed fault that leads to it, and a seed that shows it. After a change to the order of random
/// draws, `find_seeds_to_pin` prints new seeds.
pub const PINNED: [(&str, AimedFault, u64); 11] = [
    (rare::CLAIM_AT_REST, AimedFault::DelayClaim, 1097),
    (rare::CLAIM_AFTER_ARCHIVE, AimedFault::DelayClaim, 1097),
    (rare::WITHDRAWN_IN_RESEARCH, AimedFault::StopResearch, 1713),
    (rare::BLOCKED_IN_RESEARCH, AimedFault::StopResearch, 1771),
    (rare::ORPHANED_OPERATION, AimedFault::CrashAfterAnyWrite, 1385),
    (rare::BLOCKED_AFTER_CRASH, AimedFault::CrashAfterNote, 1068),
    (rare::ROLE_AFTER_CLOSE_OUT, AimedFault::FreezeBeforeRole, 1119),
    (rare::UNRECORDED_RELEASE, AimedFault::CrashAfterRelease, 1179),
    (rare::LOST_PARENT_DONE, AimedFault::LoseReplyToParent, 1244),
    (rare::RACED_ROLL_UP, AimedFault::LoseReplyToParent, 4051),
    (rare::STALE_EARLY_DONE, AimedFault::FreezeBeforeBlockers, 1371),
];

pub const CHECK_EDITS: &str = "checks that change a file";
pub const MERGED_AFTER_CHECKS: &str = "merges into work that had passed its checks";

const COMMON_EVENTS: [&str; 6] =
    ["items done", "takeovers", "tickets", "late pushes", "clock jumps", "withdrawals and blocks"];

/// Each counter, with the share of stories that must show it.
pub fn expected_shares() -> impl Iterator<Item = (&'static str, RangeInclusive<f64>)> {
    let kinds = kind::ALL.map(|name| (name, 0.02..=0.5));
    let waivers = waiver::ALL.map(|name| (name, f64::MIN_POSITIVE..=0.2));
    let events = COMMON_EVENTS.map(|name| (name, 0.05..=1.0));
    let new_candidates = [CHECK_EDITS, MERGED_AFTER_CHECKS].map(|name| (name, 0.01..=0.5));
    let stops = stop::ALL.map(|name| (name, 0.005..=1.0));
    let team = team::ALL.into_iter().chain(landing::ALL).map(|name| (name, 0.005..=1.0));
    kinds.into_iter().chain(stops).chain(team).chain(waivers).chain(events).chain(new_candidates)
}

/// Faults that only a long sweep shows, each with a seed that fails without its fix.
pub const FOUND: [(&str, u64); 7] = [
    ("a task file's block is lifted by an edit that comes with it", 1574),
    ("the mark of a machine that is gone stays on a colleague's item", 7025),
    ("an item that a late write reopened passes for its assignee's", 6901),
    ("parking an item counts as the end of its failure", 11851),
    ("a PRD ships when one ticket has the last done role", 27263),
    ("research that is cut short turns a round into a first attempt", 32094),
    ("a deposed holder's checkpoint passes for its successor's", 47424),
];
