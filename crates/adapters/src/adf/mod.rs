//! Markdown to and from the Atlassian Document Format, in which Jira and Confluence keep rich text.

mod inline;
mod read;
mod write;

use serde_json::{Value, json};
use shiftwork_core::json::text;
use shiftwork_core::rules::notes::Signature;
use shiftwork_core::text::shorten_middle;

use crate::mention;
pub(crate) use inline::fence;
pub use read::to_markdown;

/// Jira allows 32,767 characters, and may count the document's JSON.
const MAX_JSON_BYTES: usize = 32_000;

pub fn from_markdown(markdown: &str) -> Value {
    document(write::blocks(markdown))
}

/// As [`from_markdown`], shortened in the middle to what Jira takes. A note keeps its signature and its last line.
pub fn fitted(markdown: &str) -> Value {
    let mut budget = MAX_JSON_BYTES;
    loop {
        let document = note(&shorten_middle(markdown, budget));
        match document.to_string().len() {
            ..=MAX_JSON_BYTES => return document,
            size => budget = (budget.min(markdown.len()) * MAX_JSON_BYTES / size * 9 / 10).max(budget / 8),
        }
    }
}

/// Whether [`fitted`] would leave it whole.
pub fn fits(markdown: &str) -> bool {
    markdown.len() <= MAX_JSON_BYTES && note(markdown).to_string().len() <= MAX_JSON_BYTES
}

/// The ends of a note are converted apart from its middle, whose open fence or underline would otherwise claim them.
fn note(markdown: &str) -> Value {
    let signed =
        Signature::ALL.map(Signature::as_str).into_iter().find_map(|tag| Some((tag, markdown.strip_prefix(tag)?)));
    let Some((tag, rest)) = signed else { return from_markdown(markdown) };
    let is_stamp = |last: &str| last.starts_with('`') && !last.starts_with("``") && !last.contains('\n');
    let (middle, last) = rest.trim_end().rsplit_once("\n\n").filter(|(_, last)| is_stamp(last)).unwrap_or((rest, ""));
    let mut blocks = write::blocks(middle.trim_start());
    match blocks.first_mut().filter(|first| first["type"] == "paragraph").and_then(|it| it["content"].as_array_mut()) {
        Some(words) => words.insert(0, json!({"type": "text", "text": format!("{tag} ")})),
        None => blocks.insert(0, json!({"type": "paragraph", "content": [{"type": "text", "text": tag}]})),
    }
    blocks.extend(write::blocks(last));
    document(blocks)
}

/// Spells each mention as one word, and one of the account `us` as Shiftwork's.
pub(crate) fn spell_mentions(node: &mut Value, us: &str) {
    if node["type"] == "mention" && node["attrs"].is_object() {
        let attrs = &mut node["attrs"];
        let id = text(&attrs["id"]);
        let name = attrs["text"].as_str().filter(|name| !name.trim().is_empty()).unwrap_or(id);
        attrs["text"] = json!(if id == us { mention::US.into() } else { mention::of_other(name) });
    }
    for child in node.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten() {
        spell_mentions(child, us);
    }
}

/// The words of each paragraph, heading and code block, with no markup.
pub(crate) fn passages(node: &Value) -> Vec<String> {
    match shiftwork_core::json::list(&node["content"]) {
        content if content.iter().any(inline::is_inline) => vec![inline::plain(node, 0)],
        content => content.iter().flat_map(passages).collect(),
    }
}

fn document(blocks: Vec<Value>) -> Value {
    json!({"version": 1, "type": "doc", "content": blocks})
}
