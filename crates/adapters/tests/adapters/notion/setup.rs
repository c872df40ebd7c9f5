//! Settings, permissions and what belongs to the queue.

use shiftwork_core::ErrorKind;
use shiftwork_core::prd::NewPrd;
use shiftwork_testkit::server::{Fault, Reply};

use super::*;

/// With words that its error must hold.
type Breakage = (fn(&mut notion::Workspace), &'static str);

#[track_caller]
fn refusal(fixture: &Fixture, kind: ErrorKind) -> String {
    let error = fixture.source.preflight(&PrdRole::WORKING).unwrap_err();
    assert_eq!(error.kind, kind, "{error}");
    error.to_string()
}

#[test]
fn the_constructor_wants_a_database_and_sends_nothing() {
    let mut fixture = Fixture::new();
    for setting in [None, Some("Product".into())] {
        fixture.cx.config.notion.prd_database_id = setting;
        let error = NotionSource::new(&fixture.cx).err().unwrap();
        assert_eq!(error.kind, ErrorKind::Misconfigured);
        assert!(error.to_string().contains("notion.prd_database_id"));
    }
    assert_eq!(fixture.notion.requests(), 0);
}

#[test]
fn a_database_is_named_by_its_address_and_a_view_is_not_taken_for_it() {
    let address = format!("https://www.notion.so/acme/PRDs-{}?v={}", notion::DATABASE.replace('-', ""), "a".repeat(32));
    let fixture = Fixture::with(|config| config.notion.prd_database_id = Some(address.clone()));
    fixture.source.preflight(&PrdRole::NAMED).unwrap();
    assert_eq!(fixture.source.identify(&address), None);
    assert_eq!(fixture.source.identify(&format!("{address}&p={}", "F".repeat(32))), Some(fixture.missing_id()));
    assert_eq!(fixture.source.identify(&format!("https://notnotion.so/{}", "f".repeat(32))), None);
}

#[test]
fn of_several_data_sources_one_must_be_named() {
    let mut fixture = Fixture::new();
    fixture.notion.workspace().second_source = true;
    assert!(refusal(&fixture, ErrorKind::Misconfigured).contains(notion::DATA_SOURCE));
    fixture.cx.config.notion.prd_database_id = Some(notion::DATA_SOURCE.into());
    fixture.restart();
    fixture.ready("Text.");
    assert_eq!(fixture.source.list(&PrdRole::WORKING).unwrap().0.len(), 1);
}

#[test]
fn a_missing_option_is_named_and_never_added_to_a_select() {
    let fixture = Fixture::with_select();
    let id = fixture.ready("Text.");
    fixture.notion.workspace().options.retain(|option| option != "Blocked");
    assert!(refusal(&fixture, ErrorKind::Misconfigured).contains("`Blocked` (notion.values.blocked)"));
    assert!(fixture.source.set_role(&held(&id), &id, PrdRole::Blocked).is_err());
    assert_eq!((fixture.source.list(&PrdRole::WORKING).unwrap().0.len(), fixture.notion.writes()), (1, 0));
    fixture.notion.workspace().options.push("BLOCKED".into());
    fixture.source.set_role(&held(&id), &id, PrdRole::Blocked).unwrap();
    assert_eq!(fixture.notion.status(id.as_str()), "BLOCKED");
}

#[test]
fn a_broken_queue_is_never_an_empty_one() {
    let breakages: [Breakage; 3] = [
        (|workspace| workspace.shared = false, "Connections"),
        (|workspace| workspace.property.0 = "Stage", "one of: Stage"),
        (|workspace| workspace.options.retain(|option| option != "Ready"), "notion.values.ready"),
    ];
    for (breakage, words) in breakages {
        let fixture = Fixture::new();
        fixture.tick(0);
        breakage(&mut fixture.notion.workspace());
        let mut attempts = (0..2).map(|_| fixture.source.list(&PrdRole::WORKING).unwrap_err().to_string());
        assert!(attempts.any(|error| error.contains(words)), "{words}");
    }
}

#[test]
fn a_page_is_not_gone_because_the_database_was_unshared() {
    let fixture = Fixture::new();
    let id = fixture.ready("Text.");
    fixture.get(&id);
    fixture.notion.workspace().shared = false;
    assert_eq!(fixture.source.get(&id).unwrap_err().kind, ErrorKind::Misconfigured);
}

#[test]
fn a_wrong_token_is_named_and_not_shown() {
    let mut fixture = Fixture::new();
    fixture.cx.variables.insert("NOTION_API_TOKEN".into(), "a-wrong-token".into());
    fixture.restart();
    let said = refusal(&fixture, ErrorKind::Auth);
    assert!(said.contains("NOTION_API_TOKEN"), "{said}");
    assert!(!said.contains("a-wrong-token"), "{said}");
}

#[test]
fn missing_capabilities_are_found_before_any_write() {
    let fixture = Fixture::new();
    fixture.ready("Text.");
    fixture.notion.workspace().may_comment = false;
    assert!(refusal(&fixture, ErrorKind::Auth).contains("insert comments"));
    fixture.notion.workspace().may_read_users = false;
    assert!(refusal(&fixture, ErrorKind::Auth).contains("user information"));
}

#[test]
fn a_page_of_another_database_is_never_written() {
    let fixture = Fixture::new();
    let id = fixture.ready("Text.");
    fixture.notion.update(id.as_str(), Actor::Colleague, |page| page.data_source = Actor::Worker.id());
    assert_eq!(fixture.source.get(&id).unwrap(), None);
    assert!(fixture.source.set_role(&held(&id), &id, PrdRole::InReview).is_err());
    assert!(fixture.ask(&id, None, "Why?").is_err());
    assert_eq!(fixture.notion.writes(), 0);
}

#[test]
fn tags_are_labels_and_a_page_in_the_trash_has_no_role() {
    let fixture = Fixture::new();
    let id = fixture.ready("Text.");
    fixture.notion.update(id.as_str(), Actor::Colleague, |page| {
        page.in_trash = true;
        page.tags = vec!["web".into()];
    });
    assert_eq!((fixture.get(&id).role, fixture.get(&id).labels), (PrdRole::Other, vec!["web".into()]));
}

#[test]
fn a_query_that_stopped_short_is_an_error() {
    let fixture = Fixture::new();
    let cut = serde_json::json!({"results": [], "has_more": false, "request_status": {"type": "incomplete"}});
    fixture.notion.server.inject("POST /v1/data_sources/*/query", 2, Fault::Reply(Reply::json(200, cut)));
    assert!(fixture.source.list(&PrdRole::WORKING).is_err());
    assert!(fixture.source.find("marker").is_err());
}

#[test]
fn a_create_is_sent_again_after_an_overload_and_not_after_silence() {
    let fixture = Fixture::new();
    let new = NewPrd { title: "Idea".into(), markdown: "Text.".into(), ready: false };
    let lease = held(&fixture.missing_id());
    fixture.tick(0);
    fixture.notion.overload(1, Duration::from_secs(2));
    fixture.source.create(&lease, &new).unwrap();
    fixture.notion.server.inject("POST /v1/pages", 1, Fault::LoseReply);
    assert_eq!(fixture.source.create(&lease, &new).unwrap_err().kind, ErrorKind::OutcomeUnknown);
    assert_eq!(fixture.notion.pages().len(), 2);
}

#[test]
fn our_writes_show_while_queries_lag_also_in_the_next_process() {
    let mut fixture = Fixture::new();
    let id = fixture.ready("Text.");
    fixture.notion.freeze_queries();
    fixture.source.set_role(&held(&id), &id, PrdRole::InReview).unwrap();
    fixture
        .source
        .create(&held(&id), &NewPrd { title: "Idea".into(), markdown: "[mark]".into(), ready: false })
        .unwrap();
    fixture.restart();
    assert_eq!(fixture.source.list(&[PrdRole::Ready]).unwrap().0, []);
    assert_eq!(fixture.source.find("[mark]").unwrap().len(), 1);
}
