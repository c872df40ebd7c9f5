//! Getting a job's answer. The protocol has no structured output, so the prompt asks for a file.

use serde_json::Value;
use shiftwork_core::job::Job;

use super::profile::Profile;
use crate::dialect::Call;

pub const AFTER_REFUSAL: &str =
    "A rule refused that, and will refuse it again. Go on without it, and give your answer.";

/// What follows the job's own prompt.
pub fn instructions(call: &Call, profile: &Profile) -> String {
    let mut text = format!(
        "\n\n## Where your answer goes\n\nAs your last step, write the JSON to the file `{}`. Then end your turn, since \
         nobody is there to reply. This is the schema:\n\n{}\n",
        call.result_file().display(),
        call.request.job.schema()
    );
    if !call.request.job.writes() {
        text += "\nYou may edit no other file.\n";
    }
    if let Some(name) = profile.instructions.filter(|name| call.request.place.dir.join(name).is_file()) {
        text += &format!("\nBefore you begin, read the project's instructions in `{name}`.\n");
    }
    text
}

/// A model may end its last message with the answer instead, alone or in a code block.
pub fn in_message(message: &str, job: Job) -> Option<Value> {
    let in_block = || {
        let (_, block) = message.strip_suffix("\n```")?.rsplit_once("```json\n")?;
        serde_json::from_str(block).ok()
    };
    let answer: Value = serde_json::from_str(message).ok().or_else(in_block)?;
    let schema = job.schema();
    let fields = answer.as_object()?;
    (!fields.is_empty() && fields.keys().all(|name| schema["properties"].get(name).is_some())).then_some(answer)
}
