//! Notion's rich text, which is all that a comment can hold.

use serde_json::{Value, json};

use super::compose::{self, Draft, Kind, Span};
use crate::adf;
use shiftwork_core::json::{list, text};

const MAX_ITEMS: usize = 100;
/// Notion allows 2,000 UTF-16 units, and a character takes up to two.
const ITEM_CHARS: usize = 1000;

pub(super) fn plain(rich: &Value) -> String {
    list(rich).iter().map(|item| text(&item["plain_text"])).collect()
}

pub(super) fn to_markdown(rich: &Value) -> String {
    let mut nodes = vec![];
    for item in list(rich) {
        let styles = [("bold", "strong"), ("italic", "em"), ("strikethrough", "strike"), ("code", "code")];
        let styles = styles.iter().filter(|(style, _)| item["annotations"][style] == true);
        let link = item["href"].as_str().map(|href| json!({"type": "link", "attrs": {"href": href}}));
        let marks: Vec<_> = styles.map(|(_, mark)| json!({"type": mark})).chain(link).collect();
        for (at, line) in text(&item["plain_text"]).split('\n').enumerate() {
            nodes.extend((at > 0).then(|| json!({"type": "hardBreak"})));
            nodes.extend((!line.is_empty()).then(|| json!({"type": "text", "text": line, "marks": marks})));
        }
    }
    adf::to_markdown(&json!({"type": "paragraph", "content": nodes}))
}

pub(super) fn literal(text: &str) -> Vec<Value> {
    items(&[Span::plain(text)])
}

/// With more styles than Notion takes, the words alone.
pub(super) fn items(spans: &[Span]) -> Vec<Value> {
    let mut out = vec![];
    let bare = |span: &Span| Span { text: String::new(), ..span.clone() };
    for run in spans.chunk_by(|a, b| bare(a) == bare(b)) {
        let style = &run[0];
        let chars = run.iter().flat_map(|span| span.text.chars()).collect::<Vec<_>>();
        out.extend(chars.chunks(ITEM_CHARS).map(|chunk| {
            let Span { bold, italic, struck, code, link, .. } = style;
            json!({
                "text": {"content": String::from_iter(chunk), "link": link.as_ref().map(|url| json!({"url": url}))},
                "annotations": {"bold": bold, "italic": italic, "strikethrough": struck, "code": code},
            })
        }));
    }
    if out.len() > MAX_ITEMS {
        let words = spans.iter().flat_map(|span| span.text.chars()).take(MAX_ITEMS * ITEM_CHARS);
        return literal(&words.collect::<String>());
    }
    out
}

/// Lists and quotations are typed out. A long note keeps its marker and its last line.
pub(super) fn comment(markdown: &str) -> Vec<Value> {
    let mut spans = vec![];
    flatten(&compose::blocks(&adf::fitted(markdown)), "", &mut spans);
    items(&spans)
}

fn flatten(blocks: &[Draft], indent: &str, out: &mut Vec<Span>) {
    let mut in_list = !indent.is_empty();
    for block in blocks {
        let is_item = matches!(block.kind, Kind::Bullet | Kind::Numbered(_));
        let gap = if out.is_empty() {
            ""
        } else if is_item && in_list {
            "\n"
        } else {
            "\n\n"
        };
        out.push(Span::plain(&format!("{gap}{indent}{}", block.kind.prefix())));
        out.extend(block.words());
        flatten(&block.children, &format!("{indent}   "), out);
        in_list = is_item;
    }
}
