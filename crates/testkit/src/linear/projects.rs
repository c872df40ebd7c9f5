//! Mutations of projects and their labels. An edit of the text moves its content's `updatedAt`, and not the project's.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::mutations::{Outcome, list};
use super::store::Store;
use super::{Actor, WORKSPACE, invalid};
use crate::json::{merge, text};

static CODE_OR_BRACKETS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)```.*?```|`[^`]*`|\[[^\[\]]*\]\([^)]*\)|\\?(?<bracket>[\[\]])").unwrap());

/// Linear writes Markdown afresh: it has its own bullets, and escapes brackets that make no link.
fn normalised(markdown: &str) -> String {
    let escape = |found: &Captures| found.name("bracket").map_or(found[0].into(), |it| format!("\\{}", it.as_str()));
    CODE_OR_BRACKETS.replace_all(markdown.trim(), escape).replace("\n- ", "\n* ")
}

impl Store {
    /// The field of the payload, and the id of what it holds.
    pub fn mutate_project(&mut self, name: &str, args: &Value, actor: &Actor) -> Outcome<(&'static str, String)> {
        let mut input = args["input"].clone();
        let id = match name {
            "projectLabelCreate" => return self.create_project_label(&input).map(|id| ("projectLabel", id)),
            "projectCreate" => self.create_project(&input, actor)?,
            "projectUpdate" | "projectAddLabel" | "projectRemoveLabel" => {
                let project = self.find("Project", &args["id"])?;
                if name != "projectUpdate" {
                    let others = list(&project["labelIds"]).into_iter().filter(|id| *id != args["labelId"]);
                    let added = (name == "projectAddLabel").then(|| args["labelId"].clone());
                    input = json!({"labelIds": others.chain(added).collect::<Vec<_>>()});
                }
                let id = text(&project["id"]).to_owned();
                self.check_project(&input)?;
                if input["content"].is_null() {
                    self.change(&id, &input);
                }
                id
            }
            _ => panic!("the fake has no mutation {name}"),
        };
        if let Some(markdown) = input["content"].as_str() {
            self.write_content(&id, markdown, actor);
        }
        Ok(("project", id))
    }

    pub fn content_history(&self, id: &Value) -> Outcome {
        Ok(json!({"success": true, "history": self.find("DocumentContent", id)?["history"]}))
    }

    fn create_project_label(&mut self, input: &Value) -> Outcome<String> {
        let clashes =
            |it: &Value| it["id"] != input["id"] && text(&it["name"]).eq_ignore_ascii_case(text(&input["name"]));
        if self.all("ProjectLabel").any(clashes) {
            return Err(invalid("duplicate label name"));
        }
        self.insert("ProjectLabel", json!({"isGroup": false, "parentId": null, "teamId": null}), input)
    }

    fn create_project(&mut self, input: &Value, actor: &Actor) -> Outcome<String> {
        self.check_project(input)?;
        let slug = format!("{:012x}", 0xabc0_0000_0000 + self.all("Project").count());
        let words = text(&input["name"]).to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let fields = json!({
            "slugId": slug, "identifiers": [slug.to_uppercase()], "description": "", "content": null, "labelIds": [],
            "url": format!("https://linear.example/{WORKSPACE}/project/{words}-{slug}"), "documentContentId": null,
            "status": {"type": "backlog"}, "trashed": null, "creatorId": actor.parts(self).0, "leadId": null,
        });
        self.insert("Project", fields, input)
    }

    fn check_project(&self, input: &Value) -> Outcome<()> {
        if text(&input["name"]).chars().count() > 80 {
            return Err(invalid("name must be shorter than or equal to 80 characters"));
        }
        let mut groups = vec![];
        for id in list(&input["labelIds"]) {
            let group = &self.find("ProjectLabel", &id)?["parentId"];
            if !group.is_null() && groups.contains(&group) {
                return Err(invalid("labelIds not exclusive child labels"));
            }
            groups.push(group);
        }
        Ok(())
    }

    fn write_content(&mut self, id: &str, markdown: &str, actor: &Actor) {
        let mut project = self.get(&json!(id)).clone();
        let content = match project["documentContentId"].as_str() {
            Some(known) => known.to_owned(),
            None => self.add("DocumentContent", json!({"projectId": id, "history": []})),
        };
        let snapshot = json!({"actorIds": [actor.parts(self).0], "contentDataSnapshotAt": self.now()});
        let history = [vec![snapshot], list(&self.get(&json!(content))["history"])].concat();
        self.change(&content, &json!({"history": history}));
        merge(&mut project, &json!({"content": normalised(markdown), "documentContentId": content}));
        self.change(id, &project);
    }
}
