//! [`RefStore`] on git remotes: the mirror, seen through the folds, with heartbeats sent together.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_lease::fold::Folded;
use shiftwork_lease::{CommitInfo, Oid, Pushed, RefStore, StoreError, Tip, Update, refs};

use crate::batcher::PushBatcher;
use crate::mirror::Mirror;
use crate::{Remotes, Repo};

pub struct GitStore {
    mirror: Arc<Mirror>,
    refs: Folded<Mirror>,
    batcher: PushBatcher,
}

impl GitStore {
    /// Its view is empty until the first [`RefStore::sync`].
    pub fn new(repo: Repo, remotes: Remotes) -> Self {
        let mirror = Arc::new(Mirror::new(repo, remotes));
        Self { refs: Folded::new(mirror.clone()), mirror, batcher: PushBatcher::default() }
    }

    pub(crate) fn repo(&self) -> &Repo {
        &self.mirror.repo
    }

    pub fn remotes(&self) -> &Remotes {
        &self.mirror.remotes
    }

    pub fn folds(&self) -> &Folded<impl RefStore> {
        &self.refs
    }

    /// As of the last sync.
    pub fn default_branch(&self) -> shiftwork_core::Result<String> {
        self.mirror.default_branch()
    }

    pub fn branch(&self, name: &str) -> Option<Oid> {
        self.tip(&refs::head(name)).map(|tip| tip.oid)
    }
}

impl RefStore for GitStore {
    fn sync(&self) -> Result<(), StoreError> {
        self.refs.sync()
    }

    fn tip(&self, name: &str) -> Option<Tip> {
        self.refs.tip(name)
    }

    fn list(&self, prefix: &str) -> Vec<Tip> {
        self.refs.list(prefix)
    }

    fn list_since(&self, prefix: &str, since: Timestamp) -> Vec<Tip> {
        self.refs.list_since(prefix, since)
    }

    fn read(&self, files: &[(&Oid, &str)]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.refs.read(files)
    }

    fn replaced_archives(&self, tips: &[Oid]) -> Result<Vec<(Oid, Oid)>, StoreError> {
        self.refs.replaced_archives(tips)
    }

    fn history(&self, tip: &Oid) -> Result<Vec<CommitInfo>, StoreError> {
        self.refs.history(tip)
    }

    fn commit(&self, files: &[(&str, &[u8])], parents: &[Oid], message: &str) -> Result<Oid, StoreError> {
        self.refs.commit(files, parents, message)
    }

    fn push_atomic(&self, updates: &[Update], patience: Duration) -> Pushed {
        self.refs.push_atomic(updates, patience)
    }

    fn push_batched(&self, updates: &[Update], leeway: Duration, patience: Duration) -> Pushed {
        self.batcher.push(&self.refs, updates, leeway, patience)
    }
}
