//! Finding the test code in a file, and the single tests that its runner would collect.

use std::ops::Range;
use std::sync::LazyLock;

use super::paths::file_name;
use super::rust;
use super::source::{Language, Source, squeezed};
use crate::pattern::{Captures, Regex};

/// A test that is nested deeper, or is longer, is compared by its start.
const MAX_CASE_BYTES: usize = 64 << 10;

static PYTHON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([ \t]*)(?:(?:async\s+)?def\s+(\w+)|class\s+(\w+)(\s*\()?|(@))").unwrap());
static JAVASCRIPT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[^\w.$]|\bt\.|\bDeno\.)([xf]?it|x?test|specify)((?:\.\w+)*)\s*\(").unwrap());
static TITLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"^\s*"[^"]*""#).unwrap());
static GO: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^func\s+(?:\([^)]*\)\s*)?((?:Test|Fuzz|Example)(?:[^a-z\s(]\w*)?)\s*\(").unwrap()
});
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bfn\s+(\w+)").unwrap());

pub(super) struct Case {
    pub name: String,
    /// With its decorators or attributes.
    pub range: Range<usize>,
    /// Where what it does begins.
    pub body: usize,
}

/// One version of a file, as far as it has to do with tests.
pub(super) struct TestFile<'t> {
    pub source: Source<'t>,
    /// All of a test file, or the test modules of another.
    pub ranges: Vec<Range<usize>>,
    pub cases: Vec<Case>,
}

impl<'t> TestFile<'t> {
    pub fn new(path: &str, language: Language, text: &'t str, is_test: bool) -> Self {
        let source = Source::new(language, text);
        let ranges = match language {
            _ if is_test => Vec::from_iter(Some(0..text.len())),
            Language::Rust => rust::test_ranges(&source),
            _ => vec![],
        };
        let mut cases = match language {
            Language::Rust => of_rust(&source),
            _ if !is_test => vec![],
            Language::Python => of_python(&source),
            Language::JavaScript => of_javascript(&source),
            Language::Go if path.ends_with("_test.go") && !file_name(path).starts_with(['_', '.']) => of_go(&source),
            Language::Go => vec![],
        };
        for case in &mut cases {
            case.range.end = text.floor_char_boundary(case.range.end.min(case.range.start + MAX_CASE_BYTES));
            case.body = case.body.min(case.range.end);
        }
        Self { source, ranges, cases }
    }

    /// The lines of its test code, without comments.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.ranges.iter().flat_map(|range| self.source.code_in(range).lines())
    }

    /// All of its test code, whichever way it is formatted.
    pub fn squeezed(&self) -> String {
        self.ranges.iter().map(|range| squeezed(self.source.code_in(range))).collect()
    }

    pub fn body_of(&self, case: &Case) -> &str {
        self.source.code_in(&(case.body..case.range.end))
    }
}

fn of_rust(source: &Source<'_>) -> Vec<Case> {
    let case = |item: rust::Item| {
        let name = FUNCTION.captures(source.skeleton.get(item.head..item.range.end)?)?.get(1)?;
        Some(Case { name: name.as_str().into(), body: item.head + name.end(), range: item.range })
    };
    rust::items(source).into_iter().filter(|item| item.is_test).filter_map(case).collect()
}

fn of_go(source: &Source<'_>) -> Vec<Case> {
    let case = |found: Captures<'_>| {
        let (whole, name) = (found.get(0)?, found.get(1)?);
        let range = whole.start()..source.end_of_item(name.end());
        (name.as_str() != "TestMain").then(|| Case { name: name.as_str().into(), body: name.end(), range })
    };
    GO.captures_iter(&source.skeleton).filter_map(case).collect()
}

fn of_javascript(source: &Source<'_>) -> Vec<Case> {
    let skeleton = &source.skeleton;
    let case = |found: Captures<'_>| {
        let modifiers = found.get(2)?.as_str();
        if [".describe", ".before", ".after", ".use", ".extend"].iter().any(|word| modifiers.starts_with(word)) {
            return None;
        }
        let mut open = found.get(0)?.end() - 1;
        // In `it.each(table)(title, …)` the test is the second call.
        if skeleton.get(source.after_bracket(open)..)?.starts_with('(') {
            open = source.after_bracket(open);
        }
        let end = source.after_bracket(open);
        let arguments = skeleton.get(open + 1..end)?;
        let title = TITLE.find(arguments).map_or_else(|| arguments.find(',').unwrap_or(0), |title| title.end());
        let name = source.code.get(open + 1..open + 1 + title)?.trim().trim_matches(['"', '\'', '`']);
        Some(Case { name: name.into(), range: found.get(1)?.start()..end, body: open + 1 + title })
    };
    JAVASCRIPT.captures_iter(skeleton).filter_map(case).collect()
}

fn of_python(source: &Source<'_>) -> Vec<Case> {
    /// A class or a function whose end has not come yet.
    struct Open {
        indent: usize,
        /// Tests inside it are collected.
        collects: bool,
        case: Option<usize>,
    }
    let mut cases: Vec<Case> = vec![];
    let mut open: Vec<Open> = vec![];
    let mut decorated = None;
    for (start, line) in statements(source) {
        let indent = line.len() - line.trim_start().len();
        while let Some(ended) = open.pop_if(|outer| outer.indent >= indent) {
            ended.case.into_iter().for_each(|at| cases[at].range.end = start);
        }
        let Some(found) = PYTHON.captures(line) else { continue };
        if found.get(5).is_some() {
            decorated = decorated.or(Some(start));
            continue;
        }
        let from = decorated.take().unwrap_or(start);
        let is_collected = open.iter().all(|outer| outer.collects);
        let test = found.get(2).filter(|name| is_collected && name.as_str().starts_with("test"));
        let case = test.map(|name| {
            cases.push(Case { name: name.as_str().into(), range: from..source.text.len(), body: start + name.end() });
            cases.len() - 1
        });
        // A class with a base may be a `TestCase`, and a mixin is collected through those that use it.
        let is_suite = |name: &str| found.get(4).is_some() || name.starts_with("Test") || name.contains("Mixin");
        open.push(Open { indent, collects: found.get(3).is_some_and(|name| is_suite(name.as_str())), case });
    }
    cases
}

/// The lines that begin a statement, each with its place.
fn statements<'s>(source: &'s Source<'_>) -> Vec<(usize, &'s str)> {
    let mut statements = vec![];
    let mut start = 0;
    let mut inside_until = 0;
    for line in source.skeleton.split_inclusive('\n') {
        // The end of a long string may stand at the margin.
        if start >= inside_until && !line.trim().is_empty() && !line.trim_start().starts_with('"') {
            statements.push((start, line));
        }
        let brackets = line.match_indices(['(', '[', '{']).map(|(at, _)| source.after_bracket(start + at));
        inside_until = brackets.fold(inside_until, Ord::max);
        start += line.len();
    }
    statements
}
