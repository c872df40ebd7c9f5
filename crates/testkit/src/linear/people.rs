//! What people and integrations do in the workspace, and what a test can see there. Issues go by identifier.

use jiff::SignedDuration;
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

    fn state(&self, team: &Value, name: &str) -> Value {
        self.id_of("WorkflowState", json!({"teamId": team, "name": name}))
    }

    fn issue(&self, key: &str) -> &Value {
        self.find("Issue", &json!(key)).unwrap_or_else(|_| panic!("no issue {key}"))
    }

    fn under<'a>(&'a self, kind: &str, field: &'a str, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        let id = &self.issue(key)["id"];
        self.all(kind).filter(move |it| it[field] == *id)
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

    pub fn file(&self, title: &str, body: &str, state: &str, labels: &[&str]) -> String {
        self.file_in(TEAM, title, body, state, labels)
    }

    pub fn file_in(&self, team: &str, title: &str, body: &str, state: &str, labels: &[&str]) -> String {
        let labels = self.label_ids(labels);
        let filed = self.mutate("issueCreate", |store| {
            let team = store.team(team);
            let (state, body) = (store.state(&team, state), Some(body).filter(|body| !body.is_empty()));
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

    /// `kind` is `blocks`, `related` or `duplicate`.
    pub fn relate(&self, from: &str, kind: &str, to: &str) {
        self.mutate("issueRelationCreate", |_| json!({"input": {"issueId": from, "type": kind, "relatedIssueId": to}}));
    }

    pub fn attach(&self, key: &str, url: &str) {
        self.mutate("attachmentCreate", |_| json!({"input": {"issueId": key, "url": url, "title": url}}));
    }
}

impl FakeLinear {
    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Store) -> T) -> T {
        work(&mut self.workspace.lock().store)
    }

    fn remove(&self, ids: impl FnOnce(&Store) -> Vec<Value>) {
        self.with(|store| ids(store).iter().for_each(|id| store.remove(text(id))));
    }

    /// What happens from now on is dated this long ago, though never before what has happened already.
    pub fn backdate(&self, by: SignedDuration) {
        self.with(|store| store.backdate = by);
    }

    /// From now on one actor's changes within three minutes share a history entry, in which they may cancel out.
    pub fn group_history(&self) {
        self.with(|store| store.grouping = SignedDuration::from_mins(3));
    }

    /// Only an administrator may define a label for the whole workspace from now on.
    pub fn restrict_labels(&self) {
        self.with(|store| store.restricts_labels = true);
    }

    pub fn add_member(&self, name: &str) {
        self.with(|store| store.add_user(name, true));
    }

    pub fn set_membership(&self, user: &str, member: bool) {
        self.with(|it| it.change(text(&it.id_of("User", json!({"displayName": user}))), &json!({"inTeam": member})));
    }

    pub fn add_state(&self, name: &str, kind: &str) {
        self.with(|it| {
            it.add("WorkflowState", json!({"name": name, "type": kind, "position": 99, "teamId": it.team(TEAM)}))
        });
    }

    pub fn delete_state(&self, name: &str) {
        self.remove(|store| vec![store.state(&store.team(TEAM), name)]);
    }

    /// Sets up the team's GitHub integration. `event` is `draft`, `start`, `review`, `mergeable` or `merge`.
    pub fn automate(&self, event: &str, state: &str) {
        self.with(|store| {
            let team = store.team(TEAM);
            store.add(
                "GitAutomationState",
                json!({"event": event, "stateId": store.state(&team, state), "teamId": team}),
            )
        });
    }

    pub fn delete_label(&self, name: &str) {
        self.remove(|store| vec![store.id_of("IssueLabel", json!({"name": name}))]);
    }

    /// Removes every relation that points at the issue.
    pub fn unblock(&self, key: &str) {
        self.remove(|store| store.under("IssueRelation", "relatedIssueId", key).map(|it| it["id"].clone()).collect());
    }

    pub fn delete_comments(&self, key: &str) {
        self.remove(|store| store.under("Comment", "issueId", key).map(|it| it["id"].clone()).collect());
    }

    /// Past the trash, as when the issue goes to a team that the key cannot see.
    pub fn erase(&self, key: &str) {
        self.unblock(key);
        self.delete_comments(key);
        self.remove(|store| {
            let own = ["IssueRelation", "Attachment"].into_iter().flat_map(|kind| store.under(kind, "issueId", key));
            own.chain([store.issue(key)]).map(|it| it["id"].clone()).collect()
        });
    }

    /// Every issue's identifier, oldest first.
    pub fn issues(&self) -> Vec<String> {
        self.with(|store| store.all("Issue").map(|it| text(&it["identifier"]).into()).collect())
    }

    pub fn state(&self, key: &str) -> String {
        self.with(|store| text(&store.get(&store.issue(key)["stateId"])["name"]).into())
    }

    pub fn is_closed(&self, key: &str) -> bool {
        self.with(|store| ["completedAt", "canceledAt"].iter().any(|at| !store.issue(key)[at].is_null()))
    }

    /// In the order of their names.
    pub fn labels(&self, key: &str) -> Vec<String> {
        let mut names: Vec<String> = self.with(|store| {
            let ids = store.issue(key)["labelIds"].as_array().into_iter().flatten();
            ids.map(|id| text(&store.get(id)["name"]).into()).collect()
        });
        names.sort();
        names
    }

    /// The key of the team that owns the label, or `None` if the workspace does.
    pub fn label_owner(&self, name: &str) -> Option<String> {
        self.with(|store| {
            let label = store.all("IssueLabel").rfind(|it| it["name"] == name).expect("a label of that name");
            store.get(&label["teamId"])["key"].as_str().map(String::from)
        })
    }

    pub fn comments(&self, key: &str) -> Vec<String> {
        self.with(|store| store.under("Comment", "issueId", key).map(|it| text(&it["body"]).into()).collect())
    }

    pub fn attachments(&self, key: &str) -> Vec<String> {
        self.with(|store| store.under("Attachment", "issueId", key).map(|it| text(&it["url"]).into()).collect())
    }

    pub fn blockers(&self, key: &str) -> Vec<String> {
        self.with(|store| {
            let blocks = store.under("IssueRelation", "relatedIssueId", key).filter(|it| it["type"] == "blocks");
            blocks.map(|it| text(&store.get(&it["issueId"])["identifier"]).into()).collect()
        })
    }
}
