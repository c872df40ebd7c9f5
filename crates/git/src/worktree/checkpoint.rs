//! A worktree's work as a commit, from which any clone can restore it.

use shiftwork_core::Result;
use shiftwork_core::ports::Worktree;
use shiftwork_lease::Oid;

use super::{GitWorktree, Notes};
use crate::Author;

const HEAD_TRAILER: &str = "Head: ";
const MERGING_TRAILER: &str = "Merging: ";

/// A worktree at one moment.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct State {
    pub tree: Oid,
    pub head: Oid,
    pub merging: Option<Oid>,
}

impl GitWorktree {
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
}
