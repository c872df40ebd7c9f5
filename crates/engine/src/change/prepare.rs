//! Prepare: a worktree with the newest state of the work, set up, with every merge that is due begun.

use std::collections::BTreeSet;

use shiftwork_core::change::Obstacle;
use shiftwork_core::ports::{Moved, RemoteWork, Watch, Worktree};
use shiftwork_core::rules::stack::ParentState;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Result, wording};
use shiftwork_lease::ledger::{Block, Cause};
use shiftwork_lease::{Event, ItemId, Oid, refs};

use super::checks::Checked;
use super::{StageResult, Task, base, commands, restack};
use crate::Engine;
use crate::claim::{Claim, Flow, Halt, Stop};

/// What the stages know of the worktree.
#[derive(Default)]
pub(super) struct Workbench {
    is_entered: bool,
    /// A commit of the base that the work must have. It is fixed, so that a busy base cannot hold the work up.
    base: Option<Oid>,
    /// The tip of a branch that has a commit which the base has dropped. The work replaces it.
    pub replaces: Option<Oid>,
    /// The commit that the work has been rebuilt without.
    pub dropped: Option<Oid>,
    /// The commit that it is being restacked onto, until the ledger says so.
    pub restacked: Option<Oid>,
    /// The item's own file has been marked as done in the work.
    pub has_closed_task: bool,
    /// The ids of the instructions that the last run under this claim had.
    pub heard: Option<BTreeSet<String>>,
    /// The last commit that passed the checks. An agent that only explains itself leaves it as it is.
    pub checked: Option<(Oid, Checked)>,
    /// The next run is asked for its reason for the flags.
    pub awaits_reason: bool,
    /// The reason that a run gave, until the flags are known.
    pub flag_reason: Option<String>,
}

/// What must come into the work before it can be verified.
pub(super) enum Due {
    Merge {
        commit: Oid,
        name: String,
    },
    /// What the work was built on has been squashed or rewritten, so git would pick the wrong merge base.
    Restack {
        from: Oid,
        onto: Oid,
    },
    /// The base no longer has this commit, and the work does.
    Drop(Oid),
}

impl Workbench {
    pub fn want_base(&mut self, claim: &Claim<'_>) -> Result<()> {
        self.base = Some(claim.base_tip()?);
        Ok(())
    }

    pub fn follow_parent(&mut self, claim: &Claim<'_>) -> Flow<()> {
        if claim.follow_parent()? {
            self.want_base(claim)?;
        }
        Ok(())
    }

    /// `heads` are the commits that the work stands on.
    pub fn due(&self, claim: &Claim<'_>, heads: &[&Oid]) -> Flow<Option<Due>> {
        let has = |commit: &Oid| heads.iter().any(|head| claim.is_ancestor(commit, head));
        if unwanted_push(claim).is_some_and(|pushed| has(&pushed)) {
            return Err(Stop::Halt(Halt::Overtaken("a person rewrote its branch")));
        }
        if let Some(tip) = claim.branch_tip()
            && self.replaces.as_ref() != Some(&tip)
            && !has(&tip)
        {
            return Ok(Some(Due::Merge { commit: tip, name: "the remote's branch".into() }));
        }
        let summary = claim.summary();
        let base = claim.real_base();
        let upstream = claim.base_tip()?;
        if let Some(dropped) =
            heads.iter().find_map(|head| dropped_by_base(claim.engine, &summary, (&base, &upstream), head))
        {
            return Ok(Some(Due::Drop(dropped)));
        } else if let Some(due) = restack::due(claim, self.restacked.as_ref(), heads)? {
            return Ok(Some(due));
        }
        let Some(wanted) = self.base.clone().filter(|wanted| !has(wanted)) else { return Ok(None) };
        let tip = claim.base_tip()?;
        let commit = if claim.is_ancestor(&wanted, &tip) { wanted } else { tip };
        Ok((!has(&commit)).then(|| Due::Merge { commit, name: claim.base() }))
    }
}

pub(super) fn prepare(
    claim: &Claim<'_>,
    task: &Task<'_>,
    bench: &mut Workbench,
    has_answer: bool,
    has_setback: bool,
) -> Flow<StageResult> {
    let is_first = !bench.is_entered;
    if is_first || !claim.tree.exists() {
        if !claim.tree.exists() {
            base::fill_cache(claim)?;
        }
        enter_for_claim(claim)?;
        if base::uses_cache(claim.engine.config()) && claim.tree.needs_cache() {
            base::copy_cache(claim, &claim.tree.place())?;
        }
        while let Err(failure) =
            commands::judge(claim, commands::SETUP, commands::set_up(claim.engine, claim.id(), claim.tree, claim)?)?
        {
            claim.fail(&failure)?;
        }
        bench.is_entered = true;
    }
    let mut status = claim.tree.status()?;
    let (has_something_to_do, needs_base) = match task {
        Task::Implement { .. } => (true, false),
        Task::Round { pull, state, .. } => {
            (state.has_words() || !state.failures.is_empty() || !status.clean, pull.conflicts || pull.behind)
        }
    };
    // The base may hold what the item was waiting for, or mend what made it fail.
    let has_failed = || {
        let summary = claim.summary();
        summary.last_failure.is_some() || summary.parked_answer.is_some()
    };
    if is_first && (needs_base || claim.parent().is_some() || task.starts_anew() || has_failed()) {
        bench.want_base(claim)?;
    }
    while status.obstacles.is_empty()
        && let Some(due) = bench.due(claim, &[&status.head].into_iter().chain(&status.merging).collect::<Vec<_>>())?
    {
        let commit = begin(claim, bench, due)?;
        status = claim.tree.status()?;
        if status.obstacles.iter().any(|obstacle| matches!(obstacle, Obstacle::Conflicts(_))) {
            record_base(claim, status.merging.as_ref().unwrap_or(&status.head))?;
            require_submodules(claim)?;
            return Ok(StageResult::Conflicted(commit));
        }
        restack::record_fork(claim, bench, &status.head)?;
    }
    record_base(claim, &status.head)?;
    require_submodules(claim)?;
    let needs_author = has_setback || !status.obstacles.is_empty() || (is_first && !has_answer && has_something_to_do);
    Ok(StageResult::Prepared { needs_author })
}

/// It comes after the merges, since a person's push may have mended the cause.
fn require_submodules(claim: &Claim<'_>) -> Flow<()> {
    let causes = claim.tree.missing_submodules();
    if causes.is_empty() {
        return Ok(());
    }
    Err(Stop::Block(Block::new(Cause::Failures, wording::submodules_missing(&causes))))
}

/// Returns the commit that comes in.
fn begin(claim: &Claim<'_>, bench: &mut Workbench, due: Due) -> Flow<Oid> {
    let branch = claim.held.lease().branch();
    let dropped = match due {
        Due::Merge { commit, name } => {
            claim.tree.merge(&commit, None, &format!("Merge {name} into {branch}\n"))?;
            return Ok(commit);
        }
        Due::Restack { from, onto } => {
            claim.tree.merge(&onto, Some(&from), &format!("Merge {} into {branch}\n", claim.base()))?;
            bench.restacked = Some(onto.clone());
            return Ok(onto);
        }
        Due::Drop(dropped) => dropped,
    };
    let replaces = claim.branch_tip().filter(|tip| claim.is_ancestor(&dropped, tip));
    if replaces.is_some() && !claim.engine.config().is_own_branch(claim.id(), &branch) {
        return Err(Stop::Block(Block::new(
            Cause::Failures,
            wording::base_rewritten(&claim.real_base(), &dropped, &branch),
        )));
    }
    let base = claim.base_tip()?;
    let was_seen = claim.facts.summary().is_some_and(|before| before.block.is_some())
        || matches!(claim.parent(), Some(ParentState::Abandoned(_)));
    // Only its own change moves, and not that of a parent.
    let from = match claim.parent() {
        Some(_) => restack::fork_of(claim, &[&claim.tree.status()?.head])?,
        None => dropped.clone(),
    };
    // An agent that keeps both sides of a conflict would put back what was purged, so a person looks first.
    let saved = match claim.tree.move_onto(&base, &from, was_seen)? {
        Moved::Done(saved) => saved,
        Moved::WouldConflict(paths) => {
            let reason = wording::rebuild_conflicts(&claim.real_base(), &dropped, &paths);
            return Err(Stop::Block(Block::new(Cause::Failures, reason)));
        }
    };
    bench.dropped = Some(dropped.clone());
    let warning = format!(
        "{} does not have {}, so the work is rebuilt on it; the old commits are saved in {saved}",
        claim.base(),
        dropped.short()
    );
    claim.engine.warn(Some(claim.id()), &warning);
    bench.replaces = replaces;
    Ok(base)
}

/// Writes down how much of the real base `commit` has.
pub(super) fn record_base(claim: &Claim<'_>, commit: &Oid) -> Result<()> {
    let Some(commit) = claim.engine.ports.workspace.merge_base(&claim.real_base_tip()?, commit) else { return Ok(()) };
    let base = claim.real_base();
    if claim.summary().built_on.last() != Some(&(base.clone(), commit.clone())) {
        claim.held.record(Event::BuiltOn { base, commit });
    }
    Ok(())
}

/// The newest commit that `head` took from `base`, and that `base` has since been rewritten without. `upstream` is
/// the tip of what the work is built on. A parent is rebuilt first.
pub(crate) fn dropped_by_base(
    engine: &Engine,
    summary: &LedgerSummary,
    (base, upstream): (&str, &Oid),
    head: &Oid,
) -> Option<Oid> {
    newest_dropped(engine, summary, base, head).filter(|dropped| !engine.ports.workspace.is_ancestor(dropped, upstream))
}

fn newest_dropped(engine: &Engine, summary: &LedgerSummary, base: &str, head: &Oid) -> Option<Oid> {
    let tip = engine.tip(&refs::head(base))?;
    let workspace = &engine.ports.workspace;
    let mut taken = summary.built_on.iter().rev().filter(|(name, _)| name == base).map(|(_, commit)| commit);
    let recorded = taken.find(|commit| !workspace.is_ancestor(commit, &tip) && workspace.is_ancestor(commit, head));
    if summary.pushed.as_ref().is_none_or(|pushed| pushed == head) {
        return recorded.cloned();
    }
    // A person may have brought more of the base into the branch since.
    let is_theirs = |seen: &Oid| !summary.pushed.iter().any(|pushed| workspace.is_ancestor(seen, pushed));
    workspace.dropped_from(base, &tip, head).filter(is_theirs).or(recorded.cloned())
}

/// What Shiftwork pushed last, if someone has since rewritten the branch without it. Building on it would bring it back.
fn unwanted_push(claim: &Claim<'_>) -> Option<Oid> {
    let tip = claim.branch_tip()?;
    claim.summary().pushed.filter(|pushed| !claim.is_ancestor(pushed, &tip))
}

/// Brings the worktree to the newest state of the work, wherever that was done.
fn enter_for_claim(claim: &Claim<'_>) -> Result<()> {
    let engine = claim.engine;
    let base = claim.real_base_tip()?;
    engine.ports.workspace.preflight(&base)?;
    let unwanted = unwanted_push(claim);
    let is_outdated = |work: &Oid| unwanted.as_ref().is_some_and(|pushed| claim.is_ancestor(pushed, work));
    let mut checkpoint = claim.remote_checkpoint();
    if let Some(old) = checkpoint.take_if(|old| is_outdated(old)) {
        claim.held.push(&claim.set_aside(old))?;
    }
    let was_here = claim.has_work() || engine.did_last_work(claim.facts.summary());
    let ours = was_here && (unwanted.is_none() || claim.tree.status().is_ok_and(|status| !is_outdated(&status.head)));
    let branch = claim.held.lease().branch();
    let remote = RemoteWork {
        branch,
        base_name: claim.real_base(),
        base,
        start: claim.base_tip()?,
        branch_tip: claim.branch_tip(),
        pushed: claim.summary().pushed,
        checkpoint,
        ours,
    };
    enter(engine, claim.id(), claim.tree, &remote, claim)?;
    claim.set_has_work(true);
    Ok(())
}

pub(crate) fn enter(
    engine: &Engine,
    id: &ItemId,
    tree: &dyn Worktree,
    remote: &RemoteWork,
    watch: &dyn Watch,
) -> Result<()> {
    if let Some(saved) = tree.enter(remote, &|place| commands::tear_down(engine, place, watch))? {
        engine.warn(Some(id), &format!("what the old worktree here held is saved in {saved}"));
    }
    Ok(())
}
