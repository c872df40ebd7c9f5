//! What `doctor` says of the sandbox, the project's own commands and the agent's login.

use std::collections::BTreeSet;
use std::path::Path;

use shiftwork_core::change::CommandResult;
use shiftwork_core::config::{Network, SandboxMode};
use shiftwork_core::sandbox::programs::Anchors;
use shiftwork_core::sandbox::variables::{Treatment, confined_value, treatment};
use shiftwork_core::secrets::is_credential;
use shiftwork_core::text::tail;
use shiftwork_core::{Error, Result, wording};

use super::Findings;
use crate::context::Context;
use crate::project::{Project, Purpose};

const OUTPUT_SHOWN: usize = 600;
const NO_KNOWN_CAUSE: &str = "If it fails in your checkout too, mend the base or the command. If it passes there, it lacks \
    something here:\na file that git ignores (worktree.copy, hooks.setup), another file (sandbox.read), a service \
    (sandbox.ports) or a variable (agent.pass_env).";
const UNCONFINED: &str = "so agents, hooks and checks can read and write whatever you can";

/// Says whether anything can be started.
pub fn sandbox(context: &Context, project: &Project<'_>, findings: &mut Findings) -> bool {
    let config = project.config();
    if let Some(wrapper) = config.agent.wrapper.first() {
        return findings.check(
            "sandbox",
            Ok(format!("`{wrapper}` (agent.wrapper) takes its place, and decides what can be reached")),
        );
    } else if config.sandbox.mode == SandboxMode::Off {
        findings.warn("sandbox", format!("is off, {UNCONFINED}"), "Remove sandbox.mode from the config.");
        return true;
    }
    let backend = match project.runner.backend() {
        Ok(backend) => backend,
        Err(error) => return findings.check("sandbox", Err::<&str, _>(error)),
    };
    let gaps: String = backend.gaps().iter().map(|gap| format!("\n- {gap}")).collect();
    let always = "It does not limit memory or disk, or what is sent to an allowed host";
    match &backend.fallback_reason {
        Some(reason) => findings.warn(
            "sandbox",
            format!("{} is in force, since {reason}. {always}. It is weaker than bubblewrap:{gaps}", backend.name()),
            "Install bubblewrap, and let it make user namespaces.",
        ),
        None => drop(findings.check("sandbox", Ok(format!("{} is in force. {always}{gaps}", backend.name())))),
    }
    if config.sandbox.network == Network::Open {
        let detail = "the network is open, so an agent can reach any host and this machine's services";
        findings.warn(
            "sandbox",
            detail,
            "List what it needs in sandbox.hosts and sandbox.ports, and remove sandbox.network.",
        );
    }
    paths(context, project, findings);
    variables(context, project, findings);
    true
}

fn paths(context: &Context, project: &Project<'_>, findings: &mut Findings) {
    let sandbox = &project.config().sandbox;
    let anchors = Anchors { home: context.variables.get("HOME").map(Path::new), checkout: project.repo.root() };
    for (key, entries) in [("sandbox.read", &sandbox.read), ("sandbox.write", &sandbox.write)] {
        for entry in entries {
            match anchors.resolve(entry).canonicalize() {
                Err(_) => findings.warn(
                    "sandbox",
                    format!("`{entry}` in {key} does not exist here, and is passed over"),
                    "Create it, or correct the path.",
                ),
                Ok(path)
                    if anchors.home.into_iter().chain([anchors.checkout]).any(|private| private.starts_with(&path)) =>
                {
                    let detail = format!("`{entry}` in {key} opens all of your home folder or your checkout");
                    findings.warn("sandbox", detail, "Name only the folders that are needed.");
                }
                Ok(_) => {}
            }
        }
    }
}

fn variables(context: &Context, project: &Project<'_>, findings: &mut Findings) {
    let agent = &project.config().agent;
    let of_agents = project.variables_of_agents();
    let is_asked =
        |name: &String| agent.pass_env.contains(name) || agent.withhold_env.contains(name) || of_agents.contains(name);
    let stays_outside = |name: &String| match treatment(name) {
        Treatment::Passed => confined_value(name, &context.variables[name], &context.ui.secrets).is_none(),
        treatment => treatment == Treatment::Withheld,
    };
    let is_withheld = |name: &&String| {
        stays_outside(name) && !is_asked(name) && !is_credential(name) && !name.starts_with("SHIFTWORK_")
    };
    let withheld: Vec<_> = context.variables.keys().filter(is_withheld).map(String::as_str).collect();
    if !withheld.is_empty() {
        findings.check(
            "variables",
            Ok(format!("these stay outside, unless agent.pass_env names them: {}", withheld.join(", "))),
        );
    }
}

pub fn logins(project: &Project<'_>, findings: &mut Findings) {
    let agents = project.agents();
    let mut seen = BTreeSet::new();
    for (job, choice) in project.config().all_agents() {
        let kind = choice.label();
        // Only an agent that opens a session checks its model.
        let model = choice.model.clone().filter(|_| shiftwork_agents::speaks_acp(choice.kind));
        if !seen.insert((choice.name.clone(), choice.command.clone(), choice.wrapper.clone(), model)) {
            continue;
        }
        let Some(payer) = agents.check_login(choice.name.as_deref(), job).transpose() else { continue };
        match (payer, agents.account(&choice).and_then(|account| account.choice)) {
            (Ok(payer), Some(choice)) => findings.warn("login", wording::payer(kind, &payer), format!("{choice}.")),
            (payer, _) => drop(findings.check("login", payer.map(|payer| wording::payer(kind, &payer)))),
        }
    }
}

pub fn commands(context: &Context, project: &Project<'_>, findings: &mut Findings) {
    let config = project.config();
    if context.dry_run {
        let has_any = config.hooks.setup.is_some() || !config.checks.is_empty();
        if has_any {
            findings.warn("checks", "were not run", "Run this without --dry-run.");
        }
        return;
    }
    let trial = match project.try_base(Purpose::Check) {
        Ok(trial) => trial,
        Err(error) => {
            findings.check("checks", Err::<&str, _>(error));
            return;
        }
    };
    let Some(result) = trial.result else {
        return findings.warn("checks", "were stopped", "Run this again, and let it finish.");
    };
    let named =
        result.setup.iter().map(|setup| ("setup", setup)).chain(result.checks.iter().map(|check| ("checks", check)));
    for (name, command) in named {
        findings.check(name, judge(project, command));
    }
    if let Some(Err(error)) = trial.hook.as_ref().map(|hook| judge(project, hook)) {
        // It may fail only because nothing is staged.
        findings.warn("git hooks", error.message, error.hint.unwrap_or_default());
    }
    let shown: Vec<_> = result
        .failed()
        .chain(trial.hook.iter().filter(|hook| hook.failure.is_some()))
        .flat_map(|command| &command.refusals)
        .collect();
    let all = trial.wanted.into_iter().chain(result.refusals());
    let others = Vec::from_iter(all.filter(|refusal| !shown.contains(&refusal)).collect::<BTreeSet<_>>());
    let lines = wording::allowing_lines(&[others.clone(), shown.into_iter().cloned().collect()].concat(), config);
    if !others.is_empty() && !lines.is_empty() {
        let detail = format!("{}, which an agent may need, such as to add a dependency", wording::refused(&others));
        findings.warn("sandbox", detail, format!("To allow it, set in shiftwork.toml:\n{}", lines.join("\n")));
    }
}

fn judge(project: &Project<'_>, result: &CommandResult) -> Result<String> {
    let CommandResult { command, failure, seconds, output, refusals, .. } = result;
    let Some(failure) = failure else { return Ok(format!("`{command}` passes on the base, in {seconds:.0}s")) };
    let remedy = wording::refused_with_remedy(refusals, project.config());
    let output = output
        .split_once("shiftwork: the sandbox refused")
        .filter(|_| remedy.is_some())
        .map_or(&**output, |(before, _)| before);
    let output = tail(output.trim_end(), OUTPUT_SHOWN);
    let error = Error::failed(format!(
        "`{command}` {failure} on the base{}{output}",
        if output.is_empty() { "" } else { ":\n" }
    ));
    Err(error.hint(remedy.unwrap_or_else(|| NO_KNOWN_CAUSE.into())))
}
