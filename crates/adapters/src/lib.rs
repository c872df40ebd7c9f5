//! Trackers, forges and agents behind the ports of `shiftwork-core`. They translate, and hold no policy.

pub mod adf;
pub mod agent;
mod atlassian;
mod clock;
pub mod confluence;
pub mod files;
pub mod gitea;
pub mod github;
pub mod http;
mod hub;
pub mod jira;
mod json;
mod lengths;
pub mod linear;
pub mod local_forge;
pub mod notion;
mod pages;
mod prd_text;
pub mod process;
pub mod scheduler;
mod surroundings;
mod threads;

pub use clock::SystemClock;
pub use surroundings::Surroundings;
pub use threads::SystemThreads;
