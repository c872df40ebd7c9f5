//! A PRD file on its way to tickets.

use serde_json::json;

use super::{INTAKE, TEXT, answers, asks, edit_prd, passes, plan, prd, prd_file, question, tasks, with_prd};
use crate::world;

#[test]
fn a_prd_is_questioned_answered_ticketed_built_and_shipped() {
    let world = world();
    let a = with_prd(&world, TEXT);
    asks(&world);
    a.ok(INTAKE).says("blocked: Which month?");
    assert!(prd(&world).contains("status: blocked"));
    assert!(tasks(&a).is_empty());
    assert_eq!(prd(&world).matches("[Shiftwork]").count(), 2, "one comment for each anchor");
    a.ok(&["status"]).says("the agent asks: Which month?");
    let refs = world.refs();
    a.settle();
    assert_eq!(world.refs(), refs);

    passes(&world);
    edit_prd(&world, |text| text + "\nThe last full month.\n");
    assert_eq!(
        world.machine("b").json(&["repair-intake", "files", "intake_mode=both"])["unblocked"][0]["outcome"],
        "ticketed"
    );
    assert!(world.runs()[1].prompt.contains("The last full month."));
    assert!(world.runs()[2].prompt.contains("Build writer"));
    assert_eq!(tasks(&a), ["draft Build export", "ready Build writer", "ready Build button"]);
    assert!(
        prd(&world).contains("## Tickets\n\n- T-1 Build export (Epic)\n  - T-2 Build writer (Task)\n"),
        "{}",
        prd(&world)
    );
    a.ok(&["why", "export"]).says("ticketed").says("T-2");

    for pr in ["1", "2"] {
        a.settle();
        assert!(prd(&world).contains("status: ticketed"));
        a.ok(&["review", "merge", pr]);
    }
    assert!(world.runs()[3].prompt.contains("https://files.example/sample.csv"));
    a.ok(&["task-close-out", "T-3"]);
    a.ok(INTAKE).says("Shipped (1)");
    assert!(prd(&world).contains("status: shipped"));
    assert!(tasks(&a).iter().all(|task| task.starts_with("closed")));
    assert_eq!(world.jobs(), ["plan export", "plan export", "audit export", "implement T-2", "implement T-3"]);
}

#[test]
fn a_dry_run_reports_pass_or_fail_with_anchors_and_writes_nothing() {
    let world = world();
    let a = with_prd(&world, TEXT);
    let refs = world.refs();
    let dry = [INTAKE, &["--dry-run"]].concat();
    a.ok(&dry).says("PASS: 3 tickets for 1 requirement").says("  - Task button: Build button, after writer");
    asks(&world);
    a.ok(&dry).says("FAIL: 3 questions").says("About “a month of invoices”");
    assert_eq!(a.json(&dry)["plan"]["questions"][0]["prd_anchor"], "a month of invoices");
    a.ok(&["run", "--dry-run"]).says("export: would plan");
    assert_eq!((world.refs(), world.runs().len()), (refs, 3));
}

#[test]
fn a_faulty_plan_goes_back_with_its_reasons_a_bounded_number_of_times_and_is_never_written() {
    let mut cyclic = plan();
    cyclic["tickets"][1]["blocked_by"] = json!(["button"]);
    for (answer, reason) in
        [(cyclic, "cycle of parents or blockers"), (json!({"tickets": "none"}), "breaks the schema")]
    {
        let world = world();
        let a = with_prd(&world, TEXT);
        answers(&world, "plan", answer);
        a.settle();
        edit_prd(&world, |text| text + "\nAny news?\n");
        a.settle();
        assert_eq!(world.runs().len(), 2, "{}", world.last_prompt());
        assert!(world.last_prompt().contains(reason), "{}", world.last_prompt());
        assert!(tasks(&a).is_empty());
        assert!(prd(&world).contains("the cause is on our side"));
        passes(&world);
        a.ok(&["retry", "export"]);
        a.ok(INTAKE).says("ticketed");
    }
}

#[test]
fn an_empty_prd_gets_a_question_and_costs_no_run() {
    let world = world();
    with_prd(&world, "## Goals\n\n<!-- Fill this in. -->").settle();
    assert!(prd(&world).contains("status: blocked"));
    assert!(prd(&world).contains("has no text yet"));
    assert!(world.runs().is_empty());
}

#[test]
fn a_gap_in_the_audit_blocks_the_prd_and_leaves_every_ticket_a_draft() {
    let world = world();
    let a = with_prd(&world, TEXT);
    answers(&world, "audit", json!({"gaps": [question(Some("The sample"), "Nothing covers the sample.")]}));
    a.settle();
    assert!(prd(&world).contains("Nothing covers the sample."));
    assert!(tasks(&a).iter().all(|task| task.starts_with("draft")));
    passes(&world);
    a.ok(&["answer", "export", "It is only an example."]);
    a.ok(&["repair-intake", "files", "intake_mode=prd"]).says("3 tickets (0 new)");
    assert_eq!(tasks(&a), ["draft Build export", "ready Build writer", "ready Build button"]);
}

#[test]
fn two_machines_that_race_write_one_set() {
    let world = world();
    let clones = [with_prd(&world, TEXT), world.machine("b"), world.machine("c")];
    clones.each_ref().map(|clone| clone.spawn(INTAKE)).into_iter().for_each(|racer| drop(racer.wait().exits(0)));
    assert_eq!((tasks(&clones[0]).len(), world.jobs()), (3, vec!["plan export".into(), "audit export".into()]));
}

#[test]
fn after_a_crash_the_saved_plan_is_finished_and_not_made_again() {
    let world = world();
    let a = with_prd(&world, TEXT);
    world.agent(
        r#"[ "$SHIFTWORK_JOB" = plan ] || { signal auditing; await never; }; cp $WORLD/plan.json "$SHIFTWORK_RESULT""#,
    );
    let running = a.spawn(INTAKE);
    world.await_signal("auditing");
    running.stop(rustix::process::Signal::KILL);
    passes(&world);
    assert_eq!(a.json(&["repair-intake", "files", "intake_mode=prd"])["resumed"][0]["id"], "export");
    assert_eq!(
        (tasks(&a).len(), world.jobs()),
        (3, ["plan", "audit", "audit"].map(|job| format!("{job} export")).into())
    );
}

#[test]
fn repair_resumes_a_stalled_prd_and_never_moves_one_that_people_own() {
    let world = world();
    passes(&world);
    let statuses = ["draft", "ready", "shipped", "verified", "in_review"];
    let a = world.push_files(statuses.map(|status| (format!("prds/{status}.md"), prd_file(status, TEXT)))).machine("a");
    a.ok(&["repair-intake", "files", "intake_mode=prd"]).says("examined 1, all active");
    (0..2).for_each(|_| drop(a.ok(&["repair-intake", "files", "intake_mode=prd", "stale_after=0", "force=true"])));
    assert!(
        statuses[..4]
            .iter()
            .all(|status| world.file("main", &format!("prds/{status}.md")).unwrap() == prd_file(status, TEXT))
    );
    assert!(world.file("main", "prds/in_review.md").unwrap().contains("status: ticketed"));
}

#[test]
fn planning_counts_against_the_day_and_obeys_a_pause() {
    let world = world();
    let a = with_prd(&world, TEXT);
    a.ok(&["pause"]);
    a.ok(INTAKE).says("the fleet is paused");
    a.ok(&["resume"]);
    world
        .set("limits.usd_per_day", "1")
        .agent(r#"echo '{"usage":{"usd":2}}'; cp $WORLD/plan.json "$SHIFTWORK_RESULT""#);
    a.settle().says("$2.00 is spent today");
    assert_eq!(world.jobs(), ["plan export"]);
}

#[test]
fn the_prd_demo_plays_to_its_end() {
    let world = world();
    world
        .person()
        .ok(&["demo", "--prd", "--dir", world.path("demo").to_str().unwrap()])
        .says("What should it be?")
        .says("status: shipped");
    assert!(world.read("demo/you/greetings.txt").contains("fr Bonjour"));
}
