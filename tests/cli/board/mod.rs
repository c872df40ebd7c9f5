//! The board, over HTTP.

mod acting;
mod browser;
mod interop_browser;
mod reading;

use std::io::{Read, Write};
use std::net::TcpStream;

use shiftwork_testkit::world::{DILIGENT, Machine, Running, World, wait_until};

use crate::{in_review, world};

const HOSTILE: &str = "<img src=x onerror=alert(1)> \u{1b}[31mred";

pub fn address(server: &Running) -> String {
    wait_until("it listens", || server.output().contains("The board is at"));
    server.output().split_whitespace().find(|word| word.starts_with("http://")).unwrap().into()
}

/// The link that signs a browser in.
fn sign_in_link(server: &Running) -> String {
    wait_until("it listens", || server.output().contains("?token="));
    server.output().split_whitespace().find(|word| word.contains("?token=")).unwrap().into()
}

fn serve(machine: &Machine<'_>) -> Running {
    machine.with("poll", "100ms").spawn(&["board", "--listen", "127.0.0.1:0"])
}

/// Each of `headers` ends with a line end.
fn send(url: &str, line: &str, headers: &str, body: &str) -> (u16, String) {
    let address = url.trim_start_matches("http://").trim_end_matches('/').replace("0.0.0.0", "127.0.0.1");
    let mut stream = TcpStream::connect(&address).unwrap();
    let host = if headers.contains("Host:") { String::new() } else { format!("Host: {address}\r\n") };
    let mut reply = String::new();
    write!(stream, "{line} HTTP/1.0\r\n{host}{headers}Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply)
}

fn request(url: &str, line: &str, host: Option<&str>) -> (u16, String) {
    send(url, line, &host.map(|host| format!("Host: {host}\r\n")).unwrap_or_default(), "")
}

/// Waits until the page has `text`, and returns it.
#[track_caller]
fn page_with(url: &str, path: &str, text: &str) -> String {
    let mut page = String::new();
    wait_until(&format!("/{path} says `{text}`"), || {
        page = get(url, path, None).1;
        page.contains(text)
    });
    page
}

/// The status, and the whole reply.
pub fn get(url: &str, path: &str, host: Option<&str>) -> (u16, String) {
    request(url, &format!("GET /{path}"), host)
}

/// T-1 is in review, with markup in its title and in its log.
fn hostile(world: &World) {
    world.push_files([("tasks/T-1.md", format!("---\nstatus: ready\ntitle: {}\n---\n", serde_json::json!(HOSTILE)))]);
    world
        .env("API_SECRET", "a/secret/value")
        .agent(&format!("{DILIGENT}; echo \"</pre>{HOSTILE} $API_SECRET\"; echo '{HOSTILE}' >'<img src=y>.html'"));
    world.machine("a").settle();
}

#[test]
fn looking_writes_nothing_and_it_answers_only_under_its_own_names() {
    let world = world();
    let board = in_review(&world).spawn(&["board", "--listen", "127.0.0.1:0", "--allow-host", "board.example"]);
    let url = address(&board);
    let refs = world.refs();
    let hosts = ["localhost:80", "[::1]:80", "Board.Example", "rebound.example", "localhost.rebound.example", ""];
    assert_eq!(hosts.map(|host| get(&url, "", Some(host)).0), [200, 200, 200, 403, 403, 403]);
    assert_eq!(get(&url, "item/T-1", Some("rebound.example")).0, 403);
    assert_eq!(request(&url, "POST /", None).0, 405);
    for path in ["item/T-9", "item/..%2F..%2Fconfig", "../config", "review/9", "review/x"] {
        let page = page_with(&url, path, "Not found");
        assert!(page.starts_with("HTTP/1.0 404"), "{page}");
        assert!(page.contains("Back to the inbox"), "{page}");
    }
    assert_eq!(world.refs(), refs);
    world
        .machine("a")
        .sw(&["board", "--listen", url.trim_start_matches("http://").trim_end_matches('/')])
        .exits(1)
        .says("free port");
}

#[test]
fn titles_and_logs_stay_text_and_hold_no_secret() {
    let world = world();
    hostile(&world);
    let board = world.machine("a").spawn(&["board", "--listen", "127.0.0.1:0"]);
    for path in ["", "items", "item/T-1", "review/1", "report"] {
        let page = page_with(&address(&board), path, "&lt;img src=x");
        assert!(page.contains("default-src 'none'"), "{page}");
        assert!(!page.contains("<img"), "{page}");
        assert!(!page.contains('\u{1b}'), "{page}");
        assert!(!page.contains("secret"), "{page}");
    }
}

#[test]
fn another_clone_sees_who_holds_what_and_is_told_when_it_cannot_read() {
    let world = world();
    let a = world
        .ready("T-1")
        .task("T-2", "status: ready\ndepends_on: T-1")
        .agent("echo thinking; signal started; await never")
        .machine("a");
    let _worker = a.spawn(&["task-work", "T-1"]);
    world.await_signal("started");
    let boards =
        [a, world.machine("b")].map(|clone| clone.with("poll", "100ms").spawn(&["board", "--listen", "127.0.0.1:0"]));
    let [here, there] = boards.each_ref().map(address);
    page_with(&there, "", "held by a, ");
    let page = page_with(&there, "item/T-1", "run 1 (implement) started");
    assert!(page.contains("Do T-2"), "{page}");
    assert!(!page.contains("thinking"), "{page}");
    wait_until("the log shows where it runs", || get(&here, "item/T-1", None).1.contains("thinking"));
    std::fs::rename(world.remote(), world.path("away.git")).unwrap();
    wait_until("the outage shows", || get(&there, "", None).1.contains("cannot be read just now"));
    assert!(get(&there, "", None).1.contains("held by a"), "the last good view stays");
}
