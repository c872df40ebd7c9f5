//! P1 to P5, with real processes and real git.

use std::fs;

use rustix::process::Signal;
use shiftwork_testkit::world::{DILIGENT, World, wait_until, write_script};

use crate::{in_review, world};

/// Leaves work in the worktree, and a child in a session of its own.
const HALFWAY: &str = r#"
echo half >half.txt; git add half.txt; git commit -qm "Half of it"; echo dirty >dirty.txt
hold; perl -MPOSIX -e 'POSIX::setsid(); sleep 600' &
signal halfway; await never
"#;

fn await_no_agent(world: &World) {
    wait_until("the agent and its child are gone", || !world.is_held());
}

fn await_checkpoint(world: &World) {
    world.await_signal("halfway");
    wait_until("a checkpoint is out", || world.file("refs/sdlc/work/T-1", "dirty.txt").is_some());
}

/// The remote refuses pushes to refs that match `pattern` until [`mend_remote`].
fn break_remote(world: &World, pattern: &str) {
    write_script(&world.remote().join("hooks/pre-receive"), &format!("! grep -q '{pattern}'"));
}

fn mend_remote(world: &World) {
    fs::remove_file(world.remote().join("hooks/pre-receive")).unwrap();
}

#[test]
fn p1_of_eight_racers_over_four_clones_one_holds_the_item() {
    let world = world();
    world.ready("T-1").set("lease.owner", "same-name");
    let clones = ["a", "b", "c", "d"].map(|name| world.machine(name));
    let racers: Vec<_> = clones.iter().chain(&clones).map(|clone| clone.spawn(&["task-work", "T-1"])).collect();
    let mut markers: Vec<_> =
        racers.into_iter().map(|racer| racer.wait()).map(|ran| (ran.code, ran.last_line().to_owned())).collect();
    markers.sort();
    assert_eq!(markers[0], (Some(0), "TASK-WORK-COMPLETE: T-1 PR=1".into()));
    assert!(
        markers[1..].iter().all(|(code, marker)| *code == Some(3) && marker.starts_with("LEASE-CONFLICT")),
        "{markers:?}"
    );
    assert_eq!(world.jobs(), ["implement T-1"]);
}

#[test]
fn p1_racing_fleets_do_each_item_once() {
    let world = world();
    let ids = ["T-1", "T-2", "T-3", "T-4", "T-5", "T-6"];
    world.push_files(ids.map(|id| shiftwork_testkit::world::task_file(id, "status: ready")));
    let fleets = ["a", "b", "c"].map(|name| world.machine(name)).map(|clone| clone.spawn(&["run", "--until-idle"]));
    fleets.into_iter().for_each(|fleet| drop(fleet.wait().exits(0)));
    let mut jobs = world.jobs();
    jobs.sort();
    assert_eq!(jobs, ids.map(|id| format!("implement {id}")));
    assert_eq!(world.person().json(&["review", "list"])["reviews"].as_array().unwrap().len(), 6);
}

#[test]
fn p2_a_holder_frozen_past_its_ttl_loses_its_agent_and_pushes_nothing() {
    let world = world();
    let a = world.ready("T-1").agent(HALFWAY).machine("a");
    let b = world.machine("b");
    let frozen = a.with("lease.ttl", "6s").spawn(&["task-work", "T-1"]);
    await_checkpoint(&world);
    frozen.signal(Signal::STOP);
    await_no_agent(&world);
    wait_until("the lease has expired", || b.verdict("T-1") == "resume");
    world.agent(DILIGENT);
    b.ok(&["task-work", "T-1"]).says("STOLEN ref=refs/sdlc/tasks/T-1 from=a").marks("TASK-WORK-COMPLETE");
    let refs = world.refs();
    frozen.stop(Signal::CONT).exits(3).marks("LEASE-CONFLICT ref=refs/sdlc/tasks/T-1 owner=b");
    assert_eq!(world.refs(), refs);
}

#[test]
fn p2_the_branch_push_is_fenced_even_if_the_lease_is_lost_in_its_last_moment() {
    let world = world();
    let a = world.ready("T-1").machine("a");
    // The lease changes hands after the holder's last look, just as its push starts.
    let thief = r#"case "$*" in *push*refs/heads/task/T-1*)
    lease=refs/sdlc/tasks/T-1; export PATH="${PATH#*:}"; remote="git -C $WORLD/remote.git -c user.name=b -c user.email=b@b"
    $remote update-ref $lease "$($remote commit-tree -p $lease -m taken "$lease^{tree}")";;
    *) PATH=${PATH#*:};; esac; exec git "$@""#;
    write_script(&world.path("bin/git"), thief);
    a.sw(&["task-work", "T-1"]).exits(3).marks("LEASE-CONFLICT");
    assert_eq!(world.tip("refs/heads/task/T-1"), None);
}

#[test]
fn p3_after_sigkill_no_process_is_left_and_another_clone_has_all_the_work() {
    let world = world();
    let a = world.ready("T-1").agent(HALFWAY).machine("a");
    let b = world.machine("b");
    let killed = a.with("lease.ttl", "6s").spawn(&["run"]);
    await_checkpoint(&world);
    killed.stop(Signal::KILL);
    await_no_agent(&world);
    world.agent(DILIGENT);
    wait_until("the lease has expired", || b.verdict("T-1") == "resume");
    b.settle().says("STOLEN");
    assert!(["half.txt", "dirty.txt", "T-1.txt"].iter().all(|file| world.file("task/T-1", file).is_some()));
    assert!(world.git(&["log", "--format=%s", "task/T-1"]).contains("Half of it"));
    assert!(world.last_prompt().contains("Earlier runs worked on this"));
    assert_eq!(world.ledger("T-1", "attempt_failed").len(), 0, "a crash is not a failed attempt");
}

#[test]
fn p3_the_same_clone_resumes_at_once_with_work_that_no_checkpoint_had() {
    let world = world();
    let a = world.ready("T-1").agent(HALFWAY).machine("a");
    let killed = a.spawn(&["task-work", "T-1"]);
    world.await_signal("halfway");
    killed.stop(Signal::KILL);
    world.agent(DILIGENT);
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    await_no_agent(&world);
    assert!(world.file("task/T-1", "dirty.txt").is_some());
}

#[test]
fn p3_ctrl_c_and_sigterm_save_the_work_and_hand_the_lease_back() {
    for signal in [Signal::INT, Signal::TERM] {
        let world = world();
        let running = world.ready("T-1").agent(HALFWAY).machine("a").spawn(&["run"]);
        world.await_signal("halfway");
        running.stop(signal).exits(0);
        await_no_agent(&world);
        world.agent(DILIGENT).machine("b").ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
        assert!(world.file("task/T-1", "dirty.txt").is_some());
    }
}

#[test]
fn p3_a_withdrawn_item_is_stopped_saved_and_archived_and_goes_on_if_it_returns() {
    let world = world();
    let a = world.ready("T-1").agent(HALFWAY).set("poll", "200ms").machine("a");
    let running = a.spawn(&["task-work", "T-1"]);
    world.await_signal("halfway");
    world.task("T-1", "status: draft");
    running.wait().exits(0).marks("TASK-WORK-BLOCKED task=T-1 reason=stopped, because a person withdrew it");
    await_no_agent(&world);
    assert_eq!((world.phase("T-1"), world.tip("refs/heads/task/T-1")), ("archived".into(), None));
    world.ready("T-1").agent(DILIGENT).machine("b").settle();
    assert!(world.file("task/T-1", "dirty.txt").is_some());
}

#[test]
fn p3_a_reviewers_own_commit_survives_even_if_it_arrives_mid_round() {
    let world = world();
    let a = in_review(&world);
    world.push_to("task/T-1", [("before.txt", "by the reviewer\n")]);
    a.ok(&["review", "comment", "1", "More."]);
    world.agent(&format!("test -f before.txt || exit 1; signal started; await go; {DILIGENT}"));
    let responding = a.spawn(&["pr-respond", "1"]);
    world.await_signal("started");
    let theirs = world.push_to("task/T-1", [("during.txt", "by the reviewer\n")]).tip("refs/heads/task/T-1").unwrap();
    world.signal("go");
    responding.wait().marks("PR-RESPONSE-COMPLETE");
    world.git(&["merge-base", "--is-ancestor", &theirs, "task/T-1"]);
    assert_eq!(world.file("task/T-1", "T-1.txt").unwrap(), "implement\nrespond\n");
}

#[test]
fn p3_close_out_keeps_and_reports_whatever_came_after_the_merge() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "merge", "1", "--squash"]);
    world.push_to("task/T-1", [("late.txt", "late\n")]);
    fs::write(a.worktree("T-1").join("notes.txt"), "mine\n").unwrap();
    a.ok(&["task-close-out", "T-1"])
        .says("came after the merge")
        .says("refs/shiftwork/saved/T-1/")
        .marks("TASK-CLOSE-OUT-DONE");
    assert!(world.file("task/T-1", "late.txt").is_some());
    assert!(a.worktree("T-1").join("notes.txt").exists());
}

#[test]
fn p3_a_merge_during_a_round_does_not_bring_the_branch_back() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "comment", "1", "More."]);
    world.agent(&format!("{DILIGENT}; signal started; await go"));
    let responding = a.spawn(&["pr-respond", "1"]);
    world.await_signal("started");
    world.person().ok(&["review", "merge", "1"]);
    world.git(&["branch", "-D", "task/T-1"]);
    world.signal("go");
    responding.wait().exits(0).says("its pull request was merged");
    assert_eq!((world.phase("T-1"), world.tip("refs/heads/task/T-1")), ("archived".into(), None));
    assert_eq!(world.file(&world.tip("refs/sdlc/saved/T-1").unwrap(), "T-1.txt").unwrap(), "implement\nrespond\n");
}

#[test]
fn p3_an_agent_that_switches_branch_does_not_get_the_users_branch_moved() {
    let world = world();
    let a = world.ready("T-1").agent(&format!("git checkout -q mine; {DILIGENT}")).machine("a");
    a.git(&["branch", "mine"]);
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    assert_eq!(a.git(&["rev-parse", "mine"]), a.git(&["rev-parse", "main"]));
}

#[test]
fn p4_clones_that_never_had_the_worktree_respond_and_close_out() {
    let world = world();
    let a = in_review(&world);
    world.person().ok(&["review", "request-changes", "1", "More."]);
    world.machine("b").ok(&["pr-respond", "1"]).marks("PR-RESPONSE-COMPLETE: pr=1 task=T-1");
    world.person().ok(&["review", "merge", "1"]);
    world.machine("c").ok(&["task-close-out", "T-1"]).marks("TASK-CLOSE-OUT-DONE task=T-1 pr=1");
    assert_eq!(world.file("main", "T-1.txt").unwrap(), "implement\nrespond\n");
    a.tick();
    assert!(!a.worktree("T-1").exists(), "the first clone tidies up by itself");
}

#[test]
fn a_throwaway_worktree_that_a_killed_merge_left_is_removed_once_its_item_is_finished() {
    let world = world();
    in_review(&world);
    world.push_files([("other.txt", "")]);
    // It passes on the base, where it runs first.
    let b = world.machine("b").with("checks", r#"["test ! -e T-1.txt || { : >$WORLD/signals/checking; sleep 600; }"]"#);
    let merging = b.spawn(&["review", "merge", "1"]);
    world.await_signal("checking");
    merging.stop(Signal::KILL);
    let leftover = b.worktree(".scratch/T-1");
    assert!(leftover.exists());
    b.with("checks", "[]").ok(&["review", "merge", "1", "--force"]);
    b.ok(&["task-close-out", "T-1"]);
    assert!(!leftover.exists());
}

#[test]
fn p5_work_cut_short_at_any_write_ends_in_one_pull_request_and_one_run() {
    for write in ["refs/heads/task/T-1$", "refs/sdlc/reviews/"] {
        let world = world();
        world.ready("T-1");
        break_remote(&world, write);
        world.machine("a").sw(&["task-work", "T-1"]).exits(1);
        mend_remote(&world);
        world.agent("true").machine("b").ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE: T-1 PR=1");
        assert_eq!(world.file("task/T-1", "T-1.txt").unwrap(), "implement\n");
        assert_eq!(
            world.runs().len(),
            if write.contains("reviews") { 1 } else { 2 },
            "pushed work needs no second run"
        );
    }
}

#[test]
fn p5_a_crash_after_the_pull_request_or_the_reply_repeats_neither() {
    let world = world();
    let a = world.ready("T-1").machine("a");
    let crash = r#"PATH=${PATH#*:}; git "$@"; status=$?; case "$*" in *push*refs/sdlc/reviews/*) kill -9 $PPID;; esac; exit $status"#;
    let crashing = |args: &[&str]| {
        write_script(&world.path("bin/git"), crash);
        assert_eq!(a.sw(args).code, None);
        fs::remove_file(world.path("bin/git")).unwrap();
        a.ok(args)
    };
    crashing(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE: T-1 PR=1");
    a.ok(&["review", "comment", "1", "More."]);
    crashing(&["pr-respond", "1"]).marks("PR-RESPONSE-COMPLETE");
    assert_eq!(world.jobs(), ["implement T-1", "respond T-1"]);
    assert_eq!(a.json(&["review", "show", "1"])["comments"].as_array().unwrap().len(), 2);
    a.ok(&["pr-check", "1"]).marks("CLEAN");
}

#[test]
fn p5_close_out_cut_short_before_the_archive_closes_the_task_once() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "merge", "1"]);
    break_remote(&world, "refs/sdlc/archive/");
    a.sw(&["task-close-out", "T-1"]).exits(1);
    let main = world.tip("refs/heads/main");
    mend_remote(&world);
    world.machine("b").settle().says("TASK-CLOSE-OUT-DONE task=T-1 pr=1");
    assert_eq!((world.tip("refs/heads/main"), world.phase("T-1")), (main, "archived".into()));
}

#[test]
fn p3_a_commit_that_a_reviewer_dropped_is_not_pushed_back() {
    let world = world();
    let a = in_review(world.agent("echo x >good; git add good; git commit -qm Good; echo x >secret"));
    world.git(&["branch", "--force", "task/T-1", "task/T-1~"]);
    a.ok(&["review", "comment", "1", "- I took the last commit out."]);
    world.agent(DILIGENT);
    a.settle().says("refs/shiftwork/saved/T-1/");
    assert_eq!(world.git(&["diff", "--name-only", "main", "task/T-1"]), "T-1.txt\ngood");
}

#[test]
fn p3_nor_if_they_drop_it_in_the_middle_of_a_round() {
    let world = world();
    let a = in_review(world.agent("echo x >good; git add good; git commit -qm Good; echo x >secret"));
    a.ok(&["review", "comment", "1", "More."]);
    world.agent(&format!("{DILIGENT}; signal started; await go"));
    let running = a.spawn(&["run", "--until-idle"]);
    world.await_signal("started");
    world.git(&["branch", "--force", "task/T-1", "task/T-1~"]);
    world.signal("go");
    running.wait().exits(0).says("refs/sdlc/saved/T-1/");
    assert_eq!(world.git(&["diff", "--name-only", "main", "task/T-1"]), "T-1.txt\ngood");
}

#[test]
fn p3_a_repository_inside_the_worktree_goes_back_to_the_agent_and_is_never_deleted() {
    let world = world();
    let a = in_review(world.agent(
        r#"if grep -q 'of their own' "$prompt"; then rm -rf app/.git; else git init -q app; echo x >app/main; fi"#,
    ));
    assert!(world.file("task/T-1", "app/main").is_some());
    a.inside(a.worktree("T-1")).git(&["init", "--quiet", "mine"]);
    fs::write(a.worktree("T-1").join("mine/notes"), "x").unwrap();
    a.ok(&["review", "merge", "1"]);
    a.settle().says("/mine/");
    assert!(fs::read_dir(a.worktree("")).unwrap().any(|entry| entry.unwrap().path().join("mine/notes").exists()));
}

#[test]
fn p3_commits_survive_an_agent_that_deletes_its_worktree() {
    let world = world();
    in_review(world.agent(r#"test -f work || { echo x >work; git add work; git commit -qm Work; rm -rf "$PWD"; }"#));
    assert!(world.file("task/T-1", "work").is_some());
}

#[test]
fn p5_a_run_that_finished_is_not_paid_for_again_when_its_checks_are_cut_short() {
    let world = world();
    let a = world
        .ready("T-1")
        .set("checks", r#"["touch $WORLD/signals/checking; test -f $WORLD/signals/go || sleep 600"]"#)
        .machine("a");
    let running = a.spawn(&["run"]);
    world.await_signal("checking");
    running.stop(Signal::KILL);
    world.signal("go");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    assert_eq!(world.jobs(), ["implement T-1"]);
}

#[test]
fn p5_an_item_that_is_withdrawn_and_comes_back_keeps_its_work() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "comment", "1", "More."]);
    a.settle();
    world.task("T-1", "status: draft");
    a.settle();
    assert_eq!(a.json(&["review", "show", "1"])["state"], "closed");
    world.ready("T-1");
    a.settle().says("TASK-WORK-COMPLETE: T-1 PR=2");
    assert_eq!(world.file("task/T-1", "T-1.txt").unwrap(), "implement\nrespond\nimplement\n");
    assert!(!world.last_prompt().contains("More."));
}

#[test]
fn p5_a_claim_that_lands_after_the_close_out_leaves_the_archive_as_it_is() {
    let world = world();
    let a = in_review(&world);
    a.ok(&["review", "merge", "1"]);
    a.settle();
    let archive = world.tip("refs/sdlc/archive/tasks/T-1").unwrap();
    let late = world.machine("late");
    late.ok(&["lease", "acquire", "T-1"]);
    late.ok(&["lease", "release", "T-1"]);
    assert_eq!(a.verdict("T-1"), "discard");
    a.settle().says("its lease records no work, and is deleted");
    assert_eq!((world.tip("refs/sdlc/tasks/T-1"), world.tip("refs/sdlc/archive/tasks/T-1")), (None, Some(archive)));
    a.ok(&["task-close-out", "T-1"]).marks("TASK-CLOSE-OUT-DONE task=T-1 pr=1");
}

#[test]
fn p3_a_clone_that_dies_before_it_has_fetched_the_work_does_not_replace_it_with_its_older_worktree() {
    let world = world();
    let a = world.ready("T-1").agent("echo old >work.txt; exit 1").set("limits.failed_attempts", "1").machine("a");
    let b = world.machine("b");
    a.sw(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    b.ok(&["retry", "T-1"]);
    world.agent("echo new >work.txt; exit 1");
    b.sw(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");

    // Its claim lands, and it dies waiting for the answer.
    a.ok(&["retry", "T-1"]);
    let hook = world.remote().join("hooks/post-receive");
    write_script(&hook, r#": >"$WORLD/signals/claimed"; until [ -e "$WORLD/signals/dead" ]; do sleep 0.05; done"#);
    let worker = a.spawn(&["task-work", "T-1"]);
    world.await_signal("claimed");
    worker.stop(Signal::KILL);
    fs::remove_file(hook).unwrap();
    world.signal("dead");

    world.task("T-1", "status: draft");
    a.settle();
    assert_eq!(world.phase("T-1"), "archived");
    assert_eq!(world.file("refs/sdlc/work/T-1", "work.txt").unwrap(), "new\n");
}
