use std::collections::BTreeMap;
use std::path::PathBuf;

use shiftwork_lease::ledger::Landed;
use shiftwork_lease::{ItemId, Oid};

use super::{Launch, Scratch, Worktree};
use crate::Result;
use crate::evidence::{FileChange, Overlay};
use crate::job::Job;

/// A push like that of an item's work.
pub struct TrialPush {
    pub base: Oid,
    /// The trial's branch has a name that starts with this one.
    pub branch: String,
    pub message: String,
    /// It is made even if this clone has passed with the settings that it has now.
    pub again: bool,
}

pub enum TestMerge {
    /// A merge commit that no ref names.
    Clean(Oid),
    Conflicts(Vec<String>),
}

/// A commit, and the tree that it has after a rebase.
pub struct Replayed {
    pub original: Oid,
    pub tree: Oid,
}

/// This machine's clone.
pub trait Workspace: Send + Sync {
    /// Refuses a base that this machine cannot check out whole, or whose files in Git LFS it may not upload.
    fn preflight(&self, base: &Oid) -> Result<()>;

    /// Shows that work can be done here, and that what is pushed can be fetched again.
    fn prove(&self, trial: &TrialPush) -> Result<()>;

    fn default_branch(&self) -> Result<String>;

    /// Takes the item's file lock, which is the only way into its worktree. `None` if it is taken.
    fn lock(&self, id: &ItemId) -> Result<Option<Box<dyn Worktree>>>;

    fn lock_is_free(&self, id: &ItemId) -> bool;

    fn worktree_path(&self, id: &ItemId) -> PathBuf;

    /// The items that have a worktree here, also a throwaway one, bar those kept for a person to look at.
    fn worktrees(&self) -> Vec<ItemId>;

    fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> bool;

    /// The newest commit that both have.
    fn merge_base(&self, one: &Oid, other: &Oid) -> Option<Oid>;

    /// A commit of `head` that this clone has seen on the branch `base`, and that the base's `tip` lacks.
    fn dropped_from(&self, base: &str, tip: &Oid, head: &Oid) -> Option<Oid>;

    fn changed_paths(&self, from: &Oid, to: &Oid) -> Result<Vec<String>>;

    fn diff(&self, from: &Oid, to: &Oid) -> Result<String>;

    /// Every path that differs. Only those that have a `rank` are read, the lowest first, up to a limit.
    fn file_changes(&self, from: &Oid, to: &Oid, rank: &dyn Fn(&str) -> Option<u8>) -> Result<Vec<FileChange>>;

    /// `None` also for a file that is too large.
    fn text_at(&self, commit: &Oid, path: &str) -> Result<Option<String>>;

    /// A commit that no ref names: `under`, with `overlays` at some of the paths in which it differs from `other`.
    fn overlay(&self, under: &Oid, other: &Oid, overlays: &[(String, Overlay)]) -> Result<Oid>;

    /// The messages of the newest commits that only `theirs` has, and that change any of `paths`.
    fn commits_touching(&self, ours: &Oid, theirs: &Oid, paths: &[String]) -> Result<String>;

    /// Whether making `change`, from one commit to another, on top of `onto` gives just the files of `result`.
    fn gives(&self, change: (&Oid, &Oid), onto: &Oid, result: &Oid) -> bool;

    fn test_merge(&self, base: &Oid, head: &Oid) -> Result<TestMerge>;

    /// The commits that a rebase of `head` onto `base` would make. `None` if it would conflict.
    fn replay(&self, base: &Oid, head: &Oid) -> Result<Option<Vec<Replayed>>>;

    /// The commit that the base was at before `merge` brought in the branch whose tip was `head`, by any method.
    fn before_merge(&self, merge: &Oid, head: &Oid) -> Option<Oid>;

    /// The object that `commit` has at each of `paths`.
    fn objects_at(&self, commit: &Oid, paths: &[String]) -> Result<BTreeMap<String, Option<Oid>>>;

    /// Whether `change` has come to the branch at `tip`, by a merge, a squash or a cherry-pick. `source` is the tip of
    /// the branch that it landed on.
    fn has_change(&self, change: &Landed, source: &Oid, tip: &Oid) -> Result<bool>;

    /// For each of `changes`, the commit that took it out of the branch at `tip`, unless it is back.
    fn reverts(&self, changes: &[&Landed], tip: &Oid) -> Result<Vec<Option<Oid>>>;

    /// Whether the newest commit of `tip` that changes `path` says that it is a revert.
    fn is_last_changed_by_revert(&self, path: &str, tip: &Oid) -> Result<bool>;

    fn pull_template(&self, base: &Oid) -> Result<Option<String>>;

    /// The project's own template for `job`.
    fn prompt_override(&self, job: Job) -> Result<Option<String>>;

    /// Takes the lock on the repository's cache. `None` if it is taken.
    fn lock_base(&self) -> Result<Option<Box<dyn BaseLock>>>;

    /// How to start a process in the user's checkout, with no sandbox.
    fn place(&self) -> Launch;

    /// A local cache. Losing it costs time and nothing else.
    fn cached(&self, key: &str) -> Option<String>;

    fn cache(&self, key: &str, value: &str);
}

/// The only way to the repository's cache: the home folder and the build output that runs on the base leave behind.
pub trait BaseLock {
    /// A throwaway worktree at `at`, whose processes write the cache itself. With `cold`, the cache is emptied first.
    fn check_out(&self, at: &Oid, base_name: &str, cold: bool) -> Result<Box<dyn Scratch>>;

    fn has_cache(&self) -> bool;

    /// Gives a new worktree its own copy of the cache.
    fn copy_cache_to(&self, place: &Launch) -> Result<()>;
}
