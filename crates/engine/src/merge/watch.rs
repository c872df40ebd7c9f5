//! Finding the merge of ours after which a base went red.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::config::MergeWhen;
use shiftwork_core::pull::CheckState;
use shiftwork_core::rules::limits::PauseScope;
use shiftwork_core::rules::merge::TURN;
use shiftwork_core::{Result, wording};
use shiftwork_lease::evidence::LastMerge;
use shiftwork_lease::ledger::Landed;
use shiftwork_lease::{ItemId, Oid, PrNumber, refs};

use crate::Engine;
use crate::digest::MergeByUs;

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
        let digests = [self.archive_digests(refs::ARCHIVED_TASKS, since)?, self.lease_digests(refs::TASKS, since)?];
        let mut by_base = BTreeMap::<_, Vec<_>>::new();
        for digest in digests.concat() {
            let Some((MergeByUs { at, pr, base }, landed)) = digest.merge.clone().zip(digest.landed.clone()) else {
                continue;
            };
            // Other repositories may keep their leases in the same place.
            if at >= since && self.is_in_branch(&landed.after, &base) {
                by_base.entry(base).or_default().push(RecentMerge {
                    at,
                    item: digest.subject.id().clone(),
                    pr,
                    landed,
                });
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
