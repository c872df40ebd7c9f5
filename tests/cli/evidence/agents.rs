//! Named agents, and plans that a person approves first.

use serde_json::{Value, json};
use shiftwork_testkit::world::{Machine, World};

use super::{HONEST, evidence, project};
use crate::pipeline::delivers;
use crate::world;

/// The agent `strong` is the same script with another model.
fn with_strong(world: &World) -> Machine<'_> {
    let a = project(world);
    world.set("agent.model", "small").set("agents.strong.model", "large");
    world.set("agents.strong.command", &format!("[\"sh\", {:?}]", world.path("agent.sh")));
    a
}

fn who_ran(machine: &Machine<'_>) -> Vec<String> {
    let describe = |run: &Value| format!("{} {}", run["agent"].as_str().unwrap(), run["model"].as_str().unwrap());
    machine.json(&["why", "T-1"])["runs"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_label_picks_the_agent_and_one_that_names_none_waits_for_a_person() {
    let world = world();
    let a = with_strong(&world);
    world.task("T-1", "status: ready\nlabels: ['agent:strnog']").set("review.self_review", "true");
    a.settle();
    a.ok(&["status"]).says("asks for the agent `strnog`, and the config has only strong");
    world.task("T-1", "status: ready\nlabels: ['agent:Strong']");
    delivers(&a);
    assert_eq!(who_ran(&a), ["strong large", "command small"]);
    assert_eq!(evidence(&world)["author"], json!({"agent": "strong", "model": "large"}));
}

#[test]
fn only_the_named_agent_gets_its_own_variables() {
    let world = world();
    let a = with_strong(&world).env("ITS_KEY", "its-own");
    world.set("agents.strong.pass_env", r#"["ITS_KEY"]"#).task("T-2", "status: ready\nlabels: ['agent:strong']");
    world.agent(r#"echo "$SHIFTWORK_MODEL ${ITS_KEY:+has it}" >>"$WORLD/seen"; echo x >x.txt"#);
    delivers(&a);
    a.ok(&["task-work", "T-2"]);
    assert_eq!(world.read("seen"), "small \nlarge has it\n");
}

#[test]
fn the_stronger_agent_gets_one_last_attempt_and_review_goes_back_to_the_first() {
    let world = world();
    let a = with_strong(&world);
    world.set("agent.escalate_to", "strong");
    world.agent(r#"if [ "$SHIFTWORK_MODEL" = large ]; then echo dark red; else echo blue; fi >colour.txt"#);
    delivers(&a);
    assert!(world.last_prompt().contains("these tests fail: tests/colour.sh"));
    a.ok(&["review", "comment", "1", "More."]);
    world.agent("echo blue >colour.txt");
    a.settle();
    assert_eq!(who_ran(&a), ["command small", "command small", "strong large"].repeat(2));
    assert_eq!(a.verdict("T-1"), "blocked");
    a.settle();
    assert_eq!(world.jobs().len(), 6);
}

#[test]
fn the_fallback_works_while_the_first_agent_is_paused() {
    let world = world();
    let a = with_strong(&world);
    let result = json!({"type": "result", "is_error": true, "terminal_reason": "api_error", "api_error_status": 429,
        "api_error": "usage_limit_reached", "result": "Limit reached"});
    let init = json!({"type": "system", "subtype": "init", "model": "small-1"});
    shiftwork_testkit::world::write_script(
        &world.path("bin/limited"),
        &format!("echo '{init}'; echo '{result}'; exit 1"),
    );
    world.set("agent.kind", "claude").set("agent.command", &format!("[{:?}]", world.path("bin/limited")));
    world.set("agent.fallback", "strong").env("ANTHROPIC_API_KEY", "dummy").ready("T-2").set("limits.jobs", "1");
    a.settle();
    assert_eq!(who_ran(&a), ["claude small-1", "strong large"]);
    assert_eq!(a.verdict("T-2"), "in-review");
    assert_eq!(world.ledger("T-2", "run_started").len(), 1);
}

#[test]
fn with_plan_first_no_code_is_kept_until_a_person_has_answered_the_plan() {
    let world = world();
    let a = project(&world);
    world.task("T-1", "status: ready\nlabels: [plan-first]");
    world.agent(r#"echo early >early.txt; result '{"plan":"Add a test first."}'"#);
    a.settle();
    a.ok(&["status"]).says("Add a test first.").says("shiftwork answer T-1");
    world.task("T-1", "status: ready\nlabels: [plan-first]\npriority: high");
    a.settle();
    a.ok(&["retry", "--all"]);
    a.settle();
    assert_eq!((world.jobs(), a.verdict("T-1")), (vec!["propose T-1".into()], "blocked".into()));

    a.ok(&["answer", "T-1", "No, that is too little."]);
    a.settle();
    for said in ["turned this plan down", "Add a test first.", "that is too little"] {
        assert!(world.last_prompt().contains(said), "{said}");
    }

    world.agent(HONEST);
    a.ok(&["answer", "T-1", "Yes, but in teal."]);
    world.machine("b").settle();
    assert_eq!(world.jobs(), ["propose T-1", "propose T-1", "implement T-1"]);
    for said in ["## The plan", "Add a test first.", "Yes, but in teal."] {
        assert!(world.last_prompt().contains(said), "{said}");
    }
    assert_eq!(world.file("task/T-1", "early.txt"), None);
}

#[test]
fn on_a_hosted_tracker_only_a_trusted_comment_answers_the_plan() {
    let world = world();
    let github = crate::github::on_github(&world);
    github.member().file("Paint it", "", &["status:ready", "plan-first"]);
    let a = world.agent(r#"echo x >x.txt; result '{"status":"done","summary":"One coat."}'"#).machine("a");
    a.settle();
    assert!(github.issue(1).comments.last().unwrap().1.contains("One coat."));
    github.stranger().comment(1, "Yes.");
    a.settle();
    assert_eq!(world.jobs(), ["propose gh-1"]);
    github.member().comment(1, "No.");
    a.settle();
    a.settle();
    assert_eq!(world.jobs(), ["propose gh-1", "propose gh-1"]);
    github.member().comment(1, "LGTM");
    a.settle();
    assert_eq!(world.jobs()[2..], ["implement gh-1"]);
}
