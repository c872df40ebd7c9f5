//! Which pull requests came from which branch. Gitea cannot filter by that, so they are listed once and remembered.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use shiftwork_core::Result;

use crate::gitea::api::entries;
use crate::gitea::repository::Repository;
use crate::gitea::wire::Pull;

#[derive(Default)]
pub struct BranchIndex {
    known: PullsByBranch,
    pub current: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct PullsByBranch {
    /// Every pull request up to this number has been seen.
    through: u64,
    by_branch: BTreeMap<String, BTreeSet<u64>>,
}

impl BranchIndex {
    /// Newest first.
    pub fn numbers(&mut self, code: &Repository, branch: &str) -> Result<Vec<u64>> {
        if !self.current {
            self.catch_up(code)?;
        }
        Ok(self.known.by_branch.get(branch).into_iter().flatten().rev().copied().collect())
    }

    pub fn note(&mut self, pull: &Pull) {
        if let Some(branch) = pull.own_branch() {
            self.known.by_branch.entry(branch.to_owned()).or_default().insert(pull.number);
        }
    }

    fn catch_up(&mut self, code: &Repository) -> Result<()> {
        // By the repository's id, since a new one of the same name starts its numbers again.
        let name = format!("pull requests of repository {}", code.settings()?.id);
        if self.known.through == 0 {
            self.known = code.api.client.recall(&name).unwrap_or_default();
        }
        let through = self.known.through;
        let reaches_known = |page: &[Option<Pull>]| page.iter().flatten().any(|pull| pull.number <= through);
        let newest_first = code.api.pages(&code.get("/pulls").query("state", "all"), entries, reaches_known)?;
        for pull in newest_first.iter().flatten() {
            self.note(pull);
            self.known.through = self.known.through.max(pull.number);
        }
        if self.known.through > through {
            code.api.client.remember(&name, &self.known);
        }
        self.current = true;
        Ok(())
    }
}
