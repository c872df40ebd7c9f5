//! The site's own conversions between the storage format and ADF.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)<!\[CDATA\[(.*?)\]\]>|<(/?)([\w:-]+)([^>]*?)(/?)>|([^<]+|<)").unwrap());

const NODES: [(&str, &str); 15] = [
    ("p", "paragraph"),
    ("ul", "bulletList"),
    ("ol", "orderedList"),
    ("li", "listItem"),
    ("blockquote", "blockquote"),
    ("pre", "codeBlock"),
    ("hr", "rule"),
    ("br", "hardBreak"),
    ("table", "table"),
    ("tr", "tableRow"),
    ("th", "tableHeader"),
    ("td", "tableCell"),
    ("ac:image", "mediaSingle"),
    ("ac:layout-section", "layoutSection"),
    ("ac:layout-cell", "layoutColumn"),
];
const MARKS: [(&str, &str); 6] = [
    ("strong", "strong"),
    ("em", "em"),
    ("s", "strike"),
    ("code", "code"),
    ("a", "link"),
    ("ac:inline-comment-marker", "annotation"),
];
const ENTITIES: [(&str, &str); 4] = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;")];

pub(super) fn escape(text: &str) -> String {
    ENTITIES.iter().fold(text.into(), |text, (plain, entity)| text.replace(plain, entity))
}

fn unescape(text: &str) -> String {
    ENTITIES.iter().rfold(text.into(), |text, (plain, entity)| text.replace(entity, plain))
}

/// What the editor makes of a person's lines.
pub(super) fn typed(text: &str) -> String {
    let line = |line: &str| match line.split_once(' ').filter(|(marks, _)| matches!(*marks, "#" | "##" | "###")) {
        Some((marks, title)) => format!("<h{0}>{1}</h{0}>", marks.len(), escape(title)),
        None if line.starts_with('<') => line.into(),
        None => format!("<p>{}</p>", escape(line)),
    };
    text.lines().filter(|line| !line.is_empty()).map(line).collect()
}

/// The document in a request's `body`, if it is in ADF.
pub(super) fn sent_adf(request: &Value) -> Option<Value> {
    let body = Some(&request["body"]).filter(|body| body["representation"] == "atlas_doc_format")?;
    serde_json::from_str(body["value"].as_str()?).ok()
}

fn content(node: &Value) -> impl Iterator<Item = &Value> {
    node["content"].as_array().into_iter().flatten()
}

/// A line for each block.
pub(super) fn words(node: &Value) -> String {
    let inner = || content(node).map(words).collect::<String>() + "\n";
    node["text"].as_str().map_or_else(inner, String::from)
}

pub(super) fn storage(node: &Value) -> String {
    let inner: String = content(node).map(storage).collect();
    if let Some(text) = node["text"].as_str() {
        return node["marks"].as_array().into_iter().flatten().fold(escape(text), |text, mark| {
            let (name, _) = MARKS.iter().find(|(_, kind)| mark["type"] == *kind).expect("a known mark");
            let href = mark["attrs"]["href"].as_str().map(|href| format!(r#" href="{}""#, escape(href)));
            format!("<{name}{}>{text}</{name}>", href.unwrap_or_default())
        });
    }
    match NODES.iter().find(|(_, kind)| node["type"] == *kind) {
        Some((name, _)) => format!("<{name}>{inner}</{name}>"),
        None if node["type"] == "heading" => format!("<h{0}>{inner}</h{0}>", node["attrs"]["level"]),
        None => inner,
    }
}

/// `None` if the markup is not well formed.
pub(super) fn adf(storage: &str) -> Option<Value> {
    let mut open = vec![("", "", vec![])];
    for token in TOKEN.captures_iter(storage) {
        let part = |at| token.get(at).map_or("", |it| it.as_str());
        if token.get(3).is_none() {
            let text = part(6);
            let entities = ENTITIES.iter().map(|(_, it)| part(6).matches(it).count()).sum::<usize>();
            if text == "<" || text.matches('&').count() != entities {
                return None;
            }
            open.last_mut()?.2.push(json!({"type": "text", "text": unescape(text) + part(1)}));
            continue;
        } else if part(2).is_empty() {
            open.push((part(3), part(4), vec![]));
        }
        if !part(2).is_empty() || !part(5).is_empty() {
            let (name, attributes, inner) = open.pop().filter(|(name, ..)| *name == part(3))?;
            open.last_mut()?.2.extend(element(name, attributes, inner));
        }
    }
    let [(.., content)]: [_; 1] = open.try_into().ok()?;
    Some(json!({"version": 1, "type": "doc", "content": content}))
}

fn element(name: &str, attributes: &str, mut inner: Vec<Value>) -> Vec<Value> {
    let first = unescape(attributes.split('"').nth(1).unwrap_or_default());
    if let Some((_, kind)) = MARKS.iter().find(|(known, _)| *known == name) {
        let mark = if name == "a" { json!({"type": kind, "attrs": {"href": first}}) } else { json!({"type": kind}) };
        for node in &mut inner {
            node["marks"] = node["marks"].as_array().into_iter().flatten().chain([&mark]).cloned().collect();
        }
        return inner;
    }
    let level = name.strip_prefix('h').and_then(|level| level.parse::<u8>().ok());
    vec![match (name, NODES.iter().find(|(known, _)| *known == name)) {
        (_, Some((_, kind))) => json!({"type": kind, "content": inner}),
        _ if level.is_some() => json!({"type": "heading", "attrs": {"level": level}, "content": inner}),
        ("ri:attachment", _) => json!({"type": "media", "attrs": {"type": "file", "id": first, "collection": ""}}),
        ("ac:structured-macro", _) if first == "code" => json!({"type": "codeBlock", "content": inner}),
        ("ac:structured-macro", _) => json!({"type": "extension", "attrs": {"extensionKey": first}}),
        _ => return inner,
    }]
}
