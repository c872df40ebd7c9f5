//! Keeping other people's text inert and within bounds.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use sha2::{Digest, Sha256};

use crate::pattern::Regex;
use crate::{Error, Result};

static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\p{Cc}\u{202A}-\u{202E}\u{2066}-\u{2069}--\n\t]",
    )
    .unwrap()
});

/// The words with which a pull request says that it finishes an item. GitLab knows the most.
pub(crate) const CLOSING_WORDS: &str =
    r"(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?):?(?:\s+issues?)?";
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    let issue = r"[\w./-]*#\d+|g[hl]-\d+|\[(?:issue|work_item):|https?://";
    // A key of Jira or Linear counts at the end of a line or in a list, so that "Fix UTF-8 paths" stays as it is.
    let key = r"(?-i:[A-Z][A-Z0-9_]+)-\d+";
    let keyed = format!(r"{key}(?:\.?[ \r]*$|[ ,]+(?:and +)?(?:{issue}|{key}))");
    Regex::new(&format!(r"(?im)\b{CLOSING_WORDS}(\s+(?:{issue}|{keyed}))")).unwrap()
});

/// Drops terminal escapes and control characters, bar newline and tab.
pub fn printable(text: &str) -> Cow<'_, str> {
    if is_plain(text) { text.into() } else { ESCAPES.replace_all(text, "") }
}

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

pub fn one_line(text: &str, max_chars: usize) -> String {
    if text.len() <= max_chars && is_plain(text) && !text.contains("  ") {
        return text.trim().to_owned();
    }
    let line = printable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(max_chars) {
        Some(_) => line.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect(),
        None => line,
    }
}

/// At most `max_bytes` from the start, saying so if anything was left out.
pub fn shorten(text: &str, max_bytes: usize) -> String {
    const NOTICE: &str = "\n[shortened]";
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}{NOTICE}", &text[..text.floor_char_boundary(max_bytes.saturating_sub(NOTICE.len()))])
}

/// At most `max_bytes`, with the cut before the last line, which may hold a marker.
pub fn shorten_middle(text: &str, max_bytes: usize) -> String {
    match text.trim_end().rsplit_once('\n') {
        Some((body, last)) if text.len() > max_bytes && last.len() < max_bytes / 2 => {
            format!("{}\n\n{last}", shorten(body, max_bytes - last.len() - 2))
        }
        _ => shorten(text, max_bytes),
    }
}

/// About `max_bytes` from the end, saying so if anything was left out.
pub fn tail(text: &str, max_bytes: usize) -> String {
    match text.ceil_char_boundary(text.len().saturating_sub(max_bytes)) {
        0 => text.to_owned(),
        start => format!("[earlier output left out]\n{}", &text[start..]),
    }
}

/// A forge would close the item on any merge. Shiftwork closes it itself, at the right one.
pub fn without_closing_keywords(text: &str) -> String {
    CLOSING.replace_all(text, "Refs$1").into_owned()
}

/// As in `.gitignore`: a folder stands for all that is in it, and a bare name matches at any depth. `key` is the setting.
pub fn glob_set(key: &str, patterns: &[String]) -> Result<GlobSet> {
    let bad = |error: globset::Error| Error::misconfigured(format!("{key}: {error}"));
    let mut set = GlobSet::builder();
    for pattern in patterns {
        if pattern.trim().starts_with('!') {
            return Err(Error::misconfigured(format!("{key}: `{pattern}` is a negation")));
        }
        let pattern = pattern.trim().trim_end_matches('/');
        let depth = if pattern.contains('/') { "" } else { "**/" };
        let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
        for glob in [format!("{depth}{pattern}"), format!("{depth}{pattern}/**")] {
            set.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(bad)?);
        }
    }
    set.build().map_err(bad)
}

/// For hints that can be pasted.
pub fn shell_word(text: &str) -> String {
    // Most are ids, and a long queue has thousands.
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return text.to_owned();
    }
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), Cow::into_owned)
}

/// Whether `word` is one of the words of `list`, which white space divides.
pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

pub fn fingerprint<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part.as_ref());
        hasher.update([0]);
    }
    hasher.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// In its largest unit, rounded down.
pub fn roughly(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.into_iter().map(|known| (strsim::normalized_damerau_levenshtein(&word, known), known));
    scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_escapes_do_not_survive() {
        assert_eq!(printable("a\x1b[31mb\x1b]0;title\x07c\r\u{9b}\u{202e}\n\td"), "abc\n\td");
        assert_eq!(one_line("a\n  bcdé f", 6), "a bcd…");
    }

    #[test]
    fn closing_keywords_become_references() {
        let text = "Closes #12, fixed: acme/web#3, resolves https://h/a/b/issues/4. Fixes the parser; prefix #5";
        let expected = "Refs #12, Refs acme/web#3, Refs https://h/a/b/issues/4. Fixes the parser; prefix #5";
        assert_eq!(without_closing_keywords(text), expected);
        for rest in ["https://errors.example/x and #12", "ENG-12, #3", "ENG-12 and ENG-13 too", "ENG-12.\nMore"] {
            assert_eq!(without_closing_keywords(&format!("Fixes {rest}")), format!("Refs {rest}"));
        }
        assert_eq!(without_closing_keywords("Fix UTF-8 and BOM handling"), "Fix UTF-8 and BOM handling");
    }

    #[test]
    fn cut_text_says_so_and_splits_no_character() {
        assert_eq!(shorten(&"é".repeat(20), 17), "éé\n[shortened]");
        assert_eq!(tail("ééé", 3), "[earlier output left out]\né");
    }

    #[test]
    fn a_cut_keeps_a_last_line_that_is_short() {
        assert_eq!(shorten_middle("a\nend", 5), "a\nend");
        assert_eq!(shorten_middle(&format!("{}\nend", "a".repeat(20)), 20), "aaa\n[shortened]\n\nend");
        assert_eq!(shorten_middle(&format!("{}\n0123456789", "a".repeat(20)), 20), "aaaaaaaa\n[shortened]");
    }

    #[test]
    fn plain_text_is_put_on_one_line_too() {
        assert_eq!([one_line("a  b", 9), one_line("abcd", 3), plural(2, "run")], ["a b", "ab…", "2 runs"]);
    }
}
