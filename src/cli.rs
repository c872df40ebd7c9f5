//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use shiftwork_core::Result;

use crate::commands::*;
use crate::context::Context;
use crate::ui::Output;

/// Takes work marked ready in a tracker through a coding agent to a merged, closed change.
#[derive(Parser)]
#[command(
    name = "shiftwork",
    version,
    after_help = "New here? Try `shiftwork demo`, then `shiftwork init` in your project."
)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Say what would be done, and write nothing
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// Override a config value, as in `--set limits.jobs=4`
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Show requests and each thing that an agent does
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

macro_rules! commands {
    ($($(#[$meta:meta])* $name:ident($args:ty),)*) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($(#[$meta])* $name($args),)*
        }

        impl Command {
            pub fn run(self, context: &Context) -> Result<Output> {
                match self {
                    $(Self::$name(args) => args.run(context),)*
                }
            }
        }
    };
}

commands! {
    /// Show the whole life cycle in a scratch repository
    Demo(demo::Demo),
    /// Set this repository up
    Init(init::Init),
    /// Check git, the remote, the tracker, the forge and the agent
    Doctor(doctor::Doctor),
    /// Show each config value and where it came from
    Config(config::Config),
    /// File an item
    Add(add::Add),
    /// Show an item's text, and where it stands
    Show(show::Show),
    /// Edit a task file in your editor, and push it
    Edit(edit::Edit),
    /// Answer a blocked item's question
    Answer(people::Answer),
    /// Tell the agent something about an item that is queued, running or in review
    Tell(people::Tell),
    /// Stop the agent and take an item over by hand
    Take(people::Take),
    /// Free an item, with a fresh allowance
    Retry(people::Retry),
    /// Drop an item for good, and close its pull request
    Close(people::Close),
    /// Put a draft in the queue, or an item that was reopened
    Ready(people::Ready),
    /// List the queue, with each item's verdict
    List(list::List),
    /// Show what needs a person, what is running, what comes next and today's spend
    Status(status::Status),
    /// Explain where an item stands, and what would move it
    Why(why::Why),
    /// Show what is known of an item's pushed work: its checks, new tests, flags and review
    Evidence(evidence::Evidence),
    /// Show an item's history, and what its agent did on this machine
    Log(log::Log),
    /// Say what a period's work was worth: merges, cost, rounds and waiting, by agent and model
    Report(report::Report),
    /// Serve the board: an inbox, reviews and the whole fleet, in a browser
    Board(board::Board),
    /// Work the queue: intake, review, close-out and repair
    #[command(visible_alias = "orchestrate")]
    Run(run::Run),
    /// Start no new agent run, and no merge by rule, on any machine
    Pause(pause::Pause),
    /// Lift every pause
    Resume(pause::Resume),
    /// Start the first ready item or PRD of a queue
    Intake(intake::Intake),
    /// Make the first repair that a queue's stuck items call for
    RepairIntake(intake::RepairIntake),
    /// Take one item to a pull request
    TaskWork(workers::TaskWork),
    /// Print what a pull request needs
    PrCheck(workers::PrCheck),
    /// Answer a pull request's feedback, failed checks or conflicts
    PrRespond(workers::PrRespond),
    /// Close an item whose pull request is merged
    TaskCloseOut(workers::TaskCloseOut),
    /// Walk through what waits for you, or review and merge pull requests
    Review(review::Review),
    /// Study the code, and write a PRD from a request
    Research(discovery::Research),
    /// Propose ideas from what the repository shows, and write PRDs for the best
    ProjectIdeation(discovery::ProjectIdeation),
    /// Have an agent use the running product, and file what it finds
    ExploratoryQa(discovery::ExploratoryQa),
    /// Create the labels that GitHub, GitLab or Gitea lacks
    SetupGithub(labels::SetupGithub),
    /// Install the scheduled jobs that work the queues unattended, or update them
    SetupAutomations(automations::Setup),
    /// Remove this project's scheduled jobs
    TearDownAutomations(automations::TearDown),
    /// Show whether each scheduled job is missing, drifted, overdue, failing or well
    AutomationStatus(automations::Status),
    /// Run one scheduled job, and record how it went
    #[command(hide = true)]
    Scheduled(automations::Scheduled),
    /// Read and move leases by hand
    Lease(lease::Lease),
    /// Print a script that completes commands and options in a shell
    Completions(completions::Completions),
    /// Write a man page for each command
    Man(man::Man),
    /// Print the reference of every command as Markdown
    #[command(hide = true)]
    Reference(reference::Reference),
}
