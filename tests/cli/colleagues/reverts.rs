use shiftwork_testkit::world::{Machine, World};

use crate::world;

/// T-1 changes a line of a file in two commits, and is merged. T-2 depends on it. No tick has seen the merge.
fn merged<'w>(world: &'w World, how: &[&str]) -> Machine<'w> {
    world
        .push_files([("list.txt", "a\nb\nc\nd\ne\nf\ng\n")])
        .ready("T-1")
        .task("T-2", "status: ready\ndepends_on: [T-1]");
    world.set("hooks.notify", r#"echo "$SHIFTWORK_EVENT $SHIFTWORK_ITEM" >>"$WORLD/notices""#);
    world.agent("sed -i s/^b$/B/ list.txt; git commit -qam First; echo new >\"$SHIFTWORK_ITEM.txt\"");
    let a = world.machine("a");
    a.ok(&["task-work", "T-1"]);
    a.ok(&[&["review", "merge", "1"], how].concat());
    a
}

/// Runs git on the tip of `main` in a person's clone, and pushes.
fn on_main(world: &World, commands: &[&[&str]]) {
    let person = world.person();
    person.git(&["checkout", "--quiet", "main"]);
    person.git(&["pull", "--quiet"]);
    commands.iter().for_each(|command| drop(person.git(command)));
    person.git(&["push", "--quiet"]);
}

fn reverted_notices(world: &World) -> usize {
    world.read("notices").matches("reverted T-1").count()
}

#[test]
fn p12_dependants_of_a_reverted_change_wait_and_a_person_is_told_once() {
    let world = world();
    let a = merged(&world, &[]);
    on_main(&world, &[&["revert", "--no-edit", "-m", "1", "HEAD"]]);
    let revert = world.tip("refs/heads/main").unwrap();
    a.settle();
    world.machine("b").settle();
    assert_eq!(world.jobs(), ["implement T-1"]);
    assert_eq!(reverted_notices(&world), 1);
    assert_eq!(world.ledger("T-1", "reverted")[0]["commit"], revert);
    assert_eq!(a.verdict("T-1"), "reverted");
    assert_eq!(a.json(&["status"])["needs_person"][0]["id"], "T-2");

    on_main(&world, &[&["revert", "--no-edit", &revert]]);
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1", "implement T-2"]);
    assert_eq!(world.ledger("T-1", "restored").len(), 1);
    assert_eq!(world.git(&["for-each-ref", "refs/sdlc/ops/reverted"]), "");
}

#[test]
fn a_squash_that_is_undone_by_hand_counts_also_under_later_edits_and_retry_goes_on_without_it() {
    let world = world();
    let a = merged(&world, &["--squash"]);
    a.ok(&["task-close-out", "T-1"]);
    world.push_files([("list.txt", "a\nB\nc\nd\ne\nf\nG\n")]).push_files([("list.txt", "a\nb\nc\nd\ne\nf\nG\n")]);
    assert_eq!(a.verdict("T-2"), "work");
    on_main(&world, &[&["rm", "--quiet", "T-1.txt"], &["commit", "--quiet", "-m", "Not now"]]);
    world.push_files([("list.txt", "a\nbb\nc\nd\ne\nf\nG\n")]);
    world.machine("b").settle();
    assert_eq!(world.jobs(), ["implement T-1"]);
    a.ok(&["retry", "T-2"]);
    a.settle();
    assert!(world.last_prompt().contains("T-1, which was dropped or reverted"));
}

#[test]
fn a_revert_that_had_conflicts_is_known_by_its_message() {
    let world = world();
    let a = merged(&world, &["--squash"]);
    let squash = world.tip("refs/heads/main").unwrap();
    world.push_files([("list.txt", "a\nBB\nc\nd\ne\nf\ng\n")]);
    world.person().write("list.txt", "a\nbb\nc\nd\ne\nf\ng\n");
    let message = format!("Revert\n\nThis reverts commit {squash}.");
    on_main(&world, &[&["rm", "--quiet", "T-1.txt"], &["commit", "--quiet", "-am", &message]]);
    a.settle();
    assert_eq!(reverted_notices(&world), 1);
}

#[test]
fn rewriting_or_moving_a_change_is_no_revert() {
    let world = world();
    let a = merged(&world, &[]);
    world.push_files([("list.txt", "a\nBB\nc\nd\ne\nf\ng\n"), ("T-1.txt", "newer\n")]);
    on_main(
        &world,
        &[&["mv", "T-1.txt", "moved.txt"], &["mv", "list.txt", "all.txt"], &["commit", "--quiet", "-m", "Move"]],
    );
    world.agent("echo two >two.txt");
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1", "implement T-2"]);
    assert_eq!(reverted_notices(&world), 0);
}

#[test]
fn a_reverted_task_that_is_done_again_frees_its_dependants() {
    let world = world();
    let a = merged(&world, &["--squash"]);
    on_main(&world, &[&["revert", "--no-edit", "HEAD"]]);
    a.settle();
    world.ready("T-1");
    a.settle();
    assert!(world.last_prompt().contains("later reverted"));
    a.ok(&["review", "merge", "2"]);
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1", "implement T-1", "implement T-2"]);
    assert_eq!(world.git(&["for-each-ref", "refs/sdlc/ops/reverted"]), "");
}

#[test]
fn moving_the_new_lines_to_other_files_is_no_revert() {
    let world = world();
    let a = merged(&world, &[]);
    world.person().write("both.txt", "Moved here:\n  B\n  new\nand more\nand more still\n");
    world.person().write("list.txt", "a\nb\nc\nd\ne\nf\ng\n");
    on_main(&world, &[&["rm", "--quiet", "T-1.txt"], &["add", "-A"], &["commit", "--quiet", "-m", "Move"]]);
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1", "implement T-2"]);
}

#[test]
fn reverting_the_close_out_too_starts_no_agent_and_retry_goes_on_without_the_blocker() {
    let world = world();
    let a = merged(&world, &["--squash"]);
    a.ok(&["task-close-out", "T-1"]);
    on_main(&world, &[&["revert", "--no-edit", "HEAD", "HEAD~1"]]);
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1"]);
    a.ok(&["retry", "T-2"]);
    a.settle();
    assert_eq!(world.jobs(), ["implement T-1", "implement T-2"]);
}

#[test]
fn a_dependant_that_is_in_review_shows_that_its_blocker_was_reverted() {
    let world = world();
    let a = merged(&world, &["--squash"]);
    let squash = world.tip("refs/heads/main").unwrap();
    world.agent(r#"echo other >"$SHIFTWORK_ITEM.txt""#);
    a.settle();
    on_main(&world, &[&["revert", "--no-edit", &squash]]);
    a.ok(&["why", "T-2"]).says("was reverted");
    a.ok(&["retry", "T-2"]);
    assert_eq!(a.verdict("T-2"), "in-review");
}
