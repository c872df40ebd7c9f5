use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::Args;
use serde_json::json;
use shiftwork_core::Result;

use crate::board::{self, AllowedHosts};
use crate::context::Context;
use crate::ui::Output;

#[derive(Args)]
pub struct Board {
    /// The address and port to serve on. Port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7420")]
    listen: SocketAddr,
    #[command(flatten)]
    hosts: AllowedHosts,
}

impl Board {
    pub fn run(self, context: &Context) -> Result<Output> {
        context.handle_stop_signals()?;
        let url = board::serve(self.listen, self.hosts, Arc::new(context.project()?.board()?), None)?;
        announce(context, self.listen, &url);
        while !context.shutdown.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(Output::new("", json!({"url": url})))
    }
}

pub fn announce(context: &Context, address: SocketAddr, url: &str) {
    if !address.ip().is_loopback() {
        context.ui.warn("the board has no login: whoever can reach this address can read titles, ledgers and logs");
    }
    context.ui.say(&format!("The board is at {url}"));
}
