//! A read-only web page of the whole fleet, and the daemon's `/metrics` and `/healthz`.

mod metrics;
mod pages;
mod snapshot;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::thread;

use clap::Args;
use percent_encoding::percent_decode_str;
use shiftwork_core::{Error, Result};
use tiny_http::{Header, Method, Request, Response, Server};

pub use snapshot::Board;

use crate::daemon::DaemonStats;

const THREADS: usize = 4;
/// The pages have no script, and may load nothing but their own style sheet.
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Args)]
pub struct AllowedHosts {
    /// A host name under which the board may be asked for, besides localhost and IP addresses
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

impl AllowedHosts {
    /// A page on another site can point a name of its own at this machine. It cannot do that with an address.
    fn allow(&self, header: &str) -> bool {
        let name =
            header.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(header, |(name, _)| name);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self
                .allow_host
                .iter()
                .map(String::as_str)
                .chain(["localhost"])
                .any(|allowed| allowed.eq_ignore_ascii_case(name))
    }
}

struct BoardServer {
    board: Arc<Board>,
    hosts: AllowedHosts,
    /// Present when a daemon serves the site.
    stats: Option<Arc<DaemonStats>>,
}

/// Serves on threads of its own until the process ends. Returns the page's address.
pub fn serve(
    address: SocketAddr,
    hosts: AllowedHosts,
    board: Arc<Board>,
    stats: Option<Arc<DaemonStats>>,
) -> Result<String> {
    let server = Server::http(address).map_err(|error| {
        Error::failed(format!("cannot listen on {address}: {error}"))
            .hint("Name a free port with --listen, or port 0 for any.")
    })?;
    let url = format!("http://{}/", server.server_addr());
    let server = Arc::new(server);
    let site = Arc::new(BoardServer { board, hosts, stats });
    for _ in 0..THREADS {
        let server = server.clone();
        let site = site.clone();
        thread::spawn(move || server.incoming_requests().for_each(|request| site.answer(request)));
    }
    Ok(url)
}

impl BoardServer {
    fn answer(&self, request: Request) {
        let (status, kind, body) = self.route(&request);
        let headers = [
            ("Content-Type", &*format!("{kind}; charset=utf-8")),
            ("Content-Security-Policy", POLICY),
            ("X-Content-Type-Options", "nosniff"),
            ("Referrer-Policy", "no-referrer"),
            ("Cache-Control", "no-store"),
        ];
        let headers = headers.into_iter().filter_map(|(name, value)| Header::from_bytes(name, value).ok());
        // A browser that has gone away is nobody's problem.
        let _ =
            request.respond(headers.fold(Response::from_string(body).with_status_code(status), Response::with_header));
    }

    fn route(&self, request: &Request) -> (u16, &'static str, String) {
        let plain = |status, text: &str| (status, "text/plain", format!("{text}\n"));
        let html = |page: Result<String>| {
            page.map_or_else(|error| plain(500, &error.to_string()), |page| (200, "text/html", page))
        };
        let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
        let host = request.headers().iter().find(|header| header.field.equiv("Host"));
        match path {
            _ if !matches!(request.method(), Method::Get | Method::Head) => plain(405, "The board is read-only."),
            // These two hold no one's text, and probes ask for them under any name.
            "/healthz" if self.stats.as_ref().is_none_or(|stats| stats.is_healthy()) => plain(200, "ok"),
            "/healthz" => plain(503, "No tick has ended for too long."),
            "/metrics" => {
                (200, "text/plain; version=0.0.4", metrics::render(&self.board.snapshot(), self.stats.as_deref()))
            }
            _ if !host.is_some_and(|host| self.hosts.allow(host.value.as_str())) => {
                plain(403, "This host name is not allowed. Pass it with --allow-host.")
            }
            "/board.css" => (200, "text/css", include_str!("board.css").into()),
            "/" => html(pages::fleet(&self.board, query == "still")),
            _ => match path
                .strip_prefix("/item/")
                .map(|key| self.board.detail(&percent_decode_str(key).decode_utf8_lossy()))
            {
                Some(Ok(detail)) => html(pages::item(&self.board, &detail, query == "still")),
                Some(Err(error)) => plain(404, &self.board.clean(&error.to_string())),
                None => plain(404, "There is no such page."),
            },
        }
    }
}
