//! The workers as commands: each does one step on one item, or says why it is not its to do.

use std::time::Duration;

use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::rules::review::{self, Assessment};
use shiftwork_core::rules::{Facts, Fleet, Hold, Policy, Step, Verdict, Wait, decide};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Error, Marker, Result, wording};
use shiftwork_lease::footer::Footer;
use shiftwork_lease::ledger::{Block, Cause};
use shiftwork_lease::{ItemId, Lease, LeaseError, Phase, PrNumber, Subject};

use crate::claim::LockedItem;
use crate::survey::Judged;
use crate::survey::Survey;
use crate::{Engine, Outcome};

/// How often an item may change between the verdict and the claim.
const TRIES: u32 = 3;

#[derive(Debug, Clone, PartialEq)]
pub struct Worked {
    pub id: ItemId,
    /// `None` if there was nothing to do.
    pub outcome: Option<Outcome>,
    /// `None` in a dry run.
    pub marker: Option<Marker>,
}

/// What a worker makes of a verdict.
enum Choice {
    Perform(Step),
    Answer(Marker),
}

fn conflict(lease: &Lease) -> Error {
    LeaseError::Conflict { subject: Subject::from(&lease.task_id), owner: lease.owner.clone() }.into()
}

fn wrong_phase(lease: &Lease, wanted: Phase) -> Error {
    LeaseError::PhaseMismatch { subject: Subject::from(&lease.task_id), phase: lease.phase, wanted: wanted.to_string() }
        .into()
}

fn declined(judged: &Judged) -> Choice {
    let Judged { facts, verdict, .. } = judged;
    let why = wording::explain(&facts.id, verdict, None, facts.now);
    Choice::Answer(Marker::TaskWorkBlocked { task: facts.id.clone(), reason: why.reason })
}

impl Engine {
    /// A person who names an item is not bound by `limits.jobs`, and may have it done again here.
    pub(crate) fn hold_on(&self, survey: &Survey<'_>, facts: &Facts, step: &Step) -> Result<Option<Hold>> {
        Ok(Fleet { busy: None, kept_elsewhere: Default::default(), ..self.fleet()? }.holds(
            facts,
            step,
            &survey.policy(),
        ))
    }

    pub fn task_work(&self, id: &ItemId) -> Result<Worked> {
        self.worker(id, |_, judged| match (&judged.verdict, judged.record.as_ref().map(|record| &record.lease)) {
            (Verdict::Wait(Wait::Running { .. }), Some(lease)) => Err(conflict(lease)),
            (Verdict::Do(step @ (Step::Work { .. } | Step::Scope { .. } | Step::Audit { .. })), _) => {
                Ok(Choice::Perform(step.clone()))
            }
            (_, Some(lease)) if matches!(lease.phase, Phase::AwaitingReview | Phase::Responding | Phase::Closing) => {
                Err(conflict(lease))
            }
            (Verdict::Do(Step::Respond(_) | Step::CloseOut(_)), Some(lease)) => Err(wrong_phase(lease, Phase::Working)),
            (Verdict::Do(step @ Step::Block(_)), _) => Ok(Choice::Perform(step.clone())),
            _ => Ok(declined(judged)),
        })
    }

    pub fn pr_check(&self, number: PrNumber) -> Result<(PullRequest, Assessment)> {
        let survey = self.look()?;
        let pull = self.pull(number)?;
        let task = Footer::find(&pull.body).map(|footer| footer.task);
        let record = task.as_ref().map(|task| self.ports.leases.get(&task.into())).transpose()?.flatten();
        let summary = record.as_ref().map(|record| LedgerSummary::of(&record.ledger)).unwrap_or_default();
        // `pr-respond` would answer the requests too.
        let policy = Policy { answers_requests: true, ..survey.policy() };
        let Some(task) = task.filter(|_| record.is_some_and(|record| record.lease.pr_number == Some(number))) else {
            let state = review::assess(&pull, &summary, &policy);
            return Ok((pull, state));
        };
        let mut facts = survey.read(&task, false)?.facts;
        survey.complete(&mut facts, Some(pull.clone()))?;
        let pull = facts.pull().ok().flatten().cloned().unwrap_or(pull);
        let state = survey.apply(&mut facts, |facts, _| review::assess_item(facts, &policy, &pull))?;
        Ok((pull, state))
    }

    pub fn pr_respond(&self, number: PrNumber) -> Result<Worked> {
        self.ports.store.sync()?;
        let pull = self.pull(number)?;
        let footer = Footer::find(&pull.body).ok_or_else(|| {
            Error::not_mine(
                Marker::LeaseFooterMissing { pr: number },
                format!("pull request {number} has no lease footer"),
            )
            .hint("Shiftwork answers only pull requests that it opened or adopted. If this is one, `shiftwork retry` with its item puts the footer back.")
        })?;
        let subject = Subject::from(&footer.task);
        let missing = || Error::from(LeaseError::Missing { subject: subject.clone() });
        self.ports.leases.get(&subject)?.ok_or_else(missing)?;
        self.worker(&footer.task, |locked, judged| {
            let lease = &judged.record.as_ref().ok_or_else(missing)?.lease;
            let task = judged.facts.id.clone();
            let bound = review::check_binding(&pull, &footer, lease);
            if lease.pr_number.is_some() || lease.lease_id != footer.lease {
                bound.clone()?;
            }
            match &judged.verdict {
                Verdict::Wait(Wait::Running { .. }) => Err(conflict(lease)),
                _ if bound.is_err() => Err(wrong_phase(lease, Phase::Responding)),
                Verdict::Do(Step::CloseOut(_)) => Err(wrong_phase(lease, Phase::Responding)
                    .hint(format!("It is merged: run `{}`.", wording::command("task-close-out", &task)))),
                _ if lease.phase != Phase::Blocked && judged.facts.branch.is_none() && !locked.tree.exists() => {
                    Err(locked.worktree_missing())
                }
                Verdict::Do(step @ (Step::Respond(_) | Step::Rerun(_) | Step::Retarget(_) | Step::Block(_))) => {
                    Ok(Choice::Perform(step.clone()))
                }
                Verdict::Do(Step::Land(_) | Step::ShowStack(_))
                | Verdict::Wait(
                    Wait::InReview(..)
                    | Wait::Queued(_)
                    | Wait::ActionRequired(..)
                    | Wait::ToLand(..)
                    | Wait::NotMerged(..),
                ) => {
                    let complete = Choice::Answer(Marker::PrResponseComplete { pr: number, task });
                    Ok(locked.without_waiting()?.map_or(complete, Choice::Perform))
                }
                Verdict::Wait(Wait::Settling(_) | Wait::Checks(_)) => {
                    Ok(locked.without_waiting()?.map_or_else(|| declined(judged), Choice::Perform))
                }
                _ if lease.phase == Phase::AwaitingReview => Ok(declined(judged)),
                verdict => {
                    let why = wording::explain(&task, verdict, None, judged.facts.now);
                    Err(Error {
                        message: format!("{task} is {}: {}", lease.phase, why.reason),
                        ..wrong_phase(lease, Phase::Responding)
                    })
                }
            }
        })
    }

    pub fn task_close_out(&self, id: &ItemId) -> Result<Worked> {
        self.worker(id, |locked, judged| {
            let task = judged.facts.id.clone();
            let lease = judged.record.as_ref().map(|record| &record.lease);
            let archived = if lease.is_none() { self.ports.leases.archived(&Subject::from(&task))? } else { None };
            let finished = archived.and_then(|record| LedgerSummary::of(&record.ledger).closed_by);
            match (&judged.verdict, lease, finished) {
                (Verdict::Do(step @ Step::CloseOut(_)), ..) => Ok(Choice::Perform(step.clone())),
                (Verdict::Wait(Wait::Blocked(Block { cause: Cause::CloseOut, .. })), ..)
                    if let Some(Some(pull)) = &judged.facts.pull =>
                {
                    Ok(Choice::Perform(Step::CloseOut(pull.number)))
                }
                (Verdict::Wait(Wait::Running { .. }), Some(lease), _) if locked.is_merged()? => Err(conflict(lease)),
                (_, _, Some(pr)) if !judged.facts.role(self.ports.tracker.capabilities()).is_working() => {
                    Ok(Choice::Answer(Marker::TaskCloseOutDone { task, pr }))
                }
                _ => Err(Error::not_mine(
                    Marker::NoMergedPr { task: task.clone() },
                    format!("{task} has no merged pull request"),
                )
                .hint(format!("`{}` says where it stands.", wording::command("why", &task)))),
            }
        })
    }

    pub(crate) fn pull(&self, number: PrNumber) -> Result<PullRequest> {
        self.ports.forge.snapshot(number)?.ok_or_else(|| {
            Error::not_found(format!("there is no pull request {number}"))
                .hint("`shiftwork status` lists those that await review.")
        })
    }

    fn worker(&self, id: &ItemId, choose: impl Fn(&LockedItem<'_>, &Judged) -> Result<Choice>) -> Result<Worked> {
        let id = &self.look()?.read(id, false)?.facts.id;
        let tree = self.lock(&id.into())?;
        for attempt in 0..TRIES {
            let survey = if attempt == 0 { self.survey()? } else { self.look()? };
            let judged = survey.judge(survey.read(id, true)?)?;
            let locked = LockedItem { survey: &survey, judged: &judged, tree: &*tree };
            let step = match choose(&locked, &judged)? {
                Choice::Perform(step) => step,
                Choice::Answer(marker) => return Ok(Worked { id: id.clone(), outcome: None, marker: Some(marker) }),
            };
            let subject = &judged.facts.subject;
            survey.sweep_failures(&[]);
            self.share_spend();
            let outcome = match self.hold_on(&survey, &judged.facts, &step)? {
                Some(hold) => Outcome::Held(hold),
                None => {
                    if !self.settings.dry_run {
                        survey.preflight()?;
                    }
                    survey.check_machine(&judged.facts, &step)?;
                    let result = locked.perform_and_follow_up(&step);
                    // Whoever ran the command sees its error. If it began nothing, nobody else need.
                    let began = result.is_ok() || self.tip(&subject.live_ref()).is_some();
                    if began { self.track_step(subject, result) } else { result }?
                }
            };
            let marker = match &outcome {
                Outcome::Changed => continue,
                Outcome::Foreseen(_) => None,
                Outcome::Interrupted => {
                    return Err(Error::failed(format!("{id}: {outcome}")).hint("Run the command again to go on."));
                }
                _ => outcome
                    .marker(id)
                    .or(Some(Marker::TaskWorkBlocked { task: id.clone(), reason: outcome.to_string() })),
            };
            return Ok(Worked { id: id.clone(), outcome: Some(outcome), marker });
        }
        Err(LeaseError::Conflict { subject: id.into(), owner: "unknown".into() }.into())
    }
}

impl LockedItem<'_> {
    fn is_merged(&self) -> Result<bool> {
        let mut facts = self.judged.facts.clone();
        self.survey.apply(&mut facts, |facts, _| Ok(facts.pull()?.is_some_and(|pull| pull.state == PullState::Merged)))
    }

    /// The step that would be due if the pull request had gone quiet. Whoever runs the command need not wait for that,
    /// and has decided that its open requests are to be answered.
    fn without_waiting(&self) -> Result<Option<Step>> {
        self.survey.apply(&mut self.judged.facts.clone(), |facts, policy| {
            match decide(
                facts,
                &Policy { quiet: Duration::ZERO, can_rerun: false, answers_requests: true, by_hand: true, ..*policy },
            ) {
                Verdict::Need(fact) => Err(fact),
                Verdict::Do(step) => Ok(Some(step)),
                Verdict::Wait(_) => Ok(None),
            }
        })
    }
}
