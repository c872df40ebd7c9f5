//! Agents that speak ACP, with a script in the place of each. `real_agents` has the real ones.

mod bad_input;
mod logins;
mod working;

use serde_json::Value;
use shiftwork_testkit::world::{Machine, World};

const AGENT: &str = include_str!("agent.sh");

/// The machine `a`, with T-1 ready for an agent that differs from `agent.sh` by `behaviour`.
fn speaking<'w>(world: &'w World, behaviour: &str) -> Machine<'w> {
    std::fs::write(world.path("agent.sh"), AGENT).unwrap();
    world.set("agent.kind", "acp").agent(behaviour).ready("T-1").machine("a")
}

/// Each message that the agent has been sent.
fn heard(world: &World) -> Vec<Value> {
    world.read("heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The methods that it has been sent, but for the handshakes.
fn methods(world: &World) -> Vec<String> {
    let methods = heard(world).into_iter().filter_map(|message| message["method"].as_str().map(String::from));
    methods.filter(|method| method != "initialize").collect()
}

fn last_run(world: &World) -> Value {
    world.ledger("T-1", "run_ended").pop().unwrap()
}

fn saved_work(world: &World) -> Option<String> {
    world.file("refs/sdlc/work/T-1", "work.txt")
}
