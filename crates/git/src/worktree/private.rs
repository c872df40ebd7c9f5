//! The files that are copied into a worktree, or that setup makes and git ignores.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use shiftwork_core::Result;
use shiftwork_core::change::is_lock_file;
use shiftwork_lease::Oid;

use super::ItemContext;
use super::notes::{Notes, Stamp};
use crate::lfs::{self, LfsStore};
use crate::workspace::Shared;

/// A file this short says nothing by having the same content as another.
const MIN_COPY_BYTES: u64 = 16;
/// Past these, what is copied is data or dependencies, and not settings.
const MAX_FILES_LEARNED: usize = 200;
const MAX_BYTES_LEARNED: u64 = 256 << 10;

pub(super) fn copy_in(cx: &ItemContext, notes: &mut Notes) -> Result<()> {
    let mut copied: BTreeSet<_> = notes.copies.intersection(&notes.private).cloned().collect();
    let result = cx.shared.copy_into(&cx.folder.path, &cx.untracked_hooks()?, &mut copied);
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
        let inside: Vec<_> = cx.folder.files_in(&entry).take(MAX_FILES_LEARNED + 1).collect();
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
    let paths = telling.iter().map(|path| cx.folder.path.join(crate::tree::os_path(path)));
    if cx.shared.layout(&notes.position()?.base)?.filters.is_empty() {
        remember_hashes(notes, paths);
        return Ok(());
    }
    remember_raw_contents(cx, notes, &Vec::from_iter(paths))
}

/// The same for files anywhere, as they are before any filter.
pub(super) fn remember_raw_contents(cx: &ItemContext, notes: &mut Notes, paths: &[PathBuf]) -> Result<()> {
    let is_telling = |path: &&PathBuf| fs::metadata(path).is_ok_and(|meta| meta.len() >= MIN_COPY_BYTES);
    let telling: Vec<_> = paths.iter().filter(is_telling).collect();
    let names: Vec<_> = telling.iter().map(|path| path.as_os_str().as_encoded_bytes()).collect();
    notes.private_blobs.extend(cx.folder.hash(&names, &["--no-filters"])?);
    remember_hashes(notes, telling.into_iter().cloned());
    Ok(())
}

/// By these, a copy is known in Git LFS.
fn remember_hashes(notes: &mut Notes, paths: impl Iterator<Item = PathBuf>) {
    if lfs::is_installed() {
        let pointers = paths.filter_map(|path| LfsStore::pointer_of(fs::File::open(path).ok()?, io::sink()).ok());
        notes.private_blobs.extend(pointers.map(|pointer| Oid::new(pointer.hash)));
    }
}

impl Shared {
    /// Such files are usually there for the secrets that they hold, which may change while Shiftwork runs.
    pub(crate) fn learn_private_secrets(&self) {
        for copy in self.copies().unwrap_or_default().iter().take(MAX_FILES_LEARNED) {
            self.learn_secrets_of(&self.repo.root().join(&copy.path));
        }
    }

    pub(super) fn learn_secrets_of(&self, path: &Path) {
        if fs::metadata(path).is_ok_and(|meta| meta.is_file() && meta.len() <= MAX_BYTES_LEARNED) {
            self.screen.secrets.learn_from_file(&fs::read_to_string(path).unwrap_or_default());
        }
    }
}
