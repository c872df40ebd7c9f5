//! Leases for a dry run that starts an agent.

use std::sync::Arc;
use std::time::Duration;

use shiftwork_lease::{CommitInfo, Oid, Pushed, RefStore, StoreError, Tip, Update};

/// Reads like the real store, and sends nothing.
pub struct DryRunStore(pub Arc<dyn RefStore>);

impl RefStore for DryRunStore {
    fn sync(&self) -> Result<(), StoreError> {
        self.0.sync()
    }

    fn tip(&self, name: &str) -> Option<Tip> {
        self.0.tip(name)
    }

    fn list(&self, prefix: &str) -> Vec<Tip> {
        self.0.list(prefix)
    }

    fn read(&self, files: &[(&Oid, &str)]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.0.read(files)
    }

    fn replaced_archives(&self, tips: &[Oid]) -> Result<Vec<(Oid, Oid)>, StoreError> {
        self.0.replaced_archives(tips)
    }

    fn history(&self, tip: &Oid) -> Result<Vec<CommitInfo>, StoreError> {
        self.0.history(tip)
    }

    fn commit(&self, files: &[(&str, &[u8])], parents: &[Oid], message: &str) -> Result<Oid, StoreError> {
        self.0.commit(files, parents, message)
    }

    fn push_atomic(&self, _: &[Update], _: Duration) -> Pushed {
        Pushed::Applied
    }
}
