use serde_json::json;

use super::state;
use crate::{ASKS, in_review, world};

#[test]
fn a_rejected_pull_request_keeps_its_reason_and_retry_all_frees_only_what_failed() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "close", "1", "We", "buy", "this", "in."]).says("`shiftwork close T-1` drops it");
    world.ready("T-2").ready("T-3").set("limits.failed_attempts", "1");
    world.agent(&format!("if [ $SHIFTWORK_ITEM = T-2 ]; then exit 1; else {ASKS}; fi"));
    a.sw(&["run", "--until-idle"]);
    a.ok(&["why", "T-1"]).says("We buy this in").says("shiftwork close T-1");
    assert_eq!(a.json(&["retry", "--all"])["freed"], json!([{"id": "T-2", "saved": []}]));
    assert_eq!(["T-1", "T-3"].map(|id| a.verdict(id)), ["blocked"; 2]);

    a.ok(&["close", "T-1", "Bought in."]);
    assert!(world.file("main", "tasks/T-1.md").unwrap().contains("Bought in."));
    assert_eq!(world.phase("T-1"), "archived");
    assert!(!a.json(&["status"])["needs_person"].to_string().contains("T-1"));
}

#[test]
fn close_drops_an_item_in_review_and_it_comes_back_with_its_work() {
    let world = world();
    let a = in_review(&world);
    let refs = world.refs();
    a.ok(&["close", "T-1", "--dry-run"]).says("Would close T-1");
    assert_eq!(world.refs(), refs);
    a.ok(&["close", "T-1"]);
    a.ok(&["close", "T-1"]);
    assert_eq!((state(&world, 1), world.phase("T-1")), ("closed".into(), "archived".into()));
    a.settle();
    assert_eq!(world.jobs().len(), 1);

    world.ready("T-1");
    a.settle();
    assert_eq!(world.file("task/T-1", "T-1.txt").unwrap(), "implement\nimplement\n");
    a.ok(&["review", "merge", "2"]);
    a.sw(&["close", "T-1"]).exits(1).says("is finished");
    a.sw(&["close", "T-9"]).says("T-9");
}

#[test]
fn close_stops_an_agent_on_another_machine_and_keeps_its_work() {
    let world = world();
    let a = world.ready("T-1").set("poll", "200ms").agent("echo x >half; signal started; await never").machine("a");
    let working = a.spawn(&["task-work", "T-1"]);
    world.await_signal("started");
    world.person().ok(&["close", "T-1", "No."]);
    working.wait().exits(0);
    assert_eq!(world.phase("T-1"), "archived");
    assert!(world.file("refs/sdlc/work/T-1", "half").is_some());
}
