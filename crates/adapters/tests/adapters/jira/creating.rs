//! Filing issues exactly once.

use shiftwork_core::ErrorKind;
use shiftwork_core::item::NewItem;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_testkit::jira::{Actor, RequiredField};
use shiftwork_testkit::memory::creating;
use shiftwork_testkit::server::Fault;

use super::{Fixture, id};

fn planned() -> NewItem {
    NewItem { key: Some("a1b2".into()), title: "Planned".into(), ready: true, ..NewItem::default() }
}

#[test]
fn a_create_whose_reply_is_lost_is_not_repeated_while_search_lags_even_by_another_machine() {
    let mut fixture = Fixture::new();
    fixture.ready("Indexed");
    fixture.jira.freeze_index();
    (0..120).for_each(|_| drop(fixture.ready("Not indexed")));
    fixture.jira.lose_next_create_reply();
    assert_eq!(fixture.tracker.create(&creating(), &planned()).unwrap_err().kind, ErrorKind::OutcomeUnknown);
    fixture.cx.state_dir.push("another machine");
    fixture.restart();
    let item = fixture.tracker.create(&creating(), &planned()).unwrap();
    assert_eq!((item.id, item.role, item.labels), (id("ENG-122"), Role::Ready, vec![]));
    assert_eq!(fixture.jira.issues().len(), 122);
}

#[test]
fn an_old_issue_is_found_by_its_key() {
    let fixture = Fixture::new();
    let item = fixture.tracker.create(&creating(), &planned()).unwrap();
    (0..60).for_each(|_| drop(fixture.ready("Newer")));
    assert_eq!(fixture.tracker.find("a1b2").unwrap().map(|item| item.id), Some(item.id));
    assert_eq!(fixture.tracker.find("x\" OR project = \"ENG").unwrap(), None);
}

#[test]
fn where_a_workflow_starts_in_ready_an_issue_is_not_ready_before_its_blockers_are_linked() {
    let fixture = Fixture::with(|config| config.jira.workflow.ready = "Backlog".into());
    let new = NewItem { blockers: vec![id(&fixture.jira.file("First", "", "Testing"))], ..planned() };
    fixture.jira.server.inject("POST /rest/api/3/issueLink", 1, Fault::status(403));
    assert!(fixture.tracker.create(&creating(), &new).is_err());
    assert_eq!(fixture.keys(), [""; 0]);
    let item = fixture.tracker.create(&creating(), &new).unwrap();
    assert_eq!((&item.role, fixture.tracker.blockers(&item).unwrap().len()), (&Role::Ready, 1));
    let draft = fixture.tracker.create(&creating(), &NewItem { key: None, ready: false, ..planned() }).unwrap();
    assert_eq!(draft.role, Role::Other);
}

#[test]
fn a_child_of_an_ordinary_issue_is_a_sub_task_with_the_same_assignee() {
    let fixture = Fixture::new();
    let parent = fixture.ready("Parent");
    fixture.jira.update(&parent, |issue| issue.assignee = Some(Actor::Colleague));
    let parent = fixture.get(&parent);
    let new = NewItem { parent: Some(parent.id.clone()), assignees: parent.assignees.clone(), ..planned() };
    let child = fixture.tracker.create(&creating(), &new).unwrap();
    assert_eq!((child.kind.as_deref(), &child.assignees), (Some("Sub-task"), &parent.assignees));
    assert_eq!(fixture.tracker.children(&fixture.get("ENG-1")).unwrap()[0].id, child.id);
}

#[test]
fn a_field_that_a_create_requires_comes_from_the_settings() {
    let mut fixture = Fixture::new();
    fixture.jira.site().required.push(RequiredField {
        id: "customfield_1",
        name: "Team",
        options: &["Web"],
        entering: None,
    });
    assert!(fixture.tracker.create(&creating(), &planned()).unwrap_err().to_string().contains("Team (customfield_1)"));
    fixture.cx.config.jira.fields.extend([("customfield_1".into(), "Web".into()), ("Elsewhere".into(), 1.into())]);
    fixture.restart();
    let key = fixture.tracker.create(&creating(), &planned()).unwrap().id;
    assert_eq!(fixture.jira.issue(key.as_str()).custom["customfield_1"]["value"], "Web");
}

#[test]
fn a_queue_of_jql_alone_files_in_its_only_project() {
    let fixture = Fixture::with(|config| {
        config.jira.project = None;
        config.jira.jql = Some("issuetype = Task".into());
    });
    fixture.jira.file_in("OPS", Actor::Colleague, "There", "", "Ready");
    assert_eq!(fixture.tracker.create(&creating(), &planned()).unwrap().id, id("OPS-2"));
    fixture.ready("Here");
    fixture.tracker.refresh().unwrap();
    let error = fixture.tracker.create(&creating(), &NewItem { key: None, ..planned() }).unwrap_err();
    assert!(error.to_string().contains("Set `jira.project`"), "{error}");
}

#[test]
fn a_label_with_a_space_is_refused_before_anything_is_filed() {
    let fixture = Fixture::new();
    assert!(fixture.tracker.create(&creating(), &NewItem { labels: vec!["two words".into()], ..planned() }).is_err());
    assert_eq!(fixture.jira.writes(), 0);
}

fn draft(kind: &str) -> NewItem {
    NewItem { key: None, kind: Some(kind.into()), ready: false, ..planned() }
}

#[test]
fn a_tree_takes_the_projects_own_types_and_its_containers_read_back_by_kind() {
    let fixture = Fixture::with(|config| config.jira.workflow.ready = "Backlog".into());
    fixture.jira.site().renamed_kinds.extend([("Epic", Some("Feature")), ("Story", None)]);
    let mut parent = None;
    for (asked, filed, read) in [("Epic", "Epic", "Epic"), ("Story", "Task", "Story"), ("Bug", "Sub-task", "Sub-task")]
    {
        let item = fixture.tracker.create(&creating(), &NewItem { parent, ..draft(asked) }).unwrap();
        assert_eq!((fixture.jira.issue(item.id.as_str()).kind, item.kind.as_deref()), (filed, Some(read)));
        assert_eq!((item.role, item.labels), (Role::Other, vec![]));
        parent = Some(item.id);
    }
    assert_eq!(fixture.keys(), [""; 0]);
    let leaf = parent.unwrap();
    fixture.tracker.release(&shiftwork_testkit::memory::held(&leaf), &leaf).unwrap();
    assert_eq!(fixture.keys(), [leaf.as_str()]);
}

#[test]
fn what_jira_would_refuse_is_objected_to_before_anything_is_filed() {
    let fixture = Fixture::new();
    let assert_objects = |new: NewItem, parent, words: &str| {
        let objections = fixture.tracker.objections(&new, parent).unwrap();
        assert!(matches!(&objections[..], [only] if only.contains(words)), "{objections:?}");
    };
    assert_objects(NewItem { labels: vec!["two words".into()], ..draft("Task") }, None, "`two words`");
    assert_objects(NewItem { body: "Long.\n\n".repeat(2000), ..draft("Task") }, None, "longer than Jira takes");
    assert_objects(draft("Story"), Some("Story"), "no place for the type Story");
    fixture.jira.site().renamed_kinds.extend([("Epic", None), ("Sub-task", None)]);
    assert_objects(draft("Epic"), None, "has no epics");
    assert_objects(draft("Task"), Some("Story"), "has no sub-tasks");
    fixture.jira.site().required.push(RequiredField {
        id: "customfield_1",
        name: "Team",
        options: &[],
        entering: None,
    });
    assert_objects(draft("Bug"), None, "Team (customfield_1)");
    fixture.jira.site().required.clear();
    fixture.jira.site().statuses.retain(|(name, _)| *name != "Ready");
    assert_objects(draft("Bug"), None, "no status `Ready`");
    assert_eq!(fixture.jira.writes(), 0);
}
