//! Merging, on objects alone: it needs no clean worktree, and leaves nothing half done.

use std::collections::BTreeSet;

use shiftwork_core::ports::Moved;
use shiftwork_core::{Error, Result};
use shiftwork_lease::Oid;

use super::capture::Capture;
use super::checkout::{Files, checkout};
use super::notes::Notes;
use super::state::State;
use super::submodules::Plan;
use super::{ItemContext, lifetime};
use crate::command::complaint;
use crate::tree::text;

pub(super) struct Merged {
    /// With markers where text conflicts.
    pub tree: Oid,
    pub is_clean: bool,
    /// Each side of each conflict, as a record for `update-index --index-info`.
    pub conflicts: Vec<Vec<u8>>,
}

pub(super) fn path_of(record: &[u8]) -> String {
    text(record.splitn(2, |byte| *byte == b'\t').last().unwrap_or_default())
}

/// `None` if the record is of another side.
pub(super) fn our_blob(record: &[u8]) -> Option<Oid> {
    Some(Oid::new(text(record).split_once('\t')?.0.strip_suffix(" 2")?.split_once(' ')?.1))
}

/// The message of a commit that holds uncommitted work during a merge. No hook has seen it, so it is never pushed.
pub(super) fn interim_message(cx: &ItemContext) -> String {
    format!("Begin the work on {}\n", cx.id)
}

/// It runs in the worktree, whose `.gitattributes` say how each file merges.
pub(super) fn trees(cx: &ItemContext, ours: &Oid, theirs: &Oid) -> Result<Merged> {
    let args = ["merge-tree", "--write-tree", "-z", "--no-messages", "--allow-unrelated-histories"];
    let sides = [ours.as_str(), theirs.as_str()];
    if cx.user()?.is_partial_clone() {
        // This fetches the files that the merge needs.
        cx.repo().git(args).args(sides).output()?;
    }
    // To merge two commits of a submodule, git opens the agent's repository of it, whose config could have git fetch.
    let output =
        cx.folder.git(args).args(sides).env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1").output()?;
    let mut fields = output.stdout.split(|byte| *byte == 0).filter(|field| !field.is_empty());
    match (output.status.code(), fields.next()) {
        (Some(code @ (0 | 1)), Some(tree)) => {
            // With no sandbox, what a merge driver prints comes first.
            let tree = Oid::new(text(tree).lines().next_back().unwrap_or_default());
            Ok(Merged { tree, is_clean: code == 0, conflicts: fields.map(Vec::from).collect() })
        }
        _ => Err(Error::failed(format!("cannot merge {}: {}", theirs.short(), complaint(&output)))),
    }
}

/// Where both sides have moved a submodule, git takes the later commit, if it can read both.
fn fetch_submodules_of(cx: &ItemContext, notes: &Notes, other: &Oid) -> Result<()> {
    if notes.submodules.is_empty() {
        return Ok(());
    }
    Plan::of(cx, &notes.position()?.base, &State::at(cx.repo(), other)?, &*cx.shared.layout(other)?).map(drop)
}

pub(super) fn merge(
    cx: &ItemContext,
    notes: &mut Notes,
    capture: &Capture,
    (other, from): (&Oid, Option<&Oid>),
    message: &str,
) -> Result<Capture> {
    let repo = cx.repo();
    let author = &cx.user()?.author;
    let mut state = capture.state.clone();
    let is_committed = state.is_committed(repo)?;
    let is_fast_forward = from.is_none() && state.parents().iter().all(|parent| repo.is_ancestor(parent, other));
    let ours = if is_committed {
        state.head.clone()
    } else {
        // As a commit, it outlives a `git merge --abort`.
        repo.commit_tree(&state.tree, &state.parents(), author, &interim_message(cx)).oid()?
    };
    fetch_submodules_of(cx, notes, other)?;
    let merge_into = |ours: &Oid| {
        let sides =
            from.map_or_else(|| Ok([ours.clone(), other.clone()]), |from| repo.sides_on(from, [ours, other]))?;
        trees(cx, &sides[0], &sides[1])
    };
    let merged = merge_into(&ours)?;
    state.tree = merged.tree;
    state.merging = None;
    if !merged.is_clean {
        state.head = ours;
        state.merging = Some(other.clone());
    } else if is_fast_forward {
        state.head = other.clone();
        notes.position.iter_mut().for_each(|position| position.anchor = other.clone());
    } else if !is_committed
        && capture.state.merging.is_none()
        && let Merged { tree, is_clean: true, .. } = merge_into(&state.head)?
    {
        // The edits stay uncommitted, for the reason in `commit_clean_merge`.
        state.head = repo.commit_tree(&tree, &[state.head.clone(), other.clone()], author, message).oid()?;
    } else {
        state.head = repo.commit_tree(&state.tree, &[ours, other.clone()], author, message).oid()?;
    }
    checkout(cx, notes, &state, Files::From(capture), &merged.conflicts)
}

/// Commits an open merge by itself, if it has no conflict. A rebase drops merge commits, so edits that were committed
/// with one would be lost when a person merges the pull request in that way.
pub(super) fn commit_clean_merge(cx: &ItemContext, notes: &Notes, state: &mut State) -> Result<()> {
    let Some(other) = &state.merging else { return Ok(()) };
    let merged = trees(cx, &state.head, other)?;
    if merged.is_clean {
        let message = format!("Merge {} into {}\n", other.short(), notes.branch());
        state.head = cx.repo().commit_tree(&merged.tree, &state.parents(), &cx.user()?.author, &message).oid()?;
        state.merging = None;
    }
    Ok(())
}

pub(super) fn move_onto(
    cx: &ItemContext,
    notes: &mut Notes,
    capture: &Capture,
    base: &Oid,
    from: &Oid,
    may_conflict: bool,
) -> Result<Moved> {
    let repo = cx.repo();
    let ours = repo.temporary_commit(&capture.state.tree, &capture.state.parents())?;
    // With `from` as its parent, this makes `from` the merge base.
    let theirs = repo.temporary_commit(&repo.tree_of(base)?, std::slice::from_ref(from))?;
    fetch_submodules_of(cx, notes, base)?;
    let merged = trees(cx, &ours, &theirs)?;
    if !merged.is_clean && !may_conflict {
        let paths: BTreeSet<_> = merged.conflicts.iter().map(|record| path_of(record)).collect();
        return Ok(Moved::WouldConflict(paths.into_iter().collect()));
    }
    let saved = lifetime::save_locally(cx, &capture.state)?;
    let state = State { head: base.clone(), merging: None, tree: merged.tree, ..capture.state.clone() };
    notes.position.iter_mut().for_each(|position| position.anchor = base.clone());
    checkout(cx, notes, &state, Files::From(capture), &merged.conflicts)?;
    Ok(Moved::Done(saved))
}

/// The conflicts of a checkpoint's open merge that nobody has touched yet.
pub(super) fn untouched_conflicts(cx: &ItemContext, state: &State) -> Result<Vec<Vec<u8>>> {
    let Some(other) = &state.merging else { return Ok(vec![]) };
    let Merged { tree, mut conflicts, .. } = trees(cx, &state.head, other)?;
    let edited = BTreeSet::from_iter(cx.repo().changed_paths(&tree, &state.tree)?);
    conflicts.retain(|record| !edited.contains(&path_of(record)));
    Ok(conflicts)
}
