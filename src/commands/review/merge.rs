use clap::Args;
use serde_json::{Value, json};
use shiftwork_core::config::MergeMethod;
use shiftwork_core::text::plural;
use shiftwork_core::{Error, Result, wording};
use shiftwork_engine::{MergeRequest, MergeResult, Merged};
use shiftwork_lease::{Oid, PrNumber};

use super::show::summary;
use crate::commands::why::what_comes_next;
use crate::context::Context;
use crate::project::Project;
use crate::ui::Output;

const HOW_TO_PULL: &str = "`git pull --rebase` brings the change here.";

#[derive(Args)]
pub struct Merge {
    #[arg(value_name = "PR", required_unless_present = "approved")]
    numbers: Vec<PrNumber>,
    /// Every pull request whose present change a trusted person has approved
    #[arg(long, conflicts_with = "numbers")]
    approved: bool,
    /// Verify nothing, and merge in spite of failed checks and open requests. Branch protection still holds
    #[arg(long)]
    force: bool,
    /// Make one commit of each, whatever `merge.method` says
    #[arg(long)]
    squash: bool,
    /// Merge only if the pull request still makes the change of this commit, given in full
    #[arg(long, value_name = "COMMIT", value_parser = super::full_commit, conflicts_with = "approved")]
    head: Option<Oid>,
}

impl Merge {
    pub fn run(self, context: &Context, project: &Project<'_>) -> Result<Output> {
        context.handle_stop_signals()?;
        let engine = project.engine()?;
        let method = if self.squash { MergeMethod::Squash } else { project.config().merge.method };
        let request =
            MergeRequest { numbers: self.numbers, method, force: self.force, by: project.person(), head: self.head };
        let is_single = request.numbers.len() == 1;
        let results = engine.merge_pulls(&request, |result| {
            if !is_single {
                context.ui.say(&line(context, result));
            }
        })?;
        let mut json = report(context, &results);
        let has_merged = !context.dry_run && results.iter().any(|it| matches!(it.result, Ok(Merged::Now)));
        let how_to_pull = if has_merged { format!(" {HOW_TO_PULL}") } else { String::new() };
        if let (true, [only]) = (is_single, &results[..]) {
            if let Err(error) = &only.result {
                let mut failure = context.ui.failure(error);
                json.as_object().into_iter().flatten().for_each(|(key, value)| failure.json[key] = value.clone());
                return Ok(failure);
            }
            let forge = project.forge()?;
            forge.refresh(&[only.pr])?;
            let pull = forge.snapshot(only.pr)?.map(|pull| summary(&pull));
            pull.iter().filter_map(Value::as_object).flatten().for_each(|(key, value)| json[key] = value.clone());
            let next = only.item.as_ref().map(|id| what_comes_next(context, &engine, &id.into())).unwrap_or_default();
            return Ok(Output::new(format!("{}{next}{how_to_pull}", line(context, only)), json));
        }
        let left = results.iter().filter(|it| it.result.is_err()).count();
        let text = if results.is_empty() {
            "No open pull request is approved.".into()
        } else {
            let merged =
                plural(results.iter().filter(|it| matches!(it.result, Ok(Merged::Now))).count(), "pull request");
            format!("{} {merged}, and {} {left}.{how_to_pull}", context.did("Merged", "merge"), left_verb(context))
        };
        Ok(Output::new(text, json).failing_if(left > 0))
    }
}

fn left_verb(context: &Context) -> &'static str {
    if context.dry_run { "leave" } else { "left" }
}

fn line(context: &Context, MergeResult { pr, result, .. }: &MergeResult) -> String {
    match result {
        Ok(Merged::Now) => format!("{} pull request #{pr}.", context.did("Merged", "merge")),
        Ok(Merged::Already) => format!("Pull request #{pr} is merged already."),
        Ok(Merged::Queued) => format!("Pull request #{pr} is in the forge's merge queue."),
        Err(Error { message, hint, .. }) => {
            let hint = hint.as_ref().map(|hint| format!("\n  {hint}")).unwrap_or_default();
            let reason = message.split_once(wording::IS_NOT_MERGED).map_or(&**message, |(_, reason)| reason);
            format!("{} pull request #{pr}: {}.{hint}", context.did("Left", "leave"), reason.trim_end_matches('.'))
        }
    }
}

fn report(context: &Context, results: &[MergeResult]) -> Value {
    let (mut merged, mut left) = (vec![], vec![]);
    for MergeResult { pr, item, result } in results {
        match result {
            Ok(how) => merged.push(json!({"number": pr, "item": item, "queued": *how == Merged::Queued})),
            Err(error) => left.push(json!({"number": pr, "item": item, "reason": error.message, "next": error.hint})),
        }
    }
    json!({"merged": merged, "left": left, "dry_run": context.dry_run})
}
