//! Merges and rebases on objects alone, which touch no checkout.

use shiftwork_core::ports::{Replayed, TestMerge};
use shiftwork_core::{Error, Result};
use shiftwork_lease::Oid;

use crate::command::complaint;
use crate::tree::text;
use crate::{Author, Repo};

/// How many commits one pull request can have, where they are merged by a rebase.
pub(crate) const MAX_REBASED: usize = 250;

impl Repo {
    /// The merged tree, and the paths that conflict.
    pub fn merge_trees(&self, ours: &Oid, theirs: &Oid) -> Result<(Oid, Vec<String>)> {
        let merge = self.git(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"]);
        let output = merge.args([ours.as_str(), theirs.as_str()]).output()?;
        let mut fields = output.stdout.split(|byte| *byte == 0).filter(|field| !field.is_empty()).map(text);
        let (Some(code @ (0 | 1)), Some(tree)) = (output.status.code(), fields.next()) else {
            let cause = complaint(&output);
            return Err(Error::failed(format!("cannot merge {} and {}: {cause}", ours.short(), theirs.short())));
        };
        let mut conflicts: Vec<_> = fields.collect();
        // Some conflicts between renamed folders name no file.
        if code == 1 && conflicts.is_empty() {
            conflicts.push(".".into());
        }
        // What a merge driver prints comes first.
        Ok((Oid::new(tree.lines().next_back().unwrap_or_default()), conflicts))
    }

    /// The same from a merge base of the caller's, which `merge-tree` itself takes only from git 2.40.
    pub(crate) fn merge_from(&self, base: &Oid, ours: &Oid, theirs: &Oid) -> Result<(Oid, Vec<String>)> {
        let [ours, theirs] = self.sides_on(base, [ours, theirs])?;
        self.merge_trees(&ours, &theirs)
    }

    /// Commits with the trees of `sides`, whose merge base has the tree of `base`.
    pub(crate) fn sides_on(&self, base: &Oid, [ours, theirs]: [&Oid; 2]) -> Result<[Oid; 2]> {
        let stand_in =
            |commit: &Oid, parents: &[Oid]| self.temporary_commit(&Oid::new(format!("{commit}^{{tree}}")), parents);
        let base = [stand_in(base, &[])?];
        Ok([stand_in(ours, &base)?, stand_in(theirs, &base)?])
    }

    pub(crate) fn test_merge(&self, base: &Oid, head: &Oid) -> Result<TestMerge> {
        let (tree, conflicts) = self.merge_trees(base, head)?;
        if !conflicts.is_empty() {
            return Ok(TestMerge::Conflicts(conflicts));
        }
        let message = format!("Merge {} into {}\n", head.short(), base.short());
        self.undated_commit(&tree, &[base.clone(), head.clone()], &message).map(TestMerge::Clean)
    }

    /// Whether making the change from `fork` to `head` on top of `onto` gives just the files of `result`.
    pub(crate) fn gives(&self, (fork, head): (&Oid, &Oid), onto: &Oid, result: &Oid) -> bool {
        let merged = self.merge_from(fork, onto, head);
        merged.is_ok_and(|(tree, conflicts)| conflicts.is_empty() && self.tree_of(result) == Ok(tree))
    }

    /// What `git rebase` would do: merges, and commits that change nothing there, are left out. `None` on a conflict.
    pub(crate) fn replay(&self, base: &Oid, head: &Oid) -> Result<Option<Vec<Replayed>>> {
        let list = self.git(["rev-list", "--reverse", "--topo-order", "--no-merges", "--right-only", "--cherry-pick"]);
        let commits: Vec<_> = list.args([&format!("{base}...{head}"), "--"]).text()?.lines().map(Oid::new).collect();
        if commits.len() > MAX_REBASED {
            return Ok(None);
        }
        let mut tree = self.tree_of(base)?;
        let mut replayed = vec![];
        for (original, commit) in commits.iter().zip(self.read_commits(&commits)?) {
            let Some(parent) = commit.parents.first() else { return Ok(None) };
            let (next, conflicts) = self.merge_from(parent, &tree, original)?;
            if !conflicts.is_empty() {
                return Ok(None);
            } else if next != tree {
                replayed.push(Replayed { original: original.clone(), tree: next.clone() });
                tree = next;
            }
        }
        Ok(Some(replayed))
    }

    /// The last of the commits of `head`, made again on `base` with their authors and messages. The user commits them,
    /// and signs them if they sign theirs. `None` on a conflict.
    pub fn rebase(&self, base: &Oid, head: &Oid) -> Result<Option<Oid>> {
        let Some(replayed) = self.replay(base, head)? else { return Ok(None) };
        let originals: Vec<_> = replayed.iter().map(|commit| commit.original.clone()).collect();
        let Author { name, email } = self.user().unwrap_or_else(Author::shiftwork);
        let committer = format!("{name} <{email}> {} +0000", jiff::Timestamp::now().as_second());
        let mut tip = base.clone();
        for (Replayed { original, tree }, mut commit) in replayed.into_iter().zip(self.read_commits(&originals)?) {
            if commit.parents == [tip.clone()] {
                tip = original;
                continue;
            }
            commit.tree = tree;
            commit.parents = vec![tip];
            commit.committer = committer.clone().into_bytes();
            tip = self.write_commit(&commit, self.signs())?;
        }
        Ok(Some(tip))
    }
}
