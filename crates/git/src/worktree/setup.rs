//! Running the project's own commands in a worktree, and keeping what they leave out of the work.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use shiftwork_core::ports::{Launch, Ran, Watch, Worktree};
use shiftwork_core::{Error, Result};

use super::GitWorktree;
use crate::workspace::Shared;

impl GitWorktree {
    pub(super) fn run_setup(&self, watch: &dyn Watch) -> Result<Ran> {
        let config = &self.shared.config;
        let before = {
            let mut notes = self.notes.lock();
            if notes.set_up || (config.hooks.setup.is_none() && config.worktree.copy.is_empty()) {
                return Ok(Ran::FINE);
            }
            // An attempt that failed has left files too, so the first list is the one that counts.
            let before = notes
                .before_setup
                .clone()
                .map_or_else(|| Ok::<_, Error>(&self.untracked()? | &self.modified()?), Ok)?;
            notes.before_setup = Some(before.clone());
            self.save(&notes)?;
            self.shared.copy_into(&self.path, &mut notes.private)?;
            self.save(&notes)?;
            before
        };
        let ran = self.shared.run_setup_hook(|| self.place(), watch)?;
        let mut notes = self.notes.lock();
        notes.private.extend(&self.untracked()? - &before);
        notes
            .incidental
            .extend((&self.modified()? - &before).into_iter().map(|path| (path.clone(), self.stamp(&path))));
        (notes.before_setup, notes.set_up) = (None, ran.passed());
        self.save(&notes)?;
        Ok(ran)
    }

    pub(super) fn run_check(&self, command: &str, watch: &dyn Watch) -> Result<Ran> {
        let mut work = self.untracked()?;
        {
            let notes = self.notes.lock();
            work.retain(|path| !self.is_incidental(&notes, path));
        }
        let ran = self.shared.shell(command, self.place(), watch)?;
        let mut notes = self.notes.lock();
        notes.incidental.extend((&self.untracked()? - &work).into_iter().map(|path| (path.clone(), self.stamp(&path))));
        self.save(&notes)?;
        Ok(ran)
    }
}

impl Shared {
    pub(super) fn run_setup_hook(&self, place: impl FnOnce() -> Launch, watch: &dyn Watch) -> Result<Ran> {
        self.config.hooks.setup.as_ref().map_or(Ok(Ran::FINE), |hook| self.shell(hook, place(), watch))
    }

    /// Copies `worktree.copy` into `worktree`, and adds each file to `copied`.
    pub(super) fn copy_into(&self, worktree: &Path, copied: &mut BTreeSet<String>) -> Result<()> {
        self.config.worktree.copy.iter().try_for_each(|path| {
            let relative: PathBuf = Path::new(path).components().filter(|part| part.as_os_str() != ".").collect();
            self.copy(&relative, worktree, copied).map_err(Error::io(&self.repo.root().join(path)))
        })
    }

    /// A file that is missing here is skipped, since not every machine has it. So is one that the branch has.
    fn copy(&self, relative: &Path, worktree: &Path, copied: &mut BTreeSet<String>) -> io::Result<()> {
        let (from, to) = (self.repo.root().join(relative), worktree.join(relative));
        if from.is_dir() && !from.is_symlink() && !worktree.starts_with(&from) {
            return fs::read_dir(&from)?
                .try_for_each(|entry| self.copy(&relative.join(entry?.file_name()), worktree, copied));
        }
        let name = relative.to_string_lossy().into_owned();
        if from.is_file() && (to.symlink_metadata().is_err() || copied.contains(&name)) {
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            copied.insert(name);
            fs::copy(from, to)?;
        }
        Ok(())
    }
}
