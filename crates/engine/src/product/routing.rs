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

use super::ask_until_valid;
use super::questions::put_questions;
use super::tickets::{
    prd_identity, recorded_tickets, recover_tickets, release_leaves, show_tickets, tickets_of, write_tickets,
};
use crate::Outcome;
use crate::claim::{Claim, ClaimOptions, Flow, Halt, LockedItem, Stop};
use crate::operation::Operation;
use crate::runs;

impl LockedItem<'_> {
    pub(crate) fn plan(&self, start: Start, job: Option<Job>) -> Result<Outcome> {
        let facts = &self.judged.facts;
        // What was settled for an earlier version of the PRD stays settled.
        let archive = if facts.lease.is_none() { self.engine().ports.leases.archived(&facts.subject)? } else { None };
        let events =
            archive.iter().flat_map(|record| LedgerSummary::of(&record.ledger).answers).map(|answer| Event::Answered {
                text: answer.question.map_or(answer.text.clone(), |question| format!("{question}\n\n{}", answer.text)),
                by: answer.by,
                researched: answer.researched,
            });
        let request = ClaimRequest { events: events.collect(), ..ClaimRequest::new(Phase::Working) };
        self.hold(
            ClaimOptions {
                start: Some(start),
                provisional: runs::reservation(self, job),
                ..ClaimOptions::new(request)
            },
            |claim| route(claim, start),
        )
    }

    pub(crate) fn ship(&self) -> Result<Outcome> {
        let source = self.engine().source()?;
        let facts = &self.judged.facts;
        self.engine().under_operation(Operation::RollUp, facts.location(), |held| {
            self.engine().ports.store.sync()?;
            if source.get(&facts.id)?.is_none_or(|prd| prd.role != PrdRole::Ticketed) {
                return Ok(Outcome::Changed);
            }
            source.set_role(held.confirm()?, &facts.id, PrdRole::Shipped).map(|()| Outcome::Shipped)
        })
    }
}

fn route(claim: &Claim<'_>, start: Start) -> Flow<Outcome> {
    let engine = claim.engine;
    let item = claim.item()?;
    let dry_run = claim.engine.settings.dry_run;
    if !dry_run {
        let was_blocked = claim.facts.prd.as_ref().is_some_and(|judged| judged.prd.role == PrdRole::Blocked);
        match present_prd(claim)?.role {
            PrdRole::InReview => {}
            PrdRole::Blocked if !was_blocked => return Err(Stop::Halt(Halt::Overtaken("it was blocked just now"))),
            _ => set_prd_role(claim, PrdRole::InReview)?,
        }
    }
    claim.accept_resumption();
    let (inputs, saved, empty, markdown, discussion) =
        claim.survey.apply(&mut Facts { lease: claim.facts_now().lease, ..claim.facts.clone() }, |facts, policy| {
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
        })?;
    let is_new = saved.is_none();
    if is_new {
        recover_tickets(claim)?;
    }
    for ticket in claim.survey.listed_tickets(&markdown, &recorded_tickets(claim)?)? {
        claim.held.record(Event::Ticket(ticket));
    }
    let policy = claim.survey.policy();
    let setting = PlanContext {
        identity: &prd_identity(claim),
        location: &item.location,
        text: &format!("{}\n\n{}", item.title, item.body),
        discussion: &discussion,
        existing: &recorded_tickets(claim)?,
        repos: policy.repos,
        names: &policy.capabilities.names,
        hold_labels: &policy.config.intake.hold_labels,
        opt_in: &engine.opted_in()?,
    };
    let plan = match saved {
        Some(plan) => plan,
        None => {
            let plan = if empty {
                Plan { questions: vec![wording::empty_prd()], ..Plan::default() }
            } else {
                make_plan(claim, &setting)?
            };
            // The plan that passed is the one that is written, whoever gets to finish it.
            claim.held.push_with(Event::Planned { inputs, plan: serde_json::json!(plan) }, &[])?;
            plan
        }
    };
    if dry_run {
        return Ok(Outcome::Validated {
            report: wording::plan_report(&plan, |key| setting.is_written(key)),
            plan,
            usage: claim.spent_here(),
        });
    } else if !plan.questions.is_empty() {
        return put_questions(claim, &plan.questions);
    }
    // A plan that was cut short is finished first, so that the next one knows of every ticket.
    stay_in_review(claim, is_new)?;
    write_tickets(claim, &plan, &setting)?;
    // Before the PRD lists them, or after a crash they would pass for other tickets and be listed twice.
    claim.held.heartbeat(&[])?;
    let tickets = tickets_of(claim, &plan)?;
    let source = engine.source()?;
    let theirs = prd::text_among_tickets(&source.document(&present_prd(claim)?)?.markdown);
    source.replace_section(
        claim.held.confirm()?,
        claim.id(),
        TICKETS,
        format!("{}\n\n{theirs}", wording::ticket_list(&tickets)).trim_end(),
    )?;
    let gaps = audit(claim, &tickets, &setting)?;
    if !gaps.is_empty() {
        return put_questions(claim, &gaps);
    }
    stay_in_review(claim, true)?;
    release_leaves(claim)?;
    set_prd_role(claim, PrdRole::Ticketed)?;
    let new = tickets.iter().filter(|ticket| !setting.is_written(&ticket.key)).count();
    let outcome = Outcome::Ticketed { tickets: tickets.into_iter().map(|ticket| ticket.id).collect(), new };
    claim.held.record(Event::Closed { pr: None, head: None, note: outcome.to_string() });
    claim.archive(&[])?;
    Ok(outcome)
}

fn make_plan(claim: &Claim<'_>, setting: &PlanContext<'_>) -> Flow<Plan> {
    let existing = show_tickets(claim, setting.existing)?;
    let brief = |context: &mut Context| {
        context.repos = setting.repos.known.clone();
        context.existing = existing.clone();
        context.max_listed = MAX_TICKETS;
    };
    ask_until_valid(claim, Job::Plan, brief, |plan: &Plan| {
        let mut faults = setting.faults(plan);
        let to_write = plan.tickets.iter().filter(|draft| !setting.is_written(&draft.key));
        for draft in to_write.take(if faults.is_empty() && plan.questions.is_empty() { MAX_TICKETS } else { 0 }) {
            let parent = draft.parent.as_ref().and_then(|key| setting.kind_of(key, plan));
            let objections = claim.engine.ports.tracker.objections(&setting.new_item(draft), parent)?;
            faults.extend(
                objections
                    .iter()
                    .map(|objection| format!("the tracker would not take the ticket `{}`: {objection}", draft.key)),
            );
        }
        Ok(faults)
    })
}

fn audit(claim: &Claim<'_>, tickets: &[Ticket], setting: &PlanContext<'_>) -> Flow<Vec<Question>> {
    let recorded = claim.summary().gaps.and_then(|gaps| serde_json::from_value(gaps.into()).ok());
    if let Some(gaps) = recorded {
        return Ok(gaps);
    }
    let written = show_tickets(claim, tickets)?;
    let faults = |audit: &Audit| {
        Ok(audit.gaps.as_ref().map_or(vec![wording::NO_GAPS_GIVEN.into()], |gaps| setting.question_faults(gaps)))
    };
    let gaps = ask_until_valid(claim, Job::Audit, |context| context.existing = written.clone(), faults)?
        .gaps
        .unwrap_or_default();
    claim.held.push_with(Event::Audited { gaps: gaps.iter().map(|gap| serde_json::json!(gap)).collect() }, &[])?;
    Ok(gaps)
}

/// The PRD as it is now, provided that it is still Shiftwork's to write to.
pub(super) fn present_prd(claim: &Claim<'_>) -> Flow<shiftwork_core::prd::Prd> {
    claim.engine.ports.store.sync()?;
    let prd = claim
        .engine
        .source()?
        .get(claim.id())?
        .ok_or_else(|| Error::not_found(format!("the PRD {} no longer exists", claim.id())))?;
    match prd.role {
        PrdRole::Ready | PrdRole::InReview | PrdRole::Blocked => Ok(prd),
        _ => Err(Stop::Halt(Halt::Overtaken("a person withdrew it"))),
    }
}

/// Stops if a person has blocked the PRD or, with `unchanged`, changed what the plan was made from.
fn stay_in_review(claim: &Claim<'_>, unchanged: bool) -> Flow<()> {
    claim.check_not_halted()?;
    claim.engine.source()?.refresh()?;
    let present = present_prd(claim)?;
    if present.role == PrdRole::Blocked {
        return Err(Stop::Halt(Halt::Overtaken("a person blocked it")));
    }
    let mut facts = Facts {
        item: Some(prd::as_item(&present)),
        prd: Some(Box::new(PrdFacts { prd: present, document: None })),
        ..claim.facts_now()
    };
    if unchanged && Some(claim.survey.apply(&mut facts, prd::inputs)?) != claim.summary().plan.map(|saved| saved.inputs)
    {
        claim.held.record(Event::Outdated);
        return Err(Stop::Halt(Halt::Overtaken("it changed while it was being planned")));
    }
    Ok(())
}

pub(crate) fn set_prd_role(claim: &Claim<'_>, role: PrdRole) -> Result<()> {
    claim.engine.source()?.set_role(claim.held.confirm()?, claim.id(), role)
}
