//! Verifying a pushed change together with its base as it is now, in a clean checkout of their merge.

use shiftwork_core::change::{BaseResult, CommandResult};
use shiftwork_core::rules::{merge, red_base};
use shiftwork_core::text::one_line;
use shiftwork_core::wording::{self, Unproven};
use shiftwork_lease::Oid;
use shiftwork_lease::evidence::{CheckRun, Evidence, RedBase};

use super::checks::{self, Checked};
use super::evidence::{Gathering, run_in_scratch};
use super::{base, commands, reviewer};
use crate::claim::{Claim, Flow};

const SETTING: &str = "together with the base";

pub(crate) enum Together {
    Passed {
        checks: Vec<CheckRun>,
        evidence: Option<Box<Evidence>>,
    },
    /// `is_about_code` unless the setup hook, the sandbox or a time-out may be the cause.
    Failed {
        reason: String,
        is_about_code: bool,
    },
    BaseIsRed(Box<RedBase>),
    Unproven(Unproven),
}

/// `merged` is the merge onto the commit `base`. With `prove`, the evidence is gathered anew, and must be complete.
pub(crate) fn verify_together(claim: &Claim<'_>, base: &Oid, merged: &Oid, prove: bool) -> Flow<Together> {
    let config = claim.engine.config();
    let mut results = vec![];
    if !config.checks.is_empty() {
        base::fill_empty_cache(claim)?;
        let first = run_in_scratch(claim, merged, SETTING, &config.checks)?;
        let is_worth_a_second_try = first.failed().next().is_some() && !red_base::is_local(&first);
        let second =
            is_worth_a_second_try.then(|| run_in_scratch(claim, merged, SETTING, &config.checks)).transpose()?;
        let last = second.as_ref().unwrap_or(&first);
        commands::record_refusals(claim, last.refusals());
        if let Some(failed) = last.failed().next() {
            return after_failure(claim, base, last, failed);
        }
        let first_try = |check: &CommandResult| first.check(&check.command).filter(|it| it.failure.is_some()).cloned();
        results = last.checks.iter().map(|check| (check.clone(), first_try(check))).collect();
    }
    let checked = Checked::of(claim, &results);
    if !prove {
        return Ok(Together::Passed { checks: checked.shown(claim), evidence: None });
    }
    let mut gathering = Gathering::begin(claim, merged, base, checked)?;
    let new_tests = gathering.new_tests()?;
    let review = reviewer::review(claim, None, &gathering, (base, merged))?.unwrap_or_default();
    let evidence = gathering.into_evidence(new_tests, None, review);
    Ok(match merge::unproven(&evidence, &*claim.item()?) {
        Some(gap) => Together::Unproven(gap),
        None => Together::Passed { checks: evidence.checks.clone(), evidence: Some(evidence.into()) },
    })
}

fn after_failure(claim: &Claim<'_>, base: &Oid, all: &BaseResult, failed: &CommandResult) -> Flow<Together> {
    let is_setup = all.checks.is_empty();
    if !is_setup && let Some(red) = checks::excuse(claim, base, failed)? {
        return Ok(Together::BaseIsRed(red.into()));
    }
    let what = if is_setup { commands::SETUP.into() } else { commands::check_name(&failed.command) };
    let failure = one_line(&claim.sanitize(&wording::failed_check(&what, failed).what), 600);
    let reason = format!("together with {} at {}, {failure}", claim.real_base(), base.short());
    Ok(Together::Failed { reason, is_about_code: !is_setup && !red_base::is_local(all) })
}
