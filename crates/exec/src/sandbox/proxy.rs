//! The only way out of a sandbox: an HTTP proxy to the allowed hosts. It never looks inside TLS.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use shiftwork_core::sandbox::hosts::{self, AddressClass, Host, HostRules};
use shiftwork_core::sandbox::refusals::MAX_REFUSALS;
use shiftwork_core::wording;
use shiftwork_lease::ledger::Refusal;

use super::proxy_request::Request;

const MAX_HEAD_BYTES: u64 = 64 << 10;
/// Each takes two sockets, and a process may usually have 1024.
const MAX_CONNECTIONS: usize = 400;
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const HEAD_PATIENCE: Duration = Duration::from_secs(60);

/// The user's own proxies.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Upstream {
    http: Option<String>,
    https: Option<String>,
    exempt: String,
}

impl Upstream {
    pub fn from_variables(variables: &BTreeMap<String, String>) -> Self {
        let get = |name: &str| {
            let spellings = [name.to_owned(), name.to_uppercase()];
            spellings.iter().filter_map(|name| variables.get(name)).find(|value| !value.is_empty()).cloned()
        };
        Self {
            http: get("http_proxy").or_else(|| get("all_proxy")),
            https: get("https_proxy").or_else(|| get("all_proxy")),
            exempt: get("no_proxy").unwrap_or_default(),
        }
    }

    fn url_for(&self, target: &Host, is_tunnel: bool) -> Option<&str> {
        let url = if is_tunnel { &self.https } else { &self.http };
        url.as_deref().filter(|_| !target.is_loopback() && !hosts::is_exempt(&self.exempt, target))
    }
}

/// Why a request goes no further.
enum Denial {
    Malformed,
    Refused(Refusal),
    Unreachable(String),
}

pub struct Proxy {
    rules: HostRules,
    upstream: Upstream,
    refusals: Mutex<BTreeSet<Refusal>>,
    connections: AtomicUsize,
}

impl Proxy {
    pub fn new(rules: HostRules, upstream: Upstream) -> Self {
        Self { rules, upstream, refusals: Mutex::default(), connections: AtomicUsize::new(0) }
    }

    pub fn refusals(&self) -> BTreeSet<Refusal> {
        self.refusals.lock().clone()
    }

    /// Serves until the process ends. With `port`, each connection goes straight to that port of this machine.
    pub fn serve(self: &Arc<Self>, listener: TcpListener, port: Option<u16>) {
        let proxy = self.clone();
        thread::spawn(move || {
            loop {
                let client = (proxy.connections.load(Ordering::Relaxed) < MAX_CONNECTIONS).then(|| listener.accept());
                let Some(Ok((client, _))) = client else {
                    thread::sleep(Duration::from_millis(10));
                    continue;
                };
                proxy.connections.fetch_add(1, Ordering::Relaxed);
                let proxy = proxy.clone();
                thread::spawn(move || {
                    let _ = port.map_or_else(|| proxy.answer(&client), |port| forward(&client, port));
                    proxy.connections.fetch_sub(1, Ordering::Relaxed);
                });
            }
        });
    }

    fn answer(&self, mut client: &TcpStream) -> io::Result<()> {
        client.set_read_timeout(Some(HEAD_PATIENCE))?;
        let mut from_client = BufReader::new(client);
        let head = read_head(&mut from_client)?;
        client.set_read_timeout(None)?;
        let opened =
            Request::parse(&head).ok_or(Denial::Malformed).and_then(|request| Ok((self.open(&request)?, request)));
        let (status, text) = match opened {
            Ok(((server, is_upstream), request)) => {
                if request.path.is_none() && !is_upstream {
                    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
                }
                // The user's proxy would take whatever follows as a new request, to any host.
                let most = if is_upstream && request.path.is_some() { request.length.unwrap_or(0) } else { u64::MAX };
                return relay(from_client.take(most), client, &server, most == u64::MAX);
            }
            Err(Denial::Malformed) => ("400 Bad Request", "this is not a request that a proxy takes".into()),
            Err(Denial::Refused(refusal)) => ("403 Forbidden", wording::refused(&[refusal])),
            Err(Denial::Unreachable(why)) => ("502 Bad Gateway", why),
        };
        let text = format!("shiftwork: {text}\n");
        write!(client, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{text}", text.len())
    }

    fn note(&self, refusal: Refusal) -> Refusal {
        let mut refusals = self.refusals.lock();
        if refusals.len() < MAX_REFUSALS {
            refusals.insert(refusal.clone());
        }
        refusal
    }

    /// Connects and sends what the server must hear first. Also says whether that server is the user's proxy.
    fn open(&self, request: &Request) -> Result<(TcpStream, bool), Denial> {
        let target = &request.target;
        if !self.rules.may_look_up(target) {
            return Err(Denial::Refused(self.note(target.refusal())));
        }
        let unreachable = |error: io::Error| Denial::Unreachable(format!("cannot reach {target}: {error}"));
        let upstream = self.upstream.url_for(target, request.path.is_none());
        // Behind a proxy, outside names often cannot be looked up.
        let addresses = look_up(target).or_else(|error| upstream.map(|_| vec![]).ok_or(unreachable(error)))?;
        let classes = addresses.iter().map(class_of).chain(addresses.is_empty().then_some(AddressClass::Public));
        for class in classes {
            let lacking = self.rules.lacks(target, class).map(|refusal| self.note(refusal));
            if let Some(refusal) = lacking.filter(|_| !self.rules.admits(target, class)) {
                return Err(Denial::Refused(refusal));
            }
        }
        let Some(url) = upstream else {
            // The addresses that were checked, and no second lookup.
            let mut server = connect(&addresses).map_err(unreachable)?;
            if request.path.is_some() {
                server.write_all(request.head("", "").as_bytes()).map_err(unreachable)?;
            }
            return Ok((server, false));
        };
        let failed =
            |why: String| Denial::Unreachable(format!("cannot use the proxy in this machine's environment: {why}"));
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let proxy = Host::of_url(&url).filter(|_| url.starts_with("http://"));
        let proxy = proxy.ok_or_else(|| failed("only one whose address starts with http:// is supported".into()))?;
        let login = url["http://".len()..].rsplit_once('@').map_or(String::new(), |(login, _)| {
            let login: Vec<u8> = percent_encoding::percent_decode_str(login).collect();
            format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(login))
        });
        let send = || {
            let mut server = connect(&look_up(&proxy)?)?;
            server.write_all(request.head(&format!("http://{target}"), &login).as_bytes())?;
            if request.path.is_none() {
                expect_tunnel(&server)?;
            }
            Ok(server)
        };
        send().map(|server| (server, request.path.is_some())).map_err(|error: io::Error| failed(error.to_string()))
    }
}

fn read_head(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut head = vec![];
    let mut from = from.take(MAX_HEAD_BYTES);
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") && from.read_until(b'\n', &mut head)? > 0 {}
    Ok(head)
}

fn expect_tunnel(server: &TcpStream) -> io::Result<()> {
    server.set_read_timeout(Some(HEAD_PATIENCE))?;
    // Byte by byte, since what follows the head belongs to the client.
    let head = read_head(&mut BufReader::with_capacity(1, server))?;
    let head = String::from_utf8_lossy(&head);
    match head.split(' ').nth(1) {
        Some(status) if status.starts_with('2') => server.set_read_timeout(None),
        _ => Err(io::Error::other(format!("it answered `{}`", head.lines().next().unwrap_or_default()))),
    }
}

fn look_up(host: &Host) -> io::Result<Vec<SocketAddr>> {
    let port = host.port.unwrap_or_default();
    if host.name == "localhost" {
        return Ok(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]);
    }
    Ok((host.name.as_str(), port).to_socket_addrs()?.collect())
}

/// A service that listens on all of this machine's addresses is no less local for that.
fn class_of(address: &SocketAddr) -> AddressClass {
    match hosts::classify(address.ip()) {
        AddressClass::Public | AddressClass::Private if UdpSocket::bind((address.ip(), 0)).is_ok() => {
            AddressClass::ThisMachine
        }
        class => class,
    }
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("its name has no address");
    for address in addresses {
        match TcpStream::connect_timeout(address, CONNECT_PATIENCE) {
            Ok(server) => return Ok(server),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn forward(client: &TcpStream, port: u16) -> io::Result<()> {
    let server = connect(&look_up(&Host { name: "localhost".into(), port: Some(port) })?)?;
    relay(client, client, &server, true)
}

/// With `pass_end`, the server is told when `from_client` ends.
fn relay(mut from_client: impl Read + Send, client: &TcpStream, server: &TcpStream, pass_end: bool) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(move || match io::copy(&mut from_client, &mut &*server) {
            Ok(_) if pass_end => server.shutdown(Shutdown::Write),
            Ok(_) => Ok(()),
            Err(_) => server.shutdown(Shutdown::Both),
        });
        let copied = io::copy(&mut &*server, &mut &*client);
        client.shutdown(if copied.is_ok() { Shutdown::Write } else { Shutdown::Both })
    })
}
