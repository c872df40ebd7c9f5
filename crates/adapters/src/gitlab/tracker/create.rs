//! Filing an issue, and finding it again by its key.

use serde_json::{Value, json};
use shiftwork_core::filing::Filing;
use shiftwork_core::item::{Item, NewItem, Person};
use shiftwork_core::text::{one_line, shorten};
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Held, ItemId};

use super::wire::Issue;
use super::{Issues, present};
use crate::gitlab::names::Address;
use crate::gitlab::project::Project;
use crate::gitlab::text::{MAX_NAME_CHARS, MAX_TEXT_BYTES, outgoing};
use crate::http::Request;
use crate::hub::forms;
use crate::hub::key::{has_key, with_key};
use crate::lengths::{objection, too_large};

/// Leaves room for the `Parent:` line and the key.
const MAX_BODY_BYTES: usize = MAX_TEXT_BYTES - 1000;

impl Filing for Issues {
    fn file(&self, held: &Held, new: &NewItem) -> Result<Item> {
        let ready = new.ready.then(|| self.queue.role_label(&self.capabilities.names.ready)).transpose()?;
        new.blockers.iter().try_for_each(|id| self.existing(id).map(drop))?;
        let mut body = shorten(&new.body, MAX_BODY_BYTES);
        if let Some(parent) = &new.parent {
            body = forms::with_parent(&body, &self.existing(parent)?.reference(&self.queue.path));
        }
        if let Some(key) = &new.key {
            body = with_key(&body, key);
        }
        let mut labels = self.spelt_as_in(&self.queue, &forms::labels_for(new, &self.queue.labels()?))?;
        if new.blockers.is_empty() {
            labels.extend(ready);
        }
        let mut assignees = vec![];
        for name in &new.assignees {
            assignees.extend(self.queue.api.user_named(name)?.map(|user| user.id));
        }
        let fields = json!({"title": new.title, "labels": labels.join(","), "assignee_ids": assignees});
        self.post(held, fields, &body)
    }
}

impl Issues {
    pub(super) fn post(&self, held: &Held, mut fields: Value, description: &str) -> Result<Item> {
        fields["description"] = outgoing(description).into();
        let filed = self.queue.api.client.json::<Issue>(&Request::post(self.queue.url("issues")?, fields).under(held));
        self.cache.lock().expire();
        let issue = filed?;
        self.item(&self.queue.path.issue(issue.iid), &issue)
    }

    /// The issues of trusted authors whose description `matches`, oldest first, closed ones too. Anyone can copy a key
    /// or a marker. GitLab's search matches by words, so this reads the issues themselves.
    pub(super) fn search(&self, matches: impl Fn(&str) -> bool) -> Result<Vec<(Item, Person, Issue)>> {
        self.cache.lock().expire();
        let mut mirror = self.mirror()?;
        mirror.read_closed(&self.queue)?;
        let marked = mirror.issues(&self.queue).filter(|(_, issue)| matches(&issue.description));
        let names: Vec<_> = marked.map(|(name, _)| name.clone()).collect();
        drop(mirror);
        let mut found = vec![];
        for name in names {
            let Some(issue) = self.fetch(&name)? else { continue };
            let author = self.queue.person(&issue.author)?;
            if self.trust.trusts(&author) {
                found.push((self.item(&name, &issue)?, author, issue));
            }
        }
        Ok(found)
    }

    pub(super) fn keyed(&self, key: &str) -> Result<Option<Item>> {
        Ok(self.search(|body| has_key(body, key))?.into_iter().next().map(|(item, ..)| item))
    }

    pub(super) fn objections_to(&self, new: &NewItem) -> Result<Vec<String>> {
        let labels = forms::labels_for(new, &self.queue.labels()?);
        let title = objection("GitLab", "title", &new.title, MAX_NAME_CHARS);
        let body = too_large("GitLab", &new.body, MAX_BODY_BYTES);
        Ok(title.into_iter().chain(labels.iter().filter_map(|label| objection_to_label(label))).chain(body).collect())
    }

    /// Each as the project spells it, if it has the label.
    pub(super) fn spelt_as_in(&self, project: &Project, labels: &[String]) -> Result<Vec<String>> {
        if let Some(objection) = labels.iter().find_map(|label| objection_to_label(label)) {
            return Err(Error::failed(objection).hint("Give the label another name."));
        }
        labels.iter().map(|label| Ok(project.label(label)?.unwrap_or_else(|| label.trim().into()))).collect()
    }

    fn existing(&self, id: &ItemId) -> Result<Address> {
        let name = self.address(id)?;
        present(&name, self.fetch(&name)?).map(|_| name)
    }
}

/// GitLab would take a name with a comma for two labels, and one of them could be a role.
fn objection_to_label(name: &str) -> Option<String> {
    let comma = || format!("the label `{}` holds a comma, which GitLab does not allow", one_line(name, 60));
    objection("GitLab", "label", name, MAX_NAME_CHARS).or_else(|| name.contains(',').then(comma))
}
