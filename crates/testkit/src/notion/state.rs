//! What the workspace holds.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{DATA_SOURCE, dialect};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    /// Shiftwork's connection.
    Worker,
    Colleague,
    /// A guest.
    Stranger,
    /// Another connection.
    Integration,
}

impl Actor {
    pub(super) const ALL: [Self; 4] = [Self::Worker, Self::Colleague, Self::Stranger, Self::Integration];

    pub fn id(self) -> String {
        format!("00000000-0000-4000-8000-00000000a00{}", self as u8)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub id: String,
    /// Its children follow it, one deeper.
    pub depth: usize,
    /// In Notion's dialect. Only a code block or a table has several lines.
    pub line: String,
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub id: String,
    /// The page or a block.
    pub parent: String,
    pub discussion: String,
    pub selection: Option<String>,
    pub by: Actor,
    pub rich_text: Value,
    pub created: Timestamp,
    pub edited: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Page {
    pub id: String,
    pub data_source: String,
    pub title: String,
    pub status: String,
    pub tags: Vec<String>,
    pub blocks: Vec<Block>,
    pub comments: Vec<Comment>,
    pub created: Timestamp,
    pub edited: Timestamp,
    pub editor: Actor,
    pub in_trash: bool,
    /// The Markdown endpoint gives only this many blocks.
    pub cut_after: Option<usize>,
}

impl Page {
    /// Shiftwork's id for it.
    pub fn name(&self) -> String {
        format!("notion-{}", self.id.replace('-', ""))
    }

    /// Where the blocks under the one at `at` end.
    pub(super) fn end_of(&self, at: usize) -> usize {
        at + 1 + self.blocks[at + 1..].iter().take_while(|block| block.depth > self.blocks[at].depth).count()
    }
}

pub struct Workspace {
    pub pages: Vec<Page>,
    /// The name of the property that holds the roles, and `status` or `select`.
    pub property: (&'static str, &'static str),
    pub options: Vec<String>,
    /// The database has another data source too.
    pub second_source: bool,
    pub shared: bool,
    pub may_comment: bool,
    pub may_read_users: bool,
    pub page_size: usize,
    pub(super) frozen: Option<Vec<Page>>,
    pub(super) ahead: Duration,
    pub(super) deleted_blocks: Vec<String>,
    serial: u64,
}

impl Default for Workspace {
    fn default() -> Self {
        let options = ["Draft", "Ready", "In Review", "Blocked", "Ticketed", "Shipped", "Verified", "Declined"];
        Self {
            pages: vec![],
            property: ("Status", "status"),
            options: options.map(String::from).into(),
            second_source: false,
            shared: true,
            may_comment: true,
            may_read_users: true,
            page_size: 100,
            frozen: None,
            ahead: Duration::ZERO,
            deleted_blocks: vec![],
            serial: 0,
        }
    }
}

pub(super) fn same_id(a: &str, b: &str) -> bool {
    a.trim_start_matches("notion-").replace('-', "") == b.replace('-', "")
}

impl Workspace {
    /// Notion gives every time in whole minutes.
    pub(super) fn now(&self) -> Timestamp {
        Timestamp::from_second((Timestamp::now() + self.ahead).as_second() / 60 * 60).expect("a time near now")
    }

    /// Ids say nothing about order.
    pub(super) fn next_id(&mut self) -> String {
        self.serial += 1;
        format!("{:08x}-0000-4000-8000-{:012x}", self.serial.wrapping_mul(0x9e37_79b9) as u32, self.serial)
    }

    /// The page with this id, or with this block.
    pub(super) fn holder(&mut self, id: &str) -> Option<&mut Page> {
        let holds = |page: &&mut Page| same_id(id, &page.id) || page.blocks.iter().any(|block| same_id(id, &block.id));
        self.pages.iter_mut().find(holds)
    }

    #[track_caller]
    pub fn expect(&mut self, id: &str) -> &mut Page {
        self.holder(id).unwrap_or_else(|| panic!("there is no page {id}"))
    }

    pub(super) fn touch(&mut self, id: &str, by: Actor) -> &mut Page {
        let now = self.now();
        let page = self.expect(id);
        page.edited = now;
        page.editor = by;
        page
    }

    fn blocks(&mut self, text: &str) -> Vec<Block> {
        dialect::split(text).into_iter().map(|(depth, line)| Block { id: self.next_id(), depth, line }).collect()
    }

    pub(super) fn create(&mut self, by: Actor, title: &str, text: &str, status: &str) -> &Page {
        let page = Page {
            id: self.next_id(),
            data_source: DATA_SOURCE.into(),
            title: title.into(),
            status: status.into(),
            tags: vec![],
            blocks: self.blocks(text),
            comments: vec![],
            created: self.now(),
            edited: self.now(),
            editor: by,
            in_trash: false,
            cut_after: None,
        };
        self.pages.push_mut(page)
    }

    /// The page's edit time stays as it is.
    pub(super) fn comment(&mut self, parent: &str, by: Actor, rich_text: Value) -> &mut Comment {
        let comment = Comment {
            id: self.next_id(),
            parent: parent.into(),
            discussion: self.next_id(),
            selection: None,
            by,
            rich_text,
            created: self.now(),
            edited: self.now(),
        };
        self.expect(parent).comments.push_mut(comment)
    }
}
