//! What in a worktree is work, and capturing it as a tree or a checkpoint.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use shiftwork_core::ports::Worktree;
use shiftwork_core::{Error, Result};
use shiftwork_lease::Oid;

use super::{GitWorktree, Notes};
use crate::{Author, Git};

const HEAD_TRAILER: &str = "Head: ";
const MERGING_TRAILER: &str = "Merging: ";

/// A worktree at one moment.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct State {
    pub tree: Oid,
    pub head: Oid,
    pub merging: Option<Oid>,
}

pub(super) fn text(path: &[u8]) -> String {
    String::from_utf8_lossy(path).into_owned()
}

pub(super) fn nul_separated<P: AsRef<[u8]>>(paths: impl IntoIterator<Item = P>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref(), b"\0"].concat()).collect()
}

impl GitWorktree {
    pub(super) fn untracked(&self) -> Result<BTreeSet<String>> {
        Ok(self
            .git(["ls-files", "-z", "--others", "--exclude-standard"])
            .fields()?
            .iter()
            .map(|path| text(path))
            .collect())
    }

    /// Those that `setup` or a check made are not work.
    pub(super) fn nested(&self, notes: &Notes) -> Result<Vec<String>> {
        let staged =
            self.git(["ls-files", "-z", "--stage"]).fields()?.into_iter().filter(|entry| entry.starts_with(b"160000"));
        let staged = staged.filter_map(|entry| Some(format!("{}/", text(&entry).split_once('\t')?.1)));
        let all = self.untracked()?.into_iter().filter(|path| path.ends_with('/')).chain(staged);
        Ok(all.filter(|path| !notes.private.contains(path) && !notes.incidental.contains_key(path)).collect())
    }

    pub(super) fn modified(&self) -> Result<BTreeSet<String>> {
        Ok(self.git(["ls-files", "-z", "--modified"]).fields()?.iter().map(|path| text(path)).collect())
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

    pub(super) fn state(&self, notes: &Notes) -> Result<State> {
        Ok(State { head: self.scrubbed_head(notes)?, tree: self.snapshot(notes)?, merging: self.merge_head() })
    }

    pub(super) fn is_committed(&self, state: &State) -> Result<bool> {
        Ok(state.merging.is_none() && state.tree == self.repo().tree_of(&state.head)?)
    }

    pub(super) fn take_checkpoint(&self, notes: &Notes) -> Result<Option<Oid>> {
        let last = self.last_checkpoint();
        // While `setup` runs, nobody can tell its files from the work.
        if notes.branch.is_none() || notes.before_setup.is_some() || !self.exists() {
            return Ok(last);
        }
        let state = self.state(notes)?;
        let unchanged = match &last {
            Some(last) => self.read_checkpoint(last)? == state,
            None => self.is_committed(&state)? && self.unpublished(notes)?.is_empty(),
        };
        if unchanged {
            return Ok(last);
        }
        let checkpoint = self.write_checkpoint(&state, last)?;
        self.set_last_checkpoint(Some(&checkpoint))?;
        Ok(Some(checkpoint))
    }

    pub(super) fn write_checkpoint(&self, state: &State, previous: Option<Oid>) -> Result<Oid> {
        let mut message = format!("Checkpoint of {}\n\n{HEAD_TRAILER}{}\n", self.id, state.head);
        message.extend(state.merging.iter().map(|other| format!("{MERGING_TRAILER}{other}\n")));
        let parents: Vec<_> =
            [Some(state.head.clone()), state.merging.clone(), previous].into_iter().flatten().collect();
        self.repo().commit_tree(&state.tree, &parents, &Author::shiftwork(), &message).oid()
    }

    /// A commit without trailers stands for itself.
    pub(super) fn read_checkpoint(&self, checkpoint: &Oid) -> Result<State> {
        let message = self.repo().git(["log", "-1", "--format=%T%n%B", checkpoint.as_str(), "--"]).text()?;
        let is_oid = |value: &&str| value.len() >= 40 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
        let trailer = |name| message.lines().find_map(|line| line.strip_prefix(name)).filter(is_oid).map(Oid::new);
        Ok(State {
            tree: Oid::new(message.lines().next().unwrap_or_default()),
            head: trailer(HEAD_TRAILER).unwrap_or_else(|| checkpoint.clone()),
            merging: trailer(MERGING_TRAILER),
        })
    }

    fn checkpoint_ref(&self) -> String {
        format!("refs/shiftwork/checkpoints/{}", self.id.key())
    }

    pub(super) fn last_checkpoint(&self) -> Option<Oid> {
        self.repo().resolve(&self.checkpoint_ref())
    }

    pub(super) fn set_last_checkpoint(&self, to: Option<&Oid>) -> Result<()> {
        match to {
            Some(oid) => self.repo().git(["update-ref", &self.checkpoint_ref(), oid.as_str()]).run(),
            None => self.repo().exclusively(|| self.repo().git(["update-ref", "-d", &self.checkpoint_ref()]).run()),
        }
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
        Ok(self.git(["diff", "--name-only", "-z", "--diff-filter=U"]).fields()?.iter().map(|path| text(path)).collect())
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
