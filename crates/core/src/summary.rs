//! What an item's ledger adds up to.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use shiftwork_lease::evidence::{Credit, Evidence, FlaggedPath, Review};
use shiftwork_lease::ledger::{
    Activity, Block, Cause, Description, Entry, Finished, Landed, Merge, NotMerged, Parent, Part, Refusal, Revert,
    RunOutcome, Ticket, Usage,
};
use shiftwork_lease::{CloneId, Event, Ledger, Oid, PrNumber};

use crate::item::Item;
use crate::job::Job;
use crate::rules::instructions;
use crate::rules::limits::{Day, Spend};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Run {
    pub number: u32,
    pub job: String,
    pub agent: String,
    pub model: Option<String>,
    pub owner: String,
    #[serde(skip)]
    pub clone: CloneId,
    pub started: Timestamp,
    /// When its usage was last reported.
    pub reported: Timestamp,
    pub usage: Usage,
    /// `None` while it runs, and if its worker died.
    pub outcome: Option<RunOutcome>,
    pub summary: String,
}

impl Run {
    pub fn credit(&self) -> Credit {
        Credit { agent: self.agent.clone(), model: self.model.clone() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    pub plan: String,
    /// Names the item's text that it was made for.
    pub text: String,
    /// `None` until a person has answered.
    pub decision: Option<Decision>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    GoAhead,
    PlanAgain,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Answer {
    pub question: Option<String>,
    pub by: String,
    pub text: String,
    pub researched: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Note {
    pub fingerprint: String,
    pub text: String,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SavedPlan {
    pub inputs: String,
    pub plan: serde_json::Value,
    /// Nothing has come of it yet, and it is not outdated.
    pub current: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reran {
    pub head: Oid,
    pub started: Vec<String>,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct StackRecord {
    /// Until its pull request has moved to its real base.
    pub parent: Option<Parent>,
    /// Commits of the work, each with where its own change begins from there on. Empty if it was never stacked.
    pub forks: Vec<(Oid, Oid)>,
    pub shown: String,
    pub closed_children: Vec<PrNumber>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct MergeRecord {
    /// The merge that the forge was last asked for, unless it is known not to have made it.
    pub merge: Option<(Timestamp, Box<Merge>)>,
    /// The tries since the last push or `retry`, oldest first.
    pub refused: Vec<NotMerged>,
    /// When it was last brought up to date in order to land, and the ids of the approvals that it had then.
    pub turn: Option<(Timestamp, Vec<String>)>,
}

/// What counts against the item's limits. It starts again when a person frees the item.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Allowance {
    first_run: u32,
    pub failures_in_a_row: u32,
    /// The agent that has a last attempt after those failures.
    pub escalated_to: Option<String>,
    pub rounds: u32,
    pub bot_rounds: u32,
    /// The keys of the review rounds that were tried.
    pub attempted: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct LedgerSummary {
    /// Runs for which no agent was needed are left out.
    pub runs: Vec<Run>,
    pub next_run: u32,
    pub allowance: Allowance,
    pub last_failure: Option<String>,
    /// Since when each of its steps has ended in an error, with nothing gained.
    pub failing_since: Option<Timestamp>,
    /// The block that nothing has lifted yet.
    pub block: Option<(Timestamp, Block)>,
    /// An answer came after that block.
    pub answered: Option<Answer>,
    /// A `retry` came after that block.
    pub retried: bool,
    /// The next run must not build on what earlier ones did.
    pub start_afresh: bool,
    /// The version of the item that the ledger has taken account of.
    pub revision: Option<String>,
    /// Names the text of that version. See [`instructions::text_id`].
    text: Option<String>,
    /// When work last started on text that had passed the trust gate.
    pub approved_at: Option<Timestamp>,
    pub answers: Vec<Answer>,
    /// Work that needs no more than to be delivered.
    pub finished: Option<Finished>,
    pub handled: BTreeSet<String>,
    /// The feedback whose threads Shiftwork has resolved.
    pub resolved: BTreeSet<String>,
    pub reran: Option<Reran>,
    /// The reviewer's last word, with the name of the diff and the text that it was on.
    pub review: Option<(String, Review)>,
    /// Of the last commit that Shiftwork pushed or looked at.
    pub evidence: Option<Box<Evidence>>,
    /// What the agent has been asked about or has explained, with its reason.
    pub flagged: BTreeMap<FlaggedPath, Option<String>>,
    /// It has been asked since the last delivery.
    pub was_asked_for_reasons: bool,
    /// The answer to a run whose work waits for a green base, with the name of what was asked.
    pub parked_answer: Option<(String, serde_json::Value)>,
    pub proposal: Option<Proposal>,
    pub note: Option<Note>,
    /// The merged pull request that ended this life of the item.
    pub closed_by: Option<PrNumber>,
    pub plan: Option<SavedPlan>,
    /// What the audit of that plan found, once there was one.
    pub gaps: Option<Vec<serde_json::Value>>,
    pub tickets: Vec<Ticket>,
    /// A block that the tracker may not show yet.
    pub blocking: Option<Block>,
    /// Who was assigned when work last began.
    pub assignees: Vec<String>,
    /// The last commit that Shiftwork pushed.
    pub pushed: Option<Oid>,
    /// The commits of the base that the work has been built on since that push, each with the base's name.
    pub built_on: Vec<(String, Oid)>,
    /// What the work does as a whole, published or not.
    pub described: Option<String>,
    /// What Shiftwork last gave the pull request as its title and description.
    pub presented: Option<Description>,
    /// What the item was called when its work was last pushed.
    pub item_title: Option<String>,
    /// Its pull request was closed without a merge, and no other has been opened.
    pub rejected: bool,
    /// What its holder was last seen running, unless something has happened since.
    pub activity: Option<Activity>,
    /// What the sandbox has refused since a person last freed the item.
    pub refusals: Vec<Refusal>,
    pub done_early: Option<String>,
    pub placement: Option<Vec<Part>>,
    pub queued_by: Option<String>,
    /// The instructions that the published work was made with. Empty if the ledger does not say.
    pub heard: BTreeSet<String>,
    /// The ids of what people said with `tell`, as far as an agent has had it.
    pub told: BTreeSet<String>,
    /// When its pull request was last handed to the reviewers with something new to look at.
    pub delivered_at: Option<Timestamp>,
    pub adopted_from: Option<String>,
    /// Other people's pull requests that do not hold it back.
    pub overruled_pulls: Vec<PrNumber>,
    /// Reverts of its blockers that do not hold it back.
    pub overruled_reverts: Vec<Oid>,
    pub landed: Option<Landed>,
    /// The last `done` role that it got after its close-out.
    pub promoted_to: Option<String>,
    pub reverted: Option<Revert>,
    pub stack: StackRecord,
    pub merging: MergeRecord,
    /// When Shiftwork last pushed to its branch.
    pub pushed_at: Option<Timestamp>,
    /// The ledger holds more than a claim writes.
    pub beyond_claim: bool,
    taken: Option<(u32, CloneId)>,
    first_relevant_run: u32,
    carried: Vec<(Timestamp, Spend)>,
}

impl LedgerSummary {
    pub fn of(ledger: &Ledger) -> Self {
        let mut summary = Self { next_run: 1, ..Self::default() };
        ledger.entries().iter().cloned().for_each(|entry| summary.apply(entry));
        summary
    }

    pub fn apply(&mut self, Entry { at, event }: Entry) {
        if matches!(event, Event::Blocked(_) | Event::Resumed { .. } | Event::Retried { .. } | Event::Answered { .. }) {
            self.blocking = None;
        }
        self.beyond_claim |= !matches!(
            event,
            Event::Resumed { .. }
                | Event::Queued { .. }
                | Event::Adopted { .. }
                | Event::RunStarted { .. }
                | Event::BuiltOn { .. }
                | Event::Stacked(_)
                | Event::Forked { .. }
                | Event::Busy(_)
                | Event::Refused { .. }
                | Event::StepFailed { .. }
        );
        let is_progress = match &event {
            Event::RunEnded { outcome, .. } => matches!(outcome, RunOutcome::Done | RunOutcome::Asked),
            Event::Finished(_) | Event::Delivered { .. } | Event::Blocked(_) | Event::Ticket(_) => true,
            _ => false,
        };
        if is_progress {
            self.failing_since = None;
        }
        self.activity = None;
        match event {
            Event::StepFailed { .. } => self.failing_since = self.failing_since.or(Some(at)),
            Event::Busy(activity) => self.activity = Some(activity),
            Event::Refused { refusals } => self.refusals.extend(refusals),
            Event::BuiltOn { base, commit } => self.built_on.push((base, commit)),
            Event::Stacked(parent) => self.stack.parent = Some(parent),
            Event::Unstacked => self.stack.parent = None,
            Event::Forked { commit, fork } => self.stack.forks.push((commit, fork)),
            Event::StackShown { text } => self.stack.shown = text,
            Event::ClosedChildren { pulls } => self.stack.closed_children.extend(pulls),
            Event::NextToLand { approvals } => self.merging.turn = Some((at, approvals)),
            Event::Merging(merge) => self.merging.merge = Some((at, merge)),
            Event::MergeAbandoned => self.merging.merge = None,
            Event::Enqueued { key } => {
                let head = self.merging.merge.iter().map(|(_, merge)| merge.head.clone()).next();
                let reason = crate::wording::LEFT_THE_QUEUE.into();
                self.merging.refused.extend(head.map(|head| NotMerged { key, head, reason, fails_with: None }));
            }
            Event::NotMerged(refusal) => self.merging.refused.push(refusal),
            Event::Described { text } => self.described = Some(text),
            Event::Blocking(block) => self.blocking = Some(block),
            Event::RunStarted { run, job, agent, model, owner, clone } => {
                self.next_run = self.next_run.max(run.saturating_add(1));
                let (usage, summary) = Default::default();
                self.runs.push(Run {
                    number: run,
                    job,
                    agent,
                    model,
                    owner,
                    clone,
                    started: at,
                    reported: at,
                    usage,
                    outcome: None,
                    summary,
                });
            }
            Event::RunModel { run, model } => self.update_run(run, |run| run.model = Some(model)),
            Event::Escalated { to } => self.allowance.escalated_to = Some(to),
            Event::Proposed { plan, text } => self.proposal = Some(Proposal { plan, text, decision: None }),
            Event::ProposalDeclined => {
                self.proposal.iter_mut().for_each(|proposal| proposal.decision = Some(Decision::PlanAgain))
            }
            Event::ProposalAnswered => {
                self.proposal.iter_mut().for_each(|proposal| proposal.decision = Some(Decision::GoAhead))
            }
            Event::Flagged { flagged, reason } => {
                self.was_asked_for_reasons |= reason.is_none();
                self.flagged.extend(flagged.into_iter().map(|at| (at, reason.clone())));
            }
            Event::AwaitsBase { key, answer } => self.parked_answer = Some((key, answer)),
            Event::RunSpent { run, usage } => self.update_run(run, |run| (run.usage, run.reported) = (usage, at)),
            Event::RunEnded { run, outcome: RunOutcome::Unused, .. } => self.runs.retain(|known| known.number != run),
            Event::RunEnded { run, outcome, usage, summary } => {
                self.update_run(run, |run| {
                    (run.usage, run.reported, run.outcome, run.summary) = (usage, at, Some(outcome), summary)
                });
                self.start_afresh = false;
                if self.writing_runs().next_back().is_some_and(|last| last.number == run) {
                    self.parked_answer = None;
                }
            }
            Event::AttemptFailed { reason, .. } => {
                self.allowance.failures_in_a_row += 1;
                self.last_failure = Some(reason);
                self.parked_answer = None;
            }
            Event::Finished(finished) => {
                if let Some(round) = &finished.round
                    && self.allowance.attempted.insert(round.key.clone())
                {
                    self.allowance.rounds += 1;
                    self.allowance.bot_rounds += u32::from(round.bots_only);
                }
                let resolving = finished.round.iter().filter(|round| round.resolves).flat_map(|round| &round.replies);
                self.resolved.extend(resolving.flat_map(|reply| reply.to.clone()));
                self.built_on.drain(..self.built_on.len().saturating_sub(1));
                self.item_title = finished.item_title.clone();
                if self.pushed.as_ref() != Some(&finished.head) {
                    self.pushed_at = Some(at);
                    self.merging.refused.clear();
                }
                self.pushed = Some(finished.head.clone());
                if !finished.heard.is_empty() {
                    self.heard = finished.heard.iter().cloned().collect();
                }
                self.evidence = finished.evidence.clone().or(self.evidence.take());
                self.parked_answer = None;
                self.finished = Some(finished);
                self.start_afresh = false;
            }
            Event::Delivered { handled, .. } => {
                self.handled.extend(handled);
                let is_news = self.finished.as_ref().is_some_and(|finished| !finished.title.is_empty());
                self.delivered_at = if is_news { Some(at) } else { self.delivered_at.or(Some(at)) };
                self.presented = self.finished.as_ref().and_then(Finished::description).or(self.presented.take());
                self.rejected = false;
                self.was_asked_for_reasons = false;
                self.allowance.escalated_to = None;
                self.finished = None;
                self.last_failure = None;
                self.allowance.failures_in_a_row = 0;
            }
            Event::Reran { head, started } => self.reran = Some(Reran { head, started, at }),
            Event::DoneEarly { role } => self.done_early = Some(role),
            Event::Placed { parts } => self.placement = Some(parts),
            Event::Planned { inputs, plan } => {
                self.plan = Some(SavedPlan { inputs, plan, current: true });
                self.gaps = None;
                self.last_failure = None;
                self.allowance.failures_in_a_row = 0;
            }
            Event::Outdated => self.plan.iter_mut().for_each(|saved| saved.current = false),
            Event::Ticket(ticket) => self.note_ticket(ticket),
            Event::Audited { gaps } => {
                (self.gaps, self.last_failure, self.allowance.failures_in_a_row) = (Some(gaps), None, 0)
            }
            Event::SelfReviewed { change, review } => self.review = Some((change, *review)),
            Event::Blocked(block) => {
                self.rejected |= block.cause == Cause::PullClosed;
                self.plan.iter_mut().for_each(|saved| saved.current = false);
                self.revision = block.revision.clone().or(self.revision.take());
                self.block = Some((at, block));
                self.answered = None;
                self.retried = false;
            }
            Event::Answered { by, text, researched } => {
                let question = self.block.as_ref().map(|(_, block)| block.reason.clone());
                self.answers.push(Answer { question, by, text, researched });
                self.answered = self.answers.last().cloned();
                self.finished = None;
            }
            Event::Retried { fresh, revision, .. } => {
                self.retried = true;
                self.revision = revision;
                if fresh {
                    self.built_on.clear();
                    self.stack = StackRecord::default();
                    self.described = Some(String::new());
                    self.start_afresh = true;
                    self.first_relevant_run = self.next_run;
                    self.finished = None;
                    self.review = None;
                    self.evidence = None;
                    self.flagged.clear();
                    self.was_asked_for_reasons = false;
                    self.parked_answer = None;
                    self.proposal = None;
                    self.last_failure = None;
                    self.pushed = None;
                }
            }
            Event::Resumed { allowance, revision, assignees, text, .. } => {
                self.assignees = assignees;
                if self.revision != revision && (text.is_none() || self.text != text) {
                    self.finished = self.finished.take().filter(|finished| finished.round.is_some());
                }
                self.block = None;
                self.answered = None;
                self.retried = false;
                self.revision = revision;
                self.text = text;
                self.approved_at = Some(at);
                if allowance {
                    self.refusals.clear();
                    self.merging.refused.clear();
                    self.allowance = Allowance { first_run: self.next_run, ..Allowance::default() };
                }
            }
            Event::Queued { by } => self.queued_by = Some(by),
            Event::Edited { revision, text } => {
                self.revision = Some(revision);
                self.text = Some(text);
            }
            Event::Told(told) => drop(self.told.insert(told.id)),
            Event::Adopted { from } => self.adopted_from = Some(from),
            Event::Overruled { pulls, reverts } => {
                self.overruled_pulls.extend(pulls);
                self.overruled_reverts.extend(reverts);
            }
            Event::Landed(landed) => self.landed = Some(landed),
            Event::Promoted { role, .. } => self.promoted_to = Some(role),
            Event::Reverted(revert) => self.reverted = Some(revert),
            Event::Restored => self.reverted = None,
            Event::Taken { clone, .. } => self.taken = Some((self.next_run, clone)),
            Event::Noted { fingerprint, text } => self.note = Some(Note { fingerprint, text, at }),
            Event::Carried { usage, runs } => self.carried.push((at, Spend { usage, runs })),
            Event::Closed { pr, .. } => self.closed_by = pr,
            Event::Paused { .. }
            | Event::Unpaused { .. }
            | Event::Failing(_)
            | Event::BaseRed(_)
            | Event::Misdated { .. }
            | Event::Unknown => {}
        }
    }

    pub fn note_ticket(&mut self, ticket: Ticket) {
        match self.tickets.iter_mut().find(|known| known.key == ticket.key) {
            Some(known) => *known = ticket,
            None => self.tickets.push(ticket),
        }
    }

    fn update_run(&mut self, number: u32, change: impl FnOnce(&mut Run)) {
        if let Some(run) = self.runs.iter_mut().rfind(|run| run.number == number) {
            change(run);
        }
    }

    pub fn counted_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| run.number >= self.allowance.first_run)
    }

    /// The part of [`LedgerSummary::spent`] that counts against the limits.
    pub fn counted(&self) -> Usage {
        self.counted_runs().map(|run| run.usage).sum()
    }

    pub fn spent(&self) -> Usage {
        self.runs.iter().map(|run| run.usage).sum()
    }

    /// A run belongs to the day on which it last reported.
    pub fn spending(&self) -> impl Iterator<Item = (Timestamp, Spend)> {
        self.runs
            .iter()
            .map(|run| (run.reported, Spend { usage: run.usage, runs: 1 }))
            .chain(self.carried.iter().copied())
    }

    pub fn spent_on(&self, day: Day) -> Spend {
        day.sum(self.spending())
    }

    pub fn has_run(&self, job: Job) -> bool {
        self.counted_runs().any(|run| run.job == job.as_str())
    }

    /// Whether the last run began on the text that `item` has now, ticked boxes aside.
    pub fn has_text(&self, item: &Item) -> bool {
        self.revision.as_ref() == Some(&item.revision)
            || self.text.as_ref().is_some_and(|text| *text == instructions::text_id(item))
    }

    /// Whether a person has had its work set aside and begun again.
    pub fn was_restarted(&self) -> bool {
        self.first_relevant_run > 0
    }

    pub fn is_taken(&self) -> bool {
        !self.retried && self.answered.is_none() && self.cause() == Some(Cause::Taken)
    }

    pub fn cause(&self) -> Option<Cause> {
        self.block.as_ref().map(|(_, block)| block.cause)
    }

    /// The runs that changed the worktree and that the next one builds on.
    pub fn writing_runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
        let writes = |run: &&Run| run.job.parse::<Job>().is_ok_and(Job::writes);
        self.runs.iter().filter(writes).filter(|run| run.number >= self.first_relevant_run)
    }

    /// Whether an agent has written to it. A run that is only written down has not.
    pub fn has_begun(&self) -> bool {
        let has_written = |run: &Run| run.outcome.is_some_and(|outcome| outcome != RunOutcome::Unavailable);
        self.pushed.is_some() || self.writing_runs().any(has_written)
    }

    /// The clone whose worktree has the newest state of the work.
    pub fn workplace(&self) -> Option<&CloneId> {
        match (self.writing_runs().next_back(), &self.taken) {
            (Some(run), Some((from, _))) if run.number >= *from => Some(&run.clone),
            (_, Some((from, clone))) if *from > self.first_relevant_run || !self.start_afresh => Some(clone),
            (run, _) => run.map(|run| &run.clone),
        }
    }
}
