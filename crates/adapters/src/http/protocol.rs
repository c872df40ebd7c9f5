//! What differs between services.

use std::time::Duration;

use jiff::Timestamp;
use url::Url;

use super::{Refusal, Reply};

/// After a refusal for a rate limit that names no time.
pub const USUAL_WAIT: Duration = Duration::from_secs(60);

/// What is left of an allowance that refills.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quota {
    pub limit: u64,
    pub remaining: u64,
    pub reset: Timestamp,
}

pub trait Protocol: Send + Sync {
    /// For messages, such as `GitHub`.
    fn name(&self) -> &'static str;

    /// The setting that says where the service is, for hints.
    fn url_setting(&self) -> &'static str {
        "api_url"
    }

    /// The value of the `Authorization` header.
    fn authorization(&self, token: &str) -> String {
        format!("Bearer {token}")
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("accept", "application/json")]
    }

    /// Whether the reply rejects the token itself.
    fn rejects_token(&self, reply: &Reply) -> bool {
        reply.status == 401
    }

    /// What a 4xx that is no rate limit means, if the service tells more than the status does.
    fn refusal(&self, _reply: &Reply) -> Option<Refusal> {
        None
    }

    /// How long to wait, if the reply is a refusal for a rate limit. Nothing was applied, so even a create is sent again.
    fn limited(&self, reply: &Reply, _now: Timestamp) -> Option<Duration> {
        (reply.status == 429).then(|| reply.retry_after().unwrap_or(USUAL_WAIT))
    }

    /// The allowances that the reply reports. A tenth of each is left for the user's own tools.
    fn quotas(&self, _reply: &Reply) -> Vec<Quota> {
        vec![]
    }

    /// Names the allowance that a request to `url` draws on, where there are several.
    fn allowance(&self, _url: &Url) -> &'static str {
        "all"
    }

    /// The least time between two writes.
    fn write_gap(&self) -> Duration {
        Duration::ZERO
    }
}
