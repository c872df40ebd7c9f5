//! Removing old logs.

use std::fs;
use std::path::{Path, PathBuf};

use shiftwork_engine::Engine;
use shiftwork_git::Repo;
use shiftwork_lease::ItemId;

use super::journal;

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes the journals and the agents' logs that are older than `daemon.keep_logs`.
pub fn prune(repo: &Repo, engine: &Engine) {
    let keep = engine.config().daemon.keep_logs.0;
    let is_old = |path: &PathBuf| {
        !keep.is_zero()
            && path.metadata().and_then(|meta| meta.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|age| age > keep))
    };
    let is_idle = |item: &PathBuf| {
        let id = item.file_name().and_then(|key| ItemId::from_key(key.to_str()?).ok());
        id.is_some_and(|id| engine.ports().workspace.lock_is_free(&id))
    };
    let runs = entries(&repo.state_dir().join("items")).filter(is_idle).flat_map(|item| entries(&item.join("runs")));
    for old in runs.chain(entries(&repo.state_dir().join(journal::FOLDER))).filter(is_old) {
        let _ = if old.is_dir() { fs::remove_dir_all(old) } else { fs::remove_file(old) };
    }
}
