//! A throwaway worktree, for jobs that only read.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use shiftwork_core::Result;
use shiftwork_core::ports::{Launch, Ran, Scratch, Watch};
use shiftwork_lease::Oid;

use super::GitWorktree;
use super::lifetime::{add, remove};
use crate::Repo;
use crate::workspace::Shared;

struct ScratchTree {
    shared: Arc<Shared>,
    place: Launch,
}

impl GitWorktree {
    pub(super) fn make_scratch(&self, at: &Oid) -> Result<Box<dyn Scratch>> {
        let dir = self.shared.worktree_dir().join(".scratch");
        let path = dir.join(self.id.key());
        Repo::write_file(&dir.join(".gitignore"), b"*\n")?;
        remove(self.repo(), &path)?;
        add(self.repo(), &path, at)?;
        Ok(Box::new(ScratchTree { shared: self.shared.clone(), place: self.place_at(path) }))
    }
}

impl Scratch for ScratchTree {
    fn place(&self) -> Launch {
        self.place.clone()
    }

    fn set_up(&self, watch: &dyn Watch) -> Result<Ran> {
        self.shared.copy_into(&self.place.dir, &mut BTreeSet::new())?;
        self.shared.run_setup_hook(|| self.place(), watch)
    }

    fn serve(&self, command: &str, watch: &dyn Watch) -> Result<Ran> {
        // The agent beside it holds the item's lock, and sets how long both may take.
        let place = Launch { lock: None, timeout: Duration::ZERO, stall: Duration::ZERO, ..self.place() };
        // A command that puts its server in the background and exits would take the server with it.
        self.shared.shell(&format!("({command}\n) && while sleep 3600; do :; done"), place, watch)
    }
}

impl Drop for ScratchTree {
    fn drop(&mut self) {
        let _ = remove(&self.shared.repo, &self.place.dir);
    }
}
