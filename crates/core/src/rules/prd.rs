//! The next step for a PRD. The first row that matches wins.

use std::sync::LazyLock;
use std::time::Duration;

use shiftwork_lease::ledger::{Block, Cause};
use shiftwork_lease::{Liveness, Phase};

use super::decide::withdraw;
use super::{Fact, Facts, Policy, Start, Step, Verdict, Wait, gates, limits, notes, repair};
use crate::item::{Comment, History, Item};
use crate::job::Job;
use crate::pattern::Regex;
use crate::plan::Plan;
use crate::prd::{self, Document, Prd, PrdRole, TICKETS};
use crate::role::Role;
use crate::text::fingerprint;
use crate::wording;

/// Well within what a prompt takes whole.
const MAX_PRD_BYTES: usize = 180_000;
/// Changes this soon after a block, with no ledger to tell by, are taken for part of it.
const SAME_STEP: Duration = Duration::from_secs(60);

static NOT_CONTENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)<!--.*?-->|<[^<>\s]+/>|(?m)^\s*#[^\n]*").unwrap());
static OWN_TICKET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*[-*+]\s+\[?([^\s\]]*\d)[\s\]].*\\?\((?:Epic|Story|Task|Bug|Spike)\\?\)\s*$").unwrap()
});
static LISA_TICKET: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"lisa:gw\s+ref="?([^\s">]+)"#).unwrap());

#[derive(Debug, Clone)]
pub struct PrdFacts {
    pub prd: Prd,
    pub document: Option<Document>,
}

/// The PRD in the terms that the rules share with build items. Its text comes with [`Facts::set_document`].
pub fn as_item(prd: &Prd) -> Item {
    let role = match prd.role {
        PrdRole::Ready => Role::Ready,
        PrdRole::InReview => Role::Claimed,
        PrdRole::Blocked => Role::Blocked,
        PrdRole::Ticketed | PrdRole::Shipped | PrdRole::Verified => Role::Done(prd.role.to_string()),
        PrdRole::Draft | PrdRole::Other => Role::Other,
    };
    let Prd { id, title, location, created, updated, labels, assignees, .. } = prd.clone();
    Item { reference: location.clone(), location, created, updated, labels, assignees, ..Item::new(id, title, role) }
}

/// The tickets that a PRD lists, whether Lisa or Shiftwork wrote the line.
pub fn listed_tickets(markdown: &str) -> Vec<String> {
    let by_lisa = LISA_TICKET.captures_iter(markdown).map(|found| found[1].trim_end_matches("--").to_owned());
    let lines = markdown[prd::section(markdown, TICKETS).unwrap_or_default()]
        .lines()
        .filter(|line| !LISA_TICKET.is_match(line));
    by_lisa.chain(lines.filter_map(|line| Some(OWN_TICKET.captures(line)?[1].replace('\\', "")))).collect()
}

/// What people wrote in the `Tickets` section. It is part of the PRD, and is kept when the list is written again.
pub fn text_among_tickets(markdown: &str) -> String {
    let lines = markdown[prd::section(markdown, TICKETS).unwrap_or_default()].lines().skip(1);
    let theirs: Vec<_> = lines.filter(|line| !LISA_TICKET.is_match(line) && !OWN_TICKET.is_match(line)).collect();
    theirs.join("\n").trim().to_owned()
}

pub fn is_empty(text: &str) -> bool {
    !NOT_CONTENT.replace_all(text, "").chars().any(char::is_alphanumeric)
}

impl Facts {
    /// The item's body becomes the PRD's text without the list of its tickets.
    pub fn set_document(&mut self, document: Document) {
        let (Some(facts), Some(item)) = (&mut self.prd, &mut self.item) else { return };
        item.body = document.markdown.clone();
        item.body.replace_range(
            prd::section(&item.body, TICKETS).unwrap_or_default(),
            &format!("{}\n\n", text_among_tickets(&document.markdown)),
        );
        item.revision = fingerprint([item.title.as_str()].into_iter().chain(item.body.split_whitespace()));
        facts.document = Some(document);
    }

    pub fn document(&self) -> Result<&Document, Fact> {
        self.prd.as_ref().and_then(|facts| facts.document.as_ref()).ok_or(Fact::Document)
    }
}

/// Names everything that a plan is made from: the text, the trusted comments and the answers.
pub fn inputs(facts: &Facts, policy: &Policy<'_>) -> Result<String, Fact> {
    facts.document()?;
    let comments = notes::trusted_comments(facts.history()?, policy).map(|comment| comment.body.trim());
    let answers = facts.summary().into_iter().flat_map(|summary| &summary.answers).map(|answer| answer.text.as_str());
    let whole = fingerprint(facts.item.iter().map(|item| item.revision.as_str()).chain(comments).chain(answers));
    Ok(format!(
        "{whole}+{}",
        notes::trusted_comments(facts.history()?, policy).filter(|comment| !comment.author.is_us).count()
    ))
}

/// How many comments by other accounts [`inputs`] had.
fn comments_in(inputs: &str) -> Option<usize> {
    inputs.rsplit_once('+')?.1.parse().ok()
}

/// The plan in the ledger, if it is to be finished rather than made again.
pub fn saved_plan(facts: &Facts, policy: &Policy<'_>, start: Start) -> Result<Option<Plan>, Fact> {
    let Some((summary, saved)) = facts.summary().and_then(|summary| Some((summary, summary.plan.as_ref()?))) else {
        return Ok(None);
    };
    let cut_short = matches!(start, Start::TakeOver { .. }) && saved.current;
    let plan = serde_json::from_value::<Plan>(saved.plan.clone()).ok();
    let sound = |plan: &Plan| plan.questions.is_empty() && summary.gaps.as_ref().is_none_or(Vec::is_empty);
    let unchanged = saved.inputs == inputs(facts, policy)?;
    Ok(plan.filter(|plan| cut_short || (unchanged && sound(plan))))
}

pub(super) fn rows(facts: &Facts, policy: &Policy<'_>, role: PrdRole) -> Result<Verdict, Fact> {
    let leased = facts.lease.as_ref();
    let expired = leased.is_some_and(|leased| matches!(leased.liveness, Liveness::Expired(_)));
    let in_hand = matches!(role, PrdRole::Ready | PrdRole::InReview | PrdRole::Blocked);
    match leased {
        Some(leased) if leased.liveness == Liveness::Live => {
            return Ok(Verdict::Wait(Wait::Running { owner: leased.lease.owner.clone() }));
        }
        Some(leased) if !in_hand || leased.lease.phase == Phase::Closing => return withdraw(facts),
        _ => {}
    }
    if let Some(reason) = facts.item.as_ref().and_then(|item| gates::held_by_label(item, policy)) {
        return Ok(Verdict::Wait(Wait::Theirs(reason)));
    }
    let freed =
        facts.summary().is_some_and(|summary| summary.retried || (role == PrdRole::Ready && summary.block.is_some()));
    match (role, leased) {
        (PrdRole::Ticketed, _) => roll_up(facts, policy),
        _ if !in_hand => Ok(Verdict::Wait(Wait::NotReady(facts.role(policy.capabilities)))),
        _ if freed => begin(facts, policy, Start::Freed),
        (PrdRole::Blocked, _) if expired => Ok(Verdict::Do(Step::Park)),
        (PrdRole::Blocked, _) => blocked(facts, policy),
        (_, Some(leased)) if expired => begin(
            facts,
            policy,
            Start::TakeOver { idle_since: leased.lease.expires_at.unwrap_or(leased.lease.claimed_at) },
        ),
        (PrdRole::Ready, _) => begin(facts, policy, Start::Ready),
        _ => repair::claimed(facts, policy),
    }
}

pub(super) fn begin(facts: &Facts, policy: &Policy<'_>, start: Start) -> Result<Verdict, Fact> {
    let document = facts.document()?;
    let too_long =
        (document.markdown.len() > MAX_PRD_BYTES).then(|| format!("it is longer than {MAX_PRD_BYTES} bytes; split it"));
    if let Some(cause) = document.cut_short.clone().or(too_long) {
        return Ok(Verdict::Wait(Wait::Unreadable(cause)));
    } else if let Some(wait) = gates::untrusted(facts, policy, start)? {
        return Ok(Verdict::Wait(wait));
    }
    let summary = facts.summary().cloned().unwrap_or_default();
    let job = match saved_plan(facts, policy, start)? {
        Some(plan) => (plan.questions.is_empty() && summary.gaps.is_none()).then_some(Job::Audit),
        None => (!says_nothing(facts, policy)?).then_some(Job::Plan),
    };
    Ok(Verdict::Do(match limits::exhausted(&summary, &policy.config.limits, job.is_some()) {
        Some(block) if facts.lease.is_some() && !start.renews_allowance() => Step::Block(block),
        _ => Step::Plan { start, job },
    }))
}

/// No text, and no comment or answer in its place.
pub fn says_nothing(facts: &Facts, policy: &Policy<'_>) -> Result<bool, Fact> {
    let answered = facts.summary().is_some_and(|summary| !summary.answers.is_empty())
        || notes::trusted_comments(facts.history()?, policy).next().is_some();
    Ok(!answered && facts.item.as_ref().is_none_or(|item| is_empty(&item.body)))
}

fn blocked(facts: &Facts, policy: &Policy<'_>) -> Result<Verdict, Fact> {
    let summary = facts.summary().cloned().unwrap_or_default();
    let block = summary
        .block
        .as_ref()
        .map_or_else(|| Block::new(Cause::Person, wording::PRD_BLOCKED), |(_, block)| block.clone());
    if summary.answered.is_some() {
        return begin(facts, policy, Start::Answered { researched: false });
    }
    // A person who blocks a PRD and says why has answered nothing.
    let asked = block.cause == Cause::Question || (block.cause == Cause::Person && was_asked(facts)?);
    match &summary.plan {
        Some(saved) if asked && saved.inputs != inputs(facts, policy)? => {
            let commented = comments_in(&inputs(facts, policy)?) > comments_in(&saved.inputs);
            return begin(
                facts,
                policy,
                if commented { Start::Answered { researched: false } } else { Start::Revised },
            );
        }
        None if asked && has_news(facts, policy)? => return begin(facts, policy, Start::Revised),
        _ => {}
    }
    let wait = Wait::Blocked(block);
    Ok(notes::refreshed(facts, policy, &wait)?.map_or(Verdict::Wait(wait), |draft| Verdict::Do(Step::Note(draft))))
}

/// Whether a block that no ledger explains came with a question: ours just before a crash, or Lisa's.
fn was_asked(facts: &Facts) -> Result<bool, Fact> {
    let history = facts.history()?;
    let blocked = history.role_change.as_ref().filter(|change| change.by.is_us);
    let by_lisa = |comment: &Comment| {
        notes::is_ours(comment) || (comment.author.is_us && blocked.is_some_and(|change| comment.created <= change.at))
    };
    Ok(notes::explains_role(history) || (facts.lease.is_none() && history.comments.iter().any(by_lisa)))
}

/// Whether an item that a PRD merely names may be shown to a model.
pub fn is_vouched_for(history: &History, policy: &Policy<'_>) -> bool {
    let approval = history.role_change.as_ref().filter(|change| policy.trusts(&change.by));
    policy.capabilities.in_repository
        || approval
            .is_some_and(|approval| history.edits.iter().all(|edit| policy.trusts(&edit.by) || edit.at < approval.at))
}

/// For a PRD that another tool blocked: a trusted comment or edit after that, and after our last note.
fn has_news(facts: &Facts, policy: &Policy<'_>) -> Result<bool, Fact> {
    let history = facts.history()?;
    let noted = history.comments.iter().filter(|comment| notes::is_ours(comment)).map(|note| note.created).max();
    let Some(since) = noted.or(history.role_change.as_ref().map(|change| change.at)) else { return Ok(false) };
    let settled = since.checked_add(SAME_STEP).unwrap_or(since);
    Ok(notes::trusted_comments(history, policy).any(|comment| comment.last_written() > since)
        || history.edits.iter().any(|edit| edit.at > settled && policy.trusts(&edit.by)))
}

/// Its children are its leaf tickets.
fn roll_up(facts: &Facts, policy: &Policy<'_>) -> Result<Verdict, Fact> {
    let tickets = facts.children()?;
    let done = &policy.capabilities.names.done;
    if gates::roll_up(tickets, done) == Some(Role::Closed) {
        return Ok(Verdict::Do(Step::Ship));
    }
    let open = tickets.iter().filter(|ticket| !ticket.role.as_ref().is_some_and(Role::is_over));
    Ok(Verdict::Wait(Wait::Ticketed(open.map(|ticket| ticket.id.clone()).collect())))
}
