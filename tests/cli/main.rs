//! Shiftwork through its binary.

mod acp;
mod automations;
mod backlog;
mod bad_input;
mod batched_pushes;
mod board;
mod colleagues;
mod crashes;
mod daemon;
mod discovery;
mod evidence;
mod fleet;
mod folds;
mod gitea;
mod github;
mod gitlab;
mod growth;
mod guard;
mod guide;
mod images;
mod install;
mod jira;
mod landing;
mod leases;
mod life_cycle;
mod limits;
mod linear;
mod links;
mod lisa;
mod morning;
mod output;
mod pipeline;
mod plugin;
mod prds;
mod promises;
mod queue_scenarios;
mod real_agents;
mod reference;
mod released;
mod repair;
mod repositories;
mod sandbox;
mod stranded;
mod support;
mod vendors;
mod webhook;
mod working;

use shiftwork_testkit::world::{Machine, World};

const ASKS: &str = r#"result '{"status":"blocked","summary":"Stopped.","question":"Which colour?"}'"#;

/// `SHIFTWORK_BINARY` names another build to run the scenario with, such as the last release.
fn world() -> World {
    World::new(std::env::var_os("SHIFTWORK_BINARY").unwrap_or(env!("CARGO_BIN_EXE_shiftwork").into()))
}

/// The machine `a`, which has taken T-1 to pull request 1.
fn in_review(world: &World) -> Machine<'_> {
    let a = world.ready("T-1").machine("a");
    a.ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE: T-1 PR=1");
    a
}
