//! `ready`, `answer`, `tell`, `retry`, `close` and `take`.

use clap::Args;
use serde_json::json;
use shiftwork_core::{Result, wording};

use super::why::what_comes_next;
use crate::context::Context;
use crate::ui::Output;

#[derive(Args)]
pub struct Ready {
    item: String,
}

impl Ready {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine()?;
        let id = project.item(Some(&self.item))?;
        engine.make_ready(&id).inspect_err(|error| project.warn_if_not_found(error))?;
        let next = what_comes_next(context, &engine, &(&id).into());
        let text = format!("{} {id} ready.{next}", context.did("Marked", "mark"));
        Ok(Output::new(text, json!({"id": id, "dry_run": context.dry_run})))
    }
}

#[derive(Args)]
pub struct Answer {
    item: String,
    /// Your answer. The agent gets it with its question
    #[arg(required = true, num_args = 1..)]
    text: Vec<String>,
}

impl Answer {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine_with_prds()?;
        let subject = engine.identify(&self.item)?;
        let id = subject.id();
        engine.answer(&subject, &project.person(), &self.text.join(" "))?;
        let text =
            format!("{} {id}.{}", context.did("Answered", "answer"), what_comes_next(context, &engine, &subject));
        Ok(Output::new(text, json!({"id": id, "dry_run": context.dry_run})))
    }
}

#[derive(Args)]
pub struct Tell {
    item: String,
    /// What the agent should know or do. It gets this before anything more is published
    #[arg(required = true, num_args = 1..)]
    text: Vec<String>,
}

impl Tell {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine()?;
        let told = engine.tell(&project.item(Some(&self.item))?, &project.person(), &self.text.join(" "));
        let id = told.inspect_err(|error| project.warn_if_not_found(error))?;
        let next = what_comes_next(context, &engine, &(&id).into());
        let text = format!("{} the agent of {id}.{next}", context.did("Told", "tell"));
        Ok(Output::new(text, json!({"id": id, "dry_run": context.dry_run})))
    }
}

#[derive(Args)]
pub struct Retry {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
    /// Set the branch aside in a ref and start again from the base
    #[arg(long)]
    fresh: bool,
    /// Every item that is blocked because it failed. A question or a rejected pull request is left as it is
    #[arg(long, conflicts_with = "item")]
    all: bool,
}

impl Retry {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine_with_prds()?;
        let by = project.person();
        let ids =
            if self.all { engine.blocked_items()? } else { vec![project.subject(&engine, self.item.as_deref())?] };
        let mut lines = vec![];
        let mut freed = vec![];
        let mut errors = vec![];
        for subject in &ids {
            let id = subject.id();
            match engine.retry(subject, &by, self.fresh) {
                Ok(saved) => {
                    lines.push(format!(
                        "{} {id}.{}",
                        context.did("Freed", "free"),
                        what_comes_next(context, &engine, subject)
                    ));
                    lines.extend(saved.iter().map(|name| format!("  Its work is kept in {name} on the remote.")));
                    freed.push(json!({"id": id, "saved": saved}));
                }
                Err(error) if self.all => {
                    context.ui.warn(&wording::about(id.as_str(), &error.to_string()));
                    errors.push(json!({"id": id, "reason": error.to_string()}));
                }
                Err(error) => return Err(error),
            }
        }
        if ids.is_empty() {
            lines.push("No item is blocked because it failed.".into());
        }
        Ok(Output::lines(lines, json!({"freed": freed, "errors": errors, "dry_run": context.dry_run}))
            .failing_if(!errors.is_empty()))
    }
}

#[derive(Args)]
pub struct Close {
    item: String,
    /// Why. It is written to the item
    reason: Vec<String>,
}

impl Close {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let closed =
            project.engine()?.close(&project.item(Some(&self.item))?, &project.person(), &self.reason.join(" "));
        let id = closed.inspect_err(|error| project.warn_if_not_found(error))?;
        let text = format!("{} {id}, as not to be done. Any work on it is kept.", context.did("Closed", "close"));
        Ok(Output::new(text, json!({"id": id, "dry_run": context.dry_run})))
    }
}

#[derive(Args)]
pub struct Take {
    /// The item. Inside its worktree it can be left out
    item: Option<String>,
}

impl Take {
    pub fn run(self, context: &Context) -> Result<Output> {
        context.handle_stop_signals()?;
        let project = context.project()?;
        let id = project.item(self.item.as_deref())?;
        let path = project.engine()?.take(&id, &project.person())?;
        let text = format!(
            "{} {id}. No agent touches it until `{}`. Its worktree is:\n{}",
            context.did("You have", "give you"),
            wording::command("retry", &id),
            path.display()
        );
        Ok(Output::new(text, json!({"id": id, "worktree": path.to_string_lossy(), "dry_run": context.dry_run})))
    }
}
