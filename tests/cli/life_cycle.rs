//! One item from ready to closed, and what that costs.

use shiftwork_testkit::world::task_file;

use crate::{in_review, world};

#[test]
fn the_lease_passes_through_each_phase_and_ends_in_the_archive() {
    let world = world();
    let a = world.ready("T-1").machine("a");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE: T-1 PR=1");
    a.ok(&["pr-check", "1"]).marks("CLEAN");
    a.ok(&["review", "comment", "1", "--file", "T-1.txt", "--line", "1", "Say more."]);
    a.ok(&["pr-check", "1"]).marks("NEEDS-RESPONSE");
    a.ok(&["pr-respond", "1"]).marks("PR-RESPONSE-COMPLETE: pr=1 task=T-1");
    assert!(world.last_prompt().contains("T-1.txt:1"));
    assert!(world.last_prompt().contains("Say more."));
    a.ok(&["pr-check", "1"]).marks("CLEAN");
    a.sw(&["task-close-out", "T-1"]).exits(3).marks("NO-MERGED-PR task=T-1");
    a.ok(&["review", "merge", "1"]);
    a.ok(&["pr-check", "1"]).marks("MERGED");
    a.ok(&["task-close-out", "T-1"]).marks("TASK-CLOSE-OUT-DONE task=T-1 pr=1");

    let phases = [
        "acquire working",
        "push working",
        "transition awaiting-review",
        "reacquire responding",
        "push responding",
        "transition awaiting-review",
        "annotate awaiting-review",
        "reacquire closing",
        "archive closing",
    ];
    assert_eq!(world.lease_history("T-1"), phases);
    let left = world.git(&["for-each-ref", "--format=%(refname)"]);
    assert_eq!(left, "refs/heads/main\nrefs/sdlc/archive/tasks/T-1\nrefs/sdlc/reviews/1");
    assert_eq!(world.file("main", "T-1.txt").unwrap(), "implement\nrespond\n");
    assert!(world.file("main", "tasks/T-1.md").unwrap().contains("status: closed/done\ncompletion_note:"));
    assert!(!a.worktree("T-1").exists());
    assert_eq!(a.git(&["status", "--porcelain", "--branch"]).lines().count(), 1, "the user's checkout is untouched");

    let before = world.refs();
    a.ok(&["task-close-out", "T-1"]).marks("TASK-CLOSE-OUT-DONE task=T-1 pr=1");
    assert_eq!(world.refs(), before);
}

#[test]
fn five_pushes_move_a_lease_and_three_more_for_each_round() {
    let world = world();
    let a = world.ready("T-1").ready("T-2").machine("a");
    a.settle();
    let second = world.lease("T-2")["pr_number"].to_string();
    for _ in 0..2 {
        a.ok(&["review", "comment", &second, "Again."]);
        a.settle();
    }
    ["1", "2"].iter().for_each(|pr| drop(a.ok(&["review", "merge", pr])));
    a.settle();
    // One of them records `review merge`.
    let pushes = |id: &str| world.git(&["rev-list", "--count", &format!("refs/sdlc/archive/tasks/{id}")]);
    assert_eq!([pushes("T-1"), pushes("T-2")], ["6", "12"]);
}

#[test]
fn p8_an_idle_tick_makes_one_network_call_no_write_and_no_run() {
    let world = world();
    let a = in_review(&world);
    world.task("T-2", "status: ready\ndepends_on: T-1").task("T-3", "status: draft").ready("T-4").agent("exit 1");
    a.settle();
    let refs = world.refs();
    let runs = world.runs();
    world.spy_on_git();
    a.tick().says("Nothing to do");
    assert_eq!(world.git_calls(), ["fetch"]);
    assert_eq!((world.refs(), world.runs()), (refs, runs));
}

#[test]
fn intake_goes_by_priority_then_age_then_id_and_passes_over_what_waits() {
    let world = world();
    world.push_files([
        task_file("T-1", "status: ready\ncreated: 2026-03-01"),
        task_file("T-2", "status: ready\ncreated: 2026-02-01"),
        task_file("T-10", "status: ready\ncreated: 2026-03-01"),
        task_file("T-3", "status: ready\npriority: high\ncreated: 2026-04-01"),
        task_file("T-4", "status: ready\npriority: urgent\ndepends_on: [T-1]"),
        task_file("T-5", "status: ready\npriority: urgent\nlabels: [human-needed]"),
        task_file("T-6", "status: draft\npriority: urgent"),
    ]);
    let a = world.machine("a");
    let listed = a.json(&["list", "--ready"]);
    let ids: Vec<_> = listed["items"].as_array().unwrap().iter().map(|item| &item["id"]).collect();
    assert_eq!(ids, ["T-3", "T-2", "T-1", "T-10"]);
    a.ok(&["intake", "files"]).says("T-4: it waits for T-1").marks("TASK-WORK-COMPLETE: T-3");
    assert_eq!(world.jobs(), ["implement T-3"]);
}

#[test]
fn a_dependant_starts_from_the_merge_and_the_parent_closes_with_its_last_child() {
    let world = world();
    world.push_files([
        task_file("E-1", "status: ready\ntype: epic"),
        task_file("T-1", "status: ready\nparent: E-1"),
        task_file("T-2", "status: ready\nparent: E-1\ndepends_on: [\"[[T-1]]\"]"),
    ]);
    let a = world.machine("a");
    a.settle();
    assert_eq!((a.verdict("E-1"), a.verdict("T-2")), ("container".into(), "waiting".into()));
    a.ok(&["task-work", "E-1"]).marks("TASK-WORK-BLOCKED task=E-1 reason=it only groups other items");
    a.ok(&["review", "merge", "1", "--squash"]);
    a.settle();
    assert!(world.file("task/T-2", "T-1.txt").is_some());
    a.ok(&["review", "merge", "2"]);
    a.ok(&["task-close-out", "T-2"]);
    assert!(world.file("main", "tasks/E-1.md").unwrap().contains("closed/done"));
    assert_eq!(world.jobs(), ["implement T-1", "implement T-2"]);
}

#[test]
fn run_works_on_as_many_items_at_once_as_the_limit_allows() {
    let world = world();
    world.push_files(["T-1", "T-2", "T-3"].map(|id| task_file(id, "status: ready")));
    world.agent(r#"signal "$SHIFTWORK_ITEM"; await go; echo x >"$SHIFTWORK_ITEM.txt""#);
    let running = world.machine("a").spawn(&["run", "--until-idle"]);
    ["T-1", "T-2"].iter().for_each(|id| world.await_signal(id));
    let status = world.machine("a").json(&["status"]);
    assert_eq!(status["running"].as_array().unwrap().len(), 2);
    assert_eq!(status["forecast"]["waiting"][0]["items"][0], "T-3");
    world.signal("go");
    running.wait().exits(0);
    assert_eq!(["T-1", "T-2", "T-3"].map(|id| world.phase(id)), ["awaiting-review"; 3]);
}

#[test]
fn a_reopened_item_gets_a_new_life_a_new_pull_request_and_its_history() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "merge", "1"]);
    a.settle();
    let first_archive = world.tip("refs/sdlc/archive/tasks/T-1").unwrap();
    let first_life = world.lease("T-1")["lease_id"].clone();
    world.ready("T-1");
    a.sw(&["task-close-out", "T-1"]).exits(3).marks("NO-MERGED-PR");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE: T-1 PR=2");
    assert!(world.last_prompt().contains("Pull request #1 was merged for this item"));
    assert_ne!(world.lease("T-1")["lease_id"], first_life);
    a.sw(&["pr-respond", "1"]).exits(3).marks("LEASE-FENCING-MISMATCH");
    a.ok(&["review", "merge", "2"]);
    a.settle();
    assert_eq!(world.git(&["rev-parse", "refs/sdlc/archive/tasks/T-1^2"]), first_archive);
}

#[test]
fn a_dry_run_of_any_command_writes_nothing() {
    let world = world();
    let a = in_review(&world);
    world.ready("T-2").task("T-3", "status: blocked");
    a.ok(&["review", "comment", "1", "More."]);
    let refs = world.refs();
    let runs = world.runs();
    let commands: [&[&str]; 14] = [
        &["run"],
        &["intake", "files"],
        &["repair-intake", "files"],
        &["task-work", "T-2"],
        &["pr-respond", "1"],
        &["add", "More"],
        &["answer", "T-3", "Yes."],
        &["retry", "T-1", "--fresh"],
        &["take", "T-2"],
        &["pause"],
        &["review", "merge", "1"],
        &["lease", "acquire", "T-2"],
        &["lease", "archive", "T-1"],
        &["doctor"],
    ];
    for command in commands {
        assert!(a.json(&[command, &["--dry-run"]].concat()).is_object());
        assert_eq!((&world.refs(), &world.runs()), (&refs, &runs), "{command:?}");
    }
    a.ok(&["run", "dry_run=true"]).says("T-2: would work").says("T-1: would respond");
}

#[test]
fn init_and_add_take_a_repository_with_no_remote_to_a_pull_request() {
    let world = world();
    let solo = world.machine("solo");
    solo.git(&["remote", "remove", "origin"]);
    solo.sw(&["list"]).exits(2).says("shiftwork init");
    solo.ok(&["init"]).says("Made the remote");
    solo.ok(&["init"]).says("left as it is");
    assert_eq!(solo.json(&["add", "Write a file", "--body", "Any file.", "--priority", "high"])["id"], "T-1");
    solo.settle().says("TASK-WORK-COMPLETE: T-1 PR=1");
    let review = &solo.json(&["review", "list"])["reviews"][0];
    assert_eq!((&review["number"], &review["item"], &review["state"]), (&1.into(), &"T-1".into(), &"open".into()));
    solo.ok(&["log", "T-1"]).says("run 1 (implement) started").says("awaits review");
    solo.ok(&["doctor"]);
}

#[test]
fn the_demo_plays_to_its_end_and_says_that_its_agent_is_a_stand_in() {
    let world = world();
    let folder = world.path("demo folder");
    let ran = world.person().ok(&["demo", "--dir", folder.to_str().unwrap()]);
    ran.says("stand-in").says("STOLEN ref=refs/sdlc/tasks/T-1 from=worker-a").says("Edits found in place: 1");
    assert_eq!(std::fs::read_to_string(folder.join("you/greetings.txt")).unwrap(), "en Hello\nfr Bonjour\nde Hallo\n");
}
