//! Reading and posting comments. Notion lists them one block at a time, and gives their times to the minute.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shiftwork_core::item::{Change, Comment, History};
use shiftwork_core::rules::notes::is_ours;
use shiftwork_core::text::one_line;
use shiftwork_core::{Error, ErrorKind, Result};
use shiftwork_lease::Held;

use super::api::{Id, found, partial};
use super::queue::{Page, query};
use super::{NotionSource, rich};
use crate::http::Request;
use crate::pages::{quoting, selection};
use shiftwork_core::json::{text, time};

/// The page's text shows where a passage has comments. One on a whole block may show only when that block is asked.
const SWEEP_LASTS: Duration = Duration::from_secs(3600);
const MAX_SWEPT_BLOCKS: usize = 500;
const MAX_PASSAGE_CHARS: usize = 500;

/// What this machine knows of a page's comments. Losing it costs a sweep.
#[derive(Default, Serialize, Deserialize)]
struct Threads {
    /// The page's [`stamp`] when every block was last asked, and when that was.
    swept: Option<(String, Timestamp)>,
    /// The blocks that have comments, with their text.
    blocks: BTreeMap<Id, String>,
    /// The comments in the order in which they were first seen.
    order: Vec<String>,
}

fn stamp(page: &Page) -> String {
    format!("{:?} {}", page.prd.updated, page.prd.role)
}

fn key(page: &Page) -> String {
    format!("notion threads {}", page.id)
}

fn explain(error: Error) -> Error {
    match error.kind {
        ErrorKind::Auth => error.hint("Give the Notion connection the capabilities to read and to insert comments."),
        _ => error,
    }
}

impl NotionSource {
    fn threads(&self, page: &Page) -> Threads {
        self.api.client.recall(&key(page)).unwrap_or_default()
    }

    /// Our own change of role is no reason for a sweep.
    pub(super) fn carry_threads(&self, before: &Page, after: &Page) {
        let mut threads = self.threads(before);
        if let Some((swept, _)) = threads.swept.as_mut().filter(|(swept, _)| *swept == stamp(before)) {
            *swept = stamp(after);
            self.api.client.remember(&key(after), &threads);
        }
    }

    pub(super) fn read_history(&self, page: &Page) -> Result<History> {
        let comments = self.read_comments(page)?;
        // Notion keeps only the last editor, of the text and the properties alike.
        let by = self.person(page.editor.as_ref())?;
        let last = page.prd.updated.map(|at| Change { at, by });
        Ok(History { comments, edits: Vec::from_iter(last.clone()), role_change: last, ..History::default() })
    }

    fn read_comments(&self, page: &Page) -> Result<Vec<Comment>> {
        let mut threads = self.threads(page);
        let now = self.cx.clock.now();
        let anchors = self.read_body(&page.prd)?.anchors;
        let mut blocks = std::mem::take(&mut threads.blocks);
        let is_current = |(swept, at): &(String, Timestamp)| {
            *swept == stamp(page) && now.duration_since(*at).unsigned_abs() < SWEEP_LASTS
        };
        if !threads.swept.as_ref().is_some_and(is_current) {
            let tree = self.trees.read(&page.prd, || self.read_tree(&page.id))?;
            let swept = tree.iter().filter(|block| block.takes_comments()).take(MAX_SWEPT_BLOCKS);
            blocks.extend(swept.map(|block| (block.id.clone(), one_line(&block.text, MAX_PASSAGE_CHARS))));
            threads.swept = Some((stamp(page), now));
        }
        for block in anchors.iter().filter_map(|anchor| anchor.block.clone()) {
            blocks.entry(block).or_default();
        }
        blocks.insert(page.id.clone(), String::new());

        let passages: HashMap<_, _> = anchors.iter().map(|anchor| (&anchor.discussion, &anchor.passage)).collect();
        let seen: HashMap<_, _> = threads.order.iter().zip(0..).collect();
        let mut sorted = vec![];
        for (block, words) in blocks {
            let listed = self.api.list(&Request::get("v1/comments").query("block_id", &block)).map_err(explain);
            let listed = if block == page.id { listed? } else { found(listed)?.unwrap_or_default() };
            let mut last_by_person = None;
            for raw in &listed {
                let passage = Id::new(text(&raw["discussion_id"])).and_then(|id| passages.get(&id).copied());
                let comment = quoting(passage.unwrap_or(&words), self.comment(raw)?);
                // Of two that are new and in the same minute, a person's goes last: better read twice than never.
                last_by_person = if is_ours(&comment) { last_by_person } else { Some(comment.created) };
                let place = seen.get(&comment.id).copied().unwrap_or(usize::MAX);
                sorted.push(((comment.created, place, last_by_person == Some(comment.created)), comment));
            }
            threads.blocks.extend((!listed.is_empty()).then_some((block, words)));
        }
        sorted.sort_by_key(|(order, _)| *order);
        threads.order = sorted.iter().map(|(_, comment)| comment.id.clone()).collect();
        self.api.client.remember(&key(page), &threads);
        Ok(sorted.into_iter().map(|(_, comment)| comment).collect())
    }

    fn comment(&self, raw: &Value) -> Result<Comment> {
        let created = time(&raw["created_time"]).ok_or_else(|| partial("a comment has no time"))?;
        Ok(Comment {
            id: text(&raw["id"]).into(),
            author: self.person(Id::of(&raw["created_by"]).as_ref())?,
            body: rich::to_markdown(&raw["rich_text"]),
            created,
            edited: time(&raw["last_edited_time"]).filter(|edited| *edited > created),
        })
    }

    pub(super) fn post_comment(&self, held: &Held, page: &Page, anchor: Option<&str>, text: &str) -> Result<()> {
        let post = |parent: Value| {
            let body = json!({"parent": parent, "rich_text": rich::comment(text)});
            self.api.send(&Request::post("v1/comments", body).under(held))
        };
        if let Some(words) = selection(anchor).map(|words| one_line(&words, usize::MAX)) {
            let tree = self.trees.read(&page.prd, || self.read_tree(&page.id))?;
            if let Some(block) = tree.iter().find(|block| one_line(&block.text, usize::MAX).contains(&words)) {
                // Noted first, so that the comment is found even if the reply is lost.
                let mut threads = self.threads(page);
                threads.blocks.insert(block.id.clone(), one_line(&block.text, MAX_PASSAGE_CHARS));
                self.api.client.remember(&key(page), &threads);
                let reply = post(json!({"block_id": block.id}))?;
                if !matches!(reply.status, 400 | 404) {
                    return self.api.client.success(reply).map(drop).map_err(explain);
                }
            }
        }
        self.api.client.success(post(json!({"page_id": page.id}))?).map(drop).map_err(explain)
    }

    /// False if the comment is gone.
    pub(super) fn rewrite_comment(&self, held: &Held, id: &Id, text: &str) -> Result<bool> {
        let request = Request::patch(format!("v1/comments/{id}"), json!({"rich_text": rich::comment(text)}));
        Ok(found(self.api.json(&request.under(held))).map_err(explain)?.is_some())
    }

    /// The capability is off in a new connection. It can be tried only on a page.
    pub(super) fn check_comments(&self) -> Result<()> {
        let any = self.api.json(&query(&self.schema()?, json!({"page_size": 1})))?;
        let Some(page) = Id::of(&any["results"][0]) else { return Ok(()) };
        let request = Request::get("v1/comments").query("block_id", page).query("page_size", 1);
        found(self.api.json(&request)).map(drop).map_err(explain)
    }
}
