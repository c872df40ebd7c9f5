pub mod gc;
mod read;
mod write;

use std::sync::Arc;

use clap::{Args, Subcommand};
use jiff::Timestamp;
use shiftwork_core::config::Span;
use shiftwork_core::{Error, Result};
use shiftwork_engine::observe;
use shiftwork_lease::{LeaseError, Leases, Observation, Phase, PrNumber, Record, RefStore, Subject};

use super::argument;
use crate::context::Context;
use crate::project::Project;
use crate::ui::Output;

#[derive(Args)]
pub struct Lease {
    #[command(subcommand)]
    action: Action,
    /// How long a lease that you take lasts without a heartbeat
    #[arg(long, global = true, value_name = "DURATION")]
    ttl: Option<Span>,
}

#[derive(Subcommand)]
enum Action {
    /// List the live leases
    List,
    /// Show a lease and its ledger, or its archive
    Show(SubjectArgs),
    /// Show every change of a lease
    Log(SubjectArgs),
    /// Create a lease, which then expires by time alone
    Acquire(PhaseArgs),
    /// Take a parked lease into a next phase, or take over an expired one
    Reacquire(PhaseArgs),
    /// Renew a lease that this clone took by hand
    Heartbeat(SubjectArgs),
    /// Move a lease that this clone took by hand to a next phase
    Transition(PhaseArgs),
    /// Move a lease to the archive
    Archive(SubjectArgs),
    /// Hand back a lease that this clone took by hand
    Release {
        #[command(flatten)]
        subject_args: SubjectArgs,
        /// Put the last readable version of a damaged lease back
        #[arg(long)]
        restore: bool,
    },
    /// Fold old archives and reviews into one ref of each kind, so that pushes stay fast
    Gc(gc::Gc),
}

#[derive(Args)]
struct SubjectArgs {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
    /// Name an operation lease, refs/sdlc/ops/<NAME>/<ITEM>
    #[arg(long, value_name = "NAME")]
    op: Option<String>,
}

#[derive(Args)]
struct PhaseArgs {
    #[command(flatten)]
    subject_args: SubjectArgs,
    /// claimed, working, awaiting-review, responding, blocked or closing
    #[arg(value_name = "PHASE")]
    to: Option<Phase>,
    /// The same as <PHASE>
    #[arg(long, conflicts_with = "to")]
    phase: Option<Phase>,
    /// The pull request to bind
    #[arg(long, value_name = "N")]
    pr: Option<PrNumber>,
}

/// The leases, as a person reads and moves them.
struct LeaseCommands<'a> {
    context: &'a Context,
    project: Project<'a>,
    leases: Leases,
}

impl Lease {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = Project::open(context, argument("lease.ttl", self.ttl))?;
        project.store.sync()?;
        let commands = LeaseCommands { context, leases: project.leases(), project };
        match self.action {
            Action::List => commands.list(),
            Action::Gc(gc) => gc.run(context, &commands.project.store),
            Action::Show(subject_args) => commands.show(&commands.subject(&subject_args)?),
            Action::Log(subject_args) => commands.log(&commands.subject(&subject_args)?),
            Action::Acquire(args) => {
                let (subject, phase) = commands.target(&args)?;
                commands.acquire(&subject, phase.unwrap_or(Phase::Claimed), args.pr)
            }
            Action::Reacquire(args) => {
                let (subject, phase) = commands.target(&args)?;
                commands.reacquire(&subject, phase, args.pr)
            }
            Action::Heartbeat(subject_args) => {
                commands.as_holder(&commands.subject(&subject_args)?, ("Renewed", "renew"), |held| held.heartbeat(&[]))
            }
            Action::Transition(args) => {
                let (subject, phase) = commands.target(&args)?;
                let phase = phase.ok_or_else(|| {
                    Error::misconfigured("no phase is named").hint("Name one, as in `lease transition T-1 working`.")
                })?;
                commands.as_holder(&subject, ("Moved", "move"), |held| held.transition(phase, args.pr, &[]))
            }
            Action::Archive(subject_args) => commands.archive(&commands.subject(&subject_args)?),
            Action::Release { subject_args, restore: false } => {
                commands.as_holder(&commands.subject(&subject_args)?, ("Handed back", "hand back"), |held| {
                    held.hand_back(&[])
                })
            }
            Action::Release { subject_args, restore: true } => commands.restore(&commands.subject(&subject_args)?),
        }
    }
}

impl LeaseCommands<'_> {
    fn subject(&self, subject_args: &SubjectArgs) -> Result<Subject> {
        match (&subject_args.op, &subject_args.item) {
            (Some(name), Some(key)) => {
                Ok(Subject::operation(name, &key.parse().map_err(|error| Error::misconfigured(format!("{error}")))?))
            }
            (_, item) => Ok(Subject::Item(self.project.item(item.as_deref())?)),
        }
    }

    /// Inside a worktree, a lone word that names a phase is the phase.
    fn target(&self, args: &PhaseArgs) -> Result<(Subject, Option<Phase>)> {
        let stated = args.to.or(args.phase);
        if stated.is_none()
            && let Some(phase) = args.subject_args.item.as_ref().and_then(|word| word.parse().ok())
            && let Some(id) = self.project.repo.current_item()
        {
            return Ok((Subject::Item(id), Some(phase)));
        }
        Ok((self.subject(&args.subject_args)?, stated))
    }

    fn observe(&self, record: &Record) -> Observation {
        observe(record, false, &self.leases, &*self.project.workspace, Timestamp::now())
    }

    fn live(&self, subject: &Subject) -> Result<Arc<Record>> {
        Ok(self.leases.get(subject)?.ok_or_else(|| LeaseError::Missing { subject: subject.clone() })?)
    }
}
