//! Running the checks on a candidate, and finding out whose fault it is when one fails.

use shiftwork_core::change::CommandResult;
use shiftwork_core::ports::Exit;
use shiftwork_core::rules::{Hold, red_base};
use shiftwork_core::text::one_line;
use shiftwork_core::wording;
use shiftwork_lease::Oid;
use shiftwork_lease::evidence::{CheckRun, RedBase};

use super::author::{self, Authored};
use super::prepare::Workbench;
use super::{StageResult, Task, base, commands};
use crate::claim::{Claim, Flow, Stop};

/// The most failing tests that the ledger names for one check.
const MAX_NAMED: usize = 20;

/// How the checks went on one commit.
#[derive(Clone, Default)]
pub(super) struct Checked {
    pub runs: Vec<CheckRun>,
    /// What is wrong with the file of `tests.report`.
    pub report_fault: Option<String>,
}

impl Checked {
    /// Each result comes with the first try, if that failed.
    pub fn of(claim: &Claim<'_>, results: &[(CommandResult, Option<CommandResult>)]) -> Self {
        let run = |(result, first_try): &(CommandResult, Option<CommandResult>)| CheckRun {
            command: result.command.clone(),
            passed: result.failure.is_none(),
            seconds: result.seconds.round() as u64,
            flaky: first_try.is_some(),
            tests: result.tests.counts,
            failing: names(claim, &first_try.as_ref().unwrap_or(result).tests.failing),
        };
        let report_fault = report_fault(claim, results.iter().map(|(result, _)| result));
        let mut runs: Vec<_> = results.iter().map(run).collect();
        if report_fault.is_some() {
            runs.iter_mut().for_each(|run| run.tests = None);
        }
        Self { runs, report_fault }
    }

    /// The runs, fit to be stored and shown.
    pub fn shown(self, claim: &Claim<'_>) -> Vec<CheckRun> {
        self.runs.into_iter().map(|run| CheckRun { command: claim.sanitize(&run.command), ..run }).collect()
    }
}

pub(super) fn names(claim: &Claim<'_>, all: &[String]) -> Vec<String> {
    all.iter().take(MAX_NAMED).map(|name| claim.sanitize(name)).collect()
}

pub(super) fn report_fault<'r>(claim: &Claim<'_>, results: impl Iterator<Item = &'r CommandResult>) -> Option<String> {
    let path = claim.engine.config().tests.report.as_ref()?;
    let reports: Vec<_> = results.filter_map(|result| result.tests.report.as_ref()).collect();
    let fault = match reports.iter().find_map(|report| report.as_ref().err()) {
        Some(fault) => fault,
        None if reports.is_empty() => "was not written by any check",
        None => return None,
    };
    Some(claim.sanitize(&format!("the test report {path} {}", one_line(fault, 200))))
}

/// The error is what the pipeline must deal with first. `fork` is where the work leaves the base.
pub(super) fn run(
    claim: &Claim<'_>,
    task: &Task<'_>,
    bench: &mut Workbench,
    authored: Option<&Authored>,
    fork: &Oid,
) -> Flow<Result<Checked, StageResult>> {
    let mut results = vec![];
    for check in &claim.engine.config().checks {
        claim.stage(&format!("check: {}", one_line(check, 100)));
        let (mut result, mut paths) = run_one(claim, check)?;
        let mut first_try = None;
        // A second try would not end a time-out or a refusal, and would not be of the same files after an edit.
        if result.failure.is_some() && result.ran_to_its_end && result.refusals.is_empty() && paths.is_empty() {
            claim.stage(&format!("check, second try: {}", one_line(check, 100)));
            first_try = Some(result);
            (result, paths) = run_one(claim, check)?;
        }
        if result.failure.is_some() {
            return after_failure(claim, task, bench, authored, fork, &result).map(Err);
        } else if !paths.is_empty() {
            return Ok(Err(StageResult::CheckChanged { check: check.clone(), paths }));
        }
        results.push((result, first_try));
    }
    Ok(Ok(Checked::of(claim, &results)))
}

/// Also gives the files of the work that the check changed.
fn run_one(claim: &Claim<'_>, check: &str) -> Flow<(CommandResult, Vec<String>)> {
    let launch = || commands::check(claim.engine.config(), claim.tree.place(), check);
    let commands::OnWork { ran, took, changed } = commands::run_on_work(claim, &commands::check_name(check), launch)?;
    commands::record_refusals(claim, ran.refusals.clone());
    if ran.exit == Exit::Stopped {
        return Err(claim.interrupted());
    }
    Ok((CommandResult::new(check, ran, took), changed))
}

fn after_failure(
    claim: &Claim<'_>,
    task: &Task<'_>,
    bench: &mut Workbench,
    authored: Option<&Authored>,
    fork: &Oid,
    result: &CommandResult,
) -> Flow<StageResult> {
    let failed = StageResult::Failed(wording::failed_check(&commands::check_name(&result.command), result));
    if claim.item()?.has_label(red_base::FIX_BASE) {
        return Ok(failed);
    }
    let Some(red) = excuse(claim, fork, result)? else { return Ok(failed) };
    if !claim.engine.is_same_code(fork, &claim.base_tip()?) {
        // The base may have been mended since.
        bench.want_base(claim)?;
        return Ok(StageResult::MergeDue);
    }
    author::park(claim, task, bench, authored);
    Err(Stop::Hold(Hold::BaseRed(Box::new(red))))
}

/// What fails on the commit `base`, if that covers the failure of `result`.
pub(super) fn excuse(claim: &Claim<'_>, base: &Oid, result: &CommandResult) -> Flow<Option<RedBase>> {
    let shown = CommandResult { command: claim.sanitize(&result.command), ..result.clone() };
    Ok(base::confirm_red(claim, base, Some(&result.command))?.filter(|red| red_base::excuses(&red.checks, &shown)))
}
