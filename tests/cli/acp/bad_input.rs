//! An agent that breaks the protocol, or cannot work.

use serde_json::json;
use shiftwork_testkit::world::World;

use super::{heard, last_run, methods, saved_work, speaking};
use crate::world;

/// The cause that the ledger has for the one attempt, which blocks the item.
fn failure(world: &World, behaviour: &str) -> String {
    let a = speaking(world.set("limits.failed_attempts", "1").set("agent.stall", "2s"), behaviour);
    a.sw(&["task-work", "T-1"]);
    assert_eq!(a.verdict("T-1"), "blocked");
    last_run(world)["summary"].as_str().unwrap().into()
}

#[test]
fn noise_is_logged_and_every_request_gets_a_reply() {
    let world = world();
    let behaviour = r#"echo 'Welcome!'; printf '\377\033[2J\n[1]\n{"id":1,"result":{}}\n'; echo Warning >&2; printf Loading...
    on_prompt() {
        send '"id":99,"result":{"stopReason":"refusal"}'
        send '"id":"a","method":"terminal/create","params":{}'; hear
        printf '{"jsonrpc":"2.0","id":"b","method":"session/request_permission","params":{"x":"'
        head -c 9000000 /dev/zero | tr '\0' ' '; echo '"}}'; hear
        send '"id":"c","method":"session/request_permission","params":7'; hear
        echo x >work.txt; say Done.; end_turn
    }"#;
    let a = speaking(&world, behaviour);
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    let replies: Vec<_> =
        heard(&world)[3..].iter().map(|it| json!([it["id"], it["error"]["code"], it["result"]])).collect();
    let cancelled = json!({"outcome": {"outcome": "cancelled"}});
    assert_eq!(replies, [json!(["a", -32601, null]), json!(["b", -32700, null]), json!(["c", null, cancelled])]);
    a.ok(&["log", "T-1"]).says("Welcome!").says("Warning");
}

#[test]
fn a_stop_in_the_middle_of_a_message_is_a_failure_and_the_work_is_kept() {
    let world = world();
    let cause =
        failure(&world, r#"on_prompt() { echo half >work.txt; printf '{"jsonrpc":"2.0","id":3,"res'; exit 0; }"#);
    assert!(cause.starts_with("the agent exited with status 0 in the middle of its turn"), "{cause}");
    assert_eq!(saved_work(&world).unwrap(), "half\n");
}

#[test]
fn silence_in_a_turn_is_a_stall_whatever_noise_goes_on_and_the_work_is_kept() {
    let world = world();
    let cause = failure(&world, "on_prompt() { echo half >work.txt; while sleep 0.2; do echo Waiting; done; }");
    assert!(cause.starts_with("the agent stalled, with no output for 2s (agent.stall)"), "{cause}");
    assert_eq!(saved_work(&world).unwrap(), "half\n");
}

#[test]
fn a_program_that_never_answers_is_said_not_to_speak_the_protocol() {
    let cause = failure(&world(), "await never");
    // What the shell prints as it is ended may follow on later lines.
    let first_line = cause.lines().next().unwrap().trim_end_matches(':');
    assert!(
        first_line.ends_with("before it answered ACP's `initialize`. Check that its command speaks ACP"),
        "{cause}"
    );
}

#[test]
fn a_request_for_a_login_pauses_the_agent_and_the_work_is_kept() {
    let world = world();
    let a = speaking(&world, "on_prompt() { echo half >work.txt; fail -32000 'Token expired'; }");
    a.sw(&["task-work", "T-1"]);
    assert_eq!(last_run(&world)["outcome"], "unavailable");
    a.ok(&["status"]).says("Token expired");
    assert_eq!(saved_work(&world).unwrap(), "half\n");

    world.agent("on_new() { fail -32000 'Authentication required'; }");
    a.sw(&["doctor"]).exits(1).says("opens no session: Authentication required (Run fake login)");
    assert!(!methods(&world).contains(&"authenticate".into()));
}
