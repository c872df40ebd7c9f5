//! Running an agent: every launch is written down first, and is stopped at its budget.

mod scratch;

use std::sync::atomic::Ordering;

use serde::de::DeserializeOwned;
use serde_json::Value;
use shiftwork_core::change::Setback;
use shiftwork_core::config::AgentKind;
use shiftwork_core::item::Item;
use shiftwork_core::job::{Job, read_answer};
use shiftwork_core::ports::{AgentEnd, AgentEvent, AgentOutcome, AgentRequest, Launch};
use shiftwork_core::prompt::{self, Context};
use shiftwork_core::role::Role;
use shiftwork_core::rules::limits::{self, PauseScope, RunBudget};
use shiftwork_core::rules::{Fact, Facts, Hold, Policy, agents, notes};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::{one_line, shorten};
use shiftwork_core::{Result, wording};
use shiftwork_lease::ledger::{RunOutcome, Topic, Usage};
use shiftwork_lease::{Event, Identity, ItemId, Subject};

pub(crate) use scratch::ask_in_scratch;

use crate::change::commands;
use crate::claim::{Claim, Flow, LockedItem, Provisional, Stop};
use crate::{Engine, Progress, images};

const MAX_BLOCKERS_TOLD: usize = 10;
const BLOCKER_BYTES: usize = 4 << 10;

/// What the ledger keeps of an agent's answer.
pub(crate) trait Report: DeserializeOwned + Default {
    /// `said` is the agent's last message.
    fn report(&mut self, said: &str) -> (RunOutcome, String);
}

/// The run that a step expects to start, to be written down with its claim. That saves a push.
pub(crate) fn reservation(item: &LockedItem<'_>, job: Option<Job>) -> Option<Provisional> {
    let run = item.judged.facts.summary().map_or(1, |summary| summary.next_run);
    let agent = item.engine().agent_for(&item.judged.facts, job?);
    Some(provisional_run(item.engine(), run, job?, agent.as_deref()))
}

impl Engine {
    /// The named agent that would do `job` now. Whether it may start is for the holds to say.
    pub(crate) fn agent_for(&self, facts: &Facts, job: Job) -> Option<String> {
        let config = self.config();
        let wanted = agents::wanted(facts.item.as_ref(), facts.summary(), job, config);
        config
            .named_agent(wanted.as_deref())
            .fallback
            .as_ref()
            .and_then(|_| self.fleet().ok()?.agent_for(wanted.clone(), job, config).ok()?)
            .or(wanted)
    }
}

fn provisional_run(engine: &Engine, run: u32, job: Job, name: Option<&str>) -> Provisional {
    let Identity { owner, clone, .. } = engine.ports.leases.identity().clone();
    let choice = engine.config().agent_for(name, job);
    Provisional {
        entry: Event::RunStarted {
            run,
            job: job.as_str().into(),
            agent: choice.label().into(),
            model: choice.model,
            owner,
            clone,
        },
        undo: Event::RunEnded { run, outcome: RunOutcome::Unused, usage: Usage::default(), summary: String::new() },
    }
}

/// The number of the run that is written down and has not begun.
fn reserved(claim: &Claim<'_>) -> Option<u32> {
    match claim.provisional_entry()? {
        Event::RunStarted { run, .. } => Some(run),
        _ => None,
    }
}

/// Whether the item's limits leave room for a run that it could do without.
pub(crate) fn can_afford_run(claim: &Claim<'_>) -> bool {
    let mut summary = claim.summary();
    summary.runs.retain(|run| Some(run.number) != reserved(claim));
    !claim.without_agent && limits::exhausted(&summary, &claim.engine.config().limits, true).is_none()
}

/// One run of `job`. `brief` adds what is particular to it.
pub(crate) fn ask<T: Report>(
    claim: &Claim<'_>,
    job: Job,
    place: Launch,
    brief: impl FnOnce(&mut Context),
) -> Flow<Result<T, Setback>> {
    claim.check_not_halted()?;
    if claim.without_agent {
        return Err(Stop::Hold(Hold::NeedsAgent));
    }
    let engine = claim.engine;
    let id = claim.id();
    let mut earlier = claim.summary();
    if let Some(reserved) = reserved(claim) {
        earlier.runs.retain(|run| run.number != reserved);
    }
    let item = claim.item()?;
    let mut facts = claim.facts.clone();
    let mut context = first_context(claim, &item, &mut facts, &earlier)?;
    let images = images::fetch(claim, job, &item, &mut facts, &mut context)?;
    brief(&mut context);
    let template = engine.ports.workspace.prompt_override(job)?;
    // A prompt that does not render must not cost a run.
    prompt::render(job, template.as_deref(), &context)?;
    let (run, agent) = reserve(claim, job)?;
    let choice = engine.config().agent_for(agent.as_deref(), job);
    context.confined = place.confinement.is_some() && engine.config().sandbox.confines(&choice.wrapper);
    let prompt = prompt::render(job, template.as_deref(), &context)?;
    let budget = RunBudget::for_next_run(&earlier, &engine.config().limits);
    let request = AgentRequest {
        job,
        agent,
        item: id.clone(),
        life: claim.held.lease().lease_id,
        run,
        prompt: engine.settings.secrets.redact(&prompt),
        images,
        place,
        resume: job.writes() && engine.did_last_work(Some(&earlier)),
        max_usd: budget.usage.usd,
    };
    let by = if choice.label() == AgentKind::Command.as_str() { "agent.command" } else { choice.label() };
    claim.stage(&format!("{job}: run {run} with {by}"));
    engine.launches.fetch_add(1, Ordering::Relaxed);
    let mut streamed = Usage::default();
    engine.count_if_unshared(1, streamed, streamed);
    let ran = engine.ports.agent.run(&request, claim, &mut |event| {
        match event {
            AgentEvent::Activity(text) => engine.report(Progress::Activity { id, text: &text }),
            AgentEvent::Refused(refusals) => commands::record_refusals(claim, refusals),
            AgentEvent::Model(model) if choice.model.as_ref() == Some(&model) => {}
            AgentEvent::Model(model) => claim.held.record(Event::RunModel { run, model }),
            AgentEvent::Spent(usage) => {
                engine.count_if_unshared(0, usage, streamed);
                streamed = usage;
                claim.report_with_heartbeat(Event::RunSpent { run, usage });
                engine.report(Progress::Spent { id, usage });
            }
        }
        !budget.is_passed_by(streamed)
    });
    let AgentOutcome { end, usage } =
        ran.inspect_err(|error| end_run(claim, run, RunOutcome::Failed, streamed, &error.message))?;
    let ended = |outcome, summary: &str| end_run(claim, run, outcome, usage, summary);
    let failed = |cause: String| {
        ended(RunOutcome::Failed, &cause);
        let (what, output) = cause.split_once('\n').unwrap_or((&cause, ""));
        Ok(Err(Setback {
            what: format!("the {job} run failed: {}", what.trim_end_matches(':')),
            output: output.into(),
        }))
    };
    let key = choice.pause_key();
    let pause = |scope, detail: String, until: Option<Option<_>>| {
        ended(RunOutcome::Unavailable, &detail);
        let now = engine.ports.clock.now();
        let later = || now.checked_add(limits::outage_pause(&claim.summary())).unwrap_or(now);
        let until = until.map(|until| until.filter(|until| *until > now).unwrap_or_else(later));
        Err(Stop::Hold(Hold::Paused(engine.pause_by_rule(&scope, &one_line(&detail, 300), until)?)))
    };
    // The other ends of a run have notices of their own.
    match &end {
        AgentEnd::Unavailable(detail) => {
            engine.track_outage(detail, limits::outage(&earlier).last().map(|run| run.reported))
        }
        _ => drop(engine.track(Topic::Agent, Ok(()))),
    }
    match end {
        AgentEnd::Finished { answer, text } => match read_answer::<T>(redacted(engine, answer).as_ref()) {
            Ok(mut answer) => {
                let (outcome, summary) = answer.report(&text);
                ended(outcome, &summary);
                Ok(Ok(answer))
            }
            Err(cause) => failed(cause),
        },
        AgentEnd::Failed(cause) => failed(cause),
        AgentEnd::Stopped if !budget.is_passed_by(streamed) => {
            ended(RunOutcome::Interrupted, "");
            Err(claim.interrupted())
        }
        AgentEnd::Stopped | AgentEnd::OverBudget => {
            ended(RunOutcome::OverBudget, "");
            Err(Stop::Block(budget.block(if budget.is_passed_by(usage) { usage } else { streamed })))
        }
        AgentEnd::UsageLimit { until, detail } => pause(PauseScope::Agent(key), detail, Some(until)),
        AgentEnd::Unavailable(detail) => pause(PauseScope::Agent(key), detail, Some(None)),
        AgentEnd::LoginFailed(detail) => {
            pause(PauseScope::AgentOn(key, engine.ports.leases.identity().owner.clone()), detail, None)
        }
    }
}

/// Any part of an answer may end up in the ledger, a ticket or a comment.
fn redacted(engine: &Engine, mut answer: Option<Value>) -> Option<Value> {
    if let Some(answer) = &mut answer {
        engine.settings.secrets.redact_json(answer);
    }
    answer
}

/// The number of a run that is on the remote's ledger, and the named agent that does it.
fn reserve(claim: &Claim<'_>, job: Job) -> Flow<(u32, Option<String>)> {
    let engine = claim.engine;
    let facts = claim.facts_now();
    if let Some(run) = reserved(claim) {
        let agent = engine.agent_for(&facts, job);
        if claim.provisional_entry() == Some(provisional_run(engine, run, job, agent.as_deref()).entry) {
            claim.keep_provisional();
            return Ok((run, agent));
        }
    }
    claim.undo_provisional();
    let summary = claim.summary();
    if let Some(block) = limits::exhausted(&summary, &engine.config().limits, true) {
        return Err(Stop::Block(block));
    }
    // First the last run's cost goes out, with its work, so that it counts towards the day.
    if claim.facts.summary().map_or(1, |before| before.next_run) < summary.next_run {
        claim.with_checkpoint(|with| claim.heartbeat(with))?;
    }
    engine.ports.store.sync()?;
    let wanted = agents::wanted(facts.item.as_ref(), Some(&summary), job, engine.config());
    let agent = engine.fleet()?.agent_for(wanted, job, engine.config()).map_err(Stop::Hold)?;
    engine.ports.agent.preflight(agent.as_deref(), job)?;
    claim.record_provisional(provisional_run(engine, summary.next_run, job, agent.as_deref()));
    claim.heartbeat(&[])?;
    claim.keep_provisional();
    Ok((summary.next_run, agent))
}

fn end_run(claim: &Claim<'_>, run: u32, outcome: RunOutcome, usage: Usage, summary: &str) {
    claim.record_final(Event::RunEnded { run, outcome, usage, summary: claim.sanitize(summary) });
}

/// What the pull request of a finished blocker says, if Shiftwork made it.
fn work_of(claim: &Claim<'_>, blocker: &ItemId) -> Option<prompt::Data> {
    let record =
        claim.survey.live_record(blocker).or_else(|| claim.engine.ports.leases.archived(&blocker.into()).ok()?)?;
    let summary = LedgerSummary::of(&record.ledger);
    let is_merged = summary.closed_by.is_some() || record.lease.archived_at.is_none();
    let said = summary.presented.filter(|_| is_merged)?;
    Some(prompt::data(
        &format!("the pull request of {blocker}"),
        &shorten(&format!("# {}\n\n{}", said.title, said.text), BLOCKER_BYTES),
    ))
}

fn first_context(claim: &Claim<'_>, item: &Item, facts: &mut Facts, earlier: &LedgerSummary) -> Result<Context> {
    let config = claim.engine.config();
    // A PRD is planned from the very comments that its ledger will name. A build item gets the newest.
    if let Subject::Item(_) = claim.facts.subject {
        facts.history = None;
        facts.told = None;
    }
    let background = |facts: &Facts, policy: &Policy<'_>| -> Result<_, Fact> {
        let mut discussion = vec![];
        if policy.capabilities.takes_comments {
            let comments = notes::trusted_comments(facts.history()?, policy);
            discussion
                .extend(comments.map(|said| prompt::data(&format!("comment by {}", said.author.name), &said.body)));
        }
        discussion
            .extend(facts.told()?.iter().map(|told| prompt::data(&format!("message from {}", told.by), &told.text)));
        let blockers = facts.blockers()?;
        let dropped =
            blockers.all.iter().filter(|blocker| blocker.role == Ok(Role::Dropped)).map(|blocker| &blocker.id);
        let missing = dropped.chain(blockers.reverts.iter().map(|revert| &revert.item));
        let missing: Vec<_> = missing.collect();
        let merged = blockers.all.iter().map(|blocker| &blocker.id).filter(|id| !missing.contains(id));
        let work = merged.take(MAX_BLOCKERS_TOLD).filter_map(|id| work_of(claim, id)).collect();
        Ok((discussion, missing.iter().map(|id| one_line(id.as_str(), 80)).collect(), work))
    };
    let (mut discussion, dropped_blockers, blocker_work) = claim.survey.apply(facts, background)?;
    let last_life = claim.engine.ports.leases.archived(claim.held.subject()).ok().flatten();
    if let Some(note) = last_life.and_then(|record| wording::last_life(&record.ledger)) {
        discussion.insert(0, prompt::data("an earlier round of work on this item", &note));
    }
    if let (Subject::Item(_), Some(gaps)) = (&claim.facts.subject, &earlier.gaps) {
        discussion.push(prompt::data("the audit of this task", &wording::still_to_do(gaps)));
    }
    Ok(Context {
        branch: claim.held.lease().branch(),
        base: claim.base(),
        checks: config.checks.clone(),
        discussion,
        dropped_blockers,
        blocker_work,
        setback: earlier.last_failure.as_deref().map(|failure| prompt::verbatim("Shiftwork", failure)),
        ..Context::new(item, earlier)
    })
}
