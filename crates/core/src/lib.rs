//! Shiftwork's vocabulary and policy: items, roles, config, the ports, and the pure rules.

pub mod automation;
pub mod change;
pub mod config;
pub mod ecosystems;
mod error;
pub mod evidence;
pub mod filing;
pub mod input;
pub mod item;
pub mod job;
pub mod json;
mod marker;
pub mod pattern;
pub mod plan;
pub mod ports;
pub mod prd;
pub mod prompt;
pub mod pull;
pub mod queue;
pub mod remote;
pub mod report;
pub mod role;
pub mod rules;
pub mod sandbox;
pub mod secrets;
pub mod setup;
pub mod summary;
pub mod text;
mod trust;
pub mod wording;
pub mod written_blockers;

pub use config::Config;
pub use error::{Error, ErrorKind, Result};
pub use marker::Marker;
