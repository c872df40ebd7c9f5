//! What a tracker knows about a piece of work.

use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shiftwork_lease::ItemId;

use crate::Error;
use crate::role::{Role, same_name};

/// Most urgent first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Urgent,
    High,
    #[default]
    Medium,
    Low,
    Lowest,
}

impl Priority {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Urgent => "urgent",
            Self::High => "high",
            Self::Medium => "medium",
            Self::Low => "low",
            Self::Lowest => "lowest",
        }
    }

    /// From a label such as `priority:high` or `P1`.
    pub fn from_labels(labels: &[String]) -> Self {
        let read = |label: &String| {
            let label = label.to_lowercase();
            match label.strip_prefix("priority") {
                Some(rest) => rest.trim_start_matches([':', '/', '-', ' ']).parse().ok(),
                None => label.strip_prefix('p').filter(|rest| rest.len() == 1)?.parse().ok(),
            }
        };
        labels.iter().filter_map(read).min().unwrap_or_default()
    }
}

impl FromStr for Priority {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.trim().to_lowercase().as_str() {
            "urgent" | "critical" | "highest" | "blocker" | "p0" | "0" => Self::Urgent,
            "high" | "p1" | "1" => Self::High,
            "medium" | "normal" | "p2" | "2" => Self::Medium,
            "low" | "p3" | "3" => Self::Low,
            "lowest" | "trivial" | "p4" | "4" => Self::Lowest,
            _ => return Err("expected urgent, high, medium, low, lowest, or P0 to P4".into()),
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    pub id: ItemId,
    pub title: String,
    /// Markdown.
    pub body: String,
    /// A URL or a path that a person can open.
    pub location: String,
    /// How a pull request refers to it, such as `#12` or `ENG-4`.
    pub reference: String,
    pub role: Role,
    pub priority: Priority,
    pub created: Option<Timestamp>,
    pub updated: Option<Timestamp>,
    /// Its type, such as `Bug` or `Epic`.
    pub kind: Option<String>,
    pub labels: Vec<String>,
    /// Parts of the product. One that is named after a repository stands for its `repo:` label.
    pub components: Vec<String>,
    /// In the same terms as [`Tracker::account`](crate::ports::Tracker::account).
    pub assignees: Vec<String>,
    pub parent: Option<ItemId>,
    /// Changes when its text does.
    pub revision: String,
    /// Why it has fewer readers than the work on it would have. See [`Item::restricted`].
    pub restriction: Option<Box<Error>>,
}

impl Item {
    pub fn new(id: ItemId, title: impl Into<String>, role: Role) -> Self {
        Self {
            location: id.to_string(),
            reference: id.to_string(),
            id,
            title: title.into(),
            body: String::new(),
            role,
            priority: Priority::default(),
            created: None,
            updated: None,
            kind: None,
            labels: vec![],
            components: vec![],
            assignees: vec![],
            parent: None,
            restriction: None,
            revision: String::new(),
        }
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| same_name(label, name))
    }

    /// Intake's order: priority, then age, then id.
    /// A branch, a notice or a ticket made from it would have readers whom it is hidden from. So it has no text, and
    /// nothing starts on it. The error says so, and how to lift that.
    pub fn restricted(self, why: Error) -> Self {
        let title = "(restricted)".into();
        Self {
            title,
            body: String::new(),
            labels: vec![],
            components: vec![],
            restriction: Some(Box::new(why)),
            ..self
        }
    }

    pub fn queue_order(&self) -> (Priority, Timestamp, ItemId) {
        (self.priority, self.created.unwrap_or(Timestamp::MAX), self.id.clone())
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct NewItem {
    /// Letters and digits that name this item among all that Shiftwork creates.
    pub key: Option<String>,
    pub title: String,
    pub body: String,
    pub ready: bool,
    pub priority: Option<Priority>,
    pub kind: Option<String>,
    pub labels: Vec<String>,
    /// In the same terms as [`Item::assignees`].
    pub assignees: Vec<String>,
    pub parent: Option<ItemId>,
    pub blockers: Vec<ItemId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Label {
    pub name: String,
    /// Six hexadecimal digits.
    pub colour: String,
    pub description: String,
}

/// A state of a tracker's workflow.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct State {
    pub name: String,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Backlog,
    ToDo,
    Started,
    Completed,
    Cancelled,
}

/// Everything in a queue that was asked for. A read that stopped short is an error, never a listing.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    pub items: Vec<Item>,
    pub problems: Vec<Problem>,
}

impl Listing {
    /// A ready item that is restricted is a problem, since someone expects work on it.
    pub fn push(&mut self, item: Item) {
        match item.restriction {
            Some(error) if item.role == Role::Ready => {
                self.problems.push(Problem { name: item.id.to_string(), error: *error })
            }
            _ => self.items.push(item),
        }
    }
}

/// An entry in the queue that cannot be used as it is.
#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    /// Its id if that is known, or else where it is.
    pub name: String,
    pub error: Error,
}

/// A blocker or a child of an item.
#[derive(Debug, Clone, PartialEq)]
pub struct Relative {
    pub id: ItemId,
    /// Its role, or why it cannot be read.
    pub role: Result<Role, String>,
    /// When it was closed, if that is known. Only a blocked item needs this of its blockers.
    pub closed_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Person {
    pub name: String,
    /// May write to the repository, or is a member of the project or team. `trust.users` is applied later.
    pub member: bool,
    pub bot: bool,
    /// This is the account that Shiftwork writes with, which a person may share.
    pub is_us: bool,
}

impl Person {
    pub fn member(name: impl Into<String>) -> Self {
        Self { name: name.into(), member: true, ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Comment {
    pub id: String,
    pub author: Person,
    pub body: String,
    pub created: Timestamp,
    pub edited: Option<Timestamp>,
}

impl Comment {
    pub fn last_written(&self) -> Timestamp {
        self.edited.unwrap_or(self.created)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub at: Timestamp,
    pub by: Person,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    /// Oldest first.
    pub comments: Vec<Comment>,
    /// Who put the item in its present role.
    pub role_change: Option<Change>,
    /// It has had that role since it was filed.
    pub filed_in_role: bool,
    /// Tells a draft that was taken out of a role from one that never had any. It says nothing of other items.
    pub had_role: bool,
    /// Changes to its title or body, oldest first.
    pub edits: Vec<Change>,
    /// Branches that the tracker links to it.
    pub branches: Vec<String>,
    /// Web addresses of pull requests that the tracker links to it.
    pub pull_urls: Vec<String>,
}

/// A file that the tracker lists on an item, and takes for an image.
#[derive(Debug, Clone, PartialEq)]
pub struct Attachment {
    /// What the tracker downloads it by. Any address by which a text shows the same file ends with this.
    pub address: String,
    pub name: String,
    /// Where the tracker does not say, the least trusted person who could have attached it, if that is known.
    pub uploader: Option<Person>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageLink {
    /// As it was written, so it may name any host.
    pub address: String,
    pub place: ImagePlace,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ImagePlace {
    Text,
    /// With the comment's id.
    Comment(String),
    /// In the list of [attachments](Attachment).
    Attached,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Download {
    Bytes(Vec<u8>),
    TooLarge,
    /// The address is not one of the tracker's attachments, and nothing was requested.
    Elsewhere,
}
