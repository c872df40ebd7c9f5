//! Finding out what a stacked item is built on, and what is built on it.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::item::Relative;
use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::role::Role;
use shiftwork_core::rules::Facts;
use shiftwork_core::rules::stack::{self, OpenParent, ParentState, PossibleParent};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_lease::footer::Footer;
use shiftwork_lease::ledger::Parent;
use shiftwork_lease::{Event, Held, ItemId, Lease, Oid, PrNumber, Record, refs};

use crate::Engine;
use crate::survey::Survey;

/// Deeper than `stack.depth` can be, so only a loop that people made reaches it.
const MAX_DEPTH: usize = 32;

/// The items in flight that are built on each item, lowest pull request first.
pub(crate) type Children = HashMap<ItemId, Vec<Arc<Record>>>;

impl Engine {
    /// Where the own change of the work that stands on `heads` begins. `upstream` is the tip of what it is built on now.
    /// After a squash or a rewrite of a parent that is no merge base, so the ledger has to say.
    pub(crate) fn fork_of(&self, summary: &LedgerSummary, heads: &[&Oid], upstream: &Upstream) -> Option<Oid> {
        let workspace = &self.ports.workspace;
        let has = |commit: &Oid| heads.iter().any(|head| workspace.is_ancestor(commit, head));
        let shared = |other: &Oid| heads.iter().rev().find_map(|head| workspace.merge_base(other, head));
        let Some((_, recorded)) = summary.stack.forks.iter().rfind(|(commit, _)| has(commit)) else {
            return shared(&upstream.tip);
        };
        if *recorded == upstream.tip || (has(&upstream.tip) && !workspace.is_ancestor(&upstream.tip, recorded)) {
            return Some(upstream.tip.clone());
        }
        // A person may have brought in more since.
        let further =
            |fork: Oid, other| shared(other).filter(|later| workspace.is_ancestor(&fork, later)).unwrap_or(fork);
        Some(upstream.merged_head.iter().chain([&upstream.tip]).fold(recorded.clone(), further))
    }

    pub(crate) fn children_in_flight(&self) -> Result<Children> {
        let mut children = Children::new();
        let mut records = self.readable(refs::TASKS, Timestamp::MIN)?;
        records.retain(|record| record.ledger.entries().iter().any(|entry| matches!(entry.event, Event::Stacked(_))));
        records.sort_by_key(|record| record.lease.pr_number);
        for record in records {
            let summary = LedgerSummary::of(&record.ledger);
            if let Some(parent) = summary.stack.parent.filter(|_| !summary.rejected) {
                children.entry(parent.item).or_default().push(record);
            }
        }
        Ok(children)
    }

    /// Comes before `branch` is deleted, which would close the pull requests on it. Returns those that are closed already.
    pub(crate) fn retarget_children(&self, held: &Held, branch: &str, base: &str) -> Result<Vec<PrNumber>> {
        let forge = &self.ports.forge;
        let mut closed = vec![];
        let (Some(tip), Some(children)) = (self.tip(&refs::head(branch)), self.children_in_flight()?.remove(held.id()))
        else {
            return Ok(closed);
        };
        forge.refresh(&[])?;
        for child in children {
            // Its holder may have opened one, and not written that down yet.
            let Some(pull) = forge.find(&child.lease.branch())?.filter(|pull| pull.base == branch) else { continue };
            match pull.state {
                PullState::Open if self.is_in_branch(&pull.head, base) => {}
                PullState::Open => {
                    let fork = self.fork_of(&LedgerSummary::of(&child.ledger), &[&pull.head], &Upstream::at(&tip));
                    forge.retarget(held.confirm()?, pull.number, base, fork.as_ref().unwrap_or(&tip))?;
                }
                PullState::Closed => closed.push(pull.number),
                PullState::Merged => {}
            }
        }
        Ok(closed)
    }

    pub(crate) fn is_in_branch(&self, commit: &Oid, branch: &str) -> bool {
        self.tip(&refs::head(branch)).is_some_and(|tip| self.ports.workspace.is_ancestor(commit, &tip))
    }
}

/// What work is built on now: an open parent, or else the real base.
#[derive(Debug, Clone)]
pub(crate) struct Upstream {
    pub tip: Oid,
    /// The last commit of a parent that has been merged.
    pub merged_head: Option<Oid>,
}

impl Upstream {
    pub fn at(tip: &Oid) -> Self {
        Self { tip: tip.clone(), merged_head: None }
    }

    /// `base` is the tip of the real base.
    pub fn of(parent: Option<&ParentState>, base: &Oid) -> Self {
        match parent {
            Some(ParentState::Open(open)) => Self::at(&open.tip),
            Some(ParentState::Merged { head, .. }) => Self { tip: base.clone(), merged_head: Some(head.clone()) },
            _ => Self::at(base),
        }
    }
}

impl Survey<'_> {
    /// The real base of the item, as far as its lease or its text says.
    pub fn real_base(&self, facts: &Facts) -> String {
        let targets = self.policy().targets();
        let known = facts.lease.as_ref().and_then(|leased| leased.lease.base());
        let base = known.or_else(|| targets.base(facts.item.as_ref()?).ok());
        self.followed_base(facts, base.as_deref().unwrap_or(targets.usual_base()))
    }

    /// An item that was withdrawn and has come back still has its branch, which is built on what it was then.
    pub fn inherited_stack(&self, facts: &Facts) -> Vec<Event> {
        let is_blank = facts.summary().is_none_or(|own| own.stack.forks.is_empty() && !own.was_restarted());
        let may_inherit = is_blank && (facts.branch.is_some() || facts.checkpointed);
        let archive = may_inherit.then(|| self.engine.ports.leases.archived(&facts.subject).ok()?).flatten();
        let last = archive.map(|record| LedgerSummary::of(&record.ledger)).filter(|last| last.closed_by.is_none());
        let Some(stack) = last.map(|last| last.stack) else { return vec![] };
        let forks = stack.forks.into_iter().map(|(commit, fork)| Event::Forked { commit, fork });
        stack.parent.map(Event::Stacked).into_iter().chain(forks).collect()
    }

    /// `pull` is the item's own, if that has been read.
    pub fn parent_of(&self, facts: &Facts, pull: Option<&PullRequest>) -> Result<Option<ParentState>> {
        let inherited = || match self.inherited_stack(facts).into_iter().next()? {
            Event::Stacked(parent) => Some(parent),
            _ => None,
        };
        let recorded =
            facts.lease.as_ref().and_then(|leased| self.recorded_parent(&leased.lease, &leased.summary, pull));
        let Some(parent) = recorded.or_else(inherited) else { return Ok(None) };
        let is_overruled = |closed: &Parent| facts.summary().is_some_and(|it| it.overruled_pulls.contains(&closed.pr));
        let base = self.real_base(facts);
        let mut state = self.parent_state(&parent, &base, 0)?;
        // Work that goes on without its parent still needs what that parent was built on.
        for _ in 0..MAX_DEPTH {
            let ParentState::Closed(closed) = &state else { break };
            if !is_overruled(closed) {
                break;
            }
            let below =
                self.last_record(&closed.item).and_then(|record| LedgerSummary::of(&record.ledger).stack.parent);
            state = match below.map(|below| self.parent_state(&below, &base, 0)).transpose()? {
                Some(below @ (ParentState::Open(_) | ParentState::Closed(_))) => below,
                _ => ParentState::Abandoned(closed.clone()),
            };
        }
        Ok(Some(state))
    }

    /// A person may have made a stack by hand, or merged the pull request into another branch than its parent's.
    fn recorded_parent(&self, lease: &Lease, summary: &LedgerSummary, pull: Option<&PullRequest>) -> Option<Parent> {
        let targeted = pull.and_then(|pull| {
            let item = stack::targeted_item(pull, lease, self.engine.config())?;
            let pr = self.last_record(&item)?.lease.pr_number?;
            Some((pull.state, Parent { item, branch: pull.base.clone(), pr }))
        });
        match (summary.stack.parent.clone(), targeted) {
            (Some(own), Some((PullState::Merged, other))) if own.item != other.item => Some(other),
            (own, targeted) => own.or(targeted.map(|(_, parent)| parent)),
        }
    }

    fn last_record(&self, id: &ItemId) -> Option<Arc<Record>> {
        self.live_record(id).or_else(|| self.engine.ports.leases.archived(&id.into()).ok()?)
    }

    /// `base` is the real base of the item that is built on `parent`.
    pub fn parent_state(&self, parent: &Parent, base: &str, depth: usize) -> Result<ParentState> {
        let record = self.last_record(&parent.item);
        let mut pull = self.pull(parent.pr)?;
        // A new pull request may have taken the place of a closed one.
        if let Some(newer) = record.as_ref().and_then(|record| record.lease.pr_number).filter(|pr| *pr != parent.pr)
            && pull.as_ref().is_none_or(|pull| pull.state == PullState::Closed || pull.base != base)
        {
            pull = self.pull(newer)?;
        }
        let Some(pull) = pull.filter(|_| depth < MAX_DEPTH) else { return Ok(ParentState::Closed(parent.clone())) };
        let parent = Parent { item: parent.item.clone(), branch: pull.branch.clone(), pr: pull.number };
        let record = record.filter(|record| record.lease.pr_number == Some(pull.number));
        let summary = record.as_ref().map(|record| LedgerSummary::of(&record.ledger)).unwrap_or_default();
        let merged = |commit| ParentState::Merged { parent: parent.clone(), head: pull.head.clone(), commit };
        let own_parent = || {
            let own = record.as_ref().and_then(|record| self.recorded_parent(&record.lease, &summary, Some(&pull)));
            own.map(|own| self.parent_state(&own, base, depth + 1)).transpose()
        };
        let is_in_parent =
            record.as_ref().is_some_and(|it| stack::targeted_item(&pull, &it.lease, self.engine.config()).is_some());
        let state = match pull.state {
            PullState::Merged if is_in_parent => own_parent()?.filter(|state| self.carries(state, &pull, &summary)),
            PullState::Merged => self.has_arrived(&pull, &summary, base)?.then(|| merged(pull.merge_commit.clone())),
            _ if summary.stack.parent.is_some() && self.engine.is_in_branch(&pull.head, base) => Some(merged(None)),
            PullState::Closed => None,
            PullState::Open => {
                let below = match own_parent()? {
                    Some(ParentState::Open(open)) => open.chain().cloned().collect(),
                    Some(closed @ ParentState::Closed(_)) => return Ok(closed),
                    _ => vec![],
                };
                let tip = self.engine.tip(&refs::head(&pull.branch));
                tip.map(|tip| ParentState::Open(OpenParent { parent: parent.clone(), tip, below }))
            }
        };
        Ok(state.unwrap_or(ParentState::Closed(parent)))
    }

    /// Whether `base` has the merge of `pull`. Following a base that lacks it would take that change out of the work.
    fn has_arrived(&self, pull: &PullRequest, summary: &LedgerSummary, base: &str) -> Result<bool> {
        let engine = self.engine;
        let Some(commit) = &pull.merge_commit else { return Ok(pull.base == base) };
        if engine.is_in_branch(commit, base) {
            return Ok(true);
        }
        // The forge may be ahead of this clone.
        engine.ports.store.sync()?;
        Ok(engine.tip(&refs::head(base)).is_some_and(|tip| self.has_change(&tip, pull, summary)))
    }

    /// Whether the change of `pull`, which was merged into its parent's branch, goes where that parent goes.
    pub fn carries(&self, parent: &ParentState, pull: &PullRequest, summary: &LedgerSummary) -> bool {
        let has_it = |commit: &Oid| self.has_change(commit, pull, summary);
        match parent {
            ParentState::Open(open) => {
                let as_of_now =
                    || self.engine.ports.store.sync().ok().and(self.engine.tip(&refs::head(&open.parent.branch)));
                has_it(&open.tip) || as_of_now().is_none_or(|tip| has_it(&tip))
            }
            ParentState::Merged { head, commit, .. } => has_it(head) || commit.iter().any(has_it),
            ParentState::Closed(_) => true,
            ParentState::Abandoned(_) => false,
        }
    }

    /// By its merge, or else by its content, since `commit` may be of a branch that was squashed or rewritten.
    fn has_change(&self, commit: &Oid, pull: &PullRequest, summary: &LedgerSummary) -> bool {
        let workspace = &self.engine.ports.workspace;
        let has = |own: &Oid| workspace.is_ancestor(own, commit);
        let fork = || summary.evidence.as_ref().map(|evidence| evidence.base.clone());
        has(pull.merge_commit.as_ref().unwrap_or(&pull.head))
            || fork().is_some_and(|fork| workspace.gives((&fork, &pull.head), commit, commit))
    }

    pub fn possible_parents(&self, facts: &Facts) -> Result<Vec<PossibleParent>> {
        let config = self.engine.config();
        let blockers = facts.blockers.as_ref().map_or(&[][..], |blockers| &blockers.all);
        let mut possible = vec![];
        for record in blockers.iter().filter_map(|blocker| self.live_record(&blocker.id)) {
            let lease = &record.lease;
            let (Some(pr), Some(base)) = (lease.pr_number, lease.base()) else { continue };
            let parent = Parent { item: lease.task_id.clone(), branch: lease.branch(), pr };
            let summary = LedgerSummary::of(&record.ledger);
            // Another repository's pull request may have the same number.
            let is_ours = |pull: PullRequest| Footer::find(&pull.body) == Some(Footer::of(lease));
            if config.is_own_branch(&parent.item, &parent.branch)
                && self.pull(pr)?.is_some_and(is_ours)
                && let ParentState::Open(open) = self.parent_state(&parent, &base, 0)?
                && open.parent == parent
            {
                let has = blockers.iter().filter(|blocker| self.is_built_after(&open.tip, &summary, &base, blocker));
                possible.push(PossibleParent { has: has.map(|blocker| blocker.id.clone()).collect(), open, base });
            }
        }
        Ok(possible)
    }

    /// Whether the branch at `tip`, whose ledger is `summary`, has the change of a finished `blocker`.
    fn is_built_after(&self, tip: &Oid, summary: &LedgerSummary, base: &str, blocker: &Relative) -> bool {
        let engine = self.engine;
        let workspace = &engine.ports.workspace;
        if !matches!(blocker.role, Ok(Role::Closed | Role::Done(_))) {
            return false;
        }
        let landed = self.last_record(&blocker.id).and_then(|record| LedgerSummary::of(&record.ledger).landed);
        if let Some(landed) = landed {
            return workspace.is_ancestor(&landed.after, tip);
        }
        let began = summary.writing_runs().next().map(|run| run.started).filter(|_| summary.stack.forks.is_empty());
        let is_up_to_date =
            |base: Oid| workspace.merge_base(&base, tip).is_some_and(|fork| engine.is_same_code(&fork, &base));
        blocker.closed_at.zip(began).is_some_and(|(closed, began)| closed < began)
            || engine.tip(&refs::head(base)).is_some_and(is_up_to_date)
    }

    /// The pull requests that are built on that of `id`, each before its own children.
    pub fn above(&self, id: &ItemId) -> Result<Vec<PrNumber>> {
        let children = match self.children.get() {
            Some(children) => children,
            None => {
                let children = self.engine.children_in_flight()?;
                self.children.get_or_init(|| children)
            }
        };
        let of = |id: &ItemId| children.get(id).into_iter().flatten().rev();
        let mut above = vec![];
        let mut next: Vec<_> = of(id).collect();
        while let Some(child) = next.pop() {
            if let Some(pr) = child.lease.pr_number.filter(|pr| !above.contains(pr)) {
                above.push(pr);
                next.extend(of(&child.lease.task_id));
            }
        }
        Ok(above)
    }
}
