//! Where an item stands, in the words that `why`, `status` and the board share.

use shiftwork_core::config::{ForgeKind, Limits};
use shiftwork_core::evidence::review::objections;
use shiftwork_core::rules::approval::ReviewState;
use shiftwork_core::rules::stack::ParentState;
use shiftwork_core::rules::{Facts, Verdict, Wait};
use shiftwork_core::summary::LedgerSummary;
use shiftwork_core::text::{one_line, plural};
use shiftwork_core::{Config, wording};
use shiftwork_engine::Case;
use shiftwork_lease::Oid;
use shiftwork_lease::evidence::Evidence;
use shiftwork_lease::ledger::Activity;

use super::view;

/// The command that would move the item, or the page on which to review it.
pub fn next(case: &Case, config: &Config) -> Option<String> {
    match &case.judged.verdict {
        Verdict::Wait(Wait::InReview(_, ReviewState::ChangesRequested(_, Some(_)))) => case.explain().next,
        Verdict::Wait(Wait::InReview(pr, ReviewState::ReadyToMerge(_))) if config.forge == ForgeKind::Local => {
            let below = match case.judged.facts.parent() {
                Ok(Some(ParentState::Open(open))) => open.chain().rev().map(|it| format!("{} ", it.pr)).collect(),
                _ => String::new(),
            };
            Some(format!("shiftwork review merge {below}{pr}"))
        }
        Verdict::Wait(Wait::InReview(pr, _)) if config.forge == ForgeKind::Local => {
            Some(format!("shiftwork review show {pr}"))
        }
        Verdict::Wait(Wait::InReview(..) | Wait::ActionRequired(..)) => {
            case.judged.facts.pull.iter().flatten().find_map(|pull| pull.url.clone())
        }
        _ => case.explain().next,
    }
}

/// What the holder of a running item is doing and for how long, with the end of a command's output.
pub fn stage(case: &Case) -> Option<String> {
    let facts = &case.judged.facts;
    if let Some(Activity { stage, since, output }) = case.activity.as_deref() {
        let output: String = output.lines().map(|line| format!("\n| {}", one_line(line, 200))).collect();
        return Some(format!("{}, for {}{output}", one_line(stage, 200), wording::ago(*since, facts.now)));
    }
    let Verdict::Wait(Wait::Running { .. }) = case.judged.verdict else { return None };
    let run = facts.summary()?.runs.last().filter(|run| run.outcome.is_none())?;
    Some(format!("run {} ({}), for {}", run.number, run.job, wording::ago(run.started, facts.now)))
}

pub fn evidence(case: &Case) -> Option<String> {
    Some(view::evidence_line(case.evidence()?, case.unproven_head().is_some()))
}

/// `head` is the tip of the branch.
pub fn whole_evidence(evidence: &Evidence, head: &Oid) -> String {
    let mut lines = vec![wording::evidence_heading(evidence)];
    if *head != evidence.commit {
        lines.push(format!("  The branch has moved on to {}, which this does not cover.", head.short()));
    }
    lines.extend(wording::evidence_lines(evidence).into_iter().map(|(label, text)| format!("  {label}: {text}")));
    lines.join("\n")
}

pub fn known_facts(facts: &Facts, summary: &LedgerSummary, config: &Config) -> Vec<String> {
    let mut known = vec![];
    known.extend(
        facts.item.as_ref().map(|item| format!("item: {}, priority {}", item.location, item.priority.as_str())),
    );
    known.push(facts.lease.as_ref().map_or("lease: none".into(), |leased| {
        format!("lease: {}, {}", leased.lease.phase, view::liveness(&leased.lease, leased.liveness, facts.now))
    }));
    if let Some(Some(pull)) = &facts.pull {
        let failed: Vec<_> = pull.failed_checks().map(|check| &*check.name).collect();
        let failed = if failed.is_empty() { String::new() } else { format!(", fails {}", failed.join(", ")) };
        let conflicts = if pull.conflicts { ", conflicts" } else { "" };
        known.push(format!(
            "pull request: {}, {}, into {}{conflicts}{failed}",
            pull.name(),
            pull.state.as_str(),
            pull.base
        ));
    }
    known.extend(summary.stack.parent.as_ref().map(|it| format!("built on: pull request #{} of {}", it.pr, it.item)));
    let merge = summary.merging.merge.as_ref().filter(|_| summary.landed.is_some());
    known.extend(merge.map(|(_, merge)| format!("merge: {}", wording::merge_record(merge))));
    for blocker in facts.blockers.iter().flat_map(|blockers| &blockers.all) {
        let state =
            blocker.role.as_ref().map_or_else(|cause| format!("cannot be read ({cause})"), |role| format!("is {role}"));
        known.push(format!("blocker: {} {state}", blocker.id));
    }
    for child in facts.children.iter().flatten() {
        known.push(format!(
            "child: {} {}",
            child.id,
            child.role.as_ref().map_or("cannot be read".into(), |role| format!("is {role}"))
        ));
    }
    if let Some(evidence) = &summary.evidence {
        let is_outdated = facts.lease.is_some() && facts.branch.as_ref().is_some_and(|tip| tip.oid != evidence.commit);
        known.push(format!("evidence: {}", view::evidence_line(evidence, is_outdated)));
        let flagged = evidence.flags.iter().filter(|flag| !flag.paths.is_empty());
        known.extend(flagged.map(|flag| format!("flag: {} in {}", flag.kind, one_line(&flag.paths.join(", "), 300))));
        known.extend(objections(&evidence.review).iter().map(|text| format!("open finding: {}", one_line(text, 300))));
    }
    let unheard = facts.told.iter().flatten().filter(|told| !summary.told.contains(&told.id));
    known.extend(unheard.map(|told| format!("for the agent: {} said: {}", told.by, one_line(&told.text, 200))));
    known
        .extend(summary.tickets.iter().map(|ticket| format!("ticket: {} {}", ticket.id, one_line(&ticket.title, 100))));
    known.extend(
        summary.answered.as_ref().map(|answer| format!("answer: {} said: {}", answer.by, one_line(&answer.text, 200))),
    );
    known.extend(summary.runs.last().map(|run| {
        let end = run.outcome.map_or("has not reported an end", wording::run_outcome);
        format!(
            "last run: {} ({}) on {}, started {} ago, {end}",
            run.number,
            run.job,
            run.owner,
            wording::ago(run.started, facts.now)
        )
    }));
    let failure = summary.last_failure.as_ref().filter(|_| summary.block.is_none() && facts.lease.is_some());
    known.extend(failure.map(|reason| format!("last failed attempt: {}", one_line(reason, 600))));
    known.extend(wording::refused_with_remedy(&summary.refusals, config));
    known
}

pub fn spend(summary: &LedgerSummary, limits: &Limits) -> String {
    let counted = summary.counted();
    let allowance = &summary.allowance;
    format!(
        "{}, {}\nallowance used: {}/{} runs, {}/{} review rounds, {}/{} failed attempts, ${:.2}/${:.2}",
        plural(summary.runs.len(), "run"),
        wording::usage(summary.spent()),
        summary.counted_runs().count(),
        limits.runs_per_item,
        allowance.rounds,
        limits.review_rounds,
        allowance.failures_in_a_row,
        limits.failed_attempts,
        counted.usd,
        limits.usd_per_item,
    )
}
