//! Changing issues and filing them. Each write first looks at what is there, so that it is safe to repeat.

use std::sync::Arc;

use serde_json::json;
use shiftwork_core::item::{self, NewItem};
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::text::{shell_word, shorten};
use shiftwork_core::{Error, Result};
use shiftwork_lease::Held;

use super::{Issues, forms};
use crate::gitea::api::MAX_TEXT_BYTES;
use crate::gitea::repository::{Repository, fitted};
use crate::gitea::wire::{Issue, Label};
use crate::http::{Request, encode};
use crate::hub::key::{has_key, with_key, without_key};
use crate::hub::names::Address;
use crate::lengths::{objection, too_large};

/// The width of Gitea's columns for a title and for a label's name.
const MAX_NAME_CHARS: usize = 255;

impl Issues {
    pub(super) fn give_role(&self, held: Option<&Held>, name: &Address, role: &Role) -> Result<()> {
        let (home, names) = (self.home(name), &self.capabilities.names);
        let label = match (role, names.name(role)) {
            (Role::Review, Some(review)) if home.label(review)?.is_some() => Some(review),
            (Role::Review, _) => Some(names.claimed.as_str()),
            (_, label) => label,
        };
        let add = Vec::from_iter(label.map(|label| home.role_label(label)).transpose()?);
        self.swap_labels(held, name, &add, &names.all())
    }

    pub(super) fn change_labels(
        &self,
        held: Option<&Held>,
        name: &Address,
        add: &[String],
        remove: &[String],
    ) -> Result<()> {
        let add = define_all(held, &self.home(name), add)?;
        self.swap_labels(held, name, &add, &remove.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Adds before it removes, so that an issue is never seen without a role. What is added is not removed.
    fn swap_labels(&self, held: Option<&Held>, name: &Address, add: &[Label], remove: &[&str]) -> Result<()> {
        let (home, mut present) = (self.home(name), self.present(name, self.fetch(name)?)?.labels.clone());
        let path = home.path(&format!("/issues/{}/labels", name.number));
        let among = |labels: &[Label], label: &Label| labels.iter().any(|it| same_name(&it.name, &label.name));
        let missing: Vec<_> = add.iter().filter(|label| !among(&present, label)).map(|label| label.id).collect();
        if !missing.is_empty() {
            // The answer shows what an exclusive scoped label has already displaced.
            present = home.api.whole(&Request::post(&path, json!({"labels": missing})).repeatable().under(held))?;
        }
        if let Some(ignored) = add.iter().find(|label| !among(&present, label)) {
            home.forget_own_labels();
            return Err(Error::failed(format!("Gitea did not put `{}` on {}", ignored.name, self.id(name)))
                .hint("Check that the label still exists, and that no exclusive label of its scope came with it."));
        }
        for label in present.iter().filter(|it| !among(add, it) && remove.iter().any(|name| same_name(name, &it.name)))
        {
            home.api.client.ok(&Request::delete(format!("{path}/{}", label.id)).under(held))?;
        }
        Ok(())
    }

    /// Gitea answers 500 to a dependency that is there already or that turns one round, so both are looked for first.
    pub(super) fn depend(&self, held: Option<&Held>, name: &Address, blocker: &Address) -> Result<()> {
        let (home, id, other) = (self.home(name), self.id(name), self.id(blocker));
        if !self.has_dependencies(name)? {
            return Err(Error::misconfigured(format!(
                "{id} cannot wait for {other}: {} has dependencies off",
                name.repo
            ))
            .hint("Enable dependencies for issues in the repository's settings."));
        }
        if self.read_dependencies(name)?.iter().any(|(it, _)| it.as_ref() == Some(blocker)) {
            return Ok(());
        }
        if name == blocker || self.read_dependencies(blocker)?.iter().any(|(it, _)| it.as_ref() == Some(name)) {
            return Err(Error::failed(format!("{id} cannot wait for {other}, which waits for it"))
                .hint("Remove one of the two dependencies."));
        }
        let body = json!({"owner": blocker.repo.parts().0, "repo": blocker.repo.parts().1, "index": blocker.number});
        let request = Request::post(home.path(&format!("/issues/{}/dependencies", name.number)), body);
        home.api.client.ok(&request.under(held)).map(drop)
    }

    pub(super) fn note(&self, held: &Held, name: &Address, text: &str, replace: Option<&str>) -> Result<()> {
        let home = self.home(name);
        if let Some(comment) = replace {
            let path = home.path(&format!("/issues/comments/{}", encode(comment)));
            let reply = home.api.client.send(&Request::patch(path, json!({"body": fitted(text)})).under(held))?;
            // A note that someone has deleted is posted again.
            if reply.status != 404 {
                return home.api.client.success(reply).map(drop);
            }
        }
        self.present(name, self.fetch(name)?)?;
        home.comment(held, name.number, text)
    }

    pub(super) fn finish(&self, held: &Held, name: &Address) -> Result<()> {
        if self.present(name, self.fetch(name)?)?.is_closed() {
            return Ok(());
        }
        let home = self.home(name);
        let request = Request::patch(home.path(&format!("/issues/{}", name.number)), json!({"state": "closed"}));
        let reply = home.api.client.send(&request.under(held))?;
        if reply.status == 412 {
            let id = self.id(name);
            let hint = format!(
                "Close them or remove them from it; `shiftwork why {}` goes on from there.",
                shell_word(id.as_str())
            );
            return Err(Error::failed(format!("Gitea will not close {id} while it has open dependencies")).hint(hint));
        }
        home.api.client.success(reply).map(drop)
    }

    /// Gitea's search lags, so this reads the issues themselves. A key that a stranger copied does not count.
    pub(super) fn keyed(&self, key: &str) -> Result<Option<(Address, Arc<Issue>)>> {
        let mut mirror = self.mirror.lock();
        mirror.current = false;
        mirror.catch_up(&self.queue)?;
        mirror.read_closed(&self.queue)?;
        let marked = mirror.issues(&self.queue).filter(|(_, issue)| has_key(&issue.body, key));
        let mut names: Vec<_> = marked.map(|(name, _)| name.clone()).collect();
        drop(mirror);
        names.sort_by_key(|name| name.number);
        for name in names {
            if let Some(issue) = self.fetch(&name)?
                && self.trusts(&self.queue, &issue.user)?
            {
                return Ok(Some((name, issue)));
            }
        }
        Ok(None)
    }

    pub(super) fn file(&self, new: &NewItem) -> Result<Address> {
        let found = new.key.as_deref().map(|key| self.keyed(key)).transpose()?.flatten();
        if let Some((name, _)) = found.as_ref().filter(|(_, issue)| issue.is_closed()) {
            return Ok(name.clone());
        }
        // All that can be refused is checked before there is an issue to leave half made.
        let ready = new.ready.then(|| self.queue.role_label(&self.capabilities.names.ready)).transpose()?;
        let blockers = new.blockers.iter().map(|id| self.existing(id)).collect::<Result<Vec<_>>>()?;
        let parent = new.parent.as_ref().map(|id| self.existing(id)).transpose()?;
        let parent = parent.map(|parent| parent.reference(&self.queue.name));
        let labels = define_all(None, &self.queue, &self.labels_for(new)?)?;
        let body = |text: String| {
            let text = parent.iter().fold(text, |text, parent| forms::with_parent(&text, parent));
            new.key.iter().fold(text, |text, key| with_key(&text, key))
        };

        let (name, issue) = match found {
            Some((name, issue)) => {
                if parent.is_some() && forms::parent(&issue.body).is_none() {
                    let change = json!({"body": body(without_key(&issue.body))});
                    self.queue
                        .api
                        .client
                        .ok(&Request::patch(self.queue.path(&format!("/issues/{}", name.number)), change))?;
                }
                self.swap_labels(None, &name, &labels, &[])?;
                (name, issue)
            }
            None => {
                let at_once = ready.iter().filter(|_| blockers.is_empty());
                let labels: Vec<_> = labels.iter().chain(at_once).map(|label| label.id).collect();
                let fields =
                    json!({"title": new.title, "body": body(shorten(&new.body, MAX_TEXT_BYTES)), "labels": labels});
                let issue: Issue = self.queue.api.client.json(&Request::post(self.queue.path("/issues"), fields))?;
                (self.queue.name.issue(issue.number), Arc::new(issue))
            }
        };
        let complete = || {
            blockers.iter().try_for_each(|blocker| self.depend(None, &name, blocker))?;
            if new.ready && self.role(&issue) == Role::Other {
                self.give_role(None, &name, &Role::Ready)
            } else {
                Ok(())
            }
        };
        match complete() {
            Ok(()) => Ok(name),
            Err(error) => Err(Error {
                message: format!("{} is filed but not complete: {}", issue.html_url, error.message),
                ..error
            }),
        }
    }

    /// Gitea cuts a long title short without a word.
    pub(super) fn objections_to(&self, new: &NewItem) -> Result<Vec<String>> {
        let labels = self.labels_for(new)?;
        let labels = labels.iter().filter_map(|name| objection("Gitea", "label", name, MAX_NAME_CHARS));
        let title = objection("Gitea", "title", &new.title, MAX_NAME_CHARS);
        Ok(title.into_iter().chain(labels).chain(too_large("Gitea", &new.body, MAX_TEXT_BYTES)).collect())
    }

    fn existing(&self, id: &shiftwork_lease::ItemId) -> Result<Address> {
        let name = self.address(id)?;
        self.present(&name, self.fetch(&name)?).map(|_| name)
    }

    /// A type or a priority takes the label that the repository has for it, such as `Kind/Bug`, before a new one.
    fn labels_for(&self, new: &NewItem) -> Result<Vec<String>> {
        let known = self.queue.labels()?;
        let label = |scopes: &[&str], value: &str| {
            let scoped =
                |label: &&Label| scopes.iter().any(|scope| same_name(&label.name, &format!("{scope}/{value}")));
            known.iter().find(scoped).map_or_else(|| format!("{}:{value}", scopes[0]), |label| label.name.clone())
        };
        let kind = new.kind.as_deref().map(|kind| label(&["type", "kind"], kind));
        let priority = new.priority.map(|priority| label(&["priority"], priority.as_str()));
        Ok(new.labels.iter().cloned().chain(kind).chain(priority).collect())
    }
}

fn define_all(held: Option<&Held>, home: &Repository, names: &[String]) -> Result<Vec<Label>> {
    let plain = |name: &String| item::Label { name: name.clone(), colour: "ededed".into(), description: String::new() };
    names.iter().map(|name| home.define(held, &plain(name))).collect()
}
