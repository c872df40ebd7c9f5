//! Notion's Markdown and rich text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::state::{Block, Page};

const SPECIAL: &str = r"\*~`$[]<>{}|^";
const KINDS: [(&str, &str); 10] = [
    ("# ", "heading_1"),
    ("## ", "heading_2"),
    ("### ", "heading_3"),
    ("---", "divider"),
    ("- ", "bulleted_list_item"),
    ("1. ", "numbered_list_item"),
    ("> ", "quote"),
    ("<page>", "child_page"),
    // These two are followed by an address, and stand for what a person pastes or uploads.
    ("<bookmark>", "bookmark"),
    ("<upload>", "image"),
];

static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\\(.)|\[([^\]\\]*)\]\([^)]*\)|\*\*|`| \{\w+="[^"]*"\}$"#).unwrap());

/// Each block's depth and line. As in Notion, a blank line means nothing.
pub(super) fn split(text: &str) -> Vec<(usize, String)> {
    let mut blocks = vec![];
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    while let Some(line) = lines.next() {
        let mut block = line.trim_start_matches('\t').to_owned();
        let depth = line.len() - block.len();
        if let Some((_, end)) = [("```", "```"), ("<table ", "</table>")].iter().find(|(it, _)| block.starts_with(it)) {
            for line in lines.by_ref() {
                block.extend(["\n", line.get(depth..).unwrap_or_default()]);
                if line.trim() == *end {
                    break;
                }
            }
        }
        blocks.push((depth, block));
    }
    blocks
}

/// Its type, and its text with no markup.
pub(super) fn kind_and_words(block: &Block) -> (&'static str, String) {
    let typed = KINDS.iter().find_map(|(prefix, kind)| Some((*kind, block.line.strip_prefix(prefix)?)));
    let (kind, rest) = typed.unwrap_or(("paragraph", &block.line));
    (kind, MARKUP.replace_all(rest, "$1$2").into())
}

/// The line for a block as the API takes it.
pub(super) fn line(block: &Value) -> String {
    let typed = KINDS.iter().find(|(_, kind)| block[kind].is_object());
    let (prefix, kind) = typed.copied().unwrap_or(("", "paragraph"));
    let item = |item: &Value| {
        let escape = |c: char| SPECIAL.contains(c).then_some('\\').into_iter().chain([c]);
        let content = item["text"]["content"].as_str().unwrap_or_default();
        let text = match (item["annotations"]["code"] == true, item["annotations"]["bold"] == true) {
            (true, _) => format!("`{content}`"),
            (_, true) => format!("**{}**", String::from_iter(content.chars().flat_map(escape))),
            _ => content.chars().flat_map(escape).collect(),
        };
        item["text"]["link"]["url"]
            .as_str()
            .map_or(text.clone(), |url| format!("[{text}]({url})"))
            .replace('\n', "<br>")
    };
    prefix.to_owned() + &block[kind]["rich_text"].as_array().into_iter().flatten().map(item).collect::<String>()
}

/// `signature` differs between reads, as that of an upload's address does.
pub(super) fn markdown(page: &Page, signature: u64) -> String {
    let line = |block: &Block| {
        let mut line = match kind_and_words(block) {
            ("bookmark", _) => {
                format!(r#"<unknown url="https://www.notion.so/p#{}" alt="bookmark"/>"#, block.id.replace('-', ""))
            }
            ("image", name) => {
                let folder = "https://prod-files-secure.s3.us-west-2.amazonaws.com/space";
                format!("![]({folder}/{}/{name}?X-Amz-Expires=3600&X-Amz-Signature={signature})", block.id)
            }
            ("child_page", title) => format!(r#"<page url="https://www.notion.so/{}">{title}</page>"#, block.id),
            // Brackets that are no link come back escaped.
            _ => match block.line.strip_prefix('[').filter(|rest| !rest.contains("](")) {
                Some(rest) => format!("\\[{}", rest.replacen(']', "\\]", 1)),
                None => block.line.clone(),
            },
        };
        for comment in page.comments.iter().filter(|comment| comment.parent == block.id) {
            let Some(words) = &comment.selection else { continue };
            let address = format!("discussion://{}/{}/{}", page.id, block.id, comment.discussion);
            line = line.replacen(words, &format!(r#"<span discussion-urls="{address}">{words}</span>"#), 1);
        }
        line.lines().map(|line| "\t".repeat(block.depth) + line).collect::<Vec<_>>()
    };
    page.blocks.iter().take(page.cut_after.unwrap_or(usize::MAX)).flat_map(line).collect::<Vec<_>>().join("\n")
}

/// As a request spells it.
pub(super) fn rich(text: &str) -> Value {
    json!([{"text": {"content": text}}])
}

pub(super) fn plain(rich: &Value) -> String {
    rich.as_array().into_iter().flatten().filter_map(|item| item["text"]["content"].as_str()).collect()
}

/// Why Notion would refuse this rich text.
pub(super) fn fault(rich: &Value) -> Option<&'static str> {
    let items = rich.as_array()?;
    let too_long = |item: &Value| item["text"]["content"].as_str().is_some_and(|it| it.encode_utf16().count() > 2000);
    let bad_link = |item: &Value| item["text"]["link"]["url"].as_str().is_some_and(|url| !url.starts_with("http"));
    let too_much = (items.len() > 100 || items.iter().any(too_long)).then_some("rich_text is too long.");
    too_much.or(items.iter().any(bad_link).then_some("Invalid URL for link."))
}
