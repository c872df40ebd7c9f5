//! Noticing edits to what setup has installed. They are in no commit, and could still make a check pass.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::ItemContext;
use super::notes::Notes;
use crate::Repo;

/// Written when setup has passed. Its time is then on the same clock as the files'.
const STAMP: &str = "set-up";
const MAX_FILES_LOOKED_AT: usize = 500_000;
const MAX_NAMED: usize = 10;
const PROGRAMS: [&str; 6] = [".py", ".pth", ".js", ".cjs", ".mjs", ".sh"];

pub(super) fn note_setup(cx: &ItemContext) -> shiftwork_core::Result<()> {
    Repo::write_file(&cx.item_dir.join(STAMP), b"")
}

pub(super) fn edited(cx: &ItemContext, notes: &Notes) -> Vec<String> {
    let changed_at = |path| fs::symlink_metadata(path).ok().map(|file| (file.ctime(), file.ctime_nsec()));
    let Some(set_up) = changed_at(cx.item_dir.join(STAMP)) else { return vec![] };
    let is_program = |path: &String| {
        let is_cache = ["/.cache/", "/.vite", "/.tmp/"].iter().any(|name| path.contains(name));
        let is_installed = ["node_modules/", "site-packages/", "venv/bin/"].iter().any(|name| path.contains(name));
        is_installed && !is_cache && (path.contains("bin/") || PROGRAMS.iter().any(|ending| path.ends_with(ending)))
    };
    let files = notes.private.iter().flat_map(|entry| cx.folder.files_in(entry).take(MAX_FILES_LOOKED_AT));
    let is_newer = |path: &String| changed_at(cx.folder.path.join(path)) > Some(set_up);
    files.filter(is_program).filter(is_newer).take(MAX_NAMED).collect()
}
