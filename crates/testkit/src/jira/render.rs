//! The site's contents as Jira spells them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::state::{Actor, Attachment, Change, Comment, Issue, KINDS, PRIORITIES, PROJECTS, RESOLUTIONS, Site};

pub(super) const BLOCKS: &str = "10000";

fn position_id<'a>(base: usize, names: impl IntoIterator<Item = &'a str>, name: &str) -> String {
    (base + names.into_iter().position(|known| known == name).unwrap_or_else(|| panic!("no {name}"))).to_string()
}

pub(super) fn project_id(key: &str) -> String {
    position_id(10_000, PROJECTS, key)
}

pub(super) fn kind_id(name: &str) -> String {
    position_id(10_100, KINDS.map(|(name, _)| name), name)
}

/// In a zone that is not UTC, with no colon in the offset.
fn time(at: Timestamp) -> String {
    (at - Duration::from_secs(7 * 3600)).strftime("%FT%T%.3f-0700").to_string()
}

/// Nobody shows an email address.
pub(super) fn user(actor: Actor) -> Value {
    let kind = match actor {
        Actor::Customer => "customer",
        Actor::Automation => "app",
        _ => "atlassian",
    };
    json!({"accountId": actor.account_id(), "accountType": kind, "active": true, "displayName": format!("{actor:?}")})
}

pub(super) fn link_types() -> [Value; 2] {
    [
        json!({"id": "10003", "name": "Relates", "inward": "relates to", "outward": "relates to"}),
        json!({"id": BLOCKS, "name": "Blocks", "inward": "is blocked by", "outward": "blocks"}),
    ]
}

pub(super) fn comment(comment: &Comment) -> Value {
    let mut shown = json!({
        "id": comment.id.to_string(), "body": comment.body,
        "author": user(comment.author), "created": time(comment.created),
        "updateAuthor": user(comment.editor), "updated": time(comment.updated),
    });
    if let Some(role) = comment.role {
        shown["visibility"] = json!({"type": "role", "value": role, "identifier": role});
    }
    shown
}

fn attachment(file: &Attachment) -> Value {
    json!({"id": file.id.to_string(), "filename": file.name, "mimeType": file.mime_type, "author": file.author.map(user)})
}

pub(super) fn change(change: &Change) -> Value {
    let item = json!({
        "field": change.field, "fieldId": change.field, "fieldtype": "jira",
        "fromString": change.from, "toString": change.to,
    });
    json!({"author": user(change.by), "created": time(change.at), "items": [item]})
}

/// An option's id is its place in the list.
fn field(id: &str, name: &str, kind: &str, required: bool, options: &[&str]) -> (String, Value) {
    let label = if kind == "option" { "value" } else { "name" };
    let allowed: Vec<_> = options.iter().zip(0..).map(|(it, id)| json!({"id": id.to_string(), label: it})).collect();
    let field = json!({
        "key": id, "name": name, "required": required, "hasDefaultValue": false, "operations": ["set"],
        "schema": {"type": kind}, "allowedValues": allowed,
    });
    (id.into(), field)
}

impl Site {
    pub(super) fn status(&self, name: &str) -> Value {
        let id = position_id(10_200, self.statuses.iter().map(|(name, _)| *name), name);
        json!({"id": id, "name": name, "statusCategory": {"key": self.category(name)}})
    }

    pub(super) fn all_statuses(&self) -> Value {
        self.statuses.iter().map(|(name, _)| self.status(name)).collect()
    }

    /// The fields asked for on entering a status, or with `None` on creating.
    pub(super) fn screen(&self, entering: Option<&str>) -> Vec<(String, Value)> {
        let mut fields = match entering {
            Some("Done") => vec![field("resolution", "Resolution", "resolution", true, &RESOLUTIONS)],
            Some(_) => vec![],
            None => vec![
                field("project", "Project", "project", true, &[]),
                field("issuetype", "Issue Type", "issuetype", true, &[]),
                field("summary", "Summary", "string", true, &[]),
                field("description", "Description", "string", false, &[]),
                field("labels", "Labels", "array", false, &[]),
                field("parent", "Parent", "issuelink", false, &[]),
                field("assignee", "Assignee", "user", false, &[]),
                field("priority", "Priority", "priority", false, &PRIORITIES),
            ],
        };
        let required = self.required.iter().filter(|required| required.entering == entering);
        fields.extend(required.map(|it| field(it.id, it.name, "option", true, it.options)));
        fields
    }

    pub(super) fn kind_name(&self, kind: &'static str) -> Option<&'static str> {
        self.renamed_kinds.get(kind).copied().unwrap_or(Some(kind))
    }

    /// With their ids.
    pub(super) fn exits(&self, issue: &Issue) -> Vec<(String, &'static str)> {
        if !self.permits("TRANSITION_ISSUES", Some(&issue.key)) {
            return vec![];
        }
        let numbered = self.transitions.iter().zip(11..).filter(|((from, _), _)| *from == issue.status);
        numbered.map(|((_, to), id)| (id.to_string(), *to)).collect()
    }

    pub(super) fn workflow(&self) -> Value {
        let reference = |name: &str| format!("ref-{name}");
        let status = |(name, category): &(&str, &str)| {
            let category = match *category {
                "new" => "TODO",
                "done" => "DONE",
                _ => "IN_PROGRESS",
            };
            json!({"name": name, "statusCategory": category, "statusReference": reference(name)})
        };
        let transition = |(from, to): &(&str, &str)| {
            let links = [json!({"fromStatusReference": reference(from)})];
            json!({"type": "DIRECTED", "toStatusReference": reference(to), "links": links})
        };
        let used: Value = self.statuses.iter().map(|(name, _)| json!({"statusReference": reference(name)})).collect();
        json!({
            "statuses": self.statuses.iter().map(status).collect::<Value>(),
            "workflows": [{"statuses": used, "transitions": self.transitions.iter().map(transition).collect::<Value>()}],
        })
    }

    pub(super) fn issue(&self, issue: &Issue, wanted: &[&str]) -> Value {
        let brief = |issue: &Issue| json!({"id": issue.id.to_string(), "key": issue.key});
        let level = KINDS.iter().find(|(name, _)| *name == issue.kind).expect("a known type").1;
        let [_, blocks] = link_types();
        let inward = issue.blockers.iter().filter_map(|id| self.issues.get(id)).map(|it| ("inwardIssue", it));
        let outward = self.issues.values().filter(|it| it.blockers.contains(&issue.id)).map(|it| ("outwardIssue", it));
        let links: Value =
            inward.chain(outward).map(|(end, other)| json!({"type": blocks, end: brief(other)})).collect();
        let kind = self.kind_name(issue.kind).unwrap_or(issue.kind);
        let subtasks = self.issues.values().filter(|it| it.parent == Some(issue.id) && it.kind == "Sub-task");
        let moved = issue.changes.iter().rfind(|change| change.field == "status").map_or(issue.created, |it| it.at);
        let mut all = json!({
            "summary": issue.summary,
            "description": issue.description,
            "status": self.status(&issue.status),
            "resolution": issue.resolution.as_ref().map(|name| json!({"name": name})),
            "resolutiondate": issue.resolution.as_ref().map(|_| time(moved)),
            "statuscategorychangedate": time(moved),
            "priority": {"name": issue.priority},
            "created": time(issue.created),
            "updated": time(issue.updated),
            "issuetype": {"id": kind_id(issue.kind), "name": kind, "subtask": level < 0, "hierarchyLevel": level},
            "project": {"id": project_id(issue.project()), "key": issue.project()},
            "labels": issue.labels,
            "attachment": issue.attachments.iter().map(attachment).collect::<Value>(),
            "components": issue.components.iter().map(|name| json!({"name": name})).collect::<Value>(),
            "assignee": issue.assignee.map(user),
            "creator": user(issue.creator),
            "parent": issue.parent.and_then(|id| self.issues.get(&id)).map(brief),
            "subtasks": subtasks.map(brief).collect::<Value>(),
            "issuelinks": links,
        });
        let fields = all.as_object_mut().expect("an object");
        fields.extend(issue.custom.clone());
        fields.retain(|name, _| wanted.contains(&name.as_str()));
        json!({"id": issue.id.to_string(), "key": issue.key, "fields": all})
    }
}
