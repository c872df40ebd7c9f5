//! Intake: start the first ready item that passes the gates.

use std::collections::VecDeque;

use serde::Serialize;
use shiftwork_core::item::Problem;
use shiftwork_core::plan::Plan;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Step, Verdict};
use shiftwork_core::{Marker, Result, wording};
use shiftwork_lease::ledger::Topic;

use super::{Entry, Queues, Tried};
use crate::survey::{QueueEntry, Survey};
use crate::{Engine, Judged, Outcome};

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct IntakeReport {
    /// How many items are ready.
    pub ready: usize,
    pub examined: usize,
    pub started: Option<Entry>,
    /// Ready items that were held back.
    pub skipped: Vec<Entry>,
    /// PRDs whose tickets are all done.
    pub shipped: Vec<Entry>,
    /// In a dry run, the plan that a PRD got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    pub errors: Vec<Entry>,
    /// A step was tried and failed, or no item could be read.
    pub failed: bool,
    #[serde(skip)]
    pub marker: Option<Marker>,
}

impl Engine {
    fn ship_if_due(&self, survey: &Survey<'_>, judged: &Judged) -> Result<Option<Outcome>> {
        let Verdict::Do(step @ Step::Ship) = &judged.verdict else { return Ok(None) };
        match self.try_step(survey, &judged.facts, step, false)? {
            Tried::Done(outcome) => Ok(Some(outcome)),
            Tried::Lost(_) => Ok(None),
            Tried::Failed { error, .. } => Err(error),
        }
    }

    pub fn intake(&self, queues: Queues) -> Result<IntakeReport> {
        self.track(Topic::Tick, self.start_first_ready(queues))
    }

    fn start_first_ready(&self, queues: Queues) -> Result<IntakeReport> {
        let mut survey = self.look()?;
        let (candidates, problems) = survey.open(queues)?;
        let is_ticketed = |candidate: &QueueEntry| {
            candidate.facts.prd.as_ref().is_some_and(|known| known.prd.role == PrdRole::Ticketed)
        };
        let (ticketed, mut candidates): (Vec<_>, Vec<_>) = candidates.into_iter().partition(is_ticketed);
        candidates.retain(|candidate| {
            matches!(candidate.facts.role(survey.policy().capabilities), Role::Ready | Role::Mixed)
        });
        let mut report = IntakeReport {
            ready: candidates.len(),
            errors: problems.iter().map(Entry::from).collect(),
            ..IntakeReport::default()
        };
        for candidate in ticketed {
            let id = candidate.facts.id.clone();
            match survey.judge(candidate).and_then(|judged| self.ship_if_due(&survey, &judged)) {
                Ok(outcome) => report.shipped.extend(outcome.map(|outcome| Entry::done(&id, &outcome))),
                Err(error) => report.errors.push(Entry::new(&id, &error)),
            }
        }
        let fleet = self.fleet()?;
        self.spread(&mut candidates);
        let mut unread = vec![];
        let mut queue = VecDeque::from(candidates);
        while !self.is_shutting_down()
            && let Some(candidate) = queue.pop_front()
        {
            report.examined += 1;
            let id = candidate.facts.id.clone();
            let mut judged = match survey.judge(candidate) {
                Ok(judged) => judged,
                Err(error) => {
                    report.errors.push(Entry::new(&id, &error));
                    unread.push(Problem { name: id.to_string(), error });
                    continue;
                }
            };
            let explained =
                |hold| Entry::new(&id, &wording::explain(&id, &judged.verdict, hold, judged.facts.now).reason);
            let step = match &judged.verdict {
                Verdict::Do(step) if step.start().is_some() || matches!(step, Step::RollUp { .. }) => step,
                _ => {
                    report.skipped.push(explained(None));
                    self.flag(&survey, &mut judged);
                    continue;
                }
            };
            if let Some(hold) = fleet.holds(&judged.facts, step, &survey.policy()) {
                report.skipped.push(explained(Some(&hold)));
                // Those behind it that are held too are not worth reading.
                queue.retain(|entry| fleet.holds(&entry.facts, step, &survey.policy()).is_none());
                continue;
            }
            match self.try_step(&survey, &judged.facts, step, false)? {
                Tried::Done(outcome) if step.start().is_none() => report.skipped.push(Entry::done(&id, &outcome)),
                Tried::Done(outcome) => {
                    report.started = Some(Entry::done(&id, &outcome));
                    report.marker = outcome.marker(&id);
                    if let Outcome::Validated { plan, .. } = outcome {
                        report.plan = Some(plan);
                    }
                    break;
                }
                Tried::Lost(reason) => {
                    report.skipped.push(Entry::new(&id, &reason));
                    self.spread(queue.make_contiguous());
                }
                Tried::Failed { error, spent } => {
                    report.errors.push(Entry::new(&id, &error));
                    report.failed = true;
                    if spent {
                        break;
                    }
                }
            }
        }
        report.failed |= !unread.is_empty() && unread.len() == report.examined;
        self.flag_problems(&[problems, unread].concat());
        Ok(report)
    }
}
