//! Files that are copied in or that setup makes are private only while git does not track them.

use std::fs;

use shiftwork_testkit::world::World;

use super::{assert_never_sent, changed, delivers, description, first_then};
use crate::{in_review, world};

#[test]
fn a_copied_file_that_the_base_later_tracks_is_the_bases() {
    let world = world();
    let a = world.ready("T-1").set("worktree.copy", r#"["local.cfg"]"#).machine("a");
    a.write("local.cfg", "mine, and nobody else's\n");
    delivers(&a);
    world.push_files([("local.cfg", "a colleague's\n"), ("T-1.txt", "conflicts\n")]);
    world.agent("echo both >T-1.txt");
    a.settle();
    a.ok(&["review", "comment", "1", "Change local.cfg."]);
    world.agent("echo more >>local.cfg");
    a.settle();
    a.ok(&["review", "merge", "1"]);
    assert_eq!(world.file("main", "local.cfg").unwrap(), "a colleague's\nmore\n");
    assert_never_sent(&world, "nobody else");
}

#[test]
fn they_stay_private_whatever_the_agent_does_to_gitignore() {
    let world = world();
    world.push_files([(".gitignore", "copied.cfg\ngenerated/\n*.key\n")]).set("worktree.copy", r#"["copied.cfg"]"#);
    world.set(
        "hooks.setup",
        "mkdir generated lib; echo private1 >generated/a; echo private2 >lib/b.key; echo private3 >made",
    );
    let a = world.ready("T-1").machine("a");
    a.write("copied.cfg", "private4\n");
    world.agent(": >.gitignore; echo private5 >>copied.cfg; git stash -qu; git stash pop -q; echo x >lib/c; git add -Af; git commit -qm All");
    delivers(&a);
    assert_eq!(changed(&world), ".gitignore lib/c");
    for number in 1..=5 {
        assert_never_sent(&world, &format!("private{number}"));
    }
    assert!(
        description(&a, "1").contains("`copied.cfg` is private, so what the agent did to it is not in this change")
    );
}

#[test]
fn a_copied_file_under_another_name_goes_back_to_the_agent() {
    let world = world();
    let a = world.ready("T-1").set("worktree.copy", r#"["licence.dat"]"#).machine("a");
    a.write("licence.dat", "no name says that this is a secret\n");
    first_then(&world, "cp licence.dat fixture.dat; echo x >work.txt", "rm fixture.dat");
    delivers(&a);
    assert!(world.last_prompt().contains("fixture.dat is a copy of a private file"));
    assert_never_sent(&world, "no name says");
}

#[test]
fn a_file_that_setup_made_is_delivered_once_the_agent_changes_it() {
    for commits in ["", "; git add deps.lock; git commit -qm Lock"] {
        let world = world();
        world
            .set("hooks.setup", "echo old >deps.lock; echo local >>README.md")
            .set("checks", r#"["grep -q new deps.lock"]"#);
        in_review(world.agent(&format!("echo new >>deps.lock{commits}")));
        assert_eq!(world.file("task/T-1", "deps.lock").unwrap(), "old\nnew\n");
        assert_eq!(changed(&world), "deps.lock");
    }
}

#[test]
fn a_lock_file_is_delivered_although_git_ignored_it_when_setup_made_it() {
    let world = world();
    world.push_files([(".gitignore", "deps.lock\n")]).set("hooks.setup", "echo old >deps.lock");
    in_review(world.agent(": >.gitignore; echo new >>deps.lock"));
    assert_eq!(world.file("task/T-1", "deps.lock").unwrap(), "old\nnew\n");
}

#[test]
fn a_lock_file_that_setup_brings_in_line_with_the_work_on_another_machine_is_delivered() {
    let world = world();
    world.push_files([("manifest", "a\n"), ("deps.lock", "a\n")]).set("hooks.setup", "cp manifest deps.lock");
    world.ready("T-1").set("limits.failed_attempts", "1").agent("echo b >>manifest; exit 1");
    world.machine("a").ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    let b = world.agent("true").machine("b");
    b.ok(&["retry", "T-1"]);
    delivers(&b);
    assert_eq!(changed(&world), "deps.lock manifest");
}

#[test]
fn another_file_that_setup_made_stays_out_until_the_agent_adds_it_to_git() {
    let world = world();
    let a = world.ready("T-1").set("hooks.setup", "echo private$((6 * 7)) >login.ini").machine("a");
    world.agent("echo debug >>login.ini; echo x >work.txt");
    delivers(&a);
    assert_never_sent(&world, "private42");
    assert!(description(&a, "1").contains("`login.ini` is private"));
}

#[test]
fn new_work_in_a_folder_that_setup_made_is_delivered_without_the_rest() {
    let world = world();
    world.push_files([(".gitignore", "data/\n")]).set("hooks.setup", "mkdir data; echo x >data/db");
    in_review(world.agent(": >.gitignore; echo create >data/schema.sql"));
    assert_eq!(changed(&world), ".gitignore data/schema.sql");
}

#[test]
fn a_backup_of_a_file_that_setup_made_goes_back_to_the_agent() {
    let world = world();
    world.push_files([(".gitignore", "login.ini\n")]).set("hooks.setup", "echo long and private$((6 * 7)) >login.ini");
    in_review(first_then(&world, "cp login.ini login.bak; echo x >work.txt", "rm login.bak"));
    assert_never_sent(&world, "private42");
}

#[test]
fn a_commit_that_holds_one_is_rebuilt_after_the_base_tracks_its_path_or_the_worktree_is_lost() {
    let base_tracks_it = |world: &World| {
        world.push_files([("local.cfg", "a colleague's\n")]);
    };
    let worktree_is_lost = |world: &World| fs::remove_dir_all(world.path("a/.sdlc/worktrees/T-1")).unwrap();
    for meanwhile in [&base_tracks_it as &dyn Fn(&World), &worktree_is_lost] {
        let world = world();
        world.ready("T-1").set("worktree.copy", r#"["local.cfg"]"#).set("limits.failed_attempts", "1");
        let a =
            world.agent("echo edit >>local.cfg; echo x >work.txt; git add -A; git commit -qm All; exit 1").machine("a");
        a.write("local.cfg", "mine, and nobody else's\n");
        a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
        // As if the run had been killed before the next checkpoint.
        a.git(&["-C", ".sdlc/worktrees/T-1", "commit", "--quiet", "--allow-empty", "-m", "Later"]);
        meanwhile(&world);
        world.agent("true");
        a.ok(&["retry", "T-1"]);
        delivers(&a);
        assert_eq!(changed(&world), "work.txt");
        assert_never_sent(&world, "nobody else");
    }
}

#[test]
fn a_filter_that_setup_installs_applies_to_what_is_pushed() {
    let world = world();
    let attributes = r#"echo '*.nb filter=strip' >>"$(git rev-parse --git-path info/attributes)""#;
    world.set("hooks.setup", &format!("git config filter.strip.clean 'sed /^output/d'; {attributes}"));
    in_review(world.agent("echo code >a.nb; echo output private$((6 * 7)) >>a.nb"));
    assert_eq!(world.file("task/T-1", "a.nb").unwrap(), "code\n");
    assert_never_sent(&world, "private42");
}
