//! Stacks, and merging by hand and by rule.

mod by_hand;
mod by_rule;
mod github;
mod interop_gitea;
mod parents;
mod rejecting;
mod stacks;

use serde_json::Value;
use shiftwork_testkit::world::{Machine, World, task_file};

/// Each run rewrites the last line of the item's own file, so an old commit of a parent conflicts with its squash.
pub const REWRITES: &str = r#"echo "$SHIFTWORK_ITEM $SHIFTWORK_JOB" >"$SHIFTWORK_ITEM.txt""#;

/// Files T-1 to T-`length`, each of which depends on the one before.
fn file_chain(world: &World, length: u32) {
    let blocker = |n| if n > 1 { format!("\ndepends_on: [T-{}]", n - 1) } else { String::new() };
    let task = |n| task_file(&format!("T-{n}"), &format!("status: ready{}", blocker(n)));
    world.set("stack.depth", "3").agent(REWRITES).push_files((1..=length).map(task));
}

/// The machine `a`, which has taken a chain to the pull requests 1 to `length`.
fn stacked(world: &World, length: u32) -> Machine<'_> {
    file_chain(world, length);
    let a = world.machine("a");
    a.settle();
    assert_eq!(world.jobs().len(), length as usize);
    a
}

/// T-1 renames what T-2's new test calls. Each is green alone.
fn green_alone(world: &World) -> Machine<'_> {
    world.push_files([("lib.sh", "greet() { :; }\n"), ("tests/none.sh", "true\n")]);
    world.set("checks", r#"["for test in tests/*.sh; do sh $test || exit 1; done"]"#).set("limits.jobs", "1");
    world.agent(
        r#"case "$SHIFTWORK_ITEM $SHIFTWORK_JOB" in
        T-1*) echo 'hello() { :; }' >lib.sh;;
        *implement) echo '. ./lib.sh; greet' >tests/greet.sh;;
        *) echo '. ./lib.sh; hello' >tests/greet.sh;; esac"#,
    );
    let a = world.ready("T-1").ready("T-2").machine("a");
    a.settle();
    a
}

fn review(world: &World, number: u32) -> Value {
    world.person().json(&["review", "show", &number.to_string()])
}

fn state(world: &World, number: u32) -> String {
    review(world, number)["state"].as_str().unwrap().into()
}

/// Its base, and the files that its diff shows.
fn shown(world: &World, number: u32) -> String {
    let review = review(world, number);
    let files = crate::support::found(r"(?m)^diff --git a/(\S+)", review["diff"].as_str().unwrap());
    format!("{}: {}", review["base"].as_str().unwrap(), files.join(" "))
}

fn approve(world: &World, numbers: impl IntoIterator<Item = u32>) {
    numbers.into_iter().for_each(|number| drop(world.person().ok(&["review", "approve", &number.to_string()])));
}

/// From now on the remote refuses a force-push to a branch.
fn forbid_force_pushes(world: &World) {
    world.git(&["config", "receive.denyNonFastForwards", "true"]);
}

fn implemented(length: u32) -> Vec<String> {
    (1..=length).map(|n| format!("implement T-{n}")).collect()
}
