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
    verb: Verb,
    /// How long a lease that you take lasts without a heartbeat
    #[arg(long, global = true, value_name = "DURATION")]
    ttl: Option<Span>,
}

#[derive(Subcommand)]
enum Verb {
    /// List the live leases
    List,
    /// Show a lease and its ledger, or its archive
    Show(Which),
    /// Show every change of a lease
    Log(Which),
    /// Create a lease, which then expires by time alone
    Acquire(Move),
    /// Take a parked lease into a next phase, or take over an expired one
    Reacquire(Move),
    /// Renew a lease that this clone took by hand
    Heartbeat(Which),
    /// Move a lease that this clone took by hand to a next phase
    Transition(Move),
    /// Move a lease to the archive
    Archive(Which),
    /// Hand back a lease that this clone took by hand
    Release {
        #[command(flatten)]
        which: Which,
        /// Put the last readable version of a damaged lease back
        #[arg(long)]
        restore: bool,
    },
    /// Fold old archives and reviews into one ref of each kind, so that pushes stay fast
    Gc(gc::Gc),
}

#[derive(Args)]
struct Which {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
    /// Name an operation lease, refs/sdlc/ops/<NAME>/<ITEM>
    #[arg(long, value_name = "NAME")]
    op: Option<String>,
}

#[derive(Args)]
struct Move {
    #[command(flatten)]
    which: Which,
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
struct Hand<'a> {
    context: &'a Context,
    project: Project<'a>,
    leases: Leases,
}

impl Lease {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = Project::open(context, argument("lease.ttl", self.ttl))?;
        project.store.sync()?;
        let hand = Hand { context, leases: project.leases(), project };
        match self.verb {
            Verb::List => hand.list(),
            Verb::Gc(gc) => gc.run(context, &hand.project.store),
            Verb::Show(which) => hand.show(&hand.subject(&which)?),
            Verb::Log(which) => hand.log(&hand.subject(&which)?),
            Verb::Acquire(args) => {
                let (subject, phase) = hand.target(&args)?;
                hand.acquire(&subject, phase.unwrap_or(Phase::Claimed), args.pr)
            }
            Verb::Reacquire(args) => {
                let (subject, phase) = hand.target(&args)?;
                hand.reacquire(&subject, phase, args.pr)
            }
            Verb::Heartbeat(which) => {
                hand.as_holder(&hand.subject(&which)?, ("Renewed", "renew"), |held| held.heartbeat(&[]))
            }
            Verb::Transition(args) => {
                let (subject, phase) = hand.target(&args)?;
                let phase = phase.ok_or_else(|| {
                    Error::misconfigured("no phase is named").hint("Name one, as in `lease transition T-1 working`.")
                })?;
                hand.as_holder(&subject, ("Moved", "move"), |held| held.transition(phase, args.pr, &[]))
            }
            Verb::Archive(which) => hand.archive(&hand.subject(&which)?),
            Verb::Release { which, restore: false } => {
                hand.as_holder(&hand.subject(&which)?, ("Handed back", "hand back"), |held| held.hand_back(&[]))
            }
            Verb::Release { which, restore: true } => hand.restore(&hand.subject(&which)?),
        }
    }
}

impl Hand<'_> {
    fn subject(&self, which: &Which) -> Result<Subject> {
        match (&which.op, &which.item) {
            (Some(name), Some(key)) => {
                Ok(Subject::operation(name, &key.parse().map_err(|error| Error::misconfigured(format!("{error}")))?))
            }
            (_, item) => Ok(Subject::Item(self.project.item(item.as_deref())?)),
        }
    }

    /// Inside a worktree, a lone word that names a phase is the phase.
    fn target(&self, args: &Move) -> Result<(Subject, Option<Phase>)> {
        let stated = args.to.or(args.phase);
        if stated.is_none()
            && let Some(phase) = args.which.item.as_ref().and_then(|word| word.parse().ok())
            && let Some(id) = self.project.repo.current_item()
        {
            return Ok((Subject::Item(id), Some(phase)));
        }
        Ok((self.subject(&args.which)?, stated))
    }

    fn observe(&self, record: &Record) -> Observation {
        observe(record, false, &self.leases, &*self.project.workspace, Timestamp::now())
    }

    fn live(&self, subject: &Subject) -> Result<Arc<Record>> {
        Ok(self.leases.get(subject)?.ok_or_else(|| LeaseError::Missing { subject: subject.clone() })?)
    }
}
