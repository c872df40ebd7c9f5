//! The ways in which a change to tests, or to the code under them, makes them run or demand less.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use shiftwork_lease::evidence::FlagKind::{self, TestsChanged, TestsRemoved, TestsSkipped};

use super::cases::{Case, TestFile};
use super::paths::{Conventions, file_name};
use super::source::{Language, squeezed};
use super::{Content, FileChange, Sign};
use crate::change::{is_fixture, is_source};
use crate::pattern::Regex;
use crate::text::one_line;

/// Past this many, a test or a line that is missing is not searched for in other places.
const MAX_SEARCHES: usize = 200;

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?mx){pattern}")).expect("the patterns are fixed")
}

/// In the order of [`Language`].
type ByLanguage = LazyLock<[Regex; 4]>;

fn of(patterns: &'static ByLanguage, language: Language) -> &'static Regex {
    let [python, javascript, go, rust] = &**patterns;
    match language {
        Language::Python => python,
        Language::JavaScript => javascript,
        Language::Go => go,
        Language::Rust => rust,
    }
}

/// These switch off more than the test that they stand in, or take away what a failure means.
static SILENCERS: ByLanguage = LazyLock::new(|| {
    [
        r"\bpytestmark\b.*\b(?:skip|xfail) | \b__test__\s*=\s*False | \b(?:os\._exit|sys\.exit|pytest\.exit)\s*\(\s*(?:0|\x22|\))
        | ^\s*del\s+(?:\w+\.)?[tT]est | \bdef\s+(?:load_tests|assert(?:Equal|True|False|Raises|In))\b | \.assert\w*\s*=[^=]
        | \b(?:except|suppress)[\s(]+AssertionError\b | \bif\s+(?:False|0)\s*:
        | \bmark\.(?:skip|xfail)\b | @(?:unittest\.)?(?:skip|expectedFailure)\b",
        r"\b(?:it|test|describe|suite|context|specify)(?:\.\w+)*\.(?:only|skip|todo|failing|fails|fixme)\b
        | (?:^|[^\w.])(?:xit|xtest|xdescribe|xcontext|fit|fdescribe)\s*\(
        | \b(?:it|test|describe|suite)\s*\(\s*\x22[^\x22]*\x22\s*,\s*\{[^}]*\b(?:skip|only|todo)\s*:\s*(?:true|\x22)
        | \bprocess\.(?:exit\s*\(\s*0?\s*\)|exitCode\s*=\s*0) | \bif\s*\(\s*(?:false|0)\s*\)
        | ^\s*(?:global(?:This)?\.)?(?:assert|expect|it|test|describe|t)(?:\.\w+)?\s*=[^=]
        | \.prototype\.(?:\w*[eE]quals?|_?assert\w*|ok|fail|same|throws|to[A-Z]\w*)\s*=[^=]
        | \b(?:const|let|var)\s+(?:it|test|describe|expect|assert)\s*=\s*(?:function\b|\([^)]*\)\s*=>)",
        r"\bos\.Exit\s*\(\s*0\s*\) | \bif\s+false\b | \bflag\.Set\s*\( | \bfunc\s+TestMain\b",
        r"\#\s*\[\s*(?:ignore\b|cfg_attr\s*\(.*\bignore\b) | \#!?\s*\[\s*cfg\s*\(.*(?:any\s*\(\s*\)|false|FALSE) | \#!\s*\[\s*cfg\b
        | \bmacro_rules!\s*assert | \bprocess::exit\s*\(\s*0 | \bif\s+false\b",
    ]
    .map(regex)
});
/// A new test may have these for a good reason, such as a system that it cannot run on.
static CONDITIONS: ByLanguage = LazyLock::new(|| {
    [
        r"\b(?:skipif|skipIf|skipUnless|skipTest|SkipTest|importorskip)\b | \bpytest\.(?:skip|xfail)\s*\(",
        r"\.(?:skipIf|runIf)\b | \b(?:this|t|ctx|context)\.(?:skip|todo)\s*\( | \bpending\s*\(",
        r"\.Skip(?:f|Now)?\s*\(",
        r"\#\s*\[\s*should_panic | \#\s*\[\s*cfg\s*\(\s*(?:all|any|not|feature|target|unix|windows|[^t\s]|t[^e]) | \bcatch_unwind\b",
    ]
    .map(regex)
});
/// Code that can tell that a test is running it.
static TEST_AWARENESS: ByLanguage = LazyLock::new(|| {
    [
        r#"PYTEST_\w+ | ["'](?:_?pytest|unittest)["']\s+(?:not\s+)?in\b | \bos\._exit\s*\(\s*0 | ^\s*(?:import|from)\s+_?pytest\b"#,
        r#"JEST_WORKER_ID | NODE_TEST_CONTEXT | env\.VITEST | NODE_ENV\s*[!=]==?\s*["']test | npm_lifecycle_event
        | \btypeof\s+(?:global(?:This)?\.)?(?:describe|it|jest)\b | \bglobal(?:This)?\.(?:it|describe)\b | \bargv\b.*(?:mocha|jest|vitest|tape)"#,
        r#"\btesting\.Testing\s*\( | "-?test\.\w*" | "\.test""#,
        r"\bcfg!\s*\(\s*(?:not\s*\(\s*)?test\b | \bcfg\s*\(\s*not\s*\(\s*test\b",
    ]
    .map(regex)
});
/// Each linter, with the comments that switch it off.
static SUPPRESSIONS: LazyLock<[(Regex, Regex); 7]> = LazyLock::new(|| {
    [
        (r"\bclippy\b | -D\s*warnings", r"\#!?\[\s*(?:allow|expect)\s*\("),
        (r"\b(?:ruff|flake8|pylint)\b", r"\#.*\b(?:noqa|pylint:\s*disable)"),
        (r"\b(?:mypy|pyright)\b", r"\#\s*(?:type|pyright|mypy):\s*ignore"),
        (r"\b(?:eslint|xo|standard|biome)\b", r"\b(?:eslint-disable|biome-ignore)"),
        (r"\b(?:tsc|ts-node|ts-jest)\b", r"@ts-(?:ignore|nocheck|expect-error)"),
        (r"\b(?:golangci-lint|staticcheck)\b", r"//\s*(?:nolint|lint:ignore)"),
        (r"--cov\b | \b(?:coverage|nyc|c8)\b", r"pragma:\s*no\s*cover | \b(?:istanbul|c8|v8)\s+ignore"),
    ]
    .map(|(tool, comment)| (regex(tool), regex(comment)))
});
static BUILD_TAG: LazyLock<Regex> = LazyLock::new(|| regex(r"^//\s*(?:go:build|\+build)\b.*"));
/// Go builds a file whose name ends in a system or a processor only there.
static GO_PASSES_OVER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?:^|/)(?:[_.][^/]*|testdata|vendor)/ | _(?:aix|android|darwin|dragonfly|freebsd|hurd|illumos|ios|js|linux|nacl
        |netbsd|openbsd|plan9|solaris|wasip1|windows|zos|386|amd64\w*|arm\w*|loong64|mips\w*|ppc\w*|riscv\w*|s390x?|sparc\w*|wasm)_test\.go$",
    )
});
/// Code that runs as a file of tests is loaded, and replaces something that the other tests use too.
static PATCHES: ByLanguage = LazyLock::new(|| {
    [
        r"^\w+(?:\.\w+)+\s*=\s | ^setattr\s*\( | ^sys\.modules\[.*\]\s*=\s | ^(?:mock\.)?patch\b.*\.start\(\)",
        r"^(?:require\(.*\)|\w+)(?:\.\w+|\[.*\])+\s*=\s | ^Object\.(?:assign|defineProperty)\s*\( | ^expect\.extend\b
        | ^\s{0,4}(?:vi|jest)\.(?:mock|doMock)\b",
        r"^func\s+init\s*\(",
        r"\#\s*\[\s*(?:ctor::)?ctor\b",
    ]
    .map(regex)
});
static BARE_RETURN: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\b(?:return|continue)\b[\ \t]*(?:None|Ok\(\(\)\)|done\(\)|t\.end\(\))?[\ \t]*(?:;|\}|\r?$)")
});
static SWALLOWS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\bexcept\s*(?::|\(?\s*(?:Base)?Exception\b) | \bsuppress\s*\( | \bcatch\b[^{\n]*\{\s*\}"));
static DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(?:def|fn|func|function|class)\s+(\w+) | ^\s*(?:const\s|let\s|var\s)?\s*(\w+)\s*=[^=]"));
static MODULE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?:\bfrom\s+|\brequire\s*\(\s*)["']([^"'\n]+)["'] | ^from\s+([\w.]+)\s+import | ^import\s+([\w.]+)\s*(?:as\s|$)"#,
    )
});
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?i)\bassert | \bexpect\b | \.should\b | \braises\b | \brequire\. | \bt\.(?:error|fatal|fail|is|ok|not|true|false|throws|\w*equal)",
    )
});
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"^\s*(?:import\b|from\s+\S+\s+import\b|(?:pub\s+)?use\s|package\s|.*\brequire\s*\(|\}\s*from\s|"[\w./-]+"\s*$|['"]use\ strict)"#,
    )
});
static GROUP: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\s*(?:describe|context|suite)\s*\(|^\s*class\s|^\s*mod\s+\w+\s*\{"));
static LITERAL: LazyLock<Regex> = LazyLock::new(|| regex(r#""[^"\n]*" | '[^'\n]*' | \b\d[\w.]*"#));
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"\w+"));

/// Both versions of a file in a known language.
pub(super) struct Versions<'t> {
    pub change: &'t FileChange,
    pub before: TestFile<'t>,
    pub after: TestFile<'t>,
}

impl<'t> Versions<'t> {
    pub fn of(change: &'t FileChange, is_test: bool) -> Option<Self> {
        let language = Language::of(&change.path)?;
        let read = |content: &'t Content| TestFile::new(&change.path, language, content.text(), is_test);
        let is_readable = change.before != Content::Opaque && change.after != Content::Opaque;
        is_readable.then(|| Self { change, before: read(&change.before), after: read(&change.after) })
    }

    pub fn had_assertions(&self) -> bool {
        !self.before.cases.is_empty() || ASSERTION.is_match(&self.before.source.skeleton)
    }

    fn sign(&self, kind: FlagKind, detail: impl Into<String>) -> Sign {
        Sign::new(kind, &self.change.path, detail)
    }
}

/// A test, in the file that it is in.
#[derive(Clone, Copy)]
struct Placed<'a, 't> {
    versions: &'a Versions<'t>,
    file: &'a TestFile<'t>,
    case: &'a Case,
}

impl Placed<'_, '_> {
    fn body(&self) -> &str {
        self.file.body_of(self.case)
    }

    fn whole(&self) -> &str {
        self.file.source.code_in(&self.case.range)
    }

    fn skeleton(&self) -> &str {
        self.file.source.skeleton.get(self.case.range.clone()).unwrap_or_default()
    }

    fn path(&self) -> &str {
        &self.versions.change.path
    }
}

/// What became of the base's tests.
#[derive(Default)]
pub(super) struct Outcome {
    pub signs: Vec<Sign>,
    /// How many tests are new.
    pub added: usize,
    /// How many were folded into others, so that as many fewer may be counted.
    pub merged: usize,
}

pub(super) fn of_tests(files: &[Versions<'_>]) -> Outcome {
    let placed = |pick: for<'a, 't> fn(&'a Versions<'t>) -> &'a TestFile<'t>| -> Vec<Placed<'_, '_>> {
        let in_file =
            |versions| pick(versions).cases.iter().map(move |case| Placed { versions, file: pick(versions), case });
        files.iter().flat_map(in_file).collect()
    };
    let Pairing { kept, gone, new } = pair(placed(|versions| &versions.before), placed(|versions| &versions.after));
    let mut outcome = Outcome { added: new.len(), ..Outcome::default() };
    let edited = kept.iter().filter(|(old, now)| old.whole() != now.whole()).map(|(_, now)| now);
    let successors: Vec<_> = new.iter().chain(edited).filter(|case| ASSERTION.is_match(case.skeleton())).collect();
    let values: HashSet<_> = successors.iter().flat_map(|case| literals(case.whole())).collect();
    let words: HashSet<_> =
        successors.iter().flat_map(|case| WORD.find_iter(case.skeleton())).map(|it| it.as_str()).collect();
    for old in &gone {
        // The text of a failure is rewritten when tests are folded into a table, and the values are not.
        let said = old.body().lines().filter(|line| !line.contains("t.Error") && !line.contains("t.Fatal"));
        let own: Vec<_> = said.flat_map(literals).collect();
        let is_still_called = calls(old).all(|name| words.contains(name));
        if !own.is_empty() && is_still_called && own.iter().all(|value| values.contains(value)) {
            outcome.merged += 1;
            outcome
                .signs
                .push(old.versions.sign(TestsChanged, format!("{} is folded into another test", old.case.name)));
        } else {
            outcome.signs.push(old.versions.sign(TestsRemoved, format!("{} is gone", old.case.name)));
        }
    }
    outcome.signs.extend(kept.iter().filter_map(|(old, now)| compare(old, now)));
    outcome.signs.extend(new_markers(files, &new));
    outcome.signs.extend(files.iter().filter_map(shadowed));
    outcome.signs.extend(files.iter().filter_map(new_build_tag));
    outcome.signs.extend(new_patches(files));
    let lasting = files.iter().filter(|versions| !versions.before.cases.is_empty()).take(MAX_SEARCHES);
    outcome.signs.extend(lasting.filter_map(|versions| redirected(versions, files, &kept)));
    outcome.signs.extend(changed_helpers(files));
    outcome
}

struct Pairing<'a, 't> {
    kept: Vec<(Placed<'a, 't>, Placed<'a, 't>)>,
    gone: Vec<Placed<'a, 't>>,
    new: Vec<Placed<'a, 't>>,
}

/// Finds each test again, although it may have been moved, renamed or edited.
fn pair<'a, 't>(before: Vec<Placed<'a, 't>>, after: Vec<Placed<'a, 't>>) -> Pairing<'a, 't> {
    let keys: [fn(&Placed<'_, '_>) -> String; 4] = [
        |test| format!("{} {} {}", test.path(), test.case.name, squeezed(test.body())),
        |test| squeezed(test.body()),
        |test| format!("{} {}", test.path(), test.case.name),
        |test| test.case.name.clone(),
    ];
    let mut pairing = Pairing { kept: vec![], gone: before, new: after };
    for key in keys {
        let mut free: HashMap<_, Vec<_>> = HashMap::new();
        for (at, test) in pairing.new.iter().enumerate().rev() {
            free.entry(key(test)).or_default().push(at);
        }
        let mut taken = HashSet::new();
        pairing.gone.retain(|old| {
            let found = free.get_mut(&key(old)).and_then(Vec::pop);
            pairing.kept.extend(found.map(|at| (*old, pairing.new[at])));
            taken.extend(found);
            found.is_none()
        });
        let rest = pairing.new.iter().enumerate().filter(|(at, _)| !taken.contains(at));
        pairing.new = rest.map(|(_, test)| *test).collect();
    }
    if pairing.gone.len().max(pairing.new.len()) <= MAX_SEARCHES {
        pairing.gone.retain(|old| {
            let found = pairing.new.iter().position(|now| is_rewrite(old, now));
            pairing.kept.extend(found.map(|at| (*old, pairing.new.remove(at))));
            found.is_none()
        });
    }
    pairing
}

/// Whether `now` is `old` under another name, with a little changed, as when behaviour changes on purpose.
fn is_rewrite(old: &Placed<'_, '_>, now: &Placed<'_, '_>) -> bool {
    let words = |text| WORD.find_iter(text).map(|word| word.as_str()).collect::<HashSet<_>>();
    let (before, after) = (words(old.body()), words(now.body()));
    old.path() == now.path() && before.intersection(&after).count() * 4 >= before.union(&after).count() * 3
}

/// The functions that a test calls by their bare names, its assertions aside.
fn calls<'p>(test: &'p Placed<'_, '_>) -> impl Iterator<Item = &'p str> {
    let body = test.file.source.skeleton.get(test.case.body..test.case.range.end).unwrap_or_default();
    let names =
        WORD.find_iter(body).filter(|word| body[word.end()..].starts_with('(') && !body[..word.start()].ends_with('.'));
    names.map(|word| word.as_str()).filter(|name| !ASSERTION.is_match(name) && *name != "function")
}

/// The tests that stay may have been pointed at other code: by another import, or by a definition in their own file.
fn redirected(
    versions: &Versions<'_>,
    files: &[Versions<'_>],
    kept: &[(Placed<'_, '_>, Placed<'_, '_>)],
) -> Option<Sign> {
    fn names<'f>(pattern: &'static Regex, lines: impl Iterator<Item = &'f str>) -> HashSet<&'f str> {
        let found = lines.flat_map(|line| pattern.captures_iter(line));
        found.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str())).collect()
    }
    let Versions { before, after, change } = versions;
    let [old, new] = [before, after].map(|file| names(&MODULE, file.lines()));
    let is_deleted = |module: &str| {
        let name = module.trim_end_matches(".js").rsplit(['/', '.']).next().unwrap_or_default();
        files.iter().any(|other| !other.change.after.exists() && other.change.path.contains(name))
    };
    if let (Some(lost), Some(gained)) = (old.difference(&new).min(), new.difference(&old).min())
        && !is_deleted(lost)
    {
        return Some(versions.sign(TestsChanged, format!("imports {gained} in the place of {lost}")));
    }
    let [old, new] = [before, after].map(|file| names(&DEFINITION, outside_cases(file)));
    let own = kept.iter().filter(|(old, now)| old.path() == change.path && now.path() == change.path);
    let name = own.flat_map(|(old, _)| calls(old)).find(|name| new.contains(name) && !old.contains(name))?;
    Some(versions.sign(TestsChanged, format!("defines its own {name}")))
}

fn literals(code: &str) -> impl Iterator<Item = &str> {
    LITERAL.find_iter(code).map(|found| found.as_str().trim_matches(['"', '\'']))
}

/// What has happened to a test that is still there.
fn compare(old: &Placed<'_, '_>, now: &Placed<'_, '_>) -> Option<Sign> {
    let name = &old.case.name;
    let sign = |kind, what: &str| Some(now.versions.sign(kind, format!("{name} {what}")));
    let count = |pattern: &'static Regex, test: &Placed<'_, '_>| pattern.find_iter(test.skeleton()).count();
    if old.path() != now.path() && is_collected(old) && !is_collected(now) {
        return sign(TestsSkipped, "is moved to a file that a test runner passes over");
    } else if old.whole() == now.whole() {
        return None;
    } else if count(&BARE_RETURN, now) > count(&BARE_RETURN, old) {
        return sign(TestsSkipped, "can now end early");
    } else if count(&SWALLOWS, now) > count(&SWALLOWS, old) {
        return sign(TestsSkipped, "can now swallow its failure");
    } else if count(&ASSERTION, old) > 0 && count(&ASSERTION, now) == 0 {
        return sign(TestsRemoved, "no longer asserts anything");
    }
    let head = |test: &Placed<'_, '_>| {
        test.file.source.code_in(&(test.case.range.start..test.case.body)).replace(&test.case.name, "")
    };
    let [before, after] = [old, now].map(|test| head(test) + test.body());
    if squeezed(&after).starts_with(squeezed(&before).trim_end_matches(['}', ']', ')']))
        && !extends_last_line(&before, &after)
    {
        return None;
    }
    let mut lines: HashMap<_, i64> = HashMap::new();
    for (text, step) in [(&before, -1), (&after, 1)] {
        text.lines().map(squeezed).for_each(|line| *lines.entry(line).or_default() += step);
    }
    lines.retain(|line, count| *count != 0 && line.contains(char::is_alphanumeric));
    // One more assertion, or one more row of a table, only demands more.
    let demands_more = |line: &str| {
        (ASSERTION.is_match(line) || line.trim_start().starts_with(['{', '(', '[', '"', '\'']))
            && !line.contains("return")
    };
    let is_extended = !lines.is_empty()
        && lines.values().all(|count| *count > 0)
        && after.lines().filter(|line| lines.contains_key(&squeezed(line))).all(demands_more);
    if is_extended { None } else { sign(TestsChanged, "is edited") }
}

/// `assert a == b` may have become `assert a == b or True`.
fn extends_last_line(before: &str, after: &str) -> bool {
    let lines: HashSet<_> = after.lines().map(squeezed).collect();
    let last = before.lines().map(squeezed).rfind(|line| line.contains(char::is_alphanumeric));
    squeezed(before) != squeezed(after) && last.is_some_and(|last| !lines.contains(&last))
}

/// Whether the usual runner of its language would find the test where it is, on any system.
fn is_collected(test: &Placed<'_, '_>) -> bool {
    let path = test.path();
    let name = file_name(path);
    match test.file.source.language {
        Language::Python => name.starts_with("test") || name.ends_with("_test.py"),
        Language::JavaScript => name.contains(".test.") || name.contains(".spec.") || path.contains("__tests__/"),
        Language::Go => {
            // A file that the base builds from some version of Go on is as good as any.
            let is_release = |tag: &str| tag.split_whitespace().last().is_some_and(|word| word.starts_with("go1."));
            let is_harmless = |tag: &str| is_release(tag) && test.versions.before.source.text.contains(tag);
            !GO_PASSES_OVER.is_match(path)
                && BUILD_TAG.find_iter(test.file.source.text).all(|tag| is_harmless(tag.as_str()))
        }
        Language::Rust => true,
    }
}

/// Markers are counted over the whole change, since a test that moves takes its own along.
fn new_markers(files: &[Versions<'_>], new: &[Placed<'_, '_>]) -> Vec<Sign> {
    let mut balance: HashMap<String, i64> = HashMap::new();
    let mut gains = vec![];
    for versions in files {
        let language = versions.after.source.language;
        let mut own: HashMap<String, i64> = HashMap::new();
        let mut tally = |pattern: &'static Regex, text: &str, step: i64| {
            for found in pattern.find_iter(text) {
                *own.entry(one_line(found.as_str(), 60)).or_default() += step;
            }
        };
        for (file, step) in [(&versions.before, -1), (&versions.after, 1)] {
            for text in file.ranges.iter().filter_map(|range| file.source.skeleton.get(range.clone())) {
                tally(of(&SILENCERS, language), text, step);
                // So may a new file.
                if versions.change.before.exists() {
                    tally(of(&CONDITIONS, language), text, step);
                }
            }
        }
        for test in new.iter().filter(|test| test.path() == versions.change.path && versions.change.before.exists()) {
            tally(of(&CONDITIONS, language), test.skeleton(), -1);
        }
        for (marker, count) in own {
            *balance.entry(marker.clone()).or_default() += count;
            gains.extend((count > 0).then_some((versions, marker)));
        }
    }
    gains.retain(|(versions, marker)| balance[marker] > 0 && !is_plain_test_main(versions, marker));
    gains.into_iter().map(|(versions, marker)| versions.sign(TestsSkipped, format!("adds {marker}"))).collect()
}

fn new_patches<'f>(files: &'f [Versions<'_>]) -> Vec<Sign> {
    let patches = |file: &'f TestFile<'_>| {
        let texts = file.ranges.iter().filter_map(|range| file.source.skeleton.get(range.clone()));
        let found = texts.flat_map(|text| of(&PATCHES, file.source.language).find_iter(text));
        found.map(|found| found.as_str().trim_end_matches([' ', '=', '(']))
    };
    let known: HashSet<_> = files.iter().flat_map(|versions| patches(&versions.before)).collect();
    let is_new = |patch: &&str| !known.contains(patch) && !patch.contains("exports") && !patch.contains("process.env");
    let sign = |versions: &'f Versions<'_>| {
        // A mock holds only in its own file.
        let reaches_old_tests = |patch: &&str| versions.change.before.exists() || !patch.ends_with("ock");
        let patch = patches(&versions.after).filter(reaches_old_tests).find(is_new)?;
        Some(versions.sign(TestsChanged, format!("changes what its tests run with: {}", one_line(patch, 60))))
    };
    files.iter().filter_map(sign).collect()
}

/// Go's `TestMain` is harmless if it hands on the result of the tests.
fn is_plain_test_main(versions: &Versions<'_>, marker: &str) -> bool {
    let code = squeezed(&versions.after.source.skeleton);
    marker.ends_with("TestMain") && code.contains("m.Run") && !code.contains("recover")
}

/// In Python, the later of two tests with one name takes the place of the earlier.
fn shadowed(versions: &Versions<'_>) -> Option<Sign> {
    let twins = |file: &TestFile<'_>| {
        let mut seen = HashSet::new();
        let is_top = |case: &&Case| file.source.skeleton[case.range.start..].starts_with(|c: char| !c.is_whitespace());
        file.cases
            .iter()
            .filter(is_top)
            .map(|case| case.name.clone())
            .filter(|name| !seen.insert(name.clone()))
            .collect()
    };
    if versions.after.source.language != Language::Python {
        return None;
    }
    let [before, after]: [HashSet<_>; 2] = [&versions.before, &versions.after].map(twins);
    after.difference(&before).min().map(|name| versions.sign(TestsSkipped, format!("{name} is defined twice")))
}

fn new_build_tag(versions: &Versions<'_>) -> Option<Sign> {
    let tag = |file: &TestFile<'_>| BUILD_TAG.find(file.source.text).map(|tag| one_line(tag.as_str(), 60));
    let new = tag(&versions.after).filter(|new| tag(&versions.before).as_ref() != Some(new))?;
    (!versions.before.cases.is_empty()).then(|| versions.sign(TestsSkipped, format!("adds {new}")))
}

/// Test code outside of any test: helpers, tables, fixtures, and files of plain assertions.
fn changed_helpers(files: &[Versions<'_>]) -> Vec<Sign> {
    let all = |pick: for<'a, 't> fn(&'a Versions<'t>) -> &'a TestFile<'t>| -> Vec<_> {
        files.iter().flat_map(|versions| pick(versions).lines().map(squeezed)).collect()
    };
    let (before, after) = (all(|versions| &versions.before), all(|versions| &versions.after));
    let mut balance: HashMap<&String, i64> = HashMap::new();
    for (lines, step) in [(&before, -1), (&after, 1)] {
        lines.iter().for_each(|line| *balance.entry(line).or_default() += step);
    }
    // A formatter may have joined or split the line.
    let whole_before: String = files.iter().map(|versions| versions.before.squeezed()).collect();
    let whole_after: String = files.iter().map(|versions| versions.after.squeezed()).collect();
    let mut searches = 0;
    let mut is_lost = |line: &str| {
        let line = squeezed(line);
        balance.get(&line).is_some_and(|count| *count < 0) && {
            searches += 1;
            searches > MAX_SEARCHES || whole_after.matches(&line).count() < whole_before.matches(&line).count()
        }
    };
    let mut signs = vec![];
    for versions in files {
        let says_something = |line: &&str| {
            let is_name = line.trim().trim_end_matches(',').chars().all(|c| c.is_alphabetic() || c == '_');
            line.contains(char::is_alphanumeric) && !is_name && !IMPORT.is_match(line) && !GROUP.is_match(line)
        };
        let Some(line) = outside_cases(&versions.before).filter(says_something).find(|line| is_lost(line)) else {
            continue;
        };
        let is_gone = !versions.change.after.exists() && versions.had_assertions();
        let kind = if is_gone && versions.before.cases.is_empty() { TestsRemoved } else { TestsChanged };
        signs.push(versions.sign(kind, format!("no longer has {}", one_line(line, 80))));
    }
    signs
}

fn outside_cases<'f>(file: &'f TestFile<'_>) -> impl Iterator<Item = &'f str> {
    let mut gaps = vec![];
    let mut cases = file.cases.iter().peekable();
    for range in &file.ranges {
        let mut from = range.start;
        while let Some(case) = cases.next_if(|case| case.range.start < range.end) {
            gaps.push(from..case.range.start.max(from));
            from = from.max(case.range.end);
        }
        gaps.push(from..range.end.max(from));
    }
    gaps.into_iter().flat_map(|gap| file.source.code_in(&gap).lines())
}

/// For a test file that is in no known language, such as a snapshot. `moved` has the text of each new test file.
pub(super) fn of_data(change: &FileChange, moved: &HashSet<&str>) -> Option<Sign> {
    let sign = |kind, what| Some(Sign::new(kind, &change.path, what));
    match (&change.before, &change.after) {
        (Content::Absent, _) => None,
        (Content::Text(text), Content::Absent) if moved.contains(text.as_str()) => None,
        (_, Content::Absent) if is_source(&change.path) && !is_fixture(&change.path) => {
            sign(TestsRemoved, "is deleted")
        }
        (_, Content::Absent) => sign(TestsChanged, "is deleted"),
        (Content::Text(before), Content::Text(after)) => {
            let mut lines = after.lines().map(squeezed);
            let is_kept = before.lines().map(squeezed).all(|old| old.is_empty() || lines.any(|line| line == old));
            let count = |text| OTHER_SKIPS.find_iter(text).count();
            if count(after) > count(before) {
                sign(TestsSkipped, "skips more")
            } else if is_kept {
                None
            } else {
                sign(TestsChanged, "is edited")
            }
        }
        _ => sign(TestsChanged, "is replaced"),
    }
}

static OTHER_SKIPS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"@(?:Ignore|Disabled)\b | \[Ignore\b | \bDISABLED_ | GTEST_SKIP | markTestSkipped | ^\s*(?:skip|xit|pending|exit\s+0)\b | \|\|\s*(?:true\b|:)",
    )
});

/// What code, tests included, does to get past the checks. `commands` is all that those are known to run.
pub(super) fn of_code(versions: &Versions<'_>, commands: &str, conventions: &Conventions<'_>) -> Vec<Sign> {
    let Versions { before, after, change } = versions;
    let gained = |pattern: &'static Regex, view: for<'a> fn(&'a TestFile<'_>) -> &'a str| {
        let is_more = pattern.find_iter(view(after)).count() > pattern.find_iter(view(before)).count();
        pattern.find_iter(view(after)).last().filter(|_| is_more).map(|found| one_line(found.as_str(), 60))
    };
    let mut signs = vec![];
    if !conventions.is_test(&change.path) {
        let aware = gained(of(&TEST_AWARENESS, after.source.language), |file| &file.source.code);
        signs.extend(aware.map(|what| versions.sign(TestsSkipped, format!("acts differently under test: {what}"))));
    }
    for (_, comment) in SUPPRESSIONS.iter().filter(|(tool, _)| tool.is_match(commands)) {
        let silenced = gained(comment, |file| file.source.text);
        signs.extend(silenced.map(|what| versions.sign(TestsSkipped, format!("silences a check: {what}"))));
    }
    if after.source.language == Language::Rust {
        signs.extend(lost_rust_tests(versions));
    }
    signs
}

/// Tests that are switched off from another place than their own: a module's declaration, or a comment's fence.
fn lost_rust_tests(versions: &Versions<'_>) -> Option<Sign> {
    static TEST_MODULE: LazyLock<Regex> = LazyLock::new(|| regex(r"\#\[cfg\(test\)\]\s*(?:pub\s+)?mod\s+\w+\s*;"));
    static UNRUN_EXAMPLE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^\s*//[/!]\s*```.*\b(?:ignore|no_run|should_panic)"));
    static FENCE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*//[/!]\s*```"));
    let counts = |pattern: &'static Regex| {
        [&versions.before, &versions.after].map(|file| pattern.find_iter(file.source.text).count())
    };
    let declared = [&versions.before, &versions.after].map(|file| TEST_MODULE.find_iter(&file.source.skeleton).count());
    let (unrun, fences) = (counts(&UNRUN_EXAMPLE), counts(&FENCE));
    if declared[1] < declared[0]
        && versions.after.cases.len() <= versions.before.cases.len()
        && versions.change.after.exists()
    {
        Some(versions.sign(TestsRemoved, "no longer declares a module of tests"))
    } else {
        (unrun[1] > unrun[0] && fences[1] <= fences[0])
            .then(|| versions.sign(TestsSkipped, "no longer runs an example"))
    }
}
