use clap::Args;
use serde_json::json;
use shiftwork_core::config::{ForgeKind, Limits};
use shiftwork_core::recall::Recall;
use shiftwork_core::rules::{Facts, Step, Verdict, Wait};
use shiftwork_core::text::{one_line, plural};
use shiftwork_core::{Config, ErrorKind, Result, wording};

use shiftwork_engine::{Case, Engine};
use shiftwork_lease::Subject;

use crate::context::Context;
use crate::ui::{Output, view};

#[derive(Args)]
pub struct Why {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
}

impl Why {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine_with_prds()?;
        let found = engine.why(&project.subject(&engine, self.item.as_deref())?);
        let (case, archive) = found.inspect_err(|error| {
            if error.kind == ErrorKind::NotFound {
                project.warn_of_unpushed();
            }
        })?;
        let (facts, mut why) = (&case.judged.facts, case.explain());
        why.next = next(&case, project.config());
        let last_life = archive.as_ref().map(|record| Recall::of(&record.ledger));
        let recall = facts.recall().or(last_life.as_ref()).cloned().unwrap_or_default();
        let mut known = vec![format!("role: {}", view::role(&case))];
        known.extend(known_facts(facts, &recall));
        if let Some(at) = archive.as_ref().and_then(|record| record.lease.archived_at) {
            let left = archive
                .as_ref()
                .and_then(|record| record.lease.pr_number)
                .map(|pr| format!(", with pull request #{pr} left as it was"));
            let merged = last_life
                .as_ref()
                .and_then(|recall| recall.closed_by)
                .map(|pr| format!(", with pull request #{pr} merged"))
                .or(left);
            known.push(format!("archived: {}{}", view::local_time(at), merged.unwrap_or_default()));
        }
        let mut lines = vec![
            format!("{} {}", facts.id, one_line(view::title(&case), 200)),
            format!("Verdict  {}: {}", why.verdict, view::indented(&why.reason, 9)),
            format!("Facts    {}", view::indented(&known.join("\n"), 9)),
            format!("Spend    {}", spend(&recall, &project.config().limits)),
        ];
        lines.extend(why.next.as_ref().map(|next| format!("Next     {next}")));
        let (mut json, spent) = (view::case(&case), recall.spent());
        json["next"] = json!(why.next);
        json["facts"] = json!(known);
        json["spend"] = json!({"runs": recall.runs.len(), "tokens": spent.tokens, "usd": spent.usd});
        json["runs"] = json!(recall.runs);
        Ok(Output::lines(lines, json))
    }
}

/// What comes next for an item that a person has just acted on, as a sentence that follows another.
pub fn outlook(context: &Context, engine: &Engine, subject: &Subject) -> String {
    let Some((case, _)) = (!context.dry_run).then(|| engine.why(subject).ok()).flatten() else { return String::new() };
    let why = case.explain();
    match (&case.judged.verdict, &case.hold) {
        (Verdict::Do(step), None) if step.start().is_some() || matches!(step, Step::Respond(_) | Step::CloseOut(_)) => {
            " The next tick of `shiftwork run` takes it up.".into()
        }
        _ => format!(
            " For now nothing starts: {}.{}",
            one_line(&why.reason, 200),
            why.next.map(|next| format!(" See `{next}`.")).unwrap_or_default()
        ),
    }
}

/// The command that would move the item, or the page on which to review it.
pub fn next(case: &Case, config: &Config) -> Option<String> {
    match &case.judged.verdict {
        Verdict::Wait(Wait::InReview(pr)) if config.forge == ForgeKind::Local => {
            Some(format!("shiftwork review show {pr}"))
        }
        Verdict::Wait(Wait::InReview(_)) => case.judged.facts.pull.iter().flatten().find_map(|pull| pull.url.clone()),
        _ => case.explain().next,
    }
}

pub fn known_facts(facts: &Facts, recall: &Recall) -> Vec<String> {
    let mut known = vec![];
    known.extend(
        facts.item.as_ref().map(|item| format!("item: {}, priority {}", item.location, item.priority.as_str())),
    );
    known.push(facts.lease.as_ref().map_or("lease: none".into(), |leased| {
        format!("lease: {}, {}", leased.lease.phase, view::standing(&leased.lease, leased.standing, facts.now))
    }));
    if let Some(Some(pull)) = &facts.pull {
        let failed: Vec<_> = pull.failed_checks().map(|check| &*check.name).collect();
        let failed = if failed.is_empty() { String::new() } else { format!(", fails {}", failed.join(", ")) };
        let conflicts = if pull.conflicts { ", conflicts" } else { "" };
        known.push(format!(
            "pull request: {}, {}, into {}{conflicts}{failed}",
            pull.name(),
            pull.state.as_str(),
            pull.base
        ));
    }
    for blocker in facts.blockers.iter().flat_map(|blockers| &blockers.all) {
        let state =
            blocker.role.as_ref().map_or_else(|cause| format!("cannot be read ({cause})"), |role| format!("is {role}"));
        known.push(format!("blocker: {} {state}", blocker.id));
    }
    for child in facts.children.iter().flatten() {
        known.push(format!(
            "child: {} {}",
            child.id,
            child.role.as_ref().map_or("cannot be read".into(), |role| format!("is {role}"))
        ));
    }
    let begun = facts.lease.as_ref().is_some_and(|leased| leased.recall.block.is_none() && facts.prd.is_none());
    if begun
        && recall.revision.is_some()
        && facts.item.as_ref().is_some_and(|item| recall.revision.as_ref() != Some(&item.revision))
    {
        known.push(
            "text: it has changed since the last run began. Ask for the change in review, or use `retry --fresh`"
                .into(),
        );
    }
    known.extend(recall.tickets.iter().map(|ticket| format!("ticket: {} {}", ticket.id, one_line(&ticket.title, 100))));
    known.extend(
        recall.answered.as_ref().map(|answer| format!("answer: {} said: {}", answer.by, one_line(&answer.text, 200))),
    );
    known.extend(recall.runs.last().map(|run| {
        let end = run.outcome.map_or("has not reported an end", wording::run_outcome);
        format!(
            "last run: {} ({}) on {}, started {} ago, {end}",
            run.number,
            run.job,
            run.owner,
            wording::ago(run.started, facts.now)
        )
    }));
    known
}

pub fn spend(recall: &Recall, limits: &Limits) -> String {
    let (counted, allowance) = (recall.counted(), &recall.allowance);
    format!(
        "{}, {}\n         allowance used: {}/{} runs, {}/{} review rounds, {}/{} failed attempts, ${:.2}/${:.2}",
        plural(recall.runs.len(), "run"),
        wording::usage(recall.spent()),
        recall.counted_runs().count(),
        limits.runs_per_item,
        allowance.rounds,
        limits.review_rounds,
        allowance.failures_in_a_row,
        limits.failed_attempts,
        counted.usd,
        limits.usd_per_item,
    )
}
