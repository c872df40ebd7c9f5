//! The `shiftwork` binary: commands, output, and the wiring of the engine to its adapters.

mod automation;
mod board;
mod cli;
mod commands;
mod context;
mod daemon;
mod diff;
mod inbox;
mod memory;
mod options;
mod project;
mod settings;
mod ui;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::cli::Cli;
use crate::context::Context;
use crate::ui::Ui;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    if let Some(code) = shiftwork_exec::step_main(&args) {
        return code;
    }
    let wants_json = args.iter().any(|arg| arg == "--json");
    let cli = match options::rewrite_as_flags(Cli::command(), args) {
        Ok(args) => Cli::parse_from(args),
        Err(error) => return Ui::new(wants_json).finish(Err(error)),
    };
    let context = Context::new(cli.global);
    context.ui.finish(cli.command.run(&context))
}
