//! The run on the base, and the cache that it fills.

use shiftwork_testkit::world::{Machine, World};

use super::{does, service, strict, succeeding};
use crate::world;

fn counting(world: &World) -> Machine<'_> {
    world
        .set("hooks.setup", "echo setup $SHIFTWORK_ITEM >>$WORLD/ran")
        .set("hooks.teardown", "echo teardown $SHIFTWORK_ITEM >>$WORLD/ran");
    world.set("checks", r#"["echo check $SHIFTWORK_ITEM >>$WORLD/ran"]"#).machine("a")
}

fn runs_on_base(world: &World) -> usize {
    world.read("ran").matches("check base").count()
}

#[test]
fn the_base_is_run_once_for_each_commit_that_changes_more_than_task_files() {
    let world = world();
    let a = counting(world.ready("T-1").ready("T-2"));
    a.settle();
    assert!(world.read("ran").starts_with("setup base\ncheck base\nteardown base\n"));
    world.ready("T-3");
    a.settle();
    assert_eq!(runs_on_base(&world), 1);
    world.push_files([("code.txt", "new")]).ready("T-4");
    a.settle();
    assert_eq!(runs_on_base(&world), 2);
    world.ready("T-5");
    a.with("checks", r#"["echo check $SHIFTWORK_ITEM >>$WORLD/ran", "true"]"#).settle();
    assert_eq!(runs_on_base(&world), 3);
}

#[test]
fn with_the_sandbox_off_there_is_no_cache_to_fill() {
    let world = world();
    counting(world.ready("T-1")).with("sandbox.mode", "off").settle();
    assert_eq!(world.read("ran"), "setup T-1\ncheck T-1\n");
}

#[test]
fn a_red_base_does_not_hold_up_the_item_that_mends_it() {
    let world = world();
    let a = world.ready("T-1").set("checks", r#"["test -f T-1.txt"]"#).machine("a");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    a.sw(&["doctor"]).exits(1).says("`test -f T-1.txt` exited with status 1 on the base");
}

#[test]
fn what_the_base_downloads_and_builds_serves_each_item_and_no_item_changes_it() {
    let world = world();
    let (registry, port) = service();
    let setup = format!(
        "test -e ~/.cache/package || curl -fsS --create-dirs -o ~/.cache/package localhost:{port}/package
        test -e target/built || {{ mkdir target; touch target/CACHEDIR.TAG; echo $SHIFTWORK_ITEM >target/built; }}"
    );
    let a = strict(world.push_files([(".gitignore", "/target/\n")]))
        .with("hooks.setup", &setup)
        .with("sandbox.ports", &format!("[{port}]"));
    let scripts =
        ["grep served ~/.cache/package", "grep base target/built", "echo poison | tee ~/.cache/package target/built"];
    for _ in 0..2 {
        assert_eq!(succeeding(&world, &a, &scripts), scripts);
    }
    world.push_files([("code.txt", "new")]);
    assert_eq!(succeeding(&world, &a, &scripts), scripts);
    assert_eq!(registry.log().len(), 1);
}

#[test]
fn a_worktrees_files_are_newer_than_what_was_built_on_the_base() {
    let world = world();
    let a = strict(world.push_files([(".gitignore", "target\n")]))
        .with("checks", r#"["mkdir -p target; touch target/CACHEDIR.TAG target/built"]"#);
    assert_eq!(succeeding(&world, &a, &["test -e target/built && test README.md -nt target/built"]).len(), 1);
}

#[test]
fn an_items_home_lasts_from_setup_to_the_checks_and_goes_with_its_worktree() {
    let world = world();
    let a = strict(world.ready("T-1")).with("hooks.setup", "echo $SHIFTWORK_ITEM >~/by-setup");
    let a = a.with("checks", r#"["test $SHIFTWORK_ITEM = base || grep T-1 ~/by-setup ~/locked/by-agent"]"#);
    does(&world, "mkdir ~/locked; cp ~/by-setup ~/locked/by-agent; chmod 555 ~/locked; echo x >x.txt");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
    a.ok(&["review", "merge", "1", "--force"]);
    a.settle();
    assert!(!a.dir.join(".git/shiftwork/items/t-1/sandbox").exists());
}

#[test]
fn a_folder_that_is_no_longer_let_in_is_private_again() {
    let world = world();
    super::put(&world, "home/.m2/settings.xml", "mine");
    let a = strict(&world).with("checks", r#"["mkdir -p ~/.m2/repository"]"#);
    assert_eq!(succeeding(&world, &a.with("sandbox.write", r#"["~/.m2"]"#), &["cat ~/.m2/settings.xml"]).len(), 1);
    assert_eq!(succeeding(&world, &a, &["cat ~/.m2/settings.xml"]).len(), 0);
}

#[test]
fn a_worktree_that_was_set_up_with_no_sandbox_is_set_up_again() {
    let world = world();
    let a = strict(world.ready("T-1"))
        .with("hooks.setup", "touch ~/installed")
        .with("checks", r#"["test -e ~/installed"]"#);
    a.with("sandbox.mode", "off").ok(&["task-work", "T-1"]);
    a.ok(&["review", "request-changes", "1", "More."]);
    a.ok(&["pr-respond", "1"]).marks("PR-RESPONSE-COMPLETE");
}
