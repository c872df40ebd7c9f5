use std::fs;
use std::path::PathBuf;

use clap::{Args, CommandFactory};
use serde_json::json;
use shiftwork_core::{Error, Result};

use crate::cli::Cli;
use crate::context::Context;
use crate::ui::Output;

#[derive(Args)]
pub struct Man {
    /// The folder to write them to, such as ~/.local/share/man/man1
    folder: PathBuf,
}

impl Man {
    pub fn run(self, context: &Context) -> Result<Output> {
        let dir = context.dir.join(self.folder);
        if !context.dry_run {
            fs::create_dir_all(&dir)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
                .map_err(Error::io(&dir))?;
        }
        let text = format!("{} the man pages to {}.", context.did("Wrote", "write"), dir.display());
        Ok(Output::new(&text, json!({"dir": dir, "dry_run": context.dry_run})))
    }
}
