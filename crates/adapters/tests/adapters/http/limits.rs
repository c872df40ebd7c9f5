//! Rate limits, the reserve and ETags, within one invocation and between several.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;
use shiftwork_adapters::http::Request;
use shiftwork_core::ErrorKind;
use shiftwork_lease::Clock;
use shiftwork_testkit::server::{Fault, Reply};

use super::{Rig, TOKEN};

fn limited(seconds: &str) -> Fault {
    Fault::Reply(Reply::empty(429).header("Retry-After", seconds))
}

#[test]
fn a_short_limit_is_slept_through_even_for_a_create() {
    let rig = Rig::plain();
    rig.server.inject("* /**", 1, limited("5"));
    rig.client().ok(&Request::post("/", json!({}))).unwrap();
    assert_eq!((rig.clock.uptime(), rig.sent()), (Duration::from_secs(5), 2));
    rig.server.inject("* /**", 9, limited("5"));
    assert_eq!((rig.client().ok(&Request::get("/")).unwrap_err().kind, rig.sent()), (ErrorKind::RateLimited, 3));
}

#[test]
fn a_long_limit_silences_later_invocations_until_its_reset() {
    for (asked, lasts) in [("600", 600), ("999999999999", 3660)] {
        let rig = Rig::plain();
        rig.server.inject("* /**", 1, limited(asked));
        for _ in 0..2 {
            assert_eq!(rig.client().ok(&Request::get("/")).unwrap_err().kind, ErrorKind::RateLimited);
        }
        assert_eq!(rig.sent(), 1);
        rig.clock.advance(Duration::from_secs(lasts));
        rig.client().ok(&Request::get("/")).unwrap();
    }
}

#[test]
fn a_tenth_of_the_quota_is_left_to_the_user_and_only_writes_may_use_half_of_that() {
    let rig = Rig::new(|request| Reply::empty(204).header("left", &request.segments[0]));
    let client = rig.client();
    client.ok(&Request::get("101")).unwrap();
    client.ok(&Request::get("100")).unwrap();
    let error = rig.client().ok(&Request::get("99")).unwrap_err();
    assert_eq!(error.kind, ErrorKind::RateLimited, "{error}");
    assert!(error.message.contains("your own tools"), "{error}");
    client.ok(&Request::delete("50")).unwrap();
    assert_eq!((client.ok(&Request::delete("49")).unwrap_err().kind, rig.sent()), (ErrorKind::RateLimited, 3));
    rig.clock.advance(Duration::from_secs(1800));
    client.ok(&Request::get("1000")).unwrap();
}

#[test]
fn etags_outlive_the_process_in_private_files_of_one_token() {
    let mut rig = Rig::new(|request| match request.header("if-none-match") {
        Some("\"v1\"") => Reply::empty(304),
        _ => Reply::text(200, "text").header("ETag", "\"v1\""),
    });
    let read = |rig: &Rig| {
        let body = rig.client().ok(&Request::get("/").cached()).unwrap().body;
        (body, rig.server.take_log()[0].status == Some(304))
    };
    assert_eq!([read(&rig), read(&rig)], [("text".into(), false), ("text".into(), true)]);
    for file in fs::read_dir(rig.cx.state_dir.join("http")).unwrap().map(|entry| entry.unwrap().path()) {
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
        assert!(!fs::read_to_string(&file).unwrap().contains(TOKEN));
        fs::write(file, "{damaged").unwrap();
    }
    assert_eq!([read(&rig).1, read(&rig).1], [false, true]);
    rig.cx.variables.insert("SERVICE_TOKEN".into(), "another-token".into());
    assert!(!read(&rig).1);
}

#[test]
fn a_cache_that_cannot_be_written_stops_nothing() {
    let rig = Rig::new(|_| Reply::text(200, "text").header("ETag", "\"v1\""));
    fs::write(&rig.cx.state_dir, "a file in the way").unwrap();
    assert_eq!(rig.client().ok(&Request::get("/").cached()).unwrap().body, "text");
}
