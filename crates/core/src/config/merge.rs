//! The tables `[stack]` and `[merge]`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StackConfig {
    /// How many unmerged pull requests an item may be built on. With 0, it waits until its blockers are merged.
    pub depth: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MergeConfig {
    /// When Shiftwork merges its own pull requests.
    pub when: MergeWhen,
    /// How a pull request is merged.
    pub method: MergeMethod,
    /// Globs of the files and folders that a change may touch and still be merged with no approval.
    pub paths: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MergeWhen {
    #[default]
    Never,
    Approved,
    Proven,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MergeMethod {
    #[default]
    Merge,
    Squash,
    Rebase,
}

impl MergeWhen {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Never => "never",
            Self::Approved => "approved",
            Self::Proven => "proven",
        }
    }
}

impl MergeMethod {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Merge => "merge",
            Self::Squash => "squash",
            Self::Rebase => "rebase",
        }
    }
}
