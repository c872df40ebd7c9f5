//! Each CLI takes a task to a pull request through the binary, and answers review in the same conversation.

use serde_json::json;
use shiftwork_core::config::AgentKind;
use shiftwork_testkit::model::{Model, Step, TOKENS_PER_REPLY};
use shiftwork_testkit::world::{Machine, World};

use super::fixture::answer;
use super::for_both;

for_both!(takes_a_task_through_review, accepts_and_returns_the_plan_schema);

fn machine_with<'w>(world: &'w World, model: &Model, kind: AgentKind) -> Machine<'w> {
    for (name, value) in model.connect(&world.path("home")) {
        world.env(&name, &value);
    }
    world.unset("agent.command").set("agent.kind", kind.as_str()).machine("a")
}

fn accepts_and_returns_the_plan_schema(kind: AgentKind) {
    let world = crate::world();
    let model = Model::start();
    world.push_files([("prds/export.md", format!("---\nstatus: ready\n---\n# Export\n\n{}\n", crate::prds::TEXT))]);
    model.will([Step::Answer(crate::prds::plan()), Step::Answer(json!({"gaps": []}))]);
    machine_with(&world, &model, kind).ok(&["intake", "files", "intake_mode=prd"]).says("ticketed, with 3 tickets");
    assert!(
        model.server.log().iter().any(|exchange| exchange.request.body.to_string().contains("out_of_scope")),
        "the model was given the schema"
    );
}

fn takes_a_task_through_review(kind: AgentKind) {
    let world = crate::world();
    let model = Model::start();
    let a = machine_with(world.ready("T-1"), &model, kind);
    model.will([Step::run("echo one >work.txt"), Step::Answer(answer())]);
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE: T-1 PR=1");
    assert!(model.last_request().contains("What T-1 asks for."));

    a.ok(&["review", "request-changes", "1", "Add a second line."]);
    let mut reply = answer();
    reply["summary"] = json!("Added it.");
    reply["replies"] = json!([]);
    model.will([Step::run("echo two >>work.txt"), Step::Answer(reply)]);
    a.ok(&["pr-respond", "1"]).marks("PR-RESPONSE-COMPLETE: pr=1 task=T-1");
    assert!(model.last_request().contains("echo one >work.txt"), "the conversation was resumed");
    assert_eq!(world.file("task/T-1", "work.txt").unwrap(), "one\ntwo\n");
    a.ok(&["review", "show", "1"]).says("Added it.");
    let tokens: Vec<_> = world.ledger("T-1", "run_ended").iter().map(|run| run["usage"]["tokens"].clone()).collect();
    assert_eq!(tokens, [2 * TOKENS_PER_REPLY; 2]);
}

#[test]
#[ignore = "interop: needs SHIFTWORK_AGENT_BIN, a folder with the pinned CLIs"]
fn codex_reviews_what_claude_code_wrote() {
    super::offline(|| {
        let world = crate::world();
        let model = Model::start();
        let a = machine_with(world.ready("T-1"), &model, AgentKind::Claude);
        world.set("review.self_review", "true").set("agent.jobs.self-review.kind", "codex");
        let review = |met: bool, findings| {
            let criteria = json!([{"text": "It has two lines", "met": met, "where": "work.txt:2"}]);
            Step::Answer(json!({"criteria": criteria, "findings": findings, "mismatches": []}))
        };
        model.will([
            Step::run("echo one >work.txt"),
            Step::Answer(answer()),
            review(false, json!(["A line is missing."])),
            Step::run("echo two >>work.txt"),
            Step::Answer(answer()),
            review(true, json!([])),
        ]);
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE: T-1 PR=1");
        assert!(model.last_request().contains("+two"), "the reviewer got the new diff");
        let evidence = a.json(&["evidence", "T-1"]);
        assert_eq!((&evidence["criteria"][0]["met"], &evidence["findings"]), (&json!(true), &json!([])));
        assert_eq!((&evidence["author"]["agent"], &evidence["reviewer"]["agent"]), (&json!("claude"), &json!("codex")));
        assert!(evidence["author"]["model"].as_str().unwrap().starts_with("claude-"), "{evidence}");
        assert!(evidence["reviewer"]["model"].is_string(), "{evidence}");
    });
}
