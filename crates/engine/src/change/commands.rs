//! The project's own commands, as the stages run them.

use std::time::Duration;

use shiftwork_core::change::Setback;
use shiftwork_core::ports::{Exit, Launch, Ran, Tool, Watch, Worktree};
use shiftwork_core::sandbox::refusals::MAX_REFUSALS;
use shiftwork_core::{Config, Result};
use shiftwork_lease::ledger::Refusal;
use shiftwork_lease::{Event, ItemId};

use crate::Engine;
use crate::claim::{Claim, Flow};

pub(crate) const SETUP: &str = "the setup hook";

pub(crate) fn check_name(check: &str) -> String {
    format!("the check `{check}`")
}

pub(super) fn check(config: &Config, place: Launch, check: &str) -> Launch {
    Launch { report: config.tests.report.clone(), ..place.shell(check) }
}

/// Turns a command that did not pass into a setback.
pub(crate) fn judge(claim: &Claim<'_>, what: &str, ran: Ran) -> Flow<Result<(), Setback>> {
    record_refusals(claim, ran.refusals);
    match ran.exit {
        Exit::Code(0) => Ok(Ok(())),
        Exit::Stopped => Err(claim.interrupted()),
        exit => Ok(Err(Setback { what: format!("{what} {exit}"), output: ran.output })),
    }
}

pub(crate) fn run(claim: &Claim<'_>, what: &str, launch: &Launch) -> Flow<Result<(), Setback>> {
    judge(claim, what, run_stage(claim, what, launch)?)
}

pub(super) fn run_stage(claim: &Claim<'_>, what: &str, launch: &Launch) -> Result<Ran> {
    claim.engine.ports.shell.run_stage(claim.id(), what, launch, claim)
}

/// Writes down those that are news, so that any clone can say what the sandbox refused.
pub(crate) fn record_refusals(claim: &Claim<'_>, mut refusals: Vec<Refusal>) {
    if refusals.is_empty() {
        return;
    }
    let known = claim.summary().refusals;
    refusals.retain(|refusal| !known.contains(refusal));
    refusals.truncate(MAX_REFUSALS.saturating_sub(known.len()));
    if !refusals.is_empty() {
        claim.held.record(Event::Refused { refusals });
    }
}

/// How a check or a commit went in the item's worktree.
pub(super) struct OnWork {
    pub ran: Ran,
    pub took: Duration,
    /// The files of the work that it changed.
    pub changed: Vec<String>,
}

pub(super) fn run_on_work(claim: &Claim<'_>, what: &str, launch: impl FnOnce() -> Launch) -> Flow<OnWork> {
    let clock = &claim.engine.ports.clock;
    claim.tree.begin_tool(Tool::Check)?;
    let began = clock.uptime();
    let ran = run_stage(claim, what, &launch());
    let took = clock.uptime().saturating_sub(began);
    let changed = claim.tree.end_tool(ran.as_ref().is_ok_and(Ran::passed))?;
    Ok(OnWork { ran: ran?, took, changed })
}

/// Copies files in and runs the `setup` hook, unless that has succeeded before.
pub(crate) fn set_up(engine: &Engine, id: &ItemId, tree: &dyn Worktree, watch: &dyn Watch) -> Result<Ran> {
    if !tree.needs_setup() {
        return Ok(Ran::FINE);
    }
    tree.begin_tool(Tool::Setup)?;
    let ran = match &engine.config().hooks.setup {
        Some(hook) => engine.ports.shell.run_stage(id, SETUP, &tree.place().shell(hook), watch),
        None => Ok(Ran::FINE),
    };
    tree.end_tool(ran.as_ref().is_ok_and(Ran::passed))?;
    ran
}

/// A hook that fails must not keep a finished item open for ever.
pub(crate) fn tear_down(engine: &Engine, place: Launch, watch: &dyn Watch) -> Result<()> {
    let Some(hook) = &engine.config().hooks.teardown else { return Ok(()) };
    match engine.ports.shell.run(&place.shell(hook), watch) {
        Err(error) => engine.warn(None, &format!("the teardown hook did not start: {error}")),
        Ok(ran) if !ran.passed() => engine.warn(None, &format!("the teardown hook {}", ran.exit)),
        Ok(_) => {}
    }
    Ok(())
}
