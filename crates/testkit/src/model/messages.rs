//! A step as a stream of Anthropic's Messages API.

use serde_json::{Value, json};
use shiftwork_core::json::list;

use super::{INPUT_TOKENS, OUTPUT_TOKENS, Step};

pub fn events(step: &Step, number: usize, request: &Value) -> Vec<Value> {
    let model = &request["model"];
    let offers = |name: &str| list(&request["tools"]).iter().any(|tool| tool["name"] == name);
    let call = |tool: &str, input: Value| {
        let block = json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": tool, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input.to_string()}), "tool_use")
    };
    // The tools in lower case are OpenCode's and Copilot's.
    let (block, delta, stop_reason) = match step {
        Step::Run(command) if offers("bash") => call("bash", json!({"command": command, "description": "Run it"})),
        Step::Run(command) => call("Bash", json!({"command": command})),
        Step::Write(path, text) if offers("create") => call("create", json!({"path": path, "file_text": text})),
        Step::Write(path, text) => call("write", json!({"filePath": path, "content": text})),
        Step::Answer(answer) => call("StructuredOutput", answer.clone()),
        Step::Say(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
    };
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model, "content": [],
        "stop_reason": null, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1},
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ]
}
