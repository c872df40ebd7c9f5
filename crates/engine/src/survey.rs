//! Gathering the facts that the rules ask for.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use shiftwork_core::config::{DoneWhen, SourceKind};
use shiftwork_core::item::{Item, Listing, Problem, Relative};
use shiftwork_core::ports::Capabilities;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::pull::PullRequest;
use shiftwork_core::role::Role;
use shiftwork_core::rules::scope::Repos;
use shiftwork_core::rules::{Blockers, Child, Cycles, Fact, Facts, LeaseFacts, Past, Policy, Verdict, decide, landing};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Error, Result};
use shiftwork_lease::{ItemId, Observation, Phase, PrNumber, Record, Subject, refs};

use crate::Engine;
use crate::landing::Reverts;
use crate::pulls::PullIndex;
use crate::stack::Children;

/// An item with what is known of it at no further cost.
#[derive(Debug, Clone)]
pub(crate) struct QueueEntry {
    pub facts: Facts,
    pub record: Option<Arc<Record>>,
}

/// The queue in the tracker's order, in which a long one is read faster.
pub(crate) struct Gathered {
    pub leased: Vec<QueueEntry>,
    /// Not yet entries, which take three times the memory.
    pub unleased: Vec<Item>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone)]
pub struct Judged {
    pub facts: Facts,
    pub verdict: Verdict,
    pub record: Option<Arc<Record>>,
}

/// One look at the world.
pub(crate) struct Survey<'e> {
    pub engine: &'e Engine,
    pub force: bool,
    account: Option<String>,
    repos: Repos,
    default_branch: String,
    /// A PRD keeps its role and its comments in its source, whatever the tracker does.
    prd_capabilities: Capabilities,
    /// A hosted queue, once it has been listed.
    listed: Option<HashMap<ItemId, Item>>,
    /// The items that had a lease when the queue was listed.
    leased: Option<HashSet<ItemId>>,
    /// When the queue was listed, no item had a message from `tell`. That saves a search for each.
    is_nothing_told: bool,
    cycles: Mutex<Cycles>,
    /// The pull requests that a listing has read. A stack asks for each of them again.
    pub pulls: Mutex<HashMap<PrNumber, Option<PullRequest>>>,
    /// These are read when a rule first needs them.
    pub children: OnceLock<Children>,
    pub pull_index: OnceLock<PullIndex>,
    pub reverts: OnceLock<Arc<Reverts>>,
}

impl Engine {
    /// Catches up with the remote and the tracker.
    pub fn catch_up(&self) -> Result<()> {
        self.ports.store.sync()?;
        self.ports.tracker.refresh()?;
        self.ports.forge.refresh(&[])
    }

    pub(crate) fn look(&self) -> Result<Survey<'_>> {
        self.catch_up()?;
        self.survey()
    }

    pub(crate) fn survey(&self) -> Result<Survey<'_>> {
        let tracker = &self.ports.tracker;
        let config = self.config();
        let default_branch = match (self.ports.workspace.default_branch(), &config.base) {
            (Err(_), Some(base)) => base.clone(),
            (found, _) => found?,
        };
        Ok(Survey {
            engine: self,
            force: false,
            account: tracker.account()?,
            repos: Repos::new(&self.settings.repo, &config.repos, &tracker.labels()?),
            default_branch,
            prd_capabilities: Capabilities {
                has_accounts: config.source != Some(SourceKind::Files),
                ..Capabilities::hosted(tracker.capabilities().names.clone(), tracker.capabilities().roles_are_labels)
            },
            listed: None,
            leased: None,
            is_nothing_told: false,
            cycles: Mutex::default(),
            pulls: Mutex::default(),
            children: OnceLock::new(),
            pull_index: OnceLock::new(),
            reverts: OnceLock::new(),
        })
    }

    /// With `locked`, the caller holds the item's file lock.
    pub fn observe(&self, record: &Record, locked: bool) -> Observation {
        crate::observe(record, locked, &self.ports.leases, &*self.ports.workspace, self.ports.clock.now())
    }
}

impl Survey<'_> {
    pub fn policy(&self) -> Policy<'_> {
        let ports = &self.engine.ports;
        let config = self.engine.config();
        Policy {
            config,
            capabilities: ports.tracker.capabilities(),
            account: self.account.as_deref(),
            repos: &self.repos,
            default_branch: &self.default_branch,
            quiet: if ports.forge.is_hosted() { config.review.quiet.0 } else { Duration::ZERO },
            can_rerun: ports.forge.can_rerun(),
            is_forge_hosted: ports.forge.is_hosted(),
            answers_requests: false,
            by_hand: false,
            force: self.force,
        }
    }

    /// Comes before the first write of every process.
    pub fn preflight(&self) -> Result<()> {
        let engine = self.engine;
        let policy = self.policy();
        if !engine.preflighted.load(Ordering::Relaxed) {
            let targets = policy.targets();
            engine.ports.workspace.preflight(&engine.base_tip(targets.usual_base())?)?;
            engine.ports.tracker.preflight(&targets.roles_in_use())?;
            engine.ports.forge.preflight()?;
            engine.preflighted.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    pub fn preflight_source(&self) -> Result<()> {
        if !self.engine.source_preflighted.load(Ordering::Relaxed) {
            self.engine.source()?.preflight(&[&PrdRole::WORKING[..], &[PrdRole::Shipped]].concat())?;
            self.engine.source_preflighted.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    pub fn is_listing(&self) -> bool {
        self.leased.is_some()
    }

    /// The item's lease, if it has one that can be read.
    pub fn live_record(&self, id: &ItemId) -> Option<Arc<Record>> {
        // The search for a lease that does not exist goes through all of them.
        if self.leased.as_ref().is_some_and(|leased| !leased.contains(id)) {
            return None;
        }
        self.engine.ports.leases.get(&id.into()).ok()?
    }

    /// The item, if that costs no request.
    pub fn listed(&self, id: &ItemId) -> Option<Item> {
        match &self.listed {
            Some(listed) => listed.get(id).cloned(),
            None => self.engine.capabilities().in_repository.then(|| self.engine.ports.tracker.get(id).ok()?)?,
        }
    }

    pub fn read_subject(&self, subject: &Subject, locked: bool) -> Result<QueueEntry> {
        match subject {
            Subject::Item(id) => self.read(id, locked),
            Subject::Operation { key, .. } => {
                self.read_prd(key.as_str(), locked)?.ok_or_else(|| Error::not_found(format!("there is no PRD {key}")))
            }
        }
    }

    /// Every item in one of `roles` and every item with a lease, in intake's order.
    pub fn candidates(&mut self, roles: &[Role]) -> Result<(Vec<QueueEntry>, Vec<Problem>)> {
        let Gathered { leased: mut candidates, unleased, problems } = self.gather(roles)?;
        candidates.extend(unleased.into_iter().map(|item| self.unleased(item)));
        candidates.sort_by_cached_key(|candidate| candidate.facts.queue_order());
        Ok((candidates, problems))
    }

    pub fn gather(&mut self, roles: &[Role]) -> Result<Gathered> {
        let ports = &self.engine.ports;
        let done = if roles.contains(&Role::Claimed) { landing::watched_roles(&self.policy()) } else { vec![] };
        let Listing { mut items, mut problems } = ports.tracker.list(&[roles, &done].concat())?;
        // Items in the repository are at hand anyway, and a copy would only take memory.
        self.listed = (!self.engine.capabilities().in_repository)
            .then(|| items.iter().map(|item| (item.id.clone(), item.clone())).collect());
        let mut candidates = vec![];
        let mut seen = HashSet::with_capacity(items.len());
        let leases = ports.leases.list(refs::TASKS, Timestamp::MIN)?;
        self.leased = Some(leases.iter().map(|(subject, _)| subject.id().clone()).collect());
        self.is_nothing_told = self.engine.is_nothing_told();
        for (subject, reading) in leases {
            if reading.as_ref().is_ok_and(|record| self.other_tracker(record).is_some()) {
                continue;
            }
            let id = subject.id();
            let listed = self.listed.as_ref().and_then(|listed| listed.get(id).cloned());
            let item = listed.map_or_else(|| ports.tracker.get(id), |item| Ok(Some(item)));
            // The item's id may have changed since its lease was taken.
            seen.extend(item.iter().flatten().map(|item| &item.id).chain([id]).cloned());
            match reading.map_err(Error::from).and_then(|record| Ok((record, item?))) {
                Ok((record, item)) => candidates.push(self.candidate(id, item, Some(record), false)),
                Err(error) if problems.iter().any(|known| known.error == error) => {}
                Err(error) => problems.push(Problem { name: id.to_string(), error }),
            }
        }
        let pulls = candidates.iter().filter_map(|candidate| candidate.record.as_ref()?.lease.pr_number);
        ports.forge.refresh(&pulls.collect::<Vec<_>>())?;
        // What Shiftwork did not merge, it does not follow.
        items.retain(|item| {
            !item.role.is_among(&done) || self.engine.tip(&Subject::from(&item.id).archive_ref()).is_some()
        });
        items.retain(|item| seen.insert(item.id.clone()));
        Ok(Gathered { leased: candidates, unleased: items, problems })
    }

    pub fn unleased(&self, item: Item) -> QueueEntry {
        self.candidate(&item.id.clone(), Some(item), None, false)
    }

    /// Reads the lease before the item. A block is written the other way round, so the two never contradict each other.
    pub fn read(&self, id: &ItemId, locked: bool) -> Result<QueueEntry> {
        let ports = &self.engine.ports;
        let record = ports.leases.get(&id.into())?;
        if let Some(other) = record.as_ref().and_then(|record| self.other_tracker(record)) {
            return Err(Error::misconfigured(format!("{id} is in flight as an item of the tracker `{other}`"))
                .hint(format!("Pass --set tracker={other}.")));
        }
        let item = ports.tracker.get(id)?;
        let id = match (&record, &item) {
            (Some(record), _) => record.subject.id().clone(),
            (None, Some(item)) if item.id != *id => return self.read(&item.id, false),
            (None, Some(item)) if !locked && let Some(old) = self.leased_as(item)? => return self.read(&old, false),
            (None, Some(item)) => item.id.clone(),
            (None, None) if self.engine.tip(&Subject::from(id).archive_ref()).is_some() => id.clone(),
            (None, None) => {
                return Err(Error::not_found(format!("there is no item {id}"))
                    .hint("`shiftwork list` shows the queue. A task file counts once it is pushed."));
            }
        };
        Ok(self.candidate(&id, item, record, locked))
    }

    fn other_tracker<'r>(&self, record: &'r Record) -> Option<&'r str> {
        record.lease.tracker.as_deref().filter(|kind| *kind != self.engine.config().tracker.as_str())
    }

    /// The id that the item had when its lease was taken, if that has changed since.
    fn leased_as(&self, item: &Item) -> Result<Option<ItemId>> {
        if self.engine.capabilities().in_repository {
            return Ok(None);
        }
        let ports = &self.engine.ports;
        let listed: HashSet<_> = ports.tracker.list(&Role::WORKING)?.items.into_iter().map(|item| item.id).collect();
        for (subject, _) in ports.leases.list(refs::TASKS, Timestamp::MIN)? {
            let id = subject.id();
            if !listed.contains(id) && ports.tracker.get(id)?.is_some_and(|present| present.id == item.id) {
                return Ok(Some(id.clone()));
            }
        }
        Ok(None)
    }

    pub fn candidate(&self, id: &ItemId, item: Option<Item>, record: Option<Arc<Record>>, locked: bool) -> QueueEntry {
        let lease = record.as_ref().map(|record| LeaseFacts {
            liveness: record.lease.liveness(&self.engine.observe(record, locked)),
            lease: record.lease.clone(),
            summary: LedgerSummary::of(&record.ledger),
        });
        // An item whose id has changed goes on under the id of its lease.
        let item = item.map(|item| Item { id: id.clone(), ..item });
        let branch = lease.as_ref().map_or_else(|| self.engine.config().branch_of(id), |facts| facts.lease.branch());
        let branch = self.engine.ports.store.tip(&refs::head(&branch));
        QueueEntry {
            facts: Facts {
                branch,
                left_on: lease.as_ref().filter(|_| item.is_none()).and_then(|leased| self.left_on(leased)),
                checkpointed: self.engine.tip(&refs::work(id)).is_some(),
                ..Facts::new(id.clone(), self.engine.ports.clock.now(), item, lease)
            },
            record,
        }
    }

    pub fn judge(&self, QueueEntry { mut facts, record }: QueueEntry) -> Result<Judged> {
        let verdict = self.apply(&mut facts, |facts, policy| match decide(facts, policy) {
            Verdict::Need(fact) => Err(fact),
            verdict => Ok(verdict),
        })?;
        Ok(Judged { facts, verdict, record })
    }

    /// Applies a rule, reading whatever it asks for.
    pub fn apply<T>(&self, facts: &mut Facts, rule: impl Fn(&Facts, &Policy<'_>) -> Result<T, Fact>) -> Result<T> {
        let account = facts.prd.as_ref().map(|_| self.engine.source()?.account()).transpose()?;
        let policy = match &account {
            Some(account) => {
                Policy { capabilities: &self.prd_capabilities, account: account.as_deref(), ..self.policy() }
            }
            None => self.policy(),
        };
        loop {
            match rule(facts, &policy) {
                Ok(conclusion) => return Ok(conclusion),
                Err(fact) => self.fetch(facts, fact)?,
            }
        }
    }

    fn fetch(&self, facts: &mut Facts, fact: Fact) -> Result<()> {
        if let Some(known) = facts.prd.clone() {
            return self.fetch_for_prd(facts, &known.prd, fact);
        }
        let tracker = &self.engine.ports.tracker;
        let item = facts.item.as_ref();
        match fact {
            Fact::History => {
                facts.history = Some(item.map_or(Ok(Default::default()), |item| tracker.history(item))?.into())
            }
            Fact::Children => facts.children = Some(item.map_or(Ok(vec![]), |item| self.children(item))?),
            Fact::Blockers => {
                let is_leaf = facts.children.as_ref().is_some_and(Vec::is_empty);
                facts.blockers = Some(item.map_or(Ok(Default::default()), |item| self.blockers(item, is_leaf))?);
            }
            Fact::Past => facts.past = Some(self.past(&facts.subject)),
            Fact::Told if self.is_nothing_told => facts.told = Some(vec![]),
            Fact::Told => facts.told = Some(self.engine.told(&facts.id)?),
            Fact::OpenPulls => facts.open_pulls = Some(self.open_pulls(facts)?),
            Fact::Landing => facts.landing = Some(self.landing(facts)?.map(Box::new)),
            Fact::Document => return Err(Error::failed(format!("{} is not a PRD", facts.id))),
            Fact::Pull if facts.lease.is_some() => self.read_bound_pull(facts)?,
            Fact::Pull => facts.pull = Some(self.adoptable_pull(facts)?.map(Box::new)),
            Fact::Parent if facts.lease.is_some() && facts.pull.is_none() => self.read_bound_pull(facts)?,
            Fact::Parent => facts.parent = Some(self.parent_of(facts, None)?.map(Box::new)),
            Fact::PossibleParents => facts.possible_parents = Some(self.possible_parents(facts)?),
            Fact::Above => facts.above = Some(self.above(&facts.id)?),
            Fact::NextToLand => facts.next_to_land = Some(self.next_to_land(facts)?),
        }
        Ok(())
    }

    /// An archive that cannot be read shows no merge.
    pub fn past(&self, subject: &Subject) -> Past {
        let Some(archive) = self.engine.ports.leases.archived(subject).transpose() else { return Past::None };
        archive.ok().and_then(|record| LedgerSummary::of(&record.ledger).closed_by).map_or(Past::Unmerged, Past::Merged)
    }

    fn children(&self, item: &Item) -> Result<Vec<Child>> {
        let ports = &self.engine.ports;
        let child = |child: Relative| {
            let subject = Subject::from(&child.id);
            let ours = [subject.live_ref(), subject.archive_ref()].iter().any(|name| ports.store.tip(name).is_some());
            let Relative { id, role, .. } = self.in_flight(child);
            Child { id, role: role.ok(), ours }
        };
        let children = ports.tracker.children(item)?;
        self.sync_if_done_early(children.iter().flat_map(|child| &child.role))?;
        Ok(children.into_iter().map(child).collect())
    }

    /// Only its lease shows that a relative's done role came before its merge, and the role may be newer than our view
    /// of the leases. A listing can do without this, since its steps are judged again before they start.
    pub fn sync_if_done_early<'r>(&self, roles: impl IntoIterator<Item = &'r Role>) -> Result<()> {
        let may_be_early = self.engine.config().done_when == DoneWhen::PrOpen;
        if may_be_early && self.listed.is_none() && roles.into_iter().any(|role| matches!(role, Role::Done(_))) {
            self.engine.ports.store.sync()?;
        }
        Ok(())
    }

    fn blockers(&self, item: &Item, is_leaf: bool) -> Result<Blockers> {
        let blockers = self.engine.ports.tracker.blockers(item)?;
        self.sync_if_done_early(blockers.iter().flat_map(|blocker| &blocker.role))?;
        let all: Vec<_> = blockers.into_iter().map(|blocker| self.in_flight(blocker)).collect();
        if is_leaf && all.is_empty() {
            return Ok(Blockers::default());
        }
        let waits_for = |id: &ItemId| if *id == item.id { self.open_links(item) } else { self.open_links_of(id) };
        let reverts = self.reverted_among(&all)?;
        Ok(Blockers { all, reverts, cycle: self.cycles.lock().find(&item.id, waits_for) })
    }

    fn open_links_of(&self, id: &ItemId) -> Vec<ItemId> {
        match &self.listed {
            Some(listed) => listed.get(id).map(|item| self.open_links(item)),
            // A file's links are found by its id, and reading the whole item may cost a walk of its history.
            None if self.engine.capabilities().in_repository => {
                Some(self.open_links(&Item::new(id.clone(), "", Role::Other)))
            }
            None => self.engine.ports.tracker.get(id).ok().flatten().map(|item| self.open_links(&item)),
        }
        .unwrap_or_default()
    }

    /// A cycle only explains a wait, so a link that cannot be read is left out.
    fn open_links(&self, item: &Item) -> Vec<ItemId> {
        let tracker = &self.engine.ports.tracker;
        let mut links = tracker.blockers(item).unwrap_or_default();
        if self.engine.capabilities().derives_role {
            links.extend(tracker.children(item).unwrap_or_default());
        }
        let is_open = |link: &Relative| link.role.as_ref().is_ok_and(|role| role.is_working() || *role == Role::Other);
        links.into_iter().filter(is_open).map(|link| link.id).collect()
    }

    pub fn counted_role(&self, id: &ItemId, role: Role) -> Role {
        self.in_flight(Relative { id: id.clone(), role: Ok(role.clone()), closed_at: None }).role.unwrap_or(role)
    }

    /// Gives a relative the role that its lease adds up to.
    fn in_flight(&self, relative: Relative) -> Relative {
        let ports = &self.engine.ports;
        let (Ok(role), Some(record)) = (&relative.role, self.live_record(&relative.id)) else { return relative };
        if record.lease.phase == Phase::Closing {
            return relative;
        }
        let item = match self.engine.capabilities().derives_role {
            true => ports.tracker.get(&relative.id).ok().flatten(),
            false => None,
        };
        let item = item.unwrap_or_else(|| Item::new(relative.id.clone(), "", role.clone()));
        let role =
            self.candidate(&relative.id, Some(item), Some(record), false).facts.role(ports.tracker.capabilities());
        Relative { role: Ok(role), ..relative }
    }
}
