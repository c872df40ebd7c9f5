//! Nothing that goes wrong is read as an empty queue or a cleared blocker.

use std::sync::Arc;

use serde_json::{Value, json};
use shiftwork_adapters::gitea::Gitea;
use shiftwork_core::ErrorKind;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_testkit::memory::ManualClock;
use shiftwork_testkit::server::{Fault, Reply, Request, Server};
use tempfile::TempDir;

use super::{id, surroundings};

pub(super) const TOKEN: &str = "0123456789abcdef";

pub(super) fn issue(number: u64) -> Value {
    json!({
        "number": number, "title": "Waits", "body": "", "state": "open", "comments": 0, "assignees": null,
        "html_url": format!("https://git.example/acme/app/issues/{number}"), "user": {"id": 1, "login": "shiftwork"},
        "labels": [{"id": 1, "name": "status:ready"}], "repository": {"id": 7, "full_name": "acme/app"},
        "created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:00Z",
    })
}

/// Two ready issues, a page each. The first depends on the second.
pub(super) fn answer(request: &Request) -> Reply {
    if request.header("authorization") != Some(&format!("token {TOKEN}")) {
        return Reply::json(401, json!({"message": "user does not exist"}));
    }
    let page: u64 = request.param("page").map_or(1, |page| page.parse().unwrap());
    let body = match request.route()[2..] {
        ["user"] => json!({"id": 1, "login": "shiftwork"}),
        ["orgs", "acme", "labels"] => json!([]),
        ["repos", "acme", "app", ref rest @ ..] => match rest {
            [] => json!({
                "id": 7, "html_url": "https://git.example/acme/app", "archived": false, "private": true,
                "has_pull_requests": true, "permissions": {"admin": false, "push": true},
                "internal_tracker": {"enable_issue_dependencies": true},
            }),
            ["labels"] => json!([{"id": 1, "name": "status:ready"}]),
            ["issues"] => return Reply::json(200, json!([issue(page)])).header("X-Total-Count", 2),
            ["issues", number @ ("1" | "2")] => issue(number.parse().unwrap()),
            ["issues", "1", "dependencies"] if page == 1 => json!([issue(2)]),
            ["issues", _, "dependencies" | "timeline"] => Value::Null,
            _ => return Reply::empty(404),
        },
        _ => return Reply::empty(404),
    };
    Reply::json(200, body)
}

fn start(token: &str) -> (Server, Arc<dyn Tracker>, TempDir) {
    let server = Server::start(answer);
    let state = TempDir::new().unwrap();
    let mut cx = surroundings(&format!("{}/api/v1/", server.url()), "acme", token, &state);
    cx.clock = Arc::new(ManualClock::default());
    (server, Gitea::new(&cx).unwrap().tracker(), state)
}

fn faults() -> [Fault; 6] {
    let login_page = Fault::Reply(Reply::text(200, "<html>Sign in</html>"));
    [Fault::status(500), Fault::status(429), Fault::status(404), Fault::CutOff, Fault::Drop, login_page]
}

#[test]
fn a_missing_or_malformed_setting_is_named() {
    let state = TempDir::new().unwrap();
    let cases = [("", "acme", "gitea.api_url"), ("ftp://127.0.0.1", "acme", "gitea.api_url")];
    for (url, org, named) in
        cases.into_iter().chain([("http://127.0.0.1", "", "gitea.org"), ("http://127.0.0.1", "..", "../app")])
    {
        let error = Gitea::new(&surroundings(url, org, TOKEN, &state)).err().unwrap();
        assert_eq!(error.kind, ErrorKind::Misconfigured, "{error}");
        assert!(error.message.contains(named), "{error}");
    }
}

#[test]
fn a_bad_token_is_not_an_empty_queue() {
    let (_server, tracker, _state) = start("expired-token");
    let error = tracker.list(&[Role::Ready]).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Auth, "{error}");
    assert!(error.message.contains("GITEA_TOKEN"), "{error}");
}

#[test]
fn an_unknown_label_is_neither_no_issue_nor_every_issue() {
    let (_server, tracker, _state) = start(TOKEN);
    for error in [tracker.list(&[Role::Blocked]).unwrap_err(), tracker.preflight(&[Role::Blocked]).unwrap_err()] {
        assert!(error.to_string().contains("`status:blocked`. `shiftwork setup-github`"), "{error}");
    }
}

#[test]
fn a_failed_page_is_not_a_shorter_queue() {
    for fault in faults() {
        let (server, tracker, _state) = start(TOKEN);
        server.inject_when(|request| request.param("page") == Some("2"), usize::MAX, fault.clone());
        assert!(tracker.list(&[Role::Ready]).is_err(), "{fault:?}");
    }
}

#[test]
fn a_list_that_shrinks_between_pages_is_read_again() {
    let (server, tracker, _state) = start(TOKEN);
    let stale = Reply::json(200, json!([issue(3)])).header("X-Total-Count", 3);
    server.inject("GET /api/v1/repos/acme/app/issues", 1, Fault::Reply(stale));
    let listed: Vec<_> = tracker.list(&[Role::Ready]).unwrap().items.into_iter().map(|item| item.id).collect();
    assert_eq!(listed, [id(1), id(2)]);
}

#[test]
fn a_failed_read_is_not_a_cleared_blocker() {
    for (fault, part) in faults().into_iter().flat_map(|fault| [(fault.clone(), "dependencies"), (fault, "timeline")]) {
        let (server, tracker, _state) = start(TOKEN);
        let item = tracker.get(&id(1)).unwrap().unwrap();
        server.inject(&format!("GET /api/v1/repos/acme/app/issues/1/{part}"), 3, fault.clone());
        assert!(tracker.blockers(&item).is_err(), "{fault:?} on {part}");
    }
}

#[test]
fn a_failure_leaves_nothing_behind_for_the_next_read() {
    let (server, tracker, _state) = start(TOKEN);
    let item = tracker.get(&id(1)).unwrap().unwrap();
    server.inject("GET /api/v1/repos/acme/app/issues/1/dependencies", 3, Fault::CutOff);
    assert!(tracker.blockers(&item).is_err());
    let blocker = tracker.blockers(&item).unwrap().remove(0);
    assert_eq!((blocker.id, blocker.role), (id(2), Ok(Role::Ready)));
}

#[test]
fn lost_access_is_not_a_deleted_issue() {
    let (server, tracker, _state) = start(TOKEN);
    assert_eq!(tracker.get(&id(9)).unwrap(), None);
    server.inject("GET /api/v1/repos/**", usize::MAX, Fault::status(404));
    assert_eq!(tracker.get(&id(1)).unwrap_err().kind, ErrorKind::NotFound);
}

#[test]
fn ids_keep_repositories_apart_whatever_dots_their_names_hold() {
    let (_server, tracker, _state) = start(TOKEN);
    let cases = [("#3", "gh-3"), ("a.b/c#3", "gh-a__b.c-3"), ("a/b.c#3", "gh-a.b.c-3"), ("a/.b#3", "gh-a..b-3")];
    for (text, expected) in cases.into_iter().chain([("https://git.example/acme/app/issues/3", "gh-3")]) {
        assert_eq!(tracker.identify(text).unwrap().as_str(), expected);
        assert_eq!(tracker.identify(expected).unwrap().as_str(), expected);
    }
    assert!(tracker.identify("https://other.example/acme/app/issues/3").is_err());
}
