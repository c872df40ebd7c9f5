//! The table `[sandbox]`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SandboxConfig {
    /// `auto` confines agents, hooks and checks in the best way that this machine has. `off` does not confine them.
    pub mode: SandboxMode,
    /// More files and folders that they can read.
    pub read: Vec<String>,
    /// More files and folders that they can read and write.
    pub write: Vec<String>,
    /// The hosts that they can reach through the proxy, besides the agent's vendor.
    pub hosts: Vec<String>,
    /// The ports of this machine's loopback that they can reach.
    pub ports: Vec<u16>,
    /// `limited` allows only the hosts and ports above. `open` gives them this machine's whole network.
    pub network: Network,
}

impl SandboxConfig {
    /// A wrapper takes the sandbox's place.
    pub fn confines(&self, wrapper: &[String]) -> bool {
        self.mode == SandboxMode::Auto && wrapper.is_empty()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SandboxMode {
    #[default]
    Auto,
    Off,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    #[default]
    Limited,
    Open,
}
