//! The workspace's objects, as JSON under Linear's field names. A field `xId` stands for the object `x`.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use shiftwork_lease::Clock;

use super::{ACCOUNT, OTHER_TEAM, TEAM, WORKSPACE, invalid};
use crate::json::{merge, text};

const STATES: [(&str, &str); 10] = [
    ("Canceled", "canceled"),
    ("Backlog", "backlog"),
    ("Todo", "unstarted"),
    ("In Progress", "started"),
    ("In Review", "started"),
    ("Blocked", "started"),
    ("On Dev", "started"),
    ("On Stg", "completed"),
    ("Done", "completed"),
    ("Duplicate", "duplicate"),
];

#[derive(Clone)]
pub(super) struct Store {
    pub clock: Arc<dyn Clock>,
    /// How far before the clock's time things happen.
    pub backdate: SignedDuration,
    /// Only an administrator may define a label for the whole workspace.
    pub restricts_labels: bool,
    /// One actor's changes to an issue within this long share a history entry.
    pub grouping: SignedDuration,
    objects: BTreeMap<String, Value>,
    /// Each type's ids, oldest first.
    order: BTreeMap<String, Vec<String>>,
    last: Timestamp,
    serial: u64,
}

impl Store {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        let mut store = Self {
            clock,
            backdate: SignedDuration::from_hours(24 * 365),
            restricts_labels: false,
            grouping: SignedDuration::ZERO,
            objects: BTreeMap::new(),
            order: BTreeMap::new(),
            last: Timestamp::MIN,
            serial: 0,
        };
        store.add("Organization", json!({"urlKey": WORKSPACE}));
        for key in [TEAM, OTHER_TEAM] {
            let team = store.add("Team", json!({"key": key, "parentId": null, "issueCount": 0}));
            for (position, (name, kind)) in STATES.into_iter().enumerate() {
                store.add("WorkflowState", json!({"name": name, "type": kind, "position": position, "teamId": team}));
            }
        }
        for name in [ACCOUNT, "colleague", "guest", "stranger"] {
            store.add_user(name, name != "stranger");
        }
        store.add("IssueLabel", json!({"name": "Bug", "isGroup": false, "parentId": null, "teamId": null}));
        store.backdate = SignedDuration::ZERO;
        store
    }

    pub fn add_user(&mut self, name: &str, in_team: bool) {
        let user = json!({
            "displayName": name, "name": format!("The {name}"), "email": format!("{name}@example.com"),
            "guest": name == "guest", "app": false, "inTeam": in_team,
        });
        self.add("User", user);
    }

    /// No two changes share a time.
    pub fn now(&mut self) -> String {
        self.last = (self.clock.now() - self.backdate).max(self.last + SignedDuration::from_millis(1));
        self.last.strftime("%FT%T%.3fZ").to_string()
    }

    pub fn add(&mut self, kind: &str, fields: Value) -> String {
        self.serial += 1;
        // Scrambled, so that nothing can count on the order of ids.
        let id = format!("{:08x}-0000-4000-8000-{:012x}", self.serial.wrapping_mul(0x9e37_79b9) as u32, self.serial);
        let now = self.now();
        let mut object = json!({"__typename": kind, "id": id, "createdAt": now, "updatedAt": now, "archivedAt": null});
        merge(&mut object, &fields);
        let id = text(&object["id"]).to_owned();
        self.order.entry(kind.into()).or_default().push(id.clone());
        self.objects.insert(id.clone(), object);
        id
    }

    pub fn change(&mut self, id: &str, fields: &Value) {
        let now = self.now();
        let object = self.objects.get_mut(id).expect("an object to change");
        object["updatedAt"] = json!(now);
        merge(object, fields);
    }

    pub fn remove(&mut self, id: &str) {
        self.objects.remove(id);
    }

    pub fn get(&self, id: &Value) -> &Value {
        self.objects.get(text(id)).unwrap_or(&Value::Null)
    }

    /// Oldest first.
    pub fn all(&self, kind: &str) -> impl DoubleEndedIterator<Item = &Value> + use<'_> {
        self.order.get(kind).into_iter().flatten().filter_map(|id| self.objects.get(id))
    }

    /// An issue answers to its id, and to every identifier that it has had.
    pub fn find(&self, kind: &str, id: &Value) -> Result<&Value, Value> {
        let key = json!(text(id).to_uppercase());
        let answers = |it: &&Value| it["identifiers"].as_array().is_some_and(|all| all.contains(&key));
        let found = Some(self.get(id)).filter(|it| it["__typename"] == kind).or_else(|| self.all(kind).find(answers));
        found.ok_or_else(|| invalid(&format!("Entity not found: {kind}")))
    }

    #[track_caller]
    pub fn id_of(&self, kind: &str, fields: Value) -> Value {
        let has = |it: &&Value| fields.as_object().into_iter().flatten().all(|(key, value)| it[key] == *value);
        self.all(kind).find(has).unwrap_or_else(|| panic!("no {kind} with {fields}"))["id"].clone()
    }
}
