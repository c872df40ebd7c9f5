//! Repair: look at what is claimed or blocked, and make the first repair that is due.

use serde::Serialize;
use shiftwork_core::item::Problem;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Hold, Step, Verdict, Wait, repair};
use shiftwork_core::{Marker, Result, wording};
use shiftwork_lease::ledger::Topic;
use shiftwork_lease::{ItemId, Liveness};

use super::{Entry, Queues, Tried};
use crate::survey::QueueEntry;
use crate::{Engine, Judged, Outcome};

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct RepairReport {
    pub examined: usize,
    /// Candidates past `max_candidates`, which later cycles reach.
    pub left_out: usize,
    pub resumed: Vec<Entry>,
    pub unblocked: Vec<Entry>,
    pub still_blocked: Vec<Entry>,
    pub active: Vec<Entry>,
    pub errors: Vec<Entry>,
    /// The one repair.
    pub repair: Option<Entry>,
    #[serde(skip)]
    pub marker: Option<Marker>,
}

impl RepairReport {
    /// Files an item on which nothing was done.
    fn leave(&mut self, judged: &Judged, role: &Role, reason: String) {
        let blocked = *role == Role::Blocked && !matches!(judged.verdict, Verdict::Wait(Wait::Running { .. }));
        if blocked { &mut self.still_blocked } else { &mut self.active }.push(Entry::new(&judged.facts.id, &reason));
    }

    fn file(&mut self, id: &ItemId, step: &Step, why: &str, outcome: &Outcome) {
        let entry = match outcome {
            Outcome::Foreseen(_) => Entry::done(id, outcome),
            _ => Entry { reason: format!("{why}; now {outcome}"), ..Entry::done(id, outcome) },
        };
        let list = match (step, step.repair_order()) {
            (Step::Clarify, _) if matches!(outcome, Outcome::Clarified { settled: false } | Outcome::Foreseen(_)) => {
                &mut self.still_blocked
            }
            (Step::Note(_) | Step::Block(_) | Step::Park | Step::RollUp { role: Role::Blocked, .. }, _) => {
                &mut self.still_blocked
            }
            (_, Some((1 | 2 | 4, _))) => &mut self.unblocked,
            _ => &mut self.resumed,
        };
        list.push(entry.clone());
        self.repair = Some(entry);
        self.marker = outcome.marker(id);
    }
}

impl Engine {
    /// `queue` names the queue, so that each has its own place in the rotation.
    pub fn repair(&self, queue: &str, queues: Queues, force: bool) -> Result<RepairReport> {
        self.track(Topic::Tick, self.make_first_repair(queue, queues, force))
    }

    fn make_first_repair(&self, queue: &str, queues: Queues, force: bool) -> Result<RepairReport> {
        let mut survey = self.look()?;
        survey.force = force;
        let (mut candidates, mut problems) = survey.open(queues)?;
        let capabilities = self.ports.tracker.capabilities();
        candidates.retain(|candidate| repair::is_candidate(&candidate.facts, capabilities));
        let total = candidates.len();
        let candidates = self.window(queue, candidates);
        let mut report = RepairReport {
            examined: candidates.len(),
            left_out: total - candidates.len(),
            errors: problems.iter().map(Entry::from).collect(),
            ..RepairReport::default()
        };
        let mut judged = vec![];
        for candidate in candidates {
            let id = candidate.facts.id.clone();
            match survey.judge(candidate) {
                Ok(one) => judged.push(one),
                Err(error) => {
                    report.errors.push(Entry::new(&id, &error));
                    problems.push(Problem { name: id.to_string(), error });
                }
            }
        }
        self.flag_problems(&problems);
        judged
            .sort_by_key(|judged| repair::due(&judged.verdict).map_or((u8::MAX, judged.facts.now), |(_, order)| order));
        let fleet = self.fleet()?;
        let mut over = false;
        for mut judged in judged {
            if repair::due(&judged.verdict).is_none() {
                self.flag(&survey, &mut judged);
            }
            let id = &judged.facts.id;
            let role = judged.facts.role(capabilities);
            let reason = |hold: Option<&Hold>| wording::explain(id, &judged.verdict, hold, judged.facts.now).reason;
            let Some((step, _)) = repair::due(&judged.verdict) else {
                report.leave(&judged, &role, reason(None));
                continue;
            };
            if over || self.is_shutting_down() {
                report.leave(&judged, &role, format!("{} (left for a later cycle)", reason(None)));
            } else if let Some(hold) = fleet.holds(&judged.facts, step, &survey.policy()) {
                report.leave(&judged, &role, reason(Some(&hold)));
            } else {
                match self.try_step(&survey, &judged.facts, step, force)? {
                    Tried::Done(outcome) => report.file(id, step, &reason(None), &outcome),
                    Tried::Lost(reason) => report.active.push(Entry::new(id, &reason)),
                    Tried::Failed { error, spent } => {
                        report.errors.push(Entry::new(id, &error));
                        over = spent;
                    }
                }
                over |= report.repair.is_some();
            }
        }
        Ok(report)
    }

    /// At most `max_candidates`: first those whose lease already shows a repair, then the next stretch of the rest.
    fn window(&self, queue: &str, mut candidates: Vec<QueueEntry>) -> Vec<QueueEntry> {
        let limit = self.config().intake.repair.max_candidates as usize;
        if candidates.len() <= limit {
            return candidates;
        }
        let workspace = &self.ports.workspace;
        let key = format!("repair-cursor {queue}");
        candidates.sort_by(|a, b| a.facts.id.cmp(&b.facts.id));
        let start = match workspace.cached(&key).and_then(|last| ItemId::new(&last).ok()) {
            Some(last) => candidates.partition_point(|candidate| candidate.facts.id <= last),
            // A machine that keeps no disk would otherwise look at the same ones for ever.
            None => {
                self.ports.clock.unique().bytes().fold(0, |sum, byte| (sum * 31 + usize::from(byte)) % candidates.len())
            }
        };
        candidates.rotate_left(start);
        let promising = |candidate: &QueueEntry| {
            let lease = candidate.facts.lease.as_ref();
            lease
                .is_some_and(|lease| matches!(lease.liveness, Liveness::Expired(_)) || lease.summary.answered.is_some())
        };
        // Half of the window at most, so that these cannot hide the rest.
        let mut places = limit / 2;
        let (mut chosen, rest): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|candidate| {
            let first = places > 0 && promising(candidate);
            places -= usize::from(first);
            first
        });
        chosen.extend(rest.into_iter().take(limit - chosen.len()));
        if let Some(last) = chosen.last()
            && !self.settings.dry_run
        {
            workspace.cache(&key, last.facts.id.as_str());
        }
        chosen
    }
}
