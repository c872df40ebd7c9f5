//! What one command of a job came to, read from its report.

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::automation::{LastRun, RoutineResult};
use shiftwork_core::text::one_line;

use crate::context::Context;
use crate::ui::Output;

const MAX_SUMMARY_CHARS: usize = 500;

pub struct CommandOutcome {
    pub result: RoutineResult,
    summary: String,
    text: String,
}

impl CommandOutcome {
    pub fn plain(result: RoutineResult, text: String) -> Self {
        Self { result, summary: text.clone(), text }
    }
}

impl From<Result<Output>> for CommandOutcome {
    fn from(result: Result<Output>) -> Self {
        let Output { text, json, exit, .. } = match result {
            Ok(output) => output,
            Err(error) if error.marker().is_some() => return Self::plain(RoutineResult::Skipped, error.message),
            Err(error) => return Self::plain(RoutineResult::Failed, format!("error: {error}")),
        };
        // A report's field holds one entry, or a list of them.
        let first = |field: &&str| Some(json[field].get(0).unwrap_or(&json[field])).filter(|entry| entry.is_object());
        let said = |entry: &Value| {
            let text = |field: &str| entry[field].as_str();
            format!("{}: {}", text("id").unwrap_or_default(), text("reason").or(text("title")).unwrap_or_default())
        };
        let last_line = text.lines().next_back().unwrap_or_default();
        let done = ["started", "tended", "shipped", "repair", "filed"].iter().find_map(first);
        let (result, summary) = match (done, ["errors", "skipped"].iter().find_map(first).map(said)) {
            (_, trouble) if exit != 0 => (
                RoutineResult::Failed,
                trouble.unwrap_or_else(|| json["errors"][0].as_str().unwrap_or(last_line).into()),
            ),
            (Some(done), _) => (RoutineResult::Worked, said(done)),
            (None, trouble) => (RoutineResult::Idle, format!("{last_line} {}", trouble.unwrap_or_default())),
        };
        Self { result, summary, text }
    }
}

/// The command that says most stands for the run.
pub fn conclude(context: &Context, begun: LastRun, outcomes: &[CommandOutcome]) -> (LastRun, Output) {
    let first = |result| outcomes.iter().find(|outcome| outcome.result == result);
    let most_telling = first(RoutineResult::Failed).or(first(RoutineResult::Worked)).or(outcomes.first());
    let (outcome, summary) =
        most_telling.map_or((RoutineResult::Skipped, ""), |outcome| (outcome.result, &outcome.summary));
    let summary = one_line(&context.ui.secrets.redact(summary), MAX_SUMMARY_CHARS);
    let run = LastRun { ended_at: Some(Timestamp::now()), outcome, summary, ..begun };
    let output = Output::lines(outcomes.iter().map(|outcome| outcome.text.clone()), json!(run));
    (run, output.failing_if(outcome == RoutineResult::Failed))
}
