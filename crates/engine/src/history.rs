//! What people look back at: the lives of items, and the changes of pull requests. Nothing here fetches.

use std::sync::Arc;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::item::Item;
use shiftwork_core::pull::{PullRequest, PullState};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_lease::footer::Footer;
use shiftwork_lease::{Oid, PrNumber, Record, Subject, refs};

use crate::stack::Upstream;
use crate::{Case, Engine};

#[derive(Debug, Clone)]
pub struct PullDetail {
    pub pull: PullRequest,
    /// Its own change is the diff between these. `None` if this clone lacks them.
    pub range: Option<(Oid, Oid)>,
    /// The life of the item that it was opened in.
    pub record: Option<Arc<Record>>,
    pub item: Option<Item>,
}

impl Engine {
    /// Every life that is not over, and those of which something was written at or after `since`.
    pub fn lives(&self, since: Timestamp) -> Result<Vec<Arc<Record>>> {
        let archives = self.readable(refs::ARCHIVE, since)?;
        let earlier = self.ports.leases.earlier_lives(&archives)?;
        Ok([self.readable(refs::TASKS, Timestamp::MIN)?, self.readable(refs::OPS, Timestamp::MIN)?, archives, earlier]
            .concat())
    }

    /// Newest first.
    pub fn lives_of(&self, subject: &Subject) -> Result<Vec<Arc<Record>>> {
        let leases = &self.ports.leases;
        let archive = Vec::from_iter(leases.archived(subject)?);
        let earlier = leases.earlier_lives(&archive)?;
        Ok([Vec::from_iter(leases.get(subject)?), archive, earlier].concat())
    }

    /// The Markdown of a build item, or of a PRD.
    pub fn text_of(&self, case: &Case) -> Result<Option<String>> {
        let facts = &case.judged.facts;
        match facts.prd.as_ref().zip(self.ports.source.as_ref()) {
            Some((known, source)) => Ok(Some(source.document(&known.prd)?.markdown)),
            None => Ok(facts.item.as_ref().map(|item| item.body.clone())),
        }
    }

    pub fn pull_detail(&self, number: PrNumber) -> Result<PullDetail> {
        let mut pull = self.pull(number)?;
        let id = Footer::find(&pull.body).map(|footer| footer.task);
        let lives = id.as_ref().map(|id| self.lives_of(&id.into())).transpose()?.unwrap_or_default();
        let record = lives
            .into_iter()
            .rfind(|record| record.lease.branch() == pull.branch && record.lease.pr_number >= Some(number));
        let summary = record.as_ref().map(|record| LedgerSummary::of(&record.ledger)).unwrap_or_default();
        let upstream = self.tip(&refs::head(&pull.base)).map(|tip| Upstream::at(&tip));
        if let (Some(upstream), PullState::Open) = (&upstream, pull.state) {
            self.carry_approvals(&mut pull, &summary, upstream);
        }
        let range = match (self.ports.forge.fork_point(number)?, &summary.landed) {
            (None, Some(landed)) if pull.state == PullState::Merged => {
                Some((landed.before.clone(), landed.after.clone()))
            }
            (known, _) => {
                let fork = known.or_else(|| self.fork_of(&summary, &[&pull.head], upstream.as_ref()?));
                fork.map(|fork| (fork, pull.head.clone()))
            }
        };
        let item = id.and_then(|id| self.ports.tracker.get(&id).ok()?);
        Ok(PullDetail { pull, range, record, item })
    }
}
