//! An agent may amend, reset or rebase. Its files then go on top of what is pushed, and undo nobody else's work.

use shiftwork_core::Result;
use shiftwork_core::change::Obstacle;
use shiftwork_lease::Oid;

use super::ItemContext;
use super::inspect::AgentGit;
use super::merge::trees;
use super::notes::Position;
use super::state::State;

pub(super) fn reconcile(
    cx: &ItemContext,
    position: &Position,
    git: &AgentGit,
    state: &mut State,
) -> Result<Option<Obstacle>> {
    let repo = cx.repo();
    let parents = state.parents();
    let has = |commit: &Oid| parents.iter().any(|parent| repo.is_ancestor(commit, parent));
    let base = cx.shared.store.branch(&position.base_name).unwrap_or_else(|| position.base.clone());
    let mut has_newer_base = true;
    let is_newer_base = |to: &&Oid| repo.is_ancestor(to, &base) && !repo.is_ancestor(to, &position.head) && has(to);
    if let Some(newer) = git.resets().iter().rev().find(is_newer_base)
        && let Some(fork) = repo.merge_base(newer, &[&position.head])
    {
        // A soft reset moves `HEAD` and not the files, which then read as undoing what the base has gained.
        let merged = trees(cx, &repo.temporary_commit(&state.tree, &[fork])?, newer)?;
        has_newer_base = merged.is_clean;
        if merged.is_clean {
            state.tree = merged.tree;
        }
    }
    if has_newer_base && has(&position.anchor) {
        return Ok(None);
    }
    if let Some(lost) = lost_commit_of_others(cx, position, state)? {
        return Ok(Some(Obstacle::LostCommit(lost)));
    }
    // Files from before a merge of the base would undo what that merge brought.
    let merged_base = repo.merge_base(&position.base, &[&position.anchor]).filter(|base| *base != position.anchor);
    if let Some(lost) = merged_base.filter(|base| !has(base)) {
        let merged = trees(cx, &repo.temporary_commit(&state.tree, &parents)?, &lost)?;
        if !merged.is_clean {
            return Ok(Some(Obstacle::LostBase(lost)));
        }
        state.tree = merged.tree;
    }
    let own_base = repo.merge_base(&base, &parents.iter().collect::<Vec<_>>());
    state.merging = own_base.filter(|base| has_newer_base && !repo.is_ancestor(base, &position.anchor));
    state.head = position.anchor.clone();
    Ok(None)
}

/// The newest commit that somebody else pushed to the branch, and that the work has neither as it is nor rebased.
fn lost_commit_of_others(cx: &ItemContext, position: &Position, state: &State) -> Result<Option<Oid>> {
    let repo = cx.repo();
    let list = repo.git(["rev-list", "--no-merges", position.anchor.as_str(), "--not", position.base.as_str()]);
    let lost: Vec<_> =
        list.args(state.parents().iter().map(Oid::as_str)).args(["--"]).text()?.lines().map(Oid::new).collect();
    let pushed: Vec<_> =
        position.pushed.iter().filter(|pushed| repo.is_ancestor(pushed, &position.anchor)).cloned().collect();
    let address = |line: &[u8]| line.split(|byte| b"<>".contains(byte)).nth(1).map(Vec::from);
    let own_committer = repo.read_commits(&pushed)?.pop().and_then(|commit| address(&commit.committer));
    let user = Some(cx.user()?.author.email.clone().into_bytes());
    for (oid, commit) in lost.iter().zip(repo.read_commits(&lost)?) {
        let by_us = [&own_committer, &user].contains(&&address(&commit.committer));
        if by_us && pushed.iter().any(|pushed| repo.is_ancestor(oid, pushed)) {
            continue;
        }
        let picked = trees(cx, &repo.temporary_commit(&state.tree, &commit.parents)?, oid)?;
        if !picked.is_clean || picked.tree != state.tree {
            return Ok(Some(oid.clone()));
        }
    }
    Ok(None)
}
