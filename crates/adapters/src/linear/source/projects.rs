//! Reading and changing projects. Each write starts from a direct read.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use shiftwork_core::prd::{NewPrd, Prd, PrdRole};
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::{Held, ItemId};

use super::queries::{self, Project, Teams};
use super::{ID_PREFIX, Session, slug_in};
use crate::linear::api::parse;
use crate::linear::model::Label;
use crate::linear::queries::create;
use crate::linear::view::item_id;
use crate::linear::write::new_id;
use crate::prd_text::with_checked_section;

/// How long a list may take to show a write.
const LIST_LAG: Duration = Duration::from_secs(120);
const MAX_NAME_CHARS: usize = 80;

impl Project {
    pub fn text(&self) -> &str {
        self.content.as_deref().unwrap_or_default()
    }
}

impl Session<'_> {
    pub fn prd(&self, project: &Project) -> Result<Prd> {
        let edited = project.document_content.as_ref().map(|content| content.updated_at);
        Ok(Prd {
            id: item_id(&format!("{ID_PREFIX}{}", project.slug_id))?,
            title: project.name.clone(),
            location: project.url.clone(),
            role: self.site.role(project),
            created: Some(project.created_at),
            updated: edited.max(Some(project.updated_at)),
            labels: self.site.labels_on(project).map(|label| label.name.clone()).collect(),
            assignees: project.lead.iter().map(|lead| lead.display_name.clone()).collect(),
        })
    }

    /// By its slug or its UUID. `None` also if it is another team's.
    pub fn read(&mut self, key: &str) -> Result<Option<Project>> {
        self.cache.projects.remove(key);
        let mut reply = match self.api.query::<Value>(&queries::project(), json!({"id": key})) {
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(None),
            reply => reply?,
        };
        let teams: Teams = parse(reply["project"]["teams"].take())?;
        if self.site.team.as_ref().is_some_and(|team| !teams.nodes.contains(team)) {
            return Ok(None);
        }
        Ok(self.store_issues(vec![parse(reply["project"].take())?])?.pop())
    }

    /// A label that is new to us may be that of a role.
    fn store_issues(&mut self, projects: Vec<Project>) -> Result<Vec<Project>> {
        if projects.iter().any(|project| self.site.labels_on(project).count() < project.label_ids.len()) {
            self.read_labels()?;
        }
        self.cache.projects.extend(projects.iter().map(|project| (project.slug_id.clone(), project.clone())));
        Ok(projects)
    }

    pub fn read_labels(&mut self) -> Result<()> {
        self.api.all(&queries::labels(), json!({})).map(|labels| self.site.labels = labels)
    }

    /// Looks again before it says that a label is missing.
    pub fn require(&mut self, roles: &[PrdRole]) -> Result<()> {
        if self.site.require(roles).is_err() {
            self.read_labels()?;
        }
        self.site.require(roles).map(drop)
    }

    /// As this tick has read it.
    pub fn current(&mut self, id: &ItemId) -> Result<Project> {
        let known = slug_in(id).and_then(|slug| self.cache.projects.get(&slug).cloned());
        known.map_or_else(|| self.existing(id), Ok)
    }

    pub fn existing(&mut self, id: &ItemId) -> Result<Project> {
        slug_in(id).map(|slug| self.read(&slug)).transpose()?.flatten().ok_or_else(|| {
            Error::not_found(format!("there is no project {id} in this queue"))
                .hint("Check that it was not deleted, or taken from the team.")
        })
    }

    /// Oldest first. Those that we have just changed are among them, whether they match or not.
    pub fn matching(&mut self, filter: Value, archived_too: bool) -> Result<Vec<Project>> {
        let listed = self.store_issues(self.api.all(&queries::projects(archived_too), json!({"filter": filter}))?)?;
        let mut projects: BTreeMap<_, _> = listed.into_iter().map(|it| (it.slug_id.clone(), it)).collect();
        let written = self.cache.written.clone().into_iter();
        self.cache.written = written.filter(|(_, at)| !self.is_older(*at, LIST_LAG)).collect();
        for slug in self.cache.written.clone().into_keys() {
            projects.remove(&slug);
            projects.extend(self.read(&slug)?.map(|project| (slug, project)));
        }
        let mut projects: Vec<_> = projects.into_values().collect();
        projects.sort_by_key(|project| project.created_at);
        Ok(projects)
    }

    pub fn will_write(&mut self, project: &Project) {
        self.cache.projects.remove(&project.slug_id);
        self.cache.histories.remove(&project.id);
        self.cache.written.insert(project.slug_id.clone(), self.now);
    }

    /// Adds before it removes, so that a swap cut short never leaves the project without a role.
    pub fn set_role(&mut self, held: &Held, project: &Project, role: PrdRole) -> Result<()> {
        self.require(&[role])?;
        self.will_write(project);
        let new = self.site.require(&[role])?[0];
        let (same, others): (Vec<_>, Vec<_>) =
            self.site.labels_on(project).partition(|it| self.site.role_of(it) == role);
        let displaced = |label: &&Label| same.is_empty() && new.parent.is_some() && label.parent == new.parent;
        let old = others.iter().filter(|label| self.site.role_of(label) != PrdRole::Other || displaced(label));
        let old: Vec<_> = old.map(|label| &label.id).collect();
        // A project takes one label of a group, so there the whole list is set at once.
        if others.iter().any(displaced) {
            let labels: Vec<_> = project.label_ids.iter().filter(|id| !old.contains(id)).chain([&new.id]).collect();
            let variables = json!({"id": project.id, "input": {"labelIds": labels}});
            return self.api.mutate_once(held, queries::UPDATE, variables).map(drop);
        }
        let added = same.is_empty().then_some(("Add", &new.id));
        for (verb, label) in added.into_iter().chain(old.into_iter().map(|label| ("Remove", label))) {
            self.api.mutate(Some(held), &queries::relabel(verb), json!({"id": project.id, "label": label}))?;
        }
        Ok(())
    }

    /// Linear takes only the whole text, so a write with no answer is not sent again.
    pub fn replace_section(&mut self, held: &Held, project: &Project, heading: &str, markdown: &str) -> Result<()> {
        let content = with_checked_section(&project.url, project.text(), heading, markdown)?;
        if content.trim_end() == project.text().trim_end() {
            return Ok(());
        }
        self.will_write(project);
        self.api.mutate_once(held, queries::UPDATE, json!({"id": project.id, "input": {"content": content}})).map(drop)
    }

    /// One request under an id of ours, so there is never half a PRD, nor two from a lost reply.
    pub fn create(&mut self, held: &Held, new: &NewPrd) -> Result<Prd> {
        let role = [if new.ready { PrdRole::Ready } else { PrdRole::Draft }];
        self.require(&role)?;
        let team = self.site.home.as_ref().ok_or_else(|| {
            Error::misconfigured("a new project needs a team, and the workspace has several")
                .hint("Set `linear.team_key`.")
        })?;
        let id = new_id();
        let name = one_line(&new.title, MAX_NAME_CHARS);
        let label = &self.site.require(&role)?[0].id;
        let input = json!({"id": id, "name": name, "content": new.markdown, "teamIds": [team.id], "labelIds": [label]});
        self.api.insert(Some(held), &create("Project"), input)?;
        let project = self.read(&id).ok().flatten().ok_or_else(|| {
            Error::new(ErrorKind::OutcomeUnknown, format!("Linear took the new project `{name}`, but does not show it"))
                .hint("Look on Linear before you create it again.")
        })?;
        self.will_write(&project);
        self.prd(&project)
    }
}
