//! The proxy against another machine: a second network namespace, at the far end of a virtual cable.

use std::process::Command;

use shiftwork_testkit::world::wait_until;

use super::setting::Setting;
use super::{put, service, strict, succeeding};
use crate::support::succeeds;
use crate::world;

const NAMES: &str = "127.0.0.1 localhost rebound.public.test
198.51.100.1 itself.public.test
198.51.100.2 registry.test other.test files.public.test
10.9.9.2 mirror.test inner.public.test
169.254.9.2 link.public.test link.test
";

/// Python that reaches the other machine directly, on a port that a test's own server could have.
const PAST_THE_PROXY: [&str; 5] = [
    "s.create_connection((far, 8080))",
    r#"it = s.socket(); it.setsockopt(s.SOL_SOCKET, s.SO_BINDTODEVICE, b""); it.connect((far, 8080))"#,
    r#"it = s.socket(s.AF_INET6)
try: it.bind(("fe80::1", 0, 0, s.if_nametoindex("near")))
except OSError: it.connect(("::ffff:" + far, 8080))"#,
    r#"s.socket(type=s.SOCK_DGRAM).sendto(b"plain;", (far, 40000))"#,
    // 8 is IP_PKTINFO.
    r#"device = (s.IPPROTO_IP, 8, struct.pack("i8x", s.if_nametoindex("near")))
s.socket(type=s.SOCK_DGRAM).sendmsg([b"by device;"], [device], 0, (far, 40000))"#,
];

fn decides_on_the_address_that_a_name_stands_for(_: Setting) {
    let world = world();
    let sh = |script: &str| succeeds(Command::new("sh").args(["-ec", script]));
    let serve = "until ip link set far up; do sleep 0.05; done
        for address in 198.51.100.2 10.9.9.2 169.254.9.2; do ip address add $address/24 dev far; done
        exec python3 -c 'import http.server as h, socket, socketserver as s, threading as t
udp = socket.socket(type=socket.SOCK_DGRAM); udp.bind((\"\", 40000))
for port in 80, 8080: t.Thread(target=s.ThreadingTCPServer((\"\", port), h.SimpleHTTPRequestHandler).serve_forever).start()
with open(\"heard\", \"ab\", 0) as heard:
    while True: heard.write(udp.recv(99))'";
    let mut far = Command::new("unshare");
    far.args(["--net", "sh", "-c", serve]).current_dir(world.path("bin"));
    let mut far = far.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
    let namespace = |pid: u32| std::fs::read_link(format!("/proc/{pid}/ns/net")).unwrap();
    wait_until("it has a network of its own", || namespace(far.id()) != namespace(std::process::id()));
    sh(&format!(
        "mount --bind {} /etc/hosts; ip link add near type veth peer name far netns {}; ip link set near up
        for address in 198.51.100.1 10.9.9.1 169.254.9.1; do ip address add $address/24 dev near; done",
        put(&world, "hosts", NAMES).display(),
        far.id()
    ));
    wait_until("it serves", || std::net::TcpStream::connect("198.51.100.2:8080").is_ok());
    let (_local, port) = service();
    let on_all_addresses = std::net::TcpListener::bind("0.0.0.0:0").unwrap();
    let own_port = on_all_addresses.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in on_all_addresses.incoming().flatten() {
            let _ = std::io::Read::read(&mut client, &mut [0; 1024]);
            let _ = std::io::Write::write_all(&mut client, b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
        }
    });

    let a = strict(&world).with("sandbox.hosts", r#"["registry.test", "mirror.test", "*.public.test", "link.test"]"#);
    let curl = |targets: &[&str]| Vec::from_iter(targets.iter().map(|target| format!("curl -fsS -m 10 {target}")));
    let allowed = curl(&["registry.test", "--proxytunnel registry.test:8080", "files.public.test", "mirror.test"]);
    let refused = curl(&[
        "other.test",
        "--proxytunnel other.test",
        "198.51.100.2",
        "inner.public.test",
        "link.public.test",
        "link.test",
        &format!("rebound.public.test:{port}"),
        &format!("itself.public.test:{own_port}"),
        "--noproxy '*' 198.51.100.2",
    ]);
    let python = |script| format!("python3 -c 'import socket as s, struct; far = \"198.51.100.2\"\n{script}'");
    let all = [allowed.clone(), refused, PAST_THE_PROXY.map(python).into()].concat();
    let all: Vec<_> = all.iter().map(String::as_str).collect();
    let inside = succeeding(&world, &a, &all);
    let heard = || std::fs::read_to_string(world.path("bin/heard")).unwrap();
    let heard_from_inside = heard();
    let outside = succeeding(&world, &a.with("sandbox.mode", "off"), &all);
    far.kill().and_then(|()| far.wait()).unwrap();
    assert_eq!(inside, allowed);
    assert_eq!(heard_from_inside, "");
    assert_eq!(outside, all);
    assert_eq!(heard(), "plain;by device;");
}

mod decides_on_the_address_that_a_name_stands_for {
    crate::sandbox::setting::in_each_setting!(@ decides_on_the_address_that_a_name_stands_for:
        bubblewrap_as_root BubblewrapAsRoot, landlock_as_root LandlockAsRoot);
}
