//! Running `hooks.setup` and `checks` on the base. That fills the repository's cache, and the result is kept.

use std::time::Duration;

use serde_json::json;
use shiftwork_core::change::{BaseResult, CommandResult};
use shiftwork_core::ports::{BaseLock, Exit, Launch, Ran, Scratch, Shell, Watch, Workspace};
use shiftwork_core::rules::{Hold, red_base};
use shiftwork_core::text::{fingerprint, one_line};
use shiftwork_core::{Config, Result, wording};
use shiftwork_lease::evidence::RedBase;
use shiftwork_lease::{Clock, Oid};

use super::commands;
use super::evidence::Trial;
use crate::claim::{Claim, Flow, Stop};

const LOCK_POLL: Duration = Duration::from_millis(50);

/// A run on the base needs no tracker, so that `init` can make one.
pub struct BaseRunner<'a> {
    pub config: &'a Config,
    pub workspace: &'a dyn Workspace,
    pub shell: &'a dyn Shell,
    pub clock: &'a dyn Clock,
    pub watch: &'a dyn Watch,
}

pub struct BaseCommand {
    /// Its name for people.
    pub what: String,
    pub launch: Launch,
    pub is_setup: bool,
}

impl BaseRunner<'_> {
    /// Waits for another worker's run. `None` if it is told to stop first.
    pub fn lock(&self) -> Result<Option<Box<dyn BaseLock>>> {
        while !self.watch.should_stop() && self.clock.uptime() < self.watch.deadline() {
            if let Some(lock) = self.workspace.lock_base()? {
                return Ok(Some(lock));
            }
            self.clock.sleep(LOCK_POLL);
        }
        Ok(None)
    }

    /// `run` starts each command. `None` if one was stopped.
    pub fn run(
        &self,
        tree: &dyn Scratch,
        commit: &Oid,
        run: &mut dyn FnMut(BaseCommand) -> Result<Ran>,
    ) -> Result<Option<BaseResult>> {
        self.run_some(tree, commit, &self.config.checks, run)
    }

    pub(super) fn run_some(
        &self,
        tree: &dyn Scratch,
        commit: &Oid,
        checks: &[String],
        run: &mut dyn FnMut(BaseCommand) -> Result<Ran>,
    ) -> Result<Option<BaseResult>> {
        let mut result = BaseResult { commit: commit.clone(), setup: None, checks: vec![] };
        let mut is_stopped = false;
        let setup = self.config.hooks.setup.iter().map(|hook| (true, hook));
        for (is_setup, command) in setup.chain(checks.iter().map(|check| (false, check))) {
            let what = if is_setup { commands::SETUP.into() } else { commands::check_name(command) };
            let began = self.clock.uptime();
            let launch = if is_setup {
                tree.place().shell(command)
            } else {
                commands::check(self.config, tree.place(), command)
            };
            let ran = run(BaseCommand { what, launch, is_setup })?;
            is_stopped = ran.exit == Exit::Stopped;
            let goes_on = !is_stopped && (ran.passed() || !is_setup);
            let done = CommandResult::new(command, ran, self.clock.uptime().saturating_sub(began));
            if is_setup {
                result.setup = Some(done)
            } else {
                result.checks.push(done)
            }
            if !goes_on {
                break;
            }
        }
        Ok((!is_stopped).then_some(result))
    }

    pub fn tear_down(&self, tree: &dyn Scratch) -> Result<()> {
        self.config
            .hooks
            .teardown
            .iter()
            .try_for_each(|hook| self.shell.run(&tree.place().shell(hook), self.watch).map(drop))
    }

    /// A result holds only for the commands and the sandbox that gave it.
    fn key(&self, about: &str) -> String {
        format!("base {about} {}", settings_id(self.config))
    }

    /// Whether the commands have passed with an empty cache, so that the sandbox allows all that they download.
    pub fn has_passed_cold(&self) -> bool {
        self.workspace.cached(&self.key("cold")).is_some()
    }

    pub fn keep(&self, name: &str, result: &BaseResult, was_cold: bool) {
        if was_cold && result.failed().next().is_none() {
            self.workspace.cache(&self.key("cold"), "");
        }
        self.workspace.cache(&self.key(result.commit.as_str()), &json!(result).to_string());
        self.workspace.cache(&self.key(&format!("newest of {name}")), result.commit.as_str());
    }

    /// What this clone knows of `commit`. A commit that changes only task files keeps the result of the one before.
    pub fn known(&self, name: &str, commit: &Oid) -> Option<BaseResult> {
        let of = |commit: &Oid| serde_json::from_str(&self.workspace.cached(&self.key(commit.as_str()))?).ok();
        of(commit).or_else(|| {
            let newest = Oid::new(self.workspace.cached(&self.key(&format!("newest of {name}")))?);
            let earlier = of(&newest).filter(|_| is_same_code(self.workspace, self.config, &newest, commit))?;
            Some(BaseResult { commit: commit.clone(), ..earlier })
        })
    }
}

/// Whether two commits differ only in task files.
pub(crate) fn is_same_code(workspace: &dyn Workspace, config: &Config, one: &Oid, other: &Oid) -> bool {
    let changed = || workspace.changed_paths(one, other);
    one == other || changed().is_ok_and(|paths| paths.iter().all(|path| config.is_task_file(path)))
}

/// Names the commands, and all that decides what they can reach.
pub(crate) fn settings_id(config: &Config) -> String {
    let Config { checks, hooks, sandbox, agent, worktree, tests, .. } = config;
    fingerprint([
        json!([checks, hooks.setup, sandbox, agent.pass_env, agent.wrapper, worktree.copy, tests.report]).to_string()
    ])
}

pub(super) fn runner<'a>(claim: &'a Claim<'_>) -> BaseRunner<'a> {
    let ports = &claim.engine.ports;
    let config = claim.engine.config();
    BaseRunner { config, workspace: &*ports.workspace, shell: &*ports.shell, clock: &*ports.clock, watch: claim }
}

pub(super) fn uses_cache(config: &Config) -> bool {
    config.sandbox.confines(&config.agent.wrapper) && (config.hooks.setup.is_some() || !config.checks.is_empty())
}

/// Makes sure that the cache is that of the base as it is now. Whatever the result, the item goes on.
pub(crate) fn fill_cache(claim: &Claim<'_>) -> Flow<()> {
    if !uses_cache(claim.engine.config()) {
        return Ok(());
    }
    let runner = runner(claim);
    let lock = runner.lock()?.ok_or_else(|| claim.interrupted())?;
    let name = claim.real_base();
    let commit = claim.real_base_tip()?;
    claim.engine.ports.workspace.preflight(&commit)?;
    if lock.has_cache() && runner.known(&name, &commit).is_some() {
        return Ok(());
    }
    claim.stage(&format!("filling the cache from {name}"));
    run_on_base(claim, &*lock, &commit).map(drop)
}

/// An older cache is good enough to start from.
pub(super) fn fill_empty_cache(claim: &Claim<'_>) -> Flow<()> {
    let is_empty = uses_cache(claim.engine.config()) && !runner(claim).lock()?.is_some_and(|lock| lock.has_cache());
    if is_empty { fill_cache(claim) } else { Ok(()) }
}

/// The branch that `commit` is of, with its tip.
fn branch_with(claim: &Claim<'_>, commit: &Oid) -> Result<(String, Oid)> {
    let tip = claim.real_base_tip()?;
    let is_parents = claim.parent().is_some() && !claim.is_ancestor(commit, &tip);
    Ok(if is_parents { (claim.base(), claim.base_tip()?) } else { (claim.real_base(), tip) })
}

fn run_on_base(claim: &Claim<'_>, lock: &dyn BaseLock, commit: &Oid) -> Flow<BaseResult> {
    let runner = runner(claim);
    let (name, _) = branch_with(claim, commit)?;
    // Nobody has merged a parent's code yet, so it gets only a copy of the cache.
    let tree = if claim.summary().stack.forks.is_empty() || claim.is_ancestor(commit, &claim.real_base_tip()?) {
        lock.check_out(commit, &name, false)?
    } else {
        let tree = Trial::at(claim, commit)?;
        copy_locked_cache(claim, lock, &tree.place());
        Box::new(tree)
    };
    tree.copy_private_files()?;
    let mut run = |BaseCommand { what, launch, .. }| commands::run_stage(claim, &format!("{what} on {name}"), &launch);
    let result = runner.run(&*tree, commit, &mut run)?;
    runner.tear_down(&*tree)?;
    let result = result.ok_or_else(|| claim.interrupted())?;
    runner.keep(&name, &result, false);
    if let Some(remedy) = result.failed().next().and(wording::refused_with_remedy(&result.refusals(), runner.config)) {
        claim.engine.warn(Some(claim.id()), &format!("on {name}, {}", one_line(&remedy, 1000)));
    }
    Ok(result)
}

/// How the checks go on a commit of the base. They are run once for all the items of this clone.
pub(super) fn result(claim: &Claim<'_>, commit: &Oid) -> Flow<BaseResult> {
    let runner = runner(claim);
    let lock = runner.lock()?.ok_or_else(|| claim.interrupted())?;
    runner.known(&branch_with(claim, commit)?.0, commit).map_or_else(|| run_on_base(claim, &*lock, commit), Ok)
}

/// What fails on a commit of the base twice running, unless `check` is not among it. If the base is still at that code,
/// every machine is told.
pub(crate) fn confirm_red(claim: &Claim<'_>, commit: &Oid, check: Option<&str>) -> Flow<Option<RedBase>> {
    let engine = claim.engine;
    let (name, _) = branch_with(claim, commit)?;
    let runner = runner(claim);
    let lock = runner.lock()?.ok_or_else(|| claim.interrupted())?;
    let is_it = |red: &RedBase| red.base == name && engine.is_same_code(&red.commit, commit);
    if let Some(red) = engine.red_bases().into_iter().find(is_it) {
        return Ok(Some(red));
    }
    let is_red = |result: &BaseResult| {
        red_base::failed_checks(result).iter().any(|failed| check.is_none_or(|check| failed.command == check))
    };
    let mut result = runner.known(&name, commit).map_or_else(|| run_on_base(claim, &*lock, commit), Ok)?;
    if is_red(&result) {
        claim.stage(&format!("a check fails on {name}, and gets a second try there"));
        result = run_on_base(claim, &*lock, commit)?;
    }
    if !is_red(&result) {
        if result.failed().next().is_none() {
            engine.mark_green(&name, commit)?;
        }
        return Ok(None);
    }
    let mut checks = red_base::failed_checks(&result);
    checks.iter_mut().for_each(|check| check.command = claim.sanitize(&check.command));
    let remedy = wording::refused_with_remedy(&result.refusals(), runner.config).map(|text| claim.sanitize(&text));
    let settings = settings_id(runner.config);
    let machine = red_base::is_local(&result).then(|| engine.machine());
    let red = RedBase {
        repo: engine.settings.repo.clone(),
        last_merge: engine.last_merge(&name, commit),
        base: name,
        commit: commit.clone(),
        checks,
        machine,
        remedy,
        settings,
    };
    if engine.is_same_code(commit, &branch_with(claim, commit)?.1) {
        engine.mark_red(&red)?;
    }
    Ok(Some(red))
}

/// After a base was red, no agent is paid until it has been seen to be green.
pub(super) fn require_green(claim: &Claim<'_>) -> Flow<()> {
    let summary = claim.summary();
    let mut bases = vec![(claim.real_base(), claim.real_base_tip()), (claim.base(), claim.base_tip())];
    bases.dedup_by(|one, other| one.0 == other.0);
    for (name, tip) in bases {
        if claim.engine.was_red(&name)
            && red_base::needs_green(Some(&*claim.item()?), Some(&summary))
            && let Some(red) = confirm_red(claim, &tip?, None)?
        {
            return Err(Stop::Hold(Hold::BaseRed(red.into())));
        }
    }
    Ok(())
}

pub(crate) fn copy_cache(claim: &Claim<'_>, place: &Launch) -> Flow<()> {
    if uses_cache(claim.engine.config()) {
        copy_locked_cache(claim, &*runner(claim).lock()?.ok_or_else(|| claim.interrupted())?, place);
    }
    Ok(())
}

/// Without its copy, a worktree only downloads and builds more.
fn copy_locked_cache(claim: &Claim<'_>, lock: &dyn BaseLock, place: &Launch) {
    if uses_cache(claim.engine.config())
        && let Err(error) = lock.copy_cache_to(place)
    {
        claim.engine.warn(Some(claim.id()), &error.to_string());
    }
}
