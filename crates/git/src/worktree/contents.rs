//! What in a worktree is work, and capturing it as a tree.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use shiftwork_core::{Error, Result};
use shiftwork_lease::Oid;

use super::{GitWorktree, Notes};
use crate::Git;

pub(super) fn text(path: &[u8]) -> String {
    String::from_utf8_lossy(path).into_owned()
}

pub(super) fn nul_separated<P: AsRef<[u8]>>(paths: impl IntoIterator<Item = P>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref(), b"\0"].concat()).collect()
}

impl GitWorktree {
    /// What a command prints, where it ends each path with a NUL.
    fn paths<C: FromIterator<String>>(&self, args: &[&str]) -> Result<C> {
        Ok(self.git(args).fields()?.iter().map(|path| text(path)).collect())
    }

    pub(super) fn untracked(&self) -> Result<BTreeSet<String>> {
        self.paths(&["ls-files", "-z", "--others", "--exclude-standard"])
    }

    /// The repositories inside the worktree. Those that `setup` or a check made are not work.
    pub(super) fn nested(&self, notes: &Notes) -> Result<Vec<String>> {
        let staged =
            self.git(["ls-files", "-z", "--stage"]).fields()?.into_iter().filter(|entry| entry.starts_with(b"160000"));
        let staged = staged.filter_map(|entry| Some(format!("{}/", text(&entry).split_once('\t')?.1)));
        let all = self.untracked()?.into_iter().filter(|path| path.ends_with('/')).chain(staged);
        Ok(all.filter(|path| !notes.private.contains(path) && !notes.incidental.contains_key(path)).collect())
    }

    pub(super) fn modified(&self) -> Result<BTreeSet<String>> {
        self.paths(&["ls-files", "-z", "--modified"])
    }

    pub(super) fn stamp(&self, path: &str) -> String {
        let meta = fs::symlink_metadata(self.path.join(path));
        meta.map(|meta| format!("{} {}.{}", meta.len(), meta.mtime(), meta.mtime_nsec())).unwrap_or_default()
    }

    pub(super) fn is_incidental(&self, notes: &Notes, path: &str) -> bool {
        notes.incidental.get(path).is_some_and(|stamp| *stamp == self.stamp(path))
    }

    /// Puts the work into `index`, or into the worktree's own, and returns its tree.
    pub(super) fn stage(&self, notes: &Notes, index: Option<&Path>) -> Result<Oid> {
        let git = |args: &[&str]| index.iter().fold(self.git(args), |git: Git, index| git.env("GIT_INDEX_FILE", index));
        // Deletions first, so that a file can become a folder.
        let mut changed = git(&["ls-files", "-z", "--deleted"]).fields()?;
        changed.extend(git(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"]).fields()?);
        // A path that ends in a slash is a repository of its own.
        changed.retain(|path| {
            !path.ends_with(b"/") && !notes.private.contains(&text(path)) && !self.is_incidental(notes, &text(path))
        });
        if !changed.is_empty() {
            git(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
                .input(nul_separated(changed))
                .run()?;
        }
        if !notes.private.is_empty() {
            git(&["update-index", "--force-remove", "-z", "--stdin"]).input(nul_separated(&notes.private)).run()?;
        }
        git(&["write-tree"]).oid()
    }

    /// The work as a tree. The worktree's own index is not touched: the agent may be using it.
    pub(super) fn snapshot(&self, notes: &Notes) -> Result<Oid> {
        let git_dir = self.git_dir()?;
        let scratch = tempfile::tempdir_in(&git_dir).map_err(Error::io(&git_dir))?;
        let (index, copy) = (git_dir.join("index"), scratch.path().join("index"));
        // The copy keeps its time, by which git knows which entries may have changed unseen.
        let duplicate = || {
            let (mut from, mut to) = (File::open(&index)?, File::create(&copy)?);
            std::io::copy(&mut from, &mut to)?;
            to.set_modified(from.metadata()?.modified()?)
        };
        if index.exists() {
            duplicate().map_err(Error::io(&index))?;
        }
        self.stage(notes, Some(&copy))
    }

    /// `git add` accepts conflict markers, so the index alone does not show whether a merge is settled. Our merges
    /// name the other side by its hash, which no ordinary text does.
    pub(super) fn unsettled(&self, notes: &Notes) -> Result<Vec<String>> {
        let markers =
            if self.merge_head().is_some() { "^(<{7} HEAD|>{7} [0-9a-f]{40,64})" } else { "^>{7} [0-9a-f]{40,64}" };
        let tree = self.snapshot(notes)?;
        let found = self.git(["grep", "-l", "-z", "-I", "-E", markers, tree.as_str()]).output()?.stdout;
        let prefix = format!("{tree}:");
        let marked =
            found.split(|byte| *byte == 0).filter_map(|name| text(name).strip_prefix(&prefix).map(String::from));
        // A file that had such lines before this work began, a test fixture say, is not a conflict.
        let known = self.unpublished(notes)?.first().map_or("HEAD".into(), |first| format!("{first}^"));
        let had_them = |path: &String| self.git(["grep", "-q", "-I", "-E", markers, &known, "--", path]).succeeds();
        Ok(marked.filter(|path| !had_them(path)).collect())
    }

    pub(super) fn unmerged(&self) -> Result<Vec<String>> {
        self.paths(&["diff", "--name-only", "-z", "--diff-filter=U"])
    }

    /// Git refuses to merge over them.
    pub(super) fn undo_incidental_edits(&self, notes: &Notes) -> Result<()> {
        let edited: Vec<_> = self.modified()?.into_iter().filter(|path| self.is_incidental(notes, path)).collect();
        if edited.is_empty() {
            return Ok(());
        }
        self.git(["checkout-index", "--force", "-u", "-z", "--stdin"]).input(nul_separated(edited)).run()
    }
}
