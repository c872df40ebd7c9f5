//! What the site holds.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::uploads::Uploads;

pub(super) const PROJECTS: [&str; 2] = ["ENG", "OPS"];
/// With their levels in the hierarchy.
pub(super) const KINDS: [(&str, i64); 5] = [("Epic", 1), ("Story", 0), ("Task", 0), ("Bug", 0), ("Sub-task", -1)];
pub(super) const PRIORITIES: [&str; 5] = ["Highest", "High", "Medium", "Low", "Lowest"];
pub(super) const RESOLUTIONS: [&str; 3] = ["Won't Do", "Duplicate", "Done"];

/// Each status with its category and where it leads. The first is where an issue starts.
const WORKFLOW: [(&str, &str, &[&str]); 10] = [
    ("Backlog", "new", &["Done", "Refined"]),
    ("Refined", "new", &["Backlog", "Ready"]),
    ("Ready", "new", &["Backlog", "In Progress"]),
    ("In Progress", "indeterminate", &["Ready", "Blocked", "Code Review", "Testing"]),
    ("Blocked", "indeterminate", &["Ready", "In Progress"]),
    ("Code Review", "indeterminate", &["In Progress", "Testing"]),
    ("Testing", "indeterminate", &["In Progress", "On Dev", "On Stg", "Done"]),
    ("On Dev", "indeterminate", &["In Progress", "On Stg", "Done"]),
    ("On Stg", "done", &["Done"]),
    ("Done", "done", &["Backlog"]),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    /// The token's owner.
    Worker,
    Colleague,
    /// Has an account, and no part in the projects.
    Stranger,
    Customer,
    Guest,
    Automation,
}

impl Actor {
    pub(super) const ALL: [Self; 6] =
        [Self::Worker, Self::Colleague, Self::Stranger, Self::Customer, Self::Guest, Self::Automation];

    pub fn account_id(self) -> String {
        format!("712020:{self:?}").to_lowercase()
    }
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub id: u64,
    pub author: Actor,
    pub editor: Actor,
    /// The only role that may read it.
    pub role: Option<&'static str>,
    pub body: Value,
    pub created: Timestamp,
    pub updated: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Attachment {
    pub id: u64,
    pub author: Option<Actor>,
    pub name: String,
    pub mime_type: &'static str,
    /// Its id in the store of uploads.
    pub(super) file: String,
}

#[derive(Debug, Clone)]
pub struct Change {
    pub at: Timestamp,
    pub by: Actor,
    pub field: &'static str,
    pub from: String,
    pub to: String,
}

#[derive(Debug, Clone)]
pub struct Issue {
    pub id: u64,
    pub key: String,
    pub old_keys: Vec<String>,
    pub summary: String,
    pub description: Value,
    pub status: String,
    pub resolution: Option<String>,
    pub kind: &'static str,
    pub priority: &'static str,
    pub labels: Vec<String>,
    pub components: Vec<String>,
    pub assignee: Option<Actor>,
    pub creator: Actor,
    pub parent: Option<u64>,
    pub blockers: Vec<u64>,
    pub custom: Map<String, Value>,
    pub comments: Vec<Comment>,
    pub attachments: Vec<Attachment>,
    pub changes: Vec<Change>,
    pub remote_links: Vec<Value>,
    pub created: Timestamp,
    pub updated: Timestamp,
    /// A bulk read reports an error in its place.
    pub failing: bool,
}

impl Issue {
    pub fn project(&self) -> &str {
        self.key.split_once('-').unwrap_or_default().0
    }

    /// The statuses that it was moved to, in order.
    pub fn route(&self) -> Vec<&str> {
        self.changes.iter().filter(|change| change.field == "status").map(|change| change.to.as_str()).collect()
    }

    pub(super) fn log(&mut self, by: Actor, field: &'static str, from: &str, to: &str) {
        self.changes.push(Change { at: self.updated, by, field, from: from.into(), to: to.into() });
    }
}

/// A select list that must have a value.
#[derive(Debug, Clone)]
pub struct RequiredField {
    pub id: &'static str,
    pub name: &'static str,
    pub options: &'static [&'static str],
    /// The status whose transitions ask for it, or `None` for the create screen.
    pub entering: Option<&'static str>,
}

pub struct Site {
    /// Names with their categories.
    pub statuses: Vec<(&'static str, &'static str)>,
    /// From and to.
    pub transitions: Vec<(&'static str, &'static str)>,
    pub required: Vec<RequiredField>,
    /// Types that have another name, or with `None` cannot be created.
    pub renamed_kinds: BTreeMap<&'static str, Option<&'static str>>,
    /// The most entries in a page of any list.
    pub page_size: usize,
    pub token: String,
    /// Whether a failed login shows in a header.
    pub reports_failed_login: bool,
    pub data_center: bool,
    pub may_read_workflows: bool,
    /// Permissions that the worker lacks.
    pub denied: Vec<&'static str>,
    /// Keys of issues on which it has none, whatever it has in the project.
    pub frozen: Vec<String>,
    /// The token has scopes, and none to write.
    pub read_only_scopes: bool,
    pub(super) uploads: Uploads,
    pub(super) issues: BTreeMap<u64, Issue>,
    /// What search sees while it lags.
    pub(super) index: Option<BTreeMap<u64, Issue>>,
    last_keys: BTreeMap<String, u64>,
    last_id: u64,
    last_time: Timestamp,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            statuses: WORKFLOW.map(|(name, category, _)| (name, category)).into(),
            transitions: WORKFLOW.iter().flat_map(|(from, _, exits)| exits.iter().map(|to| (*from, *to))).collect(),
            required: vec![],
            renamed_kinds: BTreeMap::new(),
            page_size: 5000,
            token: super::TOKEN.into(),
            reports_failed_login: false,
            data_center: false,
            may_read_workflows: false,
            denied: vec![],
            frozen: vec![],
            read_only_scopes: false,
            uploads: Uploads::start(),
            issues: BTreeMap::new(),
            index: None,
            last_keys: BTreeMap::new(),
            last_id: 20_000,
            last_time: Timestamp::UNIX_EPOCH,
        }
    }
}

impl Site {
    pub(super) fn permits(&self, permission: &str, issue: Option<&str>) -> bool {
        !self.denied.contains(&permission) && !self.frozen.iter().any(|key| Some(key.as_str()) == issue)
    }

    pub fn remove_status(&mut self, name: &str) {
        self.statuses.retain(|(status, _)| *status != name);
        self.transitions.retain(|(from, to)| *from != name && *to != name);
    }

    pub(super) fn category(&self, status: &str) -> &'static str {
        self.statuses.iter().find(|(name, _)| *name == status).unwrap_or_else(|| panic!("no status {status}")).1
    }

    /// Never the same millisecond twice.
    fn now(&mut self) -> Timestamp {
        self.last_time = Timestamp::now().max(self.last_time + Duration::from_millis(1));
        self.last_time
    }

    pub(super) fn find(&self, id_or_key: &str) -> Option<&Issue> {
        if let Ok(id) = id_or_key.parse() {
            return self.issues.get(&id);
        }
        let is_named = |key: &String| key.eq_ignore_ascii_case(id_or_key);
        self.issues.values().find(|issue| is_named(&issue.key) || issue.old_keys.iter().any(is_named))
    }

    pub(super) fn touch(&mut self, id: u64) -> &mut Issue {
        let now = self.now();
        let issue = self.issues.get_mut(&id).expect("an issue with this id");
        issue.updated = now;
        issue
    }

    pub(super) fn next_key(&mut self, project: &str) -> String {
        let number = self.last_keys.entry(project.into()).or_default();
        *number += 1;
        format!("{project}-{number}")
    }

    pub(super) fn create(&mut self, project: &str, creator: Actor, summary: &str) -> &mut Issue {
        self.last_id += 1;
        let now = self.now();
        let issue = Issue {
            id: self.last_id,
            key: self.next_key(project),
            old_keys: vec![],
            summary: summary.into(),
            description: Value::Null,
            status: self.statuses[0].0.into(),
            resolution: None,
            kind: "Task",
            priority: "Medium",
            labels: vec![],
            components: vec![],
            assignee: None,
            creator,
            parent: None,
            blockers: vec![],
            custom: Map::new(),
            comments: vec![],
            changes: vec![],
            remote_links: vec![],
            created: now,
            updated: now,
            attachments: vec![],
            failing: false,
        };
        self.issues.entry(issue.id).or_insert(issue)
    }

    pub(super) fn set_status(&mut self, id: u64, by: Actor, status: &str) {
        let is_open = self.category(status) != "done";
        let issue = self.touch(id);
        let from = std::mem::replace(&mut issue.status, status.into());
        if is_open {
            issue.resolution = None;
        }
        issue.log(by, "status", &from, status);
    }

    pub(super) fn comment(&mut self, id: u64, author: Actor, body: Value) -> Comment {
        self.last_id += 1;
        let number = self.last_id;
        let issue = self.touch(id);
        let comment = Comment {
            id: number,
            author,
            editor: author,
            role: None,
            body,
            created: issue.updated,
            updated: issue.updated,
        };
        issue.comments.push(comment.clone());
        comment
    }

    pub(super) fn block(&mut self, id: u64, blocker: u64) {
        if !self.issues[&id].blockers.contains(&blocker) {
            self.touch(blocker);
            self.touch(id).blockers.push(blocker);
        }
    }
}
