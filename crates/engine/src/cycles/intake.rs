//! Intake: start the first ready item that passes the gates.

use serde::Serialize;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Step, Verdict};
use shiftwork_core::{Marker, Result, wording};

use super::{Entry, Tried};
use crate::Engine;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct IntakeReport {
    /// How many items are ready.
    pub ready: usize,
    pub examined: usize,
    pub started: Option<Entry>,
    /// Ready items that were held back.
    pub skipped: Vec<Entry>,
    pub errors: Vec<Entry>,
    /// A step was tried and failed, as opposed to an item that could not be read.
    pub failed: bool,
    #[serde(skip)]
    pub marker: Option<Marker>,
}

impl Engine {
    pub fn intake(&self) -> Result<IntakeReport> {
        let mut survey = self.look()?;
        survey.preflight()?;
        let (mut candidates, problems) = survey.candidates(&Role::WORKING)?;
        candidates
            .retain(|candidate| matches!(candidate.facts.role(survey.policy().traits), Role::Ready | Role::Mixed));
        self.flag_problems(&problems);
        let mut report = IntakeReport {
            ready: candidates.len(),
            errors: problems.iter().map(Entry::from).collect(),
            ..IntakeReport::default()
        };
        let fleet = self.fleet()?;
        for candidate in candidates.into_iter().take_while(|_| !self.is_shutting_down()) {
            report.examined += 1;
            let id = candidate.facts.id.clone();
            let judged = match survey.judge(candidate) {
                Ok(judged) => judged,
                Err(error) => {
                    report.errors.push(Entry::new(&id, &error));
                    continue;
                }
            };
            let explained =
                |hold| Entry::new(&id, &wording::explain(&id, &judged.verdict, hold, judged.facts.now).reason);
            let step = match &judged.verdict {
                Verdict::Do(step) if step.start().is_some() || matches!(step, Step::RollUp { .. }) => step,
                _ => {
                    self.flag(&judged);
                    report.skipped.push(explained(None));
                    continue;
                }
            };
            // What holds this item holds those behind it too.
            if let Some(hold) = fleet.holds(step, self.config()) {
                report.skipped.push(explained(Some(&hold)));
                break;
            }
            match self.try_step(&id, step, false)? {
                Tried::Done(outcome) if step.start().is_none() => report.skipped.push(Entry::done(&id, &outcome)),
                Tried::Done(outcome) => {
                    (report.started, report.marker) = (Some(Entry::done(&id, &outcome)), outcome.marker(&id));
                    break;
                }
                Tried::Lost(reason) => report.skipped.push(Entry::new(&id, &reason)),
                Tried::Failed { error, spent } => {
                    report.errors.push(Entry::new(&id, &error));
                    report.failed = true;
                    if spent {
                        break;
                    }
                }
            }
        }
        Ok(report)
    }
}
