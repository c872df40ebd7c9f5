//! The board: the whole fleet in a browser, and the daemon's `/metrics` and `/healthz`.

mod access;
mod actions;
mod highlight;
mod markdown;
mod metrics;
mod pages;
mod reading;
mod routes;
mod state;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;

use shiftwork_core::{Error, Result};

pub use access::AllowedHosts;
pub use state::Board;

use self::access::Access;
use self::actions::Actions;
use crate::context::Context;
use crate::daemon::DaemonStats;

struct Site {
    board: Arc<Board>,
    access: Access,
    actions: Arc<Actions>,
    pages: pages::Pages,
    /// Present when a daemon serves the site.
    stats: Option<Arc<DaemonStats>>,
}

/// Serves on threads of its own until the process ends, and says where. Returns the page's address.
pub fn serve(
    context: &Context,
    (address, hosts): (SocketAddr, AllowedHosts),
    board: Arc<Board>,
    stats: Option<Arc<DaemonStats>>,
) -> Result<String> {
    let listen = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        std::io::Result::Ok((runtime, listener, address))
    };
    let (runtime, listener, address) = listen().map_err(|error| {
        Error::failed(format!("cannot listen on {address}: {error}"))
            .hint("Name a free port with --listen, or port 0 for any.")
    })?;
    let access = Access::new(hosts, address);
    let url = format!("http://{address}/");
    let needed_for = if address.ip().is_loopback() { "act on it" } else { "read it" };
    context.ui.say(&format!("The board is at {url}\nTo {needed_for}, sign in with {url}?token={}", access.token));
    let actions = Arc::new(Actions::new(context)?);
    let site = Arc::new(Site { board: board.clone(), access, actions, pages: pages::Pages::new()?, stats });
    thread::spawn(move || board.read_forever());
    thread::spawn(move || runtime.block_on(async { axum::serve(listener, routes::router(site)).await }));
    Ok(url)
}
