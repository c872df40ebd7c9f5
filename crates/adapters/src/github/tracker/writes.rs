//! Changing an issue. Each write is safe to repeat, but for a new comment.

use serde_json::{Value, json};
use shiftwork_core::item::Label;
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, Result};
use shiftwork_lease::{Held, ItemId};

use super::Issues;
use super::issue::Issue;
use super::queue::{Found, no_such_issue};
use crate::github::api::{listing, with_body};
use crate::http::{Reply, Request, encode};

pub(super) const MAX_LABEL_CHARS: usize = 50;
const MAX_DESCRIPTION_CHARS: usize = 100;

impl Issues {
    /// Reads the issue first, so that no write follows it into another repository.
    pub(super) fn change(&self, id: &ItemId, write: impl FnOnce(&Issue) -> Result<()>) -> Result<()> {
        let address = self.address(id)?;
        let issue = match self.fetch(&address)? {
            Found::Here(issue) if !issue.is_pull() => issue,
            Found::Moved(issue) => {
                return Err(Error::not_found(format!("{address} was transferred to {}", issue.address()))
                    .hint("Shiftwork leaves it alone there. Transfer it back to have it worked on here."));
            }
            _ => return Err(no_such_issue(&address)),
        };
        let outcome = write(&issue);
        self.note_write(&issue);
        outcome
    }

    pub(super) fn note_write(&self, issue: &Issue) {
        if let Some(mut mirror) = self.cache.if_loaded() {
            mirror.forget(issue.address());
        }
        let mut tick = self.tick.lock();
        tick.issues.remove(issue.address());
        tick.written.insert(issue.address().clone(), self.api.clock.now());
        tick.labels = None;
    }

    fn send<'a>(&self, held: &'a Held, request: Request<'a>) -> Result<Reply> {
        self.api.client.send(&request.under(held))
    }

    fn write<'a>(&self, held: &'a Held, request: Request<'a>) -> Result<()> {
        self.api.client.success(self.send(held, request)?).map(drop)
    }

    pub(super) fn give_role(&self, held: &Held, issue: &Issue, role: &Role) -> Result<()> {
        let names = &self.capabilities.names;
        let name = match names.with_fallback(role, |review| self.is_defined(review))? {
            Role::Closed => return self.close_as(held, issue, "completed"),
            Role::Dropped => return self.close_as(held, issue, "not_planned"),
            role => names.name(role),
        };
        let others: Vec<_> = names.all().into_iter().map(String::from).collect();
        self.swap_labels(held, issue, name.map(String::from).as_slice(), &others)
    }

    /// Adds before it removes, so that a swap cut short never leaves the issue without a role.
    pub(super) fn swap_labels(&self, held: &Held, issue: &Issue, add: &[String], remove: &[String]) -> Result<()> {
        let new: Vec<_> = add.iter().filter(|name| !issue.has_label(name)).collect();
        new.iter().try_for_each(|name| check_label(name))?;
        if !new.is_empty() {
            self.write(held, Request::post(issue.address().path("/labels"), json!({"labels": new})).repeatable())?;
        }
        let among = |names: &[String], name: &str| names.iter().any(|other| same_name(other, name));
        for label in issue.labels.iter().filter(|label| among(remove, &label.name) && !among(add, &label.name)) {
            let path = issue.address().path(&format!("/labels/{}", encode(&label.name)));
            let reply = self.send(held, Request::delete(path))?;
            if reply.status != 404 {
                self.api.client.success(reply)?;
            }
        }
        Ok(())
    }

    pub(super) fn close_as(&self, held: &Held, issue: &Issue, reason: &str) -> Result<()> {
        if !issue.is_open() {
            return Ok(());
        }
        let change = json!({"state": "closed", "state_reason": reason});
        self.write(held, Request::patch(issue.address().path(""), change))
    }

    /// A note that someone deleted is posted again.
    pub(super) fn write_note(&self, held: &Held, issue: &Issue, text: &str, replace: Option<&str>) -> Result<()> {
        if let Some(comment) = replace {
            let path = issue.address().repo.path(&format!("/issues/comments/{}", encode(comment)));
            let reply = self.send(held, Request::patch(path, with_body(text)))?;
            if reply.status != 404 {
                return self.api.client.success(reply).map(drop);
            }
        }
        self.write(held, Request::post(issue.address().path("/comments"), with_body(text)))
    }

    pub(super) fn add_blocker(&self, held: &Held, issue: &Issue, blocker: &Issue) -> Result<()> {
        if issue.blockers.is_some() && !blocker.is_pull() {
            return self.add_link(held, issue.address().path("/dependencies/blocked_by"), "issue_id", blocker);
        }
        // Where GitHub has no such link, the written form does the same.
        let line = format!("Blocked by {}", blocker.address().reference(&issue.address().repo));
        let path = issue.address().path("/comments");
        let us = self.api.account()?.name();
        let comments: Vec<Value> = self.api.client.list(&listing(path.clone()))?;
        if comments.iter().any(|comment| comment["body"] == line && comment["user"]["login"] == us) {
            return Ok(());
        }
        self.write(held, Request::post(path, with_body(&line)))
    }

    /// GitHub refuses a link that exists as it refuses one that cannot be.
    pub(super) fn add_link(&self, held: &Held, path: String, field: &str, other: &Issue) -> Result<()> {
        let reply = self.send(held, Request::post(&path, json!({field: other.id})).repeatable())?;
        if reply.status == 422 && self.api.client.list::<Value>(&listing(path))?.iter().any(|it| it["id"] == other.id) {
            return Ok(());
        }
        self.api.client.success(reply).map(drop)
    }

    pub(super) fn define(&self, label: &Label) -> Result<()> {
        check_label(&label.name)?;
        if self.is_defined(&label.name)? {
            return Ok(());
        }
        let description = one_line(&label.description, MAX_DESCRIPTION_CHARS);
        let fields = json!({"name": label.name, "color": label.colour, "description": description});
        let reply = self.api.client.send(&Request::post(self.api.queue.path("/labels"), fields).repeatable());
        self.tick.lock().labels = None;
        match reply? {
            reply if reply.status == 422 && self.is_defined(&label.name)? => Ok(()),
            reply => self.api.client.success(reply).map(drop),
        }
    }
}

pub(super) fn check_label(name: &str) -> Result<()> {
    if (1..=MAX_LABEL_CHARS).contains(&name.trim().chars().count()) {
        return Ok(());
    }
    Err(Error::misconfigured(format!("GitHub takes no label `{}`", one_line(name, 80)))
        .hint(format!("Use a name of 1 to {MAX_LABEL_CHARS} characters.")))
}
