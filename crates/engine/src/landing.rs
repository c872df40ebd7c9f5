//! Finding out what has become of merged changes, and recording the reverts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use shiftwork_core::item::Relative;
use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::role::Role;
use shiftwork_core::rules::landing::Landing;
use shiftwork_core::rules::{Environment, Facts};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::fingerprint;
use shiftwork_core::{Result, wording};
use shiftwork_lease::ledger::{Landed, Revert};
use shiftwork_lease::{Event, ItemId, LeaseError, Oid, Record, Subject, refs};

use crate::digest::Digest;
use crate::operation::subject;
use crate::survey::Survey;

/// How long after its close-out or its last promotion a change is watched for a revert.
const WATCHED_FOR: Duration = Duration::from_hours(30 * 24);
/// The marks that keep a reverted change watched for as long as it is out.
const REVERTED: &str = "reverted";
const MAX_PATHS: usize = 50;

/// For each watched item whose change is reverted, or is on record as reverted: how it is now, and whether the record
/// says otherwise.
pub(crate) type Reverts = HashMap<ItemId, (Option<Revert>, bool)>;

impl Survey<'_> {
    /// Where a merged pull request's change is. `built_on` is the last commit of the base that it had. `None` if the
    /// clone lacks the merge.
    pub fn landed(&self, pull: &PullRequest, built_on: Option<&Oid>) -> Option<Landed> {
        let engine = self.engine;
        let workspace = &engine.ports.workspace;
        let after = pull.merge_commit.clone()?;
        // After a fast-forward, nothing in the history shows where the branch began.
        let start = built_on.filter(|start| after == pull.head && workspace.is_ancestor(start, &after)).cloned();
        let before = start.or_else(|| workspace.before_merge(&after, &pull.head))?;
        let mut paths = workspace.changed_paths(&before, &after).ok()?;
        paths.retain(|path| !engine.config().is_task_file(path) && !path.contains(char::is_control));
        paths.truncate(MAX_PATHS);
        let files = workspace.objects_at(&after, &paths).ok()?;
        Some(Landed { branch: pull.base.clone(), before, after, files })
    }

    /// The tips of all branches that a change may land on or move to.
    fn branch_tips(&self) -> Vec<String> {
        let policy = self.policy();
        let targets = policy.targets();
        let branches = policy.config.deploy.branches.values().map(String::as_str).chain([targets.usual_base()]);
        branches.map(|branch| format!("{branch} {:?}", self.engine.tip(&refs::head(branch)))).collect()
    }

    /// What `work_out` gives, which depends only on `inputs`, the branches and the config. An idle tick runs no git for it.
    fn memo<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        mut inputs: Vec<String>,
        work_out: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let workspace = &self.engine.ports.workspace;
        inputs.extend(self.branch_tips());
        inputs.push(format!("{:?} {:?}", self.policy().targets().environments(), self.engine.config().target_env));
        let key = fingerprint(inputs);
        let known = workspace.cached(name).and_then(|text| serde_json::from_str::<(String, T)>(&text).ok());
        if let Some((_, value)) = known.filter(|(known, _)| *known == key) {
            return Ok(value);
        }
        let value = work_out()?;
        workspace.cache(name, &serde_json::json!([key, value]).to_string());
        Ok(value)
    }

    /// The branch that `change` is on now. A base that has been renamed has the usual one's place.
    fn branch_of(&self, change: &Landed) -> String {
        let is_there = self.engine.tip(&refs::head(&change.branch)).is_some();
        if is_there { change.branch.clone() } else { self.policy().targets().usual_base().into() }
    }

    /// The environments that `change` has come to, least advanced first.
    fn reached(&self, change: &Landed) -> Result<Vec<Environment>> {
        let engine = self.engine;
        let branch = self.branch_of(change);
        let Some(source) = engine.tip(&refs::head(&branch)) else { return Ok(vec![]) };
        let mut reached = vec![];
        for environment in self.policy().targets().environments_after(&branch) {
            let Some(tip) = engine.tip(&refs::head(&environment.branch)) else { continue };
            let key = format!("{} on {}", change.after, environment.branch);
            let workspace = &engine.ports.workspace;
            let known = workspace.cached(&key).unwrap_or_default();
            // Most moves are those of the branch that it landed on.
            let has_it = known != format!("not at {tip}")
                && (known.strip_prefix("at ").is_some_and(|at| workspace.is_ancestor(&Oid::new(at), &tip))
                    || workspace.has_change(change, &source, &tip)?);
            workspace.cache(&key, &format!("{}at {tip}", if has_it { "" } else { "not " }));
            reached.extend(has_it.then_some(environment));
        }
        Ok(reached)
    }

    /// Each change comes with the branches to look for its revert on.
    fn find_reverts(&self, changes: &[(ItemId, Landed, Vec<String>)]) -> Result<HashMap<ItemId, Revert>> {
        let mut branches: Vec<_> = changes.iter().flat_map(|(.., branches)| branches).collect();
        branches.sort();
        branches.dedup();
        let mut found = HashMap::new();
        for branch in branches {
            let Some(tip) = self.engine.tip(&refs::head(branch)) else { continue };
            let here: Vec<_> = changes.iter().filter(|(.., branches)| branches.contains(branch)).collect();
            let landed: Vec<_> = here.iter().map(|(_, landed, _)| landed).collect();
            for ((id, ..), commit) in here.iter().zip(self.engine.ports.workspace.reverts(&landed, &tip)?) {
                found.extend(
                    commit.map(|commit| (id.clone(), Revert { item: id.clone(), branch: branch.clone(), commit })),
                );
            }
        }
        Ok(found)
    }

    /// The branch that the change landed on, and that of the environment whose role it has been given since.
    fn branches_with(&self, change: &Landed, promoted_to: Option<&String>) -> Vec<String> {
        let environments = self.policy().targets().environments().into_iter();
        let promoted = environments.filter(|environment| Some(&environment.role) == promoted_to);
        promoted.map(|environment| environment.branch).chain([self.branch_of(change)]).collect()
    }

    pub fn landing(&self, facts: &Facts) -> Result<Option<Landing>> {
        let engine = self.engine;
        let Some(archive) = engine.tip(&facts.subject.archive_ref()) else { return Ok(None) };
        let Some(item) = facts.item.as_ref().filter(|_| facts.lease.is_none()) else { return Ok(None) };
        // A list may have thousands of these, and one look serves them all.
        if !matches!(item.role, Role::Done(_)) && self.is_listing() && !self.reverts()?.contains_key(&facts.id) {
            return Ok(None);
        }
        let inputs = vec![archive.to_string(), item.role.to_string()];
        self.memo(&format!("landing of {}", facts.id), inputs, || {
            let Ok(Some(record)) = engine.ports.leases.archived(&facts.subject) else { return Ok(None) };
            let summary = LedgerSummary::of(&record.ledger);
            let Some(pr) = summary.closed_by else { return Ok(None) };
            let targets = self.policy().targets();
            let role = summary.promoted_to.clone().or_else(|| targets.done_at(&record.lease.base()?).ok());
            let mut landing = Landing { pr, role, reached: None, revert: None, reopened_file: false };
            let is_on_its_way = matches!(item.role, Role::Done(_));
            let landed = match summary.landed.clone() {
                // Version 1 did not write it down.
                None if is_on_its_way => self.landed_as_the_forge_says(&record, &summary)?,
                landed => landed,
            };
            let Some(landed) = landed else { return Ok(Some(landing)) };
            let mut branches = self.branches_with(&landed, summary.promoted_to.as_ref());
            if is_on_its_way {
                landing.reached = self.reached(&landed)?.pop();
                branches.extend(landing.reached.iter().map(|environment| environment.branch.clone()));
            }
            landing.revert = self.find_reverts(&[(facts.id.clone(), landed.clone(), branches)])?.remove(&facts.id);
            if let Some(revert) = landing.revert.as_ref().filter(|_| engine.capabilities().in_repository) {
                let is_changed = |from, to: &Oid| {
                    engine.ports.workspace.changed_paths(from, to).map(|paths| paths.contains(&item.location))
                };
                let tip = engine.base_tip(&revert.branch)?;
                landing.reopened_file = engine.ports.workspace.is_last_changed_by_revert(&item.location, &tip)?
                    || (is_changed(&landed.before, &landed.after)? && !is_changed(&revert.commit, &tip)?);
            }
            Ok(Some(landing))
        })
    }

    pub fn landed_as_the_forge_says(&self, record: &Record, summary: &LedgerSummary) -> Result<Option<Landed>> {
        let pull = record.lease.pr_number.map(|number| self.engine.ports.forge.snapshot(number)).transpose()?.flatten();
        let built_on = summary.built_on.last().map(|(_, commit)| commit);
        Ok(pull.filter(|pull| pull.state == PullState::Merged).and_then(|pull| self.landed(&pull, built_on)))
    }

    fn revert_mark(&self, id: &ItemId) -> Result<Subject> {
        subject(REVERTED, &fingerprint([&self.engine.settings.repo, id.as_str()]))
    }

    fn reverts(&self) -> Result<Arc<Reverts>> {
        if let Some(known) = self.reverts.get() {
            return Ok(known.clone());
        }
        let engine = self.engine;
        let marks = format!("{}{REVERTED}/", refs::OPS);
        // By the day, so that the memo outlasts a tick.
        let since = engine.today().start.checked_sub(WATCHED_FOR).unwrap_or(Timestamp::MIN);
        let tips =
            [engine.ports.store.list_since(refs::ARCHIVED_TASKS, since), engine.ports.store.list(&marks)].concat();
        if tips.is_empty() {
            return Ok(Arc::default());
        }
        let inputs = tips.iter().map(|tip| tip.oid.to_string()).collect();
        let reverts: Vec<_> = self.memo("reverts", inputs, || {
            let mut digests = engine.archive_digests(refs::ARCHIVED_TASKS, since)?;
            let mut marked = vec![];
            for mark in engine.readable(&marks, Timestamp::MIN)? {
                let revert = LedgerSummary::of(&mark.ledger).reverted;
                let id =
                    revert.map(|revert| revert.item).filter(|id| self.revert_mark(id).as_ref() == Ok(&mark.subject));
                let archive = id.as_ref().and_then(|id| engine.ports.leases.archived(&id.into()).ok()?);
                digests.extend(archive.as_deref().map(Digest::of));
                marked.extend(id);
            }
            let digests: HashMap<_, _> = digests.iter().map(|digest| (digest.subject.id(), digest)).collect();
            let watched = |digest: &&Arc<Digest>| {
                let landed = digest.landed.clone()?;
                let branches = self.branches_with(&landed, digest.promoted_to.as_ref());
                Some((digest.subject.id().clone(), landed, branches))
            };
            let mut found = self.find_reverts(&digests.values().filter_map(watched).collect::<Vec<_>>())?;
            let judge = |(id, digest): (&ItemId, &Arc<Digest>)| {
                let revert = found.remove(id);
                let is_news = revert.is_some() != digest.is_reverted || revert.is_some() != marked.contains(id);
                (revert.is_some() || is_news).then(|| (id.clone(), (revert, is_news)))
            };
            Ok(digests.into_iter().filter_map(judge).collect())
        })?;
        Ok(self.reverts.get_or_init(|| Arc::new(reverts.into_iter().collect())).clone())
    }

    /// The reverts of those `blockers` that are finished, or that only their revert has made ready again.
    pub fn reverted_among(&self, blockers: &[Relative]) -> Result<Vec<Revert>> {
        let mut reverts = vec![];
        for Relative { id, .. } in blockers.iter().filter(|it| matches!(it.role, Ok(Role::Closed | Role::Done(_)))) {
            // The merge itself may have closed it, ahead of its close-out.
            let Some(record) = self.live_record(id) else {
                reverts.extend(self.reverts()?.get(id).and_then(|(revert, _)| revert.clone()));
                continue;
            };
            if let Some(landed) = self.landed_as_the_forge_says(&record, &LedgerSummary::of(&record.ledger))? {
                let branches = vec![self.branch_of(&landed)];
                reverts.extend(self.find_reverts(&[(id.clone(), landed, branches)])?.into_values());
            }
        }
        let is_requeued =
            |blocker: &&Relative| self.engine.capabilities().in_repository && blocker.role == Ok(Role::Ready);
        for Relative { id, .. } in blockers.iter().filter(is_requeued) {
            if self.reverts()?.contains_key(id) {
                let landing = self.landing(&self.read(id, false)?.facts)?;
                reverts.extend(landing.filter(|landing| landing.reopened_file).and_then(|landing| landing.revert));
            }
        }
        Ok(reverts)
    }

    /// Writes down each revert that is new or over, and tells a person. What fails is tried again at the next tick.
    pub fn record_reverts(&self) {
        let engine = self.engine;
        if engine.settings.dry_run {
            return;
        }
        let reverts =
            self.reverts().inspect_err(|error| engine.warn(None, &format!("cannot look for reverts: {error}")));
        let reverts = reverts.unwrap_or_default();
        let mut news: Vec<_> = reverts.iter().filter(|(_, (_, is_news))| *is_news).collect();
        news.sort_by_key(|(id, _)| *id);
        for (id, (revert, _)) in news.into_iter().filter(|(id, _)| self.live_record(id).is_none()) {
            if let Err(error) = self.record_revert(id, revert.as_ref()) {
                engine.warn(Some(id), &format!("its revert is not recorded yet: {error}"));
            }
        }
    }

    fn record_revert(&self, id: &ItemId, revert: Option<&Revert>) -> Result<()> {
        let engine = self.engine;
        let leases = &engine.ports.leases;
        let Some(record) = leases.archived(&id.into())? else { return Ok(()) };
        let recorded = LedgerSummary::of(&record.ledger).reverted;
        let mark = self.revert_mark(id)?;
        match revert {
            Some(revert) => {
                let event = || engine.tip(&mark.live_ref()).is_none().then(|| Event::Reverted(revert.clone()));
                engine.mark(&mark, event).map(drop)?;
            }
            None => leases.unmark(&mark)?,
        }
        let (event, status) = match (revert, recorded) {
            (Some(revert), None) => (Event::Reverted(revert.clone()), wording::status_reverted(revert)),
            (None, Some(revert)) => (Event::Restored, wording::restored(&revert)),
            _ => return Ok(()),
        };
        match leases.amend_archive(&record, event) {
            // Whoever won that race tells the others.
            Err(LeaseError::Conflict { .. }) => return Ok(()),
            written => written?,
        }
        if let Some(revert) = revert {
            engine.warn(Some(id), &wording::reverted(revert));
            engine.notify("reverted", Some(id), &wording::reverted(revert), Some(&wording::command("why", id)));
        }
        self.show_status_unheld(id, &status);
        Ok(())
    }
}
