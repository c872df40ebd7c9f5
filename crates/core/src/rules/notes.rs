//! Shiftwork's notes on an item: telling them from other comments, and knowing when one is due.

use std::time::Duration;

use jiff::Timestamp;
use shiftwork_lease::ledger::Block;

use super::address::{self, Addressee, Prose};
use super::{Fact, Facts, Policy, Wait};
use crate::item::{Change, Comment, History};
use crate::job::Job;
use crate::text::fingerprint;
use crate::wording;

/// What the [status comment](super::status_comment) starts with, after its signature.
pub(super) const STATUS: &str = "Status:";
const FINGERPRINT: &str = "fingerprint=";
const FINGERPRINT_CHARS: usize = 16;
const DEFAULT_BACKOFF: Duration = Duration::from_secs(86_400);
/// Two writes this close together are taken for parts of one step.
const SAME_STEP: Duration = Duration::from_secs(60);

/// The tag that a note starts with. A project writes one of them, and reads both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Signature {
    #[default]
    Shiftwork,
    /// For a project with a Lisa config, where Lisa's own skills may read the notes.
    Lisa,
}

impl Signature {
    pub const ALL: [Self; 2] = [Self::Shiftwork, Self::Lisa];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Shiftwork => "[Shiftwork]",
            Self::Lisa => "[lisa-repair-intake]",
        }
    }

    fn of(comment: &Comment) -> Option<Self> {
        // Some trackers escape the brackets when they give Markdown back.
        let unescaped = comment.body.trim_start().chars().filter(|c| *c != '\\');
        Self::ALL.into_iter().find(|tag| unescaped.clone().take(tag.as_str().len()).eq(tag.as_str().chars()))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct NoteDraft {
    pub body: String,
    pub fingerprint: String,
    /// The comment that says the same already, and is edited rather than posted again.
    pub replace: Option<String>,
    /// What the item goes on waiting for.
    pub wait: Option<Box<Wait>>,
}

impl NoteDraft {
    pub fn new(body: String, fingerprint: String) -> Self {
        Self { body, fingerprint, replace: None, wait: None }
    }

    pub fn text(&self, signature: Signature, now: Timestamp) -> String {
        format!(
            "{} {}\n\n`{} {FINGERPRINT}{}`",
            signature.as_str(),
            self.body,
            now.strftime("%FT%TZ"),
            self.fingerprint
        )
    }

    pub fn is_posted(&self, history: &History) -> bool {
        last_note(history).is_some_and(|note| fingerprint_of(note) == Some(&self.fingerprint))
    }
}

pub fn was_ever_posted(draft: &NoteDraft, history: &History) -> bool {
    history.comments.iter().any(|note| is_ours(note) && fingerprint_of(note) == Some(&draft.fingerprint))
}

fn is_signed(comment: &Comment) -> bool {
    match Signature::of(comment) {
        // A person who shares the account may well start an answer with our name.
        Some(Signature::Shiftwork) => fingerprint_of(comment).is_some(),
        // Not every note of Lisa's has a fingerprint.
        Some(Signature::Lisa) => true,
        None => false,
    }
}

/// Signature and fingerprint, whoever wrote it. Such a comment is never an answer.
fn looks_like_a_note(comment: &Comment) -> bool {
    is_signed(comment) && fingerprint_of(comment).is_some_and(|found| found.len() == FINGERPRINT_CHARS)
}

/// By signature and author together: a person may share the account, and anyone can type the signature. Another
/// machine of the fleet may write with an account of its own, and is known by the whole form of its note.
pub fn is_ours(comment: &Comment) -> bool {
    let author = &comment.author;
    (author.is_us && is_signed(comment)) || ((author.member || author.bot) && looks_like_a_note(comment))
}

pub(super) fn is_status(comment: &Comment) -> bool {
    is_ours(comment) && comment.body.split_once(']').is_some_and(|(_, rest)| rest.trim_start().starts_with(STATUS))
}

/// The status comment is edited in place, so unlike a note its place and its time say nothing.
pub(super) fn is_note(comment: &Comment) -> bool {
    is_ours(comment) && !is_status(comment)
}

fn is_trusted_word(comment: &Comment, policy: &Policy<'_>) -> bool {
    !is_ours(comment) && !looks_like_a_note(comment) && policy.trusts(&comment.author)
}

fn last_note(history: &History) -> Option<&Comment> {
    history.comments.iter().rfind(|comment| is_note(comment))
}

pub(super) fn fingerprint_of(note: &Comment) -> Option<&str> {
    note.body.rsplit_once(FINGERPRINT)?.1.split(|c: char| !c.is_ascii_alphanumeric()).next()
}

pub(super) fn coincide(a: Timestamp, b: Timestamp) -> bool {
    a.duration_since(b).unsigned_abs() <= SAME_STEP
}

/// Whether a note of ours came with the last change of role, which makes that change ours.
pub(super) fn explains_role(history: &History) -> bool {
    let came_with = |change: &Change, note: &Comment| {
        is_note(note)
            && (note.author.name == change.by.name || (note.author.is_us && change.by.is_us))
            && coincide(note.created, change.at)
    };
    history.role_change.as_ref().is_some_and(|change| history.comments.iter().any(|note| came_with(change, note)))
}

/// The comments that may reach a prompt.
pub fn trusted_comments<'a>(
    history: &'a History,
    policy: &'a Policy<'_>,
) -> impl DoubleEndedIterator<Item = &'a Comment> {
    history.comments.iter().filter(|comment| is_trusted_word(comment, policy))
}

/// Tells a comment that may answer a question from one that passes it on to someone else.
fn could_answer<'a>(history: &'a History, policy: &'a Policy<'a>) -> impl Fn(&Comment) -> bool {
    let own_names = address::own_names(history.comments.iter().map(|comment| &comment.author), policy);
    move |comment| {
        is_trusted_word(comment, policy) && Prose::of(&comment.body).addressee(&own_names) != Addressee::Other
    }
}

/// The newest trusted comment after our last note.
pub(super) fn last_answer<'a>(history: &'a History, policy: &'a Policy<'a>) -> Option<&'a Comment> {
    let could_answer = could_answer(history, policy);
    history.comments.iter().rev().take_while(|comment| !is_note(comment)).find(|comment| could_answer(comment))
}

/// Whether someone trusted commented or edited after our last note.
pub(super) fn has_answer(facts: &Facts, policy: &Policy<'_>, blocked_at: Option<Timestamp>) -> Result<bool, Fact> {
    if !policy.capabilities.takes_comments {
        return Ok(false);
    }
    let history = facts.history()?;
    // Order in the list decides, since a tracker may give times to the second.
    let note = history.comments.iter().rposition(is_note);
    let Some(asked) = note.map(|at| history.comments[at].created).or(blocked_at) else { return Ok(false) };
    let could_answer = could_answer(history, policy);
    let answers = |(at, comment): (usize, &Comment)| {
        let later = note.is_some_and(|note| at > note) || comment.last_written() > asked;
        later && could_answer(comment)
    };
    // An edit that the last run already had is no answer to what that run asked.
    let seen = facts.summary().zip(facts.item.as_ref()).is_some_and(|(summary, item)| summary.has_text(item));
    Ok(history.comments.iter().enumerate().any(answers)
        || (!seen && history.edits.iter().any(|edit| edit.at > asked && policy.trusts(&edit.by))))
}

/// The note that goes with one of our blocks.
pub fn for_block(facts: &Facts, policy: &Policy<'_>, block: &Block) -> Result<NoteDraft, Fact> {
    let runs =
        facts.summary().map_or(0, |summary| summary.runs.iter().filter(|run| run.job != Job::Clarify.as_str()).count());
    let body = wording::block_note(&facts.id, block, policy.capabilities);
    draft(facts, policy, body, vec![format!("{:?} {runs} {}", block.cause, block.reason)])
}

pub(super) fn on_block(facts: &Facts, policy: &Policy<'_>, block: &Block) -> Result<Option<NoteDraft>, Fact> {
    due(facts, policy, for_block(facts, policy, block)?, &Wait::Blocked(block.clone()))
}

pub(super) fn on_blockers(facts: &Facts, policy: &Policy<'_>, wait: &Wait) -> Result<Option<NoteDraft>, Fact> {
    let blockers = facts.blockers()?;
    let mut parts: Vec<_> =
        blockers.all.iter().map(|blocker| format!("{} {:?}", blocker.id, blocker.role.as_ref().ok())).collect();
    parts.sort();
    parts.push(format!("cycle={}", blockers.cycle.is_some()));
    due(facts, policy, draft(facts, policy, wording::blockers_note(wait, facts.now), parts)?, wait)
}

fn draft(facts: &Facts, policy: &Policy<'_>, body: String, mut parts: Vec<String>) -> Result<NoteDraft, Fact> {
    if policy.capabilities.takes_comments {
        let history = facts.history()?;
        let could_answer = could_answer(history, policy);
        parts.extend(history.comments.iter().rfind(|comment| could_answer(comment)).map(|answer| answer.id.clone()));
    }
    Ok(NoteDraft::new(body, fingerprint(parts)))
}

/// A changed fingerprint is due at once. An equal one is due, as an edit, after the backoff.
fn due(facts: &Facts, policy: &Policy<'_>, draft: NoteDraft, wait: &Wait) -> Result<Option<NoteDraft>, Fact> {
    let same = if !policy.capabilities.takes_comments {
        let note = facts.summary().and_then(|summary| summary.note.as_ref());
        note.filter(|note| note.fingerprint == draft.fingerprint).map(|note| (note.at, None))
    } else {
        let note = last_note(facts.history()?).filter(|note| fingerprint_of(note) == Some(&draft.fingerprint));
        // Another account's comment is for its own machine to refresh.
        if note.is_some_and(|note| !note.author.is_us) {
            return Ok(None);
        }
        note.map(|note| (note.last_written(), Some(note.id.clone())))
    };
    let wait = Some(Box::new(wait.clone()));
    Ok(match same {
        None => Some(NoteDraft { wait, ..draft }),
        Some((written, replace)) => {
            is_out_of_date(written, facts, policy).then_some(NoteDraft { replace, wait, ..draft })
        }
    })
}

fn is_out_of_date(written: Timestamp, facts: &Facts, policy: &Policy<'_>) -> bool {
    let stale_after = policy.config.intake.repair.stale_after.0;
    let backoff = if stale_after.is_zero() { DEFAULT_BACKOFF } else { stale_after };
    policy.force || written.checked_add(backoff).is_ok_and(|end| end <= facts.now)
}

/// The ledger's last note again, as an edit of its comment, once the backoff has passed.
pub(super) fn refreshed(facts: &Facts, policy: &Policy<'_>, wait: &Wait) -> Result<Option<NoteDraft>, Fact> {
    let note = facts.summary().and_then(|summary| summary.note.as_ref());
    let Some(note) = note.filter(|note| is_out_of_date(note.at, facts, policy)) else { return Ok(None) };
    let comment = last_note(facts.history()?)
        .filter(|comment| comment.author.is_us && fingerprint_of(comment) == Some(&note.fingerprint));
    let draft =
        NoteDraft { wait: Some(Box::new(wait.clone())), ..NoteDraft::new(note.text.clone(), note.fingerprint.clone()) };
    Ok(comment.map(|comment| NoteDraft { replace: Some(comment.id.clone()), ..draft }))
}
