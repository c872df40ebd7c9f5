//! Making, restoring and removing worktrees without losing what they hold.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use shiftwork_core::ports::{Entrance, Watch, Worktree};
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Oid, refs};

use super::checkpoint::State;
use super::contents::text;
use super::{GitWorktree, Notes};
use crate::Repo;

impl GitWorktree {
    pub(super) fn bring_to(&self, notes: &mut Notes, entrance: &Entrance, watch: &dyn Watch) -> Result<Option<String>> {
        let local = self.last_checkpoint();
        let covers = |remote: &Oid| local.as_ref().is_some_and(|local| self.repo().is_ancestor(remote, local));
        let ours = entrance.ours && entrance.checkpoint.as_ref().is_none_or(covers);
        if ours && notes.branch.as_ref() == Some(&entrance.branch) && self.exists() {
            self.clear_stale_locks()?;
            notes.kept = false;
            return self.save(notes).map(|()| None);
        }
        let mut checkpoint = local.clone().filter(|_| ours).or(entrance.checkpoint.clone());
        if ours && !self.exists() {
            checkpoint = self.salvage(entrance, checkpoint)?;
        }
        let safe: Vec<_> = [Some(entrance.base.clone()), entrance.branch_tip.clone(), checkpoint.clone()]
            .into_iter()
            .flatten()
            .collect();
        let saved = self.save_beyond(notes, &entrance.branch, &safe)?;
        self.tear_down(notes, watch)?;

        let state = checkpoint.as_ref().map(|checkpoint| self.read_checkpoint(checkpoint)).transpose()?;
        let head = state.as_ref().map(|state| &state.head).or(entrance.branch_tip.as_ref()).unwrap_or(&entrance.base);
        let ignore = self.shared.worktree_dir().join(".gitignore");
        if !ignore.exists() {
            Repo::write_file(&ignore, b"*\n")?;
        }
        add(self.repo(), &self.path, head)?;
        // If the user has the branch checked out it is theirs, and the work goes on detached.
        if !self.is_checked_out(&entrance.branch)? {
            let name = refs::head(&entrance.branch);
            self.git(["update-ref", &name, head.as_str()]).run()?;
            self.git(["symbolic-ref", "HEAD", &name]).run()?;
        }
        match &state {
            Some(state) => self.restore(state)?,
            None => *self.untouched.lock() = Some(head.clone()),
        }
        if checkpoint != local {
            self.set_last_checkpoint(checkpoint.as_ref())?;
        }
        *notes =
            Notes { branch: Some(entrance.branch.clone()), published: entrance.branch_tip.clone(), ..Notes::default() };
        self.save(notes).map(|()| saved)
    }

    /// What was uncommitted comes back staged, so that a new file that an ignore rule matches stays part of the work.
    fn restore(&self, state: &State) -> Result<()> {
        self.git(["read-tree", "-u", "--reset", state.tree.as_str()]).run()?;
        let Some(other) = &state.merging else { return Ok(()) };
        Repo::write_file(&self.git_dir()?.join("MERGE_HEAD"), format!("{other}\n").as_bytes())
    }

    pub(super) fn remove_if_safe(&self, notes: &mut Notes, safe: &[Oid], watch: &dyn Watch) -> Result<Option<String>> {
        let branch = notes.branch.clone().unwrap_or_else(|| refs::task_branch(&self.id));
        if let Some(saved) = self.save_beyond(notes, &branch, safe)? {
            notes.kept = true;
            return self.save(notes).map(|()| Some(saved));
        }
        self.tear_down(notes, watch)?;
        self.set_last_checkpoint(None)?;
        if !self.is_checked_out(&branch)? {
            self.repo().exclusively(|| self.repo().git(["update-ref", "-d", &refs::head(&branch)]).run())?;
        }
        Ok(None)
    }

    /// Saves whatever the worktree, its branch or its last checkpoint holds that is not in `safe`.
    fn save_beyond(&self, notes: &Notes, branch: &str, safe: &[Oid]) -> Result<Option<String>> {
        let repo = self.repo();
        let covered = |commit: &Oid| safe.iter().any(|safe| repo.is_ancestor(commit, safe));
        let mut at_risk = vec![];
        let mut branch_tip = repo.resolve(&refs::head(branch));
        if self.exists() {
            let state = self.state(notes)?;
            let checkpointed = |safe: &Oid| self.read_checkpoint(safe).is_ok_and(|known| known == state);
            if !((covered(&state.head) && self.is_committed(&state)?) || safe.iter().any(checkpointed)) {
                at_risk.push(self.write_checkpoint(&state, None)?);
            }
            branch_tip.take_if(|tip| self.head().is_ok_and(|head| head == *tip));
        } else {
            at_risk.extend(self.last_checkpoint().filter(|checkpoint| !covered(checkpoint)));
        }
        at_risk.extend(branch_tip.filter(|tip| !covered(tip)));
        let mut names = at_risk.iter().map(|commit| self.save_locally(commit)).collect::<Result<Vec<_>>>()?;
        // No ref can hold a repository, so its folder is moved.
        for nested in if self.exists() { self.nested(notes)? } else { vec![] } {
            let (from, aside) = (self.path.join(&nested), self.aside().join(&nested));
            fs::create_dir_all(&aside).and_then(|()| fs::rename(from, &aside)).map_err(Error::io(&aside))?;
            names.push(aside.display().to_string());
        }
        Ok((!names.is_empty()).then(|| names.join(" and ")))
    }

    pub(super) fn save_locally(&self, commit: &Oid) -> Result<String> {
        let name = format!("refs/shiftwork/saved/{}/{}", self.id.key(), commit.short());
        self.repo().git(["update-ref", &name, commit.as_str()]).run().map(|()| name)
    }

    fn aside(&self) -> PathBuf {
        self.path.with_file_name(format!(".{}-{}", self.id.key(), Timestamp::now().as_millisecond()))
    }

    /// The worktree is gone. Its branch may have commits that came after `checkpoint`.
    fn salvage(&self, entrance: &Entrance, checkpoint: Option<Oid>) -> Result<Option<Oid>> {
        let Some(head) = self.repo().resolve(&refs::head(&entrance.branch)) else { return Ok(checkpoint) };
        let known = checkpoint.iter().chain(&entrance.branch_tip).chain([&entrance.base]);
        if known.into_iter().any(|known| self.repo().is_ancestor(&head, known)) {
            return Ok(checkpoint);
        }
        self.write_checkpoint(&State { tree: self.repo().tree_of(&head)?, head, merging: None }, checkpoint).map(Some)
    }

    fn tear_down(&self, notes: &mut Notes, watch: &dyn Watch) -> Result<()> {
        let exists = self.exists();
        if let Some(hook) = self.shared.config.hooks.teardown.as_ref().filter(|_| exists) {
            // A hook that fails must not keep a finished item open for ever.
            self.shared.shell(hook, self.place(), watch)?;
        }
        *notes = Notes::default();
        self.save(notes)?;
        if !exists && self.path.exists() && fs::remove_dir(&self.path).is_err() {
            // Git cannot say what is in there, so it is moved and not deleted.
            fs::rename(&self.path, self.aside()).map_err(Error::io(&self.path))?;
        }
        remove(self.repo(), &self.path)
    }

    fn is_checked_out(&self, branch: &str) -> Result<bool> {
        let listing =
            self.repo().exclusively(|| self.repo().git(["worktree", "list", "--porcelain", "-z"]).fields())?;
        Ok(listing.iter().any(|line| text(line) == format!("branch {}", refs::head(branch))))
    }
}

/// Forced twice, to replace what a killed `worktree add` left registered and locked.
pub(super) fn add(repo: &Repo, path: &Path, at: &Oid) -> Result<()> {
    let args = ["worktree", "add", "--quiet", "--force", "--force", "--detach", "--no-checkout", "--"];
    repo.exclusively(|| repo.git(args).args([path.as_os_str(), OsStr::new(at.as_str())]).run())?;
    // The slow part needs no lock.
    crate::Git::new(path, ["reset", "--quiet", "--hard"])
        .env("GIT_CEILING_DIRECTORIES", path.parent().unwrap_or(path))
        .run()
}

pub(super) fn remove(repo: &Repo, path: &Path) -> Result<()> {
    if path.exists() {
        fs::remove_dir_all(path).map_err(Error::io(path))?;
    }
    // This fails if git never knew the path, which is as good.
    repo.exclusively(|| repo.git(["worktree", "remove", "--force", "--force", "--"]).args([path]).output().map(drop))
}
