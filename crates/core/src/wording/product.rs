//! What Shiftwork writes on PRDs and on the tickets that come of them. It is read by people who do not read code.

use shiftwork_lease::ledger::{Block, Ticket};

use crate::plan::discovery::{FINDING_MARKER, Idea, QaFinding, Research};
use crate::plan::{Draft, Plan, Question, by_anchor};
use crate::text::{one_line, plural};

pub const PRD_BLOCKED: &str = "it is blocked; answer its questions if it has any, or else mark it ready again";

pub fn empty_prd() -> Question {
    Question {
        prd_anchor: None,
        unclear: "This PRD has no text yet. What should be built, for whom, and how will we know that it works?".into(),
        options: vec!["Describe it on this page.".into(), "Move it back to draft until it is written.".into()],
    }
}

fn bullets<S: AsRef<str>>(items: &[S]) -> String {
    items.iter().map(|item| format!("- {}", item.as_ref().trim().replace('\n', "\n  "))).collect::<Vec<_>>().join("\n")
}

fn numbered(items: &[String]) -> String {
    items
        .iter()
        .enumerate()
        .map(|(at, item)| format!("{}. {}", at + 1, one_line(item, usize::MAX)))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Empty sections are left out.
fn sections<const N: usize>(sections: [(&str, String); N]) -> String {
    let filled = sections.into_iter().filter(|(_, text)| !text.trim().is_empty());
    filled.map(|(heading, text)| format!("## {heading}\n\n{}\n\n", text.trim())).collect()
}

/// One comment: everything that is asked about one passage.
pub fn questions_on(anchor: Option<&str>, questions: &[&Question]) -> String {
    let lead =
        anchor.map_or("About this PRD as a whole:".into(), |anchor| format!("About “{}”:", one_line(anchor, 300)));
    let asked: String = questions
        .iter()
        .map(|question| format!("\n\n{}\n\n{}", question.unclear.trim(), numbered(&question.options)))
        .collect();
    format!("{lead}{asked}\n\nReply with a choice or in your own words, or edit the PRD. It is then checked again.")
}

pub fn questions_in_brief(questions: &[Question]) -> String {
    questions.iter().map(|question| one_line(&question.unclear, 500)).collect::<Vec<_>>().join("\n")
}

pub fn prd_block_note(block: &Block) -> String {
    format!(
        "This PRD could not be turned into tickets, and the cause is on our side: {}\n\nOnce an engineer has looked at that, mark it ready again.",
        block.reason
    )
}

pub fn ticket_body(draft: &Draft, prd: &str) -> String {
    let body = sections([
        ("Context", draft.context.clone()),
        ("Question", draft.question.clone().unwrap_or_default()),
        ("Steps to reproduce", numbered(&draft.steps)),
        ("Approach", draft.approach.clone()),
        ("Acceptance criteria", bullets(&draft.acceptance_criteria)),
        ("Out of scope", draft.out_of_scope.clone()),
        ("Links", bullets(&draft.links)),
    ]);
    format!("{body}From the PRD {prd}")
}

/// Each line of `nodes` under its parent. A node has a key, the key of its parent and its line.
fn tree(nodes: &[(&str, Option<&str>, String)]) -> String {
    let is_root = |parent: Option<&str>| !nodes.iter().any(|(key, ..)| Some(*key) == parent);
    let mut pending: Vec<_> =
        nodes.iter().rev().filter(|(_, parent, _)| is_root(*parent)).map(|node| (node, 0)).collect();
    let mut lines = vec![];
    while lines.len() < nodes.len()
        && let Some(((key, _, line), depth)) = pending.pop()
    {
        lines.push(format!("{}- {line}", "  ".repeat(depth)));
        pending.extend(nodes.iter().rev().filter(|(_, parent, _)| *parent == Some(*key)).map(|node| (node, depth + 1)));
    }
    lines.join("\n")
}

/// The body of the PRD's `Tickets` section.
pub fn ticket_list(tickets: &[Ticket]) -> String {
    let line = |ticket: &Ticket| {
        let title: String = one_line(&ticket.title, 200)
            .chars()
            .flat_map(|c| "\\`*_[]<".contains(c).then_some('\\').into_iter().chain([c]))
            .collect();
        let name = if ticket.location.starts_with("http") {
            format!("[{}]({})", ticket.id, ticket.location)
        } else {
            ticket.id.to_string()
        };
        format!("{name} {title} ({})", ticket.kind)
    };
    tree(&tickets.iter().map(|ticket| (&*ticket.key, ticket.parent.as_deref(), line(ticket))).collect::<Vec<_>>())
}

/// The report of a dry run. `is_written` tells the keys of tickets that exist.
pub fn plan_report(plan: &Plan, is_written: impl Fn(&str) -> bool) -> String {
    if !plan.questions.is_empty() {
        let groups: Vec<_> = by_anchor(&plan.questions)
            .into_iter()
            .map(|(anchor, questions)| questions_on(anchor, &questions))
            .collect();
        return format!(
            "FAIL: {} for its author.\n\n{}",
            plural(plan.questions.len(), "question"),
            groups.join("\n\n")
        );
    }
    let line = |draft: &Draft| {
        let after = if draft.blocked_by.is_empty() {
            String::new()
        } else {
            format!(", after {}", draft.blocked_by.join(", "))
        };
        format!(
            "{} {}: {}{after}{}",
            draft.kind.as_str(),
            draft.key,
            draft.summary,
            if is_written(&draft.key) { " (exists)" } else { "" }
        )
    };
    let requirements = plan.requirements.iter().map(|requirement| {
        let anchor =
            requirement.prd_anchor.as_ref().map(|anchor| format!(" (“{}”)", one_line(anchor, 100))).unwrap_or_default();
        format!("{}: {}{anchor}", requirement.id, requirement.text)
    });
    format!(
        "PASS: {} for {}.\n\n{}\n\n{}",
        plural(plan.tickets.len(), "ticket"),
        plural(plan.requirements.len(), "requirement"),
        bullets(&requirements.collect::<Vec<_>>()),
        tree(&plan.tickets.iter().map(|draft| (&*draft.key, draft.parent.as_deref(), line(draft))).collect::<Vec<_>>())
    )
}

pub fn prd_text(research: &Research, marker: Option<&str>) -> String {
    let open = if research.open_questions.is_empty() { "None.".into() } else { bullets(&research.open_questions) };
    let text = sections([
        ("Context", research.context.clone()),
        ("Problem", research.problem.clone()),
        ("User Flows", bullets(&research.user_flows)),
        ("Acceptance Criteria", bullets(&research.acceptance_criteria)),
        ("Feasibility", research.feasibility.clone()),
        ("Open Questions", open),
        ("Recommended Tooling for Plan Phase", research.tooling.clone()),
    ]);
    format!("{text}{}", marker.unwrap_or_default()).trim_end().to_owned() + "\n"
}

pub fn idea_request(idea: &Idea) -> String {
    format!(
        "{}\n\n{}",
        idea.title.trim(),
        sections([("Benefit", idea.benefit.clone()), ("Evidence", idea.evidence.clone())])
    )
}

pub fn finding_body(finding: &QaFinding) -> String {
    let criterion = format!(
        "Given the product as in these steps, when they are followed, then: {}",
        one_line(&finding.expected, usize::MAX)
    );
    let body = sections([
        ("Steps to reproduce", numbered(&finding.steps)),
        ("Expected", finding.expected.clone()),
        ("Actual", finding.actual.clone()),
        ("Acceptance criteria", bullets(&[criterion])),
    ]);
    format!("{body}{FINDING_MARKER}{}", finding.key.to_lowercase())
}
