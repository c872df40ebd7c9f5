//! A page's text as Markdown.

use std::collections::HashSet;

use serde_json::{Value, json};
use shiftwork_core::Result;
use shiftwork_core::prd::{Document, Prd};

use super::ConfluenceSource;
use super::api::{ADF, PageId, adf_of, v2};
use super::queue::{Page, request};
use crate::adf::to_markdown;
use crate::http::{Request, encode};
use crate::prd_text::holds;
use shiftwork_core::json::text;

/// Macros that show another page's text, which the API leaves out.
const INCLUDES: [&str; 3] = ["include", "excerpt-include", "multiexcerpt-include"];
/// So that a reply stays well under the limit on its size.
const BODIES_AT_ONCE: usize = 25;

/// Calls `change` on each node, outermost first. The JSON parser has bounded the depth.
fn visit(node: &mut Value, change: &mut impl FnMut(&mut Value)) {
    change(node);
    node.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten().for_each(|child| visit(child, change));
}

fn is_media(node: &Value) -> bool {
    matches!(text(&node["type"]), "media" | "mediaInline")
}

impl ConfluenceSource {
    pub(super) fn read_adf(&self, id: PageId) -> Result<Option<Value>> {
        Ok(adf_of(&self.api.json(&request(id).query("body-format", ADF))?))
    }

    pub(super) fn read_document(&self, id: PageId) -> Result<Document> {
        let Some(mut document) = self.read_adf(id)? else {
            let why = "Confluence returned no readable text for the page".to_owned();
            return Ok(Document { markdown: String::new(), cut_short: Some(why) });
        };
        let mut has_files = false;
        let mut cut_short = None;
        visit(&mut document, &mut |node| has_files |= is_media(node) && node["attrs"]["url"].is_null());
        let files =
            if has_files { self.api.list(&Request::get(v2(&format!("pages/{id}/attachments"))))? } else { vec![] };
        visit(&mut document, &mut |node| {
            let attrs = &node["attrs"];
            if is_media(node) {
                let name = files.iter().find(|file| file["fileId"] == attrs["id"]).map(|file| text(&file["title"]));
                let stored =
                    name.map(|name| self.site.link(&format!("/wiki/download/attachments/{id}/{}", encode(name))));
                if let Some(href) = stored.as_deref().or(attrs["url"].as_str()) {
                    let label = name.or(attrs["alt"].as_str()).filter(|label| !label.is_empty()).unwrap_or("image");
                    *node =
                        json!({"type": "text", "text": label, "marks": [{"type": "link", "attrs": {"href": href}}]});
                }
            } else if matches!(text(&node["type"]), "extension" | "inlineExtension") {
                let name = text(&attrs["extensionKey"]);
                if INCLUDES.contains(&name) {
                    cut_short = Some(format!("Confluence leaves out the text that the page's `{name}` macro shows"));
                }
                let words = json!({"type": "text", "text": format!("[macro: {name}]")});
                *node =
                    if node["type"] == "extension" { json!({"type": "paragraph", "content": [words]}) } else { words };
            }
        });
        Ok(Document { markdown: to_markdown(&document), cut_short })
    }

    /// Each version of a page is fetched once and kept on disk, since a search reads every page.
    pub(super) fn holding(&self, pages: Vec<Page>, marker: &str) -> Result<Vec<Prd>> {
        let client = &self.api.connection.client;
        let key = |id: PageId| format!("confluence text {id}");
        let mut found = HashSet::new();
        let mut unread = vec![];
        for page in &pages {
            match client.recall::<(u64, String)>(&key(page.id)).filter(|(version, _)| *version == page.version) {
                Some((_, markdown)) => found.extend(holds(&markdown, marker).then_some(page.id)),
                None => unread.push(page.id),
            }
        }
        for batch in unread.chunks(BODIES_AT_ONCE) {
            for raw in self.bulk(batch, Some(ADF))? {
                let page = self.parse(&raw)?;
                let markdown =
                    adf_of(&raw).as_ref().map_or_else(|| text(&raw["body"][ADF]["value"]).into(), to_markdown);
                found.extend(holds(&markdown, marker).then_some(page.id));
                client.remember(&key(page.id), &(page.version, markdown));
            }
        }
        Ok(pages.into_iter().filter(|page| found.contains(&page.id)).map(|page| page.prd).collect())
    }
}
