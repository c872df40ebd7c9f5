use std::collections::BTreeMap;

use clap::Args;
use serde_json::json;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::role::Role;
use shiftwork_core::rules::{Hold, Step, Verdict, Wait};
use shiftwork_core::text::one_line;
use shiftwork_core::wording::MergeObstacle;
use shiftwork_core::{Config, Result, wording};
use shiftwork_engine::Case;

use crate::context::Context;
use crate::ui::{Output, explain, view};

/// The way out often comes at the end of a reason.
const REASON_CHARS: usize = 1500;
const IDS_SHOWN: usize = 8;

#[derive(Args)]
pub struct Status {}

impl Status {
    pub fn run(self, context: &Context) -> Result<Output> {
        let project = context.project()?;
        let engine = project.engine_with_prds()?;
        let overview = engine.overview(&Role::WORKING, &PrdRole::WORKING)?;
        let problems = [overview.problems.clone(), engine.unpushed()].concat();
        let (needy, rest): (Vec<_>, Vec<_>) = overview.cases.iter().partition(|case| case.needs_person());
        let (running, rest): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|case| matches!(case.judged.verdict, Verdict::Wait(Wait::Running { .. })));
        let mut waiting: BTreeMap<String, Vec<String>> = BTreeMap::new();
        let mut due = vec![];
        for case in rest {
            match waits_on(case) {
                Some(what) => waiting.entry(what).or_default().push(case.judged.facts.id.to_string()),
                None => due.push(case),
            }
        }

        let pauses = overview
            .fleet
            .pauses
            .iter()
            .map(|pause| format!("  {}\n    -> shiftwork resume", wording::pause_reason(pause)));
        let unreadable =
            problems.iter().map(|problem| format!("  {}", wording::about(&problem.name, &problem.error.to_string())));
        let red = overview.fleet.red_bases.iter().map(|red| format!("  {}", wording::base_is_red(red)));
        let people =
            pauses.chain(red).chain(needy.iter().map(|case| needy_lines(case, project.config()))).chain(unreadable);
        let ids = |cases: &[&Case]| cases.iter().map(|case| case.judged.facts.id.to_string()).collect::<Vec<_>>();
        let forecast = [format!("  {} can start now{}", due.len(), some_of(&ids(&due)))];
        let forecast = forecast
            .into_iter()
            .chain(waiting.iter().map(|(what, ids)| format!("  {} waiting on {what}{}", ids.len(), some_of(ids))));
        let spent = overview.fleet.today.usage;
        let limits = &project.config().limits;
        let limit = limits.usd_per_day;
        let sections = [
            section("Needs a person", people),
            section("Running", running.iter().map(|case| running_line(case))),
            section("Forecast", forecast),
            format!(
                "Spend today (UTC)\n  {} (limit ${limit:.2})\n  {} of {} runs, {} of {} million tokens",
                wording::usage(spent),
                overview.fleet.today.runs,
                limits.runs_per_day,
                spent.tokens / 1_000_000,
                limits.tokens_per_day as f64 / 1e6,
            ),
        ];
        let (first, rest) = sections.split_at(1);
        let sections = [first, &Vec::from_iter(pull_requests(&overview.cases)), rest].concat();
        let views = |cases: &[&Case]| cases.iter().map(|case| view::case(case)).collect::<Vec<_>>();
        let json = json!({
            "needs_person": views(&needy),
            "pauses": overview.fleet.pauses,
            "red_bases": overview.fleet.red_bases,
            "errors": problems.iter().map(view::problem).collect::<Vec<_>>(),
            "running": views(&running),
            "forecast": {
                "can_start": ids(&due),
                "waiting": waiting.iter().map(|(what, ids)| json!({"on": what, "items": ids})).collect::<Vec<_>>(),
            },
            "spend_today": {"usd": spent.usd, "tokens": spent.tokens, "runs": overview.fleet.today.runs,
                "usd_limit": limit, "tokens_limit": limits.tokens_per_day, "runs_limit": limits.runs_per_day},
        });
        Ok(Output::new(sections.join("\n\n"), json))
    }
}

/// The items in review, by where they stand with the reviewers.
fn pull_requests(cases: &[Case]) -> Option<String> {
    let groups = [
        ("ready-to-merge", "ready to merge"),
        ("approved", "approved, and not mergeable yet"),
        ("awaits-review", "awaits review"),
        ("changes-requested", "changes requested"),
    ];
    let line = |(word, heading): (&str, &str)| {
        let cases = cases.iter().filter(|case| case.review.as_ref().is_some_and(|review| review.as_str() == word));
        let ids: Vec<_> = cases.map(|case| case.judged.facts.id.to_string()).collect();
        (!ids.is_empty()).then(|| format!("  {heading} ({}){}", ids.len(), some_of(&ids)))
    };
    let lines: Vec<_> = groups.into_iter().filter_map(line).collect();
    (!lines.is_empty()).then(|| section("Pull requests", lines.into_iter()))
}

/// `None` if its next step can start.
fn waits_on(case: &Case) -> Option<String> {
    let wait = match (&case.hold, &case.judged.verdict) {
        (Some(Hold::NoSlot | Hold::InLine), _) => return Some("a free job slot (limits.jobs)".into()),
        (Some(Hold::BaseRed(red)), _) => return Some(format!("a green {}", red.base)),
        (Some(hold), _) => return Some(format!("a limit or pause: {}", wording::hold_reason(hold))),
        (None, Verdict::Do(Step::Note(draft))) => draft.wait.as_deref()?,
        (None, Verdict::Wait(wait)) => wait,
        (None, _) => return None,
    };
    Some(match wait {
        Wait::Blockers(open) => {
            open.iter().take(IDS_SHOWN).map(|blocker| blocker.id.to_string()).collect::<Vec<_>>().join(", ")
        }
        Wait::Container { .. } => "children".into(),
        Wait::Ticketed(_) => "tickets".into(),
        Wait::NotReady(Role::Done(_)) => "the next environment".into(),
        Wait::Checks(_) => "checks".into(),
        Wait::Queued(_) => "the merge queue".into(),
        Wait::ToLand(_, MergeObstacle::PendingChecks(_)) => "checks".into(),
        Wait::ToLand(..) | Wait::InParent(..) => "the merge of another pull request".into(),
        Wait::ParentClosed { parent, waits_for } => waits_for.as_ref().unwrap_or(&parent.item).to_string(),
        Wait::Settling(_) => "a review to go quiet".into(),
        _ => "someone else's work".into(),
    })
}

fn needy_lines(case: &Case, config: &Config) -> String {
    let facts = &case.judged.facts;
    let why = case.explain();
    let next = explain::next(case, config).map(|next| format!("\n    -> {next}")).unwrap_or_default();
    let evidence = explain::evidence(case).map(|line| format!("\n    evidence: {line}")).unwrap_or_default();
    format!(
        "  {} {}\n    {}{evidence}{next}",
        facts.id,
        one_line(view::title(case), 80),
        one_line(&why.reason, REASON_CHARS)
    )
}

fn running_line(case: &Case) -> String {
    let facts = &case.judged.facts;
    let about = facts.lease.as_ref().map(|leased| {
        let lease = &leased.lease;
        let since = wording::ago(lease.claimed_at, facts.now);
        let held = view::liveness(lease, leased.liveness, facts.now);
        format!("{} for {since}, {held}; {}", lease.phase, wording::usage(leased.summary.spent()))
    });
    let stage =
        explain::stage(case).map(|stage| format!("\n    now: {}", view::indented(&stage, 4))).unwrap_or_default();
    format!("  {} {}\n    {}{stage}", facts.id, one_line(view::title(case), 80), about.unwrap_or_default())
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: Vec<_> = lines.collect();
    format!("{title}\n{}", if lines.is_empty() { "  nothing".into() } else { lines.join("\n") })
}

fn some_of(ids: &[String]) -> String {
    match ids.len() {
        0 => String::new(),
        count => format!(": {}{}", ids[..count.min(IDS_SHOWN)].join(", "), if count > IDS_SHOWN { ", …" } else { "" }),
    }
}
