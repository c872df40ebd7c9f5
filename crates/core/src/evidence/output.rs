//! Reading what the usual test runners print: pytest and unittest; Jest, Vitest, Mocha and Node's own; Go's; Cargo's.

use std::sync::LazyLock;

use regex::RegexSet;
use serde::{Deserialize, Serialize};
use shiftwork_lease::evidence::TestCounts;

use crate::pattern::{PerThread, Regex};
use crate::text::one_line;

/// Past this many failing tests, the rest are only counted.
pub(super) const MAX_NAMES: usize = 1000;
const MAX_LINE_BYTES: usize = 2000;

/// What one run of a check says of its tests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestResults {
    /// `None` if it did not count them.
    pub counts: Option<TestCounts>,
    pub failing: Vec<String>,
    /// Some of its tests could not be compiled or loaded.
    pub broken: bool,
    /// How the file of `tests.report` was, if this run wrote one.
    pub report: Option<Result<(), String>>,
}

impl TestResults {
    pub const NONE: Self = Self { counts: None, failing: vec![], broken: false, report: None };

    pub(super) fn note_failure(&mut self, name: &str) {
        let name = one_line(name, 200);
        if self.failing.len() < MAX_NAMES && !name.is_empty() && !self.failing.contains(&name) {
            self.failing.push(name);
        }
    }
}

/// Each captures the name of a test that failed.
const FAILURES: [&str; 9] = [
    r"^(?:FAILED|ERROR) (\S+::.+?)(?: - .*)?$",
    r"^(?:FAIL|ERROR): (\w+ \((?:[^u]|u[^n]|un[^i])[\w.]*\))",
    r"^\s*--- FAIL: (\S+)",
    r"^test (.+?)(?: \(line \d+\))?(?: - should panic)? \.\.\. FAILED$",
    r"^(\S+) --- FAILED$",
    r"^\s*FAIL \[[^\]]*\] (?:\([^)]*\) )?(.+)$",
    r"^\s*not ok \d+ (?:- )?([^#]+)$",
    r"^\s*(?:✖ (.+) \([\d.]+ms\)|● (.+))$",
    r"^\s*FAIL\s+(\S+ > .+)$",
];
static FAILURE: LazyLock<(PerThread<RegexSet>, [Regex; 9])> = LazyLock::new(|| {
    (PerThread::of(RegexSet::new(FAILURES).unwrap()), FAILURES.map(|pattern| Regex::new(pattern).unwrap()))
});
/// Jest puts the same bullet before these.
const NO_TESTS: [&str; 4] = ["Test suite failed", "Console", "Validation ", "Deprecation "];

static BROKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x) ^error:\ could\ not\ compile | \[(?:build|setup)\ failed\] | \berrors?\ during\ collection
        | ^ImportError\ while\ loading\ conftest | ^ImportError:\ Failed\ to\ import\ test\ module | Test\ suite\ failed\ to\ run
        | Cannot\ find\ (?:module|package) | does\ not\ provide\ an\ export\ named | \berror\b.{0,12}\bTS\d{4}\b | Failed\ Suites\ \d",
    )
    .unwrap()
});
/// A line that sums a run up, in words such as `3 passed`.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x) ^test\ result:\  | ^=*\ ?(?:\d+\ [a-z]+(?:,\ )?)+\ in\ [\d.]+s | ^\s*Tests:?\s+\d+\ [a-z]
        | ^\s*Summary\ \[.*\ run: | ^\s+\d+\ (?:passing\ \(|failing$|pending$)",
    )
    .unwrap()
});
static COUNT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\d+) ([a-z]+)").unwrap());
static TAP_COUNT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[#ℹ] (pass|fail|skipped|skip|todo) +(\d+)$").unwrap());
static UNITTEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^Ran (\d+) tests? in |^(?:OK|FAILED) \((.*=\d+)\)$").unwrap());
static GO_RESULT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^--- (PASS|SKIP): ").unwrap());
static MOCHA_FAILURE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^  \d+\) (.+)$").unwrap());

/// Takes a check's output line by line, so that none of it need be kept.
#[derive(Default)]
pub struct OutputReader {
    results: TestResults,
    /// Mocha has said how many tests failed, and goes on to name them.
    is_listing: bool,
    /// The start of one of those names, which Mocha spreads over lines.
    title: Option<String>,
}

impl OutputReader {
    pub fn read(&mut self, line: &str) {
        if line.len() > MAX_LINE_BYTES {
            return;
        }
        let line = line.trim_end();
        self.results.broken |= BROKEN.is_match(line);
        self.read_mocha_failure(line);
        let (any, each) = &*FAILURE;
        if let Some(found) = any.get().matches(line).iter().find_map(|at| each[at].captures(line))
            && let Some(name) = found.iter().skip(1).flatten().next()
            && !NO_TESTS.iter().any(|start| name.as_str().starts_with(start))
        {
            self.results.note_failure(name.as_str());
        }
        let number = |text: &str| text.parse().unwrap_or(0);
        if SUMMARY.is_match(line) {
            self.is_listing |= line.ends_with(" failing");
            COUNT.captures_iter(line).for_each(|found| self.count(&found[2], number(&found[1])));
        } else if let Some(found) = TAP_COUNT.captures(line) {
            self.count(&found[1], number(&found[2]));
        } else if let Some(found) = GO_RESULT.captures(line) {
            self.count(&found[1].to_lowercase(), 1);
        } else if let Some(found) = UNITTEST.captures(line) {
            found.get(1).into_iter().for_each(|ran| self.count("passed", number(ran.as_str())));
            // Those were all counted as passed a line ago.
            for (word, count) in
                found.get(2).iter().flat_map(|rest| rest.as_str().split(", ")).filter_map(|it| it.split_once('='))
            {
                self.count(word, number(count));
                self.results
                    .counts
                    .iter_mut()
                    .for_each(|counts| counts.passed = counts.passed.saturating_sub(number(count)));
            }
        }
    }

    fn read_mocha_failure(&mut self, line: &str) {
        let start = MOCHA_FAILURE.captures(line).filter(|_| self.is_listing).map(|found| found[1].to_owned());
        let Some(title) = start.or_else(|| self.title.take().map(|title| format!("{title} {}", line.trim()))) else {
            return;
        };
        match title.strip_suffix(':') {
            Some(whole) => self.results.note_failure(whole),
            None => self.title = (title.len() < MAX_LINE_BYTES).then_some(title),
        }
    }

    fn count(&mut self, word: &str, number: u64) {
        let mut more = TestCounts::default();
        match word {
            "pass" | "passed" | "passing" | "xpassed" => more.passed = number,
            "fail" | "failed" | "failing" | "failures" | "error" | "errors" => more.failed = number,
            "skip" | "skipped" | "ignored" | "pending" | "todo" | "xfailed" | "deselected" | "filtered"
            | "expected failures" => more.skipped = number,
            _ => return,
        }
        self.results.counts = Some(self.results.counts.unwrap_or_default().plus(more));
    }

    pub fn finish(self) -> TestResults {
        self.results
    }
}
