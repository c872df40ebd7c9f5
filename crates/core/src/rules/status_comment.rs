//! The one comment on an item that says where its work stands, and the one reminder to its reviewers.

use std::time::Duration;

use jiff::Timestamp;

use super::approval::ReviewState;
use super::notes::{self, NoteDraft};
use super::{Fact, Facts, Policy, Verdict, Wait, gates};
use crate::item::{Comment, History};
use crate::text::fingerprint;
use crate::wording;

/// Machines whose settings differ may word one state differently. They stop correcting each other after this long.
const SETTLED_AFTER: Duration = Duration::from_secs(60);

/// Our own, or else that of another account of the fleet.
fn existing(history: &History) -> Option<&Comment> {
    history.comments.iter().filter(|comment| notes::is_status(comment)).max_by_key(|comment| comment.author.is_us)
}

/// The write that makes the comment say `text`, unless it does.
pub fn draft(history: &History, text: &str) -> Option<NoteDraft> {
    let draft = NoteDraft::new(format!("{} {text}", notes::STATUS), fingerprint([text]));
    let existing = existing(history);
    let is_said = existing.is_some_and(|comment| notes::fingerprint_of(comment) == Some(&draft.fingerprint));
    (!is_said).then(|| NoteDraft { replace: existing.map(|comment| comment.id.clone()), ..draft })
}

/// What the comment should say of an item that waits, if it says something else. Only a holder posts a new one.
pub fn outdated(facts: &Facts, policy: &Policy<'_>, verdict: &Verdict) -> Result<Option<String>, Fact> {
    let (Verdict::Wait(wait), Some(leased), Some(item)) = (verdict, &facts.lease, &facts.item) else { return Ok(None) };
    if !policy.capabilities.takes_comments || facts.prd.is_some() || gates::opted_out(item, policy).is_some() {
        return Ok(None);
    }
    let pull = facts.pull().ok().flatten();
    let Some(text) = wording::status_of_wait(wait, pull, facts.now) else { return Ok(None) };
    let history = facts.history()?;
    let news = [Some(leased.lease.claimed_at), pull.map(|pull| pull.updated)].into_iter().flatten();
    let news = news.chain(leased.summary.runs.last().map(|run| run.reported)).chain(leased.summary.delivered_at).max();
    let is_settled =
        |comment: &Comment| news.and_then(|at| at.checked_add(SETTLED_AFTER).ok()) < Some(comment.last_written());
    let is_ours_to_mend = existing(history).is_some_and(|comment| comment.author.is_us && !is_settled(comment));
    Ok((is_ours_to_mend && draft(history, &text).is_some()).then_some(text))
}

/// Since when the item's pull request has awaited review, if that is long enough for a reminder.
pub fn overdue_since(facts: &Facts, policy: &Policy<'_>, verdict: &Verdict) -> Option<Timestamp> {
    let Verdict::Wait(Wait::InReview(_, ReviewState::AwaitsReview(_))) = verdict else { return None };
    let after = policy.config.review.remind_after.0;
    let is_overdue = |since: &Timestamp| since.checked_add(after).is_ok_and(|due| due <= facts.now);
    facts.summary()?.delivered_at.filter(|since| !after.is_zero() && is_overdue(since))
}
