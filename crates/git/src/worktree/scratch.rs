//! A throwaway worktree, for jobs that only read.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use shiftwork_core::ports::{Launch, Scratch};
use shiftwork_core::{Error, Result};
use shiftwork_lease::Oid;

use super::confinement::Site;
use super::copies::CopiedFile;
use super::folder::Folder;
use super::preflight::unusable_folder;
use super::repository::{Contents, Repository};
use super::state::State;
use super::submodules::{self, Plan};
use super::{ItemContext, large_files};
use crate::Repo;
use crate::remove_path;
use crate::workspace::Shared;

/// In the folder of worktrees.
pub(crate) const FOLDER: &str = ".scratch";
// In the item's own folder.
const INDEX: &str = "scratch.index";
const GIT_DIR: &str = "scratch.git";
const SANDBOX: &str = "scratch.sandbox";

pub(super) struct ScratchTree {
    shared: Arc<Shared>,
    place: Launch,
    hooks: Vec<CopiedFile>,
    /// What is removed with it.
    parts: Vec<PathBuf>,
}

pub(super) fn folder(cx: &ItemContext) -> PathBuf {
    cx.shared.worktree_dir().join(FOLDER)
}

/// Removes the one that a killed process has left for the item.
pub(super) fn remove_leftover(cx: &ItemContext) -> Result<()> {
    parts(cx, &Folder::new(cx.repo().clone(), folder(cx).join(cx.id.key()), cx.item_dir.join(INDEX)))
        .iter()
        .try_for_each(|part| remove_path(part))
}

fn parts(cx: &ItemContext, folder: &Folder) -> Vec<PathBuf> {
    let [git_dir, sandbox] = [GIT_DIR, SANDBOX].map(|name| cx.item_dir.join(name));
    vec![folder.path.clone(), git_dir, folder.index.clone(), submodules::own_repositories(folder), sandbox]
}

/// The base's has a sandbox's folder that outlasts it, and a name that no item can have.
pub(super) fn create(cx: &ItemContext, at: &Oid, base_name: &str, of_base: Option<&Path>) -> Result<ScratchTree> {
    let name = if of_base.is_some() { "+base".into() } else { cx.id.key() };
    create_named(cx, &name, at, base_name, of_base)
}

/// Checks `base` out, only to see whether that works.
pub(super) fn try_out(cx: &ItemContext, base: &Oid) -> Result<()> {
    create_named(cx, "+trial", base, "trial", None).map(drop)
}

fn create_named(
    cx: &ItemContext,
    name: &str,
    at: &Oid,
    base_name: &str,
    of_base: Option<&Path>,
) -> Result<ScratchTree> {
    let repo = cx.repo();
    let dir = folder(cx);
    Repo::write_file(&dir.join(".gitignore"), b"*\n").map_err(unusable_folder)?;
    let folder = Folder::new(repo.clone(), dir.join(name), cx.item_dir.join(INDEX));
    let repository = Repository { repo, folder: &folder, user: cx.user()?, dir: cx.item_dir.join(GIT_DIR) };
    let own_sandbox = cx.item_dir.join(SANDBOX);
    let site = Site { folder: &folder, git_dir: &repository.dir, sandbox_dir: of_base.unwrap_or(&own_sandbox) };
    let parts = parts(cx, &folder);
    parts.iter().try_for_each(|part| remove_path(part))?;
    remove_path(&folder.index.with_extension("index.lock"))?;
    site.note_made()?;
    cx.confine_filters(&site, at)?;
    let hooks = if of_base.is_some() { cx.untracked_hooks()? } else { vec![] };
    let scratch = ScratchTree { shared: cx.shared.clone(), hooks, place: cx.place_at(&site), parts };

    let base = cx.shared.store.branch(base_name).unwrap_or_else(|| at.clone());
    cx.mirror().update(&*cx.shared.store, &base)?;
    let state = State::at(repo, at)?;
    let layout = cx.shared.layout(at)?;
    let plan = Plan::of(cx, &base, &state, &layout)?;
    let unpushed_content =
        if layout.uses_lfs() { large_files::download(cx, &base, &[], &state)? } else { BTreeSet::new() };
    fs::create_dir_all(&folder.path).map_err(Error::io(&folder.path))?;
    folder.git(["read-tree", "--reset", "-u", at.as_str()]).run()?;
    let base = repo.merge_base(&base, &[at]).unwrap_or(base);
    repository.reset(&Contents {
        state: &state,
        branch: None,
        base_name,
        base: &base,
        conflicts: &[],
        by_setup: None,
    })?;
    if layout.uses_lfs() {
        repository.supply_lfs(&cx.mirror().dir, &unpushed_content)?;
    }
    submodules::check_out(&repository, &plan, false)?;
    if of_base.is_some() {
        repository.install_hooks(&[])?;
    }
    Ok(scratch)
}

impl Scratch for ScratchTree {
    fn place(&self) -> Launch {
        self.place.clone()
    }

    fn copy_private_files(&self) -> Result<()> {
        self.shared.copy_into(&self.place.dir, &self.hooks, &mut BTreeSet::new())
    }
}

impl Drop for ScratchTree {
    fn drop(&mut self) {
        for part in &self.parts {
            // The next one for this item removes what is left.
            let _ = remove_path(part);
        }
    }
}
