//! The text below a task's frontmatter, whose sections Backlog.md fences with hidden lines.

use crate::files::layout::lines;

const DESCRIPTION: &str = "## Description";
/// Backlog.md drops frontmatter keys that it does not know when it saves a task, and keeps the text.
const KEY_OPENING: &str = "<!-- shiftwork-key: ";

fn key_in(line: &str) -> Option<&str> {
    line.strip_prefix(KEY_OPENING)?.trim_end().strip_suffix(" -->")
}

fn is_hidden(line: &str) -> bool {
    line.starts_with("<!-- ")
        && (key_in(line).is_some() || [":BEGIN -->", ":END -->"].iter().any(|end| line.trim_end().ends_with(end)))
}

pub fn key(text: &str) -> Option<String> {
    text.contains(KEY_OPENING).then(|| lines(text).find_map(|line| key_in(line.text)))?.map(String::from)
}

/// What a reader sees, less a first heading that says only that a description follows.
pub fn visible(body: &str) -> String {
    let mut text = String::with_capacity(body.len());
    for line in lines(body).map(|line| line.text).filter(|line| !is_hidden(line)) {
        if !(text.is_empty() && matches!(line.trim(), "" | DESCRIPTION)) {
            text.extend([line, "\n"]);
        }
    }
    text.truncate(text.trim_end().len());
    text
}

/// A space keeps a line of `text` from being taken for a fence.
fn section(heading: &str, name: &str, text: &str) -> String {
    let inert = |line: &str| format!("{}{line}\n", if is_hidden(line) { " " } else { "" });
    let text: String = lines(text.trim_end()).map(|line| inert(line.text)).collect();
    format!("{heading}\n\n<!-- SECTION:{name}:BEGIN -->\n{text}<!-- SECTION:{name}:END -->\n")
}

pub fn new(description: &str, key: Option<&str>) -> String {
    let description = (!description.trim().is_empty()).then(|| section(DESCRIPTION, "DESCRIPTION", description));
    let key = key.map(|key| format!("{KEY_OPENING}{key} -->\n"));
    description.into_iter().chain(key).map(|part| format!("\n{part}")).collect()
}

/// A summary that a person or an agent wrote is left as it is.
pub fn with_summary(mut file: String, summary: &str) -> String {
    const HEADING: &str = "## Final Summary";
    if summary.is_empty() || lines(&file).any(|line| line.text.trim_end().eq_ignore_ascii_case(HEADING)) {
        return file;
    }
    let newline = lines(&file).next().map_or("\n", |line| line.ending).to_owned();
    while !file.ends_with(&newline.repeat(2)) {
        file += &newline;
    }
    file + &section(HEADING, "FINAL_SUMMARY", summary).replace('\n', &newline)
}
