//! What the ledger keeps of stacks and merges.

use serde::{Deserialize, Serialize};

use crate::evidence::{CheckRun, Evidence};
use crate::{ItemId, Oid, PrNumber};

/// The pull request that another is built on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    pub item: ItemId,
    pub branch: String,
    pub pr: PrNumber,
}

/// A merge, with what allowed it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub pr: PrNumber,
    pub head: Oid,
    pub base: String,
    /// The base's tip.
    pub onto: Oid,
    pub method: String,
    /// The value of `merge.when` that allowed it. `None` if a person ran `review merge`.
    pub rule: Option<String>,
    /// That person, or else the machine.
    pub by: String,
    pub approvers: Vec<String>,
    /// As they went on the merge of `head` and `onto`. `None` if it was forced.
    pub checks: Option<Vec<CheckRun>>,
    /// With no approval: the evidence, as the merging machine gathered it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NotMerged {
    /// Names the pull request's state and the settings. There is one try for each.
    pub key: String,
    pub head: Oid,
    pub reason: String,
    /// The commit of the base together with which its checks fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fails_with: Option<Oid>,
}
