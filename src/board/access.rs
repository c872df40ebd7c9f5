//! Who may read the board, and who may act on it.
//!
//! Acting takes the token, which the browser keeps in storage that belongs to this address and port alone. A cookie
//! goes to every port of a host, so it holds only a second token, which allows reading.

use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderMap, header};
use clap::Args;
use shiftwork_core::text::fingerprint;
use uuid::Uuid;

#[derive(Args)]
pub struct AllowedHosts {
    /// A host name under which the board may be asked for, besides localhost and IP addresses
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

/// The tokens are in this process's memory alone, and end with it.
pub struct Access {
    hosts: AllowedHosts,
    address: SocketAddr,
    pub token: String,
    pub reading_token: String,
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Comparing digests tells nothing of how much of a guess was right.
fn matches(given: Option<&str>, secret: &str) -> bool {
    given.is_some_and(|given| fingerprint([secret, given]) == fingerprint([secret, secret]) && given == secret)
}

impl Access {
    pub fn new(hosts: AllowedHosts, address: SocketAddr) -> Self {
        let token = || Uuid::new_v4().simple().to_string();
        Self { hosts, address, token: token(), reading_token: token() }
    }

    /// A page on another site can point a name of its own at this machine. It cannot do that with an address.
    pub fn allows_host(&self, headers: &HeaderMap) -> bool {
        let Some(host) = text(headers, header::HOST) else { return false };
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        let mut allowed = self.hosts.allow_host.iter().map(String::as_str).chain(["localhost"]);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || allowed.any(|it| it.eq_ignore_ascii_case(name))
    }

    /// Two boards on one host must not share one.
    pub fn cookie_name(&self, what: &str) -> String {
        format!("shiftwork-{}-{what}", self.address.port())
    }

    pub fn is_token(&self, given: &str) -> bool {
        matches(Some(given), &self.token)
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        matches(text(headers, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")), &self.token)
    }

    pub fn is_signed_in(&self, headers: &HeaderMap) -> bool {
        self.has_token(headers) || matches(cookie(headers, &self.cookie_name("read")), &self.reading_token)
    }

    pub fn may_read(&self, headers: &HeaderMap) -> bool {
        self.address.ip().is_loopback() || self.is_signed_in(headers)
    }

    /// A browser adds no such header by itself, and lets no other site send one here.
    pub fn may_act(&self, headers: &HeaderMap) -> bool {
        self.has_token(headers) && text(headers, "sec-fetch-site").is_none_or(|site| site == "same-origin")
    }
}

pub fn cookie<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    let cookies = headers.get_all(header::COOKIE).into_iter().filter_map(|value| value.to_str().ok());
    cookies.flat_map(|value| value.split(';')).find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}
