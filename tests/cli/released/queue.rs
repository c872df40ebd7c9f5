//! The release's remote, from a clone that has never seen it.

use std::collections::BTreeMap;

use shiftwork_testkit::world::{Machine, World};

use super::{assert_merged, assert_prompt_has, carry_on, finish, recording};

fn resumed(world: &World) -> Machine<'_> {
    carry_on(world);
    let a = world.machine("a");
    a.ok(&["resume"]);
    a
}

#[test]
fn each_item_reads_as_it_was_left_and_reading_writes_nothing() {
    let world = recording::queue();
    let refs = world.refs();
    let listed = world.machine("a").json(&["list", "--all"]);
    let items = listed["items"].as_array().unwrap().iter();
    let verdicts: BTreeMap<_, _> =
        items.map(|item| (item["id"].as_str().unwrap(), item["verdict"].as_str().unwrap())).collect();
    let expected = [
        ("T-1", "work"),
        ("T-2", "draft"),
        ("answered", "resume"),
        ("archived", "done"),
        ("check-failed", "respond"),
        ("dependant", "waiting"),
        ("draft", "draft"),
        ("failed", "blocked"),
        ("feedback", "respond"),
        ("folded", "done"),
        ("in-review", "in-review"),
        ("merged", "close-out"),
        ("merging", "respond"),
        ("noted", "waiting"),
        ("prd-planned", "plan"),
        ("prd-questioned", "blocked"),
        ("prd-ticketed", "ticketed"),
        ("question", "blocked"),
        ("ready", "work"),
        ("responding", "respond"),
        ("restarted", "work"),
        ("taken", "taken"),
        ("withdrawn", "draft"),
        ("working", "resume"),
    ];
    assert_eq!(verdicts, BTreeMap::from(expected));
    assert_eq!(world.refs(), refs);
}

#[test]
fn the_pause_holds_and_after_it_run_pays_once_for_each_thing_that_is_due() {
    let world = recording::queue();
    carry_on(&world);
    let a = world.machine("a");
    a.settle().says("TASK-CLOSE-OUT-DONE task=merged pr=3");
    assert_eq!(world.jobs(), [""; 0]);
    assert_merged(&world, "merged", &["work"]);

    a.ok(&["resume"]);
    a.settle();
    let mut jobs = world.jobs();
    jobs.sort();
    let due = [
        "audit prd-planned",
        "implement T-1",
        "implement T-2",
        "implement answered",
        "implement ready",
        "implement restarted",
        "implement working",
        "respond check-failed",
        "respond feedback",
        "respond merging",
        "respond responding",
    ];
    assert_eq!(jobs, due);
    let refs = world.refs();
    a.settle();
    assert_eq!(world.refs(), refs);
}

#[test]
fn stored_notes_are_neither_repeated_nor_taken_for_answers() {
    let world = recording::queue();
    let a = resumed(&world);
    let noted = world.ledger("noted", "noted");
    assert!(noted[0]["text"].as_str().unwrap().starts_with("[lisa-repair-intake] "));
    // With nothing else stuck, the only repairs left are to bring old notes up to date.
    for id in ["answered", "working", "responding", "merging", "restarted", "feedback", "check-failed"] {
        world.task(id, "status: draft");
    }
    world.push_files([("prds/prd-planned.md", "---\nstatus: draft\n---\n# Later\n")]);
    for _ in 0..14 {
        if a.json(&["repair-intake", "files", "intake_mode=both"])["repair"].is_null() {
            break;
        }
    }
    assert_eq!(world.jobs(), [""; 0]);
    let refreshed = world.ledger("noted", "noted");
    assert_eq!(refreshed.len(), 2);
    assert_eq!(refreshed[1]["fingerprint"], noted[0]["fingerprint"]);
    let prd = world.file("main", "prds/prd-questioned.md").unwrap();
    assert_eq!(prd.matches("Which month?").count(), 1, "{prd}");
    assert!(prd.contains("> [Shiftwork] "), "{prd}");
    assert_eq!(a.verdict("prd-questioned"), "blocked");
}

#[test]
fn an_expired_lease_is_taken_over_with_its_checkpoint() {
    let world = recording::queue();
    let a = resumed(&world);
    a.ok(&["task-work", "working"]).says("STOLEN ref=refs/sdlc/tasks/working from=worker").marks("TASK-WORK-COMPLETE");
    finish(&world, &a, "working");
    assert_merged(&world, "working", &["first", "half"]);
    assert!(world.git(&["log", "--format=%s", "main"]).contains("Write the first part"));
    assert_eq!(world.ledger("working", "run_started")[1]["run"], 2);
}

#[test]
fn a_pull_request_in_review_is_merged_and_frees_its_dependant() {
    let world = recording::queue();
    let a = resumed(&world);
    a.ok(&["pr-check", "4"]).marks("CLEAN");
    finish(&world, &a, "in-review");
    assert_merged(&world, "in-review", &["work"]);
    a.ok(&["task-work", "dependant"]).marks("TASK-WORK-COMPLETE: dependant PR=10");
    finish(&world, &a, "dependant");
    assert_eq!(world.jobs(), ["implement dependant"]);
}

#[test]
fn only_the_feedback_that_had_no_answer_is_answered() {
    let world = recording::queue();
    let a = resumed(&world);
    a.ok(&["pr-respond", "5"]).marks("PR-RESPONSE-COMPLETE: pr=5 task=feedback");
    assert_prompt_has(&world, "Say more.");
    assert!(!world.last_prompt().contains("Why this way?"));
    a.ok(&["pr-check", "5"]).marks("CLEAN");
    finish(&world, &a, "feedback");
    assert_merged(&world, "feedback", &["work"]);
}

#[test]
fn a_failed_check_reaches_the_agent_with_its_log() {
    let world = recording::queue();
    let a = resumed(&world);
    a.ok(&["pr-respond", "6"]).marks("PR-RESPONSE-COMPLETE: pr=6 task=check-failed");
    assert_prompt_has(&world, "line 3: too long");
    finish(&world, &a, "check-failed");
    assert_merged(&world, "check-failed", &["work"]);
}

#[test]
fn a_round_that_was_cut_short_goes_on_from_its_checkpoint() {
    let world = recording::queue();
    let a = resumed(&world);
    a.ok(&["pr-respond", "7"]).marks("PR-RESPONSE-COMPLETE: pr=7 task=responding");
    assert_prompt_has(&world, "Add a test.");
    finish(&world, &a, "responding");
    assert_merged(&world, "responding", &["work", "half"]);
}

#[test]
fn a_merge_that_is_open_in_a_checkpoint_is_finished_with_both_sides() {
    let world = recording::queue();
    let a = resumed(&world);
    a.ok(&["pr-respond", "9"]).marks("PR-RESPONSE-COMPLETE: pr=9 task=merging");
    a.ok(&["pr-check", "9"]).marks("CLEAN");
    finish(&world, &a, "merging");
    assert_eq!(world.file("main", "merging-work.txt").unwrap(), "work by the release\nwork by a person\n");
    assert_merged(&world, "merging", &["half"]);
}

#[test]
fn a_question_and_its_answer_reach_the_agent_whichever_build_took_the_answer() {
    let world = recording::queue();
    let a = resumed(&world);
    a.ok(&["answer", "question", "Green."]);
    for (id, answer) in [("question", "Green."), ("answered", "Blue.")] {
        a.ok(&["task-work", id]).marks("TASK-WORK-COMPLETE");
        assert_prompt_has(&world, "Which colour?");
        assert_prompt_has(&world, answer);
        finish(&world, &a, id);
        assert_merged(&world, id, &["half"]);
    }
}

#[test]
fn failed_and_taken_items_wait_for_a_retry_and_then_go_on_with_their_work() {
    let world = recording::queue();
    let a = resumed(&world);
    for id in ["failed", "taken"] {
        a.ok(&["task-work", id]).marks("TASK-WORK-BLOCKED");
        a.ok(&["retry", id]);
        a.ok(&["task-work", id]).marks("TASK-WORK-COMPLETE");
        finish(&world, &a, id);
        assert_merged(&world, id, &["half"]);
    }
    assert_eq!(world.jobs(), ["implement failed", "implement taken"]);
}

#[test]
fn a_fresh_start_begins_at_the_base_and_leaves_the_saved_branch_alone() {
    let world = recording::queue();
    let a = resumed(&world);
    let saved = world.tip("refs/sdlc/saved/restarted").unwrap();
    a.ok(&["task-work", "restarted"]).marks("TASK-WORK-COMPLETE: restarted");
    finish(&world, &a, "restarted");
    assert_eq!(world.file("main", "restarted-work.txt"), None);
    assert_eq!(world.file(&saved, "restarted-work.txt").unwrap(), "work by the release\n");
    assert_eq!(world.tip("refs/sdlc/saved/restarted"), Some(saved));
}

#[test]
fn a_withdrawn_item_that_is_made_ready_again_goes_on_with_its_work() {
    let world = recording::queue();
    let a = resumed(&world);
    world.ready("withdrawn");
    a.ok(&["task-work", "withdrawn"]).marks("TASK-WORK-COMPLETE");
    finish(&world, &a, "withdrawn");
    assert_merged(&world, "withdrawn", &["half"]);
}

#[test]
fn ready_draft_and_waiting_items_are_built_in_their_turn() {
    let world = recording::queue();
    let a = resumed(&world);
    world.ready("draft");
    for id in ["ready", "draft", "noted"] {
        a.ok(&["task-work", id]).marks("TASK-WORK-COMPLETE");
        finish(&world, &a, id);
    }
}

#[test]
fn archived_and_folded_items_keep_their_history_when_they_are_reopened() {
    let world = recording::queue();
    let a = resumed(&world);
    for (id, pr) in [("archived", 2), ("folded", 1)] {
        a.ok(&["task-close-out", id]).marks(&format!("TASK-CLOSE-OUT-DONE task={id} pr={pr}"));
        world.ready(id);
        a.ok(&["task-work", id]).marks("TASK-WORK-COMPLETE");
        assert_prompt_has(&world, &format!("Pull request #{pr} was merged for this item"));
        finish(&world, &a, id);
        let first_life = world.file(&format!("refs/sdlc/archive/tasks/{id}^2"), "ledger.json").unwrap();
        assert!(first_life.contains("Wrote the file."), "{first_life}");
    }
}

#[test]
fn a_saved_plan_is_finished_without_a_second_ticket_and_both_prds_ship() {
    let world = recording::queue();
    let a = resumed(&world);
    for _ in 0..2 {
        a.ok(&["repair-intake", "files", "intake_mode=prd"]);
    }
    assert_eq!(world.jobs(), ["audit prd-planned"]);
    assert_eq!(world.file("main", "tasks/T-3.md"), None);
    for ticket in ["T-1", "T-2"] {
        a.ok(&["task-work", ticket]).marks("TASK-WORK-COMPLETE");
        finish(&world, &a, ticket);
    }
    a.ok(&["intake", "files", "intake_mode=prd"]);
    for prd in ["prd-ticketed", "prd-planned"] {
        assert!(world.file("main", &format!("prds/{prd}.md")).unwrap().contains("status: shipped"), "{prd}");
    }
}

#[test]
fn an_answer_under_a_prds_stored_question_gets_it_ticketed() {
    let world = recording::queue();
    let a = resumed(&world);
    crate::prds::passes(&world);
    let prd = world.file("main", "prds/prd-questioned.md").unwrap();
    let answer = "\nThe last full month, as in https://files.example/sample.csv today.\n";
    world.push_files([("prds/prd-questioned.md", prd + answer)]);
    a.ok(&["repair-intake", "files", "intake_mode=prd"]).says("now ticketed, with 3 tickets");
    assert!(world.runs()[0].prompt.contains("The last full month"));
}
