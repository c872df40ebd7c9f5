//! Confluence's storage format, which is XHTML with elements of its own: finding a section, and writing one.

use std::ops::Range;
use std::sync::LazyLock;

use serde_json::Value;
use shiftwork_core::pattern::Regex;
use shiftwork_core::role::same_name;
use shiftwork_core::text::printable;

use shiftwork_core::json::{list, text};

/// Code and comments come first, so that no tag is seen inside them.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?s)<!\[CDATA\[(?<code>.*?)\]\]>|<!--.*?-->|<(?<close>/)?(?<name>[\w:-]+)(?:"[^"]*"|'[^']*'|[^>"'])*>"#,
    )
    .unwrap()
});
/// What Shiftwork writes. Anything else in its section, such as a macro or an image, is a person's and stays.
const WRITTEN: [&str; 19] = [
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "p",
    "ul",
    "ol",
    "li",
    "blockquote",
    "pre",
    "hr",
    "br",
    "a",
    "strong",
    "em",
    "s",
    "code",
    "ac:inline-comment-marker",
];

struct Element<'a> {
    name: &'a str,
    span: Range<usize>,
    depth: usize,
    in_table: bool,
}

/// In the order in which they open.
fn elements(markup: &str) -> Vec<Element<'_>> {
    let mut all = Vec::<Element>::new();
    let mut open = Vec::<usize>::new();
    for token in TOKEN.captures_iter(markup) {
        let whole = token.get_match();
        let Some(name) = token.name("name") else { continue };
        if token.name("close").is_some() {
            open.pop().into_iter().for_each(|at| all[at].span.end = whole.end());
            continue;
        }
        let in_table = open.last().is_some_and(|at| all[*at].in_table || all[*at].name == "table");
        all.push(Element { name: name.as_str(), span: whole.range(), depth: open.len(), in_table });
        open.extend((!whole.as_str().ends_with("/>")).then_some(all.len() - 1));
    }
    all
}

/// The text alone, with no white space.
pub(super) fn words(markup: &str) -> String {
    TOKEN.replace_all(markup, "$code").replace("&nbsp;", "").split_whitespace().collect()
}

/// `markup` with `section`, which starts with its heading, in place of the old one or else at the end.
pub(super) fn with_section(markup: &str, heading: &str, section: &str) -> String {
    let all = elements(markup);
    let wanted = words(&escape(heading));
    let is_title =
        |it: &Element| it.name == "h2" && !it.in_table && same_name(&words(&markup[it.span.clone()]), &wanted);
    let Some(at) = all.iter().position(is_title) else {
        return match markup.trim_end().strip_suffix("</ac:layout>") {
            // A page with columns has nothing outside them.
            Some(start) => {
                let cell = format!("<ac:layout-cell>{section}</ac:layout-cell>");
                format!(r#"{start}<ac:layout-section ac:type="fixed-width">{cell}</ac:layout-section></ac:layout>"#)
            }
            None => format!("{markup}{section}"),
        };
    };
    let title = &all[at];
    let rest = &all[at + 1..];
    let mut out = format!("{}{section}", &markup[..title.span.start]);
    let mut done = title.span.end;
    // Each is an element beside the heading, and then what is inside it.
    let beside = rest.chunk_by(|_, next| next.depth > title.depth).skip_while(|family| family[0].depth > title.depth);
    for family in beside.take_while(|family| family[0].depth == title.depth) {
        if family.iter().any(|it| matches!(it.name, "h1" | "h2") && !it.in_table) {
            break;
        } else if family.iter().all(|it| WRITTEN.contains(&it.name)) {
            out.push_str(&markup[done..family[0].span.start]);
            done = family[0].span.end;
        }
    }
    out + &markup[done..]
}

fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// An ADF node, as [`crate::adf::from_markdown`] makes them.
pub(super) fn markup(node: &Value) -> String {
    let inner = || list(&node["content"]).iter().map(markup).collect::<String>();
    let name = match text(&node["type"]) {
        "text" => return list(&node["marks"]).iter().fold(escape(text(&node["text"])), mark),
        "hardBreak" => return "<br />".into(),
        "rule" => return "<hr />".into(),
        "heading" => &format!("h{}", node["attrs"]["level"]),
        "paragraph" => "p",
        "bulletList" => "ul",
        "orderedList" => "ol",
        "listItem" => "li",
        "blockquote" => "blockquote",
        "codeBlock" => "pre",
        _ => return inner(),
    };
    format!("<{name}>{}</{name}>", inner())
}

fn mark(inner: String, mark: &Value) -> String {
    let name = match text(&mark["type"]) {
        "link" => return format!(r#"<a href="{}">{inner}</a>"#, escape(text(&mark["attrs"]["href"]))),
        "strike" => "s",
        name => name,
    };
    format!("<{name}>{inner}</{name}>")
}
