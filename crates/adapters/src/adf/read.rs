//! ADF as Markdown. A node that is not known keeps its text.

use serde_json::Value;

use super::inline;
use shiftwork_core::json::{list, text};

/// No reply holds more levels than this, so the limit only guards the stack.
pub(super) const MAX_DEPTH: usize = 64;
pub(super) const TOO_DEEP: &str = "[nested too deeply to read]";

pub fn to_markdown(document: &Value) -> String {
    match document {
        Value::Null => String::new(),
        Value::String(plain) => plain.clone(),
        _ => block(document, 0),
    }
}

fn block(node: &Value, depth: usize) -> String {
    if depth > MAX_DEPTH || node.is_null() || node.get("content").is_some_and(Value::is_null) {
        return TOO_DEEP.into();
    }
    let content = list(&node["content"]);
    let attrs = &node["attrs"];
    let depth = depth + 1;
    match text(&node["type"]) {
        "paragraph" => inline::render(content, depth),
        "heading" => {
            let level = attrs["level"].as_u64().unwrap_or(1).clamp(1, 6) as usize;
            format!("{} {}", "#".repeat(level), inline::render(content, depth).replace('\n', " "))
        }
        "codeBlock" => {
            let code: String = content.iter().map(|part| inline::plain(part, depth)).collect();
            let fence = inline::fence(&code);
            let language = text(&attrs["language"]).replace(|c: char| c == '`' || c.is_whitespace(), "");
            format!("{fence}{language}\n{code}{}{fence}", if code.is_empty() { "" } else { "\n" })
        }
        "rule" => "---".into(),
        "blockquote" | "panel" => indent(&blocks(content, depth), "> ", "> "),
        "bulletList" | "orderedList" | "taskList" | "decisionList" => items(node, depth),
        "table" => table(content, depth),
        _ if content.is_empty() => inline::render(std::slice::from_ref(node), depth),
        _ => match text(&attrs["title"]) {
            "" => blocks(content, depth),
            title => format!("**{}**\n\n{}", inline::escape(title.trim()), blocks(content, depth)),
        },
    }
}

fn blocks(nodes: &[Value], depth: usize) -> String {
    let parts = nodes.chunk_by(|a, b| inline::is_inline(a) && inline::is_inline(b)).map(|run| match run {
        [node] if !inline::is_inline(node) => block(node, depth),
        _ => inline::render(run, depth),
    });
    parts.filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn indent(text: &str, first: &str, rest: &str) -> String {
    let line = |(at, line): (usize, &str)| match (if at == 0 { first } else { rest }, line) {
        (prefix, "") => prefix.trim_end().to_owned(),
        (prefix, _) => format!("{prefix}{line}"),
    };
    text.split('\n').enumerate().map(line).collect::<Vec<_>>().join("\n")
}

fn items(node: &Value, depth: usize) -> String {
    let first = (node["type"] == "orderedList").then(|| node["attrs"]["order"].as_u64().unwrap_or(1));
    let item = |(item, at): (&Value, u64)| {
        let bullet = first.map_or("- ".into(), |first| format!("{}. ", first.saturating_add(at)));
        let body = block(item, depth);
        let gap = " ".repeat(bullet.len());
        match (text(&item["type"]), text(&item["attrs"]["state"])) {
            // A task list is nested beside its items, not inside one.
            ("taskList", _) => indent(&body, &gap, &gap),
            (_, "TODO") => indent(&format!("[ ] {body}"), &bullet, &gap),
            (_, "DONE") => indent(&format!("[x] {body}"), &bullet, &gap),
            _ => indent(&body, &bullet, &gap),
        }
    };
    list(&node["content"]).iter().zip(0..).map(item).collect::<Vec<_>>().join("\n")
}

/// Markdown's tables need a header, and a cell is one line.
fn table(rows: &[Value], depth: usize) -> String {
    let cell = |cell: &Value| block(cell, depth + 1).replace('|', "\\|").replace("\n\n", "\n").replace('\n', "<br>");
    let mut rows: Vec<Vec<_>> = rows.iter().map(|row| list(&row["content"]).iter().map(cell).collect()).collect();
    let width = rows.iter().map(Vec::len).max().unwrap_or_default();
    if width == 0 {
        return String::new();
    }
    rows[0].resize(width, String::new());
    rows.insert(1, vec!["---".into(); width]);
    rows.iter().map(|row| format!("| {} |", row.join(" | "))).collect::<Vec<_>>().join("\n")
}
