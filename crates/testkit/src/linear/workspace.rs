//! What a test arranges in the workspace, and what it can see there. Issues go by identifier.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::store::Store;
use super::{FakeLinear, TEAM};
use crate::json::text;

impl Store {
    fn under<'a>(&'a self, kind: &str, field: &'a str, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        let id = &self.issue(key)["id"];
        self.all(kind).filter(move |it| it[field] == *id)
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

    pub fn rename_user(&self, user: &str, full_name: &str) {
        self.with(|it| it.change(text(&it.id_of("User", json!({"displayName": user}))), &json!({"name": full_name})));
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
