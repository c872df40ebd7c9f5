//! Trackers, sources, forges and schedulers behind the ports of `shiftwork-core`. They translate, and hold no policy.

pub mod adf;
mod atlassian;
mod cache;
mod clock;
pub mod confluence;
pub mod files;
pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod http;
mod hub;
pub mod jira;
mod lengths;
pub mod linear;
pub mod local_forge;
mod mention;
pub mod notion;
mod pages;
mod prd_text;
pub mod registry;
pub mod scheduler;
mod setting;
pub mod webhook;

/// The registry: every tracker, source and forge is opened through this list.
const VENDORS: &[registry::Vendor] = &[
    confluence::VENDOR,
    files::VENDOR,
    gitea::VENDOR,
    github::VENDOR,
    gitlab::VENDOR,
    jira::VENDOR,
    linear::VENDOR,
    local_forge::VENDOR,
    notion::VENDOR,
];
