use clap::{Args, CommandFactory};
use clap_complete::Shell;
use serde_json::json;
use shiftwork_core::Result;

use crate::cli::Cli;
use crate::context::Context;
use crate::ui::Output;

#[derive(Args)]
pub struct Completions {
    /// bash, zsh, fish, elvish or powershell
    #[arg(hide_possible_values = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, _: &Context) -> Result<Output> {
        let mut script = vec![];
        clap_complete::generate(self.shell, &mut Cli::command(), "shiftwork", &mut script);
        let script = String::from_utf8_lossy(&script);
        Ok(Output::new(&*script, json!({"shell": self.shell.to_string(), "script": script})))
    }
}
