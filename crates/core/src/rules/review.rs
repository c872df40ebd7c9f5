//! What a pull request needs.

use std::collections::{HashMap, HashSet};
use std::fmt;

use jiff::Timestamp;
use shiftwork_lease::Lease;
use shiftwork_lease::footer::Footer;
use shiftwork_lease::ledger::{Reply, Round};

use super::approval::{Reviews, Triage};
use super::instructions::{self, Instruction, Said};
use super::{Fact, Facts, Policy};
use crate::job::WorkAnswer;
use crate::pull::{Check, CheckState, Feedback, FeedbackKind, PullRequest, PullState};
use crate::role::same_login;
use crate::summary::LedgerSummary;
use crate::text::fingerprint;
use crate::{Config, Error, Marker, Result};

const REPLY_MARKER: &str = "<!-- shiftwork-reply:";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PrVerdict {
    Merged,
    Closed,
    Conflicts,
    CiFailed,
    NeedsResponse,
    Behind,
    Clean,
}

impl fmt::Display for PrVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Merged => "MERGED",
            Self::Closed => "CLOSED",
            Self::Conflicts => "CONFLICTS",
            Self::CiFailed => "CI-FAILED",
            Self::NeedsResponse => "NEEDS-RESPONSE",
            Self::Behind => "BEHIND",
            Self::Clean => "CLEAN",
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Assessment {
    pub verdict: PrVerdict,
    /// Trusted, meant for Shiftwork, and not yet answered.
    pub feedback: Vec<Feedback>,
    /// What is asked for and starts no round, such as a request that came with an approval.
    pub requests: Vec<Request>,
    /// What has been said through the item since its work was published.
    pub instructions: Vec<Instruction>,
    pub failures: Vec<Check>,
    /// There is one attempt for each key.
    pub key: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub by: String,
    pub text: String,
}

/// What the pull request needs, going by the item too.
pub fn assess_item(facts: &Facts, policy: &Policy<'_>, pull: &PullRequest) -> Result<Assessment, Fact> {
    let said = |policy: &Policy<'_>| match pull.state {
        PullState::Open => instructions::for_round(facts, policy, pull),
        _ => Ok(vec![]),
    };
    let blank = LedgerSummary::default();
    let mut state = assess_with(said(policy)?, pull, facts.summary().unwrap_or(&blank), policy);
    for instruction in said(&Policy { answers_requests: true, ..*policy })? {
        if !state.instructions.contains(&instruction)
            && let Said::Words { by, text } = instruction.said
        {
            state.requests.push(Request { by, text });
        }
    }
    Ok(state)
}

/// What the pull request needs, going by itself alone.
pub fn assess(pull: &PullRequest, summary: &LedgerSummary, policy: &Policy<'_>) -> Assessment {
    assess_with(vec![], pull, summary, policy)
}

fn assess_with(
    instructions: Vec<Instruction>,
    pull: &PullRequest,
    summary: &LedgerSummary,
    policy: &Policy<'_>,
) -> Assessment {
    // A thread stays resolved when someone writes in it, so one that we resolved says nothing of what came after.
    let resolved_by_us: HashSet<_> = pull
        .feedback
        .iter()
        .filter(|piece| summary.resolved.contains(&piece.id))
        .flat_map(|piece| &piece.thread)
        .collect();
    let is_resolved = |piece: &Feedback| {
        piece.resolved && piece.thread.as_ref().is_none_or(|thread| !resolved_by_us.contains(thread))
    };
    let hears_bots = summary.allowance.bot_rounds < policy.config.limits.bot_rounds;
    let is_open = |piece: &Feedback| {
        counts(piece, policy)
            && (hears_bots || !piece.author.bot)
            && !is_resolved(piece)
            && !summary.handled.contains(&piece.id)
    };
    let reviews = Reviews::of(pull, policy);
    let mut feedback = vec![];
    let mut requests = vec![];
    for (at, piece) in pull.feedback.iter().enumerate().filter(|(_, piece)| is_open(piece)) {
        match reviews.triage(at, piece) {
            Triage::Show if !policy.answers_requests => {
                requests.push(Request { by: piece.author.name.clone(), text: piece.body.clone() });
            }
            Triage::Answer | Triage::Show => feedback.push(piece.clone()),
            Triage::Ignore => {}
        }
    }
    let failures: Vec<_> = checks_in(pull, CheckState::Failed).cloned().collect();
    let verdict = match pull.state {
        PullState::Merged => PrVerdict::Merged,
        PullState::Closed => PrVerdict::Closed,
        PullState::Open if pull.conflicts => PrVerdict::Conflicts,
        PullState::Open if !failures.is_empty() => PrVerdict::CiFailed,
        PullState::Open if !feedback.is_empty() || !instructions.is_empty() => PrVerdict::NeedsResponse,
        PullState::Open if pull.behind => PrVerdict::Behind,
        PullState::Open => PrVerdict::Clean,
    };
    let mut parts: Vec<_> =
        feedback.iter().map(|piece| &piece.id).chain(failures.iter().map(|check| &check.name)).cloned().collect();
    parts.extend(instructions.iter().map(|instruction| instruction.id.clone()));
    parts.sort();
    parts.extend([pull.head.to_string(), pull.base.clone(), pull.conflicts.to_string()]);
    Assessment { verdict, feedback, requests, instructions, failures, key: fingerprint(parts) }
}

/// Only required checks count, where any are.
pub fn checks_in(pull: &PullRequest, state: CheckState) -> impl Iterator<Item = &Check> {
    let any_required = pull.checks.iter().any(|check| check.required);
    pull.checks.iter().filter(move |check| check.state == state && (check.required || !any_required))
}

/// Those who are asked to review a new pull request. Only a tracker that is the forge too knows a queuer's account there.
pub fn reviewers(summary: &LedgerSummary, config: &Config) -> Vec<String> {
    let shares_accounts = config.tracker.as_str() == config.forge.as_str();
    let queuer = || Vec::from_iter(summary.queued_by.clone().filter(|_| shares_accounts));
    let names = config.review.reviewers.clone().unwrap_or_else(queuer);
    names.iter().map(|name| name.trim().trim_start_matches('@').to_owned()).filter(|name| !name.is_empty()).collect()
}

/// Those who are asked for another look after `round`: the reviewers, the people whom it answers, and those whose
/// approval is now of an older change. An approval of the present one is left to stand.
pub fn reviewers_again(pull: &PullRequest, round: &Round, summary: &LedgerSummary, policy: &Policy<'_>) -> Vec<String> {
    let answered: HashSet<_> = round.replies.iter().flat_map(|reply| &reply.to).collect();
    let approvals = Reviews::of(pull, policy).standing(FeedbackKind::Approval);
    let people = pull.feedback.iter().filter(|piece| answered.contains(&piece.id)).chain(approvals.iter().copied());
    let people = people.map(|piece| &piece.author).filter(|person| !person.bot && !person.is_us);
    let mut names: Vec<String> = vec![];
    for name in reviewers(summary, policy.config).into_iter().chain(people.map(|person| person.name.clone())) {
        let still_approves = !round.resolves && approvals.iter().any(|review| same_login(&name, &review.author.name));
        if !still_approves && !names.iter().any(|known| same_login(known, &name)) {
            names.push(name);
        }
    }
    names
}

/// Whether it says something, and is from someone whose words may reach a prompt.
pub fn counts(feedback: &Feedback, policy: &Policy<'_>) -> bool {
    let author = &feedback.author;
    let heard = if author.bot {
        policy.config.review.bots.iter().any(|bot| same_login(bot, &author.name))
    } else {
        policy.trusts(author)
    };
    let says_something = feedback.kind == FeedbackKind::ChangesRequested || !feedback.body.trim().is_empty();
    heard && says_something && reply_tag(&feedback.body).is_none()
}

impl Assessment {
    /// For a round that only takes in the base, and answers nothing.
    pub fn of_update(pull: &PullRequest) -> Self {
        let key = fingerprint([pull.head.as_str(), "update"]);
        Self {
            verdict: PrVerdict::Behind,
            feedback: vec![],
            requests: vec![],
            instructions: vec![],
            failures: vec![],
            key,
        }
    }

    /// What still counts when a person merges this very pull request.
    pub fn only_objections(mut self) -> Self {
        self.feedback.retain(|piece| piece.kind == FeedbackKind::ChangesRequested);
        Self { requests: vec![], instructions: vec![], ..self }
    }

    pub fn needs_agent(&self) -> bool {
        self.verdict == PrVerdict::Conflicts || self.has_words() || !self.failures.is_empty()
    }

    /// Whether anyone has said something that calls for a round.
    pub fn has_words(&self) -> bool {
        !self.feedback.is_empty() || !self.instructions.is_empty()
    }

    pub fn bots_only(&self) -> bool {
        self.verdict == PrVerdict::NeedsResponse
            && self.instructions.is_empty()
            && self.feedback.iter().all(|feedback| feedback.author.bot)
    }

    /// A reviewer may be in the middle of a series of comments.
    pub fn is_noisy(&self, now: Timestamp, policy: &Policy<'_>) -> bool {
        let times = self.feedback.iter().map(|piece| piece.at);
        let mut times = times.chain(self.instructions.iter().filter_map(|instruction| instruction.at));
        !policy.quiet.is_zero() && times.any(|at| at.checked_add(policy.quiet).is_ok_and(|calm| calm > now))
    }

    /// One reply for each thread, and one on the pull request for everything else.
    pub fn round(&self, answer: &WorkAnswer, summary: &str) -> Round {
        // Reversed, so that the first of two replies under one id is kept.
        let said: HashMap<_, _> =
            answer.replies.iter().flatten().rev().map(|reply| (&reply.id, &*reply.text)).collect();
        let mut threads: Vec<Vec<&Feedback>> = vec![];
        let mut places = HashMap::new();
        for piece in &self.feedback {
            let place = *places.entry(&piece.thread).or_insert(threads.len());
            match threads.get_mut(place) {
                Some(pieces) => pieces.push(piece),
                None => threads.push(vec![piece]),
            }
        }
        let reply = |pieces: Vec<&Feedback>| {
            let mut seen = HashSet::new();
            let texts = pieces.iter().map(|piece| said.get(&piece.id).copied().unwrap_or(summary));
            let texts: Vec<_> = texts.filter(|text| seen.insert(*text)).collect();
            Reply { to: pieces.iter().map(|piece| piece.id.clone()).collect(), text: texts.join("\n\n") }
        };
        let mut replies: Vec<_> = threads.into_iter().map(reply).collect();
        if replies.is_empty() {
            replies.push(Reply { to: vec![], text: summary.into() });
        }
        Round { key: self.key.clone(), bots_only: self.bots_only(), replies, resolves: false }
    }
}

/// The tag lets a rerun see that the reply is out, and keeps it from being read as feedback.
pub fn tagged_reply(text: &str, tag: &str) -> String {
    format!("{}\n\n{REPLY_MARKER} {tag} -->", text.trim_end())
}

/// A reply that a person quotes does not end with the tag on a line of its own.
pub fn reply_tag(body: &str) -> Option<&str> {
    Some(body.trim_end().lines().next_back()?.strip_prefix(REPLY_MARKER)?.strip_suffix("-->")?.trim())
}

pub fn without_reply_tag(body: &str) -> &str {
    reply_tag(body).and(body.trim_end().rsplit_once('\n')).map_or(body, |(text, _)| text.trim_end())
}

pub fn has_reply(pull: &PullRequest, tag: &str) -> bool {
    pull.feedback.iter().any(|said| reply_tag(&said.body) == Some(tag))
}

/// Whether an item with no lease may take `pull` for its own. `since` is when its present life began, if that is known.
pub fn is_adoptable(pull: &PullRequest, since: Option<Timestamp>, policy: &Policy<'_>) -> bool {
    let current = match pull.state {
        PullState::Open => true,
        PullState::Merged => since.is_none_or(|since| pull.updated >= since),
        PullState::Closed => false,
    };
    current && policy.trusts(&pull.author) && !pull.branch.contains(':') && !policy.targets().is_shared(&pull.branch)
}

/// The fencing check: a footer can be copied, so the lease must name this very pull request.
pub fn check_binding(pull: &PullRequest, footer: &Footer, lease: &Lease) -> Result<()> {
    let bound = lease.pr_number.map_or("none".into(), |number| number.to_string());
    let pairs = [
        ("lease id", footer.lease.to_string(), lease.lease_id.to_string()),
        ("pull request", pull.number.to_string(), bound),
        ("branch", pull.branch.clone(), lease.branch()),
    ];
    let Some((what, expected, actual)) = pairs.into_iter().find(|(_, expected, actual)| expected != actual) else {
        return Ok(());
    };
    let message = format!(
        "pull request {} is not the one bound to {}: the lease's {what} is {actual}",
        pull.number, lease.task_id
    );
    let hint = format!(
        "`shiftwork why {}` names the item's own pull request.",
        crate::text::shell_word(lease.task_id.as_str())
    );
    Err(Error::not_mine(Marker::LeaseFencingMismatch { expected, actual }, message).hint(hint))
}
