//! Issues as PRDs. They come from the tracker's copy of the queue, so that they add no request to a tick.

use std::sync::Arc;

use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::item::{History, Label, Listing, Problem};
use shiftwork_core::ports::{PrdSource, Tracker};
use shiftwork_core::prd::{Document, NewPrd, Prd, PrdNames, PrdRole};
use shiftwork_lease::{Held, ItemId};

use super::wire::Issue;
use super::{Issues, present};
use crate::gitlab::names::Address;
use crate::gitlab::text::{MAX_TEXT_BYTES, incoming, outgoing};
use crate::http::Request;
use crate::hub::prds::{PrdLabels, body_with_section, is_prd};
use crate::prd_text::holds;

pub struct Prds {
    issues: Arc<Issues>,
    labels: PrdLabels,
}

impl Prds {
    pub fn new(issues: Arc<Issues>, names: PrdNames) -> Self {
        Self { issues, labels: PrdLabels::new(names, "gitlab.labels.prd") }
    }

    fn in_queue(&self, id: &ItemId) -> Option<Address> {
        self.issues.address(id).ok().filter(|name| name.project == self.issues.queue.path)
    }

    fn role(&self, issue: &Issue) -> PrdRole {
        if issue.is_closed() { PrdRole::Other } else { self.labels.role_of(issue.labels.iter()) }
    }
}

impl PrdSource for Prds {
    fn preflight(&self, needed: &[PrdRole]) -> Result<()> {
        self.issues.check_setup(&needed.iter().map(|role| self.labels.required(*role)).collect::<Result<Vec<_>>>()?)
    }

    fn refresh(&self) -> Result<()> {
        self.issues.refresh()
    }

    fn account(&self) -> Result<Option<String>> {
        self.issues.account()
    }

    fn identify(&self, text: &str) -> Option<ItemId> {
        self.issues.identify(text).ok().filter(|id| self.in_queue(id).is_some())
    }

    fn lease_key(&self, id: &ItemId) -> ItemId {
        self.in_queue(id).map_or_else(|| id.clone(), |name| name.full_id())
    }

    fn list(&self, roles: &[PrdRole]) -> Result<(Vec<Prd>, Vec<Problem>)> {
        let Listing { mut items, mut problems } = self.issues.listing(|issue| roles.contains(&self.role(issue)))?;
        for item in items.extract_if(.., |item| item.restriction.is_some()) {
            problems.extend(item.restriction.map(|error| Problem { name: item.id.to_string(), error: *error }));
        }
        // Without its label the queue would pass for an empty one.
        if roles.contains(&PrdRole::Ready) {
            self.issues.queue.role_label(self.labels.required(PrdRole::Ready)?)?;
        }
        Ok((items.into_iter().map(|item| self.labels.prd(item)).collect(), problems))
    }

    fn labels(&self) -> Result<Vec<String>> {
        self.issues.labels()
    }

    fn define_label(&self, label: &Label) -> Result<()> {
        self.issues.define_label(label)
    }

    fn get(&self, id: &ItemId) -> Result<Option<Prd>> {
        let item = self.in_queue(id).map(|_| self.issues.get(id)).transpose()?.flatten();
        Ok(item.map(|item| self.labels.prd(item)))
    }

    fn document(&self, prd: &Prd) -> Result<Document> {
        let name = self.issues.address(&prd.id)?;
        let issue = present(&name, self.issues.summary(&name)?)?;
        Ok(match issue.confidential {
            true => Document { markdown: String::new(), cut_short: Some("it is confidential".into()) },
            false => Document { markdown: incoming(&issue.description), cut_short: None },
        })
    }

    fn history(&self, prd: &Prd) -> Result<History> {
        let giving = |issue: &Issue| self.labels.of_roles(&[self.role(issue)]).into_iter().map(String::from).collect();
        self.issues.history_of(&self.issues.address(&prd.id)?, &self.labels.all(), giving)
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: PrdRole) -> Result<()> {
        let label = [self.labels.required(role)?.to_owned()];
        self.issues.writing(id, |name| self.issues.change_labels(held, name, &label, &self.labels.all()))
    }

    fn ask(&self, held: &Held, id: &ItemId, _anchor: Option<&str>, text: &str) -> Result<()> {
        self.put_note(held, id, text, None)
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.issues.put_note(held, id, text, replace)
    }

    /// GitLab takes only the whole description. So it is read just before, and a write with no answer is not sent again.
    fn replace_section(&self, held: &Held, id: &ItemId, heading: &str, markdown: &str) -> Result<()> {
        self.issues.writing(id, |name| {
            let before = incoming(&present(name, self.issues.fetch(name)?)?.description);
            let limit = || format!("Shiftwork writes up to {MAX_TEXT_BYTES} bytes on GitLab");
            let too_long = |body: &str| (body.len() > MAX_TEXT_BYTES).then(limit);
            let Some(after) = body_with_section(&name.to_string(), &before, heading, markdown, too_long)? else {
                return Ok(());
            };
            let request = Request::put(self.issues.url(name, "")?, json!({"description": outgoing(&after)}));
            self.issues.queue.api.client.ok(&request.once().under(held)).map(drop)
        })
    }

    fn find(&self, marker: &str) -> Result<Vec<Prd>> {
        let mut found = self.issues.search(|body| holds(body, marker))?;
        found.retain(|(_, author, issue)| is_prd(self.labels.role_of(issue.labels.iter()), author, &issue.description));
        Ok(found.into_iter().map(|(item, ..)| self.labels.prd(item)).collect())
    }

    /// One request, so there is never a PRD with its role and half its text.
    fn create(&self, held: &Held, prd: &NewPrd) -> Result<Prd> {
        let (new, label) = self.labels.new_issue(prd, |new| self.issues.objections_to(new))?;
        let fields = json!({"title": new.title, "labels": self.issues.queue.role_label(label)?});
        Ok(self.labels.prd(self.issues.post(held, fields, &new.body)?))
    }
}
