//! What people say through the item while it is worked on reaches the agent before anything is published.

use std::collections::BTreeSet;

use shiftwork_core::Result;
use shiftwork_core::rules::Facts;
use shiftwork_core::rules::instructions::{self, Instruction};
use shiftwork_lease::Event;

use super::prepare::Workbench;
use crate::claim::Claim;

/// Brings the claim up to date for a run. Gives the ids of all that its prompt will hold, and what of that is new.
pub(super) fn before_run(claim: &Claim<'_>, bench: &Workbench) -> Result<(BTreeSet<String>, Vec<Instruction>)> {
    let mut facts = claim.follow_item()?;
    let summary = claim.summary();
    for told in facts.told.iter().flatten().filter(|told| !summary.told.contains(&told.id)) {
        claim.held.record(Event::Told(told.clone()));
    }
    let all = claim.survey.apply(&mut facts, instructions::all)?;
    let heard = bench.heard.as_ref().or(Some(&summary.heard).filter(|heard| !heard.is_empty()));
    let news =
        heard.map(|heard| claim.survey.apply(&mut facts, |facts, policy| instructions::since(heard, facts, policy)));
    Ok((all, news.transpose()?.unwrap_or_default()))
}

/// Whether the last run under this claim lacked something that `facts` have.
pub(super) fn is_unheard(claim: &Claim<'_>, bench: &Workbench, facts: &mut Facts) -> Result<bool> {
    let Some(heard) = &bench.heard else { return Ok(false) };
    let news = claim.survey.apply(facts, |facts, policy| instructions::since(heard, facts, policy))?;
    if !news.is_empty() {
        claim.stage("back to the agent: the item was edited, or more was said of it");
    }
    Ok(!news.is_empty())
}

/// The same for now. What cannot be read is looked for again before the push.
pub(super) fn has_arrived(claim: &Claim<'_>, bench: &Workbench) -> bool {
    claim.follow_item().and_then(|mut facts| is_unheard(claim, bench, &mut facts)).unwrap_or(false)
}
