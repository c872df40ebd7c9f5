//! `depends_on` and `parent`.

use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;

use super::{READY, front, get, id, with_files};

#[test]
fn a_dependency_may_be_an_id_a_stem_or_a_wikilink() {
    let forms = [
        "[T-9, 1.10]",
        "t-9, 1.10",
        "[the-parser, T-9, other.md]",
        "[[the-parser]], [[1.10]]",
        "\"[[T-9|the parser]] [[other#Notes]]\"",
        "[[[T-9]], '[[1.10]]']",
        "\n  - [[old/the-parser]]\n  - 1.10",
        "#T-9, #1.10",
        "T-9\nblocked-by: [[Other]]",
    ];
    let waiting: Vec<_> = (forms.iter().enumerate())
        .map(|(at, form)| (format!("tasks/W-{at}.md"), front(&format!("status: ready\ndepends_on: {form}"))))
        .collect();
    let mut files: Vec<_> = waiting.iter().map(|(path, text)| (path.as_str(), text.clone())).collect();
    files.push(("tasks/old/the-parser.md", front("id: T-9\nstatus: done")));
    files.push(("tasks/other.md", front("id: 1.10\nstatus: ready")));
    let (_project, tracker) = with_files(&files);
    for (at, form) in forms.iter().enumerate() {
        let blockers = tracker.blockers(&get(&tracker, &format!("W-{at}"))).unwrap();
        let blockers: Vec<_> = blockers.into_iter().map(|blocker| (blocker.id, blocker.role)).collect();
        assert_eq!(blockers, [(id("T-9"), Ok(Role::Closed)), (id("1.10"), Ok(Role::Ready))], "{form}");
    }
}

#[test]
fn a_dependency_that_is_unknown_ambiguous_or_broken_says_why() {
    let (_project, tracker) = with_files(&[
        ("tasks/T-1.md", front("status: ready\ndepends_on: [T-404, twin, T-2]")),
        ("tasks/T-2.md", front("status: dnoe")),
        ("tasks/a/twin.md", front("id: T-3\nstatus: done")),
        ("tasks/b/twin.md", front("id: T-4\nstatus: done")),
    ]);
    let blockers = tracker.blockers(&get(&tracker, "T-1")).unwrap();
    assert_eq!(
        blockers.into_iter().map(|blocker| blocker.role.unwrap_err()).collect::<Vec<_>>(),
        [
            "no task has the id or file name `T-404`. Mend the name, or push that task's file to the base branch.",
            "`twin` could be tasks/a/twin.md or tasks/b/twin.md. Name the task by its id.",
            "tasks/T-2.md:2: status `dnoe` is not a known status. Did you mean `done`?",
        ]
    );
}

#[test]
fn a_bad_date_on_a_finished_task_holds_nothing_up() {
    let (_project, tracker) = with_files(&[("tasks/T-1.md", front("status: done\ncreated: once\npriority: was"))]);
    assert_eq!(get(&tracker, "T-1").role, Role::Closed);
}

#[test]
fn a_broken_child_still_counts_for_its_parent() {
    let (_project, tracker) = with_files(&[
        ("tasks/epic.md", &*front("id: T-1\nstatus: ready")),
        ("tasks/T-2.md", &front("status: done\nparent: [[epic]]")),
        ("tasks/T-3.md", &front("status: redy\nparent: T-1")),
        ("tasks/T-4.md", READY),
    ]);
    let children = tracker.children(&get(&tracker, "T-1")).unwrap();
    let children: Vec<_> = children.into_iter().map(|child| (child.id, child.role.ok())).collect();
    assert_eq!(children, [(id("T-2"), Some(Role::Closed)), (id("T-3"), None)]);
    assert_eq!(get(&tracker, "T-2").parent, Some(id("T-1")));
}

#[test]
fn an_unknown_parent_is_reported_and_the_task_goes_on() {
    let (_project, tracker) = with_files(&[("tasks/T-1.md", front("status: ready\nparent: T-404"))]);
    let listing = tracker.list(&[Role::Ready]).unwrap();
    assert_eq!(listing.items.len(), 1);
    assert!(listing.problems[0].error.message.contains("`T-404`"), "{listing:?}");
}
