//! Holding one item's lease: taking it, the threads that keep it, checkpoints, and whatever ends it.

mod checkpoints;
mod ending;
mod following;
mod keepers;
mod upstream;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use shiftwork_core::item::Item;
use shiftwork_core::ports::{Latch, Watch, Worktree};
use shiftwork_core::role::Role;
use shiftwork_core::rules::stack::ParentState;
use shiftwork_core::rules::{Facts, Hold, LeaseFacts, Start};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::shorten;
use shiftwork_core::{Error, Marker, Result};
use shiftwork_lease::ledger::{Block, Usage};
use shiftwork_lease::{
    ClaimRequest, Event, Held, ItemId, LeaseError, Liveness, Oid, StoreError, Subject, Update, refs,
};

pub(crate) use keepers::take_request;

use crate::survey::{Judged, Survey};
use crate::{Engine, Outcome, Progress};

/// The most of an agent's or a tool's words that go into a ledger, a note or a pull request.
const MAX_TEXT_BYTES: usize = 20_000;

/// Why a procedure does not go on.
pub(crate) enum Stop {
    Block(Block),
    Hold(Hold),
    Halt(Halt),
    Error(Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Halt {
    Shutdown,
    /// A person withdrew or blocked the item, or merged its pull request.
    Overtaken(&'static str),
    Taken,
    /// The lease was not renewed in time, or is lost.
    Overdue,
}

pub(crate) type Flow<T> = std::result::Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<LeaseError> for Stop {
    fn from(error: LeaseError) -> Self {
        Self::Error(error.into())
    }
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Self::Error(error.into())
    }
}

/// What a step starts from: the verdict, and the item's file lock under which it was reached.
pub(crate) struct LockedItem<'s> {
    pub survey: &'s Survey<'s>,
    pub judged: &'s Judged,
    pub tree: &'s dyn Worktree,
}

/// A ledger entry that is written ahead of what it tells of. If that never happens, `undo` follows it.
pub(crate) struct Provisional {
    pub entry: Event,
    pub undo: Event,
}

/// Entries that are not in the ledger yet.
#[derive(Default)]
struct Pending {
    /// Goes in once the tracker shows the item as claimed.
    resumption: Option<Event>,
    provisional: Option<Provisional>,
    /// Goes in with the next heartbeat, unless a newer one replaces it.
    progress: Option<Event>,
}

pub(crate) struct ClaimOptions<'a> {
    pub request: ClaimRequest,
    /// Why work begins, if it does.
    pub start: Option<Start>,
    /// To go out with the claim itself.
    pub provisional: Option<Provisional>,
    /// A withdrawal stops the work even though the item is never shown as claimed.
    pub watch_unclaimed: bool,
    /// An operation lease to renew along with the item's.
    pub companion: Option<&'a Held>,
    /// What has become of the pull request that the work is built on.
    pub parent: Option<ParentState>,
    /// A person waits for this at a terminal, and has not asked to pay for a run.
    pub without_agent: bool,
}

impl ClaimOptions<'_> {
    pub fn new(request: ClaimRequest) -> Self {
        Self {
            request,
            start: None,
            provisional: None,
            watch_unclaimed: false,
            companion: None,
            parent: None,
            without_agent: false,
        }
    }
}

pub(crate) struct Claim<'s> {
    pub engine: &'s Engine,
    pub survey: &'s Survey<'s>,
    /// As they stood before the claim.
    pub facts: &'s Facts,
    /// The newest version of the item whose text has passed the trust gate.
    item: Mutex<Option<Arc<Item>>>,
    pub tree: &'s dyn Worktree,
    pub held: Held,
    companion: Option<&'s Held>,
    parent: Mutex<Option<ParentState>>,
    pub without_agent: bool,
    pending: Mutex<Pending>,
    halt: Mutex<Option<Halt>>,
    /// The worktree holds the work, so it is worth a checkpoint.
    has_work: AtomicBool,
    /// From here on, a blocked role is a person's doing.
    claimed: AtomicBool,
    watch_unclaimed: bool,
    /// Keeps a checkpoint from landing after the push that supersedes it.
    saving: Mutex<()>,
    ended: Latch,
}

impl<'s> LockedItem<'s> {
    pub fn engine(&self) -> &'s Engine {
        self.survey.engine
    }

    /// Takes the lease, runs `procedure` while it is kept alive, and leaves the lease parked, archived or handed back.
    pub fn hold(
        &self,
        options: ClaimOptions<'s>,
        procedure: impl FnOnce(&Claim<'s>) -> Flow<Outcome>,
    ) -> Result<Outcome> {
        let Some(claim) = self.open(options)? else { return Ok(Outcome::Changed) };
        self.engine().scope(|spawn| {
            spawn(Box::new(|| claim.renew()));
            spawn(Box::new(|| claim.watch_and_save()));
            let _stop = keepers::StopKeepers(&claim);
            claim.end(procedure(&claim))
        })
    }

    /// `None` if the item changed between the verdict and the claim.
    fn open(&self, options: ClaimOptions<'s>) -> Result<Option<Claim<'s>>> {
        let ClaimOptions { mut request, start, provisional, watch_unclaimed, companion, parent, without_agent } =
            options;
        let engine = self.engine();
        let facts = &self.judged.facts;
        if let Subject::Item(_) = facts.subject {
            request.events.extend(upstream::events(self.survey, facts, parent.as_ref()));
        }
        let mut resumption = start.map(|start| facts.resumed(start));
        // While a tracker still says blocked, the ledger must go on saying why.
        if (engine.capabilities().derives_role && facts.prd.is_none())
            || facts.summary().is_none_or(|summary| summary.block.is_none() && !summary.retried)
        {
            request.events.extend(resumption.take());
        }
        let provisional = if resumption.is_none() { provisional } else { None };
        request.events.extend(provisional.iter().map(|provisional| provisional.entry.clone()));
        let Some(held) = self.claim(request)? else { return Ok(None) };
        Ok(Some(Claim {
            engine,
            survey: self.survey,
            facts,
            item: Mutex::new(facts.item.clone().map(Arc::new)),
            tree: self.tree,
            held,
            companion,
            parent: Mutex::new(parent),
            without_agent,
            pending: Mutex::new(Pending { resumption, provisional, progress: None }),
            halt: Mutex::default(),
            has_work: AtomicBool::new(false),
            claimed: AtomicBool::new(false),
            watch_unclaimed,
            saving: Mutex::default(),
            ended: Default::default(),
        }))
    }

    pub fn claim(&self, request: ClaimRequest) -> Result<Option<Held>> {
        let engine = self.engine();
        let facts = &self.judged.facts;
        let ports = &engine.ports;
        let subject = facts.subject.clone();
        let request = self.survey.place(facts, request);
        if let Some(record) = &self.judged.record {
            let held = ports.leases.reacquire(record, &engine.observe(record, true), request)?;
            let is_own_hand_back = record
                .lease
                .current_holder()
                .is_some_and(|holder| holder.released && holder.clone.as_ref() == Some(&ports.leases.identity().clone));
            if record.lease.phase.is_held() && !is_own_hand_back {
                engine.report(Progress::Marker(&Marker::Stolen { subject, from: record.lease.owner.clone() }));
            }
            return Ok(Some(held));
        }
        let archive = engine.tip(&subject.archive_ref());
        let held = ports.leases.acquire(&subject, request)?;
        // Another machine may have done the whole job since the verdict.
        let unchanged = ports.store.sync().map_err(Error::from).and_then(|()| {
            let state = |item: &Item| (item.role.clone(), item.revision.clone());
            let same_item = match (&facts.prd, &subject) {
                (Some(known), _) => engine.source()?.get(&facts.id)?.is_some_and(|prd| prd.role == known.prd.role),
                (None, Subject::Item(id)) => {
                    ports.tracker.get(id)?.as_ref().map(state) == facts.item.as_ref().map(state)
                }
                (None, Subject::Operation { .. }) => return Ok(true),
            };
            Ok(same_item && engine.tip(&subject.archive_ref()) == archive)
        });
        if unchanged == Ok(true) {
            return Ok(Some(held));
        }
        held.discard()?;
        unchanged.map(|_| None)
    }
}

impl Claim<'_> {
    pub fn id(&self) -> &ItemId {
        &self.facts.id
    }

    /// The only text of the item that may reach a prompt.
    pub fn item(&self) -> Result<Arc<Item>> {
        self.item.lock().clone().ok_or_else(|| Error::not_found(format!("{} no longer exists", self.id())))
    }

    pub fn summary(&self) -> LedgerSummary {
        LedgerSummary::of(&self.held.ledger())
    }

    /// The facts with the ledger as it stands now. The rest is read again when a rule asks.
    pub fn facts_now(&self) -> Facts {
        let lease = LeaseFacts { lease: self.held.lease(), liveness: Liveness::Live, summary: self.summary() };
        Facts::new(self.id().clone(), self.engine.ports.clock.now(), self.item.lock().as_deref().cloned(), Some(lease))
    }

    /// What has been spent under this claim.
    pub fn spent_here(&self) -> Usage {
        let first = self.facts.summary().map_or(1, |before| before.next_run);
        self.summary().runs.iter().filter(|run| run.number >= first).map(|run| run.usage).sum()
    }

    pub fn stage(&self, text: &str) {
        self.engine.report(Progress::Stage { id: self.id(), text });
    }

    /// Makes other programs' words fit to be stored and shown.
    pub fn sanitize(&self, text: &str) -> String {
        shorten(&shiftwork_core::text::printable(&self.engine.settings.secrets.redact(text.trim())), MAX_TEXT_BYTES)
    }

    pub fn set_role(&self, role: &Role) -> Result<()> {
        self.engine.ports.tracker.set_role(self.held.confirm()?, self.id(), role)
    }

    /// Shows on the tracker that work has begun.
    pub fn announce(&self) -> Result<()> {
        let shown = self.facts.item.as_ref().map(|item| &item.role);
        if !self.engine.capabilities().derives_role && matches!(shown, Some(Role::Ready | Role::Blocked | Role::Mixed))
        {
            self.set_role(&Role::Claimed)?;
        }
        self.accept_resumption();
        self.claimed.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub fn accept_resumption(&self) {
        if let Some(event) = self.pending.lock().resumption.take() {
            self.held.record(event);
        }
    }

    pub fn provisional_entry(&self) -> Option<Event> {
        self.pending.lock().provisional.as_ref().map(|provisional| provisional.entry.clone())
    }

    pub fn record_provisional(&self, provisional: Provisional) {
        self.held.record(provisional.entry.clone());
        self.pending.lock().provisional = Some(provisional);
    }

    pub fn keep_provisional(&self) {
        self.pending.lock().provisional = None;
    }

    pub fn undo_provisional(&self) {
        if let Some(provisional) = self.pending.lock().provisional.take() {
            self.held.record(provisional.undo);
        }
    }

    /// For news that is worth no push of its own.
    pub fn report_with_heartbeat(&self, progress: Event) {
        self.pending.lock().progress = Some(progress);
    }

    /// Records what ends the progress that was being reported, so that none of that comes after it.
    pub fn record_final(&self, event: Event) {
        let mut pending = self.pending.lock();
        pending.progress = None;
        self.held.record(event);
    }

    pub fn heartbeat(&self, with: &[Update]) -> Result<(), LeaseError> {
        {
            let mut pending = self.pending.lock();
            if let Some(progress) = pending.progress.take() {
                self.held.record(progress);
            }
        }
        self.held.heartbeat(with)
    }

    pub fn branch_tip(&self) -> Option<Oid> {
        self.engine.tip(&refs::head(&self.held.lease().branch()))
    }

    pub fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> bool {
        self.engine.ports.workspace.is_ancestor(ancestor, of)
    }

    fn halted(&self) -> Option<Halt> {
        let overdue = self.engine.ports.clock.uptime() >= self.held.deadline();
        let shutdown = self.engine.is_shutting_down();
        (*self.halt.lock()).or(shutdown.then_some(Halt::Shutdown)).or(overdue.then_some(Halt::Overdue))
    }

    pub fn check_not_halted(&self) -> Flow<()> {
        self.halted().map_or(Ok(()), |halt| Err(Stop::Halt(halt)))
    }

    /// For a process that was stopped, even if the lease has been renewed since.
    pub fn interrupted(&self) -> Stop {
        Stop::Halt(self.halted().unwrap_or(Halt::Overdue))
    }
}

impl Watch for Claim<'_> {
    fn deadline(&self) -> Duration {
        self.held.deadline()
    }

    fn should_stop(&self) -> bool {
        self.halted().is_some()
    }
}
