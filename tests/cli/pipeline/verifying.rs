//! Only a commit that the checks saw is pushed.

use shiftwork_testkit::world::{DILIGENT, World, wait_until};

use super::{changed, first_then};
use crate::{in_review, world};

/// Writes down each commit that it passes on.
const RECORDS: &str = r#"["test ! -e breaks && git diff --quiet HEAD && git rev-parse HEAD >>$WORLD/checked"]"#;

#[track_caller]
fn assert_tip_was_checked(world: &World) {
    assert_eq!(world.read("checked").lines().next_back(), world.tip("refs/heads/task/T-1").as_deref());
}

#[test]
fn a_commit_that_a_reviewer_pushes_while_the_checks_run_is_checked_with_the_work() {
    let world = world();
    let a = in_review(world.set("checks", RECORDS));
    assert_tip_was_checked(&world);
    a.ok(&["review", "comment", "1", "More."]);
    let waits = RECORDS
        .replace("[\"", r#"["touch $WORLD/signals/checking; until test -e $WORLD/signals/go; do sleep 0.05; done", ""#);
    first_then(&world, DILIGENT, "rm breaks");
    let responding = a.with("checks", &waits).spawn(&["pr-respond", "1"]);
    world.await_signal("checking");
    world.push_to("task/T-1", [("breaks", "x"), ("theirs.txt", "x")]);
    world.signal("go");
    responding.wait().marks("PR-RESPONSE-COMPLETE");
    assert!(world.last_prompt().contains("the check `test ! -e breaks"));
    assert_eq!(changed(&world), "T-1.txt theirs.txt");
    assert_tip_was_checked(&world);
}

#[test]
fn a_clean_merge_of_the_base_is_checked_and_goes_to_the_agent_only_if_it_fails() {
    for (from_base, runs) in [("harmless", 1), ("breaks", 2)] {
        let world = world();
        // The base is green by itself, and only the two together fail.
        let a =
            in_review(world.set("checks", &RECORDS.replace("test ! -e breaks", "test ! -e breaks -o ! -e T-1.txt")));
        a.ok(&["take", "T-1"]);
        a.inside(a.worktree("T-1")).commit("by-hand.txt", "x");
        world.push_files([(from_base, "x")]).agent("rm breaks").set("lease.checkpoints", "local");
        a.ok(&["retry", "T-1"]);
        a.settle().says("PR-RESPONSE-COMPLETE");
        world.git(&["merge-base", "--is-ancestor", "main", "task/T-1"]);
        assert_eq!(world.runs().len(), runs);
        assert_tip_was_checked(&world);
    }
}

#[test]
fn a_check_that_changes_a_tracked_file_makes_a_new_candidate() {
    let world = world();
    world.set("checks", &RECORDS.replace("[", r#"["echo formatted >T-1.txt", "#));
    in_review(&world);
    assert_eq!(world.file("task/T-1", "T-1.txt").unwrap(), "formatted\n");
    assert_eq!(world.runs().len(), 1);
    assert_tip_was_checked(&world);
}

#[test]
fn a_check_that_does_so_twice_blocks_the_item_and_names_the_file() {
    let world = world();
    let a = world.ready("T-1").set("checks", r#"["echo again >>README.md"]"#).machine("a");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED").says("changes README.md each time");
    assert_eq!(world.tip("refs/heads/task/T-1"), None);
    assert_eq!(world.runs().len(), 1);
}

#[test]
fn a_check_that_hangs_shows_with_its_age_and_its_output_here_and_elsewhere() {
    let world = world();
    let a = world.ready("T-1").set("checks", r#"["echo waiting for the database; sleep 600"]"#).machine("a");
    let _running = a.with("lease.ttl", "6s").spawn(&["task-work", "T-1"]);
    for machine in [&a, &world.machine("b")] {
        wait_until("status shows the output", || machine.ok(&["status"]).stdout.contains("| waiting for the database"));
        machine.ok(&["status"]).says("now: the check `echo waiting for the database; sleep 600` on main, for ");
        machine.ok(&["log", "T-1"]).says("the check `echo waiting");
        assert!(machine.json(&["status"])["running"][0]["activity"]["since"].is_string());
    }
}

#[test]
fn no_check_passes_thanks_to_a_file_that_an_earlier_check_made() {
    let world = world();
    world.ready("T-1").set("checks", r#"["test -f snapshot || { echo made >snapshot; false; }"]"#);
    world.machine("a").ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    assert_eq!(world.tip("refs/heads/task/T-1"), None);
}

#[test]
fn source_that_git_ignores_is_named_to_the_reviewers_and_outlasts_the_worktree() {
    let world = world();
    world.push_files([(".gitignore", "lib/\nbuild/\n")]);
    let a = in_review(world.agent("mkdir lib build; echo x | tee lib/new.py build/made.py >work.txt"));
    let description = super::description(&a, "1");
    assert!(description.contains("Git ignores `lib/new.py`"), "{description}");
    assert!(!description.contains("made.py"), "{description}");

    a.ok(&["review", "merge", "1"]);
    a.settle();
    assert!(!a.worktree("T-1").exists());
    let saved = a.git(&["for-each-ref", "--format=%(refname)", "refs/shiftwork/saved/T-1"]);
    assert_eq!(a.git(&["show", "--format=", "--name-only", &saved]), "lib/new.py");
}

#[test]
fn ignored_source_is_found_among_many_files_in_any_language_and_under_a_name_that_output_has_too() {
    let world = world();
    world.push_files([
        (".gitignore", "data/\nbuild/\nenv/\nout/*\n!out/keep\n"),
        ("out/keep", ""),
        ("src/main.rs", ""),
        ("web/package.json", "{}"),
    ]);
    let script = "mkdir -p data src/build web/build env; touch env/pyvenv.cfg; \
                  for n in $(seq 300); do touch data/$n.lua; done; \
                  echo x | tee src/build/plan.rs web/build/app.js env/activate.sh out/made.c data/.pnp.cjs >work.txt";
    let a = in_review(world.agent(script));
    let description = super::description(&a, "1");
    let named = description.split("Git ignores `").skip(1).map(|rest| rest.split('`').next().unwrap());
    assert_eq!(Vec::from_iter(named), ["data/1.lua", "src/build/plan.rs"]);

    a.ok(&["review", "merge", "1"]);
    a.settle();
    let saved = a.git(&["for-each-ref", "--format=%(refname)", "refs/shiftwork/saved/T-1"]);
    let files = a.git(&["show", "--format=", "--name-only", &saved]);
    let (data, others): (Vec<_>, Vec<_>) = files.lines().partition(|path| path.starts_with("data/"));
    assert_eq!(data.len(), 300);
    assert_eq!(others, ["src/build/plan.rs"]);
}

#[test]
fn a_file_that_appears_after_a_crash_during_a_check_is_saved() {
    let world = world();
    world.ready("T-1").set(
        "checks",
        r#"["test $SHIFTWORK_ITEM = base || test -e \"$WORLD/checking\" || { : >\"$WORLD/checking\"; sleep 60; }"]"#,
    );
    let a = world.machine("a");
    let run = a.spawn(&["task-work", "T-1"]);
    wait_until("the check runs", || world.path("checking").exists());
    run.stop(rustix::process::Signal::KILL);
    a.write(".sdlc/worktrees/T-1/by-hand.txt", "mine\n");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE").says("saved in refs/shiftwork/saved/T-1/");
    let saved = a.git(&["for-each-ref", "--format=%(refname)", "refs/shiftwork/saved"]);
    assert_eq!(a.git(&["show", &format!("{saved}:by-hand.txt")]), "mine");
}
