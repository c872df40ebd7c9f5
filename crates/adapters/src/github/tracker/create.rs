//! Filing an issue, and finding it again by its key.

use serde_json::json;
use shiftwork_core::filing::Filing;
use shiftwork_core::item::{Item, NewItem};
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Held;

use super::Issues;
use super::issue::Issue;
use super::writes::{MAX_LABEL_CHARS, check_label};
use crate::github::api::{MAX_TEXT_BYTES, MAX_TITLE_CHARS, fit_body, fit_title, listing};
use crate::http::Request;
use crate::hub::key::{has_key, with_key};
use crate::hub::names::Address;
use crate::lengths::{objection, too_large};

/// How far back to look for an issue that another of the fleet's accounts filed.
const RECENT_PAGES: usize = 3;

impl Issues {
    /// Two lists in which to find an issue again, and how many pages of each. Search lags, and so may a filtered list.
    pub(super) fn newest_and_own(&self) -> Result<[(Request<'static>, usize); 2]> {
        let all = listing(self.api.queue.path("/issues")).query("state", "all").query("sort", "created");
        let own = all.clone().query("direction", "asc").query("creator", self.api.account()?.name());
        Ok([(all.query("direction", "desc"), RECENT_PAGES), (own, usize::MAX)])
    }

    pub(super) fn find_key(&self, key: &str) -> Result<Option<Address>> {
        let api = &self.api;
        for (request, most) in self.newest_and_own()? {
            let mut found = vec![];
            let mut pages = 0;
            api.client.pages(&request, |page| {
                for issue in api.client.success(page)?.json::<Vec<Issue>>()? {
                    // Anyone can copy the marker.
                    if !issue.is_pull()
                        && has_key(issue.text(), key)
                        && api.trust.trusts(&api.person(issue.user.as_ref())?)
                    {
                        found.push(issue.address().clone());
                    }
                }
                pages += 1;
                Ok(found.is_empty() && pages < most)
            })?;
            if !found.is_empty() || pages < most {
                return Ok(found.into_iter().min());
            }
        }
        Ok(None)
    }

    pub(super) fn post(&self, held: &Held, new: &NewItem, labels: &[String]) -> Result<Issue> {
        let fields = json!({"title": fit_title(&new.title), "body": fit_body(&body_of(new)), "labels": labels});
        let request = Request::post(self.api.queue.path("/issues"), fields);
        let issue: Issue = self.api.client.json(&request.under(held))?;
        self.note_write(&issue);
        if labels.iter().all(|label| issue.has_label(label)) {
            return Ok(issue);
        }
        Err(Error::new(ErrorKind::Auth, format!("{} is filed, but GitHub dropped its labels", issue.address()))
            .hint("Give the token's account the Write role, then label the issue."))
    }
}

impl Filing for Issues {
    fn file(&self, held: &Held, new: &NewItem) -> Result<Item> {
        let labels = labels_of(new);
        labels.iter().try_for_each(|name| check_label(name))?;
        new.blockers.iter().try_for_each(|id| self.current(id).map(drop))?;
        if let Some(parent) = &new.parent {
            let parent = self.current(parent)?;
            if parent.children.is_none() || parent.is_pull() {
                return Err(Error::misconfigured(format!("{} cannot have sub-issues", parent.address()))
                    .hint("Name an issue as the parent, on a GitHub that has sub-issues, or leave it out."));
            }
        }
        Ok(self.item(&self.post(held, new, &labels)?))
    }

    /// Assignees come afterwards because GitHub then ignores one who has left, and does not refuse the issue.
    fn finish_draft(&self, held: &Held, draft: &Item, new: &NewItem) -> Result<()> {
        let parent = new.parent.as_ref().map(|id| self.current(id)).transpose()?;
        if parent.is_none() && new.assignees.is_empty() {
            return Ok(());
        }
        self.change(&draft.id, |issue| {
            if !new.assignees.is_empty() {
                let request = Request::post(issue.address().path("/assignees"), json!({"assignees": new.assignees}));
                self.api.client.ok(&request.repeatable().under(held))?;
            }
            if let Some(parent) = parent
                && issue.parent().is_none()
            {
                let linked = self.add_link(held, parent.address().path("/sub_issues"), "sub_issue_id", issue);
                self.note_write(&parent);
                linked?;
            }
            Ok(())
        })
    }
}

fn labels_of(new: &NewItem) -> Vec<String> {
    let kind = new.kind.iter().map(|kind| format!("type:{kind}"));
    let priority = new.priority.map(|priority| format!("priority:{}", priority.as_str()));
    new.labels.iter().cloned().chain(kind).chain(priority).collect()
}

fn body_of(new: &NewItem) -> String {
    new.key.as_ref().map_or(new.body.clone(), |key| with_key(&new.body, key))
}

pub(super) fn objections(new: &NewItem) -> Vec<String> {
    let labels = labels_of(new).into_iter().filter_map(|name| objection("GitHub", "label", &name, MAX_LABEL_CHARS));
    objection("GitHub", "title", &new.title, MAX_TITLE_CHARS)
        .into_iter()
        .chain(labels)
        .chain(too_large("GitHub", &body_of(new), MAX_TEXT_BYTES))
        .collect()
}
