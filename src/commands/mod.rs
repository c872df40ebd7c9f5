//! One file for each command, or for a few that belong together.

pub mod add;
pub mod automations;
pub mod board;
pub mod completions;
pub mod config;
pub mod demo;
pub mod discovery;
pub mod doctor;
pub mod edit;
pub mod evidence;
pub mod init;
pub mod intake;
pub mod labels;
pub mod lease;
pub mod list;
pub mod log;
pub mod man;
pub mod pause;
pub mod people;
pub mod reference;
pub mod report;
pub mod review;
pub mod run;
pub mod show;
pub mod status;
pub mod why;
pub mod workers;

use std::fmt::Display;

use clap::Args;
use shiftwork_core::Error;
use shiftwork_core::config::{Layer, Span};

/// The option of every command that may start work.
#[derive(Args)]
pub struct Target {
    /// The environment to build for, as named in `deploy.branches`
    #[arg(long, value_name = "ENV")]
    target_env: Option<String>,
}

impl Target {
    fn layers(&self) -> Vec<Layer> {
        argument("target_env", self.target_env.as_ref())
    }
}

/// The option of every command that repairs.
#[derive(Args)]
pub struct Staleness {
    /// How long an in-progress item with no lease may be quiet: 90m, 24h, 2d or 0
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    stale_after: Option<Span>,
}

impl Staleness {
    fn layers(&self) -> Vec<Layer> {
        argument("intake.repair.stale_after", self.stale_after)
    }
}

fn no_such_item(name: impl Display) -> Error {
    Error::not_found(format!("there is no item {name}")).hint("`shiftwork list` shows the queue.")
}

fn argument(key: &str, value: Option<impl ToString>) -> Vec<Layer> {
    Vec::from_iter(value.map(|value| Layer::from_assignment("the command line", key, &value.to_string())))
}
