//! A merge request is a draft while its title starts with a prefix.

use std::sync::LazyLock;

use shiftwork_core::pattern::Regex;
use shiftwork_core::text::one_line;

use crate::gitlab::text::MAX_NAME_CHARS;

static PREFIXES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^(?:\s*(?:\[draft\]|\(draft\)|draft:))+\s*").unwrap());

pub fn plain_title(title: &str) -> &str {
    &title[PREFIXES.find(title).map_or(0, |found| found.end())..]
}

/// A prefix in `title` itself is dropped, since it would make a draft of a merge request that is ready.
pub fn full_title(title: &str, draft: bool) -> String {
    let plain = Some(plain_title(title)).filter(|plain| !plain.trim().is_empty()).unwrap_or("Untitled");
    one_line(&format!("{}{plain}", if draft { "Draft: " } else { "" }), MAX_NAME_CHARS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_does_not_decide_whether_it_is_a_draft() {
        assert_eq!(full_title("draft: [Draft] Fix it", false), "Fix it");
        assert_eq!(full_title("(Draft) Fix it", true), "Draft: Fix it");
        assert_eq!(full_title("Draft:", false), "Untitled");
        assert_eq!(full_title("Drafts are saved", false), "Drafts are saved");
    }
}
