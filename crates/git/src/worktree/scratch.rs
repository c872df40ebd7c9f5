//! A throwaway worktree, for jobs that only read.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use shiftwork_core::ports::{Launch, Scratch};
use shiftwork_core::{Error, Result};
use shiftwork_lease::Oid;

use super::ItemContext;
use super::folder::Folder;
use super::repository::{Contents, Repository, remove};
use super::state::State;
use crate::Repo;
use crate::workspace::Shared;

struct ScratchTree {
    shared: Arc<Shared>,
    place: Launch,
    /// The folder, its git folder and its index.
    parts: [PathBuf; 3],
}

pub(super) fn create(cx: &ItemContext, at: &Oid, base_name: &str) -> Result<Box<dyn Scratch>> {
    let repo = cx.repo();
    let dir = cx.shared.worktree_dir().join(".scratch");
    Repo::write_file(&dir.join(".gitignore"), b"*\n")?;
    let folder = Folder::new(repo.clone(), dir.join(cx.id.key()), cx.item_dir.join("scratch.index"));
    let repository = Repository { repo, folder: &folder, user: cx.user()?, dir: cx.item_dir.join("scratch.git") };
    let parts = [folder.path.clone(), repository.dir.clone(), folder.index.clone()];
    parts.iter().try_for_each(|part| remove(part))?;
    remove(&folder.index.with_extension("index.lock"))?;
    let scratch = ScratchTree { shared: cx.shared.clone(), place: cx.place_at(folder.path.clone()), parts };

    let base = cx.shared.store.branch(base_name).unwrap_or_else(|| at.clone());
    cx.mirror().update(&*cx.shared.store, &base)?;
    fs::create_dir_all(&folder.path).map_err(Error::io(&folder.path))?;
    folder.git(["read-tree", "--reset", "-u", at.as_str()]).run()?;
    let base = repo.merge_base(&base, &[at]).unwrap_or(base);
    let state = State::at(repo, at)?;
    repository.reset(&Contents {
        state: &state,
        branch: None,
        base_name,
        base: &base,
        conflicts: &[],
        by_setup: None,
    })?;
    Ok(Box::new(scratch))
}

impl Scratch for ScratchTree {
    fn place(&self) -> Launch {
        self.place.clone()
    }

    fn copy_private_files(&self) -> Result<()> {
        self.shared.copy_into(&self.place.dir, &mut BTreeSet::new())
    }
}

impl Drop for ScratchTree {
    fn drop(&mut self) {
        for part in &self.parts {
            // The next one for this item removes what is left.
            let _ = remove(part);
        }
    }
}
