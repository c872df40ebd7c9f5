use clap::{Arg, Args, Command, CommandFactory};
use serde_json::json;
use shiftwork_core::Result;

use crate::cli::Cli;
use crate::context::Context;
use crate::ui::Output;

const INTRODUCTION: &str = "\
# Commands

This page is generated from the binary by a test. Every option may also be spelled `key=value`, as in
`stale_after=12h` or `force=true`. Markers and exit codes are in [workers.md](workers.md).

These options work on every command:
";

#[derive(Args)]
pub struct Reference {}

impl Reference {
    pub fn run(self, _: &Context) -> Result<Output> {
        let mut root = Cli::command().disable_help_subcommand(true);
        root.build();
        let mut page = format!("{INTRODUCTION}\n{}", rows(root.get_arguments().filter(|arg| arg.is_global_set())));
        let global: Vec<_> = root.get_arguments().map(|arg| arg.get_id().clone()).collect();
        root.get_subcommands().for_each(|command| describe(command, "shiftwork", &global, &mut page));
        Ok(Output::new(&page, json!({"markdown": page})))
    }
}

fn describe(command: &Command, parent: &str, global: &[clap::Id], page: &mut String) {
    let name = format!("{parent} {}", command.get_name());
    if command.has_subcommands() {
        return command.get_subcommands().for_each(|inner| describe(inner, &name, global, page));
    } else if command.is_hide_set() {
        return;
    }
    let positionals: String = command.get_positionals().map(|arg| format!(" {arg}")).collect();
    let aliases: String = command.get_visible_aliases().map(|alias| format!(" Also `{alias}`.")).collect();
    page.push_str(&format!("\n## `{name}{positionals}`\n\n{}.{aliases}\n", command.get_about().unwrap_or_default()));
    let rows = rows(command.get_arguments().filter(|arg| !global.contains(arg.get_id()) && arg.get_help().is_some()));
    if !rows.is_empty() {
        page.push_str(&format!("\n{rows}"));
    }
}

fn rows<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    args.map(|arg| format!("- `{arg}`: {}\n", arg.get_help().unwrap_or_default().to_string().replace('<', "\\<")))
        .collect()
}
