//! A Backlog.md project, read and written in place.

use shiftwork_adapters::files::FilesTracker;
use shiftwork_core::Config;
use shiftwork_core::config::{FileRoles, FilesConfig, FilesFormat};
use shiftwork_core::item::{NewItem, Priority};
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_testkit::memory::{creating, held};

use super::{Project, front, get, id, tracker_in};

fn tracker(project: &Project, dir: &str, ready: &str) -> FilesTracker {
    let roles = FileRoles { ready: Some(ready.into()), ..FileRoles::default() };
    let files = FilesConfig { format: FilesFormat::Backlog, dir: dir.into(), roles, ..FilesConfig::default() };
    tracker_in((project.repo.clone(), project.store.clone()), &Config { files, ..Config::default() })
}

/// Each of `tasks` is a path under `backlog` without its extension, and lines of frontmatter.
pub fn with_config(config: &str, tasks: &[(&str, &str)]) -> (Project, FilesTracker) {
    let tasks = tasks.iter().map(|(name, lines)| (format!("backlog/{name}.md"), front(lines)));
    let files: Vec<_> =
        tasks.chain([("backlog/config.yml".into(), format!("project_name: \"P\"\n{config}\n"))]).collect();
    let project = Project::new();
    project.push("main", &files.iter().map(|(path, text)| (path.as_str(), text)).collect::<Vec<_>>());
    let tracker = tracker(&project, "tasks", "To Do");
    (project, tracker)
}

fn ready(tracker: &FilesTracker) -> Vec<String> {
    tracker.list(&[Role::Ready]).unwrap().items.iter().map(|item| item.id.to_string()).collect()
}

fn closed(tracker: &FilesTracker, name: &str) -> String {
    String::from_utf8(tracker.closed_file(&id(name), "Merged.").unwrap().unwrap().1).unwrap()
}

#[test]
fn only_the_files_that_backlog_reads_are_tasks() {
    let names =
        ["tasks/task-1 - A", "tasks/sub/task-2 - B", "tasks/notes", "archive/tasks/task-3 - C", "drafts/task-4"];
    let (_project, tracker) = with_config("", &names.map(|name| (name, "status: To Do")));
    assert_eq!(ready(&tracker), ["task-1"]);
    let [problem] = &tracker.list(&Role::WORKING).unwrap().problems[..] else { panic!("one problem is expected") };
    let named = "2 files are passed over (backlog/tasks/notes.md, backlog/tasks/sub/task-2 - B.md)";
    assert!(problem.error.message.contains(named), "{problem:?}");
}

#[test]
fn a_task_reads_as_backlog_shows_it() {
    let (project, tracker) = with_config("", &[]);
    let text = "---\nid: TASK-7\ntitle: >-\n  A long\n  title\nstatus: todo\nassignee: [@kim, '@lee']\nreporter: @sam\n\
        created_date: '2026-03-04 05:06'\nlabels:\n  - api\ndependencies: []\npriority: high\nordinal: 1000\n---\n\n\
        ## Description\n\n<!-- SECTION:DESCRIPTION:BEGIN -->\nRetry.\n<!-- SECTION:DESCRIPTION:END -->\n\n\
        ## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 Thrice\n<!-- AC:END -->\n";
    for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        project.push("main", &[("backlog/tasks/task-7 - A-long-title.md", text)]);
        let item = get(&tracker, "TASK-7");
        assert_eq!((&*item.title, item.role, item.priority), ("A long title", Role::Ready, Priority::High));
        assert_eq!(item.body, "Retry.\n\n## Acceptance Criteria\n- [ ] #1 Thrice");
        assert_eq!(
            (item.assignees, item.created),
            (vec!["kim".into(), "lee".into()], "2026-03-04T05:06Z".parse().ok())
        );
    }
}

#[test]
fn padding_case_and_prefix_do_not_make_another_id() {
    let (project, tracker) = with_config(
        "task_prefix: \"back\"",
        &[
            ("tasks/back-007 - A", "id: BACK-007\nstatus: To Do"),
            ("tasks/back-007.01 - B", "id: BACK-007.01\nstatus: To Do\nparent_task_id: back-7"),
            ("tasks/back-8 - C", "id: BACK-8\nstatus: To Do\ndependencies: [7.1, back-7.01]"),
        ],
    );
    assert_eq!(tracker.identify("7").unwrap().as_str(), "BACK-007");
    assert_eq!(tracker.children(&get(&tracker, "back-7")).unwrap()[0].id.as_str(), "BACK-007.01");
    let blockers = tracker.blockers(&get(&tracker, "BACK-8")).unwrap();
    assert_eq!(blockers.iter().map(|blocker| blocker.id.as_str()).collect::<Vec<_>>(), ["BACK-007.01"]);

    project.push("main", &[("backlog/completed/back-08 - D.md", front("id: BACK-08\nstatus: Done"))]);
    assert!(tracker.get(&id("BACK-8")).unwrap_err().message.contains("duplicate id"));
}

#[test]
fn a_completed_task_is_finished_whatever_it_says_and_an_archived_one_is_unknown() {
    let (_project, tracker) = with_config(
        "",
        &[
            ("completed/task-1 - A", "id: TASK-1\nstatus: To Do"),
            ("archive/tasks/task-2 - B", "id: TASK-2\nstatus: Done"),
            ("tasks/task-3 - C", "id: TASK-3\nstatus: To Do\ndependencies:\n  - TASK-1\n  - TASK-2"),
        ],
    );
    assert_eq!(ready(&tracker), ["TASK-3"]);
    let blockers = tracker.blockers(&get(&tracker, "TASK-3")).unwrap();
    assert_eq!((&blockers[0].role, blockers[1].role.is_err()), (&Ok(Role::Closed), true));
}

#[test]
fn a_broken_file_is_not_taken_for_a_deleted_task() {
    let (_project, tracker) =
        with_config("", &[("tasks/task-1 - A", "labels: [a"), ("tasks/task-2 - B", "status: To Do")]);
    assert!(tracker.get(&id("TASK-1")).unwrap_err().message.starts_with("backlog/tasks/task-1 - A.md:2:"));
    assert_eq!(ready(&tracker), ["task-2"]);
}

#[test]
fn the_projects_columns_decide_what_is_finished_and_what_a_close_writes() {
    for (statuses, written, finished) in [
        ("[\"To Do\", \"In Progress\", \"Done\"]", "Done", &["Done"][..]),
        ("\n  - To Do\n  - Shipped", "Shipped", &["Shipped"]),
        ("[To Do, Done, Released]", "Done", &["Done", "Released"]),
        ("[To Do, Landed, Blocked, \"Won't Do\"]", "Landed", &["Landed"]),
    ] {
        let (project, tracker) = with_config(&format!("statuses: {statuses}"), &[("tasks/task-1", "status: To Do")]);
        assert!(closed(&tracker, "task-1").contains(&format!("status: {written}\n")), "{statuses}");
        for status in finished {
            project.push("main", &[("backlog/tasks/task-1.md", front(&format!("status: {status}")))]);
            assert_eq!(get(&tracker, "task-1").role, Role::Closed, "{statuses}");
        }
    }
}

#[test]
fn a_changed_config_changes_how_the_same_files_read() {
    let (project, tracker) = with_config("statuses: [To Do, QA, Done]", &[("tasks/task-1", "status: QA")]);
    assert_eq!(get(&tracker, "task-1").role, Role::Other);
    project.push("main", &[("backlog/config.yml", "statuses: [To Do, QA]")]);
    assert_eq!(get(&tracker, "task-1").role, Role::Closed);
}

#[test]
fn a_projects_own_priorities_rank_by_their_order() {
    let tasks =
        [("tasks/task-1", "priority: now"), ("tasks/task-2", "priority: Later"), ("tasks/task-3", "priority: x")];
    let (project, tracker) = with_config("priorities: [Now, Soon, Later]", &tasks);
    let ranks = ["task-1", "task-2", "task-3"].map(|name| get(&tracker, name).priority);
    assert_eq!(ranks, [Priority::Urgent, Priority::Lowest, Priority::Medium]);
    let new = NewItem { title: "A".into(), priority: Some(Priority::Medium), ..NewItem::default() };
    assert!(project.on_base(&tracker.create(&creating(), &new).unwrap().location).contains("priority: soon\n"));
}

#[test]
fn the_project_is_found_where_backlog_finds_it_or_where_the_config_says() {
    for (dir, config, text, folder) in [
        ("tasks", ".backlog/config.yaml", "", ".backlog"),
        ("tasks", "backlog.config.yml", "backlog_directory: \"docs/work/\"", "docs/work"),
        ("tasks", "backlog.config.yml", "", "backlog"),
        ("web/backlog", "web/backlog/config.yml", "", "web/backlog"),
        ("web/work/tasks", "web/backlog.config.yml", "backlog_directory: work", "web/work"),
    ] {
        let project = Project::new();
        let task = format!("{folder}/tasks/web-1 - A.md");
        let text = format!("project_name: \"A \"quoted\" name\"\r\ntaskPrefix: WEB\r\n{text}");
        project.push("main", &[(config, text), (&task, front("status: To Do"))]);
        assert_eq!(ready(&tracker(&project, dir, "To Do")), ["web-1"], "{config}");
    }
}

#[test]
fn a_wrong_set_up_is_an_error_and_never_an_empty_queue() {
    let project = Project::new();
    let said = |ready: &str| tracker(&project, "tasks", ready).list(&[Role::Ready]).unwrap_err().to_string();
    assert!(said("To Do").contains("no Backlog.md project"));
    for (config, ready, expected) in [
        (
            "statuses: [To Do, Done]",
            "Ready",
            "`Ready`, which backlog/config.yml does not list. Name one of To Do, Done",
        ),
        ("statuses: [To Do, Done]", "Done", "`Done` would not stand for just one role"),
        ("statuses: [To Do", "To Do", "backlog/config.yml: `statuses` cannot be read"),
        ("task_prefix: ../x", "To Do", "letters only"),
    ] {
        project.push("main", &[("backlog/config.yml", config)]);
        assert!(said(ready).contains(expected), "{}", said(ready));
    }
}

#[test]
fn a_new_task_is_numbered_and_named_as_backlog_would() {
    let tasks = [("completed/task-009 - A", "id: TASK-009"), ("tasks/task-002.04 - B", "id: TASK-002.04")];
    let (_project, tracker) = with_config("zero_padded_ids: 3", &tasks);
    let add = |title: &str, parent: Option<&str>| {
        let new = NewItem { title: title.into(), parent: parent.map(id), ..NewItem::default() };
        tracker.create(&creating(), &new).unwrap().location.replace("backlog/tasks/", "")
    };
    assert_eq!(add("Fix ../the: café!", None), "task-010 - Fix-the-café.md");
    assert_eq!(add("???", Some("10")), "task-010.01 - untitled.md");
    assert_eq!(add("Next", Some("TASK-10")), "task-010.02 - Next.md");
    assert_eq!(add(&"語".repeat(250), None), format!("task-011 - {}.md", "語".repeat(33)));
}

#[test]
fn a_draft_gets_the_projects_first_status_unless_that_is_the_ready_one() {
    let (project, _) = with_config("default_status: \"To Do\"\nstatuses: [To Do, Ready, Done]", &[]);
    for (ready, draft) in [("Ready", "To Do"), ("To Do", "Draft")] {
        let item = tracker(&project, "tasks", ready)
            .create(&creating(), &NewItem { title: "A".into(), ..NewItem::default() })
            .unwrap();
        assert!(project.on_base(&item.location).contains(&format!("status: {draft}\n")));
    }
}

#[test]
fn closing_keeps_line_ends_and_a_summary_that_is_there() {
    let (project, tracker) = with_config("", &[]);
    let summed_up = "---\nstatus: To Do\n---\n## Final Summary\n\nTheirs.\n";
    project.push(
        "main",
        &[("backlog/tasks/task-1.md", "---\r\nstatus: To Do\r\n---"), ("backlog/tasks/task-2.md", summed_up)],
    );
    let text = closed(&tracker, "task-1");
    assert!(text.starts_with("---\r\nstatus: Done\r\nupdated_date: \"2"));
    assert!(text.contains("BEGIN -->\r\nMerged.\r\n"));
    assert!(closed(&tracker, "task-2").ends_with("---\n## Final Summary\n\nTheirs.\n"));
}

#[test]
fn a_task_is_dropped_only_into_a_column_of_the_board() {
    let task = [("tasks/task-1 - A", "status: To Do")];
    let close = |tracker: &FilesTracker| tracker.close_as_dropped(&held(&id("task-1")), &id("task-1"), "Not needed.");
    let (_project, tracker) = with_config("statuses: [To Do, Done]", &task);
    let said = close(&tracker).unwrap_err().to_string();
    assert!(said.contains("`backlog task archive task-1`"), "{said}");
    assert_eq!(ready(&tracker), ["task-1"]);

    let (project, tracker) = with_config("statuses: [To Do, Done, Duplicate, Cancelled]", &task);
    close(&tracker).unwrap();
    let text = project.on_base("backlog/tasks/task-1 - A.md");
    assert!(text.contains("status: Cancelled"), "{text}");
    assert!(text.contains("Not needed."), "{text}");
}
