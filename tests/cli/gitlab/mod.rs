//! GitLab as tracker, source and forge, through the binary, against the fake.

mod interop_clients;
mod setup;
mod working;

use std::path::PathBuf;
use std::sync::Arc;

use shiftwork_exec::SystemClock;
use shiftwork_testkit::gitlab::{FakeGitLab, PROJECT};
use shiftwork_testkit::world::World;

const READY: &[&str] = &["status:ready"];

/// GitLab is only reachable: nothing says yet that it is the tracker.
fn reachable(world: &World) -> FakeGitLab {
    let gitlab = FakeGitLab::start(&world.remote(), Arc::new(SystemClock));
    world.env("GITLAB_TOKEN", &gitlab.token()).set("review.quiet", "0");
    gitlab
}

pub fn on_gitlab(world: &World) -> FakeGitLab {
    let gitlab = reachable(world);
    gitlab.define_role_labels();
    world
        .set("tracker", "gitlab")
        .set("forge", "gitlab")
        .set("gitlab.url", &gitlab.url())
        .set("gitlab.project", PROJECT);
    gitlab
}

pub fn tool(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SHIFTWORK_GITLAB_BIN").expect("SHIFTWORK_GITLAB_BIN is not set")).join(name)
}
