//! Damaged streams. What comes of them goes to a ledger, a terminal and a command line.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use shiftwork_lease::ledger::Usage;
use shiftwork_testkit::fuzz::{config, damaged_json};

use super::*;

fn survives(kind: AgentKind, events: Value) {
    survives_after(kind, &[], events);
}

/// Each stream begins with some or all of `opening`, undamaged.
fn survives_after(kind: AgentKind, opening: &[Value], events: Value) {
    let bench = Mutex::new(Bench::new(kind));
    let line = (damaged_json(serde_json::from_value(events).unwrap()), prop::option::weighted(0.1, 0..200_usize))
        .prop_map(|(event, cut)| event.to_string().chars().take(cut.unwrap_or(usize::MAX)).collect::<String>());
    proptest!(config(), |(lines in vec(line, 0..8), code in 0..2, opened in 0..8_usize)| {
        let lines: Vec<_> = opening.iter().take(opened).map(Value::to_string).chain(lines).collect();
        let mut bench = bench.lock();
        // A second launch follows a session that could not be resumed.
        *bench.replay.takes.lock() = [take(&lines, Exit::Code(code))].into();
        let outcome = match bench.try_run(take(&lines, Exit::Code(code))) {
            Err(error) if error.message.contains("speaks version") => return Ok(()),
            outcome => outcome.unwrap(),
        };
        bench.replay.launches.lock().drain(..).for_each(|launch| {
            let resumed = launch.argv.iter().skip_while(|word| !word.contains("resume")).last();
            assert!(resumed.is_none() || launch.argv.iter().any(|word| word.ends_with(SESSION)), "{launch:?}");
        });
        // A ledger adds runs up, and must be readable afterwards.
        let twice = outcome.usage + outcome.usage;
        prop_assert_eq!(serde_json::from_str::<Usage>(&json!(twice).to_string()).map(|it| it.tokens).ok(), Some(twice.tokens));
        prop_assert!(outcome.usage.usd >= 0.0);
        prop_assert_eq!(bench.spent().last().copied().unwrap_or_default(), outcome.usage.tokens);
        for event in &bench.events {
            prop_assert!(!matches!(event, AgentEvent::Activity(text) if text.contains(char::is_control)), "{:?}", event);
        }
    });
}

#[test]
fn claude() {
    let spent = json!({"large": {"inputTokens": 9, "costUSD": 1.5}, "small": {"outputTokens": 9, "costUSD": 0.5}});
    let content =
        json!([{"type": "text", "text": "Hm."}, {"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}]);
    let events = json!([
        {"type": "system", "subtype": "init", "session_id": SESSION},
        {"type": "system", "subtype": "api_retry", "error": "server_error", "error_status": 529},
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1_800_000_000}},
        {"type": "assistant", "message": {"id": "a", "content": content, "usage": {"input_tokens": 7, "output_tokens": 1}}},
        {"type": "result", "is_error": false, "result": "Said.", "structured_output": {"status": "done"},
         "modelUsage": spent, "model_usage_since_last_result": spent, "permission_denials": [{"tool_name": "Edit"}]},
        {"type": "result", "is_error": true, "terminal_reason": "api_error", "api_error": "usage_limit_reached",
         "api_error_status": 429, "errors": ["No."], "modelUsage": spent},
    ]);
    survives(AgentKind::Claude, events);
}

#[test]
fn codex() {
    let limit = |when: &str| json!({"type": "turn.failed", "error": {"message": format!("hit your usage limit. Try again at {when}.")}});
    let events = json!([
        {"type": "thread.started", "thread_id": SESSION},
        {"type": "item.started", "item": {"type": "command_execution", "command": "ls"}},
        {"type": "item.completed", "item": {"type": "file_change", "changes": [{"path": "a"}]}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "{\"status\":\"done\"}"}},
        {"type": "error", "message": "last status: 429 Too Many Requests"},
        {"type": "turn.completed", "usage": {"input_tokens": 90, "output_tokens": 10}},
        limit("7:13 PM"), limit("Dec 31st, 9999 11:59 PM"), limit("Feb 30th, 2027 0:99 AM"),
    ]);
    survives(AgentKind::Codex, events);
}

#[test]
fn command() {
    survives(AgentKind::Command, json!([{"usage": {"tokens": 9, "usd": 0.5}}, {"usage": {"usd": 2}}, "Words."]));
}

#[test]
fn acp() {
    use super::acp::{ends, error, opening, response, says, spends, update};

    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "a", "kind": "execute", "title": "ls", "status": "in_progress",
        "rawInput": {"command": "ls"}, "locations": [{"path": "/a"}], "content": [{"type": "diff", "path": "/b"}]});
    let options = json!([{"optionId": "yes", "kind": "allow_once"}, {"optionId": "no", "kind": "reject_once"}]);
    let models =
        json!([{"id": "m", "category": "model", "currentValue": "a", "options": [{"options": [{"value": "a"}]}]}]);
    let events = json!([
        response(2, json!({"sessionId": "ses_2", "configOptions": models})),
        says("Hm.\nSo"), says("Error: 429"), says("{\"status\":\"done\"}"), spends(9, 1.5, "USD"), update(call.clone()),
        update(json!({"sessionUpdate": "agent_thought_chunk", "content": {"text": "[Retry 1/10] code 503"}})),
        {"jsonrpc": "2.0", "id": 0, "method": "session/request_permission", "params": {"toolCall": call, "options": options}},
        response(3, json!({"stopReason": "end_turn", "usage": {"totalTokens": 90}})), ends("refusal"),
        error(2, -32000, "Log in."), error(3, 429, "Too many."),
    ]);
    // Between them, they have every quirk.
    for kind in [AgentKind::Gemini, AgentKind::Copilot] {
        survives_after(kind, &opening(), events.clone());
    }
}

#[test]
fn absurd_costs_add_up_to_a_number() {
    let line = json!({"usage": {"tokens": 1, "usd": f64::MAX}});
    let usage = Bench::new(AgentKind::Command).run(take([line], Exit::Code(0))).usage;
    assert!(usage.usd > 1e9 && (usage + usage).usd.is_finite(), "{usage:?}");
}
