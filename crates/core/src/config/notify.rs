//! The webhook that gets notices. Its address is a secret, so no key holds it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NotifyConfig {
    /// What is sent to the webhook.
    pub format: WebhookFormat,
    /// A shell command that prints the webhook's address.
    pub url_command: Option<String>,
}

impl NotifyConfig {
    /// Holds the webhook's address, and wins over `url_command`.
    pub const VARIABLE: &str = "SHIFTWORK_WEBHOOK_URL";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WebhookFormat {
    #[default]
    Slack,
    Json,
}
