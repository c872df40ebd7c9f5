//! Text on its way to GitLab and back.
//!
//! GitLab runs a line such as `/merge` in any comment or description, as its sender. It also takes `#3` for an issue,
//! where Shiftwork means a pull request. Each change for those reasons has a mark, so that it can be undone exactly.

use std::sync::LazyLock;

use shiftwork_core::pattern::{Captures, Regex};
use shiftwork_core::text::shorten_middle;

/// GitLab takes a million characters, and the guards need room.
pub const MAX_TEXT_BYTES: usize = 400_000;
pub const MAX_NAME_CHARS: usize = 255;
/// A zero-width space.
const GUARD: char = '\u{200B}';

/// In code blocks too, because versions of GitLab disagree on where one ends.
static QUICK_ACTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^([ \t]*)(/\w+(?:[^\S\n]|$))").unwrap());
static PULLS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[Pp]ull requests? #\d+(?:, #\d+)*").unwrap());

/// What to send for `text`. GitLab drops every carriage return before it looks for quick actions.
pub fn outgoing(text: &str) -> String {
    let text = shorten_middle(&text.replace('\r', ""), MAX_TEXT_BYTES);
    let text = PULLS.replace_all(&text, |found: &Captures<'_>| found[0].replace('#', &format!("{GUARD}!")));
    QUICK_ACTION.replace_all(&text, format!("${{1}}{GUARD}${{2}}")).into_owned()
}

/// The text as it was before [`outgoing`].
pub fn incoming(text: &str) -> String {
    text.replace(&format!("{GUARD}/"), "/").replace(&format!("{GUARD}!"), "#")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_of_ours_is_a_quick_action() {
        for text in ["/merge", "Done.\n/approve\n/MERGE \nBye", "Done.\n\r/mer\rge\r\n", "  /label ~a", "```\n/close"] {
            let sent = outgoing(text);
            assert!(sent.lines().all(|line| !line.trim_start().starts_with('/')), "{sent:?}");
            assert_eq!(incoming(&sent), text.replace('\r', ""));
        }
    }

    #[test]
    fn a_pull_request_is_linked_as_a_merge_request_and_an_issue_as_an_issue() {
        let text = "Refs #1. It is merged after pull requests #2, #3.";
        assert_eq!(outgoing(text).replace(GUARD, ""), "Refs #1. It is merged after pull requests !2, !3.");
        assert_eq!(incoming(&outgoing(text)), text);
    }

    #[test]
    fn a_path_is_sent_as_it_is() {
        let text = "/usr/bin/env\nsee /merge\n// a comment";
        assert_eq!(outgoing(text), text);
    }
}
