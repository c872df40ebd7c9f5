//! What `init` learns and `doctor` proposes, with a script in the place of the package manager.

use shiftwork_testkit::world::{Machine, World, write_script};

use super::{service, strict};
use crate::world;

fn node_project<'w>(world: &'w World, npm: &str) -> Machine<'w> {
    world.push_files([("package.json", r#"{"scripts":{"test":"x"}}"#), ("package-lock.json", "{}")]);
    write_script(&world.path("bin/npm"), npm);
    strict(world)
}

#[test]
fn init_learns_the_registry_and_leaves_the_ports_of_tests_to_a_person() {
    let world = world();
    let (_registry, registry) = service();
    let (database, tests_port) = service();
    let a = node_project(
        &world,
        &format!("case $1 in test) curl -fsS 127.0.0.1:{tests_port};; *) curl -fsS localhost:{registry};; esac"),
    );
    a.ok(&["init"]).says(&format!("[sandbox]\nports = [{registry}]")).says("`npm test` fails on the base");
    a.sw(&["doctor"]).exits(1).says("`npm ci` passes on the base");
    assert_eq!(database.log().len(), 0);
}

#[test]
fn doctor_proposes_the_registry_that_a_toolchain_uses_and_widens_nothing() {
    let world = world();
    let a = node_project(&world, "test $1 != cache || curl -fsS https://registry.invalid/ms");
    a.write("shiftwork.toml", "checks = ['npm test']\n");
    a.ok(&["doctor"]).says("warn  sandbox").says(r#"sandbox.hosts = ["registry.invalid"]"#);
    assert_eq!(world.read("home/project/shiftwork.toml"), "checks = ['npm test']\n");
}

#[test]
fn doctor_runs_cold_until_that_has_passed() {
    let world = world();
    let a =
        world.set("hooks.setup", "test -e ~/package || { echo download >>$WORLD/ran; touch ~/package; }").machine("a");
    world.ready("T-1");
    a.settle();
    a.ok(&["doctor"]);
    a.ok(&["doctor"]);
    a.ok(&["doctor", "--dry-run"]).says("were not run");
    assert_eq!(world.read("ran"), "download\ndownload\n");
}

#[test]
fn doctor_warns_of_each_setting_that_weakens_the_sandbox() {
    let world = world();
    let a = strict(&world);
    for (key, value, warning) in [
        ("sandbox.mode", "off", "is off, so agents"),
        ("sandbox.network", "open", "the network is open"),
        ("sandbox.read", r#"["~"]"#, "opens all of your home folder"),
        ("sandbox.write", r#"["~/absent"]"#, "does not exist here"),
    ] {
        a.with(key, value).ok(&["doctor"]).says(warning);
    }
}

#[test]
fn every_clone_ignores_the_local_config() {
    let world = world();
    let b = world.machine("b");
    b.write("shiftwork.local.toml", "poll = '1s'\n");
    b.ok(&["status"]);
    assert_eq!(b.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_git_hook_finds_the_program_that_it_names_and_doctor_tries_it() {
    let world = world();
    let a = strict(world.ready("T-1"));
    write_script(&a.dir.join(".venv/bin/linter"), r#"cat "$(dirname "$0")/../lib/rules" ~/rules"#);
    a.write(".venv/lib/rules", "");
    super::put(&world, "home/rules", "");
    write_script(
        &a.dir.join(".git/hooks/pre-commit"),
        &format!("# It's generated.\nLINTER={}/.venv/bin/linter\nexec $LINTER", a.dir.display()),
    );
    a.ok(&["doctor"]).says("warn  git hooks").says(r#"sandbox.read = ["~/rules"]"#);
    a.with("sandbox.read", r#"["~/rules"]"#).ok(&["task-work", "T-1"]).marks("TASK-WORK-COMPLETE");
}

#[test]
fn the_worktrees_virtual_environment_comes_before_the_users_and_cannot_replace_the_agent() {
    let world = world();
    let a = strict(world.ready("T-1"))
        .env("VIRTUAL_ENV", "/nowhere")
        .with("agent.command", r#"["sh", "-c", "pip >work.txt"]"#);
    let setup = "mkdir -p .venv/bin; for name in pip sh; do printf '#!/bin/sh\\necho own %s' $name >.venv/bin/$name; done; chmod +x .venv/bin/*";
    a.with("hooks.setup", setup).ok(&["task-work", "T-1"]);
    assert_eq!(world.file("task/T-1", "work.txt").unwrap(), "own pip\n");
}
