use shiftwork_lease::{Held, PrNumber};

use crate::Result;
use crate::pull::{Check, Feedback, NewPull, PullRequest};

/// Where pull requests live. It has no way to merge one: people do that.
pub trait Forge: Send + Sync {
    /// On a hosted forge people comment one line at a time, and the base is usually protected.
    fn is_hosted(&self) -> bool;

    /// Checks the credentials and the repository.
    fn preflight(&self) -> Result<()> {
        Ok(())
    }

    /// Starts a tick: later reads must show everything that happened before this call. `expected` are about to be read.
    fn refresh(&self, _expected: &[PrNumber]) -> Result<()> {
        Ok(())
    }

    /// The open pull request from this repository's `branch`, or else the newest one in any state.
    fn find(&self, branch: &str) -> Result<Option<PullRequest>>;

    fn snapshot(&self, number: PrNumber) -> Result<Option<PullRequest>>;

    /// If the branch already has an open pull request, returns that one.
    fn open(&self, held: &Held, pull: &NewPull) -> Result<PullRequest>;

    /// Replaces its title and its body.
    fn edit(&self, held: &Held, number: PrNumber, title: &str, body: &str) -> Result<()>;

    /// The end of the check's log, or whatever the forge has in its place.
    fn check_log(&self, pull: &PullRequest, check: &Check) -> Result<String>;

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
