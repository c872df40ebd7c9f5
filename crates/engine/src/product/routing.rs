//! Validate and route: a PRD becomes either questions on its page or a checked tree of tickets.

use shiftwork_core::job::Job;
use shiftwork_core::plan::{Audit, MAX_TICKETS, Plan, PlanContext, Question};
use shiftwork_core::prd::{PrdRole, TICKETS};
use shiftwork_core::prompt::Context;
use shiftwork_core::rules::prd::PrdFacts;
use shiftwork_core::rules::{Facts, Start, notes, prd};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::ledger::Ticket;
use shiftwork_lease::{ClaimRequest, Event, Phase};

use crate::Outcome;
use crate::claim::{Claim, ClaimOptions, Flow, Halt, LockedItem, Stop};
use crate::operation::Operation;

impl LockedItem<'_> {
    pub(crate) fn plan(&self, start: Start, job: Option<Job>) -> Result<Outcome> {
        let facts = &self.judged.facts;
        // What was settled for an earlier version of the PRD stays settled.
        let archive = self.engine().ports.leases.archived(&facts.subject)?.filter(|_| facts.lease.is_none());
        let events =
            archive.iter().flat_map(|record| LedgerSummary::of(&record.ledger).answers).map(|answer| Event::Answered {
                text: answer.question.map_or(answer.text.clone(), |question| format!("{question}\n\n{}", answer.text)),
                by: answer.by,
                researched: answer.researched,
            });
        let request = ClaimRequest { events: events.collect(), ..ClaimRequest::new(Phase::Working) };
        self.hold(ClaimOptions { start: Some(start), job, ..ClaimOptions::new(request) }, |claim| claim.route(start))
    }

    pub(crate) fn ship(&self) -> Result<Outcome> {
        let (source, facts) = (self.engine().source()?, &self.judged.facts);
        self.engine().under_operation(Operation::RollUp, facts.location(), |held| {
            self.engine().ports.store.sync()?;
            if source.get(&facts.id)?.is_none_or(|prd| prd.role != PrdRole::Ticketed) {
                return Ok(Outcome::Changed);
            }
            source.set_role(held.confirm()?, &facts.id, PrdRole::Shipped).map(|()| Outcome::Shipped)
        })
    }
}

impl Claim<'_> {
    fn route(&self, start: Start) -> Flow<Outcome> {
        let (engine, item, dry_run) = (self.engine, self.item()?, self.engine.settings.dry_run);
        if !dry_run && self.present_prd()?.role != PrdRole::InReview {
            self.set_prd_role(PrdRole::InReview)?;
        }
        self.accept_resumption();
        let (inputs, saved, empty, markdown, discussion) = self.survey.apply(
            &mut Facts { lease: self.facts_now().lease, ..self.facts.clone() },
            |facts, policy| {
                let comments = notes::trusted_comments(facts.history()?, policy).map(|comment| comment.body.clone());
                let answers =
                    facts.summary().into_iter().flat_map(|summary| &summary.answers).map(|answer| answer.text.clone());
                let discussion = comments.chain(answers).collect::<Vec<_>>().join("\n");
                let markdown = facts.document()?.markdown.clone();
                Ok((
                    prd::inputs(facts, policy)?,
                    prd::saved_plan(facts, policy, start)?,
                    prd::says_nothing(facts, policy)?,
                    markdown,
                    discussion,
                ))
            },
        )?;
        let is_new = saved.is_none();
        if is_new {
            self.recover_tickets()?;
        }
        for ticket in self.survey.listed_tickets(&markdown, &self.tickets()?)? {
            self.held.record(Event::Ticket(ticket));
        }
        let policy = self.survey.policy();
        let setting = PlanContext {
            identity: &self.prd_identity(),
            location: &item.location,
            text: &format!("{}\n\n{}", item.title, item.body),
            discussion: &discussion,
            existing: &self.tickets()?,
            repos: policy.repos,
            names: &policy.capabilities.names,
            opt_in: &engine.opted_in()?,
        };
        let plan = match saved {
            Some(plan) => plan,
            None => {
                let plan = if empty {
                    Plan { questions: vec![wording::empty_prd()], ..Plan::default() }
                } else {
                    self.make_plan(&setting)?
                };
                // The plan that passed is the one that is written, whoever gets to finish it.
                self.held.push_with(Event::Planned { inputs, plan: serde_json::json!(plan) }, &[])?;
                plan
            }
        };
        if dry_run {
            return Ok(Outcome::Validated {
                report: wording::plan_report(&plan, |key| setting.is_written(key)),
                plan,
                usage: self.spent_here(),
            });
        } else if !plan.questions.is_empty() {
            return self.put_questions(&plan.questions);
        }
        // A plan that was cut short is finished first, so that the next one knows of every ticket.
        self.stay_in_review(is_new)?;
        self.write_tickets(&plan, &setting)?;
        // Before the PRD lists them, or after a crash they would pass for other tickets and be listed twice.
        self.held.heartbeat(&[])?;
        let (tickets, source) = (self.tickets_of(&plan)?, engine.source()?);
        let theirs = prd::text_among_tickets(&source.document(&self.present_prd()?)?.markdown);
        source.replace_section(
            self.held.confirm()?,
            self.id(),
            TICKETS,
            format!("{}\n\n{theirs}", wording::ticket_list(&tickets)).trim_end(),
        )?;
        let gaps = self.audit(&tickets, &setting)?;
        if !gaps.is_empty() {
            return self.put_questions(&gaps);
        }
        self.stay_in_review(true)?;
        self.release_leaves()?;
        self.set_prd_role(PrdRole::Ticketed)?;
        let new = tickets.iter().filter(|ticket| !setting.is_written(&ticket.key)).count();
        let outcome = Outcome::Ticketed { tickets: tickets.into_iter().map(|ticket| ticket.id).collect(), new };
        self.held.record(Event::Closed { pr: None, head: None, note: outcome.to_string() });
        self.archive(&[])?;
        Ok(outcome)
    }

    fn make_plan(&self, setting: &PlanContext<'_>) -> Flow<Plan> {
        let existing = self.show_tickets(setting.existing)?;
        let brief = |context: &mut Context| {
            (context.repos, context.existing, context.max_listed) =
                (setting.repos.known.clone(), existing.clone(), MAX_TICKETS);
        };
        self.ask_until_sound(Job::Plan, brief, |plan: &Plan| {
            let mut faults = setting.faults(plan);
            let to_write = plan.tickets.iter().filter(|draft| !setting.is_written(&draft.key));
            for draft in to_write.take(if faults.is_empty() && plan.questions.is_empty() { MAX_TICKETS } else { 0 }) {
                let parent = draft.parent.as_ref().and_then(|key| setting.kind_of(key, plan));
                let objections = self.engine.ports.tracker.objections(&setting.new_item(draft), parent)?;
                faults.extend(
                    objections
                        .iter()
                        .map(|objection| format!("the tracker would not take the ticket `{}`: {objection}", draft.key)),
                );
            }
            Ok(faults)
        })
    }

    fn audit(&self, tickets: &[Ticket], setting: &PlanContext<'_>) -> Flow<Vec<Question>> {
        let recorded = self.summary().gaps.and_then(|gaps| serde_json::from_value(gaps.into()).ok());
        if let Some(gaps) = recorded {
            return Ok(gaps);
        }
        let written = self.show_tickets(tickets)?;
        let faults = |audit: &Audit| {
            Ok(audit.gaps.as_ref().map_or(vec!["the answer needs a list of gaps, which may be empty".into()], |gaps| {
                setting.question_faults(gaps)
            }))
        };
        let gaps = self
            .ask_until_sound(Job::Audit, |context| context.existing = written.clone(), faults)?
            .gaps
            .unwrap_or_default();
        self.held.push_with(Event::Audited { gaps: gaps.iter().map(|gap| serde_json::json!(gap)).collect() }, &[])?;
        Ok(gaps)
    }

    /// The PRD as it is now, provided that it is still Shiftwork's to write to.
    pub(super) fn present_prd(&self) -> Flow<shiftwork_core::prd::Prd> {
        self.engine.ports.store.sync()?;
        let prd = self
            .engine
            .source()?
            .get(self.id())?
            .ok_or_else(|| Error::not_found(format!("the PRD {} no longer exists", self.id())))?;
        match prd.role {
            PrdRole::Ready | PrdRole::InReview | PrdRole::Blocked => Ok(prd),
            _ => Err(Stop::Halt(Halt::Overtaken("a person withdrew it"))),
        }
    }

    /// Stops if a person has blocked the PRD or, with `unchanged`, changed what the plan was made from.
    fn stay_in_review(&self, unchanged: bool) -> Flow<()> {
        self.go_on()?;
        self.engine.source()?.refresh()?;
        let present = self.present_prd()?;
        if present.role == PrdRole::Blocked {
            return Err(Stop::Halt(Halt::Overtaken("a person blocked it")));
        }
        let mut facts = Facts {
            item: Some(prd::as_item(&present)),
            prd: Some(Box::new(PrdFacts { prd: present, document: None })),
            ..self.facts_now()
        };
        if unchanged
            && Some(self.survey.apply(&mut facts, prd::inputs)?) != self.summary().plan.map(|saved| saved.inputs)
        {
            self.held.record(Event::Outdated);
            return Err(Stop::Halt(Halt::Overtaken("it changed while it was being planned")));
        }
        Ok(())
    }

    pub(crate) fn set_prd_role(&self, role: PrdRole) -> Result<()> {
        self.engine.source()?.set_role(self.held.confirm()?, self.id(), role)
    }
}
