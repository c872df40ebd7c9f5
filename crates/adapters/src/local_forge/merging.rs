//! Merging a review, and giving it another base.

use shiftwork_core::config::MergeMethod;
use shiftwork_core::pull::{MergeOutcome, NewMerge, PullRequest, PullState};
use shiftwork_core::text::{one_line, printable};
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Held, Oid, PrNumber, Update, refs};

use super::LocalForge;
use super::branch_state::brings_back;
use super::commands::require_open;
use super::record::Review;
use super::reviews::CurrentReview;

impl LocalForge {
    /// Moves the base and marks the review merged, in one push.
    pub(super) fn merge_review(&self, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome> {
        self.reviews.remote.publish(Some(held), || {
            let current = self.reviews.require(pull.number)?;
            let now = current.pull();
            if now.state == PullState::Merged {
                return Ok((self.reviews.revise(&current, "record the merge", |_| Ok(()))?, MergeOutcome::Merged));
            }
            require_open(pull.number, now.state)?;
            let is_as_read = now.head == pull.head
                && now.base == pull.base
                && now.feedback.iter().map(|said| &said.id).eq(pull.feedback.iter().map(|said| &said.id))
                && now.checks == pull.checks;
            if !is_as_read || current.base.as_ref() != Some(&merge.onto) {
                return Ok((vec![], MergeOutcome::Changed));
            }
            self.refuse_dropped_commits(&current, &merge.onto)?;
            let commit = self.merge_commit(&current, merge)?;
            let mut updates = vec![Update::swap(refs::head(&now.base), Some(merge.onto.clone()), commit.clone())];
            updates.extend(self.reviews.revise(&current, "merge", |review| {
                review.state = PullState::Merged;
                review.merge_commit = Some(commit);
                Ok(())
            })?);
            Ok((updates, MergeOutcome::Merged))
        })
    }

    fn refuse_dropped_commits(&self, current: &CurrentReview, base: &Oid) -> Result<()> {
        let CurrentReview { number, review, branch_state, .. } = current;
        let repo = &self.reviews.remote.repo;
        let dropped = if branch_state.conflicts && brings_back(repo, &branch_state.fork_point, base, &branch_state.head)
        {
            Some(branch_state.fork_point.clone())
        } else {
            repo.dropped_from(&review.base, base, &branch_state.head)
        };
        let Some(dropped) = dropped else { return Ok(()) };
        let message = format!(
            "`{}` was rewritten without the commit {}, and review {number} would bring it back",
            review.base,
            dropped.short()
        );
        Err(Error::failed(message).hint(format!(
            "`shiftwork pr-respond {number}` rebuilds the branch without it. Or rebase `{}` yourself.",
            review.branch
        )))
    }

    fn merge_commit(&self, current: &CurrentReview, merge: &NewMerge) -> Result<Oid> {
        let CurrentReview { number, review, branch_state, .. } = current;
        let Review { base, branch, title, .. } = &**review;
        let remote = &self.reviews.remote;
        let (tree, conflicts) = remote.repo.merge_trees(&merge.onto, &branch_state.head)?;
        if !conflicts.is_empty() {
            let paths = one_line(&conflicts.join(", "), 300);
            return Err(Error::failed(format!("review {number} conflicts with `{base}` in {paths}")).hint(format!(
                "`shiftwork pr-respond {number}` has the agent settle it. Or merge `{base}` into `{branch}` yourself."
            )));
        }
        let commit = |subject: &str, parents: &[Oid]| {
            let message = format!("{subject}\n\n{}", merge.message.trim());
            remote.commit_as_user(&tree, parents, &format!("{}\n", printable(message.trim_end())))
        };
        match merge.method {
            MergeMethod::Merge => {
                commit(&format!("Merge review {number}: {title}"), &[merge.onto.clone(), branch_state.head.clone()])
            }
            MergeMethod::Squash => commit(title, std::slice::from_ref(&merge.onto)),
            MergeMethod::Rebase => remote.repo.rebase(&merge.onto, &branch_state.head)?.ok_or_else(|| {
                Error::failed(format!("the commits of review {number} cannot be rebased onto `{base}` one by one"))
                    .hint(format!("Merge or squash it instead. Or rebase `{branch}` yourself."))
            }),
        }
    }

    pub(super) fn set_base(&self, held: &Held, number: PrNumber, base: &str, fork: &Oid) -> Result<()> {
        let remote = &self.reviews.remote;
        self.reviews.update(Some(held), number, "retarget", |review| {
            if review.state != PullState::Open {
                return Ok(());
            }
            // Every reader must be able to fetch the fork point.
            let tip = remote.base_tip(base)?;
            if !remote.repo.is_ancestor(fork, &review.head) && !remote.repo.is_ancestor(fork, &tip) {
                let message = format!("neither review {number} nor `{base}` has the commit {}", fork.short());
                return Err(Error::failed(message).hint("Nothing was changed. Run the command again."));
            }
            review.base = base.into();
            review.fork_point = fork.clone();
            Ok(())
        })
    }
}
