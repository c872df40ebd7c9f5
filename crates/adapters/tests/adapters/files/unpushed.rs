//! Task files that only the user's checkout has.

use shiftwork_adapters::files::FilesTracker;
use shiftwork_core::ports::Tracker;

use super::{READY, front, with_files};

fn unpushed(tracker: &FilesTracker) -> Vec<String> {
    tracker.unpushed().unwrap().into_iter().map(|problem| problem.error.to_string()).collect()
}

#[test]
fn new_and_changed_files_are_reported_until_they_are_pushed() {
    let (project, tracker) = with_files(&[("tasks/a.md", front("status: draft"))]);
    project.user(&["pull", "-q"]);
    project.user_writes("tasks/a.md", READY);
    project.user(&["commit", "-qam", "Queue it"]);
    project.user_writes("tasks/new one.md", READY);
    project.user_writes("tasks/README.md", "Not a task.");
    assert_eq!(
        unpushed(&tracker),
        [
            "tasks/a.md has changes that are not pushed, and Shiftwork reads tasks from the remote. \
             It is committed: push it to `main`.",
            "tasks/new one.md is not pushed, and Shiftwork reads tasks from the remote. \
             Run `git add 'tasks/new one.md'`, commit, and push to `main`.",
        ]
    );
    project.user(&["add", "-A"]);
    project.user(&["commit", "-qm", "Add another"]);
    project.user(&["push", "-q"]);
    project.sync();
    assert_eq!(unpushed(&tracker), [""; 0]);
}

#[test]
fn a_file_that_is_merely_out_of_date_is_not_reported() {
    let (project, tracker) = with_files(&[("tasks/a.md", READY)]);
    project.user(&["pull", "-q"]);
    project.user(&["config", "core.autocrlf", "true"]);
    project.user_writes("tasks/a.md", &READY.replace('\n', "\r\n"));
    project.user_writes("tasks/b.md", READY);
    project.push("main", &[("tasks/b.md", READY)]);
    project.push("main", &[("tasks/a.md", front("status: done")), ("tasks/b.md", front("status: done"))]);
    assert_eq!(unpushed(&tracker), [""; 0]);
}

#[test]
fn going_back_to_an_earlier_text_is_a_change() {
    let (project, tracker) = with_files(&[("tasks/a.md", READY)]);
    project.push("main", &[("tasks/a.md", front("status: blocked"))]);
    project.user(&["pull", "-q"]);
    project.user_writes("tasks/a.md", READY);
    assert_eq!(unpushed(&tracker).len(), 1);
}
