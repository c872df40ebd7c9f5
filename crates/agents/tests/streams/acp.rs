//! ACP, as the agent's half of the exchange. Shiftwork numbers its requests from 1.

use serde_json::{Value, json};

use super::*;

pub fn response(id: u64, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub fn error(id: u64, code: i64, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

pub fn update(update: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}})
}

pub fn says(text: &str) -> Value {
    update(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}))
}

pub fn spends(used: u64, amount: f64, currency: &str) -> Value {
    update(json!({"sessionUpdate": "usage_update", "used": used, "cost": {"amount": amount, "currency": currency}}))
}

pub fn ends(reason: &str) -> Value {
    response(3, json!({"stopReason": reason}))
}

pub fn opening() -> [Value; 2] {
    let agent = json!({"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"resume": {}}}});
    [response(1, agent), response(2, json!({"sessionId": "ses_1"}))]
}

fn turn(events: impl IntoIterator<Item = Value>) -> Take {
    take(opening().into_iter().chain(events), Exit::Code(0))
}

fn end_of(kind: AgentKind, take: Take) -> &'static str {
    kind_of(&Bench::new(kind).run(take).end)
}

#[test]
fn only_end_turn_is_done() {
    assert_eq!(end_of(AgentKind::Acp, turn([ends("end_turn")])), "finished");
    for (reason, words) in [
        ("max_tokens", "limit on tokens"),
        ("max_turn_requests", "limit on requests"),
        ("refusal", "refused the task"),
        ("cancelled", "cancelled its own turn"),
        ("bored", "unknown reason `bored`"),
    ] {
        assert_fails_with(Bench::new(AgentKind::Acp).run(turn([ends(reason)])), words);
    }
}

#[test]
fn the_answer_is_the_result_file_or_else_a_last_message_that_fits_the_schema() {
    let answer = |result: Option<&str>, said: &str| {
        let take = Take { result: result.map(String::from), ..turn([says(said), ends("end_turn")]) };
        match Bench::new(AgentKind::Acp).run(take).end {
            AgentEnd::Finished { answer, .. } => answer.unwrap_or_default(),
            other => json!(kind_of(&other)),
        }
    };
    let blocked = r#"{"status":"blocked"}"#;
    assert_eq!(answer(Some(r#"{"status":"done"}"#), blocked), json!({"status": "done"}));
    assert_eq!(answer(None, blocked), json!({"status": "blocked"}));
    assert_eq!(answer(None, &format!("Stuck.\n```json\n{blocked}\n```\n")), json!({"status": "blocked"}));
    assert_eq!(answer(None, "It prints:\n```json\n{\"port\":80}\n```"), Value::Null);
    assert_eq!(answer(Some("Done!"), blocked), "failed");
}

#[test]
fn errors_are_told_apart() {
    for (code, message, expected) in [
        (-32000, "Who are you?", "login"),
        (401, "No.", "login"),
        (400, "API key not valid. Please pass a valid API key.", "login"),
        (429, "Rate limit exceeded. Try again later.", "unavailable"),
        (500, "You have exhausted your daily quota on this model.", "limit"),
        (-32603, "Internal error: invalid x-api-key", "login"),
        (-32603, "Internal error: Overloaded", "unavailable"),
        (-32603, r#"Internal error: {"error": {"code": 503}}"#, "unavailable"),
        (-32603, "Internal error: prompt is too long: 401234 tokens", "failed"),
        (400, "No.", "failed"),
    ] {
        assert_eq!(end_of(AgentKind::Acp, turn([error(3, code, message)])), expected, "{message}");
    }
}

#[test]
fn copilots_errors_come_as_text_in_a_turn_that_ends_as_usual() {
    let end = |kind, said: &[&str]| end_of(kind, turn(said.iter().map(|text| says(text)).chain([ends("end_turn")])));
    assert_eq!(end(AgentKind::Copilot, &["Error: Authentication failed with provider (HTTP 401)."]), "login");
    assert_eq!(end(AgentKind::Copilot, &["Error: You've reached your weekly rate limit."]), "limit");
    assert_eq!(end(AgentKind::Copilot, &["Error: 400 No."]), "failed");
    assert_eq!(end(AgentKind::Copilot, &["Error: ", "that is what it printed."]), "finished");
    assert_eq!(end(AgentKind::Acp, &["Error: 400 No."]), "finished");
}

#[test]
fn a_stall_while_it_retries_is_an_outage() {
    let stalled = |kind, line: String| {
        let lines = opening().map(|message| message.to_string()).into_iter().chain([line]);
        end_of(kind, take(lines, Exit::Stalled(Duration::from_secs(1))))
    };
    let thought = json!({"sessionUpdate": "agent_thought_chunk", "content": {"text": r#"[Retry 1/10] {"code":429}"#}});
    assert_eq!(stalled(AgentKind::Gemini, update(thought).to_string()), "unavailable");
    let logged = r#"level=ERROR agent=build mode=primary error.error="AI_APICallError: Too Many Requests""#;
    assert_eq!(stalled(AgentKind::OpenCode, logged.into()), "unavailable");
    assert_eq!(stalled(AgentKind::Acp, logged.into()), "failed");
}

#[test]
fn a_login_prompt_in_the_place_of_the_protocol_is_a_failed_login() {
    assert_eq!(end_of(AgentKind::Acp, take(["Please log in at the address below."], Exit::Code(1))), "login");
    assert_eq!(end_of(AgentKind::Acp, take(["Segmentation fault"], Exit::Code(1))), "failed");
}

#[test]
fn another_version_of_the_protocol_is_a_fault_of_the_set_up() {
    let newer = take([response(1, json!({"protocolVersion": 2}))], Exit::Code(0));
    let error = Bench::new(AgentKind::Acp).try_run(newer).unwrap_err();
    assert_eq!(error.message, "`my-agent` speaks version 2 of ACP, and Shiftwork speaks 1");
}

#[test]
fn a_sessions_dollars_are_counted_once_and_other_units_not_at_all() {
    let mut bench = Bench::new(AgentKind::Acp);
    let mut usd = |amount, currency| bench.run(turn([spends(9, amount, currency), ends("end_turn")])).usage.usd;
    assert_eq!(usd(2.0, "USD"), 2.0);
    assert_eq!(usd(2.5, "USD"), 0.5);
    assert_eq!(usd(70.0, "credits"), 0.0);
    assert_eq!(usd(3.5, "USD"), 1.0);
    assert_eq!(usd(0.25, "USD"), 0.25, "an agent that counts from nothing again");
}

#[test]
fn only_geminis_context_sizes_add_up_to_its_tokens() {
    for (kind, expected) in [(AgentKind::Gemini, vec![100, 250]), (AgentKind::Copilot, vec![250])] {
        let mut bench = Bench::new(kind);
        let end = response(3, json!({"stopReason": "end_turn", "usage": {"totalTokens": 250}}));
        bench.run(turn([spends(100, 0.0, ""), spends(150, 0.0, ""), end]));
        assert_eq!(bench.spent(), expected);
    }
}

#[test]
fn silence_is_no_stall_while_a_command_runs() {
    let mut bench = Bench::new(AgentKind::Acp);
    let started =
        json!({"sessionUpdate": "tool_call", "toolCallId": "a", "kind": "execute", "rawInput": {"command": "make"}});
    let ended = json!({"sessionUpdate": "tool_call_update", "toolCallId": "a", "status": "completed"});
    bench.run(turn([update(started), update(ended), ends("end_turn")]));
    assert_eq!(bench.replay.flows.lock()[2..], [LineKind::Waiting, LineKind::Progress, LineKind::Finished]);
    assert_eq!(bench.events, [AgentEvent::Activity("Run: make".into())]);
}

#[test]
fn a_secret_that_comes_in_pieces_reaches_no_log() {
    let mut bench = Bench::new(AgentKind::Acp);
    bench.cx.secrets.add("first-half-second-half");
    bench.run(turn([says("It is first-half-"), says("second-half."), ends("end_turn")]));
    let log = shiftwork_exec::logs::run_logs(&bench.repo, &bench.request.item).pop().unwrap();
    let written = ["log", "stream"].map(|ending| fs::read_to_string(log.with_extension(ending)).unwrap()).concat();
    assert!(written.contains("It is "), "{written}");
    assert!(!written.contains("-half"), "{written}");
}
