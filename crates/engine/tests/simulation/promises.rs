//! The promises, checked at the moment of each act against what is true and no process can see.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use shiftwork_core::job::Job;
use shiftwork_core::ports::AgentRequest;
use shiftwork_core::pull::{Feedback, PullRequest, PullState};
use shiftwork_core::role::Role;
use shiftwork_core::rules::review::reply_tag;
use shiftwork_lease::{Event, Held, ItemId, Lease, LeaseId, Ledger, Phase, Subject, Update, refs};

use crate::agent::USD_PER_STEP;
use crate::git::{Commit, Edits};
use crate::people::STRANGERS_WORDS;
use crate::tracker::prd_id;
use crate::world::{DAY, POLL, Process, TTL, World};

/// Between a read and the act that rests on it, on a machine with no fault.
const MOMENT: Duration = Duration::from_secs(2);

pub struct Run {
    item: ItemId,
    name: (LeaseId, u32),
    job: Job,
    process: u32,
    usd: f64,
    started: Duration,
    pub ended: Option<Duration>,
    /// When its whole cost reached the remote.
    reported: Option<Duration>,
}

#[derive(Default)]
pub struct Record {
    pub broken: Vec<String>,
    pub counts: BTreeMap<&'static str, u64>,
    pub runs: Vec<Run>,
    /// Pushes, vendor writes and runs.
    pub acts: u64,
    /// Some clock has been off by more than a lease's grace.
    pub skewed: bool,
    pub dead: BTreeSet<u32>,
    published: Edits,
    answered: BTreeSet<String>,
    /// For each lease ref and process, its last commit that landed.
    last_writes: BTreeMap<(String, u32), shiftwork_lease::Oid>,
    /// For each lease ref, how many runs there had been when it was last created. A claim that was sent twice can
    /// create it again after its archive, with the same id.
    runs_before: BTreeMap<String, usize>,
}

fn subject(id: &ItemId) -> Subject {
    if *id == prd_id() { Subject::operation("prd", id) } else { id.into() }
}

fn is_held(lease: &Lease) -> bool {
    lease.phase.is_held() && !lease.current_holder().is_some_and(|holder| holder.released)
}

impl World {
    pub fn require(&mut self, holds: bool, promise: impl Display) {
        if !holds {
            self.log(format_args!("BROKEN {promise}"));
            self.record.broken.push(promise.to_string());
        }
    }

    fn holds(&self, process: u32, subject: &Subject) -> bool {
        let tip = self.remote.at(&subject.live_ref());
        tip.is_some_and(|tip| tip.process == process && tip.lease.as_ref().is_some_and(is_held))
    }

    /// A push that has yet to land, or an operation lease that has yet to expire. No listing of items shows either.
    pub fn has_loose_ends(&self) -> bool {
        let mut operations = self.remote.refs.iter().filter(|(name, _)| name.starts_with(refs::OPS));
        let is_fresh = |tip: &Commit| tip.lease.as_ref().is_some_and(is_held) && self.now < tip.made + TTL * 5;
        self.remote.awaits_pushes() || operations.any(|(_, tip)| is_fresh(self.remote.commit(tip)))
    }

    /// Whether the process has had `time` without a fault in which to learn of what happened at `since`.
    fn could_know(&self, process: &Process, since: Duration, time: Duration) -> bool {
        since.max(self.machines[process.machine].troubled_until) + time < self.now
    }

    pub fn check_push(&mut self, process: u32, changes: &[Update]) {
        let mut advanced = vec![];
        for Update { name, to, .. } in changes {
            self.record.acts += 1;
            let what = to.as_ref().map_or("delete", |to| &self.remote.commit(to).subject).to_owned();
            self.log(format_args!("p{process} PUSH {name} {what}"));
            if let Some(subject) = Subject::from_ref(name).filter(|subject| subject.live_ref() == *name) {
                let (old, new) = (self.remote.at(name), to.as_ref().map(|to| self.remote.commit(to)));
                let fault = self.fault_in(process, old, new);
                if old.is_none() {
                    self.record.runs_before.insert(name.clone(), self.record.runs.len());
                }
                let (stolen, made) = (what.contains("steal"), new.map_or(self.now, |new| new.made));
                self.require(fault.is_none(), format_args!("P1: {name} {}", fault.unwrap_or_default()));
                let held = self.holds(process, &subject);
                advanced.extend(held.then(|| subject.id().clone()));
                self.record.last_writes.extend(to.clone().map(|to| ((name.clone(), process), to)));
                for run in self.record.runs.iter_mut().filter(|run| (run.process, &run.item) == (process, subject.id()))
                {
                    // What a run cost after its holder's last write is never known.
                    run.reported = run
                        .reported
                        .or(run.ended.filter(|ended| *ended <= made).map(|_| if held { self.now } else { DAY * 1000 }));
                }
                if stolen {
                    self.count("takeovers");
                }
            }
        }
        for name in changes.iter().map(|update| &update.name).filter(|name| Subject::from_ref(name).is_none()) {
            let is_own = |id: &ItemId| {
                [refs::head(&refs::task_branch(id)), refs::work(id)].contains(name)
                    || name.starts_with(&refs::saved(id, ""))
            };
            self.require(advanced.iter().any(is_own), format_args!("P2: {name} is pushed by one who does not hold it"));
        }
    }

    fn fault_in(&self, process: u32, old: Option<&Commit>, new: Option<&Commit>) -> Option<&'static str> {
        let (old, before) = old.and_then(|old| Some((old, old.lease.as_ref()?)))?;
        let Some((new, after)) = new.and_then(|new| Some((new, new.lease.as_ref()?))) else {
            return (is_held(before) && old.process != process).then_some("is deleted under its holder");
        };
        let in_time = self.now < old.made + TTL && !self.record.dead.contains(&old.process) && !self.record.skewed;
        if !new.parents.first().is_some_and(|parent| std::ptr::eq(self.remote.commit(parent), old)) {
            Some("loses its history")
        } else if after.phase != before.phase && !before.phase.next().contains(&after.phase) {
            Some("takes a step that is not legal")
        } else if is_held(before) && old.process != process && after.lease_token == before.lease_token {
            Some("is written by two processes with one token")
        } else {
            (is_held(before) && old.process != process && in_time).then_some("is taken before its holder's deadline")
        }
    }

    pub fn check_remote_keeps_work(&mut self) {
        let present = self.remote.edits();
        self.require(self.record.published.is_subset(&present), "P3: work that was on the remote is gone");
        self.record.published = present;
    }

    pub fn check_deletion(&mut self, id: &ItemId, files: &Edits) {
        self.require(files.is_subset(&self.record.published), format_args!("P3: unsaved work on {id} is deleted"));
    }

    /// Returns the run's place in the record.
    pub fn check_start(&mut self, process: &Process, request: &AgentRequest) -> usize {
        let (id, limits, name) = (&request.item, self.config.limits.clone(), (request.life.clone(), request.run));
        self.record.acts += 1;
        self.count("agent runs");
        let last = self.record.last_writes.get(&(subject(id).live_ref(), process.id));
        let ledger = last.and_then(|oid| self.remote.commit(oid).files.iter().find(|(file, _)| file == "ledger.json"));
        let ledger: Ledger = ledger.map(|(_, bytes)| serde_json::from_slice(bytes).unwrap()).unwrap_or_default();
        let written =
            ledger.entries().iter().any(|entry| matches!(entry.event, Event::RunStarted { run, .. } if run == name.1));
        let earlier = self.record.runs_before.get(&subject(id).live_ref()).copied().unwrap_or_default();
        let new = !self.record.runs[earlier..].iter().any(|run| run.name == name);
        self.require(written && new, format_args!("P6: a run of {id} is not in the remote's ledger"));

        let (entry, runs) = (&self.items[id], &self.record.runs);
        let allowed = limits.runs_per_item * (entry.renewals + 1);
        let within_item = runs.iter().filter(|run| run.item == *id).count() < allowed as usize;
        let today =
            runs.iter().filter(|run| run.started.as_secs() / DAY.as_secs() == self.now.as_secs() / DAY.as_secs());
        let known = today.filter(|run| run.reported.is_some_and(|at| self.could_know(process, at, MOMENT)));
        let within_day = known.map(|run| run.usd).sum::<f64>() < limits.usd_per_day;
        let (wanted, holder) = (!entry.foreign, self.holds(process.id, &subject(id)));
        let again = request.job == Job::Implement && !entry.meddled && self.pulls_of(id).next().is_some();
        let own = self.machines[process.machine].disk.trees.get(id).map(|tree| &tree.files);
        let forgets =
            self.remote.at(&refs::work(id)).is_some_and(|saved| own.is_none_or(|own| !saved.tree.is_subset(own)));
        self.require(
            !(holder && request.job.writes() && forgets),
            format_args!("P4: {id} goes on without its checkpoint"),
        );
        self.require(!(holder && again), format_args!("P5: {id} is implemented again"));
        self.require(within_item, format_args!("P6: {id} has too many runs"));
        self.require(within_day, "P6: a run starts although the day's money is spent");
        self.require(wanted, format_args!("P7: an agent gets {id}"));
        self.require(!request.prompt.contains(STRANGERS_WORDS), "P7: a stranger's words reach an agent");
        let (item, job, process, started) = (id.clone(), request.job, process.id, self.now);
        self.record.runs.push(Run { item, name, job, process, usd: 0.0, started, ended: None, reported: None });
        self.record.runs.len() - 1
    }

    pub fn check_step(&mut self, process: &Process, run: usize, usd: f64) {
        self.record.runs[run].usd = usd;
        let id = self.record.runs[run].item.clone();
        let last = self.remote.commit(&self.record.last_writes[&(subject(&id).live_ref(), process.id)]);
        let excused = self.record.skewed && self.now < last.made + TTL;
        let working =
            last.lease.as_ref().is_some_and(|lease| matches!(lease.phase, Phase::Working | Phase::Responding));
        self.require(
            working && (excused || self.holds(process.id, &subject(&id))),
            format_args!("P2: an agent works on {id} without the lease"),
        );
        self.require(
            usd <= self.config.limits.usd_per_run + USD_PER_STEP,
            format_args!("P6: a run of {id} passes its limit"),
        );
        // The jobs on a PRD are left to finish, and so is research on an item that was blocked and is blocked again.
        let researched = self.record.runs[run].job == Job::Clarify && self.items[&id].item.role == Role::Blocked;
        let stopped = self.items[&id].stopped_at.map(|at| at.max(self.record.runs[run].started));
        let ignored =
            self.items[&id].prd.is_none() && stopped.is_some_and(|at| self.could_know(process, at, POLL + MOMENT));
        self.require(!ignored || researched, format_args!("P7: an agent goes on with {id}, which a person stopped"));
    }

    pub fn check_write(&mut self, process: &Process, held: Option<&Held>, id: &ItemId) {
        self.record.acts += 1;
        self.require(!self.items[id].foreign, format_args!("P7: {id} is written to"));
        if !self.holds(process.id, &held.map_or_else(|| subject(id), |held| held.subject().clone())) {
            let excused = self.record.skewed || !self.could_know(process, Duration::ZERO, MOMENT);
            self.require(excused, format_args!("P2: {id} is written to without its lease"));
            self.entry(id).written_late = true;
            self.count("vendor writes that landed after their lease was lost");
        }
    }

    /// Vendors have no compare-and-swap, so a write that was held up until after a takeover may be made twice.
    fn require_once(&mut self, id: &ItemId, twice: bool, what: &str) {
        if twice && self.items[id].written_late {
            self.count("of those, repeated writes");
        } else {
            self.require(!twice, format_args!("P5: {id} gets {what} twice"));
        }
    }

    pub fn check_note(&mut self, id: &ItemId, text: &str) {
        let print = |text: &str| text.rsplit_once("fingerprint=").map(|(_, print)| print.to_owned());
        let last = self.items[id].history.comments.iter().rfind(|comment| comment.author.is_us);
        self.require_once(id, last.is_some_and(|last| print(&last.body) == print(text)), "a note");
    }

    pub fn check_reply(&mut self, id: &ItemId, pull: &PullRequest, to: Option<&Feedback>, text: &str) {
        let posted = pull.feedback.iter().any(|said| reply_tag(&said.body) == reply_tag(text));
        let answered = to.is_some_and(|to| !self.record.answered.insert(to.id.clone())) && !self.items[id].meddled;
        self.require_once(id, posted || answered, "a reply");
    }

    pub fn check_pull(&mut self, id: &ItemId) {
        self.count("pull requests");
        self.require_once(id, !self.items[id].meddled && self.pulls_of(id).next().is_some(), "a pull request");
    }

    pub fn check_ticket(&mut self, title: &str) {
        self.count("tickets");
        self.require_once(&prd_id(), self.items.values().any(|entry| entry.item.title == title), "a ticket");
    }

    /// A block of ours that crosses with a person's cannot be told from it.
    pub fn note_own_block(&mut self, process: &Process, id: &ItemId) {
        let crossed = self.items[id].stopped_at.is_some_and(|at| !self.could_know(process, at, MOMENT / 2));
        self.entry(id).stopped_at.take_if(|_| crossed);
    }

    pub fn check_role(&mut self, process: &Process, id: &ItemId, role: &Role) {
        let entry = &self.items[id];
        let finishes = matches!(role, Role::Closed | Role::Done(_));
        let earned =
            entry.item.kind.as_deref() == Some("Epic") || self.pulls_of(id).any(|pull| pull.state == PullState::Merged);
        let overrules = !finishes && entry.stopped_at.is_some_and(|at| self.could_know(process, at, MOMENT));
        self.require(!finishes || earned, format_args!("P7: {id} is finished with no merge"));
        self.require(!overrules, format_args!("P7: {id} is moved although a person stopped it"));
    }
}
