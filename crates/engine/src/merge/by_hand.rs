//! `review merge`: a person merges several pull requests, parents first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::config::MergeMethod;
use shiftwork_core::ports::TestMerge;
use shiftwork_core::pull::{MergeOutcome, PullRequest, PullState};
use shiftwork_core::rules::stack::{Follow, ParentState};
use shiftwork_core::rules::{Facts, Verdict, Wait, merge, review};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::one_line;
use shiftwork_core::wording::{self, MergeObstacle};
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::ledger::{Merge, Revert};
use shiftwork_lease::{Event, ItemId, Oid, Phase, PrNumber, Record, refs};

use super::turn::Turn;
use super::{PAUSE, TRIES, Warrant, keeps_changing};
use crate::claim::LockedItem;
use crate::stack::Upstream;
use crate::survey::Survey;
use crate::{Engine, Outcome, Progress};

/// How long a forge gets to show a push, and another machine to end a step that takes no agent.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone)]
pub struct MergeRequest {
    /// With none, all that are approved.
    pub numbers: Vec<PrNumber>,
    pub method: MergeMethod,
    /// Nothing is verified, and no objection counts.
    pub force: bool,
    pub by: String,
    /// The commit that the person saw. Nothing is merged if the branch is at another.
    pub head: Option<Oid>,
}

impl Survey<'_> {
    /// A plain comment does not stop a person who names the pull request.
    pub(super) fn obstacle_by_hand(
        &self,
        facts: &mut Facts,
        pull: &PullRequest,
        request: &MergeRequest,
    ) -> Result<Option<MergeObstacle>> {
        let is_bulk = request.numbers.is_empty();
        let (obstacle, blockers) = self.apply(facts, |facts, policy| {
            let state = review::assess_item(facts, policy, pull)?;
            let state = if is_bulk { state } else { state.only_objections() };
            Ok((merge::obstacle(facts, policy, pull, &state)?, facts.blockers()?.all.clone()))
        })?;
        if obstacle.is_some() {
            return Ok(obstacle);
        }
        // Until its close-out, nothing else knows that a blocker is merged, or looks for its revert.
        let mut merged = vec![];
        for record in blockers.iter().filter_map(|blocker| self.live_record(&blocker.id)) {
            let theirs = record.lease.pr_number.map(|number| self.pull(number)).transpose()?.flatten();
            let Some(theirs) = theirs.filter(|it| it.state == PullState::Merged) else { continue };
            let item = record.subject.id().clone();
            let built_on = LedgerSummary::of(&record.ledger).built_on.pop().map(|(_, commit)| commit);
            if let Some(landed) = self.landed(&theirs, built_on.as_ref())
                && let Some(tip) = self.engine.tip(&refs::head(&landed.branch))
                && let Some(commit) = self.engine.ports.workspace.reverts(&[&landed], &tip)?.pop().flatten()
            {
                return Ok(Some(MergeObstacle::Reverted(Revert { item, branch: landed.branch, commit })));
            }
            merged.push(item);
        }
        if !is_bulk {
            return Ok(None);
        }
        self.apply(facts, |facts, policy| merge::obstacle_in_bulk(facts, policy, pull, &merged))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Merged {
    Now,
    Already,
    /// It is in the forge's merge queue.
    Queued,
}

#[derive(Debug, Clone)]
pub struct MergeResult {
    pub pr: PrNumber,
    pub item: Option<ItemId>,
    /// The error says why it was left.
    pub result: Result<Merged>,
}

type Records = BTreeMap<PrNumber, Arc<Record>>;

fn left(pull: &PullRequest, reason: impl std::fmt::Display) -> Error {
    Error::failed(format!("pull request #{}{}{reason}", pull.number, wording::IS_NOT_MERGED))
}

fn left_unless_forced(pull: &PullRequest, reason: impl std::fmt::Display) -> Error {
    left(pull, reason).hint(format!("`shiftwork review merge {} --force` merges it all the same.", pull.number))
}

fn obstructed(request: &MergeRequest, pull: &PullRequest, obstacle: &MergeObstacle) -> Error {
    match obstacle {
        MergeObstacle::Parent(parent) if !request.numbers.contains(parent) => left(pull, format!("it {obstacle}"))
            .hint(format!("Merge both with `shiftwork review merge {parent} {}`.", pull.number)),
        _ if obstacle.yields_to_force() => left_unless_forced(pull, format!("it {obstacle}")),
        _ => left(pull, format!("it {obstacle}")),
    }
}

fn conflicted(pull: &PullRequest, paths: &[String]) -> Error {
    left(pull, wording::conflicts_with(&pull.base, paths)).hint(format!(
        "`shiftwork pr-respond {}` has the agent settle it. Or merge `{}` into `{}` yourself.",
        pull.number, pull.base, pull.branch
    ))
}

/// The numbers of those that it is built on, from the bottom up, and then its own.
fn path_to(number: PrNumber, records: &Records) -> Vec<PrNumber> {
    let parent = |pr: &PrNumber| Some(LedgerSummary::of(&records.get(pr)?.ledger).stack.parent?.pr);
    let mut path: Vec<_> = std::iter::successors(Some(number), parent).take(records.len() + 1).collect();
    path.reverse();
    path
}

impl Engine {
    /// One that is left does not stop the others. `on_result` hears of each as it ends.
    pub fn merge_pulls(
        &self,
        request: &MergeRequest,
        mut on_result: impl FnMut(&MergeResult),
    ) -> Result<Vec<MergeResult>> {
        self.ports.store.sync()?;
        let records = self.records_by_pull()?;
        let chosen = if request.numbers.is_empty() { self.approved_pulls(&records)? } else { request.numbers.clone() };
        let mut numbers = Vec::from_iter(BTreeSet::from_iter(chosen));
        numbers.sort_by_cached_key(|number| path_to(*number, &records));
        let mut results: Vec<MergeResult> = vec![];
        for pr in numbers {
            let item = records.get(&pr).map(|record| record.subject.id().clone());
            let merged: Vec<_> = results.iter().filter(|done| done.result.is_ok()).map(|done| done.pr).collect();
            let result = match self.is_shutting_down() {
                true => {
                    Err(Error::failed(format!("pull request #{pr}{}the command was stopped", wording::IS_NOT_MERGED)))
                }
                false => self.merge_pull(pr, item.as_ref(), request, &merged),
            };
            on_result(results.push_mut(MergeResult { pr, item, result }));
        }
        Ok(results)
    }

    fn records_by_pull(&self) -> Result<Records> {
        let records = self.readable(refs::TASKS, Timestamp::MIN)?.into_iter();
        Ok(records.filter_map(|record| Some((record.lease.pr_number?, record))).collect())
    }

    fn approved_pulls(&self, records: &Records) -> Result<Vec<PrNumber>> {
        let survey = self.look()?;
        self.ports.forge.refresh(&Vec::from_iter(records.keys().copied()))?;
        let mut approved = vec![];
        for (number, record) in records {
            let mut facts = survey.candidate(record.subject.id(), None, Some(record.clone()), false).facts;
            let is_approved = survey.apply(&mut facts, |facts, policy| {
                let open =
                    facts.pull()?.filter(|pull| pull.state == PullState::Open && pull.branch == record.lease.branch());
                Ok(open.is_some_and(|pull| !merge::approvals(pull, policy).is_empty()))
            });
            match is_approved {
                Ok(is_approved) => approved.extend(is_approved.then_some(*number)),
                Err(error) => self.warn(Some(&facts.id), &format!("pull request {number} cannot be read: {error}")),
            }
        }
        Ok(approved)
    }

    /// `merged` are those that this command has merged, or in a dry run would have.
    fn merge_pull(
        &self,
        number: PrNumber,
        item: Option<&ItemId>,
        request: &MergeRequest,
        merged: &[PrNumber],
    ) -> Result<Merged> {
        let clock = &self.ports.clock;
        let mut deadline = clock.uptime() + PATIENCE;
        let mut steps = 0;
        loop {
            self.ports.store.sync()?;
            self.ports.forge.refresh(&[number])?;
            let pull = self.pull(number)?;
            match pull.state {
                PullState::Merged => return Ok(Merged::Already),
                PullState::Closed => {
                    return Err(left(&pull, "it is closed")
                        .hint("`shiftwork retry` with its item's id gets that work a new one."));
                }
                PullState::Open if pull.queued => return Ok(Merged::Queued),
                PullState::Open => {}
            }
            if request.head.as_ref().is_some_and(|seen| !self.is_change_of(seen, &pull, item)) {
                return Err(left(&pull, "it has had new commits").hint("Look at them, and try again."));
            }
            let record = item.map(|id| self.ports.leases.get(&id.into())).transpose()?.flatten();
            let record = record.filter(|record| record.lease.branch() == pull.branch);
            let is_stacked = record.as_ref().is_some_and(|it| LedgerSummary::of(&it.ledger).stack.parent.is_some())
                || self.config().item_of_branch(&pull.base).is_some();
            let waiting = match &record {
                _ if request.force && (!is_stacked || record.is_none()) && request.numbers.contains(&number) => {
                    return self.merge_unverified(&pull, record.as_deref(), request);
                }
                None => return Err(left_unless_forced(&pull, "Shiftwork has no lease on it, and so cannot verify it")),
                Some(record) => match self.merge_step(record.subject.id(), request, merged).or_else(after_race)? {
                    Attempt::Over(merged) => {
                        // The merge stands, whether or not this can be read.
                        let _ = self.warn_of_comments(&pull, record);
                        return Ok(merged);
                    }
                    Attempt::Again if steps < TRIES => {
                        steps += 1;
                        deadline = clock.uptime() + PATIENCE;
                        continue;
                    }
                    Attempt::Again => return Err(keeps_changing(&pull)),
                    Attempt::Wait(waiting) => waiting,
                },
            };
            if clock.uptime() >= deadline || self.is_shutting_down() {
                return Err(left_unless_forced(&pull, waiting));
            }
            clock.sleep(PAUSE);
        }
    }

    /// Whether it still makes the change of the commit `seen`, clean merges of its base aside.
    fn is_change_of(&self, seen: &Oid, pull: &PullRequest, item: Option<&ItemId>) -> bool {
        let record = item.and_then(|id| self.ports.leases.get(&id.into()).ok()?);
        let summary = record.map(|record| LedgerSummary::of(&record.ledger)).unwrap_or_default();
        let is_same = |base: Oid| self.is_same_change(seen, &pull.head, &summary, &Upstream::at(&base));
        *seen == pull.head || self.tip(&refs::head(&pull.base)).is_some_and(is_same)
    }

    fn warn_of_comments(&self, pull: &PullRequest, record: &Record) -> Result<()> {
        let state = review::assess(pull, &LedgerSummary::of(&record.ledger), &self.look()?.policy());
        for said in state.feedback {
            let text = format!("{} had no answer on #{}: {}", said.author.name, pull.number, one_line(&said.body, 200));
            self.warn(Some(record.subject.id()), &text);
        }
        Ok(())
    }

    fn merge_step(&self, id: &ItemId, request: &MergeRequest, merged: &[PrNumber]) -> Result<Attempt> {
        let survey = self.look()?;
        let tree = self.ports.workspace.lock(id)?;
        let mut judged = survey.judge(survey.read(id, tree.is_some())?)?;
        let pull = survey.apply(&mut judged.facts, |facts, _| Ok(facts.pull()?.cloned()))?;
        let Some(pull) = pull.filter(|pull| pull.state == PullState::Open) else { return Ok(Attempt::Again) };
        let obstacle = survey.obstacle_by_hand(&mut judged.facts, &pull, request)?;
        let facts = &judged.facts;
        let is_foreseen = |parent: &PrNumber| self.settings.dry_run && merged.contains(parent);
        match (obstacle, facts.parent()) {
            (Some(MergeObstacle::Parent(parent)), _) if is_foreseen(&parent) => {}
            (_, Ok(Some(ParentState::Open(open)))) if request.force && !is_foreseen(&open.parent.pr) => {
                return Err(obstructed(request, &pull, &MergeObstacle::Parent(open.parent.pr)));
            }
            (_, Ok(Some(ParentState::Closed(parent)))) => {
                return Err(obstructed(request, &pull, &MergeObstacle::ClosedParent(parent.pr)));
            }
            (Some(obstacle), _) if !(request.force && obstacle.yields_to_force()) => {
                return Err(obstructed(request, &pull, &obstacle));
            }
            _ => {}
        }
        if request.head.as_ref().is_some_and(|seen| !self.is_change_of(seen, &pull, Some(id))) {
            return Ok(Attempt::Again);
        } else if request.numbers.is_empty() && merge::approvals(&pull, &survey.policy()).is_empty() {
            return Err(left(&pull, "its change is no longer the one that was approved"));
        } else if self.settings.dry_run {
            let is_on_base = matches!(facts.parent(), Ok(None));
            return match self.ports.workspace.test_merge(&self.base_tip(&pull.base)?, &pull.head)? {
                TestMerge::Conflicts(paths) if is_on_base => Err(conflicted(&pull, &paths)),
                _ => Ok(Attempt::Over(Merged::Now)),
            };
        }
        let is_unverified = request.force || (self.config().checks.is_empty() && !request.numbers.is_empty());
        let is_pushed = facts.branch.as_ref().is_none_or(|tip| tip.oid == pull.head);
        let must_update = self.must_update(facts, &pull, request);
        if is_unverified && is_pushed && !must_update {
            return self.merge_unverified(&pull, judged.record.as_deref(), request).map(Attempt::Over);
        }
        let (Some(tree), false) = (&tree, matches!(judged.verdict, Verdict::Wait(Wait::Running { .. }))) else {
            return Ok(Attempt::Wait("Shiftwork is working on it".into()));
        };
        let locked = LockedItem { survey: &survey, judged: &judged, tree: &**tree };
        if !is_pushed {
            return Ok(Attempt::Wait("the forge does not show its last push yet".into()));
        } else if must_update {
            return locked.update_for_merge(&pull).map(|()| Attempt::Again);
        } else if facts.phase().is_some_and(Phase::is_held) {
            return Err(left_unless_forced(
                &pull,
                "work on it was cut short, and the next `shiftwork run` finishes that",
            ));
        }
        let Some(turn) = self.take_turn(&pull.base)? else {
            // Whoever has it may be merging this very one.
            return self.await_turn(&pull).map(|_| Attempt::Again);
        };
        match locked.land(&turn.held, Warrant::Person(request))? {
            Outcome::Merged(_) => Ok(Attempt::Over(Merged::Now)),
            Outcome::Enqueued(_) => Ok(Attempt::Over(Merged::Queued)),
            Outcome::Changed => Ok(Attempt::Again),
            Outcome::NotMerged(_, reason) => {
                Err(match self.ports.workspace.test_merge(&self.base_tip(&pull.base)?, &pull.head)? {
                    TestMerge::Conflicts(paths) => conflicted(&pull, &paths),
                    TestMerge::Clean(_) if reason.starts_with(wording::FORGE_REFUSED) => left(&pull, reason),
                    TestMerge::Clean(_) => left_unless_forced(&pull, reason),
                })
            }
            outcome => Err(left(&pull, outcome)),
        }
    }

    /// The built-in forge itself refuses a branch that would bring back a dropped commit.
    fn must_update(&self, facts: &Facts, pull: &PullRequest, request: &MergeRequest) -> bool {
        match facts.must_follow {
            Some(Follow::Parent) => true,
            Some(Follow::RewrittenBase) => self.ports.forge.is_hosted(),
            Some(Follow::Failure) => false,
            None => pull.behind && !pull.conflicts && !request.force,
        }
    }

    fn await_turn(&self, pull: &PullRequest) -> Result<Turn> {
        for waited in 0.. {
            if let Some(turn) = self.take_turn(&pull.base)? {
                return Ok(turn);
            } else if self.is_shutting_down() {
                break;
            } else if waited == 0 {
                self.report(Progress::Idle(&format!("waiting for another merge into {} to end", pull.base)));
            }
            self.ports.clock.sleep(PAUSE);
            self.ports.store.sync()?;
        }
        Err(Error::new(ErrorKind::Transient, format!("another merge into {} is under way", pull.base))
            .hint("Try again."))
    }

    /// For `--force`, and a project with no checks. It takes no lease on the item, so it works while an agent does, and without the tracker.
    fn merge_unverified(&self, seen: &PullRequest, record: Option<&Record>, request: &MergeRequest) -> Result<Merged> {
        if self.settings.dry_run {
            return Ok(Merged::Now);
        }
        let turn = self.await_turn(seen)?;
        let summary = record.map(|record| LedgerSummary::of(&record.ledger)).unwrap_or_default();
        for _ in 0..TRIES {
            self.ports.store.sync()?;
            self.ports.forge.refresh(&[seen.number])?;
            let pull = self.pull(seen.number)?;
            if (&pull.head, &pull.base) != (&seen.head, &seen.base) {
                return Err(left(seen, "it has just had new commits").hint("Look at them, and try again."));
            }
            let onto = self.base_tip(&pull.base)?;
            let merged = match self.ports.workspace.test_merge(&onto, &pull.head)? {
                TestMerge::Clean(merged) => merged,
                TestMerge::Conflicts(paths) => return Err(conflicted(&pull, &paths)),
            };
            let new = self.new_merge(&pull, &summary, request.method, (&onto, &merged))?;
            let merged = match self.ports.forge.merge(turn.held.confirm()?, &pull, &new)? {
                MergeOutcome::Merged => Merged::Now,
                MergeOutcome::Queued => Merged::Queued,
                MergeOutcome::Refused(cause) => return Err(left(&pull, format!("{}{cause}", wording::FORGE_REFUSED))),
                MergeOutcome::Changed => continue,
            };
            let entry = Merge {
                pr: pull.number,
                head: pull.head,
                base: pull.base,
                onto,
                method: new.method.as_str().into(),
                rule: None,
                by: request.by.clone(),
                approvers: vec![],
                checks: (!request.force).then(Vec::new),
                evidence: None,
            };
            // Only a parked lease can take the entry, and the merge stands without it.
            let _ = record.map(|record| self.ports.leases.annotate(record, vec![Event::Merging(entry.into())], &[]));
            return Ok(merged);
        }
        Err(keeps_changing(seen))
    }
}

fn after_race(error: Error) -> Result<Attempt> {
    if error.marker().is_some() { Ok(Attempt::Wait("Shiftwork is working on it".into())) } else { Err(error) }
}

enum Attempt {
    Over(Merged),
    /// Something was done or has changed, so it is judged again.
    Again,
    /// For this, which should soon be over.
    Wait(String),
}

impl LockedItem<'_> {
    fn update_for_merge(&self, pull: &PullRequest) -> Result<()> {
        let facts = &self.judged.facts;
        let cause = format!("{} must first be merged into it", self.survey.real_base(facts));
        // An earlier update may have been cut short. A round of the agent's that was is for `run` to finish.
        let events = self.judged.record.iter().flat_map(|record| record.ledger.entries()).rev().map(|it| &it.event);
        let mut since_delivery = events.take_while(|event| !matches!(event, Event::Delivered { .. }));
        let is_update = !since_delivery.any(|event| matches!(event, Event::RunStarted { .. }));
        if facts.phase() != Some(Phase::AwaitingReview) && !(facts.phase() == Some(Phase::Responding) && is_update) {
            let hint =
                format!("Run `shiftwork run`. If that does not move it, see `{}`.", wording::command("why", &facts.id));
            return Err(left(pull, format!("{cause}, and its item is blocked or has work under way")).hint(hint));
        }
        self.engine().report(Progress::Stage { id: &facts.id, text: &cause });
        match self.update_branch()? {
            Outcome::Responded(_) | Outcome::Changed => Ok(()),
            outcome => Err(left(pull, format!("{cause}, and {outcome}"))),
        }
    }
}
