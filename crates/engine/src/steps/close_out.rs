//! The end of an item's life: after its merge, or because a person withdrew it.

use shiftwork_core::item::Item;
use shiftwork_core::ports::{Unwatched, Watch, Worktree};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Facts, Step, after_child, opted_out, ownership, review};
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Error, ErrorKind, Result, wording};
use shiftwork_lease::{ClaimRequest, Event, ItemId, Lease, Oid, Phase, Subject, Update, refs};

use super::Outcome;
use crate::Engine;
use crate::change::commands;
use crate::claim::{Claim, ClaimOptions, LockedItem};
use crate::product::{recover_tickets, set_prd_role};

/// Deeper than any tracker nests items, so only a loop of parents reaches it.
const MAX_DEPTH: usize = 16;

impl LockedItem<'_> {
    pub(super) fn close_out(&self) -> Result<Outcome> {
        let pull = self.judged.facts.pull.clone().flatten().ok_or_else(|| Error::not_found(wording::PULL_GONE))?;
        let done =
            self.survey.policy().targets().done_at(&self.survey.followed_base(&self.judged.facts, &pull.base))?;
        let base = Some(pull.base.clone());
        let branch = Some(pull.branch.clone());
        self.hold(
            ClaimOptions::new(ClaimRequest {
                base,
                branch,
                pr: Some(pull.number),
                ..ClaimRequest::new(Phase::Closing)
            }),
            |claim| {
                let engine = claim.engine;
                end_pull(claim, &pull)?;
                let note = claim.sanitize(&wording::completion_note(&pull));
                if let Some(item) = &claim.facts.item {
                    mark_done(claim, item, done, &note)?;
                    match engine.roll_up_parents(item) {
                        // No tick looks at a parent that is in no working role, so only this close-out can try again.
                        Err(error) if error.is_transient() => return Err(error.into()),
                        Err(error) => engine.warn(Some(claim.id()), &format!("its parent was not rolled up: {error}")),
                        Ok(()) => {}
                    }
                }
                engine.clear_worktree(claim.tree, &claim.held.lease(), Some(&pull.head), claim);
                record_landing(claim, &pull)?;
                report_unheard(claim)?;
                engine.mark_green(&pull.branch, &pull.head)?;
                let may_delete = hand_over_children(claim, &pull)?;
                engine.forget_told(claim.id())?;
                claim.held.record(Event::Closed { pr: Some(pull.number), head: Some(pull.head.clone()), note });
                claim.archive(&clear_remote(claim, &pull, may_delete))?;
                Ok(Outcome::ClosedOut(pull.number))
            },
        )
    }

    /// The branch and the checkpoint stay, so the work goes on from there if the item comes back.
    pub(super) fn withdraw(&self, discard: bool) -> Result<Outcome> {
        self.hold(ClaimOptions::new(ClaimRequest::new(Phase::Closing)), |claim| {
            if claim.facts.prd.is_none() {
                claim.adopt_worktree();
                claim.save_if_changed()?;
                claim.engine.clear_worktree(claim.tree, &claim.held.lease(), None, claim);
                if !discard {
                    take_leave(claim)?;
                }
            } else {
                recover_tickets(claim)?;
                // A change of labels that was cut short has left the old one beside the new.
                if claim.facts.prd.as_ref().is_some_and(|known| known.prd.role == PrdRole::Ticketed) {
                    set_prd_role(claim, PrdRole::Ticketed)?;
                }
            }
            if discard {
                claim.held.discard()?;
                return Ok(Outcome::Discarded);
            }
            claim.held.record(Event::Closed { pr: None, head: None, note: wording::WITHDRAWN.into() });
            claim.archive(&[])?;
            Ok(Outcome::Archived)
        })
    }
}

/// Leaves the pull request as over, and saying which rule merged it.
fn end_pull(claim: &Claim<'_>, pull: &PullRequest) -> Result<()> {
    let forge = &claim.engine.ports.forge;
    let summary = claim.summary();
    // A stacked one that a person pushed to the base is still open on its parent's branch.
    let is_still_open = summary.stack.parent.is_some()
        && forge.snapshot(pull.number)?.is_some_and(|shown| shown.state != PullState::Merged);
    if is_still_open {
        let fork = summary.built_on.last().map_or(&pull.head, |(_, commit)| commit);
        if !forge.is_hosted() {
            forge.retarget(claim.held.confirm()?, pull.number, &pull.base, fork)?;
        }
        return forge.close(claim.held.confirm()?, pull.number);
    }
    forge.record_merge(claim.held.confirm()?, pull)?;
    let Some((_, merge)) = summary.merging.merge.filter(|(_, it)| it.rule.is_some() && it.head == pull.head) else {
        return Ok(());
    };
    let tag = fingerprint(["merged", merge.head.as_str()]);
    if !review::has_reply(pull, &tag) {
        let text = review::tagged_reply(&claim.sanitize(&wording::merge_record(&merge)), &tag);
        match forge.reply(claim.held.confirm()?, pull.number, None, &text) {
            Err(error) if error.is_transient() || error.marker().is_some() => return Err(error),
            Err(error) => {
                claim.engine.warn(Some(claim.id()), &format!("only its ledger says why it was merged: {error}"))
            }
            Ok(()) => {}
        }
    }
    Ok(())
}

/// Moves the pull requests on its branch to its base. Says whether the branch can then go.
fn hand_over_children(claim: &Claim<'_>, pull: &PullRequest) -> Result<bool> {
    match claim.engine.retarget_children(&claim.held, &pull.branch, &claim.real_base()) {
        Ok(pulls) if pulls.is_empty() => {}
        Ok(pulls) => claim.held.record(Event::ClosedChildren { pulls }),
        Err(error) if error.is_transient() || error.marker().is_some() => return Err(error),
        Err(error) => {
            claim.engine.warn(Some(claim.id()), &format!("{} is kept for what is built on it: {error}", pull.branch));
            return Ok(false);
        }
    }
    Ok(true)
}

/// What was told too late stays in the ledger, and whoever said it learns that nothing came of it.
fn report_unheard(claim: &Claim<'_>) -> Result<()> {
    let heard = claim.summary().told;
    for told in claim.engine.told(claim.id())?.into_iter().filter(|told| !heard.contains(&told.id)) {
        let text = wording::never_heard(&told);
        claim.engine.warn(Some(claim.id()), &text);
        claim.engine.notify("unheard", Some(claim.id()), &text, None);
        claim.held.record(Event::Told(told));
    }
    Ok(())
}

/// Writes down where the change is, so that it can be followed from there.
pub(crate) fn record_landing(claim: &Claim<'_>, pull: &PullRequest) -> Result<()> {
    let summary = claim.summary();
    if summary.landed.as_ref().is_some_and(|landed| Some(&landed.after) == pull.merge_commit.as_ref()) {
        return Ok(());
    }
    let landed = || claim.survey.landed(pull, summary.built_on.last().map(|(_, commit)| commit));
    let landed = match landed() {
        // The forge may have told of a merge that came after the last fetch.
        None if pull.merge_commit.is_some() => claim.engine.ports.store.sync().map(|()| landed())?,
        landed => landed,
    };
    landed.into_iter().for_each(|landed| claim.held.record(Event::Landed(landed)));
    Ok(())
}

/// Leaves nothing behind that looks like work under way on a withdrawn item.
fn take_leave(claim: &Claim<'_>) -> Result<()> {
    let engine = claim.engine;
    let id = claim.id();
    let policy = claim.survey.policy();
    let item = claim.facts.item.as_ref();
    // Only a lease that was already closing, or an item that went to another repository, is in a working role here.
    if claim.facts.role(policy.capabilities).is_working() {
        return Ok(());
    }
    if let Some(pull) = claim.facts.pull.iter().flatten().find(|pull| pull.state == PullState::Open) {
        let may_close = !pull.queued && ownership::is_own_pull(pull, claim.facts, &policy);
        match may_close.then(|| close_pull(claim, pull)) {
            Some(Ok(())) => {}
            Some(Err(error)) if error.is_transient() || error.marker().is_some() => return Err(error),
            Some(Err(error)) => engine.warn(Some(id), &format!("pull request {} stays open: {error}", pull.name())),
            None => {
                engine.warn(Some(id), &format!("pull request {} stays open, and is no longer answered", pull.name()))
            }
        }
    }
    if item.is_none_or(|item| item.role.is_over()) {
        engine.forget_told(id)?;
    }
    let Some(item) = item.filter(|item| opted_out(item, &policy).is_none()) else { return Ok(()) };
    // Or it would look claimed when it is reopened.
    let names = &policy.capabilities.names;
    let mut claimed: Vec<_> = [Some(names.claimed.clone()), names.review.clone()].into_iter().flatten().collect();
    claimed.retain(|label| policy.capabilities.roles_are_labels && item.role.is_over() && item.has_label(label));
    if !claimed.is_empty() {
        match engine.ports.tracker.relabel(claim.held.confirm()?, id, &[], &claimed) {
            Err(error) if !error.is_transient() => engine.warn(Some(id), &format!("it keeps its label: {error}")),
            written => written?,
        }
    }
    if claim.summary().writing_runs().next().is_some() {
        claim.show_status(&wording::status_withdrawn(
            claim.branch_tip().map(|_| claim.held.lease().branch()).as_deref(),
        ));
    }
    Ok(())
}

fn close_pull(claim: &Claim<'_>, pull: &PullRequest) -> Result<()> {
    let forge = &claim.engine.ports.forge;
    let tag = fingerprint(["withdrawn", claim.held.lease().lease_id.as_str()]);
    if !review::has_reply(pull, &tag) {
        let text = review::tagged_reply(&wording::closing_comment(claim.facts.item.as_ref(), pull), &tag);
        forge.reply(claim.held.confirm()?, pull.number, None, &text)?;
    }
    forge.close(claim.held.confirm()?, pull.number)
}

fn mark_done(claim: &Claim<'_>, item: &Item, done: String, note: &str) -> Result<()> {
    let tracker = &claim.engine.ports.tracker;
    let id = claim.id();
    let stages = &tracker.capabilities().names.done;
    if claim.engine.capabilities().takes_comments {
        let history = tracker.history(item)?;
        claim.engine.put_status(&claim.held, item, note)?;
        // A person who dropped it, or moved it further on, has had the last word.
        let settled = match &item.role {
            Role::Done(name) => stages.rank(name) >= stages.rank(&done),
            Role::Closed if stages.is_terminal(&done) => !tracker.capabilities().roles_are_labels,
            // A tracker's own integration closes it at any merge, also one short of production.
            Role::Closed => !history.role_change.is_some_and(|change| change.by.bot && !change.by.is_us),
            role => *role == Role::Dropped,
        };
        if !settled {
            claim.set_role(&Role::Done(done.clone()))?;
        }
    }
    if stages.is_terminal(&done) && !item.role.is_over() {
        tracker.close(claim.held.confirm()?, id, note)?;
    }
    Ok(())
}

/// Deletes the task branch and the checkpoint, and keeps whatever they hold beyond the merge.
fn clear_remote(claim: &Claim<'_>, pull: &PullRequest, may_delete: bool) -> Vec<Update> {
    let engine = claim.engine;
    let id = claim.id();
    let mut updates = vec![];
    let merged = |tip: &Oid| {
        claim.is_ancestor(tip, &pull.head) || claim.base_tip().is_ok_and(|base| claim.is_ancestor(tip, &base))
    };
    match claim.branch_tip() {
        Some(tip) if !merged(&tip) => {
            engine.warn(Some(id), &format!("{} has commits that came after the merge, so it is kept", pull.branch));
        }
        Some(tip) if may_delete && engine.config().is_own_branch(id, &pull.branch) => {
            updates.push(Update::delete(refs::head(&pull.branch), tip))
        }
        _ => {}
    }
    updates.extend(claim.remote_checkpoint().into_iter().flat_map(|checkpoint| claim.set_aside(checkpoint)));
    updates
}

impl Engine {
    /// Tidying up never holds an item. What cannot be removed stays, with whatever it holds.
    fn clear_worktree(&self, tree: &dyn Worktree, lease: &Lease, merged: Option<&Oid>, watch: &dyn Watch) {
        let id = &lease.task_id;
        // After a merge, only what was merged is safe: the rest is about to be reported.
        let kept = if merged.is_none() { vec![refs::head(&lease.branch()), refs::work(id)] } else { vec![] };
        let tips =
            kept.into_iter().chain(lease.base().map(|base| refs::head(&base))).filter_map(|name| self.tip(&name));
        let safe = Vec::from_iter(tips.chain(merged.cloned()));
        let place = self.ports.workspace.worktree_path(id);
        let place = place.display();
        let warning = match tree.remove(&safe, &|place| commands::tear_down(self, place, watch)) {
            Ok(None) => return,
            Ok(Some(saved)) => format!("{place} holds work that is not merged, so it is kept, and saved in {saved}"),
            Err(error) => format!("{place} could not be removed, so look at it and delete it yourself: {error}"),
        };
        self.warn(Some(id), &warning);
    }

    /// Removes this clone's worktrees of items that another clone has finished.
    pub(crate) fn sweep(&self) {
        let sweep_one = |id: &ItemId| -> Result<()> {
            let leases = &self.ports.leases;
            let subject = Subject::from(id);
            let (None, Some(record)) = (leases.get(&subject)?, leases.archived(&subject)?) else { return Ok(()) };
            let Some(tree) = self.ports.workspace.lock(id)? else { return Ok(()) };
            // A worker here may have come and gone since the tick began.
            self.ports.store.sync()?;
            let merged = record.ledger.entries().iter().rev().find_map(|entry| match &entry.event {
                Event::Closed { head, .. } => head.as_ref(),
                _ => None,
            });
            if leases.get(&subject)?.is_none() {
                self.clear_worktree(&*tree, &record.lease, merged, &Unwatched);
            }
            Ok(())
        };
        if self.settings.dry_run {
            return;
        }
        for id in &self.ports.workspace.worktrees() {
            sweep_one(id).unwrap_or_else(|error| self.warn(Some(id), &error.to_string()));
        }
    }

    pub(super) fn roll_up_parents(&self, child: &Item) -> Result<()> {
        let mut next = child.parent.clone();
        for _ in 0..MAX_DEPTH {
            let Some(id) = next else { break };
            // The change is most often that someone else has closed it, which a second look shows.
            let parent = match self.roll_up_parent(&id)? {
                None => self.roll_up_parent(&id)?,
                parent => parent,
            };
            let changed = || Error::new(ErrorKind::Transient, format!("its parent {id} changed just now"));
            next = parent.ok_or_else(changed)?.item.and_then(|item| item.parent);
        }
        Ok(())
    }

    /// Returns the facts that it went by, or `None` if the parent has changed meanwhile and must not be left so.
    fn roll_up_parent(&self, id: &ItemId) -> Result<Option<Facts>> {
        self.ports.tracker.refresh()?;
        let survey = self.survey()?;
        let mut facts = survey.read(id, false)?.facts;
        if let Some(Step::RollUp { role, note }) = survey.apply(&mut facts, after_child)? {
            // Whoever else closes the parent may stop between its done label and the close, where no tick sees it.
            let is_done = matches!(facts.role(self.ports.tracker.capabilities()), Role::Done(_));
            let must_see_it_through = is_done || role == Role::Closed;
            let result = Ok(match self.roll_up(&facts, &role, note.as_deref()) {
                Ok(Outcome::Changed) if must_see_it_through => return Ok(None),
                Err(error) if must_see_it_through && matches!(error.kind, ErrorKind::NotMine(_)) => {
                    return Err(Error { kind: ErrorKind::Transient, ..error });
                }
                outcome => outcome?,
            });
            self.report(crate::Progress::Ended { id, result: &result });
        }
        Ok(Some(facts))
    }
}
