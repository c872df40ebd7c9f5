//! The fake's state as the API shows it.

use serde_json::{Value, json};

use super::model::{Lab, Note, Tier, user_id};
use crate::json::merged;

impl Lab {
    pub fn user(&self, name: &str) -> Value {
        let page = format!("{}/{name}", self.web);
        json!({"id": user_id(name), "username": name, "name": name, "state": "active", "web_url": page})
    }

    pub fn users(&self, names: &[String]) -> Value {
        names.iter().map(|name| self.user(name)).collect()
    }

    pub fn project(&self, at: usize) -> Value {
        let project = &self.projects[at];
        let page = format!("{}/{}", self.web, project.path);
        let name = project.path.rsplit('/').next();
        let is_on = |feature: &str| project.settings[format!("{feature}_access_level")] != "disabled";
        let own = json!({
            "id": project.id, "name": name, "path": name,
            "issues_enabled": is_on("issues"), "merge_requests_enabled": is_on("merge_requests"), "path_with_namespace": project.path,
            "http_url_to_repo": format!("{page}.git"), "web_url": page,
        });
        merged(project.settings.clone(), own)
    }

    pub fn reference(&self, at: usize) -> String {
        let item = &self.items[at];
        format!("{}{}", if item.merge_request.is_some() { '!' } else { '#' }, item.iid)
    }

    /// What issues and merge requests both have.
    pub fn issuable(&self, at: usize) -> Value {
        let item = &self.items[at];
        let project = &self.projects[item.project];
        let kind = if item.merge_request.is_some() { "merge_requests" } else { "issues" };
        let short = self.reference(at);
        let mut labels = item.labels.clone();
        labels.sort();
        json!({
            "id": item.id, "iid": item.iid, "project_id": project.id, "title": item.title,
            "description": Some(&item.description).filter(|text| !text.is_empty()),
            "state": item.state, "labels": labels, "author": self.user(&item.author),
            "assignees": self.users(&item.assignees),
            "created_at": item.created, "updated_at": item.updated, "closed_at": item.closed,
            "user_notes_count": item.notes.iter().filter(|note| !note.system).count(),
            "web_url": format!("{}/{}/-/{kind}/{}", self.web, project.path, item.iid),
            "references": {"short": short, "relative": short, "full": format!("{}{short}", project.path)},
        })
    }

    pub fn issue(&self, at: usize) -> Value {
        let item = &self.items[at];
        let mut own = json!({
            "confidential": item.confidential, "issue_type": item.issue_type, "moved_to_id": null,
            "merge_requests_count": self.closing(at).len(), "_links": {"closed_as_duplicate_of": null},
        });
        if self.settings.tier != Tier::Community {
            own["blocking_issues_count"] = item.links.iter().filter(|(_, kind)| *kind == "blocks").count().into();
        }
        merged(self.issuable(at), own)
    }

    pub fn note(&self, at: usize, note: &Note) -> Value {
        let item = &self.items[at];
        let kind = if note.position.is_object() { "DiffNote" } else { "DiscussionNote" };
        let mut shown = json!({
            "id": note.id, "type": note.is_thread.then_some(kind), "body": note.body, "author": self.user(&note.author),
            "created_at": note.created, "updated_at": note.updated, "system": note.system, "internal": note.internal,
            "noteable_id": item.id, "noteable_iid": item.iid, "resolvable": note.is_thread,
        });
        if note.is_thread {
            shown["resolved"] = note.resolved.into();
        }
        if note.position.is_object() {
            shown["position"] = note.position.clone();
        }
        shown
    }

    pub fn discussion(&self, at: usize, id: u64) -> Value {
        let notes: Vec<_> = self.items[at].notes.iter().filter(|note| note.discussion == id).collect();
        let shown: Value = notes.iter().map(|note| self.note(at, note)).collect();
        json!({"id": format!("{id:040x}"), "individual_note": notes.iter().all(|note| !note.is_thread), "notes": shown})
    }
}
