//! A step as a stream of Anthropic's Messages API.

use serde_json::{Value, json};

use super::{INPUT_TOKENS, OUTPUT_TOKENS, Step};

pub fn events(step: &Step, number: usize, model: &Value) -> Vec<Value> {
    let (tool, input) = match step {
        Step::Run(command) => ("Bash", json!({"command": command})),
        Step::Answer(answer) => ("StructuredOutput", answer.clone()),
    };
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model, "content": [],
        "stop_reason": null, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1},
    });
    let block = json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": tool, "input": {}});
    let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ]
}
