//! Raising the flags: from the files of a change, and from how its checks ran beside the base's.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use shiftwork_lease::evidence::{CheckRun, Flag, FlagKind, FlaggedPath};

use super::called::Called;
use super::paths::{self, Conventions};
use super::source::{Language, squeezed};
use super::weakening::{self, Versions};
use super::{Content, FileChange, Overlay, manifests, rust};
use crate::change::{BaseResult, is_source};
use crate::text::{fingerprint, one_line, plural};

const MAX_PATHS: usize = 100;
const MAX_DETAILS: usize = 10;

/// One reason for a flag.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sign {
    pub at: FlaggedPath,
    /// It reads on from the path. It may be empty.
    pub detail: String,
}

impl Sign {
    pub fn new(kind: FlagKind, path: &str, detail: impl Into<String>) -> Self {
        let detail = detail.into();
        Self { at: FlaggedPath { kind, path: Some(path.into()), about: fingerprint([&detail]) }, detail }
    }

    fn of_checks(kind: FlagKind, detail: String) -> Self {
        Self { at: FlaggedPath { kind, path: None, about: String::new() }, detail }
    }
}

/// What the files of a change tell.
#[derive(Debug, Clone, Default)]
pub struct Analysis {
    pub signs: Vec<Sign>,
    /// What turns the base into the base with the change's tests. Empty if it has no new or edited test.
    pub tests: Vec<(String, Overlay)>,
    /// What takes the flagged tests, scripts and settings of the change back to the base's.
    pub restored: Vec<(String, Overlay)>,
    /// The same for the tests that it only edits. Empty if it changes nothing but tests.
    pub edited: Vec<(String, Overlay)>,
    /// How many single tests are new.
    pub added: usize,
    /// It touches code in a language whose test runners count their tests.
    pub has_code: bool,
    merged: usize,
}

/// `read_base` gives any file of the base.
pub fn analyse(
    changes: &[FileChange],
    conventions: &Conventions<'_>,
    read_base: &dyn Fn(&str) -> Option<String>,
) -> Analysis {
    let config = conventions.config;
    let commands: Vec<_> = config.checks.iter().chain(&config.hooks.setup).cloned().collect();
    let called = Called::by(&commands, read_base);
    let mut signs = vec![];
    let mut restored = BTreeSet::new();
    let mut code = vec![];
    let new_tests = changes.iter().filter(|change| !change.before.exists() && conventions.is_test(&change.path));
    let moved: HashSet<_> = new_tests.map(|change| change.after.text()).collect();
    for change in changes {
        let path = &change.path;
        let is_test = conventions.is_test(path);
        let versions = Versions::of(change, is_test);
        // A file of tests that a check starts by name is judged as tests, or no test could be added to it.
        let holds_tests = is_test && versions.as_ref().is_some_and(Versions::had_assertions);
        let mut steering = manifests::signs(change);
        if !holds_tests && called.is_altered_by(change) {
            steering.push(Sign::new(FlagKind::ProtectedPath, path, "is run by the checks"));
        } else if paths::is_check_settings(path, &called.commands)
            && !path.contains("fixtures/")
            && !path.contains("testdata/")
        {
            steering.push(Sign::new(FlagKind::ProtectedPath, path, "holds settings of the checks"));
        }
        let steers = steering.iter().any(|sign| sign.at.kind == FlagKind::ProtectedPath);
        restored.extend(steers.then_some(path));
        signs.extend(steering);
        let protection = conventions.protection(path, !change.before.exists());
        signs.extend(protection.map(|what| Sign::new(FlagKind::ProtectedPath, path, what)));
        if paths::is_dependency_list(path) && !is_test {
            signs.push(Sign::new(FlagKind::Dependencies, path, ""));
        }
        match versions {
            Some(versions) => code.push(versions),
            None if is_test && !steers => signs.extend(weakening::of_data(change, &moved)),
            None if change.before.text().contains("#[test]") => {
                signs.push(Sign::new(FlagKind::TestsChanged, path, "can no longer be read"));
            }
            None => {}
        }
    }
    let outcome = weakening::of_tests(&code);
    let tests = tests_of(changes, &code, conventions, &restored);
    let on_tests = || outcome.signs.iter().chain(&signs).filter(|sign| sign.at.kind != FlagKind::ProtectedPath);
    restored.extend(on_tests().filter(|sign| sign.at.kind.needs_reason()).filter_map(|sign| sign.at.path.as_ref()));
    let edited =
        on_tests().filter(|sign| sign.at.kind == FlagKind::TestsChanged).filter_map(|sign| sign.at.path.as_ref());
    let touches_code = changes.iter().any(|change| !conventions.is_test(&change.path) && is_source(&change.path));
    let edited: BTreeSet<_> = edited.filter(|path| touches_code && !restored.contains(path)).collect();
    let restore = |change: &FileChange| match conventions.is_test(&change.path) || !is_rust(change) {
        true => (change.path.clone(), Overlay::Other),
        false => {
            (change.path.clone(), Overlay::Text(rust::graft(change.after.text(), change.before.text(), |_| false)))
        }
    };
    let [restored, edited] = [restored, edited]
        .map(|paths| Vec::from_iter(changes.iter().filter(|it| paths.contains(&it.path)).map(restore)));
    signs.extend(outcome.signs);
    signs.extend(code.iter().flat_map(|versions| weakening::of_code(versions, &called.commands, conventions)));
    if config.checks.is_empty() {
        signs.push(Sign::of_checks(FlagKind::NoChecks, String::new()));
    }
    Analysis {
        signs,
        tests,
        restored,
        edited,
        added: outcome.added,
        has_code: !code.is_empty(),
        merged: outcome.merged,
    }
}

fn is_rust(change: &FileChange) -> bool {
    Language::of(&change.path) == Some(Language::Rust)
}

/// `steering` files stay as the base has them, since they could make any test fail there.
fn tests_of(
    changes: &[FileChange],
    code: &[Versions<'_>],
    conventions: &Conventions<'_>,
    steering: &BTreeSet<&String>,
) -> Vec<(String, Overlay)> {
    let whole = changes.iter().filter(|change| conventions.is_test(&change.path) && !steering.contains(&change.path));
    let mut overlays: BTreeMap<_, _> = whole.clone().map(|change| (change.path.clone(), Overlay::Other)).collect();
    let is_data = |change: &&FileChange| Language::of(&change.path).is_none() || change.after == Content::Opaque;
    let mut has_news = whole.filter(is_data).any(|change| {
        let old: HashSet<_> = change.before.text().lines().collect();
        change.after == Content::Opaque || change.after.text().lines().any(|line| !old.contains(line))
    });
    let mut inline = vec![];
    for versions in code.iter().filter(|versions| !steering.contains(&versions.change.path)) {
        let [old, new] = [&versions.before, &versions.after].map(|file| Vec::from_iter(file.lines().map(squeezed)));
        let known: HashSet<_> = old.iter().collect();
        has_news |= versions.before.squeezed() != versions.after.squeezed()
            && new.iter().any(|line| !line.is_empty() && !known.contains(line));
        if !conventions.is_test(&versions.change.path) && is_rust(versions.change) {
            inline.push((versions.change, old != new));
        }
    }
    // The file of a new module is of no use unless its parent declares it.
    let new_files = inline.iter().filter(|(change, has_tests)| *has_tests && !change.before.exists());
    let names: HashSet<_> = new_files.flat_map(|(change, _)| change.path.trim_end_matches(".rs").split('/')).collect();
    for (change, has_tests) in inline.iter().filter(|(change, _)| change.after.exists()) {
        let with_modules = rust::graft(change.before.text(), change.after.text(), |name| names.contains(name));
        if *has_tests || with_modules != rust::graft(change.before.text(), change.after.text(), |_| false) {
            overlays.insert(change.path.clone(), Overlay::Text(with_modules));
        }
    }
    if has_news { overlays.into_iter().collect() } else { vec![] }
}

/// Whatever the trick, it shows if fewer tests run than on the base.
pub fn compare_runs(analysis: &Analysis, runs: &[CheckRun], base: Option<&BaseResult>) -> Vec<Sign> {
    let mut signs = vec![];
    for run in runs.iter().filter(|run| run.passed) {
        let on_base = base.and_then(|base| base.check(&run.command));
        let before = on_base.and_then(|result| result.tests.counts);
        let now = run.tests.unwrap_or_default();
        let failed_on_base = on_base.is_some_and(|result| result.failure.is_some());
        // A check that ignores its failures on the base too is not this change's doing.
        let ignored = before.filter(|_| !failed_on_base).map_or(0, |before| before.failed);
        if now.failed > ignored {
            let detail = format!("a check passes although it reports {}", plural(now.failed as usize, "failed test"));
            signs.push(Sign::of_checks(FlagKind::TestsSkipped, detail));
        }
        let Some(before) = before.filter(|before| now.ran().saturating_add(analysis.merged as u64) < before.ran())
        else {
            continue;
        };
        let kind = if now.skipped > before.skipped { FlagKind::TestsSkipped } else { FlagKind::TestsRemoved };
        let detail = format!("a check runs {}, and {} on the base", plural(now.ran() as usize, "test"), before.ran());
        signs.push(Sign::of_checks(kind, detail));
    }
    signs
}

/// One flag for each kind, the gravest first. `reasons` are the agent's.
pub fn to_flags(signs: &[Sign], reasons: &BTreeMap<FlaggedPath, Option<String>>) -> Vec<Flag> {
    let mut by_kind: BTreeMap<FlagKind, BTreeSet<&Sign>> = BTreeMap::new();
    for sign in signs {
        by_kind.entry(sign.at.kind).or_default().insert(sign);
    }
    let flag = |(kind, signs): (FlagKind, BTreeSet<&Sign>)| {
        let paths: BTreeSet<_> = signs.iter().filter_map(|sign| sign.at.path.clone()).collect();
        let detail = |sign: &&Sign| match &sign.at.path {
            Some(path) => one_line(&format!("{path}: {}", sign.detail), 300),
            None => sign.detail.clone(),
        };
        let mut details: Vec<_> = signs.iter().filter(|sign| !sign.detail.is_empty()).map(detail).collect();
        if details.len() > MAX_DETAILS {
            let more = details.split_off(MAX_DETAILS - 1).len();
            details.push(format!("and {more} more"));
        }
        let given: BTreeSet<_> = signs.iter().filter_map(|sign| reasons.get(&sign.at)?.as_deref()).collect();
        let reason = (!given.is_empty()).then(|| Vec::from_iter(given).join(" "));
        Flag { kind, paths: paths.into_iter().take(MAX_PATHS).collect(), details, reason }
    };
    by_kind.into_iter().map(flag).collect()
}
