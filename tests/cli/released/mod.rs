//! What a released binary left behind, which every later build must carry on. `record.sh` made the recordings.
//! They are never made again or edited to suit a new build: users have such remotes and clones.

mod clone;
mod queue;
pub mod recording;

use shiftwork_testkit::world::{DILIGENT, Machine, World};

/// From now on the agent keeps both sides of the conflict that the recordings hold, and finds no gap in a plan.
fn carry_on(world: &World) {
    world.agent(&format!(
        r#"
        if [ "$SHIFTWORK_JOB" = audit ]; then result '{{"gaps": []}}'; exit; fi
        if grep -qs '^<<<<<<<' merging-work.txt; then
            both=$(grep -v '^[<=>]' merging-work.txt)
            echo "$both" >merging-work.txt
            git add merging-work.txt
        fi
        {DILIGENT}"#
    ));
}

/// Merges the item's pull request, and closes the item out.
#[track_caller]
fn finish(world: &World, machine: &Machine<'_>, id: &str) {
    machine.ok(&["review", "merge", &world.lease(id)["pr_number"].to_string()]);
    machine.ok(&["task-close-out", id]).marks("TASK-CLOSE-OUT-DONE");
    assert_eq!(world.phase(id), "archived");
    assert_eq!(machine.verdict(id), "done");
}

/// `main` has these parts of the item's work, as the release's agent wrote them.
#[track_caller]
fn assert_merged(world: &World, id: &str, parts: &[&str]) {
    for part in parts {
        let path = format!("{id}-{part}.txt");
        let text = world.file("main", &path).unwrap_or_else(|| panic!("{path} is lost"));
        assert!(text.starts_with(&format!("{part} by the release\n")), "{path}: {text}");
    }
}

#[track_caller]
fn assert_prompt_has(world: &World, text: &str) {
    let prompt = world.last_prompt();
    assert!(prompt.contains(text), "expected `{text}` in:\n{prompt}");
}
