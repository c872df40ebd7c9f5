//! The adapters against real git, real servers and fakes.

mod files;
mod gitea;
mod github;
mod http;
mod jira;
mod linear;
mod local_forge;
mod streams;
