use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::Args;
use serde_json::json;
use shiftwork_core::Result;

use crate::board::{self, AllowedHosts};
use crate::context::Context;
use crate::settings::config_files;
use crate::ui::Output;

const GLANCE: Duration = Duration::from_millis(200);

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
        let repo = context.repo()?;
        let mut loaded = config_files(&repo);
        let board = Arc::new(context.project()?.board()?);
        let url = board::serve(context, (self.listen, self.hosts), board.clone(), None)?;
        while !context.shutdown.load(Ordering::Relaxed) {
            std::thread::sleep(GLANCE);
            if std::mem::replace(&mut loaded, config_files(&repo)) != loaded {
                match context.project().and_then(|project| project.engine_with_prds()) {
                    Ok(engine) => board.replace_engine(Arc::new(engine)),
                    Err(error) => context.ui.warn(&format!("the changed config is not used: {error}")),
                }
            }
        }
        Ok(Output::new("", json!({"url": url})))
    }
}
