//! Which pull requests came from which branch. Gitea cannot filter by that, so they are listed once and remembered.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use shiftwork_core::Result;

use super::wire::Pull;
use crate::gitea::api::entries;
use crate::gitea::repository::Repository;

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
    /// Newest first. `home` is the id of the repository that has our branches.
    pub fn numbers(&mut self, code: &Repository, home: i64, branch: &str) -> Result<Vec<u64>> {
        if !self.current {
            self.catch_up(code, home)?;
        }
        Ok(self.known.by_branch.get(branch).into_iter().flatten().rev().copied().collect())
    }

    pub fn note(&mut self, pull: &Pull, home: i64) {
        if let Some(branch) = pull.branch_in(home) {
            self.known.by_branch.entry(branch.to_owned()).or_default().insert(pull.number);
        }
    }

    fn catch_up(&mut self, code: &Repository, home: i64) -> Result<()> {
        // By the repository's id, since a new one of the same name starts its numbers again.
        let name = match code.settings()?.id {
            id if id == home => format!("pull requests of repository {id}"),
            id => format!("pull requests of repository {id} from {home}"),
        };
        if self.known.through == 0 {
            self.known = code.api.client.recall(&name).unwrap_or_default();
        }
        let through = self.known.through;
        let reaches_known = |page: &[Option<Pull>]| page.iter().flatten().any(|pull| pull.number <= through);
        let newest_first = code.api.pages(&code.get("/pulls").query("state", "all"), entries, reaches_known)?;
        for pull in newest_first.iter().flatten() {
            self.note(pull, home);
            self.known.through = self.known.through.max(pull.number);
        }
        if self.known.through > through {
            code.api.client.remember(&name, &self.known);
        }
        self.current = true;
        Ok(())
    }
}
