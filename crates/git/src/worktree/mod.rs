//! [`Worktree`] on a folder with a git repository of its own.
//!
//! The files are the work. Shiftwork reads them, merges and screens in the user's clone, and only shows the result in
//! the item's repository, which it treats as the agent's.

mod base;
mod capture;
mod checkout;
mod checkpoint;
mod confinement;
mod context;
mod copies;
mod encrypted;
mod folder;
mod hooks;
mod ignored;
mod inspect;
mod installed;
mod large_files;
mod lifetime;
mod linked;
mod merge;
mod notes;
mod preflight;
mod private;
mod repository;
mod rewritten;
pub(crate) mod scratch;
mod seal;
mod settings;
mod state;
mod submodules;
mod tools;

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::{Mutex, MutexGuard};
use shiftwork_core::Result;
use shiftwork_core::ports::{Launch, Moved, RemoteWork, Scratch, Sealing, Share, Tool, WorkStatus, Worktree};
use shiftwork_lease::{ItemId, Oid};

pub(crate) use base::Base;
use capture::{Capture, Junk};
use checkout::Files;
use context::ItemContext;
use notes::{Notes, Stamp};
pub(crate) use preflight::preflight;
pub(crate) use repository::owner_of;
pub(crate) use settings::setting;
use state::State;

use crate::Repo;
use crate::branch_mirror::BranchMirror;
use crate::lock::FileLock;
use crate::remove_path;
use crate::tree::{Edit, File};
use crate::workspace::Shared;

pub(crate) struct GitWorktree {
    cx: ItemContext,
    /// Also keeps a checkpoint from reading the worktree in the middle of one of our own changes.
    known: Mutex<Known>,
    /// Fills the mirror while the lease is being taken, and gives the last checkpoint here.
    mirroring: Mutex<Option<JoinHandle<Option<Oid>>>>,
    _lock: FileLock,
}

impl Drop for GitWorktree {
    fn drop(&mut self) {
        self.finish_mirroring();
    }
}

struct Known {
    notes: Notes,
    /// Whatever a crash cut short has been finished.
    is_recovered: bool,
    /// How the worktree is, until something is started in it.
    current: Option<Capture>,
    /// How it was before the tool that is running.
    before_tool: Option<Capture>,
}

impl GitWorktree {
    pub fn new(shared: Arc<Shared>, id: ItemId, lock: FileLock, tree_lock: PathBuf) -> Self {
        let cx = ItemContext::new(shared, id, tree_lock);
        let known = Known { notes: Notes::load(&cx.item_dir), is_recovered: false, current: None, before_tool: None };
        Self { cx, known: Mutex::new(known), mirroring: Mutex::default(), _lock: lock }
    }

    pub fn is_in_use(repo: &Repo, id: &ItemId) -> bool {
        let notes = Notes::load(&repo.item_dir(id));
        notes.branch.is_some() && !notes.kept
    }

    /// Whether it was begun, and found that no work on the item has been saved here.
    fn finish_mirroring(&self) -> bool {
        self.mirroring.lock().take().is_some_and(|thread| matches!(thread.join(), Ok(None)))
    }

    fn recovered(&self) -> Result<MutexGuard<'_, Known>> {
        let mut known = self.known.lock();
        if !known.is_recovered {
            recover(&self.cx, &mut known.notes)?;
            known.is_recovered = true;
        }
        Ok(known)
    }

    /// Applies `change` to the worktree as it is. If that fails, nothing is assumed of the worktree afterwards.
    fn change<T>(&self, change: impl FnOnce(&mut Notes, Capture) -> Result<(T, Option<Capture>)>) -> Result<T> {
        let mut known = self.recovered()?;
        let now = match known.current.take() {
            Some(now) => now,
            None => capture::capture(&self.cx, &known.notes, Junk::LeftOut)?,
        };
        known.is_recovered = false;
        let (result, after) = change(&mut known.notes, now)?;
        known.is_recovered = true;
        known.current = after;
        Ok(result)
    }
}

fn recover(cx: &ItemContext, notes: &mut Notes) -> Result<()> {
    remove_path(&cx.folder.index.with_extension("lock"))?;
    if notes.branch.is_none() || !cx.has_files() {
        return Ok(());
    }
    let Some(position) = &notes.position else { return linked::carry_over(cx, notes) };
    cx.confine_filters(&cx.site(), &position.base)?;
    if let Some(checkpoint) = notes.checking_out.clone() {
        checkout::restore(cx, notes, &State::read(cx.repo(), &checkpoint)?, Files::Unknown)?;
    }
    tools::end_after_crash(cx, notes)
}

impl Worktree for GitWorktree {
    fn preflight(&self) -> Result<()> {
        if self.cx.user()?.signs() {
            self.cx.repo().probe_signing()?;
        }
        // A server can run out of room, or a login can end, long after the base was accepted.
        let accepted = self.cx.shared.accepted.lock().clone();
        if let Some(base) = accepted
            && self.cx.shared.layout(&base)?.uses_lfs()
        {
            large_files::probe_upload(&self.cx, &base)?;
        }
        Ok(())
    }

    fn exists(&self) -> bool {
        self.known.lock().notes.branch.is_some() && self.cx.has_files()
    }

    fn place(&self) -> Launch {
        self.known.lock().current = None;
        self.cx.place()
    }

    fn expect_entry(&self, base: &Oid) {
        self.finish_mirroring();
        let shared = self.cx.shared.clone();
        let base = base.clone();
        let last = checkpoint::ref_name(&self.cx);
        *self.mirroring.lock() = Some(thread::spawn(move || {
            // Each is asked for again when it is needed, which reports any fault.
            let _ = BranchMirror::of(&shared.repo).update(&*shared.store, &base);
            let _ = shared.repo.tree_of(&base);
            let _ = shared.pull_template(&base);
            shared.repo.resolve(&last)
        }));
    }

    fn enter(&self, remote: &RemoteWork, teardown: &dyn Fn(Launch) -> Result<()>) -> Result<Option<String>> {
        // Only a worktree's files can have been saved since.
        let has_no_checkpoint = self.finish_mirroring() && !self.cx.has_files();
        self.cx.mirror().update(&*self.cx.shared.store, &remote.base)?;
        self.cx.repo().log_moves_of(&remote.base_name);
        submodules::refresh(&self.cx, &remote.base)?;
        let mut known = self.recovered()?;
        known.current = None;
        let earlier = known.notes.saved_in.take();
        let last = if has_no_checkpoint { None } else { checkpoint::last(&self.cx) };
        let (current, saved) = lifetime::enter(&self.cx, &mut known.notes, remote, last, teardown)?;
        known.current = current;
        encrypted::remember(&self.cx, &mut known.notes)?;
        Ok(lifetime::joined(earlier.into_iter().chain(saved).collect()))
    }

    fn needs_cache(&self) -> bool {
        self.cx.sandbox_dir.join(confinement::MADE).exists() && !self.known.lock().notes.set_up
    }

    fn edited_dependencies(&self) -> Vec<String> {
        installed::edited(&self.cx, &self.known.lock().notes)
    }

    fn needs_setup(&self) -> bool {
        let config = &self.cx.shared.config;
        // It was set up with no sandbox, and what that put in the user's home cannot be reached.
        let lacks_home = self.cx.shared.confines() && config.hooks.setup.is_some() && !self.cx.site().home().exists();
        let has_copies =
            || !config.worktree.copy.is_empty() || !self.cx.untracked_hooks().unwrap_or_default().is_empty();
        lacks_home || (!self.known.lock().notes.set_up && (config.hooks.setup.is_some() || has_copies()))
    }

    fn begin_tool(&self, tool: Tool) -> Result<()> {
        let before = self.change(|_, now| Ok((now, None)))?;
        let mut known = self.known.lock();
        known.before_tool = Some(before);
        tools::begin(&self.cx, &mut known.notes, tool)
    }

    fn end_tool(&self, passed: bool) -> Result<Vec<String>> {
        let mut known = self.known.lock();
        let edited = tools::end(&self.cx, &mut known.notes, passed)?;
        if self.cx.shared.confines() && self.cx.git_dir.is_dir() && self.cx.folder.path.join(".git").is_file() {
            lifetime::undo_planted(&self.cx, &mut known.notes)?;
        }
        let Known { notes, before_tool: Some(before), .. } = &mut *known else { return Ok(edited) };
        if !passed {
            tools::delete_incidental(&self.cx, notes, &before.files)?;
        }
        let git = inspect::AgentGit::read(&self.cx.git_dir);
        let is_same =
            |before: &Capture| edited.is_empty() && git.head == before.git.head && git.stashes == before.git.stashes;
        // A tool may have run git in a submodule, which only another capture shows.
        let has_submodules = !notes.submodules.is_empty();
        known.current = known.before_tool.take().filter(|before| is_same(before) && !has_submodules);
        Ok(edited)
    }

    fn repair(&self) -> Result<Option<String>> {
        let mut known = self.recovered()?;
        known.current = None;
        lifetime::repair(&self.cx, &mut known.notes)
    }

    fn status(&self) -> Result<WorkStatus> {
        self.change(|notes, now| {
            let State { head, merging, tree, .. } = now.state.clone();
            let clean = now.state.is_committed(self.cx.repo())?;
            let obstacles = now.obstacles.clone();
            Ok((WorkStatus { head, merging, tree, clean, obstacles, left_out: notes.left_out.clone() }, Some(now)))
        })
    }

    fn missing_submodules(&self) -> Vec<String> {
        submodules::missing(&self.known.lock().notes.submodules)
    }

    fn merge(&self, other: &Oid, from: Option<&Oid>, message: &str) -> Result<()> {
        self.change(|notes, now| {
            self.catch_up_with_remote(notes)?;
            let merged = merge::merge(&self.cx, notes, &now, (other, from), message)?;
            Ok(((), now.held_back.is_empty().then_some(merged)))
        })
    }

    fn move_onto(&self, base: &Oid, from: &Oid, may_conflict: bool) -> Result<Moved> {
        self.change(|notes, now| {
            self.catch_up_with_remote(notes)?;
            Ok((merge::move_onto(&self.cx, notes, &now, base, from, may_conflict)?, None))
        })
    }

    fn put_file(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.change(|notes, now| {
            let repo = self.cx.repo();
            let mode = repo.list_files(&now.state.tree, &[path])?.pop().map_or("100644".into(), |entry| entry.mode);
            let edit = Edit::Put(File { mode, blob: repo.write_blob(bytes)? });
            let state = State { tree: repo.edit_tree(&now.state.tree, &[(path.into(), edit)])?, ..now.state.clone() };
            Ok(((), Some(checkout::checkout(&self.cx, notes, &state, Files::From(&now), &[])?)))
        })
    }

    fn seal(&self, message: &str) -> Result<Sealing> {
        self.change(|notes, mut now| {
            if now.has_stale_submodules && now.obstacles.is_empty() {
                checkout::checkout(&self.cx, notes, &now.state, Files::From(&now), &[])?;
                now = capture::capture(&self.cx, notes, Junk::LeftOut)?;
            }
            let (sealing, after) = seal::seal(&self.cx, notes, now, message)?;
            if let Sealing::Sealed(candidate) = &sealing {
                tools::delete_incidental(&self.cx, notes, &candidate.tree)?;
            }
            Ok((sealing, Some(after)))
        })
    }

    fn checkpoint(&self, remote: Option<&Oid>, share: Share) -> Result<Option<Oid>> {
        let known = self.recovered()?;
        if !self.cx.exists(&known.notes) {
            return Ok(None);
        }
        // While a tool runs, nobody can tell its files from the work.
        let state = match known.before_tool.as_ref().or(known.current.as_ref()) {
            Some(known) => known.state.clone(),
            None => capture::capture(&self.cx, &known.notes, Junk::LeftOut)?.state,
        };
        let shared = checkpoint::take(&self.cx, &known.notes, &state, remote, share)?;
        let notes = known.notes.clone();
        drop(known);
        shared.iter().try_for_each(|commit| large_files::upload(&self.cx, &notes, commit, remote))?;
        Ok(shared)
    }

    fn is_as_new_as(&self, checkpoint: &Oid) -> bool {
        checkpoint::covers(&self.cx, checkpoint::last(&self.cx).as_ref(), checkpoint)
    }

    fn upload(&self, commit: &Oid) -> Result<()> {
        let notes = self.known.lock().notes.clone();
        large_files::upload(&self.cx, &notes, commit, None)
    }

    fn published(&self, head: &Oid) -> Result<()> {
        let mut known = self.recovered()?;
        let notes = &mut known.notes;
        notes.published = Some(head.clone());
        if let Some(position) = &mut notes.position {
            position.anchor = head.clone();
            position.pushed = Some(head.clone());
        }
        notes.once_private.clear();
        notes.was_refused = false;
        notes.one_side_kept.clear();
        notes.submodule_edits.clear();
        // Reviewers have been told of these edits.
        for path in std::mem::take(&mut notes.unstaged).into_keys().filter(|path| notes.copies.contains(path)) {
            notes.by_setup.insert(path.clone(), Stamp::of(&self.cx.folder.path.join(path)));
        }
        notes.save(&self.cx.item_dir)?;
        checkpoint::set_last(&self.cx, None)
    }

    fn refused(&self) -> Result<()> {
        let mut known = self.recovered()?;
        known.notes.was_refused = true;
        known.notes.save(&self.cx.item_dir)
    }

    fn hand_over(&self) -> Result<()> {
        self.change(|notes, now| Ok((lifetime::hand_over(&self.cx, notes, &now)?, None)))
    }

    fn scratch(&self, at: &Oid, base_name: &str) -> Result<Box<dyn Scratch>> {
        Ok(Box::new(scratch::create(&self.cx, at, base_name, None)?))
    }

    fn remove(&self, safe: &[Oid], teardown: &dyn Fn(Launch) -> Result<()>) -> Result<Option<String>> {
        let mut known = self.recovered()?;
        known.current = None;
        let kept = lifetime::remove_if_safe(&self.cx, &mut known.notes, safe, teardown)?;
        // It holds no work, and the next sweep tries again.
        let _ = scratch::remove_leftover(&self.cx);
        Ok(kept)
    }
}

impl GitWorktree {
    /// Before a commit that the remote has gained since the entry comes into the work.
    fn catch_up_with_remote(&self, notes: &mut Notes) -> Result<()> {
        let store = &self.cx.shared.store;
        if let Some(position) = &mut notes.position {
            position.base = store.branch(&position.base_name).unwrap_or_else(|| position.base.clone());
            self.cx.mirror().update(&**store, &position.base)?;
        }
        Ok(())
    }
}
