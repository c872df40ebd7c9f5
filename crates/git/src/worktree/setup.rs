//! Running the project's own commands in a worktree, and keeping what they leave out of the work.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use shiftwork_core::ports::{Ran, Watch, Worktree};
use shiftwork_core::{Error, Result};

use super::{GitWorktree, Notes};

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
            for path in &config.worktree.copy {
                let relative: PathBuf = Path::new(path).components().filter(|part| part.as_os_str() != ".").collect();
                self.copy_in(&relative, &mut notes).map_err(Error::io(&self.repo().root().join(path)))?;
            }
            self.save(&notes)?;
            before
        };
        let ran =
            config.hooks.setup.as_ref().map_or(Ok(Ran::FINE), |hook| self.shared.shell(hook, self.place(), watch))?;
        let mut notes = self.notes.lock();
        notes.private.extend(&self.untracked()? - &before);
        notes
            .incidental
            .extend((&self.modified()? - &before).into_iter().map(|path| (path.clone(), self.stamp(&path))));
        (notes.before_setup, notes.set_up) = (None, ran.passed());
        self.save(&notes)?;
        Ok(ran)
    }

    /// A file that is missing here is skipped, since not every machine has it. So is one that the branch has.
    fn copy_in(&self, relative: &Path, notes: &mut Notes) -> io::Result<()> {
        let (from, to) = (self.repo().root().join(relative), self.path.join(relative));
        if from.is_dir() && !from.is_symlink() && !self.path.starts_with(&from) {
            return fs::read_dir(&from)?.try_for_each(|entry| self.copy_in(&relative.join(entry?.file_name()), notes));
        }
        let name = relative.to_string_lossy().into_owned();
        if from.is_file() && (to.symlink_metadata().is_err() || notes.private.contains(&name)) {
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            notes.private.insert(name);
            fs::copy(from, to)?;
        }
        Ok(())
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
