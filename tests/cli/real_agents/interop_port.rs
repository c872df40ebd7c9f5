//! The `Agent` port on the real CLIs, under the real guard.

use std::fs;
use std::time::Duration;

use serde_json::json;
use shiftwork_core::config::{AgentKind, Span};
use shiftwork_core::job::Job;
use shiftwork_core::ports::AgentEnd;
use shiftwork_testkit::model::{Step, TOKENS_PER_REPLY};
use shiftwork_testkit::server::{Fault, Reply};

use super::fixture::{Fixture, answer, assert_answered};
use super::{for_both, offline};

for_both!(
    a_ceiling_stops_the_run_and_the_next_pays_only_for_itself,
    a_lost_conversation_is_replaced_in_the_same_run,
    a_reading_job_has_its_own_model_and_stays_out_of_the_conversation,
    refusals_are_told_apart_and_what_was_spent_before_counts,
    a_silent_command_is_no_stall,
);

fn a_ceiling_stops_the_run_and_the_next_pays_only_for_itself(kind: AgentKind) {
    let mut fixture = Fixture::new(kind);
    fixture.token_ceiling = TOKENS_PER_REPLY;
    let stopped = fixture.run(vec![Step::run("sleep 0.5"); 200]);
    let replies = fixture.model.server.count("POST /v1/*") as u64;
    assert_eq!(stopped.end, AgentEnd::Stopped);
    assert!(replies < 200, "{stopped:?}");
    assert!((2..=replies).contains(&(stopped.usage.tokens / TOKENS_PER_REPLY)), "{stopped:?}");
    assert_eq!(stopped.usage.usd > 0.0, kind == AgentKind::Claude);

    fixture.token_ceiling = u64::MAX;
    assert_answered(&fixture.run([Step::run("git status && touch written"), Step::Answer(answer())]), 2);
    assert!(fixture.remembers());
    assert!(fixture.request.place.dir.join("written").exists());
}

fn a_silent_command_is_no_stall(kind: AgentKind) {
    let mut fixture = Fixture::new(kind);
    fixture.cx.config.agent.stall = Span(Duration::from_secs(7));
    assert_answered(&fixture.run([Step::run("perl -e 'sleep 16'"), Step::Answer(answer())]), 2);
}

fn a_lost_conversation_is_replaced_in_the_same_run(kind: AgentKind) {
    let mut fixture = Fixture::new(kind);
    assert_answered(&fixture.run([Step::Answer(answer())]), 1);
    fs::remove_dir_all(fixture.home.join(format!(".{}", kind.as_str()))).unwrap();
    fixture.model.connect(&fixture.home);
    assert_answered(&fixture.run([Step::Answer(answer())]), 1);
    assert!(!fixture.remembers());
}

fn a_reading_job_has_its_own_model_and_stays_out_of_the_conversation(kind: AgentKind) {
    let mut fixture = Fixture::new(kind);
    let args = if kind == AgentKind::Claude { ["--allowedTools", "WebFetch"] } else { ["-s", "read-only"] };
    let own = fixture.cx.config.agent.jobs.entry(Job::SelfReview).or_default();
    own.model = Some("careful-model".into());
    own.args = Some(args.map(String::from).into());
    fixture.run([Step::Answer(answer())]);

    fixture.request.job = Job::SelfReview;
    let findings = json!({"criteria": [], "findings": ["A finding."], "mismatches": []});
    let end = fixture.run([Step::run("touch written"), Step::Answer(findings.clone())]).end;
    assert!(matches!(&end, AgentEnd::Finished { answer: Some(given), .. } if *given == findings), "{end:?}");
    assert!(fixture.model.last_request().contains("careful-model"));
    assert!(!fixture.remembers());
    assert_eq!(fixture.request.place.dir.join("written").exists(), kind == AgentKind::Claude);

    fixture.request.job = Job::Implement;
    assert_answered(&fixture.run([Step::Answer(answer())]), 1);
    assert!(fixture.remembers());
    assert!(!fixture.model.last_request().contains("A finding."));
}

fn refusals_are_told_apart_and_what_was_spent_before_counts(kind: AgentKind) {
    let refused = |fault: Fault| {
        let mut fixture = Fixture::new(kind);
        fixture.model.server.inject_when(|request| request.body.contains("first-step"), usize::MAX, fault);
        let outcome = fixture.run([Step::run("echo first-step")]);
        assert_eq!(outcome.usage.tokens, TOKENS_PER_REPLY, "{outcome:?}");
        outcome.end
    };
    let status = |status| Fault::Reply(Reply::json(status, json!({"error": {"type": "error", "message": "No."}})));
    assert!(matches!(refused(status(401)), AgentEnd::LoginFailed(_)));
    assert!(matches!(refused(status(503)), AgentEnd::Unavailable(_)));
    assert!(matches!(refused(status(400)), AgentEnd::Failed(_)));
}

#[test]
#[ignore = "interop: needs SHIFTWORK_AGENT_BIN, a folder with the pinned CLIs"]
fn claudes_dollar_cap_holds_for_each_run_of_a_conversation() {
    offline(|| {
        let mut fixture = Fixture::new(AgentKind::Claude);
        let price = fixture.run([vec![Step::run("true"); 4], vec![Step::Answer(answer())]].concat()).usage.usd / 5.0;
        fixture.request.max_usd = 2.5 * price;
        let capped = fixture.run(vec![Step::run("true"); 20]);
        assert_eq!((capped.end, capped.usage.tokens), (AgentEnd::OverBudget, 3 * TOKENS_PER_REPLY));
        assert!(fixture.remembers());
        assert!((capped.usage.usd - 3.0 * price).abs() < 1e-9);
    });
}

#[test]
#[ignore = "interop: needs SHIFTWORK_AGENT_BIN, a folder with the pinned CLIs"]
fn a_connection_that_claude_loses_is_no_failed_attempt() {
    offline(|| {
        let mut fixture = Fixture::new(AgentKind::Claude);
        fixture.model.server.inject("POST /v1/messages", usize::MAX, Fault::Drop);
        assert!(matches!(fixture.run([]).end, AgentEnd::Unavailable(_)));
    });
}

#[test]
#[ignore = "interop: needs SHIFTWORK_AGENT_BIN, a folder with the pinned CLIs"]
fn the_ceiling_holds_while_codex_loops_on_commands_that_it_does_not_report() {
    offline(|| {
        let mut fixture = Fixture::new(AgentKind::Codex);
        fixture.cx.config.agent.args = vec!["-s".into(), "read-only".into()];
        fixture.token_ceiling = TOKENS_PER_REPLY;
        assert_eq!(fixture.run(vec![Step::run("touch blocked"); 200]).end, AgentEnd::Stopped);
    });
}

#[test]
#[ignore = "interop: needs SHIFTWORK_AGENT_BIN, a folder with the pinned CLIs"]
fn a_codex_workspace_that_cannot_pay_is_no_failed_attempt() {
    offline(|| {
        for reached in ["workspace_owner_credits_depleted", "workspace_member_usage_limit_reached"] {
            let mut fixture = Fixture::new(AgentKind::Codex);
            let refusal = Reply::json(429, json!({"error": {"type": "usage_limit_reached"}}));
            let fault = Fault::Reply(refusal.header("x-codex-rate-limit-reached-type", reached));
            fixture.model.server.inject("POST /v1/responses", usize::MAX, fault);
            let end = fixture.run([]).end;
            assert!(matches!(end, AgentEnd::LoginFailed(_)), "{reached}: {end:?}");
        }
    });
}
