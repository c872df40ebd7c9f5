//! Where the token comes from, and where it may go.

use std::fs;

use serde_json::json;
use shiftwork_adapters::http::Request;
use shiftwork_core::ErrorKind;
use shiftwork_testkit::server::{Reply, Server};

use super::{Rig, TOKEN};

#[test]
fn the_command_runs_when_first_needed_and_once_more_after_a_401() {
    let mut rig = Rig::new(|request| match (request.header("authorization"), request.path.as_str()) {
        (Some("Bearer command-token-2"), "/open") => Reply::empty(204),
        _ => Reply::empty(401),
    });
    let runs = rig.dir.path().join("runs");
    rig.cx.variables = [("RUNS".into(), runs.display().to_string())].into();
    let command =
        r#"n=0; [ -f "$RUNS" ] && read n < "$RUNS"; echo $((n + 1)) > "$RUNS"; echo command-token-$((n + 1))"#;
    let client = rig.client_with(Some(command.into()));
    assert!(!runs.exists());
    for _ in 0..2 {
        client.ok(&Request::post("/open", json!({}))).unwrap();
    }
    assert_eq!((fs::read_to_string(&runs).unwrap().trim(), rig.sent()), ("2", 3));
    assert_eq!(rig.cx.secrets.redact("command-token-1 command-token-2"), "[redacted] [redacted]");
    assert_eq!((client.ok(&Request::get("/shut")).unwrap_err().kind, rig.sent()), (ErrorKind::Auth, 2));
}

#[test]
fn a_command_that_gives_no_token_is_an_error_in_its_own_words() {
    let mut rig = Rig::plain();
    rig.cx.variables.clear();
    for (command, words) in [
        ("echo not logged in >&2; exit 1", "not logged in"),
        ("true", "not one word"),
        ("echo a; echo b", "not one word"),
    ] {
        let error = rig.client_with(Some(command.into())).ok(&Request::get("/")).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Auth, "{error}");
        assert!(error.message.contains(words), "{error}");
    }
    assert_eq!(rig.sent(), 0);
}

#[test]
fn the_token_follows_no_link_or_redirect_to_another_origin() {
    let elsewhere = Server::start(|_| Reply::text(200, "first line, last line"));
    let there = elsewhere.url();
    let rig = Rig::new(move |request| match request.path.as_str() {
        "/list" => Reply::json(200, json!([1])).header("Link", format!(r#"<{there}/2>; rel="next""#)),
        _ => Reply::empty(302).header("Location", format!("{there}/log?signature=private")),
    });
    let client = rig.client();
    assert!(client.list::<u8>(&Request::get("/list")).is_err());
    assert!(client.ok(&Request::get("/moved")).is_err());
    assert!(client.ok(&Request::get(elsewhere.url())).is_err());
    assert!(elsewhere.log().is_empty());
    assert_eq!(client.ok(&Request::get("/moved").download_tail(9)).unwrap().body, "last line");
    assert_eq!(elsewhere.log()[0].request.header("authorization"), None);
    assert!(!rig.trace.lock().concat().contains("private"));
}

#[test]
fn a_redirected_post_stays_a_post() {
    let rig = Rig::new(|request| match request.route()[..] {
        ["new"] => Reply::text(201, &format!("{} {}", request.method, request.body)),
        ["loop"] => Reply::empty(301).header("Location", "/loop"),
        _ => Reply::empty(request.segments[0].parse().unwrap()).header("Location", "/new"),
    });
    for status in ["301", "302", "307"] {
        assert_eq!(rig.client().ok(&Request::post(status, json!(7))).unwrap().body, "POST 7");
    }
    assert!(rig.client().ok(&Request::post("303", json!(7))).is_err());
    assert!(rig.client().ok(&Request::get("loop")).unwrap_err().message.contains("more than 5 times"));
}

#[test]
fn neither_an_error_nor_the_trace_shows_the_token() {
    let rig = Rig::new(|request| Reply::json(422, json!({"errors": {"header": request.header("authorization")}})));
    let error = rig.client().ok(&Request::get("/a").query("echo", TOKEN)).unwrap_err();
    assert_eq!(error.message, "Service refused GET /a: HTTP 422 header: Bearer [redacted]");
    assert!(rig.trace.lock()[0].ends_with("/a?echo=[redacted]: 422"));
}

#[test]
fn loopback_is_reached_without_the_proxy() {
    let mut rig = Rig::plain();
    let proxy = Server::start(|_| Reply::empty(500));
    rig.cx.variables.extend(["http_proxy", "ALL_PROXY"].map(|name| (name.into(), proxy.url())));
    rig.client().ok(&Request::get("/")).unwrap();
    assert!(proxy.log().is_empty());
}
