//! The proxy, against servers on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::thread;

use super::{service, strict, succeeding};
use crate::world;

#[test]
fn requests_and_tunnels_reach_an_allowed_port_whole() {
    let world = world();
    let (_server, port) = service();
    let a = strict(&world).with("sandbox.hosts", &format!(r#"["http://LocalHost:{port}/simple/"]"#));
    let scripts = [
        format!("curl -fsS --noproxy '' -d body 'localhost:{port}/a?b' | grep 'served /a body'"),
        format!("curl -fsS --noproxy '' --proxytunnel localhost:{port}/b | grep 'served /b'"),
        format!(
            "test $(head -c 3000000 /dev/zero | tr '\\0' x | curl -fsS -H Expect: --data-binary @- localhost:{port} | wc -c) -gt 3000000"
        ),
    ];
    let scripts: Vec<_> = scripts.iter().map(String::as_str).collect();
    assert_eq!(succeeding(&world, &a, &scripts), scripts);
}

#[test]
fn what_is_no_request_gets_an_error_and_the_proxy_goes_on() {
    let world = world();
    let (server, port) = service();
    let a = strict(&world).with("sandbox.ports", &format!("[{port}]"));
    let send = |bytes: &str| {
        format!(
            r#"perl -MIO::Socket::INET -e '$SIG{{PIPE}} = "IGNORE"; $s = IO::Socket::INET->new($ENV{{http_proxy}} =~ s/.*\///r); print $s {bytes}; shutdown $s, 1; exit(<$s> =~ / 200 /)'"#
        )
    };
    let scripts = [
        send(r#""\xff\0\r\n\r\n""#),
        send(r#""GET / HTTP/1.1\r\n\r\n""#),
        send(r#""CONNECT localhost HTTP/1.1\r\n\r\n""#),
        send(r#""GET http://" . "a" x 200000"#),
        send(&format!(
            r#""POST http://localhost:{port}/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab""#
        )),
        format!("curl -fsS --noproxy '' localhost:{port}"),
    ];
    let scripts: Vec<_> = scripts.iter().map(String::as_str).collect();
    assert_eq!(succeeding(&world, &a, &scripts), scripts);
    assert_eq!(server.log().len(), 1);
}

#[test]
fn the_users_own_proxy_gets_only_the_allowed_hosts_and_its_login_stays_outside() {
    let world = world();
    let theirs = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:p%40ss@{}", theirs.local_addr().unwrap());
    let (heard, heads) = mpsc::channel();
    thread::spawn(move || {
        for mut client in theirs.incoming().flatten() {
            let mut lines = BufReader::new(client.try_clone().unwrap()).lines().map_while(Result::ok);
            let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            if head[0].starts_with("CONNECT") {
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                lines.take_while(|line| !line.is_empty()).for_each(drop);
            }
            heard.send((head[0].clone(), head.contains(&"Proxy-Authorization: Basic bWU6cEBzcw==".into()))).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").unwrap();
        }
    });
    // An address for documentation, so that no name is looked up.
    let a = strict(&world).env("http_proxy", &url).env("HTTPS_PROXY", &url).with("sandbox.hosts", r#"["203.0.113.1"]"#);
    let scripts = [
        "curl -fsS 203.0.113.1/a",
        "curl -fsS --proxytunnel 203.0.113.1:443",
        "curl -fsS 203.0.113.2",
        "env | grep 40ss",
    ];
    assert_eq!(succeeding(&world, &a, &scripts), scripts[..2]);
    let expected = ["GET http://203.0.113.1:80/a HTTP/1.1", "CONNECT 203.0.113.1:443 HTTP/1.1"];
    assert_eq!(Vec::from_iter(heads.try_iter()), expected.map(|line| (line.to_owned(), true)));
}
