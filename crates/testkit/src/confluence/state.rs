//! What the site holds.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftwork_core::prd::PrdRole;

use super::{ROOT, markup, parent};

pub(super) const SPACE: &str = "7";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    /// Shiftwork's account.
    Worker,
    Colleague,
    /// A guest.
    Stranger,
    App,
    Anonymous,
}

impl Actor {
    pub(super) const KNOWN: [Self; 4] = [Self::Worker, Self::Colleague, Self::Stranger, Self::App];

    pub fn id(self) -> String {
        format!("account:{self:?}").to_lowercase()
    }
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub id: u64,
    pub parent: Option<u64>,
    pub inline: bool,
    pub selection: Option<String>,
    pub by: Actor,
    /// ADF.
    pub body: Value,
    /// When each version was written.
    pub versions: Vec<Timestamp>,
}

#[derive(Debug, Clone)]
pub struct Page {
    pub id: u64,
    /// `page` or `folder`.
    pub kind: &'static str,
    pub space: &'static str,
    pub parent: Option<u64>,
    pub status: &'static str,
    pub title: String,
    pub storage: String,
    pub draft: Option<String>,
    pub labels: Vec<String>,
    /// Each is also its own file id.
    pub attachments: Vec<String>,
    pub comments: Vec<Comment>,
    pub version: usize,
    pub created: Timestamp,
    pub edited: Timestamp,
    pub editor: Actor,
}

impl Page {
    /// Shiftwork's id for it.
    pub fn name(&self) -> String {
        format!("confluence-{}", self.id)
    }
}

pub struct Site {
    pub pages: BTreeMap<u64, Page>,
    pub page_size: usize,
    /// Published, as a colleague's edit, just before the next update is judged: the old words and the new.
    pub racing_edit: Option<(&'static str, &'static str)>,
    latest: Timestamp,
    serial: u64,
}

pub(super) fn version(number: usize, at: Timestamp, by: Actor) -> Value {
    let mut version = json!({"number": number, "createdAt": at.strftime("%FT%T%.3fZ").to_string()});
    if by != Actor::Anonymous {
        version["authorId"] = by.id().into();
    }
    version
}

impl Site {
    pub(super) fn new() -> Self {
        let pages = BTreeMap::new();
        let latest = Timestamp::UNIX_EPOCH;
        let mut site = Self { pages, page_size: 250, racing_edit: None, latest, serial: ROOT - 1 };
        site.create(Actor::Colleague, "Product", String::new(), None);
        for role in PrdRole::NAMED.into_iter().chain([PrdRole::Other]) {
            assert_eq!(site.create(Actor::Colleague, role.as_str(), String::new(), Some(ROOT)).id, parent(role));
        }
        site.serial = 5_000_000_000;
        site
    }

    /// No two things happen in the same millisecond.
    pub(super) fn now(&mut self) -> Timestamp {
        self.latest = Timestamp::now().max(self.latest + Duration::from_millis(1));
        self.latest
    }

    pub(super) fn find(&mut self, id: &str) -> Option<&mut Page> {
        self.pages.get_mut(&id.trim_start_matches("confluence-").parse().ok()?)
    }

    #[track_caller]
    pub fn expect(&mut self, id: &str) -> &mut Page {
        self.find(id).unwrap_or_else(|| panic!("there is no page {id}"))
    }

    pub fn create(&mut self, by: Actor, title: &str, storage: String, parent: Option<u64>) -> &mut Page {
        self.serial += 1;
        let now = self.now();
        self.pages.entry(self.serial).or_insert(Page {
            id: self.serial,
            kind: "page",
            space: SPACE,
            parent,
            status: "current",
            title: title.into(),
            storage,
            draft: None,
            labels: vec![],
            attachments: vec![],
            comments: vec![],
            version: 1,
            created: now,
            edited: now,
            editor: by,
        })
    }

    /// Whatever draft there was is gone.
    pub(super) fn publish(&mut self, id: &str, by: Actor, storage: String) -> &mut Page {
        let now = self.now();
        let page = self.expect(id);
        page.storage = storage;
        page.draft = None;
        page.version += 1;
        page.edited = now;
        page.editor = by;
        page
    }

    /// A selection is marked in the page's text, with no new version.
    pub(super) fn comment(&mut self, page: &str, by: Actor, body: Value, selection: Option<&str>) -> &mut Comment {
        self.serial += 1;
        let id = self.serial;
        let now = self.now();
        let page = self.expect(page);
        if let Some(words) = selection.map(markup::escape) {
            let marked = format!(r#"<ac:inline-comment-marker ac:ref="{id}">{words}</ac:inline-comment-marker>"#);
            page.storage = page.storage.replacen(&words, &marked, 1);
        }
        let inline = selection.is_some();
        let selection = selection.map(String::from);
        page.comments.push_mut(Comment { id, parent: None, inline, selection, by, body, versions: vec![now] })
    }
}
