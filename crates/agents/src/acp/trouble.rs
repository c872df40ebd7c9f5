//! Telling a vendor's trouble from the run's own fault. The protocol has a code only for a missing login.

use std::sync::LazyLock;

use shiftwork_core::pattern::Regex;
use shiftwork_core::ports::AgentEnd;

use super::message::AUTH_REQUIRED;
use crate::dialect::refusal;

const LIMIT_WORDS: &[&str] = &["usage limit", "session rate limit", "weekly rate limit", "daily quota"];
const LOGIN_WORDS: &[&str] = &[
    "unauthorized",
    "authentication required",
    "authentication failed",
    "not authenticated",
    "not logged in",
    "please log in",
    "please login",
    "please sign in",
    "authorize the application",
    "invalid x-api-key",
    "invalid api key",
    "incorrect api key",
    "api key not valid",
    "api key is missing",
    "credit balance",
    "insufficient balance",
    "exceeded your current quota",
];
const OUTAGE_WORDS: &[&str] = &[
    "rate limit",
    "too many requests",
    "overloaded",
    "service unavailable",
    "internal server error",
    "bad gateway",
    "gateway timeout",
    "cannot connect",
    "could not connect",
    "unable to connect",
    "fetch failed",
];
static STATUS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?:^|http|status|code|error)[ ":=\\]*([45][0-9]{2})(?:[^0-9]|$)"#).unwrap());

/// `None` if it is the run's own fault. `code` is that of a JSON-RPC error, where some agents put the HTTP status.
pub fn classify(code: Option<i64>, message: &str) -> Option<AgentEnd> {
    let lower = message.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let in_code = code.and_then(|code| u64::try_from(code).ok()).filter(|code| (400..600).contains(code));
    let status = in_code.or_else(|| STATUS.captures(&lower)?[1].parse().ok());
    if says(LIMIT_WORDS) {
        Some(AgentEnd::UsageLimit { until: None, detail: message.into() })
    } else if let Some(end) = status.and_then(|status| refusal(status, message)) {
        Some(end)
    } else if code == Some(AUTH_REQUIRED) || says(LOGIN_WORDS) {
        Some(AgentEnd::LoginFailed(message.into()))
    } else {
        says(OUTAGE_WORDS).then(|| AgentEnd::Unavailable(message.into()))
    }
}

/// Whether a program that never opened a session was asking a person to log in.
pub fn asks_for_login(output: &str) -> bool {
    let lower = output.to_lowercase();
    LOGIN_WORDS.iter().any(|word| lower.contains(word))
}
