//! The `lease` commands, and the markers of a worker that may not act.

use serde_json::json;
use shiftwork_testkit::world::{World, wait_until};

use crate::{in_review, world};

/// Puts a commit with this `lease.json` on the lease, as another client might.
fn rewrite_lease(world: &World, text: &str) {
    let person = world.person();
    person.git(&["fetch", "--quiet", "origin", "refs/sdlc/tasks/T-1"]);
    person.git(&["checkout", "--quiet", "--detach", "FETCH_HEAD"]);
    person.commit("lease.json", text);
    person.git(&["push", "--quiet", "origin", "HEAD:refs/sdlc/tasks/T-1"]);
}

#[test]
fn reacquire_takes_a_parked_or_expired_lease_and_never_a_live_or_missing_one() {
    let world = world();
    let a = world.ready("T-1").machine("a");
    let b = world.machine("b");
    b.sw(&["lease", "reacquire", "T-1", "working"]).exits(3).marks("LEASE-MISSING ref=refs/sdlc/tasks/T-1");
    a.ok(&["lease", "acquire", "T-1"]);
    let first = world.lease("T-1");
    for clone in [&a, &b] {
        for args in [&["lease", "acquire", "T-1"][..], &["lease", "reacquire", "T-1", "working"], &["task-work", "T-1"]]
        {
            clone.sw(args).exits(3).marks("LEASE-CONFLICT ref=refs/sdlc/tasks/T-1 owner=a");
        }
    }
    b.sw(&["lease", "heartbeat", "T-1"]).exits(3).marks("LEASE-CONFLICT");
    a.ok(&["lease", "heartbeat", "T-1"]);
    a.sw(&["lease", "transition", "T-1", "responding"])
        .exits(3)
        .marks("LEASE-PHASE-MISMATCH ref=refs/sdlc/tasks/T-1 phase=claimed");
    a.ok(&["lease", "transition", "T-1", "phase=blocked"]);
    assert!(world.lease("T-1")["expires_at"].is_null());
    b.sw(&["lease", "reacquire", "T-1", "awaiting-review"]).exits(3).marks("LEASE-PHASE-MISMATCH");
    assert!(!b.ok(&["lease", "reacquire", "T-1", "working", "--ttl", "1s"]).stdout.contains("STOLEN"));
    let second = world.lease("T-1");
    assert_eq!(second["lease_id"], first["lease_id"]);
    assert!(second["lease_token"] != first["lease_token"]);
    assert_eq!(second["owner"], "b");
    wait_until("it has expired", || a.json(&["lease", "show", "T-1"])["standing"] == "expired");
    a.ok(&["lease", "reacquire", "T-1"]).says("STOLEN ref=refs/sdlc/tasks/T-1 from=b");
    b.sw(&["lease", "heartbeat", "T-1"]).exits(3).marks("LEASE-CONFLICT ref=refs/sdlc/tasks/T-1 owner=a");
    a.ok(&["lease", "release", "T-1"]);
    b.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
}

#[test]
fn archive_moves_the_lease_once_and_a_rerun_does_nothing() {
    let world = world();
    let a = world.machine("a");
    a.sw(&["lease", "archive", "T-1"]).exits(3).marks("LEASE-MISSING");
    a.ok(&["lease", "acquire", "T-1"]);
    world.machine("b").sw(&["lease", "archive", "T-1"]).exits(3).marks("LEASE-CONFLICT");
    a.ok(&["lease", "archive", "T-1"]);
    assert_eq!((world.phase("T-1"), world.tip("refs/sdlc/tasks/T-1")), ("archived".into(), None));
    let refs = world.refs();
    a.ok(&["lease", "archive", "T-1"]);
    assert_eq!(world.refs(), refs);
    assert_eq!(a.json(&["lease", "log", "T-1"])["history"].as_array().unwrap().len(), 3);
}

#[test]
fn an_operation_lease_lives_on_the_home_remote_and_keeps_other_repositories_out() {
    let world = world();
    let home = world.path("home.git");
    world.git(&["init", "--quiet", "--bare", home.to_str().unwrap()]);
    world.set("lease.home", home.to_str().unwrap());
    world.machine("a").ok(&["lease", "acquire", "daily", "--op", "job"]);
    world
        .machine("b")
        .sw(&["lease", "acquire", "daily", "--op", "job"])
        .exits(3)
        .marks("LEASE-CONFLICT ref=refs/sdlc/ops/job/daily");
    assert_eq!(world.tip("refs/sdlc"), None);
}

#[test]
fn an_authority_apart_from_the_code_holds_the_leases_and_doctor_says_that_p2_is_weaker() {
    let world = world();
    let authority = world.path("leases.git");
    world.git(&["init", "--quiet", "--bare", authority.to_str().unwrap()]);
    let a = in_review(world.set("lease.authority", authority.to_str().unwrap()));
    a.ok(&["review", "merge", "1"]);
    a.settle().says("TASK-CLOSE-OUT-DONE");
    assert_eq!(world.tip("refs/sdlc/archive"), None);
    a.ok(&["doctor"]).says("P2 is weaker");
}

#[test]
fn a_remote_with_no_atomic_push_still_works_and_doctor_says_so() {
    let world = world();
    world.git(&["config", "receive.advertiseAtomic", "false"]);
    let a = in_review(&world);
    a.ok(&["review", "merge", "1"]);
    a.settle().says("TASK-CLOSE-OUT-DONE");
    a.ok(&["doctor"]).says("no atomic push");
}

#[test]
fn a_lease_from_a_clock_far_ahead_expires_once_its_tip_has_stood_still() {
    let world = world();
    let b = world.ready("T-1").machine("b");
    world.machine("a").ok(&["lease", "acquire", "T-1", "--ttl", "2s"]);
    let mut lease = world.lease("T-1");
    lease["expires_at"] = json!("2999-01-01T00:00:00Z");
    lease["from_the_future"] = json!({"kept": true});
    rewrite_lease(&world, &lease.to_string());
    assert_eq!(b.verdict("T-1"), "running");
    wait_until("it has stood still", || b.verdict("T-1") == "resume");
    b.ok(&["task-work", "T-1"]);
    assert_eq!(world.lease("T-1")["from_the_future"]["kept"], true, "unknown fields survive");
}

#[test]
fn a_damaged_or_newer_lease_stops_its_own_item_only() {
    let world = world();
    let a = in_review(&world);
    let mut newer = world.lease("T-1");
    newer["sdlc_version"] = json!("2.0");
    rewrite_lease(&world, &newer.to_string());
    a.sw(&["why", "T-1"]).exits(1).says("Upgrade Shiftwork");
    rewrite_lease(&world, "{ torn");
    world.ready("T-2");
    a.settle().says("is damaged").says("lease release --restore T-1").says("TASK-WORK-COMPLETE: T-2");
    assert_eq!(world.jobs(), ["implement T-1", "implement T-2"]);
    a.ok(&["lease", "release", "--restore", "T-1"]);
    assert_eq!(a.verdict("T-1"), "in-review");
}

#[test]
fn respond_needs_the_footer_the_lease_and_the_pull_request_that_it_names() {
    let world = world();
    let a = in_review(&world);
    let forge_review = |number: &str, change: &dyn Fn(&str) -> String| {
        let person = world.person();
        person.git(&["fetch", "--quiet", "origin", "refs/sdlc/reviews/1"]);
        person.git(&["checkout", "--quiet", "--detach", "FETCH_HEAD"]);
        person.commit(
            "review.json",
            &format!("{}\n", change(&world.file("refs/sdlc/reviews/1", "review.json").unwrap())),
        );
        person.git(&["push", "--quiet", "origin", &format!("HEAD:refs/sdlc/reviews/{number}")]);
    };
    forge_review("2", &|review| review.into());
    a.sw(&["pr-respond", "2"]).exits(3).marks("LEASE-FENCING-MISMATCH expected=2 actual=1");
    forge_review("3", &|review| review.replace("sdlc-lease:", "something-else:"));
    a.sw(&["pr-respond", "3"]).exits(3).marks("LEASE-FOOTER-MISSING pr=3");
    forge_review("4", &|review| review.replace(" lease=", " lease "));
    a.sw(&["pr-respond", "4"]).exits(3).marks("LEASE-FOOTER-MISSING pr=4");
    forge_review("5", &|review| review.replace("task=T-1", "task=T-9"));
    a.sw(&["pr-respond", "5"]).exits(3).marks("LEASE-MISSING ref=refs/sdlc/tasks/T-9");
    a.sw(&["pr-respond", "6"]).exits(1).says("no pull request 6");
    assert_eq!(world.runs().len(), 1);
}

#[test]
fn respond_with_neither_worktree_nor_branch_says_so() {
    let world = world();
    in_review(&world).ok(&["review", "comment", "1", "More."]);
    world.git(&["branch", "-D", "task/T-1"]);
    world.machine("b").sw(&["pr-respond", "1"]).exits(3).marks("WORKTREE-MISSING task=T-1").says("retry T-1 --fresh");
}

#[test]
fn inside_a_worktree_the_item_comes_from_the_branch() {
    let world = world();
    let a = in_review(&world);
    let inside = a.inside(a.worktree("T-1"));
    assert_eq!(inside.json(&["lease", "show"])["task_id"], "T-1");
    assert_eq!(inside.json(&["why"])["verdict"], "in-review");
    a.sw(&["why"]).exits(2).says("no item is named");
}
