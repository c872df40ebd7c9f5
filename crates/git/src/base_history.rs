//! Telling which commits a base has had and lost, from the logs of this clone's refs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;

use shiftwork_lease::Oid;

use crate::Repo;
use crate::branch_mirror::parse_oid;
use crate::mirror::MIRRORED_HEADS;

const MAX_MOVES: usize = 500;

impl Repo {
    fn base_log(&self, base: &str) -> PathBuf {
        self.git_dir().join("logs").join(MIRRORED_HEADS).join(base)
    }

    /// Git adds each move of a ref to its log, if the file exists.
    pub(crate) fn log_moves_of(&self, base: &str) {
        let log = self.base_log(base);
        if !log.exists() && self.git_dir().join("logs").is_dir() {
            // Without it, the ledger still tells of what Shiftwork merged itself.
            let _ = log.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create_new(&log).map(drop));
        }
    }

    /// The newest commit of `head` that this clone has seen on the branch `base`, if the base's `tip` now lacks it.
    pub fn dropped_from(&self, base: &str, tip: &Oid, head: &Oid) -> Option<Oid> {
        self.log_moves_of(base);
        let logs = [self.base_log(base), self.git_dir().join("logs/refs/remotes/origin").join(base)];
        let mut seen = BTreeSet::new();
        for log in logs.iter().filter_map(|log| fs::read(log).ok()) {
            for line in String::from_utf8_lossy(&log).lines().rev().take(MAX_MOVES) {
                seen.extend(line.split(' ').take(2).filter_map(parse_oid));
            }
        }
        let request: String = seen.iter().map(|commit| format!("{commit}\n")).chain([format!("^{tip}\n")]).collect();
        let lost = self.git(["rev-list", "--ignore-missing", "--stdin"]).input(request).text().ok()?;
        let lost: Vec<_> = lost.lines().map(Oid::new).filter(|commit| seen.contains(commit)).collect();
        if lost.is_empty() {
            return None;
        }
        // A base that had all of `head` was merged into, and whoever undid that may merge again.
        let shared = self.merge_base(head, &lost.iter().collect::<Vec<_>>());
        shared.filter(|shared| shared != head && !self.is_ancestor(shared, tip))
    }
}
