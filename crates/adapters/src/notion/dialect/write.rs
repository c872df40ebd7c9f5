//! Blocks in Notion's dialect.

use crate::adf;
use crate::notion::compose::{Draft, Kind, Span};

const SPECIAL: &str = r"\*~`$[]<>{}|^";

pub(in crate::notion) fn write(blocks: &[Draft]) -> String {
    let mut lines = vec![];
    blocks.iter().for_each(|block| add(block, "", &mut lines));
    lines.join("\n")
}

fn add(block: &Draft, indent: &str, lines: &mut Vec<String>) {
    let mut line = |text: &str| lines.push(format!("{indent}{text}"));
    let words = inline(&block.spans);
    match &block.kind {
        Kind::Code(language) => {
            let code: String = block.spans.iter().map(|span| span.text.as_str()).collect();
            let fence = adf::fence(&code);
            line(&format!("{fence}{language}"));
            code.lines().for_each(&mut line);
            line(&fence);
        }
        Kind::Table(rows) => {
            line(r#"<table header-row="true">"#);
            for row in rows {
                line("<tr>");
                row.iter().for_each(|cell| line(&format!("<td>{}</td>", inline(cell))));
                line("</tr>");
            }
            line("</table>");
        }
        Kind::Heading(level) => line(&format!("{} {words}", "#".repeat(*level))),
        kind => line(&format!("{}{words}", kind.prefix())),
    }
    block.children.iter().for_each(|child| add(child, &format!("{indent}\t"), lines));
}

fn inline(spans: &[Span]) -> String {
    let span = |span: &Span| {
        let core = span.text.trim();
        let escape = |c: char| SPECIAL.contains(c).then_some('\\').into_iter().chain([c]);
        let mut text = match span.code && !core.contains('`') {
            _ if core.is_empty() => return span.text.replace('\n', "<br>"),
            true => format!("`{core}`"),
            false => core.chars().flat_map(escape).collect(),
        };
        for (_, mark) in [(span.bold, "**"), (span.italic, "*"), (span.struck, "~~")].iter().filter(|(on, _)| *on) {
            text = format!("{mark}{text}{mark}");
        }
        if let Some(link) = &span.link {
            text = format!("[{text}]({})", link.replace('(', "%28").replace(')', "%29"));
        }
        span.text.replacen(core, &text, 1).replace('\n', "<br>")
    };
    spans.iter().map(span).collect()
}
