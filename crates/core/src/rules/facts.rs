//! What the rules look at.

use std::time::Duration;

use jiff::Timestamp;
use shiftwork_lease::ledger::{Revert, Told};
use shiftwork_lease::{Event, ItemId, Lease, Liveness, Phase, PrNumber, Subject, Tip};

use super::landing::Landing;
use super::prd::PrdFacts;
use super::scope::Repos;
use super::stack::{Follow, ParentState, PossibleParent};
use super::{Start, Targets};
use crate::Config;
use crate::item::{History, Item, Person, Relative};
use crate::ports::Capabilities;
use crate::pull::{OpenPull, PullRequest};
use crate::role::{Role, same_login, same_name};
use crate::summary::LedgerSummary;

#[derive(Debug, Clone, Copy)]
pub struct Policy<'a> {
    pub config: &'a Config,
    pub capabilities: &'a Capabilities,
    /// The tracker account that Shiftwork writes with.
    pub account: Option<&'a str>,
    pub repos: &'a Repos,
    pub default_branch: &'a str,
    /// How long a pull request's comments must have been quiet before they are answered.
    pub quiet: Duration,
    /// The forge can start a failed check again.
    pub can_rerun: bool,
    /// People talk among themselves on the forge, so not every comment there is for Shiftwork.
    pub is_forge_hosted: bool,
    /// The requests that come with an approval are answered too. See [`Assessment::requests`](super::review::Assessment).
    pub answers_requests: bool,
    /// A person has asked for a round. So a branch that is behind is updated at once, and nothing is merged.
    pub by_hand: bool,
    /// Lifts the backoff of notes.
    pub force: bool,
}

impl<'a> Policy<'a> {
    pub fn targets(&self) -> Targets<'a> {
        Targets { config: self.config, done: &self.capabilities.names.done, default_branch: self.default_branch }
    }

    pub fn trusts(&self, person: &Person) -> bool {
        self.config.trust.trusts(person)
    }

    /// Whether it is an account that Shiftwork works under, here or on another machine.
    pub fn is_own(&self, person: &Person) -> bool {
        person.is_us || self.config.fleet.accounts.iter().any(|account| same_login(account, &person.name))
    }
}

/// A read that costs something, made only when a rule asks for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fact {
    Pull,
    Children,
    Blockers,
    History,
    Past,
    /// What people have said with `tell`.
    Told,
    /// The open pull requests that say they are for the item.
    OpenPulls,
    Landing,
    Parent,
    PossibleParents,
    /// The pull requests that are built on its own.
    Above,
    /// The pull request that has been brought up to date in order to land next.
    NextToLand,
    /// The text of a PRD.
    Document,
}

/// How the item's last life ended, by its archived lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Past {
    None,
    Merged(PrNumber),
    Unmerged,
}

#[derive(Debug, Clone)]
pub struct LeaseFacts {
    pub lease: Lease,
    pub liveness: Liveness,
    pub summary: LedgerSummary,
}

#[derive(Debug, Clone, Default)]
pub struct Blockers {
    pub all: Vec<Relative>,
    pub cycle: Option<super::Cycle>,
    /// Of those that are finished.
    pub reverts: Vec<Revert>,
}

#[derive(Debug, Clone)]
pub struct Child {
    pub id: ItemId,
    /// As [`Facts::role`] gives it. `None` if it cannot be read.
    pub role: Option<Role>,
    /// Shiftwork holds it, or once did.
    pub ours: bool,
}

#[derive(Debug, Clone)]
pub struct Facts {
    pub id: ItemId,
    /// What its lease is on.
    pub subject: Subject,
    /// Set for a PRD, which `item` then mirrors.
    pub prd: Option<Box<PrdFacts>>,
    pub now: Timestamp,
    /// `None` if it was deleted.
    pub item: Option<Item>,
    /// Boxed, like `prd`, `pull` and `history`, because it is large and most of a long queue has none.
    pub lease: Option<Box<LeaseFacts>>,
    pub branch: Option<Tip>,
    /// The remote has work on it that is not on its branch.
    pub checkpointed: bool,
    /// The pull request of this life of the item.
    pub pull: Option<Option<Box<PullRequest>>>,
    /// Where that pull request belongs now, if its base is gone.
    pub new_base: Option<String>,
    /// Why the branch of that pull request must take in its base, whatever its forge says.
    pub must_follow: Option<Follow>,
    /// What has become of the pull request that its work is built on.
    pub parent: Option<Option<Box<ParentState>>>,
    pub possible_parents: Option<Vec<PossibleParent>>,
    pub above: Option<Vec<PrNumber>>,
    pub next_to_land: Option<Option<PrNumber>>,
    /// Its work began on this branch, which was then the base. The new base never had its task file.
    pub left_on: Option<String>,
    pub children: Option<Vec<Child>>,
    pub blockers: Option<Blockers>,
    pub history: Option<Box<History>>,
    pub past: Option<Past>,
    pub told: Option<Vec<Told>>,
    pub open_pulls: Option<Vec<OpenPull>>,
    /// What has become of the change that its last life merged.
    pub landing: Option<Option<Box<Landing>>>,
}

impl Facts {
    pub fn new(id: ItemId, now: Timestamp, item: Option<Item>, lease: Option<LeaseFacts>) -> Self {
        Self {
            subject: Subject::from(&id),
            prd: None,
            id,
            now,
            item,
            lease: lease.map(Box::new),
            branch: None,
            checkpointed: false,
            pull: None,
            new_base: None,
            must_follow: None,
            parent: None,
            possible_parents: None,
            above: None,
            next_to_land: None,
            left_on: None,
            children: None,
            blockers: None,
            history: None,
            past: None,
            told: None,
            open_pulls: None,
            landing: None,
        }
    }

    /// The role that counts. Where the tracker's word does not change while an item is in flight, the lease says
    /// the rest.
    pub fn role(&self, capabilities: &Capabilities) -> Role {
        let Some(item) = &self.item else { return Role::Dropped };
        let Some(LeaseFacts { lease, summary, .. }) = self.lease.as_deref() else { return item.role.clone() };
        if matches!((&item.role, &summary.done_early), (Role::Done(name), Some(ours)) if same_name(name, ours)) {
            return Role::Review;
        }
        if !item.role.is_working() {
            return item.role.clone();
        }
        if summary.is_taken() {
            return Role::Claimed;
        }
        if !capabilities.derives_role || self.prd.is_some() {
            return if summary.retried && item.role == Role::Blocked { Role::Ready } else { item.role.clone() };
        }
        let edited = summary.revision.as_ref() != Some(&item.revision);
        match (&summary.block, &item.role) {
            (_, Role::Blocked) if edited => Role::Blocked,
            (Some(_), Role::Claimed) if edited && !summary.retried => Role::Claimed,
            (Some(_), _) if edited || summary.retried => Role::Ready,
            (Some(_), _) => Role::Blocked,
            // Parked by hand, or by another client.
            (None, _) if lease.phase == Phase::Blocked && summary.retried => Role::Ready,
            (None, _) if lease.phase == Phase::Blocked => Role::Blocked,
            (None, _) => Role::Claimed,
        }
    }

    /// The ledger entry for work that begins on the item as it is now.
    pub fn resumed(&self, start: Start) -> Event {
        Event::Resumed {
            why: crate::wording::start_reason(start, self.now),
            allowance: start.renews_allowance(),
            revision: self.item.as_ref().map(|item| item.revision.clone()),
            text: self.item.as_ref().filter(|_| self.prd.is_none()).map(super::instructions::text_id),
            assignees: self.item.iter().flat_map(|item| item.assignees.clone()).collect(),
        }
    }

    /// One whose item is gone comes first.
    pub fn queue_order(&self) -> Option<impl Ord + use<>> {
        self.item.as_ref().map(Item::queue_order)
    }

    pub fn location(&self) -> &str {
        self.item.as_ref().map_or(self.id.as_str(), |item| &item.location)
    }

    pub fn summary(&self) -> Option<&LedgerSummary> {
        self.lease.as_ref().map(|lease| &lease.summary)
    }

    pub fn phase(&self) -> Option<Phase> {
        self.lease.as_ref().map(|facts| facts.lease.phase)
    }

    /// The held phase to take the lease into, for a write that needs it held.
    pub fn phase_to_hold(&self) -> Phase {
        match self.phase() {
            Some(Phase::AwaitingReview | Phase::Responding) => Phase::Responding,
            _ => Phase::Working,
        }
    }

    pub fn pull(&self) -> Result<Option<&PullRequest>, Fact> {
        self.pull.as_ref().map(Option::as_deref).ok_or(Fact::Pull)
    }

    pub fn parent(&self) -> Result<Option<&ParentState>, Fact> {
        self.parent.as_ref().map(Option::as_deref).ok_or(Fact::Parent)
    }

    pub fn possible_parents(&self) -> Result<&[PossibleParent], Fact> {
        self.possible_parents.as_deref().ok_or(Fact::PossibleParents)
    }

    pub fn above(&self) -> Result<&[PrNumber], Fact> {
        self.above.as_deref().ok_or(Fact::Above)
    }

    pub fn next_to_land(&self) -> Result<Option<PrNumber>, Fact> {
        self.next_to_land.ok_or(Fact::NextToLand)
    }

    pub fn children(&self) -> Result<&[Child], Fact> {
        self.children.as_deref().ok_or(Fact::Children)
    }

    pub fn blockers(&self) -> Result<&Blockers, Fact> {
        self.blockers.as_ref().ok_or(Fact::Blockers)
    }

    pub fn history(&self) -> Result<&History, Fact> {
        self.history.as_deref().ok_or(Fact::History)
    }

    pub fn past(&self) -> Result<Past, Fact> {
        self.past.ok_or(Fact::Past)
    }

    pub fn told(&self) -> Result<&[Told], Fact> {
        self.told.as_deref().ok_or(Fact::Told)
    }

    pub fn open_pulls(&self) -> Result<&[OpenPull], Fact> {
        self.open_pulls.as_deref().ok_or(Fact::OpenPulls)
    }

    pub fn landing(&self) -> Result<Option<&Landing>, Fact> {
        self.landing.as_ref().map(Option::as_deref).ok_or(Fact::Landing)
    }
}
