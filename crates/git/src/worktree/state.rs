//! The work at one moment, and its form as a commit from which any clone can restore it.

use shiftwork_core::Result;
use shiftwork_core::text::one_line;
use shiftwork_lease::Oid;

use crate::branch_mirror::parse_oid;
use crate::{Author, Repo};

const HEAD: &str = "Head: ";
const MERGING: &str = "Merging: ";
const STRAY: &str = "Stray: ";
const LEFT_OUT: &str = "Left-out: ";
const MAX_LEFT_OUT: usize = 100;
pub(super) const STASH: &str = "stash@{}";

#[derive(Debug, Clone, PartialEq)]
pub(super) struct State {
    pub head: Oid,
    pub merging: Option<Oid>,
    /// The files, committed or not.
    pub tree: Oid,
    pub strays: Vec<Stray>,
    /// A line for each thing in the worktree that `tree` lacks or has masked.
    pub left_out: Vec<String>,
}

/// A commit with work that the files lack.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Stray {
    /// That of its branch, or [`STASH`].
    pub name: String,
    pub commit: Oid,
}

impl State {
    pub fn at(repo: &Repo, commit: &Oid) -> Result<Self> {
        Ok(Self { head: commit.clone(), merging: None, tree: repo.tree_of(commit)?, strays: vec![], left_out: vec![] })
    }

    pub fn parents(&self) -> Vec<Oid> {
        [self.head.clone()].into_iter().chain(self.merging.clone()).collect()
    }

    pub fn is_committed(&self, repo: &Repo) -> Result<bool> {
        Ok(self.merging.is_none() && self.tree == repo.tree_of(&self.head)?)
    }

    /// A commit without trailers stands for itself.
    pub fn read(repo: &Repo, checkpoint: &Oid) -> Result<Self> {
        let Some(commit) = repo.read_commits(std::slice::from_ref(checkpoint))?.pop() else {
            return Self::at(repo, checkpoint);
        };
        let message = String::from_utf8_lossy(&commit.message);
        let trailers = |name| message.lines().filter_map(move |line| line.strip_prefix(name));
        let stray = |value: &str| {
            let (commit, name) = value.split_once(' ')?;
            Some(Stray { name: name.into(), commit: parse_oid(commit)? })
        };
        Ok(Self {
            head: trailers(HEAD).find_map(parse_oid).unwrap_or_else(|| checkpoint.clone()),
            merging: trailers(MERGING).find_map(parse_oid),
            tree: commit.tree.clone(),
            strays: trailers(STRAY).filter_map(stray).collect(),
            left_out: trailers(LEFT_OUT).map(String::from).collect(),
        })
    }

    /// `earlier` are checkpoints that it descends from.
    pub fn write(&self, repo: &Repo, title: &str, earlier: &[&Oid]) -> Result<Oid> {
        let mut message = format!("{title}\n\n{HEAD}{}\n", self.head);
        message.extend(self.merging.iter().map(|other| format!("{MERGING}{other}\n")));
        message.extend(self.strays.iter().map(|stray| format!("{STRAY}{} {}\n", stray.commit, stray.name)));
        message.extend(self.left_out.iter().map(|line| format!("{LEFT_OUT}{line}\n")));
        let mut parents = self.parents();
        for parent in earlier.iter().copied().chain(self.strays.iter().map(|stray| &stray.commit)) {
            if !parents.contains(parent) {
                parents.push(parent.clone());
            }
        }
        repo.commit_tree(&self.tree, &parents, &Author::shiftwork(), &message).oid()
    }

    pub fn note_left_out(&mut self, lines: impl IntoIterator<Item = String>) {
        self.left_out.extend(lines.into_iter().map(|line| one_line(&line, 500)));
        self.left_out.sort();
        self.left_out.dedup();
        self.left_out.truncate(MAX_LEFT_OUT);
    }
}
