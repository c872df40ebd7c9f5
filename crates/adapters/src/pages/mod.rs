//! What Notion and Confluence share as sources of PRDs.

mod cache;

use shiftwork_core::item::Comment;
use shiftwork_core::prd::section;
use shiftwork_core::rules::notes::is_ours;
use shiftwork_core::text::one_line;

use crate::adf;
pub(crate) use cache::PageCache;

const MAX_QUOTE_CHARS: usize = 300;

/// The words to look for on the page. A comment sits in one paragraph, so of several it is the longest.
pub(crate) fn selection(anchor: Option<&str>) -> Option<String> {
    let passages = adf::passages(&adf::from_markdown(anchor?));
    let lines = passages.iter().flat_map(|passage| passage.lines()).map(str::trim);
    lines.filter(|line| !line.is_empty()).max_by_key(|line| line.len()).map(String::from)
}

/// Starts a person's inline comment with its passage.
pub(crate) fn quoting(passage: &str, comment: Comment) -> Comment {
    match one_line(passage, MAX_QUOTE_CHARS) {
        passage if passage.is_empty() || is_ours(&comment) => comment,
        passage => Comment { body: format!("> {passage}\n\n{}", comment.body), ..comment },
    }
}

/// Whether `document` has this section already, however its Markdown is spelt.
pub(crate) fn has_section(document: &str, heading: &str, body: &str) -> bool {
    let wanted = adf::from_markdown(&format!("## {heading}\n\n{body}"));
    section(document, heading).is_some_and(|span| adf::from_markdown(&document[span]) == wanted)
}
