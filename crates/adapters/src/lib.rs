//! Trackers, sources, forges and schedulers behind the ports of `shiftwork-core`. They translate, and hold no policy.

pub mod adf;
mod atlassian;
mod clock;
pub mod confluence;
pub mod files;
pub mod gitea;
pub mod github;
pub mod http;
mod hub;
pub mod jira;
mod lengths;
pub mod linear;
pub mod local_forge;
pub mod notion;
mod pages;
mod prd_text;
pub mod scheduler;
mod setting;
