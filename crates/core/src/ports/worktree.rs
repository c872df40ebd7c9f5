use shiftwork_lease::Oid;

use super::Launch;
use crate::Result;
use crate::change::{Candidate, Obstacle};

/// Where the work on an item stands on the remote.
#[derive(Debug, Clone)]
pub struct RemoteWork {
    pub branch: String,
    pub base_name: String,
    /// The tip of the real base, which alone is trusted to say where submodules and large files come from.
    pub base: Oid,
    /// Where new work begins: that tip, or the one of the pull request that it is built on.
    pub start: Oid,
    pub branch_tip: Option<Oid>,
    /// What Shiftwork pushed to the branch last.
    pub pushed: Option<Oid>,
    pub checkpoint: Option<Oid>,
    /// Nobody has worked on the item since this clone did, so its worktree is at least as new as the remote.
    pub ours: bool,
}

pub enum Moved {
    /// The old commits are saved in this ref.
    Done(String),
    /// Nothing was changed, since these files would conflict.
    WouldConflict(Vec<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct WorkStatus {
    pub head: Oid,
    /// The other side of a merge that is not committed yet.
    pub merging: Option<Oid>,
    /// The files of the work, committed or not.
    pub tree: Oid,
    /// Nothing is uncommitted, and no merge is under way.
    pub clean: bool,
    pub obstacles: Vec<Obstacle>,
    /// What the checkpoint that it was restored from could not carry.
    pub left_out: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Sealing {
    Sealed(Candidate),
    Refused(Vec<Obstacle>),
    /// The work is screened and staged. This commits it, with the user's hooks.
    Staged(Box<Launch>),
}

/// A command of the project's. The files that it creates are not part of the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    /// Its edits to tracked files are not part of the work either.
    Setup,
    /// A check, or a commit's hooks.
    Check,
}

/// How much of the work a checkpoint takes to the remote.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Share {
    Nothing,
    FilesAndCommits,
    /// For a remote that refuses something in an unpushed commit.
    FilesOnly,
}

/// An item's files and its own git repository, locked for as long as this value lives. It runs nothing but git.
///
/// `teardown` is called with the place of files that are about to be removed.
pub trait Worktree: Send + Sync {
    /// Checks that a commit could be signed, if the user signs them.
    fn preflight(&self) -> Result<()>;

    fn exists(&self) -> bool;

    /// How to start a process in it.
    fn place(&self) -> Launch;

    /// Begins, in the background, the part of [`Worktree::enter`] that needs no lease.
    fn expect_entry(&self, _base: &Oid) {}

    /// Brings it to the newest state of the work. Returns where older local work was saved, if any.
    fn enter(&self, remote: &RemoteWork, teardown: &dyn Fn(Launch) -> Result<()>) -> Result<Option<String>>;

    /// Whether it has been made anew, and has not yet been offered the repository's cache.
    fn needs_cache(&self) -> bool;

    /// Whether files are still to be copied in, or the `setup` hook has still to succeed.
    fn needs_setup(&self) -> bool;

    /// Call before `tool` runs. For setup, it copies the private files in.
    fn begin_tool(&self, tool: Tool) -> Result<()>;

    /// Returns the files of the work that the tool changed.
    fn end_tool(&self, passed: bool) -> Result<Vec<String>>;

    /// Makes git work in it again after an agent broke that. Returns where what was in the way has been moved.
    fn repair(&self) -> Result<Option<String>>;

    fn status(&self) -> Result<WorkStatus>;

    /// A line for each submodule of the work that could not be checked out, with the cause.
    fn missing_submodules(&self) -> Vec<String> {
        vec![]
    }

    /// Some of the programs that setup installed, and that have been written since.
    fn edited_dependencies(&self) -> Vec<String> {
        vec![]
    }

    /// Merges `other` in, uncommitted work or not. Conflicts are left in the files. Call it only with no obstacles.
    /// With `from`, that is the merge base, so the result has what the work changed since then on top of `other`.
    fn merge(&self, other: &Oid, from: Option<&Oid>, message: &str) -> Result<()>;

    /// Puts what the work changed since `from` onto `base`, without its commits.
    fn move_onto(&self, base: &Oid, from: &Oid, may_conflict: bool) -> Result<Moved>;

    /// Replaces a tracked file.
    fn put_file(&self, path: &str, bytes: &[u8]) -> Result<()>;

    /// Screens the work, and takes it one step towards a single commit that may be pushed.
    fn seal(&self, message: &str) -> Result<Sealing>;

    /// Saves the work in this clone. Returns a screened commit of it for the remote, unless `remote` is as good.
    /// Its files in Git LFS have been uploaded.
    fn checkpoint(&self, remote: Option<&Oid>, share: Share) -> Result<Option<Oid>>;

    /// Whether the work here was made on top of this checkpoint of the remote's.
    fn is_as_new_as(&self, checkpoint: &Oid) -> bool;

    /// Uploads the files in Git LFS that a sealed commit adds. Call it before the commit is pushed.
    fn upload(&self, _commit: &Oid) -> Result<()> {
        Ok(())
    }

    /// Notes that `head` is on the remote's branch, which supersedes every checkpoint.
    fn published(&self, head: &Oid) -> Result<()>;

    /// Notes that the remote refused the work. The next seal squashes the unpushed commits, which may hold the cause.
    fn refused(&self) -> Result<()>;

    /// Replaces its git folder with one for a person, in which no agent has written.
    fn hand_over(&self) -> Result<()>;

    /// A throwaway worktree at `at`.
    fn scratch(&self, at: &Oid, base_name: &str) -> Result<Box<dyn Scratch>>;

    /// Removes it, unless it holds anything beyond `safe`. That is saved and left in place, and where it was saved
    /// is returned.
    fn remove(&self, safe: &[Oid], teardown: &dyn Fn(Launch) -> Result<()>) -> Result<Option<String>>;
}

/// Removed when dropped.
pub trait Scratch: Sync {
    fn place(&self) -> Launch;

    fn copy_private_files(&self) -> Result<()>;
}
