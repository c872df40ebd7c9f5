//! What a person does to a review.

use shiftwork_core::input::Limit;
use shiftwork_core::pull::{CheckState, FeedbackKind, PullRequest, PullState};
use shiftwork_core::text::{one_line, tail};
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Oid, PrNumber};

use super::record::CheckReport;
use super::{LocalForge, MAX_NAME_CHARS, MAX_TEXT_BYTES};

impl LocalForge {
    /// Every review, oldest first. One that cannot be read is an error in its place.
    pub fn list(&self) -> Result<Vec<Result<PullRequest>>> {
        let all = self.reviews.all()?;
        self.reviews.infer_together(&all);
        Ok(all.iter().map(|stored| Ok(self.reviews.current(stored)?.pull())).collect())
    }

    /// What the branch changes, also once it is merged and gone.
    pub fn diff(&self, number: PrNumber) -> Result<String> {
        let branch_state = self.reviews.require(number)?.branch_state;
        self.reviews.remote.repo.patch(&branch_state.fork_point, &branch_state.head)
    }

    /// With `seen`, only if that is still its head.
    pub fn approve(&self, number: PrNumber, by: &str, text: &str, seen: Option<&Oid>) -> Result<()> {
        let seen = seen.cloned().map_or_else(|| self.reviews.require(number).map(|it| it.branch_state.head), Ok)?;
        self.add_feedback(number, (by, FeedbackKind::Approval), text, None, Some(seen))
    }

    /// `at` is a file, and perhaps a line of it.
    pub fn comment(
        &self,
        number: PrNumber,
        by: &str,
        kind: FeedbackKind,
        text: &str,
        at: Option<(String, Option<u32>)>,
    ) -> Result<()> {
        match kind {
            FeedbackKind::Approval => self.approve(number, by, text, None),
            _ => self.add_feedback(number, (by, kind), text, at, None),
        }
    }

    fn add_feedback(
        &self,
        number: PrNumber,
        (by, kind): (&str, FeedbackKind),
        text: &str,
        at: Option<(String, Option<u32>)>,
        approved: Option<Oid>,
    ) -> Result<()> {
        if text.trim().is_empty() && kind != FeedbackKind::Approval {
            return Err(Error::misconfigured("the comment is empty").hint("Say what should change."));
        } else if matches!(at, Some((_, Some(0)))) {
            return Err(Error::misconfigured("there is no line 0").hint("Lines count from 1."));
        }
        Limit::Text.check("the comment", text.len())?;
        self.reviews.update(None, number, "comment", |review| {
            require_open(number, review.state)?;
            approved.iter().try_for_each(|seen| require_head(number, seen, &review.head))?;
            let comment = review.add_comment(&one_line(by, MAX_NAME_CHARS), text.into());
            comment.kind = kind;
            comment.commit = approved.clone();
            if let Some((path, line)) = &at {
                let path = path.trim_start_matches("./").to_owned();
                comment.thread = Some(comment.id.clone());
                comment.path = Some(path);
                comment.line = *line;
            }
            Ok(())
        })
    }

    /// For the present head. It replaces an earlier report under the same name.
    pub fn report_check(&self, number: PrNumber, name: &str, state: CheckState, log: &str) -> Result<()> {
        let name = one_line(name, MAX_NAME_CHARS);
        let log = tail(log, MAX_TEXT_BYTES);
        if name.is_empty() {
            return Err(Error::misconfigured("the check has no name").hint("Give it one, such as `test`."));
        }
        let seen = self.reviews.require(number)?.branch_state.head;
        self.reviews.update(None, number, "check", |review| {
            require_open(number, review.state)?;
            require_head(number, &seen, &review.head)?;
            match review.checks.iter_mut().find(|report| report.name == name) {
                Some(report) => {
                    report.state = state;
                    report.log = log.clone();
                }
                None => {
                    let name = name.clone();
                    let head = seen.clone();
                    let log = log.clone();
                    review.checks.push(CheckReport { name, head, state, log, unknown: serde_json::Map::new() });
                }
            }
            Ok(())
        })
    }

    /// Leaves the branch as it is. A `reason` that is not empty becomes a comment.
    pub fn close(&self, number: PrNumber, by: &str, reason: &str) -> Result<()> {
        Limit::Text.check("the reason", reason.len())?;
        let by = one_line(by, MAX_NAME_CHARS);
        self.reviews.update(None, number, "close", |review| {
            if review.state == PullState::Merged {
                return require_open(number, review.state);
            }
            review.state = PullState::Closed;
            let is_repeated = review.feedback.last().is_some_and(|last| last.author == by && last.body == reason);
            if !reason.trim().is_empty() && !is_repeated {
                review.add_comment(&by, reason.into());
            }
            Ok(())
        })
    }
}

pub(super) fn require_open(number: PrNumber, state: PullState) -> Result<()> {
    let hint = match state {
        PullState::Open => return Ok(()),
        PullState::Merged => "`shiftwork add` files a task for whatever is left to do.",
        PullState::Closed => "`shiftwork retry` with its task's id gets that work a new review.",
    };
    Err(Error::failed(format!("review {number} is {}", state.as_str())).hint(hint))
}

/// What a person said of one commit must not pass to a later one.
fn require_head(number: PrNumber, seen: &Oid, head: &Oid) -> Result<()> {
    if seen == head {
        return Ok(());
    }
    Err(Error::failed(format!("review {number} has just had new commits"))
        .hint(format!("Nothing was changed. Look at them with `shiftwork review show {number}`, and try again.")))
}
