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
    let begun = facts.recall().and_then(|recall| recall.blocking.as_ref());
    if is_told(facts, policy, block)? || (begun == Some(block) && is_told(&as_of_last_note(facts)?, policy, block)?) {
        return Ok(Blocking::Told);
    }
    // Our note comes before our change of role.
    let was_claimed = (announced || begun.is_some()) && facts.recall().is_none_or(|recall| recall.block.is_none());
    Ok(if *role == Role::Blocked && was_claimed { Blocking::ByPerson } else { Blocking::Untold })
}

fn is_told(facts: &Facts, policy: &Policy<'_>, block: &Block) -> Result<bool, Fact> {
    Ok(notes::for_block(facts, policy, block)?.is_posted(facts.history()?))
}

/// After a crash, a second note would come after an answer to the first, and hide it.
fn as_of_last_note(facts: &Facts) -> Result<Facts, Fact> {
    let mut history = facts.history()?.clone();
    history.comments.truncate(history.comments.iter().rposition(notes::is_ours).map_or(0, |at| at + 1));
    Ok(Facts { history: Some(history.into()), ..facts.clone() })
}
