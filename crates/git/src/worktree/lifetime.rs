//! Making, restoring and removing worktrees without losing what they hold.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use shiftwork_core::ports::{Launch, RemoteWork};
use shiftwork_core::{Error, Result};
use shiftwork_lease::Oid;

use super::capture::{Capture, Junk, capture, import};
use super::checkout::{Files, restore};
use super::inspect::AgentGit;
use super::notes::{Notes, Position};
use super::preflight::unusable_folder;
use super::state::State;
use super::submodules::{self, Plan};
use super::{ItemContext, checkpoint, ignored, large_files, linked};
use crate::Repo;
use crate::remove_path;
use crate::screen::Change;
use crate::tree::{Edit, text};

pub(super) type Teardown<'a> = &'a dyn Fn(Launch) -> Result<()>;

/// `local` is the last checkpoint here. Returns how the worktree is, if that is known, and where older local work was saved.
pub(super) fn enter(
    cx: &ItemContext,
    notes: &mut Notes,
    remote: &RemoteWork,
    local: Option<Oid>,
    teardown: Teardown<'_>,
) -> Result<(Option<Capture>, Option<String>)> {
    let repo = cx.repo();
    let ours =
        remote.ours && remote.checkpoint.as_ref().is_none_or(|newest| checkpoint::covers(cx, local.as_ref(), newest));
    if ours && notes.branch.as_ref() == Some(&remote.branch) && cx.exists(notes) {
        return resume(cx, notes, remote).map(|moved| (None, moved));
    }
    let mut start = if ours { local.clone().or(remote.checkpoint.clone()) } else { remote.checkpoint.clone() };
    if ours && !cx.exists(notes) {
        start = salvage(cx, notes, remote, start)?;
    }
    let safe: Vec<_> =
        [&remote.base, &remote.start].into_iter().chain(&remote.branch_tip).chain(&start).cloned().collect();
    let is_first_here = local.is_none() && notes.branch.is_none();
    let mut saved = if is_first_here { vec![] } else { save_beyond(cx, notes, &safe)? };
    saved.extend(tear_down(cx, notes, teardown)?);

    let tip = remote.branch_tip.as_ref().unwrap_or(&remote.start);
    let state = start.as_ref().map_or_else(|| State::at(repo, tip), |start| State::read(repo, start))?;
    if start != local {
        checkpoint::set_last(cx, start.as_ref())?;
    }
    let ignore = cx.shared.worktree_dir().join(".gitignore");
    if !ignore.exists() {
        Repo::write_file(&ignore, b"*\n").map_err(unusable_folder)?;
    }
    fs::create_dir_all(&cx.folder.path).map_err(Error::io(&cx.folder.path)).map_err(unusable_folder)?;
    cx.site().note_made()?;
    cx.confine_filters(&cx.site(), &remote.base)?;
    let anchor = repo.merge_base(tip, &[&state.head]).unwrap_or_else(|| tip.clone());
    *notes = Notes {
        branch: Some(remote.branch.clone()),
        position: Some(Position {
            head: state.head.clone(),
            anchor,
            pushed: remote.pushed.clone(),
            base_name: remote.base_name.clone(),
            base: remote.base.clone(),
        }),
        published: remote.branch_tip.clone(),
        left_out: state.left_out.clone(),
        ..notes.without_worktree()
    };
    let restored = restore(cx, notes, &state, Files::None)?;
    Ok((state.strays.is_empty().then_some(restored), joined(saved)))
}

pub(super) fn joined(places: Vec<String>) -> Option<String> {
    (!places.is_empty()).then(|| places.join(" and "))
}

/// The worktree stays as it is, and learns what has happened on the remote.
fn resume(cx: &ItemContext, notes: &mut Notes, remote: &RemoteWork) -> Result<Option<String>> {
    let repo = cx.repo();
    let tip = remote.branch_tip.as_ref().unwrap_or(&remote.start);
    let old = notes.position()?;
    // A push of ours may have landed unrecorded, and a person may have deleted what we pushed.
    let anchor = if remote.branch_tip.is_some() && repo.is_ancestor(tip, &old.head) {
        tip.clone()
    } else {
        repo.merge_base(tip, &[&old.anchor]).unwrap_or_else(|| old.anchor.clone())
    };
    let RemoteWork { pushed, base_name, base, .. } = remote.clone();
    notes.position = Some(Position { head: old.head.clone(), anchor, pushed, base_name, base });
    notes.published = remote.branch_tip.clone();
    notes.kept = false;
    let moved = repair(cx, notes)?;
    let repository = cx.repository()?;
    repository.track(&remote.branch)?;
    notes.save(&cx.item_dir)?;
    Ok(moved)
}

/// Returns where a git folder that was in the way, or cannot be read, has been moved.
pub(super) fn repair(cx: &ItemContext, notes: &mut Notes) -> Result<Option<String>> {
    let repository = cx.repository()?;
    let mut moved = vec![];
    let link = cx.folder.path.join(".git");
    if fs::symlink_metadata(&link).is_ok_and(|meta| meta.is_dir()) {
        moved.push(move_aside(cx, &link, ".git")?);
    }
    repository.link()?;
    // We hold the item's lock and its processes are dead, so a lock file here was left by one that was killed.
    for name in ["index.lock", "HEAD.lock"] {
        remove_path(&cx.git_dir.join(name))?;
    }
    let git = AgentGit::read(&cx.git_dir);
    let is_whole = ["HEAD", "objects", "refs", "index", "config"].iter().all(|name| cx.git_dir.join(name).exists());
    let lacks_submodule = !submodules::missing(&notes.submodules).is_empty() || submodules::is_damaged(cx, notes);
    if !is_whole || lacks_submodule || import(cx, notes.position()?, git.commits()).is_err() {
        moved.extend(undo_planted_in_submodules(cx, notes)?);
        let now = capture(cx, notes, Junk::LeftOut)?;
        if now.is_damaged {
            moved.push(move_aside(cx, &cx.git_dir, "git")?);
        }
        restore(cx, notes, &now.state, Files::From(&now))?;
    }
    moved.extend(undo_planted(cx, notes)?);
    Ok(joined(moved))
}

/// An editor runs git in any worktree that it finds, and a branch's code may have set that git up to run a program.
/// Returns where git folders that were in the way have been moved.
pub(super) fn undo_planted(cx: &ItemContext, notes: &mut Notes) -> Result<Vec<String>> {
    const RUN_BY_LOOKING: [&str; 3] = ["post-index-change", "reference-transaction", "pre-auto-gc"];
    let repository = cx.repository()?;
    repository.link()?;
    repository.replace("commondir", ".\n")?;
    repository.write_config(&notes.position()?.head, notes.git_settings.as_ref())?;
    repository.write_settings()?;
    notes.hooks = repository.install_hooks(&[&notes.hooks[..], &RUN_BY_LOOKING.map(String::from)].concat())?;
    undo_planted_in_submodules(cx, notes)
}

fn undo_planted_in_submodules(cx: &ItemContext, notes: &Notes) -> Result<Vec<String>> {
    let mut moved = vec![];
    let mut set_aside = |from: PathBuf, name: String| move_aside(cx, &from, &name).map(|to| moved.push(to));
    submodules::undo_planted(&cx.repository()?, &notes.submodules, &mut set_aside)?;
    Ok(moved)
}

pub(super) fn remove_if_safe(
    cx: &ItemContext,
    notes: &mut Notes,
    safe: &[Oid],
    teardown: Teardown<'_>,
) -> Result<Option<String>> {
    let saved = save_beyond(cx, notes, safe)?;
    if !saved.is_empty() {
        notes.kept = true;
        notes.save(&cx.item_dir)?;
        return Ok(joined(saved));
    }
    let moved = tear_down(cx, notes, teardown)?;
    checkpoint::set_last(cx, None)?;
    Ok(moved)
}

/// Saves whatever the worktree, its repository or its last checkpoint holds that is not in `safe`. It is saved as it
/// is, with what a checkpoint for the remote would mask or leave out.
fn save_beyond(cx: &ItemContext, notes: &Notes, safe: &[Oid]) -> Result<Vec<String>> {
    let repo = cx.repo();
    let covered = |commit: &Oid| safe.iter().any(|safe| repo.is_ancestor(commit, safe));
    if !cx.exists(notes) {
        let in_submodules = submodules::left_behind(cx, notes).into_iter().map(|edit| edit.commit);
        let at_risk = checkpoint::last(cx).into_iter().chain(unsaved_commits(cx, notes)).chain(in_submodules);
        let at_risk: Vec<_> = at_risk.filter(|commit| !covered(commit)).collect();
        return at_risk.iter().map(|commit| save_commit(cx, commit)).collect();
    }
    let Ok(now) = capture(cx, notes, Junk::Kept) else {
        return Ok(vec![move_aside(cx, &cx.folder.path, "")?]);
    };
    let state = &now.state;
    let is_checkpointed = |safe: &Oid| {
        State::read(repo, safe)
            .is_ok_and(|known| known.head != *safe && known.tree == state.tree && known.strays == state.strays)
    };
    let is_safe = (state.strays.is_empty() && covered(&state.head) && state.is_committed(repo)?)
        || safe.iter().any(is_checkpointed);
    let mut saved = if is_safe { vec![] } else { vec![save_locally(cx, state)?] };
    // No ref can hold a repository, so its folder is moved.
    for nested in &now.nested {
        saved.push(move_aside(cx, &cx.folder.path.join(nested), nested)?);
    }
    Ok(saved)
}

pub(super) fn save_locally(cx: &ItemContext, state: &State) -> Result<String> {
    save_commit(cx, &state.write(cx.repo(), &checkpoint::title(cx), &[])?)
}

fn save_commit(cx: &ItemContext, commit: &Oid) -> Result<String> {
    let name = format!("refs/shiftwork/saved/{}/{}", cx.id.key(), commit.short());
    cx.repo().git(["update-ref", &name, commit.as_str()]).run()?;
    large_files::give_to_clone(cx, commit)?;
    Ok(name)
}

/// Moves `from` to `name` in a new folder beside the worktree, and returns where that is.
fn move_aside(cx: &ItemContext, from: &std::path::Path, name: &str) -> Result<String> {
    let folder = format!(".{}-{}", cx.id.key(), Timestamp::now().as_millisecond());
    let to: PathBuf = cx.folder.path.with_file_name(folder).join(name);
    fs::create_dir_all(&to).and_then(|()| fs::rename(from, &to)).map_err(Error::io(&to))?;
    Ok(to.display().to_string())
}

/// The files are gone, but the repository may still have commits. `HEAD` comes first.
fn unsaved_commits(cx: &ItemContext, notes: &Notes) -> Vec<Oid> {
    let Some(position) = &notes.position else { return Vec::from_iter(linked::branch_tip(cx, notes)) };
    let git = AgentGit::read(&cx.git_dir);
    if import(cx, position, git.commits()).is_err() {
        return vec![];
    }
    let own = git.before_operation.iter().chain(&git.head).chain(git.branches.values()).chain(&git.stashes);
    let mut commits = vec![];
    for commit in own {
        if !commits.contains(commit) {
            commits.push(commit.clone());
        }
    }
    commits
}

/// The checkpoint to go on from, when the agent may have committed since `start`.
fn salvage(cx: &ItemContext, notes: &Notes, remote: &RemoteWork, start: Option<Oid>) -> Result<Option<Oid>> {
    let repo = cx.repo();
    let Some(head) = unsaved_commits(cx, notes).into_iter().next() else { return Ok(start) };

    if start
        .iter()
        .chain(&remote.branch_tip)
        .chain([&remote.base, &remote.start])
        .any(|known| repo.is_ancestor(&head, known))
    {
        return Ok(start);
    }
    let mut state = State::at(repo, &head)?;
    let work = cx.range(notes, vec![head.clone()]).screen()?;
    let is_private = |path: &str| notes.private_entry(path).is_some() || notes.by_setup.contains_key(path);
    let private = work.changes(&head).iter().filter(|change| is_private(&text(&change.path)));
    state.tree = repo.edit_tree(&state.tree, &private.map(Change::undo).collect::<Vec<_>>())?;
    // The agent may have committed a submodule at a commit that only its own git folder has.
    let staged = &cx.shared.layout(&state.tree)?.gitlinks;
    let found = submodules::read(cx, notes, staged, || vec![remote.base.clone()], Junk::LeftOut)?;
    state.tree = repo.edit_tree(
        &state.tree,
        &Vec::from_iter(found.gitlinks.into_iter().map(|(path, file)| (path, Edit::Put(file)))),
    )?;
    if let Some(start) = &start {
        state.strays = State::read(repo, start)?.strays.into_iter().filter(submodules::is_edit).collect();
    }
    state.write(repo, &checkpoint::title(cx), &start.iter().collect::<Vec<_>>()).map(Some)
}

/// Returns where a folder was moved that may hold work.
fn tear_down(cx: &ItemContext, notes: &mut Notes, teardown: Teardown<'_>) -> Result<Option<String>> {
    let path = &cx.folder.path;
    let exists = cx.exists(notes);
    // What cannot be saved, such as a file that this user may not read, is not deleted.
    let mut is_saved = false;
    if exists {
        is_saved =
            ignored::commit(cx, notes).and_then(|it| it.map(|commit| save_commit(cx, &commit)).transpose()).is_ok();
        teardown(cx.place())?;
    }
    if notes.branch.is_some() && notes.position.is_none() {
        linked::forget(cx, notes)?;
    }
    *notes = notes.without_worktree();
    notes.save(&cx.item_dir)?;
    let mut moved = None;
    if !is_saved && path.is_dir() && !path.is_symlink() && fs::remove_dir(path).is_err() {
        moved = Some(move_aside(cx, path, "")?);
    }
    cx.imported.lock().clear();
    let own = submodules::own_repositories(&cx.folder);
    // One that cannot be removed does not keep the others.
    let removed =
        [path, &cx.git_dir, &cx.folder.index, &cx.folder.settings, &own, &cx.sandbox_dir].map(|part| remove_path(part));
    removed.into_iter().collect::<Result<()>>()?;
    Ok(moved)
}

/// Everything in the git folder is made anew, hooks and config too. Setup puts its own back when the work goes on.
pub(super) fn hand_over(cx: &ItemContext, notes: &mut Notes, now: &Capture) -> Result<()> {
    notes.git_settings = None;
    // What becomes of them is the person's choice now.
    notes.submodule_edits.clear();
    notes.set_up &= cx.shared.config.hooks.setup.is_none();
    remove_path(&cx.git_dir.join("hooks"))?;
    restore(cx, notes, &now.state, Files::From(now))?;
    let repository = cx.repository()?;
    let layout = cx.layout_of(&now.state)?;
    submodules::hand_over(&repository, &Plan::of(cx, &notes.position()?.base, &now.state, &layout)?)?;
    repository.write_settings_for_person(&large_files::settings_for_person(
        cx,
        &notes.position()?.base,
        &now.state.tree,
    )?)
}
