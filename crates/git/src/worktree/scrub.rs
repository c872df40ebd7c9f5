//! Keeping private files and closing keywords out of the commits that an agent made itself.

use std::collections::HashMap;

use shiftwork_core::ports::Worktree;
use shiftwork_core::text::without_closing_keywords;
use shiftwork_core::{Error, Result};
use shiftwork_lease::Oid;

use super::contents::{nul_separated, text};
use super::{GitWorktree, Notes};
use crate::mirror::MIRRORED_HEADS;

impl GitWorktree {
    /// The commits of `HEAD` that no branch of the remote has, parents first.
    pub(super) fn unpublished(&self, notes: &Notes) -> Result<Vec<Oid>> {
        let list =
            self.git(["rev-list", "--topo-order", "--reverse", "HEAD", "--not", &format!("--glob={MIRRORED_HEADS}")]);
        Ok(list.args(notes.published.as_ref().map(Oid::as_str)).args(["--"]).text()?.lines().map(Oid::new).collect())
    }

    /// `HEAD` as it may be published. A commit that needs no change keeps its hash.
    pub(super) fn scrubbed_head(&self, notes: &Notes) -> Result<Oid> {
        let head = self.head()?;
        let mut replaced: HashMap<String, String> = HashMap::new();
        for commit in self.unpublished(notes)? {
            let original = self.git(["cat-file", "commit", commit.as_str()]).bytes().map(|bytes| text(&bytes))?;
            let (header, message) = original.split_once("\n\n").unwrap_or((&original, ""));
            let mut lines = vec![];
            for line in header.lines() {
                lines.push(match line.split_once(' ') {
                    Some(("tree", tree)) => format!("tree {}", self.without_private_files(notes, tree)?),
                    Some(("parent", parent)) => {
                        format!("parent {}", replaced.get(parent).map_or(parent, String::as_str))
                    }
                    _ => line.to_owned(),
                });
            }
            let reworded = without_closing_keywords(message);
            if lines.join("\n") != header || reworded != message {
                // A signature would no longer hold.
                lines.retain(|line| {
                    ["tree ", "parent ", "author ", "committer "].iter().any(|field| line.starts_with(field))
                });
                let object = format!("{}\n\n{reworded}", lines.join("\n"));
                replaced.insert(
                    commit.to_string(),
                    self.git(["hash-object", "-t", "commit", "-w", "--stdin"]).input(object).text()?,
                );
            }
        }
        Ok(replaced.remove(head.as_str()).map_or(head, Oid::new))
    }

    fn without_private_files(&self, notes: &Notes, tree: &str) -> Result<String> {
        if notes.private.is_empty() {
            return Ok(tree.into());
        }
        let git_dir = self.git_dir()?;
        let scratch = tempfile::tempdir_in(&git_dir).map_err(Error::io(&git_dir))?;
        let git = |args: &[&str]| self.git(args).env("GIT_INDEX_FILE", scratch.path().join("index"));
        git(&["read-tree", tree]).run()?;
        git(&["update-index", "--force-remove", "-z", "--stdin"]).input(nul_separated(&notes.private)).run()?;
        git(&["write-tree"]).text()
    }
}
