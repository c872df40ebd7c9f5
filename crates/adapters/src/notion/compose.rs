//! Markdown, once parsed as ADF, in the shape of Notion's blocks.

use serde_json::Value;

use shiftwork_core::json::{list, text};

const MAX_LINK_BYTES: usize = 2000;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Span {
    pub text: String,
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub code: bool,
    pub link: Option<String>,
}

pub(super) enum Kind {
    Paragraph,
    Heading(usize),
    Bullet,
    Numbered(u64),
    Quote,
    Rule,
    /// With its language.
    Code(String),
    /// Rows of cells.
    Table(Vec<Vec<Vec<Span>>>),
}

/// A block that is yet to be written.
pub(super) struct Draft {
    pub kind: Kind,
    pub spans: Vec<Span>,
    pub children: Vec<Draft>,
}

impl Span {
    pub fn plain(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Kind {
    pub fn prefix(&self) -> String {
        match self {
            Self::Bullet => "- ".into(),
            Self::Numbered(number) => format!("{number}. "),
            Self::Quote => "> ".into(),
            Self::Rule => "---".into(),
            _ => String::new(),
        }
    }
}

impl Draft {
    /// Its own text, for a place that has no headings, code blocks or tables.
    pub fn words(&self) -> Vec<Span> {
        let spans = self.spans.iter().cloned();
        match &self.kind {
            Kind::Heading(_) => spans.map(|span| Span { bold: true, ..span }).collect(),
            Kind::Code(_) => spans.map(|span| Span { code: true, ..span }).collect(),
            Kind::Table(rows) => {
                rows.iter().map(|row| row.join(&Span::plain(" | "))).collect::<Vec<_>>().join(&Span::plain("\n"))
            }
            _ => spans.collect(),
        }
    }
}

pub(super) fn blocks(parent: &Value) -> Vec<Draft> {
    list(&parent["content"]).iter().flat_map(block).collect()
}

fn block(node: &Value) -> Vec<Draft> {
    let content = list(&node["content"]);
    let attrs = &node["attrs"];
    let leaf = |kind| vec![Draft { kind, spans: spans(node), children: vec![] }];
    match text(&node["type"]) {
        "heading" => leaf(Kind::Heading(attrs["level"].as_u64().unwrap_or(1).min(3) as usize)),
        "codeBlock" => leaf(Kind::Code(text(&attrs["language"]).into())),
        "rule" => leaf(Kind::Rule),
        "blockquote" => vec![container(Kind::Quote, node)],
        "bulletList" => content.iter().map(|item| container(Kind::Bullet, item)).collect(),
        "orderedList" => {
            let numbered = content.iter().zip(attrs["order"].as_u64().unwrap_or(1)..);
            numbered.map(|(item, number)| container(Kind::Numbered(number), item)).collect()
        }
        "table" => {
            let cells = |row: &Value| list(&row["content"]).iter().map(|cell| spans(&cell["content"][0])).collect();
            vec![Draft { kind: Kind::Table(content.iter().map(cells).collect()), spans: vec![], children: vec![] }]
        }
        _ => leaf(Kind::Paragraph),
    }
}

/// In Notion the first paragraph of an item or a quotation is the block's own text.
fn container(kind: Kind, node: &Value) -> Draft {
    let mut children = blocks(node);
    let leads = children.first().is_some_and(|first| matches!(first.kind, Kind::Paragraph));
    Draft { kind, spans: if leads { children.remove(0).spans } else { vec![] }, children }
}

fn spans(node: &Value) -> Vec<Span> {
    let span = |node: &Value| {
        let mark = |kind: &str| list(&node["marks"]).iter().find(|mark| mark["type"] == kind);
        let words = node["text"].as_str().unwrap_or("\n");
        let link = mark("link").map(|it| text(&it["attrs"]["href"]));
        // Notion refuses the whole request over a link that is not a web address, such as a task file's path.
        let is_web = |link: &&str| {
            link.len() <= MAX_LINK_BYTES
                && url::Url::parse(link).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        };
        Span {
            text: match link {
                Some(link) if !is_web(&link) && link != words => format!("{words} ({link})"),
                _ => words.into(),
            },
            bold: mark("strong").is_some(),
            italic: mark("em").is_some(),
            struck: mark("strike").is_some(),
            code: mark("code").is_some(),
            link: link.filter(is_web).map(String::from),
        }
    };
    list(&node["content"]).iter().map(span).collect()
}
