//! What a run of the change's tests on the base's code shows.

use std::sync::LazyLock;

use shiftwork_lease::evidence::{CheckRun, NewTests};

use crate::change::{BaseResult, CommandResult};
use crate::pattern::Regex;

static LINTER: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"\w*lint\w*|(?:go|rust)?fmt|format|clippy|prettier|ruff|black|flake8|mypy|pyright|tsc|typecheck|vet|biome|audit|deny";
    Regex::new(&format!(r"\b(?:{names})\b")).unwrap()
});

/// Whether the check may run tests. A linter that objects to half of a change would show nothing.
pub fn may_run_tests(check: &CheckRun) -> bool {
    check.tests.is_some() || check.command.contains("test") || !LINTER.is_match(&check.command)
}

pub const NOT_COUNTED: &str =
    "the checks run as many tests with the new ones as without. See that the test runner finds them";

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub label: NewTests,
    /// The tests that fail there, and not on the base as it is.
    pub failing: Vec<String>,
    /// Set with [`NewTests::Unknown`].
    pub why_unknown: Option<String>,
}

impl Verdict {
    pub fn of(label: NewTests) -> Self {
        Self { label, failing: vec![], why_unknown: None }
    }

    pub fn unknown(why: impl Into<String>) -> Self {
        Self { why_unknown: Some(why.into()), ..Self::of(NewTests::Unknown) }
    }
}

/// `trial` is the run on the base's code with the change's tests, of which `added` are new. `own` are the change's
/// checks.
pub fn judge(trial: &BaseResult, base: &BaseResult, own: &[CheckRun], added: usize) -> Verdict {
    if trial.checks.is_empty() || base.checks.is_empty() {
        return Verdict::unknown("the setup hook fails on the base");
    }
    let judge = |run: &CommandResult| {
        let own = own.iter().find(|check| check.command == run.command)?;
        Some(judge_check(run, base.check(&run.command)?, own))
    };
    let verdicts: Vec<_> = trial.checks.iter().filter_map(judge).collect();
    let first = |label| verdicts.iter().find(|verdict| verdict.label == label).cloned();
    let is_counted = trial.checks.iter().any(|run| run.tests.counts.is_some());
    let total = |result: &BaseResult| -> u64 {
        let same = result.checks.iter().filter(|run| trial.check(&run.command).is_some());
        same.filter_map(|run| run.tests.counts).fold(0, |sum, counts| sum.saturating_add(counts.ran()))
    };
    [NewTests::FailOnBase, NewTests::DoNotBuild, NewTests::Unknown].into_iter().find_map(first).unwrap_or_else(|| {
        if verdicts.is_empty() {
            Verdict::unknown("no check ran them")
        } else if added > 0 && is_counted && total(trial) == total(base) {
            Verdict::unknown(NOT_COUNTED)
        } else {
            Verdict::of(NewTests::PassOnBase)
        }
    })
}

fn judge_check(run: &CommandResult, on_base: &CommandResult, own: &CheckRun) -> Verdict {
    let Some(failure) = &run.failure else { return Verdict::of(NewTests::PassOnBase) };
    let is_news = |name: &&String| !on_base.tests.failing.contains(name) && !own.failing.contains(name);
    let failing: Vec<_> = run.tests.failing.iter().filter(is_news).cloned().collect();
    let counts_failures = run.tests.counts.is_some_and(|counts| counts.failed > 0);
    if !run.refusals.is_empty() {
        Verdict::unknown("the sandbox refused a check something there")
    } else if run.tests.broken && !on_base.tests.broken {
        Verdict::of(NewTests::DoNotBuild)
    } else if !failing.is_empty() {
        Verdict { failing, ..Verdict::of(NewTests::FailOnBase) }
    } else if on_base.failure.is_some() {
        Verdict::unknown("a check fails on the base without them too")
    } else if own.flaky {
        Verdict::unknown("a check is flaky")
    } else if run.ran_to_its_end && (counts_failures || own.tests.is_none()) {
        Verdict::of(NewTests::FailOnBase)
    } else {
        Verdict::unknown(format!("a check {failure} there, and named no failing test"))
    }
}
