//! Finding the pull requests of an item: its own, one to adopt, and other people's.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use shiftwork_core::Result;
use shiftwork_core::pull::{OpenPull, PullRequest, PullState};
use shiftwork_core::rules::stack::{self, Follow, ParentState};
use shiftwork_core::rules::{Facts, ownership, review};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_lease::footer::Footer;
use shiftwork_lease::{Lease, Oid, Phase, PrNumber, Subject, refs};

use crate::stack::Upstream;
use crate::survey::Survey;
use crate::{Engine, change};

/// A role change and the pull request that goes with it may be this far apart, in either order.
const SAME_LIFE: Duration = Duration::from_secs(60);

/// The open pull requests, under each word by which one names an item.
pub(crate) type PullIndex = HashMap<String, Vec<Arc<OpenPull>>>;

impl Engine {
    /// Whether a clean merge of `upstream` into `older` gives `head`.
    pub(crate) fn is_same_change(&self, older: &Oid, head: &Oid, summary: &LedgerSummary, upstream: &Upstream) -> bool {
        let [old, new] = [older, head].map(|commit| self.fork_of(summary, &[commit], upstream));
        old.zip(new).is_some_and(|(old, new)| self.ports.workspace.gives((&old, older), &new, head))
    }

    /// Moves to its head each approval of an older commit from which a clean merge of `upstream` gives that head.
    pub(crate) fn carry_approvals(&self, pull: &mut PullRequest, summary: &LedgerSummary, upstream: &Upstream) {
        let workspace = &self.ports.workspace;
        let head = &pull.head;
        let standing = pull.feedback.iter_mut().filter(|piece| !piece.resolved);
        for approved in standing.filter_map(|piece| piece.commit.as_mut()).filter(|commit| *commit != head) {
            let key = format!("carried approval of {approved}");
            let known = workspace.cached(&key).and_then(|known| known.strip_prefix(head.as_str())?.parse().ok());
            let is_same = known.unwrap_or_else(|| self.is_same_change(approved, head, summary, upstream));
            // The forge may be ahead of this clone.
            if known.is_none() && self.tip(&refs::head(&pull.branch)).as_ref() == Some(head) {
                workspace.cache(&key, &format!("{head}{is_same}"));
            }
            if is_same {
                *approved = head.clone();
            }
        }
    }
}

impl Survey<'_> {
    pub fn pull(&self, number: PrNumber) -> Result<Option<PullRequest>> {
        if !self.is_listing() || self.engine.config().stack.depth == 0 {
            return self.engine.ports.forge.snapshot(number);
        } else if let Some(known) = self.pulls.lock().get(&number) {
            return Ok(known.clone());
        }
        let pull = self.engine.ports.forge.snapshot(number)?;
        self.pulls.lock().insert(number, pull.clone());
        Ok(pull)
    }

    /// Reads the pull request of an item that has a lease, and what it is built on.
    pub fn read_bound_pull(&self, facts: &mut Facts) -> Result<()> {
        let pull = facts.lease.as_ref().map(|leased| self.bound_pull(&leased.lease)).transpose()?.flatten();
        self.complete(facts, pull)
    }

    /// Puts `pull` among the facts, with what only git and the ledgers can tell of it.
    pub fn complete(&self, facts: &mut Facts, mut pull: Option<PullRequest>) -> Result<()> {
        let parent = self.parent_of(facts, pull.as_ref())?;
        if let (Some(pull), Some(leased)) = (&mut pull, facts.lease.clone()) {
            let is_stacked =
                parent.is_some() && stack::targeted_item(pull, &leased.lease, self.engine.config()).is_some();
            let base = if parent.is_some() { self.real_base(facts) } else { pull.base.clone() };
            match (pull.state, &parent) {
                (PullState::Merged, Some(parent)) if is_stacked => {
                    self.follow_merge(pull, parent, &leased.summary, &base)
                }
                (PullState::Merged, _) => {}
                // A person has pushed the whole stack to the base, which the forge does not take for this one's merge.
                (_, Some(_)) if self.engine.is_in_branch(&pull.head, &base) => {
                    pull.state = PullState::Merged;
                    pull.merge_commit = Some(pull.head.clone());
                    pull.base = base;
                }
                (PullState::Closed, Some(parent)) if is_stacked => {
                    facts.new_base = self.reopened_on(pull, parent, base)
                }
                (PullState::Closed, _) => {}
                (PullState::Open, _) => {
                    facts.must_follow = self.compare_with_base(pull, parent.as_ref(), &leased.summary, &base)
                }
            }
            if !is_stacked {
                facts.new_base = Some(self.followed_base(facts, &pull.base)).filter(|new| *new != pull.base);
            }
        }
        facts.parent = Some(parent.map(Box::new));
        facts.pull = Some(pull.map(Box::new));
        Ok(())
    }

    /// A pull request that was merged into its parent's branch counts as merged once that one is.
    fn follow_merge(&self, pull: &mut PullRequest, parent: &ParentState, summary: &LedgerSummary, base: &str) {
        if !self.carries(parent, pull, summary) {
            pull.state = PullState::Closed;
            pull.merge_commit.get_or_insert(pull.head.clone());
        } else if let ParentState::Merged { commit, .. } = parent {
            pull.base = base.into();
            pull.merge_commit.clone_from(commit);
        }
    }

    /// Where a pull request belongs that the forge closed because its parent's branch was deleted.
    fn reopened_on(&self, pull: &PullRequest, parent: &ParentState, base: String) -> Option<String> {
        let engine = self.engine;
        let item = engine.config().item_of_branch(&pull.base)?;
        let archive = engine.ports.leases.archived(&Subject::from(&item)).ok().flatten();
        let was_closed =
            archive.is_some_and(|it| LedgerSummary::of(&it.ledger).stack.closed_children.contains(&pull.number));
        let new = if let ParentState::Open(open) = parent { open.parent.branch.clone() } else { base };
        (!was_closed && engine.tip(&refs::head(&pull.base)).is_none()).then_some(new)
    }

    /// Carries the approvals of an open pull request over, and finds out whether it must take in what it is built on.
    fn compare_with_base(
        &self,
        pull: &mut PullRequest,
        parent: Option<&ParentState>,
        summary: &LedgerSummary,
        base: &str,
    ) -> Option<Follow> {
        let engine = self.engine;
        let upstream = Upstream::of(parent, &engine.tip(&refs::head(base))?);
        engine.carry_approvals(pull, summary, &upstream);
        let tip = engine.tip(&refs::head(&pull.branch))?;
        let must_restack = match parent {
            Some(ParentState::Open(open)) => {
                summary.stack.parent.as_ref() != Some(&open.parent)
                    || engine.fork_of(summary, &[&tip], &upstream).as_ref() != Some(&open.tip)
            }
            Some(ParentState::Merged { .. } | ParentState::Abandoned(_)) => true,
            Some(ParentState::Closed(_)) | None => false,
        };
        let mut failures = summary.merging.refused.iter().filter(|it| it.head == tip).flat_map(|it| &it.fails_with);
        let follow = if must_restack {
            // The forge goes by a merge base that no longer holds.
            pull.conflicts = false;
            Follow::Parent
        } else if change::dropped_by_base(engine, summary, (base, &upstream.tip), &tip).is_some() {
            Follow::RewrittenBase
        } else if failures
            .any(|commit| !engine.ports.workspace.is_ancestor(commit, &tip) && engine.is_in_branch(commit, base))
        {
            Follow::Failure
        } else {
            return None;
        };
        pull.behind = true;
        Some(follow)
    }

    /// The one that the lease names, or one that a holder opened and did not live to record.
    pub fn bound_pull(&self, lease: &Lease) -> Result<Option<PullRequest>> {
        let forge = &self.engine.ports.forge;
        let bound = lease.pr_number.map(|number| self.pull(number)).transpose()?.flatten();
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
