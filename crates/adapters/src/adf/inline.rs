//! ADF's inline nodes and marks as Markdown.

use std::sync::LazyLock;

use jiff::Timestamp;
use serde_json::Value;
use shiftwork_core::pattern::Regex;

use super::read::{MAX_DEPTH, TOO_DEEP};
use shiftwork_core::json::{list, text};

/// An address that means the same with no markup around it.
pub(super) static BARE_URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\bhttps?://[A-Za-z0-9/:.?=&%#+@_~,;-]*[A-Za-z0-9/]").unwrap());

/// Outermost first. A link has no delimiter of this kind.
const MARKS: [(&str, &str); 4] = [("strong", "**"), ("em", "*"), ("strike", "~~"), ("link", "")];

struct Run {
    text: String,
    code: bool,
    /// For each of [`MARKS`]: whether it is set, with its address if it has one.
    marks: [Option<String>; 4],
}

pub(super) fn is_inline(node: &Value) -> bool {
    let kinds = ["hardBreak", "mention", "emoji", "date", "status", "inlineCard", "mediaInline", "inlineExtension"];
    node["text"].is_string() || kinds.contains(&text(&node["type"]))
}

/// For a block that holds `code`.
pub(crate) fn fence(code: &str) -> String {
    "`".repeat(longest_backtick_run(code).max(2) + 1)
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}

/// Whatever text a node has, wherever it keeps it.
pub(super) fn plain(node: &Value, depth: usize) -> String {
    let attrs = &node["attrs"];
    let said = ["text", "url", "title", "alt", "shortName"].iter().find_map(|name| attrs[name].as_str());
    match (text(&node["type"]), node["text"].as_str().or(said.filter(|said| !said.is_empty()))) {
        _ if depth > MAX_DEPTH || node.is_null() => TOO_DEEP.into(),
        ("hardBreak", _) => "\n".into(),
        // The editor's grey hint, which nobody wrote.
        ("placeholder", _) => String::new(),
        ("media" | "mediaInline", said) => said.map_or("[attachment]".into(), |name| format!("[attachment: {name}]")),
        ("date", _) => {
            let at = text(&attrs["timestamp"]).parse().ok().and_then(|millis| Timestamp::from_millisecond(millis).ok());
            at.map(|at| at.strftime("%F").to_string()).unwrap_or_default()
        }
        ("mention", None) => format!("@{}", text(&attrs["id"])),
        (_, said) => {
            let inner = list(&node["content"]).iter().map(|child| plain(child, depth + 1));
            said.map(String::from).into_iter().chain(inner).collect()
        }
    }
}

pub(super) fn render(nodes: &[Value], depth: usize) -> String {
    let mut runs: Vec<Run> = vec![];
    for node in nodes {
        let mark = |kind: &str| list(&node["marks"]).iter().find(|mark| mark["type"] == kind);
        let mut marks = MARKS.map(|(kind, _)| mark(kind).map(|mark| text(&mark["attrs"]["href"]).to_owned()));
        if text(&node["type"]).ends_with("Card") {
            marks[3] = node["attrs"]["url"].as_str().map(String::from);
        }
        let run = Run { text: plain(node, depth), code: mark("code").is_some(), marks };
        match runs.last_mut().filter(|last| last.code == run.code && last.marks == run.marks) {
            Some(last) => last.text.push_str(&run.text),
            None => runs.push(run),
        }
    }
    wrap(&runs, 0).trim().to_owned()
}

fn wrap(runs: &[Run], level: usize) -> String {
    let Some((_, delimiter)) = MARKS.get(level) else {
        return runs.iter().map(|run| if run.code { code_span(&run.text) } else { escape(&run.text) }).collect();
    };
    let group = |group: &[Run]| {
        let inner = wrap(group, level + 1);
        // Markdown wants no space just inside a delimiter.
        let core = inner.trim();
        let start = inner.len() - inner.trim_start().len();
        let wrapped = match (&group[0].marks[level], *delimiter) {
            (None, _) => return inner,
            _ if core.is_empty() => return inner,
            (Some(href), "") => link(core, href),
            _ => format!("{delimiter}{core}{delimiter}"),
        };
        format!("{}{wrapped}{}", &inner[..start], &inner[start + core.len()..])
    };
    runs.chunk_by(|a, b| a.marks[level] == b.marks[level]).map(group).collect()
}

fn link(label: &str, href: &str) -> String {
    if label == href && BARE_URL.find(href).is_some_and(|url| url.len() == href.len()) {
        return label.into();
    }
    let balanced = label.matches('[').count() == label.matches(']').count();
    let label =
        if balanced || label.contains('`') { label.into() } else { label.replace('[', "\\[").replace(']', "\\]") };
    let href = href.replace('\\', "\\\\").replace('(', "\\(").replace(')', "\\)").replace('<', "\\<");
    format!("[{label}]({})", href.replace(char::is_whitespace, "%20"))
}

fn code_span(code: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(code) + 1);
    let padded = code.starts_with(' ') && code.ends_with(' ') && !code.trim().is_empty();
    let gap = if padded || code.starts_with('`') || code.ends_with('`') { " " } else { "" };
    format!("{ticks}{gap}{}{gap}{ticks}", code.replace('\n', " "))
}

/// Only what Markdown would swallow, since agents and people read the result as it is. The start of a line is left
/// alone: a heading or a list that was pasted into Jira as plain text is meant as one.
pub(super) fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut previous = None::<char>;
    let tildes = text.matches('~').count() > 1;
    for (at, c) in text.char_indices() {
        let rest = &text[at + c.len_utf8()..];
        let next = rest.chars().next();
        let both = |test: fn(char) -> bool| previous.is_some_and(test) && next.is_some_and(test);
        let special = match c {
            '`' => true,
            '\\' => next.is_none_or(|next| next.is_ascii_punctuation() || next == '\n'),
            '*' => !both(|c| c == ' '),
            '_' => !both(char::is_alphanumeric),
            '~' => tildes,
            '<' => next.is_some_and(|next| next.is_ascii_alphabetic() || "/!?".contains(next)),
            '&' => rest.bytes().take(32).find(|byte| !byte.is_ascii_alphanumeric() && *byte != b'#') == Some(b';'),
            '(' | ':' => previous == Some(']'),
            _ => false,
        };
        out.extend(special.then_some('\\'));
        out.push(c);
        previous = Some(c);
    }
    out
}
