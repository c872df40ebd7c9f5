//! What is sent again, and what never is.

use serde_json::json;
use shiftwork_adapters::http::{Request, encode};
use shiftwork_core::ErrorKind;
use shiftwork_lease::ItemId;
use shiftwork_testkit::memory::lost;
use shiftwork_testkit::server::{Fault, Reply};

use super::Rig;

fn faults() -> [Fault; 4] {
    [Fault::status(502), Fault::Drop, Fault::LoseReply, Fault::CutOff]
}

#[test]
fn reads_and_repeatable_writes_get_three_attempts() {
    let rig = Rig::plain();
    for fault in faults() {
        for request in [Request::get("/"), Request::search("/", json!({})), Request::put("/", json!({}))] {
            rig.server.inject("* /**", 2, fault.clone());
            assert_eq!((rig.client().json::<Vec<u8>>(&request).unwrap(), rig.sent()), (vec![1, 2, 3], 3));
            rig.server.inject("* /**", 3, fault.clone());
            assert_eq!((rig.client().ok(&request).unwrap_err().kind, rig.sent()), (ErrorKind::Transient, 3));
        }
    }
}

#[test]
fn a_create_with_no_answer_is_not_sent_again() {
    let rig = Rig::plain();
    for fault in faults().into_iter().chain([Fault::ReplaceReply(Reply::text(201, "[1,"))]) {
        rig.server.inject("* /**", 1, fault);
        let error = rig.client().json::<Vec<u8>>(&Request::post("/", json!({}))).unwrap_err();
        assert_eq!((error.kind, rig.sent()), (ErrorKind::OutcomeUnknown, 1));
    }
}

#[test]
fn an_oversized_reply_is_an_error() {
    let rig = Rig::new(|_| Reply::text(200, &" ".repeat(33 << 20)));
    assert!(rig.client().ok(&Request::get("/")).unwrap_err().message.contains("over 32 MiB"));
    assert_eq!(rig.sent(), 1);
}

#[test]
fn a_write_under_a_lost_lease_is_not_sent() {
    let rig = Rig::plain();
    let lease = lost(&ItemId::new("T-1").unwrap());
    assert!(rig.client().ok(&Request::delete("/a").under(&lease)).is_err());
    assert_eq!(rig.sent(), 0);
}

#[test]
fn a_list_is_whole_or_an_error() {
    let rig = Rig::new(|request| {
        let page: usize = request.param("page").map_or(1, |page| page.parse().unwrap());
        let next = match request.path.as_str() {
            "/circle" => 2,
            "/endless" => page + 1,
            _ if page < 3 => page + 1,
            _ => return Reply::json(200, json!([page])),
        };
        Reply::json(200, json!([page])).header("Link", format!(r#"<?page=1>; rel="prev", <?page={next}>; rel="next""#))
    });
    let list = |path| rig.client().list::<usize>(&Request::get(path));
    assert_eq!(list("/three").unwrap(), [1, 2, 3]);
    assert!(list("/circle").is_err());
    assert!(list("/endless").is_err());
    rig.server.inject_when(|request| request.param("page") == Some("3"), 1, Fault::status(404));
    assert!(list("/three").is_err());
}

#[test]
fn text_stays_text_in_a_path_and_in_a_query() {
    let rig = Rig::plain();
    let text = "a/../b?c=d&e#f 100%+é";
    rig.client().ok(&Request::get(format!("/labels/{}", encode(text))).query("q", text)).unwrap();
    let request = rig.server.take_log().remove(0).request;
    assert_eq!((request.route(), request.param("q")), (vec!["labels", text], Some(text)));
    assert!(rig.client().ok(&Request::delete(format!("/labels/{}", encode("..")))).is_err());
    assert_eq!(rig.sent(), 0);
}
