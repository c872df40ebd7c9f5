//! Gathering the evidence that takes no model: the flags, the new tests on the base's code, and a second run.

use shiftwork_core::change::{BaseResult, Candidate, Remark};
use shiftwork_core::evidence::new_tests::{self, Verdict};
use shiftwork_core::evidence::{self, Analysis, Conventions, Overlay, Sign};
use shiftwork_core::ports::{Launch, Scratch};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::one_line;
use shiftwork_core::{Result, wording};
use shiftwork_lease::evidence::{Credit, Evidence, Flag, FlagKind, NewTests, Recheck, Review};
use shiftwork_lease::{Event, Oid};

use super::base::{self, BaseCommand};
use super::checks::{self, Checked};
use super::prepare::Workbench;
use super::{StageResult, commands};
use crate::claim::{Claim, Flow, Stop};
use crate::runs;

/// The most flagged paths whose reason the ledger keeps from one run.
const MAX_RECORDED: usize = 200;

/// What is known of a candidate so far.
pub(super) struct Gathering<'c> {
    claim: &'c Claim<'c>,
    commit: Oid,
    fork: Oid,
    pub checked: Checked,
    analysis: Analysis,
    /// `None` if nothing called for it, or it could not be had.
    on_base: Option<BaseResult>,
    /// The change's edits to what instructs agents.
    pub instructions: Vec<(String, Overlay)>,
    pub unknown: Vec<String>,
}

impl<'c> Gathering<'c> {
    pub fn begin(claim: &'c Claim<'c>, commit: &Oid, fork: &Oid, checked: Checked) -> Flow<Self> {
        let workspace = &claim.engine.ports.workspace;
        let item = claim.item()?;
        let conventions = Conventions::new(claim.engine.config(), &item.location)?;
        let changes = workspace.file_changes(fork, commit, &|path| conventions.reading_order(path))?;
        let failure = std::cell::RefCell::new(None);
        let read =
            |path: &str| workspace.text_at(fork, path).unwrap_or_else(|error| failure.replace(Some(error)).and(None));
        let analysis = evidence::analyse(&changes, &conventions, &read);
        if let Some(error) = failure.into_inner() {
            return Err(error.into());
        }
        let paths = changes.into_iter().map(|change| change.path);
        let mut gathering = Self {
            claim,
            commit: commit.clone(),
            fork: fork.clone(),
            unknown: Vec::from_iter(checked.report_fault.clone()),
            checked,
            analysis,
            on_base: None,
            instructions: paths
                .filter(|path| evidence::is_agent_instructions(path))
                .map(|path| (path, Overlay::Other))
                .collect(),
        };
        let Self { analysis, checked, .. } = &gathering;
        let has_counts = checked.runs.iter().any(|run| run.tests.is_some());
        if !checked.runs.is_empty() && (has_counts || analysis.has_code || !analysis.tests.is_empty()) {
            gathering.on_base = gathering.or_unknown("the base could not be checked", base::result(claim, fork))?;
        }
        if gathering.checked.report_fault.is_none() {
            let fewer =
                evidence::compare_runs(&gathering.analysis, &gathering.checked.runs, gathering.on_base.as_ref());
            gathering.analysis.signs.extend(fewer);
        }
        Ok(gathering)
    }

    /// Evidence that cannot be had never costs the item its pull request.
    fn or_unknown<T>(&mut self, what: &str, result: Flow<T>) -> Flow<Option<T>> {
        match result {
            Err(Stop::Error(error)) if self.claim.check_not_halted().is_ok() => {
                self.unknown.push(self.claim.sanitize(&format!("{what}: {}", one_line(&error.message, 200))));
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    pub fn flags(&self) -> Vec<Flag> {
        self.flags_of(&self.analysis.signs)
    }

    fn flags_of(&self, signs: &[Sign]) -> Vec<Flag> {
        let mut flags = evidence::to_flags(signs, &self.claim.summary().flagged);
        for text in flags.iter_mut().flat_map(|flag| flag.paths.iter_mut().chain(&mut flag.details)) {
            *text = self.claim.sanitize(text);
        }
        flags
    }

    /// Writes down the agent's reason for what it has newly done to tests and checks, or else asks for it, once.
    pub fn ask_for_reasons(&self, bench: &mut Workbench) -> Result<Option<StageResult>> {
        let claim = self.claim;
        let summary = claim.summary();
        let mut open = self.analysis.signs.clone();
        open.retain(|sign| {
            let known = summary.flagged.get(&sign.at);
            sign.at.kind.needs_reason() && (known.is_none() || (known == Some(&None) && summary.was_asked_for_reasons))
        });
        // What is on the branch already may be a person's work, which no agent is asked to undo.
        if let Some(tip) = claim.branch_tip().filter(|_| !open.is_empty() && summary.pushed.is_some()) {
            let is_new = claim.engine.ports.workspace.changed_paths(&tip, &self.commit)?;
            let is_theirs = summary.pushed.as_ref() != Some(&tip);
            open.retain(|sign| sign.at.path.as_ref().map_or(!is_theirs, |path| is_new.contains(path)));
        }
        let may_ask = !summary.was_asked_for_reasons && runs::can_afford_run(claim);
        if open.is_empty() || (bench.flag_reason.is_none() && !may_ask) {
            return Ok(None);
        }
        let mut flagged: Vec<_> = open.iter().map(|sign| sign.at.clone()).collect();
        flagged.sort();
        flagged.dedup();
        flagged.truncate(MAX_RECORDED);
        let reason = bench.flag_reason.take();
        bench.awaits_reason = reason.is_none();
        claim.held.record(Event::Flagged { flagged, reason });
        Ok(bench.awaits_reason.then(|| StageResult::Objected(wording::undo_or_explain(&self.flags_of(&open)))))
    }

    pub fn new_tests(&mut self) -> Flow<(NewTests, Vec<String>)> {
        let runs = self.checked.runs.iter().filter(|run| new_tests::may_run_tests(run));
        let checks: Vec<_> = runs.map(|run| run.command.clone()).collect();
        let verdict = match self.on_base.clone() {
            _ if self.analysis.tests.is_empty() => Verdict::of(NewTests::None),
            _ if checks.is_empty() => Verdict::unknown("no check runs the new tests"),
            Some(base) if self.checked.report_fault.is_none() => self.try_tests_on(&base, &checks)?,
            _ => Verdict::of(NewTests::Unknown),
        };
        self.unknown.extend(verdict.why_unknown.map(|why| self.claim.sanitize(&why)));
        Ok((verdict.label, checks::names(self.claim, &verdict.failing)))
    }

    fn try_tests_on(&mut self, base: &BaseResult, checks: &[String]) -> Flow<Verdict> {
        let trial = self.run_overlaid(
            (&self.fork, &self.commit),
            &self.analysis.tests,
            "with the new tests on the base's code",
            checks,
        );
        let Some(trial) = self.or_unknown("the new tests could not be run on the base's code", trial)? else {
            return Ok(Verdict::of(NewTests::Unknown));
        };
        let verdict = new_tests::judge(&trial, base, &self.checked.runs, self.analysis.added);
        Ok(match checks::report_fault(self.claim, trial.checks.iter()) {
            Some(fault) if verdict.label != NewTests::DoNotBuild => {
                Verdict::unknown(format!("on the base's code, {fault}"))
            }
            _ => verdict,
        })
    }

    /// All that is known of the commit.
    pub fn into_evidence(
        self,
        (new_tests, fail_on_base): (NewTests, Vec<String>),
        recheck: Option<Recheck>,
        review: Review,
    ) -> Evidence {
        let claim = self.claim;
        Evidence {
            flags: self.flags(),
            commit: self.commit,
            base: self.fork,
            checks: self.checked.shown(claim),
            new_tests,
            fail_on_base,
            unknown: self.unknown,
            recheck,
            review,
            author: author(&claim.summary()),
        }
    }

    /// The checks once more, if they may have passed only thanks to a flagged file or to one that is in no commit.
    pub fn recheck(&mut self, candidate: &Candidate, new_tests: NewTests) -> Flow<Option<Recheck>> {
        let claim = self.claim;
        // Edited tests that ask nothing new of the code may only have been made to let it through.
        if matches!(new_tests, NewTests::PassOnBase | NewTests::None) {
            self.analysis.restored.append(&mut self.analysis.edited);
        }
        let checks = &claim.engine.config().checks;
        if checks.is_empty() {
            return Ok(None);
        }
        let mut outside = claim.tree.edited_dependencies();
        outside.extend(candidate.remarks.iter().filter_map(|remark| match remark {
            Remark::Private(path) | Remark::Dependencies(path) | Remark::Ignored(path) => Some(path.clone()),
            _ => None,
        }));
        if outside.is_empty() && self.analysis.restored.is_empty() {
            return Ok(None);
        }
        let trial = self.run_overlaid((&self.commit, &self.fork), &self.analysis.restored, CLEAN, checks);
        let trial = self.or_unknown("the checks could not be run a second time", trial)?;
        let ran = trial.filter(|trial| !trial.checks.is_empty());
        let passed = ran.as_ref().map(|trial| trial.failed().next().is_none());
        let failing: Vec<_> =
            ran.iter().flat_map(|trial| trial.failed()).flat_map(|run| run.tests.failing.clone()).collect();
        if passed == Some(false) {
            let sign =
                |path: &String| Sign::new(FlagKind::ProtectedPath, path, "was edited or added, and is in no commit");
            self.analysis.signs.extend(outside.iter().map(sign));
        }
        let restored: Vec<_> = self.analysis.restored.iter().map(|(path, _)| path.clone()).collect();
        Ok(Some(Recheck { restored: checks::names(claim, &restored), passed, failing: checks::names(claim, &failing) }))
    }

    fn run_overlaid(
        &self,
        (under, other): (&Oid, &Oid),
        overlays: &[(String, Overlay)],
        setting: &str,
        checks: &[String],
    ) -> Flow<BaseResult> {
        run_in_scratch(self.claim, &self.claim.engine.ports.workspace.overlay(under, other, overlays)?, setting, checks)
    }
}

const CLEAN: &str = "in a clean checkout";

/// For a commit that is on the branch already, as after a person's push. Its checks are told of, and gate nothing.
pub(super) fn check_pushed(claim: &Claim<'_>, commit: &Oid) -> Flow<Option<Checked>> {
    let checks = &claim.engine.config().checks;
    if checks.is_empty() {
        return Ok(Some(Checked::default()));
    }
    let results: Vec<_> = match run_in_scratch(claim, commit, CLEAN, checks) {
        Err(Stop::Error(_)) => return Ok(None),
        result => result?.checks.into_iter().map(|result| (result, None)).collect(),
    };
    Ok((!results.is_empty()).then(|| Checked::of(claim, &results)))
}

/// A throwaway worktree under a name of its own, so that its hooks leave alone what the item's have set up.
pub(super) struct Trial(Box<dyn Scratch>, String);

impl Trial {
    pub fn at(claim: &Claim<'_>, commit: &Oid) -> Result<Self> {
        Ok(Self(claim.tree.scratch(commit, &claim.real_base())?, format!("{}-trial", claim.id())))
    }
}

impl Scratch for Trial {
    fn place(&self) -> Launch {
        let mut place = self.0.place();
        place.env.push(("SHIFTWORK_ITEM".into(), self.1.clone()));
        place
    }

    fn copy_private_files(&self) -> Result<()> {
        self.0.copy_private_files()
    }
}

pub(super) fn run_in_scratch(claim: &Claim<'_>, commit: &Oid, setting: &str, checks: &[String]) -> Flow<BaseResult> {
    claim.stage(&format!("running the checks {setting}"));
    let tree = Trial::at(claim, commit)?;
    base::copy_cache(claim, &tree.place())?;
    tree.copy_private_files()?;
    let runner = base::runner(claim);
    let mut run = |BaseCommand { what, launch, .. }| commands::run_stage(claim, &format!("{what} {setting}"), &launch);
    let result = runner.run_some(&tree, commit, checks, &mut run)?;
    runner.tear_down(&tree)?;
    result.ok_or_else(|| claim.interrupted())
}

/// A last run with no outcome is only reserved. An earlier one may have finished just before a crash.
fn author(summary: &LedgerSummary) -> Option<Credit> {
    let mut runs = summary.writing_runs();
    runs.next_back().filter(|run| run.outcome.is_some()).or_else(|| runs.next_back()).map(|run| run.credit())
}
