pub mod gc;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, Subcommand};
use jiff::Timestamp;
use serde_json::{Value, json};
use shiftwork_core::config::Span;
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Error, Marker, Result};
use shiftwork_engine::observe;
use shiftwork_git::Repo;
use shiftwork_lease::{Claim, Held, LeaseError, LeaseToken, Leases, Phase, PrNumber, Record, RefStore, Subject, refs};

use super::argument;
use crate::context::Context;
use crate::project::Project;
use crate::ui::{Output, view};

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
                hand.acquire(&subject, Claim { pr: args.pr, ..by_hand(phase.unwrap_or(Phase::Claimed)) })
            }
            Verb::Reacquire(args) => {
                let (subject, phase) = hand.target(&args)?;
                let record = hand.live(&subject)?;
                let usual = match record.lease.phase {
                    Phase::AwaitingReview => Phase::Responding,
                    Phase::Blocked => Phase::Working,
                    held => held,
                };
                let claim = Claim { pr: args.pr, ..by_hand(phase.unwrap_or(usual)) };
                record.check_entry(&hand.observe(&record), claim.phase)?;
                hand.write(&subject, ("Reacquired", "reacquire"), || hand.take(&record, claim).map(drop))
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
            Verb::Release { which, restore: true } => {
                let subject = hand.subject(&which)?;
                match hand.leases.get(&subject) {
                    Err(LeaseError::Damaged { .. }) => {
                        hand.write(&subject, ("Restored", "restore"), || Ok(hand.leases.restore(&subject)?))
                    }
                    other => {
                        Err(other.err().map_or_else(|| Error::failed(format!("{subject} is not damaged")), Error::from))
                    }
                }
            }
        }
    }
}

fn by_hand(phase: Phase) -> Claim {
    Claim { by_hand: true, ..Claim::new(phase) }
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
        let lone =
            args.which.item.as_ref().and_then(|word| word.parse().ok()).filter(|_| args.to.or(args.phase).is_none());
        match (lone, self.project.repo.current_item()) {
            (Some(phase), Some(id)) => Ok((Subject::Item(id), Some(phase))),
            _ => Ok((self.subject(&args.which)?, args.to.or(args.phase))),
        }
    }

    fn observe(&self, record: &Record) -> shiftwork_lease::Observation {
        observe(record, false, &self.leases, &*self.project.workspace, Timestamp::now())
    }

    fn live(&self, subject: &Subject) -> Result<Arc<Record>> {
        Ok(self.leases.get(subject)?.ok_or_else(|| LeaseError::Missing { subject: subject.clone() })?)
    }

    /// The token stays in the clone, so that it is never passed in arguments or the environment.
    fn token_file(&self, subject: &Subject) -> PathBuf {
        self.project.repo.state_dir().join("tokens").join(fingerprint([subject.live_ref().to_lowercase()]))
    }

    fn remember(&self, held: Held) -> Result<Held> {
        Repo::write_file(&self.token_file(held.subject()), held.lease().lease_token.as_str().as_bytes()).map(|()| held)
    }

    fn resume(&self, record: &Record) -> Result<Held, LeaseError> {
        self.leases
            .resume(record, &LeaseToken::new(fs::read_to_string(self.token_file(&record.subject)).unwrap_or_default()))
    }

    fn take(&self, record: &Record, claim: Claim) -> Result<Held> {
        let held = self.leases.reacquire(record, &self.observe(record), claim)?;
        if record.lease.phase.is_held() {
            self.context
                .ui
                .say(&Marker::Stolen { subject: record.subject.clone(), from: record.lease.owner.clone() }.to_string());
        }
        self.remember(held)
    }

    fn acquire(&self, subject: &Subject, claim: Claim) -> Result<Output> {
        if let Some(record) = self.leases.get(subject)? {
            return Err(
                LeaseError::Conflict { subject: record.subject.clone(), owner: record.lease.owner.clone() }.into()
            );
        } else if !claim.phase.is_held() {
            return Err(Error::misconfigured(format!("a lease cannot begin as {}", claim.phase))
                .hint("Acquire it, then use `lease transition`."));
        }
        self.write(subject, ("Acquired", "acquire"), || self.remember(self.leases.acquire(subject, claim)?).map(drop))
    }

    fn as_holder(
        &self,
        subject: &Subject,
        verbs: (&str, &str),
        action: impl FnOnce(&Held) -> Result<(), LeaseError>,
    ) -> Result<Output> {
        let held = self.resume(&*self.live(subject)?)?;
        self.write(subject, verbs, || Ok(action(&held)?))
    }

    fn archive(&self, subject: &Subject) -> Result<Output> {
        if self.leases.get(subject)?.is_none() && self.leases.archived(subject)?.is_some() {
            return self.write(subject, ("Already archived", "leave"), || Ok(()));
        }
        let record = self.live(subject)?;
        let own = self.resume(&record).ok();
        if own.is_none() {
            record.check_entry(&self.observe(&record), Phase::Closing)?;
        }
        self.write(subject, ("Archived", "archive"), || {
            let held = own.map_or_else(|| self.take(&record, by_hand(Phase::Closing)), Ok)?;
            if held.lease().phase != Phase::Closing {
                held.transition(Phase::Closing, None, &[])?;
            }
            Ok(held.archive(&[])?)
        })
    }

    fn write(
        &self,
        subject: &Subject,
        (done, verb): (&str, &str),
        action: impl FnOnce() -> Result<()>,
    ) -> Result<Output> {
        if self.context.dry_run {
            return Ok(Output::new(
                format!("Would {verb} {subject}"),
                json!({"ref": subject.live_ref(), "dry_run": true}),
            ));
        }
        action()?;
        let (record, state) = self.latest(subject)?;
        Ok(Output::new(format!("{done} {subject}: {}, {state}", record.lease.phase), self.describe(&record)))
    }

    fn latest(&self, subject: &Subject) -> Result<(Arc<Record>, String)> {
        let archive = if self.leases.get(subject)?.is_none() { self.leases.archived(subject)? } else { None };
        match archive {
            Some(record) => Ok((record, format!("archived in {}", self.archive_place(subject)))),
            None => self.live(subject).map(|record| (record.clone(), self.standing(&record))),
        }
    }

    fn archive_place(&self, subject: &Subject) -> String {
        let name = subject.archive_ref();
        self.project.store.folds().fold_of(&name).map_or(name, String::from)
    }

    fn standing(&self, record: &Record) -> String {
        view::standing(&record.lease, record.lease.standing(&self.observe(record)), Timestamp::now())
    }

    fn describe(&self, record: &Record) -> Value {
        let archived = record.lease.archived_at.is_some();
        let mut json = json!(record.lease);
        json["ref"] = json!(if archived { self.archive_place(&record.subject) } else { record.subject.live_ref() });
        json["commit"] = json!(record.tip);
        json["standing"] =
            if archived { json!("archived") } else { json!(record.lease.standing(&self.observe(record)).word()) };
        json
    }

    fn list(&self) -> Result<Output> {
        let (mut rows, mut leases, mut errors) = (vec![], vec![], vec![]);
        for (subject, reading) in
            [self.leases.list(refs::TASKS, Timestamp::MIN)?, self.leases.list(refs::OPS, Timestamp::MIN)?].concat()
        {
            match reading.map_err(Error::from) {
                Ok(record) => {
                    let pr = record.lease.pr_number.map(|pr| format!("#{pr}")).unwrap_or_default();
                    rows.push([subject.live_ref(), record.lease.phase.to_string(), pr, self.standing(&record)]);
                    leases.push(self.describe(&record));
                }
                Err(error) => {
                    self.context.ui.warn(&error.to_string());
                    errors.push(json!({"id": subject.id(), "reason": error.to_string()}));
                }
            }
        }
        let text = if rows.is_empty() {
            "There is no lease.".into()
        } else {
            view::table(["REF", "PHASE", "PR", "STANDING"], rows)
        };
        Ok(Output::new(text, json!({"leases": leases, "errors": errors})))
    }

    fn show(&self, subject: &Subject) -> Result<Output> {
        let (record, state) = self.latest(subject)?;
        let mut json = self.describe(&record);
        json["ledger"] = json!(record.ledger);
        Ok(Output::new(format!("{subject}: {state}\n{:#}\n{:#}", json!(record.lease), json["ledger"]), json))
    }

    fn log(&self, subject: &Subject) -> Result<Output> {
        let (mut rows, mut changes) = (vec![], vec![]);
        for revision in self.leases.history(subject)? {
            let (commit, lease) = (revision.commit, revision.record.ok().map(|record| record.lease.clone()));
            let action = commit.subject.split(':').next().unwrap_or_default();
            let (phase, owner) =
                lease.map_or(("unreadable".into(), String::new()), |lease| (lease.phase.to_string(), lease.owner));
            changes
                .push(json!({"commit": commit.oid, "at": commit.at, "action": action, "phase": phase, "owner": owner}));
            rows.push([view::local_time(commit.at), commit.oid.short().into(), action.into(), phase, owner]);
        }
        Ok(Output::new(view::table(["WHEN", "COMMIT", "ACTION", "PHASE", "OWNER"], rows), json!({"history": changes})))
    }
}
