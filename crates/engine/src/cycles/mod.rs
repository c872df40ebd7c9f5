//! The cycles over a whole queue: intake, repair, and the tick that does both and tends pull requests.

mod intake;
mod repair;
mod run;

use std::sync::atomic::Ordering;

use serde::Serialize;
use shiftwork_core::item::Problem;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Facts, Step, Verdict, Wait, failure};
use shiftwork_core::{Error, ErrorKind, Result, wording};
use shiftwork_lease::ItemId;
use shiftwork_lease::ledger::{Cause, Fault, Topic};

pub use intake::IntakeReport;
pub use repair::RepairReport;
pub use run::{Mode, RunReport};

use crate::survey::{QueueEntry, Survey};
use crate::{Engine, Judged, Outcome};

/// Which items a one-shot cycle looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Queues {
    pub build: bool,
    pub prds: bool,
}

impl Survey<'_> {
    /// Pre-flights the queues, and lists them.
    fn open(&mut self, queues: Queues) -> Result<(Vec<QueueEntry>, Vec<Problem>)> {
        self.preflight()?;
        let (mut candidates, mut problems) =
            if queues.build { self.candidates(&Role::WORKING)? } else { Default::default() };
        if queues.prds {
            self.preflight_source()?;
            let (prds, unreadable) = self.prd_candidates(&PrdRole::WORKING)?;
            candidates.extend(prds);
            problems.extend(unreadable);
        }
        self.sweep_failures(&candidates);
        self.record_reverts();
        self.engine.watch_merges();
        self.engine.share_spend();
        Ok((candidates, problems))
    }
}

/// One line of a report.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Entry {
    pub id: String,
    pub reason: String,
    /// What was done, in a word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<&'static str>,
}

impl Entry {
    fn new(id: &impl ToString, reason: &impl ToString) -> Self {
        Self { id: id.to_string(), reason: reason.to_string(), outcome: None }
    }

    fn done(id: &ItemId, outcome: &Outcome) -> Self {
        Self { outcome: Some(outcome.word()), ..Self::new(id, outcome) }
    }
}

impl From<&Problem> for Entry {
    fn from(problem: &Problem) -> Self {
        Self::new(&problem.name, &problem.error)
    }
}

/// How a step in a one-shot cycle went.
enum Tried {
    Done(Outcome),
    /// Someone else got there first.
    Lost(String),
    /// `spent` if an agent ran, which ends the cycle.
    Failed {
        error: Error,
        spent: bool,
    },
}

fn concerns_every_item(error: &Error) -> bool {
    error.kind == ErrorKind::RateLimited
        || matches!(failure::classify(error, false), Some(Fault::Machine | Fault::Fleet))
}

impl Engine {
    /// An error that would recur on every item ends the cycle.
    fn try_step(&self, survey: &Survey<'_>, facts: &Facts, step: &Step, force: bool) -> Result<Tried> {
        survey.check_machine(facts, step)?;
        let launches = self.launches.load(Ordering::Relaxed);
        let result = self.carry_out((&facts.id, &facts.subject), step, force);
        let spent = self.launches.load(Ordering::Relaxed) > launches;
        Ok(match result {
            Ok(outcome) if outcome.is_skipped() => Tried::Lost(outcome.to_string()),
            Ok(outcome) => Tried::Done(outcome),
            Err(error) if error.marker().is_some() && !spent => Tried::Lost(error.message),
            Err(error) if concerns_every_item(&error) => return Err(error),
            Err(error) => Tried::Failed { error, spent },
        })
    }

    /// Tells a person of a wait that no step of ours brought about, and that only they can end.
    fn flag(&self, survey: &Survey<'_>, judged: &mut Judged) {
        survey.keep_people_informed(judged);
        let Judged { facts, verdict: verdict @ Verdict::Wait(wait), .. } = &*judged else { return };
        let told_already = match wait {
            Wait::InReview(..) | Wait::Reverted { .. } | Wait::BlockerReverted(_) => true,
            Wait::Blocked(block) => block.cause != Cause::Unknown,
            _ => false,
        };
        let why = wording::explain(&facts.id, verdict, None, facts.now);
        if why.needs_person && !told_already {
            self.flag_once(why.verdict, facts.id.as_str(), &why.reason, why.next.as_deref());
        }
    }

    fn flag_problems(&self, problems: &[Problem]) {
        let passing = problems.iter().find(|problem| problem.error.is_transient());
        let about = |Problem { name, error }: &Problem| Error {
            message: wording::about(name, &error.message),
            ..error.clone()
        };
        // The caller reports the problems themselves.
        let _ = self.track(Topic::Queue, passing.map(about).map_or(Ok(()), Err));
        for problem in problems.iter().filter(|problem| !problem.error.is_transient()) {
            self.flag_once("unreadable", &problem.name, &problem.error.to_string(), None);
        }
    }

    fn flag_once(&self, event: &str, about: &str, reason: &str, next: Option<&str>) {
        self.notify_once(event, about, reason, next).unwrap_or_else(|error| self.warn(None, &error.to_string()));
    }
}
