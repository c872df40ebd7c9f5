//! What a forge knows about a pull request.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_lease::{Oid, PrNumber};

use crate::config::MergeMethod;
use crate::item::Person;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

impl PullState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Merged => "merged",
            Self::Closed => "closed",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct PullRequest {
    pub number: PrNumber,
    pub url: Option<String>,
    pub title: String,
    pub body: String,
    pub state: PullState,
    pub author: Person,
    /// The head branch. One that is not in the repository that Shiftwork pushes to is spelled `owner:branch`, so it
    /// never matches a lease.
    pub branch: String,
    pub base: String,
    /// Once merged, the last commit that the merge took in.
    pub head: Oid,
    pub conflicts: bool,
    /// The base has moved on, and demands that the branch follow.
    pub behind: bool,
    /// It is in the forge's merge queue, which a push would take it out of.
    pub queued: bool,
    /// Its author says that it is not to be merged yet. `title` has no prefix for that.
    pub draft: bool,
    /// The base's protection demands more approvals than it has.
    pub needs_approval: bool,
    /// Once merged, the commit that the base was at just after the merge, by any method.
    pub merge_commit: Option<Oid>,
    /// For `head` only.
    pub checks: Vec<Check>,
    /// Oldest first, Shiftwork's own replies included.
    pub feedback: Vec<Feedback>,
    pub created: Timestamp,
    /// Its newest commit, review, check or comment.
    pub updated: Timestamp,
}

impl PullRequest {
    pub fn failed_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.state == CheckState::Failed)
    }

    /// Its address, or else its number.
    pub fn name(&self) -> String {
        self.url.clone().unwrap_or_else(|| format!("#{}", self.number))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct NewPull {
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
    /// A forge that has no drafts opens it all the same.
    pub draft: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NewMerge {
    pub method: MergeMethod,
    /// The tip of the base that it was verified against. A forge that can, merges onto no other.
    pub onto: Oid,
    /// What follows the title in the message of a squashed commit or a merge commit.
    pub message: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum MergeOutcome {
    /// Also if it was merged already.
    Merged,
    Queued,
    /// It or its base has changed since it was read, or the forge has not caught up with a push. Nothing was merged.
    Changed,
    /// The forge's reason, which asking again will not change.
    Refused(String),
}

/// What a list of open pull requests says of one. The fields are those of [`PullRequest`].
#[derive(Debug, Clone, PartialEq)]
pub struct OpenPull {
    pub number: PrNumber,
    pub url: Option<String>,
    pub title: String,
    pub body: String,
    pub author: Person,
    pub branch: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
    /// It goes no further until a person does something, such as approve a workflow.
    ActionRequired,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    /// Whatever the forge needs to find the log. A check that was started again gets a new one, a moment later.
    pub id: String,
    pub name: String,
    pub state: CheckState,
    /// The base's protection demands that it pass.
    pub required: bool,
    pub url: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FeedbackKind {
    Comment,
    ChangesRequested,
    /// An approving review, or a comment on a line that was sent as part of one.
    Approval,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Feedback {
    /// Unique within the pull request, over all kinds of feedback.
    pub id: String,
    pub kind: FeedbackKind,
    pub author: Person,
    pub body: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    /// Whatever the forge needs to reply in this comment's thread, if it has one.
    pub thread: Option<String>,
    /// Its thread was resolved, or its review dismissed.
    pub resolved: bool,
    /// For an approving review, the commit that was approved.
    pub commit: Option<Oid>,
    pub at: Timestamp,
}
