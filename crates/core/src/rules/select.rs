//! Which of the steps that are due may start now.

use std::borrow::Borrow;
use std::collections::HashSet;

use shiftwork_lease::Subject;
use shiftwork_lease::evidence::RedBase;

use super::limits::{Pause, PauseScope, Spend};
use super::review::PrVerdict;
use super::{Facts, Policy, Start, Step, agents, red_base};
use crate::Config;
use crate::config::MergeWhen;
use crate::job::Job;
use crate::role::same_name;

/// The state that all items share.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fleet {
    /// This machine.
    pub owner: String,
    /// Agents that this clone is running. `None` lifts `limits.jobs`.
    pub busy: Option<u32>,
    /// Pull requests that await review, and work that is about to become one.
    pub open_prs: u32,
    pub today: Spend,
    pub pauses: Vec<Pause>,
    pub red_bases: Vec<RedBase>,
    /// The items whose step fails. Only trying that again shows when a pause of new work can end.
    pub failing: HashSet<Subject>,
    /// Those of them whose work waits for a person in another clone. Here it would be paid for again.
    pub kept_elsewhere: HashSet<Subject>,
}

/// Why a step that is due does not start.
#[derive(Debug, Clone, PartialEq)]
pub enum Hold {
    Paused(Pause),
    BaseRed(Box<RedBase>),
    DaySpent {
        usd: f64,
    },
    DayTokens(u64),
    DayRuns(u32),
    OpenPrs {
        count: u32,
    },
    NoSlot,
    /// A slot is free, and others will have it first.
    InLine,
    KeptElsewhere,
    /// The step was taken for a person who waits at a terminal.
    NeedsAgent,
    /// One of the limits is zero.
    Zero(&'static str),
}

impl Fleet {
    fn paused(&self, scopes: &[PauseScope]) -> Option<Hold> {
        let applies = |pause: &&Pause| scopes.iter().any(|scope| same_name(&scope.key(), &pause.scope));
        self.pauses.iter().find(applies).cloned().map(Hold::Paused)
    }

    /// The agent that does a run of `job` in the place of `wanted`: that one, or the first of its fallbacks that is not
    /// paused. The error is what stops any run, also the second one of work that is under way.
    pub fn agent_for(&self, wanted: Option<String>, job: Job, config: &Config) -> Result<Option<String>, Hold> {
        let pause_of = |name: &Option<String>| {
            if self.pauses.is_empty() {
                return None;
            }
            let key = config.agent_for(name.as_deref(), job).pause_key();
            self.paused(&[PauseScope::Agent(key.clone()), PauseScope::AgentOn(key, self.owner.clone())])
        };
        let free = agents::with_fallbacks(wanted.clone(), config).into_iter().find(|name| pause_of(name).is_none());
        let agent = free.unwrap_or(wanted);
        let hold = self.paused(&[PauseScope::Fleet, PauseScope::Machine(self.owner.clone())]);
        hold.or_else(|| pause_of(&agent)).or_else(|| self.spent(config)).map_or(Ok(agent), Err)
    }

    fn spent(&self, config: &Config) -> Option<Hold> {
        let limits = &config.limits;
        let Spend { usage, runs } = self.today;
        let zeros = [
            ("runs_per_item", limits.runs_per_item == 0),
            ("tokens_per_run", limits.tokens_per_run == 0),
            ("tokens_per_item", limits.tokens_per_item == 0),
            ("runs_per_day", limits.runs_per_day == 0),
            ("tokens_per_day", limits.tokens_per_day == 0),
            ("usd_per_run", limits.usd_per_run == 0.0),
            ("usd_per_item", limits.usd_per_item == 0.0),
            ("usd_per_day", limits.usd_per_day == 0.0),
        ];
        (zeros.into_iter().find(|(_, zero)| *zero).map(|(name, _)| Hold::Zero(name)))
            .or_else(|| (usage.usd >= limits.usd_per_day).then_some(Hold::DaySpent { usd: usage.usd }))
            .or_else(|| (usage.tokens >= limits.tokens_per_day).then_some(Hold::DayTokens(usage.tokens)))
            .or_else(|| (runs >= limits.runs_per_day).then_some(Hold::DayRuns(runs)))
    }

    pub fn holds(&self, facts: &Facts, step: &Step, policy: &Policy<'_>) -> Option<Hold> {
        let (subject, config) = (&facts.subject, policy.config);
        let red = red_base::holding(&self.red_bases, facts, step, policy).map(|red| Hold::BaseRed(red.clone().into()));
        // An update that only serves a merge by rule would be out of date when that merge can come.
        let is_for_rule = config.merge.when != MergeWhen::Never && !policy.by_hand && facts.must_follow.is_none();
        let is_update = matches!(step, Step::Respond(it) if it.verdict == PrVerdict::Behind && it.start.is_none());
        if matches!(step, Step::Land(_)) || (is_update && is_for_rule && step.job().is_none()) {
            return self
                .paused(&[PauseScope::Fleet, PauseScope::Machine(self.owner.clone()), PauseScope::Merging])
                .or(red);
        }
        let Some(job) = step.job() else { return red };
        let wanted = agents::wanted(facts.item.as_ref(), facts.summary(), job, config);
        let begins = step.start().is_some_and(|start| !matches!(start, Start::TakeOver { .. }));
        let is_paused_with_new_work = begins && !matches!(step, Step::Respond(_)) && !self.failing.contains(subject);
        let new_work = || [None, Some(self.owner.clone())].map(PauseScope::NewWork);
        let full = is_new_work(step) && self.open_prs >= config.limits.open_prs;
        let no_room =
            if config.limits.open_prs == 0 { Hold::Zero("open_prs") } else { Hold::OpenPrs { count: self.open_prs } };
        (self.agent_for(wanted, job, config).err())
            .or(red)
            .or_else(|| if is_paused_with_new_work { self.paused(&new_work()) } else { None })
            .or_else(|| self.kept_elsewhere.contains(subject).then_some(Hold::KeptElsewhere))
            .or_else(|| full.then_some(no_room))
            .or_else(|| self.busy.is_some_and(|busy| busy >= config.limits.jobs).then_some(Hold::NoSlot))
    }

    /// Counts `step` as started, unless something holds it.
    pub fn admit(&mut self, facts: &Facts, step: &Step, policy: &Policy<'_>) -> Option<Hold> {
        let hold = self.holds(facts, step, policy);
        if hold.is_none() && step.job().is_some() {
            self.busy = self.busy.map(|busy| busy + 1);
            self.today.runs = self.today.runs.saturating_add(1);
            self.open_prs += u32::from(is_new_work(step));
        }
        hold
    }
}

fn is_new_work(step: &Step) -> bool {
    matches!(step, Step::Work { start, .. } | Step::Scope { start, .. } if !matches!(start, Start::TakeOver { .. }))
}

/// Orders `due` by urgency, keeping the queue's order among equals, and says what holds each step back.
pub fn select<T, S: Borrow<Step>>(
    mut due: Vec<(T, S)>,
    mut admit: impl FnMut(&T, &Step) -> Option<Hold>,
) -> Vec<(T, S, Option<Hold>)> {
    due.sort_by_key(|(_, step)| step.borrow().urgency());
    let judge = |(item, step): (T, S)| {
        let hold = admit(&item, step.borrow());
        (item, step, hold)
    };
    due.into_iter().map(judge).collect()
}
