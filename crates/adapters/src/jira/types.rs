//! Which of a project's issue types a new issue gets, and what would keep Jira from taking it.

use serde_json::Value;
use shiftwork_core::item::NewItem;
use shiftwork_core::role::same_name;
use shiftwork_core::{Error, Result};

use super::JiraTracker;
use super::api::path;
use super::issue::KIND_LABEL;
use super::writes::{MAX_LINE_CHARS, check_labels};
use crate::adf;
use crate::http::{Request, encode};
use crate::lengths::objection;
use shiftwork_core::json::text;

const EPIC: &str = "Epic";
const CONTAINERS: [&str; 2] = [EPIC, "Story"];

#[derive(Clone)]
pub(super) struct IssueType {
    pub id: String,
    name: String,
    /// 1 for an epic, 0 for an ordinary issue, -1 for a sub-task.
    level: i64,
}

impl IssueType {
    fn parse(value: &Value) -> Self {
        let name = text(&value["name"]);
        let usual = if value["subtask"] == true { -1 } else { i64::from(same_name(name, EPIC)) };
        Self {
            id: text(&value["id"]).into(),
            name: name.into(),
            level: value["hierarchyLevel"].as_i64().unwrap_or(usual),
        }
    }

    /// What makes a container of this type read back as the kind that was `asked` for.
    pub fn label_for(&self, asked: Option<&str>) -> Option<String> {
        let container = CONTAINERS.into_iter().find(|kind| asked.is_some_and(|asked| same_name(asked, kind)))?;
        (self.level >= 0 && !same_name(&self.name, container)).then(|| format!("{KIND_LABEL}{container}"))
    }
}

impl JiraTracker {
    /// Those that this account may create.
    fn issue_types(&self, project: &str) -> Result<Vec<IssueType>> {
        let request = Request::get(path(&format!("issue/createmeta/{}/issuetypes", encode(project))));
        Ok(self.api.paged(&request, "issueTypes")?.iter().map(IssueType::parse).collect())
    }

    pub(super) fn type_for(&self, asked: Option<&str>, project: &str, parent_level: Option<i64>) -> Result<IssueType> {
        self.choose(&self.issue_types(project)?, asked, project, parent_level)
    }

    /// The type that was asked for, or else the usual one of its level. A child is one level below its parent.
    fn choose(
        &self,
        types: &[IssueType],
        asked: Option<&str>,
        project: &str,
        parent_level: Option<i64>,
    ) -> Result<IssueType> {
        let is_epic = asked.is_some_and(|asked| same_name(asked, EPIC));
        let by_name = types.iter().find(|it| it.level >= 0 && asked.is_some_and(|asked| same_name(&it.name, asked)));
        let level = parent_level.map_or(by_name.map_or(i64::from(is_epic), |it| it.level), |parent| parent - 1);
        let fitting: Vec<_> = types.iter().filter(|it| it.level == level).collect();
        let usual = self.config().issue_type.as_str();
        let named =
            asked.into_iter().chain([usual]).find_map(|name| fitting.iter().find(|it| same_name(&it.name, name)));
        let any = if level == 0 { None } else { fitting.first() };
        named.or(any).map(|it| (*it).clone()).ok_or_else(|| match level {
            ..-1 => Error::misconfigured("a sub-task can have no children").hint("Name its parent as the parent."),
            -1 => Error::misconfigured(format!("{project} has no sub-tasks")).hint("Make the parent an epic."),
            0 => {
                let names: Vec<_> = fitting.iter().map(|it| it.name.as_str()).collect();
                Error::misconfigured(format!("{project} has no issue type `{usual}`"))
                    .hint(format!("Set `jira.issue_type` to one of: {}.", names.join(", ")))
            }
            _ => Error::misconfigured(format!("{project} has no epics"))
                .hint("Leave the epic out, or add the type in Jira."),
        })
    }

    /// An object of field descriptions by id.
    pub(super) fn create_screen(&self, project: &str, kind: &IssueType) -> Result<Value> {
        let about = path(&format!("issue/createmeta/{}/issuetypes/{}", encode(project), encode(&kind.id)));
        let described = self.api.paged(&Request::get(about), "fields")?.into_iter();
        Ok(described.map(|field| (text(&field["fieldId"]).to_owned(), field)).collect())
    }

    pub(super) fn objections_to(&self, new: &NewItem, parent_kind: Option<&str>) -> Result<Vec<String>> {
        self.api.me()?;
        let mut found = Vec::from_iter(objection("Jira", "title", &new.title, MAX_LINE_CHARS));
        found.extend(new.labels.chunks(1).filter_map(|label| Some(check_labels(label).err()?.to_string())));
        if !adf::fits(&new.body) {
            found.push("its text is longer than Jira takes".into());
        }
        let project = self.project_for(None)?;
        let types = self.issue_types(&project)?;
        let parent = parent_kind.map(|kind| self.choose(&types, Some(kind), &project, None).map(|it| it.level));
        match parent.transpose().and_then(|parent| self.choose(&types, new.kind.as_deref(), &project, parent)) {
            Ok(kind) => found.extend(self.misfits(new, &project, &kind)?),
            Err(error) => found.push(error.to_string()),
        }
        Ok(found)
    }

    fn misfits(&self, new: &NewItem, project: &str, kind: &IssueType) -> Result<Vec<String>> {
        let mut found = vec![];
        let name = &kind.name;
        let ready = &self.capabilities.names.ready;
        let asked = |kind: &&str| new.kind.as_ref().is_some_and(|asked| same_name(asked, kind));
        match CONTAINERS.into_iter().find(asked) {
            Some(container) if kind.level < i64::from(container == EPIC) => {
                found.push(format!("Jira has no place for the type {container} under this parent"));
            }
            Some(_) => {}
            None => {
                let workflow = self.kinds(project)?.into_iter().find(|it| it.id == kind.id);
                if workflow.is_some_and(|it| !it.statuses.iter().any(|status| status.is(ready))) {
                    found.push(format!("the workflow of the type {name} in {project} has no status `{ready}`"));
                }
            }
        }
        let mut screen = self.create_screen(project, kind)?;
        let has_text = !new.body.trim().is_empty();
        // Jira itself makes the caller the reporter.
        let given =
            [("labels", true), ("description", has_text), ("reporter", true), ("priority", new.priority.is_some())];
        for (field, _) in given.into_iter().filter(|(_, given)| *given) {
            let shown = screen.as_object_mut().and_then(|screen| screen.remove(field));
            if shown.is_none() && matches!(field, "labels" | "description") {
                found.push(format!("the create screen of the type {name} in {project} lacks the field {field}"));
            }
        }
        let unfilled = self.unfilled(&screen).into_iter().map(|field| self.api.connection.client.clean(&field));
        found.extend(
            unfilled.map(|field| format!("the type {name} requires {field}. Give it a value in `jira.fields`.")),
        );
        Ok(found)
    }
}
