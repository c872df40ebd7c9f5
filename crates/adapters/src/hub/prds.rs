//! Issues as PRDs: their labels, their markers and their section.

use shiftwork_core::item::{Item, NewItem, Person};
use shiftwork_core::prd::{NewPrd, Prd, PrdNames, PrdRole};
use shiftwork_core::{Error, Result};

use super::key::without_key;
use crate::prd_text::with_checked_section;

pub struct PrdLabels {
    names: PrdNames,
    /// The table of the config that names them.
    pub setting: &'static str,
}

impl PrdLabels {
    pub fn new(names: PrdNames, setting: &'static str) -> Self {
        Self { names, setting }
    }

    /// Without the roles that have no label.
    pub fn of_roles(&self, roles: &[PrdRole]) -> Vec<&str> {
        roles.iter().filter_map(|role| self.names.name(*role)).collect()
    }

    pub fn all(&self) -> Vec<&str> {
        self.of_roles(&PrdRole::NAMED)
    }

    pub fn required(&self, role: PrdRole) -> Result<&str> {
        self.names.name(role).ok_or_else(|| {
            Error::misconfigured(format!("the role {role} has no label"))
                .hint(format!("Set `{}.{role}`.", self.setting))
        })
    }

    /// What the labels say, also of an issue that is closed.
    pub fn role_of<'a>(&self, labels: impl Iterator<Item = &'a String>) -> PrdRole {
        self.names.role_of(&labels.collect::<Vec<_>>())
    }

    pub fn prd(&self, item: Item) -> Prd {
        Prd {
            role: if item.role.is_over() { PrdRole::Other } else { self.role_of(item.labels.iter()) },
            id: item.id,
            title: item.title,
            location: item.location,
            created: item.created,
            updated: item.updated,
            labels: item.labels,
            assignees: item.assignees,
        }
    }

    /// The issue to file and its label, unless the vendor has `objections`.
    pub fn new_issue(
        &self,
        prd: &NewPrd,
        objections: impl FnOnce(&NewItem) -> Result<Vec<String>>,
    ) -> Result<(NewItem, &str)> {
        let new = NewItem { title: prd.title.clone(), body: prd.markdown.clone(), ..NewItem::default() };
        if let Some(objection) = objections(&new)?.first() {
            return Err(Error::failed(format!("the PRD was not filed: {objection}")).hint("Ask for a narrower one."));
        }
        Ok((new, self.required(if prd.ready { PrdRole::Ready } else { PrdRole::Draft })?))
    }
}

/// A PRD that a person declined may have lost its label. A ticket that quotes a PRD's marker has a key.
pub fn is_prd(labelled: PrdRole, author: &Person, body: &str) -> bool {
    labelled != PrdRole::Other || (author.is_us && without_key(body) == body)
}

/// The body of the issue `name` with the section in it, or `None` if it is there already. `too_long` names the
/// vendor's limit if a body is past it.
pub fn body_with_section(
    name: &str,
    body: &str,
    heading: &str,
    markdown: &str,
    too_long: impl FnOnce(&str) -> Option<String>,
) -> Result<Option<String>> {
    let changed = with_checked_section(name, body, heading, markdown)?;
    if let Some(limit) = too_long(&changed) {
        return Err(Error::failed(format!("{name} has no room for its {heading} section"))
            .hint(format!("{limit}. Shorten the PRD, or split it.")));
    }
    Ok((changed.trim_end() != body.trim_end()).then_some(changed))
}
