//! Reading leases, and the ways to become a holder.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Map;

use crate::cache::{Key, RecordCache};
use crate::record::{self, LEASE_FILE, LEDGER_FILE, MAJOR_VERSION};
use crate::{
    Clock, CloneId, CommitInfo, Event, Held, Holder, Lease, LeaseError, LeaseId, LeaseToken, Ledger, Liveness,
    Observation, Oid, Phase, PrNumber, Pushed, Record, RefStore, Subject, Tip, Update, refs,
};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone)]
pub struct Identity {
    pub owner: String,
    pub clone: CloneId,
    pub ttl: Duration,
    /// The kind of tracker whose items it takes.
    pub tracker: Option<String>,
}

/// How to enter a lease. Fields left empty keep their value.
#[derive(Debug, Clone)]
pub struct ClaimRequest {
    pub phase: Phase,
    pub base: Option<String>,
    pub branch: Option<String>,
    pub pr: Option<PrNumber>,
    pub events: Vec<Event>,
    /// No process stands behind it, so it expires by time alone.
    pub by_hand: bool,
}

impl ClaimRequest {
    pub fn new(phase: Phase) -> Self {
        Self { phase, base: None, branch: None, pr: None, events: vec![], by_hand: false }
    }
}

/// One ref's record, or why it cannot be read.
pub type Reading = Result<Arc<Record>, LeaseError>;

/// One commit in a lease's history.
pub struct Revision {
    pub commit: CommitInfo,
    pub record: Reading,
}

pub struct Leases {
    store: Arc<dyn RefStore>,
    clock: Arc<dyn Clock>,
    identity: Identity,
    cache: Mutex<RecordCache>,
}

impl Leases {
    pub fn new(store: Arc<dyn RefStore>, clock: Arc<dyn Clock>, identity: Identity) -> Self {
        Self { store, clock, identity, cache: Mutex::default() }
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn get(&self, subject: &Subject) -> Result<Option<Arc<Record>>, LeaseError> {
        self.read_one(self.live_tip(subject))
    }

    pub fn archived(&self, subject: &Subject) -> Result<Option<Arc<Record>>, LeaseError> {
        self.read_one(self.store.tip(&subject.archive_ref()))
    }

    /// Every lease under `prefix` that was written at or after `since`.
    pub fn list(&self, prefix: &str, since: Timestamp) -> Result<Vec<(Subject, Reading)>, LeaseError> {
        let tips = self.store.list_since(prefix, since).into_iter();
        let keys: Vec<_> = tips.filter_map(|tip| Some((Subject::from_ref(&tip.name)?, tip.oid))).collect();
        let readings = self.read(&keys)?;
        Ok(keys.into_iter().map(|(subject, _)| subject).zip(readings).collect())
    }

    /// The current life of `subject`, or else its last, oldest commit first.
    pub fn history(&self, subject: &Subject) -> Result<Vec<Revision>, LeaseError> {
        let tip = self.live_tip(subject).or_else(|| self.store.tip(&subject.archive_ref()));
        let commits = self.store.history(&tip.ok_or_else(|| LeaseError::Missing { subject: subject.clone() })?.oid)?;
        let keys: Vec<_> = commits.iter().map(|commit| (subject.clone(), commit.oid.clone())).collect();
        Ok(commits.into_iter().zip(self.read(&keys)?).map(|(commit, record)| Revision { commit, record }).collect())
    }

    /// The archives of the lives that came before `archives`, which are hidden beneath them.
    pub fn earlier_lives(&self, archives: &[Arc<Record>]) -> Result<Vec<Arc<Record>>, LeaseError> {
        let mut found = vec![];
        let mut later = archives.to_vec();
        while !later.is_empty() {
            let subjects = HashMap::<_, _>::from_iter(later.iter().map(|record| (&record.tip, &record.subject)));
            let replaced = self.store.replaced_archives(&Vec::from_iter(later.iter().map(|it| it.tip.clone())))?;
            let key = |(tip, earlier): (Oid, Oid)| Some(((*subjects.get(&tip)?).clone(), earlier));
            let keys: Vec<_> = replaced.into_iter().filter_map(key).collect();
            later = self.read(&keys)?.into_iter().flatten().collect();
            found.extend(later.iter().cloned());
        }
        Ok(found)
    }

    /// Creates the lease. Read the item again afterwards: the work may be done already.
    pub fn acquire(&self, subject: &Subject, claim: ClaimRequest) -> Result<Held, LeaseError> {
        if let Some(record) = self.get(subject)? {
            return Err(LeaseError::Conflict { subject: record.subject.clone(), owner: record.lease.owner.clone() });
        }
        let lease = self.blank(subject, claim.phase);
        self.enter("acquire", subject, None, (lease, Ledger::default()), claim)
    }

    /// Takes a parked lease into a next phase, or an expired one into its own or a next.
    pub fn reacquire(&self, record: &Record, seen: &Observation, claim: ClaimRequest) -> Result<Held, LeaseError> {
        let liveness = record.check_entry(seen, claim.phase)?;
        let Record { subject, tip, lease, ledger } = record.clone();
        let action = if liveness == Liveness::Parked { "reacquire" } else { "steal" };
        self.enter(action, &subject, Some(tip), (lease, ledger), claim)
    }

    /// Continues a tenure that an earlier process began by hand.
    pub fn resume(&self, record: &Record, token: &LeaseToken) -> Result<Held, LeaseError> {
        let Record { subject, tip, lease, ledger } = record.clone();
        if !lease.phase.is_held() {
            return Err(LeaseError::PhaseMismatch { subject, phase: lease.phase, wanted: "a holder's write".into() });
        }
        if lease.lease_token != *token {
            return Err(LeaseError::Conflict { subject, owner: lease.owner });
        }
        Ok(Held::new(self.ports(), subject, lease.ttl_or(self.identity.ttl), Some(tip), (lease, ledger)))
    }

    /// Adds to the ledger of a parked lease, which stays parked. Fails if anyone wrote since `record` was read.
    pub fn annotate(&self, record: &Record, events: Vec<Event>, with: &[Update]) -> Result<(), LeaseError> {
        let Record { subject, tip, lease, mut ledger } = record.clone();
        if lease.phase.is_held() {
            return Err(LeaseError::Conflict { subject, owner: lease.owner });
        }
        events.into_iter().for_each(|event| ledger.append(self.clock.now(), event));
        Held::new(self.ports(), subject, self.identity.ttl, Some(tip), (lease, ledger)).begin("annotate", with)
    }

    /// Adds to an operation lease that only ever stays parked, such as a pause, creating it if need be.
    pub fn mark(&self, subject: &Subject, event: Event) -> Result<(), LeaseError> {
        match self.get(subject)? {
            Some(record) => self.annotate(&record, vec![event], &[]),
            None => self
                .acquire(subject, ClaimRequest { events: vec![event], ..ClaimRequest::new(Phase::Blocked) })
                .map(drop),
        }
    }

    /// Removes what [`Leases::mark`] wrote.
    pub fn unmark(&self, subject: &Subject) -> Result<(), LeaseError> {
        let Some(record) = self.get(subject)? else { return Ok(()) };
        let Record { subject, tip, lease, ledger } = Record::clone(&record);
        Held::new(self.ports(), subject, self.identity.ttl, Some(tip), (lease, ledger)).discard()
    }

    /// Puts the last readable version of a damaged lease on top of it, handed back. With none, the lease is
    /// started afresh. The damaged commit stays in the history.
    pub fn restore(&self, subject: &Subject) -> Result<(), LeaseError> {
        let tip = self.live_tip(subject).ok_or_else(|| LeaseError::Missing { subject: subject.clone() })?;
        let readable = self.history(subject)?.into_iter().rev().find_map(|revision| revision.record.ok());
        let (mut lease, ledger) = match readable {
            Some(record) => (record.lease.clone(), record.ledger.clone()),
            None => (self.blank(subject, Phase::Claimed), Ledger::default()),
        };
        let token = lease.lease_token.clone();
        lease.holder = Some(Holder { token, clone: None, ttl_seconds: 0, released: true });
        lease.expires_at = lease.phase.is_held().then(|| self.clock.now());
        self.replace("restore", subject, (tip.name, tip.oid), (&lease, &ledger))
    }

    /// Adds to the ledger of an archived lease. Fails if anyone wrote to the archive since `record` was read.
    pub fn amend_archive(&self, record: &Record, event: Event) -> Result<(), LeaseError> {
        let Record { subject, tip, lease, mut ledger } = record.clone();
        ledger.append(self.clock.now(), event);
        self.replace("amend", &subject, (subject.archive_ref(), tip), (&lease, &ledger))
    }

    /// Writes a ref that nobody holds.
    fn replace(
        &self,
        action: &str,
        subject: &Subject,
        (name, tip): (String, Oid),
        record: (&Lease, &Ledger),
    ) -> Result<(), LeaseError> {
        let commit = record::commit(&*self.store, record, std::slice::from_ref(&tip), action, &self.clock.unique())?;
        let subject = subject.clone();
        match self.store.push_atomic(&[Update::swap(name, Some(tip), commit)], PATIENCE) {
            Pushed::Applied => Ok(()),
            Pushed::Lost => Err(LeaseError::Conflict { subject, owner: "unknown".into() }),
            Pushed::Refused(cause) => Err(LeaseError::Refused { subject, cause }),
            Pushed::Unknown(cause) => Err(LeaseError::Unknown { subject, cause }),
        }
    }

    fn blank(&self, subject: &Subject, phase: Phase) -> Lease {
        let (kind, work_ref) = match subject {
            Subject::Item(id) => ("task", Some(refs::head(&refs::task_branch(id)))),
            Subject::Operation { .. } => ("operation", None),
        };
        Lease {
            sdlc_version: MAJOR_VERSION.into(),
            lease_kind: kind.into(),
            lease_id: LeaseId::new(self.clock.unique()),
            lease_token: LeaseToken::new(self.clock.unique()),
            task_id: subject.id().clone(),
            owner: self.identity.owner.clone(),
            phase,
            claimed_at: self.clock.now(),
            expires_at: None,
            base_ref: None,
            work_ref,
            pr_number: None,
            tracker: if matches!(subject, Subject::Item(_)) { self.identity.tracker.clone() } else { None },
            holder: None,
            archived_at: None,
            unknown: Map::new(),
        }
    }

    fn enter(
        &self,
        action: &str,
        subject: &Subject,
        tip: Option<Oid>,
        (mut lease, mut ledger): (Lease, Ledger),
        claim: ClaimRequest,
    ) -> Result<Held, LeaseError> {
        let Identity { owner, clone, ttl, .. } = self.identity.clone();
        let token = LeaseToken::new(self.clock.unique());
        let clone = (!claim.by_hand).then_some(clone);
        lease.holder = Some(Holder { token: token.clone(), clone, ttl_seconds: ttl.as_secs(), released: false });
        lease.lease_token = token;
        lease.owner = owner;
        lease.phase = claim.phase;
        lease.claimed_at = self.clock.now();
        lease.base_ref = claim.base.as_deref().map(refs::head).or(lease.base_ref);
        lease.work_ref = claim.branch.as_deref().map(refs::head).or(lease.work_ref);
        lease.pr_number = claim.pr.or(lease.pr_number);
        claim.events.into_iter().for_each(|event| ledger.append(self.clock.now(), event));
        let held = Held::new(self.ports(), subject.clone(), ttl, tip, (lease, ledger));
        match held.begin(action, &[]) {
            // The winner of the race has come and gone.
            Err(LeaseError::Moved { subject }) => Err(LeaseError::Conflict { subject, owner: "unknown".into() }),
            written => written.map(|()| held),
        }
    }

    fn ports(&self) -> (Arc<dyn RefStore>, Arc<dyn Clock>) {
        (self.store.clone(), self.clock.clone())
    }

    /// Also finds a lease whose id was spelled in another case.
    fn live_tip(&self, subject: &Subject) -> Option<Tip> {
        let name = subject.live_ref();
        let folder = &name[..=name.rfind('/')?];
        let respelled = || self.store.list(folder).into_iter().find(|tip| tip.name.eq_ignore_ascii_case(&name));
        self.store.tip(&name).or_else(respelled)
    }

    fn read_one(&self, tip: Option<Tip>) -> Result<Option<Arc<Record>>, LeaseError> {
        let key = tip.and_then(|tip| Some((Subject::from_ref(&tip.name)?, tip.oid)));
        self.read(key.as_slice())?.pop().transpose()
    }

    fn read(&self, keys: &[Key]) -> Result<Vec<Reading>, LeaseError> {
        let now = self.clock.uptime();
        let mut cache = self.cache.lock();
        cache.sweep(now);
        let new: Vec<_> = keys.iter().filter(|key| cache.lacks(key)).collect();
        for (key, reading) in new.iter().zip(self.read_uncached(&new)?) {
            cache.insert((*key).clone(), reading);
        }
        Ok(keys.iter().filter_map(|key| cache.get(key)).collect())
    }

    /// For a caller that goes through many records, and keeps little of each.
    pub fn read_uncached(&self, keys: &[&(Subject, Oid)]) -> Result<Vec<Reading>, LeaseError> {
        let wanted: Vec<_> = keys.iter().flat_map(|(_, oid)| [(oid, LEASE_FILE), (oid, LEDGER_FILE)]).collect();
        let files = self.store.read(&wanted)?;
        let parse = |((subject, oid), files): (&Key, &[Option<Vec<u8>>])| {
            Record::parse(subject, oid, files[0].as_deref(), files[1].as_deref()).map(Arc::new)
        };
        Ok(keys.iter().copied().zip(files.chunks_exact(2)).map(parse).collect())
    }
}
