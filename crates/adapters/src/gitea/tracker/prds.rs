//! Issues as PRDs. They come from the tracker's copy of the queue, so that they add no request to a tick.

use std::sync::Arc;

use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::item::{History, Label, Problem};
use shiftwork_core::ports::{PrdSource, Tracker};
use shiftwork_core::prd::{Document, NewPrd, Prd, PrdNames, PrdRole};
use shiftwork_lease::{Held, ItemId};

use super::Issues;
use super::history::RoleLabels;
use crate::gitea::api::MAX_TEXT_BYTES;
use crate::gitea::wire::Issue;
use crate::http::Request;
use crate::hub::names::Address;
use crate::hub::prds::{PrdLabels, body_with_section, is_prd};
use crate::prd_text::holds;

pub struct Prds {
    issues: Arc<Issues>,
    labels: PrdLabels,
}

impl Prds {
    pub fn new(issues: Arc<Issues>, names: PrdNames) -> Self {
        Self { issues, labels: PrdLabels::new(names, "gitea.labels.prd") }
    }

    fn address(&self, id: &ItemId) -> Option<Address> {
        self.issues.address(id).ok().filter(|name| name.repo == self.issues.queue.name)
    }

    /// As of this tick.
    fn issue(&self, prd: &Prd) -> Result<(Address, Arc<Issue>)> {
        let name = self.issues.address(&prd.id)?;
        let issue = self.issues.present(&name, self.issues.summary(&name)?)?;
        Ok((name, issue))
    }

    /// What its labels say, also if it is closed.
    fn labelled(&self, issue: &Issue) -> PrdRole {
        self.labels.role_of(issue.labels.iter().map(|label| &label.name))
    }

    fn role(&self, issue: &Issue) -> PrdRole {
        if issue.is_closed() { PrdRole::Other } else { self.labelled(issue) }
    }

    fn prd(&self, name: &Address, issue: &Issue) -> Result<Prd> {
        Ok(self.labels.prd(self.issues.item(name, issue)?))
    }

    fn role_label(&self, role: PrdRole) -> Result<crate::gitea::wire::Label> {
        self.issues.queue.role_label(self.labels.required(role)?)
    }
}

impl PrdSource for Prds {
    fn preflight(&self, needed: &[PrdRole]) -> Result<()> {
        self.issues.queue.check_issue_rights()?;
        self.issues.queue.forget_own_labels();
        needed.iter().try_for_each(|role| self.role_label(*role).map(drop))
    }

    fn refresh(&self) -> Result<()> {
        self.issues.refresh()
    }

    fn account(&self) -> Result<Option<String>> {
        self.issues.account()
    }

    fn labels(&self) -> Result<Vec<String>> {
        self.issues.labels()
    }

    fn define_label(&self, label: &Label) -> Result<()> {
        self.issues.define_label(label)
    }

    fn identify(&self, text: &str) -> Option<ItemId> {
        self.issues.identify(text).ok().filter(|id| self.address(id).is_some())
    }

    fn lease_key(&self, id: &ItemId) -> ItemId {
        self.address(id).map_or_else(|| id.clone(), |name| name.full_id())
    }

    fn list(&self, roles: &[PrdRole]) -> Result<(Vec<Prd>, Vec<Problem>)> {
        let mirror = self.issues.mirror()?;
        // Without its label the queue would pass for an empty one.
        if roles.contains(&PrdRole::Ready) {
            self.role_label(PrdRole::Ready)?;
        }
        let mut found: Vec<_> =
            mirror.issues(&self.issues.queue).filter(|(_, issue)| roles.contains(&self.role(issue))).collect();
        found.sort_by_key(|(name, _)| name.number);
        Ok((found.into_iter().map(|(name, issue)| self.prd(name, issue)).collect::<Result<_>>()?, vec![]))
    }

    fn get(&self, id: &ItemId) -> Result<Option<Prd>> {
        if self.address(id).is_none() {
            return Ok(None);
        }
        Ok(self.issues.get(id)?.map(|item| self.labels.prd(item)))
    }

    fn document(&self, prd: &Prd) -> Result<Document> {
        Ok(Document { markdown: self.issue(prd)?.1.body.clone(), cut_short: None })
    }

    fn history(&self, prd: &Prd) -> Result<History> {
        let (name, issue) = self.issue(prd)?;
        let roles = RoleLabels {
            all: self.labels.all(),
            present: self.labels.of_roles(&[self.role(&issue)]),
            initial: self.labels.of_roles(&[PrdRole::Draft, PrdRole::Ready]),
        };
        self.issues.history_with(&name, &issue, &roles)
    }

    fn set_role(&self, held: &Held, id: &ItemId, role: PrdRole) -> Result<()> {
        let all: Vec<_> = self.labels.all().into_iter().map(String::from).collect();
        self.issues.relabel(held, id, &[self.labels.required(role)?.into()], &all)
    }

    fn ask(&self, held: &Held, id: &ItemId, _anchor: Option<&str>, text: &str) -> Result<()> {
        self.put_note(held, id, text, None)
    }

    fn put_note(&self, held: &Held, id: &ItemId, text: &str, replace: Option<&str>) -> Result<()> {
        self.issues.put_note(held, id, text, replace)
    }

    /// Gitea takes only the whole body. So it is read just before, and a write with no answer is not sent again.
    fn replace_section(&self, held: &Held, id: &ItemId, heading: &str, markdown: &str) -> Result<()> {
        self.issues.writing(id, |name| {
            let issue = self.issues.present(name, self.issues.fetch(name)?)?;
            let too_long = |body: &str| {
                (body.len() > MAX_TEXT_BYTES).then(|| format!("Shiftwork writes up to {MAX_TEXT_BYTES} bytes on Gitea"))
            };
            if let Some(body) = body_with_section(&name.to_string(), &issue.body, heading, markdown, too_long)? {
                let home = self.issues.home(name);
                let request = Request::patch(home.path(&format!("/issues/{}", name.number)), json!({"body": body}));
                home.api.client.ok(&request.once().under(held))?;
            }
            Ok(())
        })
    }

    fn find(&self, marker: &str) -> Result<Vec<Prd>> {
        let mut found = vec![];
        for (name, issue) in self.issues.search(|body| holds(body, marker))? {
            // Anyone can copy a marker.
            let author = self.issues.queue.person(&issue.user)?;
            if self.issues.trust.trusts(&author) && is_prd(self.labelled(&issue), &author, &issue.body) {
                found.push(self.prd(&name, &issue)?);
            }
        }
        Ok(found)
    }

    /// One request, so there is never a PRD with its role and half its text.
    fn create(&self, held: &Held, prd: &NewPrd) -> Result<Prd> {
        let (new, label) = self.labels.new_issue(prd, |new| self.issues.objections_to(new))?;
        let label = self.issues.queue.role_label(label)?;
        Ok(self.labels.prd(self.issues.post(held, &new.title, &new.body, &[label])?))
    }
}
