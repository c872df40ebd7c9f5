//! Running an agent: every launch is written down first, and is stopped at its ceiling.

use std::sync::atomic::Ordering;

use serde::de::DeserializeOwned;
use shiftwork_core::job::{Job, read_answer};
use shiftwork_core::ports::{AgentEnd, AgentEvent, AgentOutcome, AgentRequest, Launch};
use shiftwork_core::prompt::{self, Context};
use shiftwork_core::role::Role;
use shiftwork_core::rules::limits::{self, Ceiling, PauseScope};
use shiftwork_core::rules::{Fact, Facts, Hold, Policy, notes};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::{one_line, tail};
use shiftwork_core::{Result, wording};
use shiftwork_lease::ledger::{RunOutcome, Usage};
use shiftwork_lease::{Event, Subject};

use super::{Claim, Flow, Stop};
use crate::{Engine, Progress};

const REASON_BYTES: usize = 1500;

/// Why an attempt was not accepted. It goes back to the agent.
#[derive(Debug, Clone)]
pub(crate) struct Setback {
    pub what: String,
    pub output: String,
}

impl Setback {
    pub fn new(what: impl Into<String>) -> Self {
        Self { what: what.into(), output: String::new() }
    }

    pub fn text(&self) -> String {
        if self.output.trim().is_empty() { self.what.clone() } else { format!("{}:\n{}", self.what, self.output) }
    }
}

/// What the ledger keeps of an agent's answer.
pub(crate) trait Report: DeserializeOwned + Default {
    /// `said` is the agent's last message.
    fn report(&mut self, said: &str) -> (RunOutcome, String);
}

impl Engine {
    pub(super) fn run_started(&self, run: u32, job: Job) -> Event {
        let identity = self.ports.leases.identity().clone();
        let agent = self.config().agent.for_job(job).kind.as_str().into();
        Event::RunStarted { run, job: job.as_str().into(), agent, owner: identity.owner, clone: identity.clone }
    }

    /// Whether this clone did the last work on the item.
    pub(crate) fn is_workplace(&self, summary: Option<&LedgerSummary>) -> bool {
        summary.is_some_and(|summary| {
            !summary.start_afresh && summary.workplace() == Some(&self.ports.leases.identity().clone)
        })
    }
}

impl Claim<'_> {
    /// One run of `job`. `brief` adds what is particular to it.
    pub fn ask<T: Report>(
        &self,
        job: Job,
        place: Launch,
        brief: impl FnOnce(&mut Context),
    ) -> Flow<Result<T, Setback>> {
        self.go_on()?;
        let (engine, id) = (self.engine, self.id());
        let mut earlier = self.summary();
        earlier.runs.retain(|run| self.reserved.lock().is_none_or(|(reserved, _)| reserved != run.number));
        let mut context = self.context(&earlier)?;
        brief(&mut context);
        let prompt = prompt::render(job, engine.ports.workspace.prompt_override(job)?.as_deref(), &context)?;
        let run = self.reserve(job)?;
        let ceiling = Ceiling::for_next_run(&earlier, &engine.config().limits);
        let request = AgentRequest {
            job,
            item: id.clone(),
            life: self.held.lease().lease_id,
            run,
            prompt: engine.settings.secrets.redact(&prompt),
            place,
            resume: job.writes() && engine.is_workplace(Some(&earlier)),
            max_usd: ceiling.usage.usd,
        };
        self.stage(&format!("{job}: run {run} with {}", engine.config().agent.for_job(job).kind.as_str()));
        engine.launches.fetch_add(1, Ordering::Relaxed);
        let mut streamed = Usage::default();
        let ran = engine.ports.agent.run(&request, self, &mut |event| {
            match event {
                AgentEvent::Activity(text) => engine.report(Progress::Activity { id, text: &text }),
                AgentEvent::Spent(usage) => {
                    (streamed, *self.unreported.lock()) = (usage, Some((run, usage)));
                    engine.report(Progress::Spent { id, usage });
                }
            }
            !ceiling.is_passed_by(streamed)
        });
        let AgentOutcome { end, usage } =
            ran.inspect_err(|error| self.end_run(run, RunOutcome::Failed, streamed, &error.message))?;
        let ended = |outcome, summary: &str| self.end_run(run, outcome, usage, summary);
        let failed = |cause: String| {
            ended(RunOutcome::Failed, &cause);
            let (what, output) = cause.split_once('\n').unwrap_or((&cause, ""));
            Ok(Err(Setback {
                what: format!("the {job} run failed: {}", what.trim_end_matches(':')),
                output: output.into(),
            }))
        };
        let kind = engine.config().agent.for_job(job).kind;
        let pause = |scope, detail: String, until: Option<Option<_>>| {
            ended(RunOutcome::Unavailable, &detail);
            let now = engine.ports.clock.now();
            let later = || now.checked_add(limits::outage_pause(&self.summary())).unwrap_or(now);
            let until = until.map(|until| until.filter(|until| *until > now).unwrap_or_else(later));
            Err(Stop::Hold(Hold::Paused(engine.pause_by_rule(&scope, &one_line(&detail, 300), until)?)))
        };
        match end {
            AgentEnd::Finished { answer, text } => match read_answer::<T>(answer.as_ref()) {
                Ok(mut answer) => {
                    let (outcome, summary) = answer.report(&text);
                    ended(outcome, &summary);
                    Ok(Ok(answer))
                }
                Err(cause) => failed(cause),
            },
            AgentEnd::Failed(cause) => failed(cause),
            AgentEnd::Stopped if !ceiling.is_passed_by(streamed) => {
                ended(RunOutcome::Interrupted, "");
                Err(self.interrupted())
            }
            AgentEnd::Stopped | AgentEnd::OverBudget => {
                ended(RunOutcome::OverBudget, "");
                Err(Stop::Block(ceiling.block(if ceiling.is_passed_by(usage) { usage } else { streamed })))
            }
            AgentEnd::UsageLimit { until, detail } => pause(PauseScope::Agent(kind), detail, Some(until)),
            AgentEnd::Unavailable(detail) => pause(PauseScope::Agent(kind), detail, Some(None)),
            AgentEnd::LoginFailed(detail) => {
                pause(PauseScope::AgentOn(kind, engine.ports.leases.identity().owner.clone()), detail, None)
            }
        }
    }

    /// The number of a run that is on the remote's ledger.
    fn reserve(&self, job: Job) -> Flow<u32> {
        if let Some((run, _)) = self.reserved.lock().take_if(|(_, reserved)| *reserved == job) {
            return Ok(run);
        }
        self.release_reservation();
        let (engine, summary) = (self.engine, self.summary());
        if let Some(block) = limits::exhausted(&summary, &engine.config().limits, true) {
            return Err(Stop::Block(block));
        }
        engine.ports.agent.preflight(job)?;
        // First the last run's cost goes out, with its work, so that it counts towards the day.
        if self.facts.summary().map_or(1, |before| before.next_run) < summary.next_run {
            self.with_checkpoint(|with| self.heartbeat(with))?;
        }
        engine.ports.store.sync()?;
        if let Some(hold) = engine.fleet()?.stops(job, engine.config()) {
            return Err(Stop::Hold(hold));
        }
        self.held.record(engine.run_started(summary.next_run, job));
        *self.reserved.lock() = Some((summary.next_run, job));
        self.heartbeat(&[])?;
        *self.reserved.lock() = None;
        Ok(summary.next_run)
    }

    pub fn release_reservation(&self) {
        let reserved = self.reserved.lock().take();
        reserved.into_iter().for_each(|(run, _)| self.end_run(run, RunOutcome::Unused, Usage::default(), ""));
    }

    fn end_run(&self, run: u32, outcome: RunOutcome, usage: Usage, summary: &str) {
        let mut unreported = self.unreported.lock();
        *unreported = None;
        self.held.record(Event::RunEnded { run, outcome, usage, summary: self.tidy(summary) });
    }

    /// Counts a failed attempt, and stops at the limit.
    pub fn fail(&self, setback: &Setback) -> Flow<()> {
        let brief = Setback { output: tail(&setback.output, REASON_BYTES), ..setback.clone() };
        let signature = limits::signature(self.id(), &setback.what, &setback.output);
        self.held.record(Event::AttemptFailed { signature, reason: self.tidy(&brief.text()) });
        self.stage(&format!("attempt failed: {}", self.tidy(&one_line(&setback.what, 200))));
        if let Err(error) = self.engine.check_environment(&self.held) {
            self.engine.warn(Some(self.id()), &error.to_string());
        }
        limits::exhausted(&self.summary(), &self.engine.config().limits, false)
            .map_or(Ok(()), |block| Err(Stop::Block(block)))
    }

    fn context(&self, earlier: &LedgerSummary) -> Result<Context> {
        let (item, config) = (self.item()?, self.engine.config());
        let mut facts = self.facts.clone();
        // A PRD is planned from the very comments that its ledger will name. A build item gets the newest.
        facts.history.take_if(|_| matches!(self.facts.subject, Subject::Item(_)));
        let background = |facts: &Facts, policy: &Policy<'_>| -> Result<_, Fact> {
            let mut discussion = vec![];
            if policy.capabilities.takes_comments {
                let comments = notes::trusted_comments(facts.history()?, policy);
                discussion
                    .extend(comments.map(|said| prompt::data(&format!("comment by {}", said.author.name), &said.body)));
            }
            let dropped = facts.blockers()?.all.iter().filter(|blocker| blocker.role == Ok(Role::Dropped));
            Ok((discussion, dropped.map(|blocker| one_line(blocker.id.as_str(), 80)).collect()))
        };
        let (mut discussion, dropped_blockers) = self.survey.apply(&mut facts, background)?;
        let last_life = self.engine.ports.leases.archived(self.held.subject()).ok().flatten();
        if let Some(note) = last_life.and_then(|record| wording::last_life(&record.ledger)) {
            discussion.insert(0, prompt::data("an earlier round of work on this item", &note));
        }
        Ok(Context {
            branch: self.held.lease().branch(),
            base: self.base(),
            checks: config.checks.clone(),
            discussion,
            dropped_blockers,
            setback: earlier.last_failure.as_deref().map(|failure| prompt::verbatim("Shiftwork", failure)),
            ..Context::new(item, earlier)
        })
    }
}
