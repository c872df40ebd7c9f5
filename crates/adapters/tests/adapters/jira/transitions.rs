//! Reaching a status through a workflow.

use shiftwork_core::ErrorKind;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_testkit::jira::RequiredField;
use shiftwork_testkit::memory::held;
use shiftwork_testkit::server::Fault;

use super::{Fixture, id};

const TRANSITION: &str = "POST /rest/api/3/issue/*/transitions";

fn done(name: &str) -> Role {
    Role::Done(name.into())
}

#[test]
fn the_shortest_way_is_taken_where_the_workflow_can_be_read() {
    let fixture = Fixture::new();
    fixture.jira.site().may_read_workflows = true;
    let key = fixture.ready("Far to go");
    fixture.tracker.close(&held(&id(&key)), &id(&key), "").unwrap();
    let issue = fixture.jira.issue(&key);
    assert_eq!((issue.route().last(), issue.resolution.as_deref()), (Some(&"Done"), Some("Done")));
    let key = fixture.ready("Far to go");
    fixture.set_role(&key, done("On Dev")).unwrap();
    assert_eq!(fixture.jira.issue(&key).route(), ["In Progress", "Testing", "On Dev"]);
}

#[test]
fn a_way_is_found_where_nothing_is_known_of_the_workflow() {
    let fixture = Fixture::new();
    let key = fixture.ready("Far to go");
    fixture.set_role(&key, done("On Dev")).unwrap();
    assert_eq!(fixture.jira.issue(&key).route(), ["In Progress", "Code Review", "Testing", "On Dev"]);
}

#[test]
fn no_way_leads_through_ready_or_done() {
    for between in ["Ready", "On Dev", "Done"] {
        let fixture = Fixture::new();
        fixture.jira.site().transitions = vec![("Blocked", between), (between, "In Progress")];
        let key = fixture.jira.file("Stuck", "", "Blocked");
        let error = fixture.set_role(&key, Role::Claimed).unwrap_err();
        assert!(error.message.contains("from `Blocked` to `In Progress`"), "{error}");
        assert_eq!(fixture.jira.writes(), 0);
    }
}

#[test]
fn an_issue_that_finds_no_way_is_put_back() {
    let fixture = Fixture::new();
    fixture.jira.site().transitions.retain(|(_, to)| *to != "On Dev");
    let key = fixture.jira.file("Stuck", "", "Code Review");
    assert_eq!(fixture.set_role(&key, done("On Dev")).unwrap_err().kind, ErrorKind::Misconfigured);
    assert_eq!(fixture.jira.issue(&key).status, "Code Review");
    assert!(fixture.jira.writes() <= 12);
}

#[test]
fn a_status_that_does_not_exist_moves_nothing() {
    let fixture = Fixture::new();
    let key = fixture.jira.file("Stuck", "", "In Progress");
    assert!(fixture.set_role(&key, done("On Mars")).is_err());
    assert_eq!(fixture.jira.writes(), 0);
}

#[test]
fn without_a_way_to_review_the_issue_stays_claimed() {
    let fixture = Fixture::new();
    fixture.jira.site().remove_status("Code Review");
    let key = fixture.ready("No review");
    fixture.set_role(&key, Role::Review).unwrap();
    assert_eq!(fixture.jira.issue(&key).route(), ["In Progress"]);
}

#[test]
fn a_closed_issue_is_not_reopened() {
    let fixture = Fixture::new();
    let key = fixture.ready("Dropped");
    fixture.jira.resolve(&key, "Won't Do");
    for role in [Role::Ready, done("On Dev"), done("Done")] {
        fixture.set_role(&key, role).unwrap();
    }
    assert_eq!(fixture.jira.writes(), 0);
}

#[test]
fn a_required_field_is_named_or_filled_and_never_overwritten() {
    let mut fixture = Fixture::new();
    let field =
        RequiredField { id: "customfield_1", name: "Team", options: &["Web", "Api"], entering: Some("In Progress") };
    fixture.jira.site().required.push(field);
    let [empty, entered] = ["Empty", "Entered"].map(|title| fixture.ready(title));
    let error = fixture.set_role(&empty, Role::Claimed).unwrap_err();
    assert!(error.to_string().contains("`jira.fields` to: Team (customfield_1)"), "{error}");

    fixture.cx.config.jira.fields.insert("team".into(), "api".into());
    fixture.restart();
    fixture.jira.update(&entered, |issue| {
        drop(issue.custom.insert("customfield_1".into(), serde_json::json!({"value": "Web"})))
    });
    for (key, team) in [(empty, "Api"), (entered, "Web")] {
        fixture.set_role(&key, Role::Claimed).unwrap();
        assert_eq!(fixture.jira.issue(&key).custom["customfield_1"]["value"], team);
    }
}

#[test]
fn a_transition_is_made_once_whatever_happens_to_its_reply() {
    for fault in [Fault::LoseReply, Fault::Drop, Fault::status(409)] {
        let fixture = Fixture::new();
        let key = fixture.ready("Unlucky");
        fixture.jira.server.inject(TRANSITION, 1, fault);
        fixture.set_role(&key, Role::Claimed).unwrap();
        assert_eq!(fixture.jira.issue(&key).route(), ["In Progress"]);
    }
}

#[test]
fn dropping_prefers_a_status_that_says_so_and_then_a_resolution() {
    let mut fixture = Fixture::new();
    fixture.cx.config.jira.fields.insert("resolution".into(), "Done".into());
    fixture.restart();
    let dropped = || {
        let key = fixture.jira.file("Not needed", "", "Backlog");
        fixture.tracker.close_as_dropped(&held(&id(&key)), &id(&key), "").unwrap();
        fixture.jira.issue(&key)
    };
    let issue = dropped();
    assert_eq!((issue.route(), issue.resolution.as_deref()), (vec!["Done"], Some("Won't Do")));
    fixture.jira.site().statuses.push(("Cancelled", "done"));
    fixture.jira.site().transitions.push(("Backlog", "Cancelled"));
    assert_eq!(dropped().route(), ["Cancelled"]);
}

#[test]
fn a_workflow_that_can_only_finish_an_issue_does_not_drop_it() {
    let fixture = Fixture::new();
    fixture.jira.site().statuses.push(("Shipped", "done"));
    fixture.jira.site().transitions = vec![("Backlog", "Shipped")];
    let key = fixture.jira.file("Not needed", "", "Backlog");
    let error = fixture.tracker.close_as_dropped(&held(&id(&key)), &id(&key), "").unwrap_err();
    assert!(error.to_string().contains("Add a status such as Cancelled"), "{error}");
    assert_eq!(fixture.jira.writes(), 0);
}
