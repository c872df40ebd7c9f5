//! The verdicts as people read them. They come from the same rules as the behaviour.

use std::sync::Arc;

use shiftwork_core::Result;
use shiftwork_core::item::Problem;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::pull::PullState;
use shiftwork_core::role::Role;
use shiftwork_core::rules::approval::ReviewState;
use shiftwork_core::rules::{Facts, Fleet, Hold, Policy, Verdict, Wait, merge, review, select};
use shiftwork_core::wording::{self, Explanation};
use shiftwork_lease::evidence::Evidence;
use shiftwork_lease::ledger::{Activity, Failure};
use shiftwork_lease::{ItemId, Oid, Record, Subject};

use crate::drafts::Drafts;
use crate::failures::step_of;
use crate::survey::{Gathered, QueueEntry};
use crate::{Engine, Judged};

/// One item, and what would happen to it now.
#[derive(Debug, Clone)]
pub struct Case {
    /// Boxed, so that a long queue is cheap to sort.
    pub judged: Box<Judged>,
    pub role: Role,
    /// What keeps its step from starting.
    pub hold: Option<Hold>,
    /// The hook or check that its holder is running.
    pub activity: Option<Box<Activity>>,
    /// Why its step does not get done.
    pub failure: Option<Box<Failure>>,
    /// The drafts that it waits for, and that nothing will bring into the queue.
    pub drafts: Vec<ItemId>,
    /// Where its open pull request stands with the reviewers.
    pub review: Option<Box<ReviewState>>,
    /// Why the user's rule leaves that pull request to a person.
    pub not_merged: Option<String>,
}

impl Case {
    pub fn explain(&self) -> Explanation {
        let Judged { facts, verdict, .. } = &*self.judged;
        let mut usual = wording::explain(&facts.id, verdict, self.hold.as_ref(), facts.now);
        if let Some(review) = &self.review {
            usual = wording::explain_review(usual, verdict, review);
        }
        if let Some(reason) = &self.not_merged {
            usual.reason += &format!("; merge.when does not merge it, because {reason}");
        }
        match &self.failure {
            Some(failure) => wording::explain_failing(usual, failure, facts.now),
            None if !self.drafts.is_empty() => wording::explain_drafts(usual, &self.drafts),
            None => usual,
        }
    }

    /// That of the work on its branch, while it is in flight.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.judged.facts.summary()?.evidence.as_deref()
    }

    /// The tip of its branch, if someone has pushed since the evidence was gathered.
    pub fn unproven_head(&self) -> Option<&Oid> {
        let proven = &self.evidence()?.commit;
        self.judged.facts.branch.as_ref().map(|tip| &tip.oid).filter(|head| *head != proven)
    }

    /// Its role in a word, which for a PRD is one of a PRD's own.
    pub fn role_name(&self) -> &'static str {
        self.judged.facts.prd.as_ref().map_or(self.role.as_str(), |known| known.prd.role.as_str())
    }

    /// A red base is listed once, and not for each item that waits for it.
    pub fn needs_person(&self) -> bool {
        self.explain().needs_person && !matches!(self.hold, Some(Hold::BaseRed(_)))
    }

    /// Whether intake would take it, limits aside.
    pub fn is_ready(&self) -> bool {
        matches!(&self.judged.verdict, Verdict::Do(step) if step.start().is_some() && self.role == Role::Ready)
    }
}

#[derive(Debug, Clone)]
pub struct Overview {
    /// In intake's order.
    pub cases: Vec<Case>,
    pub problems: Vec<Problem>,
    pub fleet: Fleet,
}

impl Engine {
    /// Task and PRD files in the user's checkout that the queue does not have yet. The store must be synced.
    pub fn unpushed(&self) -> Vec<Problem> {
        let files = &self.config().files;
        let prds = self.ports.source.as_ref().map(|source| (&files.prd_dir, source.unpushed()));
        let problems = |(dir, found): (&String, Result<_>)| {
            found.unwrap_or_else(|error| vec![Problem { name: dir.clone(), error }])
        };
        [(&files.dir, self.ports.tracker.unpushed())].into_iter().chain(prds).flat_map(problems).collect()
    }

    pub fn overview(&self, roles: &[Role], prd_roles: &[PrdRole]) -> Result<Overview> {
        self.catch_up()?;
        self.overview_as_seen(roles, prd_roles)
    }

    /// The same, as of the last [`Engine::catch_up`].
    pub fn overview_as_seen(&self, roles: &[Role], prd_roles: &[PrdRole]) -> Result<Overview> {
        let mut survey = self.survey()?;
        let Gathered { leased, unleased, mut problems } = survey.gather(roles)?;
        let mut prds = vec![];
        survey.add_prds(prd_roles, &mut prds, &mut problems);
        let failures = self.failures();
        let policy = survey.policy();
        let mut drafts = Drafts::new(&survey);
        let mut judge = |entry: QueueEntry| {
            let id = entry.facts.id.clone();
            match survey.judge(entry) {
                Ok(judged) => Some(self.case(&policy, judged, None, &failures, &mut drafts)),
                Err(error) => {
                    problems.push(Problem { name: id.to_string(), error });
                    None
                }
            }
        };
        let mut cases = Vec::with_capacity(leased.len() + unleased.len() + prds.len());
        let entries = leased.into_iter().chain(unleased.into_iter().map(|item| survey.unleased(item)));
        cases.extend(entries.filter_map(&mut judge));
        cases.sort_by_cached_key(|case| case.judged.facts.queue_order());
        cases.extend(prds.into_iter().filter_map(judge));
        let fleet = self.fleet_with(&failures)?;
        let due = cases.iter_mut().filter_map(|Case { judged, hold, .. }| match &judged.verdict {
            Verdict::Do(step) => Some(((&judged.facts, hold), step)),
            _ => None,
        });
        let mut forecast = fleet.clone();
        for ((_, shown), _, hold) in select(due.collect(), |(facts, _), step| forecast.admit(facts, step, &policy)) {
            let is_forecast = hold == Some(Hold::NoSlot) && fleet.busy < Some(self.config().limits.jobs);
            *shown = if is_forecast { Some(Hold::InLine) } else { hold };
        }
        Ok(Overview { cases, problems, fleet })
    }

    /// The case with all of its facts, and the archive of its last life.
    pub fn why(&self, subject: &Subject) -> Result<(Case, Option<Arc<Record>>)> {
        self.catch_up()?;
        self.why_as_seen(subject)
    }

    /// The same, as of the last [`Engine::catch_up`].
    pub fn why_as_seen(&self, subject: &Subject) -> Result<(Case, Option<Arc<Record>>)> {
        let survey = self.survey()?;
        let mut judged = survey.judge(survey.read_subject(subject, false)?)?;
        let everything = |facts: &Facts| {
            facts.blockers()?;
            facts.children()?;
            facts.told()?;
            facts.lease.as_ref().map_or(Ok(None), |_| facts.pull()).map(drop)
        };
        if let Err(error) = survey.apply(&mut judged.facts, |facts, _| everything(facts)) {
            self.warn(Some(subject.id()), &format!("some facts cannot be read: {error}"));
        }
        let failures = self.failures();
        let hold = match &judged.verdict {
            Verdict::Do(step) => self.fleet_with(&failures)?.holds(&judged.facts, step, &survey.policy()),
            _ => None,
        };
        let archive = self.ports.leases.archived(&judged.facts.subject).ok().flatten();
        Ok((self.case(&survey.policy(), judged, hold, &failures, &mut Drafts::new(&survey)), archive))
    }

    fn case(
        &self,
        policy: &Policy<'_>,
        judged: Judged,
        hold: Option<Hold>,
        failures: &[Failure],
        drafts: &mut Drafts<'_>,
    ) -> Case {
        let role = match &judged.verdict {
            Verdict::Wait(Wait::Container { role, .. }) => role.clone(),
            _ => judged.facts.role(self.ports.tracker.capabilities()),
        };
        let activity = match &judged.verdict {
            // This machine knows its own stages at once, and others' from their heartbeats.
            Verdict::Wait(Wait::Running { .. }) if self.ports.workspace.lock_is_free(&judged.facts.id) => {
                judged.facts.summary().and_then(|summary| summary.activity.clone())
            }
            Verdict::Wait(Wait::Running { .. }) => self.ports.shell.activity(&judged.facts.id),
            _ => None,
        };
        let failure = match judged.verdict {
            Verdict::Do(_) if !failures.is_empty() => {
                let topic = step_of(&judged.facts.subject);
                failures.iter().find(|failure| failure.topic == topic).cloned().map(Box::new)
            }
            _ => None,
        };
        let facts = &judged.facts;
        let pull = facts.pull().ok().flatten().filter(|pull| pull.state == PullState::Open);
        let review = pull.zip(facts.summary()).and_then(|(pull, summary)| {
            let state = review::assess_item(facts, policy, pull).ok()?;
            Some(Box::new(ReviewState::of(pull, &state, summary, policy)))
        });
        Case {
            review,
            not_merged: match &judged.verdict {
                Verdict::Wait(Wait::InReview(..)) => pull.and_then(|pull| merge::why_not(facts, policy, pull)),
                _ => None,
            },
            drafts: drafts.awaited_by(&judged),
            judged: Box::new(judged),
            role,
            hold,
            activity: activity.map(Box::new),
            failure,
        }
    }
}
