//! What the fake Jira and the fake Confluence share.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::server::Request;

pub const EMAIL: &str = "worker@example.com";
pub const TOKEN: &str = "jira-test-token";

/// The `Authorization` header of [`EMAIL`] with this token.
pub fn authorization(token: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{EMAIL}:{token}")))
}

/// As the site itself would get it. `gateway` has three segments.
pub fn without_gateway(request: &Request, gateway: &str) -> Request {
    let Some(path) = request.path.strip_prefix(gateway) else { return request.clone() };
    Request { path: path.into(), segments: request.segments[3..].to_vec(), ..request.clone() }
}

/// In ADF, with one paragraph for each line.
pub fn document(text: &str) -> Value {
    let paragraph = |line| json!({"type": "paragraph", "content": [{"type": "text", "text": line}]});
    let content: Vec<_> = text.lines().filter(|line| !line.is_empty()).map(paragraph).collect();
    json!({"version": 1, "type": "doc", "content": content})
}
