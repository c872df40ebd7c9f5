//! A step as a stream of OpenAI's Responses API.

use serde_json::{Value, json};

use super::{INPUT_TOKENS, OUTPUT_TOKENS, Step, TOKENS_PER_REPLY};

pub fn events(step: &Step, number: usize, request: &Value) -> Vec<Value> {
    let model = &request["model"];
    let item = match step {
        Step::Run(command) => json!({
            "type": "function_call", "call_id": format!("call_{number}"), "name": "exec_command",
            "arguments": json!({"cmd": command}).to_string(),
        }),
        Step::Answer(answer) => json!({
            "type": "message", "id": format!("msg_{number}"), "role": "assistant",
            "content": [{"type": "output_text", "text": answer.to_string()}],
        }),
        Step::Write(..) | Step::Say(_) => panic!("{step:?} is for the agents that speak ACP"),
    };
    let id = format!("resp_{number}");
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": TOKENS_PER_REPLY});
    vec![
        json!({"type": "response.created", "response": {"id": id, "model": model}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}
