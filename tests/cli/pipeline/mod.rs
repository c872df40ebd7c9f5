//! From an agent's edit to the branch: what is pushed is what was checked, and holds no secret.

mod describing;
mod merging;
mod own_repository;
mod private_files;
mod random_git;
mod screen;
mod sealing;
mod verifying;

use shiftwork_testkit::world::{Machine, World};

/// It is put together here, so that this repository holds nothing that looks like one.
pub fn token() -> String {
    format!("ghp{}{}", '_', "Ab3dE6gH9".repeat(4))
}

/// Every object that the remote has ever been sent, whether or not a ref still reaches it.
fn everything_sent(world: &World) -> String {
    world.git(&["cat-file", "--batch-all-objects", "--batch"])
}

#[track_caller]
pub fn assert_never_sent(world: &World, text: &str) {
    assert!(!everything_sent(world).contains(text), "the remote was sent `{text}`");
}

/// The files that the pull request of T-1 changes.
pub fn changed(world: &World) -> String {
    world.git(&["diff", "--name-only", "main...task/T-1"]).replace('\n', " ")
}

/// A rebase drops merge commits, with any work that is in them.
#[track_caller]
fn assert_survives_a_rebase(world: &World) {
    let person = world.person();
    person.git(&["fetch", "--quiet"]);
    person.git(&["rebase", "--quiet", "origin/main", "origin/task/T-1"]);
    assert_eq!(person.git(&["diff", "--name-only", "HEAD", "origin/task/T-1"]), "");
}

#[track_caller]
pub fn delivers(machine: &Machine<'_>) {
    machine.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
}

/// An agent that does `first`, and on every later run `then`.
pub fn first_then<'w>(world: &'w World, first: &str, then: &str) -> &'w World {
    let _ = std::fs::remove_file(world.path("ran"));
    world.agent(&format!("if [ -e \"$WORLD/ran\" ]; then\n{then}\nelse\n: >\"$WORLD/ran\"\n{first}\nfi"))
}

/// The body of a pull request, without its evidence.
pub fn description(machine: &Machine<'_>, number: &str) -> String {
    shiftwork_core::wording::without_evidence(&body(machine, number))
}

pub fn body(machine: &Machine<'_>, number: &str) -> String {
    machine.json(&["review", "show", number])["body"].as_str().unwrap().into()
}
