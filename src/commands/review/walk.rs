//! `review` alone: one thing that waits for a person after another, each with what they can do about it.

use std::io::BufRead;
use std::sync::atomic::Ordering;

use clap::Parser;
use serde_json::json;
use shiftwork_core::config::ForgeKind;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::{one_line, plural};
use shiftwork_core::{Error, Result};
use shiftwork_engine::{Case, Engine};

use super::show::show;
use crate::cli::Cli;
use crate::context::Context;
use crate::inbox::{self, Waiting};
use crate::ui::{Output, explain, view};

/// Something that a person can choose, by the first letter of its name.
struct Choice {
    name: &'static str,
    command: Vec<String>,
    /// What is asked for next, and goes at the end of the command.
    asks: Option<&'static str>,
    /// The item stays on the screen afterwards.
    stays: bool,
}

#[derive(Default)]
struct Visit {
    has_acted: bool,
    quits: bool,
}

fn choice(name: &'static str, command: &[&str], asks: Option<&'static str>) -> Choice {
    Choice { name, command: command.iter().map(|word| (*word).into()).collect(), asks, stays: false }
}

pub fn run(context: &Context) -> Result<Output> {
    let engine = context.project()?.engine_with_prds()?;
    let overview = engine.overview(&Role::WORKING, &PrdRole::WORKING)?;
    let waiting = inbox::of(&overview.cases);
    if context.ui.json {
        let entry = |it: &Waiting| {
            let mut entry = view::case(&overview.cases[it.at]);
            entry["frees"] = json!(it.frees);
            entry
        };
        return Ok(Output::new("", json!({"waiting": Vec::from_iter(waiting.iter().map(entry))})));
    }
    let mut acted = 0;
    for (place, Waiting { at, frees }) in waiting.iter().enumerate() {
        // What was done to one may have changed the next.
        let case = match engine.why(&overview.cases[*at].judged.facts.subject) {
            Ok((case, _)) => case,
            Err(error) => {
                context.ui.warn(&error.to_string());
                continue;
            }
        };
        let frees = if *frees > 0 {
            format!(" (blocks {})", shiftwork_core::text::plural(*frees, "item"))
        } else {
            String::new()
        };
        let title = one_line(view::title(&case), 100);
        context.ui.say(&format!("\n== {} of {}: {} {title}{frees}", place + 1, waiting.len(), case.judged.facts.id));
        let visit = visit(context, &engine, &case)?;
        acted += usize::from(visit.has_acted);
        if visit.quits {
            break;
        }
    }
    let text = match waiting.len() {
        0 => "Nothing waits for you.".into(),
        count => format!("You acted on {acted} of {}. `shiftwork status` shows what is left.", plural(count, "item")),
    };
    Ok(Output::new(text, json!({})))
}

fn visit(context: &Context, engine: &Engine, case: &Case) -> Result<Visit> {
    let id = case.judged.facts.id.as_str();
    let mut choices = match inbox::open_pull(case) {
        Some(pull) => {
            let detail = engine.pull_detail(pull.number)?;
            let diff = detail.range.map(|(from, to)| context.repo()?.patch(&from, &to));
            let diff = diff.transpose().unwrap_or_else(|error| Some(error.to_string())).unwrap_or_default();
            let evidence = detail.record.and_then(|record| LedgerSummary::of(&record.ledger).evidence);
            context.ui.page(&show(&detail.pull, evidence.as_deref(), diff).text);
            let (number, head) = (&pull.number.to_string(), detail.pull.head.as_str());
            let mut choices = vec![choice("merge", &["review", "merge", number, "--head", head], None)];
            if engine.config().forge == ForgeKind::Local {
                choices.extend([
                    Choice { stays: true, ..choice("approve", &["review", "approve", number, "--head", head], None) },
                    choice("comment", &["review", "comment", number, "--"], Some("Your comment")),
                    choice("request changes", &["review", "request-changes", number, "--"], Some("What should change")),
                ]);
            }
            choices
        }
        None if inbox::takes_answer(case) => vec![
            choice("answer", &["answer", "--", id], Some("Your answer")),
            choice("retry", &["retry", "--", id], None),
        ],
        None => vec![choice("retry", &["retry", "--", id], None)],
    };
    if case.judged.facts.prd.is_none() {
        choices.push(choice("tell the agent", &["tell", "--", id], Some("What it should know")));
        choices.push(choice("drop the item", &["close", "--", id], Some("Why")));
    }
    let next = explain::next(case, engine.config()).map(|next| format!("\n-> {next}")).unwrap_or_default();
    context.ui.say(&format!("{}{next}", case.explain().reason));
    choose(context, &choices)
}

fn choose(context: &Context, choices: &[Choice]) -> Result<Visit> {
    let names = choices.iter().map(|choice| choice.name).chain(["skip", "quit"]);
    let menu = Vec::from_iter(names.map(|name| format!("[{}]{}", &name[..1], &name[1..]))).join(", ");
    let mut visit = Visit::default();
    loop {
        context.ui.say(&format!("{menu}?"));
        let answer = read_line(context)?.map_or("quit".into(), |answer| answer.trim().to_lowercase());
        if "skip".starts_with(&answer) {
            return Ok(visit);
        } else if "quit".starts_with(&answer) {
            return Ok(Visit { quits: true, ..visit });
        }
        let Some(choice) = choices.iter().find(|choice| choice.name.starts_with(&answer)) else { continue };
        let text = choice.asks.map(|question| read_text(context, question)).transpose()?;
        if text.as_ref().is_some_and(String::is_empty) {
            continue;
        }
        let words = ["shiftwork".into()].into_iter().chain(choice.command.clone()).chain(text);
        let parsed = Cli::try_parse_from(words).map_err(|error| Error::failed(error.to_string()));
        let output = parsed.and_then(|cli| cli.command.run(context)).unwrap_or_else(|error| context.ui.failure(&error));
        context.ui.say(&output.text);
        visit.has_acted |= output.exit == 0;
        if output.exit == 0 && !choice.stays {
            return Ok(visit);
        }
    }
}

/// It takes a mark to end it, so that no line of a pasted text is taken for a choice.
fn read_text(context: &Context, question: &str) -> Result<String> {
    context.ui.say(&format!("{question}? End with a line that has only a dot. With no text, you go back."));
    let mut lines = vec![];
    loop {
        match read_line(context)? {
            Some(line) if line.trim() == "." => return Ok(lines.join("\n").trim().into()),
            Some(line) => lines.push(line),
            None => return Ok(String::new()),
        }
    }
}

/// `None` at the end of the input, and after Ctrl-C.
fn read_line(context: &Context) -> Result<Option<String>> {
    let line = std::io::stdin().lock().lines().next().transpose().map_err(Error::io("stdin".as_ref()))?;
    Ok(line.filter(|_| !context.shutdown.load(Ordering::Relaxed)))
}
