//! Rust keeps tests in the files of its code, so they are cut out and put in by item.

use std::ops::Range;
use std::sync::LazyLock;

use super::source::{Language, Source};
use crate::pattern::Regex;

static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"#\s*\[").unwrap());
static FOR_TESTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"#\s*\[\s*cfg\s*\(\s*(?:all\s*\((?:[^()]*,)?\s*)?test\b").unwrap());
static IS_TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"#\s*\[\s*(?:\w+::)*(?:test|rstest|test_case|quickcheck|proptest|wasm_bindgen_test)\b").unwrap()
});
static MODULE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?:pub(?:\([^)]*\))?\s+)?mod\s+(\w+)\s*;").unwrap());

/// A test, or something else that is compiled only for tests, with its attributes.
pub(super) struct Item {
    pub range: Range<usize>,
    pub is_test: bool,
    /// Where its attributes end.
    pub head: usize,
}

/// In the order of their starts, so one that holds others comes before them.
pub(super) fn items(source: &Source<'_>) -> Vec<Item> {
    let skeleton = &source.skeleton;
    let mut items = vec![];
    let mut at = 0;
    while let Some(first) = ATTRIBUTE.get().find_at(skeleton, at) {
        let mut next = Some(first);
        while let Some(attribute) = next {
            at = source.after_bracket(attribute.end() - 1);
            next = ATTRIBUTE.get().find_at(skeleton, at).filter(|found| skeleton[at..found.start()].trim().is_empty());
        }
        let attributes = &skeleton[first.start()..at];
        let is_test = IS_TEST.is_match(attributes);
        if is_test || FOR_TESTS.is_match(attributes) {
            items.push(Item { range: first.start()..source.end_of_item(at), is_test, head: at });
        }
    }
    items
}

/// The parts of the file that only tests use. They do not overlap.
pub(super) fn test_ranges(source: &Source<'_>) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = vec![];
    for item in items(source) {
        if ranges.last().is_none_or(|last| last.end <= item.range.start) {
            ranges.push(item.range);
        }
    }
    ranges
}

/// Those of them that are not nested in other code, and so can be moved to another version of the file.
fn movable(source: &Source<'_>) -> Vec<Range<usize>> {
    let mut ranges = test_ranges(source);
    ranges.retain(|range| range.start == 0 || source.text.as_bytes()[range.start - 1] == b'\n');
    ranges
}

/// `code`, with the tests of `tests` in the place of its own. A module that only `tests` declares is declared if
/// `is_present` says that its file is there.
pub(super) fn graft(code: &str, tests: &str, is_present: impl Fn(&str) -> bool) -> String {
    let code = Source::new(Language::Rust, code);
    let tests = Source::new(Language::Rust, tests);
    let mut grafted = String::new();
    let mut from = 0;
    for range in movable(&code) {
        // Its documentation must go with it.
        let mut before = &code.text[from..range.start];
        while let Some(last) = before.lines().next_back().filter(|line| line.starts_with("///")) {
            before = &before[..before.rfind(last).unwrap_or_default()];
        }
        grafted += before;
        from = range.end;
    }
    grafted += &code.text[from..];
    let mut additions: Vec<_> = movable(&tests).into_iter().map(|range| &tests.text[range]).collect();
    let declared: Vec<_> = additions.iter().chain([&&*grafted]).flat_map(|text| modules(text)).collect();
    for found in MODULE.captures_iter(&tests.skeleton) {
        if !declared.contains(&&found[1]) && is_present(&found[1]) {
            additions.extend(found.get(0).map(|whole| whole.as_str()));
        }
    }
    additions.iter().fold(grafted.trim_end().to_owned(), |text, addition| text + "\n\n" + addition) + "\n"
}

fn modules(text: &str) -> impl Iterator<Item = &str> {
    static ANY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bmod\s+(\w+)\s*[;{]").unwrap());
    ANY.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}
