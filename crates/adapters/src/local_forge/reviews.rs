//! Reading and writing `refs/sdlc/reviews/*`.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Held, Oid, PrNumber, RefStore, Tip, Update, refs};

use super::branch_state::BranchState;
use super::open_branches;
use super::record::{self, DamagedReview, Review};
use crate::files::publish::Remote;

/// How many deleted branches in a row a review's base is followed through.
const MAX_STACK: usize = 50;

/// One review's ref, as the store last saw it.
#[derive(Clone)]
pub struct StoredReview {
    pub number: PrNumber,
    tip: Oid,
    pub review: Result<Arc<Review>, DamagedReview>,
}

impl StoredReview {
    pub fn branch(&self) -> Option<&str> {
        self.review.as_ref().map_or_else(|damage| damage.branch.as_deref(), |review| Some(&review.branch))
    }
}

/// The newest review of each branch.
struct Branches {
    newest: HashMap<String, PrNumber>,
    /// The number that the next review takes. Once it exists, this is out of date.
    next: PrNumber,
}

/// A review, and what its branch and base make of it.
pub struct CurrentReview {
    pub number: PrNumber,
    tip: Oid,
    pub review: Arc<Review>,
    pub branch_state: BranchState,
    /// The tip of the base that `branch_state` goes by.
    pub base: Option<Oid>,
    /// The stored review still names a base that is gone.
    has_new_base: bool,
}

impl CurrentReview {
    pub fn pull(&self) -> PullRequest {
        self.review.pull(self.number, &self.branch_state)
    }
}

/// The tips of a review, of its branch and of its base.
type Tips = (Oid, Option<Oid>, Option<Oid>);

pub struct Reviews {
    pub remote: Remote,
    pub successor: Option<crate::registry::BaseBranch>,
    parsed: Mutex<HashMap<PrNumber, StoredReview>>,
    inferred: Mutex<HashMap<PrNumber, (Tips, BranchState)>>,
    branches: Mutex<Option<Branches>>,
}

impl Reviews {
    pub fn new(remote: Remote) -> Self {
        Self {
            remote,
            successor: None,
            parsed: Mutex::default(),
            inferred: Mutex::default(),
            branches: Mutex::default(),
        }
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<StoredReview>> {
        let numbered = |tip: Tip| {
            let number = tip.name.strip_prefix(refs::REVIEWS)?.parse().ok()?;
            (record::ref_name(number) == tip.name).then_some((number, tip.oid))
        };
        let mut tips: Vec<_> = self.remote.store.list(refs::REVIEWS).into_iter().filter_map(numbered).collect();
        tips.sort();
        self.read(&tips)
    }

    /// Those of `numbers` that exist, oldest first.
    pub fn numbered(&self, numbers: &[PrNumber]) -> Result<Vec<StoredReview>> {
        let tip = |number: &PrNumber| Some((*number, self.remote.store.tip(&record::ref_name(*number))?.oid));
        let mut tips: Vec<_> = numbers.iter().filter_map(tip).collect();
        tips.sort();
        self.read(&tips)
    }

    pub fn get(&self, number: PrNumber) -> Result<Option<CurrentReview>> {
        self.numbered(&[number])?.first().map(|stored| self.current(stored)).transpose()
    }

    /// A tick asks this for many branches, and lists the reviews once.
    pub fn newest_for(&self, branch: &str) -> Result<Option<PrNumber>> {
        let mut known = self.branches.lock();
        known.take_if(|known| self.remote.store.tip(&record::ref_name(known.next)).is_some());
        if known.is_none() {
            let all = self.all()?;
            let newest = all.iter().filter_map(|stored| Some((stored.branch()?.to_owned(), stored.number))).collect();
            let next = PrNumber(all.last().map_or(0, |last| last.number.0).saturating_add(1));
            *known = Some(Branches { newest, next });
        }
        Ok(known.as_ref().and_then(|known| known.newest.get(branch).copied()))
    }

    /// A person may have mended or removed a review by hand.
    pub fn forget_branches(&self) {
        *self.branches.lock() = None;
    }

    /// Works out ahead what [`Reviews::current`] would for each. Whatever fails here is left to that.
    pub fn infer_together(&self, stored: &[StoredReview]) {
        let store = &self.remote.store;
        let mut by_base = HashMap::<_, Vec<_>>::new();
        for StoredReview { number, tip, review } in stored {
            if let Ok(review) = review
                && review.state == PullState::Open
                && let Some(base) = store.branch(&review.base)
                && let Some(branch) = store.tip(&refs::head(&review.branch))
            {
                let tips = (tip.clone(), Some(branch.oid.clone()), Some(base.clone()));
                if self.inferred.lock().get(number).is_none_or(|(known, _)| *known != tips) {
                    by_base.entry(base).or_default().push((*number, tips, &**review, branch));
                }
            }
        }
        for (base, stale) in by_base {
            let reviews: Vec<_> = stale.iter().map(|(_, _, review, branch)| (*review, branch)).collect();
            let states = open_branches::states(&self.remote.repo, &base, &reviews).unwrap_or_default();
            let settled =
                stale.into_iter().zip(states).filter_map(|((number, tips, ..), state)| Some((number, (tips, state?))));
            self.inferred.lock().extend(settled);
        }
    }

    pub fn require(&self, number: PrNumber) -> Result<CurrentReview> {
        self.get(number)?.ok_or_else(|| {
            Error::not_found(format!("there is no review {number}")).hint("`shiftwork review list --all` shows them.")
        })
    }

    fn read(&self, tips: &[(PrNumber, Oid)]) -> Result<Vec<StoredReview>> {
        let mut parsed = self.parsed.lock();
        let new: Vec<_> = tips.iter().filter(|(n, tip)| parsed.get(n).is_none_or(|known| known.tip != *tip)).collect();
        let files = self.remote.store.read(&new.iter().map(|(_, tip)| (tip, record::FILE)).collect::<Vec<_>>())?;
        for ((number, tip), bytes) in new.into_iter().cloned().zip(files) {
            let review = Review::parse(number, &tip, bytes.as_deref()).map(Arc::new);
            parsed.insert(number, StoredReview { number, tip, review });
        }
        Ok(tips.iter().filter_map(|(number, _)| parsed.get(number).cloned()).collect())
    }

    pub fn current(&self, StoredReview { number, tip, review }: &StoredReview) -> Result<CurrentReview> {
        let number = *number;
        let stored = review.clone().map_err(|damage| damage.error)?;
        let review = self.with_present_base(stored.clone())?;
        let has_new_base = review.base != stored.base;
        let store = &self.remote.store;
        let branch = store.tip(&refs::head(&review.branch));
        let base = store.branch(&review.base);
        let tips = (tip.clone(), branch.as_ref().map(|tip| tip.oid.clone()), base.clone());
        let known = self.inferred.lock().get(&number).filter(|(known, _)| *known == tips).cloned();
        let branch_state = match known {
            _ if review.state != PullState::Open => BranchState::recorded(&review),
            Some((_, branch_state)) => branch_state,
            None => {
                let branch_state = BranchState::infer(&self.remote.repo, &review, branch.as_ref(), base.as_ref())
                    .map_err(|error| Error { message: format!("review {number}: {}", error.message), ..error })?;
                self.inferred.lock().insert(number, (tips, branch_state.clone()));
                branch_state
            }
        };
        Ok(CurrentReview { number, tip: tip.clone(), review, branch_state, base, has_new_base })
    }

    /// An open review whose base is gone goes where that branch's own review went, or else to the base's successor.
    fn with_present_base(&self, review: Arc<Review>) -> Result<Arc<Review>> {
        let Remote { repo, store } = &self.remote;
        if review.state != PullState::Open || store.branch(&review.base).is_some() {
            return Ok(review);
        }
        let moved_to = |base: String| Arc::new(Review { base, ..Review::clone(&review) });
        let mut lowest = review.clone();
        for _ in 0..MAX_STACK {
            let Some(parent) = self.review_of(&lowest.base)?.filter(|it| it.base != review.branch) else { break };
            if store.branch(&parent.base).is_some() {
                return Ok(moved_to(parent.base.clone()));
            }
            lowest = parent;
        }
        let Some(successor) = &self.successor else { return Ok(review) };
        let base = successor()?;
        let is_renamed = store.branch(&base).is_some_and(|tip| repo.is_ancestor(&lowest.fork_point, &tip));
        Ok(if is_renamed { moved_to(base) } else { review })
    }

    /// The branch's newest review as it is stored, unless that is damaged.
    fn review_of(&self, branch: &str) -> Result<Option<Arc<Review>>> {
        let stored = self.numbered(self.newest_for(branch)?.as_slice())?;
        Ok(stored.into_iter().next().and_then(|stored| stored.review.ok()))
    }

    /// Applies `change` to the review as it now stands, again after each lost race.
    pub fn update(
        &self,
        held: Option<&Held>,
        number: PrNumber,
        action: &str,
        change: impl Fn(&mut Review) -> Result<()>,
    ) -> Result<()> {
        self.remote.publish(held, || Ok((self.revise(&self.require(number)?, action, &change)?, ())))
    }

    /// The update that records the state of the review's branch and `change`, or none if that is nothing new.
    pub fn revise(
        &self,
        current: &CurrentReview,
        action: &str,
        change: impl FnOnce(&mut Review) -> Result<()>,
    ) -> Result<Vec<Update>> {
        let mut review = Review::clone(&current.review);
        review.settle(&current.branch_state);
        change(&mut review)?;
        if review == *current.review && !current.has_new_base {
            return Ok(vec![]);
        }
        review.updated = Timestamp::now().max(review.updated);
        let mut parents = vec![current.tip.clone()];
        parents.extend((review.head != current.review.head).then(|| review.head.clone()));
        let commit = self.commit(current.number, &review, &parents, action)?;
        Ok(vec![Update::swap(record::ref_name(current.number), Some(current.tip.clone()), commit)])
    }

    /// The head is a second parent from the start, so that the first-parent log is the review's alone.
    pub fn create(&self, number: PrNumber, review: &Review) -> Result<Update> {
        let root = self.commit(number, review, &[], "open")?;
        let commit = self.commit(number, review, &[root, review.head.clone()], "keep the head")?;
        Ok(Update::swap(record::ref_name(number), None, commit))
    }

    fn commit(&self, number: PrNumber, review: &Review, parents: &[Oid], action: &str) -> Result<Oid> {
        let mut bytes = serde_json::to_vec_pretty(review).map_err(|error| Error::failed(error.to_string()))?;
        bytes.push(b'\n');
        // The rest is room to merge or close a full one.
        if bytes.len() > record::MAX_BYTES - 1024 && review.state == PullState::Open || bytes.len() > record::MAX_BYTES
        {
            return Err(
                Error::failed(format!("review {number} has reached its limit of 16 MiB")).hint("Merge or close it.")
            );
        }
        Ok(self.remote.store.commit(&[(record::FILE, &bytes)], parents, &format!("review {number}: {action}\n"))?)
    }
}
