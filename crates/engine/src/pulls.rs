//! Finding the pull requests of an item: its own, one to adopt, and other people's.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use shiftwork_core::Result;
use shiftwork_core::pull::{OpenPull, PullRequest, PullState};
use shiftwork_core::rules::{Facts, ownership, review};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_lease::footer::Footer;
use shiftwork_lease::{Lease, Phase, Subject, refs};

use crate::survey::Survey;
use crate::{Engine, change};

/// A role change and the pull request that goes with it may be this far apart, in either order.
const SAME_LIFE: Duration = Duration::from_secs(60);

/// The open pull requests, under each word by which one names an item.
pub(crate) type PullIndex = HashMap<String, Vec<Arc<OpenPull>>>;

impl Engine {
    /// Adds what only git can tell: that it would bring back a dropped commit, and that an approval of an older commit
    /// is of the very same change.
    pub(crate) fn completed(&self, pull: PullRequest, summary: &LedgerSummary) -> PullRequest {
        let mut pull = change::checked_against_base(self, pull, summary);
        let Some(base) = self.tip(&refs::head(&pull.base)).filter(|_| pull.state == PullState::Open) else {
            return pull;
        };
        let workspace = &self.ports.workspace;
        let standing = pull.feedback.iter_mut().filter(|piece| !piece.resolved);
        for approved in standing.filter_map(|piece| piece.commit.as_mut()).filter(|commit| **commit != pull.head) {
            let key = format!("approval of {approved}");
            let known = workspace.cached(&key).and_then(|known| known.strip_prefix(pull.head.as_str())?.parse().ok());
            let is_same = known.unwrap_or_else(|| workspace.is_same_change(&base, approved, &pull.head));
            // The forge may be ahead of this clone.
            if known.is_none() && self.tip(&refs::head(&pull.branch)).as_ref() == Some(&pull.head) {
                workspace.cache(&key, &format!("{}{is_same}", pull.head));
            }
            if is_same {
                *approved = pull.head.clone();
            }
        }
        pull
    }
}

impl Survey<'_> {
    /// The one that the lease names, or one that a holder opened and did not live to record.
    pub fn bound_pull(&self, lease: &Lease) -> Result<Option<PullRequest>> {
        let forge = &self.engine.ports.forge;
        let bound = lease.pr_number.map(|number| forge.snapshot(number)).transpose()?.flatten();
        if bound.as_ref().is_some_and(|pull| pull.state != PullState::Closed) || lease.phase == Phase::AwaitingReview {
            return Ok(bound);
        }
        let is_ours = |pull: &PullRequest| Footer::find(&pull.body) == Some(Footer::of(lease));
        Ok(forge.find(&lease.branch())?.filter(is_ours).or(bound))
    }

    /// Whether it may really be adopted is for [`ownership`] to say.
    pub fn adoptable_pull(&self, facts: &mut Facts) -> Result<Option<PullRequest>> {
        let ports = &self.engine.ports;
        let history = self.apply(facts, |facts, _| facts.history().cloned())?;
        let archived = ports.leases.archived(&Subject::from(&facts.id)).ok().flatten();
        let moved = history.role_change.and_then(|change| change.at.checked_sub(SAME_LIFE).ok());
        let of_last_life = |pull: &PullRequest| {
            pull.state != PullState::Open
                && archived.as_ref().is_some_and(|old| old.lease.pr_number >= Some(pull.number))
        };
        let fits = |pull: &PullRequest| !of_last_life(pull) && review::is_adoptable(pull, moved, &self.policy());
        let mut found = vec![];
        let own = self.engine.config().branch_of(&facts.id);
        for branch in [own].iter().chain(&history.branches) {
            found.extend(ports.forge.find(branch)?);
        }
        for url in &history.pull_urls {
            let Some(number) = url.rsplit('/').next().and_then(|number| number.parse().ok()) else { continue };
            found.extend(ports.forge.snapshot(number)?.filter(|pull| pull.url.as_ref() == Some(url)));
        }
        if found.iter().all(|pull| pull.state != PullState::Open) {
            for open in self.open_pulls(facts)? {
                found.extend(ports.forge.snapshot(open.number)?);
            }
        }
        // While one is open the work is not over, whatever else has been merged.
        Ok(found.into_iter().filter(fits).max_by_key(|pull| (pull.state == PullState::Open, pull.number)))
    }

    /// Those that say they are for the item, oldest first.
    pub fn open_pulls(&self, facts: &mut Facts) -> Result<Vec<OpenPull>> {
        let index = match self.pull_index.get() {
            Some(index) => index,
            None => {
                let index = self.index_pulls()?;
                self.pull_index.get_or_init(|| index)
            }
        };
        self.look_up(index, facts)
    }

    /// The same as of now, for a holder whose survey is as old as its claim.
    pub fn open_pulls_now(&self, facts: &mut Facts) -> Result<Vec<OpenPull>> {
        self.engine.ports.forge.refresh(&[])?;
        self.look_up(&self.index_pulls()?, facts)
    }

    fn index_pulls(&self) -> Result<PullIndex> {
        let mut index = PullIndex::new();
        for pull in self.engine.ports.forge.open_pulls()?.into_iter().map(Arc::new) {
            for key in ownership::keys_of_pull(&pull, &self.policy()) {
                index.entry(key).or_default().push(pull.clone());
            }
        }
        Ok(index)
    }

    fn look_up(&self, index: &PullIndex, facts: &mut Facts) -> Result<Vec<OpenPull>> {
        if index.is_empty() {
            return Ok(vec![]);
        }
        let keys = self.apply(facts, ownership::keys_of_item)?;
        let mut found: Vec<_> = keys.iter().filter_map(|key| index.get(key)).flatten().collect();
        found.sort_by_key(|pull| pull.number);
        found.dedup_by_key(|pull| pull.number);
        Ok(found.into_iter().map(|pull| OpenPull::clone(pull)).collect())
    }
}
