//! A PRD that is planned more than once.

use serde_json::json;

use super::{INTAKE, TEXT, answers, asks, edit_prd, passes, plan, prd, question, tasks, ticket, with_prd};
use crate::world;

#[test]
fn an_edited_prd_creates_only_the_difference_and_leaves_the_rest_as_people_have_it() {
    let world = world();
    let a = with_prd(&world, TEXT);
    a.ok(INTAKE);
    let path = world.git(&["grep", "-l", "Build button", "main", "--", "tasks"]).replace("main:", "");
    world.push_files([(&path, world.file("main", &path).unwrap().replace("status: ready", "status: draft"))]);
    let before = world.git(&["ls-tree", "-r", "main", "tasks"]);
    edit_prd(&world, |text| {
        text.replace("status: ticketed", "status: ready").replace("today.", "today. It is also mailed.")
    });
    let mut wider = plan();
    wider["tickets"][0]["approach"] = json!("Something else.");
    wider["tickets"].as_array_mut().unwrap().push(ticket(
        "mail",
        "Task",
        json!({"parent": "export", "blocked_by": ["writer"]}),
    ));
    answers(&world, "plan", wider);
    world.machine("b").ok(INTAKE).says("4 tickets (1 new)");
    assert!(world.runs()[2].prompt.contains("key writer, type Task, parent export, T-2 is ready"));
    let after = world.git(&["ls-tree", "-r", "main", "tasks"]);
    assert!(before.lines().all(|line| after.contains(line)));
    assert_eq!(after.lines().count(), 4);
    assert_eq!((prd(&world).matches("## Tickets").count(), a.verdict("T-4")), (1, "waiting".into()));
}

#[test]
fn tickets_that_lisa_listed_count_as_existing_and_roll_the_prd_up() {
    let world = world();
    let a = with_prd(
        world.ready("OLD-1"),
        &format!("{TEXT}\n\n## Tickets\n\n- OLD-1 <!-- lisa:gw ref=OLD-1 type=Task -->"),
    );
    let mut reused = plan();
    reused["tickets"] = json!([{"key": "listed-old-1", "type": "Task", "requirements": ["R1"]}]);
    answers(&world, "plan", reused);
    a.ok(INTAKE).says("1 ticket (0 new)");
    world.task("OLD-1", "status: done");
    a.settle();
    assert!(prd(&world).contains("status: shipped"));
}

#[test]
fn what_a_person_writes_under_the_tickets_is_read_and_kept_and_a_rename_makes_none_twice() {
    let world = world();
    let a = with_prd(&world, TEXT);
    asks(&world);
    a.ok(INTAKE);
    passes(&world);
    a.ok(&["answer", "export", "The last full month."]);
    a.ok(&["repair-intake", "files", "intake_mode=prd"]);
    edit_prd(&world, |text| {
        text.replace("status: ticketed", "status: ready").replace("## Comments", "Also as PDF.\n\n## Comments")
    });
    a.ok(INTAKE).says("(0 new)");
    assert!(world.last_prompt().contains("Also as PDF."));
    assert!(world.last_prompt().contains("The last full month."));
    assert!(prd(&world).contains("(Task)\n\nAlso as PDF."));

    world.person().git(&["pull", "--quiet"]);
    world.person().git(&["rm", "--quiet", "prds/export.md"]);
    world.push_files([("prds/renamed.md", prd(&world).replace("status: ticketed", "status: ready"))]);
    a.ok(INTAKE);
    assert!(world.last_prompt().contains("has the summary of the existing ticket `listed-t-2`"));
    assert_eq!(tasks(&a).len(), 3);
}

#[test]
fn a_draft_that_the_next_plan_leaves_out_is_never_made_ready() {
    let world = world();
    let a = with_prd(&world, TEXT);
    answers(&world, "audit", json!({"gaps": [question(None, "Is the button wanted?")]}));
    a.ok(INTAKE);
    let mut narrower = plan();
    narrower["tickets"].as_array_mut().unwrap().remove(0);
    passes(&world);
    answers(&world, "plan", narrower);
    a.ok(&["answer", "export", "No."]);
    a.settle();
    assert_eq!(tasks(&a), ["draft Build export", "claimed Build writer", "draft Build button"]);
    a.ok(&["review", "merge", "1"]);
    a.settle();
    assert!(prd(&world).contains("status: shipped"));
    assert!(!prd(&world).contains("Build button"));
}

#[test]
fn an_edit_during_the_planning_is_planned_again_before_anything_is_written() {
    let world = world();
    let a = with_prd(&world, TEXT);
    world.agent(r#"signal started; await go; cp "$WORLD/$SHIFTWORK_JOB.json" "$SHIFTWORK_RESULT""#);
    let running = a.spawn(INTAKE);
    world.await_signal("started");
    edit_prd(&world, |text| text + "\nNever as CSV.\n");
    world.signal("go");
    running.wait().exits(0).says("it changed while it was being planned");
    assert!(tasks(&a).is_empty());
    a.ok(&["repair-intake", "files", "intake_mode=prd"]).says("ticketed");
    assert_eq!(world.runs()[1].job, "plan");
    assert!(world.runs()[1].prompt.contains("Never as CSV."));
}
