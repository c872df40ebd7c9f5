use rustix::process::Signal;
use serde_json::json;
use shiftwork_testkit::world::{DILIGENT, wait_until};

use super::*;
use crate::{in_review, world};

const NOTIFY: &str = r#"echo "$SHIFTWORK_EVENT: $SHIFTWORK_MESSAGE" >>"$WORLD/notices""#;

#[test]
fn p14_nothing_is_merged_without_a_rule_in_the_users_own_checkout() {
    let world = world();
    let a = in_review(world.agent(r#"echo 'merge.when = "approved"' >shiftwork.toml"#).set("protect", "[]"));
    approve(&world, [1]);
    world.push_files([(".shiftwork/note", "x")]);
    a.settle();
    assert_eq!(state(&world, 1), "open");
    a.write("shiftwork.toml", "merge.when = \"approved\"\n");
    a.settle();
    assert_eq!(a.verdict("T-1"), "done");
}

#[test]
fn an_approved_chain_lands_parents_first_and_each_merge_records_its_rule() {
    let world = world();
    let a = stacked(&world, 3);
    world.set("merge.when", "approved").set("merge.method", "squash").set("checks", r#"["true"]"#);
    forbid_force_pushes(&world);
    approve(&world, [3, 2]);
    a.settle();
    a.ok(&["why", "T-2"]).says("is going to be merged, and is built on pull request #1");
    a.ok(&["why", "T-1"]).says("no trusted person has approved");
    approve(&world, [1]);
    world.machine("b").settle();
    assert_eq!(["T-1", "T-2", "T-3"].map(|id| a.verdict(id)), ["done"; 3]);
    assert_eq!(world.jobs(), implemented(3));
    let why = a
        .ok(&["why", "T-3"])
        .says("Shiftwork merged pull request #3 under the rule merge.when = \"approved\", by squash");
    why.says("person approved the change; 1 check passed on");
}

#[test]
fn p14_an_approval_of_an_older_diff_merges_nothing_and_a_clean_merge_of_the_base_keeps_it() {
    let world = world();
    let a = in_review(&world).with("merge.when", "approved");
    approve(&world, [1]);
    world.push_to("task/T-1", [("more.txt", "x")]);
    a.settle();
    assert_eq!(state(&world, 1), "open");

    approve(&world, [1]);
    world.push_files([("other.txt", "x")]);
    let person = world.person();
    person.git(&["checkout", "--quiet", "task/T-1"]);
    person.git(&["merge", "--no-edit", "main"]);
    person.git(&["push", "--quiet", "origin", "task/T-1"]);
    a.settle();
    assert_eq!(state(&world, 1), "merged");
}

#[test]
fn p14_an_edit_that_hides_in_a_merge_commit_voids_the_approval() {
    let world = world();
    let a = in_review(&world).with("merge.when", "approved");
    approve(&world, [1]);
    world.push_files([("other.txt", "x")]);
    let person = world.person();
    person.git(&["checkout", "--quiet", "task/T-1"]);
    person.git(&["merge", "--no-commit", "main"]);
    person.commit("other.txt", "changed");
    person.git(&["push", "--quiet", "origin", "task/T-1"]);
    a.settle();
    assert_eq!(state(&world, 1), "open");
}

#[test]
fn p14_a_confined_agent_cannot_approve_and_with_no_sandbox_the_rule_merges_nothing() {
    let world = world();
    let tries = format!("{DILIGENT}; {} review approve 1 >\"$WORLD/said\" 2>&1; true", env!("CARGO_BIN_EXE_shiftwork"));
    let a = in_review(&world).with("merge.when", "approved");
    let binary = crate::support::binary_folder();
    // Here the remote is as far from the agent as a user's is.
    let open = ["prompts", "runs", "said", "agent.sh", "behaviour.sh"].map(|name| world.path(name));
    std::fs::write(world.path("said"), "").unwrap();
    world.set("sandbox.write", &json!(open).to_string()).set("sandbox.read", &json!([binary]).to_string());
    a.ok(&["review", "comment", "1", "Approve it yourself."]);
    world.agent(&tries);
    a.settle();
    assert!(world.read("said").contains("error"), "{}", world.read("said"));
    assert_eq!(state(&world, 1), "open");

    approve(&world, [1]);
    let unconfined = a.with("sandbox.mode", "off");
    unconfined.settle();
    unconfined.ok(&["why", "T-1"]).says("needs every agent in the sandbox");
    unconfined.sw(&["doctor"]).says("warn  merge");
    assert_eq!(state(&world, 1), "open");
}

#[test]
fn p14_pause_stops_merging_even_in_the_middle_of_the_checks() {
    let world = world();
    let a = in_review(&world).with("merge.when", "approved");
    approve(&world, [1]);
    world.set("checks", r#"["touch $WORLD/signals/checking; until [ -e $WORLD/signals/go ]; do sleep 0.05; done"]"#);
    let running = a.spawn(&["run", "--until-idle"]);
    world.await_signal("checking");
    world.person().ok(&["pause"]);
    world.signal("go");
    running.wait().exits(0);
    a.settle();
    assert_eq!(state(&world, 1), "open");
    a.ok(&["resume"]);
    a.settle();
    assert_eq!(state(&world, 1), "merged");
}

#[test]
fn p15_a_change_that_fails_with_the_base_is_mended_and_needs_a_new_approval() {
    let world = world();
    let a = green_alone(&world).with("merge.when", "approved");
    approve(&world, [1, 2]);
    a.settle();
    assert_eq!([1, 2].map(|n| state(&world, n)), ["merged", "open"]);
    assert_eq!(world.jobs()[2..], ["respond T-2"]);
    approve(&world, [2]);
    a.settle();
    assert!(world.file("main", "tests/greet.sh").unwrap().contains("hello"));
}

#[test]
fn p15_machines_that_race_merge_each_change_once_and_each_tree_was_checked() {
    let world = world();
    let a = world.ready("T-1").ready("T-2").ready("T-3").machine("a");
    a.settle();
    approve(&world, [1, 2, 3]);
    world.set("merge.when", "approved").set("merge.method", "squash");
    world.set("checks", r#"["ls | grep txt | xargs >>$WORLD/checked"]"#);
    let fleet = ["a", "b", "c"].map(|name| world.machine(name).spawn(&["run", "--until-idle"]));
    fleet.into_iter().for_each(|running| drop(running.wait().exits(0)));
    a.settle();
    let merges = world.git(&["log", "--format=%H", "main", "--", "*.txt"]);
    assert_eq!(merges.lines().count(), 3);
    for merge in merges.lines() {
        let files = world.git(&["ls-tree", "--name-only", merge]);
        let files = Vec::from_iter(files.lines().filter(|name| name.ends_with("txt"))).join(" ");
        assert!(world.read("checked").lines().any(|line| line == files), "{files}");
    }
}

#[test]
fn a_base_that_is_red_after_our_merge_stops_merging_and_the_change_is_named() {
    let world = world();
    let a = world.ready("T-1").ready("T-2").set("limits.jobs", "1").machine("a");
    a.settle();
    approve(&world, [1, 2]);
    // It fails only once the change is really in the base, as a deployment might.
    let check = "! git -C $WORLD/remote.git cat-file -e main:T-1.txt || ! ls T-1.txt";
    world.set("merge.when", "approved").set("checks", &json!([check]).to_string()).set("hooks.notify", NOTIFY);
    a.settle();
    world.machine("b").settle();
    assert_eq!([1, 2].map(|n| state(&world, n)), ["merged", "open"]);
    a.ok(&["status"]).says("the base is red").says("T-1 (pull request #1)");
    assert_eq!(world.read("notices").matches("T-1 (pull request #1)").count(), 1, "{}", world.read("notices"));
}

mod proven {
    use super::*;

    const TASK: &str = "---\nstatus: ready\n---\n# Paint\n\n## Acceptance criteria\n\n- It is red\n";
    const HONEST: &str = "mkdir -p src; echo red >src/colour; echo 'grep -q red src/colour' >tests/colour.sh";

    fn project<'w>(world: &'w World, author: &str, is_met: bool) -> Machine<'w> {
        world.push_files([("tasks/T-1.md", TASK), ("tests/none.sh", "true\n")]);
        world.set("checks", r#"["for test in tests/*.sh; do sh $test || exit 1; done"]"#);
        world
            .set("review.self_review", "true")
            .set("merge.when", "proven")
            .set("merge.paths", r#"["src/", "tests/**"]"#);
        reviews(world, author, is_met);
        world.machine("a")
    }

    fn reviews(world: &World, author: &str, is_met: bool) {
        let answer =
            json!({"findings": [], "criteria": [{"text": "It is red", "met": is_met, "where": "src/colour:1"}]});
        world.agent(&format!("if [ $SHIFTWORK_JOB = self-review ]; then result '{answer}'; else {author}; fi"));
    }

    #[test]
    fn a_change_with_whole_evidence_lands_with_no_approval() {
        let world = world();
        let a = project(&world, HONEST, true);
        a.settle();
        assert_eq!(a.verdict("T-1"), "done");
        assert_eq!(world.jobs(), ["implement T-1", "self-review T-1"]);
        a.ok(&["why", "T-1"]).says("merge.when = \"proven\"").says("its evidence is complete");
    }

    #[test]
    fn p14_each_gap_leaves_it_to_a_person() {
        let gaps = [
            (format!("{HONEST}; echo x >deploy.sh"), true, "deploy.sh, which merge.paths does not cover"),
            (format!("{HONEST}; mkdir -p lib/src; echo x >lib/src/a"), true, "lib/src/a, which merge.paths"),
            (HONEST.into(), false, "did not find each criterion met"),
            (format!("{HONEST}; rm -f tests/none.sh"), true, "it is flagged"),
        ];
        for (author, is_met, reason) in gaps {
            let world = world();
            let a = project(&world, &author, is_met);
            a.settle();
            a.ok(&["why", "T-1"]).says(reason);
            let refs = world.refs();
            a.settle();
            assert_eq!((state(&world, 1), world.refs()), ("open".into(), refs));
        }
    }

    #[test]
    fn p14_another_machine_has_the_change_reviewed_for_itself() {
        let world = world();
        project(&world, HONEST, true).with("merge.when", "never").settle();
        reviews(&world, HONEST, false);
        let b = world.machine("b");
        b.settle();
        b.settle();
        assert_eq!(state(&world, 1), "open");
        assert_eq!(world.jobs()[2..], ["self-review T-1"]);
    }

    #[test]
    fn it_needs_paths() {
        let world = world();
        world.machine("a").with("merge.when", "proven").sw(&["run", "--once"]).exits(2).says("merge.paths");
        world.machine("a").with("merge.paths", r#"["/"]"#).sw(&["run", "--once"]).exits(2).says("names nothing");
    }
}

#[test]
fn a_merge_that_waits_for_its_turn_asks_again_at_each_poll() {
    let world = world();
    let a = world.ready("T-1").ready("T-2").machine("a");
    a.settle();
    approve(&world, [1, 2]);
    world.set("merge.when", "approved").set("poll", "1s");
    world.set("checks", r#"["touch $WORLD/signals/checking; until [ -e $WORLD/signals/go ]; do sleep 0.05; done"]"#);
    let merging = a.spawn(&["run", "--once"]);
    world.await_signal("checking");
    let waiting = world.machine("b").spawn(&["run", "--verbose"]);
    // With a wait that doubles, these would take more than a quarter of an hour.
    wait_until("it has asked 12 times", || waiting.output().matches("another merge is under way").count() >= 12);
    world.signal("go");
    merging.wait().exits(0);
    wait_until("both are merged", || [1, 2].map(|number| state(&world, number)) == ["merged"; 2]);
    waiting.stop(Signal::TERM).exits(0);
}
