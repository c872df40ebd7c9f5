//! Keeping what is copied in, and what the project's own commands leave behind, out of the work.

use std::collections::BTreeSet;

use shiftwork_core::Result;
use shiftwork_core::change::is_lock_file;
use shiftwork_core::ports::Tool;
use shiftwork_lease::Oid;

use super::capture::{Junk, capture};
use super::folder::Scan;
use super::notes::{Notes, Stamp};
use super::{ItemContext, lifetime, private, submodules};
use crate::remove_path;
use crate::screen::junk_folders;
use crate::tree::{prefixes, text};

/// The folder's index must hold the work, so that whatever differs from it later is the tool's doing.
pub(super) fn begin(cx: &ItemContext, notes: &mut Notes, tool: Tool) -> Result<()> {
    let mut before = BTreeSet::new();
    if tool == Tool::Setup {
        let scan = scan(cx, notes)?;
        before.extend(scan.added.iter().map(|added| text(&added.path)).chain(scan.nested));
        before.retain(|path| !notes.is_by_setup(&cx.folder.path, path));
    }
    notes.before_tool = Some((before, tool == Tool::Setup));
    notes.save(&cx.item_dir)?;
    if tool == Tool::Setup {
        // What setup leaves in the config is trusted, so it starts from none of the agent's.
        cx.repository()?.write_config(&notes.position()?.head, notes.git_settings.as_ref())?;
        private::copy_in(cx, notes)?;
    }
    Ok(())
}

fn scan(cx: &ItemContext, notes: &Notes) -> Result<Scan> {
    let mut scan = cx.folder.scan(&cx.agent_index())?;
    submodules::scan_into(cx, notes, &mut scan)?;
    Ok(scan)
}

/// Returns the files of the work that a check changed.
pub(super) fn end(cx: &ItemContext, notes: &mut Notes, passed: bool) -> Result<Vec<String>> {
    let Some((before, is_setup)) = notes.before_tool.clone() else { return Ok(vec![]) };
    let folder = &cx.folder.path;
    let scan = scan(cx, notes)?;
    let mut edited: Vec<_> = scan.modified.iter().chain(&scan.removed).map(|path| text(path)).collect();
    edited.retain(|path| !notes.is_by_setup(folder, path));
    let mut made = scan.nested;
    for added in &scan.added {
        let path = text(&added.path);
        if notes.private_entry(&path).is_some() {
            // It is never work.
        } else if added.is_tracked && !is_setup && !notes.by_setup.contains_key(&path) {
            edited.push(path);
        } else {
            made.push(path);
        }
    }
    let upstream = || notes.position.iter().map(|position| position.head.clone()).collect();
    let junk = junk_folders(cx.repo(), &cx.shared.screen, made.iter().chain(&edited).map(String::as_str), upstream)?;
    let is_left_out =
        |path: &String| prefixes(path).any(|folder| junk.get(folder).is_some_and(|rule| rule.is_left_out()));
    edited.retain(|path| !is_left_out(path));
    made.retain(|path| !before.contains(path) && !is_left_out(path));
    if is_setup {
        if edited.iter().any(|path| is_lock_file(path)) {
            // Setup has brought it in line with a manifest that the work changed, so it is a part of that work.
            let worked_in = folders_worked_in(cx, notes)?;
            edited.retain(|path| !(is_lock_file(path) && worked_in.contains(folder_of(path))));
        }
        made.append(&mut edited);
        made.extend(notes.copies.intersection(&notes.private).cloned());
        if cx.shared.config.hooks.setup.is_some() {
            notes.git_settings = Some(cx.repository()?.adopt_settings()?);
            cx.confine_filters(&cx.site(), &notes.position()?.base)?;
            private::adopt_ignored(cx, notes)?;
            super::installed::note_setup(cx)?;
        }
        notes.set_up = passed;
    }
    for path in made {
        let stamps =
            if is_setup || notes.by_setup.contains_key(&path) { &mut notes.by_setup } else { &mut notes.incidental };
        if !stamps.get(&path).is_some_and(|stamp| stamp.is_untouched(&folder.join(&path))) {
            stamps.insert(path.clone(), Stamp::of(&folder.join(&path)));
        }
    }
    notes.before_tool = None;
    notes.save(&cx.item_dir)?;
    Ok(edited)
}

/// Nobody knows when a check that a crash cut short stopped, so a person may have added some of the new files.
pub(super) fn end_after_crash(cx: &ItemContext, notes: &mut Notes) -> Result<()> {
    let known: BTreeSet<_> = notes.incidental.keys().cloned().collect();
    end(cx, notes, false)?;
    let new: Vec<_> = notes.incidental.keys().filter(|path| !known.contains(*path)).collect();
    if new.is_empty() {
        return Ok(());
    }
    let mut state = capture(cx, notes, Junk::LeftOut)?.state;
    state.tree = cx.folder.tree_with(&state.tree, &new)?;
    notes.saved_in = Some(lifetime::save_locally(cx, &state)?);
    notes.save(&cx.item_dir)
}

/// Deletes what checks have made, so that no later check passes thanks to a file that `tree` lacks.
pub(super) fn delete_incidental(cx: &ItemContext, notes: &mut Notes, tree: &Oid) -> Result<()> {
    let folder = &cx.folder.path;
    let is_plain = |path: &&str| cx.folder.file(path.as_bytes()).is_some() && notes.is_incidental(folder, path);
    let made: Vec<_> = notes.incidental.keys().map(String::as_str).filter(is_plain).collect();
    if made.is_empty() {
        return Ok(());
    }
    let tracked = cx.repo().existing(std::slice::from_ref(tree), &made)?;
    made.iter().filter(|path| !tracked.contains(*path)).try_for_each(|path| remove_path(&folder.join(path)))?;
    notes.incidental.retain(|path, _| folder.join(path).exists());
    notes.save(&cx.item_dir)
}

/// The folders in which the work differs from the base. The folder's index must hold the work.
fn folders_worked_in(cx: &ItemContext, notes: &Notes) -> Result<BTreeSet<String>> {
    let position = notes.position()?;
    let fork = cx.repo().merge_base(&position.base, &[&position.head]).unwrap_or_else(|| position.head.clone());
    let changed = cx.folder.git(["diff-index", "--cached", "--name-only", "-z", fork.as_str(), "--"]).fields()?;
    Ok(changed.iter().map(|path| folder_of(&text(path)).to_owned()).collect())
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
