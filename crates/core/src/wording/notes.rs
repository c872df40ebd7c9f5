//! What Shiftwork writes on items, pull requests and commits, and tells agents.

use jiff::Timestamp;
use shiftwork_lease::ledger::{Block, Cause, Part};
use shiftwork_lease::{ItemId, Ledger};

use super::verdicts::{wait_reason, way_out};
use super::{about, command, list};
use crate::item::Item;
use crate::plan::Question;
use crate::ports::Capabilities;
use crate::pull::PullRequest;
use crate::role::Role;
use crate::rules::review::PrVerdict;
use crate::rules::{Child, Wait};
use crate::summary::{Answer, LedgerSummary};
use crate::text::without_closing_keywords;

pub const BLOCKED_BY_PERSON: &str = "a person blocked it, and no open blocker or question is stated";
pub const PULL_GONE: &str = "its pull request no longer exists";
pub const TAKEN: &str = "a person took it over by hand";
pub const CLOSE_OUT_FAILS: &str = "closing it out keeps failing";
pub const RETRIED: &str = "a person asked for another go";
pub const WITHDRAWN: &str = "Withdrawn by a person before any merge.";
pub const NO_QUESTION: &str = "It could not go on, and did not say why.";
pub const BARE_REQUEST: &str = "Changes are requested, with no summary. See whether earlier comments are dealt with.";
pub const NARROWED: &str = "This item spans several repositories, and now covers only";

pub fn pull_closed(pull: &PullRequest) -> String {
    format!("pull request {} was closed without a merge", pull.name())
}

pub fn commit_message(item: &Item, message: &str) -> String {
    format!("{}\n\nRefs {}\n", without_closing_keywords(message.trim()), item.reference)
}

pub fn completion_note(pull: &PullRequest) -> String {
    format!("Merged into {} by pull request {}: {}", pull.base, pull.name(), pull.title)
}

pub fn no_change(summary: &str) -> String {
    if summary.is_empty() {
        "the agent changed nothing".into()
    } else {
        format!("the agent changed nothing: {summary}")
    }
}

pub fn findings(findings: &[String]) -> String {
    format!(
        "A review of the change found the following. Deal with each, or say why it is mistaken.\n- {}",
        findings.join("\n- ")
    )
}

/// The commit message of a round, unless the agent gives one.
pub fn round_title(verdict: PrVerdict) -> &'static str {
    match verdict {
        PrVerdict::Conflicts | PrVerdict::Behind => "Merge the base branch",
        PrVerdict::CiFailed => "Mend the failed checks",
        _ => "Answer review",
    }
}

/// The reply of an agent that gave none.
pub fn round_summary(changed: bool) -> &'static str {
    if changed { "The branch is updated." } else { "Nothing was changed." }
}

pub fn awaits_review(pull: &PullRequest) -> String {
    format!("pull request {} awaits review", pull.name())
}

pub fn replaces(pull: &PullRequest, closed: &PullRequest) -> String {
    format!("{}, in the place of {}, whose base {} is gone", awaits_review(pull), closed.name(), closed.base)
}

/// What an agent should know of an item that has come back after it was merged.
pub fn last_life(ledger: &Ledger) -> Option<String> {
    let summary = LedgerSummary::of(ledger);
    let pr = summary.closed_by?;
    let revert = if summary.reverted.is_some() { " and later reverted" } else { "" };
    let summary = summary.writing_runs().next().map(|run| &*run.summary).unwrap_or_default();
    Some(format!(
        "Pull request #{pr} was merged for this item{revert}, and the item was then made ready again. It reported:\n\n{summary}"
    ))
}

pub fn notification(id: Option<&ItemId>, reason: &str) -> String {
    id.map_or_else(|| reason.to_owned(), |id| about(id.as_str(), reason))
}

pub const UNPLACED: &str = "Which repository is this for? Answer with its name.";

/// It answers the question that blocked the item, for the workers of whichever repository it went to.
pub fn placed(repo: &str, answers: &[Answer]) -> String {
    answers.iter().fold(format!("This item is for `{repo}`."), |text, answer| {
        format!("{text}\n\n{} said: {}", answer.by, answer.text)
    })
}

pub fn sibling_body(original: &Item, part: &Part) -> String {
    let quoted: Vec<_> = original.body.trim().lines().map(|line| format!("> {line}")).collect();
    format!(
        "{}\n\nThis is the part of {} that belongs to `{}`. The whole, for context only:\n\n{}",
        part.scope.trim(),
        original.reference,
        part.repo,
        quoted.join("\n")
    )
}

pub fn narrowed(part: &Part, siblings: &[Item]) -> String {
    let others: Vec<_> = siblings.iter().map(|sibling| &sibling.reference).collect();
    format!("{NARROWED} `{}`. The rest is in {}.\n\n{}", part.repo, list(&others, ", "), part.scope.trim())
}

pub const ROLLED_UP: &str = "All of its children are done.";

pub const NO_GAPS_GIVEN: &str = "the answer needs a list of gaps, which may be empty";

pub fn unmet_criteria(questions: &[&Question]) -> String {
    let asked = |question: &&Question| format!("{} Options: {}.", question.unclear.trim(), question.options.join("; "));
    let asked: Vec<_> = questions.iter().map(asked).collect();
    format!("Its children are done, and its own criteria are not all met. {}", asked.join("\n\n"))
}

/// `gaps` are as the ledger keeps them.
pub fn still_to_do(gaps: &[serde_json::Value]) -> String {
    let unmet: Vec<_> = gaps.iter().filter_map(|gap| gap["unclear"].as_str()).collect();
    format!("This task's children are done and merged. Only the following is left to do:\n\n- {}", unmet.join("\n- "))
}

pub fn container_note(open: &[ItemId], kind: Option<&str>) -> String {
    match kind {
        Some(kind) if open.is_empty() => format!(
            "An item of type {kind} is a container, and this one has no children. Split it into smaller items and \
             mark those ready, or change its type."
        ),
        _ => format!("Agents work on leaves only. This item follows its children: {}.", list(open, ", ")),
    }
}

pub fn roll_up_note(children: &[Child], role: &Role) -> String {
    let blocked: Vec<_> =
        children.iter().filter(|child| child.role == Some(Role::Blocked)).map(|child| &child.id).collect();
    match role {
        Role::Blocked => format!("Blocked, because these children are: {}.", list(&blocked, ", ")),
        _ => "In progress again: none of its children is blocked.".into(),
    }
}

pub fn block_note(id: &ItemId, block: &Block, capabilities: &Capabilities) -> String {
    let way_out = match (block.cause, !capabilities.takes_comments) {
        (Cause::Ambiguity | Cause::Question | Cause::NoChange, false) => {
            "Answer in a comment, and work resumes.".into()
        }
        (Cause::ByHand, _) => format!("Run `{}`.", way_out(id, block.cause)),
        (_, false) => format!("Set it to `{}` again, or run `{}`.", capabilities.names.ready, command("retry", id)),
        (cause, true) => format!("Edit the task, or run `{}`.", way_out(id, cause)),
    };
    let lead = if matches!(block.cause, Cause::Ambiguity | Cause::Question) { "The agent asks" } else { "Blocked" };
    format!("{lead}: {}\n\n{way_out}", block.reason)
}

pub fn blockers_note(wait: &Wait, now: Timestamp) -> String {
    format!("Still blocked: {}. Work starts by itself once that is cleared.", wait_reason(wait, now))
}
