//! Stuck items, and what people and repair do about them.

use std::fs;

use serde_json::Value;
use shiftwork_testkit::world::{DILIGENT, Machine, task_file};

use crate::{ASKS, in_review, world};

fn ids(report: &Value, bucket: &str) -> Vec<String> {
    let mut ids: Vec<_> =
        report[bucket].as_array().unwrap().iter().map(|entry| entry["id"].as_str().unwrap().into()).collect();
    ids.sort();
    ids
}

fn repair(machine: &Machine<'_>, options: &[&str]) -> Value {
    machine.json(&[&["repair-intake", "files"], options].concat())
}

#[test]
fn a_question_is_researched_once_and_then_waits_for_its_answer() {
    let world = world();
    let a = world.ready("T-1").agent(ASKS).machine("a");
    let b = world.machine("b");
    a.ok(&["intake", "files"]).marks("TASK-WORK-BLOCKED task=T-1 reason=Which colour?");
    assert_eq!(ids(&repair(&b, &[]), "still_blocked"), ["T-1"]);
    let refs = world.refs();
    b.ok(&["repair-intake", "files"])
        .marks("No stuck items actionable this cycle (examined 1, all active or in backoff).");
    assert_eq!((world.refs(), world.jobs()), (refs, vec!["implement T-1".into(), "clarify T-1".into()]));
    b.ok(&["why", "T-1"]).says("the agent asks: Which colour?").says("2 runs").says("shiftwork answer T-1");

    world.agent(DILIGENT).person().ok(&["answer", "T-1", "Blue."]);
    let report = repair(&b, &[]);
    assert_eq!((ids(&report, "unblocked"), &report["repair"]["id"]), (vec!["T-1".into()], &"T-1".into()));
    assert!(world.last_prompt().contains("Which colour?"));
    assert!(world.last_prompt().contains("Blue."));
    assert_eq!(world.phase("T-1"), "awaiting-review");
}

#[test]
fn research_that_settles_the_question_resumes_the_work_in_the_same_cycle() {
    let world = world();
    let a = world.ready("T-1").agent(ASKS).machine("a");
    a.ok(&["task-work", "T-1"]);
    world.agent(&format!(
        r#"if [ "$SHIFTWORK_JOB" = clarify ]; then touch stray; result '{{"settled":true,"answer":"Red, as in theme.css."}}'; else {DILIGENT}; fi"#
    ));
    a.ok(&["repair-intake", "files"]).marks("TASK-WORK-COMPLETE: T-1");
    assert!(world.last_prompt().contains("Red, as in theme.css."));
    assert!(world.file("task/T-1", "stray").is_none());
}

#[test]
fn p7_research_stops_when_a_person_withdraws_the_item() {
    let world = world();
    let a = world.ready("T-1").agent(ASKS).set("poll", "200ms").machine("a");
    a.ok(&["task-work", "T-1"]);
    world.agent("signal researching; await never");
    let running = a.spawn(&["repair-intake", "files"]);
    world.await_signal("researching");
    world.task("T-1", "status: draft");
    running.wait().exits(0).says("a person withdrew it");
    assert_eq!(world.phase("T-1"), "archived");
}

#[test]
fn only_answer_retry_or_a_commit_to_its_file_frees_a_blocked_task() {
    let world = world();
    let a = world.ready("T-1").agent("exit 1").machine("a");
    a.settle();
    world.agent(DILIGENT).push_files([("unrelated.txt", "x")]);
    a.settle();
    repair(&a, &["stale_after=0", "force=true"]);
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED task=T-1 reason=2 failed attempts in a row");
    assert_eq!(world.runs().len(), 2);
    world.task("T-1", "status: ready\npriority: high");
    a.settle().says("TASK-WORK-COMPLETE: T-1");
}

#[test]
fn repairs_come_one_at_a_time_in_their_fixed_order() {
    let world = world();
    let a = world.ready("T-2").agent(ASKS).machine("a");
    a.ok(&["task-work", "T-2"]);
    a.ok(&["answer", "T-2", "Blue."]);
    world.agent(DILIGENT).push_files([
        task_file("T-0", "status: draft"),
        task_file("T-1", "status: in-progress"),
        task_file("T-3", "status: blocked\ndepends_on: T-4"),
        task_file("T-4", "status: done"),
        task_file("T-5", "status: blocked\ndepends_on: T-0"),
        task_file("T-6", "status: blocked"),
        task_file("T-7", "status: ready"),
    ]);
    let repaired: Vec<_> = (0..5).map(|_| repair(&a, &["stale_after=0"])["repair"]["id"].clone()).collect();
    assert_eq!(Value::from(repaired), serde_json::json!(["T-3", "T-2", "T-1", "T-5", null]));
    assert_eq!(world.jobs()[1..], ["implement T-3", "implement T-2", "implement T-1"]);
    assert_eq!(["T-0", "T-6", "T-7"].map(|id| world.phase(id)), ["none"; 3]);
}

#[test]
fn a_claimed_task_is_someone_elses_until_its_file_and_its_branch_are_stale() {
    let world = world();
    world.env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z").env("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z");
    world
        .push_files(["T-1", "T-2"].map(|id| task_file(id, "status: in-progress")))
        .push_to("task/T-1", [("begun.txt", "x")]);
    let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    world.env("GIT_COMMITTER_DATE", &now).push_to("task/T-2", [("begun.txt", "x")]).task("T-3", "status: in-progress");
    let a = world.machine("a");
    let report = repair(&a, &[]);
    assert_eq!(
        (ids(&report, "resumed"), ids(&report, "active")),
        (vec!["T-1".into()], vec!["T-2".into(), "T-3".into()])
    );
    assert!(world.file("task/T-1", "begun.txt").is_some(), "it resumes in place");
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1"]);
}

#[test]
fn a_note_is_written_when_it_changes_or_is_forced_and_not_otherwise() {
    let world = world();
    let a = world.task("T-0", "status: draft").task("T-1", "status: blocked\ndepends_on: T-0").machine("a");
    let notes_after = |options: &[&str]| {
        repair(&a, options);
        world.ledger("T-1", "noted").len()
    };
    assert_eq!(
        [notes_after(&[]), notes_after(&[]), notes_after(&["stale_after=0"]), notes_after(&["force=true"])],
        [1, 1, 1, 2]
    );
    assert!(world.ledger("T-1", "noted")[0]["text"].as_str().unwrap().starts_with("[Shiftwork] "));
    world.task("T-0", "status: blocked");
    assert_eq!(notes_after(&[]), 3);
    world.task("T-0", "status: done");
    a.settle().says("TASK-WORK-COMPLETE: T-1");
}

#[test]
fn behind_150_items_that_stay_blocked_the_151st_is_reached() {
    let world = world();
    let stuck = (1..=150).map(|n| task_file(&format!("T-{n}"), "status: blocked"));
    world.push_files(
        stuck.chain([task_file("T-0", "status: done"), task_file("T-151", "status: blocked\ndepends_on: T-0")]),
    );
    let a = world.machine("a");
    let first = repair(&a, &[]);
    assert_eq!((&first["examined"], &first["left_out"]), (&100.into(), &51.into()));
    repair(&a, &[]);
    assert_eq!(world.jobs(), ["implement T-151"]);
}

#[test]
fn an_error_on_one_item_is_recorded_and_the_cycle_goes_on() {
    let world = world();
    let elsewhere = "---\nstatus: in-progress\n---\n# One\n\n## Target Backend Environment\n\nmars\n";
    let a = world
        .push_files([("tasks/T-1.md", elsewhere)])
        .task("T-2", "status: in-progress")
        .set("deploy.branches.dev", "main")
        .machine("a");
    let report = repair(&a, &["stale_after=0"]);
    assert_eq!((ids(&report, "errors"), ids(&report, "resumed")), (vec!["T-1".into()], vec!["T-2".into()]));
}

#[test]
fn take_stops_an_agent_on_another_machine_and_brings_its_work_here() {
    let world = world();
    let a = world.ready("T-1").set("poll", "200ms").agent("echo x >half.txt; signal started; await never").machine("a");
    let b = world.machine("b");
    let running = a.spawn(&["run", "--until-idle"]);
    world.await_signal("started");
    assert_eq!(b.json(&["take", "T-1"])["worktree"], b.worktree("T-1").to_str().unwrap());
    running.wait().exits(0);
    assert!(b.worktree("T-1").join("half.txt").exists());
    assert_eq!(ids(&repair(&a, &["stale_after=0"]), "active"), ["T-1"]);
    assert_eq!((world.runs().len(), world.tip("refs/sdlc/ops")), (1, None));

    fs::write(b.worktree("T-1").join("by-hand.txt"), "x").unwrap();
    world.agent(DILIGENT);
    b.ok(&["retry", "T-1"]);
    // Another machine may be the one that goes on.
    a.settle();
    assert!(["half.txt", "by-hand.txt"].iter().all(|file| world.file("task/T-1", file).is_some()));
}

#[test]
fn retry_fresh_sets_the_branch_aside_and_starts_from_the_base() {
    let world = world();
    let a = in_review(&world);
    let old = world.tip("refs/heads/task/T-1");
    a.ok(&["retry", "T-1", "--fresh"]).says("refs/sdlc/saved/T-1/");
    assert_eq!(world.tip("refs/sdlc/saved/T-1"), old);
    world.agent(r#"echo x >other.txt; result '{"status":"done","summary":"The second way."}'"#);
    a.settle().says("TASK-WORK-COMPLETE");
    assert_eq!(world.git(&["diff", "--name-only", "main", "task/T-1"]), "other.txt");
    let reviews = a.json(&["review", "list"]);
    let open: Vec<_> =
        reviews["reviews"].as_array().unwrap().iter().filter(|review| review["state"] == "open").collect();
    assert_eq!(open.len(), 1, "{reviews}");
    assert!(open[0]["body"].as_str().unwrap().contains("The second way."), "{reviews}");
}

#[test]
fn notify_is_called_once_for_each_thing_that_needs_a_person_over_all_machines() {
    let world = world();
    world.set("hooks.notify", r#"echo "$SHIFTWORK_EVENT $SHIFTWORK_ITEM" >>$WORLD/told"#);
    world.agent(&format!(r#"if [ "$SHIFTWORK_ITEM" = T-1 ]; then {ASKS}; else {DILIGENT}; fi"#));
    world.ready("T-1").ready("T-2").task("T-3", "status: ready\ndepends_on: T-99");
    ["a", "b", "a", "b"].iter().for_each(|name| drop(world.machine(name).settle()));
    let told = world.read("told");
    let mut told: Vec<_> = told.lines().collect();
    told.sort_unstable();
    assert_eq!(told, ["blocked T-1", "review T-2", "waiting T-3"]);
}

#[test]
fn status_leads_with_people_and_then_running_forecast_and_spend() {
    let world = world();
    let a = in_review(world.agent(&format!(r#"{DILIGENT}; echo '{{"usage":{{"tokens":5000,"usd":1.25}}}}'"#)));
    world.task("T-2", "status: ready\ndepends_on: T-1").ready("T-3");
    let status = a.ok(&["status"]).stdout;
    let lines = [
        "Needs a person",
        "review show 1",
        "Running",
        "1 can start now: T-3",
        "1 waiting on T-1: T-2",
        "$1.25, 5000 tokens",
    ];
    assert!(lines.map(|line| status.find(line).expect(line)).is_sorted(), "{status}");
}

#[test]
fn whatever_is_stuck_one_cycle_repairs_at_most_one_item() {
    let states = ["in-progress", "blocked", "blocked\ndepends_on: T-0", "blocked\ndepends_on: T-9", "ready", "draft"];
    for seed in 1..=4_usize {
        let world = world();
        let tasks = (1..=6)
            .map(|n| task_file(&format!("T-{n}"), &format!("status: {}", states[(seed * 7 + n * n * seed + n) % 6])));
        world.push_files(tasks.chain([task_file("T-0", "status: done"), task_file("T-9", "status: draft")]));
        let a = world.machine("a");
        let mut leased = 0;
        for _ in 0..3 {
            let repaired = !repair(&a, &["stale_after=0"])["repair"].is_null();
            leased += usize::from(repaired);
            assert_eq!(world.git(&["for-each-ref", "refs/sdlc/tasks"]).lines().count(), leased, "seed {seed}");
        }
    }
}

#[test]
fn a_close_out_that_keeps_failing_reaches_a_person_and_stops_pushing() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "merge", "1"]);
    let hook = world.set("hooks.notify", "echo >>$WORLD/told").remote().join("hooks/pre-receive");
    shiftwork_testkit::world::write_script(&hook, "! grep -q refs/heads/main");
    (0..2).for_each(|_| drop(a.sw(&["run", "--once"]).exits(1)));
    let refs = world.refs();
    a.tick();
    a.ok(&["status"]).says("it cannot be closed out").says("shiftwork task-close-out T-1");
    assert_eq!((world.refs(), world.read("told")), (refs, "\n".into()));
    fs::remove_file(hook).unwrap();
    a.ok(&["task-close-out", "T-1"]).marks("TASK-CLOSE-OUT-DONE");
}

#[test]
fn a_blocked_task_that_a_person_marks_in_progress_is_theirs() {
    let world = world();
    let a = world.ready("T-1").agent("exit 1").machine("a");
    a.settle();
    world.task("T-1", "status: in-progress");
    a.settle();
    assert_eq!((world.runs().len(), a.verdict("T-1")), (2, "active".into()));
}

#[test]
fn work_that_needs_an_agent_waits_out_a_pause_without_pushing() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["pause"]);
    a.ok(&["take", "T-1"]);
    fs::write(a.worktree("T-1").join("by-hand.txt"), "x").unwrap();
    a.ok(&["retry", "T-1"]).says("the fleet is paused");
    let refs = world.refs();
    a.settle();
    assert_eq!(world.refs(), refs);
}
