use std::path::PathBuf;

use shiftwork_lease::{ItemId, Oid};

use super::{Launch, Ran, Watch};
use crate::Result;
use crate::job::Job;

/// This machine's clone.
pub trait Workspace: Send + Sync {
    /// Refuses a base that Shiftwork could lose work in.
    fn preflight(&self, base: &Oid) -> Result<()>;

    fn default_branch(&self) -> Result<String>;

    /// Takes the item's file lock, which is the only way into its worktree. `None` if it is taken.
    fn lock(&self, id: &ItemId) -> Result<Option<Box<dyn Worktree>>>;

    fn lock_is_free(&self, id: &ItemId) -> bool;

    fn worktree_path(&self, id: &ItemId) -> PathBuf;

    /// The items that have a worktree here, bar those kept for a person to look at.
    fn worktrees(&self) -> Vec<ItemId>;

    fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> bool;

    fn pull_template(&self, base: &Oid) -> Result<Option<String>>;

    /// The project's own template for `job`.
    fn prompt_override(&self, job: Job) -> Result<Option<String>>;

    /// Runs a hook in the user's checkout.
    fn run_hook(&self, command: &str, env: Vec<(String, String)>) -> Result<Ran>;

    /// A local cache. Losing it costs time and nothing else.
    fn cached(&self, key: &str) -> Option<String>;

    fn cache(&self, key: &str, value: &str);
}

/// Where the work on an item stands on the remote.
#[derive(Debug, Clone)]
pub struct Entrance {
    pub branch: String,
    pub base: Oid,
    pub branch_tip: Option<Oid>,
    pub checkpoint: Option<Oid>,
    /// Nobody has worked on the item since this clone did, so its worktree is at least as new as the remote.
    pub ours: bool,
}

/// An item's worktree, locked for as long as this value lives.
pub trait Worktree: Send + Sync {
    fn exists(&self) -> bool;

    /// How to start a process in it.
    fn place(&self) -> Launch;

    /// Brings it to the newest state of the work. Returns the ref in which older local work was saved, if any.
    fn enter(&self, entrance: &Entrance, watch: &dyn Watch) -> Result<Option<String>>;

    /// Copies files in and runs the `setup` hook, unless that has succeeded before.
    fn set_up(&self, watch: &dyn Watch) -> Result<Ran>;

    /// Files that the check creates are not part of the work.
    fn check(&self, command: &str, watch: &dyn Watch) -> Result<Ran>;

    /// A commit that holds everything unpublished, or `None` if there is nothing.
    fn checkpoint(&self) -> Result<Option<Oid>>;

    /// Notes that `head` is on the remote's branch, which supersedes every checkpoint.
    fn published(&self, head: &Oid) -> Result<()>;

    fn head(&self) -> Result<Oid>;

    /// Nothing is uncommitted, and no merge is under way.
    fn is_clean(&self) -> Result<bool>;

    /// What a pull request against `base` would show, uncommitted work included.
    fn diff(&self, base: &Oid) -> Result<String>;

    /// Starts a merge and leaves it uncommitted. Returns the files that conflict.
    fn merge(&self, other: &Oid) -> Result<Vec<String>>;

    /// The files that still have conflict markers.
    fn conflicts(&self) -> Result<Vec<String>>;

    /// The folders of the work that are git repositories of their own, whose files no commit can hold.
    fn nested_repositories(&self) -> Result<Vec<String>>;

    /// Replaces a tracked file.
    fn put_file(&self, path: &str, bytes: &[u8]) -> Result<()>;

    /// Commits with the user's hooks and signing. With nothing to commit it succeeds.
    fn commit(&self, message: &str, watch: &dyn Watch) -> Result<Ran>;

    /// A throwaway worktree at `at`.
    fn scratch(&self, at: &Oid) -> Result<Box<dyn Scratch>>;

    /// Removes it and its local branch, unless it holds anything beyond `safe`. That is saved and left in
    /// place, and the ref that holds it is returned.
    fn remove(&self, safe: &[Oid], watch: &dyn Watch) -> Result<Option<String>>;
}

/// Removed when dropped.
pub trait Scratch: Sync {
    fn place(&self) -> Launch;

    /// Copies files in and runs the `setup` hook.
    fn set_up(&self, watch: &dyn Watch) -> Result<Ran>;

    /// Runs `command`, and keeps whatever it started alive until `watch` says stop. It returns sooner only if that fails.
    fn serve(&self, command: &str, watch: &dyn Watch) -> Result<Ran>;
}
