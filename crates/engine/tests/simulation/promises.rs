//! The promises, checked at the moment of each act against what is true and no process can see.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use jiff::SignedDuration;
use shiftwork_core::config::DoneWhen;
use shiftwork_core::job::Job;
use shiftwork_core::ports::AgentRequest;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::pull::{Feedback, PullRequest, PullState};
use shiftwork_core::role::Role;
use shiftwork_core::rules::review::reply_tag;
use shiftwork_lease::{Event, Held, ItemId, Lease, LeaseId, Ledger, Oid, Phase, Subject, Update, refs};

use crate::agent::USD_PER_STEP;
use crate::colleagues::CHAT;
use crate::coverage::{rare, team, waiver};
use crate::git::{Commit, Edits};
use crate::landing::is_task_branch;
use crate::people::STRANGERS_WORDS;
use crate::tracker::{Entry, prd_id};
use crate::world::{DAY, POLL, Process, TTL, World};

/// Between a read and the act that rests on it, on a machine with no fault.
pub const MOMENT: Duration = Duration::from_secs(2);
/// The time in which a holder looks at its lease and its item at least once.
pub const ONE_LOOK: Duration = POLL.saturating_add(MOMENT);
/// How long a lease is left alone after it expires. Clocks that differ by less do no harm.
const GRACE: Duration = Duration::from_millis(TTL.as_millis() as u64 / 10);

pub struct Run {
    pub item: ItemId,
    pub job: Job,
    pub ended: Option<Duration>,
    prompt: String,
    name: (LeaseId, u32),
    allowance: Allowance,
    process: u32,
    usd: f64,
    started: Duration,
    report: CostReport,
}

/// Tells one allowance of runs on an item from the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Allowance {
    /// How often the item's lease ref had been created. A claim that was sent twice creates it again with the same id.
    life: u32,
    renewals_in_ledger: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum CostReport {
    Pending,
    /// The whole cost reached the remote at this time.
    Landed(Duration),
    /// The run's holder lost the lease first.
    Never,
}

/// How a process lost a lease that it held.
struct Loss {
    at: Duration,
    /// When the lease would have run out. That is after `at` if a wrong clock took it early.
    deadline: Duration,
    late_writes: u32,
}

#[derive(Default)]
pub struct Record {
    pub broken: Vec<String>,
    pub counts: BTreeMap<&'static str, u64>,
    pub runs: Vec<Run>,
    /// Pushes, vendor writes and runs.
    pub acts: u64,
    /// The vendor write that is being applied comes from a process that has lost its lease.
    pub write_is_late: bool,
    /// The notes, replies, tickets and pull requests that such writes made.
    late_posts: BTreeSet<(ItemId, String)>,
    /// The commits on which the checks passed and changed nothing.
    pub verified: BTreeSet<Oid>,
    published: Edits,
    /// The feedback that has a reply.
    pub answered: BTreeSet<String>,
    /// For each lease ref and process, its last commit that landed.
    last_writes: BTreeMap<(String, u32), Oid>,
    /// For each lease ref and process, the last time that it was taken from the process.
    losses: BTreeMap<(String, u32), Loss>,
    /// For each lease ref, the commits that have created it.
    claims: BTreeMap<String, Vec<Oid>>,
}

fn subject(id: &ItemId) -> Subject {
    if *id == prd_id() { Subject::operation("prd", id) } else { id.into() }
}

fn is_held(lease: &Lease) -> bool {
    lease.phase.is_held() && !lease.current_holder().is_some_and(|holder| holder.released)
}

impl Commit {
    pub fn is_held(&self) -> bool {
        self.lease.as_ref().is_some_and(is_held)
    }

    pub fn ledger(&self) -> Ledger {
        let file = self.files.iter().find(|(name, _)| name == "ledger.json");
        file.map(|(_, bytes)| serde_json::from_slice(bytes).unwrap()).unwrap_or_default()
    }
}

impl World {
    pub fn require(&mut self, holds: bool, promise: impl Display) {
        if !holds {
            self.log(format_args!("BROKEN {promise}"));
            self.record.broken.push(promise.to_string());
        }
    }

    pub fn lease_tip(&self, id: &ItemId) -> Option<&Commit> {
        self.remote.at(&subject(id).live_ref())
    }

    fn holds(&self, process: u32, subject: &Subject) -> bool {
        self.remote.at(&subject.live_ref()).is_some_and(|tip| tip.process == process && tip.is_held())
    }

    fn life(&self, id: &ItemId) -> u32 {
        self.record.claims.get(&subject(id).live_ref()).map_or(0, Vec::len) as u32
    }

    /// A push that has yet to land, or an operation lease that has yet to expire. No listing of items shows either.
    pub fn has_loose_ends(&self) -> bool {
        let mut operations = self.remote.refs.iter().filter(|(name, _)| name.starts_with(refs::OPS));
        let is_fresh = |tip: &Commit| tip.is_held() && self.now < tip.made + TTL * 5;
        self.remote.awaits_pushes() || operations.any(|(_, tip)| is_fresh(self.remote.commit(tip)))
    }

    /// Whether the process has had `time` without a fault in which to learn of what happened at `since`.
    pub fn could_know(&self, process: &Process, since: Duration, time: Duration) -> bool {
        since.max(self.machines[process.machine].troubled_until) + time < self.now
    }

    /// Whether the lease was taken early, and the process has neither reached its deadline nor had time to find out.
    fn is_deposed_unawares(&self, process: &Process, subject: &Subject) -> bool {
        let loss = self.record.losses.get(&(subject.live_ref(), process.id));
        loss.is_some_and(|loss| self.now < loss.deadline && !self.could_know(process, loss.at, ONE_LOOK))
    }

    /// Whether the lease under which it merges has been taken from the process.
    pub fn is_deposed_from_turn(&self, process: &Process) -> bool {
        let is_turn = |name: &str| name.starts_with(&format!("{}merge/", refs::OPS));
        self.record.losses.keys().any(|(name, loser)| *loser == process.id && is_turn(name))
    }

    pub fn check_push(&mut self, process: u32, changes: &[Update]) {
        let mut advanced = vec![];
        for Update { name, to, .. } in changes {
            self.record.acts += 1;
            let what = to.as_ref().map_or("delete", |to| &self.remote.commit(to).subject).to_owned();
            self.log(format_args!("p{process} PUSH {name} {what}"));
            if let Some(subject) = Subject::from_ref(name).filter(|subject| subject.live_ref() == *name) {
                if self.holds(process, &subject) {
                    advanced.push(subject.id().clone());
                }
                self.check_edits_are_followed(process, &subject, to.as_ref());
                self.check_lease_write(process, &subject, to.as_ref());
                self.record_lease_write(process, &subject, to.as_ref());
            }
        }
        for Update { name, to, .. } in changes.iter().filter(|update| update.name.starts_with(refs::HEADS)) {
            let is_verified = to.as_ref().is_none_or(|to| self.record.verified.contains(to));
            self.require(is_verified, format_args!("P9: {name} gets a commit that the checks did not pass"));
        }
        for name in changes.iter().map(|update| &update.name).filter(|name| Subject::from_ref(name).is_none()) {
            let is_own = |id: &ItemId| {
                [refs::head(&refs::task_branch(id)), refs::work(id)].contains(name)
                    || name.starts_with(&refs::saved(id, ""))
            };
            self.require(advanced.iter().any(is_own), format_args!("P2: {name} is pushed by one who does not hold it"));
        }
    }

    /// Work that an agent made is published only if it has had every edit that its holder could know of.
    fn check_edits_are_followed(&mut self, process: u32, subject: &Subject, to: Option<&Oid>) {
        let (Subject::Item(id), Some(to)) = (subject, to) else { return };
        let commit = self.remote.commit(to);
        let ledger = commit.ledger();
        let known = self.lease_tip(id).map_or(0, |tip| tip.ledger().entries().len());
        let mut new = ledger.entries().iter().skip(known);
        if !new.any(|entry| matches!(&entry.event, Event::Finished(finished) if !finished.heard.is_empty())) {
            return;
        }
        let made = commit.made;
        let troubled = self.machines[self.processes[&process].clone.machine].troubled_until;
        for (at, rule) in self.items[id].edits.clone().into_iter().filter(|(at, _)| troubled.max(*at) + MOMENT < made) {
            let runs: Vec<_> = self.record.runs.iter().filter(|run| run.item == *id && run.job.writes()).collect();
            let is_followed = runs.iter().any(|run| run.prompt.contains(&rule));
            if runs.iter().any(|run| run.started < at && run.ended > Some(at)) {
                self.count(team::FOLLOWED_EDIT);
            }
            self.require(is_followed, format_args!("P12: {id} is published without `{rule}`"));
        }
    }

    fn check_lease_write(&mut self, process: u32, subject: &Subject, to: Option<&Oid>) {
        let name = subject.live_ref();
        let Some(from) = self.remote.refs.get(&name).cloned() else { return };
        let old = self.remote.commit(&from);
        let is_takeover = old.is_held() && old.process != process;
        let Some(to) = to else {
            return self.require(!is_takeover, format_args!("P1: {name} is deleted under its holder"));
        };
        let new = self.remote.commit(to);
        let (Some(before), Some(after)) = (&old.lease, &new.lease) else { return };
        let keeps_history = new.parents.first() == Some(&from);
        let is_legal = after.phase == before.phase || before.phase.next().contains(&after.phase);
        let keeps_token = after.lease_token == before.lease_token;
        self.require(keeps_history, format_args!("P1: {name} loses its history"));
        self.require(is_legal, format_args!("P1: {name} takes a step that is not legal"));
        if is_takeover {
            self.require(!keeps_token, format_args!("P1: {name} is written by two processes with one token"));
            self.check_takeover(subject, &from, to);
        }
    }

    fn check_takeover(&mut self, subject: &Subject, from: &Oid, to: &Oid) {
        let name = subject.live_ref();
        let (old, new) = (self.remote.commit(from), self.remote.commit(to));
        let (holder, taker) = (&self.processes[&old.process], &self.processes[&new.process]);
        let deadline = old.made + TTL;
        // Only its own clone can tell that a holder has died.
        let is_known_dead = holder.dead && holder.clone == taker.clone;
        let is_orphan = holder.dead && subject.live_ref().starts_with(refs::OPS) && *subject.id() != prd_id();
        let lead = self.clock_lead(old, new);
        let loss = Loss { at: self.now, deadline, late_writes: 0 };
        self.record.losses.insert((name.clone(), old.process), loss);
        self.count("takeovers");
        if is_orphan {
            self.count(rare::ORPHANED_OPERATION);
        }
        if self.now < deadline && !is_known_dead {
            self.count(waiver::EARLY_TAKEOVER);
            let looks_expired = self.now + lead > deadline + GRACE;
            self.require(looks_expired, format_args!("P1: {name} is taken before its holder's deadline"));
        }
    }

    /// How much older than it was the lease commit `old` can have looked to the writer of `new`. That writer compares
    /// its clock with the holder's, or with its own at an earlier look.
    fn clock_lead(&self, old: &Commit, new: &Commit) -> Duration {
        let machine = &self.machines[self.processes[&new.process].clone.machine];
        let mut behind = old.at.duration_since(self.time_at(old.made));
        let mut lead = SignedDuration::ZERO;
        for skew in machine.skews_between(old.made, new.made) {
            behind = behind.min(skew);
            lead = lead.max(skew - behind);
        }
        lead.unsigned_abs()
    }

    fn record_lease_write(&mut self, process: u32, subject: &Subject, to: Option<&Oid>) {
        let name = subject.live_ref();
        // A process that takes its own expired lease again starts from the remote's ledger.
        let token = |commit: &Commit| commit.lease.as_ref().map(|lease| lease.lease_token.clone());
        let is_same_claim = to.is_none_or(|to| self.remote.at(&name).and_then(token) == token(self.remote.commit(to)));
        let report = if self.holds(process, subject) && is_same_claim {
            CostReport::Landed(self.now)
        } else {
            CostReport::Never
        };
        let made = to.map_or(self.now, |to| self.remote.commit(to).made);
        for run in self.record.runs.iter_mut().filter(|run| run.process == process && run.item == *subject.id()) {
            if run.report == CostReport::Pending && run.ended.is_some_and(|ended| ended <= made) {
                run.report = report;
            }
        }
        let Some(to) = to else { return };
        self.record.last_writes.insert((name.clone(), process), to.clone());
        if !self.remote.refs.contains_key(&name) {
            self.record_claim(subject, to);
        }
        let phase = |commit: &Commit| commit.lease.as_ref().map(|lease| lease.phase);
        let was_in_review = self.remote.at(&name).and_then(phase) == Some(Phase::AwaitingReview);
        if phase(self.remote.commit(to)) == Some(Phase::AwaitingReview) && !was_in_review {
            let entry = self.entry(subject.id());
            entry.requeued = false;
            entry.edited_before_delivery = false;
        }
    }

    fn record_claim(&mut self, subject: &Subject, claim: &Oid) {
        let claims = self.record.claims.entry(subject.live_ref()).or_default();
        let has_landed_before = claims.contains(claim);
        claims.push(claim.clone());
        if has_landed_before && self.remote.refs.contains_key(&subject.archive_ref()) {
            self.count(rare::CLAIM_AFTER_ARCHIVE);
        }
        if self.only_pushes_are_pending && self.remote.commit(claim).made + TTL < self.now {
            self.count(rare::CLAIM_AT_REST);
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
        let id = &request.item;
        self.record.acts += 1;
        self.count("agent runs");
        let last_write = self.record.last_writes.get(&(subject(id).live_ref(), process.id));
        let ledger = last_write.map(|oid| self.remote.commit(oid).ledger()).unwrap_or_default();
        let events = || ledger.entries().iter().map(|entry| &entry.event);
        let renewals_in_ledger = events().filter(|it| matches!(it, Event::Resumed { allowance: true, .. })).count();
        let run = Run {
            item: id.clone(),
            job: request.job,
            ended: None,
            prompt: request.prompt.clone(),
            name: (request.life.clone(), request.run),
            allowance: Allowance { life: self.life(id), renewals_in_ledger },
            process: process.id,
            usd: 0.0,
            started: self.now,
            report: CostReport::Pending,
        };
        let is_in_ledger = events().any(|event| matches!(event, Event::RunStarted { run, .. } if *run == request.run));
        self.require(is_in_ledger, format_args!("P6: a run of {id} is not in the remote's ledger"));
        self.require(!self.items[id].foreign, format_args!("P7: an agent gets {id}"));
        self.require(!request.prompt.contains(STRANGERS_WORDS), "P7: a stranger's words reach an agent");
        self.check_limits(process, &run);
        // A process that has lost the lease is stopped before its agent's first step, which `check_step` sees to.
        if self.holds(process.id, &subject(id)) {
            self.check_run_is_due(process, request);
        }
        self.record.runs.push(run);
        self.record.runs.len() - 1
    }

    fn check_limits(&mut self, process: &Process, run: &Run) {
        let id = &run.item;
        let limits = &self.config.limits;
        let earlier = || self.record.runs.iter().filter(|earlier| earlier.item == *id);
        let is_new = !earlier().any(|earlier| earlier.allowance.life == run.allowance.life && earlier.name == run.name);
        let used = earlier().filter(|earlier| earlier.allowance == run.allowance).count();
        let is_within_allowance = used < limits.runs_per_item as usize;
        let allowances: BTreeSet<_> = earlier().chain([run]).map(|run| run.allowance).collect();
        let is_granted = allowances.len() <= self.items[id].renewals as usize + 1;

        let day = |time: Duration| time.as_secs() / DAY.as_secs();
        let is_known = |run: &Run| matches!(run.report, CostReport::Landed(at) if self.could_know(process, at, MOMENT));
        let today = self.record.runs.iter().filter(|run| day(run.started) == day(self.now) && is_known(run));
        let is_within_day = today.map(|run| run.usd).sum::<f64>() < limits.usd_per_day;

        self.require(is_new, format_args!("P6: two runs of {id} share one entry in the ledger"));
        self.require(is_within_allowance, format_args!("P6: {id} has too many runs"));
        self.require(is_granted, format_args!("P6: {id} gets a new allowance that no person gave it"));
        self.require(is_within_day, "P6: a run starts although the day's money is spent");
    }

    fn check_run_is_due(&mut self, process: &Process, request: &AgentRequest) {
        let id = &request.item;
        let entry = &self.items[id];
        let own_files = self.machines[process.machine].disk.trees.get(id).map(|tree| &tree.files);
        let checkpoint = self.remote.at(&refs::work(id));
        // What came from a parent may have left with it.
        let is_kept = |edit: &&u32| !self.has_stacks() || self.is_edit_of(id, **edit);
        let lacks_checkpoint = checkpoint
            .is_some_and(|saved| own_files.is_none_or(|own| saved.tree.difference(own).any(|edit| is_kept(&edit))));
        let is_built_on = |blocker: &ItemId| self.has_stacks() && self.pulls_of(blocker).next().is_some();
        let is_unblocked = entry.blockers.iter().all(|it| self.is_finished(&self.items[it]) || is_built_on(it));
        let is_reopened = entry.reopened;
        let is_called_for = entry.requeued || entry.edited_before_delivery;
        let is_theirs =
            |it: &crate::colleagues::TheirPull| it.item == *id && self.could_know(process, it.opened, ONE_LOOK);
        let is_first = self.record.runs.iter().all(|run| run.item != *id);
        let is_duplicate = is_first && self.their_open_pulls().any(is_theirs);
        let is_repeat = request.job == Job::Implement && self.has_standing_pull(id);
        let is_stop_known = self.is_stop_known(process, id, ONE_LOOK);

        if request.job.writes() {
            self.require(!lacks_checkpoint, format_args!("P4: {id} goes on without its checkpoint"));
        }
        if is_repeat {
            self.count(waiver::REDONE);
            self.require(is_called_for, format_args!("P5: {id} is implemented again"));
        }
        self.require(!is_duplicate, format_args!("P12: an agent gets {id}, for which a colleague has a pull request"));
        self.require(!is_reopened, format_args!("P5: an agent gets {id}, which a late write reopened"));
        self.require(is_unblocked, format_args!("P7: an agent gets {id} before its blocker is ready for it"));
        self.require(!is_stop_known, format_args!("P7: an agent starts on {id}, which a person stopped"));
    }

    pub fn has_merge(&self, id: &ItemId) -> bool {
        self.pulls_of(id).any(|pull| self.has_landed(pull))
    }

    /// Whether its last pull request is open or merged. A merge into a parent counts while it may still reach the base.
    fn has_standing_pull(&self, id: &ItemId) -> bool {
        self.pulls_of(id).last().is_some_and(|pull| self.stands(pull))
    }

    fn stands(&self, pull: &PullRequest) -> bool {
        let mut earlier = self.pulls.iter().map(|it| &it.stored).filter(|it| it.number < pull.number);
        match pull.state {
            PullState::Merged if !self.has_landed(pull) => {
                let parent = earlier.rfind(|parent| parent.branch == pull.base);
                parent.is_none_or(|parent| !self.has_landed(parent) && self.stands(parent))
            }
            state => state != PullState::Closed,
        }
    }

    pub fn is_stop_known(&self, process: &Process, id: &ItemId, time: Duration) -> bool {
        self.items[id].stopped_at.is_some_and(|at| self.could_know(process, at, time))
    }

    pub fn check_step(&mut self, process: &Process, run: usize, usd: f64) {
        self.record.runs[run].usd = usd;
        let id = self.record.runs[run].item.clone();
        let subject = subject(&id);
        let last_write = self.remote.commit(&self.record.last_writes[&(subject.live_ref(), process.id)]);
        let phase = last_write.lease.as_ref().map(|lease| lease.phase);
        let is_working = matches!(phase, Some(Phase::Working | Phase::Responding));
        let may_work = self.holds(process.id, &subject) || self.is_deposed_unawares(process, &subject);
        let is_within_run = usd <= self.config.limits.usd_per_run + USD_PER_STEP;
        self.require(is_working, format_args!("P2: an agent works on {id} in the phase {phase:?}"));
        self.require(may_work, format_args!("P2: an agent works on {id} without the lease"));
        self.require(is_within_run, format_args!("P6: a run of {id} passes its limit"));
        let is_taken = self.items[&id].assigned_at.is_some_and(|at| self.could_know(process, at, ONE_LOOK));
        self.require(!is_taken, format_args!("P12: an agent goes on with {id}, which a colleague has taken"));
        if self.is_stop_known(process, &id, ONE_LOOK) {
            self.count(waiver::PRD_RUN_FINISHES);
            self.require(id == prd_id(), format_args!("P7: an agent goes on with {id}, which a person stopped"));
        }
    }

    pub fn check_write(&mut self, process: &Process, held: &Held, id: &ItemId) {
        self.require(!self.items[id].foreign, format_args!("P7: {id} is written to"));
        let subject = held.subject();
        self.record.write_is_late = !self.holds(process.id, subject);
        if !self.record.write_is_late {
            // A late one was begun before the fleet came to rest, and is judged below.
            self.record.acts += 1;
            return;
        }
        self.count("vendor writes that landed after their lease was lost");
        if self.is_deposed_unawares(process, subject) {
            return;
        }
        self.count(waiver::LATE_WRITE);
        let has_just_thawed = self.now < *process.life.frozen_until.lock() + MOMENT;
        let is_first = self.record.losses.get_mut(&(subject.live_ref(), process.id)).is_some_and(|loss| {
            loss.late_writes += 1;
            loss.late_writes == 1
        });
        self.require(has_just_thawed, format_args!("P2: {id} is written to without its lease"));
        self.require(is_first, format_args!("P2: {id} is written to again without its lease"));
    }

    /// Vendors have no compare-and-swap, so a late write and its successor's may both land, in either order. Each late
    /// write excuses one repeat, of the post that it made.
    fn require_once(&mut self, id: &ItemId, post: String, is_repeat: bool) {
        let key = (id.clone(), post);
        if is_repeat {
            let is_excused = self.record.write_is_late || self.record.late_posts.remove(&key);
            self.count(waiver::REPEATED_WRITE);
            self.require(is_excused, format_args!("P5: {id} gets {} twice", key.1));
        } else if self.record.write_is_late {
            self.record.late_posts.insert(key);
        }
    }

    pub fn check_note(&mut self, id: &ItemId, text: &str) {
        let fingerprint = |text: &str| text.rsplit_once("fingerprint=").unwrap().1.trim_end_matches('`').to_owned();
        let is_status = |text: &str| text.starts_with("[Shiftwork] Status:");
        let mut ours = self.items[id].history.comments.iter().filter(|comment| comment.author.is_us);
        if is_status(text) {
            let is_repeat = ours.any(|comment| is_status(&comment.body));
            return self.require_once(id, "a status comment".into(), is_repeat);
        }
        let last = ours.rfind(|comment| !is_status(&comment.body));
        let is_repeat = last.is_some_and(|last| fingerprint(&last.body) == fingerprint(text));
        self.require_once(id, format!("the note {}", fingerprint(text)), is_repeat);
    }

    pub fn check_reply(&mut self, id: &ItemId, pull: &PullRequest, to: Option<&Feedback>, text: &str) {
        let is_posted = pull.feedback.iter().any(|said| reply_tag(&said.body) == reply_tag(text));
        let Some(to) = to else {
            return self.require_once(id, format!("the reply {}", reply_tag(text).unwrap()), is_posted);
        };
        self.require(!CHAT.contains(&&*to.body), format_args!("P12: chat on #{} gets a round", pull.number));
        let is_answered = !self.record.answered.insert(to.id.clone());
        self.require_once(id, format!("a reply to {}", to.id), is_posted || is_answered);
    }

    /// Returns whether the pull request repeats another.
    pub fn check_pull(&mut self, id: &ItemId) -> bool {
        self.count("pull requests");
        // A person who merges a pull request into its parent, while it is being done again, leaves the new work none.
        let is_in_parent = |pull: &PullRequest| pull.state == PullState::Merged && is_task_branch(&pull.base);
        let is_overtaken = self.items[id].edited_before_delivery && self.pulls_of(id).last().is_some_and(is_in_parent);
        let is_repeat = self.has_standing_pull(id) && !self.items[id].requeued && !is_overtaken;
        self.require_once(id, "a pull request".into(), is_repeat);
        is_repeat
    }

    pub fn check_ticket(&mut self, title: &str) {
        self.count("tickets");
        let is_repeat = self.items.values().any(|entry| entry.item.title == title);
        self.require_once(&prd_id(), format!("the ticket {title}"), is_repeat);
    }

    /// A block of ours that crosses with a person's cannot be told from it.
    pub fn record_own_block(&mut self, process: &Process, id: &ItemId) {
        let is_persons_block = self.items[id].stopped_at.is_some() && self.items[id].item.role == Role::Blocked;
        if is_persons_block && !self.is_stop_known(process, id, MOMENT / 2) {
            self.count(waiver::CROSSED_BLOCKS);
            self.entry(id).stopped_at = None;
        }
    }

    /// `role` is about to be given to `id`, on the way to `goal`.
    pub fn check_role(&mut self, process: &Process, id: &ItemId, role: &Role, goal: &Role) {
        let is_parent = self.items[id].is_parent();
        let is_finished = if is_parent { self.are_children_finished(id) } else { self.is_merged(id) };
        let is_early = self.config.done_when == DoneWhen::PrOpen && self.pulls_of(id).next().is_some();
        let is_unreleased = self.merges_to_staging() && !is_parent && !self.is_released(id);
        self.require(*role != Role::Closed || !is_unreleased, format_args!("P7: {id} is closed short of production"));
        match role {
            Role::Closed => self.require(is_finished, format_args!("P7: {id} is closed with no merge")),
            Role::Done(_) => self.require(is_finished || is_early, format_args!("P7: {id} is done with no merge")),
            _ => {}
        }
        // A merge is a person's last word, so the close-out passes over a stop.
        let is_close_out = is_finished && matches!(goal, Role::Closed | Role::Done(_));
        if !is_close_out {
            self.check_not_stopped(process, id);
        }
    }

    fn are_children_finished(&self, id: &ItemId) -> bool {
        self.children_of(id).all(|child| self.is_finished(child))
    }

    fn is_finished(&self, entry: &Entry) -> bool {
        entry.was_dropped || entry.done_unattended || self.has_merge(&entry.item.id)
    }

    pub fn check_prd_role(&mut self, process: &Process, role: PrdRole) {
        if role == PrdRole::Shipped {
            let mut leaves = self.items.values().filter(|entry| entry.key.is_some() && !entry.is_parent());
            let is_finished = leaves.all(|leaf| self.is_finished(leaf) || self.has_twin(leaf));
            self.require(is_finished, "P7: the PRD is shipped before its tickets are merged");
        }
        self.check_not_stopped(process, &prd_id());
    }

    fn check_not_stopped(&mut self, process: &Process, id: &ItemId) {
        if self.items[id].stopped_at.is_some() {
            self.count(waiver::OVERWRITTEN_STOP);
            let is_known = self.is_stop_known(process, id, MOMENT);
            self.require(!is_known, format_args!("P7: {id} is moved although a person stopped it"));
        }
    }
}
