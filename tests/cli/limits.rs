//! P6: spend is bounded, across restarts and machines.

use shiftwork_testkit::world::{DILIGENT, World, task_file, write_script};

use crate::{ASKS, in_review, world};

pub fn costing(usd: f64, then: &str) -> String {
    format!(r#"echo '{{"usage":{{"tokens":1000,"usd":{usd}}}}}'; {then}"#)
}

/// 200 ticks, each a new process, in turn on two clones. `between` runs after each tick that started an agent.
fn runs_in_200_ticks(world: &World, between: impl Fn()) -> usize {
    let clones = [world.machine("a"), world.machine("b")];
    for clone in clones.iter().cycle().take(200) {
        let before = world.runs().len();
        clone.tick();
        if world.runs().len() > before {
            between();
        }
    }
    assert_eq!(clones[0].verdict("T-1"), "blocked");
    world.runs().len()
}

#[test]
fn an_agent_that_always_fails_gets_two_runs_in_200_ticks() {
    assert_eq!(runs_in_200_ticks(world().ready("T-1").agent("exit 1"), || ()), 2);
}

#[test]
fn an_agent_that_always_asks_gets_three_runs_in_200_ticks_even_if_research_always_answers() {
    let script = format!(
        r#"if [ "$SHIFTWORK_JOB" = clarify ]; then result '{{"settled":true,"answer":"Red."}}'; else {ASKS}; fi"#
    );
    assert_eq!(runs_in_200_ticks(world().ready("T-1").agent(&script), || ()), 3);
}

#[test]
fn an_agent_that_always_mends_a_pull_request_that_stays_red_gets_six_runs_in_200_ticks() {
    let world = world();
    assert_eq!(
        runs_in_200_ticks(world.ready("T-1"), || drop(world.person().ok(&["review", "check", "1", "ci", "failed"]))),
        6
    );
}

#[test]
fn the_same_head_with_the_same_failure_gets_one_attempt() {
    let world = world();
    let a = in_review(&world);
    world.agent("true").person().ok(&["review", "check", "1", "ci", "failed"]);
    a.settle();
    world.machine("b").settle();
    a.ok(&["why", "T-1"]).says("no progress");
    assert_eq!(world.runs().len(), 2);
    a.ok(&["retry", "T-1"]);
    world.agent(DILIGENT);
    a.settle();
    assert_eq!((world.runs().len(), a.verdict("T-1")), (3, "in-review".into()));
}

#[test]
fn a_run_is_stopped_while_it_streams_past_its_ceiling_and_its_work_is_saved() {
    for (key, value, cost) in [("limits.usd_per_run", "1", 1.5), ("limits.tokens_per_run", "999", 0.0)] {
        let world = world();
        let script = format!("echo x >half.txt; {}", costing(cost, "await never"));
        let a = world.ready("T-1").set(key, value).agent(&script).machine("a");
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED").says(key);
        world.machine("b").settle();
        assert_eq!(world.runs().len(), 1);
        assert!(world.file("refs/sdlc/work/T-1", "half.txt").is_some());
    }
}

#[test]
fn each_limit_on_an_item_parks_it_on_every_machine() {
    for (key, value) in [
        ("limits.runs_per_item", "2"),
        ("limits.usd_per_item", "4"),
        ("limits.tokens_per_item", "2000"),
        ("limits.review_rounds", "1"),
    ] {
        let world = world();
        in_review(world.set(key, value).agent(&costing(2.0, DILIGENT)));
        for name in ["b", "c", "a"] {
            world.person().ok(&["review", "comment", "1", "More."]);
            world.machine(name).settle();
        }
        assert_eq!(world.runs().len(), 2, "{key}");
        world.person().ok(&["why", "T-1"]).says(key).says("$4.00");
    }
}

#[test]
fn a_launch_counts_even_if_its_worker_is_killed() {
    let world = world();
    let a = world.ready("T-1").set("limits.runs_per_item", "2").machine("a");
    for run in ["first", "second"] {
        world.agent(&format!("signal {run}; await never"));
        let running = a.spawn(&["task-work", "T-1"]);
        world.await_signal(run);
        running.stop(rustix::process::Signal::KILL);
    }
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED").says("limits.runs_per_item");
}

#[test]
fn the_days_spend_counts_archived_items_and_earlier_lives() {
    let world = world();
    let a = in_review(world.set("limits.usd_per_day", "5").agent(&costing(3.0, DILIGENT)));
    for pr in ["1", "2"] {
        a.ok(&["review", "merge", pr]);
        a.settle();
        world.ready("T-1");
        a.settle();
    }
    let b = world.machine("b");
    b.settle().says("$6.00 is spent today");
    b.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED").says("limits.usd_per_day");
    assert_eq!(world.runs().len(), 2);
}

#[test]
fn no_new_work_starts_while_too_many_pull_requests_are_open() {
    let world = world();
    let a = world
        .push_files(["T-1", "T-2"].map(|id| task_file(id, "status: ready")))
        .set("limits.open_prs", "1")
        .machine("a");
    a.settle().says("limits.open_prs");
    a.ok(&["review", "comment", "1", "More."]);
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1", "respond T-1"]);
    a.ok(&["review", "merge", "1"]);
    a.settle().says("TASK-WORK-COMPLETE: T-2");
}

#[test]
fn a_pause_stops_runs_on_every_machine_and_not_close_outs() {
    let world = world();
    let a = in_review(&world);
    let b = world.ready("T-2").machine("b");
    a.ok(&["pause", "for", "the", "release"]);
    a.ok(&["review", "merge", "1"]);
    b.settle().says("the fleet is paused: for the release").says("TASK-CLOSE-OUT-DONE");
    b.ok(&["why", "T-2"]).says("shiftwork resume");
    assert_eq!(world.runs().len(), 1);
    a.ok(&["resume"]);
    b.settle().says("TASK-WORK-COMPLETE: T-2");
}

#[test]
fn three_items_that_fail_alike_pause_the_fleet() {
    let world = world();
    world.push_files((1..=6).map(|n| task_file(&format!("T-{n}"), "status: ready")));
    let a = world.set("limits.jobs", "1").agent(r#"echo "no space left for $SHIFTWORK_ITEM" >&2; exit 1"#).machine("a");
    a.settle().says("the fault is likely the environment's");
    world.machine("b").settle();
    assert_eq!(world.runs().len(), 5);
    world.agent(DILIGENT);
    a.ok(&["resume"]);
    a.ok(&["retry", "--all"]);
    a.settle();
    assert_eq!(a.json(&["review", "list"])["reviews"].as_array().unwrap().len(), 6);
}

/// Stands in for Claude Code, and ends every run with this result.
pub fn claude_that_fails(world: &World, before: &str, fields: &str) {
    let result = format!(
        r#"{{"type":"result","subtype":"success","is_error":true,"terminal_reason":"api_error","result":"No.",{fields}}}"#
    );
    write_script(
        &world.path("claude"),
        &format!("cat >/dev/null; echo >>$WORLD/launches; echo '{before}'; echo '{result}'; exit 1"),
    );
    world
        .set("agent.kind", "claude")
        .set("agent.command", &format!("[{:?}]", world.path("claude")))
        .set("limits.jobs", "1");
    world.ready("T-1").ready("T-2");
}

#[test]
fn a_usage_limit_pauses_the_agent_everywhere_until_its_reset_and_is_no_failure() {
    let world = world();
    let reset = jiff::Timestamp::now() + std::time::Duration::from_secs(3600);
    let event = format!(
        r#"{{"type":"rate_limit_event","rate_limit_info":{{"status":"rejected","resetsAt":{}}}}}"#,
        reset.as_second()
    );
    claude_that_fails(&world, &event, r#""api_error_status":429,"api_error":"usage_limit_reached""#);
    world.machine("a").settle();
    world.machine("b").settle().says(&format!("the agent claude is paused until {}", reset.strftime("%F %R")));
    assert_eq!((world.read("launches").lines().count(), world.ledger("T-1", "attempt_failed").len()), (1, 0));
}

#[test]
fn a_failed_login_pauses_the_agent_on_that_machine_only() {
    let world = world();
    claude_that_fails(&world, "{}", r#""api_error_status":401"#);
    world.machine("a").settle().says("the agent claude on a is paused");
    world.machine("a").settle();
    assert_eq!(world.read("launches").lines().count(), 1);
    world.machine("b").tick();
    assert_eq!((world.read("launches").lines().count(), world.ledger("T-1", "attempt_failed").len()), (2, 0));
}

fn with_tasks(count: usize) -> World {
    let world = world();
    world.push_files((1..=count).map(|number| task_file(&format!("T-{number}"), "status: ready")));
    world
}

#[test]
fn an_agent_that_reports_only_tokens_is_bounded_for_the_day_on_every_machine() {
    let world = with_tasks(18);
    world.agent(&format!(r#"echo '{{"usage":{{"tokens":19000000}}}}'; {DILIGENT}"#)).set("limits.jobs", "1");
    world.machine("a").settle();
    let b = world.machine("b");
    b.settle().says("209000000 tokens are used today (limits.tokens_per_day)");
    assert_eq!(world.runs().len(), 11);
    b.ok(&["status"]).says("11 of 200 runs, 209 of 200 million tokens");
}

#[test]
fn an_agent_that_reports_nothing_is_bounded_by_runs_also_those_of_an_items_earlier_life() {
    let world = with_tasks(1);
    let a = world.set("limits.runs_per_day", "3").machine("a");
    for pull in ["1", "2"] {
        a.settle();
        a.ok(&["review", "merge", pull]);
        a.settle();
        world.ready("T-1");
    }
    world.ready("T-2").ready("T-3").machine("b").settle().says("today has had 3 runs (limits.runs_per_day)");
    assert_eq!(world.runs().len(), 3);
}

#[test]
fn three_items_in_a_row_that_change_nothing_pause_the_fleet() {
    let asks = |question: &str| {
        format!(r#"result '{{"status":"blocked","summary":"","question":"{question}","needs_person":true}}'"#)
    };
    for (agent, runs) in [
        ("echo \"Nothing came of $(mktemp -u)\"".into(), 3),
        (asks("I cannot write any file."), 3),
        (asks("Which colour?"), 5),
    ] {
        let world = with_tasks(5);
        world.agent(&agent).set("limits.jobs", "1").machine("a").settle();
        assert_eq!(world.runs().len(), runs, "{agent}");
        assert_eq!(
            world.machine("b").ok(&["status"]).stdout.contains("3 items in a row failed in the same way"),
            runs == 3
        );
    }
}

#[test]
fn an_agent_that_edits_its_own_task_file_on_the_base_gets_no_new_allowance() {
    let world = with_tasks(1);
    let note =
        r#"cd "$WORLD/person"; git pull -q; echo A note. >>tasks/T-1.md; git commit -qam Note; git push -q; exit 1"#;
    let a = world.agent(note).set("sandbox.mode", "off").machine("a");
    (0..4).for_each(|_| drop(a.tick()));
    assert_eq!((world.runs().len(), a.verdict("T-1")), (2, "blocked".into()));
    world.agent(DILIGENT).task("T-1", "status: ready\npriority: high");
    a.tick().says("TASK-WORK-COMPLETE");
}

#[test]
fn a_dry_run_of_a_prd_counts_here_at_once_and_everywhere_after_the_next_tick() {
    let world = world();
    let a = crate::prds::with_prd(&world, crate::prds::TEXT).with("limits.usd_per_day", "2");
    world.agent(&costing(2.5, &world.read("behaviour.sh")));
    let refs = world.refs();
    for _ in 0..2 {
        a.ok(&["intake", "files", "intake_mode=prd", "--dry-run"]);
    }
    assert_eq!((world.runs().len(), world.refs()), (1, refs));
    assert_eq!(a.json(&["status"])["spend_today"]["usd"], 2.5);
    a.settle();
    for machine in [a, world.machine("b")] {
        assert_eq!(machine.json(&["status"])["spend_today"]["usd"], 2.5);
    }
}
