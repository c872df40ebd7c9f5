//! [`Worktree`] on a linked git worktree.

mod checkpoint;
mod contents;
mod lifetime;
mod scratch;
mod scrub;
mod setup;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use shiftwork_core::ports::{Entrance, Launch, Ran, Scratch, Watch, Worktree};
use shiftwork_core::{Error, Result};
use shiftwork_lease::{ItemId, Oid};

use crate::command::complaint;
use crate::lock::FileLock;
use crate::workspace::Shared;
use crate::{Author, Git, Repo};

const NOTES_FILE: &str = "worktree.json";

/// What this clone knows of a worktree beyond what git does.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Notes {
    /// Set once the worktree is whole.
    branch: Option<String>,
    published: Option<Oid>,
    /// The files that had changed before `setup` began. Present until it succeeds.
    before_setup: Option<BTreeSet<String>>,
    set_up: bool,
    /// Copied in or created by `setup`: never part of the work.
    private: BTreeSet<String>,
    /// Changed by `setup` or created by a check: not part of the work while they keep this size and time.
    incidental: BTreeMap<String, String>,
    /// Left in place for a person, after the item was finished.
    kept: bool,
}

impl Notes {
    fn load(repo: &Repo, id: &ItemId) -> Self {
        let bytes = fs::read(repo.item_dir(id).join(NOTES_FILE)).ok();
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }
}

pub(crate) struct GitWorktree {
    shared: Arc<Shared>,
    id: ItemId,
    path: PathBuf,
    tree_lock: PathBuf,
    /// Also keeps a checkpoint from reading the worktree in the middle of one of our own changes.
    notes: Mutex<Notes>,
    /// The commit that it was just checked out at, until anything is run in it or written to it.
    untouched: Mutex<Option<Oid>>,
    _lock: FileLock,
}

impl GitWorktree {
    pub fn new(shared: Arc<Shared>, id: ItemId, lock: FileLock, tree_lock: PathBuf) -> Self {
        let notes = Mutex::new(Notes::load(&shared.repo, &id));
        let path = shared.worktree_dir().join(id.key());
        Self { path, shared, id, tree_lock, notes, untouched: Mutex::default(), _lock: lock }
    }

    pub fn is_in_use(repo: &Repo, id: &ItemId) -> bool {
        let notes = Notes::load(repo, id);
        notes.branch.is_some() && !notes.kept
    }

    fn repo(&self) -> &Repo {
        &self.shared.repo
    }

    /// If the worktree is damaged, git must fail rather than find the user's checkout above it.
    fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        self.untouched.lock().take();
        Git::new(&self.path, args).env("GIT_CEILING_DIRECTORIES", self.shared.worktree_dir())
    }

    fn git_dir(&self) -> Result<PathBuf> {
        self.git(["rev-parse", "--absolute-git-dir"]).text().map(PathBuf::from)
    }

    fn merge_head(&self) -> Option<Oid> {
        self.git(["rev-parse", "-q", "--verify", "MERGE_HEAD"]).oid().ok()
    }

    fn save(&self, notes: &Notes) -> Result<()> {
        let bytes = serde_json::to_vec(notes).map_err(|error| Error::failed(error.to_string()))?;
        Repo::write_file(&self.repo().item_dir(&self.id).join(NOTES_FILE), &bytes)
    }

    fn place_at(&self, dir: PathBuf) -> Launch {
        let text = |path: &std::path::Path| path.to_string_lossy().into_owned();
        let mut place = Launch { lock: Some(self.tree_lock.clone()), ..self.shared.place(dir.clone()) };
        place.env.extend([
            ("SHIFTWORK_ITEM".into(), self.id.to_string()),
            ("SHIFTWORK_WORKTREE".into(), text(&dir)),
            ("GIT_CEILING_DIRECTORIES".into(), text(dir.parent().unwrap_or(&dir))),
        ]);
        if self.repo().user().is_none() {
            place.env.extend(Author::shiftwork().variables().map(|(name, value)| (name.into(), value.into())));
        }
        place
    }

    /// We hold the item's lock and its processes are dead, so a lock file here was left by one that was killed.
    fn clear_stale_locks(&self) -> Result<()> {
        let dir = self.git_dir()?;
        for name in ["index.lock", "HEAD.lock"] {
            let _ = fs::remove_file(dir.join(name));
        }
        Ok(())
    }
}

impl Worktree for GitWorktree {
    fn exists(&self) -> bool {
        self.path.join(".git").is_file() && self.head().is_ok()
    }

    fn place(&self) -> Launch {
        self.untouched.lock().take();
        self.place_at(self.path.clone())
    }

    fn enter(&self, entrance: &Entrance, watch: &dyn Watch) -> Result<Option<String>> {
        self.bring_to(&mut self.notes.lock(), entrance, watch)
    }

    fn set_up(&self, watch: &dyn Watch) -> Result<Ran> {
        self.run_setup(watch)
    }

    fn check(&self, command: &str, watch: &dyn Watch) -> Result<Ran> {
        self.run_check(command, watch)
    }

    fn checkpoint(&self) -> Result<Option<Oid>> {
        self.take_checkpoint(&self.notes.lock())
    }

    fn published(&self, head: &Oid) -> Result<()> {
        let mut notes = self.notes.lock();
        notes.published = Some(head.clone());
        self.save(&notes)?;
        self.set_last_checkpoint(None)
    }

    fn head(&self) -> Result<Oid> {
        let known = self.untouched.lock().clone();
        known.map_or_else(|| self.git(["rev-parse", "--verify", "HEAD"]).oid(), Ok)
    }

    fn is_clean(&self) -> Result<bool> {
        Ok(self.merge_head().is_none() && self.snapshot(&self.notes.lock())? == self.repo().tree_of(&self.head()?)?)
    }

    fn diff(&self, base: &Oid) -> Result<String> {
        let fork =
            self.git(["merge-base", base.as_str(), "HEAD"]).args(self.merge_head().as_ref().map(Oid::as_str)).oid()?;
        let tree = self.snapshot(&self.notes.lock())?;
        self.git(["diff-tree", "-r", "-p", "-M", fork.as_str(), tree.as_str()]).text()
    }

    fn merge(&self, other: &Oid) -> Result<Vec<String>> {
        let notes = self.notes.lock();
        self.undo_incidental_edits(&notes)?;
        let args = ["merge", "--no-commit", "--ff", "--no-autostash", "--no-verify-signatures", other.as_str()];
        let output = self.git(args).by(&Author::shiftwork()).output()?;
        if output.status.success() || self.merge_head().is_some() {
            return self.unmerged();
        }
        Err(Error::failed(format!("cannot merge {} in {}: {}", other.short(), self.path.display(), complaint(&output))))
    }

    fn conflicts(&self) -> Result<Vec<String>> {
        // The search reads every file of the project.
        if self.untouched.lock().is_some() {
            return Ok(vec![]);
        }
        self.unsettled(&self.notes.lock())
    }

    fn nested_repositories(&self) -> Result<Vec<String>> {
        self.nested(&self.notes.lock())
    }

    fn put_file(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.untouched.lock().take();
        Repo::write_file(&self.path.join(path), bytes)
    }

    fn commit(&self, message: &str, watch: &dyn Watch) -> Result<Ran> {
        {
            let notes = self.notes.lock();
            self.clear_stale_locks()?;
            // If the agent has switched to a branch of the user's, the work goes on detached from it.
            let strayed = Repo::branch_of(&self.path) != notes.branch;
            let (original, head) = (self.head()?, self.scrubbed_head(&notes)?);
            if self.repo().tree_of(&original)? != self.repo().tree_of(&head)? {
                self.save_locally(&original)?;
            }
            self.git(["update-ref"]).args(strayed.then_some("--no-deref")).args(["HEAD", head.as_str()]).run()?;
            let tree = self.stage(&notes, None)?;
            if self.merge_head().is_none() && tree == self.repo().tree_of(&self.head()?)? {
                return Ok(Ran::FINE);
            }
        }
        let file = self.git_dir()?.join("SHIFTWORK_MSG");
        Repo::write_file(&file, message.as_bytes())?;
        let launch = Launch {
            argv: ["git", "commit", "--quiet", "--cleanup=whitespace", "--file=-"].map(String::from).into(),
            stdin: Some(file),
            keep_env: self.repo().signs().then(|| "SSH_AUTH_SOCK".into()).into_iter().collect(),
            ..self.place()
        };
        self.shared.run(&launch, watch)
    }

    fn scratch(&self, at: &Oid) -> Result<Box<dyn Scratch>> {
        self.make_scratch(at)
    }

    fn remove(&self, safe: &[Oid], watch: &dyn Watch) -> Result<Option<String>> {
        self.remove_if_safe(&mut self.notes.lock(), safe, watch)
    }
}
