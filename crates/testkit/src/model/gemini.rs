//! A step as a stream of Google's Gemini API.

use serde_json::{Value, json};

use super::{INPUT_TOKENS, OUTPUT_TOKENS, Step, TOKENS_PER_REPLY};

pub fn events(step: &Step, _: usize, _: &Value) -> Vec<Value> {
    let call = |name: &str, args: Value| json!({"functionCall": {"name": name, "args": args}});
    let part = match step {
        Step::Run(command) => call("run_shell_command", json!({"command": command})),
        Step::Write(path, text) => call("write_file", json!({"file_path": path, "content": text})),
        Step::Say(text) => json!({"text": text}),
        Step::Answer(answer) => json!({"text": answer.to_string()}),
    };
    let usage = json!({
        "promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": TOKENS_PER_REPLY,
    });
    let candidate = json!({"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"});
    vec![json!({"candidates": [candidate], "usageMetadata": usage})]
}
