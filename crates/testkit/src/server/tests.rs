use std::sync::atomic::AtomicUsize;

use serde_json::json;

use super::*;

fn post(server: &Server, path: &str) -> Result<String, ureq::Error> {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    agent.post(server.url() + path).send(r#"{"n":1}"#)?.body_mut().read_to_string()
}

#[test]
fn the_handler_sees_a_decoded_request() {
    let server = Server::start(|it| Reply::json(200, json!([it.route(), it.param("q"), it.json["n"]])));
    assert_eq!(post(&server, "/a%2Fb/c?q=x+%26").unwrap(), r#"[["a/b","c"],"x &",1]"#);
    assert_eq!((server.count("POST /*/c"), server.count("* /**"), server.count("POST /*")), (1, 1, 0));
}

#[test]
fn each_fault_fails_one_request_and_takes_effect_only_if_it_says_so() {
    let cases = [
        (Fault::status(503), 0),
        (Fault::Drop, 0),
        (Fault::LoseReply, 1),
        (Fault::CutOff, 1),
        (Fault::ReplaceReply(Reply::empty(504)), 1),
    ];
    for (fault, effects) in cases {
        let calls = AtomicUsize::new(0);
        let server =
            Server::start(move |_| Reply::text(200, &format!("after {}", calls.fetch_add(1, Ordering::SeqCst))));
        server.inject("POST /things", 1, fault.clone());
        assert!(post(&server, "/things").is_err(), "{fault:?}");
        assert_eq!(post(&server, "/things").unwrap(), format!("after {effects}"), "{fault:?}");
    }
}

#[test]
#[should_panic(expected = "POST /things: not allowed")]
fn a_violation_fails_the_test_when_the_server_is_dropped() {
    let server =
        Server::validated(Some(|_: &Request, _: &Reply| vec!["not allowed".to_owned()]), |_| Reply::empty(204));
    post(&server, "/things").unwrap();
}

#[test]
fn a_panic_in_the_handler_is_a_violation() {
    let server = Server::start(|_| panic!("no such route"));
    assert!(post(&server, "/things").is_err());
    assert_eq!(server.take_violations(), ["POST /things: the fake panicked: no such route"]);
}
