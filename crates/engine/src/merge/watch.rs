//! Finding the merge of ours after which a base went red.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::config::MergeWhen;
use shiftwork_core::pull::CheckState;
use shiftwork_core::rules::limits::PauseScope;
use shiftwork_core::rules::merge::TURN;
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::{Result, wording};
use shiftwork_lease::evidence::LastMerge;
use shiftwork_lease::ledger::Landed;
use shiftwork_lease::{Event, ItemId, Oid, PrNumber, refs};

use crate::Engine;

const WATCHED_FOR: Duration = Duration::from_hours(24);
/// How many of the newest merges into a base are looked at for the one that a check has failed since.
const MAX_SUSPECTS: usize = 10;

struct RecentMerge {
    at: Timestamp,
    item: ItemId,
    pr: PrNumber,
    landed: Landed,
}

impl Engine {
    /// By base, oldest first.
    fn recent_merges(&self) -> Result<BTreeMap<String, Vec<RecentMerge>>> {
        let since = self.ports.clock.now().checked_sub(WATCHED_FOR).unwrap_or(Timestamp::MIN);
        let mut records = [self.readable(refs::ARCHIVED_TASKS, since)?, self.readable(refs::TASKS, since)?].concat();
        records.retain(|record| record.ledger.entries().iter().any(|entry| matches!(entry.event, Event::Merging(_))));
        let mut by_base = BTreeMap::<_, Vec<_>>::new();
        for record in records {
            let summary = LedgerSummary::of(&record.ledger);
            let Some(((at, merge), landed)) = summary.merging.merge.zip(summary.landed) else { continue };
            // Other repositories may keep their leases in the same place.
            if at >= since && self.is_in_branch(&landed.after, &merge.base) {
                let item = record.subject.id().clone();
                by_base.entry(merge.base).or_default().push(RecentMerge { at, item, pr: merge.pr, landed });
            }
        }
        by_base.values_mut().for_each(|merges| merges.sort_by_key(|merge| merge.at));
        Ok(by_base)
    }

    /// The last of those that the commit `red` of `base` has.
    pub(crate) fn last_merge(&self, base: &str, red: &Oid) -> Option<LastMerge> {
        let merges = self.recent_merges().ok()?.remove(base)?;
        let last = merges.into_iter().rfind(|merge| self.ports.workspace.is_ancestor(&merge.landed.after, red))?;
        Some(LastMerge { is_newest: self.is_same_code(&last.landed.after, red), item: last.item, pr: last.pr })
    }

    /// Stops merging by rule if the forge's CI has failed on a base since one of our merges.
    pub(crate) fn watch_merges(&self) {
        if self.config().merge.when == MergeWhen::Never || !self.ports.forge.is_hosted() || self.settings.dry_run {
            return;
        }
        let watch = || self.recent_merges()?.iter().try_for_each(|(base, merges)| self.watch_base(base, merges));
        watch().unwrap_or_else(|error| self.warn(None, &format!("the checks of the base cannot be read: {error}")));
    }

    fn watch_base(&self, base: &str, merges: &[RecentMerge]) -> Result<()> {
        let ports = &self.ports;
        let key = format!("checks of {base} have ended");
        let Some(tip) = self.tip(&refs::head(base)).filter(|tip| ports.workspace.cached(&key) != Some(tip.to_string()))
        else {
            return Ok(());
        };
        let failing = |commit: &Oid| -> Result<Vec<String>> {
            let checks = ports.forge.commit_checks(commit)?.into_iter();
            Ok(checks.filter(|check| check.state == CheckState::Failed).map(|check| check.name).collect())
        };
        let on_tip = ports.forge.commit_checks(&tip)?;
        let fails_now = |name: &String| on_tip.iter().any(|it| it.name == *name && it.state == CheckState::Failed);
        let is_red = on_tip.iter().any(|check| check.state == CheckState::Failed);
        for merge in merges.iter().rev().take(MAX_SUSPECTS).take_while(|_| is_red) {
            let before = failing(&merge.landed.before)?;
            let mut new = failing(&merge.landed.after)?;
            new.retain(|name| fails_now(name) && !before.contains(name));
            if !new.is_empty() {
                self.pause_once(&PauseScope::Merging, &wording::red_after_merge(base, (&merge.item, merge.pr), &new))?;
                break;
            }
        }
        // More checks may still be reported, such as those of a job that waits for another.
        let is_old = |last: &RecentMerge| ports.clock.now().duration_since(last.at).unsigned_abs() > TURN;
        if merges.last().is_some_and(is_old) && on_tip.iter().all(|check| check.state != CheckState::Pending) {
            ports.workspace.cache(&key, tip.as_str());
        }
        Ok(())
    }
}
