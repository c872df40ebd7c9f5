use shiftwork_testkit::world::Machine;

use crate::{in_review, world};

fn review(machine: &Machine<'_>) -> String {
    machine.json(&["why", "T-1"])["review"].as_str().unwrap().into()
}

#[test]
fn status_list_and_why_tell_where_a_review_stands() {
    let world = world();
    let a = in_review(&world);
    let all_say = |words: &str| [&["status"][..], &["list"], &["why", "T-1"]].map(|command| a.ok(command).says(words));
    all_say("awaits review");
    a.ok(&["review", "request-changes", "1", "Not yet."]);
    all_say("changes requested");
    a.settle();
    assert_eq!(review(&a), "awaits-review");
    a.ok(&["review", "approve", "1"]);
    all_say("ready to merge");
    assert_eq!(a.json(&["why", "T-1"])["next"], "shiftwork review merge 1");
    assert_eq!(a.verdict("T-1"), "in-review");
    a.ok(&["review", "show", "1"]).says("a approved");
}

#[test]
fn an_approval_outlasts_a_merge_of_the_base_and_not_a_new_change() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "approve", "1", "Looks good."]);
    world.push_files([("other.txt", "Theirs.\n")]).push_to("task/T-1", [("T-1.txt", "implement\n")]);
    let person = world.person();
    person.git(&["merge", "--quiet", "--no-edit", "origin/main"]);
    person.git(&["push", "--quiet", "origin", "task/T-1"]);
    assert_eq!(review(&a), "ready-to-merge");
    world.push_to("task/T-1", [("T-1.txt", "  implement\n")]);
    assert_eq!(review(&a), "awaits-review");
}

#[test]
fn a_request_in_an_approval_is_shown_and_answered_only_on_demand() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "approve", "1", "rename part.txt before the merge"]);
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1"]);
    a.ok(&["status"]).says("rename part.txt before the merge").says("-> shiftwork pr-respond 1");
    assert_eq!(a.ok(&["pr-check", "1"]).last_line(), "NEEDS-RESPONSE");
    a.ok(&["pr-respond", "1"]).marks("PR-RESPONSE-COMPLETE");
    assert!(world.last_prompt().contains("rename part.txt"));
    assert_eq!(review(&a), "awaits-review");
}

#[test]
fn a_withdrawn_items_review_is_closed_with_a_comment_and_its_work_goes_on_later() {
    let world = world();
    let a = in_review(&world);
    world.task("T-1", "status: draft");
    a.settle();
    let closed = a.json(&["review", "show", "1"]);
    assert_eq!(closed["state"], "closed");
    assert!(closed["comments"][0]["body"].as_str().unwrap().contains("taken out of the queue"), "{closed}");
    world.ready("T-1");
    a.settle();
    assert_eq!(a.json(&["review", "show", "2"])["state"], "open");
    assert_eq!(world.file("task/T-1", "T-1.txt").unwrap(), "implement\nimplement\n");
}

#[test]
fn a_review_that_waits_too_long_gets_one_reminder_across_the_fleet() {
    let world = world();
    world.set("hooks.notify", r#"echo "$SHIFTWORK_EVENT" >>"$WORLD/notices""#);
    let a = in_review(&world);
    a.tick();
    assert_eq!(world.read("notices"), "review\n");
    world.set("review.remind_after", "1s");
    shiftwork_testkit::world::wait_until("the reminder", || {
        a.tick().code == Some(0) && world.read("notices").contains("rem")
    });
    world.machine("b").tick();
    a.tick();
    assert_eq!(world.read("notices"), "review\nreminder\n");
}
