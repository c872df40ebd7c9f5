//! What Jira and Confluence share: a site, its credentials and its accounts.

mod connection;
mod site;
mod user;

pub(crate) use connection::Connection;
pub(crate) use site::{Product, Site};
pub(crate) use user::{User, person};
