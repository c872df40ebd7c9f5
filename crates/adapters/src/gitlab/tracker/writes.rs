//! Changing issues. Each write first looks at what is there, so that it is safe to repeat.

use serde_json::{Value, json};
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Held;

use super::relations::Target;
use super::wire::Issue;
use super::{Issues, present};
use crate::gitlab::names::Address;
use crate::gitlab::text::outgoing;
use crate::http::{Request, encode};
use crate::hub::forms;

/// Ends the comment that stands for a blocking link on a tier that has none.
pub const LINK_MARKER: &str = "<!-- shiftwork-link -->";

impl Issues {
    pub(super) fn give_role(&self, held: &Held, name: &Address, role: &Role) -> Result<()> {
        let home = self.home(name);
        let names = &self.capabilities.names;
        let label = names.name(names.with_fallback(role, |review| Ok(home.label(review)?.is_some()))?);
        let add = Vec::from_iter(label.map(|label| home.role_label(label)).transpose()?);
        self.change_labels(held, name, &add, &names.all())
    }

    /// One request, so the issue is never seen with two roles or none. GitLab defines a label that is new.
    pub(super) fn change_labels(&self, held: &Held, name: &Address, add: &[String], remove: &[&str]) -> Result<()> {
        let labels = present(name, self.fetch(name)?)?.labels;
        let among = |labels: &[String], label: &str| labels.iter().any(|it| same_name(it, label));
        let missing: Vec<_> = add.iter().filter(|label| !among(&labels, label)).cloned().collect();
        let adding = self.spelt_as_in(&self.home(name), &missing)?;
        let is_unwanted = |label: &String| !among(add, label) && remove.iter().any(|it| same_name(it, label));
        let removing: Vec<_> = labels.into_iter().filter(is_unwanted).collect();
        if adding.is_empty() && removing.is_empty() {
            return Ok(());
        }
        let fields = json!({"add_labels": adding.join(","), "remove_labels": removing.join(",")});
        let after = self.update(held, name, fields)?.labels;
        if adding.iter().any(|label| !among(&after, label)) || removing.iter().any(|label| after.contains(label)) {
            // An issue's author may edit it, and GitLab then leaves out the labels without a word.
            let message = format!("GitLab did not change the labels of {}", self.id(name));
            let hint = "Give the account the Developer role, and check that no two of the labels share a scope.";
            return Err(Error::failed(message).hint(hint));
        }
        Ok(())
    }

    fn update(&self, held: &Held, name: &Address, fields: Value) -> Result<Issue> {
        self.queue.api.client.json(&Request::put(self.url(name, "")?, fields).under(held))
    }

    /// With a link where the tier has links that block, and otherwise with a comment.
    pub(super) fn block(&self, held: &Held, name: &Address, blocker: &Address) -> Result<()> {
        if name == blocker {
            return Err(Error::failed(format!("{} cannot wait for itself", self.id(name))).hint("Name another issue."));
        }
        self.cache.lock().forget_details(name);
        let issue = present(name, self.fetch(name)?)?;
        let known = [self.linked_blockers(name, &issue)?, self.written(name, &issue)?.blockers].concat();
        if known.contains(&Target::Issue(blocker.clone())) {
            return Ok(());
        }
        present(blocker, self.fetch(blocker)?)?;
        if issue.blocking_issues_count.is_some() {
            let project = self.home(blocker).settings()?.id;
            let link =
                json!({"target_project_id": project, "target_issue_iid": blocker.number, "link_type": "is_blocked_by"});
            let client = &self.queue.api.client;
            let reply = client.send(&Request::post(self.url(name, "/links")?, link).under(held))?;
            // 403 is the free tier's answer, and 409 means that the two are linked in another way.
            if !matches!(reply.status, 400 | 403 | 409)
                && client.success(reply)?.json::<Value>()?["link_type"] != "relates_to"
            {
                return Ok(());
            }
        }
        self.note(held, name, &format!("Blocked by {}\n\n{LINK_MARKER}", blocker.reference(&name.project)), None)
    }

    pub(super) fn note(&self, held: &Held, name: &Address, text: &str, replace: Option<&str>) -> Result<()> {
        let client = &self.queue.api.client;
        let body = json!({"body": outgoing(text)});
        if let Some(note) = replace {
            let path = self.url(name, &format!("/notes/{}", encode(note)))?;
            match client.ok(&Request::put(path, body.clone()).under(held)) {
                // A note that someone has deleted is posted again.
                Err(error) if error.kind == ErrorKind::NotFound => {}
                outcome => return outcome.map(drop),
            }
        }
        client.ok(&Request::post(self.url(name, "/notes")?, body).under(held)).map(drop)
    }

    /// GitLab's free tier records no reason for closing, so a label says that an issue was dropped.
    pub(super) fn close_as(&self, held: &Held, name: &Address, role: &Role) -> Result<()> {
        let issue = present(name, self.fetch(name)?)?;
        if issue.is_closed() {
            return Ok(());
        }
        let mut fields = json!({"state_event": "close"});
        if *role == Role::Dropped && !issue.labels.iter().any(|label| forms::means_dropped(label)) {
            let defined = self.home(name).labels()?.into_iter().find(|label| forms::means_not_planned(label));
            fields["add_labels"] = defined.unwrap_or_else(|| "wontfix".into()).into();
        }
        self.update(held, name, fields).map(drop)
    }
}
