//! An agent that keeps to the protocol.

use rustix::process::Signal;
use serde_json::{Value, json};
use shiftwork_testkit::world::{World, wait_until, write_script};

use super::{AGENT, heard, last_run, methods, saved_work, speaking};
use crate::world;

/// It works until it is cancelled, and then claims to have finished.
const CANCELLABLE: &str = "on_prompt() { echo half >work.txt; signal started; hear; cost 0.25; end_turn; }";

fn prompts(world: &World) -> Vec<String> {
    heard(world)
        .iter()
        .filter_map(|message| message["params"]["prompt"][0]["text"].as_str().map(String::from))
        .collect()
}

#[test]
fn a_turn_that_ends_with_no_result_means_done_and_is_logged_as_it_goes() {
    let world = world();
    let behaviour = r#"on_prompt() { say Look; say 'ing.\n'; await go; echo x >work.txt; say 'Added x.'; end_turn; }"#;
    let a = speaking(&world, behaviour);
    let worker = a.spawn(&["task-work", "T-1"]);
    wait_until("the log has the line", || a.sw(&["log", "T-1"]).stdout.contains("Looking.\n"));
    world.signal("go");
    worker.wait().marks("TASK-WORK-COMPLETE: T-1 PR=1");
    assert_eq!(world.file("task/T-1", "work.txt").unwrap(), "x\n");
    a.ok(&["review", "show", "1"]).says("Added x.");
    assert!(prompts(&world)[0].contains("What T-1 asks for."));
    assert!(prompts(&world)[0].contains("needs_person"), "the prompt has the schema");
}

#[test]
fn tell_resumes_the_session_and_each_run_pays_only_for_itself() {
    let world = world();
    let behaviour = r#"on_prompt() {
        echo turn >>work.txt; signal started; await go; cost "$(wc -l <work.txt).5"
        reply '{"stopReason":"end_turn","usage":{"totalTokens":700}}'
    }"#;
    let a = speaking(&world, behaviour);
    let worker = a.spawn(&["task-work", "T-1"]);
    world.await_signal("started");
    world.machine("b").ok(&["tell", "T-1", "Use tabs."]);
    world.signal("go");
    worker.wait().marks("TASK-WORK-COMPLETE");
    assert_eq!(methods(&world), ["session/new", "session/prompt", "session/load", "session/prompt"]);
    assert!(prompts(&world)[1].contains("Use tabs."));
    let spent: Vec<_> = world.ledger("T-1", "run_ended").iter().map(|run| run["usage"].clone()).collect();
    assert_eq!(spent, [json!({"tokens": 700, "usd": 1.5}), json!({"tokens": 700, "usd": 1.0})]);
    assert!(!a.ok(&["log", "T-1"]).stdout.contains("An earlier turn."), "a replay is not logged");
}

#[test]
fn a_session_that_is_lost_is_replaced_in_the_same_run() {
    let world = world();
    let a = speaking(&world, "on_load() { fail -32002 'No such session'; }");
    a.ok(&["task-work", "T-1"]);
    a.ok(&["review", "request-changes", "1", "More."]);
    a.ok(&["pr-respond", "1"]).marks("PR-RESPONSE-COMPLETE");
    assert_eq!(methods(&world)[2..], ["session/load", "session/new", "session/prompt"]);
    a.ok(&["log", "T-1"]).says("cannot be resumed");
}

#[test]
fn the_author_may_edit_and_the_reviewer_may_write_only_its_result() {
    let world = world();
    let behaviour = r#"on_prompt() {
        for asked in "edit $PWD/work.txt" "delete $PWD/README.md" "execute $PWD" "edit $SHIFTWORK_RESULT"; do
            may $asked && echo "$SHIFTWORK_JOB ${asked%% *} ${asked##*/}" >>"$WORLD/allowed"
        done
        echo x >work.txt
        [ "$SHIFTWORK_JOB" = implement ] || result '{"criteria":[{"text":"It has x","met":true,"where":"work.txt:1"}]}'
        end_turn
    }"#;
    let a = speaking(world.set("review.self_review", "true"), behaviour);
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    let allowed = world.read("allowed");
    let of = |job: &str| Vec::from_iter(allowed.lines().filter_map(|line| line.strip_prefix(job)?.split(' ').nth(1)));
    assert_eq!(of("implement"), ["edit", "delete", "execute", "edit"]);
    assert_eq!(of("self-review"), ["execute", "edit"]);
    assert!(allowed.ends_with("self-review edit result.json\n"), "{allowed}");
    a.ok(&["log", "T-1"]).says("denied: Edit: ");
    assert_eq!(a.json(&["evidence", "T-1"])["criteria"][0]["met"], true);
}

#[test]
fn an_agent_that_ends_its_turn_at_a_refusal_is_told_to_go_on_three_times() {
    let world = world();
    let a =
        speaking(world.set("review.self_review", "true"), "on_prompt() { may edit a && echo x >work.txt; end_turn; }");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    assert_eq!(prompts(&world).iter().filter(|prompt| prompt.starts_with("A rule refused that")).count(), 3);
    assert_eq!(last_run(&world)["summary"], "the agent keeps ending its turn when it is refused a permission");
}

#[test]
fn a_stop_cancels_the_turn_and_keeps_its_work_and_its_cost() {
    let world = world();
    let worker = speaking(&world, CANCELLABLE).spawn(&["task-work", "T-1"]);
    world.await_signal("started");
    worker.stop(Signal::INT);
    assert_eq!(methods(&world).pop().unwrap(), "session/cancel");
    assert_eq!(last_run(&world)["outcome"], "interrupted");
    assert_eq!(last_run(&world)["usage"]["usd"], 0.25);
    assert_eq!(saved_work(&world).unwrap(), "half\n");
}

#[test]
fn the_time_limit_cancels_the_turn_too() {
    let world = world();
    speaking(world.set("agent.timeout", "3s").set("limits.failed_attempts", "1"), CANCELLABLE)
        .sw(&["task-work", "T-1"]);
    assert_eq!(last_run(&world)["summary"], "the agent timed out after 3s (agent.timeout)");
    assert_eq!(last_run(&world)["usage"]["usd"], 0.25);
}

#[test]
fn an_agent_that_passes_its_budget_and_ignores_the_cancel_is_ended() {
    let world = world();
    let a = speaking(&world, "on_prompt() { echo half >work.txt; cost 11; await never; }");
    a.sw(&["task-work", "T-1"]).says("limits.usd_per_run");
    assert_eq!(saved_work(&world).unwrap(), "half\n");
}

#[test]
fn a_model_is_chosen_in_the_session_or_refused_before_any_prompt() {
    let world = world();
    let models = json!([{"id": "llm", "category": "model", "currentValue": "small", "options": [{"value": "small"}, {"value": "large"}]}]);
    let a = speaking(
        &world,
        &format!("on_new() {{ reply '{}'; }}", json!({"sessionId": "ses_1", "configOptions": models})),
    );
    let refusal = "cannot use the model `huge`: it offers small, large";
    a.with("agent.model", "huge").sw(&["doctor"]).exits(1).says(refusal);
    a.with("agent.model", "huge").sw(&["task-work", "T-1"]).says(refusal).says("Correct `agent.model`");
    assert_eq!(prompts(&world), [""; 0]);
    assert_ne!(a.verdict("T-1"), "blocked");

    world.ready("T-2");
    a.with("agent.model", "large").ok(&["task-work", "T-2"]).marks("TASK-WORK-COMPLETE");
    let choice = heard(&world).into_iter().find(|message| message["method"] == "session/set_config_option").unwrap();
    assert_eq!(choice["params"], json!({"sessionId": "ses_1", "configId": "llm", "value": "large"}));
}

#[test]
fn a_named_agent_stands_in_for_one_at_its_rate_limit() {
    let world = world();
    let behaviour = r#"[ "$1" = spare ] || on_prompt() { fail 429 'Rate limit exceeded.'; }"#;
    let a = speaking(&world, behaviour);
    let spare = format!("[agents.spare]\nkind = 'acp'\ncommand = ['sh', {:?}, 'spare']", world.path("agent.sh"));
    a.write("shiftwork.toml", &format!("agent.fallback = 'spare'\n{spare}"));
    a.settle();
    let agents: Vec<_> = world.ledger("T-1", "run_started").iter().map(|run| run["agent"].clone()).collect();
    assert_eq!(agents, ["acp", "spare"]);
    assert_eq!(a.verdict("T-1"), "in-review");
}

#[test]
fn init_finds_the_cli_and_doctor_says_which_limits_hold() {
    let world = world();
    write_script(&world.path("bin/copilot"), AGENT);
    let path = format!("{}:/usr/bin:/bin", world.path("bin").display());
    let a = world.unset("agent.command").env("COPILOT_GITHUB_TOKEN", "dummy").machine("a").env("PATH", &path);
    a.ok(&["init"]);
    assert!(world.read("a/shiftwork.toml").contains("kind = \"copilot\""));
    let limits = |doctor: Value| doctor["checks"].as_array().unwrap().iter().find(|it| it["name"] == "limits").cloned();
    let usual = limits(a.json(&["doctor"])).unwrap();
    assert_eq!(usual["status"], "ok");
    let detail = "limits on time and runs hold for copilot\n\
        - tokens_per_run cannot stop it, since it reports tokens only as a run ends. tokens_per_item and tokens_per_day \
        hold between runs\n- limits on dollars do not hold, since it reports no total";
    assert_eq!(usual["detail"], detail);
    let relied_on = limits(a.with("limits.usd_per_day", "5").json(&["doctor"])).unwrap();
    assert_eq!(relied_on["status"], "warn");
    assert!(relied_on["fix"].as_str().unwrap().starts_with("Do not rely on limits.usd_per_day."), "{relied_on}");
    assert_eq!(methods(&world), ["session/new"; 2], "no model is called");
}
