//! What a holder that blocks an item finds on a hosted tracker.

use shiftwork_lease::ledger::Block;

use super::{Fact, Facts, Policy, notes};
use crate::role::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blocking {
    Withdrawn,
    /// A person blocked it first. Research or an answer must not lift that.
    ByPerson,
    /// Its note is yet to be posted.
    Untold,
    Told,
}

/// `facts` are from before this holder wrote down its intent, and `role` was read just now. With `announced`, this
/// holder has shown the item as claimed.
pub fn next(facts: &Facts, policy: &Policy<'_>, block: &Block, role: &Role, announced: bool) -> Result<Blocking, Fact> {
    if !role.is_working() {
        return Ok(Blocking::Withdrawn);
    }
    let begun = facts.summary().and_then(|summary| summary.blocking.as_ref());
    let was_claimed = (announced || begun.is_some()) && facts.summary().is_none_or(|summary| summary.block.is_none());
    let newly_blocked = *role == Role::Blocked && was_claimed;
    if is_told(facts, policy, block)? || (begun == Some(block) && is_told(&as_of_last_note(facts)?, policy, block)?) {
        return Ok(if newly_blocked && was_moved_since_note(facts)? { Blocking::ByPerson } else { Blocking::Told });
    }
    // Our note comes before our change of role.
    Ok(if newly_blocked { Blocking::ByPerson } else { Blocking::Untold })
}

/// A person may have set the role that a crashed holder was about to: after its note, or while that was on its way.
fn was_moved_since_note(facts: &Facts) -> Result<bool, Fact> {
    let history = facts.history()?;
    let note = history.comments.iter().rfind(|comment| notes::is_note(comment));
    let (Some(change), Some(note)) = (&history.role_change, note) else { return Ok(false) };
    Ok(!change.by.is_us && (change.at > note.created || notes::coincide(change.at, note.created)))
}

fn is_told(facts: &Facts, policy: &Policy<'_>, block: &Block) -> Result<bool, Fact> {
    Ok(notes::for_block(facts, policy, block)?.is_posted(facts.history()?))
}

/// After a crash, a second note would come after an answer to the first, and hide it.
fn as_of_last_note(facts: &Facts) -> Result<Facts, Fact> {
    let mut history = facts.history()?.clone();
    history.comments.truncate(history.comments.iter().rposition(notes::is_note).map_or(0, |at| at + 1));
    Ok(Facts { history: Some(history.into()), ..facts.clone() })
}
