use shiftwork_lease::{Held, Oid, PrNumber};

use crate::pull::{Check, Feedback, MergeOutcome, NewMerge, NewPull, OpenPull, PullRequest};
use crate::{Error, Result};

/// Where pull requests live.
pub trait Forge: Send + Sync {
    /// On a hosted forge people comment one line at a time, and the base is usually protected.
    fn is_hosted(&self) -> bool;

    /// Checks the repository, and that the credentials may open pull requests there, as far as the vendor tells.
    fn preflight(&self) -> Result<()> {
        Ok(())
    }

    /// What works, but not as a user would expect. For `doctor`.
    fn warnings(&self) -> Result<Vec<Error>> {
        Ok(vec![])
    }

    /// Starts a tick: later reads must show everything that happened before this call. `expected` are about to be read.
    fn refresh(&self, _expected: &[PrNumber]) -> Result<()> {
        Ok(())
    }

    /// The open pull request from this repository's `branch`, or else the newest one in any state.
    fn find(&self, branch: &str) -> Result<Option<PullRequest>>;

    fn snapshot(&self, number: PrNumber) -> Result<Option<PullRequest>>;

    /// Everybody's open pull requests. One read serves all calls until the next refresh.
    fn open_pulls(&self) -> Result<Vec<OpenPull>> {
        Ok(vec![])
    }

    /// If the branch already has an open pull request, returns that one.
    fn open(&self, held: &Held, pull: &NewPull) -> Result<PullRequest>;

    /// Closes it without a merge, unless it is merged or closed. Its branch stays.
    fn close(&self, held: &Held, number: PrNumber) -> Result<()>;

    /// Adds those of `labels` that exist, creates none, and returns the others.
    fn add_labels(&self, _held: &Held, _number: PrNumber, _labels: &[String]) -> Result<Vec<String>> {
        Ok(vec![])
    }

    /// Replaces its title and its body. A draft stays one.
    fn edit(&self, held: &Held, number: PrNumber, title: &str, body: &str) -> Result<()>;

    /// Makes `base` its base, unless it is merged or closed. Its own change begins at the commit `fork`, which a forge
    /// that keeps no such thing works out for itself. Safe to repeat.
    fn retarget(&self, held: &Held, number: PrNumber, base: &str, fork: &Oid) -> Result<()>;

    /// Where its own change begins, if the forge keeps that.
    fn fork_point(&self, _number: PrNumber) -> Result<Option<Oid>> {
        Ok(None)
    }

    /// Makes it no draft, unless it is none.
    fn mark_ready(&self, _held: &Held, _number: PrNumber) -> Result<()> {
        Ok(())
    }

    /// Merges `pull.head` and no later commit, through the forge's queue where the base has one. It never uses a right
    /// to go round the base's protection, and leaves the branch.
    fn merge(&self, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome>;

    /// What the forge's CI has reported of a commit on a base.
    fn commit_checks(&self, _commit: &Oid) -> Result<Vec<Check>> {
        Ok(vec![])
    }

    /// The end of the check's log, or whatever the forge has in its place.
    fn check_log(&self, pull: &PullRequest, check: &Check) -> Result<String>;

    fn can_rerun(&self) -> bool {
        false
    }

    /// Starts the failed `checks` again. Says whether any was started: not every check can be, and on GitHub none
    /// while another job of its workflow is still running.
    fn rerun(&self, _held: &Held, _pull: &PullRequest, _checks: &[Check]) -> Result<bool> {
        Ok(false)
    }

    /// Marks the thread of `feedback` as resolved, if it has one and the forge can.
    fn resolve(&self, _held: &Held, _number: PrNumber, _feedback: &Feedback) -> Result<()> {
        Ok(())
    }

    /// Asks `names` to review it, also if they have before, and returns those that cannot be asked. A name is an
    /// account, or a team as `org/team`. Its author is passed over.
    fn request_review(&self, _held: &Held, _number: PrNumber, _names: &[String]) -> Result<Vec<String>> {
        Ok(vec![])
    }

    /// Answers in the thread of `to` if it has one, and else on the pull request.
    fn reply(&self, held: &Held, number: PrNumber, to: Option<&Feedback>, text: &str) -> Result<()>;

    /// A reply and an edit, for a forge that can make both in one write.
    fn reply_and_edit(
        &self,
        held: &Held,
        number: PrNumber,
        (to, text): (Option<&Feedback>, &str),
        (title, body): (&str, &str),
    ) -> Result<()> {
        self.edit(held, number, title, body)?;
        self.reply(held.confirm()?, number, to, text)
    }

    /// Called before a merged branch is deleted, for a forge that only infers merges.
    fn record_merge(&self, _held: &Held, _pull: &PullRequest) -> Result<()> {
        Ok(())
    }
}
