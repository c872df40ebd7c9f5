//! What people do to PRDs, which are projects with the default PRD labels. They go by the id that Shiftwork gives them.

use serde_json::{Value, json};
use shiftwork_core::prd::{PrdNames, PrdRole};

use super::mutations::list;
use super::store::Store;
use super::{Acts, FakeLinear, TEAM};
use crate::json::text;

const ID_PREFIX: &str = "project-";

impl Store {
    fn prd(&self, id: &str) -> &Value {
        self.find("Project", &json!(id.trim_start_matches(ID_PREFIX))).unwrap_or_else(|_| panic!("no PRD {id}"))
    }

    fn role_label(&self, role: PrdRole) -> Option<Value> {
        PrdNames::default().name(role).map(|name| self.id_of("ProjectLabel", json!({"name": name})))
    }
}

impl Acts<'_> {
    /// In a `group` a project takes only one of them.
    pub fn define_prd_labels(&self, group: Option<&str>) {
        let define =
            |input: Value| self.mutate("projectLabelCreate", |_| json!({"input": input}))["projectLabel"]["id"].take();
        let parent = group.map(|name| define(json!({"name": name, "isGroup": true})));
        for role in PrdRole::NAMED {
            define(json!({"name": PrdNames::default().name(role), "parentId": parent}));
        }
    }

    pub fn file_prd(&self, title: &str, markdown: &str, role: PrdRole) -> String {
        self.file_prd_in(TEAM, title, markdown, role)
    }

    pub fn file_prd_in(&self, team: &str, title: &str, markdown: &str, role: PrdRole) -> String {
        let filed = self.mutate("projectCreate", |store| {
            let labels = Vec::from_iter(store.role_label(role));
            json!({"input": {"name": title, "content": markdown, "teamIds": [store.team(team)], "labelIds": labels}})
        });
        format!("{ID_PREFIX}{}", text(&filed["project"]["slugId"]))
    }

    fn update_prd(&self, id: &str, input: impl FnOnce(&Store) -> Value) {
        self.mutate("projectUpdate", |store| json!({"id": store.prd(id)["id"], "input": input(store)}));
    }

    /// Replaces all its labels.
    pub fn give_prd_role(&self, id: &str, role: PrdRole) {
        self.update_prd(id, |store| json!({"labelIds": Vec::from_iter(store.role_label(role))}));
    }

    /// Defines a project label, and adds it.
    pub fn label_prd(&self, id: &str, name: &str) {
        let label =
            self.mutate("projectLabelCreate", |_| json!({"input": {"name": name}}))["projectLabel"]["id"].take();
        self.mutate("projectAddLabel", |store| json!({"id": store.prd(id)["id"], "labelId": label}));
    }

    /// Replaces the text.
    pub fn edit_prd(&self, id: &str, markdown: &str) {
        self.update_prd(id, |_| json!({"content": markdown}));
    }

    pub fn cancel_prd(&self, id: &str) {
        self.update_prd(id, |_| json!({"status": {"type": "canceled"}}));
    }

    pub fn archive_prd(&self, id: &str) {
        let now = self.fake.with(Store::now);
        self.update_prd(id, |_| json!({"archivedAt": now}));
    }

    pub fn comment_on_prd(&self, id: &str, body: &str) {
        self.mutate("commentCreate", |store| json!({"input": {"projectId": store.prd(id)["id"], "body": body}}));
    }

    pub fn comment_on_passage(&self, id: &str, passage: &str, body: &str) {
        self.mutate("commentCreate", |store| {
            let content = &store.prd(id)["documentContentId"];
            json!({"input": {"documentContentId": content, "quotedText": passage, "body": body}})
        });
    }

    /// Makes the issue `key` one of the project's.
    pub fn add_to_prd(&self, id: &str, key: &str) {
        self.update(key, |store| json!({"projectId": store.prd(id)["id"]}));
    }
}

impl FakeLinear {
    /// Every project's id, oldest first.
    pub fn prds(&self) -> Vec<String> {
        self.with(|store| store.all("Project").map(|it| format!("{ID_PREFIX}{}", text(&it["slugId"]))).collect())
    }

    /// In the order of their names.
    pub fn prd_labels(&self, id: &str) -> Vec<String> {
        let name = |store: &Store, label| text(&store.get(&label)["name"]).to_owned();
        let mut names: Vec<_> =
            self.with(|it| list(&it.prd(id)["labelIds"]).into_iter().map(|label| name(it, label)).collect());
        names.sort();
        names
    }

    pub fn prd_role(&self, id: &str) -> PrdRole {
        PrdNames::default().role_of(&self.prd_labels(id))
    }

    pub fn prd_text(&self, id: &str) -> String {
        self.with(|store| text(&store.prd(id)["content"]).into())
    }

    /// Those on the project itself, oldest first.
    pub fn prd_comments(&self, id: &str) -> Vec<String> {
        self.with(|store| {
            let own = store.all("Comment").filter(|it| it["projectId"] == store.prd(id)["id"]);
            own.map(|it| text(&it["body"]).into()).collect()
        })
    }
}
