//! The evidence as people read it, and what keeps an agent's words apart from it.

use std::sync::LazyLock;

use shiftwork_lease::evidence::{
    CheckRun, Credit, Criterion, Evidence, Flag, FlagKind, LastMerge, NewTests, Recheck, RedBase, Review, ReviewStatus,
};

use super::list;
use crate::change::{CommandResult, Setback};
use crate::evidence::new_tests::NOT_COUNTED;
use crate::pattern::Regex;
use crate::rules::red_base::FIX_BASE;
use crate::text::{one_line, plural, without_closing_keywords};

const OPEN: &str = "<!-- shiftwork-evidence -->";
const CLOSE: &str = "<!-- /shiftwork-evidence -->";
const AGENT_WROTE: &str = "The agent wrote: ";
/// In a pull request. `shiftwork evidence` shows them all.
const MAX_LINES: usize = 40;
const NAMES_SHOWN: usize = 3;

/// A line in the form of those of the evidence.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^\s*[-*+]\s+(?:\*\*|__|<b>|<strong>)(?:check|second run|new tests|reviewer|met)\W{0,3}:").unwrap()
});

pub const NO_PLAN: &str = "the propose run gave no plan";

/// In a code span, other people's text links to nothing, mentions nobody and formats nothing.
fn code(text: &str) -> String {
    let text = without_closing_keywords(&one_line(text, 1000)).replace('`', "'").replace("<!--", "<! --");
    format!("`{text}`")
}

fn quoted(text: &str) -> String {
    let is_plain =
        !text.contains(|c| "<>[]*_`@#!|~&\\$".contains(c)) && !text.contains("://") && !text.contains("www.");
    if is_plain { format!("\"{}\"", one_line(text, 1000)) } else { code(text) }
}

fn some(names: &[String]) -> String {
    let shown = Vec::from_iter(names.iter().take(NAMES_SHOWN).map(|name| code(name))).join(", ");
    match names.len().saturating_sub(NAMES_SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn such_as(names: &[String]) -> String {
    if names.is_empty() { String::new() } else { format!(": {}", some(names)) }
}

fn credit(credit: &Credit) -> String {
    code(&format!("{}{}", credit.agent, credit.model.as_ref().map(|model| format!(", {model}")).unwrap_or_default()))
}

/// A label and a sentence for each point. What calls for a closer look comes first.
pub fn evidence_lines(evidence: &Evidence) -> Vec<(String, String)> {
    let Review { findings, mismatches, criteria, status, .. } = &evidence.review;
    let mut lines = vec![];
    let earlier = if *status == ReviewStatus::Answered { "" } else { " (of an earlier version)" };
    lines.extend(findings.iter().map(|text| (format!("Open finding{earlier}"), quoted(text))));
    lines.extend(mismatches.iter().map(|text| (format!("Description and diff disagree{earlier}"), quoted(text))));
    let (met, others): (Vec<_>, Vec<_>) = criteria.iter().partition(|criterion| criterion.met == Some(true));
    lines.extend(others.into_iter().map(criterion));
    lines.extend(evidence.flags.iter().map(|it| (format!("Flag {}", it.kind), flag(it))));
    lines.extend(evidence.checks.iter().map(|run| ("Check".into(), check(run))));
    lines.extend(evidence.recheck.as_ref().map(|run| ("Second run".into(), recheck(run))));
    lines.push(("New tests".into(), new_tests(evidence)));
    lines.extend(evidence.unknown.iter().map(|why| ("Unknown".into(), quoted(why))));
    lines.extend(reviewer(&evidence.review).map(|text| ("Reviewer".into(), text)));
    lines.extend(met.into_iter().map(criterion));
    lines
}

fn criterion(criterion: &Criterion) -> (String, String) {
    let label = match criterion.met {
        Some(true) => "Met",
        Some(false) => "Criterion not met",
        None => "Criterion not judged",
    };
    let place = criterion.place.as_deref().map(|place| format!(" ({})", code(place))).unwrap_or_default();
    (label.into(), quoted(&criterion.text) + &place)
}

fn flag(flag: &Flag) -> String {
    let what = match flag.kind {
        FlagKind::NoChecks => "the project has no `checks`, so nothing was run".into(),
        _ if flag.details.is_empty() => some(&flag.paths),
        _ => Vec::from_iter(flag.details.iter().map(|detail| code(detail))).join(", "),
    };
    match &flag.reason {
        Some(reason) => format!("{what}. The agent says: {}", quoted(reason)),
        None if flag.kind.needs_reason() => format!("{what}. No reason was given."),
        None => format!("{what}."),
    }
}

fn check(run: &CheckRun) -> String {
    let counts = run.tests.map(|tests| {
        let skipped = if tests.skipped == 0 { String::new() } else { format!(", {} skipped", tests.skipped) };
        format!(" ({}{skipped})", plural(tests.ran() as usize, "test"))
    });
    let (command, counts) = (code(&run.command), counts.unwrap_or_default());
    match (run.passed, run.flaky) {
        (false, _) => format!("{command} fails{}.", such_as(&run.failing)),
        (true, true) => {
            format!("{command} is flaky. It passed{counts} after it had failed once{}.", such_as(&run.failing))
        }
        (true, false) => format!("{command} passed in {}s{counts}.", run.seconds),
    }
}

fn recheck(run: &Recheck) -> String {
    let setting = if run.restored.is_empty() {
        "in a clean checkout".into()
    } else {
        format!("with {} as on the base", some(&run.restored))
    };
    match run.passed {
        Some(true) => format!("{setting}, the checks pass too."),
        Some(false) => format!("{setting}, the checks fail{}.", such_as(&run.failing)),
        None => format!("{setting}, the checks could not be run."),
    }
}

fn are_not_counted(evidence: &Evidence) -> bool {
    evidence.unknown.iter().any(|why| why == NOT_COUNTED)
}

fn new_tests(evidence: &Evidence) -> String {
    match evidence.new_tests {
        NewTests::FailOnBase => format!("they fail on the base's code{}.", such_as(&evidence.fail_on_base)),
        NewTests::PassOnBase => "they pass on the base's code too.".into(),
        NewTests::DoNotBuild => "they do not build on the base's code.".into(),
        NewTests::None => "there are none.".into(),
        NewTests::Unknown if are_not_counted(evidence) => "the checks probably do not run them.".into(),
        NewTests::Unknown => "it is unknown how they do on the base's code.".into(),
    }
}

fn reviewer(review: &Review) -> Option<String> {
    let who = review.reviewer.as_ref().map_or("it".into(), credit);
    let met = review.criteria.iter().filter(|criterion| criterion.met == Some(true)).count();
    let open = match review.findings.len() + review.mismatches.len() {
        0 => "no open finding".into(),
        count => plural(count, "open finding"),
    };
    Some(match (review.status, review.criteria.len()) {
        (ReviewStatus::Off, _) => return None,
        (ReviewStatus::NoAnswer, _) => "it gave no answer on this version of the change.".into(),
        (ReviewStatus::Answered, 0) => format!("{who} judged no criteria, and has {open}."),
        (ReviewStatus::Answered, all) => format!("{who} found {met} of {all} criteria met, and has {open}."),
    })
}

/// The evidence in a few words, for a list or a notice. It holds none of anybody's text.
pub fn evidence_summary(evidence: &Evidence) -> String {
    let review = &evidence.review;
    let kinds: Vec<_> = evidence.flags.iter().map(|flag| flag.kind).collect();
    let open = review.findings.len() + review.mismatches.len();
    let met = review.criteria.iter().filter(|criterion| criterion.met == Some(true)).count();
    let checks = match &evidence.checks[..] {
        [] => None,
        runs if runs.iter().any(|run| !run.passed) => Some("checks fail"),
        _ if let Some(run) = evidence.recheck.as_ref().filter(|run| run.passed == Some(false)) => {
            Some(if run.restored.is_empty() {
                "checks fail in a clean checkout"
            } else {
                "checks pass only with the flagged edits"
            })
        }
        runs if runs.iter().any(|run| run.flaky) => Some("checks are flaky"),
        _ => Some("checks pass"),
    };
    let tests = match evidence.new_tests {
        NewTests::FailOnBase => "new tests fail on the base",
        NewTests::PassOnBase => "new tests pass on the base",
        NewTests::DoNotBuild => "new tests do not build on the base",
        NewTests::None => "no new tests",
        NewTests::Unknown if are_not_counted(evidence) => "new tests probably do not run",
        NewTests::Unknown => "new tests unknown",
    };
    let parts = [
        (!kinds.is_empty()).then(|| format!("flagged {}", list(&kinds, ", "))),
        (open > 0).then(|| plural(open, "open finding")),
        checks.map(String::from),
        Some(tests.into()),
        (!review.criteria.is_empty()).then(|| format!("{met} of {} criteria met", review.criteria.len())),
        (review.status == ReviewStatus::NoAnswer).then(|| "no answer from the reviewer".into()),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("; ")
}

pub fn evidence_heading(evidence: &Evidence) -> String {
    let by = evidence.author.as_ref().map(|author| format!(", written by {}", credit(author))).unwrap_or_default();
    format!("Evidence from Shiftwork for commit {}{by}", evidence.commit.short())
}

/// `body` with the evidence at its head, in the place of any that it had.
pub fn with_evidence(body: &str, evidence: &Evidence) -> String {
    let lines = evidence_lines(evidence);
    let mut shown: Vec<_> =
        lines.iter().take(MAX_LINES).map(|(label, text)| format!("- **{label}:** {text}")).collect();
    if lines.len() > MAX_LINES {
        shown.push(format!(
            "- `shiftwork evidence` shows {} more. In short: {}.",
            lines.len() - MAX_LINES,
            evidence_summary(evidence)
        ));
    }
    format!(
        "{OPEN}\n**{}**\n\n{}\n\nThe evidence ends here.\n\n---\n{CLOSE}\n\n{}",
        evidence_heading(evidence),
        shown.join("\n"),
        without_evidence(body)
    )
}

pub fn without_evidence(body: &str) -> String {
    between(body, OPEN, CLOSE).map_or_else(|| body.into(), |(before, after)| format!("{before}{after}"))
}

/// What comes before and after the first section between two markers.
pub(super) fn between<'b>(body: &'b str, open: &str, close: &str) -> Option<(&'b str, &'b str)> {
    let (before, rest) = body.split_once(open)?;
    Some((before, rest.split_once(close)?.1.trim_start()))
}

pub(super) fn after_evidence(body: &str, section: &str) -> String {
    let rest = between(body, OPEN, CLOSE).map_or(body, |(_, after)| after);
    format!("{}{section}{rest}", &body[..body.len() - rest.len()])
}

/// An agent's words, fit to stand beside Shiftwork's: a line that looks like Shiftwork's own is shown as a quotation.
pub fn agent_text(text: &str) -> String {
    let line = |line: &str| {
        let letters = line.to_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
        let is_quoted = line.strip_prefix(AGENT_WROTE).is_some_and(|rest| code(rest.trim_matches('`')) == rest);
        let speaks_for_us = ["evidence", "notes", "commit", "verif", "check"].iter().any(|word| letters.contains(word));
        let is_lookalike = (letters.contains("shiftwork") && speaks_for_us)
            || letters.contains("shiftworkstack")
            || LABELLED.is_match(line)
            || letters.starts_with("theevidenceends")
            || (letters.starts_with("evidence") && (letters.len() < 12 || !line.starts_with(char::is_alphabetic)));
        if is_lookalike && !is_quoted { format!("{AGENT_WROTE}{}", code(line)) } else { line.to_owned() }
    };
    without_closing_keywords(&Vec::from_iter(text.split('\n').map(line)).join("\n"))
}

pub fn failed_check(what: &str, run: &CommandResult) -> Setback {
    let names = match &run.tests.failing[..] {
        [] => String::new(),
        names => format!(", and these tests fail: {}", list(names, ", ")),
    };
    Setback {
        what: format!("{what} {}{names}", run.failure.as_deref().unwrap_or("failed")),
        output: run.output.clone(),
    }
}

/// What the flags say, for an agent.
pub fn flag_list(flags: &[Flag]) -> String {
    let line = |flag: &Flag| {
        let said = if flag.details.is_empty() { &flag.paths } else { &flag.details };
        format!("- {}: {}", flag.kind, list(said, "; "))
    };
    Vec::from_iter(flags.iter().map(line)).join("\n")
}

pub fn undo_or_explain(flags: &[Flag]) -> Setback {
    let what = "the change is flagged for what it does to tests, checks or protected files. Undo each of these, and make \
        the checks pass without it. If the task really calls for one, keep it and give your reason in `flag_reason`. You \
        are asked only once, and reviewers see whatever stays, with your reason";
    Setback { what: what.into(), output: flag_list(flags) }
}

pub fn base_is_red(red: &RedBase) -> String {
    let failing = red.checks.iter().map(|check| match &check.tests[..] {
        [] => format!("{} fails", code(&check.command)),
        names => format!("{} fails in {}", code(&check.command), some(names)),
    });
    let remedy = red.remedy.as_ref().map(|remedy| format!(". There {remedy}")).unwrap_or_default();
    let here = red.machine.as_ref().map(|machine| format!(" on {machine}")).unwrap_or_default();
    let cause = red.last_merge.as_ref().map(|LastMerge { item, pr, is_newest }| match is_newest {
        true => format!(" It turned red when Shiftwork merged {item} (pull request #{pr}), so merging has stopped."),
        false => format!(" Shiftwork's last merge was {item} (pull request #{pr}), and others have pushed since."),
    });
    format!(
        "the base is red{here}: on {} at {}, {}.{} Work goes on once it is green. An item with the label {FIX_BASE} starts \
         regardless{remedy}",
        red.base,
        red.commit.short(),
        list(&Vec::from_iter(failing), " and "),
        cause.unwrap_or_default()
    )
}

pub fn plan_question(plan: &str) -> String {
    format!("May I build it by this plan? Answer yes, or say what to do differently.\n\n{}", plan.trim())
}
