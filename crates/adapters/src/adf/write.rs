//! Markdown as ADF blocks, using only the plain nodes that Jira takes everywhere.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use serde_json::{Value, json};

use super::inline::BARE_URL;
use super::read::to_markdown;

/// Elements nested deeper keep their text and lose their structure.
const MAX_DEPTH: usize = 24;

pub(super) fn blocks(markdown: &str) -> Vec<Value> {
    let parser = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    as_blocks(children(&mut pulldown_cmark::TextMergeStream::new(parser), &[], 0))
}

fn node(kind: &str, content: Vec<Value>) -> Value {
    json!({"type": kind, "content": content})
}

fn with(mut node: Value, attrs: Value) -> Value {
    node["attrs"] = attrs;
    node
}

fn link(href: &str) -> Value {
    json!({"type": "link", "attrs": {"href": href}})
}

/// ADF has no empty text, and no line end inside it.
fn words(text: &str, marks: &[Value], out: &mut Vec<Value>) {
    for (at, line) in text.split('\n').enumerate() {
        out.extend((at > 0).then(|| json!({"type": "hardBreak"})));
        match (line, marks) {
            ("", _) => {}
            (_, []) => out.push(json!({"type": "text", "text": line})),
            _ => out.push(json!({"type": "text", "text": line, "marks": marks})),
        }
    }
}

/// A mark may occur once.
fn marked(marks: &[Value], mark: Value) -> Vec<Value> {
    marks.iter().filter(|known| known["type"] != mark["type"]).cloned().chain([mark.clone()]).collect()
}

/// Jira shows an address as a link only if it is marked as one.
fn prose(text: &str, marks: &[Value], out: &mut Vec<Value>) {
    if marks.iter().any(|mark| mark["type"] == "link") {
        return words(text, marks, out);
    }
    let mut done = 0;
    for url in BARE_URL.find_iter(text) {
        words(&text[done..url.start()], marks, out);
        words(url.as_str(), &marked(marks, link(url.as_str())), out);
        done = url.end();
    }
    words(&text[done..], marks, out);
}

/// The nodes up to the end of the open element.
fn children<'a>(events: &mut impl Iterator<Item = Event<'a>>, marks: &[Value], depth: usize) -> Vec<Value> {
    let mut out = vec![];
    let mut flattened = 0;
    while let Some(event) = events.next() {
        match event {
            Event::Start(_) if depth >= MAX_DEPTH => flattened += 1,
            Event::Start(tag) => element(tag, events, marks, depth + 1, &mut out),
            Event::End(_) if flattened == 0 => break,
            Event::End(_) => {
                flattened -= 1;
                if out.last().is_some_and(|last| last["text"] != " ") {
                    words(" ", &[], &mut out);
                }
            }
            Event::Text(text) => prose(&text, marks, &mut out),
            Event::Html(text) | Event::InlineHtml(text) => words(&text, marks, &mut out),
            Event::Code(text) => {
                // Code combines with a link and nothing else.
                let links: Vec<_> = marks.iter().filter(|mark| mark["type"] == "link").cloned().collect();
                words(&text, &marked(&links, json!({"type": "code"})), &mut out);
            }
            Event::SoftBreak | Event::HardBreak => words("\n", marks, &mut out),
            Event::Rule => out.push(json!({"type": "rule"})),
            _ => {}
        }
    }
    out
}

fn element<'a>(
    tag: Tag<'a>,
    events: &mut impl Iterator<Item = Event<'a>>,
    marks: &[Value],
    depth: usize,
    out: &mut Vec<Value>,
) {
    let mark = match &tag {
        Tag::Emphasis => Some(json!({"type": "em"})),
        Tag::Strong => Some(json!({"type": "strong"})),
        Tag::Strikethrough => Some(json!({"type": "strike"})),
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if !dest_url.is_empty() => Some(link(dest_url)),
        _ => None,
    };
    let marks = mark.map_or_else(|| marks.to_vec(), |mark| marked(marks, mark));
    // A list or a table and its parts count as one level, so that the limit never falls between them.
    let has_parts = matches!(tag, Tag::List(_) | Tag::Table(_) | Tag::TableHead | Tag::TableRow);
    let mut content = children(events, &marks, depth - usize::from(has_parts));
    match tag {
        Tag::Paragraph | Tag::HtmlBlock => {
            content.pop_if(|last| last["type"] == "hardBreak");
            out.push(node("paragraph", content));
        }
        Tag::Heading { level, .. } => out.push(with(node("heading", content), json!({"level": level as u8}))),
        Tag::CodeBlock(kind) => {
            let code: String = content.iter().map(|part| part["text"].as_str().unwrap_or("\n")).collect();
            let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
            out.push(code_block(code.strip_suffix('\n').unwrap_or(&code), info.split_whitespace().next()));
        }
        Tag::BlockQuote(_) => out.push(node("blockquote", nested(content))),
        Tag::Item => out.push(node("listItem", nested(content))),
        Tag::List(Some(order)) => out.push(with(node("orderedList", content), json!({"order": order}))),
        Tag::List(None) => out.push(node("bulletList", content)),
        Tag::Table(_) => out.push(node("table", content)),
        Tag::TableHead => {
            content.iter_mut().for_each(|cell| cell["type"] = "tableHeader".into());
            out.push(node("tableRow", content));
        }
        Tag::TableRow => out.push(node("tableRow", content)),
        Tag::TableCell => out.push(node("tableCell", vec![node("paragraph", content)])),
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if content.is_empty() => words(&dest_url, &marks, out),
        _ => out.extend(content),
    }
}

fn code_block(code: &str, language: Option<&str>) -> Value {
    let block = node("codeBlock", Vec::from_iter((!code.is_empty()).then(|| json!({"type": "text", "text": code}))));
    language.into_iter().fold(block, |block, language| with(block, json!({"language": language})))
}

/// Puts each run of inline nodes in a paragraph.
fn as_blocks(nodes: Vec<Value>) -> Vec<Value> {
    let mut blocks = vec![];
    let mut run = vec![];
    for next in nodes {
        if next["type"] == "text" || next["type"] == "hardBreak" {
            run.push(next);
        } else {
            blocks.extend((!run.is_empty()).then(|| node("paragraph", std::mem::take(&mut run))));
            blocks.push(next);
        }
    }
    blocks.extend((!run.is_empty()).then(|| node("paragraph", run)));
    blocks
}

/// A quote or a list item holds only paragraphs, lists and code, and at least one of them.
fn nested(nodes: Vec<Value>) -> Vec<Value> {
    let mut blocks = vec![];
    for mut block in as_blocks(nodes) {
        let kind = block["type"].as_str().unwrap_or_default().to_owned();
        let mut content = || block["content"].as_array_mut().map(std::mem::take).unwrap_or_default();
        match kind.as_str() {
            "blockquote" => blocks.extend(content()),
            "heading" => {
                let mut words = content();
                for word in words.iter_mut().filter(|word| word["type"] == "text" && word["marks"].is_null()) {
                    word["marks"] = json!([{"type": "strong"}]);
                }
                blocks.push(node("paragraph", words));
            }
            "table" => blocks.push(code_block(&to_markdown(&block), None)),
            "rule" => blocks.push(node("paragraph", vec![json!({"type": "text", "text": "———"})])),
            _ => blocks.push(block),
        }
    }
    if blocks.is_empty() { vec![node("paragraph", vec![])] } else { blocks }
}
