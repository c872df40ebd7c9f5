//! Settings, credentials and pre-flight.

use std::time::Duration;

use shiftwork_adapters::jira::JiraTracker;
use shiftwork_core::item::Stage;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_core::{Config, Error, ErrorKind};
use shiftwork_testkit::jira::{GATEWAY_PATH, TOKEN};

use super::{Fixture, id};

fn preflight(fixture: &Fixture) -> Result<(), Error> {
    let done = ["On Dev", "On Stg", "Done"].map(|name| Role::Done(name.into()));
    fixture.tracker.preflight(&[&Role::WORKING[..], &done].concat())
}

#[test]
fn a_missing_setting_is_named_before_any_request() {
    let fixture = Fixture::new();
    let refusal = |unset: fn(&mut Config)| {
        let mut cx = fixture.cx.clone();
        unset(&mut cx.config);
        let error = JiraTracker::new(&cx).err().unwrap();
        assert_eq!(error.kind, ErrorKind::Misconfigured);
        error.message
    };
    assert!(refusal(|config| config.atlassian.site = None).contains("atlassian.site"));
    assert!(refusal(|config| config.atlassian.email = Some(" ".into())).contains("atlassian.email"));
    assert!(refusal(|config| config.jira.project = None).contains("`jira.project` or `jira.jql`"));
    assert!(refusal(|config| config.jira.jql = Some("labels = a) OR (labels = b".into())).contains("parenthesis"));
    assert_eq!(fixture.jira.requests(), 0);
}

#[test]
fn the_api_can_be_behind_a_gateway_while_links_use_the_site() {
    let mut fixture = Fixture::new();
    fixture.cx.config.jira.api_url = Some(format!("{}{GATEWAY_PATH}", fixture.jira.url()));
    fixture.cx.config.atlassian.site = Some("team.example".into());
    fixture.cx.config.atlassian.token_command = Some(format!("echo {TOKEN}"));
    fixture.cx.variables.clear();
    fixture.restart();
    let key = fixture.ready("Behind the gateway");
    preflight(&fixture).unwrap();
    assert_eq!(fixture.listed(&key).location, "https://team.example/browse/ENG-1");
    assert_eq!(fixture.jira.server.log()[0].request.path, format!("{GATEWAY_PATH}/rest/api/3/myself"));
}

#[test]
fn bad_credentials_are_an_error_although_jira_answers_with_nothing() {
    let fixture = Fixture::new();
    let key = fixture.ready("Hidden");
    fixture.jira.site().token = "another-token".into();
    let errors = [preflight(&fixture).err(), fixture.working().err(), fixture.tracker.get(&id(&key)).err()];
    for error in errors.map(Option::unwrap) {
        assert_eq!(error.kind, ErrorKind::Auth, "{error}");
        assert!(!error.to_string().contains(TOKEN), "{error}");
    }
}

#[test]
fn a_token_that_expires_in_the_night_empties_nothing() {
    for reported in [false, true] {
        let fixture = Fixture::new();
        let key = fixture.ready("Still there");
        assert_eq!(fixture.keys(), [key.as_str()]);
        fixture.jira.site().token = "another-token".into();
        fixture.jira.site().reports_failed_login = reported;
        assert_eq!(fixture.working().unwrap_err().kind, ErrorKind::Auth);
        assert_eq!(fixture.tracker.get(&id(&key)).unwrap_err().kind, ErrorKind::Auth);
        assert_eq!(fixture.tracker.find("a1").unwrap_err().kind, ErrorKind::Auth);
    }
}

#[test]
fn a_token_that_expires_beside_an_empty_queue_is_noticed_within_a_minute() {
    let fixture = Fixture::new();
    assert_eq!(fixture.working().unwrap(), []);
    fixture.jira.site().token = "another-token".into();
    fixture.clock.advance(Duration::from_secs(60));
    assert_eq!(fixture.working().unwrap_err().kind, ErrorKind::Auth);
}

#[test]
fn data_center_is_recognised_and_refused() {
    let fixture = Fixture::new();
    fixture.jira.site().data_center = true;
    let error = preflight(&fixture).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Misconfigured, "{error}");
    assert!(error.message.contains("Data Center"), "{error}");
}

#[test]
fn a_wrong_project_status_or_query_is_an_error_and_never_an_empty_queue() {
    type Change = fn(&mut Config);
    let cases: [(Change, &str); 3] = [
        (|config| config.jira.project = Some("X\" OR project = \"ENG".into()), "no project"),
        (|config| config.jira.workflow.ready = "Queued".into(), "no status `Queued`"),
        (|config| config.jira.jql = Some("colour = red".into()), "Field 'colour' does not exist"),
    ];
    for (change, complaint) in cases {
        let fixture = Fixture::with(change);
        for error in [fixture.working().unwrap_err(), preflight(&fixture).unwrap_err()] {
            assert_eq!(error.kind, ErrorKind::Misconfigured, "{error}");
            assert!(error.message.contains(complaint), "{error}");
        }
    }
}

#[test]
fn preflight_names_every_status_that_is_missing_or_out_of_reach() {
    for may_read_workflows in [true, false] {
        let fixture = Fixture::new();
        fixture.jira.site().may_read_workflows = may_read_workflows;
        if !may_read_workflows {
            for status in ["Ready", "In Progress", "Code Review", "Testing"] {
                fixture.jira.file("A sample", "", status);
            }
        }
        preflight(&fixture).unwrap();
        fixture.jira.site().remove_status("Blocked");
        fixture.jira.site().transitions.retain(|edge| *edge != ("Testing", "On Stg"));
        let error = preflight(&fixture).unwrap_err().to_string();
        assert!(error.contains("no status `Blocked`"), "{error}");
        assert!(error.contains("`On Stg` cannot be reached from `In Progress` or `Code Review`"), "{error}");
        assert!(error.contains("Backlog, Refined, Ready, In Progress"), "{error}");
        assert!(!error.contains("`On Dev`"), "{error}");
        assert_eq!(fixture.jira.writes(), 0);
    }
}

#[test]
fn preflight_names_the_permissions_that_are_lacking() {
    let fixture = Fixture::new();
    fixture.jira.site().denied = vec!["USER_PICKER"];
    preflight(&fixture).unwrap();
    fixture.jira.site().denied.extend(["TRANSITION_ISSUES", "ASSIGN_ISSUES"]);
    assert!(preflight(&fixture).unwrap_err().to_string().contains("Transition issues, Assign issues"));
}

#[test]
fn the_states_are_the_projects_own_with_their_stages() {
    let fixture = Fixture::new();
    fixture.jira.site().statuses.insert(1, ("Cancelled", "done"));
    let states = fixture.tracker.states().unwrap();
    let stage = |name: &str| states.iter().find(|state| state.name == name).unwrap().stage;
    assert_eq!(states.len(), 11);
    assert_eq!(
        ["Backlog", "Ready", "On Dev", "Done", "Cancelled"].map(stage),
        [Stage::Backlog, Stage::ToDo, Stage::Started, Stage::Completed, Stage::Cancelled]
    );
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_reported() {
    let fixture = Fixture::new();
    let key = fixture.ready("Patient");
    fixture.jira.rate_limit(2, Duration::from_secs(2));
    assert_eq!(fixture.keys(), [key.as_str()]);
    fixture.jira.rate_limit(1, Duration::from_secs(600));
    assert_eq!(fixture.working().unwrap_err().kind, ErrorKind::RateLimited);
    fixture.clock.advance(Duration::from_secs(600));
    assert_eq!(fixture.keys(), [key]);
}

#[test]
fn a_tick_after_a_recent_pass_checks_the_workflow_only_before_its_first_write() {
    let mut fixture = Fixture::new();
    let key = fixture.ready("Waiting");
    let mut tick = || {
        fixture.restart();
        fixture.jira.server.take_log();
        fixture.keys();
        preflight(&fixture).unwrap();
        fixture.jira.requests()
    };
    assert!(tick() > 3);
    assert_eq!(tick(), 3);
    fixture.jira.site().remove_status("Blocked");
    assert!(fixture.set_role(&key, Role::Claimed).unwrap_err().message.contains("no status `Blocked`"));
    assert_eq!(fixture.jira.writes(), 0);
    assert!(preflight(&fixture).is_err());
}
