//! An issue's blockers, from links and from text, and its children.

use std::collections::BTreeSet;
use std::sync::Arc;

use shiftwork_core::Result;
use shiftwork_core::item::Relative;
use shiftwork_core::written_blockers::{Mention, Statements, Written};

use super::Issues;
use super::detail::Detail;
use super::issue::Issue;
use super::issue_state::{BATCH, IssueState};
use super::snapshot::Mirror;
use crate::hub::blockers::{Target, check_count, cleared_if, hidden, target, unreadable};
use crate::hub::names::{Address, host_of};

impl Issues {
    pub(super) fn children_of(&self, issue: &Arc<Issue>) -> Result<Vec<Relative>> {
        let Some(summary) = issue.children.filter(|summary| summary.total > 0) else { return Ok(vec![]) };
        let mut mirror = self.mirror_with(issue)?;
        let addresses = mirror.detail(issue.address()).map(|detail| detail.children.clone()).unwrap_or_default();
        let mut children = self.relatives(&mut mirror, &addresses)?;
        if summary.total > addresses.len() && summary.completed < summary.total {
            children.push(hidden(issue.address()));
        }
        Ok(children)
    }

    pub(super) fn blockers_of(&self, issue: &Arc<Issue>) -> Result<Vec<Relative>> {
        let mut mirror = self.mirror_with(issue)?;
        let Some(detail) = mirror.detail(issue.address()) else { return Ok(vec![]) };
        let Written { blockers, resolved } = self.blocker_targets(issue, detail)?;
        let unseen = issue.blockers.is_some_and(|summary| summary.total > detail.blockers.len() && summary.open > 0);
        let addresses: Vec<_> = blockers.iter().flatten().cloned().collect();
        let mut found = self.relatives(&mut mirror, &addresses)?.into_iter();
        let mut all = vec![];
        for target in &blockers {
            let relative = match target {
                Ok(_) => found.next(),
                Err(written) => Some(unreadable(written, "it is not on this GitHub")),
            };
            all.extend(relative.map(|relative| cleared_if(resolved.contains(target), relative)));
        }
        // One that was transferred may be named by its old address and by its new one.
        let mut ids = BTreeSet::new();
        all.retain(|relative| ids.insert(relative.id.clone()));
        all.extend(unseen.then(|| hidden(issue.address())));
        Ok(all)
    }

    /// Each blocker once: linked, written here, or declared elsewhere.
    fn blocker_targets(&self, issue: &Issue, detail: &Detail) -> Result<Written<Target>> {
        let api = &self.api;
        let address = issue.address();
        let mut comments = vec![];
        for post in &detail.comments {
            let said = Statements::read(&post.text.body);
            if said != Statements::default() {
                comments.extend(api.trust.can_name_blockers(&self.comment(post)?).then_some(said));
            }
        }
        let target = |mention: &Mention| target(mention, &address.repo, host_of(&issue.page.url));
        let written = Written::gather(&Statements::read(issue.text()), &comments, target);
        let mut targets: BTreeSet<_> = detail.blockers.iter().cloned().map(Ok).chain(written.blockers).collect();
        for (source, text) in &detail.declarations {
            targets.extend(api.trust.trusts(&api.writer(text)?).then(|| Ok(source.clone())));
        }
        check_count(address, targets.len())?;
        Ok(Written { blockers: targets.into_iter().collect(), ..written })
    }

    fn relatives(&self, mirror: &mut Mirror, addresses: &[Address]) -> Result<Vec<Relative>> {
        let mut relative = |address: &Address| {
            let (address, issue_state) = match self.issue_state(mirror, address)? {
                IssueState::Moved(to) => (to.clone(), self.issue_state(mirror, &to)?),
                issue_state => (address.clone(), issue_state),
            };
            let closed_at = if let IssueState::Closed { at, .. } = issue_state { at } else { None };
            Ok(Relative { id: address.id(&self.api.code), role: issue_state.role(&self.capabilities.names), closed_at })
        };
        addresses.iter().map(&mut relative).collect()
    }

    /// A query for one also takes in those that the rest of this tick's issues will ask for.
    fn issue_state(&self, mirror: &mut Mirror, address: &Address) -> Result<IssueState> {
        if let Some(issue_state) = self.known_state(&mirror.issue_states, address) {
            return Ok(issue_state);
        }
        let issues: Vec<_> = self.tick.lock().issues.values().cloned().collect();
        let mut batch = BTreeSet::from([address.clone()]);
        for (issue, detail) in issues.iter().filter_map(|issue| Some((issue, mirror.detail(issue.address())?))) {
            let blockers = self.blocker_targets(issue, detail).map(|found| found.blockers).unwrap_or_default();
            for other in blockers.into_iter().flatten().chain(detail.children.iter().cloned()) {
                let other = match self.known_state(&mirror.issue_states, &other) {
                    Some(IssueState::Moved(to)) => to,
                    _ => other,
                };
                if batch.len() < BATCH && self.known_state(&mirror.issue_states, &other).is_none() {
                    batch.insert(other);
                }
            }
        }
        if self.read_states(&mut mirror.issue_states, &Vec::from_iter(batch))? {
            mirror.mark_changed();
        }
        let unanswered = || IssueState::Unreadable("GitHub did not answer for it".into());
        Ok(self.known_state(&mirror.issue_states, address).unwrap_or_else(unanswered))
    }
}
