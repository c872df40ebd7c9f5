//! The files that are copied into a worktree, or that setup makes and git ignores.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use shiftwork_core::change::is_lock_file;
use shiftwork_core::{Error, Result};

use super::ItemContext;
use super::notes::{Notes, Stamp};
use crate::workspace::Shared;

/// A file this short says nothing by having the same content as another.
const MIN_COPY_BYTES: u64 = 16;
/// Past these, what is copied is data or dependencies, and not settings.
const MAX_FILES_LEARNED: usize = 200;
const MAX_BYTES_LEARNED: u64 = 256 << 10;

pub(super) fn copy_in(cx: &ItemContext, notes: &mut Notes) -> Result<()> {
    let mut copied = notes.copies.intersection(&notes.private).cloned().collect();
    let result = cx.shared.copy_into(&cx.folder.path, &mut copied);
    notes.private.extend(copied.iter().cloned());
    notes.copies.extend(copied.iter().cloned());
    notes.save(&cx.item_dir)?;
    result?;
    remember_contents(cx, notes, copied.iter())?;
    notes.save(&cx.item_dir)
}

/// After setup, whatever git ignores is private. In a small folder that is each file, so that work can join them.
pub(super) fn adopt_ignored(cx: &ItemContext, notes: &mut Notes) -> Result<()> {
    let mut files = vec![];
    for entry in cx.folder.ignored()? {
        let inside = cx.folder.files_in(&entry, MAX_FILES_LEARNED + 1);
        if inside.len() > MAX_FILES_LEARNED {
            notes.private.insert(entry);
        } else {
            files.extend(inside);
        }
    }
    let (lock_files, files): (Vec<_>, _) = files.into_iter().partition(|path| is_lock_file(path));
    for path in lock_files {
        notes.by_setup.insert(path.clone(), Stamp::of(&cx.folder.path.join(path)));
    }
    let is_small = |path: &&String| size(cx, path) <= MAX_BYTES_LEARNED;
    remember_contents(cx, notes, files.iter().filter(is_small))?;
    notes.private.extend(files);
    Ok(())
}

/// Version 1 only listed them.
pub(super) fn carry_over(cx: &ItemContext, notes: &mut Notes) -> Result<()> {
    let files: Vec<_> = notes.private.iter().cloned().collect();
    remember_contents(cx, notes, files.iter().filter(|path| size(cx, path) <= MAX_BYTES_LEARNED))?;
    if cx.shared.config.hooks.setup.is_some() { adopt_ignored(cx, notes) } else { Ok(()) }
}

fn size(cx: &ItemContext, path: &str) -> u64 {
    fs::symlink_metadata(cx.folder.path.join(path)).ok().filter(|meta| meta.is_file()).map_or(0, |meta| meta.len())
}

fn remember_contents<'p>(cx: &ItemContext, notes: &mut Notes, paths: impl Iterator<Item = &'p String>) -> Result<()> {
    let telling: Vec<_> = paths.filter(|path| size(cx, path) >= MIN_COPY_BYTES).map(|path| path.as_bytes()).collect();
    notes.private_blobs.extend(cx.folder.hash(&telling, &[])?);
    Ok(())
}

impl Shared {
    /// Copies `worktree.copy` into `worktree`, and adds each file to `copied`.
    pub(super) fn copy_into(&self, worktree: &Path, copied: &mut BTreeSet<String>) -> Result<()> {
        for relative in self.private_files()? {
            let name = relative.to_string_lossy().into_owned();
            let to = worktree.join(&relative);
            let passes_a_link =
                relative.ancestors().any(|part| part != Path::new("") && worktree.join(part).is_symlink());
            // One that the branch has is the branch's.
            if !passes_a_link && (!to.exists() || copied.contains(&name)) {
                copied.insert(name);
                let from = self.repo.root().join(&relative);
                to.parent()
                    .map_or(Ok(()), fs::create_dir_all)
                    .and_then(|()| fs::copy(&from, &to))
                    .map_err(Error::io(&from))?;
            }
        }
        Ok(())
    }

    /// Such files are usually there for the secrets that they hold, which may change while Shiftwork runs.
    pub(crate) fn learn_private_secrets(&self) {
        for path in self.private_files().unwrap_or_default().iter().take(MAX_FILES_LEARNED) {
            let path = self.repo.root().join(path);
            if fs::metadata(&path).is_ok_and(|meta| meta.len() <= MAX_BYTES_LEARNED) {
                self.screen.secrets.learn_from_file(&fs::read_to_string(path).unwrap_or_default());
            }
        }
    }

    /// The files that `worktree.copy` names. One that is missing here is skipped, since not every machine has it.
    fn private_files(&self) -> Result<Vec<PathBuf>> {
        let mut files = vec![];
        for path in &self.config.worktree.copy {
            let relative: PathBuf = Path::new(path).components().filter(|part| part.as_os_str() != ".").collect();
            self.list_files(relative, &mut files).map_err(Error::io(&self.repo.root().join(path)))?;
        }
        Ok(files)
    }

    fn list_files(&self, relative: PathBuf, files: &mut Vec<PathBuf>) -> io::Result<()> {
        let path = self.repo.root().join(&relative);
        if path.is_dir() && !path.is_symlink() && !self.worktree_dir().starts_with(&path) {
            return fs::read_dir(&path)?
                .try_for_each(|entry| self.list_files(relative.join(entry?.file_name()), files));
        }
        if path.is_file() {
            files.push(relative);
        }
        Ok(())
    }
}
