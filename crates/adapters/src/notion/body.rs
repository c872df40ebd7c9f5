//! A page's text.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_core::prd::{Document, Prd};
use shiftwork_core::text::plural;

use super::api::{Id, found, partial};
use super::{NotionSource, dialect};
use crate::http::Request;
use shiftwork_core::json::{list, text};

/// An edit time this old cannot be shared by a later edit, even if this machine's clock is minutes out.
const SETTLED: Duration = Duration::from_secs(900);
const MAX_BOOKMARKS: usize = 100;

#[derive(Clone)]
pub(super) struct Body {
    pub document: Document,
    pub anchors: Vec<dialect::Anchor>,
}

impl NotionSource {
    pub(super) fn body(&self, prd: &Prd) -> Result<Body> {
        self.bodies.read(prd, || self.read_body(prd))
    }

    pub(super) fn read_body(&self, prd: &Prd) -> Result<Body> {
        let id = Id::of_item(&prd.id).ok_or_else(|| partial("a page has no id"))?;
        let page = self.api.json(&Request::get(format!("v1/pages/{id}/markdown")))?;
        let raw = page["markdown"].as_str().ok_or_else(|| partial("a page came without its text"))?;
        let mut bookmarks = HashMap::new();
        for block in dialect::bookmarks(raw).into_iter().take(MAX_BOOKMARKS) {
            let read = found(self.api.json(&Request::get(format!("v1/blocks/{block}"))))?.unwrap_or_default();
            bookmarks.extend(read[text(&read["type"])]["url"].as_str().map(|url| (block, url.to_owned())));
        }
        let unknown = list(&page["unknown_block_ids"]).iter().filter_map(|id| Id::new(text(id)));
        let cut_short = match unknown.filter(|id| !bookmarks.contains_key(id)).count() {
            0 => (page["truncated"] == true).then(|| "Notion returned only a part of the page".to_owned()),
            count => Some(format!(
                "Notion left out {}: the page is too long, or holds something that is not shared with the connection",
                plural(count, "block")
            )),
        };
        // The page's own address would change with its title.
        let home = format!("https://www.notion.so/{}", id.to_string().replace('-', ""));
        let markdown = dialect::read(raw, &home, &bookmarks);
        Ok(Body { document: Document { markdown, cut_short }, anchors: dialect::anchors(raw) })
    }

    /// Kept on disk, since a search reads every page.
    pub(super) fn searchable(&self, prd: &Prd) -> Result<String> {
        let key = format!("notion text {}", prd.id);
        let kept: Option<(Timestamp, String)> = self.api.client.recall(&key);
        if let Some((_, markdown)) = kept.filter(|(at, _)| Some(*at) == prd.updated) {
            return Ok(markdown);
        }
        let settled = prd.updated.filter(|at| *at < self.cx.clock.now() - SETTLED);
        let markdown = self.read_body(prd)?.document.markdown;
        settled.into_iter().for_each(|at| self.api.client.remember(&key, &(at, &markdown)));
        Ok(markdown)
    }
}
