//! What people and integrations do in the workspace. Issues go by identifier.

use serde_json::{Value, json};

use super::store::Store;
use super::{FakeLinear, TEAM};
use crate::json::text;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Actor {
    /// By username.
    User(&'static str),
    /// Linear's own GitHub integration.
    GitHub,
    /// Someone with no account, who writes through a chat integration under this name.
    External(&'static str),
    /// Linear records no actor.
    Unknown,
}

impl Actor {
    /// The user's id, the bot and the external user.
    pub(super) fn parts(&self, store: &Store) -> (Value, Value, Value) {
        let bot = |name: &str, by| json!({"name": name, "type": name.to_lowercase(), "userDisplayName": by});
        match self {
            Self::User(name) => (store.id_of("User", json!({"displayName": name})), Value::Null, Value::Null),
            Self::GitHub => (Value::Null, bot("GitHub", None), Value::Null),
            Self::External(name) => (Value::Null, bot("Slack", Some(name)), json!({"name": name})),
            Self::Unknown => Default::default(),
        }
    }
}

impl Store {
    pub(super) fn team(&self, key: &str) -> Value {
        self.id_of("Team", json!({"key": key}))
    }

    pub(super) fn state(&self, team: &Value, name: &str) -> Value {
        self.id_of("WorkflowState", json!({"teamId": team, "name": name}))
    }

    pub(super) fn issue(&self, key: &str) -> &Value {
        self.find("Issue", &json!(key)).unwrap_or_else(|_| panic!("no issue {key}"))
    }
}

pub struct Acts<'a> {
    pub(super) fake: &'a FakeLinear,
    pub(super) actor: Actor,
}

impl Acts<'_> {
    pub(super) fn mutate(&self, name: &str, args: impl FnOnce(&Store) -> Value) -> Value {
        self.fake
            .with(|store| store.mutate(name, &args(store), &self.actor))
            .unwrap_or_else(|it| panic!("{name}: {it}"))
    }

    pub(super) fn update(&self, key: &str, input: impl FnOnce(&Store) -> Value) -> Value {
        self.mutate("issueUpdate", |store| json!({"id": key, "input": input(store)}))
    }

    /// Labels that are new are defined for the workspace.
    fn label_ids(&self, names: &[&str]) -> Vec<Value> {
        let known = |name: &str| self.fake.with(|store| store.all("IssueLabel").find(|it| it["name"] == name).cloned());
        names
            .iter()
            .map(|name| known(name).unwrap_or_else(|| self.define_label(name, None, None))["id"].clone())
            .collect()
    }

    pub fn define_label(&self, name: &str, team: Option<&str>, group: Option<&str>) -> Value {
        let parent = group.map(|group| self.label_ids(&[group]).remove(0));
        parent.iter().for_each(|id| self.fake.with(|store| store.change(text(id), &json!({"isGroup": true}))));
        let input =
            |store: &Store| json!({"name": name, "teamId": team.map(|key| store.team(key)), "parentId": parent});
        self.mutate("issueLabelCreate", |store| json!({"input": input(store)}))["issueLabel"].take()
    }

    /// Lets an issue have several labels of the group.
    pub fn make_multi_select(&self, group: &str) {
        let id = self.label_ids(&[group]).remove(0);
        self.fake.with(|store| {
            let change = json!({"groupType": "multiSelect", "updatedAt": store.now()});
            store.change(text(&id), &change);
        });
    }

    pub fn file(&self, title: &str, body: &str, state: &str, labels: &[&str]) -> String {
        self.file_in(TEAM, title, body, state, labels)
    }

    pub fn file_in(&self, team: &str, title: &str, body: &str, state: &str, labels: &[&str]) -> String {
        let labels = self.label_ids(labels);
        let filed = self.mutate("issueCreate", |store| {
            let team = store.team(team);
            let state = store.state(&team, state);
            let body = Some(body).filter(|body| !body.is_empty());
            json!({"input": {
                "teamId": team, "title": title, "description": body, "stateId": state, "labelIds": labels,
            }})
        });
        text(&filed["issue"]["identifier"]).into()
    }

    pub fn set_state(&self, key: &str, state: &str) {
        self.update(key, |store| json!({"stateId": store.state(&store.issue(key)["teamId"], state)}));
    }

    pub fn relabel(&self, key: &str, add: &[&str], remove: &[&str]) {
        let input = json!({"addedLabelIds": self.label_ids(add), "removedLabelIds": self.label_ids(remove)});
        self.update(key, |_| input);
    }

    pub fn edit(&self, key: &str, body: &str) {
        self.update(key, |_| json!({"description": body}));
    }

    pub fn retitle(&self, key: &str, title: &str) {
        self.update(key, |_| json!({"title": title}));
    }

    pub fn assign(&self, key: &str, user: &str) {
        self.update(key, |store| json!({"assigneeId": store.id_of("User", json!({"displayName": user}))}));
    }

    pub fn set_parent(&self, key: &str, parent: Option<&str>) {
        self.update(key, |_| json!({"parentId": parent}));
    }

    /// Gives its new identifier. It keeps its state by name, and loses its old team's labels.
    pub fn move_to(&self, key: &str, team: &str) -> String {
        text(&self.update(key, |store| json!({"teamId": store.team(team)}))["issue"]["identifier"]).into()
    }

    pub fn archive(&self, key: &str) {
        let now = self.fake.with(Store::now);
        self.update(key, |_| json!({"archivedAt": now}));
    }

    pub fn trash(&self, key: &str) {
        self.archive(key);
        self.update(key, |_| json!({"trashed": true}));
    }

    pub fn comment(&self, key: &str, body: &str) {
        self.mutate("commentCreate", |_| json!({"input": {"issueId": key, "body": body}}));
    }

    pub fn edit_comment(&self, id: &str, body: &str) {
        self.mutate("commentUpdate", |_| json!({"id": id, "input": {"body": body}}));
    }

    /// `kind` is `blocks`, `related` or `duplicate`.
    pub fn relate(&self, from: &str, kind: &str, to: &str) {
        self.mutate("issueRelationCreate", |_| json!({"input": {"issueId": from, "type": kind, "relatedIssueId": to}}));
    }

    pub fn attach(&self, key: &str, url: &str) {
        self.mutate("attachmentCreate", |_| json!({"input": {"issueId": key, "url": url, "title": url}}));
    }
}
