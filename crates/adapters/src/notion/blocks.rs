//! A page's blocks: finding a passage, and rewriting a section without touching any other block.

use serde_json::{Value, json};
use shiftwork_core::role::same_name;
use shiftwork_core::{Error, Result};
use shiftwork_lease::Held;

use super::api::{Id, found, partial, unconfirmed};
use super::compose::{self, Draft, Kind};
use super::{NotionSource, rich};
use crate::adf;
use crate::http::Request;
use shiftwork_core::json::{list, text};

const MAX_DEPTH: usize = 16;
const MAX_BLOCKS: usize = 20_000;
/// Notion takes 100 blocks and 500 KB in a request.
const BATCH: usize = 50;
/// Pages of their own, and blocks about which the API answers nothing.
const CLOSED: [&str; 3] = ["child_page", "child_database", "unsupported"];
/// What Shiftwork writes. Anything else in its section, such as an upload or a table, is a person's and stays.
const WRITTEN: [&str; 6] = ["paragraph", "heading_3", "bulleted_list_item", "numbered_list_item", "quote", "divider"];

#[derive(Clone)]
pub(super) struct Block {
    pub id: Id,
    pub kind: String,
    pub text: String,
    parent: Id,
    depth: usize,
}

impl Block {
    pub fn takes_comments(&self) -> bool {
        let is_frame =
            ["paragraph", "divider", "column_list", "column", "table", "synced_block"].contains(&&*self.kind);
        !(CLOSED.contains(&&*self.kind) || (is_frame && self.text.is_empty()))
    }
}

impl NotionSource {
    /// In reading order.
    pub(super) fn read_tree(&self, page: &Id) -> Result<Vec<Block>> {
        let mut blocks = vec![];
        self.descend(page, 0, &mut blocks).map(|()| blocks)
    }

    fn descend(&self, parent: &Id, depth: usize, out: &mut Vec<Block>) -> Result<()> {
        let children = self.api.list(&Request::get(format!("v1/blocks/{parent}/children")));
        // The original of a synced block may be hidden from the connection.
        for child in if depth == 0 { children? } else { found(children)?.unwrap_or_default() } {
            let Some(id) = Id::of(&child) else { continue };
            let kind = text(&child["type"]);
            if out.len() >= MAX_BLOCKS {
                return Err(Error::failed(format!("a Notion page has over {MAX_BLOCKS} blocks")).hint("Split the PRD."));
            }
            let cells = list(&child[kind]["cells"]).iter().map(rich::plain).collect::<Vec<_>>().join(" ");
            let text = rich::plain(&child[kind]["rich_text"]) + &cells;
            out.push(Block { id: id.clone(), kind: kind.into(), text, parent: parent.clone(), depth });
            if child["has_children"] == true && !CLOSED.contains(&kind) && depth < MAX_DEPTH {
                self.descend(&id, depth + 1, out)?;
            }
        }
        Ok(())
    }

    /// The new blocks go in before the old ones go out, so a rerun after any failure finds all that is left over.
    pub(super) fn write_section(&self, held: &Held, page: &Id, heading: &str, markdown: &str) -> Result<()> {
        let tree = self.read_tree(page)?;
        let mut new = compose::blocks(&adf::from_markdown(markdown));
        let Some(at) = tree.iter().position(|block| block.kind == "heading_2" && same_name(&block.text, heading))
        else {
            new.insert(
                0,
                Draft { kind: Kind::Heading(2), spans: vec![compose::Span::plain(heading)], children: vec![] },
            );
            return self.append(held, page, None, &new);
        };
        let title = &tree[at];
        let rest = &tree[at + 1..];
        let is_inside =
            |block: &&Block| block.depth >= title.depth && !matches!(&*block.kind, "heading_1" | "heading_2");
        let inside = rest.iter().take_while(is_inside).count();
        let mut old = vec![];
        // A heading that was made a toggle holds its section.
        let is_toggle = rest.first().is_some_and(|next| next.parent == title.id);
        let parent = if is_toggle { &title.id } else { &title.parent };
        for (at, block) in rest[..inside].iter().enumerate().filter(|(_, block)| block.parent == *parent) {
            let below = rest[at + 1..].iter().take_while(|next| next.depth > block.depth);
            if below.chain([block]).all(|block| WRITTEN.contains(&&*block.kind)) {
                old.push(&block.id);
            }
        }
        self.append(held, parent, (!is_toggle).then(|| title.id.clone()), &new)?;
        for id in old {
            let reply = self.api.send(&Request::delete(format!("v1/blocks/{id}")).under(held))?;
            // Notion refuses to delete what is in the trash already.
            let is_gone = reply.status == 400 && ["archived", "trash"].iter().any(|word| reply.body.contains(word));
            if !is_gone && reply.status != 404 {
                self.api.client.success(reply)?;
            }
        }
        Ok(())
    }

    /// One level to a request, which keeps within Notion's limits on nesting and size.
    fn append(&self, held: &Held, parent: &Id, mut after: Option<Id>, blocks: &[Draft]) -> Result<()> {
        for batch in blocks.chunks(BATCH) {
            let mut body = json!({"children": batch.iter().map(request).collect::<Vec<_>>()});
            if let Some(id) = &after {
                body["position"] = json!({"type": "after_block", "after_block": {"id": id}});
            }
            let added =
                self.api.json(&Request::patch(format!("v1/blocks/{parent}/children"), body).once().under(held))?;
            for (at, block) in batch.iter().enumerate() {
                let id = Id::of(&added["results"][at]).ok_or_else(|| unconfirmed(partial("a new block has no id")))?;
                self.append(held, &id, None, &block.children)?;
                after = Some(id);
            }
        }
        Ok(())
    }
}

fn request(block: &Draft) -> Value {
    let kind = match block.kind {
        Kind::Rule => return json!({"divider": {}}),
        Kind::Heading(level) => {
            return json!({format!("heading_{level}"): {"rich_text": rich::items(&block.spans)}});
        }
        Kind::Bullet => "bulleted_list_item",
        Kind::Numbered(_) => "numbered_list_item",
        Kind::Quote => "quote",
        Kind::Paragraph | Kind::Code(_) | Kind::Table(_) => "paragraph",
    };
    json!({kind: {"rich_text": rich::items(&block.words())}})
}
