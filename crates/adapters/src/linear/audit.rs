//! Finding what leaves no trace in the recent changes: a removed relation, member or label, and an issue that vanished.
//!
//! Each audit is one request, and reads the next page of each list.

use std::collections::BTreeSet;
use std::ops::Bound;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::json;
use shiftwork_core::Result;

use super::Session;
use super::model::{Issue, IssueStatus, Label, Member, Page, Relation, Viewer, blockers};
use super::queries::{self, AUDITED};
use super::site::{Nodes, Site, TeamReply};
use super::snapshot::Snapshot;

const INTERVAL: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Audit {
    at: Timestamp,
    members: Round,
    pub labels: Round,
    pub issues: Round,
    /// The last issue whose relatives were checked.
    related: String,
}

impl Audit {
    pub fn made_at(at: Timestamp) -> Self {
        Self { at, ..Self::default() }
    }
}

/// One pass over a list, a page at a time.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Round {
    after: Option<String>,
    seen: BTreeSet<String>,
}

impl Round {
    pub fn saw(&mut self, id: &str) {
        self.seen.insert(id.into());
    }

    /// Taken, so that a cursor which Linear no longer accepts starts the round again.
    fn resume(&mut self) -> Option<String> {
        if self.after.is_none() {
            self.seen.clear();
        }
        self.after.take()
    }

    /// At the end of the list, all that the round has seen.
    fn turn(&mut self, next: Option<String>) -> Option<BTreeSet<String>> {
        self.after = next;
        self.after.is_none().then(|| std::mem::take(&mut self.seen))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    viewer: Viewer,
    team: TeamWithMembers,
    issue_labels: Page<Label>,
    issues: Page<Issue>,
    related: Nodes<Related>,
}

#[derive(Deserialize)]
struct TeamWithMembers {
    #[serde(flatten)]
    team: TeamReply,
    members: Page<Member>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Related {
    id: String,
    inverse_relations: Page<Relation>,
    children: Page<IssueStatus>,
}

impl Session<'_> {
    pub fn audit_if_due(&mut self, now: Timestamp) -> Result<()> {
        if now.duration_since(self.mirror.audit.at).abs() < INTERVAL {
            return Ok(());
        }
        let related = self.next_related();
        let queue = self.view().queue_filter();
        let team = self.mirror.site.team.id.clone();
        self.mirror.mark_changed();
        let audit = &mut self.mirror.audit;
        audit.at = now;
        let variables = json!({
            "team": team, "queue": queue, "related": related,
            "members": audit.members.resume(), "labels": audit.labels.resume(), "issues": audit.issues.resume(),
        });
        let reply: Reply = self.api.query(&queries::audit(related.len()), variables)?;
        self.mirror.site.viewer = reply.viewer;
        self.mirror.site.team = reply.team.team.complete(self.api)?;
        self.check_members(reply.team.members);
        reply.related.nodes.into_iter().for_each(|related| self.check_relatives(related));
        self.check_queue(reply.issues)?;
        self.check_labels(reply.issue_labels);
        Ok(())
    }

    /// A new relative shows in the recent changes, so only issues that have one need checking.
    fn next_related(&mut self) -> Vec<String> {
        let later =
            self.mirror.details.range::<str, _>((Bound::Excluded(&*self.mirror.audit.related), Bound::Unbounded));
        let mut related = later.filter(|(_, it)| !it.blockers.is_empty() || !it.children.is_empty()).map(|(id, _)| id);
        let ids: Vec<_> = related.by_ref().take(AUDITED).cloned().collect();
        self.mirror.audit.related = related.next().and(ids.last()).cloned().unwrap_or_default();
        ids
    }

    fn check_members(&mut self, page: Page<Member>) {
        let next = page.next();
        let Snapshot { site: Site { members, .. }, audit: Audit { members: round, .. }, .. } = &mut **self.mirror;
        for member in page.nodes {
            round.saw(&member.id);
            members.insert(member.id.clone(), member);
        }
        if let Some(seen) = round.turn(next) {
            members.retain(|id, _| seen.contains(id));
        }
    }

    fn check_labels(&mut self, page: Page<Label>) {
        let next = page.next();
        page.nodes.into_iter().for_each(|label| self.store_label(label));
        if let Some(mut seen) = self.mirror.audit.labels.turn(next) {
            // One that an issue carries exists, whatever a lagging list says.
            seen.extend(self.mirror.issues.values().flat_map(|issue| issue.status.label_ids.clone()));
            self.mirror.site.labels.retain(|id, _| seen.contains(id));
        }
    }

    /// A difference is a reason to read the issue directly. This list may lag, so nothing is taken from it.
    fn check_relatives(&mut self, Related { id, inverse_relations, children }: Related) {
        let Some(known) = self.mirror.details.get(&id) else { return };
        let agree = |known: &[IssueStatus], found: &[IssueStatus], whole: bool| {
            found.iter().all(|it| known.contains(it)) && (!whole || found.len() == known.len())
        };
        // A blocker that was removed beyond the first page would hold its dependant for ever.
        let unchanged = inverse_relations.is_last()
            && agree(&known.blockers, &blockers(inverse_relations.nodes), true)
            && agree(&known.children, &children.nodes, children.is_last());
        if !unchanged {
            self.mirror.drop_details(&id);
        }
    }

    fn check_queue(&mut self, page: Page<Issue>) -> Result<()> {
        let next = page.next();
        self.store_issues(page.nodes, true)?;
        let Some(seen) = self.mirror.audit.issues.turn(next) else { return Ok(()) };
        let unseen = self.mirror.issues.values().filter(|issue| !seen.contains(issue.id()));
        let unseen: Vec<_> = unseen.map(|issue| (issue.id().to_owned(), self.view().is_queued(issue))).collect();
        for (id, queued) in unseen {
            if queued {
                // Missing from a list is not gone.
                self.read(&id)?;
            } else {
                self.mirror.evict(&id);
            }
        }
        Ok(())
    }
}
