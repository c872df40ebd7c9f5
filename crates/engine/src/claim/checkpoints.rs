//! Saving the worktree's work to the remote.

use std::sync::atomic::Ordering;

use parking_lot::MutexGuard;
use shiftwork_core::Result;
use shiftwork_core::config::Checkpoints;
use shiftwork_core::ports::Share;
use shiftwork_lease::{LeaseError, Oid, Update, refs};

use super::Claim;

impl Claim<'_> {
    pub fn remote_checkpoint(&self) -> Option<Oid> {
        self.engine.tip(&refs::work(self.id()))
    }

    /// As of the last sync.
    pub(super) fn is_taken_over(&self) -> bool {
        let theirs = self.engine.ports.leases.get(self.held.subject()).ok().flatten();
        theirs.is_none_or(|record| record.lease.lease_token != self.held.lease().lease_token)
    }

    /// The updates that move the remote's checkpoint out of the way.
    pub fn set_aside(&self, checkpoint: Oid) -> [Update; 2] {
        let saved = refs::saved(self.id(), checkpoint.short());
        self.engine.warn(Some(self.id()), &format!("work that is not on its branch is saved in {saved} on the remote"));
        [Update::advance(saved, checkpoint.clone()), Update::delete(refs::work(self.id()), checkpoint)]
    }

    /// Whether the worktree holds the newest state of the work, and so is worth a checkpoint.
    pub fn has_work(&self) -> bool {
        self.has_work.load(Ordering::Relaxed)
    }

    pub fn set_has_work(&self, has_work: bool) {
        self.has_work.store(has_work, Ordering::Relaxed);
    }

    /// For a worktree that this claim has not entered.
    pub fn adopt_worktree(&self) {
        let is_ours = self.tree.exists() && self.engine.did_last_work(self.facts.summary());
        // The ledger names a clone as soon as it claims a run, also if it dies before it has fetched the work.
        self.set_has_work(is_ours && self.remote_checkpoint().is_none_or(|newest| self.tree.is_as_new_as(&newest)));
    }

    /// No checkpoint is taken while this lives, so none can land after the push that supersedes it.
    pub fn pause_checkpoints(&self) -> MutexGuard<'_, ()> {
        self.saving.lock()
    }

    pub fn save_if_changed(&self) -> Result<()> {
        let _paused = self.pause_checkpoints();
        Ok(self.send_checkpoint(|with| self.heartbeat(with))?.unwrap_or(Ok(()))?)
    }

    /// Makes a write of the lease that carries a checkpoint. If the checkpoint fails, the write is made without it.
    pub fn with_checkpoint(&self, write: impl Fn(&[Update]) -> Result<(), LeaseError>) -> Result<()> {
        let _paused = self.pause_checkpoints();
        match self.send_checkpoint(&write) {
            Ok(Some(written)) => return Ok(written?),
            Ok(None) => {}
            Err(failure) => {
                let warning = format!("a checkpoint failed, so the work is only on this machine: {failure}");
                self.engine.warn(Some(self.id()), &warning);
            }
        }
        Ok(write(&[])?)
    }

    /// Gives how `write` went, or `None` if the remote needs no checkpoint. The error is the checkpoint's own.
    fn send_checkpoint(
        &self,
        write: impl Fn(&[Update]) -> Result<(), LeaseError>,
    ) -> Result<Option<Result<(), LeaseError>>> {
        if !self.has_work() {
            return Ok(None);
        }
        let mut share = match self.engine.config().lease.checkpoints {
            Checkpoints::Remote => Share::FilesAndCommits,
            Checkpoints::Local => Share::Nothing,
        };
        let mut has_moved = false;
        let mut refusal: Option<LeaseError> = None;
        loop {
            let newest = self.remote_checkpoint();
            // It may be a successor's. A checkpoint on top of that would later pass for the newer one, without its work.
            if newest.as_ref().is_some_and(|newest| self.is_taken_over() && !self.tree.is_as_new_as(newest)) {
                return self.tree.checkpoint(None, Share::Nothing).map(|_| None);
            }
            let Some(checkpoint) = self.tree.checkpoint(newest.as_ref(), share)? else {
                return refusal.map_or(Ok(None), |refusal| Err(refusal.into()));
            };
            match write(&[Update::advance(refs::work(self.id()), checkpoint)]) {
                // An earlier one of ours has landed late.
                Err(LeaseError::Moved { .. }) if !has_moved => has_moved = true,
                Err(error @ LeaseError::Refused { .. }) if share != Share::FilesOnly => {
                    share = Share::FilesOnly;
                    refusal = Some(error);
                }
                Err(error @ (LeaseError::Refused { .. } | LeaseError::Moved { .. })) => return Err(error.into()),
                written => return Ok(Some(written)),
            }
        }
    }
}
