//! What one command of a job came to, read from its report.

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::automation::{Ending, LastRun};
use shiftwork_core::text::one_line;

use crate::context::Context;
use crate::ui::Output;

const MAX_SUMMARY_CHARS: usize = 500;

pub struct Turn {
    pub ending: Ending,
    summary: String,
    text: String,
}

impl Turn {
    pub fn plain(ending: Ending, text: String) -> Self {
        Self { ending, summary: text.clone(), text }
    }
}

impl From<Result<Output>> for Turn {
    fn from(result: Result<Output>) -> Self {
        let Output { text, json, exit } = match result {
            Ok(output) => output,
            Err(error) if error.marker().is_some() => return Self::plain(Ending::Skipped, error.message),
            Err(error) => return Self::plain(Ending::Failed, format!("error: {error}")),
        };
        // A report's field holds one entry, or a list of them.
        let first = |field: &&str| Some(json[field].get(0).unwrap_or(&json[field])).filter(|entry| entry.is_object());
        let said = |entry: &Value| {
            let text = |field: &str| entry[field].as_str();
            format!("{}: {}", text("id").unwrap_or_default(), text("reason").or(text("title")).unwrap_or_default())
        };
        let last_line = text.lines().next_back().unwrap_or_default();
        let done = ["started", "tended", "shipped", "repair", "filed"].iter().find_map(first);
        let (ending, summary) = match (done, ["errors", "skipped"].iter().find_map(first).map(said)) {
            (_, trouble) if exit != 0 => {
                (Ending::Failed, trouble.unwrap_or_else(|| json["errors"][0].as_str().unwrap_or(last_line).into()))
            }
            (Some(done), _) => (Ending::Worked, said(done)),
            (None, trouble) => (Ending::Idle, format!("{last_line} {}", trouble.unwrap_or_default())),
        };
        Self { ending, summary, text }
    }
}

/// The turn that says most stands for the run.
pub fn conclude(context: &Context, begun: LastRun, turns: &[Turn]) -> (LastRun, Output) {
    let first = |ending| turns.iter().find(|turn| turn.ending == ending);
    let telling = first(Ending::Failed).or(first(Ending::Worked)).or(turns.first());
    let (outcome, summary) = telling.map_or((Ending::Skipped, ""), |turn| (turn.ending, &turn.summary));
    let summary = one_line(&context.ui.secrets.redact(summary), MAX_SUMMARY_CHARS);
    let run = LastRun { ended_at: Some(Timestamp::now()), outcome, summary, ..begun };
    let output = Output::lines(turns.iter().map(|turn| turn.text.clone()), json!(run));
    (run, output.failing_if(outcome == Ending::Failed))
}
