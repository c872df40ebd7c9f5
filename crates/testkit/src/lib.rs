//! Fakes, contract suites and a scenario DSL for Shiftwork's tests. Never shipped.

mod atlassian;
mod bare;
pub mod confluence;
pub mod contract;
pub mod fuzz;
pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod jira;
mod json;
pub mod linear;
pub mod memory;
pub mod model;
pub mod notion;
pub mod server;
pub mod spec;
pub mod uploads;
pub mod world;
