//! The title and the description follow the change.

use shiftwork_testkit::world::DILIGENT;

use super::{delivers, description};
use crate::{in_review, world};

fn says(summary: &str) -> String {
    format!(r#"result '{{"status":"done","summary":"{summary}"}}'"#)
}

#[test]
fn a_fresh_start_on_a_retitled_task_is_squashed_under_the_new_title() {
    let world = world();
    let a = in_review(world.agent(&format!("{DILIGENT}; {}", says("The old way."))));
    world.push_files([("tasks/T-1.md", "---\nid: T-1\nstatus: ready\n---\n# A new title\n")]);
    a.ok(&["retry", "T-1", "--fresh"]);
    world.agent(&format!("echo x >new.txt; {}", says("The new way.")));
    a.settle();
    a.ok(&["review", "merge", "1", "--squash"]);
    assert_eq!(world.git(&["log", "-1", "--format=%B", "main"]), "A new title\n\nThe new way.\n\nRefs T-1");
}

#[test]
fn a_run_that_finds_nothing_left_to_do_does_not_become_the_description() {
    let world = world();
    world
        .ready("T-1")
        .set("checks", r#"["test ! -e T-1.txt || test -e mended.txt"]"#)
        .agent(&format!("{DILIGENT}; {}", says("Adds uploads.")));
    let a = world.machine("a");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-BLOCKED");
    a.ok(&["take", "T-1"]);
    a.inside(a.worktree("T-1")).write("mended.txt", "by hand");
    a.ok(&["retry", "T-1"]);
    world.agent(&says("Nothing left to do"));
    delivers(&a);
    assert!(world.last_prompt().contains("describe all of it"));
    assert!(description(&a, "1").starts_with("Adds uploads.\n\nFiles changed: `T-1.txt`, `mended.txt`\n\nRefs T-1"));
}

#[test]
fn a_round_brings_the_description_and_the_title_up_to_date() {
    let world = world();
    let a = in_review(world.agent(&format!("{DILIGENT}; {}", says("Adds uploads."))));
    a.ok(&["review", "comment", "1", "Retry them."]);
    world.agent(&format!("echo x >retry.txt; {}", says("Adds retries.")));
    a.settle();
    assert!(
        description(&a, "1")
            .starts_with("Adds uploads.\n\nAdds retries.\n\nFiles changed: `T-1.txt`, `retry.txt`\n\nRefs")
    );

    a.ok(&["review", "comment", "1", "Only retries."]);
    world.agent(
        r#"rm T-1.txt; result '{"status":"done","summary":"Done.","title":"Retry","description":"Only retries."}'"#,
    );
    a.settle();
    assert!(description(&a, "1").starts_with("Only retries.\n\nRefs T-1\n\n<!-- sdlc-lease"));
    assert_eq!(a.json(&["review", "show", "1"])["title"], "Retry");
}

#[test]
fn after_a_rejection_the_agent_is_told_why_and_the_new_pull_request_links_the_old() {
    for ticks_between in [true, false] {
        let world = world();
        let a = in_review(&world);
        a.ok(&["review", "request-changes", "1", "Use a queue instead."]);
        a.ok(&["review", "close", "1"]);
        if ticks_between {
            a.settle();
        }
        a.ok(&["retry", "T-1"]);
        a.settle().says("TASK-WORK-COMPLETE: T-1 PR=2");
        let prompt = world.last_prompt();
        assert!(prompt.contains("pull request #1 was closed without a merge"), "{prompt}");
        assert!(prompt.contains("Use a queue instead."), "{prompt}");
        assert!(description(&a, "2").contains("Replaces #1"));
    }
}

#[test]
fn the_title_follows_a_task_that_is_retitled_at_the_next_round() {
    let world = world();
    let a = in_review(&world);
    world.push_files([("tasks/T-1.md", "---\nstatus: ready\n---\n# A better title\n")]);
    a.ok(&["review", "comment", "1", "More."]);
    a.settle();
    assert_eq!(a.json(&["review", "show", "1"])["title"], "A better title");
}
