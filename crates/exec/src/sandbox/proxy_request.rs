//! The head of a request to the proxy, as a confined program sends it and as it goes on to the server.

use shiftwork_core::sandbox::hosts::Host;

const MAX_HEADERS: usize = 128;

pub(super) struct Request {
    method: String,
    pub target: Host,
    /// `None` for a tunnel.
    pub path: Option<String>,
    /// The lines that go on to the server.
    headers: String,
    pub length: Option<u64>,
}

impl Request {
    pub fn parse(head: &[u8]) -> Option<Self> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (method, uri) = parsed.method.zip(parsed.path)?;
        let (target, path) = if method == "CONNECT" {
            (Host::parse(uri).filter(|host| host.port.is_some() && !uri.contains('/'))?, None)
        } else {
            let rest = uri.strip_prefix("http://")?;
            let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
            let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));
            (Host::of_url(&format!("http://{authority}"))?, Some(path))
        };
        let mut request = Self { method: method.into(), target, path, headers: String::new(), length: None };
        for header in parsed.headers.iter() {
            let value = String::from_utf8_lossy(header.value);
            match header.name.to_ascii_lowercase().as_str() {
                "host" | "connection" | "keep-alive" | "proxy-connection" | "proxy-authorization" => continue,
                "content-length" if request.length.is_some() => return None,
                "content-length" => request.length = Some(value.trim().parse().ok()?),
                _ => {}
            }
            request.headers += &format!("{}: {value}\r\n", header.name);
        }
        let is_chunked = request.headers.to_ascii_lowercase().contains("transfer-encoding:");
        let is_unclear = request.target.name.starts_with('*') || (is_chunked && request.length.is_some());
        (!is_unclear).then_some(request)
    }

    /// `origin` goes before the path, and `more` holds whole lines.
    pub fn head(&self, origin: &str, more: &str) -> String {
        let Self { method, target, headers, .. } = self;
        let host = Host { port: target.port.filter(|port| *port != 80), ..target.clone() };
        match &self.path {
            None => format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{more}\r\n"),
            // The client might otherwise send its request for another host on this connection.
            Some(path) => {
                format!("{method} {origin}{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{more}{headers}\r\n")
            }
        }
    }
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    const STARTS: &[&str] = &["GET http://", "POST http://", "CONNECT ", "GET /", "GET https://"];
    const TARGETS: &[&str] = &[
        "a.example",
        "a.example",
        "a.example:443",
        "b.example",
        ":80",
        ":99999",
        "[::1]",
        "*.",
        "@",
        "/",
        "/x",
        "?",
        "#",
        "\\",
        "%0d%0a",
        "é",
        ".",
        "0x7f.1",
    ];
    const HEADERS: &[&str] = &[
        "Host: b.example",
        "host:b.example",
        "Content-Length: 5",
        "content-length: +5",
        "Content-Length: 99999999999999999999",
        "Transfer-Encoding: chunked",
        "Proxy-Authorization: x",
        "Connection: keep-alive",
        "X: a\rHost: b.example",
        " Host: b.example",
        "X: \u{2028}",
        "X: \0",
        "Accept: */*",
        "Accept: */*",
    ];

    fn head() -> impl Strategy<Value = String> {
        let some = |pieces, most| prop::collection::vec(select(pieces), 0..=most);
        (select(STARTS), select(&TARGETS[..4]), some(TARGETS, 2), some(HEADERS, 3), select(&["\r\n", "\n"][..]))
            .prop_map(|(start, host, rest, headers, end)| {
                let headers: String = headers.iter().map(|header| format!("{header}{end}")).collect();
                format!("{start}{host}{} HTTP/1.1{end}{headers}{end}", rest.concat())
            })
    }

    fn config() -> ProptestConfig {
        let usual = ProptestConfig::default();
        let rng_seed = if usual.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { usual.rng_seed };
        ProptestConfig { rng_seed, failure_persistence: None, ..usual }
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn what_goes_on_is_one_request_for_the_host_that_was_checked(head in head()) {
            if let Some(request) = Request::parse(head.as_bytes()) {
                let sent = request.head(&format!("http://{}", request.target), "");
                prop_assert_eq!(sent.find("\r\n\r\n"), Some(sent.len() - 4));
                prop_assert_eq!(sent.to_lowercase().matches("host:").count(), 1);
                prop_assert_eq!(Request::parse(sent.as_bytes()).map(|again| again.target), Some(request.target));
            }
        }

        #[test]
        fn no_bytes_cause_a_panic(head in head(), at in any::<prop::sample::Index>(), noise in any::<Vec<u8>>()) {
            let mut bytes = head.into_bytes();
            let at = at.index(bytes.len());
            bytes.splice(at..at, noise);
            Request::parse(&bytes).map(|request| request.head("", ""));
        }
    }
}
