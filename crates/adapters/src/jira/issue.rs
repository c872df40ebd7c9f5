//! An issue as Jira gives it, and as the rules see it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shiftwork_core::Error;
use shiftwork_core::item::{Item, Priority};
use shiftwork_core::role::{Role, same_name};
use shiftwork_core::text::{fingerprint, one_line};
use shiftwork_lease::ItemId;

use super::images::Image;
use super::statuses::{Status, means_dropped};
use super::{JiraTracker, site};
use crate::adf;
use crate::atlassian::User;
use shiftwork_core::json::{list, text};

pub(super) const FIELDS: &[&str] = &[
    "summary",
    "description",
    "status",
    "resolution",
    "resolutiondate",
    "statuscategorychangedate",
    "priority",
    "created",
    "updated",
    "issuetype",
    "project",
    "labels",
    "components",
    "assignee",
    "creator",
    "parent",
    "subtasks",
    "issuelinks",
    "attachment",
    "security",
];

/// Followed by the key that the issue was created with.
pub(super) const KEY_LABEL: &str = "shiftwork-key-";
/// Names the kind of a container where the project calls its type something else.
pub(super) const KIND_LABEL: &str = "shiftwork-type-";
/// Keeps a new issue from being ready too soon, where a workflow starts in the ready status.
pub(super) const DRAFT_LABEL: &str = "shiftwork-draft";

/// The number lasts for ever. The key changes when the issue moves to another project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Link {
    pub id: u64,
    pub key: ItemId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Issue {
    pub id: u64,
    pub key: ItemId,
    pub summary: String,
    pub body: String,
    pub status: Status,
    pub resolution: String,
    pub closed_at: Option<Timestamp>,
    pub priority: String,
    pub created: Option<Timestamp>,
    pub updated: Option<Timestamp>,
    pub kind: String,
    pub kind_id: String,
    /// -1 for a sub-task, 0 for an ordinary issue, and more for an epic or above.
    pub level: i64,
    pub project_id: String,
    pub labels: Vec<String>,
    pub components: Vec<String>,
    pub assignee: Option<User>,
    pub creator: Option<User>,
    pub parent: Option<Link>,
    pub subtasks: Vec<Link>,
    pub blockers: Vec<Link>,
    pub images: Vec<Image>,
    pub security_level: Option<String>,
}

/// Jira writes the offset without a colon, and some of its APIs give milliseconds since 1970.
pub(super) fn time(value: &Value) -> Option<Timestamp> {
    value.as_i64().map_or_else(|| text(value).parse().ok(), |millis| Timestamp::from_millisecond(millis).ok())
}

pub(super) fn priority(name: &str) -> Option<Priority> {
    match name.trim().to_lowercase().as_str() {
        "major" => Some(Priority::High),
        "minor" => Some(Priority::Low),
        name => name.split(|c: char| !c.is_alphanumeric()).next()?.parse().ok(),
    }
}

/// The end of a link of this type at which the blocker is. Sites may rename the type, or define it the other way round.
pub(super) fn blocker_end(link_type: &Value) -> Option<&'static str> {
    let says_blocked = |direction: &str| text(&link_type[direction]).to_lowercase().contains("blocked by");
    if says_blocked("outward") {
        Some("outwardIssue")
    } else {
        (says_blocked("inward") || same_name(text(&link_type["name"]), "Blocks")).then_some("inwardIssue")
    }
}

impl Link {
    pub fn parse(value: &Value) -> Option<Self> {
        let key = value["key"].as_str().filter(|key| site::is_key(key))?;
        Some(Self { id: text(&value["id"]).parse().ok()?, key: ItemId::new(key).ok()? })
    }
}

impl Issue {
    pub fn parse(value: &Value) -> Result<Self, &'static str> {
        let Link { id, key } = Link::parse(value).ok_or("Jira gave it no usable key")?;
        let fields = &value["fields"];
        let kind = &fields["issuetype"];
        let owned = |value| text(value).to_owned();
        let blocker = |link: &Value| Link::parse(&link[blocker_end(&link["type"])?]);
        Ok(Self {
            id,
            key,
            summary: owned(&fields["summary"]),
            body: adf::to_markdown(&fields["description"]),
            status: Status::parse(&fields["status"]).ok_or("Jira gave it no status")?,
            resolution: owned(&fields["resolution"]["name"]),
            closed_at: time(&fields["resolutiondate"]).max(time(&fields["statuscategorychangedate"])),
            priority: owned(&fields["priority"]["name"]),
            created: time(&fields["created"]),
            updated: time(&fields["updated"]),
            kind: owned(&kind["name"]),
            kind_id: owned(&kind["id"]),
            level: kind["hierarchyLevel"].as_i64().unwrap_or(if kind["subtask"] == true { -1 } else { 0 }),
            project_id: owned(&fields["project"]["id"]),
            labels: list(&fields["labels"]).iter().map(owned).collect(),
            components: list(&fields["components"]).iter().map(|it| owned(&it["name"])).collect(),
            assignee: User::parse(&fields["assignee"]),
            creator: User::parse(&fields["creator"]),
            parent: Link::parse(&fields["parent"]),
            subtasks: list(&fields["subtasks"]).iter().filter_map(Link::parse).collect(),
            blockers: list(&fields["issuelinks"]).iter().filter_map(blocker).collect(),
            images: list(&fields["attachment"]).iter().filter_map(Image::parse).collect(),
            security_level: fields["security"].is_object().then(|| owned(&fields["security"]["name"])),
        })
    }

    pub fn project(&self) -> &str {
        self.key.as_str().rsplit_once('-').unwrap_or_default().0
    }

    pub fn is_draft(&self) -> bool {
        self.labels.iter().any(|label| label == DRAFT_LABEL)
    }
}

impl JiraTracker {
    pub(super) fn role(&self, issue: &Issue) -> Role {
        match issue.status.role(&self.capabilities.names) {
            Role::Closed if means_dropped(&issue.resolution) => Role::Dropped,
            Role::Ready if issue.is_draft() => Role::Other,
            role => role,
        }
    }

    pub(super) fn item(&self, issue: &Issue) -> Item {
        // Hidden, so that an item made from this one does not inherit them.
        let is_ours = |label: &String| {
            [KEY_LABEL, KIND_LABEL].iter().any(|start| label.starts_with(start)) || label == DRAFT_LABEL
        };
        let labelled = issue.labels.iter().find_map(|label| label.strip_prefix(KIND_LABEL));
        let item = Item {
            body: issue.body.clone(),
            location: self.site.browse(&issue.key),
            priority: priority(&issue.priority).unwrap_or_else(|| Priority::from_labels(&issue.labels)),
            created: issue.created,
            updated: issue.updated,
            kind: Some(labelled.unwrap_or(&issue.kind).to_owned()).filter(|kind| !kind.is_empty()),
            labels: issue.labels.iter().filter(|label| !is_ours(label)).cloned().collect(),
            components: issue.components.clone(),
            assignees: issue.assignee.iter().map(|user| self.assignee_name(user)).collect(),
            parent: issue.parent.as_ref().map(|parent| parent.key.clone()),
            revision: fingerprint([&issue.summary, &issue.body]),
            ..Item::new(issue.key.clone(), &issue.summary, self.role(issue))
        };
        match self.restriction(issue) {
            Some(why) => item.restricted(why),
            None => item,
        }
    }

    pub(super) fn restriction(&self, issue: &Issue) -> Option<Error> {
        let is_allowed = |level: &str| self.config().security_levels.iter().any(|allowed| same_name(allowed, level));
        let level = one_line(issue.security_level.as_deref().filter(|level| !is_allowed(level))?, 100);
        Some(
            Error::failed(format!("it has the security level `{level}`, and more people would see the work on it"))
                .hint(
                    "If all who can read the repository may see such issues, add that level to jira.security_levels. \
             Or file an issue that says only what to change.",
                ),
        )
    }
}
