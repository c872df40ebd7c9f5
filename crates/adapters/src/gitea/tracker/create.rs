//! Filing an issue, and finding it again by its key.

use std::sync::Arc;

use serde_json::json;
use shiftwork_core::Result;
use shiftwork_core::filing::Filing;
use shiftwork_core::item::{Item, NewItem};
use shiftwork_core::text::shorten;
use shiftwork_lease::{Held, ItemId};

use super::Issues;
use super::writes::define_all;
use crate::gitea::api::MAX_TEXT_BYTES;
use crate::gitea::wire::{Issue, Label};
use crate::http::Request;
use crate::hub::forms;
use crate::hub::key::{has_key, with_key};
use crate::hub::names::Address;
use crate::lengths::{objection, too_large};

/// The width of Gitea's columns for a title and for a label's name.
const MAX_NAME_CHARS: usize = 255;

impl Filing for Issues {
    fn file(&self, held: &Held, new: &NewItem) -> Result<Item> {
        let ready = new.ready.then(|| self.queue.role_label(&self.capabilities.names.ready)).transpose()?;
        new.blockers.iter().try_for_each(|id| self.existing(id).map(drop))?;
        let mut body = shorten(&new.body, MAX_TEXT_BYTES);
        if let Some(parent) = &new.parent {
            body = forms::with_parent(&body, &self.existing(parent)?.reference(&self.queue.name));
        }
        if let Some(key) = &new.key {
            body = with_key(&body, key);
        }
        let mut labels = define_all(held, &self.queue, &self.labels_for(new)?)?;
        if new.blockers.is_empty() {
            labels.extend(ready);
        }
        self.post(held, &new.title, &body, &labels)
    }
}

impl Issues {
    pub(super) fn post(&self, held: &Held, title: &str, body: &str, labels: &[Label]) -> Result<Item> {
        let labels: Vec<_> = labels.iter().map(|label| label.id).collect();
        let request =
            Request::post(self.queue.path("/issues"), json!({"title": title, "body": body, "labels": labels}));
        let filed = self.queue.api.client.json::<Issue>(&request.under(held));
        self.cache.lock().expire();
        let issue = filed?;
        self.item(&self.queue.name.issue(issue.number), &issue)
    }

    /// The issues whose body `matches`, oldest first, closed ones too. Gitea's search lags, so this reads the issues
    /// themselves.
    pub(super) fn search(&self, matches: impl Fn(&str) -> bool) -> Result<Vec<(Address, Arc<Issue>)>> {
        self.cache.lock().expire();
        let mut mirror = self.mirror()?;
        mirror.read_closed(&self.queue)?;
        let marked = mirror.issues(&self.queue).filter(|(_, issue)| matches(&issue.body));
        let mut names: Vec<_> = marked.map(|(name, _)| name.clone()).collect();
        drop(mirror);
        names.sort_by_key(|name| name.number);
        // The copy may still hold one that was deleted.
        let mut found = vec![];
        for name in names {
            found.extend(self.fetch(&name)?.map(|issue| (name, issue)));
        }
        Ok(found)
    }

    /// A key that a stranger copied does not count.
    pub(super) fn keyed(&self, key: &str) -> Result<Option<(Address, Arc<Issue>)>> {
        for (name, issue) in self.search(|body| has_key(body, key))? {
            if self.trusts(&self.queue, &issue.user)? {
                return Ok(Some((name, issue)));
            }
        }
        Ok(None)
    }

    /// Gitea cuts a long title short without a word.
    pub(super) fn objections_to(&self, new: &NewItem) -> Result<Vec<String>> {
        let labels = self.labels_for(new)?;
        let labels = labels.iter().filter_map(|name| objection("Gitea", "label", name, MAX_NAME_CHARS));
        let title = objection("Gitea", "title", &new.title, MAX_NAME_CHARS);
        Ok(title.into_iter().chain(labels).chain(too_large("Gitea", &new.body, MAX_TEXT_BYTES)).collect())
    }

    fn existing(&self, id: &ItemId) -> Result<Address> {
        let name = self.address(id)?;
        self.present(&name, self.fetch(&name)?).map(|_| name)
    }

    fn labels_for(&self, new: &NewItem) -> Result<Vec<String>> {
        Ok(forms::labels_for(new, &Vec::from_iter(self.queue.labels()?.into_iter().map(|label| label.name))))
    }
}
