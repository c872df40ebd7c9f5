//! Issues as PRDs. They are read through the tracker, so that the two share every cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::item::{History, Label, Problem};
use shiftwork_core::ports::{PrdSource, Tracker};
use shiftwork_core::prd::{Document, NewPrd, Prd, PrdNames, PrdRole};
use shiftwork_lease::{Held, ItemId};

use super::Issues;
use super::create::objections;
use super::history::labelling;
use super::issue::Issue;
use super::queue::Found;
use crate::github::api::MAX_TEXT_BYTES;
use crate::http::Request;
use crate::hub::names::Address;
use crate::hub::prds::{PrdLabels, body_with_section, is_prd};
use crate::prd_text::holds;

pub(in crate::github) struct Prds {
    issues: Arc<Issues>,
    labels: PrdLabels,
}

impl Prds {
    pub fn new(issues: Arc<Issues>, names: PrdNames) -> Self {
        Self { issues, labels: PrdLabels::new(names, "github.labels.prd") }
    }

    fn require(&self, roles: &[PrdRole]) -> Result<()> {
        self.issues.require_named(self.labels.of_roles(roles).into_iter(), self.labels.setting)
    }

    /// What its labels say, also if it is closed.
    fn labelled(&self, issue: &Issue) -> PrdRole {
        self.labels.role_of(issue.labels.iter().map(|label| &label.name))
    }

    fn role(&self, issue: &Issue) -> PrdRole {
        if issue.is_open() { self.labelled(issue) } else { PrdRole::Other }
    }

    fn prd(&self, issue: &Issue) -> Prd {
        self.labels.prd(self.issues.item(issue))
    }

    fn address(&self, id: &ItemId) -> Option<Address> {
        self.issues.address(id).ok().filter(|address| address.repo == self.issues.api.queue)
    }

    fn is_marked(&self, issue: &Issue, marker: &str) -> Result<bool> {
        if issue.is_pull() || !holds(issue.text(), marker) {
            return Ok(false);
        }
        let api = &self.issues.api;
        // Anyone can copy a marker.
        let author = api.person(issue.user.as_ref())?;
        Ok(api.trust.trusts(&author) && is_prd(self.labelled(issue), &author, issue.text()))
    }
}

impl PrdSource for Prds {
    fn preflight(&self, needed: &[PrdRole]) -> Result<()> {
        self.issues.check_access()?;
        needed.iter().try_for_each(|role| self.labels.required(*role).map(drop))?;
        self.require(needed)
    }

    fn refresh(&self) -> Result<()> {
        self.issues.cache.lock().start_prd_tick();
        let mut tick = self.issues.tick.lock();
        tick.issues.retain(|_, issue| self.labelled(issue) == PrdRole::Other);
        tick.labels = None;
        Ok(())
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
        self.address(id).map_or_else(|| id.clone(), |address| address.full_id())
    }

    fn list(&self, roles: &[PrdRole]) -> Result<(Vec<Prd>, Vec<Problem>)> {
        let lists = self.issues.lists_of(self.labels.of_roles(roles).into_iter().map(Some), false);
        let (issues, problems) = self.issues.listed(lists, |issue| roles.contains(&self.role(issue)))?;
        let prds: Vec<_> = issues.iter().map(|issue| self.prd(issue)).collect();
        // A label that does not exist filters everything out, which would pass for an empty queue.
        if roles.contains(&PrdRole::Ready) && prds.iter().all(|prd| prd.role != PrdRole::Ready) {
            self.require(&[PrdRole::Ready])?;
        }
        Ok((prds, problems))
    }

    fn get(&self, id: &ItemId) -> Result<Option<Prd>> {
        Ok(match self.address(id).map(|address| self.issues.fetch(&address)).transpose()? {
            Some(Found::Here(issue)) if !issue.is_pull() => Some(self.prd(&issue)),
            _ => None,
        })
    }

    fn document(&self, prd: &Prd) -> Result<Document> {
        Ok(Document { markdown: self.issues.current(&prd.id)?.text().into(), cut_short: None })
    }

    fn history(&self, prd: &Prd) -> Result<History> {
        let issue = self.issues.current(&prd.id)?;
        let label = self.labels.of_roles(&[self.role(&issue)]).pop();
        let all = self.labels.all();
        let mut mirror = self.issues.mirror_with_prd(&issue)?;
        let history = self.issues.history_in(&mirror, &issue, |detail| labelling(&issue, detail, label?, &all))?;
        if label.is_some() && history.role_change.is_none() {
            mirror.mark_lagging(&self.issues.api, &issue);
        }
        Ok(history)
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

    /// GitHub takes only the whole body. So it is read just before, and a write with no answer is not sent again.
    fn replace_section(&self, held: &Held, id: &ItemId, heading: &str, markdown: &str) -> Result<()> {
        let client = &self.issues.api.client;
        self.issues.change(id, |issue| {
            let too_long = |body: &str| {
                (body.chars().count() > MAX_TEXT_BYTES).then(|| format!("GitHub takes {MAX_TEXT_BYTES} characters"))
            };
            let name = issue.address().to_string();
            if let Some(body) = body_with_section(&name, issue.text(), heading, markdown, too_long)? {
                client.ok(&Request::patch(issue.address().path(""), json!({"body": body})).once().under(held))?;
            }
            Ok(())
        })
    }

    fn find(&self, marker: &str) -> Result<Vec<Prd>> {
        let api = &self.issues.api;
        let labelled = self.issues.lists_of(self.labels.all().into_iter().map(Some), true);
        let [newest, own] = self.issues.newest_and_own()?;
        let mut found = BTreeMap::new();
        for (request, mut pages) in labelled.into_iter().map(|list| (list, usize::MAX)).chain([own, newest]) {
            api.client.pages(&request, |page| {
                for issue in api.client.success(page)?.json::<Vec<Issue>>()? {
                    if self.is_marked(&issue, marker)? {
                        found.insert(issue.address().clone(), Arc::new(issue));
                    }
                }
                pages -= 1;
                Ok(pages > 0)
            })?;
        }
        let prds = found.values().map(|issue| self.prd(issue)).collect();
        self.issues.tick.lock().issues.extend(found);
        Ok(prds)
    }

    /// One request, so there is never a PRD with its role and half its text.
    fn create(&self, held: &Held, prd: &NewPrd) -> Result<Prd> {
        let (new, label) = self.labels.new_issue(prd, |new| Ok(objections(new)))?;
        let issue = self.issues.post(held, &new, &[label.into()])?;
        Ok(self.prd(&issue))
    }
}
