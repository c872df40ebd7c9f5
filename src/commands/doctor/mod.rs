mod sandbox;

use std::collections::BTreeSet;

use clap::Args;
use serde::Serialize;
use serde_json::json;
use shiftwork_core::config::{Config, ForgeKind, MergeWhen};
use shiftwork_core::job::Job;
use shiftwork_core::ports::{Agent, Notifier, Tracker, TrialPush, Workspace};
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::rules::Targets;
use shiftwork_core::text::plural;
use shiftwork_core::{Error, Result, prompt, wording};
use shiftwork_exec::SystemClock;
use shiftwork_git::Signing;
use shiftwork_lease::{Clock, RefStore, refs};

use super::init::workflow;
use crate::context::Context;
use crate::project::Project;
use crate::ui::{Output, view};

const WEAKER: &str = "A holder that has just lost its lease could still land one branch push.";
const ITEMS_TRIED: usize = 3;

#[derive(Args)]
pub struct Doctor {}

#[derive(Serialize)]
struct Finding {
    name: &'static str,
    /// `ok`, `warn` or `fail`.
    status: &'static str,
    detail: String,
    fix: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    /// Says whether the check passed.
    fn check(&mut self, name: &'static str, result: Result<impl ToString>) -> bool {
        let passed = result.is_ok();
        self.0.push(match result {
            Ok(detail) => Finding { name, status: "ok", detail: detail.to_string(), fix: None },
            Err(error) => Finding { name, status: "fail", detail: error.message, fix: error.hint },
        });
        passed
    }

    fn warn(&mut self, name: &'static str, detail: impl Into<String>, fix: impl Into<String>) {
        self.0.push(Finding { name, status: "warn", detail: detail.into(), fix: Some(fix.into()) });
    }
}

impl Doctor {
    pub fn run(self, context: &Context) -> Result<Output> {
        let repo = context.repo()?;
        let mut findings = Findings::default();
        findings.check("git", repo.probe_version());
        let project = context.project();
        findings.check("config", project.as_ref().map(|_| "reads, and names remotes that exist").map_err(Error::clone));
        if let Ok(project) = &project {
            for warning in &project.settings.lisa_warnings {
                findings.warn("lisa", &warning.detail, &warning.fix);
            }
            webhook(project, &mut findings);
            let reachable = findings
                .check("remote", project.store.sync().map(|()| "answers without a prompt").map_err(Error::from));
            if reachable {
                authority(context, project, &mut findings);
                if !context.dry_run {
                    delivery(project, &mut findings);
                }
            }
            match project.tracker() {
                Ok(tracker) if reachable || !tracker.capabilities().in_repository => {
                    queue(project, &*tracker, &mut findings)
                }
                Ok(_) => {}
                Err(error) => drop(findings.check("tracker", Err::<&str, _>(error))),
            }
            forge(project, &mut findings);
            merge_rule(project.config(), &mut findings);
            if reachable && let Some(source) = project.source().transpose() {
                let listed = source.and_then(|source| {
                    source
                        .preflight(&[&PrdRole::WORKING[..], &[PrdRole::Shipped]].concat())
                        .and_then(|()| source.list(&PrdRole::WORKING))
                });
                findings.check("source", listed.map(|(prds, _)| plural(prds.len(), "open PRD")));
            }
            if sandbox::sandbox(context, project, &mut findings) {
                if findings.check("agent", agent(project)) {
                    sandbox::logins(project, &mut findings);
                    limits(project.config(), &mut findings);
                }
                if findings.0.iter().any(|finding| finding.name == "base" && finding.status == "ok") {
                    sandbox::commands(context, project, &mut findings);
                }
            }
        }
        findings.check(
            "signing",
            repo.probe_signing().map(|signing| if signing == Signing::Off { "is off" } else { "works unattended" }),
        );
        let line = |finding: &Finding| {
            let fix = finding
                .fix
                .as_ref()
                .map(|fix| format!("\n{:17}fix: {}", "", view::indented(fix, 22)))
                .unwrap_or_default();
            format!("{:<5} {:<10} {}{fix}", finding.status, finding.name, view::indented(&finding.detail, 17))
        };
        let failed = findings.0.iter().any(|finding| finding.status == "fail");
        Ok(Output::lines(findings.0.iter().map(line), json!({"ok": !failed, "checks": findings.0})).failing_if(failed))
    }
}

/// Comes early, so that the address is known as a secret before any command runs.
fn webhook(project: &Project<'_>, findings: &mut Findings) {
    if let Some(webhook) = project.webhook() {
        let usable = format!("{} gives a usable address. Nothing was posted to it", webhook.origin());
        findings.check("webhook", webhook.preflight().map(|()| usable));
    }
}

fn authority(context: &Context, project: &Project<'_>, findings: &mut Findings) {
    let remotes = project.store.remotes();
    let places = [("authority", "refs/sdlc/", &remotes.authority), ("home", refs::OPS, &remotes.home)];
    for (name, folder, remote) in places.into_iter().take(if remotes.home == remotes.authority { 1 } else { 2 }) {
        if context.dry_run {
            findings.warn(name, "was not tried, since that writes a scratch ref", "Run this without --dry-run.");
            continue;
        }
        match project.store.probe(folder, &SystemClock.unique()) {
            Ok(false) => findings.warn(
                name,
                format!("`{remote}` has no atomic push, so promise P2 is weaker. {WEAKER}"),
                "Use a remote that has it.",
            ),
            tried => drop(findings.check(
                name,
                tried.map(|_| format!("`{remote}` creates, replaces and deletes refs, and has atomic push")),
            )),
        }
    }
    if remotes.authority != remotes.code {
        let detail = format!("leases and branches are on different remotes, so promise P2 is weaker. {WEAKER}");
        findings.warn("authority", detail, format!("Set lease.authority to `{}`.", remotes.code));
    }
}

/// A base that is missing is reported with the queue.
fn delivery(project: &Project<'_>, findings: &mut Findings) {
    let config = project.config();
    let base = config.base.clone().or_else(|| project.workspace.default_branch().ok());
    let Some(base) = base.and_then(|name| project.store.branch(&name)) else { return };
    let branch = format!("{}doctor", config.branch_prefix);
    let trial = TrialPush { base, branch, message: wording::trial_message(None), again: true };
    let passed = format!("a branch under {} was pushed and fetched back", config.branch_prefix);
    findings.check("push", project.workspace.prove(&trial).map(|()| passed));
}

fn forge(project: &Project<'_>, findings: &mut Findings) {
    let warnings = project.forge().and_then(|forge| forge.preflight().and_then(|()| forge.warnings()));
    findings.check("forge", warnings.as_ref().map(|_| "can be used").map_err(Error::clone));
    for warning in warnings.into_iter().flatten() {
        findings.warn("forge", warning.message, warning.hint.unwrap_or_default());
    }
}

/// A rule that can never merge anything would go unnoticed until the morning.
fn merge_rule(config: &Config, findings: &mut Findings) {
    if config.merge.when == MergeWhen::Never {
        return;
    }
    if config.forge == ForgeKind::Local && !config.confines_every_agent() {
        findings.warn("merge", wording::UNCONFINED, "Turn the sandbox on, or merge with `shiftwork review merge`.");
    } else if config.merge.when == MergeWhen::Proven && (config.checks.is_empty() || !config.review.self_review) {
        let detail = "a change is proven by its checks and a reviewer, so only approved ones are merged now";
        findings.warn("merge", detail, "Set checks, and review.self_review = true.");
    } else {
        let (when, method) = (config.merge.when.as_str(), config.merge.method.as_str());
        findings.check("merge", Ok(format!("Shiftwork merges {when} changes by itself, by {method}")));
    }
}

fn queue(project: &Project<'_>, tracker: &dyn Tracker, findings: &mut Findings) {
    let config = project.config();
    let default_branch = project.workspace.default_branch();
    let targets = Targets {
        config,
        done: &tracker.capabilities().names.done,
        default_branch: default_branch.as_deref().unwrap_or_default(),
    };
    let base = || {
        config.base.as_ref().map_or(default_branch.clone().map(drop), |_| Ok(()))?;
        for branch in config.deploy.branches.values().map(String::as_str).chain([targets.usual_base()]) {
            let missing = || {
                Error::misconfigured(format!("the remote has no branch `{branch}`"))
                    .hint("Push it, or correct `base` or `deploy.branches`.")
            };
            project.workspace.preflight(&project.store.branch(branch).ok_or_else(missing)?)?;
            targets.done_at(branch)?;
        }
        Ok(format!("pull requests go to {}", targets.usual_base()))
    };
    findings.check("base", base());
    let account = tracker.preflight(&[]).and_then(|()| tracker.account());
    let kind = config.tracker.as_str();
    if !findings
        .check("tracker", account.map(|account| account.map_or(kind.into(), |account| format!("{kind}, as {account}"))))
    {
        return;
    }
    let roles = targets.roles_in_use();
    let usable = tracker.preflight(&roles).map_err(|error| match workflow::advice(project, tracker) {
        Some(advice) => Error { hint: Some(format!("{}\n{advice}", error.hint.clone().unwrap_or_default())), ..error },
        None => error,
    });
    let names: Vec<_> = roles.iter().filter_map(|role| tracker.capabilities().names.name(role)).collect();
    if findings.check("roles", usable.map(|()| names.join(", "))) {
        let listing = tracker.list(&Role::WORKING);
        let readable = listing.as_ref().map_err(Error::clone).and_then(|listing| {
            // A list may work where reading an item does not, and no item starts without that.
            let tries = listing.items.iter().take(ITEMS_TRIED).map(|item| tracker.history(item).map(drop));
            tries.reduce(Result::or).unwrap_or(Ok(())).map(|()| plural(listing.items.len(), "open item"))
        });
        findings.check("queue", readable);
        for problem in listing
            .into_iter()
            .flat_map(|listing| listing.problems)
            .chain(project.unpushed())
            .chain(project.unpushed_commits())
        {
            findings.warn(
                "queue",
                wording::about(&problem.name, &problem.error.message),
                problem.error.hint.unwrap_or_default(),
            );
        }
    }
    let capabilities = tracker.capabilities();
    if !capabilities.roles_are_labels
        && !capabilities.derives_role
        && config.intake.label.is_none()
        && config.intake.assignee.is_none()
    {
        findings.warn(
            "opt-in",
            "every item in these states is Shiftwork's to take",
            "If people work in them too, set intake.label.",
        );
    }
}

fn agent(project: &Project<'_>) -> Result<String> {
    for (job, choice) in project.config().all_agents() {
        project.agents().preflight(choice.name.as_deref(), job)?;
    }
    for job in Job::ALL {
        prompt::render(job, project.workspace.prompt_override(job)?.as_deref(), &prompt::Context::default())?;
    }
    let program = project.config().agent.for_job(Job::Implement).command.first().cloned().unwrap_or_default();
    Ok(format!("`{program}` is installed"))
}

fn limits(config: &Config, findings: &mut Findings) {
    let mut seen = BTreeSet::new();
    for (_, agent) in config.all_agents().filter(|(_, agent)| seen.insert(agent.pause_key())) {
        let reports = shiftwork_agents::usage_reports(agent.kind);
        let detail = wording::supported_limits(agent.label(), reports);
        match &reports.unsupported(&config.limits)[..] {
            [] => drop(findings.check("limits", Ok(detail))),
            keys => findings.warn("limits", detail, wording::unsupported_limits_fix(keys)),
        }
    }
}
