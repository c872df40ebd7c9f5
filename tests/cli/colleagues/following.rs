use shiftwork_testkit::world::{World, task_file};

use crate::{ASKS, in_review, world};

/// Its first run waits half-way.
const PAUSES: &str = r#"echo "$SHIFTWORK_JOB" >>work.txt; signal started; await go"#;

fn rewrite(world: &World, frontmatter: &str, body: &str) {
    world.push_files([("tasks/T-1.md", format!("---\nid: T-1\n{frontmatter}\n---\n# Do T-1\n\n{body}\n"))]);
}

/// Runs T-1, with `meanwhile` in the middle of its first run.
fn work_while(world: &World, meanwhile: impl FnOnce()) -> shiftwork_testkit::world::Ran {
    let running = world.machine("a").spawn(&["task-work", "T-1"]);
    world.await_signal("started");
    meanwhile();
    world.signal("go");
    running.wait()
}

#[test]
fn p12_an_edit_during_the_run_reaches_the_agent_before_anything_is_published() {
    let world = world();
    world.ready("T-1").agent(PAUSES);
    work_while(&world, || rewrite(&world, "status: ready", "Export JSON instead.")).marks("TASK-WORK-COMPLETE");
    assert_eq!(world.jobs(), ["implement T-1", "implement T-1"]);
    assert!(world.last_prompt().contains("Export JSON instead."));
    assert!(world.last_prompt().contains("has been edited"));
    assert_eq!(world.file("task/T-1", "work.txt").unwrap(), "implement\nimplement\n");
    assert_eq!(world.ledger("T-1", "finished").len(), 1);
    world.machine("b").settle();
    assert_eq!(world.jobs().len(), 2);
}

#[test]
fn a_block_that_comes_with_an_edit_during_the_run_stops_the_work_and_lasts() {
    let world = world();
    world.ready("T-1").agent(PAUSES).set("poll", "1h");
    work_while(&world, || rewrite(&world, "status: blocked", "Wait for the new format.")).says("a person blocked it");
    let b = world.machine("b");
    b.settle();
    assert_eq!(world.jobs(), ["implement T-1"]);
    assert_eq!(world.tip("refs/heads/task/T-1"), None);
    assert_eq!(b.verdict("T-1"), "blocked");
}

#[test]
fn tell_from_another_clone_reaches_a_running_agent_once() {
    let world = world();
    world.ready("T-1").agent(PAUSES);
    work_while(&world, || drop(world.machine("b").ok(&["tell", "T-1", "Use", "tabs."]))).marks("TASK-WORK-COMPLETE");
    assert!(world.last_prompt().contains("Use tabs."));
    let b = world.machine("b");
    b.settle();
    assert_eq!(world.jobs(), ["implement T-1", "implement T-1"]);
    b.ok(&["log", "T-1"]).says("b told the agent: Use tabs.");
    b.ok(&["review", "merge", "1"]);
    b.settle();
    assert_eq!(world.git(&["for-each-ref", "refs/sdlc/ops/told"]), "");
    b.sw(&["tell", "T-1", "More."]).exits(1).says("no agent would hear it");
}

#[test]
fn what_is_told_while_the_checks_run_still_comes_before_the_push() {
    let world = world();
    let check = r#"test "$SHIFTWORK_ITEM" = base || { : >$WORLD/signals/started; until [ -e $WORLD/signals/go ]; do sleep 0.05; done; }"#;
    world.ready("T-1").set("checks", &format!("[{check:?}]"));
    work_while(&world, || drop(world.machine("b").ok(&["tell", "T-1", "Use tabs."]))).marks("TASK-WORK-COMPLETE");
    assert_eq!(world.jobs(), ["implement T-1", "implement T-1"]);
    assert_eq!(world.ledger("T-1", "finished").len(), 1);
}

#[test]
fn a_question_that_was_answered_during_the_run_blocks_nothing() {
    let world = world();
    world.ready("T-1").agent(&format!(r#"{PAUSES}; grep -q Blue "$prompt" || {ASKS}"#));
    work_while(&world, || drop(world.machine("b").ok(&["tell", "T-1", "Blue."]))).marks("TASK-WORK-COMPLETE");
}

#[test]
fn a_ticked_box_or_a_label_is_no_instruction() {
    let world = world();
    world.agent(PAUSES);
    rewrite(&world, "status: ready", "- [ ] One\n- [ ] Two");
    work_while(&world, || rewrite(&world, "status: ready\nlabels: [ui]", "- [x] One\n- [ ] Two")).exits(0);
    rewrite(&world, "status: ready\npriority: high", "- [x] One\n- [X] Two");
    world.machine("a").settle();
    assert_eq!(world.jobs(), ["implement T-1"]);
}

#[test]
fn an_edit_or_tell_during_review_gets_one_round_each() {
    let world = world();
    let a = in_review(&world);
    rewrite(&world, "status: ready", "Export JSON instead.");
    assert_eq!(a.ok(&["pr-check", "1"]).last_line(), "NEEDS-RESPONSE");
    world.machine("b").settle();
    assert!(world.last_prompt().contains("Export JSON instead."));
    a.ok(&["tell", "T-1", "Use tabs."]).says("The next tick");
    a.settle();
    assert!(world.last_prompt().contains("Use tabs."));
    assert_eq!(world.jobs(), ["implement T-1", "respond T-1", "respond T-1"]);
    assert_eq!(a.ok(&["pr-check", "1"]).last_line(), "CLEAN");
}

#[test]
fn tell_waits_for_an_item_that_has_not_begun_and_refuses_nothing_in_silence() {
    let world = world();
    let a = world.ready("T-1").machine("a");
    let before = world.refs();
    a.ok(&["tell", "T-1", "Not this.", "--dry-run"]);
    a.sw(&["tell", "T-1", " "]).exits(2).says("nothing to tell");
    a.sw(&["tell", "T-9", "Hello."]).exits(1).says("there is no item T-9");
    assert_eq!(world.refs(), before);
    a.ok(&["tell", "T-1", "Use tabs."]);
    a.ok(&["why", "T-1"]).says("a said: Use tabs.");
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1"]);
    assert!(world.last_prompt().contains("Use tabs."));
}

#[test]
fn whoever_assigns_a_task_to_themselves_stops_its_agent_and_can_give_it_back() {
    let world = world();
    world.ready("T-1").set("poll", "1s").agent(PAUSES);
    let a = world.machine("a");
    let running = a.spawn(&["task-work", "T-1"]);
    world.await_signal("started");
    world.push_files([task_file("T-1", "status: ready\nassignee: ann")]);
    running.wait().says("assigned it to themselves");
    world.signal("go");
    a.settle();
    assert_eq!((a.verdict("T-1"), world.phase("T-1")), ("taken".into(), "blocked".into()));
    assert_eq!(world.file("refs/sdlc/work/T-1", "work.txt").unwrap(), "implement\n");
    a.ok(&["retry", "T-1"]);
    a.settle();
    assert_eq!(world.phase("T-1"), "awaiting-review");
}

#[test]
fn what_is_told_just_before_the_merge_is_not_dropped_in_silence() {
    let world = world();
    world.ready("T-1");
    let a = world.machine("a");
    a.settle();
    a.ok(&["tell", "T-1", "Use CSV."]);
    a.ok(&["review", "merge", "1"]);
    a.ok(&["task-close-out", "T-1"]).says("merged before the agent heard this");
    assert_eq!(world.ledger("T-1", "told")[0]["text"], "Use CSV.");
}
