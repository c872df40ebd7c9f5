//! The one HTTP layer: credentials, paging, ETags, rate limits, retries and redaction for every vendor.
//!
//! An adapter describes its service with a [`Protocol`], makes a [`Client`], and sends it [`Request`]s.

mod address;
mod client;
mod pace;
mod paging;
mod protocol;
mod refusal;
mod reply;
mod request;
mod store;
mod token;
pub(crate) mod wire;

pub(crate) use address::proxy_for;
pub use address::{api_url, encode, is_loopback};
pub use client::Client;
pub use protocol::{Protocol, Quota, USUAL_WAIT};
pub use refusal::Refusal;
pub use reply::Reply;
pub use request::Request;
pub use token::TokenSource;
pub(crate) use token::run_command;
