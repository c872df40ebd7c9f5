use clap::Args;
use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::rules::{Step, Verdict, Wait};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::one_line;
use shiftwork_engine::Engine;
use shiftwork_lease::Subject;

use crate::context::Context;
use crate::ui::{Output, explain, view};

#[derive(Args)]
pub struct Why {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
}

impl Why {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine_with_prds()?;
        let (case, archive) = project.why(&engine, self.item.as_deref())?;
        let facts = &case.judged.facts;
        let mut why = case.explain();
        why.next = explain::next(&case, project.config());
        let last_life = archive.as_ref().map(|record| LedgerSummary::of(&record.ledger));
        let summary = facts.summary().or(last_life.as_ref()).cloned().unwrap_or_default();
        let mut known = vec![format!("role: {}", view::role(&case))];
        known.extend(explain::known_facts(facts, &summary, project.config()));
        known.extend(explain::stage(&case).map(|stage| format!("now: {stage}")));
        if let Some(at) = archive.as_ref().and_then(|record| record.lease.archived_at) {
            let left = archive
                .as_ref()
                .and_then(|record| record.lease.pr_number)
                .map(|pr| format!(", with pull request #{pr} left as it was"));
            let merged = last_life
                .as_ref()
                .and_then(|summary| summary.closed_by)
                .map(|pr| format!(", with pull request #{pr} merged"))
                .or(left);
            known.push(format!("archived: {}{}", view::local_time(at), merged.unwrap_or_default()));
        }
        let mut lines = vec![
            format!("{} {}", facts.id, one_line(view::title(&case), 200)),
            format!("Verdict  {}: {}", why.verdict, view::indented(&why.reason, 9)),
            format!("Facts    {}", view::indented(&known.join("\n"), 9)),
            format!("Spend    {}", explain::spend(&summary, &project.config().limits).replace('\n', "\n         ")),
        ];
        lines.extend(why.next.as_ref().map(|next| format!("Next     {next}")));
        let mut json = view::case(&case);
        let spent = summary.spent();
        json["next"] = json!(why.next);
        json["facts"] = json!(known);
        json["spend"] = json!({"runs": summary.runs.len(), "tokens": spent.tokens, "usd": spent.usd});
        json["runs"] = json!(summary.runs);
        Ok(Output::lines(lines, json))
    }
}

/// What comes next for an item that a person has just acted on, as a sentence that follows another.
pub fn what_comes_next(context: &Context, engine: &Engine, subject: &Subject) -> String {
    if context.dry_run {
        return String::new();
    }
    let Ok((case, _)) = engine.why(subject) else { return String::new() };
    let why = case.explain();
    match (&case.judged.verdict, &case.hold) {
        (Verdict::Do(step), None)
            if step.start().is_some() || matches!(step, Step::Respond(_) | Step::CloseOut(_) | Step::Land(_)) =>
        {
            " The next tick of `shiftwork run` takes it up.".into()
        }
        (Verdict::Wait(Wait::Running { owner }), _) => {
            format!(" {owner} is working on it, and takes this up next.")
        }
        (Verdict::Wait(Wait::InReview(..) | Wait::ToLand(..)), _) => format!(" Now {}.", one_line(&why.reason, 400)),
        _ => format!(
            " For now nothing starts: {}.{}",
            one_line(&why.reason, 200),
            why.next.map(|next| format!(" See `{next}`.")).unwrap_or_default()
        ),
    }
}
