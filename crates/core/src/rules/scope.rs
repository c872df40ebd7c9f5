//! Which repository an item belongs to.

use shiftwork_lease::ledger::Part;

use crate::item::{Item, NewItem, Relative};
use crate::role::{RoleNames, same_name};
use crate::text::fingerprint;
use crate::wording;

const PREFIX: &str = "repo:";

/// The repositories that share a queue.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Repos {
    pub ours: String,
    /// Ours first.
    pub known: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Placement {
    Ours,
    Elsewhere(Vec<String>),
    /// It names no repository although several are known, or it names ours among others.
    Open,
}

pub fn label(repo: &str) -> String {
    format!("{PREFIX}{repo}")
}

fn named_by(label: &str) -> Option<&str> {
    let (prefix, name) = label.split_at_checked(PREFIX.len())?;
    Some(name.trim()).filter(|name| prefix.eq_ignore_ascii_case(PREFIX) && !name.is_empty())
}

impl Repos {
    pub fn new(ours: &str, configured: &[String], labels: &[String]) -> Self {
        let mut known = vec![ours.to_owned()];
        for name in configured.iter().map(String::as_str).chain(labels.iter().filter_map(|label| named_by(label))) {
            if !known.iter().any(|known| same_name(known, name)) {
                known.push(name.into());
            }
        }
        Self { ours: ours.into(), known }
    }

    /// Labels decide. Without any, a component that is named after a known repository does.
    pub fn named_on(&self, item: &Item) -> Vec<String> {
        let labelled: Vec<_> = item.labels.iter().filter_map(|label| named_by(label)).map(String::from).collect();
        if !labelled.is_empty() {
            return labelled;
        }
        item.components.iter().filter_map(|component| self.find(component)).map(String::from).collect()
    }

    pub fn place(&self, item: &Item) -> Placement {
        let named = self.named_on(item);
        match (named.len(), named.iter().any(|name| same_name(name, &self.ours))) {
            (0, _) if self.known.len() <= 1 => Placement::Ours,
            (1, true) => Placement::Ours,
            (0, _) | (_, true) => Placement::Open,
            (_, false) => Placement::Elsewhere(named),
        }
    }

    pub fn find(&self, name: &str) -> Option<&str> {
        self.known.iter().map(String::as_str).find(|known| same_name(known, name))
    }

    /// Checks the `scope` job's answer, and spells each repository as it is known. The error goes back to the model.
    pub fn accept(&self, parts: &[Part]) -> Result<Vec<Part>, String> {
        let mut accepted: Vec<Part> = vec![];
        for part in parts {
            let unknown = || format!("`{}` is not one of: {}", part.repo, self.known.join(", "));
            let repo = self.find(&part.repo).ok_or_else(unknown)?.to_owned();
            let earlier =
                |name: &str| accepted.iter().find(|part| same_name(&part.repo, name)).map(|part| part.repo.clone());
            if earlier(&repo).is_some() {
                return Err(format!("`{repo}` has two parts"));
            } else if parts.len() > 1 && (part.title.trim().is_empty() || part.scope.trim().is_empty()) {
                return Err(format!("the part for `{repo}` needs a title and a scope"));
            }
            let after =
                part.after.iter().map(|name| earlier(name).ok_or(format!("`{name}` must be listed before `{repo}`")));
            accepted.push(Part { after: after.collect::<Result<_, _>>()?, repo, ..part.clone() });
        }
        Ok(accepted)
    }
}

/// The `repo:` labels that `item` loses when it is given to `repo` alone.
pub fn other_labels(item: &Item, repo: &str) -> Vec<String> {
    item.labels.iter().filter(|label| named_by(label).is_some_and(|name| !same_name(name, repo))).cloned().collect()
}

/// The same on every machine, so that the part is created once.
pub fn key(original: &Item, part: &Part) -> String {
    fingerprint(["split", &original.location.to_lowercase(), &part.repo.to_lowercase()])
}

/// The item for one part of `original`.
pub fn sibling(original: &Item, part: &Part, blockers: &[Relative], names: &RoleNames) -> NewItem {
    let is_role = |label: &str| names.all().iter().any(|role| same_name(role, label));
    let inherited = original.labels.iter().filter(|label| named_by(label).is_none() && !is_role(label)).cloned();
    NewItem {
        key: Some(key(original, part)),
        title: part.title.clone(),
        body: wording::sibling_body(original, part),
        ready: true,
        priority: Some(original.priority).filter(|priority| *priority != Default::default()),
        kind: original.kind.clone(),
        labels: inherited.chain([label(&part.repo)]).collect(),
        assignees: original.assignees.clone(),
        parent: original.parent.clone(),
        blockers: blockers.iter().filter(|blocker| blocker.role.is_ok()).map(|blocker| blocker.id.clone()).collect(),
    }
}
