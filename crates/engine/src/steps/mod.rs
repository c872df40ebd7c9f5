//! Carrying out a verdict.

mod audit;
mod close_out;
mod promote;
mod repairs;
mod respond;
mod scope;
mod work;

use std::fmt;
use std::mem::discriminant;

use shiftwork_core::plan::Plan;
use shiftwork_core::ports::Worktree;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Environment, Hold, Start, Step, Verdict, failure};
use shiftwork_core::text::{one_line, plural};
use shiftwork_core::wording::{self, Explanation};
use shiftwork_core::{Marker, Result};
use shiftwork_lease::ledger::{Block, Usage};
use shiftwork_lease::{ClaimRequest, ItemId, LeaseError, PrNumber, Subject};

pub(crate) use close_out::record_landing;
pub(crate) use repairs::blocked_by_person;

use crate::claim::{ClaimOptions, LockedItem, Stop};
use crate::failures::step_of;
use crate::{Engine, Progress};

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Delivered {
        pr: PrNumber,
        url: Option<String>,
    },
    Responded(PrNumber),
    /// Whether the forge started its failed checks again.
    Reran {
        pr: PrNumber,
        started: bool,
    },
    /// So many of a parent's own criteria are left to build.
    Audited {
        unmet: usize,
    },
    StackShown(PrNumber),
    Merged(PrNumber),
    /// It is in the forge's merge queue.
    Enqueued(PrNumber),
    NotMerged(PrNumber, String),
    ClosedOut(PrNumber),
    Promoted(Environment),
    Blocked(Block),
    Archived,
    /// Nothing was done under the lease, so it is deleted and the last archive stands.
    Discarded,
    Parked,
    Noted,
    RolledUp(Role),
    Clarified {
        settled: bool,
    },
    /// The repositories that it was placed in.
    Placed(Vec<String>),
    /// All of the PRD's tickets, and how many of them are new.
    Ticketed {
        tickets: Vec<ItemId>,
        new: usize,
    },
    /// The PRD is blocked, for this reason.
    Questioned(String),
    Shipped,
    /// A dry run has made and checked a PRD's plan.
    Validated {
        report: String,
        plan: Plan,
        usage: Usage,
    },
    /// A limit or a pause stopped the work, which is saved and handed back.
    Held(Hold),
    /// Shiftwork was told to stop. The work is saved and handed back.
    Interrupted,
    /// A person stepped in, in this way. The work is saved.
    Overtaken(&'static str),
    /// The item changed before anything was done.
    Changed,
    /// Another pull request is being merged into the same base.
    NotItsTurn,
    /// A dry run: this is what would have been done.
    Foreseen(Explanation),
}

impl Outcome {
    /// The step was left for a later tick before anything was done.
    pub fn is_skipped(&self) -> bool {
        matches!(self, Self::Changed | Self::NotItsTurn)
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self::Delivered { .. } => "delivered",
            Self::Responded(_) => "responded",
            Self::Reran { .. } => "reran",
            Self::Audited { .. } => "audited",
            Self::StackShown(_) => "stack-shown",
            Self::Merged(_) => "merged",
            Self::Enqueued(_) => "enqueued",
            Self::NotMerged(..) => "not-merged",
            Self::ClosedOut(_) => "closed-out",
            Self::Promoted(_) => "promoted",
            Self::Blocked(_) => "blocked",
            Self::Archived => "archived",
            Self::Discarded => "discarded",
            Self::Parked => "parked",
            Self::Noted => "noted",
            Self::RolledUp(_) => "rolled-up",
            Self::Clarified { .. } => "clarified",
            Self::Placed(_) => "placed",
            Self::Ticketed { .. } => "ticketed",
            Self::Questioned(_) => "blocked",
            Self::Shipped => "shipped",
            Self::Validated { plan, .. } => {
                if plan.questions.is_empty() {
                    "pass"
                } else {
                    "fail"
                }
            }
            Self::Held(_) => "held",
            Self::Interrupted => "interrupted",
            Self::Overtaken(_) => "stopped",
            Self::Changed | Self::NotItsTurn => "skipped",
            Self::Foreseen(_) => "dry-run",
        }
    }

    pub fn marker(&self, id: &ItemId) -> Option<Marker> {
        let task = id.clone();
        Some(match self {
            Self::Delivered { pr, url } => Marker::TaskWorkComplete { task, pr: *pr, url: url.clone() },
            Self::Responded(pr) | Self::Reran { pr, started: true } => Marker::PrResponseComplete { pr: *pr, task },
            Self::ClosedOut(pr) => Marker::TaskCloseOutDone { task, pr: *pr },
            Self::Blocked(block) => Marker::TaskWorkBlocked { task, reason: block.reason.clone() },
            _ => return None,
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delivered { pr, url } => {
                write!(f, "pull request {} awaits review", url.clone().unwrap_or(format!("#{pr}")))
            }
            Self::Responded(pr) => write!(f, "pull request #{pr} is back in review"),
            Self::Reran { pr, started: true } => write!(f, "the failed checks of pull request #{pr} run again"),
            Self::Reran { pr, .. } => write!(f, "the failed checks of pull request #{pr} cannot be run again"),
            Self::Audited { unmet } => write!(f, "its audit found {} to close", plural(*unmet, "gap")),
            Self::StackShown(pr) => write!(f, "the description of pull request #{pr} lists its stack"),
            Self::Merged(pr) => write!(f, "pull request #{pr} is merged"),
            Self::Enqueued(pr) => write!(f, "pull request #{pr} is in the merge queue"),
            Self::NotMerged(pr, reason) => write!(f, "pull request #{pr} is not merged, because {reason}"),
            Self::ClosedOut(pr) => write!(f, "closed out, with pull request #{pr} merged"),
            Self::Promoted(to) => write!(f, "its change has reached {}, so it is {}", to.branch, to.role),
            Self::Blocked(block) => write!(f, "blocked: {}", one_line(&block.reason, 300)),
            Self::Archived => f.write_str("its work is saved and its lease archived"),
            Self::Discarded => f.write_str("its lease records no work, and is deleted"),
            Self::Parked => f.write_str("now waits for a person"),
            Self::Noted => f.write_str("still blocked, and its note is up to date"),
            Self::RolledUp(role) => write!(f, "is now {role}, like its children"),
            Self::Clarified { settled: true } => f.write_str("research settled its question"),
            Self::Clarified { settled: false } => f.write_str("research did not settle its question"),
            Self::Placed(repos) => write!(f, "placed in {}", repos.join(" and ")),
            Self::Ticketed { tickets, new } => {
                write!(f, "ticketed, with {} ({new} new)", plural(tickets.len(), "ticket"))
            }
            Self::Questioned(reason) => write!(f, "blocked: {}", one_line(reason, 300)),
            Self::Shipped => f.write_str("shipped, since all of its tickets are done"),
            Self::Validated { report, usage, .. } => {
                write!(f, "{report}\n\nNothing was written. The plan cost {}.", wording::usage(*usage))
            }
            Self::Held(hold) => f.write_str(&wording::hold_reason(hold)),
            Self::Interrupted => f.write_str("interrupted; its work is saved, and any machine can go on with it"),
            Self::Overtaken(why) => write!(f, "stopped, because {why}; its work is saved"),
            Self::Changed => f.write_str("it changed just now, and is left for the next tick"),
            Self::NotItsTurn => f.write_str("another merge is under way, so this one is left for the next tick"),
            Self::Foreseen(why) => write!(f, "would {}, because {}", why.verdict, why.reason),
        }
    }
}

impl Engine {
    /// The item's file lock, or the conflict with the worker here that has it.
    pub(crate) fn lock(&self, subject: &Subject) -> Result<Box<dyn Worktree>> {
        self.ports.workspace.lock(subject.id()).map_err(failure::of_machine)?.ok_or_else(|| {
            LeaseError::Conflict { subject: subject.clone(), owner: self.ports.leases.identity().owner.clone() }.into()
        })
    }

    /// Performs a step that a listing called for, provided that a direct read calls for it too.
    pub(crate) fn carry_out(&self, (id, subject): (&ItemId, &Subject), step: &Step, force: bool) -> Result<Outcome> {
        let result = self.lock(subject).and_then(|tree| {
            let mut survey = self.survey()?;
            survey.force = force;
            let judged = survey.judge(survey.read_subject(subject, true)?)?;
            match &judged.verdict {
                Verdict::Do(now) if discriminant(now) == discriminant(step) && now.job() == step.job() => {
                    LockedItem { survey: &survey, judged: &judged, tree: &*tree }.perform_and_follow_up(now)
                }
                _ => Ok(Outcome::Changed),
            }
        });
        self.report(Progress::Ended { id, result: &result });
        let is_lost = result.as_ref().map_or_else(|error| error.marker().is_some(), |it| *it == Outcome::Changed);
        if is_lost && step.start() == Some(Start::Ready) {
            self.note_lost_race();
        }
        self.track_step(subject, result)
    }

    pub(crate) fn track_step(&self, subject: &Subject, result: Result<Outcome>) -> Result<Outcome> {
        match result {
            // The step was not put to the test. Parking only tidies up after one that failed, which may fail again.
            Ok(Outcome::Held(_) | Outcome::Interrupted | Outcome::Parked) => result,
            Ok(ref outcome) if outcome.is_skipped() => result,
            _ => self.track(step_of(subject), result),
        }
    }
}

impl LockedItem<'_> {
    /// Performs `step`, and then what it has made due at once.
    pub(crate) fn perform_and_follow_up(&self, step: &Step) -> Result<Outcome> {
        let engine = self.engine();
        let outcome = self.perform(step)?;
        let resumes = matches!(
            outcome,
            Outcome::Clarified { settled: true }
                | Outcome::Placed(_)
                | Outcome::Audited { .. }
                | Outcome::Reran { started: false, .. }
        );
        if !(resumes || matches!(outcome, Outcome::Overtaken(_))) || engine.is_shutting_down() {
            return Ok(outcome);
        }
        let survey = engine.look()?;
        let Ok(candidate) = survey.read_subject(&self.judged.facts.subject, true) else { return Ok(outcome) };
        let judged = survey.judge(candidate)?;
        let locked = LockedItem { survey: &survey, judged: &judged, tree: self.tree };
        match &judged.verdict {
            Verdict::Do(next @ (Step::Withdraw | Step::Discard | Step::Park | Step::CloseOut(_))) if !resumes => {
                locked.perform(next).map(|_| outcome)
            }
            Verdict::Do(next @ (Step::Work { .. } | Step::Respond(_) | Step::Block(_)))
                if resumes && engine.hold_on(&survey, &judged.facts, next)?.is_none() =>
            {
                engine.report(Progress::Stage { id: &judged.facts.id, text: &outcome.to_string() });
                survey.check_machine(&judged.facts, next)?;
                locked.perform_and_follow_up(next)
            }
            _ => Ok(outcome),
        }
    }

    pub(crate) fn perform(&self, step: &Step) -> Result<Outcome> {
        let engine = self.engine();
        let facts = &self.judged.facts;
        let why = wording::explain_step(&facts.id, step, facts.now);
        if engine.settings.dry_run && !(engine.settings.plan_in_dry_run && matches!(step, Step::Plan { .. })) {
            return Ok(Outcome::Foreseen(why));
        }
        self.survey.preflight()?;
        facts.prd.as_ref().map_or(Ok(()), |_| self.survey.preflight_source())?;
        step.job().map_or(Ok(()), |job| engine.ports.agent.preflight(engine.agent_for(facts, job).as_deref(), job))?;
        if matches!(step, Step::Work { .. } | Step::Respond(_)) {
            self.tree.preflight().map_err(failure::of_machine)?;
            self.survey.check_branch(facts)?;
        }
        let text = format!("{}: {}", why.verdict, one_line(&why.reason, 200));
        let announce = || engine.report(Progress::Stage { id: &facts.id, text: &text });
        // A merge may wait for its turn through many ticks.
        if !matches!(step, Step::Land(_)) {
            announce();
        }
        match step {
            Step::Work { start, .. } => self.work(*start, step.job()),
            Step::Scope { start, .. } => self.scope(*start, step.job()),
            Step::Respond(respond) => self.respond(respond, step.job()),
            Step::ShowStack(_) => self.show_stack(),
            Step::Land(_) => self.land_by_rule(announce),
            Step::Rerun(_) => self.rerun(),
            Step::Retarget(_) => self.retarget(),
            Step::Audit { start, role } => self.audit(*start, role),
            Step::Plan { start, job } => self.plan(*start, *job),
            Step::Ship => self.ship(),
            Step::CloseOut(_) => self.close_out(),
            Step::Promote(to) => self.promote(to),
            Step::Withdraw | Step::Discard => self.withdraw(*step == Step::Discard),
            Step::Block(block) => {
                let phase = facts.phase_to_hold();
                self.hold(ClaimOptions::new(ClaimRequest::new(phase)), |_| Err(Stop::Block(block.clone())))
            }
            Step::Park if facts.prd.is_some() => self.park_prd(),
            Step::Park => self.park(),
            Step::Clarify => self.clarify(),
            Step::Note(draft) if facts.prd.is_some() => self.refresh_prd_note(draft),
            Step::Note(draft) => self.note(draft),
            Step::RollUp { role, note } => engine.roll_up(facts, role, note.as_deref()),
        }
    }
}
