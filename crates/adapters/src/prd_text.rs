//! What the sources do alike with a PRD's Markdown.

use shiftwork_core::prd::{section, with_section};
use shiftwork_core::{Error, Result};

/// Also where an editor has escaped the marker's brackets or underscores.
pub fn holds(text: &str, marker: &str) -> bool {
    text.replace('\\', "").contains(&marker.replace('\\', ""))
}

/// Refuses to add a section that would not be found again, and so be added once more at every write.
pub fn with_checked_section(name: &str, text: &str, heading: &str, body: &str) -> Result<String> {
    let changed = with_section(text, heading, body);
    section(&changed, heading).map(|_| changed).ok_or_else(|| {
        Error::failed(format!("{name} ends inside a code block or an HTML comment, so no section can follow"))
            .hint("Close that block.")
    })
}
