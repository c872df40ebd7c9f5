//! Requests that fail, and how many a tick makes.

use shiftwork_testkit::server::Fault;
use shiftwork_testkit::world::wait_until;

use super::{READY, in_review, on_github};
use crate::world;

#[test]
fn a_fault_of_the_vendor_is_an_error_and_never_an_empty_queue_or_a_withdrawal() {
    let world = world();
    let github = on_github(&world);
    let a = in_review(&world, &github);
    let ran = a.env("GH_TOKEN", "not-the-right-token").sw(&["run", "--once", "--verbose"]).exits(1);
    assert!(!ran.stderr.contains("not-the-right-token"));
    a.env("GH_TOKEN", "not-the-right-token").sw(&["doctor"]).exits(1).says("fix:");
    for fault in [Fault::status(502), Fault::CutOff] {
        github.server().inject_when(|_| true, usize::MAX, fault);
        world.machine("b").sw(&["intake", "github", "intake_mode=build"]).exits(1);
        github.server().heal();
    }
    assert_eq!(world.phase("gh-1"), "awaiting-review");
    github.member().delete(1);
    a.settle();
    assert_eq!((world.phase("gh-1"), world.tip("refs/heads/task/gh-1").is_some()), ("archived".into(), true));
}

#[test]
fn with_1000_ready_issues_and_20_pull_requests_an_unchanged_tick_counts_at_most_three_requests() {
    let world = world();
    let github = on_github(&world);
    let a = world.set("limits.jobs", "4").machine("a");
    let file = |count| (0..count).for_each(|_| _ = github.member().file("One of many", "", READY));
    file(20);
    a.settle();
    assert_eq!(github.pulls().len(), 20);
    file(1000);
    a.tick();
    let before = github.counted();
    a.tick();
    assert!(github.counted() - before <= 3, "a new process counted {}", github.counted() - before);

    world.spy_on_git();
    let _daemon = a.with("poll", "300ms").spawn(&["run"]);
    let mut ticks = 0;
    let mut await_ticks = |count| {
        wait_until("more ticks have begun", || {
            ticks += world.git_calls().len();
            ticks >= count
        });
        (ticks, github.counted())
    };
    let start = await_ticks(3);
    let end = await_ticks(8);
    assert!(end.1 - start.1 <= 3 * (end.0 - start.0), "{start:?} {end:?}");
}
