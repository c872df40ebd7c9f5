//! The verdicts as people read them. They come from the same rules as the behaviour.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::item::Problem;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::pull::PullState;
use shiftwork_core::role::Role;
use shiftwork_core::rules::approval::ReviewState;
use shiftwork_core::rules::{Facts, Fleet, Hold, Policy, Verdict, Wait, merge, review, select};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::wording::{self, Explanation};
use shiftwork_lease::evidence::Evidence;
use shiftwork_lease::ledger::{Activity, Failure, Usage};
use shiftwork_lease::{Event, ItemId, Oid, PrNumber, Record, Subject, refs};

use crate::drafts::Drafts;
use crate::failures::step_of;
use crate::{Engine, Judged};

const DAY: Duration = Duration::from_secs(86_400);

/// One item, and what would happen to it now.
#[derive(Debug, Clone)]
pub struct Case {
    pub judged: Judged,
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
        let Judged { facts, verdict, .. } = &self.judged;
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

/// An item that was merged and closed out.
#[derive(Debug, Clone)]
pub struct Finished {
    pub id: ItemId,
    pub title: String,
    pub pr: PrNumber,
    pub at: Timestamp,
    pub spent: Usage,
}

#[derive(Debug, Clone)]
pub struct RecentDays {
    /// Each UTC day's start and spend, today last.
    pub days: Vec<(Timestamp, Usage)>,
    /// Since the start of yesterday, newest first.
    pub finished: Vec<Finished>,
}

impl Engine {
    /// The last `days` days, from the ledgers as the last look saw them.
    pub fn past(&self, days: u32) -> Result<RecentDays> {
        let counted = self.today();
        let today = counted.start;
        let days_ago = |days: u32| today.checked_sub(DAY * days).unwrap_or(Timestamp::MIN);
        let mut past = RecentDays {
            days: (0..days).rev().map(|back| (days_ago(back), Usage::default())).collect(),
            finished: vec![],
        };
        for prefix in [refs::TASKS, refs::OPS, refs::ARCHIVE] {
            for record in self.readable(prefix, days_ago(days))? {
                let summary = LedgerSummary::of(&record.ledger);
                let spending = summary.spending().filter(|(at, _)| *at < today || counted.counts(*at));
                for (at, usage) in spending.map(|(at, spend)| (at, spend.usage)) {
                    let day = past.days.iter_mut().rfind(|(start, _)| *start <= at);
                    day.into_iter().for_each(|(_, spent)| *spent = *spent + usage);
                }
                let title = record.ledger.entries().iter().find_map(|entry| match &entry.event {
                    Event::Finished(finished) => Some(finished.title.clone()),
                    _ => None,
                });
                if let (Some(pr), Some(at)) =
                    (summary.closed_by, record.lease.archived_at.filter(|at| *at >= days_ago(1)))
                {
                    past.finished.push(Finished {
                        id: record.subject.id().clone(),
                        title: title.unwrap_or_default(),
                        pr,
                        at,
                        spent: summary.spent(),
                    });
                }
            }
        }
        past.finished.sort_by_key(|finished| std::cmp::Reverse(finished.at));
        Ok(past)
    }

    pub fn overview(&self, roles: &[Role], prd_roles: &[PrdRole]) -> Result<Overview> {
        self.catch_up()?;
        self.overview_as_seen(roles, prd_roles)
    }

    /// The same, as of the last [`Engine::catch_up`].
    pub fn overview_as_seen(&self, roles: &[Role], prd_roles: &[PrdRole]) -> Result<Overview> {
        let mut survey = self.survey()?;
        let (items, mut problems) = survey.gather(roles)?;
        let mut prds = vec![];
        survey.add_prds(prd_roles, &mut prds, &mut problems);
        let failures = self.failures();
        let mut drafts = Drafts::new(&survey);
        let mut cases = Vec::with_capacity(items.len() + prds.len());
        for candidate in items.into_iter().chain(prds) {
            let name = candidate.facts.id.to_string();
            match survey.judge(candidate) {
                Ok(judged) => cases.push(self.case(&survey.policy(), judged, None, &failures, &mut drafts)),
                Err(error) => problems.push(Problem { name, error }),
            }
        }
        let items = cases.partition_point(|case| case.judged.facts.prd.is_none());
        cases[..items].sort_by_cached_key(|case| case.judged.facts.queue_order());
        let fleet = self.fleet_with(&failures)?;
        let due = cases.iter().enumerate().filter_map(|(at, case)| match &case.judged.verdict {
            Verdict::Do(step) => Some((at, step.clone())),
            _ => None,
        });
        let mut forecast = fleet.clone();
        for (at, _, hold) in
            select(due.collect(), |at, step| forecast.admit(&cases[*at].judged.facts, step, &survey.policy()))
        {
            cases[at].hold = hold;
        }
        Ok(Overview { cases, problems, fleet })
    }

    /// The case with all of its facts, and the archive of its last life.
    pub fn why(&self, subject: &Subject) -> Result<(Case, Option<Arc<Record>>)> {
        let survey = self.look()?;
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
            judged,
            role,
            hold,
            activity: activity.map(Box::new),
            failure,
        }
    }
}
