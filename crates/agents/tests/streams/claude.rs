use serde_json::{Value, json};
use shiftwork_lease::ledger::Usage;

use super::*;

fn init() -> Value {
    json!({"type": "system", "subtype": "init", "session_id": SESSION})
}

fn message(id: &str) -> Value {
    let content = json!([{"type": "tool_use", "name": "Bash", "input": {"command": "make\ntest"}}]);
    let usage = json!({"input_tokens": 70, "cache_read_input_tokens": 20, "output_tokens": 10});
    json!({"type": "assistant", "message": {"id": id, "content": content, "usage": usage}})
}

fn result(fields: Value) -> Value {
    let mut result = json!({
        "type": "result", "subtype": "success", "is_error": false, "terminal_reason": "completed", "result": "Said.",
        "modelUsage": {"large": {"inputTokens": 9000, "costUSD": 9.0}},
        "model_usage_since_last_result": {
            "large": {"inputTokens": 200, "outputTokens": 30, "costUSD": 0.5},
            "small": {"cacheCreationInputTokens": 20, "costUSD": 0.25},
        },
    });
    result.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    result
}

fn success() -> Take {
    let answer = json!({"structured_output": {"status": "done"}});
    take([init(), message("a"), message("a"), message("b"), result(answer)], Exit::Code(0))
}

#[test]
fn spend_streams_once_for_each_message_and_ends_as_this_runs_alone() {
    let mut bench = Bench::new(AgentKind::Claude);
    let outcome = bench.run(success());
    assert_eq!(outcome.end, AgentEnd::Finished { answer: Some(json!({"status": "done"})), text: "Said.".into() });
    assert_eq!((outcome.usage, bench.spent()), (Usage { tokens: 250, usd: 0.75 }, vec![100, 200, 250]));
    assert!(bench.events.contains(&AgentEvent::Activity("Bash: make test".into())));
}

#[test]
fn an_error_of_the_api_is_told_by_its_cause_whatever_the_subtype_and_exit_code() {
    let cases = [
        (json!(401), "authentication_failed", "", "login"),
        (json!(null), "authentication_failed", "no_credential", "login"),
        (json!(400), "billing_error", "", "login"),
        (json!(400), "invalid_request", "", "failed"),
        (json!(429), "rate_limit", "", "unavailable"),
        (json!(529), "server_error", "", "unavailable"),
        (json!(null), "server_error", "", "unavailable"),
        (json!(429), "rate_limit", "usage_limit_reached", "limit"),
    ];
    for (status, error, code, expected) in cases {
        let end =
            json!({"is_error": true, "terminal_reason": "api_error", "api_error_status": status, "api_error": code});
        let lines = [init(), json!({"type": "assistant", "error": error}), result(end)];
        assert_eq!(kind_of(&Bench::new(AgentKind::Claude).run(take(lines, Exit::Code(0))).end), expected, "{error}");
    }
}

#[test]
fn a_usage_limit_carries_its_reset_and_a_spent_budget_is_no_failure() {
    let mut bench = Bench::new(AgentKind::Claude);
    let limit =
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1_900_000_000}});
    let end = result(json!({"is_error": true, "api_error": "usage_limit_reached"}));
    let until = jiff::Timestamp::from_second(1_900_000_000).ok();
    assert_eq!(
        bench.run(take([limit, end], Exit::Code(1))).end,
        AgentEnd::UsageLimit { until, detail: "Said.".into() }
    );
    let end = result(json!({"is_error": true, "terminal_reason": "budget_exhausted"}));
    assert_eq!(bench.run(take([end], Exit::Code(1))).end, AgentEnd::OverBudget);
}

#[test]
fn exit_zero_is_not_enough() {
    let mut bench = Bench::new(AgentKind::Claude);
    assert_fails_with(bench.run(take([init(), message("a")], Exit::Code(0))), "without a result");
    let denied = result(json!({"permission_denials": [{"tool_name": "Write"}]}));
    assert_fails_with(bench.run(take([init(), denied], Exit::Code(0))), "denied Write");
}

#[test]
fn a_result_is_kept_when_the_agent_had_to_be_killed_after_it() {
    let mut bench = Bench::new(AgentKind::Claude);
    assert_eq!(kind_of(&bench.run(Take { exit: Exit::Stopped, ..success() }).end), "answered");
    assert_eq!(bench.replay.flows.lock().last(), Some(&LineKind::Finished));
}

#[test]
fn a_later_result_adds_its_cost_and_keeps_the_answer() {
    let mut twice = success();
    twice.lines.push(result(json!({})).to_string());
    let outcome = Bench::new(AgentKind::Claude).run(twice);
    assert_eq!((kind_of(&outcome.end), outcome.usage.tokens), ("answered", 500));
}

#[test]
fn an_interrupted_run_keeps_its_cost_and_the_cause_of_the_interrupt() {
    let aborted = result(json!({"is_error": true, "terminal_reason": "aborted_tools"}));
    let lines = [init(), message("a"), message("b"), aborted];
    let mut bench = Bench::new(AgentKind::Claude);
    assert_fails_with(bench.run(take(&lines, Exit::TimedOut(Duration::from_secs(9)))), "timed out after 9s");
    bench.token_ceiling = 150;
    let outcome = bench.run(take(&lines, Exit::Code(0)));
    assert_eq!(outcome, AgentOutcome { end: AgentEnd::Stopped, usage: Usage { tokens: 250, usd: 0.75 } });
}

#[test]
fn a_run_that_is_killed_before_it_reports_counts_what_the_cli_would_have() {
    // The CLI itself gave these dollars for this usage.
    let usage = json!({"input_tokens": 1000, "output_tokens": 50, "cache_read_input_tokens": 200});
    for (model, usd) in [("claude-opus-5-6", 0.00504), ("claude-sonnet-5-6", 0.00252)] {
        let block = json!({"type": "assistant", "message": {"id": "a", "model": model, "usage": usage}});
        let counted = Bench::new(AgentKind::Claude).run(take([init(), block.clone(), block], Exit::Signal(9))).usage;
        assert!((counted.usd - usd).abs() < 1e-9, "{model}: {counted:?}");
    }
}

#[test]
fn a_stall_among_retries_is_the_vendors_fault() {
    let mut bench = Bench::new(AgentKind::Claude);
    let retry = json!({"type": "system", "subtype": "api_retry", "error_status": 500, "error": "server_error"});
    let stalled = Exit::Stalled(Duration::from_secs(9));
    assert_eq!(kind_of(&bench.run(take([init(), retry.clone()], stalled)).end), "unavailable");
    assert_eq!(*bench.replay.flows.lock(), [LineKind::Progress, LineKind::Noise]);
    assert_fails_with(bench.run(take([init(), retry, message("a")], stalled)), "stalled");
}

#[test]
fn only_a_writing_job_of_the_same_life_and_kind_resumes() {
    let resumes_after = |change: fn(&mut Bench)| {
        let mut bench = Bench::new(AgentKind::Claude);
        bench.run(success());
        change(&mut bench);
        bench.run(success());
        bench.resumed()
    };
    assert!(resumes_after(|bench| bench.request.job = Job::Respond));
    assert!(!resumes_after(|bench| bench.request.resume = false));
    assert!(!resumes_after(|bench| bench.request.life = LeaseId::new("second-life")));
    assert!(!resumes_after(|bench| bench.request.job = Job::SelfReview));
    assert!(!resumes_after(|bench| bench.cx.config.agent.kind = Some(AgentKind::Codex)));
    assert!(resumes_after(|bench| {
        bench.request.job = Job::Clarify;
        bench.run(take([json!({"type": "system", "subtype": "init", "session_id": "other"})], Exit::Code(1)));
        bench.request.job = Job::Implement;
    }));
}

#[test]
fn a_conversation_that_the_agent_has_lost_is_replaced_in_the_same_run() {
    let mut bench = Bench::new(AgentKind::Claude);
    bench.run(success());
    let lost = json!({"type": "result", "is_error": true, "startup_failure_reason": "resume_target_not_found"});
    bench.replay.takes.lock().push_back(take([lost], Exit::Code(1)));
    let outcome = bench.run(success());
    assert_eq!((kind_of(&outcome.end), outcome.usage.tokens, bench.resumed()), ("answered", 250, false));
    assert_eq!(bench.replay.launches.lock().len(), 3);
}
