//! Changing issues. Each write first looks at what is there, so that it is safe to repeat.

use serde_json::json;
use shiftwork_core::item;
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::text::shell_word;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Held;

use super::Issues;
use crate::gitea::repository::{Repository, fitted};
use crate::gitea::wire::Label;
use crate::http::{Request, encode};
use crate::hub::forms;
use crate::hub::names::Address;

impl Issues {
    pub(super) fn give_role(&self, held: &Held, name: &Address, role: &Role) -> Result<()> {
        let home = self.home(name);
        let names = &self.capabilities.names;
        let label = names.name(names.with_fallback(role, |review| Ok(home.label(review)?.is_some()))?);
        let add = Vec::from_iter(label.map(|label| home.role_label(label)).transpose()?);
        self.swap_labels(held, name, &add, &names.all())
    }

    pub(super) fn change_labels(&self, held: &Held, name: &Address, add: &[String], remove: &[String]) -> Result<()> {
        let add = define_all(held, &self.home(name), add)?;
        self.swap_labels(held, name, &add, &remove.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Adds before it removes, so that an issue is never seen without a role. What is added is not removed.
    fn swap_labels(&self, held: &Held, name: &Address, add: &[Label], remove: &[&str]) -> Result<()> {
        let home = self.home(name);
        let mut present = self.present(name, self.fetch(name)?)?.labels.clone();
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
    pub(super) fn depend(&self, held: &Held, name: &Address, blocker: &Address) -> Result<()> {
        let home = self.home(name);
        let id = self.id(name);
        let other = self.id(blocker);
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

    /// The label comes first, so that the issue never reads as finished.
    pub(super) fn drop_issue(&self, held: &Held, name: &Address) -> Result<()> {
        let issue = self.present(name, self.fetch(name)?)?;
        if issue.is_closed() || issue.labels.iter().any(|label| forms::means_dropped(&label.name)) {
            return self.finish(held, name);
        }
        let defined = self.home(name).labels()?.into_iter().find(|label| forms::means_not_planned(&label.name));
        let label = [defined.map_or_else(|| "wontfix".into(), |label| label.name)];
        self.change_labels(held, name, &label, &[])?;
        match self.finish(held, name) {
            // Left on an open issue, the label would make it read as dropped once it is finished.
            Err(error) if error.kind == ErrorKind::Failed => {
                self.change_labels(held, name, &[], &label).and(Err(error))
            }
            outcome => outcome,
        }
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
}

pub(super) fn define_all(held: &Held, home: &Repository, names: &[String]) -> Result<Vec<Label>> {
    let plain = |name: &String| item::Label { name: name.clone(), colour: "ededed".into(), description: String::new() };
    names.iter().map(|name| home.define(Some(held), &plain(name))).collect()
}
