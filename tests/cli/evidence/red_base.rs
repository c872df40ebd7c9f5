use serde_json::json;
use shiftwork_testkit::world::{Machine, World};

use super::{HONEST, evidence, project};
use crate::pipeline::delivers;
use crate::world;

fn with_red_base(world: &World) -> Machine<'_> {
    let a = project(world);
    world.push_files([("colour.txt", "green\n")]).set("limits.jobs", "1");
    a
}

fn notices(world: &World) -> usize {
    world.read("notices").matches("base-red: the base is red").count()
}

#[test]
fn p13_a_red_base_costs_one_run_and_one_notice_and_any_machine_goes_on_when_it_is_green() {
    let world = world();
    let a = with_red_base(&world);
    world.ready("T-2").ready("T-3");
    a.settle();
    let b = world.machine("b");
    world.ready("T-4");
    b.settle();
    b.ok(&["status"]).says("the base is red: on main").says("tests/colour.sh");
    assert_eq!(b.json(&["status"])["pauses"], json!([]));

    world.push_files([("unrelated.txt", "x")]);
    b.settle();
    assert_eq!((world.jobs(), notices(&world)), (vec!["implement T-1".into()], 1));
    assert_eq!(world.ledger("T-1", "attempt_failed").len(), 0);

    world.push_files([("colour.txt", "red\n")]);
    b.settle();
    assert_eq!(world.jobs(), ["T-1", "T-2", "T-3", "T-4"].map(|id| format!("implement {id}")));
    assert_eq!(evidence(&world)["checks"][0]["passed"], true);
    assert_eq!(world.git(&["for-each-ref", "refs/sdlc/ops/red-base"]), "");
}

#[test]
fn a_green_change_goes_on_and_fix_base_starts_regardless() {
    let world = world();
    let a = with_red_base(&world);
    a.settle();
    world.task("T-2", "status: ready\nlabels: [fix-base]").agent("echo red >colour.txt");
    a.settle();
    assert_eq!(a.verdict("T-2"), "in-review");
    a.ok(&["review", "merge", "1"]);
    a.settle();
    assert_eq!(a.verdict("T-1"), "in-review");
    assert_eq!(world.jobs(), ["implement T-1", "implement T-2"]);
}

#[test]
fn a_test_that_the_change_breaks_is_charged_and_named_although_another_is_red_on_the_base() {
    let world = world();
    let a = with_red_base(&world);
    world.agent("seq 500 >T-1.txt; echo 'cat T-1.txt; false' >tests/own.sh");
    a.settle();
    assert_eq!(a.verdict("T-1"), "blocked");
    a.ok(&["status"]).says("these tests fail: tests/colour.sh, tests/own.sh");
}

#[test]
fn resume_has_a_base_checked_again_that_turned_green_with_no_commit() {
    let world = world();
    let a = project(&world);
    world.push_files([("tests/service.sh", r#"[ -e "$WORLD/signals/up" ]"#)]);
    a.settle();
    world.signal("up");
    a.settle();
    assert_eq!(a.json(&["why", "T-1"])["next"], "shiftwork resume");
    a.ok(&["resume"]).says("main is red");
    delivers(&a);
    assert_eq!(world.jobs().len(), 1);
}

#[test]
fn a_base_that_is_red_for_want_of_a_program_holds_only_that_machine() {
    let world = world();
    let a = project(&world);
    world.ready("T-2").set("limits.jobs", "1").agent(HONEST);
    let checks = r#"["[ -n \"$HAS_IT\" ] || no-such-program"]"#;
    world.set("checks", checks).set("agent.pass_env", r#"["WORLD", "HAS_IT"]"#);
    a.settle();
    a.ok(&["status"]).says("the base is red on a");
    world.machine("b").env("HAS_IT", "yes").settle();
    assert_eq!(world.jobs(), ["implement T-1", "implement T-2"]);
    assert_eq!(a.verdict("T-1"), "in-review");
}
