//! Gathering the facts about PRDs.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::item::Problem;
use shiftwork_core::prd::{Prd, PrdRole};
use shiftwork_core::role::Role;
use shiftwork_core::rules::prd::{self, PrdFacts};
use shiftwork_core::rules::{Blockers, Child, Fact, Facts};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_lease::ledger::Ticket;
use shiftwork_lease::{ItemId, Record, Subject, refs};

use crate::survey::{QueueEntry, Survey};

/// The operation whose leases are on PRDs.
pub(crate) const PRD: &str = "prd";
/// Starts the key of a ticket that is known only because the PRD lists it.
pub(super) const LISTED: &str = "listed-";
/// The name of a problem that concerns every PRD.
pub(crate) const SOURCE: &str = "the source of PRDs";

impl Survey<'_> {
    /// Every PRD in one of `roles`, and every one of this source's that has a lease, oldest first.
    pub fn prd_candidates(&self, roles: &[PrdRole]) -> Result<(Vec<QueueEntry>, Vec<Problem>)> {
        let source = self.engine.source()?;
        let leases = &self.engine.ports.leases;
        source.refresh()?;
        let (listed, mut problems) = source.list(roles)?;
        let mut unleased: BTreeMap<_, _> = listed.into_iter().map(|prd| (prd.id.clone(), prd)).collect();
        let mut candidates = vec![];
        for (subject, reading) in leases.list(&format!("{}{PRD}/", refs::OPS), Timestamp::MIN)? {
            // Repositories that share a home remote may have different sources.
            let Some(id) = source.identify(subject.id().as_str()) else { continue };
            let prd = unleased.remove(&id).map_or_else(|| source.get(&id), |prd| Ok(Some(prd)));
            match prd.and_then(|prd| prd.map(|prd| Ok((prd, reading?))).transpose()) {
                Ok(found) => candidates
                    .extend(found.map(|(prd, record)| self.prd_candidate(prd, Some(record), false)).transpose()?),
                Err(error) => problems.push(Problem { name: id.to_string(), error }),
            }
        }
        for prd in unleased.into_values() {
            candidates.push(self.prd_candidate(prd, None, false)?);
        }
        candidates.sort_by_cached_key(|candidate| candidate.facts.item.as_ref().map(|item| item.queue_order()));
        Ok((candidates, problems))
    }

    /// Adds the PRDs, if there is a source. One that fails is a problem of its own, and stops no build item.
    pub fn add_prds(&self, roles: &[PrdRole], candidates: &mut Vec<QueueEntry>, problems: &mut Vec<Problem>) {
        if self.engine.ports.source.is_none() || roles.is_empty() {
            return;
        }
        match self.preflight_source().and_then(|()| self.prd_candidates(roles)) {
            Ok((prds, unreadable)) => {
                candidates.extend(prds);
                problems.extend(unreadable);
            }
            Err(error) => problems.push(Problem { name: SOURCE.into(), error }),
        }
    }

    /// `None` if `text` names no PRD of this source.
    pub fn read_prd(&self, text: &str, locked: bool) -> Result<Option<QueueEntry>> {
        let source = self.engine.source()?;
        let Some(id) = source.identify(text) else { return Ok(None) };
        let record = self.engine.ports.leases.get(&Subject::operation(PRD, &source.lease_key(&id)))?;
        source.get(&id)?.map(|prd| self.prd_candidate(prd, record, locked)).transpose()
    }

    fn prd_candidate(&self, prd: Prd, record: Option<Arc<Record>>, locked: bool) -> Result<QueueEntry> {
        let QueueEntry { facts, record } = self.candidate(&prd.id, Some(prd::as_item(&prd)), record, locked);
        let subject = Subject::operation(PRD, &self.engine.source()?.lease_key(&prd.id));
        let prd = Some(Box::new(PrdFacts { prd, document: None }));
        let blockers = Some(Blockers::default());
        Ok(QueueEntry { facts: Facts { subject, prd, blockers, branch: None, pull: Some(None), ..facts }, record })
    }

    pub fn fetch_for_prd(&self, facts: &mut Facts, prd: &Prd, fact: Fact) -> Result<()> {
        let source = self.engine.source()?;
        match fact {
            Fact::Document => facts.set_document(source.document(prd)?),
            Fact::History => facts.history = Some(source.history(prd)?.into()),
            Fact::Children => facts.children = Some(self.leaves(facts)?),
            Fact::Blockers => facts.blockers = Some(Blockers::default()),
            Fact::Past => facts.past = Some(self.past(&facts.subject)),
            Fact::Pull => facts.pull = Some(None),
            Fact::Told => facts.told = Some(vec![]),
            Fact::OpenPulls => facts.open_pulls = Some(vec![]),
            Fact::Landing => facts.landing = Some(None),
            Fact::Parent => facts.parent = Some(None),
            Fact::PossibleParents => facts.possible_parents = Some(vec![]),
            Fact::Above => facts.above = Some(vec![]),
            Fact::NextToLand => facts.next_to_land = Some(None),
        }
        Ok(())
    }

    /// The tickets that this life of the lease or an earlier one wrote.
    pub fn recorded_tickets(&self, subject: &Subject, live: Option<&LedgerSummary>) -> Result<Vec<Ticket>> {
        let archive = self.engine.ports.leases.archived(subject)?;
        let mut summary = archive.map(|record| LedgerSummary::of(&record.ledger)).unwrap_or_default();
        live.into_iter().flat_map(|live| live.tickets.clone()).for_each(|ticket| summary.note_ticket(ticket));
        Ok(summary.tickets)
    }

    /// Those that the PRD lists and that `known` lacks: Lisa's, or ours from before it was renamed. One that cannot be
    /// read is an error, since it would be made again.
    pub fn listed_tickets(&self, markdown: &str, known: &[Ticket]) -> Result<Vec<Ticket>> {
        let tracker = &self.engine.ports.tracker;
        let mut items = vec![];
        for id in prd::listed_tickets(markdown).iter().filter_map(|reference| tracker.identify(reference).ok()) {
            if !known.iter().any(|ticket| ticket.id == id) {
                items.extend(tracker.get(&id)?);
            }
        }
        let key = |id: &ItemId| format!("{LISTED}{}", id.key().replace('%', "-").to_lowercase());
        let ticket = |item: &shiftwork_core::item::Item| {
            let is_parent = items.iter().any(|other| other.parent.as_ref() == Some(&item.id));
            let kind = item.kind.as_deref().and_then(|kind| {
                ["Epic", "Story", "Bug", "Spike"].into_iter().find(|known| known.eq_ignore_ascii_case(kind))
            });
            Ticket {
                key: key(&item.id),
                id: item.id.clone(),
                title: item.title.clone(),
                kind: kind.unwrap_or(if is_parent { "Story" } else { "Task" }).into(),
                location: item.location.clone(),
                parent: item.parent.as_ref().map(key),
                released: true,
                shelved: false,
            }
        };
        Ok(items.iter().map(ticket).collect())
    }

    /// One open ticket settles the question, so the rest are read only as far as that takes.
    fn leaves(&self, facts: &mut Facts) -> Result<Vec<Child>> {
        let mut tickets = self.recorded_tickets(&facts.subject, facts.summary())?;
        if tickets.is_empty() {
            let markdown = self.apply(facts, |facts, _| Ok(facts.document()?.markdown.clone()))?;
            tickets = self.listed_tickets(&markdown, &[])?;
        }
        tickets.retain(|ticket| !ticket.shelved && !matches!(&*ticket.kind, "Epic" | "Story"));
        let child = |id: &ItemId, role| Child { id: id.clone(), role: Some(role), ours: true };
        let listed = tickets.iter().filter_map(|ticket| self.listed(&ticket.id)).filter(|item| item.role.is_working());
        let mut leaves: Vec<_> = listed.map(|item| child(&item.id, item.role.clone())).collect();
        let done = &self.engine.capabilities().names.done;
        let is_finished = |role: &Role| role.is_over() || matches!(role, Role::Done(name) if done.is_terminal(name));
        for ticket in tickets {
            if leaves.iter().any(|leaf| !leaf.role.as_ref().is_some_and(is_finished)) {
                break;
            }
            let role = self.engine.ports.tracker.get(&ticket.id)?.map_or(Role::Dropped, |item| item.role);
            self.sync_if_done_early([&role])?;
            leaves.push(child(&ticket.id, self.counted_role(&ticket.id, role)));
        }
        Ok(leaves)
    }
}
