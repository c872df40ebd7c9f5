//! What a person does to a review.

use shiftwork_core::input::Limit;
use shiftwork_core::pull::{CheckState, FeedbackKind, PullRequest, PullState};
use shiftwork_core::text::{one_line, printable, tail};
use shiftwork_core::{Error, Result};
use shiftwork_lease::footer::Footer;
use shiftwork_lease::{Oid, PrNumber, Update, refs};

use super::branch_state::{self, Merge};
use super::record::{CheckReport, Review};
use super::reviews::CurrentReview;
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
        let range = [branch_state.fork_point.as_str(), branch_state.head.as_str()];
        let patch = self.reviews.remote.repo.diff_tree(["-p", "-M"]).args(range).bytes()?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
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
        if text.trim().is_empty() && kind != FeedbackKind::Approval {
            return Err(Error::misconfigured("the comment is empty").hint("Say what should change."));
        } else if matches!(at, Some((_, Some(0)))) {
            return Err(Error::misconfigured("there is no line 0").hint("Lines count from 1."));
        }
        Limit::Text.check("the comment", text.len())?;
        let is_approval = kind == FeedbackKind::Approval;
        let approved =
            is_approval.then(|| self.reviews.require(number)).transpose()?.map(|seen| seen.branch_state.head);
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

    /// Moves the base and marks the review merged, in one push. Gives the commit on the base, also when repeated.
    pub fn merge(&self, number: PrNumber, squash: bool) -> Result<Oid> {
        let seen = self.reviews.require(number)?.branch_state.head;
        self.reviews.remote.publish(None, || {
            let current = self.reviews.require(number)?;
            let CurrentReview { review, branch_state, .. } = &current;
            if branch_state.state == PullState::Merged {
                let commit = branch_state.merge_commit.clone().unwrap_or_else(|| branch_state.head.clone());
                return Ok((self.reviews.revise(&current, "record the merge", |_| Ok(()))?, commit));
            }
            require_open(number, branch_state.state)?;
            require_head(number, &seen, &branch_state.head)?;
            let base = current.base.clone().map_or_else(|| self.reviews.remote.base_tip(&review.base), Ok)?;
            let repo = &self.reviews.remote.repo;
            let dropped =
                if branch_state.conflicts && branch_state::brings_back(repo, &branch_state.fork_point, &base, &seen) {
                    Some(branch_state.fork_point.clone())
                } else {
                    repo.dropped_from(&review.base, &base, &seen)
                };
            if let Some(dropped) = dropped {
                let message = format!(
                    "`{}` was rewritten without the commit {}, and review {number} would bring it back",
                    review.base,
                    dropped.short()
                );
                return Err(Error::failed(message).hint(format!(
                    "`shiftwork pr-respond {number}` rebuilds the branch without it. Or rebase `{}` yourself.",
                    review.branch
                )));
            }
            let commit = self.merge_commit(&current, &base, squash)?;
            let mut updates = vec![Update::swap(refs::head(&review.base), Some(base), commit.clone())];
            updates.extend(self.reviews.revise(&current, "merge", |review| {
                review.state = PullState::Merged;
                review.merge_commit = Some(commit.clone());
                Ok(())
            })?);
            Ok((updates, commit))
        })
    }

    fn merge_commit(
        &self,
        CurrentReview { number, review, branch_state, .. }: &CurrentReview,
        base: &Oid,
        squash: bool,
    ) -> Result<Oid> {
        let remote = &self.reviews.remote;
        let tree = match branch_state::merge(&remote.repo, base, &branch_state.head)? {
            Merge::Clean(tree) => tree,
            Merge::Conflicts(paths) => {
                let paths = one_line(&paths.join(", "), 300);
                let Review { base, branch, .. } = &**review;
                return Err(Error::failed(format!("review {number} conflicts with `{base}` in {paths}")).hint(format!(
                    "`shiftwork pr-respond {number}` has the agent settle it. Or merge `{base}` into `{branch}` yourself."
                )));
            }
        };
        if squash {
            let description = shiftwork_core::wording::without_evidence(&review.body);
            let body: Vec<_> = description.lines().filter(|line| Footer::find(line).is_none()).collect();
            let message = format!("{}\n\n{}", review.title, body.join("\n").trim());
            remote.commit_as_user(&tree, std::slice::from_ref(base), &format!("{}\n", printable(message.trim_end())))
        } else {
            let message = format!("Merge review {number}: {}\n", printable(&review.title));
            remote.commit_as_user(&tree, &[base.clone(), branch_state.head.clone()], &message)
        }
    }

    /// Leaves the branch as it is.
    pub fn close(&self, number: PrNumber) -> Result<()> {
        self.reviews.update(None, number, "close", |review| {
            if review.state == PullState::Merged {
                return require_open(number, review.state);
            }
            review.state = PullState::Closed;
            Ok(())
        })
    }
}

fn require_open(number: PrNumber, state: PullState) -> Result<()> {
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
