//! Shiftwork through its binary.

mod gitea;
mod guard;
mod jira;
mod linear;
mod queue_scenarios;
mod real_agents;
