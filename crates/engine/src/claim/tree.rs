//! Moving work between the worktree and the remote.

use std::sync::atomic::Ordering;

use shiftwork_core::config::Checkpoints;
use shiftwork_core::ports::{Entrance, Exit, Ran};
use shiftwork_core::pull::PullState;
use shiftwork_core::{Error, Result, wording};
use shiftwork_lease::ledger::{Block, Cause, Finished};
use shiftwork_lease::{Event, LeaseError, Oid, Update, refs};

use super::{Claim, Flow, Halt, Setback, Stop};

/// How often the branch may move under a push before the item goes back to the queue.
const PUSH_RACES: u32 = 5;

impl Claim<'_> {
    pub fn base(&self) -> String {
        self.held.lease().base().unwrap_or_else(|| self.survey.policy().targets().usual_base().into())
    }

    pub fn base_tip(&self) -> Result<Oid> {
        self.engine.base_tip(&self.base())
    }

    pub fn branch_tip(&self) -> Option<Oid> {
        self.engine.tip(&refs::head(&self.held.lease().branch()))
    }

    pub fn remote_checkpoint(&self) -> Option<Oid> {
        self.engine.tip(&refs::work(self.id()))
    }

    pub fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> bool {
        self.engine.ports.workspace.is_ancestor(ancestor, of)
    }

    /// What Shiftwork pushed last, if someone has since rewritten the branch without it. Building on it would bring it back.
    fn dropped_commit(&self) -> Option<Oid> {
        self.summary().pushed.filter(|pushed| self.branch_tip().is_some_and(|tip| !self.is_ancestor(pushed, &tip)))
    }

    /// The updates that move the remote's checkpoint out of the way.
    pub fn set_aside(&self, checkpoint: Oid) -> [Update; 2] {
        let saved = refs::saved(self.id(), checkpoint.short());
        self.engine.warn(Some(self.id()), &format!("work that is not on its branch is saved in {saved} on the remote"));
        [Update::advance(saved, checkpoint.clone()), Update::delete(refs::work(self.id()), checkpoint)]
    }

    /// Brings the worktree to the newest state of the work, wherever that was done.
    pub fn enter(&self) -> Result<()> {
        let base = self.base_tip()?;
        self.engine.ports.workspace.preflight(&base)?;
        let (branch_tip, mut checkpoint) = (self.branch_tip(), self.remote_checkpoint());
        let outdated = |work: &Oid| self.dropped_commit().is_some_and(|dropped| self.is_ancestor(&dropped, work));
        if let Some(old) = checkpoint.take_if(|old| outdated(old)) {
            self.held.push(&self.set_aside(old))?;
        }
        let here = self.entered.load(Ordering::Relaxed) || self.engine.is_workplace(self.facts.summary());
        let ours = here && self.tree.head().map_or(self.dropped_commit().is_none(), |head| !outdated(&head));
        let entrance = Entrance { branch: self.held.lease().branch(), base, branch_tip, checkpoint, ours };
        if let Some(saved) = self.tree.enter(&entrance, self)? {
            self.engine.warn(Some(self.id()), &format!("what the old worktree here held is saved in {saved}"));
        }
        self.entered.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Turns a hook, check or commit that did not pass into a setback.
    pub fn judge_run(&self, what: &str, ran: Ran) -> Flow<Result<(), Setback>> {
        match ran.exit {
            Exit::Code(0) => Ok(Ok(())),
            Exit::Stopped => Err(self.interrupted()),
            exit => Ok(Err(Setback { what: format!("{what} {exit}"), output: ran.output })),
        }
    }

    pub fn commit(&self, message: &str) -> Flow<Result<(), Setback>> {
        self.judge_run("`git commit`", self.tree.commit(message, self)?)
    }

    /// Merges `other` into a clean worktree, and commits that if it can. Returns the files that conflict.
    pub fn catch_up(&self, other: &Oid, name: &str) -> Flow<Vec<String>> {
        if self.is_ancestor(other, &self.tree.head()?) || !self.tree.is_clean()? {
            return Ok(vec![]);
        }
        let conflicts = self.tree.merge(other)?;
        if conflicts.is_empty() {
            // If a hook refuses, the merge stays open and goes in with the next commit.
            let _ = self.commit(&format!("Merge {name} into {}\n", self.held.lease().branch()))?;
        }
        Ok(conflicts)
    }

    /// The update that brings the remote's checkpoint up to date, if it is behind.
    pub(super) fn checkpoint(&self) -> Result<Vec<Update>> {
        if !self.entered.load(Ordering::Relaxed) {
            return Ok(vec![]);
        }
        let shared = self.engine.config().lease.checkpoints == Checkpoints::Remote;
        let new = self.tree.checkpoint()?.filter(|new| shared && self.remote_checkpoint().as_ref() != Some(new));
        Ok(new.map(|new| Update::advance(refs::work(self.id()), new)).into_iter().collect())
    }

    pub fn save_if_changed(&self) -> Result<()> {
        let _saving = self.saving.lock();
        let updates = self.checkpoint()?;
        if updates.is_empty() { Ok(()) } else { Ok(self.heartbeat(&updates)?) }
    }

    /// Makes a write of the lease that carries a checkpoint. If the checkpoint fails, the write is made without it.
    pub fn with_checkpoint(&self, write: impl Fn(&[Update]) -> Result<(), LeaseError>) -> Result<()> {
        let _saving = self.saving.lock();
        let failure = match self.checkpoint() {
            Ok(updates) => match write(&updates) {
                Err(error @ (LeaseError::Refused { .. } | LeaseError::Moved { .. })) if !updates.is_empty() => {
                    error.into()
                }
                written => return Ok(written?),
            },
            Err(error) => error,
        };
        self.engine
            .warn(Some(self.id()), &format!("a checkpoint failed, so the work is only on this machine: {failure}"));
        Ok(write(&[])?)
    }

    /// Says that the worktree has the newest state of the work, although this claim has not entered it.
    pub fn vouch_for_worktree(&self) {
        self.entered.store(self.tree.exists() && self.engine.is_workplace(self.facts.summary()), Ordering::Relaxed);
    }

    /// The fenced push. It is a fast-forward: commits that arrived on the branch are merged in first. Returns the files
    /// that conflict with them, in which case nothing is pushed.
    pub fn publish(&self, mut finished: Finished) -> Flow<Vec<String>> {
        let branch = self.held.lease().branch();
        let mut races = 0;
        loop {
            self.look_around();
            self.go_on()?;
            self.check_pull_is_open(finished.round.is_some())?;
            let (tip, head) = (self.branch_tip(), self.tree.head()?);
            if self.dropped_commit().is_some_and(|dropped| self.is_ancestor(&dropped, &head)) {
                return Err(Stop::Halt(Halt::Overtaken("a person rewrote its branch")));
            }
            if let Some(tip) = &tip {
                let conflicts = self.catch_up(tip, &format!("the remote's {branch}"))?;
                if !conflicts.is_empty() {
                    return Ok(conflicts);
                } else if !self.is_ancestor(tip, &self.tree.head()?) {
                    return Err(Error::failed(format!("cannot commit the merge of the remote's {branch}")).into());
                }
            }
            finished.head = self.tree.head()?;
            let _saving = self.saving.lock();
            // The exact tip is expected, so that a branch that was deleted after its merge is not made again.
            let push = (tip.as_ref() != Some(&finished.head))
                .then(|| Update::swap(refs::head(&branch), tip, finished.head.clone()));
            let superseded = self.remote_checkpoint().map(|old| Update::delete(refs::work(self.id()), old));
            match self
                .held
                .push_with(Event::Finished(finished.clone()), &Vec::from_iter(push.into_iter().chain(superseded)))
            {
                Err(LeaseError::Moved { .. }) if races < PUSH_RACES => races += 1,
                pushed => {
                    pushed?;
                    self.tree.published(&finished.head)?;
                    return Ok(vec![]);
                }
            }
        }
    }

    fn check_pull_is_open(&self, responding: bool) -> Flow<()> {
        let (forge, Some(number)) = (&self.engine.ports.forge, self.held.lease().pr_number) else { return Ok(()) };
        forge.refresh(&[number])?;
        match forge.snapshot(number)? {
            Some(pull) if pull.state == PullState::Merged => {
                Err(Stop::Halt(Halt::Overtaken("its pull request was merged")))
            }
            Some(pull) if pull.state == PullState::Closed && responding => {
                Err(Stop::Block(Block::new(Cause::PullClosed, wording::pull_closed(&pull))))
            }
            _ => Ok(()),
        }
    }
}
