//! The board, over HTTP.

mod interop_browser;

use std::io::{Read, Write};
use std::net::TcpStream;

use shiftwork_testkit::world::{DILIGENT, Running, World, wait_until};

use crate::{in_review, world};

const HOSTILE: &str = "<img src=x onerror=alert(1)> \u{1b}[31mred";

pub fn address(server: &Running) -> String {
    wait_until("it listens", || server.output().contains("The board is at"));
    server.output().split_whitespace().find(|word| word.starts_with("http://")).unwrap().into()
}

fn request(url: &str, line: &str, host: Option<&str>) -> (u16, String) {
    let address = url.trim_start_matches("http://").trim_end_matches('/');
    let mut stream = TcpStream::connect(address).unwrap();
    let mut reply = String::new();
    write!(stream, "{line} HTTP/1.0\r\nHost: {}\r\n\r\n", host.unwrap_or(address)).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply)
}

/// The status, and the whole reply.
pub fn get(url: &str, path: &str, host: Option<&str>) -> (u16, String) {
    request(url, &format!("GET /{path}"), host)
}

/// T-1 is in review, with markup in its title and in its log.
fn hostile(world: &World) {
    world.push_files([("tasks/T-1.md", format!("---\nstatus: ready\ntitle: {}\n---\n", serde_json::json!(HOSTILE)))]);
    world.env("API_SECRET", "a/secret/value").agent(&format!("{DILIGENT}; echo \"</pre>{HOSTILE} $API_SECRET\""));
    world.machine("a").settle();
}

#[test]
fn it_answers_only_reads_and_only_under_its_own_names() {
    let world = world();
    let board = in_review(&world).spawn(&["board", "--listen", "127.0.0.1:0", "--allow-host", "board.example"]);
    let url = address(&board);
    let refs = world.refs();
    let hosts = ["localhost:80", "[::1]:80", "Board.Example", "rebound.example", "localhost.rebound.example", ""];
    assert_eq!(hosts.map(|host| get(&url, "", Some(host)).0), [200, 200, 200, 403, 403, 403]);
    assert_eq!(get(&url, "item/T-1", Some("rebound.example")).0, 403);
    assert_eq!(request(&url, "POST /", None).0, 405);
    assert_eq!(["item/T-9", "item/..%2F..%2Fconfig", "../config"].map(|path| get(&url, path, None).0), [404; 3]);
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
    for path in ["", "item/T-1"] {
        let page = get(&address(&board), path, None).1;
        assert!(page.contains("&lt;img src=x"), "{page}");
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
    assert!(get(&there, "", None).1.contains("held by a, 9m left"));
    let page = get(&there, "item/T-1", None).1;
    assert!(page.contains("run 1 (implement) started"), "{page}");
    assert!(page.contains("Do T-2"), "{page}");
    assert!(!page.contains("thinking"), "{page}");
    wait_until("the log shows where it runs", || get(&here, "item/T-1", None).1.contains("thinking"));
    std::fs::rename(world.remote(), world.path("away.git")).unwrap();
    wait_until("the outage shows", || get(&there, "", None).1.contains("cannot be read just now"));
    assert!(get(&there, "", None).1.contains("held by a"), "the last good view stays");
}

#[test]
fn what_is_left_off_the_page_is_counted_and_a_colleagues_work_is_not_queued() {
    let world = world();
    world.push_files((1..=23).map(|number| (format!("tasks/B-{number}.md"), "---\nstatus: [\n---\n")));
    let board = world.task("T-1", "status: in-progress").machine("a").spawn(&["board", "--listen", "127.0.0.1:0"]);
    let page = get(&address(&board), "", None).1;
    assert!(page.contains("and 3 more"), "{page}");
    assert!(page.contains("Working <span class=\"count\">1<"), "{page}");
}
