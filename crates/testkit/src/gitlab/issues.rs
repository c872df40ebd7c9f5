//! Issues, their labels and their links, and the edits that they share with merge requests.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde_json::{Value, json};

use super::model::{Lab, Tier, user_with};
use super::routes::{Call, forbidden, not_found, refuse};
use crate::json::{items, merged, text};
use crate::server::Reply;

static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):? +(?:issues? +)?(?:#|GL-)(\d+)")
        .unwrap()
});

/// A list of labels is one text with commas, or an array of such texts.
fn names(value: &Value) -> Vec<String> {
    let texts = value.as_str().into_iter().chain(items(value).map(text));
    texts.flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
}

impl Lab {
    pub fn route_issues(&mut self, call: &Call<'_>, project: usize, route: &[&str]) -> Reply {
        let method = call.request.method.as_str();
        let [iid, rest @ ..] = route else {
            if method == "GET" {
                return self.page_of(call, &self.listed(call, project, false), |at| self.issue(*at));
            }
            return self.objection(call, true).unwrap_or_else(|| {
                let at = self.add_item(project, call.by, None);
                self.edit(call, at, true);
                Reply::json(201, self.issue(at))
            });
        };
        let found = iid.parse().ok().and_then(|iid| self.item_at(project, false, iid));
        let Some(at) = found.filter(|at| self.sees(*at, call.by)) else { return refuse(404, "404 Not found") };
        match (method, rest) {
            ("GET", []) => Reply::json(200, self.issue(at)),
            ("PUT", []) if self.level(project, call.by) < 15 && self.items[at].author != call.by => forbidden(),
            ("PUT", []) => self.objection(call, false).unwrap_or_else(|| {
                self.edit(call, at, false);
                Reply::json(200, self.issue(at))
            }),
            ("DELETE", []) => {
                self.items[at].is_deleted = true;
                Reply::empty(204)
            }
            ("GET", ["resource_label_events"]) => self.page(call, self.items[at].label_events.clone()),
            ("GET", ["closed_by"]) => {
                let open = self.closing(at).into_iter().filter(|it| self.items[*it].state == "opened");
                self.page(call, open.map(|it| self.issuable(it)).collect())
            }
            ("GET", ["links"]) => {
                let seen = self.items[at].links.iter().filter(|(other, _)| self.sees(*other, call.by));
                Reply::json(
                    200,
                    seen.map(|(other, kind)| merged(self.issue(*other), json!({"link_type": kind}))).collect::<Value>(),
                )
            }
            ("POST", ["links"]) => self.link(call, at),
            _ => self.route_notes(call, at, rest),
        }
    }

    /// The places of the issues or merge requests that a list asks for, in its order.
    pub fn listed(&self, call: &Call<'_>, project: usize, merge_requests: bool) -> Vec<usize> {
        let since = call.text("updated_after").map(|time| time.parse::<Timestamp>().expect("a time"));
        let labels = names(&call.params["labels"]);
        let is_wanted = |at: &usize| {
            let item = &self.items[*at];
            let branch = item.merge_request.as_ref().map(|it| it.source_branch.as_str());
            item.project == project
                && item.merge_request.is_some() == merge_requests
                && self.sees(*at, call.by)
                && call.text("state").is_none_or(|state| state == "all" || state == item.state)
                && call.text("source_branch").is_none_or(|wanted| branch == Some(wanted))
                && since.is_none_or(|since| item.updated >= since)
                && labels.iter().all(|label| item.labels.contains(label))
        };
        let mut found: Vec<_> = (0..self.items.len()).filter(is_wanted).collect();
        if call.text("order_by") == Some("updated_at") {
            found.sort_by_key(|at| self.items[*at].updated);
        }
        if call.text("sort") != Some("asc") {
            found.reverse();
        }
        found
    }

    pub fn objection(&self, call: &Call<'_>, is_new: bool) -> Option<Reply> {
        match call.text("title").map(|title| title.trim().chars().count()) {
            None if is_new => Some(Reply::json(400, json!({"error": "title is missing"}))),
            Some(0) => Some(refuse(400, json!({"title": ["can't be blank"]}))),
            Some(256..) => Some(refuse(400, json!({"title": ["is too long (maximum is 255 characters)"]}))),
            _ => None,
        }
    }

    /// A change to the row itself always moves `updated_at`. Labels are in another table.
    pub fn edit(&mut self, call: &Call<'_>, at: usize, is_new: bool) {
        let mut notes = vec![];
        if let Some(title) = call.text("title").map(str::trim).filter(|title| *title != self.items[at].title) {
            notes.push(format!(
                "<p>changed title from <code>{}</code> to <code>{title}</code></p>",
                self.items[at].title
            ));
            self.items[at].title = title.into();
        }
        if let Some(description) = call.text("description") {
            let description = self.run_quick_actions(at, call.by, description);
            let before = std::mem::replace(&mut self.items[at].description, description.clone());
            if before.matches("[x]").count() != description.matches("[x]").count() {
                notes.push("marked the checklist item **it** as completed".into());
            } else if before != description {
                notes.push("changed the description".into());
            }
            self.note_mentions(at, call.by, &description);
        }
        if let Some(confidential) = call.is("confidential").filter(|it| *it != self.items[at].confidential) {
            self.items[at].confidential = confidential;
            notes.push("changed who can see the issue".into());
        }
        if let Some(kind) = call.text("issue_type") {
            self.items[at].issue_type = kind.into();
        }
        if !is_new && !notes.is_empty() {
            self.items[at].updated = self.stamp();
            notes.iter().for_each(|note| self.system_note(at, call.by, note));
        }
        if self.level(self.items[at].project, call.by) >= 15 {
            self.edit_labels(call, at);
            if let Some(ids) = call.params["assignee_ids"].as_array() {
                self.items[at].assignees = ids.iter().filter_map(user_with).map(String::from).collect();
                self.touch(at);
            }
        }
        match (call.text("state_event"), self.items[at].state) {
            (Some("close"), "opened") => self.set_state(at, "closed"),
            (Some("reopen"), "closed") => self.set_state(at, "opened"),
            _ => {}
        }
    }

    pub fn set_state(&mut self, at: usize, state: &'static str) {
        let now = self.stamp();
        let item = &mut self.items[at];
        item.state = state;
        item.updated = now;
        item.closed = (state == "closed").then_some(now);
    }

    fn edit_labels(&mut self, call: &Call<'_>, at: usize) {
        let before = self.items[at].labels.clone();
        let mut after = if call.params["labels"].is_null() { before.clone() } else { names(&call.params["labels"]) };
        for label in names(&call.params["add_labels"]) {
            let scope = |name: &str| name.rsplit_once("::").map(|(scope, _)| scope.to_owned());
            let is_exclusive = self.settings.tier == Tier::Premium && scope(&label).is_some();
            after.retain(|other| *other != label && !(is_exclusive && scope(other) == scope(&label)));
            after.push(label);
        }
        after.retain(|label| !names(&call.params["remove_labels"]).contains(label));
        let added = after.iter().filter(|label| !before.contains(label)).map(|label| (label, "add"));
        let removed = before.iter().filter(|label| !after.contains(label)).map(|label| (label, "remove"));
        let project = self.items[at].project;
        for (label, action) in added.chain(removed) {
            if !self.has_label(project, label) {
                self.define_label(project, label, &Value::Null);
            }
            let event = json!({
                "id": self.new_id(), "user": self.user(call.by), "created_at": self.stamp(), "label": {"name": label},
                "action": action,
            });
            self.items[at].label_events.push(event);
            self.touch(at);
        }
        self.items[at].labels = after;
    }

    /// Labels that differ in letter case are two labels.
    pub fn has_label(&self, project: usize, name: &str) -> bool {
        self.projects[project].labels.iter().any(|label| label["name"] == name)
    }

    pub fn define_label(&mut self, project: usize, name: &str, fields: &Value) -> Value {
        let label =
            json!({"id": self.new_id(), "name": name, "color": fields["color"], "description": fields["description"]});
        self.projects[project].labels.push(label.clone());
        label
    }

    /// No issue is marked as updated.
    pub fn rename_label(&mut self, project: usize, old: &str, new: &str) -> Reply {
        let labels = self.items.iter_mut().filter(|item| item.project == project).flat_map(|item| &mut item.labels);
        labels.filter(|label| *label == old).for_each(|label| *label = new.into());
        let Some(label) = self.projects[project].labels.iter_mut().find(|label| label["name"] == old) else {
            return not_found("Label ");
        };
        label["name"] = new.into();
        Reply::json(200, &*label)
    }

    fn link(&mut self, call: &Call<'_>, at: usize) -> Reply {
        let target = &call.params["target_project_id"];
        let project = self.project_at(&target.as_str().map_or_else(|| target.to_string(), String::from));
        let other = project.zip(call.number("target_issue_iid")).and_then(|(it, iid)| self.item_at(it, false, iid));
        let Some(other) = other.filter(|other| self.sees(*other, call.by)) else { return not_found("Issue ") };
        let (kind, inverse) = match (call.text("link_type").unwrap_or("relates_to"), self.settings.tier) {
            ("relates_to", _) => ("relates_to", "relates_to"),
            (_, Tier::Community) => return Reply::json(400, json!({"error": "link_type does not have a valid value"})),
            (_, Tier::Free) => return refuse(403, "Blocked issues not available for current license"),
            ("blocks", _) => ("blocks", "is_blocked_by"),
            _ => ("is_blocked_by", "blocks"),
        };
        if self.items[at].links.iter().any(|(known, _)| *known == other) {
            return refuse(409, "Issue(s) already assigned");
        }
        for (this, that, kind) in [(at, other, kind), (other, at, inverse)] {
            self.items[this].links.push((that, kind));
            self.system_note(this, call.by, &format!("marked this issue as {kind} {}", self.reference(that)));
        }
        Reply::json(201, json!({"source_issue": self.issue(at), "target_issue": self.issue(other), "link_type": kind}))
    }

    /// The merge requests that say they close the issue.
    pub fn closing(&self, issue: usize) -> Vec<usize> {
        let Self { items, .. } = self;
        let iid = items[issue].iid.to_string();
        let closes = |at: &usize| {
            let item = &items[*at];
            item.merge_request.is_some()
                && item.project == items[issue].project
                && item.description.contains(&iid)
                && CLOSES.captures_iter(&item.description).any(|found| found[1] == iid)
        };
        (0..items.len()).filter(closes).collect()
    }
}
