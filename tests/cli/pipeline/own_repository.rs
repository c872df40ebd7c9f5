//! Each item has a git repository of its own.

use std::fs;

use shiftwork_testkit::world::{DILIGENT, write_script};

use super::{assert_never_sent, changed, delivers};
use crate::world;

#[test]
fn the_agent_sees_pushed_history_and_tags_and_nothing_else_of_the_users_clone() {
    let world = world();
    let a = world.ready("T-1").machine("a");
    a.git(&["tag", "--annotate", "-m", "One", "v1"]);
    a.commit("unpushed.txt", "not for the agent");
    a.git(&["tag", "unpushed"]);
    let unpushed = a.git(&["rev-parse", "HEAD"]);
    a.write("README.md", "the user's stash");
    a.git(&["stash", "--quiet"]);
    a.git(&["config", "http.extraHeader", "not for the agent"]);
    world.agent(&format!(
        "git stash; git stash pop; git config user.name Bot; git fetch origin; git push origin HEAD:main
        {{ git describe; git cat-file -t {unpushed}; git config http.extraHeader; git log --all --format=%s; }} >$WORLD/seen
        {DILIGENT}"
    ));
    delivers(&a);
    assert_eq!(world.read("seen"), "v1\nA change by a person\nWrite README.md\n");
    assert_eq!(a.git(&["stash", "list"]).lines().count(), 1);
    assert_eq!(a.git(&["config", "user.name"]), "a");
    assert_eq!(world.git(&["log", "-1", "--format=%an", "task/T-1"]), "a");
    assert_eq!(a.git(&["branch", "--list", "task/*"]), "");
    assert_never_sent(&world, "the user's stash");
}

#[test]
fn nothing_that_the_agent_writes_in_its_git_folder_runs_outside_its_wrapper_or_for_a_person() {
    let world = world();
    write_script(&world.path("wrapper"), "WRAPPED=1 exec \"$@\"");
    write_script(
        &world.path("planted"),
        "test -n \"$WRAPPED\" || touch $WORLD/escaped; test \"$1\" = filter && cat; exit 0",
    );
    world.set("agent.wrapper", &format!("[{:?}]", world.path("wrapper"))).set("limits.failed_attempts", "1");
    let plants = "for hook in pre-commit post-commit reference-transaction post-index-change; do
            cp $WORLD/planted $(git rev-parse --git-dir)/hooks/$hook
        done
        git config core.fsmonitor $WORLD/planted; git config filter.x.clean \"$WORLD/planted filter\"
        echo '* filter=x' >.gitattributes; echo x >work.txt; git add -A; git commit -qm Work; echo y >>work.txt";
    let a = world.ready("T-1").agent(&format!("{plants}; exit 1")).machine("a");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    a.ok(&["take", "T-1"]);
    let taken = a.inside(a.worktree("T-1"));
    taken.commit("by-hand.txt", "x");
    assert_eq!(taken.git(&["log", "-2", "--format=%s"]), "Write by-hand.txt\nWork");
    taken.ok(&["retry"]);
    world.agent(plants);
    delivers(&a);
    assert_eq!(changed(&world), ".gitattributes by-hand.txt work.txt");
    assert!(!world.path("escaped").exists());
}

#[test]
fn the_work_outlives_the_users_gc_and_the_loss_of_the_mirror() {
    let world = world();
    let a = world.ready("T-1").set("lease.checkpoints", "local").machine("a");
    world.agent("echo x >a.txt; git add .; git commit -qm A --allow-empty; echo x >b.txt; exit 1");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    a.git(&["gc", "--quiet", "--prune=now"]);
    fs::remove_dir_all(a.dir.join(".git/shiftwork-branches")).unwrap();
    a.ok(&["retry", "T-1"]);
    world.agent("git fsck && git log --oneline");
    delivers(&a);
    assert_eq!(changed(&world), "a.txt b.txt");
}

#[test]
fn a_partial_clone_and_a_repository_with_sha256_names_work() {
    let world = world();
    world.ready("T-1").git(&["config", "uploadpack.allowFilter", "true"]);
    let outside = world.person().inside("..");
    outside.git(&[
        "clone",
        "--quiet",
        "--filter=blob:none",
        "--no-checkout",
        &format!("file://{}", world.remote().display()),
        "partial",
    ]);
    world.agent("echo more >>README.md; git diff --exit-code; git commit -qam More");
    delivers(&world.machine("partial"));

    outside.git(&["init", "--quiet", "--object-format=sha256", "--initial-branch=main", "long"]);
    let long = world.machine("long");
    long.set_git_identity();
    long.commit("README.md", "x\n");
    long.ok(&["init"]);
    long.ok(&["add", "More"]);
    long.settle().says("TASK-WORK-COMPLETE: T-1");
}
