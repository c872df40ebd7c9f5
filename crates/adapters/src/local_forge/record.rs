//! `review.json`: what a review's ref holds.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shiftwork_core::item::Person;
use shiftwork_core::pull::{Check, CheckState, Feedback, FeedbackKind, PullRequest, PullState};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Oid, PrNumber, refs};

use super::branch_state::BranchState;

pub const FILE: &str = "review.json";
pub const VERSION: u64 = 1;
pub const MAX_BYTES: usize = 16 * 1024 * 1024;
pub const SHIFTWORK: &str = "Shiftwork";

pub fn ref_name(number: PrNumber) -> String {
    format!("{}{number}", refs::REVIEWS)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// A number, or text such as `1.2` that starts with the major version.
    pub sdlc_version: Value,
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
    /// As of the last write. An open review may have been merged or abandoned by hand since.
    pub state: PullState,
    /// The branch's tip at the last write, or what the merge took in. The review's ref keeps it reachable.
    pub head: Oid,
    /// Where `head` left the base.
    pub fork_point: Oid,
    /// The commit on the base that completed the merge.
    #[serde(default)]
    pub merge_commit: Option<Oid>,
    pub created: Timestamp,
    pub updated: Timestamp,
    #[serde(default)]
    pub feedback: Vec<ReviewComment>,
    #[serde(default)]
    pub checks: Vec<CheckReport>,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReviewComment {
    pub id: String,
    pub kind: FeedbackKind,
    pub author: String,
    #[serde(default)]
    pub by_shiftwork: bool,
    pub body: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    /// The id of the thread's first comment.
    pub thread: Option<String>,
    /// For an approval, the commit that was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Oid>,
    pub at: Timestamp,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckReport {
    pub name: String,
    pub head: Oid,
    pub state: CheckState,
    #[serde(default)]
    pub log: String,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// A review that cannot be used, and the branch that it seems to be for.
#[derive(Debug, Clone)]
pub struct DamagedReview {
    pub error: Error,
    pub branch: Option<String>,
}

pub fn damaged(number: PrNumber, tip: &Oid, cause: &str) -> Error {
    Error::failed(format!("review {number} is damaged: {}", one_line(cause, 200))).hint(format!(
        "Find its last good commit with `git log --first-parent -p {}`, and force-push that to {}.",
        tip.short(),
        ref_name(number)
    ))
}

impl Review {
    pub fn parse(number: PrNumber, tip: &Oid, bytes: Option<&[u8]>) -> Result<Self, DamagedReview> {
        let nameless = |cause: &str| DamagedReview { error: damaged(number, tip, cause), branch: None };
        let bytes = bytes.ok_or_else(|| nameless("it has no review.json"))?;
        if bytes.len() > MAX_BYTES {
            return Err(nameless("its review.json is larger than 16 MiB"));
        }
        let json: Value = serde_json::from_slice(bytes).map_err(|error| nameless(&error.to_string()))?;
        let branch = json["branch"].as_str().map(String::from);
        let version = json["sdlc_version"].to_string();
        let review = match version.trim_matches('"').split('.').next().and_then(|major| major.parse::<u64>().ok()) {
            Some(major) if major > VERSION => {
                Err(Error::failed(format!("review {number} is in format {major}, and this Shiftwork reads {VERSION}"))
                    .hint("Upgrade Shiftwork on this machine."))
            }
            Some(_) => serde_json::from_value::<Self>(json).map_err(|error| damaged(number, tip, &error.to_string())),
            None => Err(damaged(number, tip, "it has no sdlc_version")),
        };
        // These go onto git's command line.
        let is_oid =
            |oid: &Oid| matches!(oid.as_str().len(), 40 | 64) && oid.as_str().bytes().all(|b| b.is_ascii_hexdigit());
        let checked = review.and_then(|review| {
            let is_sound = review.commits().all(is_oid);
            is_sound.then_some(review).ok_or_else(|| {
                damaged(number, tip, "its head, its fork_point or another of its commits is not a commit id")
            })
        });
        checked.map_err(|error| DamagedReview { error, branch })
    }

    fn commits(&self) -> impl Iterator<Item = &Oid> {
        let approved = self.feedback.iter().filter_map(|comment| comment.commit.as_ref());
        [&self.head, &self.fork_point].into_iter().chain(&self.merge_commit).chain(approved)
    }

    /// Writes down what was so far only inferred.
    pub fn settle(&mut self, branch_state: &BranchState) {
        self.state = branch_state.state;
        self.head = branch_state.head.clone();
        self.fork_point = branch_state.fork_point.clone();
        self.merge_commit = branch_state.merge_commit.clone();
        self.checks.retain(|report| report.head == branch_state.head);
    }

    /// Appends a plain comment, for the caller to fill in.
    pub fn add_comment(&mut self, author: &str, body: String) -> &mut ReviewComment {
        let highest =
            self.feedback.iter().filter_map(|comment| comment.id.strip_prefix('c')?.parse::<u32>().ok()).max();
        self.feedback.push_mut(ReviewComment {
            id: format!("c{}", u64::from(highest.unwrap_or(0)) + 1),
            kind: FeedbackKind::Comment,
            author: author.into(),
            by_shiftwork: false,
            body,
            path: None,
            line: None,
            thread: None,
            commit: None,
            at: Timestamp::now(),
            unknown: Map::new(),
        })
    }

    pub fn pull(&self, number: PrNumber, branch_state: &BranchState) -> PullRequest {
        // Whoever could write to the review can push to the repository.
        let person = |name: &str, is_us| Person { is_us, ..Person::member(name) };
        let feedback = self.feedback.iter().map(|comment| Feedback {
            id: comment.id.clone(),
            kind: comment.kind,
            author: person(&comment.author, comment.by_shiftwork),
            body: comment.body.clone(),
            path: comment.path.clone(),
            line: comment.line,
            thread: comment.thread.clone(),
            resolved: false,
            commit: comment.commit.clone(),
            at: comment.at,
        });
        let check = |report: &CheckReport| Check {
            required: false,
            id: report.name.clone(),
            name: report.name.clone(),
            state: report.state,
            url: None,
        };
        PullRequest {
            number,
            url: None,
            title: self.title.clone(),
            body: self.body.clone(),
            state: branch_state.state,
            author: person(SHIFTWORK, true),
            branch: self.branch.clone(),
            base: self.base.clone(),
            head: branch_state.head.clone(),
            conflicts: branch_state.conflicts,
            behind: false,
            queued: false,
            draft: false,
            needs_approval: false,
            merge_commit: branch_state.merge_commit.clone(),
            checks: self.checks.iter().filter(|report| report.head == branch_state.head).map(check).collect(),
            feedback: feedback.collect(),
            created: self.created,
            updated: self
                .feedback
                .iter()
                .map(|comment| comment.at)
                .chain(branch_state.pushed)
                .fold(self.updated, Ord::max),
        }
    }
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use shiftwork_testkit::fuzz::{config, damaged_json};

    use super::*;

    fn review() -> Value {
        let (at, commit) = ("2027-01-02T09:00:00Z", "1".repeat(40));
        serde_json::json!({
            "sdlc_version": 1, "title": "a", "body": "--output=b", "branch": "task/T-1", "base": "main", "state": "merged",
            "head": commit, "fork_point": commit, "merge_commit": commit, "created": at, "updated": at, "checks": [],
            "feedback": [{"id": "c1", "kind": "approval", "author": "c", "by_shiftwork": false, "body": "", "commit": commit, "at": at}],
        })
    }

    fn read(review: &Value) -> Option<Review> {
        Review::parse(PrNumber(1), &Oid::new(""), Some(review.to_string().as_bytes())).ok()
    }

    #[test]
    fn the_sample_is_a_review() {
        assert!(read(&review()).is_some());
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_review_is_refused_or_reads_back_and_has_no_option_for_a_commit(stored in damaged_json(vec![review()])) {
            let Some(review) = read(&stored) else { return Ok(()) };
            prop_assert!(review.commits().all(|commit| !commit.as_str().starts_with('-')));
            let written = serde_json::json!(review);
            prop_assert_eq!(read(&written).map(|again| serde_json::json!(again)), Some(written));
        }
    }
}
