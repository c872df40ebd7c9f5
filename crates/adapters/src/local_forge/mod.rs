//! The built-in forge: pull requests in `refs/sdlc/reviews/<n>`.
//!
//! It reads the store's view, which the caller syncs, and never touches the user's checkout.

mod branch_state;
mod commands;
mod merging;
mod open_branches;
mod record;
mod reviews;

use std::sync::Arc;

use jiff::Timestamp;
use shiftwork_core::ports::Forge;
use shiftwork_core::pull::{Check, Feedback, MergeOutcome, NewMerge, NewPull, PullRequest, PullState};
use shiftwork_core::text::{one_line, shorten_middle};
use shiftwork_core::{Config, Error, Result};
use shiftwork_git::{GitStore, Repo};
use shiftwork_lease::{Held, Oid, PrNumber};

use crate::files::publish::Remote;
use crate::registry::{BaseBranch, Vendor};
use record::{Review, SHIFTWORK};
use reviews::{CurrentReview, Reviews, StoredReview};

pub(crate) const VENDOR: Vendor = Vendor {
    forge: Some(|adapters| {
        let forge = LocalForge::new(adapters.repo.clone(), adapters.store.clone());
        Ok(Arc::new(forge.following(&adapters.cx.config, adapters.base.clone())))
    }),
    ..Vendor::named("local")
};

/// For a body, a comment and a check's log.
const MAX_TEXT_BYTES: usize = 256 * 1024;
const MAX_NAME_CHARS: usize = 250;

pub struct LocalForge {
    reviews: Reviews,
}

impl LocalForge {
    pub fn new(repo: Repo, store: Arc<GitStore>) -> Self {
        Self { reviews: Reviews::new(Remote { repo, store }) }
    }

    /// An open review whose base is gone moves to `base`, as on a hosted forge when a branch is renamed. Among
    /// several environments only its item can say which is meant.
    #[must_use]
    pub fn following(mut self, config: &Config, base: BaseBranch) -> Self {
        self.reviews.successor = config.deploy.branches.is_empty().then_some(base);
        self
    }

    /// Only the newest can be open, since opening one settles those before it.
    fn newest(&self, all: &[StoredReview], branch: &str) -> Result<Option<CurrentReview>> {
        all.iter()
            .rfind(|stored| stored.branch() == Some(branch))
            .map(|stored| self.reviews.current(stored))
            .transpose()
    }

    fn draft(&self, pull: &NewPull) -> Result<Review> {
        let remote = &self.reviews.remote;
        let NewPull { title, body, branch, base, .. } = pull;
        let head = remote.store.branch(branch).ok_or_else(|| {
            Error::not_found(format!("the remote has no branch `{branch}` to review")).hint("Push it first.")
        })?;
        let fork_point = branch_state::fork_point(&remote.repo, &remote.base_tip(base)?, &head)?;
        let fork_point = fork_point.filter(|fork| *fork != head).ok_or_else(|| {
            Error::failed(format!("`{branch}` has no commits that build on `{base}`"))
                .hint("There is nothing to review.")
        })?;
        let now = Timestamp::now();
        Ok(Review {
            sdlc_version: record::VERSION.into(),
            title: one_line(title, MAX_NAME_CHARS),
            body: shorten_middle(body, MAX_TEXT_BYTES),
            branch: branch.clone(),
            base: base.clone(),
            state: PullState::Open,
            head,
            fork_point,
            merge_commit: None,
            created: now,
            updated: now,
            feedback: vec![],
            checks: vec![],
            unknown: serde_json::Map::new(),
        })
    }
}

impl Forge for LocalForge {
    fn is_hosted(&self) -> bool {
        false
    }

    fn refresh(&self, expected: &[PrNumber]) -> Result<()> {
        self.reviews.forget_branches();
        self.reviews.infer_together(&self.reviews.numbered(expected)?);
        Ok(())
    }

    fn find(&self, branch: &str) -> Result<Option<PullRequest>> {
        self.reviews.newest_for(branch)?.map_or(Ok(None), |number| self.snapshot(number))
    }

    fn fork_point(&self, number: PrNumber) -> Result<Option<Oid>> {
        Ok(self.reviews.get(number)?.map(|current| current.branch_state.fork_point))
    }

    fn snapshot(&self, number: PrNumber) -> Result<Option<PullRequest>> {
        Ok(self.reviews.get(number)?.map(|current| current.pull()))
    }

    fn open(&self, held: &Held, pull: &NewPull) -> Result<PullRequest> {
        let number = self.reviews.remote.publish(Some(held), || {
            // One listing serves both questions, so whoever opened one since has taken the number too.
            let all = self.reviews.all()?;
            let mut updates = match self.newest(&all, &pull.branch)? {
                Some(current) if current.branch_state.state == PullState::Open => return Ok((vec![], current.number)),
                Some(over) => self.reviews.revise(&over, "settle", |_| Ok(()))?,
                None => vec![],
            };
            let number = PrNumber(all.last().map_or(0, |last| last.number.0).saturating_add(1));
            updates.push(self.reviews.create(number, &self.draft(pull)?)?);
            Ok((updates, number))
        })?;
        Ok(self.reviews.require(number)?.pull())
    }

    fn edit(&self, held: &Held, number: PrNumber, title: &str, body: &str) -> Result<()> {
        self.reviews.update(Some(held), number, "edit", |review| {
            set_text(review, title, body);
            Ok(())
        })
    }

    fn close(&self, held: &Held, number: PrNumber) -> Result<()> {
        self.reviews.update(Some(held), number, "close", |review| {
            if review.state == PullState::Open {
                review.state = PullState::Closed;
            }
            Ok(())
        })
    }

    fn retarget(&self, held: &Held, number: PrNumber, base: &str, fork: &Oid) -> Result<()> {
        self.set_base(held, number, base, fork)
    }

    fn merge(&self, held: &Held, pull: &PullRequest, merge: &NewMerge) -> Result<MergeOutcome> {
        self.merge_review(held, pull, merge)
    }

    fn check_log(&self, pull: &PullRequest, check: &Check) -> Result<String> {
        let review = self.reviews.require(pull.number)?.review;
        let report = review.checks.iter().find(|report| report.name == check.id && report.head == pull.head);
        Ok(report.map(|report| report.log.clone()).unwrap_or_default())
    }

    fn reply(&self, held: &Held, number: PrNumber, to: Option<&Feedback>, text: &str) -> Result<()> {
        self.reviews.update(Some(held), number, "reply", |review| {
            add_reply(review, to, text);
            Ok(())
        })
    }

    fn reply_and_edit(
        &self,
        held: &Held,
        number: PrNumber,
        (to, text): (Option<&Feedback>, &str),
        (title, body): (&str, &str),
    ) -> Result<()> {
        self.reviews.update(Some(held), number, "reply", |review| {
            set_text(review, title, body);
            add_reply(review, to, text);
            Ok(())
        })
    }

    fn record_merge(&self, held: &Held, pull: &PullRequest) -> Result<()> {
        self.reviews.update(Some(held), pull.number, "record the merge", |review| match review.state {
            PullState::Merged => Ok(()),
            _ => Err(Error::failed(format!("review {} is not merged into `{}`", pull.number, pull.base))
                .hint("If the base was rewritten, merge the review again.")),
        })
    }
}

fn set_text(review: &mut Review, title: &str, body: &str) {
    review.title = one_line(title, MAX_NAME_CHARS);
    review.body = shorten_middle(body, MAX_TEXT_BYTES);
}

fn add_reply(review: &mut Review, to: Option<&Feedback>, text: &str) {
    let text = shorten_middle(text, MAX_TEXT_BYTES);
    // A dead holder's push of this very reply may be what won the race. Its tag makes each reply unique.
    if review.feedback.iter().any(|comment| comment.by_shiftwork && comment.body == text) {
        return;
    }
    let comment = review.add_comment(SHIFTWORK, text);
    comment.by_shiftwork = true;
    if let Some(Feedback { thread: thread @ Some(_), path, line, .. }) = to {
        comment.thread = thread.clone();
        comment.path = path.clone();
        comment.line = *line;
    }
}
