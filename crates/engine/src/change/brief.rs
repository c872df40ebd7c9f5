//! What the author is told beyond the item itself.

use std::collections::{HashMap, HashSet};

use shiftwork_core::change::{Obstacle, Setback};
use shiftwork_core::ports::WorkStatus;
use shiftwork_core::prompt::{self, Context, Data};
use shiftwork_core::pull::{Feedback, FeedbackKind, PullRequest};
use shiftwork_core::rules::instructions::{Instruction, Said};
use shiftwork_core::rules::{Policy, review, title};
use shiftwork_core::text::{shorten, tail};
use shiftwork_core::{Result, wording};

use super::Task;
use super::prepare::Workbench;
use crate::claim::Claim;

const LOG_BYTES: usize = 8 << 10;
/// Past this many failed checks, the rest are named without their logs.
const LOGS: usize = 10;
/// Of a thread's answered comments, so that they leave room for the one to answer.
const EARLIER_BYTES: usize = 16 << 10;

/// `description` is that of the earlier work, if there is any.
pub(super) fn gather(
    claim: &Claim<'_>,
    task: &Task<'_>,
    bench: &Workbench,
    status: &WorkStatus,
    setback: Option<Setback>,
    mut news: Vec<Instruction>,
    description: Option<&String>,
) -> Result<impl FnOnce(&mut Context) + use<>> {
    let mut own = match task {
        Task::Implement { .. } => for_implement(claim)?,
        Task::Round { pull, state, .. } => {
            let policy = claim.survey.policy();
            let feedback = quote(&state.feedback, pull, &policy);
            Context { feedback, failures: failures(claim, pull, state), ..Context::default() }
        }
    };
    if let (Task::Round { state, .. }, true) = (task, news.is_empty()) {
        news.clone_from(&state.instructions);
    }
    for instruction in news {
        match instruction.said {
            Said::Edit => own.edited = true,
            Said::Words { by, text } => own.news.push(prompt::data(&by, &text)),
        }
    }
    let mut others = vec![];
    for obstacle in &status.obstacles {
        match obstacle {
            Obstacle::Conflicts(paths) => {
                own.conflicts = Some(prompt::verbatim("git", &paths.join("\n")));
                let workspace = &claim.engine.ports.workspace;
                // The agent may have begun a merge of commits that only it has.
                let log =
                    status.merging.as_ref().and_then(|it| workspace.commits_touching(&status.head, it, paths).ok());
                own.conflict_commits =
                    log.filter(|log| !log.is_empty()).map(|log| prompt::verbatim("git log", &shorten(&log, LOG_BYTES)));
            }
            other => others.push(other.clone()),
        }
    }
    own.dropped = bench.dropped.as_ref().map(|commit| commit.short().to_string());
    if !others.is_empty() {
        own.obstacles = Some(prompt::verbatim("Shiftwork", &wording::obstacles(&others).text()));
    }
    if !status.left_out.is_empty() {
        own.left_out = Some(prompt::verbatim("Shiftwork", &status.left_out.join("\n")));
    }
    own.description =
        description.map(|text| prompt::data("earlier runs", if text.is_empty() { "None was given." } else { text }));
    own.setback = setback.map(|setback| prompt::verbatim("Shiftwork", &setback.text()));
    Ok(move |context: &mut Context| {
        context.pull_template = own.pull_template;
        context.title_pattern = own.title_pattern;
        context.rejected = own.rejected;
        context.edited = own.edited;
        context.news = own.news;
        context.feedback = own.feedback;
        context.failures = own.failures;
        context.conflicts = own.conflicts;
        context.conflict_commits = own.conflict_commits;
        context.dropped = own.dropped;
        context.obstacles = own.obstacles;
        context.left_out = own.left_out;
        context.description = own.description;
        context.setback = own.setback.or(context.setback.take());
    })
}

/// Whatever trusted people have asked for in review, answered or not.
pub(super) fn all_feedback(claim: &Claim<'_>, task: &Task<'_>) -> Vec<Data> {
    let Task::Round { pull, .. } = task else { return vec![] };
    let policy = claim.survey.policy();
    let said = pull.feedback.iter().filter(|piece| review::counts(piece, &policy) && !piece.body.trim().is_empty());
    said.map(|piece| prompt::data(&origin(piece), &piece.body)).collect()
}

fn for_implement(claim: &Claim<'_>) -> Result<Context> {
    let engine = claim.engine;
    let template = engine.ports.workspace.pull_template(&claim.real_base_tip()?)?;
    Ok(Context {
        pull_template: template.map(|text| prompt::verbatim("the pull request template", &text)),
        title_pattern: title::as_regex(engine.config().pr.title_pattern.as_deref()).map(String::from),
        rejected: rejection(claim)?,
        ..Context::default()
    })
}

/// What trusted people said on the item's closed pull request.
fn rejection(claim: &Claim<'_>) -> Result<Option<Data>> {
    let (true, Some(number)) = (claim.summary().rejected, claim.held.lease().pr_number) else { return Ok(None) };
    let Some(pull) = claim.engine.ports.forge.snapshot(number)? else { return Ok(None) };
    let policy = claim.survey.policy();
    let said = pull.feedback.iter().filter(|piece| review::counts(piece, &policy));
    let said: Vec<_> = said.map(|piece| format!("A {}:\n\n{}", origin(piece), piece.body)).collect();
    let reasons = if said.is_empty() { "No reason was given.".into() } else { said.join("\n\n") };
    Ok(Some(prompt::data(&wording::pull_closed(&pull), &reasons)))
}

fn failures(claim: &Claim<'_>, pull: &PullRequest, state: &review::Assessment) -> Vec<Data> {
    let with_log = |(at, check)| {
        let log = if at < LOGS { claim.engine.ports.forge.check_log(pull, check) } else { Ok(String::new()) };
        let log = log.unwrap_or_else(|error| format!("Its log cannot be read: {}", error.message));
        let source = format!("check {} {}", check.name, check.url.as_deref().unwrap_or_default());
        prompt::verbatim(&source, &tail(&log, LOG_BYTES))
    };
    state.failures.iter().enumerate().map(with_log).collect()
}

/// Each of the `open` pieces, after whatever trusted people and Shiftwork said earlier in its thread. Nothing is
/// quoted twice: a piece names the one before it in its thread.
fn quote(open: &[Feedback], pull: &PullRequest, policy: &Policy<'_>) -> Vec<Data> {
    let open: HashSet<_> = open.iter().map(|piece| &piece.id).collect();
    let mut unquoted: HashMap<&String, String> = HashMap::new();
    let mut last_quoted: HashMap<&String, &String> = HashMap::new();
    let mut quotes = vec![];
    for piece in &pull.feedback {
        let thread = piece.thread.as_ref();
        if open.contains(&piece.id) {
            let earlier = thread.and_then(|thread| unquoted.remove(thread)).unwrap_or_default();
            let before = thread.and_then(|thread| last_quoted.insert(thread, &piece.id));
            let follows = before.map(|id| format!(", in the thread of id {id}")).unwrap_or_default();
            let body = if piece.body.trim().is_empty() { wording::BARE_REQUEST } else { &piece.body };
            let source = format!("id {}: {}{follows}", piece.id, origin(piece));
            quotes.push(prompt::data(&source, &(tail(&earlier, EARLIER_BYTES) + body)));
        } else if let Some(thread) = thread
            && (piece.author.is_us || review::counts(piece, policy))
        {
            *unquoted.entry(thread).or_default() += &format!("Earlier, from {}: {}\n\n", piece.author.name, piece.body);
        }
    }
    quotes
}

fn origin(piece: &Feedback) -> String {
    let place = match (&piece.path, piece.line) {
        (Some(path), Some(line)) => format!(" on {path}:{line}"),
        (Some(path), None) => format!(" on {path}"),
        (None, _) => String::new(),
    };
    let kind = if piece.kind == FeedbackKind::ChangesRequested { "request for changes" } else { "comment" };
    format!("{kind} by {}{place}", piece.author.name)
}
