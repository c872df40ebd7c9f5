//! The adapters against real git, real servers and fakes.

mod adf;
mod confluence;
mod files;
mod fuzz;
mod gitea;
mod github;
mod http;
mod jira;
mod linear;
mod local_forge;
mod notion;
mod pages;
mod scheduler;
