//! `lease gc`.

use serde_json::json;
use shiftwork_testkit::world::{DILIGENT, World, write_script};

use crate::{in_review, world};

const GC: &[&str] = &["lease", "gc", "--older-than", "0"];

fn sdlc_refs(world: &World) -> Vec<String> {
    world.git(&["for-each-ref", "--format=%(refname)", "refs/sdlc"]).lines().map(String::from).collect()
}

/// Puts a commit from long ago on top of a ref.
fn age(world: &World, name: &str) {
    let remote = world.person().inside(world.remote()).env("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z");
    let tree = format!("{name}^{{tree}}");
    let old = remote.git(&["-c", "user.name=a", "-c", "user.email=a@b", "commit-tree", "-m", "Old", "-p", name, &tree]);
    remote.git(&["update-ref", name, &old]);
}

#[test]
fn a_folded_item_keeps_its_log_its_review_its_spend_and_its_history_when_reopened() {
    let world = world();
    let a = in_review(world.agent(&crate::limits::costing(3.0, DILIGENT)));
    a.ok(&["review", "merge", "1"]);
    a.settle();
    age(&world, "refs/sdlc/reviews/1");
    let archive = world.tip("refs/sdlc/archive/tasks/T-1").unwrap();
    let refs = world.refs();
    let questions = [&["lease", "log", "T-1"][..], &["review", "list", "--all"]];
    let answers = questions.map(|question| a.json(question));
    a.ok(&[GC, &["--dry-run"]].concat()).says("Would fold 1 ref from refs/sdlc/archive/tasks/");
    assert_eq!(world.refs(), refs);
    assert_eq!(a.json(&["lease", "gc"])["folded"], json!([{"ref": "refs/sdlc/folded/reviews", "count": 1}]));
    a.ok(GC);
    a.ok(GC).says("Nothing is old enough");
    assert_eq!(sdlc_refs(&world), ["refs/sdlc/folded/reviews", "refs/sdlc/folded/tasks"]);

    world.git(&["gc", "--quiet", "--prune=now"]);
    let b = world.machine("b");
    assert_eq!(questions.map(|question| b.json(question)), answers);
    b.ok(&["why", "T-1"]).says("archived: ");
    b.ok(&["lease", "show", "T-1"]).says("archived in refs/sdlc/folded/tasks");
    world.ready("T-1");
    b.with("limits.usd_per_day", "2").settle().says("$3.00 is spent today");
    b.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE: T-1 PR=2");
    assert!(world.last_prompt().contains("Pull request #1 was merged for this item"));
    b.ok(&["review", "merge", "2"]);
    b.settle();
    assert_eq!(world.git(&["rev-parse", "refs/sdlc/archive/tasks/T-1^2"]), archive);
}

#[test]
fn a_gc_whose_deletions_are_refused_says_so_and_is_finished_later_even_without_atomic_push() {
    let world = world();
    let a = world.machine("a");
    for id in ["T-1", "T-2"] {
        a.ok(&["lease", "acquire", id, "closing"]);
        a.ok(&["lease", "archive", id]);
    }
    world.git(&["update-ref", "refs/sdlc/archive/tasks/junk", "main^{tree}"]);
    let hook = world.remote().join("hooks/pre-receive");
    write_script(&hook, "! grep -q ' 00000000000000000000'");
    a.sw(GC).exits(1).says("the remote refused a push").says("Nothing is lost");
    assert_eq!(sdlc_refs(&world).len(), 4);
    std::fs::remove_file(hook).unwrap();
    world.git(&["config", "receive.advertiseAtomic", "false"]);
    world.machine("b").ok(GC);
    assert_eq!(sdlc_refs(&world), ["refs/sdlc/archive/tasks/junk", "refs/sdlc/folded/tasks"]);
    assert_eq!(
        world.git(&["log", "--first-parent", "--format=%s", "refs/sdlc/folded/tasks"]).matches("Fold").count(),
        1
    );
    a.ok(&["add", "A new task"]).says("T-3");
}

#[test]
fn archives_of_operations_are_folded_on_their_home_remote() {
    let world = world();
    let home = world.path("home.git");
    world.git(&["init", "--quiet", "--bare", home.to_str().unwrap()]);
    let a = world.set("lease.home", home.to_str().unwrap()).machine("a");
    a.ok(&["lease", "acquire", "daily", "--op", "job"]);
    a.ok(&["lease", "archive", "daily", "--op", "job"]);
    a.ok(GC);
    assert_eq!(a.inside(&home).git(&["for-each-ref", "--format=%(refname)"]), "refs/sdlc/folded/ops");
    assert_eq!(world.machine("b").json(&["lease", "show", "daily", "--op", "job"])["standing"], "archived");
}
